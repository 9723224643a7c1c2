#include "periodic/images.h"

#include <string.h>

#include "periodic/steps.h"
#include "ranks/ranks.h"

#define FURTHEST_IN_CELLS 1e9
/* Doubles for ghosts, proxies and moments, from which a tiling is refused: these, and more for each particle.
 */
#define MOST_IMAGES 1e8
enum { MOST_IMAGES_EACH = 1000, LEAST_PORTION = 256 };

fs_view fs_view_of_columns(const fs_engine *engine, double *const column[], int components, int64_t first,
                           int64_t count) {
  fs_view view = {.stride = sizeof(double),
                  .count = column[0] ? count : 0,
                  .components = components,
                  .on_device = fs_is_on_device(engine)};
  for (int k = 0; view.count && k < components; k++) view.component[k] = (char *)(column[k] + first);
  return view;
}

farsum_status fs_survey_cell(fs_images *images, const fs_engine *engine, const fs_lattice *lattice,
                             fs_points *points, fs_window *window, int64_t *first_bad) {
  const int64_t count = fs_point_count(points);
  fs_tally found;
  FS_TRY(fs_bring(engine, &points->sources, &images->staged[0]));
  FS_TRY(fs_bring(engine, &points->targets, &images->staged[1]));
  FS_TRY(FS_RUN_TALLY(engine, fs_survey_in_cell, (&(fs_cell_survey){*points, *lattice}), count, &found));
  *first_bad = fs_first_bad(&found);
  if (*first_bad != FS_NO_INDEX) return FARSUM_OK;
  for (int k = 0; k < 3; k++) {
    const double unit = k < lattice->periodic ? 1 : fs_length(lattice->edge[0]);
    if (fmax(-found.least[k], found.most[k]) > FURTHEST_IN_CELLS * unit)
      return fs_fail(&engine->context->error, FARSUM_ERROR_RANGE,
                     "%s: a position is more than %g cells from the origin",
                     points->separate_targets ? "sources and targets" : "sources", FURTHEST_IN_CELLS);
  }
  FS_TRY(fs_tally_over(engine->context->ranks, &found));
  *window = fs_choose_window(lattice, found.least, found.most);
  return FARSUM_OK;
}

static size_t lay_out_wrapped(fs_images *images, bool lengths) {
  fs_slots *slots = &images->slots;
  const size_t particles = slots->particles, points = particles + images->targets;
  fs_layout layout = {images->wrapped.data, 0};
  for (int k = 0; k < 3; k++) slots->wrapped[k] = fs_take(&layout, points * sizeof(double));
  for (int k = 0; k < 3; k++) slots->wrapped_low[k] = fs_take(&layout, points * sizeof(double));
  slots->wrapped_length = lengths ? fs_take(&layout, points * sizeof(double)) : NULL;
  slots->box = fs_take(&layout, particles * sizeof(int32_t));
  slots->order = fs_take(&layout, particles * sizeof(int32_t));
  slots->rank = fs_take(&layout, particles * sizeof(int32_t));
  return layout.used;
}

farsum_status fs_wrap_points(fs_images *images, const fs_engine *engine, const fs_window *window,
                             const fs_points *points, const fs_view lengths[2], double common_length) {
  images->slots = (fs_slots){
      .window = *window, .particles = (int32_t)points->sources.count, .common_length = common_length};
  images->separate_targets = points->separate_targets;
  images->targets = (int32_t)(fs_point_count(points) - points->sources.count);
  FS_TRY(fs_reserve(fs_arena_of(engine), &images->wrapped, lay_out_wrapped(images, lengths != NULL)));
  (void)lay_out_wrapped(images, lengths != NULL);
  fs_wrapping job = {.slots = images->slots, .points = *points};
  for (int k = 0; lengths && k < 2; k++) {
    job.lengths[k] = lengths[k];
    FS_TRY(fs_bring(engine, &job.lengths[k], &images->staged[2 + k]));
  }
  return FS_RUN_STEP(engine, fs_wrap_point, &job, fs_point_count(points));
}

fs_position fs_centre_of_images(const fs_images *images) {
  const double *corner = images->slots.window.corner;
  fs_position centre = {{corner[0], corner[1], corner[2]}};
  fs_move(&images->distant.supercell, (fs_fraction){{0.5, 0.5, 0.5}}, centre.along);
  return centre;
}

