/* Periodic sums without a tree: over a lattice of boxes, and by Ewald's method for a few particles. */
#include "boxes/choice.h"
#include "math/bessel.h"
#include "support/cells.h"
#include "support/dominated.h"
#include "support/molecules.h"
#include "support/strain.h"

#include <string.h>

enum { FEW = 60, MANY = 1500 };
static const int64_t both_counts[] = {FEW, MANY};

static bool went_by_tree(farsum_plan *plan) { return reported(plan, FARSUM_REPORT_IMAGES) > 0; }

static bool is_for_ewald(const problem *p) {
  return p->periodic[0] && p->periodic[1] && p->periodic[2] && !p->dipole && !p->hessian &&
         p->sources + (has_separate_targets(p) ? p->targets : 0) <= FS_MOST_FOR_EWALD;
}

static farsum_plan *checked_without_tree(options o, const problem *p, const truth *t) {
  farsum_plan *plan = checked_plan(o, p, t);
  CHECK(!went_by_tree(plan));
  CHECK(reported(plan, FARSUM_REPORT_METHOD) == (is_for_ewald(p) ? FARSUM_DIRECT : FARSUM_FMM));
  return plan;
}

/* In float and in double, with each near field. */
static void check_down_to(double finest, const problem *p) {
  static const double tolerances[] = {1e-2, 1e-3, 2e-5, 1e-7, 1e-10, 1e-12};
  const int mark = ownership_mark();
  const truth t = find_truth(p);
  for (int i = 0; i < COUNT(tolerances) && tolerances[i] >= finest; i++)
    checked_without_tree((options){.tolerance = tolerances[i]}, p, &t);
  release_since(mark);
}

static problem in_rows(problem p, const double rows[3][3]) {
  p = in_cell(p, CUBIC, "xyz");
  memcpy(p.cell, rows, sizeof(double[3][3]));
  for (int64_t i = 0; i < p.sources; i++) {
    const double fraction[3] = {p.source[i][0], p.source[i][1], p.source[i][2]};
    for (int k = 0; k < 3; k++)
      p.source[i][k] = fraction[0] * rows[0][k] + fraction[1] * rows[1][k] + fraction[2] * rows[2][k];
  }
  return p;
}

/* All but a few particles are drawn into a corner of their cell. */
static problem gathered(problem p, const double share[3]) {
  for (int64_t i = 6; i < p.sources; i++)
    for (int k = 0; k < 3; k++) p.source[i][k] *= share[k];
  return p;
}

static void sum_with_virial(farsum_plan *plan, const problem *p, double *energy, double virial[9]) {
  CHECK_OK(plan, set_points(plan, p));
  CHECK_OK(plan,
           farsum_run(plan, &(farsum_job){.charges = &(farsum_input){.data = p->charge},
                                          .dipoles = p->dipole ? &(farsum_input){.data = p->dipole} : NULL,
                                          .energies = energy,
                                          .virials = virial}));
  CHECK(!went_by_tree(plan));
}

static void boxes_with_each_kernel(void) {
  const problem p = in_cell(new_water(140, 1), TRICLINIC, "xyz");
  const truth t = find_truth(&p);
  for (int i = 0; i < 2 * kernel_variants(); i++)
    checked_without_tree((options){.tolerance = i % 2 ? 1e-6 : 1e-3, .kernel_downgrade = i / 2}, &p, &t);
}

/* With fewer particles than a target looks through for its scale. */
static void a_slab_of_few_dipoles(void) {
  const problem p = charged_in_cell(
      with_features(new_problem(CUBE, SIGNED, 12, 1), WITH_DIPOLES | WITH_HESSIAN), CUBIC, "xy");
  const truth t = find_truth(&p);
  checked_without_tree((options){.tolerance = 1e-2}, &p, &t);
}

/* Neither has a second term, and there is no charge to set a floor. */
static void two_dipoles_alone_are_judged(void) {
  for (int seed = 1; seed <= 6; seed++) {
    describe("seed %d", seed);
    const problem p = in_cell(with_features(new_problem(CUBE, SIGNED, 2, seed), DIPOLES_ALONE | WITH_HESSIAN),
                              TRICLINIC, "xyz");
    const truth t = find_truth(&p);
    farsum_plan *plan = checked_plan((options){.tolerance = 1e-3}, &p, &t);
    CHECK(went_by_tree(plan) || reported(plan, FARSUM_REPORT_ESTIMATED_ERROR) > 0);
  }
}

