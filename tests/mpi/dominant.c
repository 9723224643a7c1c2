/* A dominant term hides nothing, whichever ranks hold its two ends. */
#include "share.h"
#include "support/cells.h"
#include "support/dominated.h"
#include "support/molecules.h"

static void check_dominated(const dominated *d, double tolerance, int turn) {
  const int mark = ownership_mark();
  farsum_plan *plan = new_team_plan((options){.tolerance = tolerance, .leaf_size = 16});
  const share s = share_of(&d->p, turn);
  const result r = solved_by_team(plan, &s);
  CHECK(reported(plan, FARSUM_REPORT_METHOD) == FARSUM_FMM);
  CHECK_OK(plan, farsum_set_frozen(plan, 1));
  const result frozen = evaluated_by_team(plan, &s);
  if (is_judge()) check_rest(d, &r, tolerance), check_rest(d, &frozen, tolerance);
  release_since(mark);
}

static dominated system_of(int stars) {
  return stars ? new_ringed_stars(stars, 2000, stars > 1 ? 1e-3 : 0.1, 1e-6)
               : new_binaries(CUBE, EQUAL, 2000, 0.5, 1e-6, 1e-4);
}

static void binaries_and_stars(void) {
  for (int stars = 0; stars < 3; stars++) {
    describe("%d stars", stars);
    const dominated d = system_of(stars);
    check_dominated(&d, 1e-3, stars);
    check_dominated(&d, 1e-7, stars + 3);
  }
}

static void softened_or_in_a_cell(void) {
  for (int i = 0; i < 4; i++) {
    describe("%d stars, %s", i % 2, i / 2 ? "in a cell" : "softened");
    dominated d = system_of(i % 2);
    d.p = i / 2 ? in_cell(d.p, CUBIC, "xyz") : with_features(d.p, WITH_PLUMMER);
    d.p.length *= i % 2 ? 0.1 : 1e-3;
    check_dominated(&d, 1e-4, i);
  }
}

static void binaries_with_distant_exclusions(void) {
  dominated d = system_of(0);
  allow_pairs(&d.p, 1000);
  for (int64_t i = 0; i < 1000; i++) add_pair(&d.p, i, 1000 + i, 0);
  check_dominated(&d, 1e-3, SHUFFLED);
}

static void a_star_in_a_pile(void) {
  const dominated d = new_ringed_stars(1, 4000, 0.1, 1e-3);
  park_on_star(&d, 2000);
  check_dominated(&d, 1e-6, SHUFFLED);
}

static void two_black_holes_feel_the_stars(void) {
  for (int seed = 0; seed < 4; seed++) {
    describe("seed %d", seed);
    const dominated d = new_black_holes(CUBE, 2000, 1e10, seed);
    check_dominated(&d, 1e-4, seed);
  }
}

/* Their owners withdraw them, so that the core can go on meshes. */
static void black_holes_in_a_softened_core(void) {
  dominated d = new_black_holes(CUBE, 4000, 1e8, 1);
  d.p.length = 0.4;
  check_dominated(&d, 1e-3, SHUFFLED);
}

const test dominant_tests[] = {
    TEST(black_holes_in_a_softened_core, 0),
    TEST(two_black_holes_feel_the_stars, 0),
    TEST(a_star_in_a_pile, 0),
    TEST(binaries_and_stars, 0),
    TEST(softened_or_in_a_cell, 0),
    TEST(binaries_with_distant_exclusions, 0),
    {0},
};
