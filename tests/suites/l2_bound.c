/* The optional bound on the relative L2 error, where values cancel to far less than the contract's scale. */
#include "support/judge.h"

static void check_l2_bound(const problem *p) {
  static const double tolerances[] = {1e-2, 1e-4, 1e-7};
  const truth t = find_truth(p);
  for (int i = 0; i < 2 * COUNT(tolerances); i++) {
    const options o = {.tolerance = tolerances[i / 2], .method = i % 2, .leaf_size = 24, .l2_bound = true};
    qualify("method %d", o.method);
    const result r = solved_afresh(o, p);
    check_contract(&t, &r, o.tolerance);
    for (int output = 0; output < outputs_of(&r); output++)
      CHECK_THAT(l2_error(&t, &r, output) <= o.tolerance, "output %d: L2 error / tolerance at %g is %.3g",
                 output, o.tolerance, l2_error(&t, &r, output) / o.tolerance);
  }
}

static void distant_targets_of_a_neutral_cluster(void) {
  static const int features[] = {0, WITH_HESSIAN, WITH_DIPOLES | WITH_SUBSET};
  for (int i = 0; i < COUNT(features); i++) {
    describe("features %d", features[i]);
    problem p = new_problem(CUBE, ALTERNATING, 500, 1);
    add_targets(&p, SPHERE, 300, 2);
    move_points(p.targets, p.target, 1e4, 0);
    p = with_features(p, features[i]);
    check_l2_bound(&p);
  }
}

/* Rock salt with an even side has neither charge nor dipole nor quadrupole. */
static void around_a_crystal(void) {
  problem p = blank_problem(512);
  for (int i = 0; i < 512; i++) {
    for (int k = 0; k < 3; k++) p.source[i][k] = (i >> 3 * k & 7) - 3.5;
    p.charge[i] = (i ^ i >> 3 ^ i >> 6) & 1 ? 1 : -1;
  }
  add_targets(&p, SPHERE, 300, 2);
  move_points(p.targets, p.target, 30, 0);
  check_l2_bound(&p);
}

static void the_force_inside_a_shell(void) {
  problem p = new_problem(EVEN_SHELL, EQUAL, 1000, 1);
  add_targets(&p, CUBE, 300, 2);
  move_points(p.targets, p.target, 0.6, -0.3);
  check_l2_bound(&p);
}

static void at_the_sources(void) {
  const problem p = with_features(new_problem(LATTICE, ALTERNATING, 343, 1), WITH_HESSIAN);
  check_l2_bound(&p);
}

/* No relative error can be met, and the plan must not try for ever. */
static void outputs_of_exactly_zero(void) {
  const problem p = small_problem();
  scale_values(p.sources, p.charge, 0);
  const truth t = find_truth(&p);
  check_solution((options){.tolerance = 1e-4, .leaf_size = 8, .l2_bound = true}, &p, &t);
}

const test l2_bound_tests[] = {
    TEST(distant_targets_of_a_neutral_cluster, 0),
    TEST(around_a_crystal, 0),
    TEST(the_force_inside_a_shell, 0),
    TEST(at_the_sources, 0),
    TEST(outputs_of_exactly_zero, 0),
    {0},
};