/* Most targets see no source among the places that they look through. The dipoles cancel in pairs. */
static void a_clump_of_dipoles_among_inert_points(void) {
  enum { POINTS = 60000, DIPOLES = 80 };
  problem p = with_features(new_problem(CUBE, SIGNED, POINTS, 3), DIPOLES_ALONE);
  memset(p.dipole + DIPOLES, 0, (POINTS - DIPOLES) * sizeof *p.dipole);
  for (int i = 0; i < DIPOLES; i++)
    for (int k = 0; k < 3; k++) {
      p.source[i][k] = p.source[DIPOLES][k] + p.source[i][k] / 10;
      if (i % 2) p.dipole[i][k] = -p.dipole[i - 1][k];
    }
  p = in_cell(p, CUBIC, "xyz");
  const truth t = find_truth(&p);
  checked_plan((options){.tolerance = 1e-2}, &p, &t);
}

/* On the CPU a box writes to its neighbours, so their order must not depend on the threads. */
static void boxes_give_the_same_bits_on_any_threads(void) {
  for (int i = 0; i < 4; i++) {
    const problem p = in_cell(new_water(3000, 1), i / 2 ? NEEDLE : FCC, "xyz");
    const double tolerance = i % 2 ? 1e-6 : 1e-3;
    const result one = solved_afresh((options){.tolerance = tolerance, .threads = 1}, &p),
                 several = solved_afresh((options){.tolerance = tolerance, .threads = 5}, &p);
    CHECK(same_bits(&one, &several));
  }
}

static void boxes_in_every_cell(void) {
  for (int i = 0; i < CELL_SHAPES * COUNT(both_counts); i++) {
    const cell_shape shape = i / 2;
    describe("%s cell, %d particles", cell_name(shape), (int)both_counts[i % 2]);
    const problem p = in_cell(new_problem(CUBE, shape % 3, both_counts[i % 2], i), shape, "xyz");
    unwrap(&p, shape % 2 ? 1000 : 1, 2);
    check_down_to(i % 2 && shape % 2 ? 1e-7 : 1e-12, &p);
  }
}

/* Charged or not, and from a sheet to a column. */
static void boxes_in_slabs(void) {
  static const double thickness[] = {0, 0.05, 1, 6, 200};
  for (int i = 0; i < 17; i++) {
    const cell_shape shape = i % 3 == 0 ? CUBIC : i % 3 == 1 ? TRICLINIC : LEFT_HANDED;
    describe("case %d", i);
    problem p = new_problem(CUBE, i / 4 % 2 ? EQUAL : SIGNED, i / 8 ? 900 : 3 + 9 * i, i);
    for (int64_t j = 0; j < p.sources; j++)
      p.source[j][1] = 40 + p.source[j][1] * thickness[i < 16 ? i % 4 : 4];
    p = charged_in_cell(p, shape, "xz");
    check_down_to(i % 5 ? 1e-7 : 1e-10, &p);
  }
}

/* Charged or not: a chain, a ribbon, and rods that are shorter or far longer than they are wide. */
static void boxes_in_wires(void) {
  static const double width[][2] = {{0, 0}, {0.3, 0}, {0.01, 0.01}, {1, 0.7}, {3, 3}};
  for (int i = 0; i < 4 * COUNT(width); i++) {
    describe("case %d", i);
    problem p = new_problem(CUBE, i % 2 ? EQUAL : SIGNED, i % 4 / 2 ? 900 : 30 + 9 * i, i);
    for (int64_t j = 0; j < p.sources; j++)
      p.source[j][0] = 40 + p.source[j][0] * width[i / 4][0], p.source[j][2] *= width[i / 4][1];
    if (i % 7 == 3) p = with_features(p, WITH_DIPOLES | WITH_HESSIAN);
    p = charged_in_cell(p, i % 3 ? TRICLINIC : CUBIC, "y"), p.virial = true;
    check_down_to(i % 5 ? 1e-7 : 1e-10, &p);
  }
}

