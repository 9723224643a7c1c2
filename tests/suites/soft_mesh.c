/* The meshes that take softening's pairs where a length spans many particles. */
#include "math/lattice.h"
#include "support/cells.h"
#include "support/dominated.h"
#include "support/molecules.h"

enum { SOURCES = 40000 };

static problem dense(geometry shape, charge_law law, farsum_softening kernel, double length) {
  problem p = new_problem(shape, law, SOURCES, 1);
  p.kernel = kernel;
  p.length = length;
  return p;
}

static double pairs_of(farsum_plan *plan) {
  return reported(plan, FARSUM_REPORT_P2P_PAIRS) + reported(plan, FARSUM_REPORT_SOFTENING_PAIRS);
}

/* Checks the contract, and returns the work as a share of a direct sum's. */
static double checked_share(const problem *p, double tolerance, int variant) {
  const int mark = ownership_mark();
  farsum_plan *plan = new_plan((options){.tolerance = tolerance, .kernel_downgrade = variant});
  const result r = solved(plan, p);
  const truth t = find_truth(p);
  check_contract(&t, &r, tolerance);
  const double share = pairs_of(plan) / ((double)p->sources * (double)p->targets);
  note("share %.3f", share);
  release_since(mark);
  return share;
}

static void a_dense_core_in_every_variant(void) {
  for (int variant = 0; variant < kernel_variants(); variant++) {
    describe("variant %d", variant);
    const problem p = dense(CUBE, variant ? EQUAL : SIGNED, variant % 2, 0.15);
    CHECK_AT_MOST(checked_share(&p, 1e-3, variant), 0.15);
  }
}

static void gaussians_of_one_width(void) {
  const problem p = dense(CUBE, EQUAL, FARSUM_GAUSSIAN, 0.1);
  CHECK_AT_MOST(checked_share(&p, 1e-3, 0), 0.15);
}

static void the_work_is_linear(void) {
  for (farsum_softening kernel = FARSUM_SPLINE; kernel <= FARSUM_PLUMMER; kernel++) {
    double pairs[2];
    for (int i = 0; i < 2; i++) {
      problem p = new_problem(CUBE, EQUAL, (int64_t)SOURCES << 2 * i, 1);
      p.kernel = kernel, p.length = 0.15;
      pairs[i] = checked_share(&p, 1e-4, 0) * fs_square((double)p.sources);
    }
    CHECK_AT_MOST(pairs[1], 4 * pairs[0]);
  }
}

static void the_tail_of_plummers_law(void) {
  problem p = new_problem(CUBE, EQUAL, (int64_t)4 * SOURCES, 1);
  p.kernel = FARSUM_PLUMMER, p.length = 0.02;
  CHECK_AT_MOST(checked_share(&p, 1e-6, 0), 0.15);
}

static void species_with_their_own_lengths(void) {
  static const double length[] = {0.2, 0.08, 0.12, 0.1};
  for (int species = 2; species <= COUNT(length); species++) {
    describe("%d species", species);
    problem p = new_problem(CUBE, EQUAL, (int64_t)3 * SOURCES, 1);
    p.kernel = species % 2;
    p.source_length = scratch(p.sources * sizeof *p.source_length);
    for (int i = 0; i < p.sources; i++) p.source_length[i] = length[i % species];
    CHECK_AT_MOST(checked_share(&p, 1e-3, 0), 0.25);
  }
}

static void targets_subsets_exclusions_and_cells(void) {
  const problem plain = dense(CUBE, EQUAL, FARSUM_SPLINE, 0.15);
  problem p[] = {plain, with_features(plain, WITH_SUBSET), with_exclusions(plain, 1),
                 charged_in_cell(plain, CUBIC, "xyz")};
  add_targets(&p[0], SPHERE, SOURCES, 2);
  for (int i = 0; i < COUNT(p); i++) {
    describe("problem %d", i);
    CHECK_AT_MOST(checked_share(&p[i], 1e-3, 0), p[i].cell ? 1 : 0.15);
  }
}

static void more_lengths_than_species(void) {
  problem p = new_problem(CUBE, EQUAL, (int64_t)3 * SOURCES, 1);
  p.source_length = draw_lengths(p.sources, 0.2, 0.3, 1);
  for (p.kernel = FARSUM_SPLINE; p.kernel <= FARSUM_PLUMMER; p.kernel++) {
    describe("law %d", p.kernel);
    CHECK_AT_MOST(checked_share(&p, 1e-3, 0), 0.1);
  }
}

