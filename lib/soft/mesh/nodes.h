/* Between particles and nodes, by Lagrange's interpolation on the nearest nodes along each axis. */
#ifndef FS_SOFT_NODES_H
#define FS_SOFT_NODES_H

#include "soft/mesh/mesh.h"

enum { FS_TARGETS_IN_PORTION = 32 }; /* targets in a portion */

/* An item is a node of the stencil. */
FS_SHARED void fs_make_basis(const fs_mesh *mesh, int64_t node) {
  const int stencil = mesh->grid.stencil;
  double coefficient[FS_RUN_LENGTH] = {node < stencil ? 1.0 : 0.0};
  for (int other = 0; other < stencil; other++) {
    const double root = other - 0.5 * (stencil - 1);
    for (int power = FS_RUN_LENGTH - 1; power >= 0 && other != node; power--)
      coefficient[power] =
          ((power ? coefficient[power - 1] : 0) - root * coefficient[power]) / (double)(node - other);
  }
  for (int power = 0; power < FS_RUN_LENGTH; power++)
    mesh->basis[(int64_t)power * FS_RUN_LENGTH + node] = coefficient[power];
}

/* A particle's weights along each axis, and their slopes per spacing. */
typedef struct {
  fs_run weight[3], slope[3];
  int64_t first; /* node of its stencil, in a grid */
} fs_stencil;

FS_SHARED void fs_find_stencil(const fs_mesh *mesh, int32_t cell, double *const position[3], int32_t particle,
                               fs_stencil *stencil) {
  const fs_nodes *grid = &mesh->grid;
  const double per_length = 1 / (grid->spacing * mesh->level.side);
  const int spare = grid->nodes - grid->stencil;
  stencil->first = 0;
  FS_UNROLL for (int axis = 0; axis < 3; axis++) {
    const double centred =
        (position[axis][particle] - fs_cell_centre(&mesh->soft.arrays.tree, cell, axis)) * per_length +
        0.5 * spare;
    const int nearest = (int)(centred + 0.5), first = FS_MIN(FS_MAX(nearest, 0), spare);
    fs_run weight = {0}, slope = {0};
    FS_UNROLL for (int64_t power = FS_RUN_LENGTH - 1; power >= 0; power--) {
      slope = slope * (centred - first) + weight;
      weight = weight * (centred - first) + *fs_run_at(mesh->basis + power * FS_RUN_LENGTH);
    }
    stencil->weight[axis] = weight, stencil->slope[axis] = slope;
    stencil->first = stencil->first * (axis == 2 ? grid->pitch : grid->nodes) + first;
  }
}

/* Some particles of one linked cell. They are cut at the multiples of a size: the first portions are those
 * with which the slots' cells begin, and then there is one for each multiple, which may be empty. */
typedef struct {
  int32_t cell, first, end;
  int64_t slot;
} fs_cell_portion;

FS_SHARED int64_t fs_portions(const fs_mesh *mesh, int32_t particles, int32_t size) {
  return 8 * (int64_t)mesh->level.rows + fs_ceil_div(particles, size);
}

FS_SHARED int32_t fs_first_particle(const fs_cell *cell, bool targets) {
  return targets ? cell->first_target : cell->first_source;
}

FS_SHARED fs_cell_portion fs_portion_of(const fs_mesh *mesh, int64_t item, bool targets, int32_t size) {
  const fs_tree *tree = &mesh->soft.arrays.tree;
  const int64_t multiple = item - 8 * (int64_t)mesh->level.rows;
  const fs_cell_portion empty = {0, 0, 0, 0};
  fs_cell_portion portion = {0, (int32_t)(multiple * size), 0, item};
  if (multiple < 0) {
    portion.cell = fs_cell_of_slot(mesh, item);
    portion.first = fs_first_particle(&tree->cell[portion.cell], targets);
  } else {
    for (int level = 0; level < mesh->level.number; level++) {
      if (fs_is_leaf(tree, portion.cell)) return empty;
      portion.cell = 8 * tree->child[portion.cell];
      for (int step = 4; step; step /= 2)
        portion.cell +=
            fs_first_particle(&tree->cell[portion.cell + step], targets) <= portion.first ? step : 0;
    }
    const int32_t row = mesh->row[portion.cell >> 3];
    if (row == FS_NO_ROW || portion.first == fs_first_particle(&tree->cell[portion.cell], targets))
      return empty;
    portion.slot = 8 * (int64_t)row + portion.cell % 8;
  }
  const fs_cell *cell = &tree->cell[portion.cell];
  const int32_t left =
      fs_first_particle(cell, targets) + (targets ? cell->targets : cell->sources) - portion.first;
  portion.end = portion.first + FS_MIN(left, size - portion.first % size);
  return portion;
}

