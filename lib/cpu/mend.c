#include "cpu/unrolled.h"

#include "cpu/mend.h"

#include "control/mend.h"

typedef struct {
  const fs_model *model;
  const fs_kernels *kernels;
  int32_t outliers, parts;
  double position[3][FS_PADDED(FS_MOST_OUTLIERS)];
} mending;

/* The kernel sees a root of these sources and targets. */
void fs_cpu_sum_range(const fs_kernels *kernels, const fs_arrays *arrays, int32_t first, int32_t sources,
                      double *const target[3], int32_t targets, fs_result_double sum[]) {
  fs_cell root = {.sources = sources, .targets = targets};
  fs_tree tree = {.sources = sources,
                  .targets = targets,
                  .separate_targets = true,
                  .group = arrays->tree.group,
                  .cell = &root};
  for (int k = 0; k < 3; k++) tree.source[k] = arrays->tree.source[k] + first, tree.target[k] = target[k];
  fs_job direct = {.tree = &tree,
                   .vectors = 1,
                   .charge = arrays->charge + first,
                   .results = sum,
                   .direct = true,
                   .direct_sources = sources};
  kernels->p2p(&direct, 0, targets, 0);
}

static void sum_charges(mending *job, int32_t part) {
  const int32_t first = fs_start_of_part(job->model, part, job->parts),
                sources = fs_start_of_part(job->model, part + 1, job->parts) - first;
  fs_result_double sum[FS_MOST_OUTLIERS];
  fs_cpu_sum_range(job->kernels, &job->model->arrays, first, sources,
                   (double *[]){job->position[0], job->position[1], job->position[2]}, job->outliers, sum);
  for (int32_t outlier = 0; outlier < job->outliers; outlier++)
    job->model->slot[outlier * job->parts + part] = fs_field_at(&(fs_arrays){.results = sum}, outlier);
}

/* A part's sources stay in the cache for one outlier after another. */
static void fill_slots(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  mending *job = context;
  for (int32_t part = (int32_t)begin; part < end; part++)
    if (fs_has_only_charges(&job->model->arrays))
      sum_charges(job, part);
    else
      for (int32_t outlier = 0; outlier < job->outliers; outlier++)
        job->model->slot[outlier * job->parts + part] =
            fs_sum_slot(job->model, outlier, part, job->parts, 0, 1);
}

void fs_cpu_mend(const fs_model *model, int32_t outliers, const fs_kernels *kernels, int threads) {
  mending job = {model, kernels, outliers, fs_mending_parts(model, outliers, 4096), {{0}}};
  for (int k = 0; k < 3; k++)
    for (int32_t outlier = 0; outlier < outliers; outlier++)
      job.position[k][outlier] = model->arrays.tree.target[k][model->outlier[outlier]];
  fs_parallel_for(threads, job.parts, 1, fill_slots, &job);
  for (int32_t outlier = 0; outlier < outliers; outlier++) {
    const fs_field field = fs_gather_slots(model, outlier, job.parts, 0, 1);
    fs_set_result(&model->arrays, model->outlier[outlier], &field);
  }
}
