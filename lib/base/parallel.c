#include "base/parallel.h"

#include <fenv.h>
#include <omp.h>

void fs_parallel_for(int threads, int64_t count, int64_t grain, fs_chunk_function *function, void *context) {
  const int64_t chunks = fs_ceil_div(count, grain);
  if (chunks == 0) return;
#pragma omp parallel num_threads(threads) if (chunks > 1 && threads > 1)
  {
    fenv_t callers;
    (void)fegetenv(&callers);
    (void)fesetenv(FE_DFL_ENV);
#pragma omp for schedule(dynamic) nowait
    for (int64_t chunk = 0; chunk < chunks; chunk++)
      function(context, chunk * grain, FS_MIN(count, (chunk + 1) * grain), omp_get_thread_num());
    (void)fesetenv(&callers);
  }
}

int fs_default_threads(void) { return omp_get_max_threads(); }

double fs_seconds(void) { return omp_get_wtime(); }
