/* Dipole sources, alone and with charges. */
#include "support/battery.h"

static void dipoles_in_every_kernel(void) {
  check_kernels_with(WITH_DIPOLES);
  check_kernels_with(DIPOLES_ALONE);
}

static void dipoles_in_every_shape(void) {
  check_shapes_with(WITH_DIPOLES);
  check_shapes_with(DIPOLES_ALONE);
}

static void dipoles_at_every_tolerance(void) { check_tolerances_with(WITH_DIPOLES); }

static void dipoles_at_separate_targets(void) { check_separate_targets_with(DIPOLES_ALONE); }

static void dipoles_in_extreme_units(void) {
  check_extreme_units_with(WITH_DIPOLES);
  check_extreme_units_with(DIPOLES_ALONE);
}

static void dipoles_at_fixed_orders(void) { check_fixed_orders_with(DIPOLES_ALONE); }

static void dipoles_far_stronger_or_weaker_than_the_charges(void) {
  static const double factors[] = {0, 1e-200, 1e-6, 1e6, 1e200};
  for (int i = 0; i < COUNT(factors); i++) {
    describe("dipoles x %g", factors[i]);
    const problem p = with_features(small_problem(), WITH_DIPOLES);
    scale_values(3 * p.sources, *p.dipole, factors[i]);
    check_each_method(&p, 1e-4);
  }
}

static void ordered_dipoles(void) {
  for (dipole_law law = ALIGNED; law < DIPOLE_LAWS; law++) {
    describe("%s", dipole_law_name(law));
    const problem p =
        with_features(new_problem(law == OUTWARD ? EVEN_SHELL : LATTICE, EQUAL, 729, 1), DIPOLES_ALONE);
    draw_dipoles(NULL, law, p.sources, p.source, p.dipole);
    check_each_method(&p, 1e-3);
    check_each_method(&p, 1e-6);
  }
}

static problem double_layer_on(problem p) {
  p = with_features(p, DIPOLES_ALONE);
  draw_dipoles(NULL, OUTWARD, p.sources, p.source, p.dipole);
  return p;
}

/* Gauss's integral, which owes nothing to the reference: -4 pi inside, and 0 outside. */
static void a_double_layer_measures_the_solid_angle(void) {
  problem p = new_problem(EVEN_SHELL, EQUAL, 3000, 1);
  add_targets(&p, SPHERE, 100, 2);
  move_points(50, p.target, 0.5, 0);
  move_points(50, p.target + 50, 2, 0);
  p = double_layer_on(p);
  scale_values(3 * p.sources, *p.dipole, 4 * PI / (double)p.sources);
  const result r = solved_afresh((options){.tolerance = 1e-5, .leaf_size = 20}, &p);
  for (int64_t i = 0; i < p.targets; i++) CHECK_AT_MOST(fabs(r.potential[i] + (i < 50 ? 4 * PI : 0)), 2e-3);
}

static void a_double_layer_takes_float(void) {
  const problem p = double_layer_on(new_problem(SPHERE, EQUAL, 4000, 1));
  const truth t = find_truth(&p);
  farsum_plan *plan = checked_plan((options){.tolerance = 1e-3, .leaf_size = 40}, &p, &t);
  CHECK(reported(plan, FARSUM_REPORT_PRECISION) == FARSUM_FLOAT);
  CHECK(reported(plan, FARSUM_REPORT_PASSES) == 1);
}

/* Its thousands of terms cancel there, to less than float rounds them. */
static void a_closed_layer_from_outside_needs_double(void) {
  problem p = new_problem(EVEN_SHELL, EQUAL, 20000, 1);
  add_targets(&p, SPHERE, 500, 2);
  move_points(p.targets, p.target, 5, 0);
  p = double_layer_on(p);
  const truth t = find_truth(&p);
  farsum_plan *plan = checked_plan((options){.tolerance = 1e-5, .leaf_size = 40}, &p, &t);
  CHECK(reported(plan, FARSUM_REPORT_PRECISION) == FARSUM_DOUBLE);
}

/* Every term of its potential is zero, or on a tilted plate as good as zero. */
static void a_flat_double_layer_needs_no_direct_sum(void) {
  for (int i = 0; i < 4; i++) {
    const double slope = i % 2 ? 0.3 : 0;
    describe("slope %g, L2 bound %d", slope, i / 2);
    const problem p = with_features(new_problem(CUBE, EQUAL, 3000, 1), DIPOLES_ALONE);
    for (int64_t j = 0; j < p.sources; j++) {
      p.source[j][2] = slope * p.source[j][0];
      p.dipole[j][0] = -slope, p.dipole[j][1] = 0, p.dipole[j][2] = 1;
    }
    const truth t = find_truth(&p);
    farsum_plan *plan =
        checked_plan((options){.tolerance = 1e-6, .leaf_size = 40, .l2_bound = i / 2}, &p, &t);
    CHECK(reported(plan, FARSUM_REPORT_METHOD) == FARSUM_FMM);
    CHECK_AT_MOST(reported(plan, FARSUM_REPORT_ORDER), 26);
  }
}

static void a_softened_flat_layer_is_not_summed_pair_by_pair(void) {
  enum { SIZE = 6000 };
  problem p = with_features(new_problem(SHEET, EQUAL, SIZE, 1), DIPOLES_ALONE | WITH_PLUMMER);
  draw_dipoles(NULL, ALIGNED, p.sources, p.source, p.dipole);
  p.length = 1e-3;
  const truth t = find_truth(&p);
  farsum_plan *plan = checked_plan((options){.tolerance = 1e-4, .leaf_size = 40}, &p, &t);
  CHECK_AT_MOST(reported(plan, FARSUM_REPORT_SOFTENING_PAIRS), 0.3 * SIZE * SIZE);
}

/* However far away the second plate is, the potential has a norm. */
static void two_plates_keep_the_l2_bound(void) {
  const options o = {.tolerance = 1e-3, .leaf_size = 20, .l2_bound = true};
  const problem p = with_features(new_problem(CUBE, EQUAL, 1500, 1), DIPOLES_ALONE);
  draw_dipoles(NULL, ALIGNED, p.sources, p.source, p.dipole);
  for (int64_t j = 0; j < p.sources; j++) p.source[j][2] = j % 2 ? 20 : 0;
  const truth t = find_truth(&p);
  const result r = solved_afresh(o, &p);
  CHECK_AT_MOST(l2_error(&t, &r, POTENTIAL), o.tolerance);
}

const test dipoles_tests[] = {
    TEST(dipoles_in_every_kernel, QUICK),
    TEST(dipoles_in_every_shape, 0),
    TEST(dipoles_at_every_tolerance, 0),
    TEST(dipoles_at_separate_targets, 0),
    TEST(dipoles_in_extreme_units, 0),
    TEST(dipoles_at_fixed_orders, 0),
    TEST(dipoles_far_stronger_or_weaker_than_the_charges, 0),
    TEST(ordered_dipoles, 0),
    TEST(a_double_layer_measures_the_solid_angle, 0),
    TEST(a_double_layer_takes_float, 0),
    TEST(a_closed_layer_from_outside_needs_double, 0),
    TEST(a_flat_double_layer_needs_no_direct_sum, 0),
    TEST(a_softened_flat_layer_is_not_summed_pair_by_pair, 0),
    TEST(two_plates_keep_the_l2_bound, 0),
    {0},
};
