/* From the caller's points to boxes. */
#include "boxes/boxes.h"
#include "boxes/steps.h"

/* Of a cell's edges, in the caller's units. */
#define MODERATE_RANGE 1e30

/* In sides. Each softened pair is summed by itself, so there must be few. */
#define LONGEST_SUPPORT 0.3

/* Ewald's terms grow with a cell's longest edge over its shortest. */
#define LONGEST_FOR_EWALD 64.0

/* The boxes that are worth having in a thin cell: so many for each particle, and a few for any. */
#define MOST_BOXES 2.0
#define FEW_BOXES 1000.0

/* Of the boxes that its particles would have in a cell. With more a tree is quicker, even for the virial. */
#define MOST_AROUND_A_WIRE 16.0

/* With fewer boxes to fill, whole counts leave them far from cubes. */
#define FEWEST_BOXES 20.0

/* A GPU's far field gets no quicker with fewer boxes than so many particles have. */
#define FILLS_A_DEVICE 4e5

/* In sides, beyond the first table's cutoff: for the tables of later rounds. */
#define SPARE_VACUUM 1.0

/* From these on, a refit would cost a degree. */
#define MOST_SWELLING 2.0
#define MOST_CHANGE_OF_SHAPE 0.02

bool fs_has_moderate_size(const fs_lattice *lattice) {
  return fs_length(lattice->edge[0]) > 1 / MODERATE_RANGE &&
         fs_length(lattice->edge[lattice->periodic - 1]) < MODERATE_RANGE;
}

/* Along the open edges. Rounded up in steps of 9%, so that the grid seldom changes as the particles move. */
static farsum_status find_thickness(const fs_engine *engine, const fs_lattice *lattice,
                                    const fs_points *points, double thickness[3]) {
  const double spacing =
      pow(fs_lattice_volume(lattice) / (double)engine->whole.points, 1.0 / lattice->periodic);
  fs_tally found;
  FS_TRY(FS_RUN_TALLY(engine, fs_survey_open_edges, (&(fs_open_survey){*points, *lattice}),
                      fs_point_count(points), &found));
  FS_TRY(fs_bounds_over(engine->context->ranks, found.least, found.most, 3));
  for (int a = lattice->periodic; a < 3; a++)
    thickness[a] = spacing * exp2(ceil(8 * log2(1 + (found.most[a] - found.least[a]) / spacing)) / 8);
  return FARSUM_OK;
}

/* From the layers that particles fill, which are 0 along a periodic edge. */
static double end_of_kernel(const double layers[3], double margin) {
  return hypot(layers[1], layers[2]) + margin;
}

/* Over the periodic edges. The far field pays for the vacuum too, beyond `idle` boxes, and a thin system has
 * fewer near boxes. Both call for boxes fuller than `even` ones. */
static double balanced_columns(const fs_lattice *lattice, const double thickness[3], double margin,
                               double even, double idle) {
  double columns = even, layers[3] = {0, 0, 0};
  for (int i = 0; i < 12; i++) {
    const double per_length = pow(columns / fs_lattice_volume(lattice), 1.0 / lattice->periodic);
    double filled = columns, all = columns;
    for (int a = lattice->periodic; a < 3; a++) layers[a] = 1 + thickness[a] * per_length;
    for (int a = lattice->periodic; a < 3; a++)
      filled *= fmax(layers[a], 3), all *= layers[a] + end_of_kernel(layers, margin) + margin;
    columns *= pow(fmin(sqrt((even * even / filled + idle) / all), even / filled), lattice->periodic / 3.0);
  }
  return columns;
}

