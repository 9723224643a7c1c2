// Makes the device's lists in two walks: one to count, and one to write. A thread takes a cell, but a small
// tree would wait for its few long walks, so there a warp does, with a lane for each part of the lists. The
// counts of the three lists lie end to end in one tally, so that one scan serves them all.
#include "tree/lists.h"
#include "tree_builder.cuh"

#include <cub/block/block_reduce.cuh>

namespace {

constexpr int THREADS = 128, STAGED_ENTRIES = 32 * THREADS;

// [list][cell], and the total. Cells that the tree turned out not to have count nothing.
struct list_tally {
  int64_t *entries, cells;
  __device__ int64_t &of(int list, int64_t cell) const { return entries[list * cells + cell]; }
};

// A warp for each group.
__global__ void mark_leaf_neighbours(fs_tree tree, const fs_build_progress *progress) {
  const int64_t group = fs_thread_item() / 32;
  const int direction = threadIdx.x % 32;
  if (progress->has_stopped() || group >= progress->growth.groups) return;
  const unsigned leaves = __ballot_sync(
      FS_ALL_LANES, direction < FS_NEIGHBOURS && fs_is_leaf_neighbour(&tree, (int32_t)group, direction));
  if (direction == 0) tree.group[group].leaf_neighbours = leaves;
}

// Lanes come in the order of their entries.
__device__ uint32_t part_of_lane() {
  const int lane = threadIdx.x % 32;
  uint32_t part = lane == 0 ? (uint32_t)FS_DISTANT_PART : lane == FS_NEIGHBOURS ? 1U << FS_OWN_DIRECTION : 0;
  int place = 1;
#pragma unroll
  for (int i = 0; i < 3 * FS_NEIGHBOURS; i++) {
    const uint32_t direction = fs_directions_of_kind(i / FS_NEIGHBOURS) & 1U << i % FS_NEIGHBOURS;
    if (direction && lane == place++) part = direction;
  }
  return part;
}

// Over this lane and those before it.
__device__ int32_t running_sum(int32_t count) {
  for (int apart = 1; apart < 32; apart *= 2) {
    const int32_t before = __shfl_up_sync(FS_ALL_LANES, count, apart);
    if (threadIdx.x % 32 >= apart) count += before;
  }
  return count;
}

// With several lanes, `before` gets the P2P and M2P entries that come before each lane's.
template <int LANES>
__global__ void __launch_bounds__(THREADS)
    count_entries(fs_tree tree, fs_tree_spec spec, const fs_build_progress *progress, int64_t first,
                  list_tally tally, int2 *before) {
  const int64_t cell = first + fs_thread_item() / LANES;
  if (cell >= tally.cells || progress->has_stopped()) return;
  fs_cursors lists = {};
  if (cell < progress->cells())
    fs_list_parts(&tree, &spec, (int32_t)cell, LANES == 1 ? (uint32_t)FS_ALL_PARTS : part_of_lane(), &lists);
  int64_t all[3] = {lists.p2p.next, lists.m2p.next, lists.p2l.next};
#pragma unroll
  for (int list = 0; list < 3; list++) {
    if (LANES > 1) all[list] = running_sum((int32_t)all[list]);
    if (threadIdx.x % LANES == LANES - 1) tally.of(list, cell) = all[list];
  }
  if (LANES > 1) before[fs_thread_item()] = {int(all[0] - lists.p2p.next), int(all[1] - lists.m2p.next)};
}

// Follows the scan.
__global__ void __launch_bounds__(1024)
    count_leaves(fs_tree tree, list_tally tally, fs_build_progress *progress) {
  if (progress->has_stopped()) return;
  fs_growth *total = &progress->growth;
  const int64_t cell = fs_thread_item();
  if (cell < 3) total->entries[cell] = tally.of((int)cell + 1, 0) - tally.of((int)cell, 0);
  int3 mine = {};
  if (cell < progress->cells() && fs_counts_as_leaf(&tree, (int32_t)cell))
    mine = {1, (int)fs_ceil_div(fs_acting(&tree, (int32_t)cell).targets, FS_TASK_TARGETS),
            fs_leaf_load(&tree, (int32_t)cell)};
  using block_reduce = cub::BlockReduce<int3, 1024>;
  __shared__ block_reduce::TempStorage storage;
  mine = block_reduce(storage).Reduce(mine, [](int3 a, int3 b) {
    return int3{a.x + b.x, a.y + b.y, max(a.z, b.z)};
  });
  if (threadIdx.x != 0) return;
  total->counted = true;
  atomicAdd(&total->leaves, mine.x);
  atomicAdd(&total->tasks, mine.y);
  atomicMax(&total->largest_leaf, mine.z);
}

__device__ fs_cursor open_list(fs_list list, const int64_t *tally, int64_t cell) {
  if (cell == 0) list.offset[0] = 0;
  list.offset[cell + 1] = tally[cell + 1] - tally[0];
  return {list.source, tally[cell] - tally[0]};
}

__device__ fs_cursors open_lists(const fs_tree &tree, list_tally tally, int64_t cell) {
  return {open_list(tree.p2p, &tally.of(0, 0), cell), open_list(tree.m2p, &tally.of(1, 0), cell),
          open_list(tree.p2l, &tally.of(2, 0), cell)};
}

// Only one lane has entries for P2L.
__global__ void __launch_bounds__(THREADS)
    write_entries_in_parts(fs_tree tree, fs_tree_spec spec, list_tally tally, const int2 *before) {
  const int32_t cell = (int32_t)(fs_thread_item() / 32);
  fs_cursors lists = open_lists(tree, tally, cell);
  lists.p2p.next += before[fs_thread_item()].x, lists.m2p.next += before[fs_thread_item()].y;
  fs_list_parts(&tree, &spec, cell, part_of_lane(), &lists);
}

// A block's P2P entries go through shared memory if they fit, so that it writes whole lines.
__global__ void __launch_bounds__(THREADS)
    write_entries(fs_tree tree, fs_tree_spec spec, int64_t first, list_tally tally) {
  __shared__ int32_t stage[STAGED_ENTRIES];
  const int64_t cell = first + fs_thread_item(), cells = 8 * tree.groups, first_cell = cell - threadIdx.x;
  const int64_t first_entry = tally.of(0, first_cell),
                entries = tally.of(0, FS_MIN(first_cell + THREADS, cells)) - first_entry;
  const bool staged = entries <= STAGED_ENTRIES;
  if (cell < cells) {
    fs_cursors lists = open_lists(tree, tally, cell);
    if (staged) lists.p2p = {stage, lists.p2p.next - first_entry};
    fs_list_parts(&tree, &spec, (int32_t)cell, FS_ALL_PARTS, &lists);
  }
  __syncthreads();
  for (int i = threadIdx.x; staged && i < entries; i += THREADS) tree.p2p.source[first_entry + i] = stage[i];
}

list_tally tally_of(const fs_device_builder *builder) {
  return {(int64_t *)builder->built->tally.data, 8 * (int64_t)builder->room};
}

} // namespace

