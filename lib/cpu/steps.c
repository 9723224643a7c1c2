#include "cpu/unrolled.h"

#include "cpu/steps.h"

#include <string.h>

#include "all_steps.h"
#include "cpu/parts.h"

enum { STEP_GRAIN = 1024, SHORT_RUN = 64 }; /* a tally adds short runs first, which keeps its digits */

typedef struct {
  const void *job;
  int64_t part_size;
  fs_tally *part;
} run;

#define DEFINE_STEP(step, job_type)                                                                          \
  __attribute__((flatten)) static void run_##step(void *context, int64_t begin, int64_t end, int worker) {   \
    (void)worker;                                                                                            \
    const job_type job = *(const job_type *)((const run *)context)->job;                                     \
    for (int64_t item = begin; item < end; item++) step(&job, item);                                         \
  }

#define DEFINE_TALLY(step, job_type)                                                                         \
  __attribute__((flatten)) static void run_##step(void *context, int64_t begin, int64_t end, int worker) {   \
    (void)worker;                                                                                            \
    const run *all = context;                                                                                \
    const job_type job = *(const job_type *)all->job;                                                        \
    fs_tally total = fs_no_tally();                                                                          \
    for (int64_t first = begin; first < end; first += SHORT_RUN) {                                           \
      fs_tally some = fs_no_tally();                                                                         \
      for (int64_t item = first; item < FS_MIN(first + SHORT_RUN, end); item++) step(&job, item, &some);     \
      total = fs_merge_tallies(total, some);                                                                 \
    }                                                                                                        \
    all->part[begin / all->part_size] = total;                                                               \
  }
FS_ALL_STEPS(DEFINE_STEP, DEFINE_TALLY, FS_SKIP_STEP)

#define FIND_LOOP(step, job_type)                                                                            \
  case step##_number:                                                                                        \
    return run_##step;

static fs_chunk_function *loop_of(int step) {
  switch (step) {
    FS_ALL_STEPS(FIND_LOOP, FIND_LOOP, FS_SKIP_STEP)
  default:
    return NULL;
  }
}

void fs_cpu_run_step(int step, const void *job, int64_t items, fs_tally *tally, int threads) {
  fs_tally part[FS_PARTS];
  run all = {job, tally ? fs_part_size(items) : STEP_GRAIN, part};
  fs_parallel_for(threads, items, all.part_size, loop_of(step), &all);
  if (!tally) return;
  *tally = fs_no_tally();
  for (int64_t i = 0; i < fs_part_count(items); i++) *tally = fs_merge_tallies(*tally, part[i]);
}

/* A counting sort, with counts for each part. */
typedef struct {
  fs_key_sort sort;
  int64_t part_size;
  int32_t *next; /* [part][key] */
  bool placing;
} counting;

static int64_t sorted_part_size(int32_t count, int32_t keys) {
  return FS_MAX(fs_part_size(count), 16 * (int64_t)keys);
}

size_t fs_cpu_sort_bytes(int32_t count, int32_t keys) {
  return (size_t)fs_ceil_div(count, sorted_part_size(count, keys)) * keys * sizeof(int32_t);
}

static void count_part(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const counting *job = context;
  int32_t *next = job->next + begin / job->part_size * job->sort.keys;
  for (int32_t i = (int32_t)begin; i < end; i++) {
    const int32_t place = next[job->sort.key[i]]++;
    if (job->placing) job->sort.order[place] = i;
  }
}

void fs_cpu_sort_by_key(const fs_key_sort *sort, void *scratch, int threads) {
  counting job = {*sort, sorted_part_size(sort->count, sort->keys), scratch, false};
  const int64_t parts = fs_ceil_div(sort->count, job.part_size);
  memset(scratch, 0, fs_cpu_sort_bytes(sort->count, sort->keys));
  fs_parallel_for(threads, sort->count, job.part_size, count_part, &job);
  for (int32_t key = 0, place = 0; key <= sort->keys; key++) {
    sort->start[key] = place;
    for (int64_t part = 0; key < sort->keys && part < parts; part++) {
      int32_t *next = &job.next[part * sort->keys + key];
      place += *next;
      *next = place - *next;
    }
  }
  job.placing = true;
  fs_parallel_for(threads, sort->count, job.part_size, count_part, &job);
}
