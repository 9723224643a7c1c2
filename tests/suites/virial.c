/* The energy and the virial, against differences of the reference's energy under strain. */
#include "base/parallel.h"
#include "support/cells.h"
#include "support/molecules.h"
#include "support/strain.h"

/* The differences are good to about 1e-10 of the energy's scale. */
static const double FINEST = 1e-7;

static const char *const boundaries[] = {"", "xyz", "xz", "y"};

static void sum_energies_and_virials(farsum_plan *plan, const problem *p, const result *r, double *energies,
                                     double *virials) {
  job_arrays arrays;
  farsum_job job = job_for(p, r, &arrays);
  job.energies = energies, job.virials = virials;
  CHECK_OK(plan, set_points(plan, p));
  CHECK_OK(plan, farsum_run(plan, &job));
}

/* The outputs beside a virial must be right too. A coarse sum asks for none. */
static void check_with(options o, const problem *p, const expectation *e) {
  qualify("method %d, tolerance %g", o.method, o.tolerance);
  const result r = o.tolerance < 1e-4 ? blank_result_for(p) : (result){0};
  double energy = NAN, virial[9] = {0};
  const double start = fs_seconds();
  sum_energies_and_virials(new_plan(o), p, &r, &energy, virial);
  note("%6.3f s", fs_seconds() - start);
  check_energy(p, &e->t, energy, o.tolerance);
  check_virial(p, e, virial, o.tolerance);
  if (r.count) check_contract(&e->t, &r, o.tolerance);
}

static void check_problem(const problem *p) {
  const int mark = ownership_mark();
  const expectation e = expect(p);
  check_with((options){.tolerance = 1e-3, .leaf_size = p->cell ? 32 : 4}, p, &e);
  const bool costly = p->periodic[0] && p->periodic[1] && p->periodic[2];
  check_with((options){.tolerance = costly ? 1e-5 : FINEST, .leaf_size = costly ? 96 : 24}, p, &e);
  release_since(mark);
}

static void virial_of_a_few_molecules(void) {
  for (int b = 0; b < 2; b++) {
    describe("periodic in \"%s\"", boundaries[b]);
    const problem p =
        in_cell(with_features(new_water(15, 1), b ? 0 : WITH_DIPOLES | WITH_SPLINE), CUBIC, boundaries[b]);
    const expectation e = expect(&p);
    check_with(small_options(), &p, &e);
  }
}

static void virial_of_charges_within_every_boundary(void) {
  for (int b = 0; b < COUNT(boundaries); b++) {
    describe("periodic in \"%s\"", boundaries[b]);
    const problem p = in_cell(new_problem(CUBE, SIGNED, 80, 1), TRICLINIC, boundaries[b]);
    if (p.cell) unwrap(&p, 2, 2);
    const expectation e = expect(&p);
    check_with((options){.tolerance = FINEST, .leaf_size = 64}, &p, &e);
    for (farsum_method method = FARSUM_FMM; method <= FARSUM_DIRECT; method++)
      check_with((options){.tolerance = 1e-3, .leaf_size = p.cell ? 32 : 4, .method = method}, &p, &e);
  }
}

static void virial_of_a_net_charge_in_its_background(void) {
  static const cell_shape shapes[] = {LEFT_HANDED, NEEDLE, UNREDUCED};
  for (int i = 0; i < COUNT(shapes); i++) {
    describe("%s cell", cell_name(shapes[i]));
    const problem p = in_cell(new_problem(CUBE, EQUAL, i ? 40 : 1, 1), shapes[i], "xyz");
    const expectation e = expect(&p);
    check_with((options){.tolerance = shapes[i] == NEEDLE ? 1e-3 : 1e-6, .leaf_size = 64}, &p, &e);
  }
}

/* A wire's zero moves with its period, also where a supercell holds many periods. */
static void virial_of_a_charged_slab_or_wire(void) {
  for (int i = 0; i < 6; i++) {
    describe("case %d", i);
    const problem open =
        with_features(new_problem(CUBE, EQUAL, i < 2 ? 1 : 40, 1), i / 2 == 1 ? WITH_DIPOLES : 0);
    const problem p = charged_in_cell(open, i < 4 ? TRICLINIC : NEEDLE, i % 2 ? "x" : "xz");
    const expectation e = expect(&p);
    check_with((options){.tolerance = i < 2 ? FINEST : 1e-4, .leaf_size = 64}, &p, &e);
  }
}

static void virial_with_every_feature(void) {
  static const int features[] = {DIPOLES_ALONE, WITH_SPLINE, OWN_LENGTHS | WITH_DIPOLES | WITH_HESSIAN};
  for (int i = 0; i < COUNT(features) * COUNT(boundaries); i++) {
    describe("features %d, periodic in \"%s\"", features[i / 4], boundaries[i % 4]);
    const problem p = in_cell(with_features(new_problem(DUPLICATES, SIGNED, 60, i), features[i / 4]),
                              i % 4 == 1 ? CUBIC : TRICLINIC, boundaries[i % 4]);
    check_problem(&p);
  }
  describe("Plummer's kernel");
  const problem p = with_features(new_problem(PLUMMER, EQUAL, 300, 1), WITH_PLUMMER | OWN_LENGTHS);
  check_problem(&p);
}

