/* Running out of memory, and giving it all back. */
#include "support/allocations.h"
#include "support/cells.h"
#include "support/molecules.h"

#include <stdlib.h>
#include <string.h>

static void check_out_of_memory(farsum_plan *plan, farsum_status status) {
  CHECK_STATUS(plan, status, FARSUM_ERROR_OUT_OF_MEMORY);
  CHECK(strstr(farsum_message(plan), "memory") != NULL);
}

/* Repeats whichever call fails. `r` starts blank, as `blank` stays. */
static void solve_despite_failure(farsum_plan *plan, const problem *p, const result *r, const result *blank) {
  farsum_status status = set_points(plan, p);
  if (status != FARSUM_OK) {
    check_out_of_memory(plan, status);
    CHECK_STATUS(plan, evaluate(plan, p, r), FARSUM_ERROR_SEQUENCE);
    CHECK_OK(plan, set_points(plan, p));
  }
  status = evaluate(plan, p, r);
  if (status != FARSUM_OK) {
    check_out_of_memory(plan, status);
    CHECK(p->vectors > 1 || same_bits(r, blank));
    CHECK_OK(plan, evaluate(plan, p, r));
  }
}

/* Returns whether the plan's life was long enough to reach the doomed allocation. */
static bool survives_failure(int64_t doomed, options o, const problem *p, const result *expected) {
  const int mark = ownership_mark();
  const result r = blank_result_for(p), blank = blank_result_for(p);
  farsum_plan *plan = NULL;
  watch_allocations(doomed);
  const farsum_status created = farsum_plan_create(&plan);
  if (created != FARSUM_OK) {
    CHECK(created == FARSUM_ERROR_OUT_OF_MEMORY && !plan);
    CHECK_OK(NULL, farsum_plan_create(&plan));
  }
  CHECK_OK(plan, configure(plan, o));
  CHECK_OK(plan, farsum_set_verify(plan, 20));
  solve_despite_failure(plan, p, &r, &blank);
  farsum_plan_destroy(plan);
  const allocation_counts counts = stop_watching_allocations();
  CHECK(counts.live == 0);
  CHECK(same_bits(&r, expected));
  release_since(mark);
  return counts.refused > 0;
}

static void check_each_failure(options o, const problem *p) {
  farsum_plan *plan = new_plan(o);
  CHECK_OK(plan, farsum_set_verify(plan, 20));
  const result expected = solved(plan, p);
  int64_t doomed = 0;
  do {
    doomed++;
    describe("method %d, host tree %d, allocation %lld", o.method, o.host_tree, (long long)doomed);
  } while (survives_failure(doomed, o, p, &expected));
  CHECK_THAT((double)doomed > reported(plan, FARSUM_REPORT_ALLOCATIONS), "some allocations were not seen");
}

static void each_allocation_fails_in_turn(void) {
  problem p = new_problem(DUPLICATES, SIGNED, 300, 1);
  check_each_failure((options){.tolerance = 1e-3, .leaf_size = 8}, &p);
  check_each_failure((options){.tolerance = 1e-3, .method = FARSUM_DIRECT}, &p);
  add_targets(&p, NESTED, 200, 2);
  check_each_failure(
      (options){.tolerance = 1e-2, .leaf_size = 8, .method = FARSUM_TREECODE, .host_tree = true}, &p);
}

static void each_allocation_of_a_job_fails_in_turn(void) {
  const options o = {.tolerance = 1e-2, .leaf_size = 16};
  const problem plain = new_problem(DUPLICATES, SIGNED, 120, 1), several = with_vectors(plain, 3);
  const problem rich =
      with_features(plain, WITH_DIPOLES | WITH_HESSIAN | WITH_PLUMMER | OWN_LENGTHS | WITH_SUBSET);
  check_each_failure(o, &several);
  check_each_failure(o, &rich);
}

static void each_allocation_in_a_cell_fails_in_turn(void) {
  const options o = {.tolerance = 1e-2, .leaf_size = 16};
  const problem water = in_cell(new_water(12, 1), TRICLINIC, "xyz");
  const problem slab =
      in_cell(with_features(new_problem(CUBE, SIGNED, 40, 1), WITH_DIPOLES | WITH_SUBSET), CUBIC, "xy");
  check_each_failure(o, &water);
  check_each_failure(o, &slab);
}

/* The heavy one makes the boxes give way to a tree. */
static void each_allocation_of_boxes_fails_in_turn(void) {
  for (int kind = 0; kind < 3; kind++) {
    const problem p = in_cell(new_water(kind ? 110 : 12, 1), CUBIC, "xyz");
    if (kind == 2) p.charge[0] = 1e12;
    check_each_failure((options){.tolerance = 1e-2}, &p);
  }
}

