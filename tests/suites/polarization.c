/* Local frames, induced dipoles and Kirkwood's solvent. tests/python/test_amoeba.py compares them with
 * OpenMM. */
#include <string.h>

#include "farsum_molecules.h"
#include "support/allocations.h"
#include "support/polarizable.h"

static void forces_are_the_gradient_of_the_energy(void) {
  static const int terms[] = {FRAMES,  FRAMES | MUTUAL | WELLS, FRAMES | DIRECT | SOLVENT, MUTUAL | SOLVENT,
                              SOLVENT, FRAMES | MUTUAL | CELL};
  const double shift = 2e-6;
  for (int i = 0; i < COUNT(terms); i++) {
    describe("terms %d", terms[i]);
    const int mark = ownership_mark();
    const molecule m = new_molecule(3, terms[i]);
    farsum_plan *plan = plan_for(&m, terms[i] & CELL ? 1e-9 : 1e-12);
    const outcome at = stepped(plan, &m);
    generator random = {i};
    double *way = scratch(3 * m.p.sources * sizeof *way), work = 0, size = 0, energy[2];
    for (int k = 0; k < 3 * m.p.sources; k++) {
      way[k] = uniform(&random, -shift, shift);
      work += way[k] * at.force[k / 3][k % 3], size = hypot(size, way[k] * at.force[k / 3][k % 3]);
    }
    for (int side = 0; side < 2; side++) {
      for (int k = 0; k < 3 * m.p.sources; k++) m.p.source[k / 3][k % 3] += side ? -2 * way[k] : way[k];
      energy[side] = stepped(plan, &m).energy;
    }
    CHECK_AT_MOST(fabs((energy[1] - energy[0]) / 2 - work), 1e-6 * size);
    CHECK(!(terms[i] & WELLS) == (at.terms[FARSUM_TERM_LENNARD_JONES] == 0));
    release_since(mark);
  }
}

static void a_lone_molecule_feels_no_net_force_or_torque(void) {
  const molecule m = new_molecule(3, MUTUAL | SOLVENT);
  const outcome found = stepped(plan_for(&m, 1e-11), &m);
  for (int k = 0; k < 3; k++) {
    const int a = (k + 1) % 3, b = (k + 2) % 3;
    double force = 0, torque = 0, size = 0;
    for (int i = 0; i < m.p.sources; i++) {
      force += found.force[i][k], size += fabs(found.torque[i][k]);
      torque +=
          found.torque[i][k] + m.p.source[i][a] * found.force[i][b] - m.p.source[i][b] * found.force[i][a];
    }
    CHECK_AT_MOST(fabs(force) + fabs(torque), 1e-9 * size);
  }
}

/* An ion beside a polarizable atom; and one in water, whose energy is Born's. */
static void two_cases_that_are_known(void) {
  const double x[2][3] = {{0, 0, 0}, {0.15, 0, 0}}, volume[2] = {1e-3, 2e-3}, radius = 0.2;
  const double damped = -expm1(-0.39 * pow(0.15, 3) / sqrt(volume[0] * volume[1])),
               field = damped / fs_square(0.15);
  double terms[FARSUM_TERMS], induced[2][3];
  farsum_job job = {&(farsum_input){.data = (double[]){1, 0}}, .energy_terms = terms,
                    .induced_dipoles = &(farsum_output){.data = induced}};
  farsum_plan *plan = new_plan((options){.tolerance = 1e-10});
  CHECK_OK(plan, farsum_set_polarization(plan, 2, FARSUM_POLARIZATION_DIRECT, &(farsum_input){.data = volume},
                                         NULL, NULL));
  CHECK_OK(plan, farsum_set_points(plan, 2, &(farsum_input){.data = x}, 0, NULL));
  CHECK_OK(plan, farsum_run(plan, &job));
  CHECK_AT_MOST(fabs(induced[1][0] / (volume[1] * field) - 1), 1e-14);
  CHECK_AT_MOST(fabs(terms[FARSUM_TERM_POLARIZATION] / (-volume[1] * field * field / 2) - 1), 1e-14);
  CHECK_AT_MOST(fabs(terms[FARSUM_TERM_ELECTROSTATIC]), 1e-14);

  job.induced_dipoles = NULL;
  CHECK_OK(plan, farsum_set_polarization(plan, 0, FARSUM_POLARIZATION_DIRECT, NULL, NULL, NULL));
  CHECK_OK(plan, farsum_set_kirkwood(plan, 1, 80, &(farsum_input){.data = &radius}, NULL, NULL, 0));
  CHECK_OK(plan, farsum_set_cavity(plan, 3, 0.1, 0));
  CHECK_OK(plan, farsum_set_points(plan, 1, &(farsum_input){.data = x}, 0, NULL));
  CHECK_OK(plan, farsum_run(plan, &job));
  CHECK_AT_MOST(fabs(terms[FARSUM_TERM_ELECTROSTATIC] + (1 - 1.0 / 80) / (2 * radius)), 1e-14);
  CHECK_AT_MOST(fabs(terms[FARSUM_TERM_CAVITY] - 3 * 0.09), 1e-14);
}

