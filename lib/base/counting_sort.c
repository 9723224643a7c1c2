#include "base/counting_sort.h"

#include <string.h>

#include "base/chunks.h"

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
