/* The error contract on the whole system, for plain charges in open space. */
#include "share.h"

static void check_every_deal(geometry shape, charge_law law) {
  const options o = {.tolerance = 1e-6};
  const problem p = new_problem(shape, law, 10000, 1);
  const truth t = is_judge() ? find_truth(&p) : (truth){0};
  farsum_plan *plan = new_team_plan(o);
  for (int turn = 0; turn < DEALS; turn++) {
    describe("%s", deal_name(turn));
    const share s = share_of(&p, turn);
    const result r = solved_by_team(plan, &s);
    CHECK(reported(plan, FARSUM_REPORT_METHOD) == FARSUM_FMM);
    if (is_judge()) check_contract(&t, &r, o.tolerance);
  }
}

static void a_cube_however_it_is_dealt(void) { check_every_deal(CUBE, SIGNED); }

static void a_plummer_sphere_however_it_is_dealt(void) { check_every_deal(PLUMMER, EQUAL); }

/* Small leaves leave most of a rank's neighbours to their multipoles. */
static void a_deep_tree_by_each_method(void) {
  const problem p = new_problem(PLUMMER, SIGNED, 1200, 1);
  for (farsum_method method = FARSUM_FMM; method <= FARSUM_DIRECT; method++)
    check_team_solution((options){.tolerance = 1e-3, .method = method, .leaf_size = 4}, &p, method);
}

static void every_tolerance_by_each_method(void) {
  static const double tolerances[] = {1e-2, 1e-4, 1e-6, 1e-9, 1e-12};
  for (int i = 0; i < 2 * COUNT(tolerances); i++) {
    const double tolerance = tolerances[i / 2];
    const problem p = new_problem(i % 3 ? PLUMMER : CUBE, SIGNED, 1500, i);
    check_team_solution(
        (options){.tolerance = tolerance, .method = i % 2, .leaf_size = (int)(-3 * log10(tolerance))}, &p, i);
  }
}

static void every_shape(void) {
  for (int i = 0; i < 2 * GEOMETRIES; i++) {
    const geometry shape = i / 2;
    const charge_law law = (shape + 3 * i) % CHARGE_LAWS;
    describe("%s, %s charges", geometry_name(shape), charge_law_name(law));
    const problem p = new_problem(shape, law, i % 2 ? 6000 : 1000, i);
    check_team_solution((options){.tolerance = i % 2 ? 1e-3 : 1e-5, .leaf_size = i % 2 ? 0 : 12}, &p, i / 2);
  }
}

/* No split of the curve can balance these. */
static void piles_that_outweigh_a_rank(void) {
  for (int piled = 3000; piled <= 6000; piled += 1500) {
    describe("%d of 6000 at one place", piled);
    const problem p = new_problem(CUBE, SIGNED, 6000, 1);
    move_points(piled, p.source, 0, 0.4);
    check_team_solution((options){.tolerance = 1e-5}, &p, SHUFFLED);
    check_team_solution((options){.tolerance = 1e-3, .leaf_size = 8}, &p, IN_TURN);
  }
}

/* All ranks' domains lie in one corner of the root, more levels down than a 64-bit key has. */
static void a_tight_cluster_with_far_outliers(void) {
  for (int decades = 3; decades <= 30; decades += 9) {
    describe("%d decades away", decades);
    const problem p = new_problem(PLUMMER, EQUAL, 5000, 1);
    move_points(3, p.source, pow(10, decades), 0);
    check_team_solution((options){.tolerance = 1e-5, .leaf_size = decades % 2 ? 16 : 0}, &p, decades);
  }
}

/* The errors of a heavy particle's multipoles reach other ranks, whose own charges would not show them. */
static void a_star_with_its_disc(void) {
  const problem p = new_problem(DISC, FIRST_HEAVY, 8000, 1);
  check_team_solution((options){.tolerance = 1e-7}, &p, SORTED);
  check_team_solution((options){.tolerance = 1e-4, .leaf_size = 8}, &p, SHUFFLED);
}

static void fewer_particles_than_ranks(void) {
  for (int i = 0; i < 12; i++) {
    describe("%d particles", i / 2);
    const problem p = new_problem(CUBE, SIGNED, i / 2, 1);
    check_team_solution((options){.tolerance = 1e-6, .leaf_size = i % 2}, &p, i);
  }
}

/* Each rank alone would choose other units. */
static void ranks_with_charges_of_far_different_sizes(void) {
  const problem p = new_problem(CUBE, SIGNED, 1000, 1);
  scale_values(500, p.charge, 1e100);
  scale_values(250, p.charge + 750, 0);
  move_points(p.sources, p.source, 1e40, 1e45);
  check_team_solution(small_options(), &p, IN_TURN);
}

static void the_error_falls_as_a_fixed_order_rises(void) {
  const problem p = new_problem(CUBE, SIGNED, 1500, 1);
  const truth t = is_judge() ? find_truth(&p) : (truth){0};
  const share s = share_of(&p, SHUFFLED);
  double allowed = 1;
  for (int order = 2; order <= 18; order *= 3) {
    describe("order %d", order);
    farsum_plan *plan = new_team_plan((options){.order = order, .leaf_size = 12});
    const result r = solved_by_team(plan, &s);
    CHECK(reported(plan, FARSUM_REPORT_ORDER) == order);
    if (!is_judge()) continue;
    CHECK_AT_MOST(worst_error(&t, &r), allowed);
    allowed = worst_error(&t, &r) / 8;
  }
}

const test contract_tests[] = {
    TEST(a_deep_tree_by_each_method, QUICK),
    TEST(a_cube_however_it_is_dealt, 0),
    TEST(a_plummer_sphere_however_it_is_dealt, 0),
    TEST(every_tolerance_by_each_method, 0),
    TEST(every_shape, 0),
    TEST(piles_that_outweigh_a_rank, 0),
    TEST(a_tight_cluster_with_far_outliers, 0),
    TEST(a_star_with_its_disc, 0),
    TEST(fewer_particles_than_ranks, QUICK),
    TEST(ranks_with_charges_of_far_different_sizes, 0),
    TEST(the_error_falls_as_a_fixed_order_rises, 0),
    {0},
};
