/* The pass that softens the pairs which expansions cover: its accuracy, and how much work it spares. */
#include "support/judge.h"

enum { SOURCES = 2000, LEAF_SIZE = 10 };

static problem softened(problem p, farsum_softening kernel, double length) {
  p.kernel = kernel;
  p.length = length;
  return p;
}

/* Checks the contract, and returns the pass's pairs as a share of all pairs. */
static double checked_share(const problem *p, const truth *t, options o) {
  const int mark = ownership_mark();
  o.leaf_size = LEAF_SIZE;
  farsum_plan *plan = new_plan(o);
  const result r = solved(plan, p);
  qualify("tolerance %g, method %d, variant %d", o.tolerance, o.method, o.kernel_downgrade);
  check_contract(t, &r, o.tolerance);
  const double share =
      reported(plan, FARSUM_REPORT_SOFTENING_PAIRS) / ((double)p->sources * (double)p->targets);
  note("share %.3f", share);
  release_since(mark);
  return share;
}

static void distant_cells_stand_for_their_sources(void) {
  static const struct {
    geometry shape;
    charge_law law;
  } cases[] = {{PLUMMER, EQUAL},    {CUBE, SIGNED}, {LATTICE, EQUAL},    {LATTICE, ALTERNATING},
               {CLUMPS, FEW_HEAVY}, {SHEET, EQUAL}, {DISC, FIRST_HEAVY}, {HALO, FIRST_TENTH}};
  for (int i = 0; i < COUNT(cases); i++) {
    describe("%s, %s", geometry_name(cases[i].shape), charge_law_name(cases[i].law));
    const problem p = softened(new_problem(cases[i].shape, cases[i].law, SOURCES, 1), FARSUM_PLUMMER, 0.005);
    const truth t = find_truth(&p);
    CHECK_AT_MOST(checked_share(&p, &t, (options){.tolerance = 1e-3}), 0.25);
    CHECK(checked_share(&p, &t, (options){.tolerance = 1e-5}) > 0);
  }
}

static void cells_in_every_form_and_variant(void) {
  static const int forms[] = {0, WITH_HESSIAN, DIPOLES_ALONE, WITH_DIPOLES | WITH_HESSIAN | WITH_SUBSET};
  for (int i = 0; i < COUNT(forms); i++) {
    describe("features %d", forms[i]);
    problem p = new_problem(CLUMPS, EQUAL, SOURCES / 2, 1);
    if (i & 1) add_targets(&p, PLUMMER, SOURCES / 4, 2);
    p = softened(with_features(p, forms[i]), FARSUM_PLUMMER, 0.01);
    const truth t = find_truth(&p);
    for (int variant = 0; variant < kernel_variants(); variant++)
      (void)checked_share(&p, &t, (options){.tolerance = 1e-4, .kernel_downgrade = variant});
    (void)checked_share(&p, &t, (options){.tolerance = 1e-4, .method = FARSUM_TREECODE});
  }
}

/* A cell that mixes two lengths still stands for its sources, to targets of either. */
static void mixed_types_are_not_summed_pair_by_pair(void) {
  problem p = softened(new_problem(PLUMMER, EQUAL, SOURCES, 1), FARSUM_PLUMMER, 0);
  p.source_length = scratch(SOURCES * sizeof(double));
  for (int types = 2; types <= 3; types++) {
    describe("%d types", types);
    for (int i = 0; i < SOURCES; i++) p.source_length[i] = 0.03 * (i % types);
    const truth t = find_truth(&p);
    const double share = checked_share(&p, &t, (options){.tolerance = 1e-4});
    if (types == 2) CHECK_AT_MOST(share, 0.3);
  }
}

static void the_finest_tolerance_sums_pairs(void) {
  const problem p = softened(new_problem(CUBE, SIGNED, SOURCES / 4, 1), FARSUM_PLUMMER, 0.01);
  const truth t = find_truth(&p);
  const double share = checked_share(&p, &t, (options){.tolerance = 1e-12});
  CHECK(share > 0.3 && share < 1);
}

