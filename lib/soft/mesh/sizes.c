#include "soft/mesh/sizes.h"

/* The meshes' multiply-adds that take as long as a task's pair. */
enum { PRODUCTS_IN_A_PAIR = 40 };

/* A level's laws cost as much as so many of its rows. */
enum { ROWS_IN_LAWS = 10 };

/* A GPU sums about this many pairs while it starts the meshes' kernels. */
#define PAIRS_IN_LAUNCHES 2e7

/* How much finer than for one sign's gradient the meshes must be. */
enum { HARDER_BY_SIGNS = 8, HARDER_BY_DIPOLES = 2, HARDER_BY_HESSIANS = 16 };

/* Only time depends on these fits, since the meshes are checked. `sides` is the law's width in a cell's.
 * Beside the pole of 1 / r each node gains as many digits, and so it does in the smooth core. */
static double nodes_for_plummers_law(double digits, double sides, bool touching) {
  const double for_pole = 1.6 * (digits - log10(3 + 1 / (sides * sides))) - 0.1;
  return touching ? fmax(for_pole, 0.3 + 1.4 * digits / asinh(2 * sides)) : for_pole;
}

/* The same holds for a law that ends, until its seams leave only a power of the spacing. Where it barely
 * reaches, it is small but steep. */
static double nodes_for_law_that_ends(double digits, double sides, bool touching) {
  const double for_edge = 2.2 * digits - 2.1 + 5 * log10(2 * fmax(1 - 1 / sides, 0));
  const double for_smooth =
      touching ? digits + 1 + 4.5 / sides : (sides < 2 ? for_edge : digits + 2.3 - 3.5 / sides);
  return fmax(for_smooth, pow(10, digits / 6) * fmax(fmin(7 / sides, 0.97), touching ? 2.15 / sides : 0));
}

static bool reaches(const fs_mesh *mesh, const fs_mesh_level *level, int species) {
  const double length = sqrt(mesh->square[FS_MIN(species, mesh->species - 1)]);
  return level->touching || (length > 0 && mesh->soft.reach * length > level->side);
}

static int first_nodes(const fs_meshes *meshes, const fs_mesh_level *level) {
  const fs_mesh *mesh = &meshes->job;
  const fs_arrays *arrays = &mesh->soft.arrays;
  const int harder = (meshes->mixed_signs ? HARDER_BY_SIGNS : 1) *
                     (arrays->dipole[0] ? HARDER_BY_DIPOLES : 1) *
                     (arrays->hessians ? HARDER_BY_HESSIANS : 1);
  const double digits = log10(harder / meshes->tolerance);
  double nodes = 1;
  for (int species = 0; species < mesh->species; species++) {
    const double sides = fs_width(arrays->softening.kernel) * sqrt(mesh->square[species]) / level->side;
    if (reaches(mesh, level, species))
      nodes = fmax(nodes, (mesh->soft.endless ? nodes_for_plummers_law
                                              : nodes_for_law_that_ends)(digits, sides, level->touching));
  }
  return (int)fmin(nodes, FS_MESH_NODES);
}

/* Where the density is even, one node more than an odd count leaves the error as it was, and so cannot show
 * it. Among many nodes the error is a power of their spacing, so they grow in proportion. */
static int refined_nodes(int nodes, int refinement, bool endless) {
  for (int i = 0; i < refinement; i++) nodes += FS_MAX((nodes + 2) / 5, endless || nodes % 2 ? 2 : 1);
  return nodes;
}

/* Between knots that are not all the lengths, the error falls as the square of the species' spacing. */
static bool choose_species(fs_meshes *meshes, int refinement) {
  const fs_knots *knots = &meshes->knots;
  fs_mesh *mesh = &meshes->job;
  const int intervals = knots->count - 1, most = (FS_MESH_SPECIES - 1) / FS_MAX(intervals, 1);
  double wanted = 1; /* parts of each */
  if (!mesh->has_all_lengths) {
    const double spread = 1 - sqrt(knots->square[0] / knots->square[intervals]);
    wanted = ldexp(ceil(0.3 * spread / sqrt(meshes->tolerance) / intervals), refinement);
  }
  const int parts = (int)fmin(wanted, most);
  mesh->species = intervals * parts + 1;
  for (int i = 0; i < mesh->species; i++) {
    const double *knot = &knots->square[i / parts], beyond = (double)(i % parts) / parts;
    mesh->square[i] = beyond > 0 ? fs_square((1 - beyond) * sqrt(knot[0]) + beyond * sqrt(knot[1])) : knot[0];
  }
  return wanted <= most;
}

