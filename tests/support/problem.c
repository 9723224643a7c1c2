#include "problem.h"

#include "api/plan.h"

#include <string.h>

problem blank_problem(int64_t sources) {
  double(*points)[3] = scratch(sources * sizeof *points);
  return (problem){sources, sources, points, points, scratch(sources * sizeof(double))};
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

problem small_problem(void) { return new_problem(PLUMMER, SIGNED, 300, 1); }

options small_options(void) { return (options){.tolerance = 1e-4, .leaf_size = 8}; }

result blank_result(int64_t count) {
  const result r = {count, scratch(count * sizeof(double)), scratch(count * sizeof(double[3]))};
  for (int64_t i = 0; i < count; i++)
    r.potential[i] = r.gradient[i][0] = r.gradient[i][1] = r.gradient[i][2] = NAN;
  return r;
}

bool is_blank(const result *r) {
  const result blank = blank_result(r->count);
  return same_bits(r, &blank);
}

bool same_bits(const result *a, const result *b) {
  return a->count == b->count && !memcmp(a->potential, b->potential, a->count * sizeof(double)) &&
         !memcmp(a->gradient, b->gradient, a->count * sizeof(double[3]));
}

farsum_status configure(farsum_plan *plan, options o) {
  fs_plan_context(plan)->kernel_downgrade = o.kernel_downgrade;
  FS_TRY(farsum_set_backend(plan, settings.backend));
  FS_TRY(farsum_set_method(plan, o.method));
  FS_TRY(farsum_set_leaf_size(plan, o.leaf_size));
  FS_TRY(farsum_set_threads(plan, o.threads));
  FS_TRY(farsum_set_tree_builder(plan, o.host_tree ? FARSUM_HOST : FARSUM_DEVICE));
  return o.tolerance > 0 ? farsum_set_tolerance(plan, o.tolerance)
                         : farsum_set_order(plan, o.order, o.precision);
}

farsum_status set_points(farsum_plan *plan, const problem *p) {
  const farsum_input sources = {.data = p->source}, targets = {.data = p->target};
  if (has_separate_targets(p)) return farsum_set_points(plan, p->sources, &sources, p->targets, &targets);
  return farsum_set_points(plan, p->sources, &sources, 0, NULL);
}

farsum_status evaluate(farsum_plan *plan, const problem *p, const result *r) {
  return farsum_evaluate(plan, &(farsum_input){.data = p->charge}, &(farsum_output){.data = r->potential},
                         &(farsum_output){.data = r->gradient});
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

farsum_plan *new_plan(options o) {
  farsum_plan *plan = NULL;
  CHECK_OK(NULL, farsum_plan_create(&plan));
  own(plan, destroy_plan);
  CHECK_OK(plan, configure(plan, o));
  return plan;
}

result evaluated(farsum_plan *plan, const problem *p) {
  const result r = blank_result(p->targets);
  CHECK_OK(plan, evaluate(plan, p, &r));
  return r;
}

result solved(farsum_plan *plan, const problem *p) {
  return CHECK_OK(plan, set_points(plan, p)) ? evaluated(plan, p) : blank_result(p->targets);
}

result solved_afresh(options o, const problem *p) {
  const result r = blank_result(p->targets);
  CHECK_OK(NULL, solve_in_own_plan(o, p, &r));
  return r;
}

double reported(farsum_plan *plan, farsum_report_item item) {
  double value = NAN;
  CHECK_OK(plan, farsum_report(plan, item, &value));
  return value;
}
