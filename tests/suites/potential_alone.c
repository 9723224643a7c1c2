/* A job that asks for no gradient spends nothing on one, and nothing that follows it suffers for that. */
#include "support/dominated.h"

static result potential_from(farsum_plan *plan, const problem *p) {
  result r = blank_result_for(p);
  r.gradient = NULL;
  CHECK_OK(plan, evaluate(plan, p, &r));
  return r;
}

static farsum_plan *plan_on(options o, const problem *p) {
  farsum_plan *plan = new_plan(o);
  CHECK_OK(plan, set_points(plan, p));
  return plan;
}

static void potential_alone_with_each_kernel(void) {
  for (int i = 0; i < 4 * kernel_variants(); i++) {
    describe("case %d", i);
    const options o = {.tolerance = i % 2 ? 1e-8 : 1e-3, .leaf_size = 24, .kernel_downgrade = i / 4};
    const problem p = with_features(new_problem(BINARIES, SIGNED, 600, 1), i / 2 % 2 ? WITH_DIPOLES : 0);
    const truth t = find_truth(&p);
    const result r = potential_from(plan_on(o, &p), &p);
    check_contract(&t, &r, o.tolerance);
  }
}

static void potential_alone_on_every_geometry(void) {
  static const int features[] = {0, DIPOLES_ALONE, WITH_SUBSET, WITH_DIPOLES};
  static const double tolerances[] = {1e-2, 1e-4, 1e-6};
  for (int i = 0; i < 2 * GEOMETRIES; i++) {
    const options o = {.tolerance = tolerances[i / 2 % 3], .leaf_size = 32};
    describe("%s, case %d", geometry_name(i % GEOMETRIES), i);
    const int mark = ownership_mark();
    const problem p =
        with_features(new_problem(i % GEOMETRIES, i % 7 % CHARGE_LAWS, 3000, i), features[i % 4]);
    const truth t = find_truth(&p);
    const result r = potential_from(plan_on(o, &p), &p);
    check_contract(&t, &r, o.tolerance);
    release_since(mark);
  }
}

static void potential_alone_hides_nothing(void) {
  const dominated problems[] = {new_binaries(CUBE, SIGNED, 3000, 1, 1e-9, 1e-5),
                                new_ringed_stars(1, 3000, 0.3, 1e-7)};
  for (int i = 0; i < 2 * COUNT(problems); i++) {
    describe("case %d", i);
    const options o = {.tolerance = i % 2 ? 1e-6 : 1e-3, .leaf_size = 32};
    const dominated *d = &problems[i / 2];
    const result r = potential_from(plan_on(o, &d->p), &d->p);
    check_rest(d, &r, o.tolerance);
  }
}

static void energy_follows_a_potential_alone(void) {
  const options o = {.tolerance = 1e-5, .leaf_size = 24};
  for (int dipoles = 0; dipoles < 2; dipoles++) {
    const problem p = with_features(new_problem(CUBE, SIGNED, 600, 1), dipoles ? DIPOLES_ALONE : 0);
    const truth t = find_truth(&p);
    farsum_plan *plan = plan_on(o, &p);
    potential_from(plan, &p);
    double energy[2] = {NAN, NAN};
    for (int i = 0; i < 2; i++) CHECK_OK(plan, farsum_energy(plan, &energy[i]));
    check_energy(&p, &t, energy[0], o.tolerance);
    CHECK(energy[0] == energy[1]);
  }
}

/* Inside a shell the gradient cancels, and so takes a far higher order than the potential. */
static void a_plan_frozen_on_a_potential_still_meets_a_gradient(void) {
  const options o = {.tolerance = 1e-4, .leaf_size = 32};
  problem p = new_problem(EVEN_SHELL, EQUAL, 5000, 1);
  add_targets(&p, SPHERE, 1000, 2);
  move_points(p.targets, p.target, 0.6, 0);
  const truth t = find_truth(&p);
  farsum_plan *plan = plan_on(o, &p);
  potential_from(plan, &p);
  const double order = reported(plan, FARSUM_REPORT_ORDER);
  CHECK_OK(plan, farsum_set_frozen(plan, 1));
  const problem other = with_new_charges(&p, FIRST_TENTH, 1);
  const result alone = potential_from(plan, &p);
  evaluated(plan, &other);
  const result both = evaluated(plan, &p), again = potential_from(plan, &p);
  check_contract(&t, &alone, o.tolerance);
  check_contract(&t, &both, o.tolerance);
  CHECK(reported(plan, FARSUM_REPORT_ORDER) > order);
  for (int64_t row = 0; row < alone.count; row++) CHECK(alone.potential[row] == again.potential[row]);
}

const test potential_alone_tests[] = {
    TEST(potential_alone_with_each_kernel, QUICK),
    TEST(potential_alone_on_every_geometry, 0),
    TEST(potential_alone_hides_nothing, 0),
    TEST(energy_follows_a_potential_alone, QUICK),
    TEST(a_plan_frozen_on_a_potential_still_meets_a_gradient, 0),
    {0},
};
