#include "soft/mesh/sizes.h"

/* The meshes' multiply-adds that take as long as a task's pair. */
enum { PRODUCTS_IN_A_PAIR = 40 };

/* A level's laws cost as much as so many of its rows. */
enum { ROWS_IN_LAWS = 10 };

/* A GPU sums about this many pairs while it starts the meshes' kernels. */
#define PAIRS_IN_LAUNCHES 2e7

/* In tolerances: a squared length over a squared gap. */
#define NEGLIGIBLE_TAIL 4.0

/* A turn takes so many even if they do not fit, since each goes over all particles. */
enum { FEW_SPECIES = 4 };

/* How much finer than for one sign's gradient the meshes must be. */
enum { HARDER_BY_SIGNS = 8, HARDER_BY_DIPOLES = 2, HARDER_BY_HESSIANS = 16, HARDER_BY_LAYERS = 14 };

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

/* Shorter lengths than this make no difference on a level. What Plummer's law loses by that falls with each
 * refinement, and so is measured. */
static double least_square_on(const fs_meshes *meshes, const fs_mesh_level *level, int refinement) {
  const fs_soft *soft = &meshes->job.soft;
  const double gap = fs_least_gap(soft, level->side);
  if (level->touching) return -1;
  if (!soft->endless) return fs_square(gap / soft->reach);
  return meshes->job.has_all_lengths
             ? 0
             : ldexp(NEGLIGIBLE_TAIL * meshes->tolerance * gap * gap, -2 * refinement);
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

/* From the first species that matters on a level to that of its longest particle. */
typedef struct {
  int64_t first, last;
  bool idle; /* none does */
} species_range;

static int64_t parts_after(const fs_knots *knots, const fs_layer *layer, int knot) {
  return (int64_t)fmax(ceil(layer->species * knots->share[knot] - 0.25), 1) << layer->halvings;
}

/* Their lengths grow by one factor from a knot to the next. */
static double square_in_parts(const double knot[2], int64_t part, int64_t parts) {
  const double beyond = (double)part / (double)parts;
  return part == 0 ? knot[0] : (knot[0] > 0 ? knot[0] * pow(knot[1] / knot[0], beyond) : knot[1] * beyond);
}

static double square_of_species(const fs_knots *knots, const fs_layer *layer, int64_t species) {
  int knot = 0;
  while (species && species >= parts_after(knots, layer, knot)) species -= parts_after(knots, layer, knot++);
  return square_in_parts(&knots->square[knot], species, parts_after(knots, layer, knot));
}

/* How many species are no longer than this. */
static int64_t species_up_to(const fs_knots *knots, const fs_layer *layer, double square) {
  int64_t before = 0, part = 0;
  int knot = 0;
  if (square < knots->square[0]) return 0;
  while (knot + 1 < knots->count && knots->square[knot + 1] <= square)
    before += parts_after(knots, layer, knot++);
  const int64_t parts = knot + 1 < knots->count ? parts_after(knots, layer, knot) : 1;
  for (int64_t left = parts, half; (half = left / 2) > 0; left -= half)
    part += square_in_parts(&knots->square[knot], part + half, parts) <= square ? half : 0;
  return before + part + 1;
}

static species_range range_on(const fs_meshes *meshes, const fs_mesh_level *level, const fs_layer *layer) {
  const fs_knots *knots = &meshes->knots;
  const double least = least_square_on(meshes, level, layer->refinement), most = fs_square(level->longest);
  const int64_t last = species_up_to(knots, layer, nextafter(most, -1));
  return (species_range){FS_MIN(FS_MAX(species_up_to(knots, layer, least) - 1, 0), last), last,
                         most <= least};
}

/* They depend on no layer's own species, since two layers must err alike. */
static int first_nodes(const fs_meshes *meshes, const fs_mesh_level *level, double digits) {
  const fs_mesh *mesh = &meshes->job;
  const fs_knots *knots = &meshes->knots;
  const double least = least_square_on(meshes, level, 0);
  double nodes = 1;
  for (int i = 0; i < knots->count; i++) {
    if (knots->square[i] <= least) continue;
    const double sides = sides_of(mesh, level, knots->square[i]);
    nodes = fmax(nodes, mesh->soft.endless
                            ? nodes_for_plummers_law(digits, sides, level->touching)
                            : nodes_for_law_that_ends(digits, sides, level->touching, meshes->mixed_signs));
    if (knots->square[i] >= fs_square(level->longest)) break;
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

static int64_t species_on(const fs_meshes *meshes, const fs_mesh_level *level, const fs_layer *layer) {
  const species_range range = range_on(meshes, level, layer);
  return range.last - range.first + 1;
}

/* Of one row. */
static double cost_of_layer(const fs_meshes *meshes, const fs_mesh_level *level, const fs_layer *layer) {
  const int nodes = nodes_of(meshes, level, layer);
  const double for_a_wave = FS_REAL * (FS_NEIGHBOURS * 24.0 + 60 + 40 * nodes); /* products and transforms */
  return (double)species_on(meshes, level, layer) * nodes * fs_square(fs_waves_for(nodes)) * for_a_wave /
         PRODUCTS_IN_A_PAIR;
}

/* Relative, of so many species. Beside the curvature of the law, a pair within one part errs in proportion to
 * its width, and such pairs are the more the less the lengths scatter. With one sign their errors add up.
 * With both they do not, but nor do the terms. */
static double error_of_species(const fs_meshes *meshes, double species) {
  const double part = meshes->knots.width / species, within = part / (part + meshes->knots.scatter);
  const double of_one_sign = 0.25 * part * (part + within);
  return meshes->mixed_signs ? of_one_sign + 0.1 * part * sqrt(within) : of_one_sign;
}

double fs_species_wanted(const fs_meshes *meshes, double error) {
  double species = 1;
  while (error_of_species(meshes, species) > error) species *= 1.1;
  return species;
}

static int stack_layers(const fs_meshes *meshes, fs_refinement refinement, double few, double many,
                        fs_layer layer[]) {
  const double digits = digits_wanted(meshes);
  const int fine = refinement.of[FS_FINE_STRATUM], coarse = refinement.of[FS_COARSE_STRATUM];
  int count = 0;
  if (fine != FS_LEFT_OUT)
    layer[count++] = (fs_layer){fine, few, few < many || meshes->job.has_all_lengths ? 0 : fine, digits, 1};
  if (few == many || coarse == FS_LEFT_OUT) return count;
  const double fewer_digits = digits + log10(HARDER_BY_LAYERS * error_of_species(meshes, few));
  layer[count++] = (fs_layer){coarse, many, coarse, fewer_digits, 1};
  layer[count++] = (fs_layer){coarse, few, 0, fewer_digits, -1};
  return count;
}

int fs_list_layers(const fs_meshes *meshes, fs_refinement refinement, fs_layer layer[FS_MOST_LAYERS]) {
  return stack_layers(meshes, refinement, meshes->few_species, meshes->many_species, layer);
}

void fs_choose_layers(fs_meshes *meshes) {
  const fs_mesh *mesh = &meshes->job;
  const double many = mesh->has_all_lengths ? 1 : fs_species_wanted(meshes, meshes->tolerance);
  double least = INFINITY;
  meshes->few_species = meshes->many_species = many;
  for (int halvings = 0; many > 1 && halvings <= ilogb(many); halvings++) {
    fs_layer layer[FS_MOST_LAYERS];
    double cost = 0;
    for (int i = stack_layers(meshes, (fs_refinement){{1, 1}}, ldexp(many, -halvings), many, layer); i-- > 0;)
      for (const fs_mesh_level *level = mesh->level; level < mesh->level + mesh->levels; level++)
        cost += level->rows ? cost_of_layer(meshes, level, &layer[i]) * (ROWS_IN_LAWS + level->rows) : 0;
    if (cost < least) least = cost, meshes->few_species = ldexp(many, -halvings);
  }
  meshes->job.strata = meshes->few_species < many ? FS_STRATA : 1;
}

static double room_for_series(const fs_mesh *mesh) {
  return 4e8 + 1e3 * FS_MAX(mesh->soft.arrays.tree.sources, mesh->soft.arrays.tree.targets);
}

/* Gives the levels their part of the job's species, which start at `first`. Returns the series' bytes. */
static double share_turn(fs_mesh *mesh, const species_range range[], int64_t first) {
  const int64_t last = first + mesh->species - 1;
  double bytes = 0;
  for (fs_mesh_level *level = mesh->level; level < mesh->level + mesh->levels; level++, range++) {
    level->first_species = (int)(FS_MIN(FS_MAX(range->first, first), last) - first);
    level->species = (int)(FS_MIN(FS_MAX(range->last, first), last) - first) + 1 - level->first_species;
    level->squares = level->species + (range->last > last);
    level->idle = range->idle || range->first > last || range->last < first;
    bytes +=
        (double)fs_cube(level->locals.terms) * sizeof(double[2 * FS_REAL]) * level->rows * level->species;
  }
  return bytes;
}

void fs_size_turn(fs_meshes *meshes, const fs_layer *layer, int64_t done) {
  fs_mesh *mesh = &meshes->job;
  species_range range[FS_MESH_LEVELS];
  int64_t first = INT64_MAX, last = 0;
  for (int i = 0; i < mesh->levels; i++) {
    fs_mesh_level *level = &mesh->level[i];
    level->nodes = FS_MIN(nodes_of(meshes, level, layer), FS_MESH_NODES);
    /* A series also carries its parent's, for which half the side needs fewer terms. */
    const int above = i && level[-1].rows ? level[-1].locals.terms : 0;
    level->locals.terms = FS_MAX(level->nodes, above - above / 4);
    range[i] = range_on(meshes, level, layer);
    if (level->rows) first = FS_MIN(first, range[i].first), last = FS_MAX(last, range[i].last);
  }
  first = FS_MIN(first, last) + done;
  mesh->species = (int)FS_MIN(last + 1 - first, FS_MESH_SPECIES);
  while (share_turn(mesh, range, first) > room_for_series(mesh) && mesh->species > FEW_SPECIES)
    mesh->species--;
  mesh->squares = mesh->species + (first + mesh->species <= last);
  for (int i = 0; i < mesh->squares; i++)
    mesh->square[i] = square_of_species(&meshes->knots, layer, first + i);
}

/* Far within a length the gradient is a small difference of potentials, whose rounding the series magnify. */
static bool can_resolve(const fs_meshes *meshes, const fs_mesh_level *level, const fs_layer *layer) {
  const int nodes = nodes_of(meshes, level, layer);
  const double sides = sides_of(&meshes->job, level, fs_square(meshes->job.soft.arrays.softening.shortest));
  return nodes <= FS_MESH_NODES &&
         meshes->knots.sparse_below <= fmax(least_square_on(meshes, level, layer->refinement), 0) &&
         (!level->touching || DBL_EPSILON * fs_square(nodes * sides) < meshes->tolerance);
}

bool fs_size_meshes(fs_engine *engine, fs_refinement refinement) {
  fs_meshes *meshes = engine->meshes;
  fs_mesh *mesh = &meshes->job;
  fs_layer layer[FS_MOST_LAYERS] = {{0}};
  const int layers = fs_list_layers(meshes, refinement, layer);
  bool possible = true;
  for (fs_mesh_level *level = mesh->level; level < mesh->level + mesh->levels; level++) {
    double of_row = 0, of_particle = 0;
    for (int i = 0; i < layers; i++) {
      const int64_t species = species_on(meshes, level, &layer[i]);
      of_row += cost_of_layer(meshes, level, &layer[i]);
      of_particle += (double)(species - 1) + 4 * (double)fs_cube(nodes_of(meshes, level, &layer[i])) /
                                                 PRODUCTS_IN_A_PAIR *
                                                 (double)fs_ceil_div(species, FS_MESH_SPECIES);
    }
    const bool fits = can_resolve(meshes, level, layer);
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
  mesh->most_terms = fs_most_nodes(mesh), mesh->portion_room = 0;
  for (fs_mesh_level *level = mesh->level; level < mesh->level + mesh->levels; level++) {
    const int64_t of_cell = level->rows ? fs_cube(level->locals.terms) * level->species : 0;
    level->moments = (fs_series){take_doubles(&layout, of_cell * FS_REAL * level->rows), level->locals.terms};
    level->locals.at = take_doubles(&layout, of_cell * FS_REAL * level->rows);
    mesh->portion_room = FS_MAX(mesh->portion_room, of_cell);
  }
  mesh->later_portions = take_doubles(&layout, mesh->portion_room * fs_later_portions(mesh));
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
    trial.level[i].species = FS_MIN(trial.level[i].species, FEW_SPECIES);
    trial.piece[0] = (fs_piece){.level = i, .slices = 1};
    const size_t bytes = mesh->level[i].rows ? fs_lay_out_pieces(&trial, NULL) : 0;
    of_slice = FS_MAX(of_slice, bytes);
  }
  return (double)(of_slice + fs_lay_out_series(&trial, NULL)) / room_for_series(mesh);
}
