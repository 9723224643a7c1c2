/* The steps for quadrupoles and octupoles on a tree in open space. */
#ifndef FS_QUADRUPOLES_STEPS_H
#define FS_QUADRUPOLES_STEPS_H

#include "quadrupoles/sources.h"
#include "sum/result.h"
#include "sum/steps.h"

typedef struct {
  fs_placed_higher higher;
  fs_arrays arrays;
  int order;
  bool direct;           /* the results cover all sources, and not only the near field */
  const int32_t *listed; /* places; null for all */
} fs_higher_on_tree;

enum { FS_LEAF_TEAM = 32 };

/* A team takes one order m of one cell. */
FS_SHARED void fs_expand_higher_leaf(const fs_higher_on_tree *job, int64_t item) {
  const fs_tree *tree = &job->arrays.tree;
  const int lanes = FS_TEAM_OF(FS_LEAF_TEAM);
  const int32_t leaf = (int32_t)(item / lanes / (job->order + 1)),
                m = (int32_t)(item / lanes % (job->order + 1));
  const fs_cell cell = tree->cell[leaf];
  if (!cell.sources || !fs_is_leaf(tree, leaf)) return;
  const double centre[3] = {fs_cell_centre(tree, leaf, 0), fs_cell_centre(tree, leaf, 1),
                            fs_cell_centre(tree, leaf, 2)};
  fs_complex column[FS_COLUMN_ROOM];
  fs_find_column(&job->higher, cell.first_source, cell.first_source + cell.sources, centre,
                 1 / fs_cell_side(tree, leaf), m, job->order, lanes, column);
  double *multipole = (double *)job->arrays.multipoles + fs_multipole_start(&job->arrays, leaf, job->order);
  for (int n = m + fs_team_member(lanes); n <= job->order; n += lanes) {
    const double scale = fs_schmidt_scale(n, m);
    multipole[fs_term(n, m)] += scale * column[n].re;
    if (m) multipole[fs_term(n, -m)] += scale * column[n].im;
  }
}

FS_SHARED void fs_add_listed_cells(const fs_higher_on_tree *job, const fs_list *list, int32_t cell,
                                   const double at[3], fs_higher_target *target) {
  for (int64_t entry = list->offset[cell]; entry < list->offset[cell + 1]; entry++) {
    const fs_cell from = job->arrays.tree.cell[list->source[entry]];
    fs_add_places(&job->higher, target, at, from.first_source, from.first_source + from.sources);
  }
}

/* The pairs that no multipole covers: those of P2P, and of P2L. */
FS_SHARED void fs_sum_higher_on_tree(const fs_higher_on_tree *job, int64_t item) {
  const fs_tree *tree = &job->arrays.tree;
  const fs_placed_higher *higher = &job->higher;
  const int32_t place = job->listed ? job->listed[item] : (int32_t)item;
  if (!fs_is_taken(&job->arrays, place)) return;
  const int32_t leaf = fs_owner_of(tree, place, FS_MAX_LEVELS);
  if (fs_is_merged_pile(tree, leaf) && place != tree->cell[leaf].first_target) return;
  const double at[3] = {tree->target[0][place], tree->target[1][place], tree->target[2][place]};
  fs_higher_target target =
      fs_begin_higher_target(higher, tree->separate_targets ? -1 : tree->source_index[place]);
  if (job->direct) {
    fs_add_places(higher, &target, at, 0, tree->sources);
  } else {
    fs_add_listed_cells(job, &tree->p2p, leaf, at, &target);
    for (int32_t cell = leaf; cell > 0; cell = tree->group[cell >> 3].parent)
      fs_add_listed_cells(job, &tree->p2l, cell, at, &target);
  }
  for (int64_t entry = target.first; entry < target.end; entry++) {
    if (higher->met[entry]) continue;
    const int32_t partner = tree->target_rank[higher->partners.partner[entry]];
    double apart[3];
    FS_UNROLL for (int k = 0; k < 3; k++) apart[k] = at[k] - tree->source[k][partner];
    fs_add_higher_term(&target.sum, &higher->placed[partner], true, apart, higher->partners.scale[entry] - 1);
  }
  fs_add_to_result(&job->arrays, place, target.sum);
}

typedef struct {
  fs_arrays arrays;
  const fs_field *field; /* [row] */
} fs_row_setting;

FS_SHARED void fs_set_row(const fs_row_setting *job, int64_t row) {
  fs_set_result(&job->arrays, job->arrays.rows.place[row], &job->field[row]);
}

#define FS_QUADRUPOLE_STEPS(STEP, TALLY, KERNEL)                                                             \
  STEP(fs_place_higher, fs_placed_higher)                                                                    \
  STEP(fs_set_row, fs_row_setting)                                                                           \
  STEP(fs_expand_higher_leaf, fs_higher_on_tree)                                                             \
  STEP(fs_sum_higher_on_tree, fs_higher_on_tree)
FS_DECLARE_STEPS(FS_QUADRUPOLE_STEPS, 1000)

#endif
