#include "api/build.h"

#include <string.h>

#include "api/refit.h"
#include "control/tree_choice.h"
#include "exclusions/feature.h"
#include "mpi/spread.h"
#include "periodic/feature.h"
#include "periodic/policy.h"
#include "soft/feature.h"
#include "sum/columns.h"
#include "tree/fit.h"

/* Points in a cell that cannot be split, from which their quadratic cost is refused. */
enum { MOST_UNSPLIT = 1 << 16 };

/* Every rank makes all of a cell's proxies, so their count must stop growing with that of the particles. */
enum { MOST_TILED = 10000000 };

/* The boxes take separate targets for sources without a charge, so a source must not have too many. */
enum { MOST_POINTS_EACH = 8 };

typedef struct {
  fs_tree_spec spec;
  fs_softening softening; /* in the caller's units */
  fs_workload workload;
} blueprint;

static blueprint draw_up(const farsum_plan *plan, const fs_engine *engine, fs_workload workload,
                         const fs_softening *softening) {
  fs_request finer = plan->request;
  if (engine->images) finer.tolerance = engine->images->made_for;
  blueprint drawn = {fs_choose_tree(&finer, engine->backend, workload), *softening, workload};
  fs_suit_softening(&plan->request, engine->backend, softening, &drawn.spec);
  drawn.spec.fit.longest = softening->longest;
  drawn.spec.unmerged_piles = engine->images || plan->excludes;
  return drawn;
}

farsum_status fs_refuse_position(fs_error *error, const fs_points *points, int64_t point) {
  const bool source = point < points->sources.count;
  return fs_fail(error, FARSUM_ERROR_NOT_FINITE, "%s: the position at index %lld is not finite",
                 source ? "sources" : "targets", (long long)(point - (source ? 0 : points->sources.count)));
}

static farsum_status check_fit(farsum_plan *plan, const fs_engine *engine, const fs_points *points,
                               const fs_fit *fit) {
  fs_error *error = &plan->context.error;
  if (fit->state == FS_NOT_FINITE) return fs_refuse_position(error, points, fit->first_bad);
  if (fit->state == FS_BOX_OUT_OF_RANGE)
    return fs_blame_largest(plan->context.ranks, engine->own_furthest,
                            fs_fail(error, FARSUM_ERROR_RANGE,
                                    "%s: the box around the positions is not from 1e-300 to 1e300 wide",
                                    points->separate_targets ? "sources and targets" : "sources"));
  if (fit->state != FS_LENGTH_OUT_OF_RANGE) return FARSUM_OK;
  return fs_blame_largest(plan->context.ranks, engine->own_longest,
                          fs_fail(error, FARSUM_ERROR_RANGE,
                                  "softening: a length is more than %g times the width of the positions' box",
                                  FS_LONGEST_LENGTH));
}

/* To the box around all ranks' points. */
static farsum_status fit_to_all(farsum_plan *plan, fs_engine *engine, const fs_points *points,
                                const fs_softening *softening, fs_workload workload, blueprint *drawn) {
  fs_extent extent;
  FS_TRY(fs_survey(engine, points, &extent));
  if (extent.first_bad != FS_NO_INDEX)
    return fs_refuse_position(&plan->context.error, points, extent.first_bad);
  for (int k = 0; k < 3; k++)
    engine->own_furthest = fmax(engine->own_furthest, fmax(-extent.low[k], extent.high[k]));
  FS_TRY(fs_bounds_over(plan->context.ranks, extent.low, extent.high, 3));
  for (int k = 0; engine->images && k < 3; k++) workload.filling *= extent.high[k] - extent.low[k];
  *drawn = draw_up(plan, engine, workload, softening);
  fs_fit_spec(&drawn->spec, &extent);
  return check_fit(plan, engine, points, &drawn->spec.fit);
}

static farsum_status build_alone(farsum_plan *plan, fs_engine *engine, const fs_points *points,
                                 fs_tree_spec *spec) {
  const farsum_status status =
      engine->refits ? FARSUM_OK : engine->backend->build(engine->work, points, spec);
  if (status == FARSUM_OK) FS_TRY(check_fit(plan, engine, points, &spec->fit));
  plan->context.trees_built++;
  engine->shape = engine->work->shape;
  engine->sources = points->sources.count;
  engine->targets = points->separate_targets ? points->targets.count : engine->sources;
  return status;
}

