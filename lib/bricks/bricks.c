/* The particles' way from their homes to the owners, and that of the results back. */
#include <stdlib.h>
#include <string.h>

#include "boxes/steps.h"
#include "bricks/state.h"
#include "mpi/spread.h"
#include "quadrupoles/feature.h"

static size_t lay_out_bins(fs_bins *bins, void *base, size_t own) {
  fs_layout layout = {base, 0};
  bins->box = fs_take(&layout, own * sizeof *bins->box);
  bins->place = fs_take(&layout, own * sizeof *bins->place);
  bins->corner = fs_take(&layout, own * sizeof *bins->corner);
  bins->ticket = fs_take(&layout, own * sizeof *bins->ticket);
  return layout.used;
}

static farsum_status reserve_bins(fs_bricks *bricks, const fs_engine *engine) {
  const int32_t *count = bricks->own.count, own = bricks->points.received;
  fs_bins *bins = &bricks->bins;
  bins->grid.numbering =
      (fs_numbering){{{count[0]}, {0, count[1]}, {0, 0, count[2]}}, .boxes = count[0] * count[1] * count[2]};
  FS_TRY(fs_reserve(fs_arena_of(engine), &bricks->start,
                    (bins->grid.numbering.boxes + 1) * sizeof *bins->start));
  FS_TRY(fs_reserve(fs_arena_of(engine), &bricks->index, own * sizeof *bins->index));
  FS_TRY(fs_reserve(fs_arena_of(engine), &bricks->bin_room, lay_out_bins(bins, NULL, own)));
  (void)lay_out_bins(bins, bricks->bin_room.data, own);
  bins->start = bricks->start.data, bins->index = bricks->index.data;
  const fs_counts counts = {bins->start, bins->grid.numbering.boxes + 1};
  return FS_RUN_STEP(engine, fs_clear_count, &counts, counts.items);
}

/* What arrives is in the tickets' room, which is not yet needed. */
farsum_status fs_enter_at_owners(fs_bricks *bricks, const fs_engine *engine, const fs_bins *at_home,
                                 int32_t count, fs_tally *found) {
  fs_ranks *ranks = engine->context->ranks;
  fs_route *route = &bricks->points;
  fs_exchange exchange;
  FS_TRY(fs_choose_partition(bricks, engine, at_home, count));
  fs_clear_route(engine, route, false);
  FS_TRY(fs_make_entries(ranks, route, count, false));
  fs_dealing job = {bricks->on_back_end, at_home->box, at_home->corner, .destination = route->destination};
  FS_TRY(FS_RUN_STEP(engine, fs_address_point, &job, count));
  FS_TRY(fs_plan_route(ranks, route));
  FS_TRY(reserve_bins(bricks, engine));
  FS_TRY(fs_open_exchange(ranks, route, FS_FORTH, sizeof(fs_dealt_point), bricks->bins.ticket, &exchange));
  job.place = route->place, job.outbox = exchange.outbox;
  FS_TRY(FS_RUN_STEP(engine, fs_deal_point, &job, count));
  FS_TRY(fs_complete_exchange(ranks, &exchange));
  return FS_RUN_TALLY(engine, fs_enter_arrival,
                      (&(fs_box_arrivals){bricks->bins, (void *)bricks->bins.ticket}), route->received,
                      found);
}

static farsum_status deal(fs_boxes *boxes, const fs_engine *engine, const fs_bins *at_home, int32_t count,
                          fs_tally *found) {
  fs_bricks *bricks = (fs_bricks *)boxes->team;
  fs_tally entered;
  bricks->stage = FS_UNDEALT, bricks->has_new_points = true, boxes->held = (fs_held_points){0};
  FS_TRY(fs_enter_at_owners(bricks, engine, at_home, count, &entered));
  FS_TRY(fs_tally_over(engine->context->ranks, &entered));
  *found = fs_merge_tallies(*found, entered);
  return FARSUM_OK;
}

