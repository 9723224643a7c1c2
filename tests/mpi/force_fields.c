/* Lennard-Jones terms, forces, and the fast and slow parts. */
#include "share.h"
#include "support/ailing_gpu.h"
#include "support/cells.h"
#include "support/force_field.h"

#include <string.h>

typedef struct {
  share s;
  force_field own;
} field_share;

/* The sources have indices that fall, and the exceptions go to the ranks in turn. */
static field_share field_share_of(const force_field *f, deal how) {
  const int64_t atoms = f->p.sources;
  field_share h = {share_of(&f->p, how), new_force_field(f->p, 1, 1)};
  problem *p = &h.s.own;
  const force_field room = h.own;
  h.s.index = scratch(p->sources * sizeof *h.s.index), h.own = *f;
  h.own.type = room.type, h.own.sigma = room.sigma, h.own.epsilon = room.epsilon,
  h.own.exception = room.exception;
  h.own.exception_sigma = room.exception_sigma, h.own.exception_epsilon = room.exception_epsilon;
  for (int64_t i = 0; i < p->sources; i++) {
    const int64_t atom = h.s.source[i];
    h.s.index[i] = 3 * (atoms - atom);
    h.own.type[i] = f->type[atom], h.own.sigma[i] = f->sigma[atom], h.own.epsilon[i] = f->epsilon[atom];
  }
  p->pairs = is_last() ? f->p.pairs : 0, p->pair_scale = f->p.pair_scale;
  p->pair = scratch(f->p.pairs * sizeof *p->pair);
  for (int64_t k = 0; k < 2 * p->pairs; k++) p->pair[k / 2][k % 2] = 3 * (atoms - f->p.pair[k / 2][k % 2]);
  h.own.exceptions = 0, h.own.p = *p;
  for (int64_t k = rank; k < f->exceptions; k += ranks) {
    const int64_t own = h.own.exceptions++;
    for (int end = 0; end < 2; end++) h.own.exception[own][end] = 3 * (atoms - f->exception[k][end]);
    h.own.exception_sigma[own] = f->exception_sigma[k],
    h.own.exception_epsilon[own] = f->exception_epsilon[k];
  }
  return h;
}

static void set_field_share(farsum_plan *plan, const field_share *h) {
  CHECK_OK(plan, set_force_field(plan, &h->own));
  CHECK_OK(plan, set_share(plan, &h->s));
}

/* The whole's, on every rank. */
static force_result team_forces(farsum_plan *plan, const field_share *h, farsum_part part) {
  force_result r = forces_in(plan, &h->s.own, part);
  const int64_t rows = rows_of(&h->s.own);
  const result field = gathered(&h->s, &(result){rows, r.potential, r.gradient, NULL});
  r.force = gathered(&h->s, &(result){rows, r.potential, r.force, NULL}).gradient;
  r.potential = field.potential, r.gradient = field.gradient;
  CHECK(is_as_on_first(&r.energy, sizeof r.energy) && is_as_on_first(r.virial, sizeof r.virial));
  return r;
}

static force_field chain_in(int side, cell_shape shape, const char *directions, double cutoff) {
  force_field f = new_force_field(charged_in_cell(new_chain(side, 1), shape, directions), 0.7 / side, 2);
  f.cutoff.cutoff = cutoff;
  return f;
}

