/* The locally essential tree: its slots, and the guide that gives it a cell for every stub. */
#include "mpi/spread.h"
#include "sum/columns.h"

enum { ROW_BYTES = 8 * sizeof(int32_t) };

fs_halo_need fs_halo_need_of(const fs_spread *spread, const fs_request *request, fs_form form) {
  if (!fs_has_plummer_law(spread)) return (fs_halo_need){0};
  return (fs_halo_need){fs_nominal_tolerance(request), 1 + form.dipoles + form.hessian};
}

/* Only with a refit may the bits depend on the sums before. */
bool fs_halo_suits(const fs_engine *engine, const fs_request *request) {
  const fs_halo_need held = engine->spread->rule.need,
                     need = fs_halo_need_of(engine->spread, request, request->form);
  if (engine->refits) return held.tolerance <= need.tolerance && held.derivatives >= need.derivatives;
  return engine->spread->complete && held.tolerance == need.tolerance && held.derivatives == need.derivatives;
}

/* Makes room for so many, and keeps the owned ones. A back end needs a point even where there is none. */
static farsum_status complete_cloud(const fs_engine *engine, int kind, int64_t count) {
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  const bool softened = spread->rule.softening.longest > 0;
  const size_t kept = room->route[kind].received;
  FS_TRY(fs_check_rank_load(&spread->ranks, count));
  spread->count[kind] = (int32_t)FS_MAX(count, 1);
  if (count == 0) {
    FS_TRY(fs_upload(engine, &room->position[kind], spread->domains.cell->centre, sizeof(fs_position)));
    return softened ? fs_upload(engine, &room->length[kind], &spread->rule.softening.shortest, sizeof(double))
                    : FARSUM_OK;
  }
  FS_TRY(fs_extend(fs_arena_of(engine), &room->position[kind], count * sizeof(fs_position),
                   kept * sizeof(fs_position)));
  return softened ? fs_extend(fs_arena_of(engine), &room->length[kind], count * sizeof(double),
                              kept * sizeof(double))
                  : FARSUM_OK;
}

static farsum_status size_stubs(const fs_engine *engine, fs_guiding *job, fs_tally *sizes) {
  fs_spread_room *room = fs_room_of(engine);
  const int32_t sent = room->stubs.sent, received = room->stubs.received;
  const int64_t stubs = (int64_t)sent + received;
  FS_TRY(fs_reserve(fs_arena_of(engine), room->scratch, (stubs + received) * sizeof(int32_t)));
  *job = (fs_guiding){room->stub.data, sent, room->scratch->data, (int32_t *)room->scratch->data + stubs,
                      .root = engine->spread->domains.cell[0]};
  *sizes = fs_no_tally();
  if (stubs) FS_TRY(FS_RUN_TALLY(engine, fs_size_stub, job, stubs, sizes));
  return fs_check_rank_load(&engine->spread->ranks, (int64_t)sizes->sum[FS_GUIDE_ROWS]);
}

static farsum_status make_guide(const fs_engine *engine, fs_guiding *job, const fs_tally *sizes,
                                fs_tree_spec *spec) {
  static const int32_t first_rows[8 * FS_FIRST_GUIDE_ROWS] = {[FS_GUIDE_ROOT] = FS_FIRST_GUIDE_ROWS - 1};
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  const int32_t stubs = room->stubs.sent + room->stubs.received;
  const size_t bytes = (FS_FIRST_GUIDE_ROWS + (size_t)sizes->sum[FS_GUIDE_ROWS]) * ROW_BYTES;
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->guide, bytes));
  FS_TRY(fs_copy(engine, room->guide.data, first_rows, sizeof first_rows));
  if (stubs) FS_TRY(FS_RUN_KERNEL(engine, fs_add_up, (&(fs_counts){job->first_row, stubs})));
  spec->guide = job->guide = room->guide.data, spec->guide_depth = (int32_t)fmax(sizes->most[0], 1);
  FS_TRY(FS_RUN_STEP(engine, fs_guide_to_stub, job, stubs));
  if (!engine->context->host_tree) return FARSUM_OK;
  FS_TRY(fs_reserve(spread->ranks.host, &spread->guide, bytes));
  spec->guide = spread->guide.data;
  return fs_copy(engine, spread->guide.data, room->guide.data, bytes);
}

