/* The CPU's loops around the shared steps, and its sort by key. */
#ifndef FS_CPU_STEPS_H
#define FS_CPU_STEPS_H

#include "periodic/steps.h"

void fs_cpu_run_step(int step, const void *job, int64_t items, fs_tally *tally, int threads);

size_t fs_cpu_sort_bytes(int32_t count, int32_t keys);
void fs_cpu_sort_by_key(const fs_key_sort *sort, void *scratch, int threads);

#endif
