// The kernels of P2P and of the direct sum, for any of the classes that pairs.cuh describes.
#ifndef FS_NEAR_CUH
#define FS_NEAR_CUH

#include "pairs.cuh"
#include "signals.cuh"
#include "state.cuh"
#include "tree/crowding.h"

constexpr int FS_NEAR_WARPS = 2, FS_DIRECT_WARPS = 8, FS_TASK_ROWS = FS_TASK_TARGETS / FS_TEAM;
constexpr int32_t FS_NO_SELF = 1 << 30;

struct fs_near_job {
  fs_arrays arrays;
  int vectors; // from the selected one on
  bool direct;
  const fs_task *task;
  int32_t tasks;
  int32_t *redo;
  int deepest;    // level at which float still has the range
  float variance; // the most that float may cost a task
  const float *crowding;
  fs_signals signals;
};

// Each of these files compiles the kernels for some classes.
void fs_sum_softened(const fs_device &device, const fs_near_job &job);
void fs_sum_fields(const fs_device &device, const fs_near_job &job);
void fs_sum_vectors(const fs_device &device, const fs_near_job &job);

// Whether no cell of a leaf's near field is more crowded than that.
__device__ __forceinline__ bool fs_is_uncrowded(const fs_near_job &job, int32_t leaf, float bearable) {
  const fs_tree &tree = job.arrays.tree;
  const int level = tree.group[leaf >> 3].level;
  float most = 1;
  for (int64_t entry = tree.p2p.offset[leaf] + threadIdx.x % 32; entry < tree.p2p.offset[leaf + 1];
       entry += 32)
    most = fmaxf(most, fs_crowding_seen(&tree, job.crowding, level, tree.p2p.source[entry]));
  return __all_sync(FS_ALL_LANES, most <= bearable);
}

// The crowding up to which float served a task; below 1 or NaN if it did not anyway.
template <class Sums>
__device__ float fs_bearable_crowding(const Sums &sums, fs_task task, float side, int sources, float limit) {
  float by_position = 0;
#pragma unroll
  for (int k = 0; k < Sums::ROWS; k++) {
    int nearest = min(sums.nearest[k], __shfl_xor_sync(FS_ALL_LANES, sums.nearest[k], Sums::TEAM_STEP));
    nearest = min(nearest, __shfl_xor_sync(FS_ALL_LANES, nearest, 2 * Sums::TEAM_STEP));
    if (k * FS_TEAM + sums.row() < task.targets)
      by_position += fs_single_p2p_variance(fs_guess_inverse(__int_as_float(nearest)) * side, 0);
  }
  constexpr int ROW_STEP = Sums::TEAM_STEP == 1 ? FS_TEAMS : 1;
  for (int apart = ROW_STEP; apart < FS_TEAM * ROW_STEP; apart *= 2)
    by_position += __shfl_xor_sync(FS_ALL_LANES, by_position, apart);
  const float left = (limit - fs_single_p2p_variance(0, sources / FS_TEAMS)) * task.targets;
  return left * fs_guess_inverse(left) * fs_guess_inverse(by_position);
}

// Returns false if the task must be done again in double.
template <class Sums, class Room>
__device__ __forceinline__ bool fs_run_task(const fs_near_job &job, fs_task task, Room &room) {
  if constexpr (Sums::ROWS > 1)
    if (task.targets <= FS_TEAM * (Sums::ROWS - 1)) return fs_run_task<typename Sums::Fewer>(job, task, room);
  const fs_tree &tree = job.arrays.tree;
  const int lane = threadIdx.x % 32;
  Sums sums;
  if constexpr (Sums::SINGLE) {
    const int level = tree.group[task.leaf >> 3].level;
    if (level > job.deepest) return false;
    sums.scale = 1 << level;
    for (int axis = 0; axis < 3; axis++)
      sums.origin[axis] = fs_cell_centre(&tree, task.leaf, axis) * sums.scale;
  }
  sums.start(job, task.first_target, task.targets);

  const fs_cell own = fs_is_unmerged_pile(&tree, task.leaf) ? fs_cell{} : fs_acting(&tree, task.leaf);
  const int32_t self = tree.separate_targets ? FS_NO_SELF : task.first_target - own.first_source;
  const int64_t end = tree.p2p.offset[task.leaf + 1];
  int sources = 0, fullest = 1; // no cell is more crowded than it has sources
  for (int64_t entry = tree.p2p.offset[task.leaf]; entry < end; entry += 32) {
    const fs_cell from = entry + lane < end ? fs_acting(&tree, tree.p2p.source[entry + lane]) : fs_cell{};
    const bool last = entry + 32 >= end;
    fullest = max(fullest, from.sources);
    sources += fs_add_ranges(sums, job.arrays, room, from.first_source, from.sources, last ? own.sources : 0,
                             last ? self : FS_NO_SELF);
  }

#pragma unroll
  for (int k = 0; k < Sums::ROWS; k++) {
    const int i = k * FS_TEAM + sums.row();
    const auto share = sums.share(k);
    if (i < task.targets) sums.store(job.arrays, task.first_target + i, share);
  }
  if constexpr (Sums::SINGLE) {
    const float bearable =
        fs_bearable_crowding(sums, task, fs_cell_side(&tree, task.leaf) * sums.scale, sources, job.variance);
    return __all_sync(FS_ALL_LANES, fullest <= bearable) || fs_is_uncrowded(job, task.leaf, bearable);
  }
  return true;
}

