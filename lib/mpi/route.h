/* A pattern in which ranks send each other records, planned once and used for many arrays. An entry sends one
 * item to one rank. Records arrive by rising sender, and each sender's in the order of its entries. */
#ifndef FS_ROUTE_H
#define FS_ROUTE_H

#include "base/moves.h"
#include "ranks/ranks.h"

/* Starts as all zeros, and must not move. */
typedef struct {
  int32_t entries, sent, received;
  int32_t *destination;                 /* [entry]: a rank, or FS_NOWHERE */
  int32_t *item;                        /* [entry]; null if each sends the item of its own number */
  int32_t *place;                       /* [entry]: among the records sent, which are sorted by destination */
  int64_t *sent_start, *received_start; /* [ranks + 1] */
  bool halo;
  fs_buffer destinations, items, planned;
} fs_route;

/* Refuses more than one rank's indices can count. */
farsum_status fs_check_rank_load(fs_ranks *ranks, int64_t records);

/* Makes an entry for each of so many items, whose destinations the caller sets. */
farsum_status fs_route_each(fs_ranks *ranks, fs_route *route, int64_t items);

/* Or starts with no entries, and adds them for runs of items. */
void fs_clear_route(fs_route *route, bool halo);
farsum_status fs_add_entries(fs_ranks *ranks, fs_route *route, int32_t destination, int32_t first_item,
                             int32_t items);

/* Follows the entries. */
farsum_status fs_plan_route(fs_ranks *ranks, fs_route *route);

/* Sorts the items' records as they are sent. */
void fs_pack(const fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *items,
             void *packed);

/* The reverse, with zeros for an entry that goes nowhere. */
void fs_unpack(const fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *packed,
               void *by_entry);

farsum_status fs_send_packed(fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *packed,
                             void *received);

farsum_status fs_send(fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *items,
                      void *received);

/* The same into a buffer that it makes large enough. */
farsum_status fs_send_into(fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *items,
                           fs_buffer *received);

/* From an answer to each record received to one for each record sent; or for each entry. */
farsum_status fs_send_back_packed(fs_ranks *ranks, const fs_route *route, size_t record_bytes,
                                  const void *answers, fs_buffer *packed);
farsum_status fs_send_back(fs_ranks *ranks, const fs_route *route, size_t record_bytes, const void *answers,
                           void *by_entry);

#endif
