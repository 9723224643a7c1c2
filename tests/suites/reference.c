/* The reference sum and the judge, on which every other suite leans. */
#include "support/judge.h"

#include <string.h>

static void reference_matches_a_closed_form(void) {
  double x[] = {3, 0, 0}, y[] = {4, 0, 0}, z[] = {0, -2, 0}, charge[] = {10, -1, 1e30};
  fs_exact at_origin = {0};
  fs_reference_sum(&(fs_reference_sources){.count = 3, .position = {x, y, z}, .charge = charge}, false, 1,
                   &at_origin, 1);
  const double got[] = {at_origin.potential,   at_origin.gradient[0], at_origin.gradient[1],
                        at_origin.gradient[2], at_origin.largest[0],  at_origin.largest[1],
                        at_origin.summed[0],   at_origin.summed[1]};
  const double expected[] = {1.5, 0.24, 0.32, 0.25, 2, 0.4, 2.5, 0.65};
  for (int i = 0; i < COUNT(got); i++) CHECK_AT_MOST(fabs(got[i] - expected[i]), 5e-16);
}

/* Plain summation would lose every unit charge beside the first. */
static void reference_keeps_small_terms_beside_large_ones(void) {
  problem p = blank_problem(20000);
  for (int64_t i = 0; i < p.sources; i++) p.source[i][0] = p.charge[i] = 1;
  p.charge[0] = 1e20;
  p.charge[p.sources - 1] = -1e20;
  p.targets = 1;
  p.target = blank_problem(1).source;
  const truth t = find_truth(&p);
  CHECK(t.exact->potential == 19998 && t.exact->gradient[0] == 19998);
}

static void reference_repeats_at_any_thread_count(void) {
  enum { SOURCES = 10007, TARGETS = 11 };
  double *values = new_problem(CUBE, SIGNED, 4 * SOURCES, 1).charge;
  const double *x = values + SOURCES, *y = x + SOURCES, *z = y + SOURCES;
  const fs_reference_sources sources = {
      .count = SOURCES, .position = {x, y, z}, .charge = values, .dipole = {z, x, y}};
  const size_t bytes = TARGETS * sizeof(fs_exact);
  fs_exact *one = scratch(bytes), *five = scratch(bytes);
  for (int i = 0; i < TARGETS; i++) one[i].position[0] = five[i].position[0] = 0.1 * i;
  fs_reference_sum(&sources, true, TARGETS, one, 1);
  fs_reference_sum(&sources, true, TARGETS, five, 5);
  CHECK(one[TARGETS - 1].summed[0] > 0 && !memcmp((const void *)one, (const void *)five, bytes));
}

/* One source at the origin, and separate targets there too until they are moved. */
static problem lone_source(double charge, const double dipole[3], int64_t targets) {
  problem p = blank_problem(1);
  p.charge[0] = charge;
  p.dipole = memcpy(scratch(sizeof *p.dipole), dipole, sizeof *p.dipole);
  p.targets = targets;
  p.target = blank_problem(targets).source;
  p.hessian = true;
  return p;
}

/* On the axis of both, the potential is 3 / z + 4 / z^2, and the Hessian has no trace. */
static void reference_matches_a_dipole_on_its_axis(void) {
  const problem p = lone_source(3, (double[]){0, 0, 4}, 1);
  p.target[0][2] = 2;
  const fs_exact *e = find_truth(&p).exact;
  const double got[] = {e->potential,  e->gradient[2], e->hessian[0], e->hessian[1], e->hessian[2],
                        e->hessian[4], e->largest[0],  e->largest[1], e->largest[2], e->summed[2]};
  const double expected[] = {2.5, -1.75, -1.125, -1.125,          2.25,
                             0,   2.5,   1.75,   1.125 * sqrt(6), 1.125 * sqrt(6)};
  for (int i = 0; i < COUNT(got); i++) CHECK_AT_MOST(fabs(got[i] - expected[i]), 1e-15);
}

/* The density that each kernel stands for, with a length of 1. */
static double density(farsum_softening kernel, double r) {
  const double u = r / 2.8, shape = u < 0.5 ? 1 - 6 * u * u * (1 - u) : 2 * pow(fmax(1 - u, 0), 3);
  return kernel == FARSUM_PLUMMER ? 3 / (4 * PI) * pow(1 + r * r, -2.5) : 8 / (PI * pow(2.8, 3)) * shape;
}

static void softened_reference_solves_poissons_equation(void) {
  enum { RADII = 41 };
  problem p = lone_source(1, (double[3]){0}, RADII);
  for (int i = 0; i < RADII; i++) p.target[i][i % 3] = 0.1 * i;
  p.length = 1;
  for (p.kernel = FARSUM_SPLINE; p.kernel <= FARSUM_PLUMMER; p.kernel++) {
    describe("kernel %d", p.kernel);
    const result r = exact_result(&p);
    CHECK_AT_MOST(fabs(r.potential[0] - 1), 3e-16);
    CHECK_AT_MOST(fabs(r.potential[RADII - 1] - (p.kernel == FARSUM_SPLINE ? 0.25 : 1 / sqrt(17))), 1e-16);
    for (int i = 0; i < RADII; i++)
      CHECK_AT_MOST(
          fabs(r.hessian[i][0] + r.hessian[i][1] + r.hessian[i][2] + 4 * PI * density(p.kernel, 0.1 * i)),
          2e-15);
  }
}

static const double step = 1e-6;

