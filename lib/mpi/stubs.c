/* What a stub's owner tells of it in each round: its multipole, and its summary for the error control. */
#include "mpi/spread.h"

static farsum_status summarise_cells(const fs_engine *engine) {
  const fs_tree_shape *shape = engine->shape;
  const int32_t *start = shape->level_start;
  const int64_t cells = 8 * (int64_t)start[shape->levels];
  fs_buffer *room = &fs_room_of(engine)->summaries;
  FS_TRY(fs_reserve(fs_arena_of(engine), room, cells * sizeof(fs_summary)));
  fs_summarising job = {.model = {.arrays = engine->work->arrays, .kin = engine->kin, .summary = room->data}};
  FS_TRY(FS_RUN_STEP(engine, fs_summarise_leaf, &job, cells));
  for (int level = shape->levels - 1; level > 1; level--) {
    job.first_group = start[level];
    FS_TRY(FS_RUN_STEP(engine, fs_summarise_parent, &job, start[level + 1] - start[level]));
  }
  return FARSUM_OK;
}

static fs_stub_move move_of(const fs_engine *engine, int order, int32_t first_stub,
                            const fs_buffer *summaries) {
  const fs_arrays *arrays = &engine->work->arrays;
  const size_t bytes = fs_padded_terms(order) * fs_term_bytes(arrays) + sizeof(fs_summary);
  return (fs_stub_move){*arrays, (const int32_t *)fs_room_of(engine)->stub_cell.data + first_stub, order,
                        (int32_t)(bytes / sizeof(fs_stub_piece)), .summary = summaries->data};
}

/* Any step would wait for the upward pass, which can otherwise run beside the near field. */
farsum_status fs_post_multipoles(fs_engine *engine, int order) {
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  const fs_route *route = &room->stubs;
  if (route->sent) FS_TRY(summarise_cells(engine));
  fs_stub_move job = move_of(engine, order, 0, &room->summaries);
  const size_t bytes = job.pieces * sizeof(fs_stub_piece);
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->multipoles, route->received * bytes));
  FS_TRY(
      fs_open_exchange(&spread->ranks, route, FS_FORTH, bytes, room->multipoles.data, &spread->multipoles));
  job.records = spread->multipoles.outbox;
  if (route->sent) FS_TRY(FS_RUN_STEP(engine, fs_pack_multipole, &job, (int64_t)route->sent * job.pieces));
  return fs_post_exchange(&spread->ranks, &spread->multipoles);
}

farsum_status fs_receive_multipoles(fs_engine *engine, int order) {
  fs_spread *spread = engine->spread;
  const fs_spread_room *room = fs_room_of(engine);
  fs_stub_move job = move_of(engine, order, room->stubs.sent, &room->stub_summaries);
  job.records = fs_records_at(room->multipoles.data, job.pieces * sizeof(fs_stub_piece));
  FS_TRY(fs_await_exchange(&spread->ranks, &spread->multipoles));
  if (!room->stubs.received) return FARSUM_OK;
  FS_TRY(FS_RUN_STEP(engine, fs_unpack_multipole, &job, (int64_t)room->stubs.received * job.pieces));
  return engine->backend->upward(engine->work, false);
}
