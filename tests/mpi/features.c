/* Targets, dipoles, Hessians, softening, subsets and vectors, in open space. */
#include "share.h"
#include "support/cells.h"
#include "support/molecules.h"

#include <string.h>

/* By each method on a deep tree, and with the library's own leaves. */
static void check_features(int features, bool separate_targets) {
  static const geometry shapes[] = {DUPLICATES, PLUMMER, CUBE, PLUMMER};
  for (int i = 0; i < COUNT(shapes); i++) {
    const bool large = i > FARSUM_DIRECT;
    describe("features %d, %s", features, geometry_name(shapes[i]));
    problem p = new_problem(shapes[i], SIGNED, large ? 6000 : 700, i);
    if (separate_targets) add_targets(&p, PLUMMER, large ? 5000 : 500, 9);
    p = with_features(p, features);
    const options deep = {.tolerance = i ? 1e-3 : 1e-5, .method = i, .leaf_size = 8};
    check_team_solution(large ? (options){.tolerance = 1e-4} : deep, &p, features + i);
  }
}

static void separate_targets(void) { check_features(0, true); }

static void dipoles(void) {
  check_features(WITH_DIPOLES, false);
  check_features(DIPOLES_ALONE, true);
}

static void hessians(void) { check_features(WITH_HESSIAN, false); }

static void spline_softening(void) {
  check_features(WITH_SPLINE, false);
  check_features(WITH_SPLINE | OWN_LENGTHS, false);
  check_features(WITH_SPLINE | OWN_LENGTHS, true);
}

static void plummer_softening(void) {
  check_features(WITH_PLUMMER, false);
  check_features(WITH_PLUMMER | OWN_LENGTHS, false);
  check_features(WITH_PLUMMER, true);
}

static void gaussian_charges(void) {
  for (int i = 0; i < 4; i++) {
    describe("case %d", i);
    problem p = new_problem(CUBE, i == 2 ? EQUAL : SIGNED, i < 2 ? 3000 : 150, i);
    if (i % 2) p = with_exclusions(p, 1);
    if (i >= 2) p = charged_in_cell(p, TRICLINIC, i == 2 ? "xyz" : "xy");
    p.kernel = FARSUM_GAUSSIAN, p.length = 0.05;
    if (i) p.source_length = draw_lengths(p.sources, 0.02, 0.06, 1);
    check_team_solution((options){.tolerance = 1e-5, .leaf_size = 24}, &p, i);
  }
}

static void active_subsets(void) {
  check_features(WITH_SUBSET, false);
  check_features(WITH_SUBSET, true);
}

static void all_features_at_once(void) {
  for (int i = 0; i < 2; i++) {
    problem p = new_problem(DUPLICATES, SIGNED, 500, 1);
    if (i) add_targets(&p, CUBE, 300, 2);
    p = with_features(p, WITH_DIPOLES | WITH_HESSIAN | OWN_LENGTHS | WITH_SUBSET |
                             (i ? WITH_SPLINE : WITH_PLUMMER));
    p = with_vectors(p, 2);
    check_team_solution(small_options(), &p, i);
  }
}

static void targets_on_sources_far_away_or_few(void) {
  enum { ON_TOP, FAR_AROUND, FAR_BESIDE, ONE_TARGET, NO_TARGET, ONE_SOURCE, NO_SOURCE, PLACES };
  for (int place = 0; place < PLACES; place++) {
    describe("place %d", place);
    problem p = new_problem(CUBE, SIGNED, place < ONE_SOURCE ? 1000 : place == ONE_SOURCE, 1);
    add_targets(&p, SPHERE, place == ONE_TARGET ? 1 : place == NO_TARGET ? 0 : 600, 2);
    if (place == ON_TOP) memcpy(p.target, p.source, 500 * sizeof *p.source);
    if (place == FAR_AROUND) move_points(p.targets, p.target, 10, 0);
    if (place == FAR_BESIDE) move_points(p.targets, p.target, 1, 1000);
    check_team_solution(small_options(), &p, place);
  }
}

/* A few particles reach across all domains, or all do. */
static void softening_longer_than_a_domain(void) {
  for (int i = 0; i < 4; i++) {
    describe("kernel %d, own lengths %d", i % 2, i / 2);
    problem p = new_problem(CUBE, EQUAL, 1200, 1);
    p.kernel = i % 2, p.length = 0.4;
    if (i / 2) p.source_length = draw_lengths(p.sources, 1e-4, 1e-3, 1);
    for (int k = 0; i / 2 && k < 4; k++) p.source_length[300 * k] = 0.2 * k;
    check_team_solution((options){.tolerance = 1e-5, .leaf_size = 12}, &p, i);
  }
}

/* Enough particles share a length that each rank links its cells by meshes. */
static void softening_on_meshes(void) {
  for (int i = 0; i < 2; i++) {
    describe("kernel %d", i);
    problem p = new_problem(CUBE, EQUAL, 40000, 1);
    p.kernel = i, p.length = i == FARSUM_SPLINE ? 0.15 : 0.03;
    check_team_solution((options){.tolerance = i == FARSUM_SPLINE ? 1e-3 : 1e-6}, &p, i);
  }
}

/* Short lengths let far ranks use stand-ins, whose number depends on the tolerance. */
static void plummer_softening_at_each_tolerance(void) {
  problem p = with_features(new_problem(CUBE, EQUAL, 2000, 1), WITH_PLUMMER);
  for (int i = 0; i < 4; i++) {
    p.length = i % 2 ? 1e-2 : 1e-3;
    describe("length %g", p.length);
    check_team_solution((options){.tolerance = pow(10, -2 - 2 * i), .leaf_size = 24}, &p, i);
  }
}

