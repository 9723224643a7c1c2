/* The ranks that share a plan, and how they stay in step.
 *
 * Every exchange starts with a poll of the ranks' statuses. A rank that fails on its own returns to the top
 * of its call and polls there, which the others meet at their next exchange. So all learn of the failure at
 * one point, and none waits for a rank that has left. A lone plan has null ranks, and nothing here does
 * anything. */
#ifndef FS_RANKS_H
#define FS_RANKS_H

#include "base/arena.h"
#include "base/tally.h"
#include "ranks/transport.h"
FS_BEGIN_C

typedef struct {
  double bytes, halo_bytes, seconds;
} fs_traffic;

enum { FS_FOR_POINTS, FS_FOR_SUM, FS_FOR_OTHERS, FS_ACCOUNTS };

/* Scratch for the exchanges (routes/exchange.h) in one memory. */
typedef struct {
  fs_buffer outgoing, returned, staged;
} fs_post_room;

typedef struct fs_ranks {
  fs_transport transport;
  fs_arena *host;
  const char *call;
  int threads;
  bool failed; /* in this call, and all ranks know */
  bool posted;
  int accused; /* the rank that a failure here is put down to */
  int account;
  fs_traffic traffic[FS_ACCOUNTS];
  fs_post_room post; /* the host's */
} fs_ranks;

static inline int fs_rank_count(const fs_ranks *ranks) { return ranks ? ranks->transport.ranks : 1; }

/* Starts a collective call, and the count of its traffic. */
void fs_begin_collective(fs_ranks *ranks, const char *call, int account);

/* The status of the lowest rank that has failed, whose message all then have. */
farsum_status fs_agree(fs_ranks *ranks, farsum_status own);

/* For a failure that this rank has found in another's input. Not collective. */
static inline farsum_status fs_accuse(fs_ranks *ranks, int culprit, farsum_status status) {
  ranks->accused = culprit;
  return status;
}

/* For a failure that all ranks have found in the whole's largest value: it is that of a rank that has it. */
farsum_status fs_blame_largest(fs_ranks *ranks, double own_value, farsum_status status);

enum { FS_MOST_ALIKE = 16 };

/* Refuses values that are not those of rank 0. `name` is for the message. */
farsum_status fs_require_alike(fs_ranks *ranks, const char *name, const double values[], int count);

/* In place. Counts are exact as doubles up to 2^53. */
farsum_status fs_sum_over(fs_ranks *ranks, double values[], int64_t count);
farsum_status fs_max_over(fs_ranks *ranks, double values[], int64_t count);
farsum_status fs_count_over(fs_ranks *ranks, int64_t *count);
farsum_status fs_any_over(fs_ranks *ranks, bool flags[], int64_t count);
farsum_status fs_bounds_over(fs_ranks *ranks, double least[], double most[], int count);
farsum_status fs_tally_over(fs_ranks *ranks, fs_tally *tally);

/* The sum of the lower ranks' counts. */
farsum_status fs_count_before(fs_ranks *ranks, int64_t count, int64_t *before);

/* As in fs_transport. `halo` says where the bytes are counted. */
farsum_status fs_transpose(fs_ranks *ranks, const int64_t sent[], int64_t received[]);
farsum_status fs_post(fs_ranks *ranks, size_t record_bytes, const void *sent, const int64_t sent_start[],
                      void *received, const int64_t received_start[], bool halo);
farsum_status fs_wait_for_ranks(fs_ranks *ranks);

FS_END_C
#endif