static bool tile_with_vacuum(const fs_engine *engine, const fs_points_to_box *given,
                             const double thickness[3], double most, fs_boxed_points *points,
                             fs_numbering *numbering) {
  const fs_lattice *lattice = given->lattice;
  const double tolerance = given->tolerance,
               margin = SPARE_VACUUM + fs_table_cutoff(fs_table_exponent(tolerance),
                                                       fs_near_square(engine, tolerance, (fs_form){0}));
  const double occupancy = fs_box_occupancy(engine, tolerance),
               even = points->fineness * (double)points->on_all_ranks / occupancy,
               idle = fs_is_on_device(engine) ? FILLS_A_DEVICE / occupancy : 0,
               fewest = lattice->periodic == 1
                            ? 1
                            : pow(FEWEST_BOXES / fmax(thickness[2] / sqrt(fs_lattice_volume(lattice)), 1),
                                  2.0 / 3);
  const double columns = balanced_columns(lattice, thickness, margin, even, idle);
  most = idle + (lattice->periodic == 1 ? fmin(most, FEW_BOXES + MOST_AROUND_A_WIRE * even) : most);
  if (!isfinite(columns) || !fs_tile_cell(lattice, fmax(columns, fewest), most, numbering)) return false;
  double layers[3] = {0, 0, 0};
  points->filled = numbering->boxes;
  for (int a = lattice->periodic; a < 3; a++) {
    const double heights = thickness[a] / fs_layer_height(lattice, numbering);
    points->filled *= fmax(heights, 1), layers[a] = ceil(heights);
  }
  const double end = end_of_kernel(layers, margin);
  points->vacuum = (fs_vacuum){margin, lattice->periodic == 1 ? end : 0};
  bool fits = true;
  for (int a = lattice->periodic; a < 3; a++)
    fits = fits && fs_stack_layers(a, layers[a] + end + margin, most, numbering);
  return fits;
}

static farsum_status choose_grid(const fs_engine *engine, const fs_points_to_box *given,
                                 const fs_points *brought, fs_boxed_points *points) {
  const fs_lattice *lattice = given->lattice;
  const double count = (double)points->on_all_ranks,
               most = fmin(MOST_BOXES * count + FEW_BOXES, INT32_MAX / 4);
  fs_numbering numbering = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, {1, 1, 1}, .boxes = 1};
  points->ewald = lattice->periodic == 3 && count <= FS_MOST_FOR_EWALD && !engine->spread &&
                  given->ways == FS_BY_ANY_WAY &&
                  fs_length(lattice->edge[2]) < LONGEST_FOR_EWALD * fs_length(lattice->edge[0]);
  if (lattice->periodic < 3) {
    double thickness[3] = {0, 0, 0};
    FS_TRY(find_thickness(engine, lattice, brought, thickness));
    points->suitable = tile_with_vacuum(engine, given, thickness, most, points, &numbering);
  } else {
    points->suitable =
        points->ewald ||
        fs_tile_cell(lattice,
                     points->fineness *
                         fmax(count / fs_box_occupancy(engine, given->tolerance), FEWEST_BOXES),
                     most, &numbering);
    points->filled = numbering.boxes;
  }
  if (!points->suitable) return FARSUM_OK;
  points->lattice = fs_tiled_lattice(lattice, &numbering);
  points->bins.grid = fs_grid_for(&points->lattice, numbering), points->first_shape = points->bins.grid.shape;
  return FARSUM_OK;
}

/* The boxes soften only nearest images, and lack what clouds add to the mean potential. */
static bool softens_few(const fs_softening *softening, const fs_boxed_points *points) {
  return points->ewald || softening->longest == 0 ||
         (!fs_is_cloud(softening->kernel) &&
          fs_reach(softening->kernel) * softening->longest * points->bins.grid.per_length <= LONGEST_SUPPORT);
}

static size_t lay_out_copy(fs_boxed_points *points, void *base, bool softened) {
  fs_layout layout = {base, 0};
  const size_t count = points->count;
  for (int k = 0; k < 3; k++) points->copy.position[k] = fs_take(&layout, count * sizeof(double));
  points->copy.length = softened ? fs_take(&layout, count * sizeof(double)) : NULL;
  points->copy.identity = fs_take(&layout, count * sizeof(int32_t));
  uint32_t *stray = fs_take(&layout, count * sizeof *stray);
  points->copy.stray = points->refits ? stray : NULL;
  return layout.used;
}

static size_t lay_out_bins(fs_bins *bins, void *base, size_t count, bool entered) {
  fs_layout layout = {base, 0};
  bins->box = fs_take(&layout, count * sizeof *bins->box);
  bins->corner = fs_take(&layout, count * sizeof *bins->corner);
  if (!entered) return layout.used;
  bins->start = fs_take(&layout, (bins->grid.numbering.boxes + 1) * sizeof *bins->start);
  bins->place = fs_take(&layout, count * sizeof *bins->place);
  bins->index = fs_take(&layout, count * sizeof *bins->index);
  bins->ticket = fs_take(&layout, count * sizeof *bins->ticket);
  return layout.used;
}