static void each_allocation_of_a_virial_fails_in_turn(void) {
  const problem p = in_cell(new_water(12, 1), CUBIC, "xyz");
  double expected[9] = {0};
  bool reached = true;
  for (int64_t doomed = 0; reached; doomed++) {
    describe("allocation %lld", (long long)doomed);
    const int mark = ownership_mark();
    double virial[9] = {0};
    const farsum_job job = {.charges = &(farsum_input){.data = p.charge},
                            .virials = doomed ? virial : expected};
    farsum_plan *plan = new_plan((options){.tolerance = 1e-2, .leaf_size = 16});
    CHECK_OK(plan, set_points(plan, &p));
    watch_allocations(doomed);
    const farsum_status status = farsum_run(plan, &job);
    reached = !doomed || allocations_so_far().refused;
    if (doomed && reached) {
      check_out_of_memory(plan, status);
      CHECK(virial[0] == 0);
      CHECK_OK(plan, farsum_run(plan, &job));
    }
    for (int k = 0; k < 9; k++) CHECK(expected[k] != 0 && job.virials[k] == expected[k]);
    release_since(mark);
    /* The CUDA runtime keeps what it allocates for a kernel's first launch. */
    CHECK(stop_watching_allocations().live == 0 || (on_gpu() && !doomed));
  }
}

static void growing_fails_at_each_allocation_in_turn(void) {
  const options o = {.tolerance = 1e-2, .leaf_size = 8};
  const problem small = new_problem(CUBE, EQUAL, 40, 1), p = small_problem();
  const result expected = solved_afresh(o, &p), blank = blank_result(p.targets);
  int64_t doomed = 0;
  for (bool reached = true; reached;) {
    describe("allocation %lld", (long long)++doomed);
    const int mark = ownership_mark();
    const result r = blank_result(p.targets);
    farsum_plan *plan = new_plan(o);
    solved(plan, &small);
    watch_allocations(doomed);
    solve_despite_failure(plan, &p, &r, &blank);
    CHECK(same_bits(&r, &expected));
    release_since(mark);
    const allocation_counts counts = stop_watching_allocations();
    CHECK(counts.live == 0);
    reached = counts.refused > 0;
  }
  CHECK(doomed > 1);
}

static void a_subset_that_cannot_grow_leaves_all_targets(void) {
  problem p = new_problem(CUBE, EQUAL, 5000, 1);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-2, .leaf_size = 16});
  solved(plan, &p);
  const double pairs_of_all = reported(plan, FARSUM_REPORT_P2P_PAIRS);
  int64_t *active = own(calloc(8 * p.sources, sizeof *active), free);
  p.active = active, p.n_active = 10;
  solved(plan, &p);
  CHECK(reported(plan, FARSUM_REPORT_P2P_PAIRS) < pairs_of_all);
  p.n_active = 8 * p.sources;
  const result r = blank_result_for(&p);
  watch_allocations(1);
  const farsum_status status = evaluate(plan, &p, &r);
  stop_watching_allocations();
  check_out_of_memory(plan, status);
  CHECK(reported(plan, FARSUM_REPORT_P2P_PAIRS) == pairs_of_all);
}

static void a_thousand_plans_leave_nothing_behind(void) {
  const options o = {.order = 2, .leaf_size = 4, .threads = 1};
  const problem p = new_problem(CUBE, SIGNED, 40, 1);
  const result r = solved_afresh(o, &p);
  watch_allocations(0);
  for (int cycle = 0; cycle < 1000; cycle++)
    if (!CHECK_OK(NULL, solve_in_own_plan(o, &p, &r)) || !CHECK(allocations_so_far().live == 0)) break;
  CHECK(stop_watching_allocations().attempts >= 1000);
}

const test faults_tests[] = {
    TEST(each_allocation_fails_in_turn, 0),
    TEST(each_allocation_of_a_job_fails_in_turn, 0),
    TEST(each_allocation_in_a_cell_fails_in_turn, 0),
    TEST(each_allocation_of_boxes_fails_in_turn, 0),
    TEST(each_allocation_of_a_virial_fails_in_turn, 0),
    TEST(growing_fails_at_each_allocation_in_turn, 0),
    TEST(a_subset_that_cannot_grow_leaves_all_targets, 0),
    TEST(a_thousand_plans_leave_nothing_behind, 0),
    {0},
};