/* As adaptive softening makes them: those in the core are all at their floor. */
static void lengths_that_follow_the_spacing(void) {
  for (farsum_softening kernel = FARSUM_SPLINE; kernel <= FARSUM_PLUMMER; kernel++) {
    describe("law %d", kernel);
    problem p = new_problem(PLUMMER, EQUAL, (int64_t)2 * SOURCES, 1);
    p.kernel = kernel, p.length = kernel ? 0.1 : 0.3;
    const double of_floor = checked_share(&p, 1e-3, 0);
    p.source_length = scratch(p.sources * sizeof *p.source_length);
    for (int i = 0; i < p.sources; i++)
      p.source_length[i] = p.length * fmax(0.1 * pow(1 + fs_dot(p.source[i], p.source[i]), 5.0 / 6), 1);
    CHECK_AT_MOST(checked_share(&p, 1e-3, 0), 3 * of_floor);
  }
}

/* The levels have unlike species, and the finer ones end in an earlier turn. Some particles are points. */
static void lengths_that_grow_outwards(void) {
  for (int i = 0; i < 4; i++) {
    describe("case %d", i);
    problem p = new_problem(PLUMMER, i == 3 ? SIGNED : EQUAL, (int64_t)2 * SOURCES, 1);
    p.kernel = i % 2, p.source_length = scratch(p.sources * sizeof *p.source_length);
    for (int j = 0; j < p.sources; j++)
      p.source_length[j] =
          i / 2 && j % 5 == 0 ? 0 : (p.kernel ? 0.1 : 0.4) * sqrt(0.2 + fs_length(p.source[j]));
    CHECK_AT_MOST(checked_share(&p, i == 1 ? 1e-4 : 2e-3, 0), 0.7);
  }
}

/* More octaves lie between it and the others than there are knots. */
static void one_enormous_length(void) {
  for (int i = 0; i < 2; i++) {
    describe("law %d", i);
    problem p = new_problem(CUBE, EQUAL, SOURCES / 2, 1);
    p.kernel = i, p.source_length = draw_lengths(p.sources, 0.15, 0.45, 1);
    p.source_length[7] = 1e30, p.source_length[8] = 0, p.source[7][0] = p.source[7][1] = p.source[7][2] = 50;
    (void)checked_share(&p, 1e-3, 0);
  }
}

static void targets_with_longer_lengths_than_their_sources(void) {
  problem p = dense(CUBE, EQUAL, FARSUM_SPLINE, 0);
  add_targets(&p, CUBE, SOURCES, 2);
  p.source_length = draw_lengths(p.sources, 1e-3, 2e-3, 1),
  p.target_length = draw_lengths(p.targets, 0.1, 0.3, 2);
  CHECK_AT_MOST(checked_share(&p, 1e-3, 0), 0.4);
  describe("a subset that leaves most cells without a target");
  p.n_active = 0, p.active = scratch(p.targets * sizeof *p.active);
  for (int64_t i = 0; i < p.targets; i++)
    if (p.target[i][0] < 0.2) p.active[p.n_active++] = i;
  (void)checked_share(&p, 1e-3, 0);
}

/* These take several layers, and more species than one turn holds. */
static void continuous_lengths_at_tight_tolerances(void) {
  for (int i = 0; i < 2; i++) {
    describe("case %d", i);
    problem p = dense(CUBE, i ? SIGNED : EQUAL, i, 0);
    p.source_length = draw_lengths(p.sources, 1.5, 2, 1);
    CHECK_AT_MOST(checked_share(&p, i ? 3e-4 : 1e-5, 0), 0.7);
  }
}

/* A sample misses the two that only one particle has. */
static void twenty_lengths_are_all_species(void) {
  problem p = dense(CUBE, SIGNED, FARSUM_SPLINE, 0);
  p.source_length = draw_lengths(p.sources, 1.5, 2, 1);
  for (int i = 20; i < p.sources; i++) p.source_length[i] = p.source_length[i % 18];
  CHECK_AT_MOST(checked_share(&p, 1e-5, 0), 0.5);
}

static void a_system_within_one_length(void) {
  for (farsum_softening kernel = FARSUM_SPLINE; kernel <= FARSUM_PLUMMER; kernel++) {
    problem p = new_problem(CUBE, EQUAL, SOURCES / 4, 1);
    p.kernel = kernel, p.length = kernel ? 100 : 3;
    CHECK_AT_MOST(checked_share(&p, 1e-5, 0), 0.5);
  }
}

