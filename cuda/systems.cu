// The launches around the kernels of lib/systems, for which a lane is a thread.
#include "pairs.cuh"
#include "state.cuh"
#include "systems/target.h"

#define INLINE static __device__ __forceinline__
#define NAMED(name) name
#define LANE(v, lane) (v)
#define splat(x) ((vec)(x))
#define reciprocal(x) (1 / (x))
#define if_less(a, b, then, otherwise) ((a) < (b) ? (then) : (otherwise))
#define each_lane(function, x) function(x)

namespace {

constexpr int LANES = 1, PLAIN_SPREAD = 32, PLAIN_VECTORS = FS_TILE_TARGETS / PLAIN_SPREAD;
constexpr int THREADS = 64;
constexpr int PLAIN_BLOCKS = 12, IMAGE_BLOCKS = 6, GENERAL_BLOCKS = 4; // on a multiprocessor, at least

// In double, fmax and fmin take twice the instructions, for the sake of NaN.
template <class T> INLINE T larger(T a, T b) { return sizeof a == sizeof(float) ? fmax(a, b) : FS_MAX(a, b); }
template <class T> INLINE T smaller(T a, T b) {
  return sizeof a == sizeof(float) ? fmin(a, b) : FS_MIN(a, b);
}
template <class T> INLINE bool any_less(T a, T b) { return a < b; }
INLINE double load_some(const double *values, int32_t) { return *values; }
template <class T> INLINE T reciprocal_root(T x) { return fs_pair_inverse(x); }

#pragma nv_diag_suppress declared_but_not_referenced

namespace in_float {
using real = float;
using vec = float;
#include "pair/terms.h"
#include "systems/kernels/plain.h"
} // namespace in_float

namespace in_double {
using real = double;
using vec = double;
#include "pair/terms.h"
#include "systems/kernels/plain.h"
#include "systems/kernels/waves.h"

#include "systems/kernels/images.h"
} // namespace in_double

// A warp to a tile.
template <fs_system_way WAY, int LAW>
__global__ void __launch_bounds__(THREADS, PLAIN_BLOCKS)
    sum_plain_tiles(const __grid_constant__ fs_system_sum job) {
  const int64_t tile = (blockIdx.x * (int64_t)THREADS + threadIdx.x) / PLAIN_SPREAD;
  if (tile >= job.tiles) return;
  const int32_t number = fs_find_task(&job, tile, false);
  const int32_t first =
      int32_t(tile - job.task[number].first_tile) * FS_TILE_TARGETS + threadIdx.x % PLAIN_SPREAD;
  if (job.task[number].way != WAY) return;
  if constexpr (WAY == FS_PLAIN_IN_FLOAT)
    in_float::sum_plain_targets(&job, number, first, LAW);
  else
    in_double::sum_plain_targets(&job, number, first, LAW);
}

template <fs_system_way WAY, bool GENERAL>
__global__ void __launch_bounds__(THREADS, GENERAL ? GENERAL_BLOCKS : IMAGE_BLOCKS)
    sum_image_tiles(const __grid_constant__ fs_system_sum job) {
  const int64_t slot = (blockIdx.x * (int64_t)THREADS + threadIdx.x) / in_double::IMAGE_TEAM;
  const int32_t number = fs_find_task(&job, slot / FS_TILE_TARGETS, false);
  const int32_t target = int32_t(slot - job.task[number].first_tile * FS_TILE_TARGETS);
  if (job.task[number].way == WAY && target < job.task[number].count)
    in_double::sum_image_targets(&job, number, target, WAY == FS_IMAGE_PAIRS, GENERAL);
}

template <bool DIPOLES>
__global__ void __launch_bounds__(THREADS) sum_wave_runs(const __grid_constant__ fs_system_sum job) {
  const int64_t run = (blockIdx.x * (int64_t)THREADS + threadIdx.x) / FS_RUN_WAVES;
  if (run < job.runs) in_double::sum_wave_run(&job, run, DIPOLES);
}

using system_kernel = void(fs_system_sum);

template <fs_system_way WAY> system_kernel *plain_kernel(int law) {
#define KERNEL_IF(NAME, name) law == FARSUM_##NAME ? sum_plain_tiles<WAY, FARSUM_##NAME>:
  return FS_SOFTENING_LAWS(KERNEL_IF) sum_plain_tiles<WAY, FS_NEWTON>;
}

template <fs_system_way WAY> system_kernel *image_kernel(bool general) {
  return general ? sum_image_tiles<WAY, true> : sum_image_tiles<WAY, false>;
}

farsum_status launch(fs_gpu *gpu, system_kernel *kernel, const fs_system_sum *job, int64_t threads) {
  kernel<<<fs_blocks(threads, THREADS), THREADS, 0, gpu->device.stream>>>(*job);
  return fs_launched(&gpu->device, "a kernel over systems");
}

} // namespace

farsum_status fs_sum_system_waves_kernel(fs_gpu *gpu, const fs_system_sum *job) {
  return launch(gpu, job->dipole[0] ? sum_wave_runs<true> : sum_wave_runs<false>, job,
                job->runs * FS_RUN_WAVES);
}

farsum_status fs_sum_system_pairs_kernel(fs_gpu *gpu, const fs_system_sum *job) {
  const bool general = fs_has_general_form(job);
  system_kernel *const kernel[] = {
      plain_kernel<FS_PLAIN_IN_FLOAT>(job->sorted.law), plain_kernel<FS_PLAIN_IN_DOUBLE>(job->sorted.law),
      image_kernel<FS_OPEN_PAIRS>(general), image_kernel<FS_IMAGE_PAIRS>(general)};
  for (int way = 0; way <= FS_IMAGE_PAIRS; way++) {
    const int each = way <= FS_PLAIN_IN_DOUBLE ? PLAIN_SPREAD : FS_TILE_TARGETS * in_double::IMAGE_TEAM;
    if (job->ways >> way & 1) FS_TRY(launch(gpu, kernel[way], job, job->tiles * each));
  }
  return FARSUM_OK;
}
