/* The CPU's loops around the shared steps. */
#ifndef FS_CPU_STEPS_H
#define FS_CPU_STEPS_H

#include "base/tally.h"

void fs_cpu_run_step(int step, const void *job, int64_t items, fs_tally *tally, int threads);

#endif
