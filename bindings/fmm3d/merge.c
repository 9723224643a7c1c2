/* A hash table holds sources by their cell in a grid that is a little coarser than the reach. All threads
 * look for a close pair. If there is one, a single thread merges in order, so that the result is repeatable.
 */
#include "merge.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define REACH 0x1p-51 /* in widths of the box */

/* In steps of the reach: a cell's side, and how far apart two close points can seem after rounding. */
enum { CELL = 64, SLACK = 2 };
enum { LOOKAHEAD = 16, THREADS_FROM = 10000 };

typedef struct {
  double corner[3], inverse_width;
  const double *sources;
  atomic_uint *slots; /* 0 if free; else 1 + a source's index, under spare bits of its hash */
  uint32_t index_mask;
  uint64_t size;
} grid;

/* Sources come first, then targets. */
static const double *point_at(const fs_fmm3d_points *points, int64_t i) {
  return i < points->n_sources ? points->sources + 3 * i : points->targets + 3 * (i - points->n_sources);
}

/* False if there is nothing to do: the points are all one, or farsum will refuse them. */
static bool measure_box(const fs_fmm3d_points *points, grid *g) {
  double least[3] = {INFINITY, INFINITY, INFINITY}, most[3] = {-INFINITY, -INFINITY, -INFINITY}, width = 0;
  const int64_t all = points->n_sources + points->n_targets;
#pragma omp parallel for reduction(min : least) reduction(max : most) if (all >= THREADS_FROM)
  for (int64_t i = 0; i < all; i++) {
    const double *point = point_at(points, i);
    for (int k = 0; k < 3; k++) {
      const double x = isfinite(point[k]) ? point[k] : INFINITY;
      least[k] = x < least[k] ? x : least[k];
      most[k] = x > most[k] ? x : most[k];
    }
  }
  for (int k = 0; k < 3; k++) width = isfinite(most[k]) ? fmax(width, most[k] - least[k]) : INFINITY;
  if (!(width >= 1e-300 && width <= 1e300)) return false;
  memcpy(g->corner, least, sizeof least);
  g->inverse_width = 1 / width;
  return true;
}

/* The half cell keeps lattices and flat sets off the faces. */
static inline uint64_t steps_along(const grid *g, int axis, const double x[3]) {
  return (uint64_t)(int64_t)((x[axis] - g->corner[axis]) * g->inverse_width * (1 / REACH)) + CELL / 2;
}

static inline uint64_t hash_of(uint64_t x, uint64_t y, uint64_t z) {
  const uint64_t odd = 0x9e3779b97f4a7c15U, sum = (x * odd + y) * odd + z, hash = (sum ^ sum >> 32) * odd;
  return hash ^ hash >> 32;
}

static inline uint64_t hash_at(const grid *g, const double x[3]) {
  return hash_of(steps_along(g, 0, x) / CELL, steps_along(g, 1, x) / CELL, steps_along(g, 2, x) / CELL);
}

static uint64_t first_slot(const grid *g, uint64_t hash) { return (hash >> 32) * g->size >> 32; }
static uint64_t next_slot(const grid *g, uint64_t slot) { return slot + 1 < g->size ? slot + 1 : 0; }

static bool within_reach(const grid *g, const double a[3], const double b[3]) {
  double square = 0;
  for (int k = 0; k < 3; k++) {
    const double apart = (a[k] - b[k]) * g->inverse_width;
    square += apart * apart;
  }
  return square < REACH * REACH;
}

/* A source of this cell within reach of x. If there is none, and `number` is not 0, x goes in under it. */
static inline const double *visit(const grid *g, uint64_t hash, const double x[3], uint32_t number) {
  const uint32_t tag = (uint32_t)hash & ~g->index_mask;
  for (uint64_t slot = first_slot(g, hash);; slot = next_slot(g, slot)) {
    unsigned held = number ? 0 : g->slots[slot];
    if (number ? atomic_compare_exchange_strong(&g->slots[slot], &held, tag | number) : !held) return NULL;
    if ((held & ~g->index_mask) != tag) continue;
    const double *source = g->sources + 3 * (int64_t)((held & g->index_mask) - 1);
    if (within_reach(g, source, x)) return source;
  }
}

/* The same in the other cells that x can reach, which are mostly none. */
static const double *visit_neighbours(const grid *g, uint64_t home, const double x[3]) {
  const uint64_t at[3] = {steps_along(g, 0, x), steps_along(g, 1, x), steps_along(g, 2, x)};
  bool by_a_face = false;
  for (int k = 0; k < 3; k++) by_a_face |= (at[k] + SLACK) % CELL < (uint64_t)2 * SLACK;
  if (!by_a_face) return NULL;
  for (uint64_t a = (at[0] - SLACK) / CELL; a <= (at[0] + SLACK) / CELL; a++)
    for (uint64_t b = (at[1] - SLACK) / CELL; b <= (at[1] + SLACK) / CELL; b++)
      for (uint64_t c = (at[2] - SLACK) / CELL; c <= (at[2] + SLACK) / CELL; c++) {
        const uint64_t hash = hash_of(a, b, c);
        const double *source = hash == home ? NULL : visit(g, hash, x, 0);
        if (source) return source;
      }
  return NULL;
}

/* Whether a point is within reach of a source, and not equal to it. A source goes in before it looks around,
 * so of two that come at once, one at least sees the other. */
static bool any_is_close(const grid *g, const double *points, int64_t count, bool are_sources) {
  atomic_bool found = false;
#pragma omp parallel for if (count >= THREADS_FROM)
  for (int64_t i = 0; i < count; i++) {
    if (found) continue;
    const double *x = points + 3 * i;
    if (i + LOOKAHEAD < count) __builtin_prefetch(&g->slots[first_slot(g, hash_at(g, x + 3 * LOOKAHEAD))]);
    const uint64_t home = hash_at(g, x);
    const double *close = visit(g, home, x, are_sources ? i + 1 : 0);
    if (!close) close = visit_neighbours(g, home, x);
    if (close && (close[0] != x[0] || close[1] != x[1] || close[2] != x[2])) found = true;
  }
  return found;
}

static bool merge(const grid *g, fs_fmm3d_points *points) {
  const int64_t all = points->n_sources + points->n_targets;
  double *copy = malloc((size_t)all * sizeof(double[3]));
  if (!copy) return false;
  memset((void *)g->slots, 0, g->size * sizeof *g->slots);
  for (int64_t i = 0; i < all; i++) {
    const double *x = point_at(points, i);
    const uint64_t home = hash_at(g, x);
    const double *close = visit_neighbours(g, home, x);
    if (!close) close = visit(g, home, x, i < points->n_sources ? i + 1 : 0);
    memcpy(copy + 3 * i, close ? close : x, sizeof(double[3]));
  }
  points->sources = points->copy = copy;
  points->targets = copy + 3 * points->n_sources;
  return true;
}

bool fs_fmm3d_merge_close_points(fs_fmm3d_points *points) {
  grid g = {.size = 3 * (uint64_t)points->n_sources};
  if (points->n_sources == 0 || !measure_box(points, &g)) return true;
  g.sources = points->sources;
  while (g.index_mask < points->n_sources) g.index_mask = 2 * g.index_mask + 1;
  g.slots = calloc(g.size, sizeof *g.slots);
  if (!g.slots) return false;
  const bool any = any_is_close(&g, points->sources, points->n_sources, true) ||
                   any_is_close(&g, points->targets, points->n_targets, false);
  const bool done = !any || merge(&g, points);
  free((void *)g.slots);
  return done;
}