/* Each has two formulas, which must agree where they meet. */
static void bessels_functions_have_no_seams(void) {
  const fs_bessel_j j[2] = {fs_bessel_j_at(nextafter(20, 0)), fs_bessel_j_at(20)};
  const fs_bessel_k k[2] = {fs_bessel_k_at(nextafter(1, 0)), fs_bessel_k_at(1)};
  for (int order = 0; order < 2; order++) CHECK_AT_MOST(fabs(j[0].of[order] - j[1].of[order]), 2e-15);
  CHECK_AT_MOST(fabs(k[0].zeroth - k[1].zeroth) + fabs(k[0].first - k[1].first), 2e-15);
}

/* Some targets are on sources, and some subsets are empty or of one. */
static void boxes_with_targets_and_subsets(void) {
  for (int i = 0; i < 16; i++) {
    describe("case %d", i);
    problem p = new_problem(CUBE, SIGNED, i % 2 ? 700 : FEW, i);
    if (i / 2 % 2) add_targets(&p, CUBE, i % 3 ? 2 * p.sources : 9, i + 1);
    if (i / 2 % 2) memcpy(p.target, p.source, 5 * sizeof *p.source);
    if (i % 5 == 0) p.length = 2e-3, p.source_length = draw_lengths(p.sources, 1e-4, 1e-2, i);
    if (i / 4 % 2 || !has_separate_targets(&p)) p = with_features(p, WITH_SUBSET);
    if (p.active && i % 3 == 0) p.n_active = i / 8;
    p = charged_in_cell(p, TRICLINIC, i / 8 ? "xy" : "xyz");
    check_down_to(1e-7, &p);
  }
}

/* With each other feature in turn. */
static void boxes_with_dipoles_and_hessians(void) {
  static const int features[] = {WITH_DIPOLES, DIPOLES_ALONE | WITH_HESSIAN, WITH_HESSIAN,
                                 WITH_DIPOLES | WITH_HESSIAN | WITH_SUBSET};
  for (int i = 0; i < 16; i++) {
    describe("case %d", i);
    problem p = new_problem(CUBE, i % 3 ? SIGNED : EQUAL, i % 5 % 2 ? 500 : 7 + 5 * i, i);
    if (i / 4 == 1) add_targets(&p, CUBE, 100, i + 1);
    if (i / 4 == 2) p = with_exclusions(p, 1);
    if (i / 4 == 3) p.source_length = draw_lengths(p.sources, 1e-4, 2e-2, i);
    if (i >= 8) memcpy(p.source[0], p.source[1], sizeof *p.source);
    p = charged_in_cell(with_features(p, features[i % 4]), i % 7 ? TRICLINIC : NEEDLE,
                        i % 3 == 2 ? "xy" : "xyz");
    check_down_to(i % 6 ? 1e-7 : 1e-10, &p);
  }
  const problem p = in_cell(with_features(new_water(120, 1), WITH_DIPOLES | WITH_HESSIAN), FCC, "xyz");
  const truth t = find_truth(&p);
  for (int i = 0; i < 2 * kernel_variants(); i++)
    checked_without_tree((options){.tolerance = i % 2 ? 1e-6 : 1e-3, .kernel_downgrade = i / 2}, &p, &t);
}

/* Their ions feel no force, and with these repeats every box is like every other. */
static void crystals_at_any_place_in_their_boxes(void) {
  static const crystal kinds[] = {ROCK_SALT, CAESIUM_CHLORIDE, JELLIUM};
  generator random = {1};
  for (int i = 0; i < 8 * COUNT(kinds); i++) {
    const int repeats = i / 3 % 4 == 0 ? 3 : 6 + 2 * (i / 3 % 4);
    describe("%s, %d repeats, draw %d", crystal_name(kinds[i % 3]), repeats, i);
    const problem p = new_crystal(kinds[i % 3], repeats);
    move_points(p.sources, p.source, 1, uniform(&random, 0, 3));
    check_down_to(1e-7, &p);
  }
}

