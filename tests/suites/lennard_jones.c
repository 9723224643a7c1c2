/* Lennard-Jones terms: forces, energy and virial, under each rule and modifier, in every kind of space. */
#include <string.h>

#include "pair/field.h"
#include "support/cells.h"
#include "support/force_field.h"

static force_field uncharged_chain(int side, cell_shape shape, const char *directions, double cutoff) {
  force_field f = new_force_field(charged_in_cell(new_chain(side, 1), shape, directions), 0.7 / side, 2);
  memset(f.p.charge, 0, f.p.sources * sizeof *f.p.charge);
  f.cutoff.cutoff = cutoff;
  return f;
}

/* In float, and in double. */
static void check_forces(const force_field *f, int kernel_downgrade) {
  const int mark = ownership_mark();
  const fs_short_field *exact = exact_short_range(f, false);
  for (int fine = 0; fine < 2; fine++) {
    const options o = {.tolerance = fine ? 1e-12 : 2e-5, .kernel_downgrade = kernel_downgrade};
    qualify("tolerance %g", o.tolerance);
    const force_result r = forces_afresh(o, f, FARSUM_PART_ALL);
    check_lennard_jones(f, exact, &r, o.tolerance);
  }
  release_since(mark);
}

static void a_small_lennard_jones_fluid(void) {
  force_field f = uncharged_chain(5, TRICLINIC, "xyz", 0.29);
  for (int table = 0; table < 2; table++) f.has_table = table, check_forces(&f, 0);
}

static void every_rule_and_modifier(void) {
  force_field f = uncharged_chain(7, CUBIC, "xyz", 0.4);
  for (int i = 0; i < 3 * (FARSUM_MODIFIER_FORCE_SWITCH + 1); i++) {
    f.has_table = i % 3 == 2, f.rule = i % 3 == 1;
    f.cutoff.modifier = i / 3, f.cutoff.start = i == 15 ? 0 : 0.2;
    describe("rule %d, modifier %d", i % 3, i / 3);
    check_forces(&f, (i + i / 3) % kernel_variants());
  }
}

static void lennard_jones_in_every_cell(void) {
  static const char *const directions[] = {"xyz", "xz", "y", ""};
  for (int i = 0; i < CELL_SHAPES + 6; i++) {
    const char *periodic = directions[i < CELL_SHAPES ? 0 : 1 + i % 3];
    const cell_shape shape = i < CELL_SHAPES ? (cell_shape)i : i % 2 ? TRICLINIC : BCC;
    force_field f = uncharged_chain(8, shape, periodic, i % 2 ? 0.29 : 0.16);
    describe("%s, periodic in %s", cell_name(shape), periodic);
    if (f.p.cell && i % 4 < 2) unwrap(&f.p, 2, 1);
    check_forces(&f, i % kernel_variants());
  }
}

/* In open space it is the sum of the forces' moments. Its scale is the energy's. */
static void check_open_virial(const force_field *f, const fs_short_field exact[], const force_result *r,
                              double tolerance) {
  long double moments[9] = {0};
  double magnitudes = 0;
  for (int64_t i = 0; i < f->p.sources; i++) {
    magnitudes += fabs((double)exact[i].energy) / 2;
    for (int k = 0; k < 9; k++) moments[k] -= f->p.source[i][k / 3] * exact[i].gradient[k % 3];
  }
  for (int k = 0; k < 9; k++) CHECK_AT_MOST(fabs(r->virial[k] - (double)moments[k]), tolerance * magnitudes);
}

/* As the fast part, which spares the expansions. */
static void check_all_kernels(force_field f) {
  const int mark = ownership_mark();
  const fs_short_field *exact = exact_short_range(&f, false);
  f.split = FARSUM_SPLIT_C1, f.split_distance = 0.01;
  for (int i = 0; i < 2 * kernel_variants(); i++) {
    const options o = {.tolerance = i % 2 ? 1e-12 : 2e-5, .kernel_downgrade = i / 2};
    farsum_plan *plan = new_plan(o);
    CHECK_OK(plan, set_force_field(plan, &f));
    CHECK_OK(plan, set_points(plan, &f.p));
    for (int strains = 0; strains < 2; strains++) {
      qualify("tolerance %g, downgrade %d, virial %d", o.tolerance, o.kernel_downgrade, strains);
      force_result r = blank_forces(&f.p);
      job_arrays arrays;
      farsum_job job = force_job(&f.p, FARSUM_PART_FAST, &r, &arrays);
      if (!strains) job.virials = NULL;
      CHECK_OK(plan, farsum_run(plan, &job));
      check_lennard_jones(&f, exact, &r, o.tolerance);
      if (strains && !f.p.cell) check_open_virial(&f, exact, &r, o.tolerance);
    }
  }
  release_since(mark);
}

