/* The Hessian, as six components and as nine. */
#include "support/battery.h"

static void hessian_in_every_kernel(void) {
  check_kernels_with(WITH_HESSIAN);
  check_kernels_with(WITH_HESSIAN | WITH_DIPOLES);
}

static void hessian_in_every_shape(void) {
  check_shapes_with(WITH_HESSIAN);
  check_shapes_with(WITH_HESSIAN | DIPOLES_ALONE);
}

static void hessian_at_every_tolerance(void) {
  check_tolerances_with(WITH_HESSIAN);
  check_tolerances_with(WITH_HESSIAN | DIPOLES_ALONE);
}

static void hessian_at_separate_targets(void) {
  check_separate_targets_with(WITH_HESSIAN);
  check_separate_targets_with(WITH_HESSIAN | WITH_DIPOLES);
}

static void hessian_in_extreme_units(void) { check_extreme_units_with(WITH_HESSIAN | WITH_DIPOLES); }

static void hessian_at_fixed_orders(void) { check_fixed_orders_with(WITH_HESSIAN); }

static void hessian_alone(void) {
  const problem p = with_features(small_problem(), WITH_HESSIAN);
  const truth t = find_truth(&p);
  const result r = {.count = p.targets, .hessian = blank_result_for(&p).hessian};
  CHECK_OK(NULL, solve_in_own_plan(small_options(), &p, &r));
  check_contract(&t, &r, small_options().tolerance);
}

static void matrix_holds_the_six_components_row_by_row(void) {
  static const int entry[9] = {0, 3, 4, 3, 1, 5, 4, 5, 2};
  const problem p = with_features(small_problem(), WITH_HESSIAN);
  farsum_plan *plan = new_plan(small_options());
  const result expected = solved(plan, &p);
  for (int both = 0; both <= 1; both++) {
    describe("both layouts at once %d", both);
    const result r = blank_result_for(&p);
    double(*matrix)[9] = scratch(p.targets * sizeof *matrix);
    job_arrays arrays;
    farsum_job job = job_for(&p, &r, &arrays);
    job.hessian_matrix = &(farsum_output){.data = matrix};
    if (!both) job.hessian = NULL;
    CHECK_OK(plan, farsum_run(plan, &job));
    int64_t wrong = 0;
    for (int64_t i = 0; i < 9 * p.targets; i++)
      wrong += matrix[i / 9][i % 9] != expected.hessian[i / 9][entry[i % 9]];
    CHECK(wrong == 0);
    CHECK(same_bits(&r, &expected) == both);
  }
}

static void hessian_takes_float(void) {
  const problem p = with_features(new_problem(CUBE, SIGNED, 3000, 1), WITH_HESSIAN);
  const truth t = find_truth(&p);
  farsum_plan *plan = checked_plan((options){.tolerance = 1e-3, .leaf_size = 40}, &p, &t);
  CHECK(reported(plan, FARSUM_REPORT_PRECISION) == FARSUM_FLOAT);
  CHECK(reported(plan, FARSUM_REPORT_PASSES) == 1);
}

/* The terms of the nearest dipoles cancel, and their rounding errors do not. */
static void hessian_of_dipoles_on_an_even_mesh(void) {
  const problem p = with_features(new_problem(EVEN_SHELL, EQUAL, 8000, 1), WITH_HESSIAN | DIPOLES_ALONE);
  draw_dipoles(NULL, ALIGNED, p.sources, p.source, p.dipole);
  const truth t = find_truth(&p);
  check_solution((options){.tolerance = 1e-6, .leaf_size = 160}, &p, &t);
  check_solution((options){.tolerance = 4e-6, .leaf_size = 160}, &p, &t);
}

const test hessian_tests[] = {
    TEST(hessian_in_every_kernel, QUICK),
    TEST(hessian_in_every_shape, 0),
    TEST(hessian_at_every_tolerance, 0),
    TEST(hessian_at_separate_targets, 0),
    TEST(hessian_in_extreme_units, 0),
    TEST(hessian_at_fixed_orders, 0),
    TEST(hessian_takes_float, 0),
    TEST(hessian_of_dipoles_on_an_even_mesh, 0),
    TEST(hessian_alone, 0),
    TEST(matrix_holds_the_six_components_row_by_row, QUICK),
    {0},
};
