// The kernels around the steps of dominant/near.h. Few leaves pass the screening, and each is work for a
// warp.
#include "dominant/near.h"
#include "state.cuh"

namespace {

constexpr int THREADS = 128;

// `listed`: a count, and then the leaves.
__global__ void __launch_bounds__(THREADS)
    screen_leaves(const __grid_constant__ fs_separating job, int32_t *listed) {
  const fs_tree &tree = job.pairs.arrays.tree;
  const int64_t cell = (blockIdx.x * (int64_t)THREADS + threadIdx.x) / FS_SCREENING_TEAM;
  if (cell >= 8 * tree.groups || !fs_is_leaf(&tree, cell)) return;
  if (fs_screen_leaf(&job, cell) && fs_team_member(FS_SCREENING_TEAM) == 0)
    listed[1 + atomicAdd(listed, 1)] = cell;
}

__global__ void __launch_bounds__(THREADS, 4)
    separate_leaves(const __grid_constant__ fs_separating job, const int32_t *listed) {
  constexpr int TEAMS = THREADS / FS_SEPARATING_TEAM;
  for (int32_t i = blockIdx.x * TEAMS + threadIdx.x / FS_SEPARATING_TEAM; i < listed[0];
       i += gridDim.x * TEAMS)
    fs_separate_leaf(&job, listed[1 + i]);
}

} // namespace

farsum_status fs_gpu_separate(void *state, const fs_separating *given, double tolerance) {
  fs_gpu *gpu = fs_gpu_of(state);
  fs_device *device = &gpu->device;
  fs_separating job = *given;
  job.pair_error =
      tolerance * sqrt(double(FS_TASK_TARGETS)); // one pair may take all that P2P allows its task
  int32_t *listed = fs_data<int32_t>(gpu->redo);
  const int64_t cells = 8 * (int64_t)job.pairs.arrays.tree.groups;
  FS_CUDA(device, cudaMemsetAsync(listed, 0, sizeof *listed, device->stream));
  screen_leaves<<<fs_blocks(FS_SCREENING_TEAM * cells, THREADS), THREADS, 0, device->stream>>>(job, listed);
  separate_leaves<<<8 * device->multiprocessors, THREADS, 0, device->stream>>>(job, listed);
  return fs_launched(device, "separate_leaves");
}
