#include "problem.h"

#include "api/plan.h"

#include <string.h>

problem blank_problem(int64_t sources) {
  double(*points)[3] = scratch(sources * sizeof *points);
  return (problem){.sources = sources,
                   .targets = sources,
                   .source = points,
                   .target = points,
                   .charge = scratch(sources * sizeof(double))};
}

problem new_problem(geometry shape, charge_law law, int64_t sources, uint64_t seed) {
  generator random = {seed};
  const problem p = blank_problem(sources);
  draw_points(&random, shape, sources, p.source);
  draw_charges(&random, law, sources, p.charge);
  return p;
}

void add_targets(problem *p, geometry shape, int64_t targets, uint64_t seed) {
  p->targets = targets;
  p->target = new_problem(shape, EQUAL, targets, seed).source;
}

problem with_new_charges(const problem *p, charge_law law, uint64_t seed) {
  problem changed = *p;
  changed.charge = new_problem(CUBE, law, p->sources, seed).charge;
  return changed;
}

double *draw_lengths(int64_t count, double low, double high, uint64_t seed) {
  generator random = {seed};
  double *lengths = scratch(count * sizeof *lengths);
  for (int64_t i = 0; i < count; i++) lengths[i] = log_uniform(&random, low, high);
  return lengths;
}

static void add_dipoles(generator *random, problem *p, int64_t count) {
  p->dipole = scratch(count * sizeof *p->dipole);
  draw_dipoles(random, SCATTERED, count, NULL, p->dipole);
  for (int64_t i = 0; i < count; i++) scale_values(3, p->dipole[i], 0.2 * p->charge[i]);
}

problem with_features(problem p, int features) {
  generator random = {features};
  if (features & (WITH_DIPOLES | DIPOLES_ALONE)) add_dipoles(&random, &p, p.sources);
  if (features & DIPOLES_ALONE) p.charge = NULL;
  p.hessian = features & WITH_HESSIAN;
  p.kernel = features & WITH_PLUMMER ? FARSUM_PLUMMER : FARSUM_SPLINE;
  if (features & (WITH_SPLINE | WITH_PLUMMER)) p.length = 0.05;
  if (features & OWN_LENGTHS) {
    p.source_length = draw_lengths(p.sources, 3e-4, 0.3, 1);
    if (has_separate_targets(&p)) p.target_length = draw_lengths(p.targets, 3e-4, 0.3, 2);
  }
  if (features & WITH_SUBSET) {
    p.n_active = fs_ceil_div(p.targets, 5);
    p.active = scratch(p.n_active * sizeof *p.active);
    for (int64_t i = 0; i < p.n_active; i++) p.active[i] = random_below(&random, (int)p.targets);
  }
  return p;
}

problem with_vectors(problem p, int64_t vectors) {
  generator random = {vectors};
  const bool charged = p.charge;
  p.vectors = vectors;
  p.charge = scratch(vectors * p.sources * sizeof *p.charge);
  for (int64_t v = 0; v < vectors; v++)
    draw_charges(&random, v % CHARGE_LAWS, p.sources, p.charge + v * p.sources);
  if (p.dipole) add_dipoles(&random, &p, vectors * p.sources);
  if (!charged) p.charge = NULL;
  return p;
}

problem vector_of(const problem *p, int64_t vector) {
  problem one = *p;
  one.vectors = 0;
  if (p->charge) one.charge += vector * p->sources;
  if (p->dipole) one.dipole += vector * p->sources;
  return one;
}

result result_of_vector(const problem *p, const result *r, int64_t vector) {
  const int64_t first = vector * rows_of(p);
  return (result){rows_of(p), r->potential + first, r->gradient + first,
                  r->hessian ? r->hessian + first : NULL};
}

void change_units(problem *p, double length, double charge) {
  scale_values(3 * p->sources, *p->source, length);
  if (has_separate_targets(p)) scale_values(3 * p->targets, *p->target, length);
  if (p->charge) scale_values(p->sources, p->charge, charge);
  if (p->dipole) scale_values(3 * p->sources, *p->dipole, charge * length);
  if (p->source_length) scale_values(p->sources, p->source_length, length);
  if (p->target_length) scale_values(p->targets, p->target_length, length);
  if (p->cell) scale_values(9, *p->cell, length);
  p->length *= length;
}

problem small_problem(void) { return new_problem(PLUMMER, SIGNED, 300, 1); }

options small_options(void) { return (options){.tolerance = 1e-4, .leaf_size = 8}; }

double *row_of(const result *r, int output, int64_t row) {
  double *const first[OUTPUTS] = {r->potential, (double *)r->gradient, (double *)r->hessian};
  return first[output] ? first[output] + row * components_of(output) : NULL;
}

static void *blank_values(int64_t count) {
  double *values = scratch(count * sizeof *values);
  for (int64_t i = 0; i < count; i++) values[i] = NAN;
  return values;
}

result blank_result(int64_t count) {
  return (result){count, blank_values(count), blank_values(3 * count), NULL};
}

result blank_result_for(const problem *p) {
  result r = blank_result(FS_MAX(p->vectors, 1) * rows_of(p));
  if (p->hessian) r.hessian = blank_values(6 * r.count);
  return r;
}

bool is_blank(const result *r) {
  const result blank = blank_result_for(&(problem){.targets = r->count, .hessian = r->hessian});
  return same_bits(r, &blank);
}

