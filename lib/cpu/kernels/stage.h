/* What all near-field kernels share. A leaf's sources are staged end to end, so that lanes run across them
 * and stay full however small the leaves are, while a few targets at a time are broadcast.
 *
 * In a symmetric job a pair is computed once for both particles, by the later leaf (cpu/outboxes.h). That is
 * no larger, so its frame suits them. */
#ifndef FS_KERNELS_STAGE_H
#define FS_KERNELS_STAGE_H

#include "cpu/kernels/cells.h"

enum {
  TARGET_BLOCK = 240,
  STAGE_VECTORS = 3072 / FS_VECTOR_BYTES, /* the stage stays in the first-level cache */
  MASKS_IN_A_WORD = sizeof(uint64_t) / sizeof(lane_bits),
  ENTRIES_AT_ONCE = 64
};

/* A particle's columns, after its position. REACH is the square of its length times the law's fs_width.
 * Several vectors have just their charges. */
enum { CHARGE = 3, REACH, DIPOLE, COLUMNS = CHARGE + FS_MOST_VECTORS };

/* Sources that take reactions come first. Arrays have a spare vector, for stores that overshoot. */
typedef struct {
  vec source[COLUMNS][STAGE_VECTORS + 1];
  int32_t index[(STAGE_VECTORS + 1) * LANES];
  int32_t
      outlet[(STAGE_VECTORS + 1) * LANES]; /* for a reaction: the index, or a slot less the outboxes' count */
  lane_bits kept[2 * STAGE_VECTORS + MASKS_IN_A_WORD]; /* [vector][target of the tile] */
  int count, reacting;
} source_stage;

/* The first member of each kernel's own state. */
typedef struct near_field {
  source_stage stage;
  vec target[COLUMNS][TARGET_BLOCK / LANES + 1];
  int32_t target_index[TARGET_BLOCK + LANES];
  quad unit;        /* of sums that have the gain in them */
  int gain;         /* ROOT_GAIN, or 1 if the kernel takes it out itself */
  vec least_square; /* of a distance, for the vector arithmetic */
  local_frame frame;
  double largest_scale;
  double least_distance;                                         /* whose powers are in range */
  int widest_span;                                               /* likewise, in levels */
  const double *source_column[COLUMNS], *target_column[COLUMNS]; /* null where unused */
  double column_scale[COLUMNS];                                  /* from REACH on */
  int columns, targets, law;
  const fs_job *job;

  void (*meet)(struct near_field *near); /* applies the staged sources to all staged targets */
  int capacity;                          /* of the stage: whole vectors */
  void *carries;                         /* [target], of its compensated sums over stages */
  size_t carry_bytes;
  struct close_sums *close; /* null where close pairs go straight to the results */
} near_field;

INLINE void use_kernel(near_field *near, void (*meet)(near_field *), int stage_vectors, void *carries,
                       size_t carry_bytes) {
  near->meet = meet;
  near->capacity = stage_vectors * LANES;
  near->carries = carries;
  near->carry_bytes = carry_bytes;
  near->close = NULL;
  near->gain = ROOT_GAIN;
}

INLINE quad *results_of(const fs_job *job, int vector) {
  return (quad *)job->results + ((ptrdiff_t)vector * job->tree->targets - job->first_result);
}

/* Where reactions go, by an outlet that is not negative and by one that is. */
typedef struct {
  quad *from[2];
} outlets;

INLINE outlets outlets_of(const fs_job *job, int vector) {
  return (outlets){{results_of(job, vector),
                    (quad *)job->symmetric->results + (vector + 1) * (ptrdiff_t)fs_slots_of(job->symmetric)}};
}

INLINE quad *reaction_at(const near_field *near, outlets to, int slot) {
  const int32_t outlet = near->stage.outlet[slot];
  return (outlet < 0 ? to.from[1] : to.from[0]) + outlet;
}

INLINE fs_hessian *hessian_reaction_at(const near_field *near, int slot) {
  const fs_outboxes *outboxes = near->job->symmetric;
  const int32_t outlet = near->stage.outlet[slot];
  return (outlet < 0 ? outboxes->hessians + fs_slots_of(outboxes) : near->job->hessians) + outlet;
}

INLINE const double *charges_of(const fs_job *job, int vector) {
  return job->charge + (size_t)vector * job->tree->sources;
}

INLINE real target_value(const near_field *near, int column, int target) {
  return ((const real *)near->target[column])[target];
}

INLINE unaligned_vec *from_slot(vec column[], ptrdiff_t slot) {
  return (unaligned_vec *)((real *)column + slot);
}

