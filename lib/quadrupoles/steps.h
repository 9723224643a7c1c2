/* The steps for quadrupoles and octupoles on a tree in open space. */
#ifndef FS_QUADRUPOLES_STEPS_H
#define FS_QUADRUPOLES_STEPS_H

#include "quadrupoles/near.h"
#include "sum/steps.h"

enum { FS_HIGHER_TEAM = 8 };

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
  KERNEL(fs_sum_higher, fs_higher_on_tree)
FS_DECLARE_STEPS(FS_QUADRUPOLE_STEPS, 1000)

#endif
