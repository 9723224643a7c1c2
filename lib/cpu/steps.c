#include "cpu/unrolled.h"

#include "cpu/steps.h"

#include "all_steps.h"
#include "base/chunks.h"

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
  const fs_chunks chunks = fs_cut(items, FS_POINT_GRAIN, FS_MAX_CHUNKS);
  fs_tally part[FS_MAX_CHUNKS];
  run all = {job, tally ? chunks.grain : STEP_GRAIN, part};
  fs_parallel_for(threads, items, all.part_size, loop_of(step), &all);
  if (!tally) return;
  *tally = fs_no_tally();
  for (int64_t i = 0; i < chunks.count; i++) *tally = fs_merge_tallies(*tally, part[i]);
}
