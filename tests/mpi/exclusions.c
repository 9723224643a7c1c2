/* Pairs that are left out or scaled. The turns change who holds the two ends, who names the pair, and by
 * which indices. */
#include "share.h"
#include "support/cells.h"
#include "support/molecules.h"

static const char *const boundaries[] = {"", "xyz", "xy", "z", "xyz"};

/* Pairs at every distance from none to the whole system's, with scales from -1 to 2. */
static problem scaled_pairs(int64_t count, int seed) {
  return with_exclusions(new_problem(DUPLICATES, SIGNED, count, seed), seed);
}

static void near_and_far_pairs_however_they_are_dealt(void) {
  const problem p = scaled_pairs(600, 1);
  for (int turn = 0; turn < 2 * DEALS; turn++)
    check_team_solution((options){.tolerance = turn % 3 ? 1e-3 : 1e-6, .leaf_size = 8}, &p, turn);
}

static void near_and_far_pairs_within_every_boundary(void) {
  for (int i = 0; i < COUNT(boundaries); i++) {
    describe("periodic in \"%s\", case %d", boundaries[i], i);
    const problem p = in_cell(scaled_pairs(300, i), i == 4 ? CUBIC : TRICLINIC, boundaries[i]);
    check_team_solution((options){.tolerance = 1e-4, .leaf_size = 16}, &p, i);
  }
}

static void a_box_of_water(void) {
  for (int i = 0; i < 3; i++) {
    describe("case %d", i);
    const problem p = in_cell(new_water(1500, 1), i < 2 ? CUBIC : TRICLINIC, boundaries[i > 0]);
    if (i == 2) unwrap(&p, 3, 2);
    check_team_solution((options){.tolerance = 1e-5, .host_tree = i > 0}, &p, i);
  }
}

/* Subtracting such a pair afterwards would leave no digit. The first is cut by the cell's boundary, and the
 * second by the planes between domains. */
static void drude_pairs_however_close(void) {
  static const double cut[4][3] = {{4e-13, 0.3, 0.4},
                                   {1 - 6e-13, 0.3, 0.4},
                                   {0.5 - 1e-12, 0.5 - 1e-12, 0.5 - 1e-12},
                                   {0.5 + 1e-12, 0.5 + 1e-12, 0.5 + 1e-12}};
  for (int i = 0; i < 3; i++) {
    describe("case %d", i);
    problem p = new_drude_pairs(200, 1e-12, 1e-2, 1);
    for (int k = 0; k < 12; k++) p.source[k / 3][k % 3] = cut[k / 3][k % 3];
    p = in_cell(p, i < 2 ? CUBIC : TRICLINIC, boundaries[i > 0]);
    check_team_solution((options){.tolerance = i % 2 ? 1e-3 : 1e-6, .leaf_size = 16}, &p, i);
  }
}

static void scaled_pairs_with_every_feature(void) {
  static const int features[] = {WITH_DIPOLES | WITH_HESSIAN, WITH_SUBSET, WITH_SPLINE | OWN_LENGTHS,
                                 WITH_PLUMMER};
  for (int i = 0; i < 2 * COUNT(features) - 1; i++) {
    describe("features %d, periodic in \"%s\"", features[i / 2], boundaries[i % 2]);
    const problem p = in_cell(with_features(scaled_pairs(300, i), features[i / 2]), CUBIC, boundaries[i % 2]);
    check_team_solution((options){.tolerance = 1e-4, .leaf_size = 16}, &p, i);
  }
}

static void scaled_pairs_in_every_method_and_vector(void) {
  const problem p = scaled_pairs(500, 1), several = with_vectors(p, 3);
  for (farsum_method method = FARSUM_FMM; method <= FARSUM_DIRECT; method++)
    check_team_solution((options){.tolerance = 1e-4, .method = method, .leaf_size = 8},
                        method ? &p : &several, method);
}

/* The first particle outweighs the rest, which must not feel even its truncation error. */
static void one_particle_excluded_from_all(void) {
  for (int b = 0; b < 2; b++) {
    describe("periodic in \"%s\"", boundaries[b]);
    problem p = new_problem(CUBE, FIRST_HEAVY, 400, 1);
    allow_pairs(&p, p.sources);
    for (int64_t j = 1; j < p.sources; j++) add_pair(&p, 0, j, 0);
    p = in_cell(p, TRICLINIC, boundaries[b]);
    check_team_solution((options){.tolerance = 1e-5, .leaf_size = 16}, &p, b);
    check_team_solution((options){.tolerance = b ? 1e-5 : 1e-12, .method = FARSUM_DIRECT, .leaf_size = 16},
                        &p, b);
  }
}

static void a_pair_that_all_ranks_name_counts_once(void) {
  const problem p = scaled_pairs(500, 1);
  share s = share_of(&p, IN_TURN);
  s.index = NULL, s.own.pairs = p.pairs, s.own.pair = p.pair, s.own.pair_scale = p.pair_scale;
  const result r = solved_by_team(new_team_plan(small_options()), &s);
  check_whole(&p, &r, small_options().tolerance);
}

static void exclusions_stay_while_particles_migrate(void) {
  problem p = scaled_pairs(500, 1);
  farsum_plan *plan = new_team_plan(small_options());
  problem named = p;
  named.pairs = is_last() ? p.pairs : 0;
  CHECK_OK(plan, set_exclusions(plan, &named));
  for (int turn = 0; turn < 4; turn++) {
    describe("%s", deal_name(turn));
    p.source = p.target = new_problem(turn % 2 ? PLUMMER : CUBE, EQUAL, p.sources, turn).source;
    const share s = share_of(&p, turn);
    CHECK_OK(plan, farsum_mpi_set_indices(plan, s.own.sources,
                                          &(farsum_input){.data = s.source, .type = FARSUM_INT64}));
    CHECK_OK(plan, farsum_set_points(plan, s.own.sources, &(farsum_input){.data = s.own.source}, 0, NULL));
    const result r = evaluated_by_team(plan, &s);
    check_whole(&p, &r, small_options().tolerance);
  }
  describe("cleared");
  p.pair = NULL, p.pairs = 0;
  CHECK_OK(plan, farsum_set_exclusions(plan, 0, NULL, NULL, NULL));
  CHECK_OK(plan, farsum_mpi_set_indices(plan, 0, NULL));
  const share s = share_of(&p, SHUFFLED);
  const result r = solved_by_team(plan, &s);
  check_whole(&p, &r, small_options().tolerance);
}

const test exclusions_tests[] = {
    TEST(near_and_far_pairs_however_they_are_dealt, 0),
    TEST(near_and_far_pairs_within_every_boundary, QUICK),
    TEST(a_box_of_water, 0),
    TEST(drude_pairs_however_close, 0),
    TEST(scaled_pairs_with_every_feature, 0),
    TEST(scaled_pairs_in_every_method_and_vector, 0),
    TEST(one_particle_excluded_from_all, 0),
    TEST(a_pair_that_all_ranks_name_counts_once, 0),
    TEST(exclusions_stay_while_particles_migrate, QUICK),
    {0},
};
