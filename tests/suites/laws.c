/* Every law on the list of pair/laws.h, against the reference. */
#include "pair/scalar.h"
#include "support/judge.h"

#define LIST_LAW(NAME, name) {FARSUM_##NAME, #name},
static const struct {
  farsum_softening kernel;
  const char *name;
} laws[] = {FS_SOFTENING_LAWS(LIST_LAW)};

static const double direction[3] = {2.0 / 7, -3.0 / 7, 6.0 / 7}, no_dipole[3] = {0, 0, 0};

static double distance_between(int count, const double a[], const double b[]) {
  double square = 0;
  for (int k = 0; k < count; k++) square += fs_square(a[k] - b[k]);
  return sqrt(square);
}

/* A term may pass through zero, so errors are relative to those of a unit charge at the softened distance. */
static void check_field(fs_field got, fs_field expected, double softened_distance, double limit) {
  const double unit = softened_distance;
  CHECK_AT_MOST(fabs(got.potential - expected.potential) * unit, limit);
  CHECK_AT_MOST(distance_between(3, got.gradient, expected.gradient) * unit * unit, limit);
  CHECK_AT_MOST(distance_between(6, got.hessian.entry, expected.hessian.entry) * unit * unit * unit, limit);
}

static void check_pair(farsum_softening kernel, double length, double distance) {
  const double origin = 0, charge = 0.75, unit = hypot(distance, length);
  const double dipole[3] = {0.5 * unit, 0.25 * unit, -0.125 * unit};
  const fs_reference_sources source = {.count = 1,
                                       .position = {&origin, &origin, &origin},
                                       .charge = &charge,
                                       .dipole = {&dipole[0], &dipole[1], &dipole[2]},
                                       .length = &length,
                                       .kernel = kernel};
  fs_exact exact = {.self = -1};
  for (int k = 0; k < 3; k++) exact.position[k] = distance * direction[k];
  fs_reference_sum(&source, true, 1, &exact, 1);
  fs_field expected = {.potential = exact.potential};
  for (int k = 0; k < 3; k++) expected.gradient[k] = exact.gradient[k];
  for (int k = 0; k < 6; k++) expected.hessian.entry[k] = exact.hessian[k];
  const fs_radial law = fs_radial_at(kernel, fs_dot(exact.position, exact.position), length);
  qualify("length %g, distance %g", length, distance);
  check_field(fs_source_field(law, exact.position, charge, dipole), expected, unit, 1e-13);
}

static void single_pairs_under_each_law(void) {
  for (int i = 0; i < COUNT(laws); i++) {
    describe("%s", laws[i].name);
    const double length = 0.3, width = fs_width(laws[i].kernel) * length;
    check_pair(laws[i].kernel, 0, 0.7); /* which is Newton's */
    for (int step = 0; step < 100; step++) check_pair(laws[i].kernel, length, 0.013 * step * width);
    for (int power = -60; power <= 20; power++) check_pair(laws[i].kernel, length, ldexp(length, power));
  }
}

/* The tree and the error control take a law's core for the length of Plummer's that is as deep. */
static void each_law_begins_as_plummers_and_ends_as_newtons(void) {
  for (int i = 0; i < COUNT(laws); i++) {
    describe("%s", laws[i].name);
    const fs_radial centre = fs_radial_at(laws[i].kernel, 0, 1);
    CHECK_AT_MOST(fabs(centre.c[0] * centre.inverse * fs_core(laws[i].kernel) - 1), 1e-15);
    if (fs_is_endless(laws[i].kernel)) continue;
    double c[4];
    fs_law_factors(laws[i].kernel, 1, 1, c);
    CHECK_AT_MOST(distance_between(4, c, fs_newton_radial(1).c), 1e-13);
  }
}

static void the_splines_difference(void) {
  for (int step = 1; step < 300; step++) {
    const double u = step / 200.0;
    describe("u %g", u);
    const fs_radial law = fs_radial_at(FARSUM_SPLINE, u * u, 1 / FS_SPLINE_REACH),
                    newton = fs_newton_radial(1);
    double c[4];
    fs_spline_difference(u, c);
    for (int k = 0; k < 4; k++)
      CHECK_AT_MOST(fabs((c[k] - law.c[k] * pow(u * law.inverse, 2 * k + 1)) / newton.c[k] + 1), 1e-14);
  }
}