farsum_status fs_count_lists(fs_device_builder *builder) {
  fs_device *device = builder->device;
  const fs_tree &tree = builder->draft.tree;
  const fs_tree_spec &spec = builder->draft.spec;
  const int64_t cells = 8 * (int64_t)builder->room, tallied = 3 * cells + 1, split = builder->split_cells;
  FS_TRY(fs_reserve(&device->arena, &builder->built->tally,
                    builder->built->offsets.capacity)); // they grow together
  FS_TRY(fs_reserve(&device->arena, &device->scratch, split * FS_SPLIT_CELL_BYTES));
  const list_tally tally = tally_of(builder);
  int2 *before = (int2 *)device->scratch.data;
  FS_TRY(fs_launch_each(device, 4 * cells, mark_leaf_neighbours, tree, builder->progress));
  if (split)
    FS_TRY(fs_launch_each<THREADS>(device, 32 * split, count_entries<32>, tree, spec, builder->progress,
                                   int64_t(0), tally, before));
  if (split < cells)
    FS_TRY(fs_launch_each<THREADS>(device, cells - split, count_entries<1>, tree, spec, builder->progress,
                                   split, tally, before));
  FS_TRY(fs_scan(builder, tally.entries, tallied));
  return fs_launch_each<1024>(device, cells, count_leaves, tree, tally, builder->progress);
}

farsum_status fs_write_lists(fs_device_builder *builder) {
  fs_device *device = builder->device;
  const fs_tree &tree = builder->built->tree;
  const fs_tree_spec &spec = builder->draft.spec;
  const int64_t cells = 8 * (int64_t)tree.groups, split = FS_MIN(builder->split_cells, cells);
  if (split)
    FS_TRY(fs_launch_each<THREADS>(device, 32 * split, write_entries_in_parts, tree, spec, tally_of(builder),
                                   (const int2 *)device->scratch.data));
  return split < cells ? fs_launch_each<THREADS>(device, cells - split, write_entries, tree, spec, split,
                                                 tally_of(builder))
                       : FARSUM_OK;
}
