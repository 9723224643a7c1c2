// Grows all levels in one cooperative kernel, with two grid-wide barriers for each.
#include "tree/neighbours.h"
#include "tree_builder.cuh"

#include <cooperative_groups.h>
#include <cub/block/block_scan.cuh>

namespace {

constexpr int THREADS = 1024; // in the one block of each multiprocessor

struct span {
  int32_t begin, end;
};

// This block's share of a level's groups, as cells.
__device__ span own_cells(span groups) {
  const int32_t each = (groups.end - groups.begin + (int32_t)gridDim.x - 1) / (int32_t)gridDim.x;
  const int32_t begin = min(groups.begin + each * (int32_t)blockIdx.x, groups.end);
  return {8 * begin, 8 * min(begin + each, groups.end)};
}

// As fs_octant_start, with fewer loads that wait for each other.
__device__ int32_t find_octant(const fs_sorted &sorted, int32_t begin, int32_t end, int level, int octant) {
  constexpr int WAYS = 8;
  while (begin < end) {
    const int32_t stride = (end - begin + WAYS - 1) / WAYS;
    int below = 0; // of the last places of the ways
#pragma unroll
    for (int way = 1; way <= WAYS; way++)
      below += fs_octant_at(&sorted, min(begin + way * (int64_t)stride, (int64_t)end) - 1, level) < octant;
    begin = (int32_t)min(begin + below * (int64_t)stride, (int64_t)end);
    end = (int32_t)min(begin + (int64_t)stride - 1, (int64_t)end);
  }
  return begin;
}

// Siblings are eight neighbouring lanes, and each ends where the next starts.
__device__ void share_out_points(const fs_draft &draft, span cells, int level) {
  const unsigned siblings = 0xffU << (threadIdx.x & 24);
  for (int32_t cell = cells.begin + threadIdx.x; cell < cells.end; cell += THREADS) {
    const fs_cell parent = draft.tree.cell[draft.tree.group[cell >> 3].parent];
    const int32_t parent_end = parent.first_source + parent.sources;
    const int32_t start = find_octant(draft.sorted, parent.first_source, parent_end, level, cell & 7);
    const int32_t next = __shfl_down_sync(siblings, start, 1, 8);
    draft.tree.cell[cell] = fs_draft_cell(start, (cell & 7) == 7 ? parent_end : next);
  }
}

// From the last warp on, which mostly has no cells to judge meanwhile.
__device__ void link_groups(const fs_tree &tree, span cells) {
  const int direction = threadIdx.x % 32, warp = (THREADS - 1 - threadIdx.x) / 32;
  if (direction >= FS_NEIGHBOURS) return;
  for (int32_t group = cells.begin / 8 + warp; group < cells.end / 8; group += THREADS / 32)
    tree.neighbour[(int64_t)group * FS_NEIGHBOURS + direction] = fs_find_neighbour(&tree, group, direction);
}

__device__ void judge_cells(const fs_draft &draft, span cells, int level, fs_growth *state) {
  for (int32_t cell = cells.begin + threadIdx.x; cell < cells.end; cell += THREADS) {
    int32_t verdict = FS_LEAF;
    if (level < draft.sorted.last_level)
      verdict = fs_judge_cell(&draft, cell, level);
    else if (fs_is_crowded(&draft, cell))
      atomicAdd(&state->crowded_points, draft.tree.cell[cell].sources);
    if (verdict == FS_PILE) atomicMax(&state->suspect_levels, level + 1);
    draft.tree.child[cell] = verdict;
  }
}

// A thread for each point, because one pile may hold them all. Threads that write to one cell agree.
__device__ void confirm_piles(const fs_draft &draft, span groups) {
  const fs_tree &tree = draft.tree;
  const int64_t points = fs_point_count(&draft.points);
  for (int64_t place = fs_thread_item(); place < points; place += (int64_t)gridDim.x * THREADS) {
    const int32_t cell = fs_last_starting_by(8 * groups.begin, 8 * groups.end, place,
                                             [&](int32_t c) { return tree.cell[c].first_source; });
    const fs_cell range = tree.cell[cell];
    const bool inside = place >= range.first_source && place < range.first_source + range.sources;
    if (inside && tree.child[cell] == FS_PILE &&
        !fs_places_coincide(&draft, range.first_source, (int32_t)place))
      tree.child[cell] = fs_split_if_possible(&tree, cell);
  }
}

__device__ void count_splits(const fs_tree &tree, span cells, int32_t *block_splits) {
  int32_t splits = 0;
  for (int32_t tile = cells.begin; tile < cells.end; tile += THREADS) {
    const int32_t cell = tile + threadIdx.x;
    splits += __syncthreads_count(cell < cells.end && tree.child[cell] == FS_TO_SPLIT);
  }
  if (threadIdx.x == 0) block_splits[blockIdx.x] = splits;
}

// Every warp finds the sum for itself.
__device__ int32_t splits_before(const int32_t *block_splits, unsigned block) {
  int32_t sum = 0;
  for (unsigned b = threadIdx.x % 32; b < block; b += 32) sum += block_splits[b];
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(FS_ALL_LANES, sum, lanes);
  return sum;
}

__device__ void add_groups(const fs_draft &draft, span cells, int32_t next_group, fs_growth *state) {
  using block_scan = cub::BlockScan<int32_t, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ block_scan::TempStorage storage;
  for (int32_t tile = cells.begin; tile < cells.end; tile += THREADS) {
    const int32_t cell = tile + threadIdx.x;
    const int32_t verdict = cell < cells.end ? draft.tree.child[cell] : (int32_t)FS_LEAF;
    int32_t before = 0, splits = 0;
    block_scan(storage).ExclusiveSum((int32_t)(verdict == FS_TO_SPLIT), before, splits);
    if (verdict == FS_TO_SPLIT) fs_add_group(&draft, cell, next_group + before);
    if (verdict == FS_PILE && !draft.spec.unmerged_piles)
      atomicAdd(&state->piles, 1), state->stop = FS_LARGER_TREE;
    next_group += splits;
    __syncthreads();
  }
}

// The first level's cells have their ranges, unless it is the root's. Every branch here is the same for all.
__global__ void __launch_bounds__(THREADS)
    grow(const __grid_constant__ fs_draft given, int first_level, span groups, int32_t capacity, int32_t room,
         fs_build_progress *progress) {
  cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  __shared__ fs_draft draft;
  fs_growth *state = &progress->growth;
  int32_t *block_splits = reinterpret_cast<int32_t *>(progress + 1);
  const bool reporter = fs_thread_item() == 0;
  if (progress->has_stopped()) return; // nobody sets that before the first barrier
  if (threadIdx.x == 0) {
    draft = given, draft.spec = progress->spec;
    if (given.sorted.last_level < 0) draft.sorted.last_level = progress->key_levels;
  }
  if (first_level == 0 && reporter) fs_plant_root(&draft);
  __syncthreads();
  for (int level = first_level;; level++) {
    if (reporter) {
      state->levels = level + 1;
      state->groups = state->level_start[level + 1] = groups.end;
    }
    const span cells = own_cells(groups);
    if (level > first_level) share_out_points(draft, cells, level);
    judge_cells(draft, cells, level, state);
    link_groups(draft.tree, cells);
    count_splits(draft.tree, cells, block_splits);
    grid.sync();
    if (state->crowded_points) {
      if (reporter) state->stop = FS_CROWDED;
      return;
    }
    if (state->suspect_levels == level + 1) {
      confirm_piles(draft, groups);
      grid.sync();
      count_splits(draft.tree, cells, block_splits);
      grid.sync();
    }

    const span children = {groups.end, groups.end + splits_before(block_splits, gridDim.x)};
    if (children.end > capacity) {
      if (reporter) state->groups = children.end, state->stop = FS_MORE_GROUPS;
      return;
    }
    add_groups(draft, cells, children.begin + splits_before(block_splits, blockIdx.x), state);
    if (children.begin == children.end) {
      if (reporter && groups.end > room) state->stop = FS_LARGER_TREE;
      return;
    }
    groups = children;
    grid.sync();
  }
}

} // namespace

farsum_status fs_grow_levels(fs_device_builder *builder) {
  fs_device *device = builder->device;
  const fs_device_tree *built = builder->built;
  const int blocks =
      FS_MIN(device->multiprocessors, (int)fs_blocks(fs_point_count(&builder->draft.points), THREADS));
  int level = built->shape.levels - 1;
  span groups = {built->shape.level_start[level], built->shape.level_start[level + 1]};
  int32_t capacity = fs_group_capacity(built);
  void *arguments[] = {&builder->draft, &level, &groups, &capacity, &builder->room, &builder->progress};
  FS_CUDA(device,
          cudaLaunchCooperativeKernel((const void *)grow, blocks, THREADS, arguments, 0, device->stream));
  return FARSUM_OK;
}
