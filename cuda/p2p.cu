// P2P over the near lists, and the direct sum.
#include "pairs.cuh"
#include "state.cuh"

namespace {

constexpr int WARPS = 2, DIRECT_WARPS = 8, MOST_K = FS_TASK_TARGETS / FS_TEAM;
constexpr int DEEPEST_IN_FLOAT = 20; // below it, a coarse neighbour's terms could underflow
constexpr int32_t NO_SELF = 1 << 30;

struct near_job {
  fs_tree tree;
  const double *charge;
  const fs_task *task;
  int32_t tasks;
  int32_t *redo;
  float variance; // the most that float may cost a task
};

template <int K>
__device__ bool float_sufficed(const fs_pair_sums<float, K> &sums, fs_task task, float side, int sources,
                               float limit) {
  float variance = 0;
#pragma unroll
  for (int k = 0; k < K; k++) {
    int closest = max(sums.closest[k], __shfl_xor_sync(FS_ALL_LANES, sums.closest[k], FS_TEAM));
    closest = max(closest, __shfl_xor_sync(FS_ALL_LANES, closest, 2 * FS_TEAM));
    if (k * FS_TEAM + threadIdx.x % FS_TEAM < task.targets)
      variance += fs_single_p2p_variance(__int_as_float(closest) * side, sources / FS_TEAMS);
  }
  for (int apart = 1; apart < FS_TEAM; apart *= 2) variance += __shfl_xor_sync(FS_ALL_LANES, variance, apart);
  return variance <= limit * task.targets;
}

// Returns false if the task must be done again in double.
template <class T, int K, class Result>
__device__ __forceinline__ bool run_task(const near_job &job, fs_task task, fs_pair_room<T> &room,
                                         Result *results) {
  if constexpr (K > 1)
    if (task.targets <= FS_TEAM * (K - 1)) return run_task<T, K - 1>(job, task, room, results);
  const fs_tree &tree = job.tree;
  const int lane = threadIdx.x % 32;
  fs_pair_sums<T, K> sums = {tree, job.charge};
  if constexpr (sums.SINGLE) {
    const int level = tree.group[task.leaf >> 3].level;
    if (level > DEEPEST_IN_FLOAT) return false;
    sums.scale = 1 << level;
    for (int axis = 0; axis < 3; axis++)
      sums.origin[axis] = fs_cell_centre(&tree, task.leaf, axis) * sums.scale;
  }
  sums.take_targets(task.first_target, task.targets);

  const fs_cell own = fs_acting(&tree, task.leaf);
  const int32_t self = tree.separate_targets ? NO_SELF : task.first_target - own.first_source;
  const int64_t end = tree.p2p.offset[task.leaf + 1];
  int sources = 0;
  for (int64_t entry = tree.p2p.offset[task.leaf]; entry < end; entry += 32) {
    const fs_cell from = entry + lane < end ? fs_acting(&tree, tree.p2p.source[entry + lane]) : fs_cell{};
    const bool last = entry + 32 >= end;
    sources +=
        sums.add_ranges(room, from.first_source, from.sources, last ? own.sources : 0, last ? self : NO_SELF);
  }

  const int component = lane / FS_TEAM;
  const T unit = sums.SINGLE ? T(component == 3 ? sums.scale : sums.scale * sums.scale) : 1;
#pragma unroll
  for (int k = 0; k < K; k++) {
    const int i = k * FS_TEAM + lane % FS_TEAM;
    const T value = sums.component(k) * unit;
    if (i < task.targets) results[4 * (size_t)(task.first_target + i) + component] = Result(value);
  }
  if constexpr (sums.SINGLE)
    return float_sufficed(sums, task, fs_cell_side(&tree, task.leaf) * sums.scale, sources, job.variance);
  return true;
}

template <class T>
__global__ void __launch_bounds__(32 * WARPS) p2p(const __grid_constant__ near_job job, T *results) {
  __shared__ fs_pair_room<T> room[WARPS];
  const int warp = fs_warp_index(), task = blockIdx.x * WARPS + warp;
  if (task >= job.tasks) return;
  if (!run_task<T, MOST_K>(job, job.task[task], room[warp], results) && threadIdx.x % 32 == 0)
    job.redo[1 + atomicAdd(job.redo, 1)] = task;
}

__global__ void __launch_bounds__(32) redo_in_double(const __grid_constant__ near_job job, float *results) {
  __shared__ fs_pair_room<double> room;
  for (int32_t i = blockIdx.x; i < job.redo[0]; i += gridDim.x)
    run_task<double, MOST_K>(job, job.task[job.redo[1 + i]], room, results);
}

// The warps of a block share their targets and split the sources.
template <int K>
__global__ void __launch_bounds__(32 * DIRECT_WARPS)
    direct(const __grid_constant__ near_job job, double *results) {
  __shared__ fs_pair_room<double> room[DIRECT_WARPS];
  __shared__ double part[DIRECT_WARPS][K][32];
  const fs_tree &tree = job.tree;
  const int lane = threadIdx.x % 32, warp = fs_warp_index();
  const int32_t first_target = blockIdx.x * K * FS_TEAM,
                targets = min(K * FS_TEAM, tree.targets - first_target);
  const int32_t share = fs_ceil_div(tree.sources, DIRECT_WARPS), first = min(warp * share, tree.sources);
  const int32_t count = min(share, tree.sources - first);
  fs_pair_sums<double, K> sums = {tree, job.charge};
  sums.take_targets(first_target, targets);
  sums.add_ranges(room[warp], first, lane ? 0 : count, count, NO_SELF);
#pragma unroll
  for (int k = 0; k < K; k++) part[warp][k][lane] = sums.component(k);
  __syncthreads();
  const int i = warp * FS_TEAM + lane % FS_TEAM;
  if (i >= targets) return;
  double total = 0;
  for (int from = 0; from < DIRECT_WARPS; from++) total += part[from][warp][lane];
  results[4 * (size_t)(first_target + i) + lane / FS_TEAM] = total;
}

__global__ void widen(const fs_quad<float> *narrow, fs_quad<double> *wide, int32_t count) {
  const int64_t i = blockIdx.x * (int64_t)blockDim.x + threadIdx.x;
  if (i < count) wide[i] = {narrow[i].x, narrow[i].y, narrow[i].z, narrow[i].w};
}

farsum_status begin(fs_gpu *gpu, bool single, near_job *job) {
  const size_t size = single ? sizeof(fs_result_float) : sizeof(fs_result_double);
  FS_TRY(fs_reserve(&gpu->device.arena, &gpu->results_in[single], gpu->built.tree.targets * size));
  gpu->single_results = single;
  // No task covers the rest of a pile, or the leaves that no row takes.
  if (gpu->built.tree.piles || gpu->rows.copies)
    FS_CUDA(&gpu->device,
            cudaMemsetAsync(gpu->results(), 0, gpu->built.tree.targets * size, gpu->device.stream));

  *job = {gpu->built.tree, gpu->strength(gpu->vector),  fs_data<fs_task>(gpu->task),
          gpu->tasks,      fs_data<int32_t>(gpu->redo), 0};
  return FARSUM_OK;
}

} // namespace

