#include "battery.h"

#include <string.h>

void check_shapes_with(int features) {
  static const struct {
    geometry shape;
    charge_law law;
    double tolerance;
  } cases[] = {{CUBE, EQUAL, 1e-4},     {DUPLICATES, SIGNED, 1e-5},   {BINARIES, EQUAL, 1e-3},
               {NESTED, SIGNED, 1e-4},  {LATTICE, ALTERNATING, 1e-3}, {DISC, FIRST_HEAVY, 1e-5},
               {LINE, FEW_HEAVY, 1e-6}, {FAR_CLUSTERS, SIGNED, 1e-3}, {HALO, FIRST_TENTH, 1e-4}};
  for (int i = 0; i < COUNT(cases); i++) {
    describe("features %d, %s, %s", features, geometry_name(cases[i].shape), charge_law_name(cases[i].law));
    const problem p = with_features(new_problem(cases[i].shape, cases[i].law, 500, i), features);
    check_each_method(&p, cases[i].tolerance);
  }
}

void check_tolerances_with(int features) {
  static const double tolerances[] = {1e-2, 1e-3, 1e-6, 1e-9, 1e-12};
  const problem p = with_features(new_problem(PLUMMER, SIGNED, 600, 1), features);
  describe("features %d", features);
  for (int i = 0; i < COUNT(tolerances); i++) check_each_method(&p, tolerances[i]);
}

void check_separate_targets_with(int features) {
  enum { AMONG, ON_TOP, FAR_AROUND, PLACES };
  for (int place = AMONG; place < PLACES; place++) {
    describe("features %d, place %d", features, place);
    problem p = new_problem(DUPLICATES, SIGNED, 500, 1);
    add_targets(&p, place == FAR_AROUND ? SPHERE : PLUMMER, 300, 2);
    if (place == ON_TOP) memcpy(p.target, p.source, 250 * sizeof *p.source);
    if (place == FAR_AROUND) move_points(p.targets, p.target, 10, 0);
    p = with_features(p, features);
    check_each_method(&p, 1e-5);
  }
}

static void check_every_list_is_used(options o, const problem *p) {
  farsum_plan *plan = new_plan(o);
  solved(plan, p);
  for (farsum_report_item item = FARSUM_REPORT_P2P_PAIRS; item <= FARSUM_REPORT_P2L_PAIRS; item++)
    CHECK_THAT(reported(plan, item) > 0, "there are no %s", farsum_report_name(item));
}

/* Sources in a tight clump among sparse ones make M2P and P2L pay. */
void check_kernels_with(int features) {
  problem p = new_problem(DUPLICATES, SIGNED, 400, 1);
  move_points(250, p.source, 0.02, 0.37);
  p = with_features(p, features);
  const truth t = find_truth(&p);
  describe("features %d", features);
  check_every_list_is_used((options){.tolerance = 1e-3, .leaf_size = 12}, &p);
  for (int variant = 0; variant < kernel_variants(); variant++)
    for (farsum_method method = FARSUM_FMM; method <= FARSUM_DIRECT; method++)
      for (int fine = 0; fine <= 1; fine++) {
        qualify("variant %d, method %d", variant, method);
        check_solution((options){.tolerance = fine ? 1e-7 : 1e-3,
                                 .method = method,
                                 .leaf_size = fine ? 30 : 12,
                                 .kernel_downgrade = variant},
                       &p, &t);
      }
}

void check_extreme_units_with(int features) {
  static const int exponents[][2] = {{300, 600}, {-300, -600}, {280, 0}, {-280, 0}, {0, 900}, {0, -900}};
  const problem unit = with_features(small_problem(), features);
  const truth t = find_truth(&unit);
  for (int i = 0; i < COUNT(exponents); i++) {
    const int length = exponents[i][0], charge = exponents[i][1];
    describe("features %d, lengths x 2^%d, charges x 2^%d", features, length, charge);
    problem p = with_features(small_problem(), features);
    change_units(&p, ldexp(1, length), ldexp(1, charge));
    const result r = solved_afresh(small_options(), &p);
    for (int output = 0; output < outputs_of(&r); output++)
      scale_values(r.count * components_of(output), row_of(&r, output, 0),
                   ldexp(1, (output + 1) * length - charge));
    check_contract(&t, &r, small_options().tolerance);
  }
}

void check_fixed_orders_with(int features) {
  static const int orders[] = {0, 1, 2, 6, 12, 24};
  const problem p = with_features(new_problem(CUBE, SIGNED, 500, 1), features);
  const truth t = find_truth(&p);
  double errors_by_order[COUNT(orders)];
  for (int i = 0; i < COUNT(orders); i++) {
    describe("features %d, order %d", features, orders[i]);
    farsum_plan *plan = new_plan((options){.order = orders[i], .leaf_size = 24});
    const result r = solved(plan, &p);
    errors_by_order[i] = worst_error(&t, &r);
    CHECK(reported(plan, FARSUM_REPORT_ORDER) == orders[i]);
    CHECK_AT_MOST(errors_by_order[i], orders[i] <= 2 ? 10 : errors_by_order[i - 1] / 8);
    const result single =
        solved_afresh((options){.order = orders[i], .precision = FARSUM_FLOAT, .leaf_size = 24}, &p);
    CHECK_AT_MOST(worst_error(&t, &single), 1.1 * errors_by_order[i] + 1e-5);
  }
}
