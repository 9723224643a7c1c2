/* Gaussian charges, against their formulas and against the reference. */
#include "pair/field.h"
#include "support/cells.h"
#include "support/molecules.h"
#include "support/strain.h"

#include <string.h>

#define PI 3.14159265358979323846

/* Widths over a factor of three, unless some are `points`. */
static problem with_widths(problem p, double widest, bool points) {
  p.kernel = FARSUM_GAUSSIAN;
  p.source_length = draw_lengths(p.sources, widest / 3, widest, 1);
  if (has_separate_targets(&p)) p.target_length = draw_lengths(p.targets, widest / 3, widest, 2);
  for (int64_t i = 0; points && i < p.sources; i += 3) p.source_length[i] = 0;
  return p;
}

static double pair_variance(const problem *p, int64_t target, int64_t source) {
  const double *of_targets = has_separate_targets(p) ? p->target_length : p->source_length;
  return fs_square(of_targets[target]) + fs_square(p->source_length[source]);
}

/* The reference is held to a formula's values, and then the library to the reference's. */
static truth check_formula(const problem *p, fs_field formula(const problem *, int64_t)) {
  const truth t = find_truth(p);
  const result r = blank_result_for(p);
  for (int64_t i = 0; i < p->targets; i++) {
    const fs_field field = formula(p, i);
    r.potential[i] = field.potential;
    memcpy(r.gradient[i], field.gradient, sizeof field.gradient);
  }
  check_contract(&t, &r, 1e-12);
  return t;
}

static fs_field sum_error_functions(const problem *p, int64_t i) {
  fs_field sum = fs_no_field();
  for (int64_t j = 0; j < p->sources; j++) {
    if (j == i && !has_separate_targets(p)) continue;
    const double r = sqrt(fs_distance_square(p->target[i], p->source[j])),
                 x = r / sqrt(2 * pair_variance(p, i, j)),
                 edge = isinf(x) ? 0 : 2 * x * exp(-x * x) / sqrt(PI);
    sum.potential += p->charge[j] * erf(x) / r;
    for (int k = 0; k < 3; k++)
      sum.gradient[k] += p->charge[j] * (edge - erf(x)) * (p->target[i][k] - p->source[j][k]) / (r * r * r);
  }
  return sum;
}

static void unequal_widths_add_in_quadrature(void) {
  for (int separate = 0; separate < 2; separate++) {
    describe("separate targets %d", separate);
    problem p = new_problem(CUBE, SIGNED, 500, 1);
    if (separate) add_targets(&p, CUBE, 300, 2);
    p = with_widths(p, 0.04, true);
    (void)check_formula(&p, sum_error_functions);
    check_each_method(&p, separate ? 1e-3 : 1e-9);
  }
}

/* All pairs then have one length, which neither end has. */
static void one_width_at_each_end(void) {
  problem p = new_problem(CUBE, SIGNED, 500, 1);
  add_targets(&p, CUBE, 300, 2);
  p.kernel = FARSUM_GAUSSIAN, p.length = 0.02;
  p.target_length = draw_lengths(p.targets, 0.05, 0.05, 1);
  check_each_method(&p, 1e-6);
}

/* Over every wave but the zeroth, less the particle's own term. The cell's rows are along the axes. */
static fs_field sum_waves(const problem *p, int64_t i) {
  enum { MOST_TURNS = 15, SIDE = 2 * MOST_TURNS + 1 };
  const double volume = p->cell[0][0] * p->cell[1][1] * p->cell[2][2];
  long double potential = -p->charge[i] / (sqrt(PI) * p->source_length[i]), gradient[3] = {0};
  for (int number = 0; number < SIDE * SIDE * SIDE / 2; number++) {
    const int turns[3] = {number % SIDE, number / SIDE % SIDE, number / (SIDE * SIDE)};
    double wave[3];
    for (int k = 0; k < 3; k++) wave[k] = 2 * PI * (turns[k] - MOST_TURNS) / p->cell[k][k];
    const double square = fs_dot(wave, wave);
    for (int64_t j = 0; j < p->sources; j++) {
      const double phase = fs_dot(wave, p->source[i]) - fs_dot(wave, p->source[j]),
                   amplitude =
                       8 * PI * p->charge[j] * exp(-square * pair_variance(p, i, j) / 2) / (volume * square);
      potential += amplitude * cos(phase);
      for (int k = 0; k < 3; k++) gradient[k] -= amplitude * wave[k] * sin(phase);
    }
  }
  return (fs_field){
      (double)potential, {(double)gradient[0], (double)gradient[1], (double)gradient[2]}, {{0}}};
}

