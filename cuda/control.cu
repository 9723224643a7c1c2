// The error control's steps (control/model.h), run on the device.
#include <cub/block/block_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cuda/atomic>

#include "control/estimate.h"
#include "control/sources.h"

#include "portions.cuh"

namespace {

constexpr int THREADS = 128, LANES = 4; // lanes to a cell, so that a warp takes a group
constexpr int VIEW_LANES = 16, BATCH_THREADS = 8 * FS_GPU_BATCH;

#define MODEL const __grid_constant__ fs_model model

template <int WIDTH, class T, class Merge> __device__ T reduce_lanes(T value, Merge merge) {
  using reduction = cub::WarpReduce<T, WIDTH>;
  __shared__ typename reduction::TempStorage room[THREADS / WIDTH];
  return reduction(room[threadIdx.x / WIDTH]).Reduce(value, merge);
}

template <int BLOCK, class T, class Merge> __device__ T reduce_block(T value, Merge merge) {
  using reduction = cub::BlockReduce<T, BLOCK>;
  __shared__ typename reduction::TempStorage room;
  return reduction(room).Reduce(value, merge);
}

template <int BLOCK> __device__ void leave_totals(fs_error_totals mine, fs_error_totals *parts) {
  const fs_error_totals all =
      reduce_block<BLOCK>(mine, [](fs_error_totals a, fs_error_totals b) { return fs_merge_totals(a, b); });
  if (threadIdx.x == 0) parts[blockIdx.x] = all;
}

template <int WIDTH> __device__ int64_t item() {
  return (blockIdx.x * (int64_t)blockDim.x + threadIdx.x) / WIDTH;
}

// Called by a warp that has finished the leaves of a group. A group waits for that, and for each of its other
// cells, or only those WITH_TARGETS; whoever comes last finishes its parent, and so on up.
template <bool WITH_TARGETS, class Step>
__device__ void climb(const fs_tree &tree, unsigned *arrivals, int32_t group, Step finish_parent) {
  __syncwarp();
  for (; group > 0 && threadIdx.x % 32 == 0; group = tree.group[group].parent >> 3) {
    unsigned others = 0;
#pragma unroll
    for (int octant = 0; octant < 8; octant++)
      others +=
          !fs_is_leaf(&tree, 8 * group + octant) & (!WITH_TARGETS || tree.cell[8 * group + octant].targets);
    if (others) {
      cuda::atomic_ref<unsigned, cuda::thread_scope_device> arrived(arrivals[group]);
      if (arrived.fetch_add(1, cuda::memory_order_release) != others) return;
      cuda::atomic_thread_fence(cuda::memory_order_acquire, cuda::thread_scope_device);
      arrived.store(0, cuda::memory_order_relaxed);
    }
    finish_parent(group);
  }
}

// Long leaves have kernels of their own, which run first.
constexpr int LONG_THREADS = 256;
enum { OF_SOURCES, OF_TARGETS };

__device__ bool is_long(const fs_model &model, int32_t leaf, bool targets) {
  const fs_cell own = fs_acting(&model.arrays.tree, leaf);
  return model.arrays.softening.source && (targets ? own.targets : own.sources) > FS_LEAF_PORTION;
}

// For a block that is a multiple: the long leaf whose first that is, or FS_NO_CELL.
__device__ int32_t long_leaf_of_block(const fs_tree &tree, bool targets) {
  const int64_t particle = blockIdx.x * (int64_t)FS_LEAF_PORTION;
  const int32_t leaf = fs_long_leaf_across(tree, particle, targets);
  if (leaf == FS_NO_CELL) return leaf;
  return particle - FS_LEAF_PORTION <= (targets ? tree.cell[leaf].first_target : tree.cell[leaf].first_source)
             ? leaf
             : FS_NO_CELL;
}

struct merge_counts {
  __device__ fs_source_count operator()(fs_source_count a, fs_source_count b) const {
    return fs_merge_counts(a, b);
  }
};

__global__ void __launch_bounds__(LONG_THREADS) count_long_leaves(MODEL) {
  const int32_t leaf = long_leaf_of_block(model.arrays.tree, OF_SOURCES);
  if (leaf == FS_NO_CELL) return;
  const fs_source_count count =
      reduce_block<LONG_THREADS>(fs_count_sources(&model, leaf, threadIdx.x, LONG_THREADS), merge_counts());
  if (threadIdx.x == 0) fs_summarise_count(&model, leaf, count);
}

__global__ void __launch_bounds__(THREADS) measure_sources(MODEL, unsigned *arrivals) {
  const fs_tree &tree = model.arrays.tree;
  const int32_t cell = item<LANES>();
  if (cell >= 8 * tree.groups) return;
  const auto larger = [](double a, double b) { return fmax(a, b); };
  const double higher =
      reduce_lanes<LANES>(fs_higher_strength(&model, cell, threadIdx.x % LANES, LANES), larger);
  const bool leader = threadIdx.x % LANES == 0;
  if (leader) fs_set_strength(&model, cell, higher);
  const double strongest =
      reduce_lanes<32>(leader ? fmax(higher, model.strength[cell].of[FS_MONOPOLE]) : 0, larger);
  double *level = &model.level_strength[tree.group[cell >> 3].level];
  if (threadIdx.x % 32 == 0 && strongest > __ldcg(level))
    atomicMax(reinterpret_cast<long long *>(level), __double_as_longlong(strongest));
  const bool counts = fs_is_leaf(&tree, cell) && !is_long(model, cell, OF_SOURCES);
  const fs_source_count count = reduce_lanes<LANES>(
      counts ? fs_count_sources(&model, cell, threadIdx.x % LANES, LANES) : fs_source_count{},
      merge_counts());
  if (counts && leader) fs_summarise_count(&model, cell, count);
  climb<false>(tree, arrivals, cell >> 3, [&](int32_t group) { fs_count_parent(&model, group); });
}

__device__ void look_around(const fs_model &model, int64_t item) {
  const int32_t group = FS_MIN(item, model.arrays.tree.groups - 1);
  const fs_surroundings around = reduce_lanes<VIEW_LANES>(
      fs_needs_surroundings(&model.arrays.tree, group)
          ? fs_view_levels(&model, group, threadIdx.x % VIEW_LANES, VIEW_LANES)
          : fs_no_surroundings(),
      [](fs_surroundings a, fs_surroundings b) { return fs_merge_surroundings(a, b); });
  if (threadIdx.x % VIEW_LANES == 0 && group == item) model.surroundings[group] = around;
}

// Both steps mostly wait for memory, so they share the chip: a third of the blocks sum cells' interactions.
__global__ void __launch_bounds__(THREADS) view_groups(MODEL) {
  static_assert(VIEW_LANES == 2 * 8);
  const int64_t trio = blockIdx.x / 3, part = blockIdx.x % 3, cell = trio * THREADS + threadIdx.x;
  if (part < 2)
    look_around(model, ((2 * trio + part) * THREADS + threadIdx.x) / VIEW_LANES);
  else if (cell < 8 * model.arrays.tree.groups)
    fs_sum_interactions(&model, cell);
}

__device__ bool has_targets(const fs_tree &tree, int32_t cell) {
  return cell < 8 * tree.groups && tree.cell[cell].targets;
}

__device__ bool is_leaf(const fs_tree &tree, int32_t cell) {
  return has_targets(tree, cell) && fs_is_leaf(&tree, cell);
}

// In a sum at a few targets, most blocks have nothing to do.
__device__ bool is_idle(const fs_tree &tree, int32_t cell, fs_error_totals *parts) {
  if (__syncthreads_or(has_targets(tree, cell))) return false;
  if (parts && threadIdx.x == 0) parts[blockIdx.x] = fs_no_totals();
  return true;
}

__device__ bool has_p2l(const fs_tree &tree, int32_t cell) {
  return tree.p2l.offset[cell] < tree.p2l.offset[cell + 1];
}

template <bool PLAIN>
__global__ void __launch_bounds__(THREADS) weigh_leaves(MODEL, unsigned *arrivals, fs_error_totals *parts) {
  const int32_t cell = item<LANES>();
  if (is_idle(model.arrays.tree, cell, parts)) return;
  const bool leaf = is_leaf(model.arrays.tree, cell) && !is_long(model, cell, OF_TARGETS);
  const fs_leaf_weight mine =
      leaf ? fs_weigh_leaf(&model, PLAIN, cell, threadIdx.x % LANES, LANES) : fs_leaf_weight{};
  const fs_weight weight =
      reduce_lanes<LANES>(mine.weight, [](fs_weight a, fs_weight b) { return fs_merge_weights(a, b); });
  if (parts) leave_totals<THREADS>(mine.m2p, parts);
  if (leaf && threadIdx.x % LANES == 0) model.weight[cell] = weight;
  if (__any_sync(FS_ALL_LANES, has_targets(model.arrays.tree, cell)))
    climb<true>(model.arrays.tree, arrivals, cell >> 3,
                [&](int32_t group) { fs_weigh_parent(&model, group); });
}

__global__ void __launch_bounds__(LONG_THREADS) weigh_long_leaves(MODEL, fs_error_totals *parts) {
  const int32_t leaf = long_leaf_of_block(model.arrays.tree, OF_TARGETS);
  if (leaf == FS_NO_CELL) {
    if (threadIdx.x == 0) parts[blockIdx.x] = fs_no_totals();
    return;
  }
  const fs_leaf_weight mine = fs_weigh_leaf(&model, false, leaf, threadIdx.x, LONG_THREADS);
  const fs_weight weight = reduce_block<LONG_THREADS>(
      mine.weight, [](fs_weight a, fs_weight b) { return fs_merge_weights(a, b); });
  leave_totals<LONG_THREADS>(mine.m2p, parts);
  if (threadIdx.x == 0) model.weight[leaf] = weight;
}

// Few cells have a P2L list, but theirs may be long. So a warp looks at eight that are far apart, and leaves
// each one's error in its place.
__global__ void __launch_bounds__(THREADS) judge_p2l(MODEL) {
  const fs_tree &tree = model.arrays.tree;
  const int32_t first = item<32>(), lane = threadIdx.x % 32, mine = first + lane % 8 * tree.groups;
  if (first >= tree.groups) return;
  for (unsigned left = __ballot_sync(FS_ALL_LANES, lane < 8 && has_p2l(tree, mine)); left; left &= left - 1) {
    const int32_t cell = first + fs_lowest_bit(left) * tree.groups;
    const fs_cell_error error =
        reduce_lanes<32>(fs_p2l_error(&model, cell, lane, 32),
                         [](fs_cell_error a, fs_cell_error b) { return fs_add_errors(a, &b); });
    if (lane == 0) model.error[cell] = error;
  }
}

__global__ void __launch_bounds__(BATCH_THREADS) grade_batches(MODEL, fs_error_totals *parts) {
  __shared__ uint8_t grade;
  const int32_t cell = item<1>();
  if (blockIdx.x && is_idle(model.arrays.tree, cell, parts)) { // the root has a total even without targets
    if (threadIdx.x == 0) model.grade[blockIdx.x] = FS_GRADES - 1;
    return;
  }
  const bool present = cell < 8 * model.arrays.tree.groups;
  fs_demand demand = present ? fs_cell_demand(&model, cell, FS_GRADES - 1) : fs_demand{{}, 0, FS_GRADES - 1};
  demand =
      reduce_block<BATCH_THREADS>(demand, [](fs_demand a, fs_demand b) { return fs_merge_demands(a, b); });
  if (threadIdx.x == 0) model.grade[blockIdx.x] = grade = fs_choose_grade(&model, blockIdx.x, &demand);
  __syncthreads();
  const fs_cell_error of_p2l =
      present && has_p2l(model.arrays.tree, cell) ? model.error[cell] : fs_cell_error{};
  leave_totals<BATCH_THREADS>(present ? fs_settle_cell(&model, cell, grade, of_p2l) : fs_no_totals(), parts);
}

template <bool PLAIN>
__global__ void __launch_bounds__(THREADS, 4) estimate_leaves(MODEL, int lanes, fs_error_totals *parts) {
  const int32_t cell = blockIdx.x * (THREADS / lanes) + threadIdx.x / lanes;
  if (is_idle(model.arrays.tree, cell, parts)) return;
  leave_totals<THREADS>(is_leaf(model.arrays.tree, cell) && !is_long(model, cell, OF_TARGETS)
                            ? fs_estimate_leaf(&model, PLAIN, cell, threadIdx.x % lanes, lanes)
                            : fs_no_totals(),
                        parts);
}

// A long leaf has a warp for each multiple in it.
__global__ void __launch_bounds__(THREADS, 4) estimate_long_leaves(MODEL, fs_error_totals *parts) {
  const int32_t leaf = fs_long_leaf_across(model.arrays.tree, item<32>() * FS_LEAF_PORTION, OF_TARGETS);
  fs_error_totals totals = fs_no_totals();
  if (leaf != FS_NO_CELL) {
    const fs_cell own = model.arrays.tree.cell[leaf];
    const int32_t first = own.first_target / FS_LEAF_PORTION + 1,
                  last = (own.first_target + own.targets - 1) / FS_LEAF_PORTION;
    totals = fs_estimate_leaf(&model, false, leaf, 32 * int(item<32>() - first) + threadIdx.x % 32,
                              32 * (last + 1 - first));
  }
  leave_totals<THREADS>(totals, parts);
}

__global__ void __launch_bounds__(1024)
    merge_parts(const fs_error_totals *parts, unsigned count, fs_error_totals *total) {
  fs_error_totals totals = fs_no_totals();
#pragma unroll 4
  for (unsigned i = threadIdx.x; i < count; i += 1024) totals = fs_merge_totals(totals, parts[i]);
  leave_totals<1024>(totals, total);
}

} // namespace

