#include "force_field.h"

#include "molecules.h"

problem new_chain(int side, uint64_t seed) {
  generator random = {seed};
  problem p = new_problem(CUBE, SIGNED, (int64_t)side * side * side, seed);
  allow_pairs(&p, 2 * p.sources);
  for (int i = 0; i < p.sources; i++) {
    const int row = i / side, layer = row / side;
    const int site[3] = {row % 2 ? side - 1 - i % side : i % side,
                         layer % 2 ? side - 1 - row % side : row % side, layer};
    for (int k = 0; k < 3; k++) p.source[i][k] = (site[k] + uniform(&random, 0.3, 0.7)) / side;
    if (i > 0) add_pair(&p, i - 1, i, 0);
    if (i > 1) add_pair(&p, i, i - 2, 0.5);
  }
  return p;
}

static void add_exception(force_field *f, int64_t first, int64_t second, double sigma, double epsilon) {
  const int64_t k = f->exceptions++;
  f->exception[k][0] = first, f->exception[k][1] = second;
  f->exception_sigma[k] = sigma, f->exception_epsilon[k] = epsilon;
}

force_field new_force_field(problem p, double size, uint64_t seed) {
  generator random = {seed};
  const size_t n = p.sources;
  force_field f = {p,
                   scratch(n * sizeof *f.type),
                   scratch(n * sizeof(double)),
                   scratch(n * sizeof(double)),
                   .exception = scratch(n * sizeof *f.exception),
                   .exception_sigma = scratch(n * sizeof(double)),
                   .exception_epsilon = scratch(n * sizeof(double)),
                   .cutoff.cutoff = INFINITY};
  for (int i = 0; i < p.sources; i++) {
    f.type[i] = random_below(&random, ATOM_TYPES), f.sigma[i] = size * uniform(&random, 0.7, 1.2);
    f.epsilon[i] = f.type[i] == ATOM_TYPES - 1 ? 0 : uniform(&random, 0.1, 2) / size;
    const int back = i % 4 == 3 ? 1 + i / 4 % 3 : i % 16 == 8 ? i / 2 : 0;
    if (back) add_exception(&f, i, i - back, size * uniform(&random, 0.6, 1), i % 5 ? 0.5 / size : 0);
  }
  for (int i = 0; i < ATOM_TYPES - 1; i++)
    for (int j = 0; j <= i; j++) {
      f.a[i][j] = f.a[j][i] = uniform(&random, 1, 4) * pow(size, 11);
      f.b[i][j] = f.b[j][i] = (i + j == 1 ? 0 : uniform(&random, 1, 4)) * pow(size, 5);
    }
  return f;
}

farsum_status set_force_field(farsum_plan *plan, const force_field *f) {
  const farsum_input first = {&f->exception[0][0], FARSUM_INT64, .stride = sizeof *f->exception},
                     second = {&f->exception[0][1], FARSUM_INT64, .stride = sizeof *f->exception};
  FS_TRY(f->has_table ? farsum_set_lennard_jones_table(plan, f->p.sources,
                                                       &(farsum_input){.data = f->type, .type = FARSUM_INT32},
                                                       ATOM_TYPES, f->a[0], f->b[0])
                      : farsum_set_lennard_jones(plan, f->p.sources, &(farsum_input){.data = f->sigma},
                                                 &(farsum_input){.data = f->epsilon}, f->rule));
  FS_TRY(farsum_set_lennard_jones_pairs(plan, f->exceptions, &first, &second,
                                        &(farsum_input){.data = f->exception_sigma},
                                        &(farsum_input){.data = f->exception_epsilon}));
  FS_TRY(farsum_set_cutoff(plan, f->cutoff.modifier, f->cutoff.start, f->cutoff.cutoff));
  FS_TRY(farsum_set_dispersion_correction(plan, f->corrects));
  return farsum_set_split(plan, f->split, f->split_distance);
}

force_result blank_forces(const problem *p) {
  const result field = blank_result(rows_of(p));
  return (force_result){
      blank_result(rows_of(p)).gradient, field.potential, field.gradient, NAN, {NAN}, {NAN}};
}

farsum_job force_job(const problem *p, farsum_part part, force_result *r, job_arrays *arrays) {
  farsum_job job = job_for(p, &(result){rows_of(p), r->potential, r->gradient, NULL}, arrays);
  arrays->hessian = (farsum_output){.data = r->force};
  job.force = &arrays->hessian, job.part = part;
  if (!p->active) job.energies = &r->energy, job.energy_terms = r->terms, job.virials = r->virial;
  return job;
}

