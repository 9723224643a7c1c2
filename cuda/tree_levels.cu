// Grows all levels in one cooperative kernel, with two grid-wide barriers for each. The kernel stops early
// where it needs deeper keys or more memory, and the host starts it again at that level.
#include "tree/neighbours.h"
#include "tree_builder.cuh"

#include <cooperative_groups.h>
#include <cub/block/block_scan.cuh>

namespace {

constexpr int THREADS = 1024; // in the one block of each multiprocessor

struct span {
  int32_t begin, end;
};

// Starts each launch as zeros.
struct progress {
  int32_t levels;         // that have their groups; the last is where the kernel stopped
  int32_t crowded_points; // in cells at which the keys end
  int32_t wanted_groups;  // if there is no room for them
  int32_t piles;
  int32_t suspect_levels; // one more than the latest level with a suspected pile
  int32_t level_start[FS_MAX_LEVELS + 1];
};

// This block's share of a level's groups, as cells.
__device__ span own_cells(span groups) {
  const int32_t each = (groups.end - groups.begin + (int32_t)gridDim.x - 1) / (int32_t)gridDim.x;
  const int32_t begin = min(groups.begin + each * (int32_t)blockIdx.x, groups.end);
  return {8 * begin, 8 * min(begin + each, groups.end)};
}

// Siblings are eight neighbouring lanes, and each ends where the next starts.
__device__ void share_out_points(const fs_draft &draft, span cells, int level) {
  const unsigned siblings = 0xffU << (threadIdx.x & 24);
  for (int32_t cell = cells.begin + threadIdx.x; cell < cells.end; cell += THREADS) {
    const fs_cell parent = draft.tree.cell[draft.tree.group[cell >> 3].parent];
    const int32_t parent_end = parent.first_source + parent.sources;
    const int32_t start = fs_octant_start(&draft.sorted, parent.first_source, parent_end, level, cell & 7);
    const int32_t next = __shfl_down_sync(siblings, start, 1, 8);
    draft.tree.cell[cell] = fs_draft_cell(start, (cell & 7) == 7 ? parent_end : next);
  }
}

__device__ void link_groups(const fs_tree &tree, span cells) {
  const int direction = threadIdx.x % 32;
  if (direction >= FS_NEIGHBOURS) return;
  for (int32_t group = cells.begin / 8 + threadIdx.x / 32; group < cells.end / 8; group += THREADS / 32)
    tree.neighbour[(int64_t)group * FS_NEIGHBOURS + direction] = fs_find_neighbour(&tree, group, direction);
}

__device__ void judge_cells(const fs_draft &draft, span cells, int level, progress *state) {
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

__device__ void add_groups(const fs_draft &draft, span cells, int32_t next_group, progress *state) {
  using block_scan = cub::BlockScan<int32_t, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ block_scan::TempStorage storage;
  for (int32_t tile = cells.begin; tile < cells.end; tile += THREADS) {
    const int32_t cell = tile + threadIdx.x;
    const int32_t verdict = cell < cells.end ? draft.tree.child[cell] : (int32_t)FS_LEAF;
    int32_t before = 0, splits = 0;
    block_scan(storage).ExclusiveSum((int32_t)(verdict == FS_TO_SPLIT), before, splits);
    if (verdict == FS_TO_SPLIT) fs_add_group(&draft, cell, next_group + before);
    if (verdict == FS_PILE && !draft.spec.unmerged_piles) atomicAdd(&state->piles, 1);
    next_group += splits;
    __syncthreads();
  }
}

// The first level's cells have their ranges, unless it is the root's. Every branch here is the same for all.
__global__ void __launch_bounds__(THREADS) grow(fs_draft draft, int first_level, span groups,
                                                int32_t capacity, progress *state, int32_t *block_splits) {
  cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  const bool reporter = fs_thread_item() == 0;
  if (first_level == 0 && reporter) fs_plant_root(&draft);
  __syncthreads();
  for (int level = first_level;; level++) {
    if (reporter) {
      state->levels = level + 1;
      state->level_start[level + 1] = groups.end;
    }
    const span cells = own_cells(groups);
    if (level > first_level) share_out_points(draft, cells, level);
    judge_cells(draft, cells, level, state);
    link_groups(draft.tree, cells);
    count_splits(draft.tree, cells, block_splits);
    grid.sync();
    if (state->crowded_points) return;
    if (state->suspect_levels == level + 1) {
      confirm_piles(draft, groups);
      grid.sync();
      count_splits(draft.tree, cells, block_splits);
      grid.sync();
    }

    const span children = {groups.end, groups.end + splits_before(block_splits, gridDim.x)};
    if (children.end > capacity) {
      if (reporter) state->wanted_groups = children.end;
      return;
    }
    add_groups(draft, cells, children.begin + splits_before(block_splits, blockIdx.x), state);
    if (children.begin == children.end) return;
    groups = children;
    grid.sync();
  }
}

farsum_status grow_from_last_level(fs_device_builder *builder, progress *reached) {
  fs_device *device = builder->device;
  fs_device_tree *built = builder->built;
  const int blocks =
      FS_MIN(device->multiprocessors, (int)fs_blocks(fs_point_count(&builder->draft.points), THREADS));
  FS_TRY(fs_reserve(&device->arena, &built->progress,
                    sizeof(progress) + device->multiprocessors * sizeof(int32_t)));
  progress *state = (progress *)built->progress.data;
  int32_t *block_splits = (int32_t *)(state + 1);
  int level = built->shape.levels - 1;
  span groups = {built->shape.level_start[level], built->shape.level_start[level + 1]};
  int32_t capacity = fs_group_capacity(built);
  void *arguments[] = {&builder->draft, &level, &groups, &capacity, &state, &block_splits};
  FS_CUDA(device, cudaMemsetAsync(state, 0, sizeof *state, device->stream));
  FS_CUDA(device,
          cudaLaunchCooperativeKernel((const void *)grow, blocks, THREADS, arguments, 0, device->stream));
  return fs_fetch(device, reached, state);
}

} // namespace

farsum_status fs_grow_levels(fs_device_builder *builder) {
  fs_tree &tree = builder->built->tree;
  fs_tree_shape &shape = builder->built->shape;
  for (;;) {
    progress reached;
    FS_TRY(grow_from_last_level(builder, &reached));
    for (; shape.levels < reached.levels; shape.levels++)
      shape.level_start[shape.levels + 1] = reached.level_start[shape.levels + 1];
    tree.groups = shape.level_start[shape.levels];
    tree.piles += reached.piles;
    if (reached.crowded_points)
      FS_TRY(fs_sort_crowded(builder, shape.levels - 1, reached.crowded_points));
    else if (reached.wanted_groups)
      FS_TRY(fs_store_groups(builder->built, &builder->device->arena, reached.wanted_groups, tree.groups));
    else
      return FARSUM_OK;
    builder->draft.tree = tree;
  }
}