farsum_status fs_spread_column(const fs_bricks *bricks, const fs_engine *engine, size_t bytes,
                               const void *at_home, void *held) {
  fs_ranks *ranks = engine->context->ranks;
  FS_TRY(fs_send(ranks, &bricks->points, bytes, at_home, held));
  if (fs_has_links(bricks, engine))
    FS_TRY(fs_send(ranks, &bricks->of_partners, bytes, at_home,
                   (char *)held + bytes * fs_first_partner(bricks)));
  return fs_send(ranks, &bricks->halo, bytes, held, (char *)held + bytes * fs_first_in_halo(bricks));
}

static size_t lay_out_copy(fs_bricks *bricks, const fs_point_copy *at_home, void *base) {
  fs_layout layout = {base, 0};
  fs_point_copy *copy = &bricks->copy;
  const size_t count = fs_held_count(bricks);
  for (int k = 0; k < 3; k++) copy->position[k] = fs_take(&layout, count * sizeof(double));
  copy->length = at_home->length ? fs_take(&layout, count * sizeof(double)) : NULL;
  void *stray = fs_take(&layout, count * sizeof *copy->stray);
  copy->stray = at_home->stray ? stray : NULL;
  return layout.used;
}

static farsum_status send_positions(fs_bricks *bricks, const fs_engine *engine,
                                    const fs_point_copy *at_home) {
  const fs_point_copy *copy = &bricks->copy;
  FS_TRY(fs_reserve(fs_arena_of(engine), &bricks->copy_room, lay_out_copy(bricks, at_home, NULL)));
  (void)lay_out_copy(bricks, at_home, bricks->copy_room.data);
  for (int k = 0; k < 3; k++)
    FS_TRY(fs_spread_column(bricks, engine, sizeof(double), at_home->position[k], copy->position[k]));
  if (copy->length) FS_TRY(fs_spread_column(bricks, engine, sizeof(double), at_home->length, copy->length));
  return copy->stray ? fs_spread_column(bricks, engine, sizeof *copy->stray, at_home->stray, copy->stray)
                     : FARSUM_OK;
}

/* The layers that hold the near boxes, and every pair that fs_amend_close looks for. */
static void find_depths(const fs_engine *engine, const fs_request *request, int32_t depth[3]) {
  const fs_boxes *boxes = engine->boxes;
  for (int a = 0; a < 3; a++) {
    depth[a] =
        (int32_t)(1.001 + 2 * FS_FURTHEST_STRAY +
                  fs_amended_reach(engine, request) * fs_length(boxes->points.bins.grid.shape.dual[a]));
    for (int i = 0; i < boxes->near.count; i++) depth[a] = FS_MAX(depth[a], abs(boxes->near.offset[i][a]));
  }
}

/* After a failure it starts from the beginning. */
static farsum_status bring_up_to_date(fs_bricks *bricks, const fs_engine *engine, const fs_request *request,
                                      const fs_held_points *home) {
  fs_numbering *brick = &bricks->bins.grid.numbering;
  int32_t depth[3];
  fs_tally entered;
  find_depths(engine, request, depth);
  double stage =
             memcmp(depth, brick->depth, sizeof depth) ? FS_MIN(bricks->stage, FS_RELATED) : bricks->stage,
         furthest = stage;
  bricks->stage = FS_UNDEALT, engine->boxes->held = (fs_held_points){0};
  FS_TRY(fs_bounds_over(engine->context->ranks, &stage, &furthest, 1));
  if (stage < furthest) stage = FS_UNDEALT;
  if (stage < FS_DEALT) FS_TRY(fs_enter_at_owners(bricks, engine, &home->bins, home->own, &entered));
  if (stage < FS_RELATED) FS_TRY(fs_order_bins(engine, &bricks->bins, bricks->points.received));
  if (stage < FS_RELATED) FS_TRY(fs_relate_particles(bricks, engine));
  memcpy(brick->depth, depth, sizeof depth);
  if (stage < FS_SURROUNDED) FS_TRY(fs_surround_brick(bricks, engine));
  if (stage < FS_POSITIONED) FS_TRY(send_positions(bricks, engine, &home->copy));
  bricks->stage = FS_POSITIONED;
  return FARSUM_OK;
}

