#include "draws.h"

#include "cells.h"
#include "molecules.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MOST_PARTS = 3 };

__attribute__((format(printf, 2, 3))) static void record(draw *d, const char *format, ...) {
  const size_t used = strlen(d->recipe);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(d->recipe + used, sizeof d->recipe - used, format, arguments);
  va_end(arguments);
}

static bool one_in(draw *d, int count) { return random_below(&d->random, count) == 0; }

/* 1 half of the time; otherwise within so many decades of it. */
static double draw_scale(draw *d, double decades) {
  return one_in(d, 2) ? 1 : pow(10, uniform(&d->random, -decades, decades));
}

static int64_t draw_count(draw *d) {
  return (int64_t)ceil(log_uniform(&d->random, one_in(d, 5) ? 0.5 : d->most / 10, d->most));
}

static void draw_part(draw *d, int64_t count, double (*points)[3]) {
  const geometry shape = random_below(&d->random, GEOMETRIES);
  const double size = draw_scale(d, 3), distance = one_in(d, 2) ? 0 : draw_scale(d, 3);
  const double squeeze = one_in(d, 5) ? log_uniform(&d->random, 1e-4, 1) : 1;
  const int axis = random_below(&d->random, 3);
  draw_points(&d->random, shape, count, points);
  for (int64_t i = 0; i < count; i++) points[i][axis] *= squeeze;
  move_points(count, points, size, distance);
  record(d, " %" PRId64 " %s, size %.2g, squeezed %.2g, at %.2g", count, geometry_name(shape), size, squeeze,
         distance);
}

static problem draw_sources(draw *d) {
  const int parts = 1 + random_below(&d->random, MOST_PARTS);
  int64_t first[MOST_PARTS + 1] = {0};
  for (int i = 0; i < parts; i++) first[i + 1] = first[i] + draw_count(d);
  const problem p = blank_problem(first[parts]);
  for (int i = 0; i < parts; i++) {
    const int64_t count = first[i + 1] - first[i];
    const charge_law law = random_below(&d->random, CHARGE_LAWS);
    const double sign = one_in(d, 3) ? -1 : 1, factor = sign * draw_scale(d, 6);
    draw_part(d, count, p.source + first[i]);
    draw_charges(&d->random, law, count, p.charge + first[i]);
    scale_values(count, p.charge + first[i], factor);
    record(d, ", %s charges x %.2g;", charge_law_name(law), factor);
  }
  return p;
}

static void draw_targets(draw *d, problem *p) {
  p->targets = draw_count(d);
  p->target = blank_problem(p->targets).source;
  record(d, " targets:");
  draw_part(d, p->targets, p->target);
  const bool overlap = one_in(d, 3);
  if (overlap) memcpy(p->target, p->source, FS_MIN(p->sources, p->targets) / 2 * sizeof *p->source);
  record(d, overlap ? ", some on sources;" : ";");
}

static void draw_units(draw *d, problem *p) {
  const double length = draw_scale(d, 30), charge = draw_scale(d, 45);
  const double shift = one_in(d, 5) ? length * log_uniform(&d->random, 1, 1e9) : 0;
  change_units(p, length, charge);
  move_points(p->sources, p->source, 1, shift);
  if (has_separate_targets(p)) move_points(p->targets, p->target, 1, shift);
  record(d, " lengths x %.2g + %.2g, charges x %.2g;", length, shift, charge);
}

static void draw_features(draw *d, problem *p) {
  int features = one_in(d, 2) ? 0 : one_in(d, 2) ? WITH_DIPOLES : DIPOLES_ALONE;
  if (one_in(d, 3)) features |= WITH_HESSIAN;
  if (one_in(d, 4)) features |= WITH_SUBSET;
  if (one_in(d, 2)) features |= one_in(d, 2) ? WITH_SPLINE : WITH_PLUMMER;
  if (features & (WITH_SPLINE | WITH_PLUMMER) && one_in(d, 2)) features |= OWN_LENGTHS;
  *p = with_features(*p, features);
  const double moment = draw_scale(d, 4), length = draw_scale(d, 3);
  if (p->dipole) scale_values(3 * p->sources, *p->dipole, moment);
  p->length *= length;
  record(d, " features %d, dipoles x %.2g, common length x %.2g;", features, moment, length);
}

/* Small leaves at a high order would only make the case slow. */
static options draw_options(draw *d, double finest) {
  options o = {.tolerance = log_uniform(&d->random, finest, FARSUM_MAX_TOLERANCE)};
  const double smallest_leaf = 0.5 * fs_square(log10(o.tolerance));
  o.method = one_in(d, 20) ? FARSUM_DIRECT : one_in(d, 5) ? FARSUM_TREECODE : FARSUM_FMM;
  o.leaf_size = one_in(d, 5) ? 0 : (int)log_uniform(&d->random, smallest_leaf, 200);
  o.kernel_downgrade = one_in(d, 4) ? random_below(&d->random, kernel_variants()) : 0;
  o.host_tree = one_in(d, 4);
  record(d, " method %d, leaf size %d, variant %d, host tree %d", o.method, o.leaf_size, o.kernel_downgrade,
         o.host_tree);
  return o;
}