static void dipoles_and_hessians(void) {
  static const int forms[] = {WITH_HESSIAN, DIPOLES_ALONE, WITH_DIPOLES | WITH_HESSIAN};
  for (int i = 0; i < COUNT(forms); i++) {
    describe("features %d", forms[i]);
    const problem p = with_features(dense(CUBE, EQUAL, i % 2, 0.25), forms[i]);
    CHECK_AT_MOST(checked_share(&p, 1e-3, 0), 0.25);
  }
}

static void a_fixed_order(void) {
  const problem p = dense(CUBE, EQUAL, FARSUM_SPLINE, 0.15);
  farsum_plan *plan = new_plan((options){.order = 8});
  const result r = solved(plan, &p);
  const truth t = find_truth(&p);
  check_contract(&t, &r, 1e-3);
  CHECK_AT_MOST(pairs_of(plan), 0.15 * SOURCES * SOURCES);
}

/* Here an odd count of nodes errs just as the next count does, so their agreement means nothing. */
static void an_even_density_does_not_fool_the_check(void) {
  const problem p = charged_in_cell(dense(CUBE, EQUAL, FARSUM_SPLINE, 0.15), CUBIC, "xyz");
  const result r = solved_afresh((options){.tolerance = 1e-3, .leaf_size = 60}, &p);
  const truth t = find_truth(&p);
  check_contract(&t, &r, 1e-3);
}

/* Within a clump far smaller than the length the forces all but vanish, and the meshes' errors do not. */
static problem clump_among_tracers(farsum_softening kernel, int64_t sources) {
  problem p = new_problem(CUBE, EQUAL, sources, 1);
  p.kernel = kernel, p.length = 0.2;
  for (int i = 100; i < sources; i++)
    for (int k = 0; k < 3; k++) p.source[i][k] = 0.4 + 1e-7 * p.source[i][k];
  for (int i = 0; i < 100; i++) p.charge[i] = 0;
  return p;
}

static void forces_that_no_mesh_resolves(void) {
  for (int variant = 0; variant < kernel_variants(); variant++) {
    describe("variant %d", variant);
    const problem p = clump_among_tracers(variant % 2, variant ? SOURCES / 8 : SOURCES / 3);
    CHECK_AT_MOST(checked_share(&p, 1e-4, variant), 3);
  }
}

/* Its targets' pairs replace both what a few species gave them and what more have added. */
static void a_clump_with_continuous_lengths(void) {
  problem p = clump_among_tracers(FARSUM_SPLINE, SOURCES / 2);
  p.source_length = draw_lengths(p.sources, 0.19, 0.21, 1);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-3});
  const result r = solved(plan, &p);
  const truth t = find_truth(&p);
  check_contract(&t, &r, 1e-3);
  CHECK_AT_MOST(reported(plan, FARSUM_REPORT_P2P_PAIRS), 0.1 * fs_square((double)p.sources));
}

/* The meshes hold dipoles and Hessians no better there. A frozen plan gives the same targets their pairs. */
static void a_frozen_plan_keeps_its_pairs(void) {
  for (int full = 0; full < 2; full++) {
    describe("full %d", full);
    problem p =
        with_features(clump_among_tracers(FARSUM_SPLINE, SOURCES / 8), full * (WITH_HESSIAN | WITH_DIPOLES));
    if (full) scale_values(3 * p.sources, p.dipole[0], 1e-7);
    farsum_plan *plan = new_plan((options){.tolerance = 1e-4, .leaf_size = 100});
    CHECK_OK(plan, farsum_set_frozen(plan, 1));
    const result r = solved(plan, &p);
    const truth t = find_truth(&p);
    check_contract(&t, &r, 1e-4);
  }
}