/* The widest pairs reach over two cells. Unequal widths shift the potential of a neutral cell too. */
static void a_small_cell_against_a_fourier_sum(void) {
  for (int charged = 0; charged < 2; charged++) {
    describe("charged %d", charged);
    const problem p =
        with_widths(in_cell(new_problem(CUBE, charged ? EQUAL : SIGNED, 8, 1), CUBIC, "xyz"), 0.2, false);
    if (!charged) make_neutral(&p);
    const truth t = check_formula(&p, sum_waves);
    check_solution((options){.tolerance = 1e-3}, &p, &t);
    check_solution((options){.tolerance = 1e-9}, &p, &t);
  }
}

static void wide_charges_with_every_feature_in_every_rank(void) {
  static const char *const ranks[] = {"xyz", "xy", "z"};
  static const cell_shape shapes[] = {TRICLINIC, FCC, NEEDLE, CUBIC};
  for (int i = 0; i < 3 * COUNT(ranks); i++) {
    const int kind = i / COUNT(ranks);
    describe("periodic in %s, kind %d", ranks[i % 3], kind);
    problem p = new_problem(DUPLICATES, SIGNED, 40, i);
    if (kind == 0) add_targets(&p, CUBE, 30, 2);
    p = with_features(p, kind == 1 ? WITH_DIPOLES | WITH_HESSIAN | WITH_SUBSET : 0);
    if (kind == 2) p = with_exclusions(p, i);
    p = with_widths(charged_in_cell(p, shapes[i % COUNT(shapes)], ranks[i % 3]), i % 3 ? 0.25 : 0.08, true);
    const truth t = find_truth(&p);
    check_solution((options){.tolerance = i % 2 ? 1e-3 : 1e-6}, &p, &t);
  }
}

/* Narrow ones, for which a cube is folded. */
static void many_charges_of_one_width_in_a_cube(void) {
  problem p = in_cell(new_problem(CUBE, EQUAL, 3000, 1), CUBIC, "xyz");
  p.kernel = FARSUM_GAUSSIAN, p.length = 0.012;
  const truth t = find_truth(&p);
  check_solution((options){.tolerance = 1e-5}, &p, &t);
}

/* By Ewald's sum where that can, and by a tree. */
static void virial_of_charged_gaussians(void) {
  static const char *const boundaries[] = {"", "xyz", "xz"};
  for (int b = 0; b < COUNT(boundaries); b++) {
    const problem open = with_features(new_problem(CUBE, EQUAL, 12, 1), b == 1 ? 0 : WITH_DIPOLES);
    const problem p = with_widths(charged_in_cell(open, TRICLINIC, boundaries[b]), 0.1, true);
    const expectation e = expect(&p);
    for (int leaf_size = 0; leaf_size <= 64; leaf_size += 64) {
      describe("periodic in \"%s\", leaves of %d", boundaries[b], leaf_size);
      const options o = {.tolerance = 1e-5, .leaf_size = leaf_size};
      const result r = blank_result_for(&p);
      double energy = NAN, virial[9] = {0};
      job_arrays arrays;
      farsum_job job = job_for(&p, &r, &arrays);
      job.energies = &energy, job.virials = virial;
      farsum_plan *plan = new_plan(o);
      CHECK_OK(plan, set_points(plan, &p));
      CHECK_OK(plan, farsum_run(plan, &job));
      check_energy(&p, &e.t, energy, o.tolerance);
      check_virial(&p, &e, virial, o.tolerance);
    }
  }
}

static void a_reach_of_many_cells_is_refused(void) {
  problem p = in_cell(new_problem(CUBE, SIGNED, 4, 1), CUBIC, "xyz");
  farsum_plan *plan = new_plan((options){.tolerance = 1e-3});
  p.kernel = FARSUM_GAUSSIAN, p.length = 0.61;
  CHECK_OK(plan, set_points(plan, &p));
  p.length = 0.62;
  CHECK(set_points(plan, &p) == FARSUM_ERROR_CELL);
  CHECK(strstr(farsum_message(plan), "8 times the cell's smallest width") != NULL);
}

const test gaussians_tests[] = {
    TEST(unequal_widths_add_in_quadrature, 0),       TEST(one_width_at_each_end, QUICK),
    TEST(a_small_cell_against_a_fourier_sum, QUICK), TEST(wide_charges_with_every_feature_in_every_rank, 0),
    TEST(many_charges_of_one_width_in_a_cube, 0),    TEST(virial_of_charged_gaussians, 0),
    TEST(a_reach_of_many_cells_is_refused, 0),       {0},
};
