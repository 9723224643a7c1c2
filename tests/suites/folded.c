/* Cubic cells, whose trees are folded (lib/periodic/fold.h). A width of many bits makes every face inexact.
 */
#include "api/plan.h"
#include "support/cells.h"
#include "support/judge.h"
#include "support/molecules.h"

#define WIDTH 0.7310585786300049

static problem in_cube(problem open) {
  problem p = in_cell(open, CUBIC, "xyz");
  change_units(&p, WIDTH, 1);
  return p;
}

static void check_folding(const problem *p, options o, bool folded) {
  const int mark = ownership_mark();
  const truth t = find_truth(p);
  CHECK(fs_is_folded(&checked_plan(o, p, &t)->engine) == folded);
  release_since(mark);
}

static void a_small_folded_cube(void) {
  const problem p = in_cube(new_problem(CUBE, SIGNED, 500, 1));
  check_folding(&p, (options){.tolerance = 1e-3, .leaf_size = 16}, true);
}

/* Voids limit the depth to which the background is taken out of the multipoles. */
static void folded_masses_even_and_uneven(void) {
  static const geometry shapes[] = {CUBE, SPHERE, SHEET, CLUMPS};
  for (int i = 0; i < COUNT(shapes); i++) {
    describe("%s", geometry_name(shapes[i]));
    const problem p = in_cube(new_problem(shapes[i], EQUAL, 3000, 1));
    const truth t = find_truth(&p);
    check_solution((options){.tolerance = 1e-3, .leaf_size = 24}, &p, &t);
    check_solution((options){.tolerance = 1e-6, .leaf_size = 100, .host_tree = true}, &p, &t);
  }
}

static void folded_masses_at_the_finest_tolerance(void) {
  problem p = in_cube(new_problem(CUBE, EQUAL, 10000, 1));
  change_units(&p, 1, 0.1);
  check_folding(&p, (options){.tolerance = 1e-12, .host_tree = true}, true);
}

/* A ghost that was rounded into the next cell would be summed twice, or not at all. */
static void sites_on_the_faces_of_a_folded_tree(void) {
  enum { SIDE = 8 };
  for (int nudge = -1; nudge <= 1; nudge++) {
    describe("nudged by %d in the last place", nudge);
    const problem open = new_problem(CUBE, SIGNED, (int64_t)SIDE * SIDE * SIDE, 1);
    for (int i = 0; i < open.sources; i++)
      for (int k = 0; k < 3; k++) open.source[i][k] = (double)(i >> 3 * k & (SIDE - 1)) / SIDE;
    const problem p = in_cube(open);
    for (int i = 0; nudge && i < 3 * p.sources; i++)
      p.source[i / 3][i % 3] = nextafter(p.source[i / 3][i % 3], nudge);
    check_folding(&p, (options){.tolerance = 1e-4, .leaf_size = 3}, true);
  }
}

static void every_feature_in_a_folded_cube(void) {
  static const int features[] = {WITH_DIPOLES | WITH_HESSIAN, WITH_SUBSET, WITH_SPLINE, 0};
  for (int i = 0; i < COUNT(features); i++) {
    describe("features %d", features[i]);
    const problem open = with_features(new_problem(CUBE, i % 2 ? SIGNED : EQUAL, 2000, 1), features[i]);
    const problem p = in_cube(features[i] ? open : with_exclusions(open, 1));
    check_folding(&p, (options){.tolerance = 1e-4, .leaf_size = 64}, true);
  }
}

/* Its leaves are smaller than the support, so that softening goes on beyond the near field. */
static void a_softened_clump_in_a_folded_cube(void) {
  for (int varied = 0; varied < 2; varied++) {
    describe("varied %d", varied);
    problem p = new_problem(CUBE, SIGNED, 900, 1);
    for (int i = 0; i < p.sources; i++) p.source[i / 3][i % 3] *= 0.3;
    p = in_cube(p), p.length = 0.06 * WIDTH;
    if (varied) p.source_length = draw_lengths(p.sources, p.length / 3, p.length, 1);
    check_folding(&p, (options){.tolerance = 1e-3, .leaf_size = 24}, true);
  }
}

static void a_deep_core_is_not_folded(void) {
  const problem p = in_cube(new_problem(NESTED, EQUAL, 3000, 1));
  check_folding(&p, (options){.tolerance = 1e-4, .leaf_size = 24}, false);
}

/* A finer tolerance allows fewer levels, too few for this core. */
static void folding_does_not_depend_on_an_earlier_tolerance(void) {
  const options o = {.tolerance = 1e-4, .leaf_size = 16};
  const problem p = in_cube(new_problem(CUBE, SIGNED, 2000, 1));
  move_points(p.sources / 2, p.source, 1e-3, 0.3);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-12, .leaf_size = o.leaf_size});
  CHECK_OK(plan, set_points(plan, &p));
  CHECK(!fs_is_folded(&plan->engine));
  CHECK_OK(plan, farsum_set_tolerance(plan, o.tolerance));
  const result later = evaluated(plan, &p), fresh = solved_afresh(o, &p);
  CHECK(fs_is_folded(&plan->engine));
  CHECK(same_bits(&later, &fresh));
}

/* It is at the window's centre, where it stays in eight leaves. */
static void a_tiny_clump_in_a_cube(void) {
  const problem p = in_cube(new_problem(CUBE, EQUAL, 4096, 1));
  move_points(p.sources, p.source, 1e-5, 0);
  const truth t = find_truth(&p);
  check_solution((options){.tolerance = 1e-6}, &p, &t);
}

const test folded_tests[] = {
    TEST(a_small_folded_cube, QUICK),
    TEST(folded_masses_even_and_uneven, 0),
    TEST(folded_masses_at_the_finest_tolerance, 0),
    TEST(sites_on_the_faces_of_a_folded_tree, 0),
    TEST(every_feature_in_a_folded_cube, 0),
    TEST(a_softened_clump_in_a_folded_cube, 0),
    TEST(a_deep_core_is_not_folded, 0),
    TEST(folding_does_not_depend_on_an_earlier_tolerance, 0),
    TEST(a_tiny_clump_in_a_cube, 0),
    {0},
};
