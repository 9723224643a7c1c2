#include "soft/mesh/sizes.h"

/* The meshes' multiply-adds that take as long as a task's pair. */
enum { PRODUCTS_IN_A_PAIR = 40 };

/* A level's laws cost as much as so many of its rows. */
enum { ROWS_IN_LAWS = 10 };

/* A GPU sums about this many pairs while it starts the meshes' kernels. */
#define PAIRS_IN_LAUNCHES 2e7

/* A turn takes so many even if they do not fit, since each goes over all particles. */
enum { FEW_SPECIES = 4 };

/* How much finer than for one sign's gradient the meshes must be. */
enum { HARDER_BY_SIGNS = 8, HARDER_BY_DIPOLES = 2, HARDER_BY_HESSIANS = 16, HARDER_BY_LAYERS = 20 };

/* Only time depends on these fits, since the meshes are checked. `sides` is the law's width in a cell's.
 * Beside the pole of 1 / r each node gains as many digits, and so it does in the smooth core. */
static double nodes_for_plummers_law(double digits, double sides, bool touching) {
  const double for_pole = 1.6 * (digits - log10(3 + 1 / (sides * sides))) - 0.1;
  return touching ? fmax(for_pole, 0.3 + 1.4 * digits / asinh(2 * sides)) : for_pole;
}

/* The same holds for a law that ends, until its seams leave only a power of the spacing. Where it barely
 * reaches, it is small but steep. */
static double nodes_for_law_that_ends(double digits, double sides, bool touching, bool mixed_signs) {
  /* Fine meshes pay only among many particles, whose errors at the seams cancel while terms of one sign add
   * up. */
  const double for_seams = pow(10, mixed_signs ? digits / 6 : fmin(digits / 6, 0.22 + digits / 7.5));
  const double for_edge = 2.2 * digits - 2.1 + 5 * log10(2 * fmax(1 - 1 / sides, 0));
  const double for_smooth =
      touching ? digits + 1 + 4.5 / sides : (sides < 2 ? for_edge : digits + 2.3 - 3.5 / sides);
  return fmax(for_smooth, for_seams * fmax(fmin(6.2 / sides, 0.87), touching ? 2 / sides : 0));
}

static bool reaches(const fs_mesh *mesh, const fs_mesh_level *level, double square) {
  return level->touching ||
         (square > 0 && mesh->soft.reach * sqrt(square) > fs_least_gap(&mesh->soft, level->side));
}

static double sides_of(const fs_mesh *mesh, const fs_mesh_level *level, double square) {
  return fs_width(mesh->soft.arrays.softening.kernel) * sqrt(square) / fs_least_gap(&mesh->soft, level->side);
}

static double digits_wanted(const fs_meshes *meshes) {
  const fs_arrays *arrays = &meshes->job.soft.arrays;
  const int harder = (meshes->mixed_signs ? HARDER_BY_SIGNS : 1) *
                     (arrays->dipole[0] ? HARDER_BY_DIPOLES : 1) *
                     (arrays->hessians ? HARDER_BY_HESSIANS : 1);
  return log10(harder / meshes->tolerance);
}

/* They depend on no layer's own species, since two layers must err alike. */
static int first_nodes(const fs_meshes *meshes, const fs_mesh_level *level, double digits) {
  const fs_mesh *mesh = &meshes->job;
  const fs_knots *knots = &meshes->knots;
  double nodes = 1;
  for (const double *square = knots->square; square < knots->square + knots->count; square++) {
    const double sides = sides_of(mesh, level, *square);
    if (reaches(mesh, level, *square))
      nodes = fmax(nodes, mesh->soft.endless
                              ? nodes_for_plummers_law(digits, sides, level->touching)
                              : nodes_for_law_that_ends(digits, sides, level->touching, meshes->mixed_signs));
  }
  return (int)fmin(nodes * fs_series_width(mesh->soft.stray), FS_MESH_NODES);
}

/* Where the density is even, one node more than an odd count leaves the error as it was, and so cannot show
 * it. Among many nodes the error is a power of their spacing, so they grow in proportion. */