static farsum_status describe_whole(const farsum_plan *plan, fs_engine *engine, const fs_workload *workload) {
  fs_whole *whole = &engine->whole;
  const fs_tree_shape *shape = engine->shape;
  double most[3] = {shape->levels, shape->largest_leaf, (double)(engine->sources + engine->targets)};
  int64_t leaves = shape->leaves;
  FS_TRY(fs_max_over(plan->context.ranks, most, 3));
  FS_TRY(fs_count_over(plan->context.ranks, &leaves));
  whole->sources = workload->sources, whole->most_held = (int64_t)most[2];
  whole->shape =
      (fs_tree_shape){.levels = (int32_t)most[0], .largest_leaf = (int32_t)most[1], .leaves = leaves};
  whole->direct = engine->spread ? fs_is_spread_directly(&plan->request, workload) : shape->levels <= 1;
  return FARSUM_OK;
}

/* The order counts: other ranks amend the exclusions, and stand by for the softening. */
static void choose_features(fs_engine *engine) {
  const fs_feature **next = engine->feature;
  if (engine->excludes) *next++ = &fs_exclusion_feature;
  if (engine->spread) *next++ = &fs_mpi_feature;
  if (engine->images) *next++ = &fs_periodic_feature;
  if (engine->longest_softening > 0) *next++ = &fs_softening_feature;
  *next = NULL;
  engine->port = engine->spread ? &fs_mpi_port : &fs_lone_port;
}

/* Follows a lone plan's build. Ranks build their trees here. */
static farsum_status take_tree(farsum_plan *plan, fs_engine *engine, const fs_points *points,
                               const fs_view lengths[2], const blueprint *drawn) {
  const fs_tree_spec *spec = &drawn->spec;
  fs_softening softening = drawn->softening;
  softening.shortest *= spec->frame.scale, softening.longest *= spec->frame.scale;
  engine->dominance = &fs_room_for(plan, engine)->dominance;
  engine->choices = &fs_room_for(plan, engine)->choices;
  engine->meshes = &fs_room_for(plan, engine)->meshes;
  plan->built_for = plan->request;
  engine->frame = spec->frame, engine->work->refitted = engine->refits > 0;
  engine->longest_softening = softening.longest;
  choose_features(engine);
  FS_TRY(engine->spread
             ? fs_spread_points(engine, &plan->request,
                                (fs_points_at_home){points, lengths, plan->common_length}, spec, &softening)
             : fs_load_lengths(engine, &softening, lengths, plan->common_length, spec->frame.scale));
  FS_TRY(describe_whole(plan, engine, &drawn->workload));
  const int32_t largest_leaf = engine->whole.shape.largest_leaf;
  /* Within a softening length, a quadratic cost is what the caller asked for. */
  if (spec->least_side > 0 || plan->request.method == FARSUM_DIRECT ||
      largest_leaf <= FS_MAX(MOST_UNSPLIT, fs_pile_threshold(spec)))
    return FARSUM_OK;
  return fs_fail(&plan->context.error, FARSUM_ERROR_RANGE,
                 "sources: %d points%s are too close together for the tree to tell apart", largest_leaf,
                 spec->no_piles || spec->unmerged_piles ? "" : ", not all at one place,");
}

farsum_status fs_share_exclusions(farsum_plan *plan, fs_engine *engine, int64_t particles) {
  fs_exclusions *exclusions = &plan->exclusions;
  fs_backend_room *room = fs_room_for(plan, engine);
  engine->kin = (fs_kinship){.particles = (int32_t)particles, .first_proxy = (int32_t)particles};
  if (!exclusions->count) return FARSUM_OK;
  FS_TRY(fs_tabulate_exclusions(exclusions, &plan->context.host, particles));
  const size_t bytes = fs_lay_out_partners(exclusions, exclusions->table.data, &engine->host_partners);
  if (!room->partners.data || room->partners_version != exclusions->version) {
    FS_TRY(fs_reserve(fs_arena_of(engine), &room->partners, bytes));
    FS_TRY(fs_copy(engine, room->partners.data, exclusions->table.data, bytes));
    room->partners_version = exclusions->version;
  }
  (void)fs_lay_out_partners(exclusions, room->partners.data, &engine->kin.partners);
  return FARSUM_OK;
}

