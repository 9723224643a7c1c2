#include "judge.h"

#include "base/parallel.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

enum { AFFORDABLE_PAIRS = 10000000, FEWEST_SAMPLES = 1000 };

static double distance(const double a[3], const double b[3]) {
  return hypot(hypot(a[0] - b[0], a[1] - b[1]), a[2] - b[2]);
}

static const double origin[3];

static int64_t heaviest(const problem *p) {
  int64_t best = 0;
  for (int64_t i = 0; i < p->sources; i++)
    if (fabs(p->charge[i]) > fabs(p->charge[best])) best = i;
  return best;
}

static int64_t outermost(const problem *p) {
  double mean[3] = {0};
  for (int64_t i = 0; i < p->sources; i++)
    for (int k = 0; k < 3; k++) mean[k] += p->source[i][k] / (double)p->sources;
  int64_t best = 0;
  for (int64_t i = 0; i < p->sources; i++)
    if (distance(p->source[i], mean) > distance(p->source[best], mean)) best = i;
  return best;
}

typedef struct {
  double along;
  int64_t index;
} projection;

static int compare_projections(const void *a, const void *b) {
  const double first = ((const projection *)a)->along, second = ((const projection *)b)->along;
  return (first > second) - (first < second);
}

/* Sweeps along a direction that no shape is flat in. */
static int64_t one_of_closest_pair(const problem *p) {
  projection *line = scratch(p->sources * sizeof *line);
  for (int64_t i = 0; i < p->sources; i++)
    line[i] = (projection){0.431 * p->source[i][0] + 0.577 * p->source[i][1] + 0.693 * p->source[i][2], i};
  qsort(line, p->sources, sizeof *line, compare_projections);
  double closest = INFINITY;
  int64_t best = 0;
  for (int64_t i = 0; i < p->sources; i++)
    for (int64_t j = i + 1; j < p->sources && line[j].along - line[i].along < closest; j++) {
      const double apart = distance(p->source[line[i].index], p->source[line[j].index]);
      if (apart == 0 || apart >= closest) continue;
      closest = apart;
      best = line[i].index;
    }
  return best;
}

static void sum_exactly(const problem *p, const truth *t) {
  double *axes[3];
  for (int k = 0; k < 3; k++) {
    axes[k] = scratch(p->sources * sizeof(double));
    for (int64_t i = 0; i < p->sources; i++) axes[k][i] = p->source[i][k];
  }
  for (int64_t i = 0; i < t->samples + t->watched; i++)
    memcpy(t->exact[i].position, p->target[t->index[i]], sizeof(double[3]));
  fs_reference_sum(p->sources, axes, p->charge, t->samples + t->watched, t->exact, fs_default_threads());
}

truth find_truth(const problem *p) {
  const int64_t affordable = FS_MAX(AFFORDABLE_PAIRS / (p->sources + 1), FEWEST_SAMPLES);
  truth t = {.samples = FS_MIN(p->targets, affordable)};
  t.index = scratch((t.samples + WATCHED) * sizeof *t.index);
  t.exact = scratch((t.samples + WATCHED) * sizeof *t.exact);
  const int mark = ownership_mark();
  generator random = {0};
  for (int64_t i = 0; i < t.samples; i++) {
    const int64_t first = i * p->targets / t.samples, next = (i + 1) * p->targets / t.samples;
    t.index[i] = first + random_below(&random, (int)(next - first));
  }
  if (p->sources && !has_separate_targets(p)) {
    const int64_t watched[WATCHED] = {heaviest(p), outermost(p), one_of_closest_pair(p)};
    memcpy(t.index + t.samples, watched, sizeof watched);
    t.watched = WATCHED;
  }
  sum_exactly(p, &t);
  release_since(mark);
  return t;
}

double contract_scale(const fs_exact *exact, int output, double tolerance) {
  const double size = output ? distance(exact->gradient, origin) : fabs(exact->potential);
  return fmax(fmax(size, exact->largest[output]), 1e-15 / tolerance * exact->summed[output]);
}

static double relative_error(const truth *t, const result *r, int64_t sample, int output, double tolerance) {
  const fs_exact *exact = &t->exact[sample];
  const int64_t i = t->index[sample];
  const double error =
      output ? distance(r->gradient[i], exact->gradient) : fabs(r->potential[i] - exact->potential);
  return error / fmax(contract_scale(exact, output, tolerance), DBL_MIN);
}

static bool is_finite(const result *r) {
  for (int64_t i = 0; i < r->count; i++)
    if (!isfinite(r->potential[i]) || !isfinite(distance(r->gradient[i], origin))) return false;
  return true;
}

errors measure(const truth *t, const result *r, double tolerance) {
  if (!is_finite(r)) return (errors){INFINITY, INFINITY, INFINITY};
  double mean_square[2] = {0}, watched = 0;
  for (int output = 0; output < 2; output++) {
    for (int64_t i = 0; i < t->samples; i++)
      mean_square[output] += fs_square(relative_error(t, r, i, output, tolerance)) / (double)t->samples;
    for (int64_t i = 0; i < t->watched; i++)
      watched = fmax(watched, relative_error(t, r, t->samples + i, output, tolerance));
  }
  return (errors){sqrt(mean_square[0]), sqrt(mean_square[1]), watched};
}

double worst_error(const truth *t, const result *r) {
  const errors e = measure(t, r, FARSUM_MAX_TOLERANCE);
  return e.potential <= e.gradient ? e.gradient : e.potential;
}

double check_contract(const truth *t, const result *r, double tolerance) {
  const errors e = measure(t, r, tolerance);
  CHECK_THAT(e.potential <= tolerance && e.gradient <= tolerance && e.watched <= 100 * tolerance,
             "error / tolerance at %.2g: potential %.3g, gradient %.3g, watched %.3g", tolerance,
             e.potential / tolerance, e.gradient / tolerance, e.watched / tolerance);
  return fmax(fmax(e.potential, e.gradient), e.watched / 100) / tolerance;
}

void check_solution(options o, const problem *p, const truth *t) {
  const int mark = ownership_mark();
  farsum_plan *plan = new_plan(o);
  const double start = fs_seconds();
  const result r = solved(plan, p);
  const double seconds = fs_seconds() - start, used = check_contract(t, &r, o.tolerance);
  if (isfinite(used))
    note("error/tol %8.2g  tol %7.1e  order %2.0f  %-6s  passes %.0f  %6.3f s", used, o.tolerance,
         reported(plan, FARSUM_REPORT_ORDER),
         reported(plan, FARSUM_REPORT_PRECISION) == FARSUM_FLOAT ? "float" : "double",
         reported(plan, FARSUM_REPORT_PASSES), seconds);
  release_since(mark);
}