static void forces_dipoles_and_radii_meet_the_tolerance(void) {
  for (int in_solvent = 0; in_solvent < 2; in_solvent++) {
    const molecule m = new_molecule(in_solvent ? 10 : 7, FRAMES | MUTUAL | (in_solvent ? SOLVENT : CELL));
    const outcome wanted = stepped(plan_for(&m, 1e-8), &m);
    for (int digits = 3; digits <= 5; digits += 2) {
      const double tolerance = pow(10, -digits);
      describe("in solvent %d, tolerance %g", in_solvent, tolerance);
      farsum_plan *plan = new_plan((options){.tolerance = tolerance, .leaf_size = in_solvent ? 40 : 0});
      CHECK_OK(plan, set_molecule(plan, &m));
      CHECK_OK(plan, farsum_set_verify(plan, digits == 3 && in_solvent ? 30 : 0));
      const outcome found = stepped(plan, &m);
      CHECK_AT_MOST(relative_error(*found.force, *wanted.force, 3 * m.p.sources), tolerance);
      CHECK_AT_MOST(relative_error(*found.induced, *wanted.induced, 3 * m.p.sources), tolerance);
      CHECK_AT_MOST(relative_error(found.terms, wanted.terms, FARSUM_TERMS), tolerance);
      if (in_solvent)
        CHECK_AT_MOST(relative_error(found.born_radius, wanted.born_radius, m.p.sources), tolerance);
      const double measured = reported(plan, FARSUM_REPORT_SHORT_RANGE_ERROR);
      CHECK(digits == 3 && in_solvent ? measured > 0 && measured < tolerance : isnan(measured));
    }
  }
}

/* Little is left of such an atom's integral, and its Born radius magnifies an error in that. */
static void deeply_buried_atoms_meet_the_tolerance(void) {
  const molecule m = new_molecule(8, SOLVENT);
  for (int i = 0; i < m.p.sources; i++) m.screening[i] = 0.95;
  const outcome wanted = stepped(plan_for(&m, 1e-10), &m);
  int buried = 0;
  for (int i = 0; i < m.p.sources; i++)
    buried += wanted.born_radius[i] > 5 * m.radius[i] && wanted.born_radius[i] < 3;
  CHECK(buried > 0);
  for (int digits = 2; digits <= 4; digits++) {
    const double tolerance = pow(10, -digits);
    const outcome found = stepped(plan_for(&m, tolerance), &m);
    CHECK_AT_MOST(relative_error(*found.force, *wanted.force, 3 * m.p.sources), tolerance);
    CHECK_AT_MOST(relative_error(found.born_radius, wanted.born_radius, m.p.sources), tolerance);
  }
}

static void a_molecule_far_above_a_slab_needs_no_tree(void) {
  const molecule m = new_molecule(8, 0);
  outcome found[2];
  for (int i = 0; i < 2; i++) m.p.source[i][2] += 60;
  for (int i = 0; i < 2; i++) {
    farsum_plan *plan = plan_for(&m, i ? 1e-4 : 1e-7);
    CHECK_OK(plan, farsum_set_cell(plan, (double[]){1.6, 0, 0, 0, 1.6, 0, 0, 0, 0}, (int[]){1, 1, 0}));
    found[i] = stepped(plan, &m);
    CHECK(reported(plan, FARSUM_REPORT_IMAGES) == 0);
  }
  CHECK_AT_MOST(relative_error(*found[1].force, *found[0].force, 3 * m.p.sources), 1e-4);
}

