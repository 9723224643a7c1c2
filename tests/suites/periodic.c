/* The error contract for charges in cells, slabs and wires. */
#include "control/grades.h"
#include "support/cells.h"
#include "support/dominated.h"
#include "support/molecules.h"

#include <string.h>

static const char *const each_rank[] = {"xyz", "xy", "z"};

static void check_at_tolerance(const problem *p, double tolerance, int leaf_size) {
  const int mark = ownership_mark();
  const truth t = find_truth(p);
  check_solution((options){.tolerance = tolerance, .leaf_size = leaf_size}, p, &t);
  release_since(mark);
}

static void a_small_cell_slab_and_wire(void) {
  for (int d = 0; d < COUNT(each_rank); d++) {
    describe("periodic in %s", each_rank[d]);
    const problem p = in_cell(new_problem(CUBE, SIGNED, 200, 1), d ? CUBIC : TRICLINIC, each_rank[d]);
    check_at_tolerance(&p, 1e-3, 8);
  }
}

/* The charges in three directions do not add up to zero. */
static void every_cell_in_every_rank(void) {
  static const char *const directions[3][3] = {{"xyz", "xyz", "xyz"}, {"xy", "yz", "xz"}, {"x", "y", "z"}};
  for (cell_shape shape = 0; shape < CELL_SHAPES; shape++)
    for (int d = 0; d < 3; d++) {
      const char *periodic = directions[d][shape % 3];
      describe("%s cell, periodic in %s", cell_name(shape), periodic);
      const problem p = in_cell(new_problem(CUBE, SIGNED, 250, shape), shape, periodic);
      const truth t = find_truth(&p);
      check_solution((options){.tolerance = 1e-3, .leaf_size = d ? 8 : 32}, &p, &t);
      check_solution((options){.tolerance = 1e-6, .leaf_size = d || shape == TRICLINIC ? 32 : 0}, &p, &t);
    }
}

static void fine_tolerances_in_a_cell(void) {
  for (int d = 0; d < COUNT(each_rank); d++) {
    describe("periodic in %s", each_rank[d]);
    const problem p = in_cell(new_problem(CUBE, SIGNED, 300, 1), TRICLINIC, each_rank[d]);
    check_at_tolerance(&p, 1e-9, 64);
  }
  describe("equal masses");
  const problem masses = in_cell(new_problem(CUBE, EQUAL, 200, 1), CUBIC, "xyz");
  check_at_tolerance(&masses, 1e-12, 0);
}

static void madelung_constants_to_eleven_digits(void) {
  for (crystal kind = 0; kind < CRYSTALS; kind++) {
    describe("%s", crystal_name(kind));
    const problem p = new_crystal(kind, 1);
    const result r = solved_afresh((options){.tolerance = 1e-12}, &p);
    CHECK_AT_MOST(madelung_error(kind, &p, &r), 2e-12);
  }
}

/* Their ions lie on the cell's faces and corners, and feel no force. */
static void crystals_of_many_cells(void) {
  static const int repeats[CRYSTALS] = {6, 4, 16, 128, 8};
  for (crystal kind = 0; kind < CRYSTALS; kind++) {
    describe("%s", crystal_name(kind));
    const problem p = new_crystal(kind, repeats[kind]);
    check_at_tolerance(&p, kind % 2 ? 1e-6 : 1e-3, 32);
  }
}

static void a_few_particles_in_a_cell(void) {
  static const int counts[] = {0, 1, 2, 3, 9};
  for (int d = 0; d < COUNT(each_rank); d++)
    for (int i = 0; i < COUNT(counts); i++) {
      describe("%d particles, periodic in %s", counts[i], each_rank[d]);
      const problem p = in_cell(new_problem(CUBE, SIGNED, counts[i], 1), i % 2 ? CUBIC : BCC, each_rank[d]);
      check_at_tolerance(&p, 1e-5, 0);
    }
}

