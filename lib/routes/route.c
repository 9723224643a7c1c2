#include "routes/route.h"

#include <string.h>

farsum_status fs_check_rank_load(fs_ranks *ranks, int64_t records) {
  if (records <= FARSUM_MAX_COUNT) return FARSUM_OK;
  return fs_fail(ranks->host->error, FARSUM_ERROR_COUNT,
                 "ranks: one would hold %lld items, and the limit is %d; use more of them",
                 (long long)records, FARSUM_MAX_COUNT);
}

void fs_clear_route(const fs_engine *engine, fs_route *route, bool halo) {
  route->entries = route->sent = route->received = 0;
  route->destination = route->item = route->place = NULL;
  route->halo = halo;
  route->device = engine && fs_is_on_device(engine) ? engine->backend : NULL;
  route->work = route->device ? engine->work : NULL;
}

farsum_status fs_make_entries(fs_ranks *ranks, fs_route *route, int64_t entries, bool listed) {
  fs_arena *arena = fs_arena_of_route(ranks, route);
  FS_TRY(fs_check_rank_load(ranks, entries));
  FS_TRY(fs_reserve(arena, &route->destinations, entries * sizeof(int32_t)));
  if (listed) FS_TRY(fs_reserve(arena, &route->items, entries * sizeof(int32_t)));
  route->destination = route->destinations.data, route->item = listed ? route->items.data : NULL;
  route->entries = (int32_t)entries;
  return FARSUM_OK;
}

farsum_status fs_add_entries(fs_ranks *ranks, fs_route *route, int32_t destination, int32_t first_item,
                             int32_t items) {
  const size_t kept = route->entries * sizeof(int32_t), bytes = kept + items * sizeof(int32_t);
  FS_TRY(fs_check_rank_load(ranks, (int64_t)route->entries + items));
  FS_TRY(fs_extend(ranks->host, &route->destinations, bytes, kept));
  FS_TRY(fs_extend(ranks->host, &route->items, bytes, kept));
  route->destination = route->destinations.data, route->item = route->items.data;
  for (int32_t i = 0; i < items; i++) {
    route->destination[route->entries] = destination;
    route->item[route->entries++] = first_item + i;
  }
  return FARSUM_OK;
}

/* Returns room for as many of 32 bits. */
static farsum_status reserve_starts(fs_ranks *ranks, fs_route *route, int32_t **spare) {
  const size_t starts = ranks->transport.ranks + 1;
  FS_TRY(fs_reserve(ranks->host, &route->starts, starts * (4 * sizeof(int64_t) + sizeof(int32_t))));
  route->sent_start = route->starts.data, route->received_start = route->sent_start + starts;
  for (int way = FS_FORTH; way <= FS_BACK; way++)
    route->foreign_start[way] = route->sent_start + (2 + way) * starts;
  *spare = (int32_t *)(route->sent_start + 4 * starts);
  return FARSUM_OK;
}

/* From the counts to be sent, which follow the first of their starts. */
static farsum_status find_starts(fs_ranks *ranks, fs_route *route) {
  const int all = ranks->transport.ranks;
  int64_t *const start[2] = {route->sent_start, route->received_start};
  FS_TRY(fs_transpose(ranks, route->sent_start + 1, route->received_start + 1));
  for (int way = FS_FORTH; way <= FS_BACK; way++) {
    int64_t *foreign = route->foreign_start[way];
    start[way][0] = foreign[0] = 0;
    for (int rank = 0; rank < all; rank++) {
      foreign[rank + 1] = foreign[rank] + (rank == ranks->transport.rank ? 0 : start[way][rank + 1]);
      start[way][rank + 1] += start[way][rank];
    }
    FS_TRY(fs_check_rank_load(ranks, start[way][all]));
  }
  route->sent = (int32_t)route->sent_start[all], route->received = (int32_t)route->received_start[all];
  return FARSUM_OK;
}

/* FS_NOWHERE sorts as one more key. */
static farsum_status sort_on_device(const fs_route *route, int ranks, int32_t start[]) {
  fs_workspace *work = route->work;
  FS_TRY(fs_reserve(work->arena, &work->post.outgoing, (route->entries + (size_t)ranks + 2) * sizeof *start));
  int32_t *order = work->post.outgoing.data;
  const fs_key_sort sort = {route->destination, route->entries, ranks + 1, order, order + route->entries};
  const fs_entry_placing placing = {route->destination, order, sort.start + ranks, route->place};
  FS_TRY(route->device->run_step(work, fs_sort_by_key_number, &sort, 1, NULL));
  FS_TRY(route->device->run_step(work, fs_place_entry_number, &placing, route->entries, NULL));
  return route->device->copy(work, start, sort.start, (ranks + 1) * sizeof *start);
}

farsum_status fs_plan_route(fs_ranks *ranks, fs_route *route) {
  const int all = ranks->transport.ranks;
  int32_t *start = NULL;
  FS_TRY(reserve_starts(ranks, route, &start));
  FS_TRY(fs_reserve(fs_arena_of_route(ranks, route), &route->places, route->entries * sizeof(int32_t)));
  route->place = route->places.data;
  const fs_counting_sort on_host = {route->destination, route->entries, all, start, route->place, NULL};
  FS_TRY(route->device && route->entries
             ? sort_on_device(route, all, start)
             : fs_sort_items(on_host, ranks->host, &ranks->post.outgoing, ranks->threads));
  for (int rank = 0; rank < all; rank++) route->sent_start[rank + 1] = start[rank + 1] - start[rank];
  return find_starts(ranks, route);
}

farsum_status fs_plan_runs(fs_ranks *ranks, fs_route *route, const int64_t count[]) {
  int32_t *spare = NULL;
  FS_TRY(reserve_starts(ranks, route, &spare));
  memcpy(route->sent_start + 1, count, ranks->transport.ranks * sizeof *count);
  FS_TRY(find_starts(ranks, route));
  route->entries = route->sent;
  return FARSUM_OK;
}
