/* Every way to describe an array, and what is done to outputs on the way into it. */
#include "support/judge.h"
#include "support/layouts.h"

static void layouts_do_not_change_the_result(void) {
  generator random = {1};
  problem p = small_problem();
  round_to_float(3 * p.sources, *p.source);
  round_to_float(p.sources, p.charge);
  for (int round = 0; round < 4; round++) {
    if (round == 2) add_targets(&p, CUBE, 211, 2);
    round_to_float(3 * p.targets, *p.target);
    const options o = {.tolerance = 1e-3, .leaf_size = 16, .host_tree = round % 2};
    const result plain = solved_afresh(o, &p);
    farsum_plan *plan = new_plan(o);
    for (int draw = 0; draw < 12; draw++) {
      describe("round %d, draw %d", round, draw);
      check_random_layouts(&random, plan, &p, &plain);
    }
  }
}

static void either_output_may_be_left_out(void) {
  const problem p = small_problem();
  const truth t = find_truth(&p);
  const result r = blank_result(p.targets);
  const farsum_input charges = {.data = p.charge};
  farsum_plan *plan = new_plan(small_options());
  CHECK_OK(plan, set_points(plan, &p));
  CHECK_OK(plan, farsum_evaluate(plan, &charges, &(farsum_output){.data = r.potential}, NULL));
  CHECK_OK(plan, farsum_evaluate(plan, &charges, NULL, &(farsum_output){.data = r.gradient}));
  check_contract(&t, &r, small_options().tolerance);
}

static void positions_are_copied(void) {
  const problem p = small_problem(), spoiled = small_problem();
  farsum_plan *plan = new_plan(small_options());
  CHECK_OK(plan, set_points(plan, &spoiled));
  move_points(spoiled.sources, spoiled.source, NAN, 0);
  const result r = evaluated(plan, &p), expected = solved_afresh(small_options(), &p);
  CHECK(same_bits(&r, &expected));
}

const test arrays_tests[] = {
    TEST(layouts_do_not_change_the_result, QUICK),
    TEST(either_output_may_be_left_out, QUICK),
    TEST(positions_are_copied, 0),
    {0},
};