/* Exceptions reach across the whole chain, and so beyond any halo. */
static void lennard_jones_over_ranks_in_every_space(void) {
  static const struct {
    int side;
    cell_shape shape;
    const char *directions;
    double cutoff;
  } cases[] = {{10, TRICLINIC, "xyz", 0.12}, {7, FCC, "xyz", 0.29},      {8, TRICLINIC, "xz", 0.2},
               {5, BCC, "y", 0.29},          {9, CUBIC, "", 0.2},        {5, CUBIC, "", INFINITY},
               {2, CUBIC, "xyz", 0.49},      {8, UNREDUCED, "xyz", 0.16}};
  farsum_plan *plan = new_team_plan((options){.tolerance = 1e-3});
  for (int i = 0; i < COUNT(cases); i++) {
    describe("case %d", i);
    const double tolerance = i % 2 ? 1e-7 : 2e-5;
    force_field f = chain_in(cases[i].side, cases[i].shape, cases[i].directions, cases[i].cutoff);
    memset(f.p.charge, 0, f.p.sources * sizeof *f.p.charge);
    f.has_table = i % 3 == 2, f.rule = i % 3 == 1;
    f.cutoff.modifier = i == 5 ? 0 : i % 6, f.cutoff.start = 0.6 * cases[i].cutoff;
    if (i < 2) unwrap(&f.p, 2, 1);
    const field_share h = field_share_of(&f, i % DEALS);
    CHECK_OK(plan, farsum_set_tolerance(plan, tolerance));
    CHECK_OK(plan, farsum_set_cell(plan, NULL, NULL));
    set_field_share(plan, &h);
    const force_result r = team_forces(plan, &h, FARSUM_PART_ALL);
    if (is_judge()) check_lennard_jones(&f, exact_short_range(&f, false), &r, tolerance);
  }
}

static double difference(int64_t count, const double got[], const double right[]) {
  double error = 0, size = 0;
  for (int64_t i = 0; i < count; i++) error = hypot(error, got[i] - right[i]), size = hypot(size, right[i]);
  return error == 0 ? 0 : error / size;
}

static void check_like_lone(const force_field *f, farsum_part part, const force_result *r, double tolerance) {
  if (!is_judge()) return;
  const force_result lone = forces_afresh((options){.tolerance = tolerance / 30}, f, part);
  const int64_t rows = rows_of(&f->p);
  CHECK_AT_MOST(difference(3 * rows, *r->force, *lone.force), tolerance);
  CHECK_AT_MOST(difference(3 * rows, *r->gradient, *lone.gradient), tolerance);
  CHECK_AT_MOST(difference(rows, r->potential, lone.potential), tolerance);
  if (f->p.active) return;
  CHECK_AT_MOST(difference(FARSUM_TERMS, r->terms, lone.terms), tolerance);
  CHECK_AT_MOST(difference(9, r->virial, lone.virial), tolerance);
}

/* Over boxes, a tree with images, and a tree in open space; the last time on a device, for a subset. */
static void each_part_over_ranks_is_a_lone_plans(void) {
  for (int i = 0; i < 5; i++) {
    const options o = {.tolerance = i == 2 ? 1e-3 : 1e-4, .leaf_size = i == 2 ? 32 : 0};
    force_field f = chain_in(i == 2 ? 4 : 7, TRICLINIC, i == 3 ? "" : "xyz", 0.25);
    f.split = 1 + i % 2, f.split_distance = 0.21, f.corrects = i != 3, f.has_table = i == 1;
    if (i == 4) f.p = with_features(f.p, WITH_SUBSET), break_gpu(NEVER, 0);
    const field_share h = field_share_of(&f, i);
    farsum_plan *plan = i == 4 ? automatic(new_team_plan(o)) : new_team_plan(o);
    set_field_share(plan, &h);
    for (farsum_part part = i == 2 ? FARSUM_PART_SLOW : FARSUM_PART_ALL; part <= FARSUM_PART_SLOW; part++) {
      describe("case %d, part %d", i, part);
      const force_result r = team_forces(plan, &h, part), again = i == 2 ? r : team_forces(plan, &h, part);
      CHECK(!memcmp((void *)r.force, (void *)again.force, rows_of(&f.p) * sizeof *r.force));
      check_like_lone(&f, part, &r, part == FARSUM_PART_SLOW ? 10 * o.tolerance : o.tolerance);
    }
  }
}

static double measured_short_range(farsum_plan *plan, const problem *p, farsum_part part) {
  (void)forces_in(plan, p, part);
  CHECK(reported(plan, FARSUM_REPORT_RECOMPUTED) == 0);
  return reported(plan, FARSUM_REPORT_SHORT_RANGE_ERROR);
}

