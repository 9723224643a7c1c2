/* The total energy, and particles that carry none. */
#include "support/judge.h"

static const int features[] = {0, WITH_DIPOLES, DIPOLES_ALONE, WITH_SPLINE,
                               WITH_PLUMMER | OWN_LENGTHS | WITH_DIPOLES};

/* No output is asked for, so the energy alone must keep the sum accurate. */
static void energy_with_every_feature(void) {
  for (int i = 0; i < COUNT(features); i++) {
    const problem p = with_features(new_problem(DUPLICATES, SIGNED, 400, 1), features[i]);
    const truth t = find_truth(&p);
    for (farsum_method method = FARSUM_FMM; method <= FARSUM_DIRECT; method++) {
      describe("features %d, method %d", features[i], method);
      const options o = {.tolerance = (i + method) % 2 ? 1e-7 : 1e-3, .method = method, .leaf_size = 16};
      farsum_plan *plan = new_plan(o);
      double energy = NAN;
      CHECK_OK(plan, farsum_set_prefactor(plan, -4));
      CHECK_OK(plan, set_points(plan, &p));
      CHECK_OK(plan, evaluate(plan, &p, &(result){0}));
      CHECK_OK(plan, farsum_energy(plan, &energy));
      check_energy(&p, &t, energy / -4, o.tolerance);
    }
  }
}

/* Head to tail at a distance r, they have an energy of -2 d1 d2 / r^3. */
static void energy_of_two_dipoles(void) {
  problem p = blank_problem(2);
  p.source[1][2] = 2;
  p.dipole = (double[2][3]){{0, 0, 3}, {0, 0, 5}};
  farsum_plan *plan = new_plan((options){.tolerance = 1e-12});
  double energy = NAN;
  solved(plan, &p);
  CHECK_OK(plan, farsum_energy(plan, &energy));
  CHECK_AT_MOST(fabs(energy + 3.75), 1e-14);
}

static void each_vector_has_its_energy(void) {
  enum { VECTORS = 11 };
  for (int i = 0; i < COUNT(features); i++) {
    describe("features %d", features[i]);
    const problem p =
        with_vectors(with_features(new_problem(DUPLICATES, SIGNED, 150, 1), features[i]), VECTORS);
    double energies[VECTORS + 1] = {0}, latest = NAN;
    job_arrays arrays;
    farsum_job job = job_for(&p, &(result){0}, &arrays);
    job.energies = energies;
    farsum_plan *plan = new_plan(small_options());
    CHECK_OK(plan, set_points(plan, &p));
    CHECK_OK(plan, farsum_run(plan, &job));
    CHECK_OK(plan, farsum_energy(plan, &latest));
    CHECK(latest == energies[VECTORS - 1] && energies[VECTORS] == 0);
    for (int v = 0; v < VECTORS; v++) {
      qualify("vector %d", v);
      const problem one = vector_of(&p, v);
      const truth t = find_truth(&one);
      check_energy(&one, &t, energies[v], small_options().tolerance);
    }
  }
}

/* The first tenth have mass. The rest are judged as separate targets, and may use all of the tolerance. */
static void massless_tracers_feel_the_field_and_add_no_energy(void) {
  static const geometry shapes[] = {DUPLICATES, HALO};
  for (int i = 0; i < 2 * COUNT(shapes); i++) {
    describe("%s, softened %d", geometry_name(shapes[i / 2]), i % 2);
    const problem p = with_features(new_problem(shapes[i / 2], FIRST_TENTH, 800, 1), i % 2 ? OWN_LENGTHS : 0);
    problem massive = p;
    massive.sources = massive.targets = 80;
    problem tracers = massive;
    tracers.targets = 720, tracers.target = p.source + 80;
    if (p.source_length) tracers.target_length = p.source_length + 80;

    farsum_plan *plan = new_plan(small_options());
    const result all = solved(plan, &p), at_tracers = {720, all.potential + 80, all.gradient + 80, NULL};
    const truth of_massive = find_truth(&massive), of_tracers = find_truth(&tracers);
    double energy = NAN;
    check_contract(&of_tracers, &at_tracers, small_options().tolerance / sqrt(0.9));
    CHECK_OK(plan, farsum_energy(plan, &energy));
    check_energy(&massive, &of_massive, energy, small_options().tolerance);
  }
}

const test energy_tests[] = {
    TEST(energy_with_every_feature, QUICK),
    TEST(energy_of_two_dipoles, 0),
    TEST(each_vector_has_its_energy, 0),
    TEST(massless_tracers_feel_the_field_and_add_no_energy, 0),
    {0},
};
