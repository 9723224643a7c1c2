#include "routes/exchange.h"

#include "base/chunks.h"

__attribute__((always_inline)) static inline void move_each(fs_moves job, int32_t record_bytes, int64_t begin,
                                                            int64_t end) {
  job.to.record_bytes = record_bytes;
  for (int64_t i = begin; i < end; i++) fs_move_record(&job, i);
}

/* The usual size is a constant here, which spares each record a loop. */
static void move_chunk(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_moves *job = context;
  if (job->to.record_bytes == sizeof(double))
    move_each(*job, sizeof(double), begin, end);
  else
    move_each(*job, job->to.record_bytes, begin, end);
}

farsum_status fs_move_records(const fs_ranks *ranks, const fs_route *route, fs_moves moves, int64_t count) {
  if (route->device) return route->device->run_step(route->work, fs_move_record_number, &moves, count, NULL);
  fs_parallel_for(ranks->threads, count, FS_POINT_GRAIN, move_chunk, &moves);
  return FARSUM_OK;
}

static fs_post_room *room_of(fs_ranks *ranks, const fs_route *route) {
  return route->device ? &route->work->post : &ranks->post;
}

static const int64_t *starts_of(const fs_route *route, fs_way way) {
  return way == FS_FORTH ? route->sent_start : route->received_start;
}

static size_t foreign_bytes(const fs_ranks *ranks, const fs_exchange *exchange, fs_way way) {
  return (size_t)exchange->outbox.record_bytes * exchange->route->foreign_start[way][ranks->transport.ranks];
}

static bool is_staged(const fs_ranks *ranks, const fs_route *route) {
  return route->device && !ranks->transport.takes_device_memory;
}

farsum_status fs_open_exchange(fs_ranks *ranks, const fs_route *route, fs_way way, size_t record_bytes,
                               void *received, fs_exchange *exchange) {
  fs_post_room *room = room_of(ranks, route);
  const int64_t *own = starts_of(route, way) + ranks->transport.rank;
  *exchange = (fs_exchange){
      route, way, {NULL, NULL, (int32_t)own[0], (int32_t)(own[1] - own[0]), (int32_t)record_bytes}, received};
  FS_TRY(fs_reserve(fs_arena_of_route(ranks, route), &room->outgoing, foreign_bytes(ranks, exchange, way)));
  exchange->outbox.foreign = room->outgoing.data;
  if (exchange->outbox.owns)
    exchange->outbox.own = exchange->received + record_bytes * starts_of(route, !way)[ranks->transport.rank];
  if (!is_staged(ranks, route)) return FARSUM_OK;
  return fs_reserve(route->work->host_arena[FS_PINNED], &room->staged,
                    foreign_bytes(ranks, exchange, FS_FORTH) + foreign_bytes(ranks, exchange, FS_BACK));
}

static farsum_status copy(const fs_route *route, void *to, const void *from, size_t bytes) {
  return bytes ? route->device->copy(route->work, to, from, bytes) : FARSUM_OK;
}

/* A transport knows no stream, so all that touches its buffers must be done. */
farsum_status fs_post_exchange(fs_ranks *ranks, const fs_exchange *exchange) {
  const fs_route *route = exchange->route;
  const fs_way way = exchange->way;
  const size_t leaving = foreign_bytes(ranks, exchange, way), arriving = foreign_bytes(ranks, exchange, !way),
               record_bytes = exchange->outbox.record_bytes;
  if (is_staged(ranks, route)) {
    char *staged = room_of(ranks, route)->staged.data;
    FS_TRY(copy(route, staged, exchange->outbox.foreign, leaving));
    return fs_post(ranks, record_bytes, staged, route->foreign_start[way], staged + leaving,
                   route->foreign_start[!way], route->halo);
  }
  if (route->device && leaving + arriving) FS_TRY(route->device->wait(route->work));
  return fs_post(ranks, record_bytes, exchange->outbox.foreign, route->foreign_start[way], exchange->received,
                 starts_of(route, !way), route->halo);
}

farsum_status fs_await_exchange(fs_ranks *ranks, const fs_exchange *exchange) {
  const fs_route *route = exchange->route;
  FS_TRY(fs_wait_for_ranks(ranks));
  if (!is_staged(ranks, route)) return FARSUM_OK;
  const int64_t *own = starts_of(route, !exchange->way) + ranks->transport.rank;
  const size_t before = own[0] * exchange->outbox.record_bytes,
               after = own[1] * exchange->outbox.record_bytes;
  const char *staged =
      (char *)room_of(ranks, route)->staged.data + foreign_bytes(ranks, exchange, exchange->way);
  FS_TRY(copy(route, exchange->received, staged, before));
  return copy(route, exchange->received + after, staged + before,
              foreign_bytes(ranks, exchange, !exchange->way) - before);
}

farsum_status fs_complete_exchange(fs_ranks *ranks, const fs_exchange *exchange) {
  FS_TRY(fs_post_exchange(ranks, exchange));
  return fs_await_exchange(ranks, exchange);
}

farsum_status fs_post_records(fs_ranks *ranks, const fs_route *route, fs_way way, size_t record_bytes,
                              const void *records, void *received, fs_exchange *exchange) {
  FS_TRY(fs_open_exchange(ranks, route, way, record_bytes, received, exchange));
  FS_TRY(way == FS_FORTH
             ? fs_move_records(ranks, route, (fs_moves){records, route->item, route->place, exchange->outbox},
                               route->entries)
             : fs_move_records(ranks, route, (fs_moves){.from = records, .to = exchange->outbox},
                               route->received));
  return fs_post_exchange(ranks, exchange);
}

farsum_status fs_send(fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *items,
                      void *received) {
  fs_exchange exchange;
  FS_TRY(fs_post_records(ranks, route, FS_FORTH, record_bytes, items, received, &exchange));
  return fs_await_exchange(ranks, &exchange);
}

farsum_status fs_send_into(fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *items,
                           fs_buffer *received) {
  FS_TRY(fs_reserve(fs_arena_of_route(ranks, route), received, route->received * record_bytes));
  return fs_send(ranks, route, record_bytes, items, received->data);
}

farsum_status fs_send_back(fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *answers,
                           void *by_entry) {
  fs_buffer *returned = &room_of(ranks, route)->returned;
  fs_exchange exchange;
  FS_TRY(fs_reserve(fs_arena_of_route(ranks, route), returned, route->sent * record_bytes));
  FS_TRY(fs_post_records(ranks, route, FS_BACK, record_bytes, answers, returned->data, &exchange));
  FS_TRY(fs_await_exchange(ranks, &exchange));
  return fs_move_records(
      ranks, route, (fs_moves){returned->data, route->place, NULL, fs_records_at(by_entry, record_bytes)},
      route->entries);
}