force_result forces_in(farsum_plan *plan, const problem *p, farsum_part part) {
  force_result r = blank_forces(p);
  job_arrays arrays;
  const farsum_job job = force_job(p, part, &r, &arrays);
  CHECK_OK(plan, farsum_run(plan, &job));
  return r;
}

force_result forces_afresh(options o, const force_field *f, farsum_part part) {
  farsum_plan *plan = new_plan(o);
  CHECK_OK(plan, set_force_field(plan, f));
  CHECK_OK(plan, set_points(plan, &f->p));
  return forces_in(plan, &f->p, part);
}

static void add_well(fs_short_field *field, const double apart[3], double sigma, double epsilon,
                     fs_reference_cutoff cutoff) {
  const long double cube = (long double)sigma * sigma * sigma, sixth = cube * cube;
  fs_reference_lennard_jones(field, apart, 4 * epsilon * sixth * sixth, 4 * epsilon * sixth, cutoff);
}

/* Sets `value` of each atom that a pair joins to atom i. */
static void mark_pairs(int64_t count, int64_t (*pair)[2], int64_t i, int64_t value[]) {
  for (int64_t k = 0; k < count; k++)
    if (pair[k][0] == i || pair[k][1] == i) value[pair[k][0] + pair[k][1] - i] = k;
}

fs_short_field *exact_short_range(const force_field *f, bool fast) {
  const problem *p = &f->p;
  fs_short_field *field = scratch(p->sources * sizeof *field);
  int64_t *excluded = scratch(2 * p->sources * sizeof *excluded), *excepted = excluded + p->sources;
  fs_lattice lattice;
  fs_error error;
  CHECK(fs_make_lattice(&error, p->cell ? p->cell[0] : NULL, p->periodic, &lattice) == FARSUM_OK);
  for (int64_t i = 0; i < p->sources; i++) {
    for (int64_t j = 0; j < 2 * p->sources; j++) excluded[j] = -1;
    mark_pairs(p->pairs, p->pair, i, excluded), mark_pairs(f->exceptions, f->exception, i, excepted);
    for (int64_t j = 0; j < p->sources; j++) {
      const double scale = j == i ? 0 : excluded[j] < 0 ? 1 : p->pair_scale ? p->pair_scale[excluded[j]] : 0;
      double apart[3];
      for (int k = 0; k < 3; k++) apart[k] = p->source[i][k] - p->source[j][k];
      if (lattice.periodic) fs_move(&lattice, fs_nearest_image(&lattice, apart), apart);
      if (fast)
        fs_reference_fast_coulomb(&field[i], apart, scale * p->charge[j], f->split, f->split_distance);
      else if (excepted[j] >= 0)
        add_well(&field[i], apart, f->exception_sigma[excepted[j]], f->exception_epsilon[excepted[j]],
                 (fs_reference_cutoff){.cutoff = INFINITY});
      else if (scale != 0 && f->has_table)
        fs_reference_lennard_jones(&field[i], apart, f->a[f->type[i]][f->type[j]],
                                   f->b[f->type[i]][f->type[j]], f->cutoff);
      else if (scale != 0)
        add_well(&field[i], apart,
                 f->rule == FARSUM_GEOMETRIC ? sqrt(f->sigma[i] * f->sigma[j])
                                             : (f->sigma[i] + f->sigma[j]) / 2,
                 sqrt(f->epsilon[i] * f->epsilon[j]), f->cutoff);
    }
  }
  return field;
}

void check_lennard_jones(const force_field *f, const fs_short_field exact[], const force_result *r,
                         double tolerance) {
  double squares = 0, energy = 0, magnitudes = 0;
  for (int64_t i = 0; i < f->p.sources; i++) {
    double error = 0, size = 0;
    for (int k = 0; k < 3; k++)
      error = hypot(error, (double)(r->force[i][k] + exact[i].gradient[k])),
      size = hypot(size, (double)exact[i].gradient[k]);
    squares += error == 0 ? 0 : fs_square(error / fmax(size, exact[i].largest));
    energy += (double)exact[i].energy / 2, magnitudes += fabs((double)exact[i].energy) / 2;
  }
  CHECK_AT_MOST(sqrt(squares / (double)f->p.sources), tolerance);
  CHECK_AT_MOST(fabs(r->energy - energy), tolerance * magnitudes);
  CHECK(r->terms[FARSUM_TERM_LENNARD_JONES] == r->energy && r->terms[FARSUM_TERM_ELECTROSTATIC] == 0);
}