/* With sixteen ions to a box, each lane of the near field meets one sublattice, and its terms round alike. */
static void a_crystals_rounding_is_foreseen(void) {
  generator random = {1};
  for (int i = 0; i < 60 * kernel_variants(); i++) {
    const crystal kind = i % 4 == 3 ? JELLIUM : i % 4 ? CAESIUM_CHLORIDE : ROCK_SALT;
    const problem p = new_crystal(kind, i % 8 < 4 ? 8 : 10);
    const double charge = uniform(&random, 1, 2);
    const options o = {.tolerance = log_uniform(&random, 1e-5, kind == JELLIUM ? 1e-3 : 5e-5),
                       .kernel_downgrade = i / 60};
    describe("case %d", i);
    scale_values(p.sources, p.charge, charge);
    farsum_plan *plan = new_plan(o);
    const result r = solved(plan, &p);
    scale_values(p.sources, p.charge, 1 / charge), scale_values(p.sources, r.potential, 1 / charge);
    const double error = madelung_error(kind, &p, &r);
    note("error / estimate %.2f", error / reported(plan, FARSUM_REPORT_ESTIMATED_ERROR));
    CHECK_AT_MOST(error, reported(plan, FARSUM_REPORT_ESTIMATED_ERROR));
    CHECK_AT_MOST(error, o.tolerance);
  }
}

/* In a cubic crystal each diagonal entry is a third of the energy. Shells of sites or of peaks cross a cutoff
 * as the tolerance changes. */
static void a_crystals_virial_at_many_tolerances(void) {
  generator random = {1};
  for (int i = 0; i < 300; i++) {
    const crystal kind = i % 3 == 0 ? ROCK_SALT : i % 3 == 1 ? CAESIUM_CHLORIDE : JELLIUM;
    const int mark = ownership_mark();
    const problem p = new_crystal(kind, i % 10 ? 2 + i % 4 : 8);
    const options o = {.tolerance = log_uniform(&random, 1e-10, 1e-2)};
    describe("%s, case %d", crystal_name(kind), i);
    double energy = NAN, virial[9] = {0};
    sum_with_virial(new_plan(o), &p, &energy, virial);
    for (int k = 0; k < 9; k++)
      CHECK_AT_MOST(fabs(virial[k] - (k % 4 ? 0 : energy / 3)), 0.8 * o.tolerance * fabs(energy));
    release_since(mark);
  }
}

/* A long axis is transformed in two stages. With images, the first of these took 1.3 GB. */
static void long_and_flat_cells_take_little_memory(void) {
  static const struct {
    double rows[3][3], tolerance;
    int64_t count;
  } cases[] = {{{{1, 0, 0}, {0, 1, 0}, {0, 0, 30}}, 1e-6, 4000},
               {{{1, 0, 0}, {0.4, 1, 0}, {0.3, -0.45, 40}}, 1e-12, 5000},
               {{{0, 0, 1}, {1.1, 0, 0}, {0, 400, 0}}, 1e-4, 4000},
               {{{0.5, 0, 0}, {0.1, 60, 0}, {0.2, 17, 55}}, 1e-3, 12000}};
  for (int i = 0; i < COUNT(cases); i++) {
    describe("case %d", i);
    const int mark = ownership_mark();
    const problem p = in_rows(new_problem(CUBE, ALTERNATING, cases[i].count, 1), cases[i].rows);
    const truth t = find_truth(&p);
    farsum_plan *plan = checked_without_tree((options){.tolerance = cases[i].tolerance}, &p, &t);
    CHECK_AT_MOST(reported(plan, on_gpu() ? FARSUM_REPORT_DEVICE_BYTES : FARSUM_REPORT_HOST_BYTES), 1.5e8);
    release_since(mark);
  }
}

static void close_pairs_across_a_skewed_face(void) {
  for (int i = 0; i < 2 * COUNT(both_counts); i++) {
    describe("%d particles, case %d", (int)both_counts[i % 2], i);
    problem p = new_problem(CUBE, SIGNED, both_counts[i % 2], 1);
    memcpy(p.source,
           (double[4][3]){{0.3e-13, 0.3, 0.4}, {1 - 0.7e-13, 0.3, 0.4}, {0.6, 0, 1}, {0.6, 1 + 1e-9, 0}},
           sizeof(double[4][3]));
    p = in_cell(p, i / 2 ? UNREDUCED : TRICLINIC, "xyz");
    check_down_to(1e-12, &p);
  }
}

