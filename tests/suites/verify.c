/* Verification measures what the contract names, and lets no miss through. */
#include "driver/verify.h"
#include "api/plan.h"
#include "support/cells.h"
#include "support/judge.h"
#include "support/molecules.h"

static const options demanding = {.tolerance = 1e-6, .leaf_size = 16};
static const double optimism = 300;

static void check_measurement(options o, const problem *p, int64_t samples, double factor) {
  qualify("tolerance %g, %lld samples", o.tolerance, (long long)samples);
  farsum_plan *plan = new_plan(o);
  CHECK_OK(plan, farsum_set_verify(plan, samples));
  const result r = solved(plan, p);
  const truth t = find_truth(p);
  const errors e = measure(&t, &r, o.tolerance > 0 ? o.tolerance : FARSUM_MAX_TOLERANCE);
  CHECK_AT_MOST(fabs(log(reported(plan, FARSUM_REPORT_POTENTIAL_ERROR) / e.potential)), log(factor));
  CHECK_AT_MOST(fabs(log(reported(plan, FARSUM_REPORT_GRADIENT_ERROR) / e.gradient)), log(factor));
  const double hessian_error = reported(plan, FARSUM_REPORT_HESSIAN_ERROR);
  CHECK(p->hessian ? fabs(log(hessian_error / e.hessian)) <= log(factor) : isnan(hessian_error));
  CHECK(reported(plan, FARSUM_REPORT_RECOMPUTED) == 0);

  CHECK_OK(plan, farsum_set_verify(plan, 0));
  const result unverified = evaluated(plan, p);
  CHECK(same_bits(&r, &unverified));
  CHECK(isnan(reported(plan, FARSUM_REPORT_POTENTIAL_ERROR)) &&
        isnan(reported(plan, FARSUM_REPORT_GRADIENT_ERROR)));
}

static void measured_errors_are_the_true_ones(void) {
  problem p = new_problem(DUPLICATES, SIGNED, 600, 1);
  check_measurement(small_options(), &p, 1000000, 1.02);
  check_measurement(demanding, &p, p.targets, 1.02);
  check_measurement((options){.order = 3, .leaf_size = 16}, &p, 300, 2);
  add_targets(&p, SPHERE, 250, 2);
  check_measurement(small_options(), &p, p.targets, 1.02);
}

static void measured_errors_are_the_true_ones_with_every_feature(void) {
  static const int features[] = {DIPOLES_ALONE, WITH_HESSIAN | WITH_DIPOLES, WITH_SUBSET, WITH_SPLINE,
                                 WITH_PLUMMER | OWN_LENGTHS | WITH_HESSIAN | WITH_SUBSET};
  for (int i = 0; i < 2 * COUNT(features); i++) {
    describe("features %d, separate targets %d", features[i / 2], i % 2);
    problem p = new_problem(DUPLICATES, SIGNED, 400, 1);
    if (i % 2) add_targets(&p, DUPLICATES, 250, 1);
    p = with_features(p, features[i / 2]);
    check_measurement(small_options(), &p, p.targets, 1.02);
  }
}

static void measured_errors_are_the_true_ones_in_a_cell_and_with_exclusions(void) {
  static const char *const directions[] = {"xyz", "xyz", "yz", "x", ""};
  static const int features[] = {WITH_SPLINE, WITH_DIPOLES | WITH_HESSIAN, WITH_SUBSET, 0, 0};
  for (int i = 0; i < COUNT(directions); i++) {
    describe("periodic in \"%s\", features %d", directions[i], features[i]);
    problem p = new_problem(DUPLICATES, SIGNED, 250, 1);
    if (i == 0) add_targets(&p, PLUMMER, 100, 2);
    p = in_cell(with_features(i ? with_exclusions(p, 1) : p, features[i]), TRICLINIC, directions[i]);
    check_measurement(small_options(), &p, p.targets, 1.02);
  }
}

static void a_potential_that_nothing_judged_has_no_measured_error(void) {
  problem p = new_problem(CUBE, SIGNED, 300, 1);
  add_targets(&p, CUBE, 100, 2);
  p = in_cell(p, CUBIC, "xyz");
  farsum_plan *plan = new_plan(small_options());
  CHECK_OK(plan, farsum_set_verify(plan, 20));
  CHECK_OK(plan, set_points(plan, &p));
  CHECK_OK(plan, farsum_evaluate(plan, &(farsum_input){.data = p.charge}, NULL,
                                 &(farsum_output){.data = scratch(p.targets * sizeof *p.target)}));
  CHECK(isnan(reported(plan, FARSUM_REPORT_POTENTIAL_ERROR)));
  CHECK(reported(plan, FARSUM_REPORT_GRADIENT_ERROR) > 0);
}

