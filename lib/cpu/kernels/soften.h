/* The softening pass's tasks (soft/pass.h). Cells meet targets across the lanes. */
#ifndef FS_KERNELS_SOFTEN_H
#define FS_KERNELS_SOFTEN_H

#include "cpu/kernels/soft_pairs.h"
#include "cpu/soften.h"

#include "soft/offers.h"

enum {
  SOFT_TARGETS = 96,
  SOFT_VECTORS = SOFT_TARGETS / LANES,
  SOFT_QUEUE = 96,
  SOFT_STRIDE = 16,
  SOFT_STACK = 2048,
  SOFT_STENCILS = 8
};

/* Cells wait here until enough have gathered to be worth a sweep over the targets. */
typedef struct {
  soft_source source[SOFT_QUEUE];
  int count;
} soft_queue;

/* The cells with sources in a stencil. One is kept for each of several levels, as tasks share ancestors. */
typedef struct {
  int32_t of, count, cell[FS_STENCIL_SLOTS];
} soft_stencil;

/* Those that a particle may reach: all of a task's targets, or only the ones with the longer lengths. */
enum { FOR_ALL, FOR_LONGER, AUDIENCES };

typedef struct {
  const fs_soft *soft;
  fs_soft_task task;
  soft_targets target[SOFT_VECTORS];
  fs_squares nearby[SOFT_TARGETS];
  unaligned_doubles sum[SOFT_VECTORS][FS_SUMS];
  soft_queue cells;
  particle_queue particles[AUDIENCES];
  soft_stencil stencil[SOFT_STENCILS];
  fs_interval among[AUDIENCES]; /* the squares of their targets */
  soft_sieve sieve;
  real shorter_square; /* the most among the targets that are not the longer ones */
  soft_tolls tolls;
  int32_t cells_taken, pending[SOFT_STACK], depth; /* pending: cells with sources, still to be judged */
  int64_t pairs;
} soft_walk;

INLINE void sweep_cells_in_form(soft_walk *walk, soft_form form) {
  soft_queue *queue = &walk->cells;
  for (int v = 0; v < whole_vectors(walk->task.targets); v++) {
    const soft_targets targets = walk->target[v];
    vec sum[FS_SUMS] = {0};
    /* In two loops, more of the long chains through the roots are under way at once. */
    for (int first = 0; first < queue->count; first += SOFT_STRIDE) {
      const soft_source *source = &queue->source[first];
      const int count = FS_MIN(queue->count - first, SOFT_STRIDE);
      soft_radial radial[SOFT_STRIDE];
      for (int i = 0; i < count; i++) find_difference(form, &source[i], &targets, &radial[i]);
      for (int i = 0; i < count; i++) add_difference(form, &source[i], &targets, &radial[i], sum);
    }
    UNROLLED for (int i = 0; i < FIELDS + 6 * form.hessian; i++) walk->sum[v][i] +=
        __builtin_convertvector(sum[i], unaligned_doubles);
  }
  walk->pairs += (int64_t)queue->count * walk->task.targets;
  queue->count = 0;
}

static void sweep_cells(soft_walk *walk) {
  if (!FS_FLOAT && walk->soft->arrays.hessians)
    sweep_cells_in_form(walk, (soft_form){FARSUM_PLUMMER, true, 2});
  else
    sweep_cells_in_form(walk, (soft_form){FARSUM_PLUMMER, false, 2});
}

INLINE void sweep_particles_in_form(soft_walk *walk, int audience, soft_form form) {
  for (int i = 0; i < walk->task.targets; i++) {
    if (!fs_is_in_task(walk->soft, walk->among[audience], walk->task.first_target + i)) continue;
    const int v = i / LANES, lane = i % LANES;
    soft_source target = {.square = walk->target[v].square[lane]};
    UNROLLED for (int axis = 0; axis < 3; axis++) target.at[axis] = walk->target[v].at[axis][lane];
    vec sum[FS_SUMS] = {0};
    walk->pairs += (int64_t)LANES * add_queued(&walk->particles[audience], form, &target, sum);
    quad total;
    sum_lanes(sum, &total);
    UNROLLED for (int k = 0; k < FIELDS + 6 * form.hessian; k++) walk->sum[v][k][lane] +=
        k < FIELDS ? total[k] : lane_sum(sum[k]);
  }
}