static void large_systems_in_a_cell(void) {
  static const struct {
    cell_shape shape;
    const char *periodic;
    charge_law law;
    int64_t count;
    double tolerance;
  } cases[] = {{CUBIC, "xyz", EQUAL, 100000, 1e-4},
               {TRICLINIC, "xyz", SIGNED, 20000, 1e-6},
               {NEEDLE, "xyz", ALTERNATING, 20000, 1e-3},
               {FCC, "xy", SIGNED, 20000, 1e-4},
               {NEEDLE, "y", SIGNED, 20000, 1e-4}};
  for (int i = 0; i < COUNT(cases); i++) {
    describe("%s cell, periodic in %s", cell_name(cases[i].shape), cases[i].periodic);
    const int mark = ownership_mark();
    const problem p =
        in_cell(new_problem(CUBE, cases[i].law, cases[i].count, 1), cases[i].shape, cases[i].periodic);
    const truth t = find_truth(&p);
    farsum_plan *plan = checked_plan((options){.tolerance = cases[i].tolerance}, &p, &t);
    CHECK(reported(plan, FARSUM_REPORT_M2L_PAIRS) > 0);
    release_since(mark);
  }
}

/* Those around the origin are cut into eight by the cell's corner. */
static void uneven_systems_in_a_cell(void) {
  static const struct {
    geometry shape;
    charge_law law;
    double size;
  } cases[] = {{PLUMMER, EQUAL, 0.01}, {NESTED, SIGNED, 0.4},    {DISC, FIRST_HEAVY, 0.3},
               {CLUMPS, FEW_HEAVY, 1}, {BINARIES, SIGNED, 1},    {DUPLICATES, EQUAL, 1},
               {LINE, ALTERNATING, 1}, {CUBE, FIRST_TENTH, 1e-6}};
  for (int i = 0; i < 2 * COUNT(cases); i++) {
    describe("%s, %s charges, case %d", geometry_name(cases[i / 2].shape), charge_law_name(cases[i / 2].law),
             i);
    problem p = new_problem(cases[i / 2].shape, cases[i / 2].law, 300, 1);
    move_points(p.sources, p.source, cases[i / 2].size, 0);
    p = in_cell(p, i % 2 ? LEFT_HANDED : CUBIC, "xyz");
    check_at_tolerance(&p, i % 4 == 0 || i % 4 == 3 ? 1e-3 : 1e-6, 16);
  }
}

/* Thickness is in periods. */
static void flat_and_thick_slabs_and_wires(void) {
  static const double thickness[] = {0, 1e-6, 0.05, 30};
  for (int i = 0; i < 2 * COUNT(thickness); i++) {
    describe("%s, %g thick", i % 2 ? "wire" : "slab", thickness[i / 2]);
    problem p = new_problem(CUBE, SIGNED, 250, 1);
    for (int64_t j = 0; j < p.sources; j++)
      for (int k = 2 - i % 2; k < 3; k++) p.source[j][k] = 3 + thickness[i / 2] * p.source[j][k];
    p = in_cell(p, CUBIC, i % 2 ? "x" : "xy");
    check_at_tolerance(&p, 1e-5, 16);
  }
}

/* Its two plates have opposite charges, so the field between them is as large as it can be. */
static void a_capacitor(void) {
  problem p = new_problem(CUBE, ALTERNATING, 300, 1);
  for (int64_t i = 0; i < p.sources; i++) p.source[i][2] = 2 * p.charge[i];
  p = in_cell(p, TRICLINIC, "xy");
  check_at_tolerance(&p, 1e-6, 16);
}

static void positions_outside_the_cell(void) {
  for (int i = 0; i < 2 * COUNT(each_rank); i++) {
    const int cells_away = i % 2 ? 1000000 : 2;
    describe("periodic in %s, up to %d cells away", each_rank[i / 2], cells_away);
    const problem p = in_cell(new_problem(CUBE, SIGNED, 200, 1), TRICLINIC, each_rank[i / 2]);
    unwrap(&p, cells_away, 2);
    check_at_tolerance(&p, 1e-6, 16);
  }
}

static void a_close_pair_across_the_boundary(void) {
  static const cell_shape shapes[] = {CUBIC, TRICLINIC, UNREDUCED};
  for (int i = 0; i < COUNT(shapes); i++) {
    describe("%s cell", cell_name(shapes[i]));
    const double apart = 1e-13;
    problem p = new_problem(CUBE, SIGNED, 200, 1);
    memcpy(p.source, (double[2][3]){{0.3, 0.3 * apart, 0.4}, {0.3, 1 - 0.7 * apart, 0.4}},
           sizeof(double[2][3]));
    p = in_cell(p, shapes[i], "xyz");
    check_at_tolerance(&p, 1e-6, 16);
  }
}

