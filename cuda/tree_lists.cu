// Makes the device's lists in two walks: one to count, and one to write. A thread takes a cell, but a small,
// uneven tree would wait for its few long walks, so there a warp does, with a lane for each part of the
// lists. The counts of the three lists lie end to end in one tally, so that one scan serves them all.
#include "tree/lists.h"
#include "tree_builder.cuh"

#include <cub/block/block_reduce.cuh>

namespace {

constexpr int THREADS = 128, STAGED_ENTRIES = 32 * THREADS, SMALL_TREE_GROUPS = 1 << 14;

struct census {
  int64_t entries[3]; // P2P, M2P and P2L
  int32_t leaves, largest_leaf;
};

// A warp for each group. Also readies the sums.
__global__ void mark_leaf_neighbours(fs_tree tree, int64_t *tally, census *total) {
  const int64_t group = fs_thread_item() / 32;
  const int direction = threadIdx.x % 32;
  if (group >= tree.groups) return;
  const unsigned leaves = __ballot_sync(
      FS_ALL_LANES, direction < FS_NEIGHBOURS && fs_is_leaf_neighbour(&tree, (int32_t)group, direction));
  if (direction == 0) tree.group[group].leaf_neighbours = leaves;
  if (fs_thread_item() == 0) {
    *total = {};
    tally[3 * 8 * (int64_t)tree.groups] = 0;
  }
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

template <int LANES>
__global__ void __launch_bounds__(THREADS)
    count_entries(fs_tree tree, fs_tree_spec spec, int64_t first, int64_t *tally) {
  const int64_t cell = first + fs_thread_item() / LANES, cells = 8 * tree.groups;
  if (cell >= cells) return;
  fs_cursors lists = {};
  fs_list_parts(&tree, &spec, (int32_t)cell, LANES == 1 ? (uint32_t)FS_ALL_PARTS : part_of_lane(), &lists);
  const int64_t own[3] = {lists.p2p.next, lists.m2p.next, lists.p2l.next};
#pragma unroll
  for (int list = 0; list < 3; list++) {
    const int64_t all = LANES == 1 ? own[list] : running_sum((int32_t)own[list]);
    if (threadIdx.x % LANES == LANES - 1) tally[list * cells + cell] = all;
  }
}

// Follows the scan.
__global__ void __launch_bounds__(1024) take_census(fs_tree tree, const int64_t *tally, census *total) {
  const int64_t cell = fs_thread_item(), cells = 8 * tree.groups;
  if (cell < 3) total->entries[cell] = tally[(cell + 1) * cells] - tally[cell * cells];
  const int32_t leaves = __syncthreads_count(cell < cells && fs_counts_as_leaf(&tree, (int32_t)cell));
  using block_reduce = cub::BlockReduce<int32_t, 1024>;
  __shared__ block_reduce::TempStorage storage;
  const int32_t largest = block_reduce(storage).Reduce(cell < cells ? fs_leaf_load(&tree, (int32_t)cell) : 0,
                                                       [](int32_t a, int32_t b) { return max(a, b); });
  if (threadIdx.x != 0) return;
  atomicAdd(&total->leaves, leaves);
  atomicMax(&total->largest_leaf, largest);
}

__device__ fs_cursor open_list(fs_list list, const int64_t *tally, int64_t cell) {
  if (cell == 0) list.offset[0] = 0;
  list.offset[cell + 1] = tally[cell + 1] - tally[0];
  return {list.source, tally[cell] - tally[0]};
}

__device__ fs_cursors open_lists(const fs_tree &tree, const int64_t *tally, int64_t cell) {
  const int64_t cells = 8 * tree.groups;
  return {open_list(tree.p2p, tally, cell), open_list(tree.m2p, tally + cells, cell),
          open_list(tree.p2l, tally + 2 * cells, cell)};
}

// Each lane counts its entries once more, to find its place. Only one has any for P2L.
__global__ void __launch_bounds__(THREADS)
    write_entries_in_parts(fs_tree tree, fs_tree_spec spec, const int64_t *tally) {
  const int32_t cell = (int32_t)(fs_thread_item() / 32);
  const uint32_t part = part_of_lane();
  fs_cursors own = {};
  fs_list_parts(&tree, &spec, cell, part, &own);
  fs_cursors lists = {};
  if (threadIdx.x % 32 == 0) lists = open_lists(tree, tally, cell);
  const auto place = [](fs_cursor first, fs_cursor counted) {
    return __shfl_sync(FS_ALL_LANES, first.next, 0) + running_sum((int32_t)counted.next) - counted.next;
  };
  lists.p2p = {tree.p2p.source, place(lists.p2p, own.p2p)};
  lists.m2p = {tree.m2p.source, place(lists.m2p, own.m2p)};
  fs_list_parts(&tree, &spec, cell, part, &lists);
}

// A block's P2P entries go through shared memory if they fit, so that it writes whole lines.
__global__ void __launch_bounds__(THREADS)
    write_entries(fs_tree tree, fs_tree_spec spec, int64_t first, const int64_t *tally) {
  __shared__ int32_t stage[STAGED_ENTRIES];
  const int64_t cell = first + fs_thread_item(), cells = 8 * tree.groups, first_cell = cell - threadIdx.x;
  const int64_t first_entry = tally[first_cell],
                entries = tally[FS_MIN(first_cell + THREADS, cells)] - first_entry;
  const bool staged = entries <= STAGED_ENTRIES;
  if (cell < cells) {
    fs_cursors lists = open_lists(tree, tally, cell);
    if (staged) lists.p2p = {stage, lists.p2p.next - first_entry};
    fs_list_parts(&tree, &spec, (int32_t)cell, FS_ALL_PARTS, &lists);
  }
  __syncthreads();
  for (int i = threadIdx.x; staged && i < entries; i += THREADS) tree.p2p.source[first_entry + i] = stage[i];
}

// The first so many cells get a warp each. In an uneven tree, a large leaf beside small ones has a long list.
int64_t cells_in_parts(const fs_stored_tree &built) {
  const int64_t groups = built.tree.groups;
  if (ldexp(1, 3 * (built.shape.levels - 3)) <= 2.0 * groups) return 0;
  return 8 * (groups <= SMALL_TREE_GROUPS ? groups : SMALL_TREE_GROUPS / 4);
}

} // namespace

farsum_status fs_make_lists(fs_device_builder *builder) {
  fs_device *device = builder->device;
  fs_device_tree *built = builder->built;
  const fs_tree &tree = built->tree;
  const fs_tree_spec &spec = builder->draft.spec;
  const int64_t cells = 8 * tree.groups, tallied = 3 * cells + 1;
  FS_TRY(fs_reserve(&device->arena, &device->scratch, sizeof(census) + tallied * sizeof(int64_t)));
  int64_t *tally = (int64_t *)device->scratch.data;
  census *total = (census *)(tally + tallied);
  FS_TRY(fs_launch_each(device, 32 * (int64_t)tree.groups, mark_leaf_neighbours, tree, tally, total));
  const int64_t split = cells_in_parts(*built);
  if (split)
    FS_TRY(fs_launch_each<THREADS>(device, 32 * split, count_entries<32>, tree, spec, int64_t(0), tally));
  if (split < cells)
    FS_TRY(fs_launch_each<THREADS>(device, cells - split, count_entries<1>, tree, spec, split, tally));
  FS_TRY(fs_scan(builder, tally, tallied));
  FS_TRY(fs_launch_each<1024>(device, cells, take_census, tree, tally, total));

  census counted;
  FS_TRY(fs_fetch(device, &counted, total));
  built->shape.p2p_entries = counted.entries[0];
  built->shape.m2p_entries = counted.entries[1];
  built->shape.p2l_entries = counted.entries[2];
  built->shape.leaves = counted.leaves;
  built->shape.largest_leaf = counted.largest_leaf;
  FS_TRY(fs_store_entries(built, &device->arena));
  if (split) FS_TRY(fs_launch_each<THREADS>(device, 32 * split, write_entries_in_parts, tree, spec, tally));
  return split < cells
             ? fs_launch_each<THREADS>(device, cells - split, write_entries, tree, spec, split, tally)
             : FARSUM_OK;
}
