/* The rules by which both builders make cells. Until the tree is complete, a cell's sources and its targets
 * are both its range among all points. */
#ifndef FS_CELLS_H
#define FS_CELLS_H

#include "tree/keys.h"

enum { FS_TO_SPLIT = 1 }; /* in `child`, until the children's group has its number */

typedef struct {
  fs_tree tree;
  fs_points points;
  fs_tree_spec spec;
  fs_sorted sorted;
} fs_draft;

FS_SHARED fs_cell fs_draft_cell(int32_t begin, int32_t end) {
  const fs_cell cell = {begin, end - begin, begin, end - begin};
  return cell;
}

FS_SHARED void fs_plant_root(const fs_draft *draft) {
  const fs_frame *frame = &draft->spec.frame;
  const double side = frame->side;
  const fs_group group = {{frame->corner[0] + side, frame->corner[1] + side, frame->corner[2] + side},
                          side,
                          FS_NO_CELL,
                          0,
                          0,
                          draft->spec.guide ? 1 : 0};
  const int32_t count = (int32_t)fs_point_count(&draft->points);
  draft->tree.group[0] = group;
  for (int cell = 0; cell < 8; cell++) draft->tree.cell[cell] = fs_draft_cell(cell ? count : 0, count);
}

FS_SHARED void fs_add_group(const fs_draft *draft, int32_t parent, int32_t number) {
  const fs_tree *tree = &draft->tree;
  const fs_group group = {
      {fs_cell_centre(tree, parent, 0), fs_cell_centre(tree, parent, 1), fs_cell_centre(tree, parent, 2)},
      0.5 * fs_cell_side(tree, parent),
      parent,
      tree->group[parent >> 3].level + 1,
      0,
      fs_guidance(draft->spec.guide, tree, parent)};
  tree->group[number] = group;
  tree->child[parent] = number;
}

/* Where an octant at `level` starts, among places [begin, end) of its parent. */
FS_SHARED int32_t fs_octant_start(const fs_sorted *sorted, int32_t begin, int32_t end, int level,
                                  int octant) {
  for (int32_t left = end - begin; left > 0;) {
    const int32_t half = left >> 1;
    begin += fs_octant_at(sorted, begin + half, level) < octant ? left - half : 0;
    left = half;
  }
  return begin;
}

/* A pile has more points than this. A cell with no more ends a chain of splits that part nothing. */
FS_SHARED int64_t fs_pile_threshold(const fs_tree_spec *spec) { return 8 * (int64_t)spec->leaf_size; }

FS_SHARED bool fs_is_crowded(const fs_draft *draft, int32_t cell) {
  const int32_t guidance = fs_guidance(draft->spec.guide, &draft->tree, cell);
  return guidance ? guidance > 0 : draft->tree.cell[cell].sources > draft->spec.leaf_size;
}

FS_SHARED bool fs_places_coincide(const fs_draft *draft, int32_t first, int32_t second) {
  const fs_frame *frame = &draft->spec.frame;
  const fs_position a = fs_framed_point(&draft->points, frame, fs_point_at(&draft->sorted, first));
  const fs_position b = fs_framed_point(&draft->points, frame, fs_point_at(&draft->sorted, second));
  return a.along[0] == b.along[0] && a.along[1] == b.along[1] && a.along[2] == b.along[2];
}

/* The children's centres are multiples of the last bit of a quarter of the side, which must fit in a double
 * beside their first bit. */
FS_SHARED bool fs_can_split(const double centre[3], double side, int level) {
  const double reach = side * (double)((int64_t)1 << (51 - FS_SIDE_BITS));
  for (int k = 0; k < 3; k++)
    if (fabs(centre[k]) + side > reach) return false;
  return level + 1 < FS_MAX_LEVELS;
}

FS_SHARED int32_t fs_split_if_possible(const fs_tree *tree, int32_t cell) {
  const double centre[3] = {fs_cell_centre(tree, cell, 0), fs_cell_centre(tree, cell, 1),
                            fs_cell_centre(tree, cell, 2)};
  if (fs_can_split(centre, fs_cell_side(tree, cell), tree->group[cell >> 3].level)) return FS_TO_SPLIT;
  return FS_LEAF;
}

/* Whether the last two splits parted nothing. One alone is common at the corners of the points' box. */
FS_SHARED bool fs_ends_a_chain(const fs_tree *tree, int32_t cell, int level) {
  return level >= 2 && tree->cell[tree->group[tree->group[cell >> 3].parent >> 3].parent].sources ==
                           tree->cell[cell].sources;
}