/* Of the whole, with so many images. */
static fs_workload workload_of(const fs_engine *engine, int64_t images) {
  const fs_whole *whole = &engine->whole;
  return (fs_workload){.sources = whole->particles + images,
                       .targets = whole->targets,
                       .points = whole->points + images,
                       .ranks = engine->spread ? fs_rank_count(engine->context->ranks) : 0,
                       .filling = (double)whole->points,
                       .double_cost = fs_double_cost(engine)};
}

/* A lone plan's builder looks at the points itself, and may refuse them. */
farsum_status fs_build_in_open_space(farsum_plan *plan, fs_engine *engine, const fs_points *points,
                                     const fs_view lengths[2], const fs_softening *softening) {
  blueprint drawn = draw_up(plan, engine, workload_of(engine, 0), softening);
  fs_points brought = *points;
  FS_TRY(fs_refit_tree(plan, engine, &brought, lengths, &drawn.spec));
  const farsum_status status = !engine->spread ? build_alone(plan, engine, &brought, &drawn.spec)
                               : engine->refits
                                   ? FARSUM_OK
                                   : fit_to_all(plan, engine, points, softening, drawn.workload, &drawn);
  if (drawn.spec.fit.state == FS_FITS) fs_discard_points(plan);
  FS_TRY(status);
  FS_TRY(fs_share_exclusions(plan, engine, points->sources.count));
  return take_tree(plan, engine, points, lengths, &drawn);
}

static farsum_status choose_tiling(farsum_plan *plan, const fs_engine *engine, const fs_request *request,
                                   double clustering, const fs_window *window, bool may_fold,
                                   double longest_softening, fs_tiling *tiling) {
  const int64_t particles = engine->spread ? FS_MIN(engine->whole.particles, MOST_TILED) : engine->particles;
  fs_tiling_need need = fs_tiling_need_of(request, particles);
  const fs_request finer = fs_request_for_clusters(request, clustering);
  need.error = fs_tiling_need_of(&finer, particles).error;
  need.least_gap = fs_width(plan->kernel) * longest_softening;
  if (may_fold && !engine->spread)
    need.folding = fs_choose_folding(&finer, engine->backend, particles,
                                     need.least_gap / fs_smallest_width(&window->lattice));
  FS_TRY(fs_choose_tiling(&plan->context.error, &window->lattice, &need, tiling));
  tiling->confined = !request->virial && (fs_is_on_device(engine) || engine->spread);
  return FARSUM_OK;
}

static bool is_too_uneven_to_fold(const farsum_plan *plan) {
  return plan->unfoldable_tolerance == plan->request.tolerance;
}

static farsum_status choose_tiling_again(farsum_plan *plan, const fs_engine *engine,
                                         const fs_request *request, fs_tiling *tiling) {
  const fs_images *images = engine->images;
  return choose_tiling(plan, engine, request, images->clustering, &images->slots.window,
                       !images->targets && !is_too_uneven_to_fold(plan), plan->softening_bounds.longest,
                       tiling);
}

