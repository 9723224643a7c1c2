/* A frozen plan is a linear operator. */
#include "support/judge.h"

/* The worst departure of `sum` from first + second, relative to the summed magnitudes of a target's terms. */
static double nonlinearity(const result *first, const result *second, const result *sum, const truth *sizes) {
  double worst = 0;
  for (int64_t i = 0; i < sum->count; i++) {
    const double *summed = sizes->exact[i].summed;
    double off = fabs(sum->potential[i] - first->potential[i] - second->potential[i]) / summed[0];
    for (int k = 0; k < 3; k++)
      off += fabs(sum->gradient[i][k] - first->gradient[i][k] - second->gradient[i][k]) / summed[1];
    worst = isnan(off) ? INFINITY : fmax(worst, off);
  }
  return worst;
}

static void check_linear(options o, bool evaluate_first) {
  describe("method %d, tolerance %g, evaluated before freezing %d", o.method, o.tolerance, evaluate_first);
  const problem first = new_problem(BINARIES, SIGNED, 600, 1),
                second = with_new_charges(&first, FEW_HEAVY, 2);
  const problem sum = with_new_charges(&first, EQUAL, 0), magnitudes = with_new_charges(&first, EQUAL, 0);
  scale_values(second.sources, second.charge, 1e-6);
  for (int64_t i = 0; i < sum.sources; i++) {
    sum.charge[i] = first.charge[i] + second.charge[i];
    magnitudes.charge[i] = fabs(first.charge[i]) + fabs(second.charge[i]);
  }
  farsum_plan *plan = new_plan(o);
  CHECK_OK(plan, set_points(plan, &first));
  if (evaluate_first) evaluated(plan, &first);
  CHECK_OK(plan, farsum_set_frozen(plan, 1));
  const result a = evaluated(plan, &first), b = evaluated(plan, &second), both = evaluated(plan, &sum);
  const truth t = find_truth(&first), sizes = find_truth(&magnitudes);
  CHECK_AT_MOST(nonlinearity(&a, &b, &both, &sizes), 1e-13);
  check_contract(&t, &a, o.tolerance);

  CHECK_OK(plan, farsum_set_frozen(plan, 0));
  const result thawed = evaluated(plan, &second), fresh = solved_afresh(o, &second);
  CHECK(same_bits(&thawed, &fresh));
}

static void frozen_plan_is_linear(void) {
  check_linear((options){.tolerance = 1e-3, .leaf_size = 16}, true);
  check_linear((options){.tolerance = 1e-7, .leaf_size = 32}, true);
  check_linear((options){.tolerance = 1e-3, .leaf_size = 16, .method = FARSUM_TREECODE}, true);
}

static void plan_frozen_before_its_first_evaluation_is_linear(void) { check_linear(small_options(), false); }

const test frozen_tests[] = {
    TEST(frozen_plan_is_linear, QUICK),
    TEST(plan_frozen_before_its_first_evaluation_is_linear, 0),
    {0},
};