/* Central differences of the whole result, as every target moves along one axis. */
static result differences(const problem *p, int axis) {
  problem moved = *p;
  moved.target = blank_problem(p->targets).source;
  result sides[2];
  for (int side = 0; side < 2; side++) {
    memcpy(moved.target, p->target, p->targets * sizeof *p->target);
    for (int64_t i = 0; i < p->targets; i++) moved.target[i][axis] += side ? -step : step;
    sides[side] = exact_result(&moved);
  }
  for (int output = 0; output < OUTPUTS; output++)
    for (int64_t i = 0; i < p->targets * components_of(output); i++) {
      double *ahead = row_of(&sides[0], output, 0) + i;
      *ahead = (*ahead - row_of(&sides[1], output, 0)[i]) / (2 * step);
    }
  return sides[0];
}

/* Targets stand in the spline's core and shell, on both of their edges and beyond. */
static void check_derivatives(farsum_softening kernel, double length) {
  describe("kernel %d, length %g", kernel, length);
  static const int entry[3][3] = {{0, 3, 4}, {3, 1, 5}, {4, 5, 2}};
  double dipole[3] = {0.3, -0.8, 0.5};
  problem both = lone_source(0.7, dipole, 0), unit = lone_source(1, (double[3]){0}, 0);
  add_targets(&both, SPHERE, 16, 1);
  for (int i = 0; i < 16; i++) scale_values(3, both.target[i], 0.7 + 0.175 * i);
  unit.targets = both.targets, unit.target = both.target;
  unit.kernel = both.kernel = kernel, unit.length = both.length = length;
  const result r = exact_result(&both), of_parts = exact_result(&unit);
  double off = 0;
  for (int output = 0; output < OUTPUTS; output++)
    scale_values(16 * components_of(output), row_of(&of_parts, output, 0), 0.7);
  for (int axis = 0; axis < 3; axis++) {
    const result slope = differences(&both, axis), unit_slope = differences(&unit, axis);
    for (int i = 0; i < 16; i++) {
      off += fabs(slope.potential[i] - r.gradient[i][axis]);
      for (int k = 0; k < 3; k++) off += fabs(slope.gradient[i][k] - r.hessian[i][entry[axis][k]]);
      of_parts.potential[i] -= dipole[axis] * unit_slope.potential[i];
    }
  }
  for (int i = 0; i < 16; i++) off += fabs(of_parts.potential[i] - r.potential[i]);
  CHECK_AT_MOST(off, 2e-6);
}

static void reference_matches_finite_differences(void) {
  check_derivatives(FARSUM_SPLINE, 0);
  check_derivatives(FARSUM_SPLINE, 1);
  check_derivatives(FARSUM_PLUMMER, 1);
}

/* Three particles at one point, with lengths of 0, 0 and 2. */
static void reference_takes_the_larger_length_and_skips_by_index(void) {
  problem p = blank_problem(3);
  p.charge = (double[]){1, 10, 100};
  p.source_length = (double[]){0, 0, 2};
  for (p.kernel = FARSUM_SPLINE; p.kernel <= FARSUM_PLUMMER; p.kernel++) {
    const result r = exact_result(&p);
    CHECK_AT_MOST(fabs(r.potential[0] - 50) + fabs(r.potential[1] - 50) + fabs(r.potential[2] - 5.5), 3e-14);
    CHECK(r.gradient[0][0] == 0 && r.gradient[2][1] == 0);
  }
}

static void judge_measures_a_planted_error(void) {
  const problem p = new_problem(CUBE, EQUAL, 100, 1);
  const truth t = find_truth(&p);
  const result r = blank_result(p.targets);
  CHECK(isinf(worst_error(&t, &r)));
  for (int64_t i = 0; i < p.targets; i++) {
    r.potential[i] = t.exact[i].potential * (1 + 1e-3);
    memcpy(r.gradient[i], t.exact[i].gradient, sizeof r.gradient[i]);
  }
  const int64_t watched = t.index[t.samples];
  r.gradient[watched][2] += 0.5 * contract_scale(&t.exact[watched], 1, 1e-6);
  const errors e = measure(&t, &r, 1e-6);
  CHECK_AT_MOST(fabs(e.potential - 1e-3) + fabs(e.gradient - 0.05) + fabs(e.watched - 0.5), 1e-12);
}

static void judge_counts_a_hessians_entry_off_the_diagonal_twice(void) {
  const problem p = with_features(new_problem(CUBE, EQUAL, 500, 1), WITH_HESSIAN | WITH_SUBSET);
  const truth t = find_truth(&p);
  const result r = exact_result(&p);
  r.hessian[7][5] += contract_scale(&t.exact[7], HESSIAN, FARSUM_MAX_TOLERANCE);
  CHECK_AT_MOST(fabs(worst_error(&t, &r) - sqrt(2.0 / 100)), 1e-12);
}

const test reference_tests[] = {
    TEST(reference_matches_a_closed_form, 0),
    TEST(reference_keeps_small_terms_beside_large_ones, 0),
    TEST(reference_repeats_at_any_thread_count, 0),
    TEST(reference_matches_a_dipole_on_its_axis, 0),
    TEST(softened_reference_solves_poissons_equation, 0),
    TEST(reference_matches_finite_differences, 0),
    TEST(reference_takes_the_larger_length_and_skips_by_index, 0),
    TEST(judge_measures_a_planted_error, 0),
    TEST(judge_counts_a_hessians_entry_off_the_diagonal_twice, 0),
    {0},
};
