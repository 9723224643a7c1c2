/* With "auto" and arrays on the host, the CPU takes over from a GPU that is full or broken. */
#include "support/ailing_gpu.h"
#include "support/allocations.h"
#include "support/cells.h"
#include "support/judge.h"
#include "support/memory.h"
#include "support/molecules.h"

#include <string.h>

static const options coarse = {.tolerance = 1e-2, .leaf_size = 16};

static farsum_backend backend_of(farsum_plan *plan) { return reported(plan, FARSUM_REPORT_BACKEND); }

static result solved_on_cpu(options o, const problem *p) {
  farsum_plan *plan = new_plan(o);
  CHECK_OK(plan, farsum_set_backend(plan, FARSUM_BACKEND_CPU));
  return solved(plan, p);
}

static double *copy_of(const double *values, int64_t count) {
  return values ? copy_to(FARSUM_HOST, values, count * sizeof *values) : NULL;
}

/* From arrays that the caller has put to other use by the time of the sum. */
static void set_fleeting_points(farsum_plan *plan, const problem *p) {
  problem copy = *p;
  copy.pair = NULL;
  copy.source = copy.target = (double(*)[3])copy_of(*p->source, 3 * p->sources);
  if (has_separate_targets(p)) copy.target = (double(*)[3])copy_of(*p->target, 3 * p->targets);
  copy.source_length = copy_of(p->source_length, p->sources);
  copy.target_length = copy_of(p->target_length, p->targets);
  CHECK_OK(plan, set_points(plan, &copy));
  move_points(copy.sources, copy.source, NAN, 0);
  move_points(copy.targets, copy.target, NAN, 0);
  if (copy.source_length) scale_values(copy.sources, copy.source_length, NAN);
  if (copy.target_length) scale_values(copy.targets, copy.target_length, NAN);
}

/* Adds to zeros, so that a vector that is written twice shows. */
static farsum_status add_sum(farsum_plan *plan, const problem *p, const result *r) {
  job_arrays arrays;
  const farsum_job job = job_for(p, r, &arrays);
  arrays.potential.add = arrays.gradient.add = arrays.hessian.add = 1;
  for (int output = 0; output < outputs_of(r); output++)
    memset(row_of(r, output, 0), 0, r->count * components_of(output) * sizeof(double));
  return farsum_run(plan, &job);
}

/* None fails in the first round, in which the CUDA runtime makes its own allocations. */
static void check_each_failure(const problem *p) {
  int64_t doomed = -1;
  break_gpu(NEVER, 0);
  for (bool reached = true; reached || !doomed;) {
    describe("allocation %lld", (long long)++doomed);
    const int mark = ownership_mark();
    const result r = blank_result_for(p);
    problem points = *p;
    points.pair = NULL;
    farsum_plan *plan = automatic(new_plan(coarse));
    if (p->pair) CHECK_OK(plan, set_exclusions(plan, p));
    watch_allocations(doomed);
    CHECK_OK(plan, set_points(plan, &points));
    CHECK_OK(plan, add_sum(plan, p, &r));
    reached = stop_watching_allocations().refused > 0;
    CHECK(backend_of(plan) == (reached ? FARSUM_BACKEND_CPU : FARSUM_BACKEND_CUDA));
    CHECK((reported(plan, FARSUM_REPORT_DEVICE_BYTES) == 0) == reached);
    check_each_vector(p, &r, coarse.tolerance);
    release_since(mark);
  }
  CHECK(doomed > 20);
}

static problem rich_problem(void) {
  problem p = new_problem(CUBE, SIGNED, 120, 1);
  add_targets(&p, PLUMMER, 70, 2);
  return with_features(p, WITH_DIPOLES | WITH_HESSIAN | WITH_SPLINE | OWN_LENGTHS | WITH_SUBSET);
}