farsum_status fs_gpu_p2p(void *state, bool single, double tolerance) {
  fs_gpu *gpu = fs_gpu_of(state);
  fs_device *device = &gpu->device;
  near_job job;
  FS_TRY(begin(gpu, single, &job));
  const unsigned blocks = fs_blocks(job.tasks, WARPS);
  if (single) {
    job.variance = float(fmin(tolerance * tolerance, 1));
    FS_CUDA(device, cudaMemsetAsync(job.redo, 0, sizeof(int32_t), device->stream));
    p2p<<<blocks, 32 * WARPS, 0, device->stream>>>(job, gpu->results<float>());
    redo_in_double<<<16 * device->multiprocessors, 32, 0, device->stream>>>(job, gpu->results<float>());
  } else {
    p2p<<<blocks, 32 * WARPS, 0, device->stream>>>(job, gpu->results<double>());
  }
  return fs_launched(device, "p2p");
}

farsum_status fs_gpu_widen(void *state) {
  fs_gpu *gpu = fs_gpu_of(state);
  const int32_t targets = gpu->built.tree.targets;
  const auto *narrow = gpu->results<fs_quad<float>>();
  FS_TRY(fs_reserve(&gpu->device.arena, &gpu->results_in[false], targets * sizeof(fs_result_double)));
  gpu->single_results = false;
  widen<<<fs_blocks(targets, 256), 256, 0, gpu->device.stream>>>(narrow, gpu->results<fs_quad<double>>(),
                                                                 targets);
  return fs_launched(&gpu->device, "widen");
}

farsum_status fs_gpu_direct(void *state) {
  fs_gpu *gpu = fs_gpu_of(state);
  fs_device *device = &gpu->device;
  near_job job;
  FS_TRY(begin(gpu, false, &job));
  if (!job.tree.targets) return FARSUM_OK;
  const bool fills_the_chip = job.tree.targets >= 2 * FS_TASK_TARGETS * device->multiprocessors;
  (fills_the_chip ? direct<MOST_K>
                  : direct<1>)<<<fs_blocks(job.tree.targets, fills_the_chip ? FS_TASK_TARGETS : FS_TEAM),
                                 32 * DIRECT_WARPS, 0, device->stream>>>(job, gpu->results<double>());
  return fs_launched(device, "direct");
}

farsum_status fs_gpu_p2p_of_all(void *state, bool single, double tolerance) {
  fs_gpu *gpu = fs_gpu_of(state);
  const int selected = gpu->vector;
  gpu->single_results = single;
  FS_TRY(fs_reserve(&gpu->device.arena, &gpu->results_in[single], gpu->form.vectors * gpu->result_bytes()));
  gpu->of_all[single] = true, gpu->of_all[!single] = false;
  for (gpu->vector = 0; gpu->vector < gpu->form.vectors; gpu->vector++)
    FS_TRY(fs_gpu_p2p(gpu, single, tolerance));
  gpu->vector = selected;
  return FARSUM_OK;
}