/* A pair that the measurement missed, or took twice, would show as an error near 1. */
static void verify_measures_the_short_ranged_terms(void) {
  static const char *const directions[] = {"xyz", "", "y", "xz"};
  for (int i = 0; i < COUNT(directions); i++) {
    describe("periodic in \"%s\"", directions[i]);
    const options o = {.tolerance = 1e-3};
    force_field f = chain_in(5, TRICLINIC, directions[i], 0.25);
    f.split = FARSUM_SPLIT_C2, f.split_distance = 0.21, f.has_table = i == 1;
    const field_share h = field_share_of(&f, i);
    if (i == 1) break_gpu(NEVER, 0);
    farsum_plan *plan = i == 1 ? automatic(new_team_plan(o)) : new_team_plan(o);
    CHECK_OK(plan, farsum_set_verify(plan, i ? f.p.sources : 20));
    set_field_share(plan, &h);
    for (farsum_part part = FARSUM_PART_ALL; part <= FARSUM_PART_SLOW; part++) {
      if (i >= 2 && part != FARSUM_PART_FAST) continue;
      const double error = measured_short_range(plan, &h.s.own, part);
      CHECK_THAT(error > 1e-9 && error < 1e-5, "part %d: %g is not the rounding of floats", part, error);
      CHECK(is_as_on_first(&error, sizeof error));
    }
  }
}

static void check_refusal(farsum_plan *plan, farsum_status status, farsum_status expected, const char *word) {
  CHECK_STATUS(plan, status, expected);
  CHECK_THAT(strstr(farsum_message(plan), word), "%s", farsum_message(plan));
  check_blame(plan, ranks - 1);
}

static void one_ranks_bad_terms_change_nothing_on_any(void) {
  const force_field f = chain_in(5, CUBIC, "xyz", 0.3);
  const field_share h = field_share_of(&f, SHUFFLED), other = field_share_of(&f, SHUFFLED);
  const int64_t atoms = h.s.own.sources;
  farsum_plan *plan = new_team_plan((options){.tolerance = 1e-3});
  set_field_share(plan, &h);
  const force_result before = team_forces(plan, &h, FARSUM_PART_ALL);
  scale_values(atoms, other.own.sigma, 1.1);
  if (is_last()) other.own.epsilon[0] = -1;
  check_refusal(plan, set_force_field(plan, &other.own), FARSUM_ERROR_VALUE, "epsilons");
  check_refusal(plan, farsum_set_cutoff(plan, 0, 0, is_last() ? -1 : 0.2), FARSUM_ERROR_OPTION, "cutoff");
  if (ranks > 1)
    check_refusal(plan, farsum_set_cutoff(plan, 0, 0, is_last() ? 0.1 : 0.2), FARSUM_ERROR_OPTION,
                  "rank 0 has");
  const farsum_input first = {.data = (int64_t[]){3, 6}, .type = FARSUM_INT64},
                     second = {.data = (int64_t[]){6, 3}, .type = FARSUM_INT64},
                     ones = {.data = (double[]){1, 1}}, unequal = {.data = (double[]){1, 2}};
  check_refusal(plan,
                farsum_set_lennard_jones_pairs(plan, is_last() ? 2 : 0, &first, &second, &ones, &unequal),
                FARSUM_ERROR_VALUE, "two sets");
  const force_result after = team_forces(plan, &h, FARSUM_PART_ALL);
  CHECK(after.energy == before.energy);

  describe("two atoms of the last rank at one place");
  force_result r = blank_forces(&h.s.own);
  job_arrays arrays;
  const farsum_job job = force_job(&h.s.own, FARSUM_PART_ALL, &r, &arrays);
  if (is_last())
    memcpy(h.s.own.source[0], h.s.own.source[1], sizeof *h.s.own.source),
        h.own.epsilon[0] = h.own.epsilon[1] = 1;
  set_field_share(plan, &h);
  check_refusal(plan, farsum_run(plan, &job), FARSUM_ERROR_RANGE, "index 0");
  CHECK(isnan(r.force[0][0]));
}

const test force_fields_tests[] = {
    TEST(lennard_jones_over_ranks_in_every_space, 0),
    TEST(each_part_over_ranks_is_a_lone_plans, 0),
    TEST(verify_measures_the_short_ranged_terms, QUICK),
    TEST(one_ranks_bad_terms_change_nothing_on_any, QUICK),
    {0},
};