/* The others' forces must survive beside it. */
static void a_heavy_source_in_the_core(void) {
  problem p = dense(CUBE, EQUAL, FARSUM_SPLINE, 0.15), alone = with_new_charges(&p, EQUAL, 1);
  p.sources = p.targets = alone.sources = alone.targets = SOURCES / 2;
  for (int i = 0; i < p.sources; i++) p.charge[i] = i ? 1 : 0, alone.charge[i] = i ? 0 : 1e9;
  const truth rest = find_truth(&p);
  const result term = solved_afresh((options){.tolerance = 1e-12, .method = FARSUM_DIRECT}, &alone);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-3});
  (void)solved(plan, &p);
  const double near_pairs = reported(plan, FARSUM_REPORT_P2P_PAIRS);
  p.charge[0] = alone.charge[0];
  const result r = evaluated(plan, &p);
  CHECK_AT_MOST(reported(plan, FARSUM_REPORT_P2P_PAIRS), near_pairs);
  for (int i = 0; i < p.sources; i++) {
    r.potential[i] -= term.potential[i];
    for (int k = 0; k < 3; k++) r.gradient[i][k] -= term.gradient[i][k];
  }
  check_contract(&rest, &r, 10 * 1e-3);
}

static void a_close_pair_of_black_holes_in_the_core(void) {
  for (int i = 0; i < 4; i++) {
    describe("kernel %d, excluded %d", i % 2, i / 2);
    dominated d = new_black_holes(CUBE, SOURCES / 2, 2e8, 1);
    d.p.kernel = i % 2, d.p.length = 0.15;
    for (int k = 0; k < 3; k++) d.p.source[1][k] = d.p.source[0][k] + 3e-4;
    if (i / 2) allow_pairs(&d.p, 1), add_pair(&d.p, 0, 1, 0), d.master[0] = d.master[1] = -1;
    farsum_plan *plan = new_plan((options){.tolerance = 1e-4});
    const result r = solved(plan, &d.p);
    check_rest(&d, &r, 1e-4);
    if (i / 2) continue;
    const double near_pairs = reported(plan, FARSUM_REPORT_P2P_PAIRS);
    d.p.charge[0] = d.p.charge[1] = d.p.charge[2];
    (void)evaluated(plan, &d.p);
    CHECK_AT_MOST(near_pairs, reported(plan, FARSUM_REPORT_P2P_PAIRS));
  }
}

static double share_among_tracers(int seed, double length) {
  describe("seed %d", seed);
  problem p = new_problem(PLUMMER, EQUAL, SOURCES / 2, seed);
  p.length = length;
  for (int64_t i = 3; i < p.sources; i++) p.charge[i] = 0;
  return checked_share(&p, 1e-4, 0);
}

/* A cell shows the search for heavy sources only its strongest. */
static void bodies_that_share_a_cell_need_no_direct_sum(void) {
  for (int seed = 4; seed <= 12; seed += 4) CHECK_AT_MOST(share_among_tracers(seed, 0.05), 0.9);
}

static void three_bodies_among_tracers(void) {
  static const int seed[] = {0, 1, 2, 3, 21};
  for (int i = 0; i < COUNT(seed); i++) CHECK_AT_MOST(share_among_tracers(seed[i], 0.5), 0.9);
}

static void check_frozen(problem first, int leaf_size, double share) {
  const problem second = with_new_charges(&first, SIGNED, 2), both = with_new_charges(&first, EQUAL, 3);
  for (int i = 0; i < first.sources; i++) both.charge[i] = first.charge[i] + second.charge[i];
  farsum_plan *plan = new_plan((options){.tolerance = 1e-3, .leaf_size = leaf_size});
  CHECK_OK(plan, farsum_set_frozen(plan, 1));
  const result r[3] = {solved(plan, &first), evaluated(plan, &second), evaluated(plan, &both)};
  CHECK_AT_MOST(pairs_of(plan), share * fs_square((double)first.sources));
  const truth one = find_truth(&first), other = find_truth(&second);
  check_contract(&one, &r[0], 1e-3);
  check_contract(&other, &r[1], 1e-3);
  double off = 0, size = 0;
  for (int i = 0; i < first.sources; i++) {
    off += fabs(r[2].gradient[i][0] - r[0].gradient[i][0] - r[1].gradient[i][0]);
    size += fabs(r[0].gradient[i][0]) + fabs(r[1].gradient[i][0]);
  }
  CHECK_AT_MOST(off / size, 1e-13);
}

static void a_frozen_plan_stays_linear(void) {
  check_frozen(dense(CUBE, EQUAL, FARSUM_SPLINE, 0.15), 0, 0.1);
}

static void a_frozen_plan_with_continuous_lengths(void) {
  problem p = dense(CUBE, EQUAL, FARSUM_SPLINE, 0);
  p.source_length = draw_lengths(p.sources, 1.5, 2, 1);
  check_frozen(p, 0, 0.5);
}