/* Atoms that follow each other then share most of their neighbours. Half the cases have no distant exception.
 */
static void dense_fluids(void) {
  for (int i = 0; i < 6; i++) {
    describe("case %d", i);
    force_field f = uncharged_chain(11, i % 2 ? CUBIC : TRICLINIC, i < 3 ? "" : "xyz", i % 3 ? 0.19 : 0.25);
    f.has_table = i % 3 == 2, f.rule = i % 3 == 1, f.exceptions *= i % 2;
    f.cutoff.modifier = i == 2 || i == 4 ? FARSUM_MODIFIER_SWITCH : FARSUM_MODIFIER_NONE;
    f.cutoff.start = 0.15;
    check_all_kernels(f);
  }
}

/* An atom with a distant exception must look for it among all its neighbours, of which it has a thousand. */
static void long_cutoffs_with_distant_exceptions(void) {
  force_field f = uncharged_chain(12, CUBIC, "", 0.6);
  for (int k = 0; k < 3; k++) f.p.source[0][k] = -2; /* which widens the cell of the bins */
  check_all_kernels(f);
}

/* Whole shells are within a float of the cut-off, and each of their pairs is on its own side. */
static void a_crystal_with_a_shell_at_the_cutoff(void) {
  enum { SIDE = 11 };
  generator random = {1};
  force_field f = uncharged_chain(SIDE, CUBIC, "xyz", 2.0 / SIDE);
  f.exceptions = 0;
  for (int i = 0; i < 3 * f.p.sources; i++) {
    double *along = &f.p.source[i / 3][i % 3];
    *along = (floor(*along * SIDE) + 0.5) / SIDE + uniform(&random, 0, 1e-9);
  }
  check_all_kernels(f);
}

static void all_pairs_without_a_cutoff(void) {
  for (int side = 1; side < 9; side += 3) {
    describe("%d atoms", side * side * side);
    const force_field f = uncharged_chain(side, CUBIC, "", INFINITY);
    check_forces(&f, 0);
  }
}

/* Bins that are far apart then share their places. */
static void distant_clusters_and_a_drop_in_a_wide_cell(void) {
  for (int periodic = 0; periodic < 2; periodic++) {
    describe("periodic %d", periodic);
    force_field f = uncharged_chain(6, CUBIC, periodic ? "xyz" : "", 0.3);
    f.exceptions = 0;
    if (periodic)
      for (int k = 0; k < 3; k++) f.p.cell[k][k] = 100 + k;
    else
      move_points(f.p.sources / 2, f.p.source, 1, 1e6);
    check_forces(&f, 0);
  }
}

/* A lone pair's whole force depends on which side it is. */
static void pairs_within_a_float_of_the_cutoff(void) {
  enum { PAIRS = 40 };
  force_field f = new_force_field(blank_problem((int64_t)2 * PAIRS), 0.3, 1);
  f.exceptions = 0, f.cutoff.cutoff = 0.9;
  for (int i = 0; i < PAIRS; i++) {
    const double distance = f.cutoff.cutoff * (1 + (i - PAIRS / 2.0 + 0.5) * 1e-9);
    f.p.source[i][2] = f.p.source[PAIRS + i][2] = i;
    f.p.source[i][0] = 0.6 * distance, f.p.source[i][1] = 0.8 * distance;
  }
  check_forces(&f, 0);
}

static void overlapping_atoms_and_any_units(void) {
  static const double units[][2] = {{1, 1}, {1e-9, 1e-21}, {3e7, 1e12}};
  for (int i = 0; i < COUNT(units); i++) {
    describe("length %g, energy %g", units[i][0], units[i][1]);
    force_field f = uncharged_chain(4, CUBIC, "xyz", 0.45 * units[i][0]);
    memcpy(f.p.source[40], f.p.source[20], sizeof *f.p.source);
    f.p.source[40][0] += i ? 0.1 : 1e-4, f.epsilon[40] = f.epsilon[20] = 1, f.exceptions = 0;
    change_units(&f.p, units[i][0], 1);
    scale_values(f.p.sources, f.sigma, units[i][0]), scale_values(f.p.sources, f.epsilon, units[i][1]);
    check_forces(&f, 0);
  }
}

