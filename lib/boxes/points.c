/* From the caller's points to boxes. */
#include "boxes/boxes.h"
#include "boxes/steps.h"

/* Of a cell's edges, in the caller's units. */
#define MODERATE_RANGE 1e30

/* In sides. Each softened pair is summed by itself, so there must be few. */
#define LONGEST_SUPPORT 0.3

/* Ewald's terms grow with a cell's longest edge over its shortest. */
#define LONGEST_FOR_EWALD 64.0

/* Over the particles: in a thin cell, the boxes that are worth having. */
#define MOST_BOXES 2.0

bool fs_has_moderate_size(const fs_lattice *lattice) {
  return fs_length(lattice->edge[0]) > 1 / MODERATE_RANGE && fs_length(lattice->edge[2]) < MODERATE_RANGE;
}

static bool choose_grid(const fs_engine *engine, const fs_lattice *lattice, double tolerance, double support,
                        fs_box_grid *grid) {
  const double particles = (double)engine->particles;
  if (fs_is_ewald(engine)) {
    *grid = fs_grid_of_one(lattice);
    return fs_length(lattice->edge[2]) < LONGEST_FOR_EWALD * fs_length(lattice->edge[0]);
  }
  return fs_make_box_grid(lattice, particles / fs_box_occupancy(engine, tolerance), MOST_BOXES * particles,
                          grid) &&
         support * grid->per_length <= LONGEST_SUPPORT;
}

static size_t lay_out(fs_boxed_points *points, void *base, size_t count, bool softened) {
  fs_layout layout = {base, 0};
  fs_bins *bins = &points->bins;
  const size_t binned = points->suitable ? count : 0;
  for (int k = 0; k < 3; k++) points->copy.position[k] = fs_take(&layout, count * sizeof(double));
  points->copy.length = softened ? fs_take(&layout, count * sizeof(double)) : NULL;
  points->copy.identity = fs_take(&layout, count * sizeof(int32_t));
  bins->box = fs_take(&layout, binned * sizeof *bins->box);
  bins->place = fs_take(&layout, binned * sizeof *bins->place);
  bins->index = fs_take(&layout, binned * sizeof *bins->index);
  bins->corner = fs_take(&layout, binned * sizeof *bins->corner);
  bins->ticket = fs_take(&layout, binned * sizeof *bins->ticket);
  bins->start = fs_take(&layout, (bins->grid.numbering.boxes + 1) * sizeof *bins->start);
  return layout.used;
}

farsum_status fs_box_points(fs_boxes *boxes, const fs_engine *engine, const fs_lattice *lattice,
                            double tolerance, const fs_view given[2], const fs_softening *softening,
                            fs_boxed_points *points) {
  const int64_t count = engine->particles;
  const bool softened = softening->longest > 0;
  fs_buffer *room = &boxes->point_room[!boxes->current];
  fs_box_grid grid;
  *points = (fs_boxed_points){
      .suitable = tolerance > 0 &&
                  choose_grid(engine, lattice, tolerance,
                              softened ? fs_reach(softening->kernel) * softening->longest : 0, &grid)};
  if (points->suitable) points->bins.grid = grid;
  const size_t bytes = lay_out(points, NULL, count, softened);
  if (!boxes->point_room[boxes->current].data) /* so that the second step allocates nothing */
    FS_TRY(fs_reserve(fs_arena_of(engine), &boxes->point_room[boxes->current], bytes));
  FS_TRY(fs_reserve(fs_arena_of(engine), room, bytes));
  (void)lay_out(points, room->data, count, softened);

  fs_binning job = {points->bins, points->copy, given[0], given[1], softening->longest};
  fs_tally found;
  const int32_t box_count = job.bins.grid.numbering.boxes;
  FS_TRY(fs_bring(engine, &job.positions, &boxes->staged[0]));
  FS_TRY(fs_bring(engine, &job.lengths, &boxes->staged[1]));
  FS_TRY(FS_RUN_STEP(engine, fs_clear_box, &job, box_count + 1));
  FS_TRY(FS_RUN_TALLY(engine, fs_bin_point, &job, count, &found));
  points->first_bad = fs_first_bad(&found);
  points->suitable = points->suitable && found.most[FS_FURTHEST_INDEX] < INFINITY &&
                     (fs_is_ewald(engine) || fs_are_even(&found, count, box_count));
  return FARSUM_OK;
}

void fs_keep_boxed_points(fs_boxes *boxes, const fs_boxed_points *points) {
  boxes->points = *points, boxes->current = !boxes->current;
}

static farsum_status begin(fs_engine *engine, const fs_request *request, const fs_view *active) {
  (void)active;
  return fs_make_room_for_sum(engine, request->form);
}

static void pose_as_a_leaf(fs_boxes *boxes, fs_engine *engine, fs_softening softening) {
  static const fs_port port = {.begin = begin, .load = fs_load_strengths, .store = fs_store_results};
  const fs_point_copy *copy = &boxes->points.copy;
  const int32_t count = (int32_t)engine->particles;
  fs_tree tree = {
      .sources = count, .targets = count, .source_index = copy->identity, .target_rank = copy->identity};
  for (int k = 0; k < 3; k++) tree.source[k] = tree.target[k] = copy->position[k];
  softening.source = softening.target = copy->length;
  engine->work->arrays =
      (fs_arrays){.tree = tree, .rows = {count, copy->identity, NULL}, .softening = softening};
  boxes->shape = (fs_tree_shape){.levels = 1, .leaves = boxes->points.bins.grid.numbering.boxes};
  engine->whole.shape = boxes->shape, engine->shape = &boxes->shape;
  engine->whole.direct = fs_is_ewald(engine), engine->whole.most_held = 2 * (int64_t)count;
  engine->sources = engine->targets = count;
  engine->frame = (fs_frame){.scale = 1, .side = 1}, engine->longest_softening = softening.longest;
  engine->boxes = boxes, engine->port = &port;
  engine->feature[0] = &fs_box_feature, engine->feature[1] = NULL;
}

farsum_status fs_take_up_boxes(fs_boxes *boxes, fs_engine *engine, const fs_lattice *lattice,
                               const fs_softening *softening) {
  const fs_bins *bins = &boxes->points.bins;
  boxes->lattice = *lattice, boxes->near = (fs_near_boxes){0};
  fs_forget_box_choice(boxes);
  pose_as_a_leaf(boxes, engine, *softening);
  FS_TRY(FS_RUN_KERNEL(engine, fs_add_up, (&(fs_counts){bins->start, bins->grid.numbering.boxes + 1})));
  FS_TRY(FS_RUN_STEP(engine, fs_hand_in_ticket, bins, engine->particles));
  return FS_RUN_STEP(engine, fs_order_particle, bins, engine->particles);
}

farsum_status fs_count_pairs_in_boxes(const fs_engine *engine, fs_tally *pairs) {
  const fs_bins *bins = &engine->boxes->points.bins;
  const fs_box_pair_counting job = {bins->grid.numbering, engine->boxes->near, bins->start};
  return FS_RUN_TALLY(engine, fs_count_box_pairs, &job, job.numbering.boxes, pairs);
}
