#include "cpu/unrolled.h"

#include "cpu/clumps.h"

#include "control/dominant/near.h"
#include "tree/crowding.h"

enum { CELL_GRAIN = 256, TARGETS_AT_ONCE = 240 };

typedef struct {
  const fs_tree *tree;
  float *own, *seen;
} finding;

static void measure_leaves(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const finding *job = context;
  int32_t held[FS_CLUMP_SLOTS];
  for (int32_t cell = (int32_t)begin; cell < end; cell++)
    if (fs_is_leaf(job->tree, cell)) job->own[cell] = fs_crowding_of_cell(job->tree, cell, held);
}

static void look_around(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const finding *job = context;
  const fs_tree *tree = job->tree;
  int32_t held[FS_CLUMP_SLOTS];
  for (int32_t cell = (int32_t)begin; cell < end; cell++) {
    float most = 1;
    for (int64_t entry = tree->p2p.offset[cell]; entry < tree->p2p.offset[cell + 1]; entry++) {
      const int32_t from = tree->p2p.source[entry];
      const float own = fs_is_leaf(tree, from) ? job->own[from] : fs_crowding_of_cell(tree, from, held);
      const float seen = fs_crowding_seen(tree, tree->group[cell >> 3].level, from, own);
      most = FS_MAX(most, seen);
    }
    job->seen[cell] = most;
  }
}

farsum_status fs_find_clumps(fs_clumps *clumps, const fs_tree *tree, fs_context *context) {
  const int64_t cells = 8 * (int64_t)tree->groups;
  if (clumps->tree == context->trees_built) return FARSUM_OK;
  FS_TRY(fs_reserve(&context->host, &clumps->room, 2 * cells * sizeof(float)));
  clumps->seen = clumps->room.data;
  finding job = {tree, clumps->seen + cells, clumps->seen};
  fs_parallel_for(context->threads, cells, CELL_GRAIN, measure_leaves, &job);
  fs_parallel_for(context->threads, cells, CELL_GRAIN, look_around, &job);
  clumps->tree = context->trees_built;
  return FARSUM_OK;
}

typedef struct {
  const fs_job *job;
  const fs_kernels *kernels;
  const fs_separating *separating;
} summing;

/* Hessians are in double anyway, and go straight to their places. */
static void sum_in_double(const summing *all, int vector, int32_t first, int32_t end,
                          fs_result_double sum[]) {
  fs_job job = *all->job;
  job.vectors = 1, job.taken = NULL;
  job.charge += (size_t)vector * job.tree->sources;
  job.results = sum, job.first_result = first;
  fs_near_kernel(all->kernels, &job)(&job, first, end, 0);
}

static void sum_targets(const summing *all, int vector, int32_t first, int32_t end) {
  const fs_tree *tree = all->job->tree;
  fs_result_double sum[TARGETS_AT_ONCE];
  sum_in_double(all, vector, first, end, sum);
  const fs_arrays wide = {.results = sum},
                  narrow = {.results = (fs_result_float *)all->job->results + (size_t)vector * tree->targets,
                            .single_results = true};
  for (int32_t target = first; target < end; target++) {
    const fs_field field = fs_field_at(&wide, target - first);
    fs_set_result(&narrow, target, &field);
  }
}

static void sum_leaves(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const summing *all = context;
  const fs_job *job = all->job;
  for (int32_t leaf = (int32_t)begin; leaf < end; leaf++) {
    if (!fs_needs_double(job->tolerance, job->crowding[leaf])) continue;
    const fs_cell cell = fs_acting(job->tree, leaf);
    const int32_t last = cell.first_target + cell.targets;
    for (int32_t first = cell.first_target; first < last; first += TARGETS_AT_ONCE)
      for (int vector = 0; vector < job->vectors; vector++)
        sum_targets(all, vector, first, FS_MIN(first + TARGETS_AT_ONCE, last));
  }
}

void fs_sum_clumps_again(const fs_job *job, const fs_kernels *in_double, fs_context *context) {
  fs_watched_for(&context->progress, context->threads, 8 * (int64_t)job->tree->groups, CELL_GRAIN / 8,
                 sum_leaves, &(summing){job, in_double, NULL});
}

static void sum_rests(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const summing *all = context;
  for (int64_t i = begin; i < end; i++) {
    const int32_t target = all->separating->again[i].first;
    fs_hessian *hessians = all->job->hessians;
    fs_result_double sum;
    sum_in_double(all, 0, target, target + 1, &sum);
    const fs_arrays one = {.results = &sum, .hessians = hessians ? hessians + target : NULL};
    fs_renew_rest(all->separating, target, fs_field_at(&one, 0));
  }
}

void fs_sum_rests_again(const fs_job *job, const fs_separating *separating, const fs_kernels *in_double,
                        int threads) {
  fs_parallel_for(threads, *separating->agains, TARGETS_AT_ONCE, sum_rests,
                  &(summing){job, in_double, separating});
}
