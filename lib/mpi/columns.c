/* Columns of doubles on the host, and their ways in and out. */
#include "base/copy.h"
#include "mpi/state.h"

farsum_status fs_reserve_columns(fs_spread *spread, fs_buffer *room, int64_t count, fs_columns *columns) {
  const bool softened = spread->softening.longest > 0;
  FS_TRY(fs_reserve(spread->ranks.host, room, (3 + softened) * count * sizeof(double)));
  double *first = room->data;
  *columns = (fs_columns){
      {first, first + count, first + 2 * count}, softened ? first + 3 * count : NULL, (int32_t)count};
  return FARSUM_OK;
}

fs_view fs_view_of_doubles(const double *first, int components, int64_t count, bool on_device) {
  return fs_planar_view((double *)first, first ? count : 0, components, on_device);
}

static size_t bytes_of(const fs_view *view) { return view->components * view->count * sizeof(double); }

farsum_status fs_upload(const fs_engine *engine, fs_buffer *room, const void *from, size_t bytes) {
  FS_TRY(fs_reserve(fs_arena_of(engine), room, bytes));
  return fs_copy(engine, room->data, from, bytes);
}

farsum_status fs_copy_in(const fs_engine *engine, fs_copying job) {
  const fs_view on_host = job.to;
  if (!job.from.on_device || !on_host.count) {
    engine->context->on_host->run_step(fs_copy_value_number, &job, on_host.count, NULL,
                                       engine->context->threads);
    return FARSUM_OK;
  }
  fs_buffer *room = &fs_room_of(engine)->staged;
  FS_TRY(fs_reserve(fs_arena_of(engine), room, bytes_of(&on_host)));
  job.to = fs_view_of_doubles(room->data, on_host.components, on_host.count, true);
  FS_TRY(FS_RUN_STEP(engine, fs_copy_value, &job, on_host.count));
  return fs_copy(engine, on_host.component[0], room->data, bytes_of(&on_host));
}

farsum_status fs_copy_to_device(const fs_engine *engine, const fs_view *on_host, const fs_view *to) {
  fs_buffer *room = &fs_room_of(engine)->staged;
  FS_TRY(fs_upload(engine, room, on_host->component[0], bytes_of(on_host)));
  const fs_copying job = {fs_view_of_doubles(room->data, to->components, to->count, true), *to, .factor = 1};
  return FS_RUN_STEP(engine, fs_copy_value, &job, to->count);
}

farsum_status fs_read_columns(const fs_engine *engine, const fs_view *view, double scale, double common,
                              const fs_view *to) {
  if (view->component[0]) return fs_copy_in(engine, (fs_copying){*view, *to, .factor = scale});
  for (int64_t i = 0; i < to->components * to->count; i++) ((double *)to->component[0])[i] = scale * common;
  return FARSUM_OK;
}

farsum_status fs_send_to_owners(fs_spread *spread, const void *given, void *slots) {
  const fs_tree *owned = &spread->owned.tree;
  FS_TRY(fs_send_into(&spread->ranks, &spread->route[FS_SOURCES], sizeof(double), given, spread->scratch));
  return fs_move_records(
      &spread->ranks, spread->route,
      (fs_moves){spread->scratch->data, NULL, owned->target_rank, fs_records_at(slots, sizeof(double))},
      owned->sources);
}

farsum_status fs_send_to_halo(fs_spread *spread, void *slots) {
  return fs_send(&spread->ranks, &spread->halo.points, sizeof(double), slots,
                 (char *)slots + spread->owned.tree.sources * sizeof(double));
}

fs_arrays fs_arrays_of_slots(const fs_engine *engine) {
  const fs_spread *spread = engine->spread;
  const fs_columns *slots = &spread->local[FS_SOURCES];
  fs_arrays arrays = {.tree = spread->owned.tree,
                      .softening = spread->softening,
                      .charge = fs_strength_column(engine, &spread->strengths, 0)};
  arrays.softening.source = arrays.softening.target = slots->length;
  for (int k = 0; k < 3; k++) {
    arrays.tree.source[k] = arrays.tree.target[k] = slots->position[k];
    arrays.dipole[k] = fs_strength_column(engine, &spread->strengths, 1 + k);
  }
  return arrays;
}
