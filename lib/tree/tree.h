/* An adaptive octree and its interaction lists, as flat arrays. Geometry only: nothing here depends on
 * charges.
 *
 * - Cells come in groups of eight siblings: cell = 8 group + octant, with bit k of the octant set on the high
 *   side of axis k. A cell may be empty. Group 0 holds just the root, as cell 0, at level 0.
 * - Groups are stored level by level, and within a level in the order of their parent cells (Morton order).
 * - Sources and targets are each sorted so that every cell owns one range of them. When the targets are the
 *   sources, both sets of arrays and ranges are the same. A root that is not split keeps the caller's order.
 * - Positions are in the tree's frame (frame.h). Every particle lies within its cells, but for a refit
 * (refit.h), and every cell's centre and faces are exact doubles, except in a folded tree (periodic/fold.h),
 * which is kept shallow.
 * - Each (target, source) pair is covered exactly once: by M2L between their ancestors, which is implicit in
 *   `neighbour`, or by an entry of one of the three lists. */
#ifndef FS_TREE_H
#define FS_TREE_H

#include "base/portable.h"

enum {
  FS_MAX_LEVELS = 160,
  FS_NEIGHBOURS = 27, /* direction (x, y, z), each -1 to 1, is number 9 (z + 1) + 3 (y + 1) + x + 1 */
  FS_OWN_DIRECTION = 13,
  FS_NO_CELL = -1,
  FS_LEAF = 0, /* values of `child` that name no group */
  FS_PILE = -1
};

typedef struct {
  int32_t first_source, sources, first_target, targets;
} fs_cell;

typedef struct {
  double centre[3];         /* of the parent cell, where the eight meet */
  double side;              /* of each of the eight */
  int32_t parent;           /* a cell; FS_NO_CELL for group 0 */
  int32_t level;            /* of the eight */
  uint32_t leaf_neighbours; /* bit d: neighbour d is a leaf or a pile, and has sources */
  int32_t guide;            /* its row of the guide that it was built by (frame.h), or 0 */
} fs_group;

/* Target cell c interacts with the source cells source[offset[c]] up to source[offset[c + 1] - 1]. */
typedef struct {
  int64_t *offset;
  int32_t *source;
} fs_list;

/* The pointers are all on the host or all on the device. */
typedef struct {
  int32_t sources, targets, groups, piles;
  bool separate_targets;
  fs_group *group;
  fs_cell *cell;
  int32_t *child; /* [cell]: its children's group, FS_LEAF or FS_PILE */
  int32_t
      *neighbour; /* [group][27]: the cells of the parent's level around it, FS_NO_CELL if absent or empty */
  /* The cells marked FS_PILE, ascending: leaves of many particles at one point. A pile acts as one particle.
   * Its first source carries the charge of all, and `target_rank` sends all its targets to its first.
   * Unmerged piles are not counted here. They are ordinary leaves, but for not being in their own list. */
  int32_t *pile;
  fs_list p2p; /* into leaves, from cells of any size; distant ones first, and the leaf itself last */
  fs_list m2p; /* into leaves */
  fs_list p2l; /* into cells of any size, from larger leaves */
  double *source[3], *target[3];
  int32_t *source_index; /* [place in the tree]: the caller's index */
  int32_t *target_rank;  /* [caller's index]: place in the tree */
} fs_tree;

/* What the host knows of a tree, wherever that lives. */
typedef struct {
  int32_t levels;
  int32_t level_start[FS_MAX_LEVELS + 1]; /* level l has groups level_start[l] to level_start[l + 1] - 1 */
  int32_t largest_leaf;                   /* the most sources or targets in a leaf, merged piles aside */
  int64_t leaves;                         /* that are not empty */
  int64_t p2p_entries, m2p_entries, p2l_entries;
} fs_tree_shape;

/* Whether an even tree with as many leaves would be several levels shallower. */
FS_SHARED bool fs_is_uneven(const fs_tree_shape *shape) {
  return shape->levels > 3 + log2((double)shape->leaves + 1) / 3;
}

/* Work in a tree, counted when a report asks for it. */
typedef struct {
  int64_t p2p, m2l, m2p, p2l;
} fs_pair_counts;

FS_SHARED bool fs_is_leaf(const fs_tree *tree, int32_t cell) { return tree->child[cell] <= FS_LEAF; }

