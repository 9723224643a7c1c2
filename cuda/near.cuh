// The kernels of P2P and of the direct sum, for any of the classes that pairs.cuh describes.
#ifndef FS_NEAR_CUH
#define FS_NEAR_CUH

#include <type_traits>

#include "pairs.cuh"
#include "signals.cuh"
#include "state.cuh"
#include "tree/crowding.h"

constexpr int FS_NEAR_WARPS = 2, FS_DIRECT_WARPS = 8, FS_TASK_ROWS = FS_TASK_TARGETS / FS_TEAM;
constexpr int32_t FS_NO_SELF = 1 << 30, FS_ALL_GUARDED = 1 << 29;

struct fs_near_job {
  fs_arrays arrays;
  int vectors; // from the selected one on
  bool direct, potential_alone, refitted;
  const fs_task *task;
  int32_t tasks;
  int deepest;    // level at which float still has the range
  float variance; // the most that float may cost a task
  float squared_steepness;
  bool own_in_double;
  int32_t most_sources;       // of a task that one warp may do
  int32_t *failures, *failed; // the rows that float could not do, as FS_TASK_ROWS task + row
  float *crowding;            // [cell]: 0 until a task has needed it
  float *position_variance;
  fs_signals signals;
};

// Each of these files compiles the kernels for some classes.
void fs_sum_softened(const fs_device &device, const fs_near_job &job);
void fs_sum_fields(const fs_device &device, const fs_near_job &job);
void fs_sum_vectors(const fs_device &device, const fs_near_job &job);

// A warp's part of a leaf's near field: every `step`th entry of its list.
struct fs_entries {
  int64_t first, end;
  int step;
  fs_cell own; // the last of them, if that is the leaf itself

  __device__ fs_entries(const fs_tree &tree, int32_t leaf)
      : first(tree.p2p.offset[leaf]), end(tree.p2p.offset[leaf + 1]), step(1),
        own(first < end && tree.p2p.source[end - 1] == leaf ? fs_acting(&tree, leaf) : fs_cell{}) {}
  __device__ void keep_own() { first = end - (own.sources > 0); }
  __device__ void drop_own() { end -= own.sources > 0, own = {}; }
  __device__ void keep_part(int part, int parts) {
    first += part, step = parts;
    if ((end - 1 - first) % parts) own = {};
  }
};

// Only a list that is longer than a warp is worth counting.
__device__ __forceinline__ bool fs_is_too_long(const fs_near_job &job, const fs_entries &entries) {
  if (entries.end - entries.first <= 32 || job.most_sources == INT32_MAX) return false;
  int32_t sources = 0;
  for (int64_t entry = entries.first + threadIdx.x % 32; entry < entries.end; entry += 32)
    sources += fs_acting(&job.arrays.tree, job.arrays.tree.p2p.source[entry]).sources;
  return __shfl_sync(FS_ALL_LANES, fs_running_total(sources), 31) > job.most_sources;
}

// Whether none of those cells is more crowded than that. Tasks that measure a cell at once write the same.
__device__ __forceinline__ bool fs_is_uncrowded(const fs_near_job &job, int32_t leaf, int64_t first,
                                                int64_t end, float bearable, int32_t *table) {
  const fs_tree &tree = job.arrays.tree;
  const int lane = threadIdx.x % 32, level = tree.group[leaf >> 3].level;
  if (!(bearable >= 1)) return false;
  for (int64_t entry = first; entry < end; entry += 32) {
    const int32_t cell = tree.p2p.source[FS_MIN(entry + lane, end - 1)];
    const bool matters =
        entry + lane < end && fs_crowding_seen(&tree, level, cell, tree.cell[cell].sources) > bearable;
    float own = matters ? __ldcg(&job.crowding[cell]) : 1;
    for (unsigned unknown = __ballot_sync(FS_ALL_LANES, own == 0); unknown; unknown &= unknown - 1) {
      const float found =
          fs_crowding_of_cell(&tree, __shfl_sync(FS_ALL_LANES, cell, fs_lowest_bit(unknown)), table);
      if (lane == fs_lowest_bit(unknown)) job.crowding[cell] = own = found;
    }
    if (__any_sync(FS_ALL_LANES, matters && fs_crowding_seen(&tree, level, cell, own) > bearable))
      return false;
  }
  return true;
}

// How float served a task. Its rows that are to be done again do not count in the crowding that it can bear.
struct fs_float_verdict {
  unsigned failed_rows;
  float bearable;
};