static void lennard_jones_virial_is_the_derivative_by_strain(void) {
  const options o = {.tolerance = 1e-11};
  force_field f = new_force_field(in_cell(new_chain(6, 1), TRICLINIC, "xyz"), 0.12, 1);
  f.cutoff = (fs_reference_cutoff){FARSUM_MODIFIER_SWITCH, 0.2, 0.28}, f.corrects = true;
  const force_result r = forces_afresh(o, &f, FARSUM_PART_ALL),
                     coarse = forces_afresh((options){.tolerance = 1e-4}, &f, FARSUM_PART_ALL);
  const double size = fabs(r.virial[0]) + fabs(r.virial[4]) + fabs(r.virial[8]), step = 1e-5;
  for (int i = 0; i < 9; i++) {
    describe("entry %d", i);
    double energy[2];
    for (int side = 0; side < 2; side++) {
      double strain[3][3] = {{0}};
      force_field moved = f;
      strain[i / 3][i % 3] = side ? step : -step;
      moved.p = strained(&f.p, strain);
      energy[side] = forces_afresh(o, &moved, FARSUM_PART_ALL).energy;
    }
    CHECK_AT_MOST(fabs(r.virial[i] + (energy[1] - energy[0]) / (2 * step)), 1e-6 * size);
    CHECK_AT_MOST(fabs(coarse.virial[i] - r.virial[i]), 1e-4 * size);
  }
}

/* By the midpoint rule. */
static double omitted_of(const force_field *f, double a, double b) {
  enum { POINTS = 20000 };
  const fs_reference_cutoff plain = {.cutoff = INFINITY};
  const double c = f->cutoff.cutoff;
  long double sum = a / (9 * pow(c, 9)) - b / (3 * pow(c, 3));
  for (int i = 0; i < POINTS; i++) {
    const double r = (i + 0.5) * c / POINTS,
                 at = fmax(r, 0.2 * c); /* within that the difference is constant */
    fs_short_field whole = {0}, kept = {0};
    fs_reference_lennard_jones(&whole, (double[]){at, 0, 0}, a, b, plain);
    fs_reference_lennard_jones(&kept, (double[]){at, 0, 0}, a, b, f->cutoff);
    sum += r * r * (whole.energy - kept.energy) * c / POINTS;
  }
  return (double)sum;
}

static void the_dispersion_correction(void) {
  force_field f = uncharged_chain(4, CUBIC, "xyz", 0.45);
  const double n = (double)f.p.sources;
  for (int modifier = 0; modifier <= FARSUM_MODIFIER_FORCE_SWITCH; modifier++) {
    describe("modifier %d", modifier);
    f.has_table = modifier % 3 == 2, f.rule = modifier % 3 == 1;
    f.cutoff.modifier = modifier, f.cutoff.start = 0.15;
    double a = 0, b = 0, energy[2];
    for (int i = 0; i < f.p.sources; i++)
      for (int j = 0; j <= i; j++) {
        const double sixth = pow(f.rule ? sqrt(f.sigma[i] * f.sigma[j]) : (f.sigma[i] + f.sigma[j]) / 2, 6),
                     depth = 4 * sqrt(f.epsilon[i] * f.epsilon[j]);
        a += f.has_table ? f.a[f.type[i]][f.type[j]] : depth * sixth * sixth;
        b += f.has_table ? f.b[f.type[i]][f.type[j]] : depth * sixth;
      }
    for (int on = 0; on < 2; on++)
      f.corrects = on, energy[on] = forces_afresh((options){.tolerance = 1e-12}, &f, FARSUM_PART_ALL).energy;
    const double expected = 4 * PI * n / (n + 1) * omitted_of(&f, a, b);
    CHECK_AT_MOST(fabs(energy[1] - energy[0] - expected), 1e-6 * fabs(expected));
  }
}