FS_SHARED bool fs_is_merged_pile(const fs_tree *tree, int32_t cell) {
  return tree->piles && tree->child[cell] == FS_PILE;
}

/* Points at one place do not act on each other. */
FS_SHARED bool fs_is_unmerged_pile(const fs_tree *tree, int32_t cell) {
  return !tree->piles && tree->child[cell] == FS_PILE;
}

/* Whether a source may carry the charge of others, so that its term is no single pair's. */
FS_SHARED bool fs_may_head_pile(const fs_tree *tree, int32_t source) {
  if (!tree->piles || source + 1 == tree->sources) return false;
  return tree->source[0][source] == tree->source[0][source + 1] &&
         tree->source[1][source] == tree->source[1][source + 1] &&
         tree->source[2][source] == tree->source[2][source + 1];
}

/* A cell's ranges as the kernels take them, in which a pile is one particle. */
FS_SHARED fs_cell fs_acting(const fs_tree *tree, int32_t cell) {
  fs_cell ranges = tree->cell[cell];
  if (fs_is_merged_pile(tree, cell)) {
    ranges.sources = FS_MIN(ranges.sources, 1);
    ranges.targets = FS_MIN(ranges.targets, 1);
  }
  return ranges;
}

FS_SHARED double fs_cell_side(const fs_tree *tree, int32_t cell) { return tree->group[cell >> 3].side; }

FS_SHARED double fs_cell_centre(const fs_tree *tree, int32_t cell, int axis) {
  const fs_group *group = &tree->group[cell >> 3];
  return group->centre[axis] + (cell >> axis & 1 ? 0.5 : -0.5) * group->side;
}

/* The child that holds a point. */
FS_SHARED int fs_octant_around(const double centre[3], double x, double y, double z) {
  return (x >= centre[0]) | (y >= centre[1]) << 1 | (z >= centre[2]) << 2;
}

/* A cell's entry in a guide, which may be null. */
FS_SHARED int32_t fs_guidance(const int32_t *guide, const fs_tree *tree, int32_t cell) {
  return guide ? guide[8 * (int64_t)tree->group[cell >> 3].guide + (cell & 7)] : 0;
}

/* Of a cell that is split, the child that owns one of its targets, or else of its sources. */
FS_SHARED int32_t fs_child_owning(const fs_tree *tree, int32_t cell, int32_t particle, bool target) {
  cell = 8 * tree->child[cell];
  FS_UNROLL for (int step = 4; step; step /= 2) {
    const fs_cell *later = &tree->cell[cell + step];
    cell += (target ? later->first_target : later->first_source) <= particle ? step : 0;
  }
  return cell;
}

/* The cell that owns a target at a level, or its leaf if that is larger. */
FS_SHARED int32_t fs_owner_of(const fs_tree *tree, int32_t target, int level) {
  int32_t cell = 0;
  for (; level && !fs_is_leaf(tree, cell); level--) cell = fs_child_owning(tree, cell, target, true);
  return cell;
}

/* The group in a direction from `group`, at the same level; 0 if there is none. */
FS_SHARED int32_t fs_neighbour_group(const fs_tree *tree, int32_t group, int direction) {
  const int32_t cell = tree->neighbour[(int64_t)group * FS_NEIGHBOURS + direction];
  return cell == FS_NO_CELL ? 0 : FS_MAX(tree->child[cell], 0);
}

/* The M2L stencil. A cell sees the eight cells of each of its group's 27 neighbour groups, and takes the
 * multipoles of those that it does not touch. An offset is the target's centre minus the source's, in cells.
 */
typedef struct {
  int along[3]; /* each -3 to 3 */
} fs_offset;

FS_SHARED fs_offset fs_stencil_offset(int target_octant, int direction, int source_octant) {
  const int steps[3] = {direction % 3 - 1, direction / 3 % 3 - 1, direction / 9 - 1};
  fs_offset offset;
  for (int k = 0; k < 3; k++)
    offset.along[k] = (target_octant >> k & 1) - (source_octant >> k & 1) - 2 * steps[k];
  return offset;
}

FS_SHARED int fs_offset_square(fs_offset offset) {
  return offset.along[0] * offset.along[0] + offset.along[1] * offset.along[1] +
         offset.along[2] * offset.along[2];
}

FS_SHARED bool fs_offset_is_far(fs_offset offset) { return fs_offset_square(offset) > 3; }

#endif
