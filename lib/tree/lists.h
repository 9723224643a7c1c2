/* The rules by which both builders make a cell's lists.
 *
 * M2L leaves over the pairs of touching cells of one level. If both have children, those inherit the pair.
 * If the target is a leaf, it descends into the source. If only the source is a leaf, it is handed down the
 * target's subtree until a cell takes it by P2L, or a leaf by P2P.
 *
 * M2P and P2L need a gap of two sides of the smaller cell, in the maximum norm. That is the same as its
 * parent not touching the larger cell, which the octants along its path tell with no arithmetic. */
#ifndef FS_LISTS_H
#define FS_LISTS_H

#include "tree/neighbours.h"

/* Where a list's next entry goes. With a null `source`, entries are only counted. */
typedef struct {
  int32_t *source;
  int64_t next;
} fs_cursor;

typedef struct {
  fs_cursor p2p, m2p, p2l;
} fs_cursors;

FS_SHARED void fs_append(fs_cursor *list, int32_t cell) {
  if (list->source) list->source[list->next] = cell;
  list->next++;
}

FS_SHARED void fs_append_leaf_neighbours(const fs_tree *tree, int32_t group, uint32_t among,
                                         fs_cursor *list) {
  for (uint32_t left = tree->group[group].leaf_neighbours & among; left;)
    fs_append(list, tree->neighbour[(int64_t)group * FS_NEIGHBOURS + fs_pop_direction(&left)]);
}

/* A cell that may hold a stub must not be summed by P2P. It counts as having many targets too, which keeps
 * the lists symmetric. */
FS_SHARED bool fs_deserves_p2l(const fs_tree *tree, const fs_tree_spec *spec, int32_t cell) {
  return fs_acting(tree, cell).targets > spec->expansion_cost || fs_guidance(spec->guide, tree, cell);
}

/* The larger leaves that a cell's grandparent touches and its parent does not. */
FS_SHARED void fs_list_p2l(const fs_tree *tree, int32_t cell, fs_cursor *p2l) {
  const int32_t parent = tree->group[cell >> 3].parent;
  uint32_t released = ~fs_touched_directions(parent);
  for (int32_t above = parent; above > 0 && released;) {
    fs_append_leaf_neighbours(tree, above >> 3, released, p2l);
    above = tree->group[above >> 3].parent;
    released &= fs_touched_directions(above);
  }
}

/* The larger leaves that neither a leaf nor any of its ancestors takes by P2L. */
FS_SHARED void fs_list_larger_leaves(const fs_tree *tree, const fs_tree_spec *spec, int32_t leaf,
                                     fs_cursor *p2p) {
  uint32_t untaken = FS_ALL_DIRECTIONS & ~(1U << FS_OWN_DIRECTION);
  for (int32_t cell = leaf; cell > 0 && untaken;) {
    fs_append_leaf_neighbours(tree, cell >> 3, untaken, p2p);
    const int32_t parent = tree->group[cell >> 3].parent;
    if (fs_deserves_p2l(tree, spec, cell)) untaken &= fs_touched_directions(parent);
    cell = parent;
  }
}

FS_SHARED fs_box fs_cell_box(const fs_tree *tree, int32_t cell) {
  const fs_box box = {
      {fs_cell_face(tree, cell, 0, -1), fs_cell_face(tree, cell, 1, -1), fs_cell_face(tree, cell, 2, -1)},
      {fs_cell_face(tree, cell, 0, 1), fs_cell_face(tree, cell, 1, 1), fs_cell_face(tree, cell, 2, 1)}};
  return box;
}

FS_SHARED double fs_gap_along(const fs_box *a, const fs_box *b, int axis) {
  return FS_MAX(a->low[axis] - b->high[axis], b->low[axis] - a->high[axis]);
}

/* In the maximum norm; negative if one holds the other. */
FS_SHARED double fs_gap(const fs_tree *tree, int32_t cell, const fs_box *other) {
  const fs_box box = fs_cell_box(tree, cell);
  const double x = fs_gap_along(&box, other, 0), y = fs_gap_along(&box, other, 1),
               z = fs_gap_along(&box, other, 2);
  return FS_MAX(x, FS_MAX(y, z));
}

