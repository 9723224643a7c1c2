/* The error control spends no more than the tolerance needs, on inputs large enough for it to sample. */
#include "control/policy.h"
#include "support/judge.h"

enum { SIZE = 100000 };

/* The error must be within the tolerance, the estimate and the order's cap, and not far below the first. */
static void check_economy(const problem *p, const int highest_order[2], double least_share) {
  static const double tolerances[] = {1e-3, 1e-6};
  const truth t = find_truth(p);
  for (int i = 0; i < COUNT(tolerances); i++) {
    const int mark = ownership_mark();
    qualify("tolerance %g", tolerances[i]);
    farsum_plan *plan = new_plan((options){.tolerance = tolerances[i]});
    const result r = solved(plan, p);
    CHECK_AT_MOST(least_share, check_contract(&t, &r, tolerances[i]));
    CHECK_AT_MOST(reported(plan, FARSUM_REPORT_ORDER), highest_order[i]);
    CHECK(reported(plan, FARSUM_REPORT_PASSES) == 1);
    if (p->length == 0)
      CHECK_AT_MOST(worst_error(&t, &r), 1.5 * reported(plan, FARSUM_REPORT_ESTIMATED_ERROR));
    release_since(mark);
  }
}

static void even_charges(void) {
  const problem p = new_problem(CUBE, SIGNED, SIZE, 1);
  check_economy(&p, (int[]){10, 18}, 0.1);
}

static void a_cluster(void) {
  const problem p = new_problem(PLUMMER, EQUAL, SIZE, 1);
  check_economy(&p, (int[]){7, 18}, 0.05);
}

static void a_softened_cluster(void) {
  problem p = new_problem(PLUMMER, EQUAL, SIZE, 1);
  p.length = 0.01;
  check_economy(&p, (int[]){7, 18}, 0.05);
}

static void a_crystal(void) {
  const problem p = new_problem(LATTICE, ALTERNATING, SIZE, 1);
  check_economy(&p, (int[]){15, 31}, 0.01);
}

/* A larger one would send the whole sum to double. */
static void softened_leaves_stay_small_enough_for_float(void) {
  const fs_backend *backend = on_gpu() ? fs_cuda_backend() : fs_cpu_backend();
  fs_request request = {.tolerance = 1e-5, .order = -1, .optimism = 1, .expected_vectors = 1};
  fs_tree_spec spec = {.leaf_size = 250};
  fs_suit_softening(&request, backend, &(fs_softening){.kernel = FARSUM_PLUMMER, .longest = 1e-3}, &spec);
  request.softened = true;
  CHECK_AT_MOST(spec.leaf_size, fs_largest_leaf_in_float(&request, backend));
}

const test economy_tests[] = {
    TEST(even_charges, 0),
    TEST(a_cluster, 0),
    TEST(a_softened_cluster, 0),
    TEST(a_crystal, 0),
    TEST(softened_leaves_stay_small_enough_for_float, 0),
    {0},
};