/* The Coulomb sum keeps the positions in a tree, with a cell's images, in boxes or for Ewald's sum. */
static void forces_of_both_kinds_in_every_method(void) {
  for (int i = 0; i < 8; i++) {
    const int features = i % 4 == 1 ? WITH_SUBSET : i % 4 == 2 ? WITH_DIPOLES : 0;
    const options o = {
        .tolerance = 1e-6, .leaf_size = i < 4 ? 16 : 0, .method = i == 7 ? FARSUM_DIRECT : FARSUM_FMM};
    describe("case %d", i);
    force_field f = new_force_field(in_cell(with_features(new_chain(i == 4 ? 5 : 7, 1), features), CUBIC,
                                            i % 4 == 3 || i == 1 ? "" : "xyz"),
                                    0.1, 1);
    f.cutoff.cutoff = 0.3;
    problem with_hessian = f.p;
    with_hessian.hessian = features == WITH_DIPOLES;
    const force_result r = forces_afresh(o, &f, FARSUM_PART_ALL);
    const result coulomb = solved_afresh(o, &with_hessian);
    const fs_short_field *exact = exact_short_range(&f, false);
    double worst = 0;
    for (int64_t row = 0; row < rows_of(&f.p); row++) {
      const int64_t atom = target_of(&f.p, row);
      double force[3], error = 0;
      for (int a = 0; a < 3; a++) {
        force[a] = -f.p.charge[atom] * coulomb.gradient[row][a] - (double)exact[atom].gradient[a];
        for (int b = 0; f.p.dipole && b < 3; b++)
          force[a] -= coulomb.hessian[row][fs_hessian_entry(a, b)] * f.p.dipole[atom][b];
        error = hypot(error, r.force[row][a] - force[a]);
      }
      worst = fmax(worst, isnan(error) ? INFINITY : error / (fs_length(force) + exact[atom].largest));
    }
    CHECK_AT_MOST(worst, 100 * o.tolerance);
    CHECK(f.p.active || r.energy == r.terms[FARSUM_TERM_ELECTROSTATIC] + r.terms[FARSUM_TERM_LENNARD_JONES]);
  }
}

static void lennard_jones_steps_repeat_verify_and_allocate_nothing(void) {
  force_field f = new_force_field(in_cell(new_chain(8, 1), FCC, "xyz"), 0.06, 1);
  f.cutoff = (fs_reference_cutoff){FARSUM_MODIFIER_FORCE_SWITCH, 0.15, 0.2};
  farsum_plan *plan = new_plan((options){.tolerance = 1e-4, .threads = 3});
  CHECK_OK(plan, farsum_set_verify(plan, 100));
  CHECK_OK(plan, set_force_field(plan, &f));
  double allocations = 0;
  force_result r;
  for (int step = 0; step < 3; step++) {
    CHECK_OK(plan, step ? farsum_set_points(plan, f.p.sources, &(farsum_input){.data = f.p.source}, 0, NULL)
                        : set_points(plan, &f.p));
    allocations = reported(plan, FARSUM_REPORT_ALLOCATIONS);
    r = forces_in(plan, &f.p, FARSUM_PART_ALL);
  }
  CHECK(reported(plan, FARSUM_REPORT_ALLOCATIONS) == allocations);
  const double error = reported(plan, FARSUM_REPORT_SHORT_RANGE_ERROR);
  CHECK(error > 1e-9 && error < 1e-5 && reported(plan, FARSUM_REPORT_RECOMPUTED) == 0);
  const force_result alone = forces_afresh((options){.tolerance = 1e-4, .threads = 1}, &f, FARSUM_PART_ALL);
  CHECK(!memcmp((const char *)r.force, (const char *)alone.force, f.p.sources * sizeof *r.force) &&
        r.energy == alone.energy);
}

static void check_message(farsum_plan *plan, farsum_status got, farsum_status expected, const char *words) {
  CHECK_THAT(got == expected && strstr(farsum_message(plan), words),
             "status %d and \"%s\", for %d and \"%s\"", got, farsum_message(plan), expected, words);
}

static void bad_parameters_are_named_and_lose_nothing(void) {
  force_field f = uncharged_chain(4, CUBIC, "xyz", 0.4), bad = uncharged_chain(4, CUBIC, "xyz", 0.4);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-6});
  CHECK_OK(plan, set_force_field(plan, &f));
  CHECK_OK(plan, set_points(plan, &f.p));
  const double energy = forces_in(plan, &f.p, FARSUM_PART_ALL).energy;
  bad.sigma[7] = -1;
  check_message(plan, set_force_field(plan, &bad), FARSUM_ERROR_VALUE, "sigmas: the value at index 7");
  bad.sigma = f.sigma, bad.epsilon[9] = NAN;
  check_message(plan, set_force_field(plan, &bad), FARSUM_ERROR_NOT_FINITE, "epsilons: the value at index 9");
  bad.has_table = true, bad.type[5] = ATOM_TYPES;
  check_message(plan, set_force_field(plan, &bad), FARSUM_ERROR_VALUE, "types: the value at index 5");
  bad.b[0][2] *= 2;
  check_message(plan, set_force_field(plan, &bad), FARSUM_ERROR_VALUE, "b[0][2]");
  bad.has_table = false, bad.epsilon = f.epsilon;
  bad.exception[1][0] = bad.exception[0][1], bad.exception[1][1] = bad.exception[0][0];
  check_message(plan, set_force_field(plan, &bad), FARSUM_ERROR_VALUE, "(2, 3) has two");
  bad.exception[1][1] = bad.exception[1][0];
  check_message(plan, set_force_field(plan, &bad), FARSUM_ERROR_VALUE, "exceptions: pair 1");
  check_message(plan, farsum_set_cutoff(plan, FARSUM_MODIFIER_SWITCH, 0.4, 0.3), FARSUM_ERROR_OPTION,
                "switch distance");
  check_message(plan, farsum_set_cutoff(plan, FARSUM_MODIFIER_SHIFT, 0, INFINITY), FARSUM_ERROR_OPTION,
                "finite");
  check_message(plan, farsum_set_cutoff(plan, FARSUM_MODIFIER_NONE, 0, NAN), FARSUM_ERROR_OPTION, "cutoff");
  check_message(plan, farsum_set_split(plan, FARSUM_SPLIT_C1, 0), FARSUM_ERROR_OPTION, "split_distance");
  CHECK(forces_in(plan, &f.p, FARSUM_PART_ALL).energy == energy);
}

