/* A frozen plan is a linear operator. */
#include "support/cells.h"
#include "support/judge.h"
#include "support/molecules.h"

static void check_linear_for(problem plain, options o, int features, bool evaluate_first) {
  describe("method %d, tolerance %g, features %d, evaluated before freezing %d", o.method, o.tolerance,
           features, evaluate_first);
  qualify("periodic %d%d%d, %lld exclusions", plain.periodic[0], plain.periodic[1], plain.periodic[2],
          (long long)plain.pairs);
  const problem first = with_features(plain, features);
  const problem sum = with_features(with_new_charges(&plain, EQUAL, 0), features);
  problem second = with_features(with_new_charges(&plain, FEW_HEAVY, 2), features);
  change_units(&second, 1, 1e-6);
  for (int64_t i = 0; i < sum.sources; i++) {
    if (sum.charge) sum.charge[i] = first.charge[i] + second.charge[i];
    for (int k = 0; sum.dipole && k < 3; k++) sum.dipole[i][k] = first.dipole[i][k] + second.dipole[i][k];
  }
  farsum_plan *plan = new_plan(o);
  CHECK_OK(plan, set_points(plan, &first));
  if (evaluate_first) evaluated(plan, &first);
  CHECK_OK(plan, farsum_set_frozen(plan, 1));
  const result r[3] = {evaluated(plan, &first), evaluated(plan, &second), evaluated(plan, &sum)};
  const truth of_first = find_truth(&first), of_second = find_truth(&second);
  CHECK_AT_MOST(nonlinearity(r, &of_first, &of_second), 1e-13);
  check_contract(&of_first, &r[0], o.tolerance);

  CHECK_OK(plan, farsum_set_frozen(plan, 0));
  const result thawed = evaluated(plan, &second), fresh = solved_afresh(o, &second);
  CHECK(same_bits(&thawed, &fresh));
}

static void check_linear(options o, int features, bool evaluate_first) {
  check_linear_for(new_problem(BINARIES, SIGNED, 600, 1), o, features, evaluate_first);
}

static void frozen_plan_is_linear(void) {
  check_linear((options){.tolerance = 1e-3, .leaf_size = 16}, 0, true);
  check_linear((options){.tolerance = 1e-7, .leaf_size = 32}, 0, true);
  check_linear((options){.tolerance = 1e-3, .leaf_size = 16, .method = FARSUM_TREECODE}, 0, true);
}

static void plan_frozen_before_its_first_evaluation_is_linear(void) {
  check_linear(small_options(), 0, false);
}

static void frozen_plan_is_linear_with_every_feature(void) {
  static const int features[] = {DIPOLES_ALONE, WITH_HESSIAN | WITH_DIPOLES, WITH_SUBSET, WITH_PLUMMER,
                                 WITH_SPLINE | OWN_LENGTHS};
  for (int i = 0; i < 2 * COUNT(features); i++)
    check_linear((options){.tolerance = 1e-4, .leaf_size = 16}, features[i / 2], i % 2);
}

static void frozen_plan_is_linear_in_a_cell_and_with_exclusions(void) {
  static const char *const directions[] = {"xyz", "xyz", "xy", "z", ""};
  for (int i = 0; i < COUNT(directions); i++) {
    const problem open = new_problem(DUPLICATES, SIGNED, 250, 1);
    const problem p = in_cell(i ? with_exclusions(open, 1) : open, i == 1 ? CUBIC : TRICLINIC, directions[i]);
    check_linear_for(p, i == 1 ? (options){.tolerance = 1e-3, .leaf_size = 24} : small_options(),
                     i == 1 ? WITH_DIPOLES | WITH_HESSIAN : 0, i % 2);
  }
}

/* The forces on it cancel, so the error control sums it directly. */
static void frozen_plan_keeps_its_mended_targets(void) {
  const options o = {.tolerance = 1e-3, .leaf_size = 32};
  const problem p = new_problem(CUBE, EQUAL, 20001, 1);
  for (int64_t i = 0; i < p.sources; i++) {
    const double angle = 2 * PI * (double)i / (double)(p.sources - 1), radius = i > 0;
    p.source[i][0] = radius * cos(angle), p.source[i][1] = 0.8 * radius * sin(angle);
    p.source[i][2] = 0.6 * radius * sin(angle);
  }
  p.charge[0] *= 5;
  const truth t = find_truth(&p);
  farsum_plan *plan = checked_plan(o, &p, &t);
  CHECK_OK(plan, farsum_set_frozen(plan, 1));
  const result frozen = evaluated(plan, &p);
  check_contract(&t, &frozen, o.tolerance);
}

/* Order 63 is not enough for these Hessians. */
static void frozen_plan_keeps_to_the_direct_sum(void) {
  const options o = {.tolerance = 1e-12, .leaf_size = 8};
  const problem p = with_features(new_problem(CUBE, FEW_HEAVY, 600, 1), WITH_HESSIAN);
  farsum_plan *plan = new_plan(o);
  const result before = solved(plan, &p);
  CHECK(reported(plan, FARSUM_REPORT_METHOD) == FARSUM_DIRECT && reported(plan, FARSUM_REPORT_LEVELS) > 1);
  CHECK_OK(plan, farsum_set_frozen(plan, 1));
  const result frozen = evaluated(plan, &p);
  CHECK(same_bits(&before, &frozen));
}

const test frozen_tests[] = {
    TEST(frozen_plan_is_linear, QUICK),
    TEST(plan_frozen_before_its_first_evaluation_is_linear, 0),
    TEST(frozen_plan_is_linear_with_every_feature, 0),
    TEST(frozen_plan_is_linear_in_a_cell_and_with_exclusions, 0),
    TEST(frozen_plan_keeps_its_mended_targets, 0),
    TEST(frozen_plan_keeps_to_the_direct_sum, 0),
    {0},
};