static farsum_status fill_slots(const fs_engine *engine, fs_tree_spec *spec) {
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  const int64_t particles = (int64_t)spread->owned + room->halo.received;
  fs_guiding job;
  fs_tally sizes;
  FS_TRY(size_stubs(engine, &job, &sizes));
  FS_TRY(complete_cloud(engine, FS_SOURCES, particles + (int64_t)sizes.sum[FS_STAND_IN_COUNT]));
  if (spread->separate_targets) FS_TRY(complete_cloud(engine, FS_TARGETS, room->route[FS_TARGETS].received));
  spread->particles = (int32_t)particles;
  FS_TRY(make_guide(engine, &job, &sizes, spec));
  FS_TRY(fs_put_stand_ins(engine, job.first_stand_in));
  FS_TRY(fs_send_to_halo(engine, sizeof(fs_position), room->position[FS_SOURCES].data));
  if (spread->rule.softening.longest == 0) return FARSUM_OK;
  return fs_send_to_halo(engine, sizeof(double), room->length[FS_SOURCES].data);
}

void fs_take_up_tree(fs_engine *engine) {
  const fs_spread *spread = engine->spread;
  engine->context->trees_built++;
  engine->shape = engine->work->shape;
  engine->sources = spread->count[FS_SOURCES], engine->targets = spread->count[spread->separate_targets];
}

static farsum_status build(fs_engine *engine, fs_tree_spec *spec) {
  const fs_spread *spread = engine->spread;
  const fs_spread_room *room = fs_room_of(engine);
  fs_view positions[FS_CLOUDS] = {0}, lengths[FS_CLOUDS] = {0};
  for (int kind = 0; kind <= spread->separate_targets; kind++) {
    positions[kind] = fs_view_of_positions(engine, room->position[kind].data, spread->count[kind]);
    lengths[kind] = fs_view_of_doubles(engine, room->length[kind].data, 1, spread->count[kind]);
  }
  const fs_points points = {positions[FS_SOURCES], positions[FS_TARGETS], spread->separate_targets};
  fs_take_up_tree(engine);
  FS_TRY(engine->backend->build(engine->work, &points, spec));
  return fs_load_lengths(engine, &spread->rule.softening, lengths, 0, 1);
}

static farsum_status find_stubs(const fs_engine *engine) {
  fs_spread_room *room = fs_room_of(engine);
  const int64_t stubs = (int64_t)room->stubs.sent + room->stubs.received;
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->stub_cell, stubs * sizeof(int32_t)));
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->stub_summaries, room->stubs.received * sizeof(fs_summary)));
  return FS_RUN_STEP(engine, fs_find_stub,
                     (&(fs_stub_search){engine->work->arrays.tree, room->stub.data, room->stub_cell.data}),
                     stubs);
}

farsum_status fs_build_essential_tree(fs_engine *engine, fs_halo_need need) {
  fs_spread *spread = engine->spread;
  fs_tree_spec spec = spread->spec;
  FS_TRY(fs_agree(&spread->ranks, FARSUM_OK));
  spread->rule.need = need;
  spread->complete = false;
  FS_TRY(fs_choose_exports(engine));
  FS_TRY(fill_slots(engine, &spec));
  FS_TRY(fs_find_kin(engine));
  FS_TRY(build(engine, &spec));
  FS_TRY(find_stubs(engine));
  FS_TRY(fs_plan_stand_ins(engine));
  FS_TRY(fs_agree(&spread->ranks, FARSUM_OK));
  spread->complete = true;
  return FARSUM_OK;
}
