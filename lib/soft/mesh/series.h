/* A cell's Chebyshev series. Its moments are the sums of charge times each polynomial, over the sources of a
 * species and all shorter ones. Its locals are the potential's coefficients. A particle meets only the
 * smallest linked cell around it, its holder, and shifts between levels do the rest. */
#ifndef FS_SOFT_SERIES_H
#define FS_SOFT_SERIES_H

#include "soft/mesh/tables.h"

/* A polynomial and the one before, each with two derivatives, at a double or a run. */
#define FS_POLYNOMIALS(type, name, x)                                                                        \
  const type name##_zero = {0};                                                                              \
  type name[2][3] = {{name##_zero + 1, name##_zero, name##_zero}, {x, name##_zero + 1, name##_zero}}
#define FS_RAISE_DEGREE(type, name, x)                                                                       \
  FS_UNROLL for (int order = 2; order >= 0; order--) {                                                       \
    const type next = 2 * (x) * (name)[0][order] - (name)[1][order];                                         \
    (name)[1][order] = (name)[0][order];                                                                     \
    (name)[0][order] = next;                                                                                 \
    if (order) (name)[0][order] += 2.0 * order * (name)[0][order - (order > 0)];                             \
  }

/* Coordinates that run from -1 to 1 across a cell and its strays. */
typedef struct {
  double centre[3], half_side, per_length;
} fs_series_frame;

FS_SHARED fs_series_frame fs_series_frame_of(const fs_soft *soft, int32_t cell) {
  const fs_tree *tree = &soft->arrays.tree;
  const double half_side = fs_series_width(soft->stray) * fs_cell_side(tree, cell) / 2;
  const fs_series_frame frame = {
      {fs_cell_centre(tree, cell, 0), fs_cell_centre(tree, cell, 1), fs_cell_centre(tree, cell, 2)},
      half_side,
      1 / half_side};
  return frame;
}

FS_SHARED double fs_in_frame(const fs_series_frame *frame, double *const position[3], int32_t particle,
                             int axis) {
  return (position[axis][particle] - frame->centre[axis]) * frame->per_length;
}

FS_SHARED bool fs_is_holder(const fs_mesh *mesh, int32_t cell) {
  return mesh->linked[cell >> 3] && !mesh->linked[FS_MAX(mesh->soft.arrays.tree.child[cell], 0)];
}

/* A particle's holder, or if it has none its leaf. */
FS_SHARED int32_t fs_descend_to_holder(const fs_mesh *mesh, int32_t particle, bool target) {
  const fs_tree *tree = &mesh->soft.arrays.tree;
  int32_t cell = 0;
  while (!fs_is_leaf(tree, cell) && !fs_is_holder(mesh, cell))
    cell = fs_child_owning(tree, cell, particle, target);
  return cell;
}

/* A holder's sources are cut into portions at the multiples of this. */
FS_SHARED int32_t fs_portion_size(const fs_mesh *mesh) {
  return (int32_t)FS_MAX(mesh->portion_room / 4, 512);
}

FS_SHARED int64_t fs_later_portions(const fs_mesh *mesh) {
  return fs_ceil_div(mesh->soft.arrays.tree.sources, fs_portion_size(mesh));
}

/* The holder that goes on at a multiple, or 0. */
FS_SHARED int32_t fs_holder_across(const fs_mesh *mesh, int32_t source) {
  const int32_t cell = fs_descend_to_holder(mesh, source, false);
  return fs_is_holder(mesh, cell) && mesh->soft.arrays.tree.cell[cell].first_source < source ? cell : 0;
}

/* A team sums a tile of so many terms along each axis at a time, from a batch of sources. */
enum { FS_TILE_TERMS = 8, FS_BATCH = 32 };

typedef struct {
  double polynomial[FS_BATCH][3 * FS_TILE_TERMS + (FS_WIDE_TEAM > 1)]; /* an odd stride, for a GPU's banks */
} fs_batch;

/* The terms of a series from `first` on. */
typedef struct {
  int first[3], terms;
} fs_tile_place;

FS_SHARED int fs_tiles_along(int terms) { return (terms + FS_TILE_TERMS - 1) / FS_TILE_TERMS; }

/* The items of spread.h. */
FS_SHARED int64_t fs_portions_tiles(const fs_mesh *mesh) {
  return (8 * (int64_t)mesh->rows + fs_later_portions(mesh)) * fs_cube(fs_tiles_along(mesh->most_terms));
}

/* Sets one of a tile's terms, unless the series ends before it. */
FS_SHARED void fs_put_term(const fs_tile_place *tile, double *series, int stride, int x, int y, int z,
                           double value) {
  const int i = tile->first[0] + x, j = tile->first[1] + y, k = tile->first[2] + z, terms = tile->terms;
  if (i < terms && j < terms && k < terms) series[(int64_t)((i * terms + j) * terms + k) * stride] = value;
}

/* Adds a holder's later portions to its first. An item is a multiple. Those in one holder take runs of its
 * terms in turn. */
FS_SHARED void fs_merge_portions(const fs_mesh *mesh, int64_t item) {
  enum { RUN = 128 };
  const int32_t size = fs_portion_size(mesh), cell = fs_holder_across(mesh, (int32_t)item * size);
  if (!cell) return;
  const fs_cell ranges = mesh->soft.arrays.tree.cell[cell];
  const fs_series moments = fs_series_of_cell(mesh, true, cell, 0);
  const int64_t numbers = fs_cube(moments.terms) * fs_level_of(mesh, cell >> 3)->species,
                first = ranges.first_source / size + 1,
                end = fs_ceil_div(ranges.first_source + ranges.sources, size);
  for (int64_t run = RUN * (item - first); run < numbers; run += RUN * (end - first))
    for (int64_t i = run + fs_team_member(FS_BLOCK_TEAM); i < FS_MIN(run + RUN, numbers);
         i += FS_BLOCK_TEAM) {
      double sum = 0;
      FS_LOAD_AHEAD for (int64_t portion = first; portion < end; portion++) sum +=
          mesh->later_portions[portion * mesh->portion_room + i];
      moments.at[i * FS_REAL] += sum;
    }
}

/* A line along z of the series that a shift gives, from a group's to its parent's or back. */
typedef struct {
  bool up;
  int i, j;
  fs_series from; /* this and the next are at the run's first octant, unless it is the parent's */
  double *shifts;
} fs_shifted_line;

FS_SHARED fs_run *fs_shift_factor(const fs_shifted_line *line, int axis, int to, int from) {
  return fs_run_at(line->shifts +
                   (line->up ? fs_shift_place(axis, to, from) : fs_shift_place(axis, from, to)));
}

/* A parent's polynomial has none of a higher degree in it. These bound the terms that give to one. */
FS_SHARED int fs_first_giver(const fs_shifted_line *line, int to) { return line->up ? 0 : to; }
FS_SHARED int fs_end_of_givers(const fs_shifted_line *line, int to) {
  return line->up ? FS_MIN(to + 1, line->from.terms) : line->from.terms;
}

/* Along x and y, for a tile of the terms along z. */
FS_SHARED void fs_shift_across(const fs_shifted_line *line, int first, fs_run shifted[FS_TILE_TERMS]) {
  const int terms = line->from.terms;
  fs_run sum[FS_TILE_TERMS] = {0};
  for (int a = fs_first_giver(line, line->i); a < fs_end_of_givers(line, line->i); a++) {
    for (int b = fs_first_giver(line, line->j); b < fs_end_of_givers(line, line->j); b++) {
      const fs_run factor = *fs_shift_factor(line, 0, line->i, a) * *fs_shift_factor(line, 1, line->j, b);
      double *from = line->from.at + (int64_t)((a * terms + b) * terms + first) * FS_REAL;
      FS_UNROLL for (int c = 0; c < FS_TILE_TERMS; c++) {
        if (first + c < terms)
          sum[c] += line->up ? factor * *fs_run_at(from + c * FS_REAL) : factor * from[c * FS_REAL];
      }
    }
  }
  FS_UNROLL for (int c = 0; c < FS_TILE_TERMS; c++) shifted[c] = sum[c];
}

/* The level whose series a shift gives. */
FS_SHARED const fs_mesh_level *fs_taker(const fs_mesh *mesh, bool up) {
  return &mesh->level[mesh->shifted - up];
}

FS_SHARED int fs_shifted_terms(const fs_mesh *mesh, bool up) {
  return up ? fs_taker(mesh, up)->moments.terms : fs_taker(mesh, up)->locals.terms;
}

FS_SHARED int64_t fs_shifted_lines(const fs_mesh *mesh, bool up) {
  const int64_t terms = fs_shifted_terms(mesh, up), species = fs_taker(mesh, up)->species;
  return mesh->level[mesh->shifted - 1].rows ? terms * terms * species * mesh->level[mesh->shifted].rows : 0;
}

/* An item is one of [row][species of the taker][term][term]. */
FS_SHARED void fs_shift_series(const fs_mesh *mesh, int64_t item, bool up) {
  const fs_mesh_level *level = &mesh->level[mesh->shifted], *taker = fs_taker(mesh, up);
  const uint32_t terms = (uint32_t)fs_shifted_terms(mesh, up), whole = (uint32_t)item / (terms * terms),
                 at = (uint32_t)item % (terms * terms);
  const int32_t row = (int32_t)whole / taker->species, species = (int32_t)whole % taker->species;
  const int32_t above = mesh->soft.arrays.tree.group[mesh->group[level->first_group + row]].parent;
  if (!mesh->linked[above >> 3]) return;
  const fs_series parent = fs_series_of_cell(mesh, up, above, fs_species_like(level - 1, taker, species));
  for (int octant = fs_team_member(FS_RUN_TEAM); octant < 8; octant += FS_RUN_STRIDE) {
    fs_series children = fs_series_of_row(level, up, row, fs_species_like(level, taker, species));
    children.at += octant;
    const fs_shifted_line line = {up, (int)(at / terms), (int)(at % terms), up ? children : parent,
                                  mesh->tables + octant};
    fs_run across[FS_MESH_NODES];
    for (int first = 0; first < line.from.terms; first += FS_TILE_TERMS)
      fs_shift_across(&line, first, across + first);
    for (int k = 0; k < (int)terms; k++) {
      const int64_t place = (int64_t)(at * terms + k) * FS_REAL;
      fs_run sum = {0};
      for (int c = fs_first_giver(&line, k); c < fs_end_of_givers(&line, k); c++)
        sum += *fs_shift_factor(&line, 2, k, c) * across[c];
      if (!up) {
        *fs_run_at(children.at + place) += sum;
        continue;
      }
      double total = octant < FS_RUN_STRIDE ? 0 : parent.at[place];
      FS_UNROLL for (int lane = 0; lane < FS_RUN_WIDTH; lane++) total += fs_run_lane(&sum, lane);
      fs_team_add(FS_RUN_TEAM, &total, 1);
      if (fs_team_member(FS_RUN_TEAM) == 0) parent.at[place] = total;
    }
  }
}

FS_SHARED void fs_shift_up(const fs_mesh *mesh, int64_t item) { fs_shift_series(mesh, item, true); }
FS_SHARED void fs_shift_down(const fs_mesh *mesh, int64_t item) { fs_shift_series(mesh, item, false); }

/* For this and the next, an item is a row among those of all levels. */
FS_SHARED fs_series fs_locals_of_item(const fs_mesh *mesh, int64_t item, int species) {
  const fs_mesh_level *level = fs_level_of_row(mesh, (int32_t)item);
  return fs_series_of_row(level, false, (int32_t)item - level->first_row, species);
}

FS_SHARED void fs_clear_locals(const fs_mesh *mesh, int64_t item) {
  const fs_series locals = fs_locals_of_item(mesh, item, 0);
  const int64_t numbers = fs_cube(locals.terms) * fs_level_of_row(mesh, (int32_t)item)->species * FS_REAL;
  for (int64_t i = fs_team_member(FS_BLOCK_TEAM); i < numbers; i += FS_BLOCK_TEAM) locals.at[i] = 0;
}

/* Before they go down, each species also takes the potentials of all longer ones. */
FS_SHARED void fs_telescope_locals(const fs_mesh *mesh, int64_t item) {
  for (int species = fs_level_of_row(mesh, (int32_t)item)->species - 2; species >= 0; species--) {
    const fs_series locals = fs_locals_of_item(mesh, item, species);
    const int64_t numbers = fs_cube(locals.terms) * FS_REAL;
    for (int64_t i = (int64_t)fs_team_member(FS_BLOCK_TEAM) * FS_RUN_WIDTH; i < numbers;
         i += FS_BLOCK_TEAM * FS_RUN_WIDTH)
      *fs_run_at(locals.at + i) += *fs_run_at(locals.at + numbers + i);
  }
}

/* A cell's locals at a run of points, in its frame. */
FS_SHARED void fs_sum_locals(fs_series series, bool hessian, const fs_run at[3], fs_run sum[FS_SUMS]) {
  const int orders = 2 + hessian, terms = series.terms;
  const double *locals = series.at;
  fs_run along_z[FS_MESH_NODES][3], total[3][3][3] = {{{FS_NO_RUN}}}; /* by the derivatives along each axis */
  FS_POLYNOMIALS(fs_run, z, at[2]);
  for (int k = 0; k < terms; k++) {
    FS_UNROLL for (int c = 0; c < orders; c++) along_z[k][c] = z[0][c];
    FS_RAISE_DEGREE(fs_run, z, at[2])
  }
  FS_POLYNOMIALS(fs_run, x, at[0]);
  for (int i = 0; i < terms; i++) {
    fs_run plane[3][3] = {{FS_NO_RUN}};
    FS_POLYNOMIALS(fs_run, y, at[1]);
    for (int j = 0; j < terms; j++, locals += terms * FS_REAL) {
      fs_run line[3] = {0};
      for (int k = 0; k < terms; k++) {
        const double coefficient = locals[k * FS_REAL];
        FS_UNROLL for (int c = 0; c < orders; c++) line[c] += coefficient * along_z[k][c];
      }
      FS_UNROLL for (int b = 0; b < orders; b++) {
        FS_UNROLL for (int c = 0; b + c < orders; c++) plane[b][c] += y[0][b] * line[c];
      }
      FS_RAISE_DEGREE(fs_run, y, at[1])
    }
    FS_UNROLL for (int n = 0; n < 27; n++) {
      const int a = n / 9, b = n / 3 % 3, c = n % 3;
      if (a + b + c < orders) total[a][b][c] += x[0][a] * plane[b][c];
    }
    FS_RAISE_DEGREE(fs_run, x, at[0])
  }
  const fs_run in_order[FS_SUMS] = {total[1][0][0], total[0][1][0], total[0][0][1], total[0][0][0],
                                    total[2][0][0], total[0][2][0], total[0][0][2], total[1][1][0],
                                    total[1][0][1], total[0][1][1]};
  FS_UNROLL for (int k = 0; k < FS_SUMS; k++) sum[k] = in_order[k];
}

/* A share of one lane of those sums, in the tree's units. */
FS_SHARED fs_field fs_field_in_lane(const fs_run sum[FS_SUMS], int lane, const fs_series_frame *frame,
                                    double share) {
  double own[FS_SUMS];
  FS_UNROLL for (int k = 0; k < FS_SUMS; k++) own[k] = fs_run_lane(&sum[k], lane);
  return fs_scale_field(fs_field_of(own, frame->per_length), share * frame->half_side);
}

#endif