// Records what positions cost each target. A close pair spoils only its row.
template <class Sums>
__device__ fs_float_verdict fs_judge_float(const fs_near_job &job, const Sums &sums, fs_task task,
                                           int sources) {
  constexpr int ROW_STEP = Sums::TEAM_STEP == 1 ? FS_TEAMS : 1;
  const float side = fs_cell_side(&job.arrays.tree, task.leaf) * sums.scale;
  float of_row[Sums::ROWS];
#pragma unroll
  for (int k = 0; k < Sums::ROWS; k++) {
    int nearest = min(sums.nearest[k], __shfl_xor_sync(FS_ALL_LANES, sums.nearest[k], Sums::TEAM_STEP));
    nearest = min(nearest, __shfl_xor_sync(FS_ALL_LANES, nearest, 2 * Sums::TEAM_STEP));
    const int i = k * FS_TEAM + sums.row();
    const float variance = fs_single_p2p_variance(fs_guess_inverse(__int_as_float(nearest)) * side, 0);
    if (i < task.targets && sums.team() == 0) job.position_variance[task.first_target + i] = variance;
    of_row[k] = i < task.targets ? variance * job.squared_steepness : 0;
    for (int apart = ROW_STEP; apart < FS_TEAM * ROW_STEP; apart *= 2)
      of_row[k] += __shfl_xor_sync(FS_ALL_LANES, of_row[k], apart);
  }
  const float left = (job.variance - fs_single_p2p_variance(0, sources / FS_TEAMS)) * task.targets;
  for (unsigned failed = 0; left > 0 && failed + 1 < 1U << Sums::ROWS;) {
    float all = 0, worst = 0;
    unsigned worst_row = 0;
#pragma unroll
    for (int k = 0; k < Sums::ROWS; k++) {
      if (failed >> k & 1) continue;
      all += of_row[k];
      if (!(of_row[k] < worst)) worst = of_row[k], worst_row = 1U << k;
    }
    if (all <= left) return {failed, left * fs_guess_inverse(left) * fs_guess_inverse(all)};
    failed |= worst_row;
  }
  return {};
}

// Of sources: all those that a task took, and the most in one cell that this lane brought.
struct fs_sources_taken {
  int all, fullest;
};

// Sums for a task with as few rows as hold its targets, and calls `finish` with the sums.
template <class Sums, class Room, class Finish>
__device__ __forceinline__ void fs_run_task(const fs_near_job &job, fs_task task, fs_entries entries,
                                            Room &room, Finish finish) {
  if constexpr (Sums::ROWS > 1)
    if (task.targets <= FS_TEAM * (Sums::ROWS - 1))
      return fs_run_task<typename Sums::Fewer>(job, task, entries, room, finish);
  const fs_tree &tree = job.arrays.tree;
  Sums sums;
  if constexpr (Sums::SINGLE) {
    sums.scale = 1 << tree.group[task.leaf >> 3].level;
    for (int axis = 0; axis < 3; axis++)
      sums.origin[axis] = fs_cell_centre(&tree, task.leaf, axis) * sums.scale;
  }
  sums.start(job, task.first_target, task.targets);

  const int32_t own = entries.own.sources;
  const int32_t self =
      tree.separate_targets || !own ? FS_NO_SELF : task.first_target - entries.own.first_source;
  fs_sources_taken taken = {0, 1};
  for (int64_t entry = entries.first; entry < entries.end; entry += 32 * entries.step) {
    const int64_t mine = entry + threadIdx.x % 32 * entries.step;
    const fs_cell from = mine < entries.end ? fs_acting(&tree, tree.p2p.source[mine]) : fs_cell{};
    const bool last = entry + 32 * entries.step >= entries.end;
    taken.fullest = max(taken.fullest, from.sources);
    // Float need not look for a stray at a target, since that fails its row.
    const int32_t of_own = last ? own : 0, guarded = !Sums::SINGLE && job.refitted ? FS_ALL_GUARDED : of_own;
    taken.all += fs_add_ranges(sums, job.arrays, room, from.first_source, from.sources, guarded,
                               last ? self + (guarded - of_own) : FS_NO_SELF);
  }
  finish(sums, taken);
}

template <class Sums>
__device__ __forceinline__ void fs_store_sums(const fs_near_job &job, fs_task task, const Sums &sums,
                                              bool adding) {
#pragma unroll
  for (int k = 0; k < Sums::ROWS; k++) {
    const int i = k * FS_TEAM + sums.row();
    const auto share = sums.share(k);
    if (i < task.targets) Sums::store(job, task.first_target + i, share, adding);
  }
}

