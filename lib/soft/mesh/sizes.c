#include "soft/mesh/sizes.h"

#include "soft/mesh/nodes.h"
#include "soft/mesh/waves.h"

enum { FEWEST_NODES = 3, MOST_NODES = 1000 /* more than ever pay */ };

/* The multiply-adds that take as long as a pair: in the last resort, which does without vectors; under a law
 * that ends; and under Plummer's, whose terms are shorter and mostly in float. */
enum { PRODUCTS_IN_LAST_RESORT = 40, PRODUCTS_IN_A_PAIR = 16, PRODUCTS_IN_PLUMMERS_PAIR = 6 };

/* Only time depends on these fits, since the meshes are checked. `sides` is the law's width in a cell's. */
static double nodes_for_law(const fs_mesh *mesh, const fs_mesh_level *level, double sides, bool mixed_signs) {
  const double tolerance = mesh->soft.tolerance;
  /* Beside the pole of 1 / r, each node gains as many digits. */
  const double for_pole = 2 + 1.3 * log10(fmin(sides * sides, 1) / tolerance);
  /* A smooth core leaves the stencil's power of the spacing. */
  const double for_core = level->touching ? 0.8 * pow(tolerance, -1.0 / (FS_RUN_LENGTH - 1)) : 0;
  /* The seams of a law that ends leave a lower one, whose errors cancel where the terms add up. */
  const double for_seams = (mixed_signs ? 2.2 : (level->touching ? 1.1 : 0.65)) * pow(tolerance, -0.2);
  return fmax(for_pole, (level->touching ? 4 : 0) + (mesh->soft.endless ? for_core : for_seams) / sides);
}

int fs_first_nodes(const fs_mesh *mesh, const fs_mesh_level *level, bool mixed_signs) {
  const double per_length = fs_width(mesh->soft.arrays.softening.kernel) / level->side;
  double nodes = FEWEST_NODES;
  for (int species = 0; species < mesh->species; species++)
    if (level->span[species])
      nodes = fmax(nodes, nodes_for_law(mesh, level, per_length * sqrt(mesh->square[species]), mixed_signs));
  return (int)fmin(nodes, MOST_NODES);
}

fs_nodes fs_grid_of(int first_nodes, int refinement) {
  int nodes = first_nodes;
  for (int i = 0; i < refinement; i++) nodes += (nodes + 3) / 4;
  const int stencil = FS_MIN(nodes, FS_RUN_LENGTH);
  /* Interpolation is best in the middle of a stencil, so the nodes reach beyond the cell: by so many
   * spacings, and no more, since that brings them nearer to the pole of 1 / r. */
  const double margin = fmin(fmax(0.125 * (nodes - 6), 0), 0.5);
  const fs_nodes grid = {.nodes = nodes,
                         .waves = 2 * nodes - 1,
                         .pitch = (int)fs_ceil_div(nodes, FS_RUN_LENGTH) * FS_RUN_LENGTH,
                         .stencil = stencil,
                         .spacing = 1 / (nodes - 1 - 2 * margin),
                         .portion = (int32_t)fmax(fs_power(nodes, 3) / 4, 256)};
  return grid;
}

fs_mesh_costs fs_mesh_costs_of(const fs_mesh *mesh) {
  const fs_nodes *grid = &mesh->grid;
  const double in_a_pair = mesh->soft.endless ? PRODUCTS_IN_PLUMMERS_PAIR : PRODUCTS_IN_A_PAIR;
  const double spectrum = (double)fs_spectrum_size(grid) / in_a_pair;
  const double transform = 4 * grid->nodes * spectrum; /* of one grid, one way */
  double products = 0; /* for a pair of cells, in the mean over a group's neighbours */
  for (int species = 0; species < mesh->species; species++)
    products += (species + 1) * fs_power(fmin(fmax(mesh->level.span[species] - 0.5, 0) / 3, 1), 3);
  return (fs_mesh_costs){.last_resort = PRODUCTS_IN_LAST_RESORT / in_a_pair,
                         .link = 2 * 64 * products * spectrum,
                         .row = 2 * 8 * mesh->species * transform,
                         .particle = 2 * fs_square(grid->stencil) * FS_RUN_LENGTH / in_a_pair,
                         .level = (double)fs_laws(mesh) * (3 * transform + 4 * fs_power(grid->waves, 3))};
}

size_t fs_lay_out_grids(fs_mesh *mesh, void *memory) {
  const fs_nodes *grid = &mesh->grid;
  const size_t turns = (size_t)fs_turns_along(grid) * fs_turns_along(grid) * sizeof(double);
  const size_t spectrum = fs_spectrum_size(grid) * sizeof(double), laws = fs_laws(mesh) * spectrum;
  const size_t spectra = 8 * (size_t)mesh->level.rows * mesh->species * spectrum;
  const size_t portions = fs_portions(mesh, mesh->soft.arrays.tree.sources, grid->portion) * mesh->species *
                          fs_grid_size(grid) * sizeof(double);
  fs_layout layout = {memory, 0};
  mesh->basis = fs_take(&layout, sizeof(double[FS_RUN_LENGTH][FS_RUN_LENGTH]));
  mesh->turn = fs_take(&layout, 2 * turns);
  mesh->to_z = fs_take(&layout, turns);
  mesh->from_z = fs_take(&layout, turns / 2);
  mesh->law = fs_take(&layout, laws);
  mesh->input = fs_take(&layout, FS_MAX(spectra, portions));
  mesh->output = fs_take(&layout, FS_MAX(spectra, laws));
  return layout.used;
}

double fs_room_for_grids(const fs_mesh *mesh) {
  const fs_tree *tree = &mesh->soft.arrays.tree;
  return 4e8 + 500.0 * FS_MAX(tree->sources, tree->targets);
}
