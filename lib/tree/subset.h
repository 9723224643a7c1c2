/* A sum at some of the targets runs on a masked copy of the tree's cells, in which a cell has `targets` only
 * if a row of the outputs takes one of them. In every function here `tree` is the tree as built. */
#ifndef FS_SUBSET_H
#define FS_SUBSET_H

#include "base/view.h"
#include "tree/tree.h"

/* How each cell of the copy starts. */
FS_SHARED fs_cell fs_masked_cell(const fs_tree *tree, int32_t cell) {
  fs_cell ranges = tree->cell[cell];
  ranges.targets = 0;
  return ranges;
}

/* The target that a row takes; with an absent view, that of its own index. The caller counts it in `copies`.
 */
FS_SHARED int32_t fs_row_place(const fs_tree *tree, const fs_view *active, int64_t row) {
  return tree->target_rank[active->component[0] ? fs_view_index(active, row) : row];
}

FS_SHARED int32_t fs_end_of_targets(const fs_tree *tree, int32_t cell) {
  return tree->cell[cell].first_target + tree->cell[cell].targets;
}

/* Gives the cells that own a target their `targets` back, from the root down, and returns the leaf. Rows that
 * meet in a cell write the same value. */
FS_SHARED int32_t fs_unmask_owners(const fs_tree *tree, int32_t place, fs_cell *masked) {
  for (int32_t cell = 0;;) {
    masked[cell].targets = tree->cell[cell].targets;
    if (fs_is_leaf(tree, cell)) return cell;
    cell = 8 * tree->child[cell];
    while (!tree->cell[cell].targets || place >= fs_end_of_targets(tree, cell)) cell++;
  }
}

#endif