static void a_guess_or_a_refit_saves_iterations(void) {
  const molecule m = new_molecule(4, MUTUAL);
  memcpy(m.d_scale, m.p_scale, m.p.pairs * sizeof *m.d_scale);
  farsum_plan *plan = plan_for(&m, 1e-6), *refitting = plan_for(&m, 1e-6);
  CHECK_OK(refitting, farsum_set_refit(refitting, 1));
  outcome fresh, predicted, guessed = blank_outcome(m.p.sources);
  for (int time = 0; time < 6; time++) {
    for (int i = 0; i < m.p.sources; i++) m.p.source[i][i % 3] += 2e-4;
    fresh = stepped(plan, &m), predicted = stepped(refitting, &m);
    CHECK_AT_MOST(relative_error(*predicted.force, *fresh.force, 3 * m.p.sources), 1e-6);
  }
  const double iterations = reported(plan, FARSUM_REPORT_ITERATIONS);
  CHECK_AT_MOST(reported(refitting, FARSUM_REPORT_ITERATIONS), iterations / 2);
  const outcome again = stepped(plan, &m);
  CHECK(!memcmp(again.force, fresh.force, m.p.sources * sizeof *fresh.force));
  CHECK_OK(plan, step(plan, &m, fresh.induced, &guessed));
  CHECK_AT_MOST(reported(plan, FARSUM_REPORT_ITERATIONS), 2);
  CHECK_AT_MOST(relative_error(*guessed.force, *fresh.force, 3 * m.p.sources), 1e-6);
}

static void a_wild_guess_does_no_harm(void) {
  const molecule m = new_molecule(7, MUTUAL | CELL);
  const outcome wanted = stepped(plan_for(&m, 1e-8), &m);
  outcome found = blank_outcome(m.p.sources);
  double(*guess)[3] = scratch(m.p.sources * sizeof *guess);
  for (int k = 0; k < 3 * m.p.sources; k++) guess[k / 3][k % 3] = 1e6 * sin(k);
  farsum_plan *plan = plan_for(&m, 1e-3);
  CHECK_OK(plan, step(plan, &m, guess, &found));
  CHECK_AT_MOST(relative_error(*found.induced, *wanted.induced, 3 * m.p.sources), 1e-3);
  CHECK_AT_MOST(relative_error(*found.force, *wanted.force, 3 * m.p.sources), 1e-3);
}

/* An endless chain of unit spacing has no minimum from a polarizability of 0.208. */
static void dipoles_near_their_catastrophe_meet_the_tolerance(void) {
  enum { ATOMS = 200 };
  double x[ATOMS][3] = {{0}}, charge[ATOMS], volume[ATOMS], undamped[ATOMS] = {0}, induced[2][ATOMS][3];
  generator random = {1};
  for (int i = 0; i < ATOMS; i++) x[i][0] = i, charge[i] = uniform(&random, -1, 1), volume[i] = 0.2;
  for (int digits = 2; digits <= 6; digits++) {
    const double tolerance = pow(10, -digits);
    describe("tolerance %g", tolerance);
    for (int exact = 0; exact < 2; exact++) {
      farsum_plan *plan = new_plan((options){.tolerance = exact ? 1e-10 : tolerance});
      CHECK_OK(plan, farsum_set_polarization(plan, ATOMS, FARSUM_POLARIZATION_MUTUAL,
                                             &(farsum_input){.data = volume}, NULL,
                                             &(farsum_input){.data = undamped}));
      CHECK_OK(plan, farsum_set_points(plan, ATOMS, &(farsum_input){.data = x}, 0, NULL));
      CHECK_OK(plan,
               farsum_run(plan, &(farsum_job){&(farsum_input){.data = charge},
                                              .induced_dipoles = &(farsum_output){.data = induced[exact]}}));
    }
    CHECK_AT_MOST(relative_error(*induced[0], *induced[1], 3 * ATOMS), tolerance);
  }
}

static void dipoles_without_a_minimum_are_an_error(void) {
  const double x[2][3] = {{0, 0, 0}, {0.1, 0, 0}}, volume[2] = {1e-3, 1e-3}, undamped[2] = {0, 0};
  double energy = NAN;
  farsum_plan *plan = new_plan((options){.tolerance = 1e-6});
  CHECK_OK(plan, farsum_set_polarization(plan, 2, FARSUM_POLARIZATION_MUTUAL, &(farsum_input){.data = volume},
                                         NULL, &(farsum_input){.data = undamped}));
  CHECK_OK(plan, farsum_set_points(plan, 2, &(farsum_input){.data = x}, 0, NULL));
  CHECK_STATUS(
      plan, farsum_run(plan, &(farsum_job){&(farsum_input){.data = (double[]){1, -1}}, .energies = &energy}),
      FARSUM_ERROR_CONVERGENCE);
  CHECK(isnan(energy));
}