static farsum_status try_tiling(farsum_plan *plan, fs_engine *engine, const fs_tiling *tiling) {
  const fs_slots *slots = &engine->images->slots;
  fs_points points;
  fs_view lengths[2];
  blueprint drawn = {0};
  FS_TRY(fs_place_images(engine->images, engine, tiling, fs_harmless_length(&plan->softening_bounds), &points,
                         lengths));
  engine->kin.original = slots->original, engine->kin.first_proxy = slots->first_proxy;

  int64_t ghosts = slots->first_proxy - slots->particles;
  FS_TRY(fs_count_over(plan->context.ranks, &ghosts));
  fs_workload workload = workload_of(engine, ghosts + slots->count - slots->first_proxy);
  workload.folded = tiling->folded;
  workload.filling /= fs_lattice_volume(&slots->window.lattice);
  if (tiling->folded) {
    drawn = draw_up(plan, engine, workload, &plan->softening_bounds);
    fs_frame_window(engine->images, &drawn.spec);
    fs_suit_folding(&plan->request, workload.targets, tiling->folded, &drawn.spec);
  } else {
    FS_TRY(fit_to_all(plan, engine, &points, &plan->softening_bounds, workload, &drawn));
  }
  /* The CPU's symmetric P2P has the ghosts' leaves take some of the pairs. */
  drawn.spec.confined = tiling->confined && fs_is_on_device(engine);
  drawn.spec.wanted = fs_box_around_window(&slots->window, &drawn.spec.frame);
  if (!engine->spread) FS_TRY(build_alone(plan, engine, &points, &drawn.spec));
  FS_TRY(take_tree(plan, engine, &points, lengths, &drawn));
  if (!tiling->folded) return FARSUM_OK;
  if (engine->shape->largest_leaf > fs_pile_threshold(&drawn.spec))
    plan->unfoldable_tolerance = plan->request.tolerance;
  return fs_fold_tree(engine);
}

static farsum_status build_images(farsum_plan *plan, fs_engine *engine, const fs_request *request,
                                  fs_tiling tiling) {
  engine->images->made_for = fs_request_for_clusters(request, engine->images->clustering).tolerance;
  FS_TRY(try_tiling(plan, engine, &tiling));
  if (!tiling.folded || !is_too_uneven_to_fold(plan)) return FARSUM_OK;
  FS_TRY(choose_tiling_again(plan, engine, request, &tiling));
  return try_tiling(plan, engine, &tiling);
}

/* If the next job is unlike the latest, it has the tree built again. */
static fs_request expected_request(const farsum_plan *plan) {
  const fs_request *latest = &plan->expected;
  fs_request request = plan->request;
  request.form = latest->form, request.virial = latest->virial, request.net_charge = latest->net_charge;
  request.only_mean_potential = latest->only_mean_potential && fs_adapts(&request);
  return request;
}

farsum_status fs_build_in_cell(farsum_plan *plan, fs_engine *engine, fs_points points,
                               const fs_view lengths[2], const fs_softening *softening, double clustering) {
  fs_window window;
  fs_tiling tiling;
  int64_t first_bad = FS_NO_INDEX;
  const fs_request expected = expected_request(plan);
  engine->images = &fs_room_for(plan, engine)->images;
  FS_TRY(fs_survey_cell(engine->images, engine, &plan->lattice, &points, &window, &first_bad));
  if (first_bad != FS_NO_INDEX) return fs_refuse_position(&plan->context.error, &points, first_bad);
  FS_TRY(choose_tiling(plan, engine, &expected, clustering, &window, !points.separate_targets,
                       softening->longest, &tiling));
  fs_discard_points(plan);
  plan->softening_bounds = *softening;
  plan->unfoldable_tolerance = 0, engine->images->clustering = clustering;
  FS_TRY(fs_share_exclusions(plan, engine, points.sources.count));
  bool own_lengths = lengths[0].count || lengths[1].count;
  FS_TRY(fs_any_over(plan->context.ranks, &own_lengths, 1));
  FS_TRY(fs_wrap_points(engine->images, engine, &window, &points, own_lengths ? lengths : NULL,
                        plan->common_length));
  return build_images(plan, engine, &expected, tiling);
}

bool fs_may_use_boxes(const farsum_plan *plan, const fs_engine *engine) {
  const bool names_a_tree =
      plan->request.method != FARSUM_FMM || plan->request.leaf_size || plan->context.host_tree;
  const fs_whole *whole = &engine->whole;
  const int64_t most = (int64_t)FARSUM_MAX_COUNT * fs_rank_count(plan->context.ranks);
  return plan->lattice.periodic && fs_has_moderate_size(&plan->lattice) && !names_a_tree &&
         whole->particles && whole->targets &&
         whole->points <= FS_MAX(FS_MIN(MOST_POINTS_EACH * whole->particles, most), FS_MOST_FOR_EWALD);
}

