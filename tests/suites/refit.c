/* Moves that keep what they can of the step before. */
#include "api/plan.h"
#include "support/cells.h"
#include "support/dominated.h"
#include "support/molecules.h"

#include <string.h>

static const options usual = {.tolerance = 1e-4};

static farsum_plan *refitting_plan(options o) {
  farsum_plan *plan = new_plan(o);
  CHECK_OK(plan, farsum_set_refit(plan, 1));
  return plan;
}

/* Returns the count of refits. */
static int check_step(farsum_plan *plan, const problem *p, double tolerance) {
  const int mark = ownership_mark();
  const truth t = find_truth(p);
  const result r = solved(plan, p);
  check_contract(&t, &r, tolerance);
  release_since(mark);
  return (int)reported(plan, FARSUM_REPORT_REFITS);
}

/* Each molecule keeps its own velocity. */
static void fly(const problem *p, double furthest) {
  generator random = {1};
  for (int64_t first = 0; first < p->sources; first += 3)
    for (int k = 0; k < 3; k++) {
      const double way = uniform(&random, -furthest, furthest);
      for (int64_t i = first; i < first + 3; i++) p->source[i][k] += way;
    }
}

/* The cell's edges tie for the shortest, so its reduced basis changes. Particles are wrapped at random. */
static void refits_last_some_steps_and_then_end(void) {
  for (int i = 0; i < 4; i++) {
    describe("case %d", i);
    const options o = {.tolerance = i % 2 ? 1e-7 : 1e-3};
    problem p = in_cell(new_water(300, 1), FCC, i / 2 ? "xy" : "xyz");
    farsum_plan *plan = refitting_plan(o);
    int longest = 0, fresh = 0;
    for (int step = 0; step < 14; step++) {
      const double sign = step % 2 ? 1 : -1;
      double strain[3][3] = {{sign * 2e-4}, {0, -sign * 3e-4, 1e-5}, {0, 0, sign * 1e-4}};
      p = strained(&p, strain);
      fly(&p, 0.005), unwrap(&p, 1, step);
      const int refits = check_step(plan, &p, o.tolerance);
      longest = refits > longest ? refits : longest, fresh += refits == 0;
      CHECK(reported(plan, FARSUM_REPORT_IMAGES) == 0);
    }
    CHECK(longest >= 2 && fresh >= 2);
  }
}

/* They part, each across a face, and close and softened pairs form among the strays. */
static void strays_find_their_close_pairs(void) {
  problem p = new_problem(CUBE, SIGNED, 2000, 1);
  p.length = 0.003;
  for (int64_t i = 0; i < p.sources; i += 2)
    for (int k = 0; k < 3; k++) p.source[i + 1][k] = p.source[i][k] + (k == i % 3) * 0.012;
  p = in_cell(p, CUBIC, "xyz");
  farsum_plan *plan = refitting_plan(usual);
  CHECK_OK(plan, set_points(plan, &p));
  for (int64_t i = 0; i < p.sources; i += 2) p.source[i + 1][i % 3] -= i % 4 ? 0.0119999 : 0.008;
  CHECK(check_step(plan, &p, usual.tolerance) == 1);
}

static void other_points_are_sorted_anew(void) {
  const problem first = in_cell(new_problem(CUBE, SIGNED, 600, 1), TRICLINIC, "xyz");
  double stretch[3][3] = {{0.2}}, none[3][3] = {{0}};
  problem one_far = strained(&first, none), doubled = strained(&first, none), slab = first, open = first;
  one_far.source[5][0] += 0.5, slab.periodic[2] = 0;
  scale_values(3, doubled.cell[0], 2);
  memset(open.periodic, 0, sizeof open.periodic);
  const problem others[] = {in_cell(new_problem(CUBE, SIGNED, 600, 2), TRICLINIC, "xyz"),
                            in_cell(new_problem(CUBE, SIGNED, 599, 1), TRICLINIC, "xyz"),
                            strained(&first, stretch),
                            one_far,
                            doubled,
                            slab,
                            open};
  for (int i = 0; i < COUNT(others); i++) {
    describe("case %d", i);
    farsum_plan *plan = refitting_plan(usual);
    solved(plan, &first);
    CHECK(check_step(plan, &others[i], usual.tolerance) == 0);
  }
}