/* An item is a portion of sources, and has grids of its own in `input`. */
FS_SHARED void fs_spread_portion(const fs_mesh *mesh, int64_t item) {
  const fs_arrays *arrays = &mesh->soft.arrays;
  const fs_nodes *grid = &mesh->grid;
  const fs_cell_portion portion = fs_portion_of(mesh, item, false, grid->portion);
  const int64_t size = fs_grid_size(grid), pitch = grid->pitch, plane = grid->nodes * pitch;
  double *grids = mesh->input + item * mesh->species * size;
  for (int64_t i = fs_team_member(FS_WIDE_TEAM); portion.cell && i < mesh->species * size; i += FS_WIDE_TEAM)
    grids[i] = 0;
  for (int32_t source = portion.first; source < portion.end; source++) {
    fs_stencil stencil;
    fs_find_stencil(mesh, portion.cell, arrays->tree.source, source, &stencil);
    double *corner =
        grids + fs_species_of(mesh, fs_source_square(&mesh->soft, source)) * size + stencil.first;
    fs_run share[FS_RUN_LENGTH];
    FS_UNROLL for (int y = 0; y < FS_RUN_LENGTH; y++) share[y] =
        arrays->charge[source] * fs_run_entry(&stencil.weight[1], y) * stencil.weight[2];
    fs_team_meet(FS_WIDE_TEAM);
    for (int x = fs_team_member(FS_WIDE_TEAM) / FS_RUN_TEAM; x < grid->stencil;
         x += FS_WIDE_TEAM / FS_RUN_TEAM) {
      const double weight = fs_run_entry(&stencil.weight[0], x);
      fs_run sum[FS_RUN_LENGTH] = {0}; /* in two loops, so that no load waits for a store */
      FS_UNROLL for (int y = 0; y < FS_RUN_LENGTH; y++) {
        if (y < grid->stencil) sum[y] = *fs_run_at(corner + x * plane + y * pitch) + weight * share[y];
      }
      FS_UNROLL for (int y = 0; y < FS_RUN_LENGTH; y++) {
        if (y < grid->stencil) *fs_run_at(corner + x * plane + y * pitch) = sum[y];
      }
    }
  }
}

/* Adds a cell's later portions to its first. An item is a run of the slots' grids. */
FS_SHARED void fs_merge_portions(const fs_mesh *mesh, int64_t item) {
  const int64_t size = mesh->species * fs_grid_size(&mesh->grid), at = item * FS_RUN_LENGTH;
  const fs_cell cell = mesh->soft.arrays.tree.cell[fs_cell_of_slot(mesh, at / size)];
  const int64_t end = fs_portions(mesh, cell.first_source + cell.sources, mesh->grid.portion);
  fs_run sum = *fs_run_at(mesh->input + at);
  FS_LOAD_AHEAD for (int64_t portion = fs_portions(mesh, cell.first_source + 1, mesh->grid.portion);
                     portion < end; portion++) sum += *fs_run_at(mesh->input + portion * size + at % size);
  *fs_run_at(mesh->input + at) = sum;
}

FS_SHARED fs_result_double fs_interpolate(const fs_mesh *mesh, double *potentials,
                                          const fs_stencil *stencil) {
  const fs_nodes *grid = &mesh->grid;
  const int64_t pitch = grid->pitch, plane = grid->nodes * pitch;
  fs_run value = {0}, by_x = {0}, by_y = {0};
  for (int x = 0; x < grid->stencil; x++) {
    fs_run in_plane = {0}, slope = {0};
    FS_UNROLL for (int y = 0; y < FS_RUN_LENGTH; y++) {
      if (y >= grid->stencil) continue;
      const fs_run row = *fs_run_at(potentials + stencil->first + x * plane + y * pitch);
      in_plane += fs_run_entry(&stencil->weight[1], y) * row;
      slope += fs_run_entry(&stencil->slope[1], y) * row;
    }
    const double weight = fs_run_entry(&stencil->weight[0], x);
    value += weight * in_plane, by_y += weight * slope;
    by_x += fs_run_entry(&stencil->slope[0], x) * in_plane;
  }
  const fs_run by_z = value * stencil->slope[2];
  value *= stencil->weight[2], by_x *= stencil->weight[2], by_y *= stencil->weight[2];
  const double per_length = 1 / (grid->spacing * mesh->level.side);
  const fs_result_double result = {
      {per_length * fs_run_total(&by_x), per_length * fs_run_total(&by_y), per_length * fs_run_total(&by_z)},
      fs_run_total(&value)};
  return result;
}

/* An item is a portion of targets. */
FS_SHARED void fs_gather_portion(const fs_mesh *mesh, int64_t item) {
  const fs_arrays *arrays = &mesh->soft.arrays;
  const fs_cell_portion portion = fs_portion_of(mesh, item, true, FS_TARGETS_IN_PORTION);
  const bool holds_self = mesh->level.touching && !arrays->tree.separate_targets &&
                          fs_linked_group(mesh, portion.cell >> 3, FS_OWN_DIRECTION);
  for (int32_t target = portion.first; target < portion.end; target++) {
    if (!fs_is_taken(arrays, target)) continue;
    const double square = fs_target_square(&mesh->soft, target);
    const int64_t grid = portion.slot * mesh->species + fs_species_of(mesh, square);
    fs_stencil stencil;
    fs_find_stencil(mesh, portion.cell, arrays->tree.target, target, &stencil);
    const fs_result_double found =
        fs_interpolate(mesh, mesh->output + grid * fs_grid_size(&mesh->grid), &stencil);
    if (fs_team_member(FS_RUN_TEAM)) continue;
    fs_result_double *sum = &mesh->result[target].latest;
    /* Every law is 1 / length at no distance. */
    sum->potential += found.potential - (holds_self ? arrays->charge[target] * fs_inverse_sqrt(square) : 0);
    FS_UNROLL for (int axis = 0; axis < 3; axis++) sum->gradient[axis] += found.gradient[axis];
  }
}

#endif