static void boxes_with_exclusions_and_softening(void) {
  for (int i = 0; i < COUNT(both_counts); i++) {
    const int64_t count = both_counts[i];
    problem softened = with_exclusions(new_problem(CUBE, SIGNED, count, 1), 1);
    softened.source_length = draw_lengths(count, 1e-5, 1.2e-2, 1);
    memcpy(softened.source[5], softened.source[9], sizeof *softened.source);
    problem coincident = with_exclusions(new_problem(CUBE, ALTERNATING, count, 2), 2);
    for (int64_t j = 0; j < count / 4; j++)
      memcpy(coincident.source[j], coincident.source[j + 3], sizeof *coincident.source);
    const problem problems[] = {new_water(count / 3, 1), new_drude_pairs(count / 2, 1e-12, 0.05, 1), softened,
                                coincident};
    for (int kind = 0; kind < COUNT(problems); kind++) {
      describe("kind %d, %d particles", kind, (int)count);
      const problem p = in_cell(problems[kind], kind % 2 ? CUBIC : FCC, "xyz");
      check_down_to(kind ? 1e-7 : 1e-12, &p);
    }
  }
}

/* Binaries stay in the boxes. A star's truncation would hide the rest, so a tree takes it. */
static void boxes_hide_nothing_behind_a_dominant_term(void) {
  for (int i = 0; i < 8; i++) {
    const bool star = i / 2 % 2, few = i / 4;
    const double tolerance = i % 2 ? 1e-7 : 1e-3;
    describe("star %d, few %d", star, few);
    dominated d = new_binaries(CUBE, EQUAL, few ? FEW : MANY, star ? 0 : 0.5, 1e-9, 1e-3);
    for (int64_t j = 1; star && j < d.p.sources; j++) d.p.charge[j] *= 1e-9, d.master[j] = 0;
    d.p = in_cell(d.p, FCC, "xyz");
    farsum_plan *plan = new_plan((options){.tolerance = tolerance});
    const result r = solved(plan, &d.p);
    if (star) {
      const truth t = find_truth(&d.p);
      check_contract(&t, &r, tolerance);
    } else {
      check_rest(&d, &r, tolerance);
    }
    CHECK(went_by_tree(plan) == (star && !few));
  }
}

/* Its own images pull on it a million times harder than the others do, and cancel. */
static void a_heavy_charge_feels_the_rest_of_its_cell(void) {
  problem p = in_cell(new_problem(CUBE, SIGNED, MANY, 1), CUBIC, "xyz");
  int64_t heavy = 0;
  p.active = &heavy, p.n_active = 1, p.charge[heavy] = 0;
  const truth t = find_truth(&p);
  p.active = NULL, p.n_active = 0, p.charge[heavy] = 1e9;
  const options o = {.tolerance = 1e-4};
  farsum_plan *plan = new_plan(o);
  CHECK_OK(plan, set_points(plan, &p));
  for (int frozen = 0; frozen < 2; frozen++) {
    CHECK_OK(plan, farsum_set_frozen(plan, frozen));
    result r = evaluated(plan, &p);
    r.count = 1;
    CHECK_AT_MOST(measure(&t, &r, o.tolerance).gradient, 100 * o.tolerance);
  }
}

