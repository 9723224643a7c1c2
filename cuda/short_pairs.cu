// Pairs within a cut-off (molecules/pairs.h). A lane takes a member, so that a warp's runs overlap, and a
// block's warps share out the columns.
#include "molecules/pairs.h"
#include "pairs.cuh"
#include "state.cuh"

namespace {

#define INLINE static __device__ __forceinline__
#define NAMED(name) name
#define LANES 1
#define LANE(x, i) (x)
#define splat(x) real(x)
#define if_less(a, b, then, otherwise) ((a) < (b) ? (then) : (otherwise))
#define any_less(a, b) ((a) < (b))
#define if_same(at, value, then, otherwise) (__ldg(at) == (value) ? (then) : (otherwise))
#define lane_numbers() real(0)
#define load_reals(at) __ldg(at)
#define load_wrapped(own, at) real(int32_t((own)-__ldg(at)))
#define look_up(row, index) __ldg((row) + int32_t(index))
#define round_lanes(x) rint(x)
#define reciprocal_root(x) fs_pair_inverse(x)

template <class real> struct pass {
  using vec = real;
  static constexpr bool SINGLE = sizeof(real) == sizeof(float);
#include "molecules/laws.h"
#include "molecules/pass.h"
};

constexpr int MOST_WARPS = 8;

template <class T, fs_pair_rule RULE, bool STRAINS>
__global__ void __launch_bounds__(32 * MOST_WARPS, sizeof(T) == sizeof(float) ? 4 : 2)
    sum_short_pairs(const __grid_constant__ fs_pair_sum job) {
  __shared__ T of_warp[MOST_WARPS][FS_PAIR_SUMS][32];
  const int32_t place = 32 * blockIdx.x + threadIdx.x;
  T own[FS_PAIR_SUMS];
  pass<T>::clear_pair_sums(own);
  if (place < job.members.count) {
    const auto target = pass<T>::take_pair_target(&job, place);
    const fs_bin_location at = job.location[place];
    for (int32_t column = threadIdx.y; column < job.grid.columns; column += blockDim.y) {
      const fs_slices slices = fs_find_slices(&job.grid, &at, column);
#pragma unroll 1
      for (int part = 0; part < 1 + (slices.wrapped_end > slices.column); part++) {
        const int32_t end = job.start[part ? slices.wrapped_end : slices.end];
        for (int32_t next = job.start[part ? slices.column : slices.first]; next < end; next++)
          pass<T>::meet_places(&job, RULE, STRAINS, &target, next, end, own);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < FS_PAIR_SUMS; i++) of_warp[threadIdx.y][i][threadIdx.x] = own[i];
  __syncthreads();
  if (threadIdx.y || place >= job.members.count) return;
  double sum[FS_PAIR_SUMS];
#pragma unroll
  for (int i = 0; i < FS_PAIR_SUMS; i++) {
    for (unsigned warp = 1; warp < blockDim.y; warp++) {
      const T other = of_warp[warp][i][threadIdx.x];
      own[i] = i == FS_SUM_CLOSEST ? FS_MIN(own[i], other) : own[i] + other;
    }
    sum[i] = own[i];
  }
  fs_put_pair_sums(&job, place, sum);
}

template <class T, bool STRAINS> auto kernel_for(fs_pair_rule rule) {
  return rule == FS_OF_FAST_CHARGES ? sum_short_pairs<T, FS_OF_FAST_CHARGES, STRAINS>
         : rule == FS_BY_TYPES      ? sum_short_pairs<T, FS_BY_TYPES, STRAINS>
                                    : sum_short_pairs<T, FS_ADDING_SIGMAS, STRAINS>;
}

template <class T> auto kernel_for(const fs_pair_sum *job) {
  return job->strain ? kernel_for<T, true>(job->law.rule) : kernel_for<T, false>(job->law.rule);
}

} // namespace

// Few members need more warps each to fill the device.
farsum_status fs_sum_short_pairs_kernel(fs_gpu *gpu, const fs_pair_sum *job) {
  const unsigned blocks = fs_blocks(job->members.count, 32);
  const dim3 threads(32, blocks > 32U * gpu->device.multiprocessors ? MOST_WARPS / 2 : MOST_WARPS);
  (job->single ? kernel_for<float>(job)
               : kernel_for<double>(job))<<<blocks, threads, 0, gpu->device.stream>>>(*job);
  return fs_launched(&gpu->device, "sum_short_pairs");
}