static void splines_cost_only_where_they_reach(void) {
  problem p = softened(new_problem(CUBE, EQUAL, SOURCES, 1), FARSUM_SPLINE, 0);
  p.source_length = draw_lengths(SOURCES, 1e-5, 5e-3, 1);
  describe("short splines");
  const truth short_only = find_truth(&p);
  CHECK(checked_share(&p, &short_only, (options){.tolerance = 1e-6}) == 0);
  describe("one that spans the system");
  p.source_length[0] = 1;
  const truth one_long = find_truth(&p);
  const double share = checked_share(&p, &one_long, (options){.tolerance = 1e-6});
  CHECK(share > 0);
  CHECK_AT_MOST(share, 0.05);
}

/* The targets' long lengths take away most of what the expansions gave them. */
static void a_correction_that_shrinks_the_result(void) {
  problem p = softened(new_problem(CUBE, EQUAL, SOURCES, 1), FARSUM_PLUMMER, 0);
  add_targets(&p, CUBE, SOURCES / 4, 2);
  p.target_length = draw_lengths(p.targets, 1, 3, 1);
  p.target_length[0] = 0; /* keeps the leaves small */
  p.hessian = true;
  const truth t = find_truth(&p);
  (void)checked_share(&p, &t, (options){.tolerance = 1e-3});
}

static void a_frozen_plan_stays_linear(void) {
  const problem first = softened(new_problem(PLUMMER, FEW_HEAVY, SOURCES, 1), FARSUM_PLUMMER, 0.01);
  const problem second = with_new_charges(&first, SIGNED, 2), both = with_new_charges(&first, EQUAL, 3);
  for (int i = 0; i < SOURCES; i++) both.charge[i] = first.charge[i] + second.charge[i];
  farsum_plan *plan = new_plan((options){.tolerance = 1e-3, .leaf_size = LEAF_SIZE});
  CHECK_OK(plan, farsum_set_frozen(plan, 1));
  const result a = solved(plan, &first), b = evaluated(plan, &second), sum = evaluated(plan, &both);
  CHECK_AT_MOST(reported(plan, FARSUM_REPORT_SOFTENING_PAIRS), 0.25 * SOURCES * SOURCES);
  const truth t = find_truth(&second);
  check_contract(&t, &b, 1e-3);
  double off = 0, size = 0;
  for (int i = 0; i < SOURCES; i++) {
    off += fabs(sum.potential[i] - a.potential[i] - b.potential[i]);
    size += fabs(a.potential[i]) + fabs(b.potential[i]);
  }
  CHECK_AT_MOST(off / size, 1e-13);
}

static void the_same_bits_at_any_thread_count(void) {
  for (farsum_softening kernel = FARSUM_SPLINE; kernel <= FARSUM_PLUMMER; kernel++) {
    problem p = softened(new_problem(PLUMMER, EQUAL, 2 * SOURCES, 1), kernel, 0);
    p.source_length = draw_lengths(p.sources, 1e-3, 0.05, 1);
    const result one = solved_afresh((options){.tolerance = 1e-3, .leaf_size = LEAF_SIZE, .threads = 1}, &p);
    const result three =
        solved_afresh((options){.tolerance = 1e-3, .leaf_size = LEAF_SIZE, .threads = 3}, &p);
    CHECK(same_bits(&one, &three));
  }
}

const test soft_far_tests[] = {
    TEST(distant_cells_stand_for_their_sources, 0),
    TEST(cells_in_every_form_and_variant, QUICK),
    TEST(mixed_types_are_not_summed_pair_by_pair, QUICK),
    TEST(the_finest_tolerance_sums_pairs, 0),
    TEST(splines_cost_only_where_they_reach, QUICK),
    TEST(a_correction_that_shrinks_the_result, 0),
    TEST(a_frozen_plan_stays_linear, 0),
    TEST(the_same_bits_at_any_thread_count, 0),
    {0},
};
