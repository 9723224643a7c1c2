/* A pattern in which ranks send each other records, planned once and used for many arrays. An entry sends one
 * item to one rank. Records arrive by rising sender, and each sender's in the order of its entries.
 *
 * A route's arrays, and all records that take it (exchange.h), are in one memory: a back end's, or with a
 * null engine the host's. Only the starts are always on the host. */
#ifndef FS_ROUTE_H
#define FS_ROUTE_H

#include "routes/steps.h"
#include "sum/engine.h"

typedef enum { FS_FORTH, FS_BACK } fs_way;

/* Starts as all zeros, must not move, and keeps to one memory for life. */
typedef struct {
  int32_t entries, sent, received;
  int32_t *destination;                 /* [entry]: a rank, or FS_NOWHERE */
  int32_t *item;                        /* [entry]; null if each sends the item of its own number */
  int32_t *place;                       /* [entry]: among the records sent, which are sorted by destination */
  int64_t *sent_start, *received_start; /* [ranks + 1] */
  int64_t *foreign_start[2];            /* [fs_way]: those two, without this rank's own records */
  bool halo;                            /* says where its bytes are counted */
  const fs_backend *device;             /* null on the host */
  fs_workspace *work;
  fs_buffer destinations, items, places, starts;
} fs_route;

/* Refuses more than one rank's indices can count. */
farsum_status fs_check_rank_load(fs_ranks *ranks, int64_t records);

/* Starts anew, with no entries. */
void fs_clear_route(const fs_engine *engine, fs_route *route, bool halo);

/* Then makes so many, whose destinations the caller sets; and their items, if they are `listed`. */
farsum_status fs_make_entries(fs_ranks *ranks, fs_route *route, int64_t entries, bool listed);

/* Or, on the host, adds them for runs of items. */
farsum_status fs_add_entries(fs_ranks *ranks, fs_route *route, int32_t destination, int32_t first_item,
                             int32_t items);

/* Follows the entries. Collective; on a device it sorts (sum/ordering.h) and waits. */
farsum_status fs_plan_route(fs_ranks *ranks, fs_route *route);

/* In place of the last three, for items that are sorted already: rank r gets count[r] of them. The entries'
 * arrays are then null. */
farsum_status fs_plan_runs(fs_ranks *ranks, fs_route *route, const int64_t count[]);

static inline fs_arena *fs_arena_of_route(const fs_ranks *ranks, const fs_route *route) {
  return route->device ? route->work->arena : ranks->host;
}

#endif