static void virial_with_exclusions(void) {
  for (int b = 0; b < COUNT(boundaries); b++) {
    describe("scaled pairs, periodic in \"%s\"", boundaries[b]);
    const problem scaled = with_exclusions(new_problem(DUPLICATES, SIGNED, 60, 1), 1);
    const problem p = in_cell(with_features(scaled, b % 2 ? WITH_DIPOLES : 0), TRICLINIC, boundaries[b]);
    check_problem(&p);
    if (b >= 2) continue;
    describe("Drude pairs, periodic in \"%s\"", boundaries[b]);
    const problem drude = in_cell(new_drude_pairs(40, 1e-9, 0.1, 1), CUBIC, boundaries[b]);
    check_problem(&drude);
  }
}

/* Either image may be the nearest, but the same one for the energy and the virial, whose trace it then is. */
static void excluded_pairs_half_a_cell_apart(void) {
  enum { PAIRS = 6 };
  for (int b = 1; b < COUNT(boundaries); b++) {
    describe("periodic in \"%s\"", boundaries[b]);
    problem p = in_cell(new_problem(CUBE, SIGNED, (int64_t)2 * PAIRS, b), CUBIC, boundaries[b]);
    allow_pairs(&p, PAIRS);
    for (int i = 0; i < PAIRS; i++) {
      const int axis = b == 1 ? i % 3 : b == 2 ? i % 2 * 2 : 1;
      if (i % 2) p.source[i][axis] = i / 16.0; /* which no rounding then takes off the tie */
      for (int k = 0; k < 3; k++) p.source[PAIRS + i][k] = p.source[i][k] + (k == axis ? 0.5 : 0.125);
      p.charge[PAIRS + i] = -p.charge[i];
      add_pair(&p, i, PAIRS + i, i < 3 ? 0 : 0.5);
    }
    const options o = {.tolerance = 1e-4, .leaf_size = 64};
    double energy = NAN, virial[9] = {0};
    sum_energies_and_virials(new_plan(o), &p, &(result){0}, &energy, virial);
    const truth t = find_truth(&p);
    check_energy(&p, &t, energy, o.tolerance);
    check_energy(&p, &t, virial[0] + virial[4] + virial[8], 3 * o.tolerance);
  }
}

/* A sum of position times force would lose these, to long lever arms and to large forces that cancel. */
static void virial_of_distant_clusters_and_tight_binaries(void) {
  describe("distant clusters");
  const problem clusters = new_problem(CUBE, SIGNED, 400, 1);
  move_points(200, clusters.source, 1, 1e6);
  check_problem(&clusters);
  for (int b = 0; b < 2; b++) {
    describe("binaries, periodic in \"%s\"", boundaries[b]);
    problem p = new_drude_pairs(b ? 40 : 200, 1e-9, 1e-7, 1);
    p.pair = NULL, p.pairs = 0;
    p = in_cell(p, CUBIC, boundaries[b]);
    check_problem(&p);
  }
}

/* The whole job's passes. The scale is at most the contract's. */
static double sum_virial(options o, const problem *p, double virial[9], double *scale) {
  farsum_plan *plan = new_plan(o);
  const result r = blank_result_for(p);
  sum_energies_and_virials(plan, p, &r, NULL, virial);
  *scale = 0;
  for (int64_t i = 0; i < p->sources; i++) *scale += 0.5 * fabs(p->charge[i] * r.potential[i]);
  return reported(plan, FARSUM_REPORT_PASSES);
}

/* Too large for the reference, so a far finer sum stands for it. */
static void check_one_pass(const problem *p) {
  static const double tolerances[] = {1e-3, 1e-5};
  double fine[9], virial[9], scale, unused;
  (void)sum_virial((options){.tolerance = 1e-8}, p, fine, &scale);
  for (int i = 0; i < COUNT(tolerances); i++) {
    qualify("tolerance %g", tolerances[i]);
    CHECK(sum_virial((options){.tolerance = tolerances[i]}, p, virial, &unused) == 1);
    for (int k = 0; k < 9; k++) CHECK_AT_MOST(fabs(virial[k] - fine[k]), tolerances[i] * scale);
  }
}

/* As in a liquid, no two molecules overlap, and no rows of them line up with the cells. */
static problem new_droplet(int side) {
  const problem p = new_water(side * side * side, 1);
  for (int i = (int)p.sources - 1; i >= 0; i--) {
    const int molecule = i / 3, site[3] = {molecule % side, molecule / side % side, molecule / side / side};
    for (int k = 0; k < 3; k++)
      p.source[i][k] = (site[k] + 0.31 * site[(k + 1) % 3] - 0.23 * site[(k + 2) % 3]) / side +
                       remainder(p.source[i][k] - p.source[3 * molecule][k], 1);
  }
  return p;
}

