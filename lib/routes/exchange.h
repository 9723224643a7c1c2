/* Records on their way along a route. A device's go straight to a transport that takes its memory, and
 * otherwise through pinned memory. Those that a rank sends itself stay in the memory that they are in. */
#ifndef FS_EXCHANGE_H
#define FS_EXCHANGE_H

#include "routes/route.h"

typedef struct {
  const fs_route *route;
  fs_way way; /* back, each record received is answered by one, and those arrive as the records were sent */
  fs_outbox outbox;
  char *received;
} fs_exchange;

/* An exchange in its three parts; no other may come between them. After the first, the caller's step writes
 * each record to the outbox. The second is collective, and waits for that step. What is then sent to the back
 * end runs while the records travel, and must leave `received` alone until the third. */
farsum_status fs_open_exchange(fs_ranks *ranks, const fs_route *route, fs_way way, size_t record_bytes,
                               void *received, fs_exchange *exchange);
farsum_status fs_post_exchange(fs_ranks *ranks, const fs_exchange *exchange);
farsum_status fs_await_exchange(fs_ranks *ranks, const fs_exchange *exchange);

/* The last two at once. */
farsum_status fs_complete_exchange(fs_ranks *ranks, const fs_exchange *exchange);

/* The first two, for an array of the items' records; or of the answers, in the order of arrival. */
farsum_status fs_post_records(fs_ranks *ranks, const fs_route *route, fs_way way, size_t record_bytes,
                              const void *records, void *received, fs_exchange *exchange);

/* All three. */
farsum_status fs_send(fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *items,
                      void *received);

/* The same into a buffer that it makes large enough. */
farsum_status fs_send_into(fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *items,
                           fs_buffer *received);

/* From an answer to each record received to one for each entry; zeros if that goes nowhere. */
farsum_status fs_send_back(fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *answers,
                           void *by_entry);

/* Within the route's memory, as in fs_moves. Not collective. */
farsum_status fs_move_records(const fs_ranks *ranks, const fs_route *route, fs_moves moves, int64_t count);

/* Records that follow each other. */
static inline fs_outbox fs_records_at(void *first, size_t record_bytes) {
  return (fs_outbox){.foreign = first, .record_bytes = (int32_t)record_bytes};
}

#endif