/* Each pair's ends are given in different cells, so that wrapping rounds them differently. */
static void close_pairs_given_cells_apart(void) {
  static const int features[] = {0, WITH_DIPOLES | WITH_HESSIAN, WITH_SUBSET};
  for (int i = 0; i < 2 * COUNT(features); i++) {
    describe("case %d", i);
    dominated d = new_binaries(CUBE, SIGNED, 200, 0.5, i % 2 ? 1e-15 : 1e-7, i % 2 ? 1e-8 : 1e-4);
    d.p = in_cell(with_features(d.p, features[i / 2]), i % 2 ? UNREDUCED : TRICLINIC, each_rank[i % 3]);
    unwrap(&d.p, 2, 2);
    const options o = {
        .tolerance = i % 2 ? 1e-3 : 1e-6, .leaf_size = 16, .method = i == 2 ? FARSUM_DIRECT : FARSUM_FMM};
    farsum_plan *plan = new_plan(o);
    CHECK_OK(plan, farsum_set_verify(plan, 50));
    const result r = solved(plan, &d.p);
    check_rest(&d, &r, o.tolerance);
    CHECK(reported(plan, FARSUM_REPORT_RECOMPUTED) == 0);
  }
}

/* All its pairs are close, whether they are scaled or end at separate targets. */
static void a_tiny_cluster_given_in_many_cells(void) {
  for (int separate = 0; separate < 2; separate++) {
    describe("separate targets %d", separate);
    problem p = new_problem(CUBE, SIGNED, 200, 1);
    if (separate) add_targets(&p, CUBE, 100, 2), move_points(p.targets, p.target, 1e-11, 1.3);
    if (!separate) p = with_exclusions(p, 1);
    move_points(p.sources, p.source, 1e-11, 1.3);
    p = in_cell(p, TRICLINIC, "xy");
    unwrap(&p, 1, 2);
    check_at_tolerance(&p, 1e-6, 16);
  }
}

/* The star's pull is 1e12 times the ring's own, so that its rounding matters from much further away. */
static void a_ring_around_a_star_in_another_cell(void) {
  dominated d = new_ringed_stars(1, 400, 1e-3, 1e-12);
  d.p = in_cell(d.p, TRICLINIC, "z");
  unwrap(&d.p, 1, 2);
  const result r = solved_afresh((options){.tolerance = 1e-4, .leaf_size = 8}, &d.p);
  check_rest(&d, &r, 1e-4);
}

static void a_cell_in_any_units(void) {
  static const double units[][2] = {{3e24, 2e43}, {1e-10, 1.6e-19}};
  for (int i = 0; i < COUNT(units) * COUNT(each_rank); i++) {
    describe("lengths x %g, periodic in %s", units[i % 2][0], each_rank[i / 2]);
    problem p = in_cell(new_problem(CUBE, SIGNED, 150, 1), TRICLINIC, each_rank[i / 2]);
    change_units(&p, units[i % 2][0], units[i % 2][1]);
    check_at_tolerance(&p, 1e-4, 8);
  }
}

/* One ion, a salt with one ion more, and charges of one sign. */
static void charged_slabs_and_wires(void) {
  static const struct {
    cell_shape shape;
    charge_law law;
    int64_t count;
    double tolerance;
  } cases[] = {{TRICLINIC, EQUAL, 1, 1e-12}, {CUBIC, ALTERNATING, 201, 1e-8}, {FCC, EQUAL, 200, 1e-12},
               {NEEDLE, EQUAL, 250, 1e-6},   {PANCAKE, FEW_HEAVY, 250, 1e-4}, {CUBIC, EQUAL, 1000, 1e-3}};
  for (int i = 0; i < 2 * COUNT(cases); i++) {
    describe("%s cell, periodic in %s, case %d", cell_name(cases[i / 2].shape), each_rank[1 + i % 2], i / 2);
    const problem open = new_problem(CUBE, cases[i / 2].law, cases[i / 2].count, 1);
    const problem p = charged_in_cell(open, cases[i / 2].shape, each_rank[1 + i % 2]);
    check_at_tolerance(&p, cases[i / 2].tolerance, cases[i / 2].tolerance < 1e-6 ? 0 : 32);
  }
}

