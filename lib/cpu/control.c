#include "cpu/unrolled.h"

#include "cpu/control.h"

#include "base/parallel.h"
#include "control/estimate.h"
#include "control/sources.h"

/* A step is cut into at most this many parts whatever the thread count, so its sum repeats. */
enum { PARTS = 512, LEAST_PART = 4 };

typedef fs_error_totals step_function(const fs_model *model, int32_t item);

typedef struct {
  const fs_model *model;
  step_function *step;
  int32_t first;
  int64_t grain;
  fs_error_totals part[PARTS];
} step_job;

static void run_part(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  step_job *job = context;
  fs_error_totals sum = fs_no_totals();
  for (int64_t i = begin; i < end; i++)
    sum = fs_merge_totals(sum, job->step(job->model, job->first + (int32_t)i));
  job->part[begin / job->grain] = sum;
}

static fs_error_totals run(const fs_model *model, int threads, step_function *step, int32_t first,
                           int32_t end) {
  step_job job;
  job.model = model;
  job.step = step;
  job.first = first;
  job.grain = FS_MAX(fs_ceil_div(end - first, PARTS), LEAST_PART);
  fs_parallel_for(threads, end - first, job.grain, run_part, &job);
  fs_error_totals sum = fs_no_totals();
  for (int64_t i = 0; i < fs_ceil_div(end - first, job.grain); i++) sum = fs_merge_totals(sum, job.part[i]);
  return sum;
}

static fs_error_totals climb(const fs_model *model, int threads, step_function *step) {
  const int32_t *start = model->shape->level_start;
  fs_error_totals sum = fs_no_totals();
  for (int level = model->shape->levels - 1; level >= 0; level--)
    sum = fs_merge_totals(sum, run(model, threads, step, start[level], start[level + 1]));
  return sum;
}

static fs_error_totals count_group(const fs_model *model, int32_t group) {
  for (int32_t cell = 8 * group; cell < 8 * group + 8; cell++) {
    if (fs_is_leaf(&model->arrays.tree, cell)) fs_count_leaf(model, cell);
    fs_set_strength(model, cell, fs_higher_strength(model, cell, 0, 1));
  }
  if (group) fs_count_parent(model, group);
  return fs_no_totals();
}

void fs_cpu_summarise(const fs_model *model, const fs_kernels *in_float, int threads) {
  enum { GROUPS_AT_ONCE = 32 };
  fs_model shared = *model;
  (void)climb(model, threads, count_group);
  fs_parallel_for(threads, model->arrays.tree.groups, GROUPS_AT_ONCE, in_float->view_groups, &shared);
}

static fs_error_totals weigh_leaves(const fs_model *model, bool plain, int32_t group) {
  fs_error_totals totals = fs_no_totals();
  for (int32_t cell = 8 * group; cell < 8 * group + 8; cell++) {
    if (!fs_is_leaf(&model->arrays.tree, cell) || !model->arrays.tree.cell[cell].targets) continue;
    const fs_leaf_weight leaf = fs_weigh_leaf(model, plain, cell, 0, 1);
    model->weight[cell] = leaf.weight;
    totals = fs_merge_totals(totals, leaf.m2p);
  }
  if (group) fs_weigh_parent(model, group);
  return totals;
}

__attribute__((flatten)) static fs_error_totals weigh_group(const fs_model *model, int32_t group) {
  return fs_is_plain(model) ? weigh_leaves(model, true, group) : weigh_leaves(model, false, group);
}

static fs_error_totals grade_batch(const fs_model *model, int32_t batch) {
  const int32_t first = 8 * batch * model->batch;
  const int32_t end = FS_MIN(first + 8 * model->batch, 8 * model->arrays.tree.groups);
  fs_demand demand = {.coarsest = FS_GRADES - 1};
  for (int32_t cell = first; cell < end; cell++)
    if (model->arrays.tree.cell[cell].targets || cell % 8 == 0)
      demand = fs_merge_demands(demand, fs_cell_demand(model, cell, demand.coarsest));
  model->grade[batch] = fs_choose_grade(model, batch, &demand);
  fs_error_totals totals = fs_no_totals();
  for (int32_t cell = first; cell < end; cell++)
    totals = fs_merge_totals(
        totals, fs_settle_cell(model, cell, model->grade[batch], fs_p2l_error(model, cell, 0, 1)));
  return totals;
}

static fs_error_totals estimate_leaves(const fs_model *model, bool plain, int32_t group) {
  fs_error_totals totals = fs_no_totals();
  for (int32_t cell = 8 * group; cell < 8 * group + 8; cell++)
    if (fs_is_leaf(&model->arrays.tree, cell))
      totals = fs_merge_totals(totals, fs_estimate_leaf(model, plain, cell, 0, 1));
  return totals;
}

__attribute__((flatten)) static fs_error_totals estimate_group(const fs_model *model, int32_t group) {
  return fs_is_plain(model) ? estimate_leaves(model, true, group) : estimate_leaves(model, false, group);
}

void fs_cpu_judge(const fs_model *model, int threads, fs_error_totals *totals) {
  if (model->judgement >= FS_ESTIMATE) {
    *model->outliers = 0;
    *totals = run(model, threads, estimate_group, 0, model->arrays.tree.groups);
    return;
  }
  const fs_error_totals m2p = climb(model, threads, weigh_group);
  *totals = fs_merge_totals(m2p, run(model, threads, grade_batch, 0, fs_model_batches(model)));
}
