/* The steps (sum/steps.h) that plan a route and move its records. */
#ifndef FS_ROUTES_STEPS_H
#define FS_ROUTES_STEPS_H

#include "base/counting_sort.h"
#include "sum/steps.h"

typedef struct {
  const int32_t *destination, *order; /* the latter sorted by the former */
  const int32_t *sent;                /* one count */
  int32_t *place;
} fs_entry_placing;

FS_SHARED void fs_place_entry(const fs_entry_placing *job, int64_t item) {
  if (job->destination[item] == FS_NOWHERE) job->place[item] = FS_NOWHERE;
  if (item < *job->sent) job->place[job->order[item]] = (int32_t)item;
}

/* Room for the records that a rank sends. Those to itself are written where they arrive. */
typedef struct {
  char *foreign, *own;
  int32_t first_own, owns;
  int32_t record_bytes; /* a multiple of 4 */
} fs_outbox;

FS_SHARED void *fs_record_in(const fs_outbox *box, int64_t record) {
  const int64_t beyond = record - box->first_own;
  if (beyond >= 0 && beyond < box->owns) return box->own + beyond * box->record_bytes;
  return box->foreign + (beyond < 0 ? record : record - box->owns) * box->record_bytes;
}

/* A null index counts up. */
FS_SHARED int64_t fs_indexed(const int32_t *index, int64_t i) { return index ? index[i] : i; }

/* Of so many runs that follow each other, some of them empty, the one that has an item. */
FS_SHARED int32_t fs_run_holding(const int32_t start[], int32_t runs, int32_t item) {
  int32_t low = 0;
  for (int32_t end = runs; end - low > 1;) {
    const int32_t middle = low + (end - low) / 2;
    if (start[middle] <= item)
      low = middle;
    else
      end = middle;
  }
  return low;
}

/* Move i takes record from_index[i] to to_index[i]. A move to FS_NOWHERE is skipped, and one from there
 * writes zeros. */
typedef struct {
  const void *from;
  const int32_t *from_index, *to_index;
  fs_outbox to;
} fs_moves;

typedef uint32_t __attribute__((may_alias)) fs_short_word;
typedef uint64_t __attribute__((may_alias)) fs_long_word;

FS_SHARED void fs_move_record(const fs_moves *job, int64_t item) {
  const int64_t from = fs_indexed(job->from_index, item), to = fs_indexed(job->to_index, item);
  const int32_t bytes = job->to.record_bytes;
  if (to == FS_NOWHERE) return;
  void *record = fs_record_in(&job->to, to);
  if (bytes % 8)
    for (int32_t k = 0; k < bytes / 4; k++)
      ((fs_short_word *)record)[k] =
          from < 0 ? 0 : ((const fs_short_word *)job->from)[from * (bytes / 4) + k];
  else
    for (int32_t k = 0; k < bytes / 8; k++)
      ((fs_long_word *)record)[k] = from < 0 ? 0 : ((const fs_long_word *)job->from)[from * (bytes / 8) + k];
}

#define FS_ROUTE_STEPS(STEP, TALLY, KERNEL)                                                                  \
  STEP(fs_place_entry, fs_entry_placing)                                                                     \
  STEP(fs_move_record, fs_moves)
FS_DECLARE_STEPS(FS_ROUTE_STEPS, 1200)

#endif