INLINE void sweep_by_law(soft_walk *walk, int audience, int law) {
  if (law != (int)walk->soft->arrays.softening.kernel) return;
  if (!FS_FLOAT && fs_soft_is_full(walk->soft))
    sweep_particles_in_form(walk, audience, (soft_form){law, true, 1});
  else
    sweep_particles_in_form(walk, audience, (soft_form){law, false, 0});
}

INLINE bool is_in_vain(const soft_walk *walk) {
  return FS_FLOAT && lane_total(walk->tolls.rounding) > FS_MOST_ROUNDING;
}

static void sweep_particles(soft_walk *walk, int audience) {
  if (walk->particles[audience].count && !is_in_vain(walk)) {
    pad_queue(&walk->particles[audience]);
#define SWEEP_BY_LAW(NAME, name) sweep_by_law(walk, audience, FARSUM_##NAME);
    FS_SOFTENING_LAWS(SWEEP_BY_LAW)
  }
  walk->particles[audience].count = 0;
}

/* Takes those that no target reaches out of the lanes for all, and moves those that only the longer ones do.
 */
INLINE void sift_particles(soft_walk *walk, const vec column[QUEUED_COLUMNS], lane_bits lanes[AUDIENCES]) {
  const vec squared_gap = squared_gap_of(&walk->sieve, column), square = column[QUEUED_SQUARE];
  const vec of_shorter = walk->sieve.squared_reach * larger(square, splat(walk->shorter_square));
  const lane_bits kept =
      lanes[FOR_ALL] & bits_of(at_least(squared_reach_of(&walk->sieve, square), squared_gap));
  lanes[FOR_ALL] = kept & bits_of(at_least(of_shorter, squared_gap)),
  lanes[FOR_LONGER] = kept & ~lanes[FOR_ALL];
  if (FS_FLOAT)
    add_rounding_of_source(
        only(mask_of(kept), rounding_of_source(&walk->sieve, column[QUEUED_MOMENT], squared_gap)),
        &walk->tolls);
}

static void queue_particles(soft_walk *walk, int32_t cell) {
  const span sources = sources_of(walk->soft->arrays.tree.cell[cell]);
  const bool full = !FS_FLOAT && fs_soft_is_full(walk->soft);
  for (int32_t first = sources.begin; first < sources.end; first += LANES) {
    vec column[QUEUED_COLUMNS];
    lane_bits lanes[AUDIENCES] = {(lane_bits)((1 << FS_MIN(sources.end - first, LANES)) - 1)};
    load_particles(walk->soft, &walk->task, first, full, column);
    if (!walk->soft->endless) sift_particles(walk, column, lanes);
    UNROLLED for (int audience = 0; audience < AUDIENCES; audience++) {
      if (!lanes[audience]) continue;
      queue_lanes(&walk->particles[audience], column, full, lanes[audience]);
      if (walk->particles[audience].count > (QUEUED_VECTORS - 1) * LANES) sweep_particles(walk, audience);
    }
  }
}

INLINE void queue_cell(soft_walk *walk, int32_t cell) {
  const fs_cell_lengths lengths = fs_lengths_of(walk->soft, cell);
  for (int guise = 0; guise < fs_guises(walk->soft); guise++) {
    if (!fs_sees_guise(&walk->task, &lengths, guise)) continue;
    stage_cell(walk->soft, &walk->task, cell, &lengths, guise, &walk->cells.source[walk->cells.count++]);
    if (walk->cells.count == SOFT_QUEUE) sweep_cells(walk);
  }
  walk->cells_taken++;
}

INLINE float spent_so_far(const soft_walk *walk) {
  return lane_total(walk->tolls.variance + walk->tolls.bias);
}

INLINE vec judge_by_offers(soft_walk *walk, const int32_t *cells, int count, vec closer) {
  const fs_soft *soft = walk->soft;
  soft_offers offers = {0};
  vec sources = {0};
  for (int guise = 0; guise < fs_guises(soft); guise++) {
    vec seen[SEEN_FIELDS];
    UNROLLED for (int field = 0; field < SEEN_FIELDS; field++) seen[field] = splat(0);
    for (int lane = 0; lane < count; lane++) {
      see_cell(soft, &walk->task, cells[lane], guise, (real *)seen + lane, LANES);
      sources[lane] = (real)soft->arrays.tree.cell[cells[lane]].sources;
    }
    add_offers(soft, &walk->task, seen, &offers);
  }
  const float allowance = fs_allowance(soft, spent_so_far(walk), walk->cells_taken);
  return accept_offers(&offers, sources, closer, allowance, &walk->tolls);
}

