// The kernels around the steps of dominant/near.h. Few leaves pass the screening, and each is work for a
// warp.
#include "dominant/near.h"
#include "state.cuh"

namespace {

constexpr int THREADS = 128;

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

} // namespace

farsum_status fs_gpu_separate(void *state, const fs_separating *given, double tolerance) {
  fs_gpu *gpu = fs_gpu_of(state);
  fs_device *device = &gpu->device;
  fs_separating job = *given;
  job.pair_error =
      tolerance * sqrt(double(FS_TASK_TARGETS)); // one pair may take all that P2P allows its task
  job.own_in_double = fs_takes_own_leaf_in_double(tolerance);
  FS_TRY(fs_reserve(&device->arena, &device->small, (gpu->built.shape.leaves + 1) * sizeof(listed_leaf)));
  int32_t *count = fs_data<int32_t>(device->small);
  listed_leaf *listed = fs_data<listed_leaf>(device->small) + 1;
  const int64_t cells = 8 * (int64_t)job.pairs.arrays.tree.groups;
  FS_CUDA(device, cudaMemsetAsync(count, 0, sizeof *count, device->stream));
  screen_leaves<<<fs_blocks(FS_SCREENING_TEAM * cells, THREADS), THREADS, 0, device->stream>>>(job, count,
                                                                                               listed);
  separate_leaves<<<8 * device->multiprocessors, THREADS, 0, device->stream>>>(job, count, listed);
  return fs_launched(device, "separate_leaves");
}
