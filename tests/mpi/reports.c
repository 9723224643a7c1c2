/* What a plan says of itself, and verification. */
#include "api/plan.h"
#include "share.h"
#include "support/cells.h"
#include "support/molecules.h"

static double common_report(farsum_plan *plan, farsum_report_item item) {
  const double value = reported(plan, item);
  CHECK_THAT(is_as_on_first(&value, sizeof value), "rank %d has its own %s", rank, farsum_report_name(item));
  return value;
}

static void the_whole_systems_items_are_the_same_on_all_ranks(void) {
  const problem p = new_problem(DISC, FIRST_HEAVY, 10000, 1);
  const share s = share_of(&p, ON_LAST);
  farsum_plan *plan = new_team_plan((options){.tolerance = 1e-5});
  solved_by_team(plan, &s);
  CHECK(common_report(plan, FARSUM_REPORT_METHOD) == FARSUM_FMM);
  CHECK(common_report(plan, FARSUM_REPORT_ORDER) > 0);
  CHECK(common_report(plan, FARSUM_REPORT_PASSES) >= 1);
  CHECK_AT_MOST(common_report(plan, FARSUM_REPORT_ESTIMATED_ERROR), 1e-5);
  CHECK(isnan(reported(plan, FARSUM_REPORT_GRADIENT_ERROR)));
  CHECK(reported(plan, FARSUM_REPORT_BACKEND) == settings.backend);
  CHECK((reported(plan, FARSUM_REPORT_DEVICE) >= 0) == on_gpu());
}

/* One rank is given everything, and still each works on a part and sees little of the rest. */
static void no_rank_holds_the_whole(void) {
  const problem p = new_problem(CUBE, EQUAL, 30000, 1);
  const share s = share_of(&p, ON_FIRST);
  farsum_plan *plan = new_team_plan((options){.tolerance = 1e-2, .leaf_size = 16});
  solved_by_team(plan, &s);
  const double all = (double)p.sources, owned = reported(plan, FARSUM_REPORT_OWNED_POINTS);
  const double halo = reported(plan, FARSUM_REPORT_HALO_POINTS),
               bytes = reported(plan, FARSUM_REPORT_BYTES_RECEIVED);
  const double halo_bytes = reported(plan, FARSUM_REPORT_HALO_BYTES),
               cells = reported(plan, FARSUM_REPORT_HALO_CELLS);
  note("%.0f owned, %.0f in the halo, %.0f cells, %.0f bytes", owned, halo, cells, bytes);
  CHECK(sum_over_ranks(owned) == all);
  CHECK_AT_MOST(owned, 1.3 * all / ranks);
  CHECK_AT_MOST(halo, (all - owned) / 2);
  CHECK((halo > 0) == (ranks > 1) && (cells > 0) == (ranks > 1) && (bytes > 0) == (ranks > 1));
  CHECK_AT_MOST(halo * 4 * sizeof(double), halo_bytes);
  CHECK_AT_MOST(halo_bytes + (rank ? owned * 4 * sizeof(double) : 0), bytes);
  CHECK(reported(plan, FARSUM_REPORT_EXCHANGE_SECONDS) > 0);
}

static void separate_targets_are_owned_too(void) {
  problem p = new_problem(PLUMMER, EQUAL, 900, 1);
  add_targets(&p, CUBE, 700, 2);
  const share s = share_of(&p, WITH_GAPS);
  farsum_plan *plan = new_team_plan(small_options());
  CHECK_OK(plan, set_share(plan, &s));
  CHECK(sum_over_ranks(reported(plan, FARSUM_REPORT_OWNED_POINTS)) == 1600);
}

static void pairs_are_counted_past_64_bits(void) {
  const problem p = new_problem(CUBE, EQUAL, 100 * ranks, 1);
  const share s = share_of(&p, IN_TURN);
  farsum_plan *plan = new_team_plan((options){.tolerance = 1e-2, .method = FARSUM_DIRECT, .leaf_size = 8});
  solved_by_team(plan, &s);
  plan->engine.whole.sources = (int64_t)1 << 62;
  CHECK(sum_over_ranks(reported(plan, FARSUM_REPORT_P2P_PAIRS)) == ldexp((double)p.sources, 62));
}

