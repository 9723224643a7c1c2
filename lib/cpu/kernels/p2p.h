/* The near field. A leaf's sources are staged end to end, so that lanes run across them and stay full however
 * small the leaves are, while a few targets at a time are broadcast.
 *
 * A pair within one chunk is computed once for both particles, by the smaller leaf; chunks therefore write
 * only their own results. A pair too close for the vector arithmetic is masked out of it, and summed from the
 * original doubles. */
#ifndef FS_KERNELS_P2P_H
#define FS_KERNELS_P2P_H

#include "cpu/kernels/cells.h"
#include "schedule/backend.h"

enum {
  TILE = REGISTERS == 32 ? 3 : 2, /* targets in registers */
  TARGET_BLOCK = 240,
  STAGE_VECTORS = 3072 / FS_VECTOR_BYTES, /* the stage stays in the first-level cache */
  STAGE_SLOTS = STAGE_VECTORS * LANES,
  CHARGE = 3
};

/* Sources that take reactions come first. Arrays have a spare vector, for stores that overshoot. */
typedef struct {
  vec source[4][STAGE_VECTORS + 1];
  vec reaction[STAGE_VECTORS][FIELDS];
  int32_t index[STAGE_SLOTS + LANES];
  lane_bits kept[STAGE_VECTORS][TILE];
  int count, reacting;
} source_stage;

typedef struct {
  source_stage stage;
  vec target[4][TARGET_BLOCK / LANES];
  quad carry[TARGET_BLOCK]; /* of each target's compensated sum over stages */
  quad unit;                /* of the sums */
  vec least_square;         /* of a distance, for the vector arithmetic */
  local_frame frame;
  span targets;
  const fs_job *job;
} near_field;

INLINE vec load_position(const double *from, const local_frame *frame, int axis) {
  return load_relative(from, FS_FLOAT ? frame->origin[axis] : 0, frame->scale);
}

static void add_exact_pair(const near_field *near, int32_t target, int32_t source, bool reacting) {
  const fs_job *job = near->job;
  double d[3];
  for (int k = 0; k < 3; k++) d[k] = job->tree->source[k][source] - job->tree->target[k][target];
  if (d[0] == 0 && d[1] == 0 && d[2] == 0) return;
  const double inverse = 1 / sqrt(d[0] * d[0] + d[1] * d[1] + d[2] * d[2]),
               cube = inverse * inverse * inverse;
  const quad field = {d[0] * cube, d[1] * cube, d[2] * cube, inverse};
  quad *results = job->results;
  results[target] += field * (real)job->charge[source];
  if (reacting) results[source] += field * (quad){-1, -1, -1, 1} * (real)job->charge[target];
}

static void add_close_pairs(const near_field *near, int first, int tile) {
  const source_stage *stage = &near->stage;
  for (int v = 0; v < whole_vectors(stage->count); v++)
    for (int t = 0; t < tile; t++)
      for (unsigned close = stage->kept[v][t] ^ ALL_LANES; close; close &= close - 1) {
        const int slot = v * LANES + __builtin_ctz(close);
        if (slot < stage->count)
          add_exact_pair(near, near->targets.begin + first + t, stage->index[slot], slot < stage->reacting);
      }
}

/* The pair law. `d` points from the target to the source; `along` is +1 for the target, -1 for the source. */
INLINE void add_pair(vec sum[FIELDS], vec charge, const vec d[3], vec inverse, vec cube, int along) {
  const vec strength = charge * cube;
  UNROLLED for (int k = 0; k < 3; k++) sum[k] =
      along > 0 ? sum[k] + strength * d[k] : sum[k] - strength * d[k];
  sum[POTENTIAL] += charge * inverse;
}