/* A first sum has a degree to spare for water, and needs a second round beside a large charge. */
static void refits_learn_their_order(void) {
  const options o = {.tolerance = 1e-3};
  const problem both[] = {in_cell(new_water(4000, 1), CUBIC, "xyz"),
                          in_cell(new_problem(CUBE, SIGNED, 400, 1), TRICLINIC, "xyz")};
  both[1].charge[0] = 1e4;
  for (int hard = 0; hard < 2; hard++) {
    describe("hard %d", hard);
    farsum_plan *plan = refitting_plan(o);
    const result first = solved(plan, &both[hard]);
    const double order = reported(plan, FARSUM_REPORT_ORDER);
    CHECK((reported(plan, FARSUM_REPORT_PASSES) > 1) == hard);
    for (int step = 0; step < 2; step++) {
      (void)check_step(plan, &both[hard], o.tolerance);
      CHECK(reported(plan, FARSUM_REPORT_PASSES) == 1 && reported(plan, FARSUM_REPORT_IMAGES) == 0);
    }
    CHECK(hard || reported(plan, FARSUM_REPORT_ORDER) < order);
    CHECK_OK(plan, farsum_set_refit(plan, 0));
    const result again = solved(plan, &both[hard]);
    CHECK(same_bits(&first, &again));
  }
}

/* Its error swings with its place in the boxes, so its order is often raised and lowered. */
static void a_sliding_crystal_needs_no_more_memory(void) {
  const problem p = new_crystal(ROCK_SALT, 9);
  farsum_plan *plan = refitting_plan((options){.tolerance = 1e-3});
  const farsum_report_item bytes = on_gpu() ? FARSUM_REPORT_DEVICE_BYTES : FARSUM_REPORT_HOST_BYTES;
  const result r = solved(plan, &p);
  double early = 0;
  for (int step = 0; step < 450; step++) {
    move_points(p.sources, p.source, 1, 0.11);
    CHECK_OK(plan, set_points(plan, &p));
    CHECK_OK(plan, evaluate(plan, &p, &r));
    if (step == 100) early = reported(plan, bytes);
  }
  CHECK_AT_MOST(reported(plan, bytes), 1.5 * early);
}

/* Their boxes repeat along an open direction, but they do not. */
static void a_particle_that_leaves_a_slab_or_a_wire_is_followed(void) {
  static const struct {
    const char *periodic;
    int open;
  } cases[] = {{"xy", 2}, {"x", 1}, {"x", 2}};
  for (int i = 0; i < 40 * COUNT(cases); i++) {
    const int mark = ownership_mark();
    problem p = in_cell(new_problem(SHEET, ALTERNATING, 400, 1), CUBIC, cases[i / 40].periodic);
    farsum_plan *plan = refitting_plan(usual);
    p.virial = true, solved(plan, &p);
    CHECK(reported(plan, FARSUM_REPORT_IMAGES) == 0);
    p.source[0][cases[i / 40].open] += 2 + 0.2 * (i % 40);
    CHECK_OK(plan, set_points(plan, &p));
    CHECK(reported(plan, FARSUM_REPORT_REFITS) == 0);
    release_since(mark);
  }
}

static void a_refused_refit_loses_nothing(void) {
  const problem p = in_cell(new_water(200, 1), CUBIC, "xyz");
  farsum_plan *plan = refitting_plan(usual);
  solved(plan, &p);
  fly(&p, 0.002);
  const double allocations = reported(plan, FARSUM_REPORT_ALLOCATIONS);
  const farsum_input positions = {.data = p.source};
  CHECK_OK(plan, farsum_set_points(plan, p.sources, &positions, 0, NULL));
  const result before = evaluated(plan, &p);
  CHECK(reported(plan, FARSUM_REPORT_ALLOCATIONS) == allocations);
  fly(&p, 0.002), p.source[7][2] = NAN;
  CHECK_STATUS(plan, farsum_set_points(plan, p.sources, &positions, 0, NULL), FARSUM_ERROR_NOT_FINITE);
  const result after = evaluated(plan, &p);
  CHECK(same_bits(&before, &after) && reported(plan, FARSUM_REPORT_REFITS) == 1);
}

