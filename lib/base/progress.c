#include "base/progress.h"

void fs_watch_sum(fs_progress *progress, const fenv_t *callers_mode) {
  progress->callers_mode = callers_mode;
  progress->cancelled = false;
  if (fs_is_watched(progress)) progress->next_time = fs_seconds() + progress->pause;
}

bool fs_report_progress(fs_progress *progress, double done) {
  if (!fs_is_watched(progress)) return false;
  if (progress->cancelled || fs_seconds() < progress->next_time) return progress->cancelled;
  fenv_t own;
  (void)fegetenv(&own);
  (void)fesetenv(progress->callers_mode);
  const bool cancelled = progress->callback(progress->data, (farsum_report_item)progress->phase,
                                            progress->from + done * (progress->to - progress->from)) != 0;
  (void)fesetenv(&own);
  progress->next_time = fs_seconds() + progress->pause;
  __atomic_store_n(&progress->cancelled, cancelled, __ATOMIC_RELAXED);
  return cancelled;
}

typedef struct {
  fs_progress *progress;
  int64_t count;
  fs_chunk_function *function;
  void *context;
} watched_loop;

/* Worker 0 is the caller's thread. */
static void run_chunk(void *context, int64_t begin, int64_t end, int worker) {
  const watched_loop *loop = context;
  if (worker == 0 ? !fs_report_progress(loop->progress, (double)begin / (double)loop->count)
                  : !__atomic_load_n(&loop->progress->cancelled, __ATOMIC_RELAXED))
    loop->function(loop->context, begin, end, worker);
}

void fs_watched_for(fs_progress *progress, int threads, int64_t count, int64_t grain,
                    fs_chunk_function *function, void *context) {
  if (fs_is_watched(progress))
    fs_parallel_for(threads, count, grain, run_chunk, &(watched_loop){progress, count, function, context});
  else
    fs_parallel_for(threads, count, grain, function, context);
}

farsum_status fs_check_progress(fs_progress *progress, fs_error *error) {
  if (!fs_report_progress(progress, 1)) return FARSUM_OK;
  return fs_fail(error, FARSUM_ERROR_CANCELLED, "progress: the callback cancelled the sum");
}