template <class Sums>
__global__ void __launch_bounds__(32 * FS_NEAR_WARPS, Sums::BLOCKS)
    fs_p2p_in_float(const __grid_constant__ fs_near_job job) {
  __shared__ union {
    fs_pair_room<Sums> pairs;
    int32_t table[FS_CLUMP_SLOTS];
  } room[FS_NEAR_WARPS];
  const fs_tree &tree = job.arrays.tree;
  const int warp = fs_warp_index(), number = blockIdx.x * FS_NEAR_WARPS + warp;
  if (number >= job.tasks || fs_is_cancelled(job.signals, number, job.tasks)) return;
  const fs_task task = job.task[number];
  fs_entries entries(tree, task.leaf);
  if (job.own_in_double) entries.drop_own();
  fs_float_verdict verdict = {};
  bool surely = false;
  if (tree.group[task.leaf >> 3].level <= job.deepest && !fs_is_too_long(job, entries))
    fs_run_task<Sums>(job, task, entries, room[warp].pairs, [&](const auto &sums, fs_sources_taken taken) {
      fs_store_sums(job, task, sums, false);
      verdict = fs_judge_float(job, sums, task, taken.all);
      surely = !tree.piles &&
               __all_sync(FS_ALL_LANES,
                          taken.fullest <= verdict.bearable); // no cell is more crowded than it is full
    });
  if (!surely &&
      !fs_is_uncrowded(job, task.leaf, entries.first, entries.end, verdict.bearable, room[warp].table))
    verdict.failed_rows = ~0U;
  const int lane = threadIdx.x % 32;
  __syncwarp();
  if (lane >= task.targets || !(verdict.failed_rows >> lane / FS_TEAM & 1)) return;
  job.position_variance[task.first_target + lane] = 0;
  if (lane % FS_TEAM == 0) job.failed[atomicAdd(job.failures, 1)] = FS_TASK_ROWS * number + lane / FS_TEAM;
}

// A class with fewer rows than a task takes it in parts, of which the last may be empty.
template <class Sums> __device__ fs_task fs_part_of(fs_task task, int part) {
  constexpr int MOST = Sums::ROWS * FS_TEAM;
  if constexpr (MOST == FS_TASK_TARGETS)
    return task;
  else
    return {task.leaf, task.first_target + part * MOST, min(task.targets - part * MOST, MOST)};
}

// Sums all that is near or, if the results are floats, adds what float left out.
template <class Sums>
__global__ void __launch_bounds__(32 * FS_NEAR_WARPS, 8)
    fs_p2p_in_double(const __grid_constant__ fs_near_job job) {
  __shared__ fs_pair_room<Sums> room[FS_NEAR_WARPS];
  const int warp = fs_warp_index(), number = blockIdx.x * FS_NEAR_WARPS + warp;
  if (number >= job.tasks || fs_is_cancelled(job.signals, number, job.tasks)) return;
  const fs_task task = fs_part_of<Sums>(job.task[number], blockIdx.y);
  if (task.targets <= 0) return;
  fs_entries entries(job.arrays.tree, task.leaf);
  if (job.own_in_double) entries.keep_own();
  fs_run_task<Sums>(job, task, entries, room[warp], [&](const auto &sums, fs_sources_taken) {
    fs_store_sums(job, task, sums, job.own_in_double);
  });
}

// For a block whose warps share their targets and split the sources.
template <class Sums, int WARPS> struct fs_split_room {
  using Share = decltype(Sums().share(0));
  union {
    fs_pair_room<Sums> pairs[WARPS];
    Share part[WARPS][Sums::ROWS][32];
  };

  static __device__ void add(Share &sum, const Share &term) {
#pragma unroll
    for (size_t v = 0; v < sizeof sum / sizeof(double); v++)
      reinterpret_cast<double *>(&sum)[v] += reinterpret_cast<const double *>(&term)[v];
  }

  __device__ void store(const fs_near_job &job, const Share (&mine)[Sums::ROWS], int32_t first_target,
                        int32_t targets) {
    const int lane = threadIdx.x % 32, warp = fs_warp_index(), i = warp * FS_TEAM + Sums::row();
    __syncthreads();
#pragma unroll
    for (int k = 0; k < Sums::ROWS; k++) part[warp][k][lane] = mine[k];
    __syncthreads();
    if (i >= targets) return;
    Share total = {};
    for (int from = 0; from < WARPS; from++) add(total, part[from][warp][lane]);
    Sums::store(job, first_target + i, total, false);
  }
};

