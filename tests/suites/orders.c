/* The error against a fixed order. */
#include "support/judge.h"

/* Random charges in a full grid of leaves converge a little faster than 0.62 an order. */
static void check_convergence(options o, const int *orders, int count, double rounding) {
  const problem p = new_problem(CUBE, SIGNED, 300, 1);
  const truth t = find_truth(&p);
  o.leaf_size = 16;
  double previous = INFINITY;
  for (int i = 0; i < count; i++) {
    const int mark = ownership_mark();
    o.order = orders[i];
    describe("order %d", o.order);
    farsum_plan *plan = new_plan(o);
    const result r = solved(plan, &p);
    const double error = worst_error(&t, &r);
    note("error %.2g", error);
    CHECK_AT_MOST(error, 2 * pow(0.62, o.order) + rounding);
    CHECK_AT_MOST(error, fmax(previous, rounding));
    if (o.order <= 4 && o.method == FARSUM_FMM)
      CHECK_THAT(error > 1e-5, "an error of %g is not this order's", error);
    CHECK(reported(plan, FARSUM_REPORT_ORDER) == o.order);
    CHECK(reported(plan, FARSUM_REPORT_PRECISION) == o.precision);
    previous = error;
    release_since(mark);
  }
}

static const int low_orders[] = {0, 1, 2, 3, 4, 5, 6, 7, 9, 12, 15, 20, 31};

static void error_falls_with_order_in_double(void) {
  static const int orders[] = {0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 23, 32, 40, FARSUM_MAX_ORDER};
  check_convergence((options){.precision = FARSUM_DOUBLE}, orders, COUNT(orders), 5e-14);
}

static void error_falls_with_order_in_float(void) {
  check_convergence((options){.precision = FARSUM_FLOAT}, low_orders, COUNT(low_orders), 5e-6);
}

static void float_survives_the_highest_order(void) {
  check_convergence((options){.precision = FARSUM_FLOAT}, (int[]){FARSUM_MAX_ORDER}, 1, 5e-6);
}

static void error_falls_with_order_in_a_treecode(void) {
  check_convergence((options){.method = FARSUM_TREECODE}, low_orders, COUNT(low_orders), 5e-14);
}

const test orders_tests[] = {
    TEST(error_falls_with_order_in_double, 0),
    TEST(error_falls_with_order_in_float, 0),
    TEST(float_survives_the_highest_order, 0),
    TEST(error_falls_with_order_in_a_treecode, 0),
    {0},
};