static int refined_nodes(int nodes, int refinement, bool endless) {
  for (int i = 0; i < refinement; i++) nodes += FS_MAX((nodes + 2) / 5, endless || nodes % 2 ? 2 : 1);
  return nodes;
}

static int nodes_of(const fs_meshes *meshes, const fs_mesh_level *level, const fs_layer *layer) {
  return refined_nodes(first_nodes(meshes, level, layer->digits), layer->refinement,
                       meshes->job.soft.endless);
}

static int64_t species_of(const fs_meshes *meshes, const fs_layer *layer) {
  return (meshes->knots.count - 1) * layer->parts + 1;
}

/* Of one row. */
static double cost_of_layer(const fs_meshes *meshes, const fs_mesh_level *level, const fs_layer *layer) {
  const fs_knots *knots = &meshes->knots;
  const int nodes = nodes_of(meshes, level, layer);
  double species = reaches(&meshes->job, level, knots->square[knots->count - 1]);
  for (int i = 1; i < knots->count; i++)
    species += (double)layer->parts * reaches(&meshes->job, level, knots->square[i]);
  const double for_a_wave = FS_REAL * (FS_NEIGHBOURS * 24.0 + 60 + 40 * nodes); /* products and transforms */
  return species * nodes * fs_square(fs_waves_for(nodes)) * for_a_wave / PRODUCTS_IN_A_PAIR;
}

static double spread_between(const fs_knots *knots, int shorter, int longer) {
  return 1 - sqrt(knots->square[shorter] / knots->square[longer]);
}

/* Relative, of so many parts between the knots. A pair within one part errs in proportion to its width. With
 * one sign such errors add up, and with both they do not, but nor do the terms. Under a law that ends, they
 * are measured to add up over all the decades of length. */
static double error_of_parts(const fs_meshes *meshes, int64_t parts) {
  const fs_knots *knots = &meshes->knots;
  const double whole = spread_between(knots, 0, knots->count - 1),
               species = (double)(parts * (knots->count - 1));
  if (meshes->mixed_signs) return 0.4 * whole / (species * sqrt(species));
  double summed = 0;
  for (int i = 1; i < knots->count; i++) summed += spread_between(knots, i - 1, i);
  return fs_square(0.3 * (meshes->job.soft.endless ? whole : summed) / species);
}

static int stack_layers(const fs_meshes *meshes, int refinement, int64_t few, int64_t many,
                        fs_layer layer[]) {
  const double digits = digits_wanted(meshes);
  if (few == many) {
    layer[0] = (fs_layer){refinement, meshes->job.has_all_lengths ? 1 : many << refinement, digits, 1};
    return 1;
  }
  const double coarse = digits + log10(HARDER_BY_LAYERS * error_of_parts(meshes, few));
  layer[0] = (fs_layer){refinement, few, digits, 1};
  layer[1] = (fs_layer){refinement, many << refinement, coarse, 1};
  layer[2] = (fs_layer){refinement, few, coarse, -1};
  return FS_MOST_LAYERS;
}

int fs_choose_layers(const fs_meshes *meshes, int refinement, fs_layer layer[FS_MOST_LAYERS]) {
  const fs_mesh *mesh = &meshes->job;
  if (mesh->has_all_lengths) return stack_layers(meshes, refinement, 1, 1, layer);
  int64_t many = 1;
  while (error_of_parts(meshes, many) > meshes->tolerance) many += 1 + many / 8;
  int64_t best = many;
  double least = INFINITY;
  for (int64_t few = many; few > 0; few /= 2) {
    double cost = 0;
    for (int i = stack_layers(meshes, 1, few, many, layer); i-- > 0;)
      for (const fs_mesh_level *level = mesh->level; level < mesh->level + mesh->levels; level++)
        cost += cost_of_layer(meshes, level, &layer[i]);
    if (cost < least) least = cost, best = few;
  }
  return stack_layers(meshes, refinement, best, many, layer);
}

static double square_of_species(const fs_knots *knots, int64_t parts, int64_t species) {
  const double *knot = &knots->square[species / parts], beyond = (double)(species % parts) / (double)parts;
  return beyond > 0 ? fs_square((1 - beyond) * sqrt(knot[0]) + beyond * sqrt(knot[1])) : knot[0];
}

