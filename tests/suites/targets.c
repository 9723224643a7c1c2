/* The error contract at targets that are not the sources. */
#include "support/judge.h"

#include <string.h>

static void check_targets(const problem *p) {
  static const options cases[] = {{.tolerance = 1e-3, .leaf_size = 16},
                                  {.tolerance = 1e-6, .leaf_size = 48},
                                  {.tolerance = 1e-10, .leaf_size = 128},
                                  {.tolerance = 1e-5, .leaf_size = 32, .method = FARSUM_TREECODE},
                                  {.tolerance = 1e-6}};
  const truth t = find_truth(p);
  for (int i = 0; i < COUNT(cases); i++) {
    describe("method %d, leaf size %d", cases[i].method, cases[i].leaf_size);
    check_solution(cases[i], p, &t);
  }
}

static problem with_targets(problem p, geometry shape, int64_t targets, double size, double distance) {
  add_targets(&p, shape, targets, 2);
  move_points(targets, p.target, size, distance);
  return p;
}

static void far_outside_neutral_sources(void) {
  const problem p = with_targets(new_problem(CUBE, ALTERNATING, 1500, 1), SPHERE, 600, 1e6, 0);
  check_targets(&p);
}

static void in_a_distant_cluster(void) {
  const problem p = with_targets(new_problem(PLUMMER, SIGNED, 1000, 1), CUBE, 600, 1, 1e4);
  check_targets(&p);
}

static void on_top_of_the_sources(void) {
  problem p = with_targets(new_problem(DUPLICATES, SIGNED, 1000, 1), CUBE, 1000, 1, 0);
  memcpy(p.target, p.source, 900 * sizeof *p.source);
  check_targets(&p);
}

static void one_target(void) {
  const problem p = with_targets(new_problem(CUBE, SIGNED, 3000, 1), CUBE, 1, 1, 0);
  check_targets(&p);
}

static void a_thousand_targets_for_each_source(void) {
  const problem p = with_targets(new_problem(CUBE, SIGNED, 8, 1), CUBE, 8000, 1, 0);
  check_targets(&p);
}

/* The force all but vanishes, which leaves one pair's term as the scale. */
static void inside_a_hollow_shell(void) {
  const problem p = with_targets(new_problem(EVEN_SHELL, EQUAL, 4000, 1), CUBE, 500, 0.6, -0.3);
  check_targets(&p);
}

/* Each source has an opposite image, so the potential vanishes at every target. */
static void on_a_plane_of_antisymmetry(void) {
  const problem p = with_targets(new_problem(CUBE, EQUAL, 2000, 1), SHEET, 500, 1, 0);
  for (int64_t i = 0; i < p.sources; i += 2) {
    p.source[i][1] += 0.5;
    memcpy(p.source[i + 1], p.source[i], sizeof *p.source);
    p.source[i + 1][1] *= -1;
    p.charge[i + 1] *= -1;
  }
  check_targets(&p);
}

const test targets_tests[] = {
    TEST(far_outside_neutral_sources, 0),
    TEST(in_a_distant_cluster, 0),
    TEST(on_top_of_the_sources, 0),
    TEST(one_target, 0),
    TEST(a_thousand_targets_for_each_source, 0),
    TEST(inside_a_hollow_shell, 0),
    TEST(on_a_plane_of_antisymmetry, 0),
    {0},
};
