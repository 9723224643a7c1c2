/* A hash table holds the sources that stay, by their cell in a grid that is a little coarser than the reach.
 */
#include "merge.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define REACH 0x1p-51 /* in widths of the box */
#define CELLS 0x1p46  /* across the box: few points are within reach of a face */

enum { LOOKAHEAD = 16 };

typedef struct {
  double corner[3], inverse_width, reach;
  const double *sources;
  uint32_t *slots; /* 0 if free; else 1 + a source's index, under spare bits of its hash */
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
  for (int64_t i = 0; i < points->n_sources + points->n_targets; i++) {
    const double *x = point_at(points, i);
    for (int k = 0; k < 3; k++) {
      if (!isfinite(x[k])) return false;
      least[k] = x[k] < least[k] ? x[k] : least[k];
      most[k] = x[k] > most[k] ? x[k] : most[k];
    }
  }
  for (int k = 0; k < 3; k++) width = fmax(width, most[k] - least[k]);
  if (!(width >= 1e-300 && width <= 1e300)) return false;
  memcpy(g->corner, least, sizeof least);
  g->inverse_width = 1 / width;
  g->reach = REACH * width;
  return true;
}

/* Never falls as x rises. The half keeps lattices and flat sets off the faces. */
static int64_t cell_along(const grid *g, int axis, double x) {
  return (int64_t)((x - g->corner[axis]) * g->inverse_width * CELLS + 0.5);
}

static uint64_t stir(uint64_t hash, int64_t cell) {
  hash = (hash + (uint64_t)cell) * 0x9e3779b97f4a7c15U;
  return hash ^ hash >> 32;
}

static uint64_t hash_of(int64_t x, int64_t y, int64_t z) { return stir(stir(stir(stir(0, x), y), z), 0); }

static uint64_t hash_at(const grid *g, const double x[3]) {
  return hash_of(cell_along(g, 0, x[0]), cell_along(g, 1, x[1]), cell_along(g, 2, x[2]));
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

static const double *find_in_cell(const grid *g, uint64_t hash, const double x[3]) {
  for (uint64_t slot = first_slot(g, hash); g->slots[slot]; slot = next_slot(g, slot)) {
    if ((g->slots[slot] ^ (uint32_t)hash) & ~g->index_mask) continue;
    const double *source = g->sources + 3 * (int64_t)((g->slots[slot] & g->index_mask) - 1);
    if (within_reach(g, source, x)) return source;
  }
  return NULL;
}

static const double *find_close_source(const grid *g, const double x[3]) {
  int64_t from[3], to[3];
  for (int k = 0; k < 3; k++) {
    from[k] = cell_along(g, k, x[k] - g->reach);
    to[k] = cell_along(g, k, x[k] + g->reach);
  }
  for (int64_t a = from[0]; a <= to[0]; a++)
    for (int64_t b = from[1]; b <= to[1]; b++)
      for (int64_t c = from[2]; c <= to[2]; c++) {
        const double *source = find_in_cell(g, hash_of(a, b, c), x);
        if (source) return source;
      }
  return NULL;
}

static void insert(grid *g, int64_t source) {
  const uint64_t hash = hash_at(g, g->sources + 3 * source);
  uint64_t slot = first_slot(g, hash);
  while (g->slots[slot]) slot = next_slot(g, slot);
  g->slots[slot] = ((uint32_t)hash & ~g->index_mask) | (uint32_t)(source + 1);
}

static bool move(fs_fmm3d_points *points, int64_t i, const double to[3]) {
  const size_t size = 3 * sizeof(double);
  const double *from = point_at(points, i);
  if (from[0] == to[0] && from[1] == to[1] && from[2] == to[2]) return true;
  if (!points->copy) {
    double *copy = points->copy = malloc((size_t)(points->n_sources + points->n_targets) * size);
    if (!copy) return false;
    points->sources = memcpy(copy, points->sources, (size_t)points->n_sources * size);
    if (points->n_targets)
      points->targets =
          memcpy(copy + 3 * points->n_sources, points->targets, (size_t)points->n_targets * size);
  }
  memcpy(points->copy + 3 * i, to, size);
  return true;
}

bool fs_fmm3d_merge_close_points(fs_fmm3d_points *points) {
  const int64_t all = points->n_sources + points->n_targets;
  grid g = {.sources = points->sources, .size = 3 * (uint64_t)points->n_sources};
  if (points->n_sources == 0 || !measure_box(points, &g)) return true;
  while (g.index_mask < points->n_sources) g.index_mask = 2 * g.index_mask + 1;
  g.slots = calloc(g.size, sizeof *g.slots);
  bool has_memory = g.slots != NULL;
  for (int64_t i = 0; i < all && has_memory; i++) {
    if (i + LOOKAHEAD < all)
      __builtin_prefetch(&g.slots[first_slot(&g, hash_at(&g, point_at(points, i + LOOKAHEAD)))]);
    const double *close = find_close_source(&g, point_at(points, i));
    if (close)
      has_memory = move(points, i, close);
    else if (i < points->n_sources)
      insert(&g, i);
  }
  free(g.slots);
  return has_memory;
}
