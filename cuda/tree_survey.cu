// Fits the frame to the points, and says how deep their keys must be. Every eight bits of those cost the sort
// a pass over the points, so a sample decides.
#include "tree/survey.h"
#include "tree_builder.cuh"

#include <cub/block/block_reduce.cuh>

namespace {

constexpr int THREADS = 256, SURVEY_BLOCKS = 6; // on a multiprocessor
constexpr int MOST_SAMPLES = 1024, PROBE_BLOCKS = 32, RADIX_BITS = 8;
constexpr int SPARE_LEVELS = 2; // for peaks that the sample misses, and for order within a leaf

__device__ fs_extent merge_block(fs_extent mine) {
  using reduction = cub::BlockReduce<fs_extent, THREADS>;
  __shared__ reduction::TempStorage room;
  return reduction(room).Reduce(mine, [](fs_extent a, fs_extent b) { return fs_merge_extents(a, b); });
}

__global__ void __launch_bounds__(THREADS, SURVEY_BLOCKS / 2)
    survey(fs_points points, fs_tree_spec spec, unsigned *blocks_done, fs_extent *part,
           fs_build_progress *progress) {
  fs_extent mine = fs_empty_extent();
  if (spec.fit.state == FS_TO_FIT) {
#pragma unroll 4
    for (int64_t point = fs_thread_item(); point < fs_point_count(&points); point += gridDim.x * THREADS)
      mine = fs_merge_extents(mine, fs_point_extent(&points, point));
    mine = merge_block(mine);
    if (threadIdx.x == 0) part[blockIdx.x] = mine;
    if (!fs_is_last_block(blocks_done)) return;
    mine = fs_empty_extent();
    for (unsigned i = threadIdx.x; i < gridDim.x; i += THREADS) mine = fs_merge_extents(mine, part[i]);
    mine = merge_block(mine);
  }
  if (threadIdx.x) return;
  if (spec.fit.state == FS_TO_FIT) fs_fit_spec(&spec, &mine);
  progress->spec = spec, progress->shared_levels = 0;
  memset(&progress->growth, 0, offsetof(fs_growth, level_start));
  if (spec.fit.state != FS_FITS) progress->growth.stop = FS_REFUSED;
}

struct sampling {
  int samples, more_levels; // than the sample shows; 0 if the root is a leaf
  int expected_levels;
};

// Each block takes its part of the sampled pairs.
__global__ void __launch_bounds__(MOST_SAMPLES)
    probe_depth(fs_points points, sampling plan, unsigned *blocks_done, fs_build_progress *progress) {
  __shared__ uint64_t keys[MOST_SAMPLES];
  __shared__ int deepest;
  if (progress->has_stopped()) return;
  const fs_frame frame = progress->spec.frame;
  const int own = threadIdx.x;
  if (own == 0) deepest = 0;
  if (own < plan.samples) {
    // Scattered within its stratum, so as not to fall into step with a lattice.
    const uint32_t stratum = (uint32_t)fs_point_count(&points) / plan.samples;
    const uint32_t point = own * stratum + __umulhi((uint32_t)(own * own) * 0x9e3779b9U, stratum);
    const fs_grid grid = fs_make_grid(frame.corner, frame.side, FS_MAX_KEY_LEVELS);
    keys[own] = fs_key(&grid, fs_framed_point(&points, &frame, point));
  }
  __syncthreads();
  int shared_bits = 0;
  for (int other = blockIdx.x; other < own && own < plan.samples; other += gridDim.x)
    shared_bits = max(shared_bits, __clzll((long long)(keys[own] ^ keys[other])) - 1);
  if (shared_bits) atomicMax(&deepest, shared_bits / 3);
  __syncthreads();
  if (own == 0) atomicMax(&progress->shared_levels, deepest);
  if (!fs_is_last_block(blocks_done) || own) return;

  const int wanted = max(plan.more_levels + __ldcg(&progress->shared_levels), progress->spec.even.level + 1);
  const int passes = plan.more_levels ? (int)fs_ceil_div(3 * wanted, RADIX_BITS) : 0;
  const int levels = progress->key_levels = min(passes * RADIX_BITS / 3, (int)FS_MAX_KEY_LEVELS);
  progress->grid = fs_make_grid(frame.corner, frame.side, levels);
  if (levels > plan.expected_levels) progress->growth.stop = FS_DEEPER_KEYS;
}

// Among m samples of n points, the closest two share a cell of about 2 n / m^2 points. With m^2 = 4 n /
// leaf_size that is a leaf, in any number of dimensions. Too low a guess costs only time.
sampling plan_sample(int64_t count, int32_t leaf_size, int expected_levels) {
  if (count <= leaf_size) return {0, 0, expected_levels};
  sampling plan = {(int)FS_MIN(count, (int64_t)sqrt(4.0 * (double)count / leaf_size)), SPARE_LEVELS,
                   expected_levels};
  for (; plan.samples > 2 * MOST_SAMPLES; plan.samples /= 2) plan.more_levels++;
  plan.samples = FS_MIN(plan.samples, MOST_SAMPLES);
  return plan;
}

} // namespace

farsum_status fs_survey_and_probe(fs_device_builder *builder) {
  fs_device *device = builder->device;
  const fs_draft &draft = builder->draft;
  const int64_t count = fs_point_count(&draft.points), most = SURVEY_BLOCKS * device->multiprocessors;
  const int64_t blocks = draft.spec.fit.state == FS_TO_FIT ? FS_MIN(fs_blocks(count, 4 * THREADS), most) : 1;
  FS_TRY(fs_reserve(&device->arena, &device->small, most * sizeof(fs_extent)));
  FS_TRY(fs_launch_each<THREADS>(device, blocks * THREADS, survey, draft.points, draft.spec,
                                 device->blocks_done, (fs_extent *)device->small.data, builder->progress));
  const sampling plan = plan_sample(count, draft.spec.leaf_size, builder->built->key_levels);
  return fs_launch_each<MOST_SAMPLES>(device, FS_MIN(plan.samples / 32 + 1, PROBE_BLOCKS) * MOST_SAMPLES,
                                      probe_depth, draft.points, plan, device->blocks_done,
                                      builder->progress);
}
