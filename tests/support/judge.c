#include "judge.h"

#include "base/parallel.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

enum {
  AFFORDABLE_PAIRS = 10000000,
  FEWEST_SAMPLES = 1000,
  AFFORDABLE_IN_A_CELL = 250000,
  FEWEST_IN_A_CELL = 600 /* fewer would let one target in a corner rule the rms */
};

static double distance(const double a[3], const double b[3]) {
  return hypot(hypot(a[0] - b[0], a[1] - b[1]), a[2] - b[2]);
}

static const double origin[3];

static double strength(const problem *p, int64_t i) {
  return p->charge ? fabs(p->charge[i]) : distance(p->dipole ? p->dipole[i] : origin, origin);
}

static int64_t heaviest(const problem *p) {
  int64_t best = 0;
  for (int64_t i = 0; i < p->sources; i++)
    if (strength(p, i) > strength(p, best)) best = i;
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

static const double *column(int64_t count, double (*rows)[3], int k) {
  double *values = scratch(count * sizeof *values);
  for (int64_t i = 0; i < count; i++) values[i] = rows[i][k];
  return values;
}

static double length_of(const problem *p, const double *own_lengths, int64_t i) {
  return own_lengths ? own_lengths[i] : p->length;
}

static void list_partners(const problem *p, fs_reference_sources *s) {
  int64_t *offset = scratch((p->sources + 1) * sizeof *offset);
  int32_t *partner = scratch(2 * p->pairs * sizeof *partner);
  double *scale = scratch(2 * p->pairs * sizeof *scale);
  for (int64_t k = 0; k < 2 * p->pairs; k++) offset[p->pair[k / 2][k % 2]]++;
  for (int64_t i = 0; i < p->sources; i++) offset[i + 1] += offset[i];
  for (int64_t k = 0; k < 2 * p->pairs; k++) {
    const int64_t place = --offset[p->pair[k / 2][k % 2]];
    partner[place] = (int32_t)p->pair[k / 2][1 - k % 2];
    scale[place] = p->pair_scale ? p->pair_scale[k / 2] : 0;
  }
  s->partner_offset = offset, s->partner = partner, s->partner_scale = scale;
}

static fs_reference_sources reference_sources(const problem *p) {
  fs_reference_sources s = {.count = p->sources, .kernel = p->kernel, .cell = (const double *)p->cell};
  memcpy(s.periodic, p->periodic, sizeof s.periodic);
  if (p->pairs) list_partners(p, &s);
  s.charge = p->charge ? p->charge : scratch(p->sources * sizeof(double));
  for (int k = 0; k < 3; k++) {
    s.position[k] = column(p->sources, p->source, k);
    if (p->dipole) s.dipole[k] = column(p->sources, p->dipole, k);
  }
  if (p->length == 0 && !p->source_length && !p->target_length) return s;
  double *lengths = scratch(p->sources * sizeof *lengths);
  for (int64_t i = 0; i < p->sources; i++) lengths[i] = length_of(p, p->source_length, i);
  s.length = lengths;
  return s;
}

static void sum_exactly(const problem *p, const truth *t, fs_splitting splitting, int threads) {
  const fs_reference_sources sources = reference_sources(p);
  const bool separate = has_separate_targets(p);
  for (int64_t i = 0; i < t->samples + t->watched; i++) {
    const int64_t target = target_of(p, t->index[i]);
    memcpy(t->exact[i].position, p->target[target], sizeof(double[3]));
    t->exact[i].length = length_of(p, separate ? p->target_length : p->source_length, target);
    t->exact[i].self = separate ? -1 : target;
  }
  fs_error error = {0};
  fs_arena arena = fs_host_arena(&error);
  fs_buffer room = {0};
  const farsum_status status = fs_reference_solve_split(
      &sources, splitting, p->hessian, t->samples + t->watched, t->exact, &arena, &room, threads);
  fs_arena_clear(&arena);
  if (status != FARSUM_OK) abandon(error.message);
}

truth find_truth(const problem *p) { return truth_by(p, (fs_splitting){0}, fs_default_threads()); }

truth truth_by(const problem *p, fs_splitting splitting, int threads) {
  const int64_t pairs = p->cell ? AFFORDABLE_IN_A_CELL : AFFORDABLE_PAIRS / (p->dipole || p->hessian ? 4 : 1);
  const int64_t affordable = FS_MAX(pairs / (p->sources + 1), p->cell ? FEWEST_IN_A_CELL : FEWEST_SAMPLES);
  truth t = {.samples = FS_MIN(rows_of(p), affordable)};
  t.index = scratch((t.samples + WATCHED) * sizeof *t.index);
  t.exact = scratch((t.samples + WATCHED) * sizeof *t.exact);
  const int mark = ownership_mark();
  generator random = {0};
  for (int64_t i = 0; i < t.samples; i++) {
    const int64_t first = i * rows_of(p) / t.samples, next = (i + 1) * rows_of(p) / t.samples;
    t.index[i] = first + random_below(&random, (int)(next - first));
  }
  if (p->sources && !has_separate_targets(p) && !p->active) {
    const int64_t watched[WATCHED] = {heaviest(p), outermost(p), one_of_closest_pair(p)};
    memcpy(t.index + t.samples, watched, sizeof watched);
    t.watched = WATCHED;
  }
  sum_exactly(p, &t, splitting, threads);
  release_since(mark);
  return t;
}

static const double *exact_values(const fs_exact *exact, int output) {
  return output == POTENTIAL ? &exact->potential : output == GRADIENT ? exact->gradient : exact->hessian;
}

result result_of_truth(const problem *p, const truth *t) {
  const result r = blank_result_for(p);
  for (int output = 0; output < outputs_of(&r); output++) {
    const size_t bytes = components_of(output) * sizeof(double);
    memset(row_of(&r, output, 0), 0, r.count * bytes);
    for (int64_t i = 0; i < t->samples + t->watched; i++)
      memcpy(row_of(&r, output, t->index[i]), exact_values(&t->exact[i], output), bytes);
  }
  return r;
}

result exact_result(const problem *p) {
  const truth t = find_truth(p);
  if (t.samples != rows_of(p)) abandon("too many rows for an exact result");
  return result_of_truth(p, &t);
}

/* Of a - b, or of a if b is null. A Hessian holds each entry off its diagonal twice. */
static double magnitude(int output, const double *a, const double *b) {
  double size = 0;
  for (int k = 0; k < components_of(output); k++)
    size = hypot(size, (k < 3 ? 1 : sqrt(2)) * (a[k] - (b ? b[k] : 0)));
  return size;
}

double contract_scale(const fs_exact *exact, int output, double tolerance) {
  const double size = magnitude(output, exact_values(exact, output), NULL);
  return fmax(fmax(size, exact->largest[output]), 1e-15 / tolerance * exact->summed[output]);
}

double absolute_error(const truth *t, const result *r, int64_t sample, int output) {
  return magnitude(output, row_of(r, output, t->index[sample]), exact_values(&t->exact[sample], output));
}

static double relative_error(const truth *t, const result *r, int64_t sample, int output, double tolerance) {
  return absolute_error(t, r, sample, output) /
         fmax(contract_scale(&t->exact[sample], output, tolerance), DBL_MIN);
}

static bool is_finite(const result *r) {
  for (int output = 0; output < OUTPUTS; output++) {
    const double *values = row_of(r, output, 0);
    for (int64_t i = 0; values && i < r->count * components_of(output); i++)
      if (!isfinite(values[i])) return false;
  }
  return true;
}

errors measure(const truth *t, const result *r, double tolerance) {
  if (!is_finite(r)) return (errors){INFINITY, INFINITY, INFINITY, INFINITY};
  double mean_square[OUTPUTS] = {0}, watched = 0;
  for (int output = 0; output < OUTPUTS; output++) {
    if (!row_of(r, output, 0)) continue;
    for (int64_t i = 0; i < t->samples; i++)
      mean_square[output] += fs_square(relative_error(t, r, i, output, tolerance)) / (double)t->samples;
    for (int64_t i = 0; i < t->watched; i++)
      watched = fmax(watched, relative_error(t, r, t->samples + i, output, tolerance));
  }
  return (errors){sqrt(mean_square[POTENTIAL]), sqrt(mean_square[GRADIENT]), sqrt(mean_square[HESSIAN]),
                  watched};
}

/* Unlike fmax, it lets no NaN pass. */
static double largest_rms(errors e) {
  return isnan(e.potential + e.gradient + e.hessian) ? INFINITY
                                                     : fmax(fmax(e.potential, e.gradient), e.hessian);
}

double worst_error(const truth *t, const result *r) {
  return largest_rms(measure(t, r, FARSUM_MAX_TOLERANCE));
}

double check_contract(const truth *t, const result *r, double tolerance) {
  const errors e = measure(t, r, tolerance);
  const double used = fmax(largest_rms(e), e.watched / 100) / tolerance;
  CHECK_THAT(used <= 1,
             "error / tolerance at %.2g: potential %.3g, gradient %.3g, Hessian %.3g, watched %.3g",
             tolerance, e.potential / tolerance, e.gradient / tolerance, e.hessian / tolerance,
             e.watched / tolerance);
  return used;
}

void check_each_vector(const problem *p, const result *r, double tolerance) {
  for (int v = 0; v < FS_MAX(p->vectors, 1); v++) {
    const int mark = ownership_mark();
    const problem one = vector_of(p, v);
    const result its = result_of_vector(p, r, v);
    const truth t = find_truth(&one);
    qualify("vector %d", v);
    check_contract(&t, &its, tolerance);
    release_since(mark);
  }
  qualify("%s", "");
}

double l2_error(const truth *t, const result *r, int output) {
  double error = 0, size = 0;
  for (int64_t i = 0; i < t->samples; i++) {
    error = hypot(error, absolute_error(t, r, i, output));
    size = hypot(size, magnitude(output, exact_values(&t->exact[i], output), NULL));
  }
  return error / size;
}

double nonlinearity(const result r[3], const truth *first, const truth *second) {
  double worst = 0;
  for (int output = 0; output < outputs_of(r); output++)
    for (int64_t i = 0; i < r->count; i++) {
      const double *a = row_of(&r[0], output, i), *b = row_of(&r[1], output, i),
                   *sum = row_of(&r[2], output, i);
      double off = 0;
      for (int k = 0; k < components_of(output); k++) off += fabs(sum[k] - a[k] - b[k]);
      off /= first->exact[i].summed[output] + second->exact[i].summed[output];
      worst = isnan(off) ? INFINITY : fmax(worst, off);
    }
  return worst;
}

long double exact_energy(const problem *p, const truth *t) {
  if (t->samples != p->sources) abandon("the energy needs the truth at every source");
  long double twice = 0;
  for (int64_t i = 0; i < p->sources; i++)
    twice += (p->charge ? p->charge[i] : 0) * t->exact[i].potential +
             fs_dot(p->dipole ? p->dipole[i] : origin, t->exact[i].gradient);
  return twice / 2;
}

double energy_scale(const problem *p, const truth *t, double tolerance) {
  double twice = 0;
  for (int64_t i = 0; i < t->samples; i++) {
    if (p->charge) twice += fabs(p->charge[i]) * contract_scale(&t->exact[i], POTENTIAL, tolerance);
    if (p->dipole)
      twice += distance(p->dipole[i], origin) * contract_scale(&t->exact[i], GRADIENT, tolerance);
  }
  return twice / 2;
}

void check_energy(const problem *p, const truth *t, double energy, double tolerance) {
  const double error = fabs(energy - (double)exact_energy(p, t)), scale = energy_scale(p, t, tolerance);
  CHECK_THAT(error <= tolerance * scale, "the energy's error / tolerance at %.2g: %.3g", tolerance,
             error / (tolerance * scale));
}

result checked_result(farsum_plan *plan, options o, const problem *p, const truth *t) {
  const double start = fs_seconds();
  const result r = solved(plan, p);
  const double seconds = fs_seconds() - start, used = check_contract(t, &r, o.tolerance);
  if (settings.verbose && isfinite(used)) {
    const errors e = measure(t, &r, o.tolerance);
    note("error/tol %7.2g (%7.2g %7.2g %7.2g)  tol %7.1e  order %2.0f  %-6s  passes %.0f  %6.3f s", used,
         e.potential / o.tolerance, e.gradient / o.tolerance, e.hessian / o.tolerance, o.tolerance,
         reported(plan, FARSUM_REPORT_ORDER),
         reported(plan, FARSUM_REPORT_PRECISION) == FARSUM_FLOAT ? "float" : "double",
         reported(plan, FARSUM_REPORT_PASSES), seconds);
  }
  return r;
}

farsum_plan *checked_plan(options o, const problem *p, const truth *t) {
  farsum_plan *plan = new_plan(o);
  (void)checked_result(plan, o, p, t);
  return plan;
}

void check_solution(options o, const problem *p, const truth *t) {
  const int mark = ownership_mark();
  farsum_plan *plan = checked_plan(o, p, t);
  if (p->cell && p->periodic[0] && p->periodic[1] && p->periodic[2] &&
      reported(plan, FARSUM_REPORT_IMAGES) == 0) {
    o.host_tree = true;
    checked_plan(o, p, t);
  }
  release_since(mark);
}

void check_each_method(const problem *p, double tolerance) {
  const int mark = ownership_mark(), leaf_size = (int)(-3 * log10(tolerance));
  const truth t = find_truth(p);
  for (farsum_method method = FARSUM_FMM; method <= FARSUM_DIRECT; method++) {
    qualify("method %d, leaf size %d", method, leaf_size);
    farsum_plan *plan =
        checked_plan((options){.tolerance = tolerance, .method = method, .leaf_size = leaf_size}, p, &t);
    /* No cell is much smaller than a common softening length, which may leave no far field. */
    if (method != FARSUM_DIRECT && (p->length < 0.02 || p->source_length))
      CHECK(reported(plan, method == FARSUM_FMM ? FARSUM_REPORT_M2L_PAIRS : FARSUM_REPORT_M2P_PAIRS) > 0);
  }
  qualify("%s", "");
  release_since(mark);
}