static void bad_parameters_are_named_and_lose_nothing(void) {
  static const char *const cause[] = {"radii: the value at index 4",
                                      "in nm",
                                      "polarizabilities: the value at index 4",
                                      "the x atom at index 4",
                                      "the kind at index 4",
                                      "in nm"};
  const molecule good = new_molecule(3, FRAMES | MUTUAL | SOLVENT);
  farsum_plan *plan = plan_for(&good, 1e-3);
  const outcome before = stepped(plan, &good);
  for (int i = 0; i < COUNT(cause); i++) {
    describe("%s", cause[i]);
    const molecule bad = new_molecule(3, good.terms);
    if (i < 2) bad.radius[4] = i ? 1.5 : -0.1;
    if (i == 2) bad.polarizability[4] = -1;
    if (i == 3) bad.frame_atom[4][1] = 4;
    if (i == 4) bad.kind[4] = 6;
    if (i == 5) bad.radius[4] = 1.5e-10;
    CHECK_STATUS(plan, set_molecule(plan, &bad), FARSUM_ERROR_VALUE);
    CHECK(strstr(farsum_message(plan), cause[i]));
    CHECK(stepped(plan, &good).energy == before.energy);
  }
  outcome found = blank_outcome(64);
  for (int k = 0; k < 3; k++)
    good.p.source[good.frame_atom[1][1]][k] = 3 * good.p.source[2][k] - 2 * good.p.source[1][k];
  CHECK_STATUS(plan, step(plan, &good, NULL, &found), FARSUM_ERROR_VALUE);
  CHECK(strstr(farsum_message(plan), "index 1 coincide or are collinear") && isnan(found.energy));
  const molecule larger = new_molecule(4, 0), periodic = new_molecule(3, SOLVENT | CELL);
  CHECK_STATUS(plan, step(plan, &larger, NULL, &found), FARSUM_ERROR_COUNT);
  plan = plan_for(&periodic, 1e-3);
  CHECK_STATUS(plan, step(plan, &periodic, NULL, &found), FARSUM_ERROR_CELL);
}

static void polarization_survives_a_lack_of_memory(void) {
  const molecule m = new_molecule(3, FRAMES | MUTUAL | SOLVENT);
  const double expected = stepped(plan_for(&m, 1e-2), &m).energy;
  for (int64_t doomed = 1, refused = 1; refused; doomed++) {
    describe("allocation %lld", (long long)doomed);
    const int mark = ownership_mark();
    farsum_plan *plan = plan_for(&m, 1e-2);
    outcome found = blank_outcome(m.p.sources);
    watch_allocations(doomed);
    const farsum_status status = step(plan, &m, NULL, &found);
    refused = stop_watching_allocations().refused;
    CHECK(refused ? status == FARSUM_ERROR_OUT_OF_MEMORY && isnan(found.force[0][0]) && isnan(found.energy)
                  : status == FARSUM_OK);
    CHECK(stepped(plan, &m).energy == expected);
    release_since(mark);
  }
}

const test polarization_tests[] = {
    TEST(forces_are_the_gradient_of_the_energy, 0),
    TEST(a_lone_molecule_feels_no_net_force_or_torque, QUICK),
    TEST(two_cases_that_are_known, QUICK),
    TEST(forces_dipoles_and_radii_meet_the_tolerance, 0),
    TEST(deeply_buried_atoms_meet_the_tolerance, 0),
    TEST(a_molecule_far_above_a_slab_needs_no_tree, 0),
    TEST(a_guess_or_a_refit_saves_iterations, QUICK),
    TEST(a_wild_guess_does_no_harm, 0),
    TEST(dipoles_near_their_catastrophe_meet_the_tolerance, QUICK),
    TEST(dipoles_without_a_minimum_are_an_error, QUICK),
    TEST(bad_parameters_are_named_and_lose_nothing, QUICK),
    TEST(polarization_survives_a_lack_of_memory, 0),
    {0},
};
