/* In a folded tree the background is taken out of the multipoles, cell by cell (Warren 2013, "2HOT",
 * arXiv:1310.4502), down to the last level at which the window has no empty cell. A target then lacks only
 * that of the 27 cells around it at that level, and the expansions carry no large terms that cancel. */
#ifndef FS_UNIFORM_H
#define FS_UNIFORM_H

#include "math/harmonics.h"
#include "periodic/fold.h"
#include "sum/backend.h"

/* An item is a cell of the even levels. */
typedef struct {
  fs_arrays arrays;
  fs_even_block window;
  int order;
  const double *of_cube; /* the multipole of a unit charge spread over a cell */
  double density;
} fs_uniform_job;

/* How many levels a cell with sources is below the window; -1 for one that is not in it. */
FS_SHARED int fs_depth_in_window(const fs_uniform_job *job, int32_t cell) {
  const fs_tree *tree = &job->arrays.tree;
  bool inside = tree->cell[cell].sources > 0;
  for (int k = 0; k < 3; k++)
    inside &= fabs(fs_cell_centre(tree, cell, k) - job->window.centre[k]) < job->window.side / 2;
  return inside ? FS_MAX(tree->group[cell >> 3].level - FS_WINDOW_LEVEL, -1) : -1;
}

/* Sum d counts those that are d + 1 levels below. */
FS_SHARED void fs_count_occupied(const fs_uniform_job *job, int64_t cell, fs_tally *tally) {
  const int depth = fs_depth_in_window(job, (int32_t)cell);
  for (int d = 0; d < FS_TALLY_SUMS; d++) tally->sum[d] += depth == d + 1;
}

FS_SHARED void fs_add_uniform(const fs_uniform_job *job, int64_t item) {
  const fs_arrays *arrays = &job->arrays;
  const int32_t cell = (int32_t)item;
  if (fs_depth_in_window(job, cell) < 0) return;
  const double charge = job->density * fs_power(fs_cell_side(&arrays->tree, cell), 3);
  const int64_t first = fs_multipole_start(arrays, cell, job->order);
  for (int n = 0; n <= job->order; n += 2)
    for (int term = fs_term(n, 0); term <= fs_term(n, n); term += 4) {
      if (arrays->single_multipoles)
        ((float *)arrays->multipoles)[first + term] += (float)(charge * job->of_cube[term]);
      else
        ((double *)arrays->multipoles)[first + term] += charge * job->of_cube[term];
    }
}

#endif