constexpr int FS_SPLIT_WARPS = 4, FS_SPLIT_BLOCKS = 6;

// The rows that float could not do, or not in time. They are few, so that what counts is the time that one
// takes.
template <class Sums>
__global__ void __launch_bounds__(32 * FS_SPLIT_WARPS, FS_SPLIT_BLOCKS)
    fs_p2p_again(const __grid_constant__ fs_near_job job) {
  static_assert(Sums::ROWS == 1);
  __shared__ fs_split_room<Sums, FS_SPLIT_WARPS> room;
  const int warp = fs_warp_index();
  for (int32_t i = blockIdx.x; i < *job.failures; i += gridDim.x) {
    if (__syncthreads_or(warp == 0 && fs_is_cancelled(job.signals, i / FS_TASK_ROWS, job.tasks))) return;
    const fs_task task =
        fs_part_of<Sums>(job.task[job.failed[i] / FS_TASK_ROWS], job.failed[i] % FS_TASK_ROWS);
    fs_entries entries(job.arrays.tree, task.leaf);
    entries.keep_part(warp, FS_SPLIT_WARPS);
    decltype(Sums().share(0)) mine[1];
    fs_run_task<Sums>(job, task, entries, room.pairs[warp],
                      [&](const Sums &sums, fs_sources_taken) { mine[0] = sums.share(0); });
    room.store(job, mine, task.first_target, task.targets);
  }
}

// Sources are summed in short runs, or else all those after a dominant one would be rounded on its scale.
template <class Sums>
__global__ void __launch_bounds__(32 * FS_DIRECT_WARPS, 2)
    fs_direct(const __grid_constant__ fs_near_job job) {
  constexpr int RUN = 512;
  __shared__ fs_split_room<Sums, FS_DIRECT_WARPS> room;
  const fs_tree &tree = job.arrays.tree;
  const int lane = threadIdx.x % 32, warp = fs_warp_index();
  const int32_t first_target = blockIdx.x * Sums::ROWS * FS_TEAM,
                targets = min(Sums::ROWS * FS_TEAM, tree.targets - first_target);
  if (job.signals.board && __syncthreads_or(warp == 0 && fs_is_cancelled(job.signals, blockIdx.x, gridDim.x)))
    return;
  const int32_t *copies = job.arrays.rows.copies;
  if (copies && !__any_sync(FS_ALL_LANES, lane < targets && copies[first_target + lane])) return;

  const int32_t each = fs_ceil_div(tree.sources, FS_DIRECT_WARPS), start = min(warp * each, tree.sources);
  const int32_t end = start + min(each, tree.sources - start);
  Sums sums;
  decltype(sums.share(0)) mine[Sums::ROWS] = {};
  for (int32_t first = start, count; first < end; first += count) {
    count = min(RUN, end - first);
    sums.start(job, first_target, targets);
    fs_add_ranges(sums, job.arrays, room.pairs[warp], first, lane ? 0 : count, count,
                  tree.separate_targets ? FS_NO_SELF : first_target - first);
#pragma unroll
    for (int k = 0; k < Sums::ROWS; k++) room.add(mine[k], sums.share(k));
  }
  room.store(job, mine, first_target, targets);
}

// In float only if `Sums` is, and the results are.
template <class Sums> void fs_launch_p2p(const fs_device &device, const fs_near_job &job) {
  using InDouble = typename Sums::InDouble;
  const dim3 blocks(fs_blocks(job.tasks, FS_NEAR_WARPS), FS_TASK_ROWS / InDouble::ROWS);
  const bool single = job.arrays.single_results;
  if constexpr (Sums::SINGLE)
    if (single) fs_p2p_in_float<Sums><<<blocks.x, 32 * FS_NEAR_WARPS, 0, device.stream>>>(job);
  if (!single || job.own_in_double)
    fs_p2p_in_double<InDouble><<<blocks, 32 * FS_NEAR_WARPS, 0, device.stream>>>(job);
  if constexpr (Sums::SINGLE)
    if (single)
      fs_p2p_again<typename Sums::RowInDouble>
          <<<2 * FS_SPLIT_BLOCKS * device.multiprocessors, 32 * FS_SPLIT_WARPS, 0, device.stream>>>(job);
}

template <class Sums> void fs_launch_direct(const fs_device &device, const fs_near_job &job) {
  fs_direct<Sums>
      <<<fs_blocks(job.arrays.tree.targets, Sums::ROWS * FS_TEAM), 32 * FS_DIRECT_WARPS, 0, device.stream>>>(
          job);
}

#endif