farsum_status fs_gpu_summarise(fs_gpu *gpu, const fs_model *model) {
  fs_device *device = &gpu->device;
  const int64_t groups = model->arrays.tree.groups;
  FS_CUDA(device, cudaMemsetAsync(model->level_strength, 0, FS_MAX_LEVELS * sizeof(double), device->stream));
  if (const int64_t portions = fs_leaf_portions(gpu, model->arrays.tree.sources))
    count_long_leaves<<<portions, LONG_THREADS, 0, device->stream>>>(*model);
  measure_sources<<<fs_blocks(32 * groups, THREADS), THREADS, 0, device->stream>>>(
      *model, fs_data<unsigned>(gpu->arrivals));
  view_groups<<<3 * fs_blocks(8 * groups, THREADS), THREADS, 0, device->stream>>>(*model);
  return fs_launched(device, "summarise");
}

farsum_status fs_gpu_judge(fs_gpu *gpu, const fs_model *model, fs_error_totals *totals) {
  fs_device *device = &gpu->device;

  // An estimate of every target has work enough for more lanes.
  const bool estimates = model->judgement >= FS_ESTIMATE;
  const int lanes = estimates && !model->sampling ? 4 * LANES : LANES;
  const unsigned long_blocks =
      fs_ceil_div(fs_leaf_portions(gpu, model->arrays.tree.targets), estimates ? THREADS / 32 : 1);
  const unsigned leaf_blocks = fs_blocks(8 * lanes * (int64_t)model->arrays.tree.groups, THREADS),
                 batches = fs_model_batches(model);
  FS_TRY(fs_reserve(&device->arena, &device->small,
                    (long_blocks + leaf_blocks + batches) * sizeof(fs_error_totals)));
  fs_error_totals *of_long = fs_data<fs_error_totals>(device->small), *parts = of_long + long_blocks;
  unsigned count = leaf_blocks;
  if (estimates) {
    FS_CUDA(device, cudaMemsetAsync(model->outliers, 0, sizeof(int32_t), device->stream));
    if (long_blocks) estimate_long_leaves<<<long_blocks, THREADS, 0, device->stream>>>(*model, of_long);
    (fs_is_plain(model)
         ? estimate_leaves<true>
         : estimate_leaves<false>)<<<leaf_blocks, THREADS, 0, device->stream>>>(*model, lanes, parts);
  } else {
    const bool any_m2p = model->shape->m2p_entries > 0;
    if (long_blocks) weigh_long_leaves<<<long_blocks, LONG_THREADS, 0, device->stream>>>(*model, of_long);
    (fs_is_plain(model) ? weigh_leaves<true>
                        : weigh_leaves<false>)<<<leaf_blocks, THREADS, 0, device->stream>>>(
        *model, fs_data<unsigned>(gpu->arrivals), any_m2p ? parts + batches : nullptr);
    if (model->shape->p2l_entries)
      judge_p2l<<<fs_blocks(32 * (int64_t)model->arrays.tree.groups, THREADS), THREADS, 0, device->stream>>>(
          *model);
    grade_batches<<<batches, BATCH_THREADS, 0, device->stream>>>(*model, parts);
    count = batches + (any_m2p ? leaf_blocks : 0);
  }
  merge_parts<<<1, 1024, 0, device->stream>>>(of_long, long_blocks + count, totals);
  return fs_launched(device, "judge");
}
