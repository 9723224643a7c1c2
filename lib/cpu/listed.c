#include "cpu/unrolled.h"

#include "cpu/listed.h"

#include "sum/listed.h"

typedef struct {
  fs_listed_sum sum;
  const fs_kernels *kernels;
  double position[3][FS_PADDED(FS_MOST_LISTED)];
} listed_job;

/* The kernel sees a root of these sources and targets. */
void fs_cpu_sum_range(const fs_kernels *kernels, const fs_arrays *arrays, int32_t first, int32_t sources,
                      double *const target[3], int32_t targets, fs_result_double sum[],
                      fs_hessian hessians[]) {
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
                   .hessians = hessians,
                   .results = sum,
                   .direct = true,
                   .direct_sources = sources};
  for (int k = 0; arrays->dipole[0] && k < 3; k++) direct.dipole[k] = arrays->dipole[k] + first;
  fs_near_kernel(kernels, &direct)(&direct, 0, targets, 0);
}

static void sum_by_kernel(listed_job *job, int32_t part) {
  const fs_listed_sum *sum = &job->sum;
  const int32_t first = fs_start_of_part(sum, part), sources = fs_start_of_part(sum, part + 1) - first;
  fs_result_double result[FS_MOST_LISTED];
  fs_hessian hessians[FS_MOST_LISTED];
  const fs_arrays found = {.results = result, .hessians = sum->arrays.hessians ? hessians : NULL};
  fs_cpu_sum_range(job->kernels, &sum->arrays, first, sources,
                   (double *[]){job->position[0], job->position[1], job->position[2]}, sum->listed.count,
                   result, found.hessians);
  for (int32_t i = 0; i < sum->listed.count; i++) sum->slot[i * sum->parts + part] = fs_field_at(&found, i);
}

static void fill_slots(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  for (int32_t part = (int32_t)begin; part < end; part++) sum_by_kernel(context, part);
}

typedef struct {
  const fs_arrays *arrays;
  const fs_job *direct;
  const int32_t *place;
  const fs_kernels *kernels;
} softened_job;

/* A softened source acts at its own place, so the kernel must know each target by its place in the tree. */
static void sum_softened(void *context, int64_t begin, int64_t end, int worker) {
  const softened_job *all = context;
  for (const int32_t *target = all->place + begin; target < all->place + end; target++) {
    fs_result_double sum;
    fs_job job = *all->direct;
    job.results = &sum, job.first_result = *target, job.taken = NULL;
    fs_near_kernel(all->kernels, &job)(&job, *target, *target + 1, worker);
    const fs_arrays one = {.results = &sum, .hessians = job.hessians ? job.hessians + *target : NULL};
    const fs_field field = fs_field_at(&one, 0);
    fs_set_result(all->arrays, *target, &field);
  }
}

void fs_cpu_sum_listed(const fs_workspace *work, const fs_job *direct, fs_listed listed,
                       const fs_kernels *kernels) {
  if (work->arrays.softening.source) {
    fs_parallel_for(work->context->threads, listed.count, 1, sum_softened,
                    &(softened_job){&work->arrays, direct, listed.place, kernels});
    return;
  }
  listed_job job = {fs_cut_listed_sum(work, listed, 4096), kernels, {{0}}};
  for (int k = 0; k < 3; k++)
    for (int32_t i = 0; i < listed.count; i++)
      job.position[k][i] = work->arrays.tree.target[k][listed.place[i]];
  fs_parallel_for(work->context->threads, job.sum.parts, 1, fill_slots, &job);
  for (int32_t i = 0; i < listed.count; i++) {
    const fs_field field = fs_gather_slots(&job.sum, i, 0, 1);
    fs_set_result(&work->arrays, listed.place[i], &field);
  }
}