/* Half of the targets have a length of many leaves. */
static void a_frozen_plan_with_unequal_lengths(void) {
  problem p = new_problem(CUBE, EQUAL, SOURCES / 4, 1);
  p.source_length = scratch(p.sources * sizeof *p.source_length);
  for (int i = 0; i < p.sources; i++) p.source_length[i] = i % 2 ? 0.01 : 0.15;
  check_frozen(p, 32, 0.9);
}

/* A frozen plan's own tasks are slow, but the meshes that would replace them here are too coarse. */
static void a_frozen_plan_links_only_what_was_checked(void) {
  generator random = {1};
  problem p = new_problem(CUBE, SIGNED, 12000, 1);
  p.kernel = FARSUM_PLUMMER, p.source_length = scratch(p.sources * sizeof *p.source_length);
  for (int i = 0; i < p.sources; i++) {
    for (int k = 0; k < 3; k++) {
      const double size = (k < 2 ? 0.3 : 0.01) * sqrt(-2 * log(uniform(&random, 1e-9, 1)));
      p.source[i][k] = size * cos(uniform(&random, 0, 2 * PI));
    }
    p.source_length[i] = i % 2 ? 0.77 : 0.154;
  }
  farsum_plan *plan = new_plan((options){.tolerance = 1e-6});
  CHECK_OK(plan, farsum_set_frozen(plan, 1));
  const result r = solved(plan, &p);
  const truth t = find_truth(&p);
  check_contract(&t, &r, 1e-6);
}

/* A few targets need the pairs that the sum before took out of P2P's lists. */
static void a_sum_without_meshes_follows_one_with(void) {
  problem p = dense(CUBE, EQUAL, FARSUM_SPLINE, 0.15);
  const options o = {.tolerance = 1e-3};
  farsum_plan *plan = new_plan(o);
  (void)solved(plan, &p);
  int64_t few[] = {1, 10, 100, 1000, 10000};
  p.hessian = true, p.active = few, p.n_active = COUNT(few);
  const result r = evaluated(plan, &p);
  const truth t = find_truth(&p);
  check_contract(&t, &r, o.tolerance);
}

static void the_same_bits_at_any_thread_count(void) {
  const problem p = dense(CUBE, SIGNED, FARSUM_SPLINE, 0.1);
  const result one = solved_afresh((options){.tolerance = 1e-3, .threads = 1}, &p);
  const result three = solved_afresh((options){.tolerance = 1e-3, .threads = 3}, &p);
  CHECK(same_bits(&one, &three));
}

const test soft_mesh_tests[] = {
    TEST(a_dense_core_in_every_variant, QUICK),
    TEST(gaussians_of_one_width, 0),
    TEST(the_work_is_linear, 0),
    TEST(the_tail_of_plummers_law, 0),
    TEST(species_with_their_own_lengths, 0),
    TEST(targets_subsets_exclusions_and_cells, 0),
    TEST(more_lengths_than_species, 0),
    TEST(lengths_that_follow_the_spacing, 0),
    TEST(lengths_that_grow_outwards, 0),
    TEST(one_enormous_length, 0),
    TEST(targets_with_longer_lengths_than_their_sources, 0),
    TEST(continuous_lengths_at_tight_tolerances, 0),
    TEST(twenty_lengths_are_all_species, 0),
    TEST(a_system_within_one_length, 0),
    TEST(dipoles_and_hessians, 0),
    TEST(a_fixed_order, 0),
    TEST(an_even_density_does_not_fool_the_check, 0),
    TEST(forces_that_no_mesh_resolves, 0),
    TEST(a_clump_with_continuous_lengths, 0),
    TEST(a_frozen_plan_keeps_its_pairs, 0),
    TEST(a_heavy_source_in_the_core, 0),
    TEST(a_close_pair_of_black_holes_in_the_core, 0),
    TEST(bodies_that_share_a_cell_need_no_direct_sum, 0),
    TEST(three_bodies_among_tracers, 0),
    TEST(a_frozen_plan_stays_linear, 0),
    TEST(a_frozen_plan_with_continuous_lengths, 0),
    TEST(a_frozen_plan_with_unequal_lengths, 0),
    TEST(a_frozen_plan_links_only_what_was_checked, 0),
    TEST(a_sum_without_meshes_follows_one_with, 0),
    TEST(the_same_bits_at_any_thread_count, 0),
    {0},
};
