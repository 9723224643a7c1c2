/* Every method, kernel variant and tree builder, and the smallest inputs. */
#include "support/judge.h"

#include <string.h>

static const double tolerances[] = {1e-2, 1e-4, 1e-6, 1e-9, 1e-12};

static void zero_to_three_particles(void) {
  for (int sources = 0; sources <= 3; sources++)
    for (int targets = -1; targets <= 2; targets++) {
      problem p = new_problem(CUBE, SIGNED, sources, sources);
      if (targets >= 0) add_targets(&p, SPHERE, targets, 7);
      const truth t = find_truth(&p);
      for (farsum_method method = FARSUM_FMM; method <= FARSUM_DIRECT; method++)
        for (int leaf_size = 0; leaf_size <= 1; leaf_size++) {
          describe("%d sources, %d targets, method %d, leaf size %d", sources, targets, method, leaf_size);
          check_solution((options){.tolerance = 1e-5, .method = method, .leaf_size = leaf_size}, &p, &t);
        }
    }
}

static void empty_arrays_may_be_null(void) {
  farsum_plan *plan = new_plan(small_options());
  double energy = NAN;
  CHECK_OK(plan, farsum_set_points(plan, 0, &(farsum_input){0}, 0, NULL));
  CHECK_OK(plan, farsum_evaluate(plan, &(farsum_input){0}, &(farsum_output){0}, &(farsum_output){0}));
  CHECK_OK(plan, farsum_energy(plan, &energy));
  CHECK(energy == 0);
  CHECK_OK(NULL, farsum_sum(0, NULL, NULL, 1e-6, NULL, NULL));
}

/* With nothing to sum, the contract allows no error at all. */
static void coincident_or_uncharged_particles_give_zero(void) {
  problem piled = small_problem(), uncharged = small_problem();
  move_points(piled.sources, piled.source, 0, 3);
  scale_values(uncharged.sources, uncharged.charge, 0);
  const truth zero = find_truth(&uncharged);
  for (farsum_method method = FARSUM_FMM; method <= FARSUM_DIRECT; method++) {
    describe("method %d", method);
    check_solution((options){.tolerance = 1e-4, .method = method, .leaf_size = 4}, &piled, &zero);
    check_solution((options){.tolerance = 1e-4, .method = method, .leaf_size = 4}, &uncharged, &zero);
  }
}

static void every_method_in_every_variant(void) {
  const problem p = new_problem(DUPLICATES, SIGNED, 400, 1);
  const truth t = find_truth(&p);
  for (farsum_method method = FARSUM_FMM; method <= FARSUM_DIRECT; method++)
    for (int variant = 0; variant < kernel_variants(); variant++)
      for (int i = 0; i < COUNT(tolerances); i++) {
        describe("method %d, variant %d", method, variant);
        check_solution(
            (options){
                .tolerance = tolerances[i], .method = method, .leaf_size = 20, .kernel_downgrade = variant},
            &p, &t);
      }
}

/* Float loses a tight pair's separation, and a nested set needs more levels than one key holds. */
static void tight_pairs_and_deep_trees_in_every_variant(void) {
  const problem hard[] = {new_problem(BINARIES, EQUAL, 300, 1), new_problem(NESTED, EQUAL, 300, 1)};
  for (int i = 0; i < COUNT(hard); i++) {
    const truth t = find_truth(&hard[i]);
    for (int variant = 0; variant < kernel_variants(); variant++) {
      describe("problem %d, variant %d", i, variant);
      check_solution((options){.tolerance = 1e-3, .leaf_size = 16, .kernel_downgrade = variant}, &hard[i],
                     &t);
    }
  }
}

static void leaves_of_any_size(void) {
  static const int sizes[] = {1, 2, 7, 32, 33, 129, 600, 100000};
  const problem p = new_problem(PLUMMER, SIGNED, 1500, 2);
  const truth t = find_truth(&p);
  for (int i = 0; i < COUNT(sizes); i++) {
    describe("leaf size %d", sizes[i]);
    check_solution((options){.tolerance = 1e-3, .leaf_size = sizes[i]}, &p, &t);
    check_solution((options){.tolerance = 1e-7, .leaf_size = sizes[i] + 15}, &p, &t);
  }
}