static bool size_level(fs_meshes *meshes, fs_mesh_level *level, int refinement) {
  const fs_mesh *mesh = &meshes->job;
  const int nodes = refined_nodes(first_nodes(meshes, level), refinement, mesh->soft.endless);
  level->nodes = FS_MIN(nodes, FS_MESH_NODES);
  level->first_species = 0;
  while (level->first_species < mesh->species && !reaches(mesh, level, level->first_species + 1))
    level->first_species++;

  const double waves = nodes * fs_square(fs_waves_for(nodes));
  const double for_a_wave =
      FS_REAL * (FS_NEIGHBOURS * 24.0 + 60 + 40 * nodes) / PRODUCTS_IN_A_PAIR; /* products and transforms */
  level->row_cost = (float)((mesh->species - level->first_species) * waves * for_a_wave);
  level->law_cost = ROWS_IN_LAWS * level->row_cost;
  level->particle_cost = (float)(4 * (double)fs_cube(nodes) / PRODUCTS_IN_A_PAIR);
  return nodes <= FS_MESH_NODES;
}

bool fs_size_meshes(fs_engine *engine, int refinement) {
  fs_mesh *mesh = &engine->meshes->job;
  const bool enough_species = choose_species(engine->meshes, refinement);
  bool possible = enough_species;
  for (fs_mesh_level *level = mesh->level; level < mesh->level + mesh->levels; level++) {
    const bool fits = size_level(engine->meshes, level, refinement);
    /* A series also carries its parent's, for which half the side needs fewer terms. */
    const int above = level > mesh->level && level[-1].rows ? level[-1].locals.terms : 0;
    level->locals.terms = FS_MAX(level->nodes, above - above / 4);
    if (fits && enough_species) continue;
    level->row_cost = INFINITY;
    possible &= !level->rows;
  }
  return possible;
}

double fs_overhead_of_meshes(const fs_engine *engine) {
  return fs_is_on_device(engine) ? PAIRS_IN_LAUNCHES : 0;
}

double fs_cost_of_meshes(const fs_engine *engine) {
  const fs_mesh *mesh = &engine->meshes->job;
  double of_rows = 0, of_particle = 0;
  for (const fs_mesh_level *level = mesh->level; level < mesh->level + mesh->levels; level++) {
    if (!level->rows) continue;
    of_rows += level->law_cost + (double)level->row_cost * level->rows;
    of_particle = fmax(of_particle, level->particle_cost);
  }
  const fs_arrays *arrays = &mesh->soft.arrays;
  return of_rows + of_particle * ((double)arrays->tree.sources + arrays->rows.count);
}

static double *take_doubles(fs_layout *layout, int64_t count) {
  return fs_take(layout, count * sizeof(double));
}

size_t fs_lay_out_series(fs_mesh *mesh, void *memory) {
  fs_layout layout = {memory, 0};
  for (fs_mesh_level *level = mesh->level; level < mesh->level + mesh->levels; level++) {
    const int64_t numbers = fs_cube(level->locals.terms) * FS_REAL * mesh->species * level->rows;
    level->moments = (fs_series){take_doubles(&layout, numbers), level->locals.terms};
    level->locals.at = take_doubles(&layout, numbers);
  }
  mesh->most_terms = fs_most_nodes(mesh);
  mesh->later_portions = take_doubles(&layout, fs_portion_room(mesh) * fs_later_portions(mesh));
  return layout.used;
}

size_t fs_lay_out_pieces(fs_mesh *mesh, void *memory) {
  fs_layout layout = {memory, 0};
  for (fs_piece *piece = mesh->piece; piece < mesh->piece + mesh->pieces; piece++) {
    const fs_mesh_level *level = &mesh->level[piece->level];
    const int waves = fs_waves_for(level->nodes);
    const int64_t of_row = piece->slices * fs_slice_size(waves);
    piece->values = take_doubles(&layout, fs_cube(waves) * FS_REAL * FS_LAW_ROWS);
    piece->law = take_doubles(&layout, of_row * FS_LAW_ROWS);
    piece->law_room = take_doubles(&layout, 2 * of_row * FS_LAW_ROWS);
    piece->charges = take_doubles(&layout, of_row * level->rows);
    piece->potentials = take_doubles(&layout, of_row * level->rows);
  }
  return layout.used;
}

/* The host's should stay in its cache, and a GPU's should fill it with work. The bits depend on this. */
size_t fs_room_for_pieces(const fs_engine *engine) {
  return fs_is_on_device(engine) ? (size_t)(4e8 + 100.0 * (double)engine->sources) : (size_t)3e7;
}

double fs_crowding_of_meshes(const fs_mesh *mesh) {
  fs_mesh trial = *mesh;
  size_t of_slice = 0;
  trial.pieces = 1;
  for (int i = 0; i < mesh->levels; i++) {
    trial.piece[0] = (fs_piece){.level = i, .slices = 1};
    const size_t bytes = mesh->level[i].rows ? fs_lay_out_pieces(&trial, NULL) : 0;
    of_slice = FS_MAX(of_slice, bytes);
  }
  const fs_tree *tree = &mesh->soft.arrays.tree;
  return (double)(of_slice + fs_lay_out_series(&trial, NULL)) /
         (4e8 + 1e3 * FS_MAX(tree->sources, tree->targets));
}
