// The kernels around the steps of control/dominant/near.h. Few leaves pass the screening, and each is work
// for a warp.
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

// As fs_sum_again, in half the registers.
__device__ fs_field sum_charges_again(const fs_arrays &arrays, int32_t leaf, int32_t target, int lane,
                                      int lanes) {
  const fs_list &list = arrays.tree.p2p;
  fs_field sum = fs_no_field();
  for (int64_t entry = list.offset[leaf] + lane / FS_LANES_A_CELL; entry < list.offset[leaf + 1];
       entry += lanes / FS_LANES_A_CELL) {
    const fs_cell from = fs_acting(&arrays.tree, list.source[entry]);
    sum =
        fs_add_fields(sum, fs_sum_charges(&arrays, false, target, from.first_source + lane % FS_LANES_A_CELL,
                                          from.first_source + from.sources, FS_LANES_A_CELL));
  }
  return sum;
}

// Few targets get a block each, since their near fields may be long. Many get a warp each.
template <bool PLAIN>
__global__ void __launch_bounds__(AGAIN_THREADS, PLAIN ? 2 : 1)
    sum_again(const __grid_constant__ fs_separating job) {
  constexpr int WARPS = AGAIN_THREADS / 32;
  __shared__ fs_field part[WARPS];
  const int32_t count = *job.agains;
  const int lanes = count <= 8 * gridDim.x ? AGAIN_THREADS : 32, lane = threadIdx.x % lanes;
  for (int64_t i = (blockIdx.x * AGAIN_THREADS + threadIdx.x) / lanes; i < count;
       i += gridDim.x * AGAIN_THREADS / lanes) {
    const int32_t target = job.again[i];
    const int32_t leaf = fs_leaf_around(&job.pairs.arrays.tree, target);
    fs_field sum = PLAIN ? sum_charges_again(job.pairs.arrays, leaf, target, lane, lanes)
                         : fs_sum_again(&job.pairs, leaf, target, lane, lanes);
    fs_team_add(32, &sum.potential, 1), fs_team_add(32, sum.gradient, 3);
    if constexpr (!PLAIN) fs_team_add(32, sum.hessian.entry, 6);
    if (lanes > 32) {
      __syncthreads();
      if (lane % 32 == 0) part[lane / 32] = sum;
      __syncthreads();
      for (int warp = 1; lane == 0 && warp < WARPS; warp++) sum = fs_add_fields(sum, part[warp]);
    }
    if (lane == 0) fs_renew_rest(&job, target, sum);
  }
}

} // namespace

farsum_status fs_gpu_separate(fs_gpu *gpu, const fs_separating *given, double tolerance) {
  fs_device *device = &gpu->device;
  fs_separating job = *given;
  if (tolerance > 0) job.position_variance = fs_data<float>(gpu->position_variance);
  const size_t leaves = gpu->built.shape.leaves, targets = job.pairs.arrays.tree.targets;
  const int64_t portions = fs_leaf_portions(gpu, targets);
  FS_TRY(fs_reserve(&device->arena, &gpu->near_notes,
                    (2 + portions + targets) * sizeof(int32_t) + leaves * sizeof(listed_leaf)));
  int32_t *count = fs_data<int32_t>(gpu->near_notes);
  job.agains = count + 1, job.again = count + 2 + portions;
  listed_leaf *listed = reinterpret_cast<listed_leaf *>(job.again + targets);
  const int64_t cells = 8 * (int64_t)job.pairs.arrays.tree.groups;
  FS_CUDA(device, cudaMemsetAsync(count, 0, (2 + portions) * sizeof *count, device->stream));
  screen_leaves<<<fs_blocks(FS_SCREENING_TEAM * cells, THREADS), THREADS, 0, device->stream>>>(
      job, count, listed, portions > 0);
  if (portions)
    screen_portions<<<fs_blocks(32 * portions, THREADS), THREADS, 0, device->stream>>>(job, count, listed,
                                                                                       count + 2);
  separate_leaves<<<8 * device->multiprocessors, THREADS, 0, device->stream>>>(job, count, listed);
  const bool plain = fs_has_only_charges(&job.pairs.arrays) && !job.pairs.kin.partners.offset;
  if (tolerance > 0)
    (plain ? sum_again<true>
           : sum_again<false>)<<<(1 + plain) * device->multiprocessors, AGAIN_THREADS, 0, device->stream>>>(
        job);
  return fs_launched(device, "separate_leaves");
}