typedef struct {
  double *strength[4]; /* the charges, and the dipoles' components */
  fs_higher_source *higher;
  int32_t *copies, *wanted;
} sum_columns;

static size_t lay_out_sum(const fs_bricks *bricks, const fs_held_points *home, void *base,
                          sum_columns *columns, fs_held_points *held) {
  fs_layout layout = {base, 0};
  const size_t own = held->own;
  for (int k = 0; k < (home->dipole[0] ? 4 : 1); k++)
    columns->strength[k] = fs_take(&layout, fs_held_count(bricks) * sizeof(double));
  columns->higher = home->higher ? fs_take(&layout, fs_held_count(bricks) * sizeof *columns->higher) : NULL;
  columns->copies = fs_take(&layout, own * sizeof(int32_t));
  columns->wanted = fs_take(&layout, held->bins.grid.numbering.boxes * sizeof(int32_t));
  held->results = fs_take(&layout, own * sizeof *held->results);
  held->hessians = home->hessians ? fs_take(&layout, own * sizeof *held->hessians) : NULL;
  return layout.used;
}

static fs_sorting unscaled(const fs_engine *engine, const double *column, int64_t count, double *sorted) {
  const fs_view given = {{(char *)column}, sizeof *column, count, 1, .on_device = fs_is_on_device(engine)};
  return (fs_sorting){.given = given, .scale = 1, .most = DBL_MAX, .sorted = sorted};
}

static farsum_status send_strengths(fs_bricks *bricks, const fs_engine *engine, const fs_held_points *home,
                                    double *const column[4]) {
  FS_TRY(fs_reserve(fs_arena_of(engine), &bricks->scratch, home->own * sizeof(double)));
  for (int k = 0; k < 4 && column[k]; k++) {
    const fs_strength_staging job = {
        k ? unscaled(engine, home->dipole[k - 1], home->sources, bricks->scratch.data) : home->charges,
        home->sources};
    FS_TRY(FS_RUN_STEP(engine, fs_stage_strength, &job, home->own));
    FS_TRY(fs_spread_column(bricks, engine, sizeof(double), job.values.sorted, column[k]));
  }
  return FARSUM_OK;
}

static farsum_status send_higher(fs_bricks *bricks, const fs_engine *engine, const fs_held_points *home,
                                 fs_higher_source *column) {
  const fs_higher_source *padded = NULL;
  FS_TRY(fs_pad_higher(engine, home->own, &bricks->scratch, &padded));
  return fs_spread_column(bricks, engine, sizeof *column, padded, column);
}

/* Sources and separate targets arrive mixed, so the latter count as a subset. */
static farsum_status send_rows(fs_bricks *bricks, const fs_engine *engine, const fs_held_points *home,
                               const sum_columns *columns) {
  const fs_counts wanted = {columns->wanted, bricks->bins.grid.numbering.boxes};
  fs_row_dealing job = {{.first_target = home->first_target, .copies = home->copies},
                        bricks->scratch.data,
                        bricks->bins.box,
                        wanted.count};
  FS_TRY(FS_RUN_STEP(engine, fs_count_rows, &job, home->own));
  FS_TRY(fs_send(engine->context->ranks, &bricks->points, sizeof *job.copies, job.copies, columns->copies));
  job.copies = columns->copies;
  FS_TRY(FS_RUN_STEP(engine, fs_clear_count, &wanted, wanted.items));
  return FS_RUN_STEP(engine, fs_want_box, &job, bricks->points.received);
}