static void plummers_difference_and_its_ceiling(void) {
  for (int power = -8; power <= 8; power++) {
    const double length = ldexp(1, power), apart[3] = {1, 0, 0};
    describe("length %g", length);
    const fs_radial law = fs_radial_at(FARSUM_PLUMMER, 1, length), newton = fs_newton_radial(1);
    double c[5];
    fs_plummer_difference(1, 1, length * length, c);
    for (int k = 0; k < 4; k++)
      CHECK_AT_MOST(fabs((c[k] - law.c[k] * pow(law.inverse, 2 * k + 1)) / newton.c[k] + 1), 1e-14);
    const fs_field field = fs_source_field((fs_radial){1, {c[0], c[1], c[2], c[3]}}, apart, 1, no_dipole);
    const double size[3] = {field.potential, field.gradient[0], sqrt(fs_hessian_square(&field.hessian))};
    for (int k = 0; k < 3; k++) CHECK_AT_MOST(fabs(size[k]), FS_PLUMMER_CEILING(k) * length * length);
  }
}

static void tuned_forms_match_the_general_one(void) {
  const double distance = 0.37, inverse = 1 / distance;
  double apart[3], d[3];
  for (int k = 0; k < 3; k++) apart[k] = distance * direction[k], d[k] = -apart[k];
  fs_field general = fs_source_field(fs_newton_radial(inverse), apart, 1, no_dipole);
  general.hessian = fs_no_field().hessian;
  double sum[5][FS_SUMS] = {{0}};
  fs_add_charge(sum[0], 1, d, inverse, pow(inverse, 3), 1);
  fs_add_charge(sum[1], 1, apart, inverse, pow(inverse, 3), -1);
  fs_add_newton(sum[2], 1, d, inverse);
  fs_add_newton_by_guess(sum[3], 1, d, distance * distance, inverse * (1 + 0x1p-20));
  fs_newton_terms(sum[4], d, inverse);
  for (int i = 0; i < COUNT(sum); i++) {
    describe("form %d", i);
    check_field(fs_field_of(sum[i], 1), general, distance, 2e-15);
  }
  describe("a single charge");
  check_field(fs_charge_field(apart, 1), general, distance, 2e-15);
}

/* Lengths over three decades leave some pairs within reach to the near field, and some to expansions. */
static void check_sums(int law, int features) {
  problem p = with_features(new_problem(DUPLICATES, SIGNED, 400, 1), features | OWN_LENGTHS);
  p.kernel = laws[law].kernel;
  const truth t = find_truth(&p);
  describe("%s, features %d", laws[law].name, features);
  for (int variant = 0; variant < kernel_variants(); variant++)
    for (int way = 0; way < 4; way++) {
      const options o = {.tolerance = way & 1 ? 1e-10 : 1e-3,
                         .method = way & 2 ? FARSUM_DIRECT : FARSUM_FMM,
                         .leaf_size = 12,
                         .kernel_downgrade = variant};
      qualify("variant %d, method %d, tolerance %g", variant, o.method, o.tolerance);
      farsum_plan *plan = checked_plan(o, &p, &t);
      if (way == 0) CHECK(reported(plan, FARSUM_REPORT_SOFTENING_PAIRS) > 0);
    }
}

static void each_law_in_every_kernel(void) {
  for (int law = 0; law < COUNT(laws); law++) {
    check_sums(law, 0);
    check_sums(law, WITH_DIPOLES | WITH_HESSIAN);
  }
}

const test laws_tests[] = {
    TEST(single_pairs_under_each_law, 0),
    TEST(each_law_begins_as_plummers_and_ends_as_newtons, 0),
    TEST(the_splines_difference, 0),
    TEST(plummers_difference_and_its_ceiling, 0),
    TEST(tuned_forms_match_the_general_one, 0),
    TEST(each_law_in_every_kernel, 0),
    {0},
};
