/* Cells, exclusions and virials that must be refused. */
#include "support/cells.h"
#include "support/molecules.h"
#include "support/refusal.h"

#include <string.h>

static trial water_trial(const char *directions) {
  return trial_of(in_cell(new_water(20, 1), TRICLINIC, directions));
}

/* The refused value must not have replaced the old one. */
static void check_options_survive(const trial *t) {
  CHECK_OK(t->plan, farsum_set_points(t->plan, t->p.sources, &t->sources, 0, NULL));
  const result again = evaluated(t->plan, &t->p);
  CHECK(same_bits(&again, &t->before));
}

static void cells_that_are_refused(void) {
  static const struct {
    double rows[9];
    int periodic[3];
    farsum_status status;
  } cases[] = {{{1, 0, 0, 0, NAN, 0, 0, 0, 1}, {1, 1, 1}, FARSUM_ERROR_NOT_FINITE},
               {{0, 0, 0, 0, 0, 0, 0, -INFINITY, 1}, {0, 0, 1}, FARSUM_ERROR_NOT_FINITE},
               {{0}, {1, 1, 1}, FARSUM_ERROR_CELL},
               {{1, 0, 0, 0, 1, 0, 0, 0, 0}, {0, 0, 1}, FARSUM_ERROR_CELL},
               {{1, 2, 3, 0, 1, 0, -2, -4, -6}, {1, 0, 1}, FARSUM_ERROR_CELL},
               {{1, 0, 1, 0, 1, 1, 1, 1, 2}, {1, 1, 1}, FARSUM_ERROR_CELL},
               {{0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9}, {1, 1, 1}, FARSUM_ERROR_CELL}};
  const trial t = water_trial("xyz");
  CHECK_STATUS(NULL, farsum_set_cell(NULL, *t.p.cell, NULL), FARSUM_ERROR_NULL);
  for (int i = 0; i < COUNT(cases); i++) {
    describe("case %d", i);
    CHECK_REFUSED(&t, farsum_set_cell(t.plan, cases[i].rows, cases[i].periodic), cases[i].status, "cell");
  }
  check_options_survive(&t);
}

static void only_a_change_discards_the_points(void) {
  const trial t = water_trial("xyz");
  CHECK_OK(t.plan, farsum_set_cell(t.plan, *t.p.cell, NULL));
  const result again = evaluated(t.plan, &t.p);
  CHECK(same_bits(&again, &t.before));
  CHECK_OK(t.plan, farsum_set_cell(t.plan, *t.p.cell, (int[]){1, 1, 0}));
  CHECK_STATUS(t.plan, evaluate(t.plan, &t.p, &t.out), FARSUM_ERROR_SEQUENCE);
  solved(t.plan, &t.p);
  CHECK_OK(t.plan, farsum_set_exclusions(t.plan, 0, NULL, NULL, NULL));
  CHECK_STATUS(t.plan, evaluate(t.plan, &t.p, &t.out), FARSUM_ERROR_SEQUENCE);
}

/* The plan must then serve a good problem like a new one. */
static void check_points_refused(const problem *p, farsum_status status, const char *name) {
  farsum_plan *plan = new_plan(small_options());
  if (CHECK_STATUS(plan, set_points(plan, p), status))
    CHECK_THAT(strstr(farsum_message(plan), name), "\"%s\" does not name %s", farsum_message(plan), name);
  const problem good = in_cell(new_water(10, 1), CUBIC, "xyz");
  const result r = solved(plan, &good), expected = solved_afresh(small_options(), &good);
  CHECK(same_bits(&r, &expected));
}

static void softening_that_does_not_suit_a_cell(void) {
  problem p = in_cell(with_features(small_problem(), WITH_PLUMMER), CUBIC, "x");
  check_points_refused(&p, FARSUM_ERROR_CELL, "Plummer");
  p = in_cell(small_problem(), NEEDLE, "xyz");
  p.length = 0.351 / 2.8;
  check_points_refused(&p, FARSUM_ERROR_CELL, "softening");
  p.source_length = draw_lengths(p.sources, 1e-3, 1e-2, 1);
  p.source_length[137] = p.length;
  p.length = 0;
  check_points_refused(&p, FARSUM_ERROR_CELL, "softening");
}

static void points_that_do_not_suit_a_cell(void) {
  problem p = in_cell(small_problem(), CUBIC, "xyz");
  p.cell[2][2] = 1e6;
  check_points_refused(&p, FARSUM_ERROR_CELL, "cell");
  p = in_cell(small_problem(), CUBIC, "xy");
  p.source[137][2] = 1e6;
  check_points_refused(&p, FARSUM_ERROR_CELL, "cell");
  p = in_cell(small_problem(), CUBIC, "xyz");
  p.source[137][1] = -1e12;
  check_points_refused(&p, FARSUM_ERROR_RANGE, "cell");
  p.source[137][1] = NAN;
  check_points_refused(&p, FARSUM_ERROR_NOT_FINITE, "137");
}

