/* From particles to expansions: P2M, and P2L, which is P2M at inverted points. Lanes run across sources.
 *
 * A dipole's component expands as a charge would, differentiated against its axis. */
#ifndef FS_KERNELS_EXPAND_H
#define FS_KERNELS_EXPAND_H

#include "cpu/kernels/cells.h"

enum { SOURCE_VECTORS = REGISTERS / 8, SOURCE_SLOTS = SOURCE_VECTORS * LANES };

typedef struct {
  vec source[4][SOURCE_VECTORS + 1]; /* position and charge; a spare vector takes stores that overshoot */
  const double *strength;            /* [source]: what acts as the charge */
  int count, order;
  bool inverted, has_sums;
  local_frame frame;
  vec *sums; /* [term], before the monic scale; zero between expansions */
  const fs_job *job;
} expander;

INLINE void expand_vectors(const expander *from, int vectors) {
  const int order = from->order;
  const real *recurrence = from->job->operators->recurrence;
  vec u[SOURCE_VECTORS][3], square[SOURCE_VECTORS];
  complex_vec power[SOURCE_VECTORS];
  UNROLLED for (int v = 0; v < vectors; v++) {
    UNROLLED for (int k = 0; k < 3; k++) u[v][k] = from->source[k][v];
    power[v] = (complex_vec){from->source[3][v], splat(0)};
    if (from->inverted) power[v].re *= invert_point(u[v]);
    square[v] = dot(u[v], u[v]);
  }
  vec *sums = from->sums;
  for (int m = 0; m <= order; m++) {
    monic p[SOURCE_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) p[v] = (monic){splat(1), splat(0)};
    for (ptrdiff_t n = m, middle = fs_term(m, 0); n <= order; n++, middle += 2 * n) {
      vec cosine = sums[middle + m], sine = sums[middle - m];
      UNROLLED for (int v = 0; v < vectors; v++) {
        cosine += p[v].now * power[v].re;
        sine += p[v].now * power[v].im;
        p[v] = next_monic(p[v], u[v][2], square[v], recurrence[middle + m]);
      }
      sums[middle - m] = sine;
      sums[middle + m] = cosine; /* last, because for m = 0 these are one term */
    }
    UNROLLED for (int v = 0; v < vectors; v++) power[v] =
        complex_product(power[v], (complex_vec){u[v][0], u[v][1]});
  }
}

/* A double layer has no charges, and nor have the images in a virial's second sum. */
static void expand_staged(expander *from) {
  const real anywhere_but_the_centre = (real)0.5 + from->inverted;
  for (int k = 0; k < 4; k++)
    *(unaligned_vec *)((real *)from->source[k] + from->count) = splat(k < 3 ? anywhere_but_the_centre : 0);
  int vectors = whole_vectors(from->count);
  while (vectors && bits_of(at_least(splat(0), magnitude(from->source[3][vectors - 1]))) == ALL_LANES)
    vectors--;
  from->has_sums |= vectors > 0;
  UNROLLED for (int constant = 1; constant <= SOURCE_VECTORS; constant++) {
    if (vectors == constant) expand_vectors(from, constant);
  }
  from->count = 0;
}

static void expand_sources(expander *from, span sources) {
  const fs_job *job = from->job;
  for (int32_t i = sources.begin; i < sources.end;) {
    const int slot = from->count, taken = FS_MIN(FS_MIN(LANES, sources.end - i), SOURCE_SLOTS - slot);
    UNROLLED for (int k = 0; k < 3; k++) {
      *(unaligned_vec *)((real *)from->source[k] + slot) =
          load_relative(job->tree->source[k] + i, from->frame.origin[k], from->frame.scale);
    }
    *(unaligned_vec *)((real *)from->source[3] + slot) = load_doubles(from->strength + i);
    i += taken;
    from->count = slot + taken;
    if (from->count == SOURCE_SLOTS) expand_staged(from);
  }
}

/* Returns whether there was anything to add. */
static bool add_expansion(expander *from, real *expansion) {
  if (from->count) expand_staged(from);
  if (!from->has_sums) return false;
  from->has_sums = false;
  const vec *scale = from->job->operators->weight[FS_VALUE];
  for (int v = 0; v < whole_vectors(fs_terms(from->order)); v++) {
    vec rows[LANES], *sums = from->sums + v * LANES;
    UNROLLED for (int i = 0; i < LANES; i++) rows[i] = sums[i], sums[i] = splat(0);
    ((vec *)expansion)[v] += transposed_sum(rows, LANES) * scale[v];
  }
  return true;
}

static expander new_expander(const fs_job *job, int worker, bool inverted) {
  flush_denormals();
  const expander from = {.inverted = inverted, .sums = scratch_of(job, worker), .job = job};
  memset(from.sums, 0, fs_padded_terms(job->order + (job->dipole[0] != NULL)) * sizeof(vec));
  return from;
}

static bool add_cells(expander *from, const int32_t *cells, int64_t count, const double *strength, int order,
                      real *expansion) {
  from->strength = strength;
  from->order = order;
  for (int64_t i = 0; i < count; i++) expand_sources(from, sources_of(fs_acting(from->job->tree, cells[i])));
  return add_expansion(from, expansion);
}

/* Adds the sources of some cells to an expansion about the centre of `cell`. */
static void expand_cells(expander *from, const int32_t *cells, int64_t count, int32_t cell, real *expansion) {
  const fs_job *job = from->job;
  from->frame = frame_of(job->tree, cell);
  (void)add_cells(from, cells, count, job->charge, job->order, expansion);
  if (!job->dipole[0]) return;
  const int order = from->inverted ? job->order + 1 : FS_MAX(job->order - 1, 0);
  real *as_charges = (real *)(from->sums + fs_padded_terms(job->order + 1));
  for (int axis = 0; axis < 3; axis++) {
    memset(as_charges, 0, fs_padded_terms(order) * sizeof(real));
    if (add_cells(from, cells, count, job->dipole[axis], order, as_charges))
      add_derivative(job, !from->inverted, axis, as_charges, -from->frame.scale, job->order, expansion);
  }
}

/* A leaf belongs to the chunk that has its first source. */
static void p2m(void *context, int64_t begin, int64_t end, int worker) {
  const fs_job *job = context;
  expander from = new_expander(job, worker, false);
  leaf_walk walk = {.tree = job->tree, .wanted = {begin, end}, .by_sources = true};
  for (int32_t leaf; next_leaf(&walk, &leaf);) {
    if (job->tree->cell[leaf].first_source < begin) continue;
    clear_expansion(job, multipole_of(job, leaf));
    expand_cells(&from, &leaf, 1, leaf, multipole_of(job, leaf));
  }
}

static void p2l(void *context, int64_t begin, int64_t end, int worker) {
  const fs_job *job = context;
  const fs_list *list = &job->tree->p2l;
  const span cells = cells_of(job, begin, end);
  if (list->offset[cells.begin] == list->offset[cells.end]) return;
  expander from = new_expander(job, worker, true);
  for (int32_t cell = cells.begin; cell < cells.end; cell++) {
    const int64_t first = list->offset[cell], count = list->offset[cell + 1] - first;
    if (count && job->tree->cell[cell].targets)
      expand_cells(&from, list->source + first, count, cell, local_of(job, cell));
  }
}

#endif