FS_SHARED bool fs_must_be_split(const fs_draft *draft, int32_t cell, int level) {
  const fs_even_block *even = &draft->spec.even;
  bool touches = level < even->level && draft->tree.cell[cell].sources;
  for (int k = 0; touches && k < 3; k++)
    touches = fabs(fs_cell_centre(&draft->tree, cell, k) - even->centre[k]) <
              0.5 * even->side + 0.51 * fs_cell_side(&draft->tree, cell);
  return touches;
}

/* FS_LEAF, FS_TO_SPLIT or FS_PILE. The last is a suspicion: if any point turns out not to coincide with the
 * first, fs_split_if_possible has the verdict. A crowded cell's keys must reach below its level. */
FS_SHARED int32_t fs_judge_cell(const fs_draft *draft, int32_t cell, int level) {
  if (fs_must_be_split(draft, cell, level) || fs_guidance(draft->spec.guide, &draft->tree, cell) > 0)
    return FS_TO_SPLIT;
  if (!fs_is_crowded(draft, cell) ||
      (level > 0 && fs_cell_side(&draft->tree, cell) < 2 * draft->spec.least_side))
    return FS_LEAF;
  const fs_sorted *sorted = &draft->sorted;
  const fs_cell range = draft->tree.cell[cell];
  const int32_t first = range.first_source, last = first + range.sources - 1;
  if (range.sources <= fs_pile_threshold(&draft->spec)) {
    if (fs_ends_a_chain(&draft->tree, cell, level) &&
        fs_octant_at(sorted, first, level + 1) == fs_octant_at(sorted, last, level + 1))
      return FS_LEAF;
  } else if (fs_key_at(sorted, first) == fs_key_at(sorted, last) && fs_places_coincide(draft, first, last)) {
    return draft->spec.no_piles ? FS_LEAF : FS_PILE;
  }
  return fs_split_if_possible(&draft->tree, cell);
}

/* A draft cell's final ranges, given how many sources come before its first place and before its end. */
FS_SHARED fs_cell fs_separate_cell(fs_cell draft, int32_t sources_before, int32_t sources_before_end) {
  const int32_t sources = sources_before_end - sources_before;
  const fs_cell cell = {sources_before, sources, draft.first_source - sources_before,
                        draft.sources - sources};
  return cell;
}

/* The inverse: a final cell's range among all points. */
FS_SHARED fs_cell fs_joint_range(const fs_tree *tree, int32_t cell) {
  const fs_cell own = tree->cell[cell];
  if (!tree->separate_targets) return own;
  const int32_t first = own.first_source + own.first_target;
  return fs_draft_cell(first, first + own.sources + own.targets);
}

/* Copies the point at a place into the tree's arrays. */
FS_SHARED void fs_settle_point(const fs_draft *draft, const fs_frame *frame, int32_t place,
                               int32_t sources_before) {
  const fs_tree *tree = &draft->tree;
  const int32_t point = fs_point_at(&draft->sorted, place);
  const fs_position at = fs_framed_point(&draft->points, frame, point);
  if (point < tree->sources) {
    tree->source[0][sources_before] = at.along[0];
    tree->source[1][sources_before] = at.along[1];
    tree->source[2][sources_before] = at.along[2];
    tree->source_index[sources_before] = point;
  } else {
    const int32_t rank = place - sources_before;
    tree->target[0][rank] = at.along[0];
    tree->target[1][rank] = at.along[1];
    tree->target[2][rank] = at.along[2];
  }
}

/* The caller's index of the target at a place; negative for a point that is only a source. */
FS_SHARED int32_t fs_target_at(const fs_draft *draft, int64_t place) {
  return fs_point_at(&draft->sorted, place) - (draft->tree.separate_targets ? draft->tree.sources : 0);
}

FS_SHARED void fs_rank_target(const fs_draft *draft, int32_t place, int32_t rank) {
  const int32_t target = fs_target_at(draft, place);
  if (target >= 0) draft->tree.target_rank[target] = rank;
}

FS_SHARED bool fs_is_empty(const fs_tree *tree, int32_t cell) {
  return !tree->cell[cell].sources && !tree->cell[cell].targets;
}

/* A cell's part in the `leaves` and the `largest_leaf` of fs_tree_shape. */
FS_SHARED bool fs_counts_as_leaf(const fs_tree *tree, int32_t cell) {
  return fs_is_leaf(tree, cell) && !fs_is_empty(tree, cell);
}

FS_SHARED int32_t fs_leaf_load(const fs_tree *tree, int32_t cell) {
  const bool counts = fs_is_leaf(tree, cell) && !fs_is_merged_pile(tree, cell);
  return counts ? FS_MAX(tree->cell[cell].sources, tree->cell[cell].targets) : 0;
}

#endif