static fs_given_points views_of(const fs_engine *engine, const fs_boxed_points *boxed,
                                const fs_view lengths[2]) {
  const fs_point_copy *copy = &boxed->copy;
  const int64_t first = boxed->first_target,
                count[2] = {engine->particles, boxed->separate_targets ? boxed->count - first : 0};
  fs_given_points given = {.points = {fs_view_of_columns(engine, copy->position, 3, 0, count[0]),
                                      fs_view_of_columns(engine, copy->position, 3, first, count[1]),
                                      boxed->separate_targets}};
  for (int k = 0; k < 2; k++)
    if (lengths[k].count)
      given.lengths[k] = fs_view_of_columns(engine, &copy->length, 1, k * first, count[k]);
  return given;
}

static bool may_refit(const farsum_plan *plan, const fs_boxes *boxes, const fs_points *points) {
  return plan->refit && plan->engine.boxes == boxes && boxes->points.suitable && boxes->copy_room[0].data &&
         plan->built_for.tolerance == plan->request.tolerance && plan->sources == points->sources.count &&
         boxes->points.count == fs_point_count(points) &&
         boxes->points.separate_targets == points->separate_targets;
}

farsum_status fs_build_boxes(farsum_plan *plan, fs_engine *engine, const fs_points *points,
                             const fs_view lengths[2], const fs_softening *softening, fs_ways ways) {
  fs_boxes *boxes = &fs_room_for(plan, engine)->boxes;
  fs_bricks *bricks = &fs_room_for(plan, engine)->bricks;
  fs_ranks *ranks = plan->context.ranks;
  bool anew = ways == FS_BY_TREE || !may_refit(plan, boxes, points);
  if (ranks) FS_TRY(fs_check_rank_load(ranks, fs_point_count(points)));
  if (ranks) fs_join_bricks(bricks, boxes);
  FS_TRY(fs_any_over(ranks, &anew, 1));
  const fs_points_to_box given = {&plan->lattice, ways,    plan->request.tolerance, !anew,
                                  *points,        lengths, plan->common_length,     softening};
  fs_boxed_points boxed;
  FS_TRY(fs_box_points(boxes, engine, &given, &boxed));
  if (boxed.first_bad != FS_NO_INDEX)
    return fs_refuse_position(&plan->context.error, points, boxed.first_bad);
  if (ranks) FS_TRY(boxed.suitable ? fs_link_homes(bricks, engine) : fs_agree(ranks, FARSUM_OK));
  const fs_given_points copy = views_of(engine, &boxed, lengths);
  const bool may_be_haloes = boxed.uneven && plan->lattice.periodic == 3 && !plan->excludes;
  if (!boxed.suitable)
    FS_TRY(fs_build_in_cell(plan, engine, copy.points, copy.lengths, softening,
                            may_be_haloes ? fs_clustering_of(engine->whole.particles) : 1));
  boxes->points = boxed, boxes->points.suitable = false; /* until they are in order */
  plan->recovered = copy, plan->ways = ways;
  if (!boxed.suitable) return FARSUM_OK;
  fs_discard_points(plan);
  plan->built_for = plan->request, engine->choices = &fs_room_for(plan, engine)->choices;
  FS_TRY(fs_share_exclusions(plan, engine, engine->particles));
  FS_TRY(fs_take_up_boxes(boxes, engine, softening, given.refit));
  if (ranks) fs_take_up_bricks(bricks, engine);
  FS_TRY(fs_agree(ranks, FARSUM_OK));
  boxes->points.suitable = true;
  return FARSUM_OK;
}

farsum_status fs_suit_images(farsum_plan *plan, const fs_request *request) {
  fs_tiling tiling;
  FS_TRY(choose_tiling_again(plan, &plan->engine, request, &tiling));
  const fs_images *images = plan->engine.images;
  if (!plan->lacks_tree && !memcmp(&tiling, &images->slots.tiling, sizeof tiling) &&
      images->made_for == fs_request_for_clusters(request, images->clustering).tolerance)
    return FARSUM_OK;
  FS_TRY(fs_agree(plan->context.ranks, FARSUM_OK));
  const farsum_status status =
      fs_agree(plan->context.ranks, build_images(plan, &plan->engine, request, tiling));
  plan->lacks_tree = status != FARSUM_OK;
  return status;
}