static void both_tree_builders(void) {
  problem p = new_problem(BINARIES, SIGNED, 500, 1);
  for (int separate = 0; separate <= 1; separate++) {
    if (separate) add_targets(&p, DUPLICATES, 300, 2);
    const truth t = find_truth(&p);
    for (int host_tree = 0; host_tree <= 1; host_tree++) {
      describe("separate targets %d, host tree %d", separate, host_tree);
      check_solution((options){.tolerance = 1e-5, .leaf_size = 12, .host_tree = host_tree}, &p, &t);
    }
  }
}

static void small_inputs_are_summed_directly_unless_a_leaf_size_is_set(void) {
  const problem p = new_problem(CUBE, EQUAL, 50, 1);
  for (int leaf_size = 0; leaf_size <= 1; leaf_size++) {
    farsum_plan *plan = new_plan((options){.tolerance = 1e-3, .leaf_size = leaf_size});
    solved(plan, &p);
    CHECK(reported(plan, FARSUM_REPORT_METHOD) == (leaf_size ? FARSUM_FMM : FARSUM_DIRECT));
    CHECK(reported(plan, FARSUM_REPORT_BACKEND) == settings.backend);
    CHECK((reported(plan, FARSUM_REPORT_M2L_PAIRS) > 0) == leaf_size);
  }
}

/* A GPU has other kernels for a tree that fills it. */
static void trees_of_thousands_of_groups(void) {
  const problem p = new_problem(CUBE, SIGNED, 80000, 1);
  const truth t = find_truth(&p);
  for (int i = 1; i < COUNT(tolerances); i++)
    check_solution((options){.tolerance = tolerances[i], .leaf_size = 8}, &p, &t);
}

static void one_call(void) {
  const problem p = new_problem(CUBE, SIGNED, 20000, 1);
  const truth t = find_truth(&p);
  const result r = blank_result(p.targets);
  CHECK_OK(NULL, farsum_sum(p.sources, *p.source, p.charge, 1e-4, r.potential, *r.gradient));
  check_contract(&t, &r, 1e-4);
}

static void every_report_item_has_a_name_and_a_value(void) {
  const problem p = with_features(small_problem(), WITH_HESSIAN);
  farsum_plan *plan = new_plan(small_options());
  CHECK_OK(plan, farsum_set_verify(plan, 10));
  solved(plan, &p);
  farsum_report_item item = 0;
  for (; farsum_report_name(item); item++) {
    const double value = reported(plan, item);
    const bool is_none = item == FARSUM_REPORT_DEVICE && !on_gpu();
    const bool is_unmeasured = item == FARSUM_REPORT_SHORT_RANGE_ERROR; /* the job has no such terms */
    CHECK_THAT(is_none         ? value == -1
               : is_unmeasured ? isnan(value)
                               : isfinite(value) && value >= 0,
               "%s is %g", farsum_report_name(item), value);
  }
  CHECK(item > FARSUM_REPORT_HESSIAN_ERROR);
  CHECK(!strcmp(farsum_report_name(FARSUM_REPORT_P2P_SECONDS), "p2p_seconds"));
  CHECK((reported(plan, FARSUM_REPORT_DEVICE_BYTES) > 0) == on_gpu());
}

const test methods_tests[] = {
    TEST(zero_to_three_particles, 0),
    TEST(empty_arrays_may_be_null, QUICK),
    TEST(coincident_or_uncharged_particles_give_zero, QUICK),
    TEST(every_method_in_every_variant, QUICK),
    TEST(tight_pairs_and_deep_trees_in_every_variant, QUICK),
    TEST(leaves_of_any_size, 0),
    TEST(both_tree_builders, QUICK | GPU_ONLY),
    TEST(small_inputs_are_summed_directly_unless_a_leaf_size_is_set, 0),
    TEST(trees_of_thousands_of_groups, GPU_ONLY),
    TEST(one_call, 0),
    TEST(every_report_item_has_a_name_and_a_value, QUICK),
    {0},
};