static void subsets_of_one_particle_or_none(void) {
  problem p = with_features(new_problem(PLUMMER, EQUAL, 1000, 1), WITH_SUBSET);
  for (p.n_active = 0; p.n_active < 2; p.n_active++) check_team_solution(small_options(), &p, SHUFFLED);
}

/* Nine are more than one batch. */
static void several_vectors(void) {
  static const int features[] = {0, WITH_SUBSET, WITH_DIPOLES, WITH_PLUMMER};
  for (int i = 0; i < COUNT(features); i++) {
    describe("features %d", features[i]);
    const problem p =
        with_vectors(with_features(new_problem(PLUMMER, SIGNED, 700, 1), features[i]), i ? 3 : 9);
    check_team_solution(small_options(), &p, i);
  }
  const problem large = with_vectors(new_problem(CUBE, SIGNED, 6000, 1), 2);
  check_team_solution((options){.tolerance = 1e-4}, &large, SORTED);
}

static void the_l2_bound_holds_far_from_a_neutral_cluster(void) {
  problem p = new_problem(LATTICE, ALTERNATING, 728, 1);
  add_targets(&p, SPHERE, 400, 2);
  move_points(p.targets, p.target, 30, 0);
  const share s = share_of(&p, SORTED);
  const result r =
      solved_by_team(new_team_plan((options){.tolerance = 1e-4, .leaf_size = 16, .l2_bound = true}), &s);
  if (!is_judge()) return;
  const truth t = find_truth(&p);
  CHECK_AT_MOST(l2_error(&t, &r, POTENTIAL), 1e-4);
  CHECK_AT_MOST(l2_error(&t, &r, GRADIENT), 1e-4);
}

/* Only the last rank passes dipoles and lengths, and wants a Hessian; it passes no charges unless it is
 * alone. */
static void ranks_differ_in_what_they_pass(void) {
  const problem p = with_features(new_problem(CUBE, SIGNED, 200 * ranks, 1),
                                  WITH_DIPOLES | WITH_HESSIAN | WITH_SPLINE | OWN_LENGTHS);
  for (int64_t i = 0; i < p.sources; i++) {
    const bool of_last = i >= p.sources - 200;
    if (of_last && ranks > 1) p.charge[i] = 0;
    if (!of_last) p.source_length[i] = p.length, scale_values(3, p.dipole[i], 0);
  }
  share s = share_of(&p, IN_TURN);
  if (is_last() && ranks > 1) s.own.charge = NULL;
  if (!is_last()) s.own.dipole = NULL, s.own.source_length = NULL, s.own.hessian = false;
  const result r = solved(new_team_plan(small_options()), &s.own);
  s.whole.hessian = false;
  const result whole = gathered(&s, &r);
  check_whole(&s.whole, &whole, small_options().tolerance);
  if (!is_last()) return;
  problem of_last = p;
  of_last.active = s.row, of_last.n_active = r.count;
  const truth t = find_truth(&of_last);
  CHECK_AT_MOST(measure(&t, &r, small_options().tolerance).hessian, small_options().tolerance);
}

/* The first rank wants nothing, and the last names its rows backwards. Any between want all of theirs. */
static void check_differing_rows(options o, problem p) {
  share s = share_of(&p, IN_TURN);
  const int64_t unwanted = ranks > 1 ? 300 : 0;
  p.n_active = p.sources - unwanted - 200;
  p.active = scratch(p.sources * sizeof *p.active);
  for (int64_t i = 0; i < p.n_active; i++) p.active[i] = unwanted + i;
  if (is_last()) {
    s.own.active = scratch(100 * sizeof *s.own.active);
    for (s.own.n_active = 0; s.own.n_active < 100; s.own.n_active++)
      s.own.active[s.own.n_active] = 99 - s.own.n_active;
  }
  for (int64_t i = 0; i < rows_of(&s.own); i++) s.row[i] = 300 * rank + target_of(&s.own, i) - unwanted;
  const result r = rank == 0 && unwanted ? (result){0} : blank_result_for(&s.own);
  farsum_plan *plan = new_team_plan(o);
  CHECK_OK(plan, set_share(plan, &s));
  CHECK_OK(plan, evaluate(plan, &s.own, &r));
  CHECK(reported(plan, FARSUM_REPORT_IMAGES) == 0);
  s.whole = p;
  const result whole = gathered(&s, &r);
  check_whole(&p, &whole, o.tolerance);
}

static void ranks_differ_in_the_rows_that_they_want(void) {
  check_differing_rows(small_options(), new_problem(PLUMMER, SIGNED, 300 * ranks, 1));
  describe("over bricks");
  check_differing_rows((options){.tolerance = 1e-4},
                       in_cell(new_problem(CUBE, SIGNED, 300 * ranks, 1), TRICLINIC, "xyz"));
}

const test features_tests[] = {
    TEST(separate_targets, 0),
    TEST(dipoles, 0),
    TEST(hessians, 0),
    TEST(spline_softening, 0),
    TEST(plummer_softening, 0),
    TEST(gaussian_charges, 0),
    TEST(active_subsets, 0),
    TEST(all_features_at_once, QUICK),
    TEST(targets_on_sources_far_away_or_few, QUICK),
    TEST(softening_on_meshes, 0),
    TEST(softening_longer_than_a_domain, 0),
    TEST(plummer_softening_at_each_tolerance, 0),
    TEST(subsets_of_one_particle_or_none, QUICK),
    TEST(several_vectors, 0),
    TEST(the_l2_bound_holds_far_from_a_neutral_cluster, 0),
    TEST(ranks_differ_in_what_they_pass, QUICK),
    TEST(ranks_differ_in_the_rows_that_they_want, QUICK),
    {0},
};