static void ordinary_virials_take_one_pass(void) {
  enum { SIZE = 30000 };
  const problem charges = new_problem(CUBE, SIGNED, SIZE, 1), cluster = new_problem(PLUMMER, EQUAL, SIZE, 1);
  const problem p[] = {charges, with_features(charges, WITH_DIPOLES), new_droplet(22), cluster,
                       with_features(cluster, WITH_PLUMMER)};
  for (int i = 0; i < COUNT(p); i++) {
    describe("case %d", i);
    check_one_pass(&p[i]);
  }
}

static void moments_that_cancel_take_another_pass(void) {
  const problem p = new_problem(CUBE, SIGNED, 400, 1);
  double virial[9], scale;
  move_points(200, p.source, 1, 1e4);
  CHECK(sum_virial((options){.tolerance = 1e-3, .leaf_size = 4}, &p, virial, &scale) > 1);
}

/* Their errors leave no net force or torque to show them. */
static void virial_of_distant_mirror_images(void) {
  enum { EACH = 40 };
  static const int features[] = {0, WITH_SPLINE};
  for (int i = 0; i < COUNT(features); i++) {
    describe("features %d", features[i]);
    const problem p = with_features(new_problem(CUBE, SIGNED, 8 * EACH, 1), features[i]);
    move_points(EACH, p.source, 1, 1000);
    for (int j = EACH; j < 8 * EACH; j++) {
      p.charge[j] = p.charge[j % EACH];
      for (int k = 0; k < 3; k++) p.source[j][k] = (j / EACH >> k & 1 ? -1 : 1) * p.source[j % EACH][k];
    }
    const expectation e = expect(&p);
    check_with((options){.tolerance = 1e-3, .leaf_size = 4}, &p, &e);
    check_with((options){.tolerance = 2e-6, .leaf_size = 64}, &p, &e);
  }
}

static void each_vector_has_its_virial_times_the_prefactor(void) {
  enum { VECTORS = 3 };
  for (int b = 0; b < 2; b++) {
    const problem p = in_cell(with_vectors(new_problem(CUBE, SIGNED, 50, 1), VECTORS), CUBIC, boundaries[b]);
    expectation e[VECTORS];
    for (int v = 0; v < VECTORS; v++) {
      const problem one = vector_of(&p, v);
      e[v] = expect(&one);
    }
    farsum_plan *plan = new_plan(small_options());
    double virials[9 * VECTORS + 1] = {0};
    CHECK_OK(plan, farsum_set_prefactor(plan, -4));
    sum_energies_and_virials(plan, &p, &(result){0}, NULL, virials);
    CHECK(virials[9 * VECTORS] == 0);
    scale_values(9 * VECTORS, virials, -0.25);
    for (int v = 0; v < VECTORS; v++) {
      describe("periodic in \"%s\", vector %d", boundaries[b], v);
      const problem one = vector_of(&p, v);
      check_virial(&one, &e[v], virials + 9 * v, small_options().tolerance);
    }
  }
}

/* By cubic symmetry each direction has a third of the energy, which the Madelung constant gives. */
static void virial_of_a_large_crystal(void) {
  const problem cell = new_crystal(CAESIUM_CHLORIDE, 1), p = new_crystal(CAESIUM_CHLORIDE, 22);
  const double tolerance = 1e-5, known = 0.5 * find_truth(&cell).exact->potential * (double)p.sources;
  double energy = NAN, virial[9] = {0};
  sum_energies_and_virials(new_plan((options){.tolerance = tolerance}), &p, &(result){0}, &energy, virial);
  CHECK_AT_MOST(fabs(energy / known - 1), tolerance);
  for (int k = 0; k < 9; k++) CHECK_AT_MOST(fabs(virial[k] / known - (k % 4 ? 0 : 1.0 / 3)), tolerance);
}

static void a_virial_that_rounding_would_spoil_is_refused(void) {
  const problem p = new_problem(CUBE, SIGNED, 400, 1);
  move_points(200, p.source, 1, 1e9);
  const result r = blank_result_for(&p);
  job_arrays arrays;
  farsum_job job = job_for(&p, &r, &arrays);
  job.virials = (double[9]){0};
  farsum_plan *plan = new_plan((options){.tolerance = 1e-9});
  CHECK_OK(plan, set_points(plan, &p));
  CHECK(farsum_run(plan, &job) == FARSUM_ERROR_ACCURACY);
  CHECK(is_blank(&r));
}

const test virial_tests[] = {
    TEST(virial_of_a_few_molecules, QUICK),
    TEST(virial_of_charges_within_every_boundary, 0),
    TEST(virial_of_a_net_charge_in_its_background, 0),
    TEST(virial_of_a_charged_slab_or_wire, 0),
    TEST(virial_with_every_feature, 0),
    TEST(virial_with_exclusions, 0),
    TEST(excluded_pairs_half_a_cell_apart, 0),
    TEST(virial_of_distant_clusters_and_tight_binaries, 0),
    TEST(ordinary_virials_take_one_pass, 0),
    TEST(moments_that_cancel_take_another_pass, QUICK),
    TEST(virial_of_distant_mirror_images, 0),
    TEST(a_virial_that_rounding_would_spoil_is_refused, 0),
    TEST(each_vector_has_its_virial_times_the_prefactor, 0),
    TEST(virial_of_a_large_crystal, 0),
    {0},
};
