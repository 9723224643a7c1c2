/* Each way through the far field, on a geometry whose whole sum goes that way. */
#include "support/judge.h"

/* Two tight clusters at opposite corners of their box. */
static problem opposite_clusters(int64_t sources, int64_t targets) {
  problem p = new_problem(CUBE, SIGNED, sources, 1);
  add_targets(&p, CUBE, targets, 2);
  move_points(targets, p.target, 1, 30);
  return p;
}

static void check_path(const problem *plain, farsum_method method, farsum_report_item path) {
  enum { PLAIN, SINGLE, RICH, FORMS };
  const problem rich = with_features(*plain, WITH_DIPOLES | WITH_HESSIAN);
  const truth of_plain = find_truth(plain), of_rich = find_truth(&rich);
  for (int i = 0; i < FORMS * kernel_variants(); i++) {
    const int mark = ownership_mark(), variant = i / FORMS, form = i % FORMS, single = form == SINGLE;
    describe("variant %d, form %d", variant, form);
    farsum_plan *plan = new_plan((options){.order = single ? 14 : 26,
                                           .precision = single ? FARSUM_FLOAT : FARSUM_DOUBLE,
                                           .method = method,
                                           .leaf_size = 100,
                                           .kernel_downgrade = variant});
    const result r = solved(plan, form == RICH ? &rich : plain);
    CHECK_AT_MOST(worst_error(form == RICH ? &of_rich : &of_plain, &r), single ? 2e-5 : 1e-10);
    for (farsum_report_item item = FARSUM_REPORT_P2P_PAIRS; item <= FARSUM_REPORT_P2L_PAIRS; item++) {
      const double pairs = reported(plan, item);
      CHECK_THAT((pairs > 0) == (item == path), "%s is %g", farsum_report_name(item), pairs);
    }
    CHECK(reported(plan, FARSUM_REPORT_LEVELS) > 4);
    release_since(mark);
  }
}

static void m2l_l2l_and_l2p_alone(void) {
  const problem p = opposite_clusters(900, 900);
  check_path(&p, FARSUM_FMM, FARSUM_REPORT_M2L_PAIRS);
}

static void m2p_alone_in_a_treecode(void) {
  const problem p = opposite_clusters(1500, 150);
  check_path(&p, FARSUM_TREECODE, FARSUM_REPORT_M2P_PAIRS);
}

static void m2p_alone_into_a_large_leaf(void) {
  const problem p = opposite_clusters(1500, 5);
  check_path(&p, FARSUM_FMM, FARSUM_REPORT_M2P_PAIRS);
}

static void p2l_alone_from_a_large_leaf(void) {
  const problem p = opposite_clusters(5, 1500);
  check_path(&p, FARSUM_FMM, FARSUM_REPORT_P2L_PAIRS);
}

const test far_field_tests[] = {
    TEST(m2l_l2l_and_l2p_alone, QUICK),
    TEST(m2p_alone_in_a_treecode, QUICK),
    TEST(m2p_alone_into_a_large_leaf, QUICK),
    TEST(p2l_alone_from_a_large_leaf, QUICK),
    {0},
};
