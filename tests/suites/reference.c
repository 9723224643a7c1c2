/* The reference sum and the judge, on which every other suite leans. */
#include "support/judge.h"

#include <string.h>

static void reference_matches_a_closed_form(void) {
  double x[] = {3, 0, 0}, y[] = {4, 0, 0}, z[] = {0, -2, 0}, charge[] = {10, -1, 1e30};
  fs_exact at_origin = {0};
  fs_reference_sum(3, (double *[]){x, y, z}, charge, 1, &at_origin, 1);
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
  double *const axes[3] = {values + SOURCES, values + 2 * SOURCES, values + 3 * SOURCES};
  const size_t bytes = TARGETS * sizeof(fs_exact);
  fs_exact *one = scratch(bytes), *five = scratch(bytes);
  for (int i = 0; i < TARGETS; i++) one[i].position[0] = five[i].position[0] = 0.1 * i;
  fs_reference_sum(SOURCES, axes, values, TARGETS, one, 1);
  fs_reference_sum(SOURCES, axes, values, TARGETS, five, 5);
  CHECK(one[TARGETS - 1].summed[0] > 0 && !memcmp((const void *)one, (const void *)five, bytes));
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

const test reference_tests[] = {
    TEST(reference_matches_a_closed_form, 0),
    TEST(reference_keeps_small_terms_beside_large_ones, 0),
    TEST(reference_repeats_at_any_thread_count, 0),
    TEST(judge_measures_a_planted_error, 0),
    {0},
};
