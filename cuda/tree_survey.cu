// Fits the frame to the points, and says how deep their keys must be. Every eight bits of those cost the sort
// a pass over the points, so a sample decides.
#include "tree/survey.h"
#include "tree_builder.cuh"

#include <cub/block/block_reduce.cuh>

namespace {

constexpr int THREADS = 256, SURVEY_BLOCKS = 4; // on a multiprocessor, of which a T4's holds no more
constexpr int MOST_SAMPLES = 1024, RADIX_BITS = 8;
constexpr int SPARE_LEVELS = 2; // for peaks that the sample misses, and for order within a leaf

__device__ fs_extent merge_block(fs_extent mine) {
  using reduction = cub::BlockReduce<fs_extent, THREADS>;
  __shared__ reduction::TempStorage room;
  return reduction(room).Reduce(mine, [](fs_extent a, fs_extent b) { return fs_merge_extents(a, b); });
}

struct sampling {
  int samples, more_levels; // than the sample shows; 0 if the root is a leaf
  int expected_levels;
};

// The most levels that two sampled points share.
__device__ int shared_levels(const fs_points &points, const fs_frame &frame, int samples) {
  __shared__ uint64_t keys[MOST_SAMPLES];
  __shared__ int deepest;
  const fs_grid grid = fs_make_grid(frame.corner, frame.side, FS_MAX_KEY_LEVELS);
  if (threadIdx.x == 0) deepest = 0;
  for (uint32_t i = threadIdx.x; i < samples; i += THREADS) {
    // Scattered within its stratum, so as not to fall into step with a lattice.
    const uint32_t stratum = (uint32_t)fs_point_count(&points) / samples;
    keys[i] =
        fs_key(&grid, fs_framed_point(&points, &frame, i * stratum + __umulhi(i * i * 0x9e3779b9U, stratum)));
  }
  __syncthreads();
  uint64_t least = INT64_MAX;
  for (int i = threadIdx.x; i < samples; i += THREADS)
#pragma unroll 8
    for (int other = 0; other < i; other++) least = FS_MIN(least, keys[i] ^ keys[other]);
  if (least < INT64_MAX) atomicMax(&deepest, (__clzll((long long)least) - 1) / 3);
  __syncthreads();
  return deepest;
}

// The block that finishes last goes on alone.
__global__ void __launch_bounds__(THREADS, SURVEY_BLOCKS)
    survey(const __grid_constant__ fs_points points, const __grid_constant__ fs_tree_spec given,
           sampling plan, unsigned *blocks_done, fs_extent *part, fs_build_progress *progress) {
  __shared__ fs_tree_spec spec;
  if (threadIdx.x == 0) spec = given;
  if (given.fit.state == FS_TO_FIT) {
    fs_extent mine = fs_empty_extent();
#pragma unroll 4
    for (int64_t point = fs_thread_item(); point < fs_point_count(&points); point += gridDim.x * THREADS)
      mine = fs_merge_extents(mine, fs_point_extent(&points, point));
    mine = merge_block(mine);
    if (threadIdx.x == 0) part[blockIdx.x] = mine;
    if (!fs_is_last_block(blocks_done)) return;
    mine = fs_empty_extent();
    for (unsigned i = threadIdx.x; i < gridDim.x; i += THREADS) mine = fs_merge_extents(mine, part[i]);
    mine = merge_block(mine);
    if (threadIdx.x == 0) fs_fit_spec(&spec, &mine);
  }
  __syncthreads();
  const bool fits = spec.fit.state == FS_FITS;
  const int wanted =
      max(plan.more_levels + shared_levels(points, spec.frame, fits ? plan.samples : 0), spec.even.level + 1);
  if (threadIdx.x) return;
  const int passes = plan.more_levels ? (int)fs_ceil_div(3 * wanted, RADIX_BITS) : 0;
  const int levels = min(passes * RADIX_BITS / 3, (int)FS_MAX_KEY_LEVELS);
  progress->spec = spec, progress->key_levels = levels;
  progress->grid = fs_make_grid(spec.frame.corner, spec.frame.side, levels);
  memset(&progress->growth, 0, offsetof(fs_growth, level_start));
  progress->growth.stop = !fits ? FS_REFUSED : levels > plan.expected_levels ? FS_DEEPER_KEYS : FS_GOES_ON;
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
  return fs_launch_each<THREADS>(device, blocks * THREADS, survey, draft.points, draft.spec,
                                 plan_sample(count, draft.spec.leaf_size, builder->built->key_levels),
                                 device->blocks_done, (fs_extent *)device->small.data, builder->progress);
}