/* A portion's moments take no more memory than its particles, and a box has few to gather. */
static int32_t portion_size(const fs_slots *slots) {
  return FS_MAX(FS_MAX(LEAST_PORTION, fs_product(slots->tiling.nodes[0]) / 2), slots->particles / 1024);
}

/* The starts of the boxes come first, and are the one table that goes the other way. */
static size_t lay_out_tables(const fs_slots *slots, void *base, int32_t **box_start,
                             fs_image_tables *tables) {
  const fs_tiling *tiling = &slots->tiling;
  const size_t boxes = fs_product(tiling->boxes);
  fs_layout layout = {base, 0};
  *box_start = fs_take(&layout, (boxes + 1) * sizeof(int32_t));
  tables->block_start = fs_take(&layout, fs_product(tiling->span) * sizeof(int32_t));
  tables->first_portion = fs_take(&layout, (boxes + 1) * sizeof(int32_t));
  tables->portion = fs_take(&layout, (boxes + slots->particles / portion_size(slots)) * sizeof(fs_portion));
  tables->patch = fs_take(&layout, fs_most_patches(&slots->window.lattice, tiling) * sizeof(fs_patch));
  for (int k = 0; k < 3; k++) {
    const size_t parts = fs_table_part(tiling, tiling->levels - 1, k) + 1,
                 most = tiling->nodes[tiling->levels - 1][k];
    tables->node[k] = fs_take(&layout, parts * FS_MOST_NODES * sizeof(double));
    tables->to_nodes[k] = fs_take(&layout, parts * most * most * sizeof(double));
    tables->to_parent[k] = fs_take(&layout, parts * most * most * sizeof(double));
  }
  tables->sphere = fs_take(&layout, 3 * sizeof(double) * fs_sphere_count(tiling->degree));
  return layout.used;
}

static int32_t list_portions(const fs_slots *slots, const int32_t box_start[],
                             const fs_image_tables *tables) {
  const int32_t boxes = fs_product(slots->tiling.grid), size = portion_size(slots);
  int32_t count = 0;
  for (int32_t box = 0; box < boxes; box++) {
    tables->first_portion[box] = count;
    const int32_t end = slots->tiling.folded ? slots->particles : box_start[box + 1];
    for (int32_t first = box_start[box]; first < end; first += size)
      tables->portion[count++] = (fs_portion){box, first, FS_MIN(size, end - first)};
  }
  return tables->first_portion[boxes] = count;
}

/* Returns the slot after the last ghost's. */
static int64_t list_ghosts(const fs_slots *slots, const int32_t box_start[], int32_t block_start[]) {
  const fs_tiling *tiling = &slots->tiling;
  int64_t slot = slots->particles;
  for (int32_t number = 0; number < fs_product(tiling->span); number++) {
    int32_t at[3];
    bool in_window = true;
    fs_find_in(tiling->span, number, at);
    for (int k = 0; k < 3; k++) at[k] += tiling->low[k], in_window &= at[k] >= 0 && at[k] < tiling->boxes[k];
    const int32_t box = fs_repeated_box(tiling->boxes, at);
    block_start[number] = (int32_t)FS_MIN(slot, INT32_MAX);
    slot += in_window ? 0 : box_start[box + 1] - box_start[box];
  }
  return slot;
}

static void mark_occupied(const fs_tiling *tiling, const int32_t box_start[], bool occupied[]) {
  memset(occupied, 0, fs_boxes_below(tiling, tiling->levels));
  for (int level = 0; level < tiling->levels; level++) {
    const int32_t distinct[3] = {fs_distinct_boxes(tiling, level, 0), fs_distinct_boxes(tiling, level, 1),
                                 fs_distinct_boxes(tiling, level, 2)};
    for (int32_t box = 0; box < fs_product(tiling->boxes); box++) {
      int32_t at[3];
      fs_find_in(tiling->boxes, box, at);
      for (int k = 0; k < 3; k++) at[k] >>= level;
      occupied[fs_number_in(distinct, at)] |= box_start[box] < box_start[box + 1];
    }
    occupied += fs_product(distinct);
  }
}