bool same_bits(const result *a, const result *b) {
  bool same = a->count == b->count && !a->hessian == !b->hessian;
  for (int output = 0; same && output < OUTPUTS; output++) {
    const double *first = row_of(a, output, 0), *second = row_of(b, output, 0);
    if (first && second) same = !memcmp(first, second, a->count * components_of(output) * sizeof(double));
  }
  return same;
}

farsum_status configure(farsum_plan *plan, options o) {
  fs_plan_context(plan)->kernel_downgrade = o.kernel_downgrade;
  FS_TRY(farsum_set_backend(plan, settings.backend));
  FS_TRY(farsum_set_method(plan, o.method));
  FS_TRY(farsum_set_leaf_size(plan, o.leaf_size));
  FS_TRY(farsum_set_threads(plan, o.threads));
  FS_TRY(farsum_set_tree_builder(plan, o.host_tree ? FARSUM_HOST : FARSUM_DEVICE));
  FS_TRY(farsum_set_l2_bound(plan, o.l2_bound));
  return o.tolerance > 0 ? farsum_set_tolerance(plan, o.tolerance)
                         : farsum_set_order(plan, o.order, o.precision);
}

farsum_status set_exclusions(farsum_plan *plan, const problem *p) {
  const farsum_input first = {.data = p->pair[0], .type = FARSUM_INT64, .stride = sizeof *p->pair};
  const farsum_input second = {.data = p->pair[0] + 1, .type = FARSUM_INT64, .stride = sizeof *p->pair};
  return farsum_set_exclusions(plan, p->pairs, &first, &second,
                               p->pair_scale ? &(farsum_input){.data = p->pair_scale} : NULL);
}

farsum_status set_points(farsum_plan *plan, const problem *p) {
  const farsum_input sources = {.data = p->source}, separate = {.data = p->target};
  const farsum_input source_lengths = {.data = p->source_length}, target_lengths = {.data = p->target_length};
  const farsum_input *targets = has_separate_targets(p) ? &separate : NULL;
  const int64_t n_targets = targets ? p->targets : 0;
  FS_TRY(farsum_set_softening(plan, p->kernel, p->length));
  if (p->cell) FS_TRY(farsum_set_cell(plan, *p->cell, p->periodic));
  if (p->pair) FS_TRY(set_exclusions(plan, p));
  if (!p->source_length && !p->target_length)
    return farsum_set_points(plan, p->sources, &sources, n_targets, targets);
  return farsum_set_softened_points(plan, p->sources, &sources, p->source_length ? &source_lengths : NULL,
                                    n_targets, targets, p->target_length ? &target_lengths : NULL);
}

farsum_job job_for(const problem *p, const result *r, job_arrays *arrays) {
  *arrays = (job_arrays){{.data = p->charge},
                         {.data = p->dipole},
                         {.data = p->active, .type = FARSUM_INT64},
                         {.data = r->potential},
                         {.data = r->gradient},
                         {.data = r->hessian},
                         {0}};
  return (farsum_job){.charges = p->charge ? &arrays->charges : NULL,
                      .dipoles = p->dipole ? &arrays->dipoles : NULL,
                      .active = p->active ? &arrays->active : NULL,
                      .n_active = p->n_active,
                      .vectors = p->vectors,
                      .potential = r->potential ? &arrays->potential : NULL,
                      .gradient = r->gradient ? &arrays->gradient : NULL,
                      .hessian = r->hessian ? &arrays->hessian : NULL,
                      .virials = p->virial ? arrays->virial : NULL};
}

farsum_status evaluate(farsum_plan *plan, const problem *p, const result *r) {
  job_arrays arrays;
  const farsum_job job = job_for(p, r, &arrays);
  if (job.dipoles || job.vectors || job.active || job.hessian || job.virials) return farsum_run(plan, &job);
  return farsum_evaluate(plan, job.charges, job.potential, job.gradient);
}

farsum_status solve_in_own_plan(options o, const problem *p, const result *r) {
  farsum_plan *plan = NULL;
  farsum_status status = farsum_plan_create(&plan);
  if (status == FARSUM_OK) status = configure(plan, o);
  if (status == FARSUM_OK) status = set_points(plan, p);
  if (status == FARSUM_OK) status = evaluate(plan, p, r);
  farsum_plan_destroy(plan);
  return status;
}

static void destroy_plan(void *plan) { farsum_plan_destroy(plan); }

farsum_plan *adopted_plan(farsum_plan *plan, options o) {
  own(plan, destroy_plan);
  CHECK_OK(plan, configure(plan, o));
  return plan;
}

farsum_plan *new_plan(options o) {
  farsum_plan *plan = NULL;
  CHECK_OK(NULL, farsum_plan_create(&plan));
  return adopted_plan(plan, o);
}

result evaluated(farsum_plan *plan, const problem *p) {
  const result r = blank_result_for(p);
  CHECK_OK(plan, evaluate(plan, p, &r));
  return r;
}

result solved(farsum_plan *plan, const problem *p) {
  return CHECK_OK(plan, set_points(plan, p)) ? evaluated(plan, p) : blank_result_for(p);
}

result solved_afresh(options o, const problem *p) {
  const result r = blank_result_for(p);
  CHECK_OK(NULL, solve_in_own_plan(o, p, &r));
  return r;
}

double reported(farsum_plan *plan, farsum_report_item item) {
  double value = NAN;
  CHECK_OK(plan, farsum_report(plan, item, &value));
  return value;
}
