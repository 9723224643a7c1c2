/* Magnitudes just inside the limits work, and those past them are refused. */
#include "support/judge.h"
#include "support/refusal.h"

static void extreme_units_scale_the_result(void) {
  static const int exponents[][2] = {{900, 1000}, {-900, -1000}, {450, 0}, {-450, 0}, {0, 950}, {0, -950}};
  const problem unit = small_problem();
  const truth t = find_truth(&unit);
  for (int i = 0; i < COUNT(exponents); i++) {
    const int length = exponents[i][0], charge = exponents[i][1];
    describe("lengths x 2^%d, charges x 2^%d", length, charge);
    const problem p = small_problem();
    move_points(p.sources, p.source, ldexp(1, length), 0);
    scale_values(p.sources, p.charge, ldexp(1, charge));
    const result r = solved(new_plan(small_options()), &p);
    scale_values(r.count, r.potential, ldexp(1, length - charge));
    scale_values(3 * r.count, *r.gradient, ldexp(1, 2 * length - charge));
    check_contract(&t, &r, small_options().tolerance);
  }
}

static void boxes_too_large_or_too_small(void) {
  static const double sizes[] = {1e301, 1.7e308, 1e-301, 1e-320};
  const trial t = new_trial();
  for (int i = 0; i < COUNT(sizes); i++) {
    describe("radius %g", sizes[i]);
    const problem p = new_problem(SPHERE, EQUAL, 100, 1);
    move_points(p.sources, p.source, sizes[i], 0);
    CHECK_REFUSED(&t, set_points(t.plan, &p), FARSUM_ERROR_RANGE, "");
  }
}

static problem with_close_pair(double distance) {
  const problem p = small_problem();
  move_points(1, &p.source[0], 0, 0);
  move_points(1, &p.source[1], 0, distance);
  return p;
}

static void close_pairs_within_the_limit(void) {
  static const double distances[] = {1e-15, 1e-25, 1e-50, 1e-90};
  for (int i = 0; i < COUNT(distances); i++) {
    const problem p = with_close_pair(distances[i]);
    const truth t = find_truth(&p);
    for (int leaf_size = 0; leaf_size <= 8; leaf_size += 8) {
      describe("distance %g, leaf size %d", distances[i], leaf_size);
      check_solution((options){.tolerance = 1e-3, .leaf_size = leaf_size}, &p, &t);
    }
  }
}

/* The first may still be summed, if rightly. The square of the last underflows, which must not pass for
 * coincidence. */
static void close_pairs_past_the_limit(void) {
  static const double distances[] = {1e-120, 1e-155, 1e-200};
  for (int i = 0; i < COUNT(distances); i++)
    for (int leaf_size = 0; leaf_size <= 8; leaf_size += 8) {
      describe("distance %g, leaf size %d", distances[i], leaf_size);
      const problem p = with_close_pair(distances[i]);
      const result r = blank_result(p.targets);
      const farsum_status status =
          solve_in_own_plan((options){.tolerance = 1e-3, .leaf_size = leaf_size}, &p, &r);
      if (i == 0 && status == FARSUM_OK) {
        const truth t = find_truth(&p);
        check_contract(&t, &r, 1e-3);
        continue;
      }
      CHECK_STATUS(NULL, status, FARSUM_ERROR_RANGE);
      CHECK(is_blank(&r));
    }
}

static void results_that_overflow_their_type(void) {
  trial t = new_trial();
  const problem huge = with_new_charges(&t.p, EQUAL, 0), large = with_new_charges(&t.p, EQUAL, 0);
  scale_values(huge.sources, huge.charge, 1e307);
  scale_values(large.sources, large.charge, 1e40);
  CHECK_REFUSED(&t, evaluate(t.plan, &huge, &t.out), FARSUM_ERROR_RANGE, "");
  t.charges.data = large.charge;
  t.gradient.type = FARSUM_FLOAT;
  CHECK_REFUSED(&t, farsum_evaluate(t.plan, &t.charges, &t.potential, &t.gradient), FARSUM_ERROR_RANGE,
                "gradient");
}

const test range_tests[] = {
    TEST(extreme_units_scale_the_result, 0),   TEST(boxes_too_large_or_too_small, 0),
    TEST(close_pairs_within_the_limit, 0),     TEST(close_pairs_past_the_limit, 0),
    TEST(results_that_overflow_their_type, 0), {0},
};