/* The one of two rooms that does not start at `present`. */
static farsum_status reserve_other(const fs_engine *engine, fs_buffer room[2], const void *present,
                                   size_t bytes, void **data) {
  const int other = room[0].data == present;
  if (!room[!other].data)
    FS_TRY(fs_reserve(fs_arena_of(engine), &room[!other], bytes)); /* for the second step */
  FS_TRY(fs_reserve(fs_arena_of(engine), &room[other], bytes));
  *data = room[other].data;
  return FARSUM_OK;
}

static farsum_status reserve_copy(fs_boxes *boxes, const fs_engine *engine, bool softened,
                                  fs_boxed_points *points) {
  void *room = NULL;
  FS_TRY(reserve_other(engine, boxes->copy_room, boxes->points.copy.position[0],
                       lay_out_copy(points, NULL, softened), &room));
  (void)lay_out_copy(points, room, softened);
  return FARSUM_OK;
}

/* Leaves the points unsuitable if new bins are due. */
static farsum_status refit(fs_boxes *boxes, const fs_engine *engine, const fs_points_to_box *given,
                           fs_binning *job, fs_boxed_points *points) {
  const fs_numbering *numbering = &boxes->points.bins.grid.numbering;
  const double most_swelling =
      boxes->learnt.choice.order ? fmin(boxes->learnt.most_swelling, MOST_SWELLING) : MOST_SWELLING;
  const fs_lattice like = fs_lattice_like(given->lattice, &boxes->points.lattice);
  *points = boxes->points, points->refits = FS_MIN(points->refits, INT32_MAX - 1) + 1;
  points->suitable = most_swelling >= 1 && fs_lattice_volume(&like) > 0 &&
                     fs_lattice_volume(&like) < 1.5 * fs_lattice_volume(given->lattice);
  if (!points->suitable) return FARSUM_OK;
  points->lattice = fs_tiled_lattice(&like, numbering),
  points->bins.grid = fs_grid_for(&points->lattice, *numbering);
  points->suitable =
      fs_change_of_shape(&points->bins.grid.shape, &points->first_shape) <= MOST_CHANGE_OF_SHAPE &&
      softens_few(given->softening, points);
  if (!points->suitable) return FARSUM_OK;
  FS_TRY(reserve_copy(boxes, engine, given->softening->longest > 0, points));
  job->bins = points->bins, job->copy = points->copy;
  fs_tally found;
  FS_TRY(FS_RUN_TALLY(engine, fs_refit_point, job, points->count, &found));
  points->first_bad = fs_first_bad(&found);
  FS_TRY(fs_tally_over(engine->context->ranks, &found));
  points->swelling = found.sum[FS_KEPT_REACH] / found.sum[FS_FRESH_REACH];
  bool in_layers = true;
  for (int a = like.periodic; a < 3; a++)
    in_layers &= found.least[a] >= points->layers[a][0] && found.most[a] <= points->layers[a][1];
  points->suitable = found.sum[FS_UNPLACED] == 0 && in_layers && points->swelling <= most_swelling;
  return FARSUM_OK;
}

static farsum_status bin(fs_boxes *boxes, const fs_engine *engine, const fs_points_to_box *given,
                         fs_binning *job, double fineness, fs_boxed_points *points, fs_tally *found) {
  const int32_t count = (int32_t)fs_point_count(&job->points);
  fs_bins *bins = &points->bins;
  *points = (fs_boxed_points){.count = count,
                              .first_target = job->points.separate_targets ? (int32_t)engine->particles : 0,
                              .separate_targets = job->points.separate_targets,
                              .on_all_ranks = engine->whole.points,
                              .fineness = fineness,
                              .swelling = 1};
  if (given->ways != FS_BY_TREE) FS_TRY(choose_grid(engine, given, &job->points, points));
  points->suitable = points->suitable && softens_few(given->softening, points);
  if (!points->suitable) *bins = (fs_bins){0};
  FS_TRY(reserve_copy(boxes, engine, given->softening->longest > 0, points));
  if (points->suitable && !points->ewald) {
    void *room = NULL;
    FS_TRY(reserve_other(engine, boxes->bin_room, boxes->points.bins.box,
                         lay_out_bins(bins, NULL, count, !boxes->team), &room));
    (void)lay_out_bins(bins, room, count, !boxes->team);
    const fs_counts counts = {bins->start, bins->grid.numbering.boxes + 1};
    if (bins->start) FS_TRY(FS_RUN_STEP(engine, fs_clear_count, &counts, counts.items));
  }
  if (points->ewald) bins->index = points->copy.identity;
  job->bins = *bins, job->copy = points->copy;
  FS_TRY(FS_RUN_TALLY(engine, fs_bin_point, job, count, found));
  points->first_bad = fs_first_bad(found);
  FS_TRY(fs_tally_over(engine->context->ranks, found));
  for (int a = 1; a < 3; a++) points->layers[a][0] = found->least[a], points->layers[a][1] = found->most[a];
  points->suitable = points->suitable && found->sum[FS_UNPLACED] == 0 && fs_first_bad(found) == FS_NO_INDEX;
  return points->suitable && boxes->team ? boxes->team->deal(boxes, engine, bins, count, found) : FARSUM_OK;
}

