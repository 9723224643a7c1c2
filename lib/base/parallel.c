#include "base/parallel.h"

#include <fenv.h>
#include <omp.h>

static fenv_t take_default_mode(void) {
  fenv_t callers;
  (void)fegetenv(&callers);
  (void)fesetenv(FE_DFL_ENV);
  return callers;
}

void fs_parallel_for(int threads, int64_t count, int64_t grain, fs_chunk_function *function, void *context) {
  const int64_t chunks = fs_ceil_div(count, grain);
  if (chunks == 0) return;
  if (chunks == 1 || threads == 1) { /* even a region of one thread costs microseconds */
    const fenv_t callers = take_default_mode();
    for (int64_t begin = 0; begin < count; begin += grain)
      function(context, begin, FS_MIN(count, begin + grain), 0);
    (void)fesetenv(&callers);
    return;
  }
#pragma omp parallel num_threads(threads)
  {
    const fenv_t callers = take_default_mode();
#pragma omp for schedule(dynamic) nowait
    for (int64_t chunk = 0; chunk < chunks; chunk++)
      function(context, chunk * grain, FS_MIN(count, (chunk + 1) * grain), omp_get_thread_num());
    (void)fesetenv(&callers);
  }
}

int fs_default_threads(void) { return omp_get_max_threads(); }

double fs_seconds(void) { return omp_get_wtime(); }