static void fill_matrices(const fs_images *images, const fs_image_tables *tables) {
  const fs_tiling *tiling = &images->slots.tiling;
  const fs_position centre = fs_centre_of_images(images);
  for (int k = 0; k < 3; k++)
    for (int level = 0; level < tiling->levels; level++) {
      const int count = tiling->nodes[level][k];
      double weight[FS_MOST_NODES];
      if (level && count == tiling->nodes[level - 1][k]) continue;
      fs_gauss_nodes(count, tables->node[k] + (ptrdiff_t)fs_table_part(tiling, level, k) * FS_MOST_NODES,
                     weight);
      fs_moments_to_nodes(count, tables->to_nodes[k] + fs_matrix_start(tiling, level, k));
      fs_moments_to_parent(count, tables->to_parent[k] + fs_matrix_start(tiling, level, k));
    }
  fs_sphere_positions(&images->distant, tables->sphere);
  for (int32_t i = 0; i < 3 * fs_sphere_count(tiling->degree); i++) tables->sphere[i] += centre.along[i % 3];
}

/* Returns the slot after the last proxy's. */
static int64_t list_proxies(fs_slots *slots, int64_t slot, const bool occupied[], fs_patch patch[]) {
  const fs_tiling *tiling = &slots->tiling;
  for (int32_t level = 0, patches = 0; level < tiling->levels; level++) {
    slots->shell[level] =
        (fs_shell_start){(int32_t)FS_MIN(slot, INT32_MAX), patches, fs_nodes_below(tiling, level)};
    const int32_t listed = fs_list_patches(&slots->window.lattice, tiling, level, occupied, patch + patches);
    patches += listed, slot += (int64_t)listed * fs_product(tiling->nodes[level]);
  }
  return slot;
}

/* In three dimensions even an empty box may hold some background. */
static farsum_status count_slots(fs_images *images, fs_context *context, const int32_t box_start[],
                                 const fs_image_tables *tables, bool occupied[]) {
  fs_slots *slots = &images->slots;
  const fs_tiling *tiling = &slots->tiling;
  const bool sparse = slots->window.lattice.periodic < 3;
  fs_error *error = &context->error;
  if (sparse) {
    mark_occupied(tiling, box_start, occupied);
    FS_TRY(fs_any_over(context->ranks, occupied, fs_boxes_below(tiling, tiling->levels)));
  }
  const int64_t first_proxy = list_ghosts(slots, box_start, tables->block_start);
  const int64_t first_on_sphere = list_proxies(slots, first_proxy, sparse ? occupied : NULL, tables->patch);
  const int64_t count = first_on_sphere + fs_sphere_count(tiling->degree);
  if (count > FARSUM_MAX_COUNT)
    return fs_fail(error, FARSUM_ERROR_COUNT, "cell: with its images there are %lld sources; the limit is %d",
                   (long long)count, FARSUM_MAX_COUNT);
  if ((double)(count + fs_nodes_below(tiling, tiling->levels)) >
      MOST_IMAGES + MOST_IMAGES_EACH * (double)slots->particles)
    return fs_fail(error, FARSUM_ERROR_CELL,
                   "cell: too long or too flat for this tolerance, as it needs over %g images", MOST_IMAGES);
  slots->first_proxy = (int32_t)first_proxy, slots->first_on_sphere = (int32_t)first_on_sphere,
  slots->count = (int32_t)count;
  images->portions = list_portions(slots, box_start, tables);
  return FARSUM_OK;
}

static farsum_status make_tables(fs_images *images, const fs_engine *engine) {
  fs_slots *slots = &images->slots;
  const fs_tiling *tiling = &slots->tiling;
  fs_arena *host = &engine->context->host;
  fs_image_tables tables;
  int32_t *box_start = NULL;
  const size_t bytes = lay_out_tables(slots, NULL, &box_start, &tables);
  FS_TRY(fs_reserve(host, &images->host_tables, bytes + fs_boxes_below(tiling, tiling->levels)));
  FS_TRY(fs_reserve(fs_arena_of(engine), &images->table_copy, bytes));
  (void)lay_out_tables(slots, images->host_tables.data, &box_start, &tables);
  (void)lay_out_tables(slots, images->table_copy.data, &slots->box_start, &images->tables);
  slots->block_start = images->tables.block_start, slots->patch = images->tables.patch,
  slots->sphere = images->tables.sphere;
  memcpy(slots->node, images->tables.node, sizeof slots->node);

  const int32_t boxes = fs_product(tiling->boxes);
  FS_TRY(FS_RUN_STEP(engine, fs_find_box, slots, slots->particles));
  FS_TRY(
      FS_RUN_KERNEL(engine, fs_sort_by_key,
                    (&(fs_key_sort){slots->box, slots->particles, boxes, slots->order, slots->box_start})));
  if (engine->kin.partners.offset) FS_TRY(FS_RUN_STEP(engine, fs_rank_particle, slots, slots->particles));
  const fs_lattice supercell = fs_supercell(&slots->window.lattice, tiling);
  FS_TRY(fs_set_distant(&images->distant, host, &supercell, tiling));
  fill_matrices(images, &tables);
  FS_TRY(fs_copy(engine, box_start, slots->box_start, (boxes + 1) * sizeof *box_start));
  FS_TRY(count_slots(images, engine->context, box_start, &tables, (bool *)images->host_tables.data + bytes));
  return fs_copy(engine, images->table_copy.data, images->host_tables.data, bytes);
}