static farsum_status hold(fs_engine *engine, const fs_request *request, fs_held_points *held) {
  fs_bricks *bricks = fs_bricks_of(engine);
  const fs_held_points home = *held;
  sum_columns columns = {0};
  fs_begin_phase(engine, FARSUM_REPORT_LOAD_SECONDS);
  FS_TRY(bring_up_to_date(bricks, engine, request, &home));
  held->bins = bricks->bins, held->bins.grid = home.bins.grid,
  held->bins.grid.numbering = bricks->bins.grid.numbering;
  held->copy = bricks->copy, held->partners = bricks->partners,
  held->name = engine->excludes ? bricks->names.data : NULL;
  held->own = bricks->points.received, held->places = held->own + bricks->halo.received;
  held->sources = fs_held_count(bricks), held->first_target = 0;
  FS_TRY(
      fs_reserve(fs_arena_of(engine), &bricks->sum_room, lay_out_sum(bricks, &home, NULL, &columns, held)));
  (void)lay_out_sum(bricks, &home, bricks->sum_room.data, &columns, held);
  FS_TRY(send_strengths(bricks, engine, &home, columns.strength));
  held->charges = unscaled(engine, columns.strength[0], held->sources, columns.strength[0]);
  for (int k = 0; k < 3; k++) held->dipole[k] = columns.strength[1 + k];
  held->higher = columns.higher;
  if (columns.higher) FS_TRY(send_higher(bricks, engine, &home, columns.higher));
  if (engine->subset || engine->boxes->points.separate_targets) {
    FS_TRY(send_rows(bricks, engine, &home, &columns));
    held->copies = columns.copies, held->wanted = columns.wanted;
  }
  return fs_rank_count(engine->context->ranks) > 1 ? fs_share_waves(bricks, engine, request, held)
                                                   : FARSUM_OK;
}

farsum_status fs_bring_column_home(fs_bricks *bricks, const fs_engine *engine, size_t bytes, const void *held,
                                   int32_t first, void *at_home) {
  fs_ranks *ranks = engine->context->ranks;
  const fs_route *route = &bricks->points;
  fs_exchange exchange;
  FS_TRY(fs_reserve(fs_arena_of(engine), &bricks->scratch, route->sent * bytes));
  FS_TRY(fs_post_records(ranks, route, FS_BACK, bytes, held, bricks->scratch.data, &exchange));
  FS_TRY(fs_await_exchange(ranks, &exchange));
  return fs_move_records(
      ranks, route,
      (fs_moves){bricks->scratch.data, route->place + first, NULL, fs_records_at(at_home, bytes)},
      route->entries - first);
}

static farsum_status bring_results_home(fs_engine *engine) {
  const fs_held_points *held = &engine->boxes->held;
  const fs_arrays *arrays = &engine->work->arrays;
  fs_begin_phase(engine, FARSUM_REPORT_STORE_SECONDS);
  fs_bricks *bricks = fs_bricks_of(engine);
  const int32_t first = engine->boxes->points.first_target;
  FS_TRY(fs_bring_column_home(bricks, engine, sizeof *held->results, held->results, first, arrays->results));
  return held->hessians ? fs_bring_column_home(bricks, engine, sizeof *held->hessians, held->hessians, first,
                                               arrays->hessians)
                        : FARSUM_OK;
}

void fs_join_bricks(fs_bricks *bricks, fs_boxes *boxes) {
  bricks->team = (fs_box_team){fs_orient_to_regions, deal, hold, fs_sum_over_bricks, bring_results_home};
  bricks->has_new_points = false, boxes->team = &bricks->team;
}

static farsum_status prepare_stores(fs_engine *engine, bool any_on_host) {
  return fs_prepare_stores_at_home(engine, engine->work->arrays.rows.count, any_on_host);
}

void fs_take_up_bricks(fs_bricks *bricks, fs_engine *engine) {
  bricks->stage = bricks->has_new_points ? FS_DEALT : FS_MIN(bricks->stage, FS_SURROUNDED);
  bricks->port = *engine->port, engine->port = &bricks->port;
  bricks->port.prepare_stores = prepare_stores, bricks->port.solve_exactly = fs_solve_at_home;
}

double fs_report_on_brick(const fs_bricks *bricks, farsum_report_item item) {
  if (item == FARSUM_REPORT_OWNED_POINTS) return bricks->points.received;
  return item == FARSUM_REPORT_HALO_POINTS && bricks->stage >= FS_SURROUNDED
             ? bricks->of_partners.received + bricks->halo.received
             : 0;
}