/* Kahan's sum. A macro, so that it serves scalars too. */
#define ADD_CARRYING(type, sum, carry, term)                                                                 \
  do {                                                                                                       \
    const type before = (sum), corrected = (term) - (carry), total = before + corrected;                     \
    (carry) = total - before - corrected;                                                                    \
    (sum) = total;                                                                                           \
  } while (0)

/* Spoils the sum. */
INLINE void add_to_target(const near_field *near, int target, vec sum[FIELDS], quad *carry) {
  quad part;
  sum_lanes(sum, &part);
  ADD_CARRYING(quad, results_of(near->job, 0)[near->target_index[target]], *carry, part * near->unit);
}

/* Adds a vector of staged sources' reactions to their results. */
INLINE void add_reactions(const near_field *near, int v, const vec reaction[FIELDS], int vector) {
  const outlets to = outlets_of(near->job, vector);
  vec fields[FIELDS];
  UNROLLED for (int k = 0; k < FIELDS; k++) fields[k] = reaction[k] * near->unit[k];
  make_quads(fields);
  const int left = near->stage.reacting - v * LANES;
  UNROLLED for (int lane = 0; lane < LANES; lane++) {
    if (lane < left) *reaction_at(near, to, v * LANES + lane) += *lane_quad(fields, lane);
  }
}

/* The scale is a power of two, so only the difference is rounded. */
INLINE vec load_position(const double *from, const local_frame *frame, int axis) {
  return load_relative(from, FS_FLOAT ? frame->origin[axis] : 0, frame->scale);
}

INLINE void set_staged(source_stage *stage, int count, bool reacting) {
  stage->count = count;
  if (reacting) stage->reacting = count;
}

static void drain_stage(near_field *near) {
  source_stage *stage = &near->stage;
  const real elsewhere = -1000;
  for (int k = 0; k < near->columns; k++)
    *from_slot(stage->source[k], stage->count) = splat(k < 3 ? elsewhere : 0);
  for (int v = 0; near->law != FS_NEWTON && v < whole_vectors(stage->count); v++)
    stage->source[REACH][v] *= stage->source[REACH][v];
  near->meet(near);
  stage->count = stage->reacting = 0;
}

typedef struct {
  int32_t begin, end, to_outlet; /* the last is added to an index */
} source_span;

INLINE void stage_columns(near_field *near, const source_span spans[], int count, bool reacting,
                          int columns) {
  source_stage *stage = &near->stage;
  const local_frame frame = near->frame;
  const double *const *column = near->source_column;
  const double *const from[4] = {column[0], column[1], column[2], column[CHARGE]};
  const ptrdiff_t capacity = near->capacity;
  ptrdiff_t slot = stage->count;
  for (const source_span *sources = spans; sources < spans + count; sources++)
    for (ptrdiff_t i = sources->begin, end = sources->end; i < end;) {
      UNROLLED for (int k = 0; k < 4; k++) {
        *from_slot(stage->source[k], slot) =
            k == CHARGE ? load_doubles(from[k] + i) : load_position(from[k] + i, &frame, k);
      }
      for (int k = REACH; k < columns; k++)
        if (column[k])
          *from_slot(stage->source[k], slot) = load_relative(column[k] + i, 0, near->column_scale[k]);
      const unaligned_ints index = (unaligned_ints){EACH_LANE(COUNTED, 0)} + (int32_t)i;
      *(unaligned_ints *)(stage->index + slot) = index;
      if (reacting) *(unaligned_ints *)(stage->outlet + slot) = index + sources->to_outlet;
      const ptrdiff_t taken = FS_MIN(LANES, end - i);
      i += taken;
      slot += taken;
      if (slot < capacity) continue;
      i -= slot - capacity;
      set_staged(stage, capacity, reacting);
      drain_stage(near);
      slot = 0;
    }
  set_staged(stage, slot, reacting);
}

static void stage_spans(near_field *near, const source_span spans[], int count, bool reacting) {
  if (near->columns == REACH)
    stage_columns(near, spans, count, reacting, REACH);
  else
    stage_columns(near, spans, count, reacting, near->columns);
}

/* The leaf's own level, unless the largest cell of its near field would then be out of range. */
static int scaled_level(const fs_tree *tree, int32_t leaf, int widest_span) {
  int level = tree->group[leaf >> 3].level;
  if (level <= widest_span) return level;
  for (int64_t entry = tree->p2p.offset[leaf]; entry < tree->p2p.offset[leaf + 1]; entry++)
    level = FS_MIN(level, tree->group[tree->p2p.source[entry] >> 3].level + widest_span);
  return level;
}