/* A plan whose latest evaluation missed its tolerance. */
static farsum_plan *careless_plan(const problem *p, const truth *t) {
  farsum_plan *plan = new_plan(demanding);
  fs_plan_set_optimism(plan, optimism);
  const result r = solved(plan, p);
  if (worst_error(t, &r) < 2 * demanding.tolerance) abandon("optimism provoked no miss");
  return plan;
}

static void a_miss_is_recomputed_and_reported(void) {
  const problem p = new_problem(CUBE, SIGNED, 1000, 1);
  const truth t = find_truth(&p);
  farsum_plan *plan = careless_plan(&p, &t);
  CHECK_OK(plan, farsum_set_verify(plan, p.targets));
  const result r = evaluated(plan, &p);
  check_contract(&t, &r, demanding.tolerance);
  CHECK(reported(plan, FARSUM_REPORT_RECOMPUTED) >= 1);
  CHECK_AT_MOST(reported(plan, FARSUM_REPORT_GRADIENT_ERROR), demanding.tolerance);
}

static void a_miss_is_recomputed_with_every_feature(void) {
  static const int features[] = {0, DIPOLES_ALONE, WITH_HESSIAN, WITH_SUBSET | WITH_SPLINE};
  for (int i = 0; i < COUNT(features); i++) {
    describe("features %d", features[i]);
    const problem p = with_vectors(with_features(new_problem(CUBE, SIGNED, 500, 1), features[i]), 3);
    farsum_plan *plan = new_plan(demanding);
    fs_plan_set_optimism(plan, 100 * optimism);
    CHECK_OK(plan, farsum_set_verify(plan, p.targets));
    const result r = solved(plan, &p);
    check_each_vector(&p, &r, demanding.tolerance);
    CHECK(reported(plan, FARSUM_REPORT_RECOMPUTED) >= 1);
  }
}

static void a_frozen_miss_is_refused(void) {
  const problem p = new_problem(CUBE, SIGNED, 1000, 1);
  const truth t = find_truth(&p);
  farsum_plan *plan = careless_plan(&p, &t);
  CHECK_OK(plan, farsum_set_frozen(plan, 1));
  CHECK_OK(plan, farsum_set_verify(plan, p.targets));
  const result refused = blank_result(p.targets);
  CHECK_STATUS(plan, evaluate(plan, &p, &refused), FARSUM_ERROR_ACCURACY);
  CHECK(*farsum_message(plan) && is_blank(&refused));
  CHECK_OK(plan, farsum_set_frozen(plan, 0));
  const result r = evaluated(plan, &p);
  check_contract(&t, &r, demanding.tolerance);
}

/* The middle of the sorted order is at one end here, from which the other end is furthest. */
static void the_watched_particles_are_the_right_ones(void) {
  double x[] = {0, 1, -9, 2, 4}, zeros[5] = {0}, charge[] = {1, -3, 1, 2, 1};
  fs_result_double results[5] = {[0].potential = -7, [1].potential = 2, [3].gradient = {0, -5, 0}};
  const int32_t place[] = {4, 3, 2, 1, 0};
  fs_arrays arrays = {.tree = {.targets = 5, .target = {x, zeros, zeros}},
                      .rows = {5, place, NULL},
                      .charge = charge,
                      .results = results};
  int32_t row[FS_WATCHED];
  CHECK(fs_find_watched(NULL, &arrays, row) == FARSUM_OK);
  CHECK(row[FS_OUTERMOST] == 2 && row[FS_HEAVIEST] == 3 && row[FS_DEEPEST] == 4 &&
        row[FS_HARDEST_PULLED] == 1);
  arrays.tree.separate_targets = true;
  CHECK(fs_find_watched(NULL, &arrays, row) == FARSUM_OK && row[FS_HEAVIEST] == -1);
}

const test verify_tests[] = {
    TEST(the_watched_particles_are_the_right_ones, 0),
    TEST(measured_errors_are_the_true_ones, QUICK),
    TEST(a_potential_that_nothing_judged_has_no_measured_error, 0),
    TEST(a_miss_is_recomputed_and_reported, QUICK),
    TEST(a_frozen_miss_is_refused, 0),
    TEST(measured_errors_are_the_true_ones_with_every_feature, QUICK),
    TEST(a_miss_is_recomputed_with_every_feature, 0),
    TEST(measured_errors_are_the_true_ones_in_a_cell_and_with_exclusions, 0),
    {0},
};
