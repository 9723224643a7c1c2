/* How kernels find their cells, and a cell's data. */
#ifndef FS_KERNELS_CELLS_H
#define FS_KERNELS_CELLS_H

#include "cpu/kernels/roots.h"

typedef struct {
  int32_t begin, end;
} span;

INLINE span overlap(span a, span b) { return (span){FS_MAX(a.begin, b.begin), FS_MIN(a.end, b.end)}; }
INLINE span sources_of(fs_cell cell) { return (span){cell.first_source, cell.first_source + cell.sources}; }
INLINE span targets_of(fs_cell cell) { return (span){cell.first_target, cell.first_target + cell.targets}; }

/* Yields, in Morton order, the leaves that own any of a span of the targets or sources. */
typedef struct {
  const fs_tree *tree;
  span wanted;
  bool by_sources;
  int32_t next; /* cell to look at */
} leaf_walk;

INLINE int32_t cell_after(const fs_tree *tree, int32_t cell) {
  while ((cell & 7) == 7) cell = tree->group[cell >> 3].parent;
  return cell ? cell + 1 : FS_NO_CELL;
}

static bool next_leaf(leaf_walk *walk, int32_t *leaf) {
  const fs_tree *tree = walk->tree;
  while (walk->next != FS_NO_CELL) {
    const int32_t cell = walk->next;
    const span owned = walk->by_sources ? sources_of(tree->cell[cell]) : targets_of(tree->cell[cell]);
    const span shared = overlap(owned, walk->wanted);
    const bool wanted = shared.begin < shared.end;
    if (wanted && !fs_is_leaf(tree, cell)) {
      walk->next = 8 * tree->child[cell];
      continue;
    }
    walk->next = cell_after(tree, cell);
    *leaf = cell;
    if (wanted) return true;
  }
  return false;
}

INLINE real *expansion_in(const fs_job *job, void *expansions, int32_t row) {
  return (real *)expansions + (size_t)row * fs_padded_terms(job->order);
}

INLINE real *multipole_of(const fs_job *job, int32_t cell) {
  return expansion_in(job, job->multipoles, job->row[cell]);
}

INLINE real *local_of(const fs_job *job, int32_t cell) {
  return expansion_in(job, job->locals, job->row[cell] - job->first_row);
}

INLINE void clear_expansion(const fs_job *job, real *expansion) {
  memset(expansion, 0, fs_padded_terms(job->order) * sizeof(real));
}

/* The cells of a chunk of groups. */
INLINE span cells_of(const fs_job *job, int64_t begin, int64_t end) {
  return (span){8 * (job->first_group + begin), 8 * (job->first_group + end)};
}

INLINE void *scratch_of(const fs_job *job, int worker) {
  return job->scratch + worker * fs_scratch_bytes(job->order);
}

/* Adds `factor` times the derivative of an expansion, in the degrees up to `order`. */
INLINE void add_derivative(const fs_job *job, bool multipole, int axis, const real *from, real factor,
                           int order, real *to) {
  const fs_share *shares = job->operators->derivative[multipole][axis];
  for (int term = 0; term < fs_terms(order); term++, shares += 2)
    to[term] +=
        factor * (real)(shares[0].weight * from[shares[0].term] + shares[1].weight * from[shares[1].term]);
}

/* Coordinates (x - origin) * scale. */
typedef struct {
  double origin[3], scale;
} local_frame;

INLINE local_frame frame_of(const fs_tree *tree, int32_t cell) {
  return (local_frame){
      {fs_cell_centre(tree, cell, 0), fs_cell_centre(tree, cell, 1), fs_cell_centre(tree, cell, 2)},
      1 / fs_cell_side(tree, cell)};
}

INLINE vec dot(const vec a[3], const vec b[3]) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

/* Replaces u by u / |u|^2, and returns 1 / |u|. */
INLINE vec invert_point(vec u[3]) {
  const vec inverse_square = 1 / dot(u, u);
  UNROLLED for (int k = 0; k < 3; k++) u[k] *= inverse_square;
  return square_root(inverse_square);
}

/* A step in degree of the monic polynomials of math/harmonics.h. */
typedef struct {
  vec now, before;
} monic;

INLINE monic next_monic(monic p, vec z, vec square, real recurrence) {
  return (monic){z * p.now - recurrence * square * p.before, p.now};
}

typedef struct {
  vec re, im;
} complex_vec;

INLINE complex_vec complex_product(complex_vec a, complex_vec b) {
  return (complex_vec){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

#endif