/* Lengths are scaled exactly, by a power of two, such that no staged distance or its power leaves the range
 * of the arithmetic. In float, no pair kept for it loses more than the tolerance to its rounded positions. */
static void enter_leaf(near_field *near, int32_t leaf) {
  const fs_tree *tree = near->job->tree;
  const double scale = FS_MIN(ldexp(1, scaled_level(tree, leaf, near->widest_span)), near->largest_scale);
  near->frame = frame_of(tree, leaf);
  near->frame.scale = scale;
  const real potential = scale / near->gain, gradient = potential * potential / near->gain;
  near->unit = (quad){gradient, gradient, gradient, potential};
  for (int k = REACH; k < near->columns; k++) near->column_scale[k] = near->job->vectors > 1 ? 1 : scale;
  if (fs_ends(near->law)) near->column_scale[REACH] *= fs_width(near->law);

  double least = near->least_distance;
  if (FS_FLOAT) {
    const double tolerance = near->job->tolerance;
    const float crowding = near->job->crowding[leaf];
    const double sides = fs_close_distance(tolerance, fs_needs_double(tolerance, crowding) ? 1 : crowding,
                                           near->job->steepness);
    least = FS_MAX(least, sides * fs_cell_side(tree, leaf) * scale);
  }
  near->least_square = splat(least * least);
}

INLINE void stage_target_run(near_field *near, span run) {
  for (int32_t i = run.begin, slot = near->targets; i < run.end; i += LANES, slot += LANES) {
    const double *const *column = near->target_column;
    for (int k = 0; k < 3; k++)
      *from_slot(near->target[k], slot) = load_position(column[k] + i, &near->frame, k);
    for (int k = CHARGE; k < near->columns; k++)
      if (column[k])
        *from_slot(near->target[k], slot) = load_relative(column[k] + i, 0, near->column_scale[k]);
    *(unaligned_ints *)(near->target_index + slot) = (unaligned_ints){EACH_LANE(COUNTED, 0)} + i;
  }
  near->targets += run.end - run.begin;
}

/* The first run of up to `most` consecutive targets that rows take. */
INLINE span first_run(const int32_t *copies, span targets, int most) {
  while (copies && targets.begin < targets.end && !copies[targets.begin]) targets.begin++;
  const int32_t limit = targets.begin + FS_MIN(targets.end - targets.begin, most);
  span run = {targets.begin, copies ? targets.begin : limit};
  while (run.end < limit && copies[run.end]) run.end++;
  return run;
}

/* Takes a block from the front of `left`. Its reaches are as pair_reach (radial.h) takes them. */
static void stage_targets(near_field *near, span *left) {
  for (near->targets = 0; left->begin < left->end && near->targets < TARGET_BLOCK;) {
    const span run = first_run(near->job->copies, *left, TARGET_BLOCK - near->targets);
    stage_target_run(near, run);
    left->begin = run.end;
  }
  const real elsewhere = 1000;
  for (int k = 0; k < near->columns; k++)
    *from_slot(near->target[k], near->targets) = splat(k < 3 ? elsewhere : 0);
  for (int v = 0; near->law != FS_NEWTON && v < whole_vectors(near->targets); v++) {
    vec *reach = &near->target[REACH][v];
    *reach = larger(*reach * *reach,
                    fs_ends(near->law) && !fs_is_cloud(near->law) ? near->least_square : splat(0));
  }
  memset(near->carries, 0, near->targets * near->carry_bytes);
}

INLINE bool is_wanted(const near_field *near, int32_t cell) {
  return !near->job->wanted || near->job->wanted[cell].targets;
}

/* A leaf that no row takes still sums the pairs that it shares with an earlier one that is taken. */
static bool has_work(const near_field *near, int32_t leaf) {
  const fs_list *list = &near->job->tree->p2p;
  bool found = is_wanted(near, leaf);
  for (int64_t entry = list->offset[leaf]; !found && entry < list->offset[leaf + 1]; entry++)
    found = list->source[entry] < leaf && is_wanted(near, list->source[entry]);
  return found;
}

/* Stages those cells of a leaf's list that take reactions, or those that the leaf sums only for itself. A
 * listed cell that is not a leaf holds only later ones. */