/* All its charges are at one height in their boxes, and so their proxies err alike. */
static void a_flat_sheet_of_one_sign(void) {
  problem p = new_problem(CUBE, EQUAL, 10000, 1);
  for (int64_t i = 0; i < p.sources; i++) p.source[i][2] = 0;
  p.n_active = 100, p.active = scratch(p.n_active * sizeof *p.active);
  for (int64_t i = 0; i < p.n_active; i++) p.active[i] = i;
  p = charged_in_cell(p, CUBIC, "xy");
  check_at_tolerance(&p, 4e-12, 0);
}

/* The background takes away a potential that is thousands of times the result. */
static void a_potential_lost_to_rounding_is_refused(void) {
  problem p = new_problem(CUBE, EQUAL, 60000, 1);
  add_targets(&p, CUBE, 4, 2);
  p = in_cell(p, LEFT_HANDED, "xyz");
  farsum_plan *plan = new_plan((options){.tolerance = 1e-12, .method = FARSUM_DIRECT});
  const result r = blank_result_for(&p);
  job_arrays arrays;
  farsum_job job = job_for(&p, &r, &arrays);
  CHECK_OK(plan, set_points(plan, &p));
  CHECK(farsum_run(plan, &job) == FARSUM_ERROR_ACCURACY && is_blank(&r));
  job.potential = NULL;
  CHECK_OK(plan, farsum_run(plan, &job));
  const truth t = find_truth(&p);
  CHECK_AT_MOST(
      measure(&t, &(result){r.count, result_of_truth(&p, &t).potential, r.gradient, NULL}, 1e-12).gradient,
      1e-12);
}

static void rows_that_are_not_periodic_are_ignored(void) {
  const problem p = in_cell(new_problem(CUBE, SIGNED, 100, 1), TRICLINIC, "xz");
  const result with_zeros = solved_afresh(small_options(), &p);
  p.cell[1][0] = NAN, p.cell[1][2] = 1e300;
  const result with_rubbish = solved_afresh(small_options(), &p);
  CHECK(same_bits(&with_zeros, &with_rubbish));
}

static void null_flags_mean_all_and_no_flags_open_space(void) {
  const problem p = in_cell(new_problem(CUBE, SIGNED, 100, 1), TRICLINIC, "xyz");
  problem open = p;
  open.cell = NULL;
  const result periodic = solved_afresh(small_options(), &p), alone = solved_afresh(small_options(), &open);
  farsum_plan *plan = new_plan(small_options());
  for (int i = 0; i < 4; i++) {
    describe("call %d", i);
    CHECK_OK(plan, farsum_set_cell(plan, i == 3 ? NULL : *p.cell, i == 1 ? (int[3]){0} : NULL));
    const result r = solved(plan, &open);
    CHECK(same_bits(&r, i % 2 ? &alone : &periodic));
    CHECK((reported(plan, FARSUM_REPORT_IMAGES) > 0) == (i % 2 == 0));
  }
}

/* So few get ghosts many cells deep, whose potential the background has to cancel. */
static void a_few_masses_with_deep_ghosts(void) {
  static const double rows[3][3] = {{1.27, -0.04, 0.01}, {0.92, 3.69, 0.1}, {0.03, 0.21, 1.52}};
  for (uint64_t seed = 1; seed <= 2; seed++) {
    problem p = in_cell(new_problem(SPHERE, FIRST_TENTH, 77, seed), CUBIC, "xyz");
    memcpy(p.cell, rows, sizeof rows);
    check_at_tolerance(&p, 2.4e-5, 108);
  }
}

/* Grades are chosen by a sample of each leaf's targets. One that held only ghosts left a particle with the
 * coarsest grade, and the estimate had the sum repeated. */
static void a_lone_particle_among_ghosts_is_weighed(void) {
  enum { POINTS = 40 };
  double along[POINTS], charge[POINTS];
  for (int i = 0; i < POINTS; i++) along[i] = i, charge[i] = 1;
  fs_model model = {.arrays = {.tree = {.sources = POINTS,
                                        .targets = POINTS,
                                        .cell = &(fs_cell){0, POINTS, 0, POINTS},
                                        .child = (int32_t[]){FS_LEAF},
                                        .m2p.offset = (int64_t[]){0, 0},
                                        .source = {along, along, along},
                                        .target = {along, along, along}},
                               .charge = charge,
                               .results = (fs_result_double[POINTS]){{{0}, 0}}},
                    .judgement = FS_CHOOSE_BY_GUESS,
                    .sampling = true,
                    .ceiling = {1, 1},
                    .summary = &(fs_summary){.summed = POINTS, .largest = 1},
                    .surroundings = &(fs_surroundings){.largest = {1, 1}}};
  for (int particle = 0; particle < POINTS; particle++) {
    int32_t copies[POINTS] = {0};
    copies[particle] = 1;
    model.arrays.rows.copies = copies;
    CHECK(fs_weigh_leaf(&model, false, 0, 0, 1).weight.sum[FS_GRADIENT] == 1);
  }
}