static void check_job_refused(const force_field *f, int64_t sources, farsum_part part, farsum_status status,
                              const char *words) {
  farsum_plan *plan = new_plan((options){.tolerance = 1e-4});
  problem p = f->p;
  p.sources = p.targets = sources, p.pairs = 0;
  force_result r = blank_forces(&p);
  job_arrays arrays;
  const farsum_job job = force_job(&p, part, &r, &arrays);
  CHECK_OK(plan, set_force_field(plan, f));
  CHECK_OK(plan, set_points(plan, &p));
  check_message(plan, farsum_run(plan, &job), status, words);
  CHECK(isnan(r.force[0][0]) && isnan(r.potential[0]) && isnan(r.energy) && isnan(r.terms[0]));
}

static void jobs_that_the_terms_do_not_suit(void) {
  force_field f = uncharged_chain(4, CUBIC, "xyz", 0.5), slab = uncharged_chain(4, CUBIC, "xy", 0.3);
  const int64_t n = f.p.sources;
  check_job_refused(&f, n, FARSUM_PART_ALL, FARSUM_ERROR_CELL, "cutoff: 0.5 is not under half");
  f.cutoff.cutoff = 0.4, slab.corrects = true;
  check_job_refused(&slab, n, FARSUM_PART_ALL, FARSUM_ERROR_CELL, "dispersion_correction");
  check_job_refused(&f, n - 1, FARSUM_PART_ALL, FARSUM_ERROR_COUNT, "there are 64, for 63");
  check_job_refused(&f, n, FARSUM_PART_FAST, FARSUM_ERROR_SEQUENCE, "no split");
  check_job_refused(&f, n, (farsum_part)3, FARSUM_ERROR_OPTION, "part");
  f.split = FARSUM_SPLIT_C1, f.split_distance = 0.6;
  check_job_refused(&f, n, FARSUM_PART_SLOW, FARSUM_ERROR_CELL, "split_distance");
  memcpy(f.p.source[41], f.p.source[21], sizeof *f.p.source);
  f.epsilon[41] = f.epsilon[21] = 1;
  check_job_refused(&f, n, FARSUM_PART_ALL, FARSUM_ERROR_RANGE, "index 21");
  f.exception[0][0] = n;
  check_job_refused(&f, n, FARSUM_PART_ALL, FARSUM_ERROR_VALUE, "exceptions: one has the index 64");
}

const test lennard_jones_tests[] = {
    TEST(a_small_lennard_jones_fluid, QUICK),
    TEST(every_rule_and_modifier, 0),
    TEST(lennard_jones_in_every_cell, 0),
    TEST(dense_fluids, 0),
    TEST(long_cutoffs_with_distant_exceptions, 0),
    TEST(a_crystal_with_a_shell_at_the_cutoff, 0),
    TEST(all_pairs_without_a_cutoff, 0),
    TEST(distant_clusters_and_a_drop_in_a_wide_cell, QUICK),
    TEST(pairs_within_a_float_of_the_cutoff, QUICK),
    TEST(overlapping_atoms_and_any_units, 0),
    TEST(lennard_jones_virial_is_the_derivative_by_strain, 0),
    TEST(the_dispersion_correction, 0),
    TEST(forces_of_both_kinds_in_every_method, 0),
    TEST(lennard_jones_steps_repeat_verify_and_allocate_nothing, 0),
    TEST(bad_parameters_are_named_and_lose_nothing, QUICK),
    TEST(jobs_that_the_terms_do_not_suit, QUICK),
    {0},
};