/* By a random flight or all together, until sources are too far outside their leaves. */
static void a_tree_is_kept_until_its_sources_stray(void) {
  static const int features[] = {0, WITH_SUBSET, WITH_DIPOLES | WITH_HESSIAN};
  for (int i = 0; i < 6; i++) {
    describe("case %d", i);
    const options o = {.tolerance = i < 3 ? 1e-3 : 1e-7, .leaf_size = 24};
    const problem p =
        with_features(new_problem(i % 2 ? LATTICE : CUBE, i % CHARGE_LAWS, 1500, i), features[i % 3]);
    farsum_plan *plan = refitting_plan(o);
    int longest = 0, fresh = 0;
    for (int step = 0; step < 9; step++) {
      const double way = ldexp(3e-4, step);
      i % 2 ? move_points(p.sources, p.source, 1, way) : fly(&p, way);
      const int refits = check_step(plan, &p, o.tolerance);
      longest = refits > longest ? refits : longest, fresh += refits == 0;
    }
    CHECK_THAT(longest >= 2 && fresh >= 2, "%d refits at most, and %d builds", longest, fresh);
  }
}

/* The longest length gives meshes, whose series must cover the strays. */
static void a_softened_tree_is_kept(void) {
  static const int features[] = {WITH_SPLINE | OWN_LENGTHS, WITH_PLUMMER | OWN_LENGTHS | WITH_SUBSET, 0, 0};
  for (int i = 0; i < COUNT(features); i++) {
    describe("case %d", i);
    const options o = {.tolerance = 1e-5, .leaf_size = 48};
    problem p = with_features(new_problem(CUBE, EQUAL, features[i] ? 3000 : 15000, i), features[i]);
    if (!features[i]) p.kernel = i % 2, p.length = 0.3;
    farsum_plan *plan = refitting_plan(o);
    CHECK_OK(plan, set_points(plan, &p));
    fly(&p, features[i] ? 1e-3 : 7e-3);
    CHECK(check_step(plan, &p, o.tolerance) == 1);
    if (!features[i])
      CHECK_AT_MOST(reported(plan, FARSUM_REPORT_P2P_PAIRS), 1e-2 * fs_square((double)p.sources));
  }
}

/* The spline just fails to span a cell, until two strays enter that from both sides. */
static void strays_find_their_softened_pairs(void) {
  const options o = {.tolerance = 1e-12, .leaf_size = 24};
  for (int above = 0; above < 2; above++) {
    describe("%d levels above the last", above);
    problem p = new_problem(LINE, EQUAL, 1500, 1);
    farsum_plan *plan = refitting_plan(o);
    CHECK_OK(plan, set_points(plan, &p));
    const fs_frame frame = plan->engine.frame;
    const double finest = ldexp(frame.side / frame.scale, 1 - plan->engine.shape->levels),
                 side = ldexp(finest, above), corner = frame.corner[0] / frame.scale + frame.shift[0],
                 face = corner + side * floor((0.5 - corner) / side);
    p.length = 0.9999 * side / 2.8, p.charge[0] = p.charge[1] = 2 * p.charge[2];
    for (int moved = 0; moved < 2; moved++) {
      const double within = finest * (moved ? 1 / 150.0 : -1e-6);
      p.source[0][0] = face + within, p.source[1][0] = face + side - within;
      CHECK(check_step(plan, &p, o.tolerance) == moved);
    }
  }
}

static void other_lengths_get_a_new_tree(void) {
  static const double length[] = {0, 0.05, 0.0501, 0.2}, refits[] = {0, 0, 1, 0};
  problem p = new_problem(CUBE, SIGNED, 900, 1);
  farsum_plan *plan = refitting_plan((options){.tolerance = 1e-3, .leaf_size = 24});
  p.source_length = scratch(p.sources * sizeof *p.source_length);
  for (int i = 0; i < COUNT(length); i++) {
    for (int j = 0; j < p.sources; j++) p.source_length[j] = length[i];
    CHECK(check_step(plan, &p, 1e-3) == refits[i]);
  }
}

/* Each pair has moved across a face, so that the partner is listed with a leaf that it is not in. */
static void a_kept_tree_hides_nothing(void) {
  const options o = {.tolerance = 1e-3, .leaf_size = 24};
  const dominated d = new_binaries(CUBE, SIGNED, 3000, 1, 1e-7, 1e-5);
  problem apart = new_problem(CUBE, SIGNED, d.p.sources, 1);
  memcpy(apart.source, d.p.source, d.p.sources * sizeof *apart.source);
  fly(&apart, 4e-3);
  farsum_plan *plan = refitting_plan(o);
  CHECK_OK(plan, set_points(plan, &apart));
  const result r = solved(plan, &d.p);
  CHECK(reported(plan, FARSUM_REPORT_REFITS) == 1);
  check_rest(&d, &r, o.tolerance);
}