INLINE void meet_vector(near_field *near, int v, int first, int tile, bool reacting, vec sum[][FIELDS]) {
  source_stage *stage = &near->stage;
  vec source[4], reaction[FIELDS];
  UNROLLED for (int k = 0; k < 4; k++) source[k] = stage->source[k][v];
  UNROLLED for (int k = 0; k < FIELDS; k++) reaction[k] = reacting ? stage->reaction[v][k] : splat(0);
  UNROLLED for (int t = 0; t < tile; t++) {
    vec d[3];
    UNROLLED for (int k = 0; k < 3; k++) d[k] = source[k] - ((const real *)near->target[k])[first + t];
    const vec inverse = inverse_root(dot(d, d), near->least_square, &stage->kept[v][t]);
    const vec cube = inverse * inverse * inverse;
    add_pair(sum[t], source[CHARGE], d, inverse, cube, 1);
    if (reacting)
      add_pair(reaction, splat(((const real *)near->target[CHARGE])[first + t]), d, inverse, cube, -1);
  }
  if (reacting) UNROLLED for (int k = 0; k < FIELDS; k++) stage->reaction[v][k] = reaction[k];
}

INLINE void meet_tile(near_field *near, int first, int tile) {
  const int reacting = whole_vectors(near->stage.reacting), vectors = whole_vectors(near->stage.count);
  vec sum[TILE][FIELDS];
  UNROLLED for (int i = 0; i < tile * FIELDS; i++) sum[i / FIELDS][i % FIELDS] = splat(0);
  for (int v = 0; v < reacting; v++) meet_vector(near, v, first, tile, true, sum);
  for (int v = reacting; v < vectors; v++) meet_vector(near, v, first, tile, false, sum);

  quad *results = (quad *)near->job->results + near->targets.begin + first;
  UNROLLED for (int t = 0; t < tile; t++) {
    quad part;
    sum_lanes(sum[t], &part);
    part = part * near->unit - near->carry[first + t];
    const quad total = results[t] + part;
    near->carry[first + t] = total - results[t] - part;
    results[t] = total;
  }
  add_close_pairs(near, first, tile);
}

static void add_reactions(near_field *near) {
  source_stage *stage = &near->stage;
  quad *results = near->job->results;
  const quad unit = near->unit;
  for (int v = 0; v < whole_vectors(stage->reacting); v++) make_quads(stage->reaction[v]);
  for (int slot = 0; slot < stage->reacting; slot++)
    results[stage->index[slot]] += *lane_quad(stage->reaction[slot / LANES], slot % LANES) * unit;
}

/* Applies the staged sources to all targets, and empties the stage. */
static void drain_stage(near_field *near) {
  source_stage *stage = &near->stage;
  const real elsewhere = -1000;
  for (int k = 0; k < 4; k++)
    *(unaligned_vec *)((real *)stage->source[k] + stage->count) = splat(k == CHARGE ? 0 : elsewhere);
  memset(stage->reaction, 0, whole_vectors(stage->reacting) * sizeof stage->reaction[0]);

  const int targets = near->targets.end - near->targets.begin;
  int first = 0;
  for (; first + TILE <= targets; first += TILE) meet_tile(near, first, TILE);
  for (; first < targets; first++) meet_tile(near, first, 1);
  add_reactions(near);
  stage->count = stage->reacting = 0;
}

INLINE void stage_sources(near_field *near, span sources, bool reacting) {
  source_stage *stage = &near->stage;
  const fs_job *job = near->job;
  for (int32_t i = sources.begin; i < sources.end;) {
    const int slot = stage->count, taken = FS_MIN(FS_MIN(LANES, sources.end - i), STAGE_SLOTS - slot);
    UNROLLED for (int k = 0; k < 3; k++) {
      *(unaligned_vec *)((real *)stage->source[k] + slot) =
          load_position(job->tree->source[k] + i, &near->frame, k);
    }
    *(unaligned_vec *)((real *)stage->source[CHARGE] + slot) = load_doubles(job->charge + i);
    *(unaligned_ints *)(stage->index + slot) = (unaligned_ints){EACH_LANE(COUNTED, 0)} + i;
    i += taken;
    stage->count = slot + taken;
    if (reacting) stage->reacting = slot + taken;
    if (slot + taken == STAGE_SLOTS) drain_stage(near);
  }
}

/* Lengths are scaled exactly, by a power of two, such that no staged distance or its cube leaves the range of
 * the arithmetic. In float, no pair kept for it loses more than the tolerance to its rounded positions. */
