/* Sums at a subset of the targets. */
#include "support/battery.h"
#include "support/cells.h"
#include "support/memory.h"

static problem with_indices(problem p, int64_t count, int64_t first, int64_t step) {
  p.n_active = count;
  p.active = scratch(count * sizeof *p.active);
  for (int64_t i = 0; i < count; i++) p.active[i] = (first + i * step) % p.targets;
  return p;
}

static void subsets_in_every_kernel(void) {
  check_kernels_with(WITH_SUBSET);
  check_kernels_with(WITH_SUBSET | WITH_DIPOLES | WITH_HESSIAN);
}

static void subsets_in_every_shape(void) { check_shapes_with(WITH_SUBSET); }

static void subsets_at_every_tolerance(void) { check_tolerances_with(WITH_SUBSET); }

static void subsets_of_separate_targets(void) { check_separate_targets_with(WITH_SUBSET); }

static void subsets_at_fixed_orders(void) { check_fixed_orders_with(WITH_SUBSET); }

/* One plan takes them all in turn, with a full sum after each. */
static void check_sequence_of_subsets(options o, const problem *p) {
  const int64_t n = p->targets;
  const struct {
    const char *name;
    int64_t count, first, step;
  } subsets[] = {{"none", 0, 0, 0},
                 {"the last", 1, n - 1, 0},
                 {"one, often", 50, 9, 0},
                 {"scattered", 40, 5, 77},
                 {"all", n, 0, 1},
                 {"all, backwards", n, n - 1, n - 1},
                 {"all, thrice", 3 * n, 0, 1},
                 {"the first", 1, 0, 0}};
  farsum_plan *plan = new_plan(o);
  const result full = solved(plan, p);
  for (int i = 0; i < COUNT(subsets); i++) {
    qualify("%s", subsets[i].name);
    const problem some = with_indices(*p, subsets[i].count, subsets[i].first, subsets[i].step);
    const truth t = find_truth(&some);
    const result r = evaluated(plan, &some), again = evaluated(plan, p), fresh = solved_afresh(o, &some);
    check_contract(&t, &r, o.tolerance);
    CHECK(same_bits(&r, &fresh));
    CHECK(same_bits(&again, &full));
  }
}

static void any_subset_and_then_a_full_sum_again(void) {
  static const int features[] = {0, WITH_DIPOLES | WITH_HESSIAN | WITH_SPLINE};
  for (int i = 0; i < 4; i++)
    for (farsum_method method = FARSUM_FMM; method <= FARSUM_DIRECT; method++) {
      describe("features %d, separate targets %d, method %d", features[i / 2], i % 2, method);
      const int mark = ownership_mark();
      problem p = new_problem(DUPLICATES, SIGNED, 250, 1);
      if (i % 2) add_targets(&p, DUPLICATES, 320, 2);
      p = with_features(p, features[i / 2]);
      check_sequence_of_subsets((options){.tolerance = 1e-3, .method = method, .leaf_size = 10}, &p);
      release_since(mark);
    }
}

static void one_subset_after_another(void) {
  const problem p = small_problem(), first = with_indices(p, 3, 0, 1), second = with_indices(p, 30, 100, 3);
  farsum_plan *plan = new_plan(small_options());
  solved(plan, &first);
  const result r = evaluated(plan, &second), fresh = solved_afresh(small_options(), &second);
  CHECK(same_bits(&r, &fresh));
}

static void check_indices_anywhere(options o, const problem p) {
  int32_t *narrow = scratch(p.n_active * sizeof *narrow);
  for (int64_t i = 0; i < p.n_active; i++) narrow[i] = (int32_t)p.active[i];
  int32_t(*spaced)[3] = scratch(p.n_active * sizeof *spaced);
  for (int64_t i = 0; i < p.n_active; i++) spaced[i][0] = narrow[i], spaced[i][1] = -1;
  farsum_plan *plan = new_plan(o);
  const result expected = solved(plan, &p);
  for (farsum_memory memory = FARSUM_HOST; memory <= backend_memory(); memory++) {
    const farsum_input indices[] = {{.data = copy_to(memory, p.active, p.n_active * sizeof *p.active),
                                     .type = FARSUM_INT64,
                                     .memory = memory},
                                    {.data = copy_to(memory, narrow, p.n_active * sizeof *narrow),
                                     .type = FARSUM_INT32,
                                     .memory = memory},
                                    {.data = copy_to(memory, spaced, p.n_active * sizeof *spaced),
                                     .type = FARSUM_INT32,
                                     .memory = memory,
                                     .stride = sizeof *spaced}};
    for (int i = 0; i < COUNT(indices); i++) {
      describe("memory %d, description %d", memory, i);
      const result r = blank_result_for(&p);
      job_arrays arrays;
      const farsum_job job = job_for(&p, &r, &arrays);
      arrays.active = indices[i];
      CHECK_OK(plan, farsum_run(plan, &job));
      CHECK(same_bits(&r, &expected));
    }
  }
}

static void indices_of_either_width_anywhere(void) {
  check_indices_anywhere(small_options(), with_features(small_problem(), WITH_SUBSET));
}

static void indices_of_either_width_in_a_cell(void) {
  const problem p = in_cell(new_problem(CUBE, SIGNED, 1500, 1), CUBIC, "xyz");
  check_indices_anywhere((options){.tolerance = 1e-4}, with_indices(p, 200, 5, 77));
}

static void an_empty_subset_writes_nothing(void) {
  const problem p = small_problem(), none = with_indices(p, 0, 0, 0);
  const result r = blank_result_for(&p);
  farsum_plan *plan = new_plan(small_options());
  CHECK_OK(plan, set_points(plan, &p));
  job_arrays arrays;
  const farsum_job job = job_for(&none, &r, &arrays);
  arrays.active.data = NULL;
  CHECK_OK(plan, farsum_run(plan, &job));
  CHECK(is_blank(&r));
}

/* The work is counted, not timed. */
static void a_small_subset_skips_most_of_the_work(void) {
  const problem p = new_problem(CUBE, EQUAL, 4000, 1), few = with_indices(p, 3, 0, 1);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-2, .leaf_size = 16});
  solved(plan, &p);
  const double near = reported(plan, FARSUM_REPORT_P2P_PAIRS), far = reported(plan, FARSUM_REPORT_M2L_PAIRS);
  evaluated(plan, &few);
  CHECK_AT_MOST(reported(plan, FARSUM_REPORT_P2P_PAIRS), near / 10);
  CHECK_AT_MOST(reported(plan, FARSUM_REPORT_M2L_PAIRS), far / 10);
}

const test active_tests[] = {
    TEST(subsets_in_every_kernel, QUICK),
    TEST(subsets_in_every_shape, 0),
    TEST(subsets_at_every_tolerance, 0),
    TEST(subsets_of_separate_targets, 0),
    TEST(subsets_at_fixed_orders, 0),
    TEST(any_subset_and_then_a_full_sum_again, 0),
    TEST(one_subset_after_another, 0),
    TEST(indices_of_either_width_anywhere, QUICK),
    TEST(indices_of_either_width_in_a_cell, QUICK),
    TEST(an_empty_subset_writes_nothing, QUICK),
    TEST(a_small_subset_skips_most_of_the_work, 0),
    {0},
};
