/* The energy and the virial, which are the whole system's on every rank. */
#include "share.h"
#include "support/cells.h"
#include "support/molecules.h"
#include "support/strain.h"

enum { MOST_VECTORS = 3 };

typedef struct {
  double energy[MOST_VECTORS], virial[MOST_VECTORS][9];
} totals;

/* No other output is asked for, so these alone must keep the sum accurate. */
static totals summed(options o, const problem *p, int turn, bool with_virial) {
  const share s = share_of(p, turn);
  totals sums = {0};
  double latest = NAN;
  job_arrays arrays;
  farsum_job job = job_for(&s.own, &(result){0}, &arrays);
  job.energies = sums.energy, job.virials = with_virial ? *sums.virial : NULL;
  farsum_plan *plan = new_team_plan(o);
  CHECK_OK(plan, set_share(plan, &s));
  CHECK_OK(plan, farsum_run(plan, &job));
  CHECK_OK(plan, farsum_energy(plan, &latest));
  CHECK(latest == sums.energy[FS_MAX(p->vectors, 1) - 1]);
  CHECK(is_as_on_first(&sums, sizeof sums));
  return sums;
}

static void check_energies(options o, const problem *p, int turn) {
  const totals sums = summed(o, p, turn, false);
  for (int v = 0; is_judge() && v < FS_MAX(p->vectors, 1); v++) {
    const problem one = vector_of(p, v);
    const truth t = find_truth(&one);
    check_energy(&one, &t, sums.energy[v], o.tolerance);
  }
}

