// The kernels around the steps of control/dominant/near.h. Few leaves pass the screening, and each is work
// for a warp.
#include "charge_sums.cuh"
#include "control/dominant/near.h"
#include "portions.cuh"

namespace {

constexpr int THREADS = 128, AGAIN_THREADS = 512;

struct listed_leaf {
  int32_t leaf, reasons;
};

__global__ void __launch_bounds__(THREADS, 8)
    screen_leaves(const __grid_constant__ fs_separating job, int32_t *count, listed_leaf *listed, bool cuts) {
  const fs_tree &tree = job.pairs.arrays.tree;
  const int64_t cell = (blockIdx.x * (int64_t)THREADS + threadIdx.x) / FS_SCREENING_TEAM;
  if (cell >= 8 * tree.groups || !fs_is_leaf(&tree, cell)) return;
  if (cuts && fs_acting(&tree, cell).targets > FS_LEAF_PORTION) return;
  const int reasons = fs_screen_leaf(&job, cell);
  if (reasons && fs_team_member(FS_SCREENING_TEAM) == 0)
    listed[atomicAdd(count, 1)] = {int32_t(cell), reasons};
}

// A warp takes a long leaf's portion from a multiple on, and the first also what lies before it. If any has a
// reason, the leaf is listed once. `seen` is [multiple], and starts as zeros.
__global__ void __launch_bounds__(THREADS)
    screen_portions(const __grid_constant__ fs_separating job, int32_t *count, listed_leaf *listed,
                    int32_t *seen) {
  const fs_tree &tree = job.pairs.arrays.tree;
  const int64_t multiple = (blockIdx.x * (int64_t)THREADS + threadIdx.x) / 32;
  const int32_t leaf = fs_long_leaf_across(tree, multiple * FS_LEAF_PORTION, true);
  if (leaf == FS_NO_CELL) return;
  fs_cell own = tree.cell[leaf];
  const fs_leaf_portion portion = fs_portion_of(own.first_target, own.targets, multiple);
  const int32_t first_multiple = own.first_target / FS_LEAF_PORTION + 1;
  if (multiple > first_multiple) own.first_target = portion.first;
  own.targets = portion.first + portion.count - own.first_target;
  const fs_rest rest = fs_guess_rest(&job, leaf);
  const fs_screening found = fs_screen_targets(&job, 32, own, &rest);
  for (int32_t i = threadIdx.x % 32; i < own.targets; i += 32)
    job.set_aside[own.first_target + i] = FS_NO_SOURCE;
  const bool has_reason = found.most_are_suspect || found.rounding_limit < INFINITY;
  if (has_reason && threadIdx.x % 32 == 0 && !atomicExch(&seen[first_multiple], 1))
    listed[atomicAdd(count, 1)] = {leaf, FS_MOST_ARE_SUSPECT | FS_MAY_ROUND_BADLY};
}

__global__ void __launch_bounds__(THREADS, 4)
    separate_leaves(const __grid_constant__ fs_separating job, const int32_t *count,
                    const listed_leaf *listed) {
  constexpr int TEAMS = THREADS / FS_SEPARATING_TEAM;
  for (int32_t i = blockIdx.x * TEAMS + threadIdx.x / FS_SEPARATING_TEAM; i < *count; i += gridDim.x * TEAMS)
    fs_separate_leaf(&job, listed[i].leaf, listed[i].reasons);
}

// The place of the nth of them, or of the last.
__device__ int32_t nth_of(fs_again targets, int n) {
  return targets.first + int32_t(__fns(targets.chosen, 0, min(n + 1, __popc(targets.chosen))));
}

// Plain charges take P2P's own loop, with a row of targets at a time. A block's warps share out the list.
__global__ void __launch_bounds__(32 * FS_SPLIT_WARPS, FS_SPLIT_BLOCKS)
    sum_charges_again(const __grid_constant__ fs_separating job, const __grid_constant__ fs_near_job near) {
  using Sums = fs_charge_sums<FS_NEWTON, double, 1>;
  __shared__ fs_pair_room<Sums> room[FS_SPLIT_WARPS];
  __shared__ double part[FS_SPLIT_WARPS][FS_TEAM][FS_TEAMS];
  const int warp = fs_warp_index(), row = Sums::row();
  for (int32_t i = blockIdx.x; i < *job.agains; i += gridDim.x) {
    const fs_again targets = job.again[i];
    for (int done = 0; done < __popc(targets.chosen); done += FS_TEAM) {
      const int32_t target = nth_of(targets, done + row);
      fs_entries entries(near.arrays.tree, targets.leaf);
      entries.keep_part(warp, FS_SPLIT_WARPS);
      fs_run_task<Sums>(near, {targets.leaf, target, 1}, entries, room[warp],
                        [&](const Sums &sums, fs_sources_taken) {
                          part[warp][row][Sums::team()] = sums.share(0).value[0];
                        });
      __syncthreads();
      if (threadIdx.x < FS_TEAM && done + row < __popc(targets.chosen)) {
        double sum[FS_SUMS] = {};
        for (int k = 0; k < FS_SPLIT_WARPS * FS_TEAMS; k++)
          sum[k % FS_TEAMS] += part[k / FS_TEAMS][row][k % FS_TEAMS];
        fs_renew_rest(&job, target, fs_field_of(sum, 1));
      }
      __syncthreads();
    }
  }
}

// Few targets get a block each, since their near fields may be long. Many get a warp each. Either takes every
// so many of an entry's.
__global__ void __launch_bounds__(AGAIN_THREADS) sum_again(const __grid_constant__ fs_separating job) {
  constexpr int WARPS = AGAIN_THREADS / 32, SHARES = 8;
  __shared__ fs_field part[WARPS];
  const int32_t count = *job.agains;
  const int lanes = count <= 4 * gridDim.x ? AGAIN_THREADS : 32, lane = threadIdx.x % lanes;
  for (int64_t i = (blockIdx.x * AGAIN_THREADS + threadIdx.x) / lanes; i < int64_t(SHARES) * count;
       i += gridDim.x * AGAIN_THREADS / lanes) {
    const fs_again &targets = job.again[i % count];
    for (int n = int(i / count); n < __popc(targets.chosen); n += SHARES) {
      const int32_t target = nth_of(targets, n);
      fs_field sum = fs_sum_again(&job.pairs, targets.leaf, target, lane, lanes);
      fs_team_add_field(32, &sum);
      if (lanes > 32) {
        __syncthreads();
        if (lane % 32 == 0) part[lane / 32] = sum;
        __syncthreads();
        for (int warp = 1; lane == 0 && warp < WARPS; warp++) sum = fs_add_fields(sum, part[warp]);
      }
      if (lane == 0) fs_renew_rest(&job, target, sum);
    }
  }
}

void launch_again(const fs_gpu *gpu, const fs_separating &job) {
  const fs_device &device = gpu->device;
  fs_near_job near = {};
  near.arrays = job.pairs.arrays, near.refitted = gpu->refitted;
  if (fs_has_only_charges(&near.arrays) && !job.pairs.kin.partners.offset)
    sum_charges_again<<<2 * FS_SPLIT_BLOCKS * device.multiprocessors, 32 * FS_SPLIT_WARPS, 0,
                        device.stream>>>(job, near);
  else
    sum_again<<<device.multiprocessors, AGAIN_THREADS, 0, device.stream>>>(job);
}

} // namespace

