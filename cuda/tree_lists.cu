// Makes the device's lists in two walks, with a thread for each cell: one to count, and one to write.
// The counts of the three lists lie end to end in one tally, so that one scan serves them all.
#include "tree/lists.h"
#include "tree_builder.cuh"

#include <cub/block/block_reduce.cuh>

namespace {

constexpr int THREADS = 128, STAGED_ENTRIES = 32 * THREADS;

struct census {
  unsigned long long p2p, m2p, p2l;
  int32_t leaves, largest_leaf;
};

struct merge_censuses {
  __device__ census operator()(const census &a, const census &b) const {
    return {a.p2p + b.p2p, a.m2p + b.m2p, a.p2l + b.p2l, a.leaves + b.leaves,
            max(a.largest_leaf, b.largest_leaf)};
  }
};

// A warp for each group. Also readies the sums for count_entries.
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

__global__ void __launch_bounds__(THREADS)
    count_entries(fs_tree tree, fs_tree_spec spec, int64_t *tally, census *total) {
  const int64_t cell = fs_thread_item(), cells = 8 * tree.groups;
  census own = {};
  if (cell < cells) {
    fs_cursors lists = {};
    fs_list_cell(&tree, &spec, (int32_t)cell, &lists);
    own.p2p = tally[cell] = lists.p2p.next;
    own.m2p = tally[cells + cell] = lists.m2p.next;
    own.p2l = tally[2 * cells + cell] = lists.p2l.next;
    own.leaves = fs_counts_as_leaf(&tree, (int32_t)cell);
    own.largest_leaf = fs_leaf_load(&tree, (int32_t)cell);
  }
  using block_reduce = cub::BlockReduce<census, THREADS>;
  __shared__ block_reduce::TempStorage storage;
  const census block = block_reduce(storage).Reduce(own, merge_censuses{});
  if (threadIdx.x != 0) return;
  atomicAdd(&total->p2p, block.p2p);
  atomicAdd(&total->m2p, block.m2p);
  atomicAdd(&total->p2l, block.p2l);
  atomicAdd(&total->leaves, block.leaves);
  atomicMax(&total->largest_leaf, block.largest_leaf);
}

__device__ fs_cursor open_list(fs_list list, const int64_t *tally, int64_t cell) {
  if (cell == 0) list.offset[0] = 0;
  list.offset[cell + 1] = tally[cell + 1] - tally[0];
  return {list.source, tally[cell] - tally[0]};
}

// A block's P2P entries go through shared memory if they fit, so that it writes whole lines.
__global__ void __launch_bounds__(THREADS)
    write_entries(fs_tree tree, fs_tree_spec spec, const int64_t *tally) {
  __shared__ int32_t stage[STAGED_ENTRIES];
  const int64_t cell = fs_thread_item(), cells = 8 * tree.groups, first_cell = cell - threadIdx.x;
  const int64_t first_entry = tally[first_cell],
                entries = tally[FS_MIN(first_cell + THREADS, cells)] - first_entry;
  const bool staged = entries <= STAGED_ENTRIES;
  if (cell < cells) {
    fs_cursors lists = {open_list(tree.p2p, tally, cell), open_list(tree.m2p, tally + cells, cell),
                        open_list(tree.p2l, tally + 2 * cells, cell)};
    if (staged) lists.p2p = {stage, lists.p2p.next - first_entry};
    fs_list_cell(&tree, &spec, (int32_t)cell, &lists);
  }
  __syncthreads();
  for (int i = threadIdx.x; staged && i < entries; i += THREADS) tree.p2p.source[first_entry + i] = stage[i];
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
  FS_TRY(fs_launch_each<THREADS>(device, cells, count_entries, tree, spec, tally, total));
  FS_TRY(fs_scan(builder, tally, tallied));

  census counted;
  FS_TRY(fs_fetch(device, &counted, total));
  built->shape.p2p_entries = (int64_t)counted.p2p;
  built->shape.m2p_entries = (int64_t)counted.m2p;
  built->shape.p2l_entries = (int64_t)counted.p2l;
  built->shape.leaves = counted.leaves;
  built->shape.largest_leaf = counted.largest_leaf;
  FS_TRY(fs_store_entries(built, &device->arena));
  return fs_launch_each<THREADS>(device, cells, write_entries, tree, spec, tally);
}
