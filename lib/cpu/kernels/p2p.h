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
  TILE = 2, /* targets in registers */
  TARGET_BLOCK = 240,
  STAGE_VECTORS = 3072 / FS_VECTOR_BYTES, /* the stage stays in the first-level cache */
  STAGE_SLOTS = STAGE_VECTORS * LANES,
  MASKS_IN_A_WORD = sizeof(uint64_t) / sizeof(lane_bits),
  ENTRIES_AT_ONCE = 64,
  CHARGE = 3
};

/* Sources that take reactions come first. Arrays have a spare vector, for stores that overshoot. */
typedef struct {
  vec source[4][STAGE_VECTORS + 1];
  vec reaction[STAGE_VECTORS][FIELDS];
  int32_t index[STAGE_SLOTS + LANES];
  lane_bits kept[STAGE_VECTORS * TILE + MASKS_IN_A_WORD]; /* [vector][target of the tile] */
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

/* The scale is a power of two, so only the difference is rounded. */
INLINE vec load_position(const double *from, const local_frame *frame, int axis) {
  const double origin = FS_FLOAT ? frame->origin[axis] * frame->scale : 0;
  return __builtin_convertvector(*(const unaligned_doubles *)from * frame->scale - origin, vec);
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

/* Spares the search below each target's pair with itself, if that is in the range staged last. */
INLINE void pass_over_self(near_field *near, int first, int tile) {
  source_stage *stage = &near->stage;
  const int last = stage->count - 1;
  UNROLLED for (int t = 0; t < tile; t++) {
    const int32_t target = near->targets.begin + first + t;
    const unsigned slot = last - (stage->index[last] - target);
    if (slot <= (unsigned)last && stage->index[slot] == target)
      stage->kept[slot / LANES * tile + t] |= 1U << slot % LANES;
  }
}

static void add_close_lanes(const near_field *near, int first, int tile, int begin, int end) {
  const source_stage *stage = &near->stage;
  for (int i = begin; i < end; i++)
    for (unsigned close = stage->kept[i] ^ ALL_LANES; close; close &= close - 1) {
      const int slot = i / tile * LANES + __builtin_ctz(close);
      if (slot < stage->count)
        add_exact_pair(near, near->targets.begin + first + i % tile, stage->index[slot],
                       slot < stage->reacting);
    }
}

INLINE void add_close_pairs(near_field *near, int first, int tile) {
  const uint64_t all_kept = UINT64_MAX / (lane_bits)-1 * ALL_LANES;
  const int count = whole_vectors(near->stage.count) * tile;
  memcpy(near->stage.kept + count, &all_kept, sizeof all_kept);
  if (!near->job->tree->separate_targets) pass_over_self(near, first, tile);
  for (int i = 0; i < count; i += MASKS_IN_A_WORD) {
    uint64_t word;
    memcpy(&word, near->stage.kept + i, sizeof word);
    if (word != all_kept) add_close_lanes(near, first, tile, i, i + MASKS_IN_A_WORD);
  }
}

/* The pair law. `d` points from the target to the source; `along` is +1 for the target, -1 for the source. */
INLINE void add_pair(vec sum[FIELDS], vec charge, const vec d[3], vec inverse, vec cube, int along) {
  const vec strength = charge * cube;
  UNROLLED for (int k = 0; k < 3; k++) sum[k] =
      along > 0 ? sum[k] + strength * d[k] : sum[k] - strength * d[k];
  sum[POTENTIAL] += charge * inverse;
}

/* From each target of a tile to a vector of sources. */
typedef struct {
  vec d[TILE][3], square[TILE], estimate[TILE];
} separations;

INLINE real target_value(const near_field *near, int component, int target) {
  return ((const real *)near->target[component])[target];
}

INLINE void separate(near_field *near, int v, int first, int tile, separations *to) {
  source_stage *stage = &near->stage;
  vec source[3];
  UNROLLED for (int k = 0; k < 3; k++) source[k] = stage->source[k][v];
  UNROLLED for (int t = 0; t < tile; t++) {
    UNROLLED for (int k = 0; k < 3; k++) to->d[t][k] = source[k] - target_value(near, k, first + t);
    to->square[t] = dot(to->d[t], to->d[t]);
    to->estimate[t] = estimate_root(to->square[t], near->least_square, &stage->kept[v * tile + t]);
  }
}

INLINE void interact(near_field *near, int v, int first, int tile, bool reacting, const separations *by,
                     vec sum[][FIELDS]) {
  source_stage *stage = &near->stage;
  vec reaction[FIELDS];
  UNROLLED for (int k = 0; k < FIELDS; k++) reaction[k] = reacting ? stage->reaction[v][k] : splat(0);
  UNROLLED for (int t = 0; t < tile; t++) {
    const vec inverse = refine_root(by->square[t], by->estimate[t]), cube = inverse * inverse * inverse;
    add_pair(sum[t], stage->source[CHARGE][v], by->d[t], inverse, cube, 1);
    if (reacting)
      add_pair(reaction, splat(target_value(near, CHARGE, first + t)), by->d[t], inverse, cube, -1);
  }
  if (reacting) UNROLLED for (int k = 0; k < FIELDS; k++) stage->reaction[v][k] = reaction[k];
}

/* A pair is one long chain of dependent operations, so each vector is begun a step before it is finished. */
INLINE void meet_vectors(near_field *near, span vectors, int first, int tile, bool reacting, separations *now,
                         vec sum[][FIELDS]) {
  for (int v = vectors.begin; v < vectors.end; v++) {
    separations next;
    separate(near, v + 1, first, tile, &next);
    interact(near, v, first, tile, reacting, now, sum);
    UNROLLED for (int t = 0; t < tile; t++) {
      UNROLLED for (int k = 0; k < 3; k++) now->d[t][k] = next.d[t][k];
      now->square[t] = next.square[t];
      now->estimate[t] = next.estimate[t];
    }
  }
}

INLINE void meet_tile(near_field *near, int first, int tile) {
  const int reacting = whole_vectors(near->stage.reacting), last = whole_vectors(near->stage.count) - 1;
  vec sum[TILE][FIELDS];
  UNROLLED for (int i = 0; i < tile * FIELDS; i++) sum[i / FIELDS][i % FIELDS] = splat(0);
  separations now;
  separate(near, 0, first, tile, &now);
  meet_vectors(near, (span){0, FS_MIN(reacting, last)}, first, tile, true, &now, sum);
  meet_vectors(near, (span){reacting, last}, first, tile, false, &now, sum);
  if (last < reacting)
    interact(near, last, first, tile, true, &now, sum);
  else
    interact(near, last, first, tile, false, &now, sum);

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
  const source_stage *stage = &near->stage;
  quad *results = near->job->results;
  const quad unit = near->unit;
  for (int v = 0, left = stage->reacting; left > 0; v++, left -= LANES) {
    vec fields[FIELDS];
    UNROLLED for (int k = 0; k < FIELDS; k++) fields[k] = stage->reaction[v][k] * unit[k];
    make_quads(fields);
    const int32_t *index = stage->index + v * LANES;
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
      if (lane < left) results[index[lane]] += *lane_quad(fields, lane);
    }
  }
}

INLINE void set_staged(source_stage *stage, int count, bool reacting) {
  stage->count = count;
  if (reacting) stage->reacting = count;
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

static void stage_spans(near_field *near, const span spans[], int count, bool reacting) {
  source_stage *stage = &near->stage;
  const local_frame frame = near->frame;
  const fs_tree *tree = near->job->tree;
  const double *const from[4] = {tree->source[0], tree->source[1], tree->source[2], near->job->charge};
  ptrdiff_t slot = stage->count;
  for (const span *sources = spans; sources < spans + count; sources++)
    for (ptrdiff_t i = sources->begin, end = sources->end; i < end;) {
      UNROLLED for (int k = 0; k < 4; k++) {
        *(unaligned_vec *)((real *)stage->source[k] + slot) =
            k == CHARGE ? load_doubles(from[k] + i) : load_position(from[k] + i, &frame, k);
      }
      *(unaligned_ints *)(stage->index + slot) = (unaligned_ints){EACH_LANE(COUNTED, 0)} + (int32_t)i;
      const ptrdiff_t taken = FS_MIN(LANES, end - i);
      i += taken;
      slot += taken;
      if (slot < STAGE_SLOTS) continue;
      i -= slot - STAGE_SLOTS;
      set_staged(stage, STAGE_SLOTS, reacting);
      drain_stage(near);
      slot = 0;
    }
  set_staged(stage, slot, reacting);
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

INLINE void keep_span(span spans[], int *count, span sources, bool wanted) {
  spans[*count] = sources;
  *count += wanted & (sources.begin < sources.end);
}

/* Sources in `shared` are also targets of this chunk. Of two leaves the later one takes such pairs: it is
 * no larger, so its frame suits them. A listed cell that is not a leaf holds only later ones. */
INLINE void stage_entries(near_field *near, int32_t leaf, span shared, bool reacting) {
  const fs_tree *tree = near->job->tree;
  const int64_t end = tree->p2p.offset[leaf + 1];
  for (int64_t first = tree->p2p.offset[leaf]; first < end; first += ENTRIES_AT_ONCE) {
    span spans[2 * ENTRIES_AT_ONCE];
    int count = 0;
    for (int64_t entry = first; entry < FS_MIN(end, first + ENTRIES_AT_ONCE); entry++) {
      const int32_t cell = tree->p2p.source[entry];
      const span sources = sources_of(fs_acting(tree, cell)), skipped = cell == leaf ? (span){0, 0} : shared;
      if (reacting) {
        keep_span(spans, &count, overlap(sources, shared), (cell < leaf) & fs_is_leaf(tree, cell));
      } else {
        keep_span(spans, &count, (span){sources.begin, FS_MIN(sources.end, skipped.begin)}, true);
        keep_span(spans, &count, (span){FS_MAX(sources.begin, skipped.end), sources.end}, true);
      }
    }
    stage_spans(near, spans, count, reacting);
  }
}

static void stage_list(near_field *near, int32_t leaf, span chunk) {
  const bool symmetric = near->job->symmetric;
  if (symmetric) stage_entries(near, leaf, chunk, true);
  stage_entries(near, leaf, symmetric ? chunk : (span){0, 0}, false);
}

static void sum_leaf(near_field *near, int32_t leaf, span chunk, bool all_sources) {
  const fs_job *job = near->job;
  const fs_cell ranges = fs_acting(job->tree, leaf);
  const span targets = overlap(targets_of(ranges), chunk);
  enter_leaf(near, leaf);
  for (int32_t first = targets.begin; first < targets.end; first += TARGET_BLOCK) {
    stage_targets(near, (span){first, FS_MIN(first + TARGET_BLOCK, targets.end)}, job->symmetric);
    if (all_sources)
      stage_spans(near, (span[]){sources_of(ranges)}, 1, false);
    else
      stage_list(near, leaf, chunk);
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