static double room_for_series(const fs_mesh *mesh) {
  return 4e8 + 1e3 * FS_MAX(mesh->soft.arrays.tree.sources, mesh->soft.arrays.tree.targets);
}

void fs_size_turn(fs_meshes *meshes, const fs_layer *layer, int64_t first) {
  fs_mesh *mesh = &meshes->job;
  double of_species = 1; /* bytes */
  for (fs_mesh_level *level = mesh->level; level < mesh->level + mesh->levels; level++) {
    level->nodes = FS_MIN(nodes_of(meshes, level, layer), FS_MESH_NODES);
    /* A series also carries its parent's, for which half the side needs fewer terms. */
    const int above = level > mesh->level && level[-1].rows ? level[-1].locals.terms : 0;
    level->locals.terms = FS_MAX(level->nodes, above - above / 4);
    of_species += (double)fs_cube(level->locals.terms) * sizeof(double[2 * FS_REAL]) * level->rows;
  }
  const int64_t left = species_of(meshes, layer) - first;
  const double fitting = fmax(room_for_series(mesh) / of_species, FEW_SPECIES);
  mesh->species = (int)fmin(fitting, (double)FS_MIN(left, FS_MESH_SPECIES));
  mesh->squares = mesh->species + (mesh->species < left);
  for (int i = 0; i < mesh->squares; i++)
    mesh->square[i] = square_of_species(&meshes->knots, layer->parts, first + i);
  for (fs_mesh_level *level = mesh->level; level < mesh->level + mesh->levels; level++) {
    level->first_species = 0;
    while (level->first_species < mesh->species &&
           !reaches(mesh, level, mesh->square[FS_MIN(level->first_species + 1, mesh->squares - 1)]))
      level->first_species++;
  }
}

/* Far within a length the gradient is a small difference of potentials, whose rounding the series magnify. */
static bool can_resolve(const fs_meshes *meshes, const fs_mesh_level *level, int nodes) {
  const double sides = sides_of(&meshes->job, level, fs_square(meshes->job.soft.arrays.softening.shortest));
  return nodes <= FS_MESH_NODES &&
         (!level->touching || DBL_EPSILON * fs_square(nodes * sides) < meshes->tolerance);
}

bool fs_size_meshes(fs_engine *engine, int refinement) {
  fs_meshes *meshes = engine->meshes;
  fs_mesh *mesh = &meshes->job;
  fs_layer layer[FS_MOST_LAYERS];
  const int layers = fs_choose_layers(meshes, refinement, layer);
  bool possible = true;
  for (fs_mesh_level *level = mesh->level; level < mesh->level + mesh->levels; level++) {
    double of_row = 0, of_particle = 0;
    for (int i = 0; i < layers; i++) {
      const int64_t species = species_of(meshes, &layer[i]);
      of_row += cost_of_layer(meshes, level, &layer[i]);
      of_particle += (double)(species - 1) + 4 * (double)fs_cube(nodes_of(meshes, level, &layer[i])) /
                                                 PRODUCTS_IN_A_PAIR *
                                                 (double)fs_ceil_div(species, FS_MESH_SPECIES);
    }
    const bool fits = can_resolve(meshes, level, nodes_of(meshes, level, layer));
    level->row_cost = fits ? (float)of_row : INFINITY, level->law_cost = (float)(ROWS_IN_LAWS * of_row);
    level->particle_cost = (float)of_particle;
    possible &= fits || !level->rows;
  }
  fs_size_turn(meshes, layer, 0);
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
  trial.pieces = 1, trial.species = FS_MIN(trial.species, FEW_SPECIES);
  for (int i = 0; i < mesh->levels; i++) {
    trial.piece[0] = (fs_piece){.level = i, .slices = 1};
    const size_t bytes = mesh->level[i].rows ? fs_lay_out_pieces(&trial, NULL) : 0;
    of_slice = FS_MAX(of_slice, bytes);
  }
  return (double)(of_slice + fs_lay_out_series(&trial, NULL)) / room_for_series(mesh);
}