static void memory_runs_out_at_each_allocation_in_turn(void) {
  const problem several = with_vectors(new_problem(DUPLICATES, SIGNED, 120, 1), 3), rich = rich_problem();
  const problem water = in_cell(new_water(12, 1), TRICLINIC, "xyz");
  check_each_failure(&several);
  check_each_failure(&rich);
  check_each_failure(&water);
}

static void boxes_move_to_the_cpu_too(void) {
  const options o = {.tolerance = 1e-2};
  const problem p = in_cell(new_problem(CUBE, SIGNED, 400, 1), TRICLINIC, "xyz");
  break_gpu(NEVER, 0);
  const result expected = solved_on_cpu(o, &p);
  farsum_plan *plan = automatic(new_plan(o));
  for (int step = 0; step < 3; step++) {
    describe("step %d", step);
    break_gpu(step == 1 ? IN_SUM : NEVER, 0);
    const result r = solved(plan, &p);
    const truth t = find_truth(&p);
    check_contract(&t, &r, o.tolerance);
    CHECK(backend_of(plan) == (step == 1 ? FARSUM_BACKEND_CPU : FARSUM_BACKEND_CUDA));
    CHECK(step != 1 || same_bits(&r, &expected));
  }
}

static void a_broken_gpu_gives_the_bits_of_the_cpu(void) {
  const problem problems[] = {small_problem(), rich_problem(), in_cell(new_water(12, 1), CUBIC, "xyz")};
  break_gpu(NEVER, 0);
  for (const problem *p = problems; p < problems + COUNT(problems); p++) {
    const result expected = solved_on_cpu(coarse, p);
    for (breakdown when = AT_START; when <= IN_SUM; when++) {
      describe("problem %d, breakdown %d", (int)(p - problems), when);
      const int mark = ownership_mark();
      break_gpu(when, 0);
      farsum_plan *plan = automatic(new_plan(coarse));
      if (p->pair) CHECK_OK(plan, set_exclusions(plan, p));
      set_fleeting_points(plan, p);
      CHECK(backend_of(plan) == (when == IN_SUM ? FARSUM_BACKEND_CUDA : FARSUM_BACKEND_CPU));
      const result r = evaluated(plan, p);
      CHECK(same_bits(&r, &expected) && !*farsum_message(plan) && backend_of(plan) == FARSUM_BACKEND_CPU);
      release_since(mark);
    }
  }
}

static void the_cpu_goes_on_after_the_vectors_that_are_written(void) {
  break_gpu(NEVER, 0);
  for (int slab = 0; slab < 2; slab++) {
    describe("slab %d", slab);
    const int mark = ownership_mark();
    problem p = with_vectors(new_problem(CUBE, SIGNED, 100, 1), slab ? 6 : 13);
    if (slab) p = in_cell(p, CUBIC, "xy");
    problem in_place = p;
    result r = blank_result_for(&p);
    r.potential = in_place.charge = copy_of(p.charge, p.vectors * p.sources);
    break_gpu(IN_SUM, 4);
    farsum_plan *plan = automatic(new_plan(coarse));
    CHECK_OK(plan, set_points(plan, &p));
    CHECK_OK(plan, evaluate(plan, &in_place, &r));
    CHECK(backend_of(plan) == FARSUM_BACKEND_CPU);
    check_each_vector(&p, &r, coarse.tolerance);
    release_since(mark);
  }
}

static void half_an_output_is_not_added_again(void) {
  const problem p = small_problem();
  const result r = blank_result_for(&p);
  break_gpu(IN_STORE, 0);
  farsum_plan *plan = automatic(new_plan(coarse));
  CHECK_OK(plan, set_points(plan, &p));
  CHECK_STATUS(plan, add_sum(plan, &p, &r), FARSUM_ERROR_DEVICE);
  CHECK_OK(plan, add_sum(plan, &p, &r));
  check_each_vector(&p, &r, coarse.tolerance);
}