static void pairs_that_are_refused(void) {
  static const struct {
    int64_t first, second;
    double scale;
    farsum_status status;
  } cases[] = {{5, 5, 0, FARSUM_ERROR_VALUE},         {-1, 5, 0, FARSUM_ERROR_VALUE},
               {5, INT64_MIN, 0, FARSUM_ERROR_VALUE}, {5, ((int64_t)1 << 32) + 7, 0, FARSUM_ERROR_VALUE},
               {2, 1, 0.25, FARSUM_ERROR_VALUE},      {5, 7, NAN, FARSUM_ERROR_NOT_FINITE}};
  const trial t = water_trial("xyz");
  for (int i = 0; i < COUNT(cases); i++) {
    describe("case %d", i);
    problem p = t.p;
    allow_pairs(&p, 2);
    add_pair(&p, 1, 2, 0.5);
    add_pair(&p, cases[i].first, cases[i].second, cases[i].scale);
    CHECK_REFUSED(&t, set_exclusions(t.plan, &p), cases[i].status, "exclusions");
  }
  check_options_survive(&t);
}

static void malformed_exclusions(void) {
  const trial t = water_trial("");
  const farsum_input first = {.data = (int64_t[]){1}, .type = FARSUM_INT64},
                     second = {.data = (int32_t[]){2}, .type = FARSUM_INT32};
  CHECK_STATUS(NULL, farsum_set_exclusions(NULL, 1, &first, &second, NULL), FARSUM_ERROR_NULL);
  CHECK_REFUSED(&t, farsum_set_exclusions(t.plan, -1, &first, &second, NULL), FARSUM_ERROR_COUNT,
                "exclusions");
  CHECK_REFUSED(&t, farsum_set_exclusions(t.plan, INT64_MAX, &first, &second, NULL), FARSUM_ERROR_COUNT,
                "exclusions");
  CHECK_REFUSED(&t, farsum_set_exclusions(t.plan, 1, NULL, &second, NULL), FARSUM_ERROR_NULL, "first");
  CHECK_REFUSED(&t, farsum_set_exclusions(t.plan, 1, &first, &(farsum_input){.type = FARSUM_INT64}, NULL),
                FARSUM_ERROR_NULL, "second");
  CHECK_REFUSED(&t, farsum_set_exclusions(t.plan, 1, &t.charges, &second, NULL), FARSUM_ERROR_ARRAY, "first");
  CHECK_REFUSED(&t, farsum_set_exclusions(t.plan, 1, &first, &second, &first), FARSUM_ERROR_ARRAY, "scales");
  check_options_survive(&t);
}

static void points_that_do_not_suit_the_exclusions(void) {
  problem p = new_water(20, 1);
  p.sources = p.targets = 59;
  check_points_refused(&p, FARSUM_ERROR_VALUE, "59");
  p = new_water(20, 1);
  add_targets(&p, CUBE, 10, 2);
  check_points_refused(&p, FARSUM_ERROR_OPTION, "targets");
}

static void a_virial_needs_all_the_sources(void) {
  double virial[9] = {7};
  problem apart = small_problem();
  add_targets(&apart, CUBE, 10, 2);
  const trial t = new_trial(), of_targets = trial_of(apart);
  farsum_job job = {.charges = &t.charges, .virials = virial};
  CHECK_REFUSED(&of_targets, farsum_run(of_targets.plan, &job), FARSUM_ERROR_OPTION, "virials");
  job.active = &(farsum_input){.data = (int64_t[]){1, 2}, .type = FARSUM_INT64};
  job.n_active = 2;
  CHECK_REFUSED(&t, farsum_run(t.plan, &job), FARSUM_ERROR_OPTION, "virials");
  CHECK(virial[0] == 7);
}

const test bad_cells_tests[] = {
    TEST(cells_that_are_refused, 0),
    TEST(only_a_change_discards_the_points, 0),
    TEST(softening_that_does_not_suit_a_cell, 0),
    TEST(points_that_do_not_suit_a_cell, 0),
    TEST(pairs_that_are_refused, 0),
    TEST(malformed_exclusions, 0),
    TEST(points_that_do_not_suit_the_exclusions, 0),
    TEST(a_virial_needs_all_the_sources, 0),
    {0},
};
