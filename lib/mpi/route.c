#include "mpi/route.h"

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

farsum_status fs_plan_route(fs_ranks *ranks, fs_route *route) {
  const int all = ranks->transport.ranks;
  const size_t starts = all + 1;
  FS_TRY(fs_reserve(ranks->host, &route->planned,
                    2 * starts * sizeof(int64_t) + (starts + route->entries) * sizeof(int32_t)));
  route->sent_start = route->planned.data, route->received_start = route->sent_start + starts;
  int32_t *start = (int32_t *)(route->received_start + starts);
  route->place = start + starts;
  FS_TRY(fs_sort_items((fs_counting_sort){route->destination, route->entries, all, start, route->place, NULL},
                       ranks->host, &ranks->packed, ranks->threads));
  route->sent = start[all];
  for (int rank = 0; rank < all; rank++) route->sent_start[rank + 1] = start[rank + 1] - start[rank];
  FS_TRY(fs_transpose(ranks, route->sent_start + 1, route->received_start + 1));
  route->sent_start[0] = route->received_start[0] = 0;
  for (int rank = 0; rank < all; rank++) {
    route->sent_start[rank + 1] += route->sent_start[rank];
    route->received_start[rank + 1] += route->received_start[rank];
  }
  FS_TRY(fs_check_rank_load(ranks, route->received_start[all]));
  route->received = (int32_t)route->received_start[all];
  return FARSUM_OK;
}

void fs_pack(const fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *items,
             void *packed) {
  fs_move_records((fs_moves){items, route->item, packed, route->place, record_bytes}, route->entries,
                  ranks->threads);
}

void fs_unpack(const fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *packed,
               void *by_entry) {
  fs_move_records((fs_moves){packed, route->place, by_entry, NULL, record_bytes}, route->entries,
                  ranks->threads);
}

farsum_status fs_send_packed(fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *packed,
                             void *received) {
  FS_TRY(
      fs_post(ranks, record_bytes, packed, route->sent_start, received, route->received_start, route->halo));
  return fs_wait_for_ranks(ranks);
}

farsum_status fs_send(fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *items,
                      void *received) {
  FS_TRY(fs_reserve(ranks->host, &ranks->packed, route->sent * record_bytes));
  fs_pack(ranks, route, record_bytes, items, ranks->packed.data);
  return fs_send_packed(ranks, route, record_bytes, ranks->packed.data, received);
}

farsum_status fs_send_into(fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *items,
                           fs_buffer *received) {
  FS_TRY(fs_reserve(ranks->host, received, route->received * record_bytes));
  return fs_send(ranks, route, record_bytes, items, received->data);
}

farsum_status fs_send_back_packed(fs_ranks *ranks, const fs_route *route, size_t record_bytes,
                                  const void *answers, fs_buffer *packed) {
  FS_TRY(fs_reserve(ranks->host, packed, route->sent * record_bytes));
  FS_TRY(fs_post(ranks, record_bytes, answers, route->received_start, packed->data, route->sent_start,
                 route->halo));
  return fs_wait_for_ranks(ranks);
}

farsum_status fs_send_back(fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *answers,
                           void *by_entry) {
  FS_TRY(fs_send_back_packed(ranks, route, record_bytes, answers, &ranks->packed));
  fs_unpack(ranks, route, record_bytes, ranks->packed.data, by_entry);
  return FARSUM_OK;
}
