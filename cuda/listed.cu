// The direct sum at listed targets (sum/listed.h).
#include <cub/block/block_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "state.cuh"
#include "sum/listed.h"

namespace {

constexpr int THREADS = 128, WARPS = THREADS / 32;

struct field_adder {
  __device__ fs_field operator()(const fs_field &a, const fs_field &b) const { return fs_add_fields(a, b); }
};

// A warp to a slot. Those that run together share a part, and so its way through the caches.
__global__ void __launch_bounds__(THREADS) fill_slots(const __grid_constant__ fs_listed_sum sum) {
  using reduction = cub::WarpReduce<fs_field>;
  __shared__ reduction::TempStorage room[WARPS];
  const int32_t warp = threadIdx.x / 32, slot = blockIdx.x * WARPS + warp;
  const int32_t target = slot % sum.listed.count, part = slot / sum.listed.count;
  if (part >= sum.parts) return;
  const fs_field field =
      reduction(room[warp]).Reduce(fs_sum_slot(&sum, target, part, threadIdx.x % 32, 32), field_adder{});
  if (threadIdx.x % 32 == 0) sum.slot[target * sum.parts + part] = field;
}

__global__ void __launch_bounds__(THREADS) replace_results(const __grid_constant__ fs_listed_sum sum) {
  using reduction = cub::BlockReduce<fs_field, THREADS>;
  __shared__ reduction::TempStorage room;
  const fs_field field =
      reduction(room).Reduce(fs_gather_slots(&sum, blockIdx.x, threadIdx.x, THREADS), field_adder{});
  if (threadIdx.x == 0) fs_set_result(&sum.arrays, sum.listed.place[blockIdx.x], &field);
}

} // namespace

farsum_status fs_gpu_sum_listed(fs_gpu *gpu, fs_listed listed) {
  const fs_listed_sum sum = fs_cut_listed_sum(gpu, listed, 2048);
  fill_slots<<<fs_blocks(listed.count * sum.parts, WARPS), THREADS, 0, gpu->device.stream>>>(sum);
  replace_results<<<listed.count, THREADS, 0, gpu->device.stream>>>(sum);
  return fs_launched(&gpu->device, "fill_slots");
}
