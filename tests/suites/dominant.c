/* A dominant term hides nothing. */
#include "support/cells.h"
#include "support/dominated.h"
#include "support/molecules.h"

static const double tolerances[] = {1e-3, 1e-6, 1e-9};

static farsum_plan *check_dominated(const dominated *d, options o) {
  farsum_plan *plan = new_plan(o);
  const result r = solved(plan, &d->p);
  check_rest(d, &r, o.tolerance);
  CHECK(reported(plan, FARSUM_REPORT_METHOD) == o.method);
  return plan;
}

static void check_tolerances(const dominated *d, int count) {
  for (int i = 0; i < count; i++) {
    const int mark = ownership_mark();
    check_dominated(d, (options){.tolerance = tolerances[i], .leaf_size = 32});
    release_since(mark);
  }
}

static dominated some_binaries(int64_t sources) {
  return new_binaries(CUBE, EQUAL, sources, 0.2, 1e-7, 1e-4);
}
static dominated star_in_ring(int64_t sources) { return new_ringed_stars(1, sources, 0.1, 3e-6); }

static void a_few_binaries_and_a_small_ring(void) {
  const dominated binaries = some_binaries(400), star = star_in_ring(400);
  check_dominated(&binaries, (options){.tolerance = 1e-3, .leaf_size = 16});
  check_dominated(&star, (options){.tolerance = 1e-3, .leaf_size = 16});
}

/* The source whose term in the gradient is over ten times any other's, or -1. */
static int64_t master_among_dipoles(const problem *p, int64_t target) {
  double first = 0, second = 0;
  int64_t master = -1;
  for (int64_t j = 0; j < p->sources; j++) {
    const double square = fs_distance_square(p->source[target], p->source[j]),
                 term = j == target ? 0 : fs_dot(p->dipole[j], p->dipole[j]) / (square * square * square);
    second = FS_MAX(second, FS_MIN(first, term));
    if (term > first) first = term, master = j;
  }
  return first > 100 * second ? master : -1;
}

/* Most of a plate's targets are far from any strong dipole, but for the one that may dominate them. */
static void dipoles_of_very_unequal_strengths(void) {
  for (int seed = 0; seed < 4; seed++) {
    describe("seed %d", seed);
    const dominated d = {with_features(new_problem(SHEET, EQUAL, 6000, seed), DIPOLES_ALONE),
                         scratch(6000 * sizeof(int64_t))};
    generator random = {seed};
    for (int64_t i = 0; i < d.p.sources; i++) scale_values(3, d.p.dipole[i], log_uniform(&random, 1e-6, 1));
    for (int64_t i = 0; i < d.p.sources; i++) d.master[i] = master_among_dipoles(&d.p, i);
    check_dominated(&d, (options){.tolerance = 1e-5, .leaf_size = 140});
  }
}

/* Where all are in pairs, no ordinary target holds the others to its accuracy. */
static void binaries_hard_and_soft(void) {
  static const double distances[][2] = {{1e-9, 1e-5}, {1e-4, 1e-4}, {2e-3, 2e-3}};
  for (int i = 0; i < 4 * COUNT(distances); i++) {
    const double share = i % 2 ? 1 : 0.1, *apart = distances[i / 4];
    describe("a share of %g, from %g to %g apart, signed %d", share, apart[0], apart[1], i / 2 % 2);
    const dominated d = new_binaries(CUBE, i / 2 % 2 ? ALTERNATING : EQUAL, 4000, share, apart[0], apart[1]);
    check_tolerances(&d, 2);
  }
}

/* Such a term's source is far closer than its size suggests, and so is rounded worse. */
static void a_dominant_term_from_a_light_or_softened_partner(void) {
  for (int softened = 0; softened < 2; softened++) {
    describe("softened %d", softened);
    dominated d = new_binaries(CUBE, EQUAL, 3000, 0.2, 1e-6, 1e-4);
    for (int64_t i = 1; !softened && i < 600; i += 2) d.p.charge[i] *= 1e-4;
    if (softened) d.p.kernel = FARSUM_PLUMMER, d.p.length = 1e-4;
    check_dominated(&d, (options){.tolerance = 1e-3, .leaf_size = 16});
  }
}

/* At the finest tolerance it is the floor that counts, which a long sum after a large term would miss. */
static void the_direct_sum_keeps_the_rest(void) {
  const dominated d = star_in_ring(on_gpu() ? 200000 : 20000);
  check_dominated(&d, (options){.tolerance = 1e-12, .method = FARSUM_DIRECT});
}