static void enter_leaf(near_field *near, int32_t leaf) {
  const fs_tree *tree = near->job->tree;
  const int level = tree->group[leaf >> 3].level, deepest_scaled = FS_FLOAT ? 38 : 58;
  const double scale = (double)((int64_t)1 << FS_MIN(level, deepest_scaled));
  near->frame = frame_of(tree, leaf);
  near->frame.scale = scale;
  const real potential = scale / ROOT_GAIN, gradient = potential * potential / ROOT_GAIN;
  near->unit = (quad){gradient, gradient, gradient, potential};

  double least = 1e-18;
  if (FS_FLOAT) {
    const double sides = sqrtf(fs_single_p2p_variance(1, 0)) / near->job->tolerance;
    least = FS_MAX(1e-11, FS_MIN(0.25, FS_MAX(1e-5, sides)) * fs_cell_side(tree, leaf) * scale);
  }
  near->least_square = splat(least * least);
}

static void stage_targets(near_field *near, span targets, bool with_charges) {
  const fs_job *job = near->job;
  near->targets = targets;
  for (int v = 0; v < whole_vectors(targets.end - targets.begin); v++) {
    const int32_t i = targets.begin + v * LANES;
    for (int k = 0; k < 3; k++) near->target[k][v] = load_position(job->tree->target[k] + i, &near->frame, k);
    if (with_charges) near->target[CHARGE][v] = load_doubles(job->charge + i);
  }
  memset(near->carry, 0, (targets.end - targets.begin) * sizeof(quad));
}

/* Sources in `shared` are also targets of this chunk. Of two leaves the later one takes such pairs: it is
 * no larger, so its frame suits them. A listed cell that is not a leaf holds only later ones. */
static void stage_list(near_field *near, int32_t leaf, span shared) {
  const fs_tree *tree = near->job->tree;
  const int32_t *first = tree->p2p.source + tree->p2p.offset[leaf];
  const int32_t *last = tree->p2p.source + tree->p2p.offset[leaf + 1];
  for (const int32_t *cell = first; cell < last; cell++)
    if (*cell < leaf && fs_is_leaf(tree, *cell))
      stage_sources(near, overlap(sources_of(fs_acting(tree, *cell)), shared), true);
  for (const int32_t *cell = first; cell < last; cell++) {
    const span sources = sources_of(fs_acting(tree, *cell));
    const span skipped = *cell == leaf ? (span){0, 0} : shared;
    stage_sources(near, overlap(sources, (span){0, skipped.begin}), false);
    stage_sources(near, overlap(sources, (span){skipped.end, INT32_MAX}), false);
  }
}

static void sum_leaf(near_field *near, int32_t leaf, span chunk, bool all_sources) {
  const fs_job *job = near->job;
  const fs_cell ranges = fs_acting(job->tree, leaf);
  const span targets = overlap(targets_of(ranges), chunk);
  enter_leaf(near, leaf);
  for (int32_t first = targets.begin; first < targets.end; first += TARGET_BLOCK) {
    stage_targets(near, (span){first, FS_MIN(first + TARGET_BLOCK, targets.end)}, job->symmetric);
    if (all_sources)
      stage_sources(near, sources_of(ranges), false);
    else
      stage_list(near, leaf, job->symmetric ? chunk : (span){0, 0});
    if (near->stage.count) drain_stage(near);
  }
}

static void begin_chunk(near_field *near, const fs_job *job, span chunk) {
  near->job = job;
  near->stage.count = near->stage.reacting = 0;
  memset((quad *)job->results + chunk.begin, 0, (chunk.end - chunk.begin) * sizeof(quad));
  if (FS_FLOAT) flush_denormals();
}

static void p2p(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const span chunk = {begin, end};
  near_field near;
  begin_chunk(&near, context, chunk);
  leaf_walk walk = {.tree = near.job->tree, .wanted = chunk};
  for (int32_t leaf; next_leaf(&walk, &leaf);) sum_leaf(&near, leaf, chunk, false);
}

static void direct(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const span chunk = {begin, end};
  near_field near;
  begin_chunk(&near, context, chunk);
  sum_leaf(&near, 0, chunk, true);
}

#endif