static void the_next_points_try_the_gpu_again(void) {
  const problem p = new_problem(CUBE, EQUAL, 30000, 1);
  break_gpu(IN_SUM, 0);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-2});
  CHECK_OK(plan, farsum_set_backend(plan, FARSUM_BACKEND_AUTO));
  solved(plan, &p);
  CHECK(backend_of(plan) == FARSUM_BACKEND_CPU);
  break_gpu(NEVER, 0);
  solved(plan, &p);
  CHECK(backend_of(plan) == FARSUM_BACKEND_CUDA);
}

static void refused_points_leave_the_earlier_ones(void) {
  const problem p = small_problem(), bad = new_problem(CUBE, SIGNED, 2 * p.sources, 2);
  const result expected = solved_on_cpu(coarse, &p);
  bad.source[5][1] = NAN;
  break_gpu(IN_SURVEY, 1);
  farsum_plan *plan = automatic(new_plan(coarse));
  set_fleeting_points(plan, &p);
  CHECK_STATUS(plan, set_points(plan, &bad), FARSUM_ERROR_NOT_FINITE);
  const result r = evaluated(plan, &p);
  CHECK(same_bits(&r, &expected));
}

static void a_sum_can_be_repeated_if_the_host_is_full_too(void) {
  const problem p = small_problem();
  const result expected = solved_on_cpu(coarse, &p);
  int64_t doomed = 0;
  break_gpu(NEVER, 0);
  for (bool reached = true; reached;) {
    describe("allocation %lld", (long long)++doomed);
    const int mark = ownership_mark();
    const result r = blank_result_for(&p);
    break_gpu(NEVER, 0);
    farsum_plan *plan = automatic(new_plan(coarse));
    set_fleeting_points(plan, &p);
    break_gpu(AT_ONCE, 0);
    watch_allocations(doomed);
    const farsum_status status = evaluate(plan, &p, &r);
    reached = stop_watching_allocations().refused > 0;
    CHECK_STATUS(plan, status, reached ? FARSUM_ERROR_OUT_OF_MEMORY : FARSUM_OK);
    if (reached) CHECK_OK(plan, evaluate(plan, &p, &r));
    CHECK(same_bits(&r, &expected));
    release_since(mark);
  }
  CHECK(doomed > 10);
}

static void a_gpu_that_is_needed_is_not_replaced(void) {
  const problem p = small_problem();
  const result r = blank_result_for(&p);
  break_gpu(IN_BUILD, 0);
  const farsum_input points = {.data = copy_to(backend_memory(), p.source, p.sources * sizeof *p.source),
                               .memory = FARSUM_DEVICE};
  const farsum_input charges = {.data = copy_to(backend_memory(), p.charge, p.sources * sizeof *p.charge),
                                .memory = FARSUM_DEVICE};
  farsum_plan *plan = automatic(new_plan(coarse));
  CHECK_STATUS(plan, farsum_set_points(plan, p.sources, &points, 0, NULL), FARSUM_ERROR_DEVICE);
  break_gpu(IN_SUM, 0);
  CHECK_OK(plan, set_points(plan, &p));
  CHECK_STATUS(plan, farsum_evaluate(plan, &charges, NULL, NULL), FARSUM_ERROR_DEVICE);
  CHECK(strstr(farsum_message(plan), "broke") != NULL);

  CHECK_OK(plan, farsum_set_backend(plan, FARSUM_BACKEND_CUDA));
  CHECK_STATUS(plan, set_points(plan, &p), FARSUM_ERROR_DEVICE);
  break_gpu(IN_SUM, 0);
  CHECK_OK(plan, set_points(plan, &p));
  CHECK_STATUS(plan, evaluate(plan, &p, &r), FARSUM_ERROR_DEVICE);
}