/* The star must not cost the ring a higher order either. */
static void a_ring_keeps_its_own_gravity(void) {
  static const double masses[] = {1e-2, 3e-6, 1e-12};
  for (int i = 0; i < COUNT(masses) * COUNT(tolerances); i++) {
    const options o = {.tolerance = tolerances[i % COUNT(tolerances)], .leaf_size = 32};
    describe("a ring of mass %g", masses[i / COUNT(tolerances)]);
    const dominated d = new_ringed_stars(1, 4000, 0.1, masses[i / COUNT(tolerances)]);
    const double order = reported(check_dominated(&d, o), FARSUM_REPORT_ORDER);
    farsum_plan *ring_alone = new_plan(o);
    d.p.charge[0] = d.p.charge[1];
    solved(ring_alone, &d.p);
    CHECK_AT_MOST(order, reported(ring_alone, FARSUM_REPORT_ORDER));
  }
}

static void a_star_in_a_pile(void) {
  const dominated d = star_in_ring(5000);
  park_on_star(&d, 2000);
  check_tolerances(&d, 2);
}

/* The last are more than can be withdrawn from the tree. */
static void several_stars_with_rings(void) {
  static const int64_t counts[] = {2, 20, 400};
  for (int i = 0; i < COUNT(counts); i++) {
    describe("%lld stars", (long long)counts[i]);
    const dominated d = new_ringed_stars(counts[i], 4000 + 50 * counts[i], 1e-4, 1e-5);
    check_dominated(&d, (options){.tolerance = 1e-3, .leaf_size = 8});
    check_dominated(&d, (options){.tolerance = 1e-6, .leaf_size = 16});
  }
}

static void two_black_holes_feel_the_stars(void) {
  for (int seed = 0; seed < 8; seed++) {
    describe("seed %d", seed);
    const dominated d = new_black_holes(seed % 2 ? PLUMMER : CUBE, 4000, seed < 4 ? 1e10 : 1e8, seed);
    check_dominated(&d, (options){.tolerance = 1e-4, .leaf_size = seed % 4 < 2 ? 16 : 100});
  }
}

static void dominant_terms_with_every_feature(void) {
  static const int features[] = {WITH_HESSIAN, WITH_SUBSET, WITH_SPLINE, WITH_PLUMMER};
  for (int i = 0; i < 2 * COUNT(features); i++) {
    describe("features %d, %s", features[i / 2], i % 2 ? "star" : "binaries");
    dominated d = i % 2 ? star_in_ring(2000) : new_binaries(CUBE, EQUAL, 2000, 1, 1e-6, 1e-4);
    d.p = with_features(d.p, features[i / 2]);
    d.p.length *= i % 2 ? 0.1 : 1e-3;
    check_tolerances(&d, 2);
    check_dominated(&d, (options){.tolerance = 1e-4, .leaf_size = 16, .method = FARSUM_TREECODE});
  }
}

static void dominant_dipoles(void) {
  for (int star = 0; star < 2; star++) {
    describe("%s", star ? "star" : "binaries");
    dominated d = star ? star_in_ring(2000) : new_binaries(CUBE, EQUAL, 2000, 1, 1e-6, 1e-4);
    d.p = with_features(d.p, DIPOLES_ALONE);
    if (star) scale_values(3, *d.p.dipole, 1e12);
    check_tolerances(&d, 2);
  }
}

/* Every target is beside a dipole, as in a quadrature near a surface. Some are beside two, and not dominated.
 */
/* Every target is close to a source, and some to two that coincide. */
static void targets_beside_sources(void) {
  enum { SIZE = 4000, TWINS_EVERY = 16 };
  for (int dipoles = 0; dipoles < 2; dipoles++) {
    describe("dipoles %d", dipoles);
    dominated d = new_binaries(CUBE, dipoles ? EQUAL : SIGNED, SIZE, 1, 1e-4, 1.1e-4);
    if (dipoles) d.p = with_features(d.p, DIPOLES_ALONE | WITH_HESSIAN);
    d.p.active = scratch(SIZE / 2 * sizeof *d.p.active);
    for (int64_t i = 1; i < SIZE; i += 2) {
      d.p.active[d.p.n_active++] = i;
      scale_values(dipoles ? 3 : 1, dipoles ? d.p.dipole[i] : &d.p.charge[i], 0);
      if (i % TWINS_EVERY != 3) continue;
      for (int k = 0; k < 3; k++)
        d.p.source[i - 1][k] = d.p.source[i - 3][k], d.p.source[i][k] = d.p.source[i - 2][k];
      for (int64_t j = i - 3; j <= i; j++) d.master[j] = -1;
    }
    check_dominated(&d, (options){.tolerance = dipoles ? 1e-4 : 1e-5, .leaf_size = 64});
  }
}

