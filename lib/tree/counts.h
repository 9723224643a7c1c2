/* The work in a tree, cell by cell. */
#ifndef FS_COUNTS_H
#define FS_COUNTS_H

#include "tree/tree.h"

FS_SHARED int64_t fs_listed_sources(const fs_tree *tree, const fs_list *list, int32_t cell) {
  int64_t sources = 0;
  for (int64_t entry = list->offset[cell]; entry < list->offset[cell + 1]; entry++)
    sources += fs_acting(tree, list->source[entry]).sources;
  return sources;
}

FS_SHARED int64_t fs_m2l_source_cells(const fs_tree *tree, int32_t cell) {
  int64_t cells = 0;
  for (int direction = 0; direction < FS_NEIGHBOURS; direction++) {
    const int32_t group = fs_neighbour_group(tree, cell >> 3, direction);
    for (int octant = 0; group && octant < 8; octant++)
      cells += tree->cell[8 * group + octant].sources &&
               fs_offset_is_far(fs_stencil_offset(cell & 7, direction, octant));
  }
  return cells;
}

/* The pairs whose target is this cell or, for a leaf, one of its particles. */
FS_SHARED fs_pair_counts fs_cell_pair_counts(const fs_tree *tree, int32_t cell, bool treecode) {
  const int64_t targets = fs_acting(tree, cell).targets;
  const fs_pair_counts counts = {targets * fs_listed_sources(tree, &tree->p2p, cell),
                                 targets && !treecode ? fs_m2l_source_cells(tree, cell) : 0,
                                 targets * (tree->m2p.offset[cell + 1] - tree->m2p.offset[cell]),
                                 targets ? fs_listed_sources(tree, &tree->p2l, cell) : 0};
  return counts;
}

#endif