/* Lists a source cell for the leaf that fills `target`, or returns false if its children must be asked. */
FS_SHARED bool fs_take_whole(const fs_tree *tree, const fs_tree_spec *spec, const fs_box *target,
                             int32_t source, fs_cursors *lists) {
  const int32_t sources = fs_acting(tree, source).sources;
  if (!sources) return true;
  const int32_t guidance = fs_guidance(spec->guide, tree, source);
  const bool many = sources > spec->expansion_cost || guidance, stub = guidance < 0;
  /* Outside a treecode a gap is a whole number of sides, up to a folded tree's rounding. */
  if (stub ||
      (many && fs_gap(tree, source, target) >= (spec->treecode ? 1 : 1.5) * fs_cell_side(tree, source))) {
    fs_append(&lists->m2p, source);
    return true;
  }
  if (!fs_is_leaf(tree, source)) {
    /* A pile's sources, and the leaf's own, must not hide in a larger range. */
    const bool may_hold_pile = tree->piles && fs_joint_range(tree, source).sources > fs_pile_threshold(spec);
    if (many || may_hold_pile || (spec->treecode && fs_gap(tree, source, target) < 0)) return false;
  }
  fs_append(&lists->p2p, source);
  return true;
}

/* Covers the sources under `top`, but for the leaf's own, depth first. */
FS_SHARED void fs_descend(const fs_tree *tree, const fs_tree_spec *spec, int32_t leaf, int32_t top,
                          fs_cursors *lists) {
  const fs_box target = fs_cell_box(tree, leaf);
  for (int32_t cell = top;;) {
    if (cell != leaf && !fs_take_whole(tree, spec, &target, cell, lists)) {
      cell = 8 * tree->child[cell];
      continue;
    }
    while (cell != top && (cell & 7) == 7) cell = tree->group[cell >> 3].parent;
    if (cell == top) return;
    cell++;
  }
}

/* In the order of the lists. */
FS_SHARED uint32_t fs_directions_of_kind(int kind) {
  return kind == 0 ? FS_CORNERS : (kind == 1 ? FS_EDGES : FS_FACES);
}

/* Constant directions save the host a third of its time on lists; the device would inline 26 descents. */
#ifdef __cplusplus
#define FS_UNROLL_ON_HOST
#else
#define FS_UNROLL_ON_HOST _Pragma("GCC unroll 12")
#endif

FS_SHARED void fs_list_adjacent(const fs_tree *tree, const fs_tree_spec *spec, int32_t leaf, uint32_t among,
                                fs_cursors *lists) {
  FS_UNROLL_ON_HOST
  for (int kind = 0; kind < 3; kind++) {
    FS_UNROLL_ON_HOST
    for (uint32_t left = among & fs_directions_of_kind(kind); left;) {
      const int32_t cell = fs_adjacent_cell(tree, leaf, (unsigned)fs_pop_direction(&left));
      if (cell == FS_NO_CELL || !tree->cell[cell].sources) continue;
      if (fs_is_leaf(tree, cell))
        fs_append(&lists->p2p, cell);
      else
        fs_descend(tree, spec, leaf, cell, lists);
    }
  }
}

/* A cell's entries can be made in parts: what does not touch it, and then one for each direction. */
enum { FS_DISTANT_PART = 1 << FS_NEIGHBOURS, FS_ALL_PARTS = FS_DISTANT_PART | FS_ALL_DIRECTIONS };

FS_SHARED void fs_list_parts(const fs_tree *tree, const fs_tree_spec *spec, int32_t cell, uint32_t parts,
                             fs_cursors *lists) {
  const bool distant = parts & FS_DISTANT_PART;
  const bool is_stub = fs_guidance(spec->guide, tree, cell) < 0; /* whose stand-ins want no results */
  if (!tree->cell[cell].targets || is_stub || (spec->confined && fs_gap(tree, cell, &spec->wanted) > 0))
    return;
  if (distant && !spec->treecode && fs_deserves_p2l(tree, spec, cell)) fs_list_p2l(tree, cell, &lists->p2l);
  if (!fs_is_leaf(tree, cell)) return;
  if (!spec->treecode) {
    if (distant) fs_list_larger_leaves(tree, spec, cell, &lists->p2p);
    fs_list_adjacent(tree, spec, cell, parts, lists);
  } else if (distant) {
    fs_descend(tree, spec, cell, 0, lists);
  }
  if (parts >> FS_OWN_DIRECTION & 1 && tree->cell[cell].sources && !fs_is_unmerged_pile(tree, cell))
    fs_append(&lists->p2p, cell);
}

#endif
