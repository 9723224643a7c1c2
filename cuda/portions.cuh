// Softening stops the tree, so a leaf may hold a good part of all particles. A long leaf is cut into portions
// at the multiples of a size, or the chip would wait for its one warp.
#ifndef FS_PORTIONS_CUH
#define FS_PORTIONS_CUH

#include "state.cuh"

constexpr int32_t FS_LEAF_PORTION = 256; // a leaf with more is long

// The multiples among so many particles, or 0 if no leaf is cut.
inline int64_t fs_leaf_portions(const fs_gpu *gpu, int32_t particles) {
  const bool cuts = gpu->arrays.softening.source && gpu->built.shape.largest_leaf > FS_LEAF_PORTION;
  return cuts ? fs_ceil_div(particles, FS_LEAF_PORTION) : 0;
}

// The long leaf that has a particle and the one before it, or FS_NO_CELL.
__device__ inline int32_t fs_long_leaf_across(const fs_tree &tree, int64_t particle, bool targets) {
  int32_t cell = 0;
  while (!fs_is_leaf(&tree, cell)) cell = fs_child_owning(&tree, cell, int32_t(particle), targets);
  const fs_cell ranges = fs_acting(&tree, cell);
  const int32_t first = targets ? ranges.first_target : ranges.first_source,
                count = targets ? ranges.targets : ranges.sources;
  const bool across = first < particle && particle < first + count;
  return across && count > FS_LEAF_PORTION ? cell : FS_NO_CELL;
}

struct fs_leaf_portion {
  int32_t first, count;
};

// Of a long leaf's range, from a multiple on; or its first portion if that is negative.
__device__ inline fs_leaf_portion fs_portion_of(int32_t first, int32_t count, int64_t multiple) {
  const int32_t own = multiple < 0 ? first : int32_t(multiple * FS_LEAF_PORTION);
  return {own, min(first + count - own, FS_LEAF_PORTION - own % FS_LEAF_PORTION)};
}

#endif