static void virial_without_a_tree(void) {
  for (int i = 0; i < 18; i++) {
    const int64_t count = i % 2 ? 330 : FEW;
    describe("kind %d, %d particles", i / 2, (int)count);
    const int mark = ownership_mark();
    problem softened = with_exclusions(new_problem(BINARIES, SIGNED, count, 1), 1);
    softened.length = 0.02;
    const problem problems[] = {
        in_cell(new_water(count / 3, 1), FCC, "xyz"),
        in_cell(new_problem(CUBE, EQUAL, count, 1), LEFT_HANDED, "xyz"),
        in_cell(softened, CUBIC, "xyz"),
        new_crystal(CAESIUM_CHLORIDE, i % 2 ? 6 : 2),
        charged_in_cell(new_problem(CUBE, i % 2 ? SIGNED : EQUAL, count / 3, 1), TRICLINIC, "yz"),
        charged_in_cell(
            with_features(with_exclusions(new_problem(CUBE, EQUAL, count / 3, 1), 1), WITH_DIPOLES), FCC,
            i % 2 ? "xyz" : "xz"),
        in_cell(gathered(new_water(count / 3, 1), (double[]){0.3, 0.3, 0.3}), TRICLINIC, "xyz"),
        charged_in_cell(new_problem(CUBE, i % 2 ? SIGNED : EQUAL, count / 3, 1), TRICLINIC, "y"),
        charged_in_cell(
            with_features(gathered(new_water(count / 9, 1), (double[]){0.2, 0.1, 1}), WITH_DIPOLES), CUBIC,
            "z")};
    const problem *p = &problems[i / 2];
    const expectation e = expect(p);
    for (int k = 0; k < 2 * kernel_variants(); k++) {
      const options o = {.tolerance = k % 2 ? 1e-7 : 1e-3, .kernel_downgrade = k / 2};
      double energy = NAN, virial[9] = {0};
      sum_with_virial(new_plan(o), p, &energy, virial);
      check_energy(p, &e.t, energy, o.tolerance);
      check_virial(p, &e, virial, o.tolerance);
    }
    release_since(mark);
  }
}

/* The table follows the shape and not the size, and the matrices neither. */
static void a_changing_cell_gives_a_new_plans_bits(void) {
  const options o = {.tolerance = 1e-4};
  const problem first = in_cell(new_water(MANY / 3, 1), FCC, "xyz");
  double strains[][3][3] = {
      {{0}}, {{1e-3}, {0, 1e-3}, {0, 0, 1e-3}}, {{1e-4}, {0, -2e-4, 1e-4}}, {{0.5}, {0.3}}, {{0}}};
  farsum_plan *plan = new_plan(o);
  for (int i = 0; i < COUNT(strains); i++) {
    describe("strain %d", i);
    const problem p = strained(&first, strains[i]);
    const result fresh = solved_afresh(o, &p), r = solved(plan, &p);
    const truth t = find_truth(&p);
    check_contract(&t, &r, o.tolerance);
    CHECK(same_bits(&r, &fresh) && !went_by_tree(plan));
    if (i < 3) CHECK((reported(plan, FARSUM_REPORT_OPERATOR_SECONDS) == 0) == (i == 1));
  }
  const double allocations = reported(plan, FARSUM_REPORT_ALLOCATIONS);
  solved(plan, &first);
  CHECK(reported(plan, FARSUM_REPORT_ALLOCATIONS) == allocations);
}

static void a_plan_goes_to_a_tree_and_back(void) {
  const options coarse = {.tolerance = 1e-2}, fine = {.tolerance = 1e-4};
  problem plain = in_cell(new_problem(CUBE, SIGNED, 500, 1), CUBIC, "xyz");
  plain.source_length = draw_lengths(plain.sources, 1e-4, 1e-2, 1);
  const problem heavy = with_new_charges(&plain, EQUAL, 1);
  heavy.charge[0] = 1e12;
  const problem jobs[] = {
      plain, with_features(plain, WITH_DIPOLES), plain, with_features(plain, WITH_SUBSET), heavy, plain};
  farsum_plan *plan = new_plan(coarse);
  CHECK_OK(plan, set_points(plan, &plain));
  for (int i = 0; i < 2 * COUNT(jobs); i++) {
    describe("sum %d", i);
    const problem *p = &jobs[i % COUNT(jobs)];
    const options o = i % 4 < 2 ? coarse : fine;
    CHECK_OK(plan, farsum_set_tolerance(plan, o.tolerance));
    const result fresh = solved_afresh(o, p), r = evaluated(plan, p);
    CHECK(same_bits(&r, &fresh));
    CHECK(went_by_tree(plan) == (p->charge == heavy.charge));
  }
}

