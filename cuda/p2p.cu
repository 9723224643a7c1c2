// P2P over the near lists, and the direct sum: chooses the kernel.
#include "charge_sums.cuh"
namespace {

constexpr int DEEPEST_IN_FLOAT = 20; // below it, a coarse neighbour's terms could underflow
constexpr int TENSOR_FROM = 80;
constexpr double WATCHED_PAIRS = 1e10;
constexpr int32_t BY_LISTS = -1; // in place of the sources of a direct sum

// Where close pairs would send many tasks back to be done in double. Most such pairs are within one leaf.
bool takes_own_leaf_in_double(const fs_gpu *gpu, double tolerance) {
  const fs_tree_shape &shape = gpu->built.shape;
  return tolerance < 1e-6 && (fs_is_uneven(&shape) || gpu->arrays.tree.sources > 80 * shape.leaves);
}

// A large leaf beside small ones may have a hundred times the usual sources, and in a small tree the chip
// would wait for its one warp. Such a task is shared among several, in double.
int32_t most_sources_for_a_warp(const fs_gpu *gpu) {
  const double resident_warps = 24.0 * gpu->device.multiprocessors, waves = gpu->tasks / resident_warps;
  const double usual = double(FS_NEIGHBOURS) * gpu->arrays.tree.sources / double(gpu->shape->leaves);

  return gpu->context->double_cost < 2 && waves < 50 ? int32_t(fmin(fmax(waves, 5) * usual, 1e9)) : INT32_MAX;
}

// What float leaves for the kernels after it: a count, the crowding of each cell, and then a list of rows.
farsum_status clear_notes(fs_gpu *gpu, fs_near_job *job) {
  const size_t cells = 8 * (size_t)job->arrays.tree.groups;
  FS_TRY(fs_reserve(&gpu->device.arena, &gpu->near_notes,
                    (1 + cells + FS_TASK_ROWS * (size_t)job->tasks) * sizeof(int32_t)));
  FS_TRY(fs_reserve(&gpu->device.arena, &gpu->position_variance, job->arrays.tree.targets * sizeof(float)));
  job->position_variance = fs_data<float>(gpu->position_variance);
  job->failures = fs_data<int32_t>(gpu->near_notes);
  job->crowding = fs_data<float>(gpu->near_notes) + 1;
  job->failed = job->failures + 1 + cells;
  FS_CUDA(&gpu->device, cudaMemsetAsync(job->failures, 0, (1 + cells) * sizeof(int32_t), gpu->device.stream));
  return FARSUM_OK;
}

size_t result_bytes(const fs_arrays &arrays) {
  return arrays.tree.targets * (arrays.single_results ? sizeof(fs_result_float) : sizeof(fs_result_double));
}

// No task covers the rest of a pile, or the leaves that no row takes.
farsum_status clear_uncovered(fs_gpu *gpu, const fs_near_job &job) {
  fs_device *device = &gpu->device;
  const fs_arrays &arrays = job.arrays;
  if (!arrays.tree.piles && !arrays.rows.copies) return FARSUM_OK;
  FS_CUDA(device, cudaMemsetAsync(arrays.results, 0, job.vectors * result_bytes(arrays), device->stream));
  if (arrays.hessians)
    FS_CUDA(device,
            cudaMemsetAsync(arrays.hessians, 0, arrays.tree.targets * sizeof(fs_hessian), device->stream));
  return FARSUM_OK;
}

// A softening length above the root's size weakens the terms as a coarser neighbour would.
int deepest_in_float(const fs_softening &softening, fs_form form) {
  return FS_MIN(DEEPEST_IN_FLOAT, fs_widest_span_in_float(fs_steepness(form))) -
         (softening.longest > 1 ? ilogb(softening.longest) + 1 : 0);
}

farsum_status sum_pairs(fs_gpu *gpu, int32_t direct_sources, const fs_arrays &arrays, int vectors,
                        double tolerance) {
  fs_device *device = &gpu->device;
  const bool direct = direct_sources != BY_LISTS, single = arrays.single_results;
  fs_near_job job = {};
  job.arrays = arrays, job.refitted = gpu->refitted;
  job.vectors = vectors, job.direct = direct, job.potential_alone = gpu->form.potential_alone && !direct;
  job.task = fs_data<fs_task>(gpu->task), job.tasks = gpu->tasks;
  job.deepest = deepest_in_float(gpu->arrays.softening, gpu->form);
  job.squared_steepness = float(fs_square(fs_steepness(gpu->form)));
  // The tolerance allows for steep terms, which only make positions count more, and not additions.
  job.variance = float(fmin(tolerance * tolerance * job.squared_steepness, 1));
  job.own_in_double = single && takes_own_leaf_in_double(gpu, tolerance);
  job.most_sources = single ? most_sources_for_a_warp(gpu) : INT32_MAX;
  if (direct) job.arrays.tree.sources = direct_sources;
  if (!job.arrays.tree.targets) return FARSUM_OK;
  FS_TRY(clear_uncovered(gpu, job));
  if (!direct && !job.tasks) return FARSUM_OK;
  if (single) FS_TRY(clear_notes(gpu, &job));
  // Only a quadratic cost makes one kernel worth watching.
  const double most_pairs =
      double(gpu->arrays.rows.count) * (direct ? direct_sources : gpu->built.shape.largest_leaf);
  if (most_pairs > WATCHED_PAIRS) FS_TRY(fs_open_signals(gpu, &job.signals));
  if (vectors > 1)
    fs_sum_vectors(*device, job);
  else if (gpu->form.dipoles || gpu->form.hessian || job.potential_alone)
    fs_sum_fields(*device, job);
  else if (gpu->arrays.softening.source)
    fs_sum_softened(*device, job);
  else
    fs_sum_charges<FS_NEWTON>(*device, job);
  FS_TRY(fs_launched(device, direct ? "direct" : "p2p"));
  return fs_follow(gpu, job.signals);
}

} // namespace

farsum_status fs_gpu_direct(fs_gpu *gpu, int32_t sources) {
  return sum_pairs(gpu, sources, gpu->arrays, 1, 0);
}

farsum_status fs_gpu_p2p(fs_gpu *gpu, int vectors, double tolerance) {
  const bool together = vectors > 2 && gpu->code_capability >= TENSOR_FROM && !gpu->context->kernel_downgrade;
  if (together) return sum_pairs(gpu, BY_LISTS, gpu->arrays, vectors, tolerance);
  for (fs_arrays arrays = gpu->arrays; vectors--; arrays.charge += arrays.tree.sources) {
    FS_TRY(sum_pairs(gpu, BY_LISTS, arrays, 1, tolerance));
    arrays.results = static_cast<char *>(arrays.results) + result_bytes(arrays);
  }
  return FARSUM_OK;
}