/* At some of its places the charge stays in the tree, while its images are withdrawn. */
static void a_heavy_charge_feels_the_rest_of_its_wire(void) {
  enum { PLACES = 24 };
  const options o = {.tolerance = 1e-4};
  problem p = charged_in_cell(new_problem(CUBE, SIGNED, 2000, 1), CUBIC, "z");
  int64_t places[PLACES];
  for (int i = 0; i < PLACES; i++) places[i] = i, p.charge[i] = 0;
  p.active = places, p.n_active = PLACES;
  const truth all = find_truth(&p);
  p.active = NULL, p.n_active = 0;
  for (int heavy = 0; heavy < PLACES; heavy++) {
    describe("particle %d", heavy);
    p.charge[heavy] = 1e9;
    const result r = solved_afresh(o, &p);
    const truth own = {1, 0, &all.index[heavy], &all.exact[heavy]};
    CHECK_AT_MOST(measure(&own, &r, o.tolerance).gradient, o.tolerance);
    p.charge[heavy] = 0;
  }
}

/* Its own images give no gradient at its place. */
static void a_target_on_a_heavy_charge_feels_the_rest(void) {
  const options o = {.tolerance = 1e-4};
  for (int i = 0; i < 4; i++) {
    const bool frozen = i % 2, wire = i / 2;
    describe("frozen %d, wire %d", frozen, wire);
    problem p = charged_in_cell(new_problem(CUBE, SIGNED, 1000, 1), CUBIC, wire ? "z" : "xyz");
    add_targets(&p, CUBE, 1, 2);
    for (int k = 0; k < 3; k++) p.target[0][k] = p.source[0][k];
    p.kernel = FARSUM_SPLINE, p.length = 0.01, p.charge[0] = 0;
    const truth rest = find_truth(&p);
    p.charge[0] = 1e7;
    farsum_plan *plan = new_plan(o);
    CHECK_OK(plan, farsum_set_frozen(plan, frozen));
    const result r = solved(plan, &p);
    CHECK_AT_MOST(measure(&rest, &r, o.tolerance).gradient, o.tolerance);
  }
}

const test periodic_tests[] = {
    TEST(a_small_cell_slab_and_wire, QUICK),
    TEST(every_cell_in_every_rank, 0),
    TEST(fine_tolerances_in_a_cell, 0),
    TEST(madelung_constants_to_eleven_digits, 0),
    TEST(crystals_of_many_cells, 0),
    TEST(a_few_particles_in_a_cell, 0),
    TEST(a_few_masses_with_deep_ghosts, 0),
    TEST(large_systems_in_a_cell, 0),
    TEST(uneven_systems_in_a_cell, 0),
    TEST(flat_and_thick_slabs_and_wires, 0),
    TEST(a_lone_particle_among_ghosts_is_weighed, 0),
    TEST(a_capacitor, 0),
    TEST(positions_outside_the_cell, 0),
    TEST(a_close_pair_across_the_boundary, 0),
    TEST(close_pairs_given_cells_apart, 0),
    TEST(a_tiny_cluster_given_in_many_cells, 0),
    TEST(a_ring_around_a_star_in_another_cell, 0),
    TEST(a_heavy_charge_feels_the_rest_of_its_wire, 0),
    TEST(a_target_on_a_heavy_charge_feels_the_rest, 0),
    TEST(a_cell_in_any_units, 0),
    TEST(charged_slabs_and_wires, 0),
    TEST(a_flat_sheet_of_one_sign, 0),
    TEST(a_potential_lost_to_rounding_is_refused, 0),
    TEST(rows_that_are_not_periodic_are_ignored, 0),
    TEST(null_flags_mean_all_and_no_flags_open_space, 0),
    {0},
};