/* The charges that it was frozen on need a second round, which the others would not. */
static void frozen_boxes_keep_their_choices_and_are_linear(void) {
  const options o = {.tolerance = 1e-3};
  for (int i = 0; i < 4; i++) {
    describe("boxes %d, frozen first %d", i % 2, i / 2);
    const problem a = in_cell(new_problem(CUBE, SIGNED, i % 2 ? 400 : FEW, 1), TRICLINIC, "xyz");
    const problem p[3] = {a, with_new_charges(&a, EQUAL, 2), with_new_charges(&a, EQUAL, 3)};
    a.charge[0] = 1e4;
    for (int64_t j = 0; j < a.sources; j++) p[2].charge[j] = p[0].charge[j] + p[1].charge[j];
    farsum_plan *plan = new_plan(o);
    CHECK_OK(plan, farsum_set_frozen(plan, i / 2));
    solved(plan, &a);
    const double order = reported(plan, FARSUM_REPORT_ORDER);
    CHECK(reported(plan, FARSUM_REPORT_PASSES) > 1);
    CHECK_OK(plan, farsum_set_frozen(plan, 1));
    result r[3];
    for (int k = 2; k >= 0; k--) {
      r[k] = evaluated(plan, &p[k]);
      CHECK(!went_by_tree(plan) && reported(plan, FARSUM_REPORT_ORDER) == order);
    }
    const truth first = find_truth(&p[0]), second = find_truth(&p[1]);
    check_contract(&first, &r[0], o.tolerance);
    CHECK_AT_MOST(nonlinearity(r, &first, &second), 1e-13);
    CHECK_OK(plan, farsum_set_frozen(plan, 0));
    const result thawed = evaluated(plan, &p[1]), fresh = solved_afresh(o, &p[1]);
    CHECK(same_bits(&thawed, &fresh));
  }
}

static void freezing_keeps_the_tree_that_any_vector_needed(void) {
  const problem p = in_cell(with_vectors(new_problem(CUBE, SIGNED, 500, 1), 2), CUBIC, "xyz"),
                first = vector_of(&p, 0);
  first.charge[7] = 1e12;
  farsum_plan *plan = new_plan((options){.tolerance = 1e-3});
  solved(plan, &p);
  CHECK(!went_by_tree(plan));
  CHECK_OK(plan, farsum_set_frozen(plan, 1));
  evaluated(plan, &first);
  CHECK(went_by_tree(plan));
}

static void each_vector_takes_its_own_way(void) {
  const options o = {.tolerance = 1e-3};
  const problem p = in_cell(with_vectors(new_problem(CUBE, SIGNED, 500, 1), 3), CUBIC, "xyz");
  vector_of(&p, 1).charge[7] = 1e12;
  const result all = solved_afresh(o, &p);
  check_each_vector(&p, &all, o.tolerance);
  for (int64_t vector = 0; vector < p.vectors; vector++) {
    const problem one = vector_of(&p, vector);
    const result alone = solved_afresh(o, &one), part = result_of_vector(&p, &all, vector);
    CHECK(same_bits(&alone, &part));
  }
}

static void a_tight_cluster_goes_to_a_tree(void) {
  const problem p = in_cell(gathered(new_water(1000, 1), (double[]){0.02, 0.02, 0.02}), CUBIC, "xyz");
  const truth t = find_truth(&p);
  CHECK(went_by_tree(checked_plan((options){.tolerance = 1e-4}, &p, &t)));
}

/* A film, a thread and a drop. In the boxes of even particles, most of the drop would be near field. */
static void gathered_particles_get_finer_boxes(void) {
  static const double shares[][3] = {{1, 1, 0.1}, {1, 0.3, 0.3}, {0.4, 0.4, 0.4}};
  for (int i = 0; i < 4 * COUNT(shares); i++) {
    describe("shape %d, kind %d", i / 4, i % 4);
    const int mark = ownership_mark();
    const problem spread =
                      i % 2 ? new_problem(CUBE, i % 4 == 1 ? EQUAL : SIGNED, 6000, i) : new_water(2000, i),
                  p = charged_in_cell(gathered(spread, shares[i / 4]), i % 2 ? TRICLINIC : CUBIC,
                                      i % 4 == 2 ? "xz" : "xyz");
    const truth t = find_truth(&p);
    checked_without_tree((options){.tolerance = 1e-7}, &p, &t);
    farsum_plan *plan = checked_without_tree((options){.tolerance = 1e-3}, &p, &t);
    if (p.periodic[1])
      CHECK_AT_MOST(reported(plan, FARSUM_REPORT_P2P_PAIRS), 0.25 * fs_square((double)p.sources));
    release_since(mark);
  }
}