INLINE void stage_entries(near_field *near, int32_t leaf, span chunk, bool reacting) {
  const fs_tree *tree = near->job->tree;
  const fs_outboxes *outboxes = near->job->symmetric;
  const bool shared = outboxes && fs_is_shared(outboxes, fs_acting(tree, leaf)),
             wanted = is_wanted(near, leaf);
  const int64_t end = tree->p2p.offset[leaf + 1],
                number = reacting ? chunk.begin / outboxes->chunks.grain : 0;
  for (int64_t first = tree->p2p.offset[leaf]; first < end; first += ENTRIES_AT_ONCE) {
    source_span spans[ENTRIES_AT_ONCE];
    int count = 0;
    for (int64_t entry = first; entry < FS_MIN(end, first + ENTRIES_AT_ONCE); entry++) {
      const int32_t cell = tree->p2p.source[entry];
      const fs_cell from = fs_acting(tree, cell);
      const bool earlier = (cell < leaf) & (int)fs_is_leaf(tree, cell),
                 once = earlier ? outboxes && fs_is_shared(outboxes, from) : shared & (cell != leaf),
                 taken = reacting ? earlier & once & (wanted || is_wanted(near, cell)) : !once;
      spans[count] = (source_span){from.first_source, from.first_source + from.sources, 0};
      if (reacting & taken & !fs_is_within(from, chunk.begin, chunk.end))
        spans[count].to_outlet =
            fs_first_slot_for(outboxes, number, cell) - fs_slots_of(outboxes) - from.first_source;
      count += taken;
    }
    stage_spans(near, spans, count, reacting);
  }
}

static void stage_list(near_field *near, int32_t leaf, span chunk) {
  if (near->job->symmetric) stage_entries(near, leaf, chunk, true);
  if (is_wanted(near, leaf)) stage_entries(near, leaf, chunk, false);
}

static void sum_leaf(near_field *near, int32_t leaf, span chunk) {
  const fs_cell ranges = fs_acting(near->job->tree, leaf);
  enter_leaf(near, leaf);
  for (span left = overlap(targets_of(ranges), chunk); left.begin < left.end;) {
    stage_targets(near, &left);
    if (!near->targets) return;
    if (near->job->direct)
      stage_spans(near, (source_span[]){{0, near->job->direct_sources, 0}}, 1, false);
    else
      stage_list(near, leaf, chunk);
    if (near->stage.count) drain_stage(near);
  }
}

/* An even number of charge vectors is staged, the last one twice if need be. */
static void choose_columns(near_field *near) {
  const fs_job *job = near->job;
  const double **source = near->source_column, **target = near->target_column;
  for (int k = 0; k < COLUMNS; k++) {
    source[k] = k < 3 ? job->tree->source[k] : NULL;
    target[k] = k < 3 ? job->tree->target[k] : NULL;
  }
  source[REACH] = job->softening.source;
  target[REACH] = job->softening.target;
  for (int k = 0; k < 3; k++) {
    source[DIPOLE + k] = job->dipole[k];
    target[DIPOLE + k] = job->symmetric ? job->dipole[k] : NULL;
  }
  const int charges = job->vectors == 1 ? 1 : (job->vectors + 1) / 2 * 2;
  for (int k = 0; k < charges; k++) {
    source[CHARGE + k] = charges_of(job, FS_MIN(k, job->vectors - 1));
    target[CHARGE + k] = job->symmetric ? source[CHARGE + k] : NULL;
  }
  near->column_scale[CHARGE] = 1;
  near->columns = source[DIPOLE] && charges == 1 ? DIPOLE + 3 : CHARGE + charges + (near->law != FS_NEWTON);
}

/* Sets the results of a chunk of the job's targets, with the kernel that `near` names. */
static void sum_chunk(near_field *near, const fs_job *job, int64_t begin, int64_t end) {
  const span chunk = job->taken ? (span){begin ? job->taken[begin] : 0, job->taken[end]} : (span){begin, end};
  const size_t targets = chunk.end - chunk.begin;
  for (int k = 0; k < job->vectors; k++) memset(results_of(job, k) + chunk.begin, 0, targets * sizeof(quad));
  if (job->hessians) memset(job->hessians + chunk.begin, 0, targets * sizeof(fs_hessian));
  if (FS_FLOAT) flush_denormals();

  near->job = job;
  near->stage.count = near->stage.reacting = 0;
  near->law = fs_law_of(&job->softening);
  near->largest_scale =
      near->law == FS_NEWTON ? INFINITY : ldexp(1, (FS_FLOAT ? 24 : 56) - ilogb(job->softening.longest));
  near->least_distance = FS_FLOAT ? pow(1e-11, 1 / job->steepness) : 1e-18;
  near->widest_span = FS_FLOAT ? fs_widest_span_in_float(job->steepness) : 58;
  choose_columns(near);
  if (job->direct) {
    sum_leaf(near, 0, chunk);
    return;
  }
  leaf_walk walk = {.tree = job->tree, .wanted = chunk};
  for (int32_t leaf; next_leaf(&walk, &leaf);)
    if (has_work(near, leaf)) sum_leaf(near, leaf, chunk);
}

#endif
