#include "base/moves.h"

#include <string.h>

#include "base/chunks.h"

enum { AHEAD = 24 };

__attribute__((always_inline)) static inline void move_each(fs_moves job, size_t bytes, int64_t begin,
                                                            int64_t end) {
  for (int64_t i = begin; i < end; i++) {
    const int64_t from = job.from_index ? job.from_index[i] : i, to = job.to_index ? job.to_index[i] : i;
    if (job.to_index && i + AHEAD < end)
      __builtin_prefetch((char *)job.to + FS_MAX(job.to_index[i + AHEAD], 0) * bytes, 1);
    if (to == FS_NOWHERE) continue;
    if (from == FS_NOWHERE)
      memset((char *)job.to + to * bytes, 0, bytes);
    else
      memcpy((char *)job.to + to * bytes, (const char *)job.from + from * bytes, bytes);
  }
}

/* The usual sizes are constants here, which spares each record a call. */
static void move_chunk(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_moves job = *(const fs_moves *)context;
  const size_t bytes = job.record_bytes;
  if (!job.from_index && !job.to_index)
    memcpy((char *)job.to + begin * bytes, (const char *)job.from + begin * bytes, (end - begin) * bytes);
  else if (bytes == sizeof(double))
    move_each(job, sizeof(double), begin, end);
  else if (bytes == sizeof(int32_t))
    move_each(job, sizeof(int32_t), begin, end);
  else
    move_each(job, bytes, begin, end);
}

void fs_move_records(fs_moves moves, int64_t count, int threads) {
  fs_parallel_for(threads, count, FS_POINT_GRAIN, move_chunk, &moves);
}

typedef struct {
  fs_counting_sort sort;
  fs_chunks chunks;
  int32_t *next; /* [chunk][1 + key]: how many items; then the place of the next */
  int64_t row;   /* of that table, in whole cache lines */
} sorter;

static int32_t *row_of(const sorter *job, int64_t chunk) { return job->next + chunk * job->row + 1; }

static void count_chunk(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const sorter *job = context;
  int32_t *count = row_of(job, begin / job->chunks.grain);
  memset(count - 1, 0, job->row * sizeof *count);
  for (int64_t item = begin; item < end; item++) count[job->sort.key[item]]++;
}

static void place_chunk(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const sorter *job = context;
  const fs_counting_sort sort = job->sort;
  int32_t *next = row_of(job, begin / job->chunks.grain);
  for (int32_t item = (int32_t)begin; item < end; item++) {
    const int32_t place = sort.key[item] == FS_NOWHERE ? FS_NOWHERE : next[sort.key[item]]++;
    if (sort.place) sort.place[item] = place;
    if (sort.item && place != FS_NOWHERE) sort.item[place] = item;
  }
}

farsum_status fs_sort_items(fs_counting_sort sort, fs_arena *arena, fs_buffer *scratch, int threads) {
  sorter job = {sort, fs_cut(sort.items, FS_MAX(FS_POINT_GRAIN, 16 * (int64_t)sort.keys), threads),
                .row = 16 * fs_ceil_div(sort.keys + 1, 16)};
  FS_TRY(fs_reserve(arena, scratch, job.chunks.count * job.row * sizeof *job.next));
  job.next = scratch->data;
  fs_for_chunks(threads, job.chunks, count_chunk, &job);
  int32_t place = 0;
  for (int32_t key = 0; key < sort.keys; key++) {
    sort.start[key] = place;
    for (int64_t chunk = 0; chunk < job.chunks.count; chunk++) {
      int32_t *next = &row_of(&job, chunk)[key];
      place += *next;
      *next = place - *next;
    }
  }
  sort.start[sort.keys] = place;
  fs_for_chunks(threads, job.chunks, place_chunk, &job);
  return FARSUM_OK;
}