INLINE void push_source(soft_walk *walk, int32_t cell) {
  walk->pending[walk->depth] = cell;
  walk->depth += fs_has_sources(&walk->soft->arrays.tree, cell);
}

static void push_stencil(soft_walk *walk, int32_t of) {
  const fs_tree *tree = &walk->soft->arrays.tree;
  soft_stencil *stencil = &walk->stencil[tree->group[of >> 3].level % SOFT_STENCILS];
  if (stencil->of != of) {
    int count = 0;
    for (int slot = 0; slot < FS_STENCIL_SLOTS; slot++) {
      stencil->cell[count] = fs_stencil_cell(walk->soft, of, slot);
      count += fs_has_sources(tree, stencil->cell[count]);
    }
    stencil->of = of;
    stencil->count = count;
  }
  memcpy(&walk->pending[walk->depth], stencil->cell, sizeof stencil->cell);
  walk->depth += stencil->count;
}

static void take_pending(soft_walk *walk) {
  const fs_soft *soft = walk->soft;
  const fs_tree *tree = &soft->arrays.tree;
  const int count = FS_MIN(walk->depth, LANES);
  int32_t cells[LANES];
  vec action = splat(FS_PASS_OVER);
  for (int lane = 0; lane < count; lane++) {
    cells[lane] = walk->pending[--walk->depth];
    if (soft->endless || fs_task_reaches(soft, &walk->task, cells[lane]))
      action[lane] = (real)fs_closer_look(tree, cells[lane], walk->depth + 9 * LANES < SOFT_STACK);
  }
  if (soft->endless) action = judge_by_offers(walk, cells, count, action);
  for (int lane = 0; lane < count; lane++) {
    const fs_action chosen = (fs_action)action[lane];
    if (chosen == FS_SUM_MOMENTS) queue_cell(walk, cells[lane]);
    if (chosen == FS_SUM_PAIRS) queue_particles(walk, cells[lane]);
    for (int octant = 0; chosen == FS_OPEN && octant < 8; octant++)
      push_source(walk, 8 * tree->child[cells[lane]] + octant);
  }
}

static fs_toll walk_covers(soft_walk *walk) {
  memset(walk->sum, 0, whole_vectors(walk->task.targets) * sizeof *walk->sum);
  walk->tolls = (soft_tolls){0}, walk->sieve = sieve_of(walk->soft, &walk->task);
  walk->cells_taken = walk->depth = walk->cells.count = 0;
  walk->particles[FOR_ALL].count = walk->particles[FOR_LONGER].count = 0;
  fs_cover cover = fs_cover_of(walk->soft, walk->task.leaf);
  for (bool more = true; more;) {
    if (cover.stencil_end) push_stencil(walk, cover.cell);
    for (int32_t slot = cover.stencil_end; slot <= cover.slots; slot++) {
      while (walk->depth >= LANES) take_pending(walk);
      if (slot < cover.slots) push_source(walk, fs_covering_cell(walk->soft, cover, slot));
    }
    float passed_over = 0;
    more =
        fs_next_cover(walk->soft, &walk->task, spent_so_far(walk), walk->cells_taken, &cover, &passed_over);
    walk->tolls.bias[0] += passed_over;
    more &= !is_in_vain(walk);
  }
  while (walk->depth && !is_in_vain(walk)) take_pending(walk);
  for (int audience = 0; audience < AUDIENCES; audience++) sweep_particles(walk, audience);
  sweep_cells(walk);
  return is_in_vain(walk) ? (fs_toll){.rounding = INFINITY} : total_toll(&walk->tolls);
}

