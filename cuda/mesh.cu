// The kernels around the passes of softening's meshes (soft/mesh/passes.h).
#include "soft/steps.h"
#include "state.cuh"

namespace {

constexpr int THREADS = 128;

template <void PASS(const fs_mesh *, int64_t), int LANES>
__global__ void __launch_bounds__(THREADS) run_teams(const __grid_constant__ fs_mesh mesh, int64_t items) {
  const int64_t item = (blockIdx.x * (int64_t)THREADS + threadIdx.x) / LANES;
  if (item < items) PASS(&mesh, item);
}

} // namespace

#define LAUNCH_IF(pass, lanes)                                                                               \
  if (job->number == pass##_pass)                                                                            \
    run_teams<pass, lanes><<<fs_blocks(job->items *(lanes), THREADS), THREADS, 0, gpu->device.stream>>>(     \
        *job->mesh, job->items);

farsum_status fs_run_mesh_pass_kernel(fs_gpu *gpu, const fs_mesh_pass *job) {
  if (!job->items) return FARSUM_OK;
  FS_MESH_PASSES(LAUNCH_IF)
  return fs_launched(&gpu->device, "run_teams");
}
