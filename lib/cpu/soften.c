#include "cpu/soften.h"

#include "cpu/kernels.h"
#include "soft/verdict.h"

#include <string.h>

enum { GROUP_GRAIN = 16, TARGET_GRAIN = 1024 };

typedef struct {
  const fs_soft *soft;
  int32_t first_group; /* of a level that is summarised */
  int round;           /* of the survey */
} group_job;

/* Flattened, so that the many moments that are zero for a particle fold away. */
__attribute__((flatten)) static void summarise_groups(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const group_job *job = context;
  for (int32_t group = job->first_group + (int32_t)begin; group < job->first_group + end; group++) {
    for (int32_t cell = 8 * group; cell < 8 * group + 8; cell++)
      if (fs_is_leaf(&job->soft->arrays.tree, cell)) fs_summarise_leaf(job->soft, cell);
    if (group) fs_summarise_parent(job->soft, group);
  }
}

static void survey_groups(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const group_job *job = context;
  for (int64_t group = begin; group < end; group++) fs_survey_rings(job->soft, (int32_t)group, job->round);
}

static size_t lay_out(fs_soft_job *job, int threads, void *memory) {
  fs_layout layout = {memory, 0};
  fs_soft_lay_out(&job->soft, &layout);
  job->left = fs_take(&layout, job->soft.arrays.tree.targets * sizeof *job->left);
  job->pairs = fs_take(&layout, threads * sizeof *job->pairs);
  return layout.used;
}

static void correct(fs_context *context, fs_soft_job *job, bool single) {
  fs_watched_for(&context->progress, context->threads, job->soft.arrays.tree.targets, TARGET_GRAIN,
                 fs_choose_kernels(single, context->kernel_downgrade)->soften, job);
}

farsum_status fs_cpu_soften(fs_context *context, fs_buffer *room, fs_soft soft, const fs_tree_shape *shape,
                            int64_t *pairs) {
  *pairs = 0;
  if (fs_soft_is_idle(&soft, shape)) return FARSUM_OK;
  const int threads = context->threads;
  fs_soft_job job = {.soft = soft};
  FS_TRY(fs_reserve(&context->host, room, lay_out(&job, threads, NULL)));
  (void)lay_out(&job, threads, room->data);
  memset(job.pairs, 0, threads * sizeof *job.pairs);

  for (int level = shape->levels - 1; level > 0 && fs_soft_summarises(&soft); level--) {
    group_job groups = {&job.soft, shape->level_start[level], 0};
    fs_parallel_for(threads, shape->level_start[level + 1] - groups.first_group, GROUP_GRAIN,
                    summarise_groups, &groups);
  }
  for (group_job survey = {&job.soft, 0, 0}; survey.round < fs_survey_rounds(&soft); survey.round++)
    fs_parallel_for(threads, soft.arrays.tree.groups, GROUP_GRAIN, survey_groups, &survey);
  if (fs_soft_tries_float(&soft)) {
    correct(context, &job, true);
    job.after_float = true;
  }
  correct(context, &job, false);
  for (int worker = 0; worker < threads; worker++) *pairs += job.pairs[worker];
  return FARSUM_OK;
}