static void refused_points_leave_the_boxes_as_they_were(void) {
  const problem p = in_cell(new_problem(CUBE, SIGNED, MANY, 1), TRICLINIC, "xyz"),
                bad = new_problem(CUBE, SIGNED, 2 * (int64_t)MANY, 2);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-3});
  const result before = solved(plan, &p);
  for (int i = 0; i < 2; i++) {
    bad.source[77][1] = i ? 1e200 : NAN;
    CHECK_STATUS(plan, farsum_set_points(plan, bad.sources, &(farsum_input){.data = bad.source}, 0, NULL),
                 i ? FARSUM_ERROR_RANGE : FARSUM_ERROR_NOT_FINITE);
    const result after = evaluated(plan, &p);
    CHECK(same_bits(&before, &after));
  }
}

/* So that caution cannot creep in: one round, and no great margin over the error. */
static void boxes_are_not_wasteful(void) {
  static const struct {
    double tolerance;
    int order;
  } cases[] = {{1e-3, 9}, {5e-5, 13}, {1e-6, 12}};
  const problem p = in_cell(new_water(8000, 1), FCC, "xyz");
  const truth t = find_truth(&p);
  for (int i = 0; i < COUNT(cases); i++) {
    const options o = {.tolerance = cases[i].tolerance};
    farsum_plan *plan = new_plan(o);
    const result r = checked_result(plan, o, &p, &t);
    const double error = measure(&t, &r, o.tolerance).gradient,
                 estimate = reported(plan, FARSUM_REPORT_ESTIMATED_ERROR);
    CHECK(!went_by_tree(plan) && reported(plan, FARSUM_REPORT_PASSES) == 1);
    CHECK_AT_MOST(reported(plan, FARSUM_REPORT_ORDER), cases[i].order);
    CHECK_AT_MOST(error, estimate);
    CHECK_AT_MOST(estimate, 6 * error);
    CHECK_AT_MOST(reported(plan, FARSUM_REPORT_P2P_PAIRS), 2000.0 * (double)p.sources);
  }
}

const test boxes_tests[] = {
    TEST(boxes_with_each_kernel, QUICK),
    TEST(two_dipoles_alone_are_judged, 0),
    TEST(a_clump_of_dipoles_among_inert_points, 0),
    TEST(a_slab_of_few_dipoles, QUICK),
    TEST(boxes_give_the_same_bits_on_any_threads, 0),
    TEST(boxes_in_every_cell, 0),
    TEST(boxes_in_slabs, 0),
    TEST(boxes_in_wires, 0),
    TEST(bessels_functions_have_no_seams, 0),
    TEST(boxes_with_targets_and_subsets, 0),
    TEST(boxes_with_dipoles_and_hessians, 0),
    TEST(crystals_at_any_place_in_their_boxes, 0),
    TEST(a_crystals_rounding_is_foreseen, 0),
    TEST(a_crystals_virial_at_many_tolerances, 0),
    TEST(long_and_flat_cells_take_little_memory, 0),
    TEST(close_pairs_across_a_skewed_face, 0),
    TEST(boxes_with_exclusions_and_softening, 0),
    TEST(boxes_hide_nothing_behind_a_dominant_term, 0),
    TEST(a_heavy_charge_feels_the_rest_of_its_cell, 0),
    TEST(virial_without_a_tree, 0),
    TEST(a_changing_cell_gives_a_new_plans_bits, 0),
    TEST(a_plan_goes_to_a_tree_and_back, 0),
    TEST(frozen_boxes_keep_their_choices_and_are_linear, 0),
    TEST(freezing_keeps_the_tree_that_any_vector_needed, 0),
    TEST(each_vector_takes_its_own_way, 0),
    TEST(a_tight_cluster_goes_to_a_tree, 0),
    TEST(gathered_particles_get_finer_boxes, 0),
    TEST(refused_points_leave_the_boxes_as_they_were, QUICK),
    TEST(boxes_are_not_wasteful, 0),
    {0},
};