/* Rows of any lengths up to 1:20, at any angles down to about 45 degrees. */
static void draw_cell(draw *d, problem *p) {
  const int flags = one_in(d, 2) ? 7 : 1 + random_below(&d->random, 6);
  const double skew = one_in(d, 3) ? 0 : 0.35, longest = one_in(d, 3) ? 20 : 1.5;
  record(d, " skew %.2g;", skew);
  p->cell = scratch(sizeof(double[3][3]));
  for (int row = 0; row < 3; row++) {
    const double length = log_uniform(&d->random, 1, longest) * (one_in(d, 4) ? -1 : 1);
    for (int k = 0; k < 3; k++) p->cell[row][k] = length * (k == row ? 1 : uniform(&d->random, -skew, skew));
    p->periodic[row] = flags >> row & 1;
    record(d, " row %.2g, periodic %d;", length, p->periodic[row]);
  }
}

/* Of the shapes, those that a slab or a wire of unit period can hold. */
static geometry draw_compact_shape(draw *d) {
  geometry shape = random_below(&d->random, GEOMETRIES);
  while (shape == FAR_CLUSTERS || shape == HALO) shape = random_below(&d->random, GEOMETRIES);
  record(d, " %s;", geometry_name(shape));
  return shape;
}

static problem draw_periodic_problem(draw *d) {
  const geometry shape = draw_compact_shape(d);
  const charge_law law = random_below(&d->random, CHARGE_LAWS);
  const int64_t count = draw_count(d);
  problem p = new_problem(shape, law, count, random_bits(&d->random));
  record(d, " %" PRId64 " %s charges;", count, charge_law_name(law));
  if (one_in(d, 4)) {
    const geometry of_targets = draw_compact_shape(d);
    const int64_t targets = draw_count(d);
    add_targets(&p, of_targets, targets, random_bits(&d->random));
    record(d, " %" PRId64 " targets;", targets);
  }
  if (one_in(d, 2)) draw_features(d, &p);
  draw_cell(d, &p);
  p.kernel = FARSUM_SPLINE;
  p.length = fmin(p.length, 0.05);
  if (p.source_length) scale_values(p.sources, p.source_length, 0.15);
  if (p.target_length) scale_values(p.targets, p.target_length, 0.15);
  if (!(p.periodic[0] && p.periodic[1] && p.periodic[2]) && one_in(d, 2)) {
    make_neutral(&p);
    record(d, " neutral;");
  }
  return p;
}

static void draw_exclusions(draw *d, problem *p) {
  if (has_separate_targets(p)) return;
  *p = with_exclusions(*p, random_bits(&d->random));
  record(d, " exclusions;");
}

static draw begin_case(const char *name, int64_t number, double share_of_size) {
  draw d = {.random = {settings.seed + number}, .most = (double)settings.size * share_of_size};
  record(&d, "%s --seed %" PRIu64 " --cases 1 --size %" PRId64 ":", name, d.random.state, settings.size);
  return d;
}

void check_random_problems(const char *name, bool jobs, bool exclusions, case_checker *check_case) {
  for (int64_t i = 0; i < (exclusions ? fs_ceil_div(settings.cases, 2) : settings.cases); i++) {
    const int mark = ownership_mark();
    draw d = begin_case(name, i, jobs ? 1.0 / 3 : 1);
    problem p = draw_sources(&d);
    if (!exclusions && one_in(&d, 3)) draw_targets(&d, &p);
    if (exclusions) draw_exclusions(&d, &p);
    if (jobs) draw_features(&d, &p);
    draw_units(&d, &p);
    options o = draw_options(&d, FARSUM_MIN_TOLERANCE);
    o.l2_bound = jobs && one_in(&d, 8);
    if (jobs && one_in(&d, 5)) p = with_vectors(p, 2 + random_below(&d.random, 3));
    check_case(&d, o, &p);
    release_since(mark);
  }
}

/* The finest tolerances take seconds in a cell, and so are drawn less often. */
void check_random_cell(draw d, case_checker *check_case) {
  const int mark = ownership_mark();
  problem p = draw_periodic_problem(&d);
  if (one_in(&d, 3)) draw_exclusions(&d, &p);
  const double length = draw_scale(&d, 30), charge = draw_scale(&d, 45);
  change_units(&p, length, charge);
  record(&d, " lengths x %.2g, charges x %.2g;", length, charge);
  const options o = draw_options(&d, one_in(&d, 10) ? FARSUM_MIN_TOLERANCE : 1e-8);
  check_case(&d, o, &p);
  release_since(mark);
}

void check_random_cells(const char *name, case_checker *check_case) {
  for (int64_t i = 0; i < fs_ceil_div(settings.cases, 2); i++)
    check_random_cell(begin_case(name, i, 0.2), check_case);
}
