/* What a task does with a source cell or a ring. offers.h has the estimates for a cell under Plummer's law.
 */
#ifndef FS_SOFT_VERDICT_H
#define FS_SOFT_VERDICT_H

#include "soft/budget.h"
#include "soft/reach.h"

#include <float.h>

typedef enum { FS_PASS_OVER, FS_SUM_MOMENTS, FS_SUM_PAIRS, FS_OPEN } fs_action;

enum {
  FS_PAIRS_IN_A_CELL = 4,  /* that cost as much as its moments */
  FS_PAIRS_IN_A_GROUP = 24 /* that cost as much as opening a cell */
};

/* For a cell that is not approximated. Its pairs are always right, even if there is no room to open it. */
FS_SHARED fs_action fs_closer_look(const fs_tree *tree, int32_t cell, bool room) {
  return room && tree->cell[cell].sources > FS_PAIRS_IN_A_GROUP && !fs_is_leaf(tree, cell) ? FS_OPEN
                                                                                           : FS_SUM_PAIRS;
}

FS_SHARED bool fs_sees_guise(const fs_soft_task *task, const fs_cell_lengths *lengths, int guise) {
  return guise == FS_BY_TARGET ? task->squares.most >= lengths->mean : task->squares.least < lengths->mean;
}

/* How far the mean square of a target's pairs with a cell may exceed that of the guise which it sees. The
 * worst cell has all its weight at its two extreme squares. */
FS_SHARED double fs_straddle_at(const fs_cell_lengths *lengths, double square) {
  const double least = lengths->squares.least, most = lengths->squares.most, mean = lengths->mean;
  if (square <= least || square >= most) return 0;
  return (FS_MIN(square, mean) - least) / (most - least) * (most - FS_MAX(square, mean));
}

FS_SHARED double fs_straddle(const fs_soft_task *task, const fs_cell_lengths *lengths) {
  const double low = fs_straddle_at(lengths, task->squares.least);
  const double high = fs_straddle_at(lengths, task->squares.most);
  const double between = fs_straddle_at(lengths, fs_clamped(lengths->mean, task->inner));
  return FS_MAX(FS_MAX(low, high), between);
}

/* Sets a group's entry in `rings`. */
FS_SHARED void fs_survey_rings(const fs_soft *soft, int32_t group, int round) {
  if (group == 0 || !soft->arrays.tree.cell[soft->arrays.tree.group[group].parent].targets) return;
  if (soft->endless)
    fs_survey_ceilings(soft, group);
  else if (round == 0)
    fs_survey_reach(soft, group);
  else
    fs_survey_ancestors(soft, group);
}

/* Whether a task may pass over the ring of a group's parent, and if so at what cost. */
FS_SHARED bool fs_passes_over_ring(const fs_soft *soft, const fs_soft_task *task, int32_t group,
                                   float allowance, float *cost) {
  *cost = 0;
  if (!soft->endless) return !fs_task_reaches_ring(soft, task, group);
  if (soft->linear) return false;
  const fs_rings *rings = &soft->rings[group];
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) {
    const double ceiling =
        task->squares.most * rings->ceiling[FS_BY_TARGET][k] + rings->ceiling[FS_BY_SOURCE][k];
    const float own = task->sensitivity[k] == 0 || ceiling == 0 ? 0 : (float)(task->sensitivity[k] * ceiling);
    if (isnan(own)) return false;
    *cost = FS_MAX(*cost, own);
  }
  return *cost <= 8 * allowance;
}

/* Moves on to the nearest ancestor whose ring matters, and adds what those between cost to `bias`. False if
 * there is none. */
FS_SHARED bool fs_next_cover(const fs_soft *soft, const fs_soft_task *task, float spent, int32_t cells,
                             fs_cover *cover, float *bias) {
  const fs_tree *tree = &soft->arrays.tree;
  for (int32_t group = cover->cell >> 3; !soft->treecode && tree->group[group].level > 2;) {
    const int32_t parent = tree->group[group].parent;
    float cost = 0;
    if (!fs_passes_over_ring(soft, task, group, fs_allowance(soft, spent + *bias, cells), &cost)) {
      *cover = fs_cover_of(soft, parent);
      return true;
    }
    *bias += cost;
    group = parent >> 3;
  }
  return false;
}

#endif
