/* Who owns the points, what travels, and what a refit keeps. */
#include "api/plan.h"
#include "share.h"

/* The ranks have bricks of a unit cube, whose faces across x are at even steps raised to a power. Returns the
 * share of all points that then travel. */
static double moved_from_bricks(double power) {
  const int along[3] = {ranks % 8 ? ranks : ranks / 4, ranks % 8 ? 1 : 2, ranks % 8 ? 1 : 2};
  const int at[3] = {rank % along[0], rank / along[0] % along[1], rank / along[0] / along[1]};
  const double each = 40000, low = pow((double)at[0] / along[0], power),
               high = pow((at[0] + 1.0) / along[0], power);
  problem p = blank_problem((int64_t)((high - low) * along[0] * each));
  generator random = {rank};
  for (int64_t i = 0; i < p.sources; i++)
    for (int k = 0; k < 3; k++)
      p.source[i][k] = k ? uniform(&random, at[k], at[k] + 1) / along[k] : uniform(&random, low, high);
  farsum_plan *plan = new_team_plan((options){.tolerance = 1e-2, .leaf_size = 32});
  if (!CHECK_OK(plan, set_points(plan, &p))) return NAN;
  CHECK_AT_MOST(reported(plan, FARSUM_REPORT_OWNED_POINTS), 1.15 * each);
  return sum_over_ranks((double)fs_room_of(&plan->engine)->route[FS_SOURCES].foreign_start[FS_FORTH][ranks]) /
         (each * ranks);
}

static void compact_holdings_stay_unless_they_are_unequal(void) {
  const double equal = moved_from_bricks(1), unequal = moved_from_bricks(2);
  note("moved %.3f and %.3f", equal, unequal);
  CHECK_AT_MOST(equal, 0.15);
  CHECK(ranks == 1 || unequal > 0.2);
}

static void drift(problem *p, double distance, uint64_t seed) {
  generator random = {seed};
  for (int64_t i = 0; i < 3 * p->sources; i++)
    p->source[i / 3][i % 3] += uniform(&random, -distance, distance);
}

/* Returns the plan's count of refits. */
static double refitted(farsum_plan *plan, const problem *p, double tolerance) {
  const share s = share_of(p, SHUFFLED);
  const result r = solved_by_team(plan, &s);
  check_whole(p, &r, tolerance);
  return reported(plan, FARSUM_REPORT_REFITS);
}

static void a_refit_keeps_the_domains_while_the_points_hardly_move(void) {
  static const int features[] = {0, WITH_SUBSET | WITH_PLUMMER, WITH_SPLINE | OWN_LENGTHS};
  const options o = {.tolerance = 1e-4, .leaf_size = 16};
  for (int i = 0; i < COUNT(features); i++) {
    describe("rank %d, features %d", rank, features[i]);
    problem p = with_features(new_problem(CUBE, SIGNED, 1500, i), features[i]);
    p.length /= 20;
    farsum_plan *plan = new_team_plan(o);
    CHECK_OK(plan, farsum_set_refit(plan, 1));
    CHECK(refitted(plan, &p, o.tolerance) == 0);
    const double owned = reported(plan, FARSUM_REPORT_OWNED_POINTS);
    for (int step = 1; step <= 2; step++) {
      drift(&p, 1e-3, step);
      CHECK(refitted(plan, &p, o.tolerance) == step);
      CHECK(reported(plan, FARSUM_REPORT_OWNED_POINTS) == owned);
    }
    if (p.source_length) p.source_length[0] *= 1.5;
    if (features[i] & WITH_PLUMMER) p.hessian = true; /* for which the stand-ins are too few */
    if (!features[i]) p.source[0][0] += p.source[0][0] < 0.5 ? 0.4 : -0.4;
    CHECK(refitted(plan, &p, o.tolerance) == 0);
    drift(&p, 1e-3, 3);
    CHECK(refitted(plan, &p, o.tolerance) == 1);
  }
}

static void a_refused_refit_keeps_the_points(void) {
  const problem p = small_problem();
  const share s = share_of(&p, IN_TURN), spoilt = share_of(&p, IN_TURN);
  farsum_plan *plan = new_team_plan(small_options());
  CHECK_OK(plan, farsum_set_refit(plan, 1));
  const result before = solved_by_team(plan, &s);
  if (is_last()) spoilt.own.source[1][2] = NAN;
  CHECK_STATUS(plan, set_share(plan, &spoilt), FARSUM_ERROR_NOT_FINITE);
  check_blame(plan, ranks - 1);
  const result after = evaluated_by_team(plan, &s);
  CHECK(same_bits(&before, &after));
}

/* The targets are apart from the sources, so that other ranks' stand-ins make much of their results. */
static void plummer_lengths_that_all_differ_leave_the_halo_small(void) {
  const options o = {.tolerance = 1e-5, .leaf_size = 32};
  problem p = new_problem(CUBE, EQUAL, 20000, 1);
  add_targets(&p, CUBE, 20000, 2);
  move_points(p.targets, p.target, 1, 4);
  p.kernel = FARSUM_PLUMMER, p.n_active = 200, p.active = scratch(p.n_active * sizeof *p.active);
  for (int64_t i = 0; i < p.n_active; i++) p.active[i] = i;
  p.source_length = draw_lengths(p.sources, 0.005, 0.01, 1),
  p.target_length = draw_lengths(p.targets, 0.001, 0.01, 2);
  const share s = share_of(&p, SHUFFLED);
  farsum_plan *plan = new_team_plan(o);
  const result r = solved_by_team(plan, &s);
  check_whole(&p, &r, o.tolerance / 10);
  note("halo %.0f", reported(plan, FARSUM_REPORT_HALO_POINTS));
  CHECK_AT_MOST(reported(plan, FARSUM_REPORT_HALO_POINTS), (double)p.sources / 2);
}

static void sharing_a_source_between_species_hardly_changes_a_pairs_length(void) {
  const fs_stand_in_rule rule = {{FARSUM_PLUMMER, .shortest = 1e-3, .longest = 4e-3}, {1e-5, 1}};
  const double side = 0.3, *length = draw_lengths(200, 1e-3, 4e-3, 1);
  fs_mixture mixture = fs_no_mixture();
  for (int i = 0; i < 200; i++) fs_mix_in(&mixture, length[i]);
  const fs_stub stub = fs_describe_stub(&rule, (double[3]){0}, side, 1, &mixture);
  double worst = 0;
  CHECK(stub.nodes && stub.species > FS_MOST_SPECIES);
  for (int pair = 0; pair < 200 * 200; pair++) {
    const double source = length[pair / 200], target = source * (1 + (pair % 200 - 100) * 1e-4),
                 species = fs_species_of(&stub, source), next = species - floor(species);
    const double shared = (1 - next) * fs_square(fmax(target, fs_length_of_species(&stub, (int)species))) +
                          next * fs_square(fmax(target, fs_length_of_species(&stub, (int)ceil(species))));
    worst = fmax(worst, fabs(shared - fs_square(fmax(source, target))));
  }
  const double harmless = FS_SHARE_OF_MIXING * rule.need.tolerance * fs_square(side);
  CHECK(worst <= harmless && worst > harmless / 2);
}

const test domains_tests[] = {
    TEST(compact_holdings_stay_unless_they_are_unequal, 0),
    TEST(a_refit_keeps_the_domains_while_the_points_hardly_move, QUICK),
    TEST(a_refused_refit_keeps_the_points, 0),
    TEST(plummer_lengths_that_all_differ_leave_the_halo_small, 0),
    TEST(sharing_a_source_between_species_hardly_changes_a_pairs_length, 0),
    {0},
};
