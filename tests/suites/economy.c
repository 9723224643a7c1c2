/* The error control spends no more than the tolerance needs, on inputs large enough for it to sample. */
#include "control/policy.h"
#include "control/tree_choice.h"
#include "soft/feature.h"
#include "support/cells.h"
#include "support/judge.h"
#include "support/molecules.h"

enum { SIZE = 100000 };

/* One round must do, within the order's cap. The error must be within the tolerance and not far below it, and
 * the estimate neither much below the error, which a sample measures, nor above `most_estimate` times it. */
static void check_economy(const problem *p, const int highest_order[2], double least_share,
                          double most_estimate) {
  static const double tolerances[] = {1e-3, 1e-6};
  const truth t = find_truth(p);
  for (int i = 0; i < COUNT(tolerances); i++) {
    const int mark = ownership_mark();
    const options o = {.tolerance = tolerances[i], .host_tree = p->cell != NULL /* and not boxes */};
    qualify("tolerance %g", o.tolerance);
    farsum_plan *plan = new_plan(o);
    const result r = checked_result(plan, o, p, &t);
    const double error = worst_error(&t, &r), estimate = reported(plan, FARSUM_REPORT_ESTIMATED_ERROR);
    note("estimate/error %.2g", estimate / error);
    CHECK_AT_MOST(least_share, check_contract(&t, &r, o.tolerance));
    CHECK_AT_MOST(reported(plan, FARSUM_REPORT_ORDER), highest_order[i]);
    CHECK(reported(plan, FARSUM_REPORT_PASSES) == 1);
    CHECK_AT_MOST(error, 1.5 * estimate);
    CHECK_AT_MOST(estimate, fmin(most_estimate * error, o.tolerance));
    release_since(mark);
  }
}

static void even_charges(void) {
  const problem p = new_problem(CUBE, SIGNED, SIZE, 1);
  check_economy(&p, (int[]){10, 18}, 0.1, 6);
}

static void charges_on_a_surface(void) {
  const problem p = new_problem(SPHERE, SIGNED, SIZE, 1);
  check_economy(&p, (int[]){10, 21}, 0.05, 8);
}

static void a_cluster(void) {
  const problem p = new_problem(PLUMMER, EQUAL, SIZE, 1);
  check_economy(&p, (int[]){7, 18}, 0.05, 8);
}

static void a_softened_cluster(void) {
  problem p = new_problem(PLUMMER, EQUAL, SIZE, 1);
  p.length = 0.01;
  check_economy(&p, (int[]){7, 18}, 0.05, 10);
}

static void a_crystal(void) {
  const problem p = new_problem(LATTICE, ALTERNATING, SIZE, 1);
  check_economy(&p, (int[]){15, 31}, 0.01, 100);
}

/* Every part of the budget but softening has a share here. */
static void water_in_a_cell(void) {
  const problem p = in_cell(new_water(SIZE / 10, 1), CUBIC, "xyz");
  check_economy(&p, (int[]){12, 26}, 0.05, 10);
}

/* Its cells are alike, and a few sites in their corners have most of the error. A sample would miss those, so
 * a far finer sum judges all. The largest term is 1. */
static void a_crystal_that_needs_its_margins(void) {
  enum { SIDE = 39 };
  const problem p = blank_problem((int64_t)SIDE * SIDE * SIDE);
  for (int i = 0; i < p.sources; i++) {
    const int site[3] = {i / SIDE / SIDE, i / SIDE % SIDE, i % SIDE};
    for (int k = 0; k < 3; k++) p.source[i][k] = site[k];
    p.charge[i] = i % 2 ? -1 : 1;
  }
  const options o = {.tolerance = 1e-6};
  farsum_plan *plan = new_plan(o);
  const result r = solved(plan, &p), fine = solved_afresh((options){.tolerance = 1e-9}, &p);
  double squares = 0;
  for (int i = 0; i < p.sources; i++)
    squares += fs_distance_square(r.gradient[i], fine.gradient[i]) /
               fmax(fs_dot(fine.gradient[i], fine.gradient[i]), 1);
  CHECK_AT_MOST(sqrt(squares / (double)p.sources), reported(plan, FARSUM_REPORT_ESTIMATED_ERROR));
  CHECK_AT_MOST(reported(plan, FARSUM_REPORT_ORDER), 31);
}

/* A larger one would send the whole sum to double. */
static void softened_leaves_stay_small_enough_for_float(void) {
  const fs_backend *backend = on_gpu() ? fs_cuda_backend() : fs_cpu_backend();
  fs_request request = {.tolerance = 1e-5, .order = -1, .optimism = 1, .expected_vectors = 1};
  fs_tree_spec spec = {.leaf_size = 250};
  fs_suit_softening(&request, backend, &(fs_softening){.kernel = FARSUM_PLUMMER, .longest = 1e-3}, &spec);
  request.smooth_law = true;
  CHECK_AT_MOST(spec.leaf_size, fs_largest_leaf_in_float(&request, backend));
}

const test economy_tests[] = {
    TEST(even_charges, 0),
    TEST(charges_on_a_surface, 0),
    TEST(a_cluster, 0),
    TEST(a_softened_cluster, 0),
    TEST(a_crystal, 0),
    TEST(water_in_a_cell, 0),
    TEST(a_crystal_that_needs_its_margins, 0),
    TEST(softened_leaves_stay_small_enough_for_float, 0),
    {0},
};