static void check_totals(options o, const problem *p, int turn) {
  const int mark = ownership_mark();
  const expectation e = is_judge() ? expect(p) : (expectation){0};
  MPI_Bcast(p->source, 3 * (int)p->sources, MPI_DOUBLE, 0, MPI_COMM_WORLD); /* it has rounded them */
  if (p->cell) MPI_Bcast(p->cell, 9, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  const totals sums = summed(o, p, turn, true);
  if (is_judge()) check_energy(p, &e.t, *sums.energy, o.tolerance);
  if (is_judge()) check_virial(p, &e, *sums.virial, o.tolerance);
  release_since(mark);
}

static void energy_with_every_feature(void) {
  static const int features[] = {0, WITH_DIPOLES, WITH_SPLINE, WITH_PLUMMER | OWN_LENGTHS};
  for (int i = 0; i < COUNT(features); i++) {
    describe("features %d", features[i]);
    const problem p = with_features(new_problem(DUPLICATES, SIGNED, 500, 1), features[i]);
    const problem several = with_vectors(p, MOST_VECTORS);
    check_energies((options){.tolerance = 1e-5, .method = i % 3, .leaf_size = 12}, i % 3 ? &p : &several, i);
  }
  describe("the library's own leaves");
  const problem large = new_problem(PLUMMER, EQUAL, 3000, 1);
  check_energies((options){.tolerance = 1e-6}, &large, WITH_GAPS);
}

static void energy_in_a_cell(void) {
  for (int i = 0; i < 3; i++) {
    describe("case %d", i);
    const problem open = i == 0 ? new_problem(CUBE, EQUAL, 450, 1) : new_water(150, 1);
    const problem p = in_cell(open, i < 2 ? CUBIC : TRICLINIC, i < 2 ? "xyz" : "xy");
    check_energies((options){.tolerance = 1e-5, .leaf_size = 24}, &p, i);
  }
}

static void virial_in_open_space(void) {
  static const int features[] = {0, WITH_DIPOLES | WITH_SPLINE, WITH_PLUMMER | OWN_LENGTHS, 0};
  for (int i = 0; i < COUNT(features); i++) {
    describe("case %d", i);
    const problem plain = with_features(new_problem(DUPLICATES, SIGNED, 300, i), features[i]);
    const problem p = i == 3 ? with_exclusions(plain, 1) : plain;
    check_totals((options){.tolerance = 1e-5, .leaf_size = 8}, &p, i);
  }
}

static void virial_within_every_boundary(void) {
  static const char *const boundaries[] = {"xyz", "xz", "y"};
  for (int i = 0; i < 2 * COUNT(boundaries); i++) {
    describe("periodic in \"%s\", exclusions %d", boundaries[i / 2], i % 2);
    const problem plain = new_problem(CUBE, i ? SIGNED : EQUAL, 60, i);
    const problem p =
        in_cell(i % 2 ? with_exclusions(plain, 1) : plain, i ? TRICLINIC : CUBIC, boundaries[i / 2]);
    unwrap(&p, 1, 2);
    check_totals((options){.tolerance = 1e-4, .leaf_size = 32}, &p, i);
  }
}

/* The widths' part of a cell's mean potential is summed over the ranks. */
static void totals_of_charged_gaussians(void) {
  static const char *const boundaries[] = {"", "xyz", "xz", "y"};
  for (int i = 0; i < COUNT(boundaries); i++) {
    describe("periodic in \"%s\"", boundaries[i]);
    problem p = charged_in_cell(new_problem(CUBE, EQUAL, 12, i), TRICLINIC, boundaries[i]);
    p.kernel = FARSUM_GAUSSIAN, p.source_length = draw_lengths(p.sources, 0.02, 0.1, 1);
    p.source_length[0] = 0;
    check_totals((options){.tolerance = 1e-4}, &p, i);
  }
}

/* So few charges are summed pair by pair, but all their images at each other would be too many pairs. */
static void a_virial_among_many_images_takes_expansions(void) {
  problem p = in_cell(new_problem(CUBE, SIGNED, 80, 1), TRICLINIC, "xyz");
  p.kernel = FARSUM_GAUSSIAN, p.length = 0.03;
  const share s = share_of(&p, SHUFFLED);
  const options o = {.tolerance = 1e-5};
  double virial[9], lone[9];
  farsum_plan *plan = new_team_plan(o);
  CHECK_OK(plan, set_share(plan, &s));
  CHECK_OK(plan, farsum_run(plan, &(farsum_job){.charges = &(farsum_input){.data = s.own.charge},
                                                .virials = virial}));
  CHECK(reported(plan, FARSUM_REPORT_METHOD) == FARSUM_DIRECT && reported(plan, FARSUM_REPORT_ORDER) > 0);
  if (!is_judge()) return;
  const truth t = find_truth(&p);
  double scale = 0;
  for (int64_t i = 0; i < p.sources; i++) scale += 0.5 * fabs(p.charge[i] * t.exact[i].potential);
  plan = new_plan((options){.tolerance = 1e-9});
  CHECK_OK(plan, set_points(plan, &p));
  CHECK_OK(plan,
           farsum_run(plan, &(farsum_job){.charges = &(farsum_input){.data = p.charge}, .virials = lone}));
  for (int k = 0; k < 9; k++) CHECK_AT_MOST(fabs(virial[k] - lone[k]), o.tolerance * scale);
}

/* Most of what a rank holds is then another's, or stands in for that, and has no result. */
static void totals_of_hardly_any_particles(void) {
  static const int64_t counts[] = {0, 1, 2, 5, 40};
  for (int i = 0; i < 2 * COUNT(counts); i++) {
    describe("%d particles, dipoles %d", (int)counts[i / 2], i % 2);
    const problem p = with_features(new_problem(CUBE, SIGNED, counts[i / 2], i), i % 2 * WITH_DIPOLES);
    const options o = {.tolerance = 1e-5, .leaf_size = 8};
    if (p.sources > 1) {
      check_totals(o, &p, i);
    } else {
      const totals sums = summed(o, &p, i, true);
      CHECK(*sums.energy == 0);
      for (int k = 0; k < 9; k++) CHECK(sums.virial[0][k] == 0);
    }
  }
}

/* Each rank's moments must be about one centre, and the ends of a pair on two ranks must still cancel. */
static void virial_of_distant_clusters_and_drude_pairs(void) {
  describe("distant clusters");
  const problem clusters = new_problem(CUBE, SIGNED, 300, 1);
  move_points(150, clusters.source, 1, 1e6);
  check_totals((options){.tolerance = 1e-4, .leaf_size = 8}, &clusters, IN_TURN);
  describe("Drude pairs");
  const problem drude = in_cell(new_drude_pairs(30, 1e-9, 0.1, 1), CUBIC, "xyz");
  check_totals((options){.tolerance = 1e-3, .leaf_size = 32}, &drude, SHUFFLED);
}

/* By cubic symmetry each direction has a third of the energy, which the Madelung constant gives. */
static void virial_of_a_large_crystal(void) {
  const problem cell = new_crystal(CAESIUM_CHLORIDE, 1), p = new_crystal(CAESIUM_CHLORIDE, 12);
  const double tolerance = 1e-4, known = 0.5 * find_truth(&cell).exact->potential * (double)p.sources;
  for (int tree = 0; tree < 2; tree++) {
    const totals sums = summed((options){.tolerance = tolerance, .host_tree = tree}, &p, SORTED, true);
    CHECK_AT_MOST(fabs(*sums.energy / known - 1), tolerance);
    for (int k = 0; k < 9; k++)
      CHECK_AT_MOST(fabs(sums.virial[0][k] / known - (k % 4 ? 0 : 1.0 / 3)), tolerance);
  }
}

/* For plain charges the virial's trace is the energy. */
static void one_rank_asks_and_has_its_own_prefactor(void) {
  const problem p = new_problem(PLUMMER, EQUAL, 500, 1);
  const share s = share_of(&p, SHUFFLED);
  double energy = NAN, virial[9] = {0};
  const farsum_job job = {.charges = &(farsum_input){.data = s.own.charge},
                          .energies = is_last() ? &energy : NULL,
                          .virials = is_last() ? virial : NULL};
  farsum_plan *plan = new_team_plan(small_options());
  CHECK_OK(plan, farsum_set_prefactor(plan, is_last() ? -4 : 1));
  CHECK_OK(plan, set_share(plan, &s));
  CHECK_OK(plan, farsum_run(plan, &job));
  if (!is_last()) return;
  const truth t = find_truth(&p);
  check_energy(&p, &t, energy / -4, small_options().tolerance);
  check_energy(&p, &t, (virial[0] + virial[4] + virial[8]) / -4, 3 * small_options().tolerance);
}

const test totals_tests[] = {
    TEST(energy_with_every_feature, 0),
    TEST(energy_in_a_cell, 0),
    TEST(virial_in_open_space, QUICK),
    TEST(virial_within_every_boundary, 0),
    TEST(totals_of_charged_gaussians, 0),
    TEST(a_virial_among_many_images_takes_expansions, 0),
    TEST(totals_of_hardly_any_particles, QUICK),
    TEST(virial_of_distant_clusters_and_drude_pairs, QUICK),
    TEST(virial_of_a_large_crystal, 0),
    TEST(one_rank_asks_and_has_its_own_prefactor, 0),
    {0},
};