static size_t lay_out_placed(fs_images *images) {
  fs_slots *slots = &images->slots;
  fs_layout layout = {images->placed.data, 0};
  for (int k = 0; k < 3; k++) slots->position[k] = fs_take(&layout, slots->count * sizeof(double));
  for (int k = 0; k < 3; k++) slots->low[k] = fs_take(&layout, slots->count * sizeof(double));
  slots->length = slots->wrapped_length ? fs_take(&layout, slots->count * sizeof(double)) : NULL;
  slots->original = fs_take(&layout, (slots->first_proxy - slots->particles) * sizeof(int32_t));
  return layout.used;
}

farsum_status fs_place_images(fs_images *images, const fs_engine *engine, const fs_tiling *tiling,
                              double proxy_length, fs_points *points, fs_view lengths[2]) {
  fs_slots *slots = &images->slots;
  slots->tiling = *tiling;
  for (int k = 0; tiling->folded && k < 3; k++)
    slots->faces[k] =
        fs_find_fold_faces(slots->window.corner[k], slots->window.lattice.edge[0][0], tiling->folded);
  FS_TRY(make_tables(images, engine));
  FS_TRY(fs_reserve(fs_arena_of(engine), &images->placed, lay_out_placed(images)));
  (void)lay_out_placed(images);
  *points = (fs_points){fs_view_of_columns(engine, slots->position, 3, 0, slots->count),
                        fs_view_of_columns(engine, slots->wrapped, 3, slots->particles, images->targets),
                        images->separate_targets};
  lengths[0] = fs_view_of_columns(engine, &slots->length, 1, 0, slots->count);
  lengths[1] = fs_view_of_columns(engine, &slots->wrapped_length, 1, slots->particles, images->targets);
  return FS_RUN_STEP(engine, fs_place_slot, (&(fs_placing){*slots, proxy_length}), slots->count);
}

fs_box fs_box_around_window(const fs_window *window, const fs_frame *frame) {
  const double margin = 1e-5 * fs_lattice_radius(&window->lattice);
  fs_box box;
  for (int i = 0; i < 3; i++) {
    double low = window->corner[i] - margin, high = window->corner[i] + margin;
    for (int k = 0; k < 3; k++)
      low += fmin(window->lattice.edge[k][i], 0), high += fmax(window->lattice.edge[k][i], 0);
    box.low[i] = fs_to_frame(frame, low, i), box.high[i] = fs_to_frame(frame, high, i);
  }
  return box;
}

void fs_frame_window(fs_images *images, fs_tree_spec *spec) {
  const fs_window *window = &images->slots.window;
  const double width = window->lattice.edge[0][0], scale = ldexp(1, -ilogb(width) - FS_WINDOW_LEVEL);
  spec->frame = (fs_frame){.scale = scale, .side = ldexp(width * scale, FS_WINDOW_LEVEL)};
  spec->fit.state = FS_FITS, spec->least_side *= scale;
  spec->even = (fs_even_block){.side = width * scale, .level = FS_WINDOW_LEVEL + images->slots.tiling.folded};
  for (int k = 0; k < 3; k++) {
    spec->frame.corner[k] = scale * fs_root_corner(window->corner[k], width);
    spec->even.centre[k] = scale * (window->corner[k] + width / 2);
  }
  images->even = spec->even;
}

farsum_status fs_fold_tree(const fs_engine *engine) {
  const fs_even_block *window = &engine->images->even;
  const fs_arrays arrays = engine->work->arrays;
  return FS_RUN_STEP(engine, fs_fold_neighbour, (&(fs_folding){arrays.tree, *window}),
                     (int64_t)FS_NEIGHBOURS * engine->shape->level_start[window->level + 1]);
}
