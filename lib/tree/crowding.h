/* Clumps that are small beside their leaf. P2P in float rounds a target's position by a share of the leaf's
 * side, and so errs alike in the terms of all of a clump's sources, even where those cancel another clump's.
 * A leaf's crowding is the factor by which that outweighs the error of one pair. It is the number of others
 * with which a source, on average, shares a cell of 1/16 of the side; and at least 1. */
#ifndef FS_CROWDING_H
#define FS_CROWDING_H

#include "tree/tree.h"

enum { FS_CLUMPS_ACROSS = 16 };

/* Counts the collisions in a hash table of those cells, less the ones that chance accounts for. */
FS_SHARED float fs_crowding_of_leaf(const fs_tree *tree, int32_t leaf) {
  enum { SLOT_BITS = 7, SLOTS = 1 << SLOT_BITS, MOST_SAMPLES = UINT8_MAX };
  const fs_cell cell = fs_acting(tree, leaf);
  if (cell.sources < 3) return 1;
  const int32_t stride = (int32_t)fs_ceil_div(cell.sources, MOST_SAMPLES);
  const double unit = FS_CLUMPS_ACROSS / fs_cell_side(tree, leaf);
  double corner[3];
  FS_UNROLL for (int k = 0; k < 3; k++) corner[k] =
      fs_cell_centre(tree, leaf, k) - 0.5 * fs_cell_side(tree, leaf);
  uint8_t held[SLOTS] = {0};
  int32_t samples = 0, collisions = 0;
  for (int32_t j = cell.first_source; j < cell.first_source + cell.sources; j += stride, samples++) {
    uint32_t hash = 0;
    FS_UNROLL for (int k = 0; k < 3; k++) hash =
        (FS_CLUMPS_ACROSS + 1) * hash + (uint32_t)(int32_t)((tree->source[k][j] - corner[k]) * unit);
    hash *= 0x9E3779B1U;
    collisions += held[(hash ^ hash >> 15) * 0x85EBCA6BU >> (32 - SLOT_BITS)]++;
  }
  const float others = 2.0F * (float)collisions / (float)samples - (float)(samples - 1) / SLOTS;
  return FS_MAX(others * (float)stride, 1.0F);
}

/* The crowding of a cell in the near list of a leaf at `level`. `crowding` is [cell], and set for leaves. A
 * much smaller cell is a clump by itself. */
FS_SHARED float fs_crowding_seen(const fs_tree *tree, const float *crowding, int level, int32_t cell) {
  const int finer = tree->group[cell >> 3].level - level;
  float seen = 1;
  if (fs_is_leaf(tree, cell)) {
    seen = crowding[cell];
  } else {
    for (int32_t part = 8 * tree->child[cell], end = part + 8; part < end; part++)
      seen = FS_MAX(seen, fs_is_leaf(tree, part) ? crowding[part] : (float)tree->cell[part].sources / 8);
  }
  if (finer < 2) return seen;
  const float share = finer == 2 ? 1.0F / 64 : finer == 3 ? 1.0F / 8 : 1;
  return FS_MAX(seen, share * (float)fs_acting(tree, cell).sources);
}

#endif