/* Spare lanes repeat the last target. */
static void gather_soft_targets(soft_walk *walk) {
  const fs_soft *soft = walk->soft;
  const fs_soft_task *task = &walk->task;
  const double longer_from = fs_longer_from(soft, task->squares.most);
  double shorter = 0;
  for (int i = 0; i < whole_vectors(task->targets) * LANES; i++) {
    const int32_t target = task->first_target + FS_MIN(i, task->targets - 1);
    const double square = fs_target_square(soft, target);
    if (square <= longer_from) shorter = FS_MAX(shorter, square);
    walk->target[i / LANES].square[i % LANES] = soft_square(task, square);
    UNROLLED for (int axis = 0; axis < 3; axis++) walk->target[i / LANES].at[axis][i % LANES] =
        soft_coordinate(task, soft->arrays.tree.target[axis][target], axis);
  }
  walk->among[FOR_LONGER] = (fs_interval){longer_from, INFINITY};
  walk->shorter_square = soft_square(task, task->squares.least > longer_from ? task->squares.most : shorter);
  for (int i = 0; i < walk->task.targets && fs_soft_weighs(soft, FS_FLOAT); i++)
    walk->nearby[i] = !soft->endless ? (fs_squares){{0, 0, 0}}
                                     : fs_nearby_terms(soft, task->leaf, walk->task.first_target + i);
}

INLINE fs_field softened_result(const soft_walk *walk, int i, bool summed) {
  double sum[FS_SUMS];
  UNROLLED for (int k = 0; k < FS_SUMS; k++) sum[k] = summed ? walk->sum[i / LANES][k][i % LANES] : 0;
  return fs_corrected(walk->soft, &walk->task, walk->task.first_target + i, sum);
}

static void sense_targets(const soft_walk *walk, bool summed, double sensitivity[FS_DERIVATIVES]) {
  fs_squares sum = {{0, 0, 0}};
  int wanted = 0;
  for (int i = 0; i < walk->task.targets; i++) {
    if (!fs_is_taken(&walk->soft->arrays, walk->task.first_target + i)) continue;
    const fs_field result = softened_result(walk, i, summed);
    const fs_squares inverse = fs_inverse_scales(walk->soft, &result, walk->nearby[i]);
    UNROLLED for (int k = 0; k < FS_DERIVATIVES; k++) sum.of[k] += inverse.of[k];
    wanted++;
  }
  for (int k = 0; k < FS_DERIVATIVES; k++) sensitivity[k] = fs_sensitivity(walk->soft, sum.of[k], wanted);
}

/* False if the task needs double. */
static bool soften_task(soft_walk *walk) {
  const bool weighs = fs_soft_weighs(walk->soft, FS_FLOAT);
  gather_soft_targets(walk);
  if (weighs) sense_targets(walk, false, walk->task.sensitivity);
  fs_review review = FS_WALK_AGAIN;
  for (int attempt = 1; review == FS_WALK_AGAIN; attempt++) {
    const fs_toll toll = walk_covers(walk);
    if (!weighs) break;
    double sensitivity[FS_DERIVATIVES];
    sense_targets(walk, true, sensitivity);
    review = fs_review_walk(&walk->task, &toll, sensitivity, FS_FLOAT, attempt);
  }
  if (review == FS_NEEDS_DOUBLE) return false;
  for (int i = 0; i < walk->task.targets; i++) {
    const fs_field result = softened_result(walk, i, true);
    fs_set_result(&walk->soft->arrays, walk->task.first_target + i, &result);
  }
  return true;
}

/* A chunk has the tasks that begin in it. */
static void soften(void *context, int64_t begin, int64_t end, int worker) {
  const fs_soft_job *job = context;
  const fs_tree *tree = &job->soft.arrays.tree;
  if (FS_FLOAT) flush_denormals();
  soft_walk walk;
  walk.soft = &job->soft;
  walk.pairs = 0, walk.among[FOR_ALL] = (fs_interval){-1, INFINITY};
  memset(walk.stencil, 0, sizeof walk.stencil); /* as is the root's */
  leaf_walk leaves = {tree, {(int32_t)begin, (int32_t)end}, false, 0};
  for (int32_t leaf; next_leaf(&leaves, &leaf);) {
    if (!fs_leaf_needs_softening(walk.soft, leaf)) continue;
    const span targets = targets_of(tree->cell[leaf]);
    for (int32_t first = targets.begin; first < FS_MIN(targets.end, end); first += SOFT_TARGETS) {
      if (first < begin || (job->after_float && !job->left[first])) continue;
      walk.task =
          fs_task_of(walk.soft, leaf, first, FS_MIN(targets.end - first, SOFT_TARGETS), walk.among[FOR_ALL]);
      job->left[first] = fs_has_targets(&walk.task) && !soften_task(&walk);
    }
  }
  job->pairs[worker] += walk.pairs;
}

#endif
