/* The softening pass's tasks (soft/pass.h), with targets across the lanes. */
#ifndef FS_KERNELS_SOFTEN_H
#define FS_KERNELS_SOFTEN_H

#include "cpu/kernels/radial.h"
#include "cpu/soften.h"
#include "soft/verdict.h"

#include "soft/terms.h"

#include "soft/offers.h"

enum {
  SOFT_TARGETS = 96,
  SOFT_VECTORS = SOFT_TARGETS / LANES,
  SOFT_QUEUE = 96,
  SOFT_STRIDE = 16,
  SOFT_STACK = 2048,
  SOFT_STENCILS = 8
};

/* Sources wait here until enough have gathered to be worth a sweep over the targets. */
typedef struct {
  soft_source source[SOFT_QUEUE];
  int count;
} soft_queue;

/* The cells with sources in a stencil. One is kept for each of several levels, as tasks share ancestors. */
typedef struct {
  int32_t of, count, cell[FS_STENCIL_SLOTS];
} soft_stencil;

typedef struct {
  const fs_soft *soft;
  fs_soft_task task;
  soft_targets target[SOFT_VECTORS];
  fs_squares nearby[SOFT_TARGETS];
  unaligned_doubles sum[SOFT_VECTORS][FS_SUMS];
  soft_queue particles, cells;
  soft_stencil stencil[SOFT_STENCILS];
  soft_sieve sieve;
  soft_tolls tolls;
  int32_t cells_taken, pending[SOFT_STACK], depth; /* pending: cells with sources, still to be judged */
  int64_t pairs;
} soft_walk;

INLINE void sweep_in_form(soft_walk *walk, soft_queue *queue, soft_form form) {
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

INLINE void sweep_by_law(soft_walk *walk, int law) {
  if (law != (int)walk->soft->arrays.softening.kernel) return;
  if (!FS_FLOAT && fs_soft_is_full(walk->soft))
    sweep_in_form(walk, &walk->particles, (soft_form){law, true, 1});
  else
    sweep_in_form(walk, &walk->particles, (soft_form){law, false, 0});
}

#define SWEEP_BY_LAW(NAME, name) sweep_by_law(walk, FARSUM_##NAME);
static void sweep_particles(soft_walk *walk) { FS_SOFTENING_LAWS(SWEEP_BY_LAW) }

static void sweep_cells(soft_walk *walk) {
  if (!FS_FLOAT && walk->soft->arrays.hessians)
    sweep_in_form(walk, &walk->cells, (soft_form){FARSUM_PLUMMER, true, 2});
  else
    sweep_in_form(walk, &walk->cells, (soft_form){FARSUM_PLUMMER, false, 2});
}

static void queue_particles(soft_walk *walk, int32_t cell) {
  const span sources = sources_of(walk->soft->arrays.tree.cell[cell]);
  const bool full = !FS_FLOAT && fs_soft_is_full(walk->soft);
  soft_queue *queue = &walk->particles;
  float rounding = 0;
  for (int32_t i = sources.begin; i < sources.end; i++) {
    soft_source *source = &queue->source[queue->count];
    stage_particle(walk->soft, &walk->task, i, full, source);
    queue->count += walk->soft->endless || sift_source(&walk->sieve, source, &rounding);
    if (queue->count == SOFT_QUEUE) sweep_particles(walk);
  }
  walk->tolls.rounding[0] += rounding;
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
  walk->cells_taken = walk->depth = 0;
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
    if (FS_FLOAT && lane_total(walk->tolls.rounding) > FS_MOST_ROUNDING) {
      walk->particles.count = walk->cells.count = 0;
      return (fs_toll){.rounding = INFINITY};
    }
  }
  while (walk->depth) take_pending(walk);
  sweep_particles(walk);
  sweep_cells(walk);
  return total_toll(&walk->tolls);
}

/* Spare lanes repeat the last target. */
static void gather_soft_targets(soft_walk *walk) {
  const fs_soft *soft = walk->soft;
  const fs_soft_task *task = &walk->task;
  for (int i = 0; i < whole_vectors(task->targets) * LANES; i++) {
    const int32_t target = task->first_target + FS_MIN(i, task->targets - 1);
    walk->target[i / LANES].square[i % LANES] = soft_square(task, fs_target_square(soft, target));
    UNROLLED for (int axis = 0; axis < 3; axis++) walk->target[i / LANES].at[axis][i % LANES] =
        soft_coordinate(task, soft->arrays.tree.target[axis][target], axis);
  }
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
  walk.pairs = walk.particles.count = walk.cells.count = 0;
  memset(walk.stencil, 0, sizeof walk.stencil); /* as is the root's */
  leaf_walk leaves = {tree, {(int32_t)begin, (int32_t)end}, false, 0};
  for (int32_t leaf; next_leaf(&leaves, &leaf);) {
    if (!fs_leaf_needs_softening(walk.soft, leaf)) continue;
    const span targets = targets_of(tree->cell[leaf]);
    for (int32_t first = targets.begin; first < FS_MIN(targets.end, end); first += SOFT_TARGETS) {
      if (first < begin || (job->after_float && !job->left[first])) continue;
      walk.task = fs_task_of(walk.soft, leaf, first, FS_MIN(targets.end - first, SOFT_TARGETS));
      job->left[first] = !soften_task(&walk);
    }
  }
  job->pairs[worker] += walk.pairs;
}

#endif
