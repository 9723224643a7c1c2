/* One rank's mistake. All get its status and its message, and the plan goes on working. */
#include "share.h"
#include "support/cells.h"
#include "support/memory.h"
#include "support/molecules.h"
#include "support/refusal.h"

#include <string.h>

static int culprit;

#define BAD(bad, good) (rank == culprit ? (bad) : (good))

#define CHECK_BLAMED(t, call, status, name)                                                                  \
  do {                                                                                                       \
    const farsum_status got = call;                                                                          \
    check_blame((t)->plan, culprit);                                                                         \
    check_refusal_at(__FILE__, __LINE__, #call, t, got, status, name, -1);                                   \
  } while (0)

static trial team_trial_of(problem p, int at_fault) {
  culprit = at_fault;
  describe("rank %d, with rank %d at fault", rank, culprit);
  return trial_in(new_team_plan((options){.tolerance = 1e-2, .leaf_size = 16}), share_of(&p, IN_TURN).own);
}

static trial team_trial(int at_fault) { return team_trial_of(small_problem(), at_fault); }

/* A copy, in which one of the culprit's values is changed. */
static farsum_input spoiled(const void *values, int64_t count, double value) {
  double *copy = copy_to(FARSUM_HOST, values, count * sizeof *copy);
  if (rank == culprit) copy[count / 2] = value;
  return (farsum_input){.data = copy};
}

static void bad_points(void) {
  for (int at_fault = 0; at_fault < ranks; at_fault += FS_MAX(ranks - 1, 1)) {
    const trial t = team_trial(at_fault);
    const int64_t n = t.p.sources;
    const farsum_input nan = spoiled(t.p.source, 3 * n, NAN), vast = spoiled(t.p.source, 3 * n, 1e305);
    const farsum_input negative = spoiled(draw_lengths(n, 0.01, 0.1, 1), n, -1);
    const farsum_input endless = spoiled(draw_lengths(n, 0.01, 0.1, 1), n, 1e60);
    const farsum_input overlapping = {.data = t.p.source, .stride = BAD(8, 0)};
    CHECK_BLAMED(&t, farsum_set_points(t.plan, n, &nan, 0, NULL), FARSUM_ERROR_NOT_FINITE, "sources");
    CHECK_BLAMED(&t, farsum_set_points(t.plan, n, &t.sources, n, &nan), FARSUM_ERROR_NOT_FINITE, "targets");
    CHECK_BLAMED(&t, farsum_set_points(t.plan, n, BAD(NULL, &t.sources), 0, NULL), FARSUM_ERROR_NULL,
                 "sources");
    CHECK_BLAMED(&t, farsum_set_points(t.plan, BAD(-1, n), &t.sources, 0, NULL), FARSUM_ERROR_COUNT,
                 "sources");
    CHECK_BLAMED(&t, farsum_set_points(t.plan, BAD((int64_t)1 << 32, n), &t.sources, 0, NULL),
                 FARSUM_ERROR_COUNT, "sources");
    CHECK_BLAMED(&t, farsum_set_points(t.plan, n, &overlapping, 0, NULL), FARSUM_ERROR_ARRAY, "sources");
    CHECK_BLAMED(&t, farsum_set_softened_points(t.plan, n, &t.sources, &negative, 0, NULL, NULL),
                 FARSUM_ERROR_VALUE, "negative");
    CHECK_BLAMED(&t, farsum_set_points(t.plan, n, &vast, 0, NULL), FARSUM_ERROR_RANGE, "box");
    CHECK_BLAMED(&t, farsum_set_softened_points(t.plan, n, &t.sources, &endless, 0, NULL, NULL),
                 FARSUM_ERROR_RANGE, "softening");
  }
}

static void points_that_do_not_suit_the_cell(void) {
  const trial t = team_trial_of(in_cell(new_problem(CUBE, SIGNED, 100, 1), CUBIC, "z"), ranks - 1);
  const int64_t n = t.p.sources;
  const farsum_input far = spoiled(t.p.source, 3 * n, 1e12),
                     wide = spoiled(draw_lengths(n, 0.01, 0.02, 1), n, 5);
  CHECK_BLAMED(&t, farsum_set_points(t.plan, n, &far, 0, NULL), FARSUM_ERROR_RANGE, "origin");
  CHECK_BLAMED(&t, farsum_set_softened_points(t.plan, n, &t.sources, &wide, 0, NULL, NULL), FARSUM_ERROR_CELL,
               "support");
}

static void bad_jobs(void) {
  const trial t = team_trial(ranks / 2);
  const int64_t n = t.p.sources, index = BAD(n, 0);
  const farsum_input infinite = spoiled(t.p.charge, n, INFINITY), nan = spoiled(t.p.source, 3 * n, NAN);
  const farsum_output null = {.data = BAD(NULL, t.out.potential)};
  CHECK_BLAMED(&t, farsum_evaluate(t.plan, &infinite, &t.potential, &t.gradient), FARSUM_ERROR_NOT_FINITE,
               "charges");
  CHECK_BLAMED(&t, farsum_evaluate(t.plan, BAD(NULL, &t.charges), &t.potential, NULL), FARSUM_ERROR_NULL,
               "charges");
  CHECK_BLAMED(&t, farsum_evaluate(t.plan, &t.charges, &null, &t.gradient), FARSUM_ERROR_NULL, "potential");
  const farsum_job good = {.charges = &t.charges, .potential = &t.potential};
  farsum_job job = good;
  CHECK_BLAMED(&t, farsum_run(t.plan, BAD(NULL, &job)), FARSUM_ERROR_NULL, "job");
  job.dipoles = &nan;
  CHECK_BLAMED(&t, farsum_run(t.plan, &job), FARSUM_ERROR_NOT_FINITE, "dipoles");
  job = good, job.active = &(farsum_input){.data = &index, .type = FARSUM_INT64}, job.n_active = 1;
  CHECK_BLAMED(&t, farsum_run(t.plan, &job), FARSUM_ERROR_VALUE, "active");
  job = good, job.vectors = BAD(-1, 1);
  CHECK_BLAMED(&t, farsum_run(t.plan, &job), FARSUM_ERROR_COUNT, "vectors");
  double energy = 0;
  CHECK_BLAMED(&t, farsum_energy(t.plan, BAD(NULL, &energy)), FARSUM_ERROR_NULL, "energy");
}

/* Only the culprit's results overflow. */
static void results_out_of_range(void) {
  const trial t = team_trial(ranks - 1);
  const farsum_input large = {.data = draw_lengths(t.p.sources, 1e50, 1e51, 1)};
  const farsum_output potential = {.data = t.out.potential, .type = BAD(FARSUM_FLOAT, FARSUM_DOUBLE)};
  CHECK_BLAMED(&t, farsum_evaluate(t.plan, &large, &potential, NULL), FARSUM_ERROR_RANGE, "potential");
}

/* By the culprit's prefactor. That matters only if it asks for them. */
static void totals_out_of_range(void) {
  const trial t = team_trial(ranks - 1);
  const farsum_input large = {.data = draw_lengths(t.p.sources, 1e50, 1e51, 1)};
  double totals[10] = {0};
  CHECK_OK(t.plan, farsum_set_prefactor(t.plan, BAD(1e220, 1)));
  for (int virial = 0; virial < 2; virial++) {
    const farsum_job job = {.charges = &large,
                            .potential = &t.potential,
                            .energies = BAD(virial, 0) ? NULL : totals,
                            .virials = BAD(virial, 1) ? totals + 1 : NULL};
    CHECK_STATUS(t.plan, farsum_run(t.plan, &job), FARSUM_ERROR_RANGE);
    check_blame(t.plan, culprit);
    CHECK(is_blank(&t.out) && totals[0] == 0 && totals[1] == 0);
  }
  CHECK_OK(t.plan, farsum_run(t.plan, &(farsum_job){.charges = &large, .energies = BAD(NULL, totals)}));
}

/* The other ranks' values were good, and must not come into force either. */
static void bad_options(void) {
  const trial t = team_trial(ranks - 1);
  CHECK_BLAMED(&t, farsum_set_tolerance(t.plan, BAD(1, 1e-5)), FARSUM_ERROR_TOLERANCE, "tolerance");
  CHECK_BLAMED(&t, farsum_set_order(t.plan, BAD(-1, 3), FARSUM_DOUBLE), FARSUM_ERROR_ORDER, "order");
  CHECK_BLAMED(&t, farsum_set_prefactor(t.plan, BAD(NAN, 2)), FARSUM_ERROR_NOT_FINITE, "prefactor");
  CHECK_BLAMED(&t, farsum_set_threads(t.plan, BAD(-1, 1)), FARSUM_ERROR_OPTION, "threads");
  CHECK_BLAMED(&t, farsum_set_leaf_size(t.plan, BAD(-1, 5)), FARSUM_ERROR_OPTION, "leaf");
  CHECK_BLAMED(&t, farsum_set_softening(t.plan, FARSUM_SPLINE, BAD(-1, 1)), FARSUM_ERROR_VALUE, "softening");
  const double cell[9] = {1, 0, 0, 0, 1, 0, 0, 0, BAD(0, 1)};
  CHECK_BLAMED(&t, farsum_set_cell(t.plan, cell, NULL), FARSUM_ERROR_CELL, "cell");
}

static void differing_options(void) {
  const trial t = team_trial(ranks - 1);
  const double cell[9] = {1, 0, 0, 0, 1, 0, 0, 0, 1}, other[9] = {1, 0, 0, 0, 1, 0, 0, 1e-9, 1};
  const int slab[3] = {1, 1, 0};
  if (ranks == 1) return;
  CHECK_BLAMED(&t, farsum_set_tolerance(t.plan, BAD(1e-4, 1e-5)), FARSUM_ERROR_OPTION, "tolerance");
  CHECK_BLAMED(&t, farsum_set_order(t.plan, BAD(4, 3), FARSUM_DOUBLE), FARSUM_ERROR_OPTION, "order");
  CHECK_BLAMED(&t, farsum_set_order(t.plan, 3, BAD(FARSUM_FLOAT, FARSUM_DOUBLE)), FARSUM_ERROR_OPTION, "");
  CHECK_BLAMED(&t, farsum_set_method(t.plan, BAD(FARSUM_FMM, FARSUM_DIRECT)), FARSUM_ERROR_OPTION, "method");
  CHECK_BLAMED(&t, farsum_set_backend(t.plan, BAD(FARSUM_BACKEND_AUTO, FARSUM_BACKEND_CPU)),
               FARSUM_ERROR_OPTION, "backend");
  CHECK_BLAMED(&t, farsum_set_leaf_size(t.plan, BAD(16, 5)), FARSUM_ERROR_OPTION, "leaf");
  CHECK_BLAMED(&t, farsum_set_verify(t.plan, BAD(0, 5)), FARSUM_ERROR_OPTION, "");
  CHECK_BLAMED(&t, farsum_set_frozen(t.plan, BAD(0, 1)), FARSUM_ERROR_OPTION, "frozen");
  CHECK_BLAMED(&t, farsum_set_l2_bound(t.plan, BAD(1, 0)), FARSUM_ERROR_OPTION, "");
  CHECK_BLAMED(&t, farsum_set_expected_vectors(t.plan, BAD(2, 3)), FARSUM_ERROR_OPTION, "vectors");
  CHECK_BLAMED(&t, farsum_set_softening(t.plan, FARSUM_SPLINE, BAD(0, 1)), FARSUM_ERROR_OPTION, "softening");
  CHECK_BLAMED(&t, farsum_set_softening(t.plan, BAD(FARSUM_PLUMMER, FARSUM_SPLINE), 1), FARSUM_ERROR_OPTION,
               "softening");
  CHECK_BLAMED(&t, farsum_set_cell(t.plan, BAD(other, cell), NULL), FARSUM_ERROR_OPTION, "cell");
  CHECK_BLAMED(&t, farsum_set_cell(t.plan, BAD(NULL, cell), NULL), FARSUM_ERROR_OPTION, "cell");
  CHECK_BLAMED(&t, farsum_set_cell(t.plan, cell, BAD(slab, NULL)), FARSUM_ERROR_OPTION, "cell");
}

static void differing_calls(void) {
  const trial t = team_trial(ranks - 1);
  const int64_t n = t.p.sources, first = 0;
  double energy = 0;
  if (ranks == 1) return;
  CHECK_BLAMED(&t, BAD(farsum_set_points(t.plan, n, &t.sources, 0, NULL), evaluate(t.plan, &t.p, &t.out)),
               FARSUM_ERROR_SEQUENCE, "another call");
  CHECK_BLAMED(&t, BAD(farsum_energy(t.plan, &energy), farsum_set_tolerance(t.plan, 1e-5)),
               FARSUM_ERROR_SEQUENCE, "another call");
  CHECK_BLAMED(&t, BAD(farsum_set_leaf_size(t.plan, 1), farsum_set_frozen(t.plan, 1)), FARSUM_ERROR_SEQUENCE,
               "another call");
  farsum_job job = {.charges = &(farsum_input){.data = with_vectors(t.p, 2).charge}, .vectors = BAD(2, 1)};
  CHECK_BLAMED(&t, farsum_run(t.plan, &job), FARSUM_ERROR_OPTION, "vectors");
  job = (farsum_job){.charges = &t.charges,
                     .energies = BAD(NULL, &energy),
                     .n_active = BAD(1, 0),
                     .active = BAD(&((farsum_input){.data = &first, .type = FARSUM_INT64}), NULL)};
  CHECK_REFUSED(&t, farsum_run(t.plan, &job), FARSUM_ERROR_OPTION, "energies");
  CHECK_REFUSED(&t, farsum_set_points(t.plan, n, &t.sources, BAD(0, n), BAD(NULL, &t.sources)),
                FARSUM_ERROR_OPTION, "targets");
}

static void the_lowest_of_several_culprits_is_named(void) {
  const trial t = team_trial(ranks / 2);
  const int64_t n = rank > culprit ? -1 : t.p.sources;
  CHECK_BLAMED(&t, farsum_set_points(t.plan, n, BAD(NULL, &t.sources), 0, NULL), FARSUM_ERROR_NULL,
               "sources");
}

static void bad_exclusions_and_indices(void) {
  const trial t = team_trial(ranks - 1);
  const int64_t n = t.p.sources;
  int64_t *index = scratch(n * sizeof *index);
  for (int64_t i = 0; i < n; i++) index[i] = BAD(-1, 1000 * rank + i);
  const farsum_input indices = {.data = index, .type = FARSUM_INT64};
  CHECK_BLAMED(&t, farsum_mpi_set_indices(t.plan, n, &indices), FARSUM_ERROR_VALUE, "indices");
  CHECK_BLAMED(&t, farsum_mpi_set_indices(t.plan, BAD(-1, n), &indices), FARSUM_ERROR_COUNT, "");
  problem p = t.p;
  allow_pairs(&p, 1);
  add_pair(&p, 1, BAD(1, 2), 0);
  CHECK_BLAMED(&t, set_exclusions(t.plan, &p), FARSUM_ERROR_VALUE, "exclusions");
  p.pair[0][1] = 2, p.pair_scale[0] = BAD(NAN, 0);
  CHECK_BLAMED(&t, set_exclusions(t.plan, &p), FARSUM_ERROR_NOT_FINITE, "exclusions");
}

/* These show only when the ranks compare, in whichever of the calls that is. */
static void indices_that_clash_between_ranks(void) {
  enum { DUPLICATE, UNKNOWN, PAST_THE_DEFAULT, TWO_SCALES, FAULTS };
  static const char *const words[FAULTS] = {"two sources", "no source", "index 300", "two scales"};
  const problem p = with_exclusions(small_problem(), 1);
  culprit = ranks - 1;
  for (int fault = 0; fault < FAULTS; fault++) {
    describe("fault %d", fault);
    share good = share_of(&p, IN_TURN);
    good.index = good.source, good.own.pair = p.pair, good.own.pair_scale = p.pair_scale,
    good.own.pairs = rank ? 0 : p.pairs;
    share bad = good;
    bad.index = fault == PAST_THE_DEFAULT
                    ? NULL
                    : copy_to(FARSUM_HOST, good.index, good.own.sources * sizeof *good.index);
    allow_pairs(&bad.own, 2);
    if (rank == 0) add_pair(&bad.own, 1, 200, 0.5);
    if (rank == culprit)
      add_pair(&bad.own, 200, fault == UNKNOWN || fault == PAST_THE_DEFAULT ? p.sources : 1,
               fault == TWO_SCALES ? 0 : 0.5);
    if (rank == culprit && fault == DUPLICATE) bad.index[bad.own.sources - 1] = 1;
    farsum_plan *plan = new_team_plan(small_options());
    CHECK_STATUS(plan, set_share(plan, &bad), FARSUM_ERROR_VALUE);
    check_blame(plan, culprit);
    CHECK_THAT(strstr(farsum_message(plan), words[fault]), "the message is \"%s\"", farsum_message(plan));
    const result r = solved_by_team(plan, &good);
    check_whole(&p, &r, small_options().tolerance);
  }
}

static void indices_for_another_number_of_sources(void) {
  const problem p = with_exclusions(small_problem(), 1);
  share s = share_of(&p, IN_TURN);
  farsum_plan *plan = new_team_plan(small_options());
  const farsum_input indices = {.data = s.source, .type = FARSUM_INT64};
  CHECK_OK(plan, farsum_mpi_set_indices(plan, s.own.sources - is_last(), &indices));
  CHECK_STATUS(plan, farsum_set_points(plan, s.own.sources, &(farsum_input){.data = s.own.source}, 0, NULL),
               FARSUM_ERROR_COUNT);
  check_blame(plan, ranks - 1);
  const result r = solved_by_team(plan, &s);
  check_whole(&p, &r, small_options().tolerance);
}

static void bad_plans_and_communicators(void) {
  farsum_plan *plan = NULL;
  CHECK_STATUS(NULL, farsum_mpi_plan_create(MPI_COMM_NULL, &plan), FARSUM_ERROR_MPI);
  CHECK_STATUS(NULL, farsum_mpi_plan_create(MPI_COMM_WORLD, is_last() ? NULL : &plan), FARSUM_ERROR_NULL);
  CHECK(plan == NULL);
  CHECK_STATUS(NULL, farsum_mpi_set_indices(NULL, 0, NULL), FARSUM_ERROR_NULL);
  plan = new_team_plan(small_options());
  CHECK_STATUS(plan, farsum_evaluate(plan, NULL, NULL, NULL), FARSUM_ERROR_SEQUENCE);
  check_blame(plan, 0);
  plan = new_plan(small_options());
  CHECK_STATUS(plan, farsum_mpi_set_indices(plan, 0, NULL), FARSUM_ERROR_SEQUENCE);
}

const test bad_input_tests[] = {
    TEST(bad_points, 0),
    TEST(points_that_do_not_suit_the_cell, 0),
    TEST(bad_jobs, 0),
    TEST(results_out_of_range, 0),
    TEST(totals_out_of_range, 0),
    TEST(bad_options, 0),
    TEST(differing_options, 0),
    TEST(differing_calls, 0),
    TEST(the_lowest_of_several_culprits_is_named, 0),
    TEST(bad_exclusions_and_indices, 0),
    TEST(indices_that_clash_between_ranks, 0),
    TEST(indices_for_another_number_of_sources, 0),
    TEST(bad_plans_and_communicators, 0),
    {0},
};