/* Its leaf may be far larger than the clump's cells, in which its series would then diverge. */
static void a_source_that_enters_a_clump_ends_the_refits(void) {
  const problem p = new_problem(CUBE, SIGNED, 900, 1);
  move_points(600, p.source, 1e-4, 0.2);
  for (int i = 0; i < 100; i++) {
    describe("place %d", i);
    const int mark = ownership_mark();
    farsum_plan *plan = refitting_plan((options){.tolerance = 1e-3, .leaf_size = 24});
    move_points(600, p.source, 1, 5e-3);
    for (int entered = 0; entered < 2; entered++) {
      for (int k = 0; k < 3; k++)
        p.source[p.sources - 1][k] = (p.source[0][k] + p.source[1][k]) / 2 + (entered ? 0 : 6e-3);
      CHECK_OK(plan, set_points(plan, &p));
    }
    CHECK(reported(plan, FARSUM_REPORT_REFITS) == 0);
    release_since(mark);
  }
}

static void sources_may_meet_across_a_face(void) {
  for (int i = 0; i < 4; i++) {
    describe("case %d", i);
    const options o = {.tolerance = i % 2 ? 1e-8 : 1e-3, .leaf_size = 24};
    const problem p = with_features(new_problem(CUBE, SIGNED, 3000, 1), i / 2 ? WITH_DIPOLES : 0);
    farsum_plan *plan = refitting_plan(o);
    for (int met = 0; met < 2; met++) {
      for (int64_t j = 0; j < p.sources; j += 2)
        for (int k = 0; k < 3; k++) p.source[j + 1][k] = p.source[j][k] + (met ? 0 : 4e-4);
      CHECK(check_step(plan, &p, o.tolerance) == met);
    }
  }
}

static void a_kept_tree_survives_refused_points(void) {
  const problem p = new_problem(CUBE, SIGNED, 900, 1), bad = new_problem(CUBE, SIGNED, p.sources, 1);
  farsum_plan *plan = refitting_plan((options){.tolerance = 1e-3, .leaf_size = 24});
  solved(plan, &p), fly(&p, 1e-3);
  const result before = solved(plan, &p);
  for (int i = 0; i < 2; i++) {
    bad.source[7][2] = i ? 1.7e308 : NAN;
    CHECK_STATUS(plan, set_points(plan, &bad), i ? FARSUM_ERROR_RANGE : FARSUM_ERROR_NOT_FINITE);
    const result after = evaluated(plan, &p);
    CHECK(same_bits(&before, &after) && reported(plan, FARSUM_REPORT_REFITS) == 1);
  }
}

static void other_points_get_a_new_plans_tree(void) {
  const options o = {.tolerance = 1e-3, .leaf_size = 24};
  const problem first = new_problem(CUBE, SIGNED, 900, 1);
  problem softened = first;
  softened.length = 0.05;
  const problem others[] = {new_problem(PLUMMER, SIGNED, first.sources, 2), new_problem(CUBE, SIGNED, 901, 1),
                            with_exclusions(first, 1), softened};
  for (int i = 0; i < COUNT(others); i++) {
    describe("case %d", i);
    farsum_plan *plan = refitting_plan(o);
    solved(plan, &first);
    const result r = solved(plan, &others[i]), fresh = solved_afresh(o, &others[i]);
    CHECK(same_bits(&r, &fresh) && reported(plan, FARSUM_REPORT_REFITS) == 0);
  }
}

const test refit_tests[] = {
    TEST(refits_last_some_steps_and_then_end, 0),
    TEST(strays_find_their_close_pairs, 0),
    TEST(other_points_are_sorted_anew, 0),
    TEST(refits_learn_their_order, 0),
    TEST(a_sliding_crystal_needs_no_more_memory, 0),
    TEST(a_particle_that_leaves_a_slab_or_a_wire_is_followed, 0),
    TEST(a_refused_refit_loses_nothing, QUICK),
    TEST(a_tree_is_kept_until_its_sources_stray, 0),
    TEST(a_softened_tree_is_kept, 0),
    TEST(strays_find_their_softened_pairs, 0),
    TEST(other_lengths_get_a_new_tree, 0),
    TEST(a_kept_tree_hides_nothing, 0),
    TEST(a_source_that_enters_a_clump_ends_the_refits, 0),
    TEST(sources_may_meet_across_a_face, 0),
    TEST(a_kept_tree_survives_refused_points, QUICK),
    TEST(other_points_get_a_new_plans_tree, QUICK),
    {0},
};
