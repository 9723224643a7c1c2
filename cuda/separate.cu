// The kernels around the steps of control/dominant/near.h. Few leaves pass the screening, and each is work
// for a warp.
#include "control/dominant/near.h"
#include "state.cuh"

namespace {

constexpr int THREADS = 128, AGAIN_THREADS = 512;

struct listed_leaf {
  int32_t leaf, reasons;
};

__global__ void __launch_bounds__(THREADS, 8)
    screen_leaves(const __grid_constant__ fs_separating job, int32_t *count, listed_leaf *listed) {
  const fs_tree &tree = job.pairs.arrays.tree;
  const int64_t cell = (blockIdx.x * (int64_t)THREADS + threadIdx.x) / FS_SCREENING_TEAM;
  if (cell >= 8 * tree.groups || !fs_is_leaf(&tree, cell)) return;
  const int reasons = fs_screen_leaf(&job, cell);
  if (reasons && fs_team_member(FS_SCREENING_TEAM) == 0)
    listed[atomicAdd(count, 1)] = {int32_t(cell), reasons};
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
  FS_TRY(fs_reserve(&device->arena, &gpu->near_notes,
                    (2 + targets) * sizeof(int32_t) + leaves * sizeof(listed_leaf)));
  int32_t *count = fs_data<int32_t>(gpu->near_notes);
  job.agains = count + 1, job.again = count + 2;
  listed_leaf *listed = reinterpret_cast<listed_leaf *>(job.again + targets);
  const int64_t cells = 8 * (int64_t)job.pairs.arrays.tree.groups;
  FS_CUDA(device, cudaMemsetAsync(count, 0, 2 * sizeof *count, device->stream));
  screen_leaves<<<fs_blocks(FS_SCREENING_TEAM * cells, THREADS), THREADS, 0, device->stream>>>(job, count,
                                                                                               listed);
  separate_leaves<<<8 * device->multiprocessors, THREADS, 0, device->stream>>>(job, count, listed);
  const bool plain = fs_has_only_charges(&job.pairs.arrays) && !job.pairs.kin.partners.offset;
  if (tolerance > 0)
    (plain ? sum_again<true>
           : sum_again<false>)<<<(1 + plain) * device->multiprocessors, AGAIN_THREADS, 0, device->stream>>>(
        job);
  return fs_launched(device, "separate_leaves");
}