/* The charges are gone by then, so the CPU could not take over. */
static void the_energy_and_the_report_need_no_more_memory(void) {
  const problem p = new_problem(PLUMMER, SIGNED, 30000, 1);
  double value = 0;
  break_gpu(NEVER, 0);
  farsum_plan *plan = automatic(new_plan(coarse));
  solved(plan, &p);
  const double before = reported(plan, FARSUM_REPORT_ALLOCATIONS);
  CHECK_OK(plan, farsum_energy(plan, &value));
  for (int item = 0; farsum_report_name(item); item++) CHECK_OK(plan, farsum_report(plan, item, &value));
  CHECK(reported(plan, FARSUM_REPORT_ALLOCATIONS) == before);
}

/* Whichever tolerance the points were set at. */
static void auto_leaves_doubles_to_the_cpu_if_the_gpu_is_slower_in_them(void) {
  const problem p = small_problem();
  const options fine = {.tolerance = 1e-8, .leaf_size = coarse.leaf_size};
  slow_gpu_down(32, 1e8);
  farsum_plan *plan = automatic(new_plan(coarse));
  set_fleeting_points(plan, &p);
  const result first = evaluated(plan, &p);
  CHECK(backend_of(plan) == FARSUM_BACKEND_CUDA);
  CHECK_OK(plan, farsum_set_tolerance(plan, fine.tolerance));
  const result r = evaluated(plan, &p), on_cpu = solved_on_cpu(fine, &p);
  CHECK(backend_of(plan) == FARSUM_BACKEND_CPU && same_bits(&r, &on_cpu));
  CHECK_OK(plan, farsum_set_tolerance(plan, coarse.tolerance));
  const result again = evaluated(plan, &p);
  CHECK(backend_of(plan) == FARSUM_BACKEND_CUDA && same_bits(&again, &first));
}

static void auto_keeps_a_slow_gpu_that_still_beats_the_cpu(void) {
  const problem p = small_problem();
  slow_gpu_down(32, 4e10);
  farsum_plan *plan = automatic(new_plan((options){.tolerance = 1e-8, .threads = 2}));
  solved(plan, &p);
  CHECK(backend_of(plan) == FARSUM_BACKEND_CUDA);
}

/* The direct sum is in double. */
static void slow_doubles_bring_the_tree_in_earlier(void) {
  const problem p = new_problem(CUBE, EQUAL, on_gpu() ? 10000 : 1000, 1);
  const truth t = find_truth(&p);
  for (int slow = 0; slow < 2; slow++) {
    const int mark = ownership_mark();
    slow_gpu_down(slow ? 32 : 1, 4e10);
    farsum_plan *plan = automatic(new_plan((options){.tolerance = 1e-3}));
    const result r = solved(plan, &p);
    check_contract(&t, &r, 1e-3);
    CHECK(reported(plan, FARSUM_REPORT_METHOD) == (slow ? FARSUM_FMM : FARSUM_DIRECT));
    release_since(mark);
  }
}

const test fallback_tests[] = {
    TEST(memory_runs_out_at_each_allocation_in_turn, 0),
    TEST(boxes_move_to_the_cpu_too, 0),
    TEST(a_broken_gpu_gives_the_bits_of_the_cpu, QUICK),
    TEST(the_cpu_goes_on_after_the_vectors_that_are_written, 0),
    TEST(half_an_output_is_not_added_again, 0),
    TEST(the_next_points_try_the_gpu_again, 0),
    TEST(refused_points_leave_the_earlier_ones, 0),
    TEST(a_sum_can_be_repeated_if_the_host_is_full_too, 0),
    TEST(a_gpu_that_is_needed_is_not_replaced, 0),
    TEST(the_energy_and_the_report_need_no_more_memory, 0),
    TEST(auto_leaves_doubles_to_the_cpu_if_the_gpu_is_slower_in_them, 0),
    TEST(auto_keeps_a_slow_gpu_that_still_beats_the_cpu, 0),
    TEST(slow_doubles_bring_the_tree_in_earlier, 0),
    {0},
};
