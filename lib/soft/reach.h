/* How far a law that ends reaches. Boxes and longest lengths prune the search, and particles have the last
 * word: a large leaf with long lengths may touch a dense core that none of its particles comes near. */
#ifndef FS_SOFT_REACH_H
#define FS_SOFT_REACH_H

#include "soft/cover.h"
#include "soft/task.h"

FS_SHARED bool fs_spans(const fs_soft *soft, double square, double squared_gap) {
  return soft->span * soft->span * square > squared_gap;
}

FS_SHARED bool fs_spans_cell(const fs_soft *soft, double square, double side) {
  return fs_spans(soft, square, fs_square(fs_least_gap(soft, side)));
}

FS_SHARED bool fs_particles_reach(const fs_soft *soft, double *const position[3], const double *lengths,
                                  int32_t first, int32_t count, const fs_box *box) {
  for (int32_t i = first; i < first + count; i++) {
    const fs_box point = fs_box_at(position, i);
    if (fs_spans(soft, fs_square_of(soft, lengths, i), fs_squared_gap(&point, box))) return true;
  }
  return false;
}

/* Whether a cell's sources reach a box by their own lengths. Only for a leaf is a yes certain. */
FS_SHARED bool fs_cell_may_reach(const fs_soft *soft, int32_t cell, const fs_box *box) {
  const fs_tree *tree = &soft->arrays.tree;
  if (!fs_has_sources(tree, cell)) return false;
  const fs_box own = fs_box_around(soft, cell);
  if (!fs_spans(soft, soft->lengths[cell].squares.most, fs_squared_gap(&own, box))) return false;
  return !fs_is_leaf(tree, cell) ||
         fs_particles_reach(soft, tree->source, soft->arrays.softening.source, tree->cell[cell].first_source,
                            tree->cell[cell].sources, box);
}

FS_SHARED bool fs_sources_reach(const fs_soft *soft, int32_t top, const fs_box *box) {
  const fs_tree *tree = &soft->arrays.tree;
  for (int32_t cell = top; cell != FS_NO_CELL;) {
    if (fs_cell_may_reach(soft, cell, box)) {
      if (fs_is_leaf(tree, cell)) return true;
      cell = 8 * tree->child[cell];
      continue;
    }
    while (cell != top && (cell & 7) == 7) cell = tree->group[cell >> 3].parent;
    cell = cell == top ? FS_NO_CELL : cell + 1;
  }
  return false;
}

FS_SHARED bool fs_ring_reaches(const fs_soft *soft, int32_t cell, const fs_box *box) {
  const fs_cover cover = fs_cover_of(soft, cell);
  bool reaches = false;
  for (int32_t slot = fs_team_member(FS_SOFT_TEAM); slot < cover.slots && !reaches; slot += FS_SOFT_TEAM)
    reaches = fs_sources_reach(soft, fs_covering_cell(soft, cover, slot), box);
  return fs_team_most(FS_SOFT_TEAM, reaches) > 0;
}

FS_SHARED double fs_larger_square(const fs_soft *soft, double square, int32_t cell) {
  return fs_has_sources(&soft->arrays.tree, cell) ? FS_MAX(square, soft->lengths[cell].squares.most) : square;
}

FS_SHARED void fs_survey_reach(const fs_soft *soft, int32_t group) {
  const fs_tree *tree = &soft->arrays.tree;
  double most = 0;
  for (int direction = fs_team_member(FS_SOFT_TEAM); direction < FS_NEIGHBOURS; direction += FS_SOFT_TEAM)
    if (fs_neighbour_group(tree, group, direction))
      most = fs_larger_square(soft, most, tree->neighbour[(int64_t)group * FS_NEIGHBOURS + direction]);
  const int64_t *offset = &tree->p2l.offset[8 * (int64_t)group];
  for (int64_t entry = offset[0] + fs_team_member(FS_SOFT_TEAM); entry < offset[8]; entry += FS_SOFT_TEAM)
    most = fs_larger_square(soft, most, tree->p2l.source[entry]);
  const fs_box box = fs_box_around(soft, tree->group[group].parent);
  soft->rings[group].near = fs_spans_cell(soft, fs_team_most(FS_SOFT_TEAM, most), tree->group[group].side);
  soft->rings[group].parents = fs_ring_reaches(soft, tree->group[group].parent, &box);
}

FS_SHARED void fs_survey_ancestors(const fs_soft *soft, int32_t group) {
  const fs_tree *tree = &soft->arrays.tree;
  const fs_box box = fs_box_around(soft, tree->group[group].parent);
  bool reached = soft->rings[group].parents;
  for (int32_t above = tree->group[group].parent >> 3; above > 0 && !reached;
       above = tree->group[above].parent >> 3)
    reached = soft->rings[above].parents && fs_ring_reaches(soft, tree->group[above].parent, &box);
  soft->rings[group].ancestors = reached;
}

/* So many sources are sifted more quickly than it is found out whether any would pass. */
enum { FS_SIFTED_UNSEEN = 128 };

/* Whether the law may join a source cell to any of a task's targets. */
FS_SHARED bool fs_task_reaches(const fs_soft *soft, const fs_soft_task *task, int32_t cell) {
  const fs_box box = fs_box_around(soft, cell);
  const double squared_gap = fs_squared_gap(&task->box, &box);
  if (soft->arrays.tree.cell[cell].sources <= FS_SIFTED_UNSEEN)
    return fs_spans(soft,
                    soft->varied ? fs_larger_square(soft, task->squares.most, cell) : task->squares.most,
                    squared_gap);
  if (fs_spans(soft, task->squares.most, squared_gap) &&
      fs_particles_reach(soft, soft->arrays.tree.target, soft->arrays.softening.target, task->first_target,
                         task->targets, &box))
    return true;
  return soft->varied && fs_cell_may_reach(soft, cell, &task->box);
}

/* The same for the ring of a group's parent. */
FS_SHARED bool fs_task_reaches_ring(const fs_soft *soft, const fs_soft_task *task, int32_t group) {
  return fs_spans_cell(soft, task->squares.most, 2 * soft->arrays.tree.group[group].side) ||
         (soft->varied && soft->rings[group].parents);
}

/* False if the pass has nothing to add in a leaf, as with short splines in most. */
FS_SHARED bool fs_leaf_needs_softening(const fs_soft *soft, int32_t leaf) {
  if (soft->endless) return true;
  const fs_tree *tree = &soft->arrays.tree;
  const fs_cell ranges = tree->cell[leaf];
  double most = 0;
  for (int32_t i = 0; i < (soft->varied ? ranges.targets : 1); i++) {
    const double square = fs_target_square(soft, ranges.first_target + i);
    most = FS_MAX(most, square);
  }
  if (fs_spans_cell(soft, most, fs_cell_side(tree, leaf))) return true;
  if (fs_soft_surveys(soft) && (soft->rings[leaf >> 3].near || soft->rings[leaf >> 3].ancestors)) return true;
  const fs_box box = fs_box_around(soft, leaf);
  for (int64_t entry = tree->m2p.offset[leaf]; entry < tree->m2p.offset[leaf + 1]; entry++) {
    const int32_t cell = tree->m2p.source[entry];
    const fs_box sources = fs_box_around(soft, cell);
    if (fs_spans(soft, soft->varied ? fs_larger_square(soft, most, cell) : most,
                 fs_squared_gap(&box, &sources)))
      return true;
  }
  return false;
}

#endif
