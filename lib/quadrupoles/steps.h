/* The steps for quadrupoles and octupoles on a tree in open space. */
#ifndef FS_QUADRUPOLES_STEPS_H
#define FS_QUADRUPOLES_STEPS_H

#include "quadrupoles/sources.h"
#include "sum/result.h"
#include "sum/steps.h"

enum { FS_HIGHER_TEAM = 32 };

/* Adds order m of a source's multipole to `column`, by degree. `at` and `unit` are in the cell's sides. */
FS_SHARED void fs_add_to_column(const fs_higher_source *source, const double at[3], double unit, int m,
                                int order, fs_complex column[]) {
  const double square = fs_dot(at, at);
  for (int own_order = -3; own_order <= 3; own_order++) {
    const int other = m - own_order, size = other < 0 ? -other : other;
    if (size + 2 > order) continue;
    fs_complex own[2];
    fs_own_multipole(source, own_order, own);
    const fs_complex diagonal = fs_at_signed_order(fs_diagonal_harmonic(size, at, true), other);
    own[0] = fs_times(own[0], diagonal), own[1] = fs_times(own[1], diagonal);
    double previous = 0, current = unit * unit;
    for (int n = size; n + 2 <= order; n++) {
      if (n + 2 >= m) column[n + 2].re += own[0].re * current, column[n + 2].im += own[0].im * current;
      column[n + 3].re += own[1].re * (current * unit), column[n + 3].im += own[1].im * (current * unit);
      const double next = fs_next_harmonic(n, size, at[2], square, current, previous, true);
      previous = current, current = next;
    }
  }
}

typedef struct {
  fs_placed_higher higher;
  fs_arrays arrays;
  int order;
  const int32_t *listed; /* places; null for all */
} fs_higher_on_tree;

/* A team takes one order m of one cell. */
FS_SHARED void fs_expand_higher_leaf(const fs_higher_on_tree *job, int64_t item) {
  const fs_tree *tree = &job->arrays.tree;
  const int lanes = FS_TEAM_OF(FS_HIGHER_TEAM);
  const int32_t leaf = (int32_t)(item / lanes / (job->order + 1)),
                m = (int32_t)(item / lanes % (job->order + 1));
  const fs_cell cell = tree->cell[leaf];
  if (!cell.sources || !fs_is_leaf(tree, leaf)) return;
  const double unit = 1 / fs_cell_side(tree, leaf);
  fs_complex column[FARSUM_MAX_ORDER + 2] = {{0, 0}};
  for (int32_t place = cell.first_source + fs_team_member(lanes); place < cell.first_source + cell.sources;
       place += lanes) {
    double at[3];
    FS_UNROLL for (int k = 0; k < 3; k++) at[k] =
        (tree->source[k][place] - fs_cell_centre(tree, leaf, k)) * unit;
    fs_add_to_column(&job->higher.placed[place], at, unit, m, job->order, column);
  }
  for (int n = m; n <= job->order; n++)
    fs_team_add(lanes, &column[n].re, 1), fs_team_add(lanes, &column[n].im, 1);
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
    fs_add_places(&job->higher, target, at, from.first_source, from.first_source + from.sources, 1);
  }
}

FS_SHARED int32_t fs_particle_of_place(const fs_tree *tree, int32_t place) {
  return tree->separate_targets ? -1 : tree->source_index[place];
}

FS_SHARED bool fs_has_own_result(const fs_arrays *arrays, int32_t leaf, int32_t place) {
  return fs_is_taken(arrays, place) &&
         (!fs_is_merged_pile(&arrays->tree, leaf) || place == arrays->tree.cell[leaf].first_target);
}

/* A team takes a target, since a few listed ones would otherwise keep a GPU waiting. */
FS_SHARED void fs_sum_higher_directly(const fs_higher_on_tree *job, int64_t item) {
  const fs_tree *tree = &job->arrays.tree;
  const int lanes = FS_TEAM_OF(FS_HIGHER_TEAM);
  const int32_t place = job->listed ? job->listed[item / lanes] : (int32_t)(item / lanes);
  if (!fs_has_own_result(&job->arrays, fs_owner_of(tree, place, FS_MAX_LEVELS), place)) return;
  const double at[3] = {tree->target[0][place], tree->target[1][place], tree->target[2][place]};
  fs_higher_target target = fs_begin_higher_target(&job->higher, fs_particle_of_place(tree, place));
  fs_add_places(&job->higher, &target, at, fs_team_member(lanes), tree->sources, lanes);
  fs_team_add(lanes, &target.sum.potential, 1), fs_team_add(lanes, target.sum.gradient, 3);
  fs_team_add(lanes, target.sum.hessian.entry, 6);
  if (!fs_team_member(lanes)) fs_add_to_result(&job->arrays, place, target.sum);
}

/* The pairs that no multipole covers: those of P2P, and of P2L. */
FS_SHARED void fs_sum_higher_on_tree(const fs_higher_on_tree *job, int64_t item) {
  const fs_tree *tree = &job->arrays.tree;
  const fs_placed_higher *higher = &job->higher;
  const int32_t place = (int32_t)item, leaf = fs_owner_of(tree, place, FS_MAX_LEVELS);
  if (!fs_has_own_result(&job->arrays, leaf, place)) return;
  const double at[3] = {tree->target[0][place], tree->target[1][place], tree->target[2][place]};
  fs_higher_target target = fs_begin_higher_target(higher, fs_particle_of_place(tree, place));
  fs_add_listed_cells(job, &tree->p2p, leaf, at, &target);
  for (int32_t cell = leaf; cell > 0; cell = tree->group[cell >> 3].parent)
    fs_add_listed_cells(job, &tree->p2l, cell, at, &target);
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
  STEP(fs_sum_higher_directly, fs_higher_on_tree)                                                            \
  STEP(fs_expand_higher_leaf, fs_higher_on_tree)                                                             \
  STEP(fs_sum_higher_on_tree, fs_higher_on_tree)
FS_DECLARE_STEPS(FS_QUADRUPOLE_STEPS, 1000)

#endif
