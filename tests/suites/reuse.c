/* A plan in a steady loop allocates nothing. */
#include "support/allocations.h"
#include "support/judge.h"

static void check_steady_steps(bool moving) {
  const options o = {.tolerance = 1e-4, .leaf_size = 32};
  const problem start = new_problem(PLUMMER, SIGNED, 3000, 1);
  farsum_plan *plan = new_plan(o);
  solved(plan, &start);
  double allocations = reported(plan, FARSUM_REPORT_ALLOCATIONS), order = reported(plan, FARSUM_REPORT_ORDER);
  int steady_steps = 0;
  CHECK(allocations > 0);
  generator random = {2};
  for (int step = 0; step < 6; step++) {
    describe("step %d", step);
    const problem p = with_new_charges(&start, SIGNED, 10 + step);
    for (int64_t i = 0; moving && i < p.sources; i++) p.source[i][step % 3] += uniform(&random, -0.01, 0.01);
    const result r = blank_result(p.targets);
    watch_allocations(0);
    const farsum_status placed = moving ? set_points(plan, &p) : FARSUM_OK, summed = evaluate(plan, &p, &r);
    const bool allocated = stop_watching_allocations().attempts > 0;
    CHECK(placed == FARSUM_OK && summed == FARSUM_OK);
    /* Charges that need a higher order than any before need its operators, and longer expansions. */
    const bool steady = reported(plan, FARSUM_REPORT_ORDER) <= order;
    CHECK(!steady || (!allocated && reported(plan, FARSUM_REPORT_ALLOCATIONS) == allocations));
    steady_steps += steady;
    order = fmax(order, reported(plan, FARSUM_REPORT_ORDER));
    allocations = reported(plan, FARSUM_REPORT_ALLOCATIONS);
    const truth t = find_truth(&p);
    check_contract(&t, &r, o.tolerance);
  }
  CHECK(steady_steps >= 4);
}

static void new_charges_allocate_nothing(void) { check_steady_steps(false); }

static void new_positions_allocate_nothing(void) { check_steady_steps(true); }

/* Block time steps: after one round of them, the next allocates nothing. */
static void check_steady_rounds(const problem *p) {
  const problem some = with_features(*p, WITH_SUBSET);
  problem subset = *p;
  subset.active = some.active, subset.n_active = some.n_active;
  const result all = blank_result_for(p), part = blank_result_for(&subset);
  farsum_plan *plan = new_plan(small_options());
  CHECK_OK(plan, farsum_set_verify(plan, 10));
  for (int round = 0; round < 2; round++) {
    watch_allocations(0);
    CHECK_OK(plan, set_points(plan, p));
    CHECK_OK(plan, evaluate(plan, p, &all));
    CHECK_OK(plan, evaluate(plan, &subset, &part));
    CHECK((stop_watching_allocations().attempts == 0) == round);
  }
}

static void steady_jobs_allocate_nothing(void) {
  static const int features[] = {0, WITH_DIPOLES | WITH_HESSIAN, WITH_SPLINE, WITH_PLUMMER | OWN_LENGTHS};
  for (int i = 0; i < COUNT(features); i++) {
    describe("features %d", features[i]);
    const problem p = with_vectors(with_features(small_problem(), features[i]), i ? 2 : 10);
    check_steady_rounds(&p);
  }
}

const test reuse_tests[] = {
    TEST(new_charges_allocate_nothing, 0),
    TEST(new_positions_allocate_nothing, 0),
    TEST(steady_jobs_allocate_nothing, 0),
    {0},
};
