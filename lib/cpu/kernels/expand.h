/* From particles to expansions: P2M, and P2L, which is P2M at inverted points. Lanes run across sources. */
#ifndef FS_KERNELS_EXPAND_H
#define FS_KERNELS_EXPAND_H

#include "cpu/kernels/cells.h"

enum { SOURCE_VECTORS = REGISTERS / 8, SOURCE_SLOTS = SOURCE_VECTORS * LANES };

typedef struct {
  vec source[4][SOURCE_VECTORS + 1]; /* position and charge; a spare vector takes stores that overshoot */
  int count;
  bool inverted;
  local_frame frame;
  vec *sums; /* [term], before the monic scale; zero between expansions */
  const fs_job *job;
} expander;

INLINE void expand_vectors(const expander *from, int vectors) {
  const int order = from->job->order;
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

static void expand_staged(expander *from) {
  const real anywhere_but_the_centre = (real)0.5 + from->inverted;
  for (int k = 0; k < 4; k++)
    *(unaligned_vec *)((real *)from->source[k] + from->count) = splat(k < 3 ? anywhere_but_the_centre : 0);
  const int vectors = whole_vectors(from->count);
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
    *(unaligned_vec *)((real *)from->source[3] + slot) = load_doubles(job->charge + i);
    i += taken;
    from->count = slot + taken;
    if (from->count == SOURCE_SLOTS) expand_staged(from);
  }
}

static void add_expansion(expander *from, real *expansion) {
  if (from->count) expand_staged(from);
  const vec *scale = from->job->operators->weight[FS_VALUE];
  for (int v = 0; v < whole_vectors(fs_terms(from->job->order)); v++) {
    vec rows[LANES], *sums = from->sums + v * LANES;
    UNROLLED for (int i = 0; i < LANES; i++) rows[i] = sums[i], sums[i] = splat(0);
    ((vec *)expansion)[v] += transposed_sum(rows, LANES) * scale[v];
  }
}

static expander new_expander(const fs_job *job, int worker, bool inverted) {
  flush_denormals();
  const expander from = {.inverted = inverted, .sums = scratch_of(job, worker), .job = job};
  memset(from.sums, 0, fs_padded_terms(job->order) * sizeof(vec));
  return from;
}

/* A leaf belongs to the chunk that has its first source. */
static void p2m(void *context, int64_t begin, int64_t end, int worker) {
  const fs_job *job = context;
  expander from = new_expander(job, worker, false);
  leaf_walk walk = {.tree = job->tree, .wanted = {begin, end}, .by_sources = true};
  for (int32_t leaf; next_leaf(&walk, &leaf);) {
    const span sources = sources_of(fs_acting(job->tree, leaf));
    if (sources.begin < begin) continue;
    from.frame = frame_of(job->tree, leaf);
    expand_sources(&from, sources);
    clear_expansion(job, job->multipoles, leaf);
    add_expansion(&from, expansion_of(job, job->multipoles, leaf));
  }
}

static void p2l(void *context, int64_t begin, int64_t end, int worker) {
  const fs_job *job = context;
  const fs_list *list = &job->tree->p2l;
  if (list->offset[begin] == list->offset[end]) return;
  expander from = new_expander(job, worker, true);
  for (int32_t cell = begin; cell < end; cell++) {
    if (list->offset[cell] == list->offset[cell + 1] || !job->tree->cell[cell].targets) continue;
    from.frame = frame_of(job->tree, cell);
    for (int64_t entry = list->offset[cell]; entry < list->offset[cell + 1]; entry++)
      expand_sources(&from, sources_of(fs_acting(job->tree, list->source[entry])));
    add_expansion(&from, expansion_of(job, job->locals, cell));
  }
}

#endif