static void measured_errors_are_the_true_ones(void) {
  static const int features[] = {0,
                                 WITH_DIPOLES | WITH_HESSIAN,
                                 WITH_PLUMMER | OWN_LENGTHS,
                                 WITH_SUBSET,
                                 WITH_SPLINE,
                                 0,
                                 0,
                                 WITH_DIPOLES,
                                 0};
  static const char *const directions[COUNT(features)] = {"", "", "", "", "", "", "xyz", "xy", "z"};
  for (int i = 0; i < COUNT(features); i++) {
    describe("case %d", i);
    problem p = new_problem(DUPLICATES, SIGNED, 300, 1);
    if (i == 4 || i == 8) add_targets(&p, PLUMMER, 200, 2);
    if (i == 5 || i == 6) p = with_exclusions(p, 1);
    p = in_cell(with_features(p, features[i]), TRICLINIC, directions[i]);
    const share s = share_of(&p, i);
    farsum_plan *plan = new_team_plan(small_options());
    CHECK_OK(plan, farsum_set_verify(plan, p.targets));
    const result r = solved_by_team(plan, &s);
    const double potential = common_report(plan, FARSUM_REPORT_POTENTIAL_ERROR),
                 gradient = common_report(plan, FARSUM_REPORT_GRADIENT_ERROR);
    CHECK(common_report(plan, FARSUM_REPORT_RECOMPUTED) == 0);
    if (!is_judge()) continue;
    const truth t = find_truth(&p);
    const errors e = measure(&t, &r, small_options().tolerance);
    CHECK_AT_MOST(fabs(potential / e.potential - 1), 0.02);
    CHECK_AT_MOST(fabs(gradient / e.gradient - 1), 0.02);
    if (p.hessian) CHECK_AT_MOST(fabs(reported(plan, FARSUM_REPORT_HESSIAN_ERROR) / e.hessian - 1), 0.02);
  }
}

static void fewer_samples_than_ranks_measure_an_error(void) {
  const problem p = new_problem(CUBE, SIGNED, 600, 1);
  const share s = share_of(&p, SHUFFLED);
  farsum_plan *plan = new_team_plan((options){.order = 4, .leaf_size = 8});
  CHECK_OK(plan, farsum_set_verify(plan, 1));
  solved_by_team(plan, &s);
  const double error = common_report(plan, FARSUM_REPORT_GRADIENT_ERROR);
  CHECK(error > 1e-8 && error < 1e-1);
}

static void a_miss_is_recomputed_unless_the_plan_is_frozen(void) {
  const options o = {.tolerance = 1e-6, .leaf_size = 16};
  const problem p = new_problem(CUBE, SIGNED, 1000, 1);
  const share s = share_of(&p, WITH_GAPS);
  farsum_plan *plan = new_team_plan(o);
  fs_plan_set_optimism(plan, 3000);
  solved_by_team(plan, &s);
  CHECK_OK(plan, farsum_set_verify(plan, p.targets));
  CHECK_OK(plan, farsum_set_frozen(plan, 1));
  const result refused = blank_result_for(&s.own);
  CHECK_STATUS(plan, evaluate(plan, &s.own, &refused), FARSUM_ERROR_ACCURACY);
  CHECK(is_blank(&refused));
  CHECK_OK(plan, farsum_set_frozen(plan, 0));
  const result r = evaluated_by_team(plan, &s);
  CHECK(common_report(plan, FARSUM_REPORT_RECOMPUTED) >= 1);
  check_whole(&p, &r, o.tolerance);
}

const test reports_tests[] = {
    TEST(the_whole_systems_items_are_the_same_on_all_ranks, 0),
    TEST(no_rank_holds_the_whole, 0),
    TEST(separate_targets_are_owned_too, 0),
    TEST(pairs_are_counted_past_64_bits, 0),
    TEST(measured_errors_are_the_true_ones, 0),
    TEST(fewer_samples_than_ranks_measure_an_error, QUICK),
    TEST(a_miss_is_recomputed_unless_the_plan_is_frozen, QUICK),
    {0},
};