static farsum_status bin_finely_enough(fs_boxes *boxes, const fs_engine *engine,
                                       const fs_points_to_box *given, fs_binning *job,
                                       fs_boxed_points *points) {
  fs_tally found;
  FS_TRY(bin(boxes, engine, given, job, 1, points, &found));
  const double even_boxes = points->filled;
  while (points->suitable && !points->ewald) {
    const double fineness = fs_box_fineness(&found, points->on_all_ranks, even_boxes, points->fineness);
    const double earlier = points->fineness;
    if (fineness == earlier) break;
    points->suitable = false;
    if (isfinite(fineness)) FS_TRY(bin(boxes, engine, given, job, fineness, points, &found));
    if (!points->suitable && given->ways == FS_ONLY_BY_BOXES)
      return bin(boxes, engine, given, job, earlier, points, &found);
    points->uneven = !points->suitable;
    points->filled =
        fmin(points->filled, (double)points->on_all_ranks / fs_box_company(&found, points->on_all_ranks));
  }
  return FARSUM_OK;
}

farsum_status fs_box_points(fs_boxes *boxes, const fs_engine *engine, const fs_points_to_box *given,
                            fs_boxed_points *points) {
  fs_binning job = {.points = given->points,
                    .lengths = {given->lengths[0], given->lengths[1]},
                    .common_length = given->common_length};
  fs_view *const views[] = {&job.points.sources, &job.points.targets, &job.lengths[0], &job.lengths[1]};
  for (int i = 0; i < 4; i++) FS_TRY(fs_bring(engine, views[i], &boxes->staged[i]));
  if (given->refit && boxes->points.on_all_ranks > FS_MOST_FOR_EWALD &&
      given->lattice->periodic == boxes->points.lattice.periodic) {
    FS_TRY(refit(boxes, engine, given, &job, points));
    if (points->suitable) return FARSUM_OK;
  }
  fs_lattice lattice = *given->lattice;
  fs_points_to_box oriented = *given;
  oriented.lattice = &lattice;
  if (boxes->team) FS_TRY(boxes->team->orient(engine, &job.points, &lattice));
  return bin_finely_enough(boxes, engine, &oriented, &job, points);
}

farsum_status fs_order_bins(const fs_engine *engine, const fs_bins *bins, int32_t particles) {
  FS_TRY(FS_RUN_KERNEL(engine, fs_add_up, (&(fs_counts){bins->start, bins->grid.numbering.boxes + 1})));
  FS_TRY(FS_RUN_STEP(engine, fs_hand_in_ticket, bins, particles));
  return FS_RUN_STEP(engine, fs_order_particle, bins, particles);
}

farsum_status fs_take_up_boxes(fs_boxes *boxes, fs_engine *engine, const fs_softening *softening,
                               bool refit) {
  const fs_boxed_points *points = &boxes->points;
  if (!refit) boxes->learnt = (fs_box_lesson){0};
  boxes->lesson = boxes->learnt;
  const fs_bins *bins = &points->bins;
  boxes->near = (fs_near_boxes){0};
  fs_forget_box_choice(boxes);
  fs_pose_as_a_leaf(boxes, engine, *softening);
  return points->refits || !bins->start ? FARSUM_OK : fs_order_bins(engine, bins, points->count);
}

farsum_status fs_count_pairs_in_boxes(const fs_engine *engine, fs_tally *pairs) {
  const fs_bins *bins = engine->boxes->team ? &engine->boxes->held.bins : &engine->boxes->points.bins;
  *pairs = fs_no_tally();
  if (engine->boxes->points.ewald) return FARSUM_OK;
  const fs_box_pair_counting job = {bins->grid.numbering, engine->boxes->near, bins->start};
  return FS_RUN_TALLY(engine, fs_count_box_pairs, &job, job.numbering.boxes, pairs);
}
