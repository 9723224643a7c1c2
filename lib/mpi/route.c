#include "mpi/route.h"

#include <string.h>

farsum_status fs_check_rank_load(fs_ranks *ranks, int64_t records) {
  if (records <= FARSUM_MAX_COUNT) return FARSUM_OK;
  return fs_fail(ranks->host->error, FARSUM_ERROR_COUNT,
                 "ranks: one would hold %lld items, and the limit is %d; use more of them",
                 (long long)records, FARSUM_MAX_COUNT);
}

farsum_status fs_route_each(fs_ranks *ranks, fs_route *route, int64_t items) {
  fs_clear_route(route, false);
  FS_TRY(fs_check_rank_load(ranks, items));
  FS_TRY(fs_reserve(ranks->host, &route->destinations, items * sizeof(int32_t)));
  route->destination = route->destinations.data;
  route->entries = (int32_t)items;
  return FARSUM_OK;
}

void fs_clear_route(fs_route *route, bool halo) {
  route->entries = route->sent = route->received = 0;
  route->item = NULL;
  route->halo = halo;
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

static size_t lay_out(fs_route *route, int ranks, int64_t **next) {
  fs_layout layout = {route->planned.data, 0};
  route->sent_start = fs_take(&layout, (ranks + 1) * sizeof(int64_t));
  route->received_start = fs_take(&layout, (ranks + 1) * sizeof(int64_t));
  *next = fs_take(&layout, ranks * sizeof(int64_t));
  route->place = fs_take(&layout, route->entries * sizeof(int32_t));
  return layout.used;
}

farsum_status fs_plan_route(fs_ranks *ranks, fs_route *route) {
  const int all = ranks->transport.ranks;
  int64_t *next = NULL;
  FS_TRY(fs_reserve(ranks->host, &route->planned, lay_out(route, all, &next)));
  (void)lay_out(route, all, &next);
  memset(route->sent_start, 0, (all + 1) * sizeof(int64_t));
  for (int32_t entry = 0; entry < route->entries; entry++) route->sent_start[route->destination[entry] + 1]++;
  FS_TRY(fs_transpose(ranks, route->sent_start + 1, route->received_start + 1));
  route->sent_start[0] = route->received_start[0] = 0;
  for (int rank = 0; rank < all; rank++) {
    next[rank] = route->sent_start[rank];
    route->sent_start[rank + 1] += route->sent_start[rank];
    route->received_start[rank + 1] += route->received_start[rank];
  }
  FS_TRY(fs_check_rank_load(ranks, route->received_start[all]));
  route->sent = (int32_t)route->sent_start[all], route->received = (int32_t)route->received_start[all];
  for (int32_t entry = 0; entry < route->entries; entry++) {
    const int32_t destination = route->destination[entry];
    route->place[entry] = destination == FS_NOWHERE ? FS_NOWHERE : (int32_t)next[destination]++;
  }
  return FARSUM_OK;
}

/* The usual sizes are constants here, which spares each record a call. */
static inline void copy_record(char *to, const char *from, size_t bytes) {
  if (bytes == sizeof(double))
    memcpy(to, from, sizeof(double));
  else if (bytes == 4 * sizeof(double))
    memcpy(to, from, 4 * sizeof(double));
  else if (bytes == sizeof(int32_t))
    memcpy(to, from, sizeof(int32_t));
  else
    memcpy(to, from, bytes);
}

void fs_pack(const fs_route *route, size_t record_bytes, const void *items, void *packed) {
  const int32_t *place = route->place, *item = route->item;
  for (int32_t entry = 0, end = route->entries; entry < end; entry++)
    if (place[entry] != FS_NOWHERE)
      copy_record((char *)packed + place[entry] * record_bytes,
                  (const char *)items + (item ? item[entry] : entry) * record_bytes, record_bytes);
}

farsum_status fs_send(fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *items,
                      void *received) {
  FS_TRY(fs_reserve(ranks->host, &ranks->packed, route->sent * record_bytes));
  fs_pack(route, record_bytes, items, ranks->packed.data);
  FS_TRY(fs_post(ranks, record_bytes, ranks->packed.data, route->sent_start, received, route->received_start,
                 route->halo));
  return fs_wait(ranks);
}

farsum_status fs_send_into(fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *items,
                           fs_buffer *received) {
  FS_TRY(fs_reserve(ranks->host, received, route->received * record_bytes));
  return fs_send(ranks, route, record_bytes, items, received->data);
}

farsum_status fs_send_back(fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *answers,
                           void *by_entry) {
  FS_TRY(fs_reserve(ranks->host, &ranks->packed, route->sent * record_bytes));
  const char *packed = ranks->packed.data;
  FS_TRY(fs_post(ranks, record_bytes, answers, route->received_start, ranks->packed.data, route->sent_start,
                 route->halo));
  FS_TRY(fs_wait(ranks));
  const int32_t *place = route->place;
  for (int32_t entry = 0, end = route->entries; entry < end; entry++) {
    char *to = (char *)by_entry + entry * record_bytes;
    if (place[entry] == FS_NOWHERE)
      memset(to, 0, record_bytes);
    else
      copy_record(to, packed + place[entry] * record_bytes, record_bytes);
  }
  return FARSUM_OK;
}

int fs_sender_of(const fs_ranks *ranks, const fs_route *route, int64_t record) {
  int low = 0;
  for (int end = ranks->transport.ranks; end - low > 1;) {
    const int middle = (low + end) / 2;
    if (route->received_start[middle] <= record)
      low = middle;
    else
      end = middle;
  }
  return low;
}
