/* The caller's callback, which hears how far a long sum has come and may cancel it. */
#ifndef FS_PROGRESS_H
#define FS_PROGRESS_H

#include <fenv.h>

#include "base/error.h"
#include "base/parallel.h"
FS_BEGIN_C

typedef struct {
  farsum_progress *callback;
  void *data;
  const fenv_t *callers_mode; /* null outside a sum, where nothing is reported */
  int phase;
  double from, to;         /* the part of the phase that the present loop is */
  double pause, next_time; /* between reports, in seconds */
  bool cancelled;
} fs_progress;

/* Brackets a call that sums; with null, ends it. */
void fs_watch_sum(fs_progress *progress, const fenv_t *callers_mode);

static inline void fs_report_phase(fs_progress *progress, int phase) {
  progress->phase = phase, progress->from = 0, progress->to = 1;
}

static inline bool fs_is_watched(const fs_progress *progress) {
  return progress && progress->callback && progress->callers_mode;
}

/* Only on the caller's thread. Reports this share of the present loop if that is due, and returns whether the
 * sum is cancelled. */
bool fs_report_progress(fs_progress *progress, double done);

/* As fs_parallel_for, but once the sum is cancelled it skips what is left. `progress` may be null. */
void fs_watched_for(fs_progress *progress, int threads, int64_t count, int64_t grain,
                    fs_chunk_function *function, void *context);

/* Must follow such loops, before their results are used. */
farsum_status fs_check_progress(fs_progress *progress, fs_error *error);

FS_END_C
#endif