farsum_status fs_gpu_separate(fs_gpu *gpu, const fs_separating *given, double tolerance) {
  fs_device *device = &gpu->device;
  fs_separating job = *given;
  if (tolerance > 0) job.position_variance = fs_data<float>(gpu->position_variance);
  const size_t leaves = gpu->built.shape.leaves, targets = job.pairs.arrays.tree.targets;
  const int64_t portions = fs_leaf_portions(gpu, targets);
  const size_t agains = 2 * (leaves + targets / FS_SEPARATING_TEAM); // a team's targets, for either reason
  FS_TRY(fs_reserve(&device->arena, &gpu->near_notes,
                    (2 + portions) * sizeof(int32_t) + agains * sizeof(fs_again) +
                        leaves * sizeof(listed_leaf)));
  int32_t *count = fs_data<int32_t>(gpu->near_notes);
  job.agains = count + 1, job.again = reinterpret_cast<fs_again *>(count + 2 + portions);
  listed_leaf *listed = reinterpret_cast<listed_leaf *>(job.again + agains);
  const int64_t cells = 8 * (int64_t)job.pairs.arrays.tree.groups;
  FS_CUDA(device, cudaMemsetAsync(count, 0, (2 + portions) * sizeof *count, device->stream));
  screen_leaves<<<fs_blocks(FS_SCREENING_TEAM * cells, THREADS), THREADS, 0, device->stream>>>(
      job, count, listed, portions > 0);
  if (portions)
    screen_portions<<<fs_blocks(32 * portions, THREADS), THREADS, 0, device->stream>>>(job, count, listed,
                                                                                       count + 2);
  separate_leaves<<<8 * device->multiprocessors, THREADS, 0, device->stream>>>(job, count, listed);
  if (tolerance > 0) launch_again(gpu, job);
  return fs_launched(device, "separate_leaves");
}
