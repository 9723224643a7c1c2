/* The slots' columns, and their ways in and out. */
#include "base/copy.h"
#include "mpi/state.h"

double *fs_strength_column(const fs_engine *engine, int column) {
  const fs_workspace *work = engine->work;
  if (column && !work->form.dipoles) return NULL;
  return (double *)fs_room_of(engine)->strengths.data +
         (int64_t)(column ? work->form.vectors + column - 1 : work->vector) *
             engine->spread->count[FS_SOURCES];
}

fs_view fs_view_of_doubles(const fs_engine *engine, const double *first, int components, int64_t count) {
  return fs_planar_view((double *)first, first ? count : 0, components, fs_is_on_device(engine));
}

fs_view fs_view_of_positions(const fs_engine *engine, const fs_position *first, int64_t count) {
  fs_view view = {
      .stride = sizeof *first, .count = count, .components = 3, .on_device = fs_is_on_device(engine)};
  for (int k = 0; count && k < 3; k++) view.component[k] = (char *)&first->along[k];
  return view;
}

farsum_status fs_upload(const fs_engine *engine, fs_buffer *room, const void *from, size_t bytes) {
  FS_TRY(fs_reserve(fs_arena_of(engine), room, bytes));
  return fs_copy(engine, room->data, from, bytes);
}

farsum_status fs_send_values(const fs_engine *engine, int kind, fs_value_packing values, double *owned) {
  const fs_route *route = &fs_room_of(engine)->route[kind];
  fs_exchange exchange;
  FS_TRY(fs_open_exchange(&engine->spread->ranks, route, FS_FORTH, sizeof *owned, owned, &exchange));
  values.place = route->place, values.outbox = exchange.outbox;
  FS_TRY(FS_RUN_STEP(engine, fs_pack_value, &values, route->entries));
  return fs_complete_exchange(&engine->spread->ranks, &exchange);
}

farsum_status fs_send_to_halo(const fs_engine *engine, size_t record_bytes, void *slots) {
  return fs_send(&engine->spread->ranks, &fs_room_of(engine)->halo, record_bytes, slots,
                 (char *)slots + engine->spread->owned * record_bytes);
}

farsum_status fs_send_from_host(const fs_engine *engine, const fs_route *route, size_t record_bytes,
                                const void *items, int64_t count, void *received) {
  fs_buffer *scratch = fs_room_of(engine)->scratch;
  if (!fs_is_on_device(engine)) return fs_send(&engine->spread->ranks, route, record_bytes, items, received);
  FS_TRY(fs_upload(engine, &scratch[0], items, count * record_bytes));
  FS_TRY(fs_send_into(&engine->spread->ranks, route, record_bytes, scratch[0].data, &scratch[1]));
  return fs_copy(engine, received, scratch[1].data, route->received * record_bytes);
}

farsum_status fs_copy_slots(const fs_engine *engine, bool loaded) {
  fs_spread *spread = engine->spread;
  const fs_spread_room *room = fs_room_of(engine);
  fs_host_slots *slots = &spread->on_host;
  const double **const column[] = {&slots->charge, &slots->dipole[0], &slots->dipole[1], &slots->dipole[2],
                                   &slots->length};
  const size_t columns = sizeof column / sizeof *column, count = spread->particles;
  *slots =
      (fs_host_slots){.position = room->position[FS_SOURCES].data,
                      .length = spread->rule.softening.longest > 0 ? room->length[FS_SOURCES].data : NULL};
  for (int k = 0; loaded && k < 4; k++) *column[k] = fs_strength_column(engine, k);
  const fs_higher *higher = loaded && !engine->images ? engine->higher : NULL;
  if (higher)
    slots->higher =
        (fs_higher_column){higher->slots.source, higher->slots.count, {higher->factor[0], higher->factor[1]}};
  if (!fs_is_on_device(engine)) return FARSUM_OK;
  const size_t bytes = (3 + columns) * count * sizeof(double),
               of_higher = slots->higher.count * sizeof *slots->higher.given;
  FS_TRY(fs_reserve(spread->ranks.host, &spread->slot_copy, bytes + of_higher));
  FS_TRY(fs_copy(engine, (char *)spread->slot_copy.data + bytes, slots->higher.given, of_higher));
  if (higher) slots->higher.given = (void *)((char *)spread->slot_copy.data + bytes);
  FS_TRY(fs_copy(engine, spread->slot_copy.data, slots->position, count * sizeof(fs_position)));
  slots->position = spread->slot_copy.data;
  for (size_t k = 0; k < columns; k++) {
    double *copy = (double *)spread->slot_copy.data + (3 + k) * count;
    if (!*column[k]) continue;
    FS_TRY(fs_copy(engine, copy, *column[k], count * sizeof *copy));
    *column[k] = copy;
  }
  return FARSUM_OK;
}
