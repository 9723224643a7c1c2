// The kernels around the passes of softening's meshes (soft/mesh/passes.h).
#include "mma.cuh"
#include "soft/steps.h"
#include "state.cuh"

namespace {

constexpr int THREADS = FS_BLOCK_TEAM;

template <void PASS(const fs_mesh *, int64_t), int LANES>
__global__ void __launch_bounds__(THREADS) run_teams(const __grid_constant__ fs_mesh mesh, int64_t items) {
  const int64_t item = (blockIdx.x * (int64_t)THREADS + threadIdx.x) / LANES;
  if (item < items) PASS(&mesh, item);
}

// The products of a source's polynomials along x and y are the rows of fs_mma, two planes at a time.
struct fs_tile_sums {
  bool tensor;
  double sum[FS_TILE_TERMS / 2][4];
};

__device__ void fs_add_batch(const fs_batch *batch, int count, const fs_tile_place *tile,
                             fs_tile_sums *sums) {
  const int term = threadIdx.x % 32 / 4;
  for (int done = 0; done < count; done += 8) {
    const double *staged[2];
    double y[2], z[2];
#pragma unroll
    for (int i = 0; i < 2; i++) {
      const int source = done + 4 * i + threadIdx.x % 4;
      staged[i] = batch->polynomial[min(source, count - 1)];
      y[i] = staged[i][FS_TILE_TERMS + term], z[i] = source < count ? staged[i][2 * FS_TILE_TERMS + term] : 0;
    }
#pragma unroll
    for (int x = 0; x < FS_TILE_TERMS; x += 2) {
      if (tile->first[0] + x >= tile->terms) break;
      const uint4 rows[2] = {fs_words_of(staged[0][x] * y[0], staged[0][x + 1] * y[0]),
                             fs_words_of(staged[1][x] * y[1], staged[1][x + 1] * y[1])};
      if (sums->tensor)
        fs_mma<fs_long_format, true>(sums->sum[x / 2], rows, fs_words_of(z[0], z[1]));
      else
        fs_mma<fs_long_format, false>(sums->sum[x / 2], rows, fs_words_of(z[0], z[1]));
    }
  }
}

__device__ void fs_store_tile(const fs_tile_place *tile, const fs_tile_sums *sums, double *series,
                              int stride) {
#pragma unroll
  for (int i = 0; i < 2 * FS_TILE_TERMS; i++)
    fs_put_term(tile, series, stride, i / 2, threadIdx.x % 32 / 4, 2 * (threadIdx.x % 4) + i % 2,
                sums->sum[i / 4][i % 4]);
}

#define INLINE static __device__ __forceinline__
#include "soft/mesh/spread.h"

template <bool TENSOR> __device__ void spread_portion(const fs_mesh *mesh, int64_t item) {
  __shared__ fs_batch batch[THREADS / 32];
  fs_tile_sums sums = {TENSOR};
  fs_spread_tile(mesh, item, &batch[threadIdx.x / 32], &sums);
}

// A part takes every so many runs of a cell's sources, since one cell may have most of all.
__device__ void fs_sum_linked_pairs(const fs_mesh *mesh, int64_t item) {
  const fs_arrays *arrays = &mesh->soft.arrays;
  const int32_t target = mesh->listed[item / mesh->parts], lane = threadIdx.x % 32;
  fs_field sum = fs_no_field();
  for (int32_t cell = fs_linked_from(mesh, fs_leaf_around(&arrays->tree, target)); cell > 0;
       cell = fs_linked_above(mesh, cell))
    for (int slot = lane; slot - lane < FS_CELLS_AROUND; slot += 32) {
      const fs_linked_sources own =
          slot < FS_CELLS_AROUND ? fs_linked_sources_at(mesh, cell, target, slot) : fs_linked_sources{};
      const int64_t own_run = own.first + FS_LINKED_RUN * ((item % mesh->parts + slot) % mesh->parts);
      for (unsigned left = __ballot_sync(FS_ALL_LANES, own_run < own.end); left; left &= left - 1) {
        const int32_t end = __shfl_sync(FS_ALL_LANES, own.end, fs_lowest_bit(left));
        const bool far = __shfl_sync(FS_ALL_LANES, own.far, fs_lowest_bit(left));
        for (int64_t run = __shfl_sync(FS_ALL_LANES, own_run, fs_lowest_bit(left)); run < end;
             run += FS_LINKED_RUN * mesh->parts)
          for (int64_t source = run + lane; source < FS_MIN(run + FS_LINKED_RUN, end); source += 32)
            if (source != target || arrays->tree.separate_targets)
              sum = fs_add_fields(sum, fs_softened_term(arrays, target, source, far));
      }
    }
  fs_team_add_field(FS_WIDE_TEAM, &sum);
  if (fs_team_member(FS_WIDE_TEAM) == 0) mesh->of_part[item] = sum;
}

template <void PASS(const fs_mesh *, int64_t), int LANES>
void launch(const fs_gpu *gpu, const fs_mesh_pass &job) {
  run_teams<PASS, LANES>
      <<<fs_blocks(job.items * LANES, THREADS), THREADS, 0, gpu->device.stream>>>(*job.mesh, job.items);
}

} // namespace

#define LAUNCH_IF(pass, lanes)                                                                               \
  if (job->number == pass##_pass) launch<pass, lanes>(gpu, *job);

farsum_status fs_run_mesh_pass_kernel(fs_gpu *gpu, const fs_mesh_pass *job) {
  if (!job->items) return FARSUM_OK;
  FS_MESH_PASSES(LAUNCH_IF)
  LAUNCH_IF(fs_sum_linked_pairs, FS_WIDE_TEAM)
  if (job->number == fs_spread_portion_pass)
    (fs_has_tensor_cores<fs_long_format>(gpu) ? launch<spread_portion<true>, FS_WIDE_TEAM>
                                              : launch<spread_portion<false>, FS_WIDE_TEAM>)(gpu, *job);
  fs_launch_wave_pass(gpu, *job);
  if (job->number == fs_gather_locals_pass) FS_TRY(fs_launch_gathering(gpu, *job));
  return fs_launched(&gpu->device, "run_teams");
}
