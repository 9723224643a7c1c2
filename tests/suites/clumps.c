/* Points that are close for the size of their leaf, or of the whole. */
#include "support/cells.h"
#include "support/judge.h"
#include "support/molecules.h"

#include <float.h>

/* Each probe is midway between two clumps that mirror each other. With `crossed`, two of the other sign lie
 * across them. */
static problem new_twins(int64_t probes, int64_t size, double distance, bool crossed) {
  const int64_t each = 2 * size * (1 + crossed);
  problem p = new_problem(CUBE, EQUAL, probes * each, 1);
  generator random = {3};
  add_targets(&p, CUBE, probes, 2);
  for (int64_t i = 0; i < p.sources; i += 2) {
    const bool across = i % each >= 2 * size;
    for (int k = 0; k < 3; k++) {
      const double offset = distance * ((k == across) + uniform(&random, -0.15, 0.15));
      p.source[i][k] = p.target[i / each][k] + offset, p.source[i + 1][k] = p.target[i / each][k] - offset;
    }
    p.charge[i] = p.charge[i + 1] = across ? -1 : 1;
  }
  return p;
}

static void probes_between_twin_clumps(void) {
  static const double distances[] = {1e-3, 4e-3, 1.6e-2};
  for (int i = 0; i < 4 * COUNT(distances); i++) {
    const int64_t size = i % 2 ? 100 : 10;
    describe("clumps of %lld, %g away, crossed %d", (long long)size, distances[i / 4], i / 2 % 2);
    const problem p = new_twins(5000 / size, size, distances[i / 4], i / 2 % 2);
    const truth t = find_truth(&p);
    check_solution((options){.tolerance = 1e-6, .leaf_size = 170}, &p, &t);
  }
}

/* A merged pile's term is no single pair's, and so sets no scale. */
static void probes_between_twin_piles(void) {
  enum { PILED = 2000 };
  const problem p = new_twins(40, PILED, 1e-3, false);
  for (int64_t i = 0; i < p.sources; i++)
    for (int k = 0; k < 3; k++) p.source[i][k] = p.source[i - i % (2 * (int64_t)PILED) + i % 2][k];
  const truth t = find_truth(&p);
  check_solution((options){.tolerance = 1e-4, .leaf_size = 64}, &p, &t);
  check_solution((options){.tolerance = 1e-5, .leaf_size = 64}, &p, &t);
}

static void twin_clumps_with_several_vectors(void) {
  const options o = {.tolerance = 1e-6, .leaf_size = 170};
  const problem p = with_vectors(new_twins(50, 60, 2e-3, false), 3);
  for (int64_t i = 0; i < p.sources; i++) p.charge[2 * p.sources + i] = 1;
  const result r = solved_afresh(o, &p);
  check_each_vector(&p, &r, o.tolerance);
}

/* Nothing averages out here: the error is that of one place in a cell, seen from one place in another. */
static void a_compact_body_seen_from_a_small_cloud(void) {
  const options o = {.tolerance = 1e-6, .leaf_size = 8};
  farsum_plan *plan = new_plan(o);
  for (uint64_t seed = 0; seed < 3000; seed++) {
    const int mark = ownership_mark();
    describe("seed %d", (int)seed);
    generator random = {seed};
    problem p = new_problem(CUBE, EQUAL, 20, seed);
    add_targets(&p, CUBE, 200, seed + 1);
    for (int k = 0; k < 3; k++) {
      const double body = uniform(&random, 0, 1), cloud = uniform(&random, 0, 0.98);
      for (int64_t i = 0; i < p.sources; i++) p.source[i][k] = body + 1e-3 * p.source[i][k];
      for (int64_t i = 0; i < p.targets; i++)
        p.target[i][k] = i < 2 ? (double)i : cloud + 0.02 * p.target[i][k];
    }
    const result r = solved(plan, &p);
    const truth t = find_truth(&p);
    check_contract(&t, &r, o.tolerance);
    release_since(mark);
  }
}

/* The contract's rms is then that one particle's error. */
static void a_lone_active_particle_on_a_line(void) {
  const options o = {.tolerance = 1e-5, .leaf_size = 140};
  problem p = new_problem(LINE, EQUAL, 3000, 1);
  farsum_plan *plan = new_plan(o);
  CHECK_OK(plan, set_points(plan, &p));
  for (int64_t chosen = 0; chosen < 400; chosen++) {
    const int mark = ownership_mark();
    describe("particle %lld", (long long)chosen);
    p.active = &chosen, p.n_active = 1;
    const result r = evaluated(plan, &p);
    const truth t = find_truth(&p);
    check_contract(&t, &r, o.tolerance);
    release_since(mark);
  }
}

static void a_distant_outlier_costs_no_degrees(void) {
  const options o = {.tolerance = 1e-5, .leaf_size = 64};
  const problem p = new_problem(CUBE, EQUAL, 6000, 1);
  farsum_plan *plain = new_plan(o);
  solved(plain, &p);
  for (int far = 0; far < 2; far++) {
    move_points(1, p.source, 1, far ? FLT_MAX : 1e30);
    const truth t = find_truth(&p);
    farsum_plan *plan = checked_plan(o, &p, &t);
    CHECK_AT_MOST(reported(plan, FARSUM_REPORT_ORDER), reported(plain, FARSUM_REPORT_ORDER));
    CHECK_AT_MOST(reported(plan, FARSUM_REPORT_P2P_PAIRS), 0.5 * 6000 * 6000);
    CHECK(reported(plan, FARSUM_REPORT_PASSES) == 1);
  }
  const problem with_hessian = with_features(p, WITH_HESSIAN);
  const truth t = find_truth(&with_hessian);
  check_solution(o, &with_hessian, &t);
}

/* Some exclusions are within the pile, some lead out of it, and one is far from it. */
static void a_pile_that_cannot_merge_does_not_act_on_itself(void) {
  enum { PILED = 3000 };
  for (int periodic = 0; periodic < 2; periodic++) {
    describe("periodic %d", periodic);
    problem p = new_problem(CUBE, SIGNED, PILED + 500, 1);
    move_points(PILED, p.source, 0, 0.4);
    allow_pairs(&p, 3);
    add_pair(&p, 0, 1, 0), add_pair(&p, 2, PILED, 0.5), add_pair(&p, PILED + 1, PILED + 2, 0);
    if (periodic) p = in_cell(p, TRICLINIC, "xyz");
    const truth t = find_truth(&p);
    farsum_plan *plan = checked_plan((options){.tolerance = 1e-4, .leaf_size = 16}, &p, &t);
    CHECK_AT_MOST(reported(plan, FARSUM_REPORT_P2P_PAIRS), 0.3 * PILED * PILED);
  }
}

const test clumps_tests[] = {
    TEST(probes_between_twin_clumps, 0),
    TEST(probes_between_twin_piles, 0),
    TEST(twin_clumps_with_several_vectors, 0),
    TEST(a_compact_body_seen_from_a_small_cloud, 0),
    TEST(a_lone_active_particle_on_a_line, 0),
    TEST(a_distant_outlier_costs_no_degrees, 0),
    TEST(a_pile_that_cannot_merge_does_not_act_on_itself, 0),
    {0},
};