static void dominant_terms_in_a_cell(void) {
  for (int i = 0; i < 4; i++) {
    describe("%s in the cell %s", i % 2 ? "star" : "binaries", cell_name(i / 2 ? FCC : CUBIC));
    dominated d = i % 2 ? new_ringed_stars(1, 1500, 1e-3, 1e-6) : some_binaries(1500);
    d.p = in_cell(d.p, i / 2 ? FCC : CUBIC, "xyz");
    check_tolerances(&d, 2);
  }
}

/* Each of a binary's members is also excluded from a third particle. */
static void dominant_terms_beside_exclusions(void) {
  dominated d = some_binaries(3000);
  allow_pairs(&d.p, 600);
  for (int64_t i = 0; i < 600; i++) {
    for (int k = 0; k < 3; k++) d.p.source[600 + i][k] = d.p.source[i][k] + (i % 2 ? 1e-3 : -1e-2);
    add_pair(&d.p, i, 600 + i, i % 3 ? 0 : 0.5);
  }
  check_tolerances(&d, 2);
}

static void each_vector_has_its_own_dominant_terms(void) {
  const options o = {.tolerance = 1e-4, .leaf_size = 32};
  dominated d = star_in_ring(2000);
  const problem both = with_vectors(d.p, 3);
  for (int64_t i = 0; i < both.sources; i++) both.charge[both.sources + i] = d.p.charge[i];
  const result r = solved_afresh(o, &both), of_star = result_of_vector(&both, &r, 1);
  check_each_vector(&both, &r, o.tolerance);
  check_rest(&d, &of_star, o.tolerance);
}

static void the_energy_and_verification_see_a_withdrawn_star(void) {
  const dominated d = star_in_ring(1500);
  const truth t = find_truth(&d.p);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-5, .leaf_size = 32});
  double energy = 0;
  CHECK_OK(plan, farsum_set_verify(plan, 100));
  solved(plan, &d.p);
  CHECK(reported(plan, FARSUM_REPORT_RECOMPUTED) == 0);
  CHECK_OK(plan, farsum_energy(plan, &energy));
  check_energy(&d.p, &t, energy, 1e-5);
}

/* Also after other charges, and after the points were set again. */
static void a_frozen_plan_keeps_the_rest(void) {
  const options o = {.tolerance = 1e-6, .leaf_size = 32};
  const dominated d = star_in_ring(3000);
  const problem other = with_new_charges(&d.p, SIGNED, 2);
  farsum_plan *plan = new_plan(o);
  solved(plan, &d.p);
  CHECK_OK(plan, farsum_set_frozen(plan, 1));
  evaluated(plan, &other);
  const result frozen = evaluated(plan, &d.p), moved = solved(plan, &d.p);
  check_rest(&d, &frozen, o.tolerance);
  check_rest(&d, &moved, o.tolerance);
}

/* A GPU looks for heavy sources before the near field only if its latest sum had any. */
static void the_search_for_heavy_sources_leaves_no_trace_in_the_bits(void) {
  const options o = {.tolerance = 1e-4, .leaf_size = 32};
  const dominated d = star_in_ring(3000);
  const problem lone = new_problem(PLUMMER, SIGNED, 3000, 1), plain = with_new_charges(&d.p, EQUAL, 2);
  const problem *sequence[] = {&d.p, &d.p, &plain, &plain, &d.p, &lone, &lone, &d.p};
  farsum_plan *plan = new_plan(o);
  for (int i = 0; i < COUNT(sequence); i++) {
    describe("sum %d", i);
    const result later = solved(plan, sequence[i]), first = solved_afresh(o, sequence[i]);
    CHECK(same_bits(&later, &first));
  }
}

const test dominant_tests[] = {
    TEST(a_few_binaries_and_a_small_ring, QUICK),
    TEST(dipoles_of_very_unequal_strengths, 0),
    TEST(binaries_hard_and_soft, 0),
    TEST(a_dominant_term_from_a_light_or_softened_partner, 0),
    TEST(the_direct_sum_keeps_the_rest, 0),
    TEST(a_ring_keeps_its_own_gravity, 0),
    TEST(a_star_in_a_pile, 0),
    TEST(several_stars_with_rings, 0),
    TEST(two_black_holes_feel_the_stars, 0),
    TEST(dominant_terms_with_every_feature, 0),
    TEST(dominant_dipoles, 0),
    TEST(targets_beside_sources, 0),
    TEST(dominant_terms_in_a_cell, 0),
    TEST(dominant_terms_beside_exclusions, 0),
    TEST(each_vector_has_its_own_dominant_terms, 0),
    TEST(the_energy_and_verification_see_a_withdrawn_star, 0),
    TEST(a_frozen_plan_keeps_the_rest, 0),
    TEST(the_search_for_heavy_sources_leaves_no_trace_in_the_bits, 0),
    {0},
};