template <class Sums>
__global__ void __launch_bounds__(32 * FS_NEAR_WARPS, Sums::BLOCKS)
    fs_p2p_in_float(const __grid_constant__ fs_near_job job) {
  __shared__ fs_pair_room<Sums> room[FS_NEAR_WARPS];
  const int warp = fs_warp_index(), task = blockIdx.x * FS_NEAR_WARPS + warp;
  if (task >= job.tasks || fs_is_cancelled(job.signals, task, job.tasks)) return;
  if (!fs_run_task<Sums>(job, job.task[task], room[warp]) && threadIdx.x % 32 == 0)
    job.redo[1 + atomicAdd(job.redo, 1)] = task;
}

// Of all tasks or, if the results are floats, of those that float could not do.
template <class Sums>
__global__ void __launch_bounds__(32 * FS_NEAR_WARPS, 8)
    fs_p2p_in_double(const __grid_constant__ fs_near_job job) {
  __shared__ fs_pair_room<Sums> room[FS_NEAR_WARPS];
  constexpr int PARTS = FS_TASK_ROWS / Sums::ROWS, MOST = Sums::ROWS * FS_TEAM;
  const bool again = job.arrays.single_results;
  const int warp = fs_warp_index(), first = blockIdx.y * MOST;
  for (int32_t i = blockIdx.x * FS_NEAR_WARPS + warp; i < (again ? job.redo[0] : job.tasks);
       i += gridDim.x * FS_NEAR_WARPS) {
    if (fs_is_cancelled(job.signals, i, job.tasks)) return;
    fs_task task = job.task[again ? job.redo[1 + i] : i];
    if constexpr (PARTS > 1) task = {task.leaf, task.first_target + first, min(task.targets - first, MOST)};
    if (task.targets > 0) fs_run_task<Sums>(job, task, room[warp]);
  }
}

// The warps of a block share their targets and split the sources.
template <class Sums>
__global__ void __launch_bounds__(32 * FS_DIRECT_WARPS, 2)
    fs_direct(const __grid_constant__ fs_near_job job) {
  using Share = decltype(Sums().share(0));
  __shared__ union {
    fs_pair_room<Sums> room[FS_DIRECT_WARPS];
    Share part[FS_DIRECT_WARPS][Sums::ROWS][32];
  } shared;
  const fs_tree &tree = job.arrays.tree;
  const int lane = threadIdx.x % 32, warp = fs_warp_index();
  const int32_t first_target = blockIdx.x * Sums::ROWS * FS_TEAM,
                targets = min(Sums::ROWS * FS_TEAM, tree.targets - first_target);
  if (job.signals.board && __syncthreads_or(warp == 0 && fs_is_cancelled(job.signals, blockIdx.x, gridDim.x)))
    return;
  const int32_t *copies = job.arrays.rows.copies;
  if (copies && !__any_sync(FS_ALL_LANES, lane < targets && copies[first_target + lane])) return;

  const int32_t each = fs_ceil_div(tree.sources, FS_DIRECT_WARPS), first = min(warp * each, tree.sources);
  const int32_t count = min(each, tree.sources - first);
  Sums sums;
  sums.start(job, first_target, targets);
  fs_add_ranges(sums, job.arrays, shared.room[warp], first, lane ? 0 : count, count,
                tree.separate_targets ? FS_NO_SELF : first_target - first);
  __syncthreads();
#pragma unroll
  for (int k = 0; k < Sums::ROWS; k++) shared.part[warp][k][lane] = sums.share(k);
  __syncthreads();
  const int i = warp * FS_TEAM + sums.row();
  if (i >= targets) return;
  Share total = {};
  for (int from = 0; from < FS_DIRECT_WARPS; from++)
#pragma unroll
    for (size_t v = 0; v < sizeof total / sizeof(double); v++)
      total.value[v] += shared.part[from][warp][lane].value[v];
  sums.store(job.arrays, first_target + i, total);
}

// In float only if `Sums` is, and the results are.
template <class Sums> void fs_launch_p2p(const fs_device &device, const fs_near_job &job) {
  dim3 blocks(fs_blocks(job.tasks, FS_NEAR_WARPS), FS_TASK_ROWS / Sums::ROWS);
  if constexpr (Sums::SINGLE)
    if (job.arrays.single_results) {
      fs_p2p_in_float<Sums><<<blocks, 32 * FS_NEAR_WARPS, 0, device.stream>>>(job);
      blocks.x = 8 * device.multiprocessors;
    }
  fs_p2p_in_double<typename Sums::InDouble><<<blocks, 32 * FS_NEAR_WARPS, 0, device.stream>>>(job);
}

template <class Sums> void fs_launch_direct(const fs_device &device, const fs_near_job &job) {
  fs_direct<Sums>
      <<<fs_blocks(job.arrays.tree.targets, Sums::ROWS * FS_TEAM), 32 * FS_DIRECT_WARPS, 0, device.stream>>>(
          job);
}

#endif
