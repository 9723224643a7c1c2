/* The CPU back end's way out: passes over the results, and counts for reports. */
#ifndef FS_CPU_RESULTS_H
#define FS_CPU_RESULTS_H

#include "sum/backend.h"

/* The arrays may start at the same place. */
void fs_cpu_widen(const fs_result_float *narrow, fs_result_double *wide, int64_t count, int threads);

void fs_cpu_store(const fs_arrays *arrays, const fs_view outputs[FS_OUTPUTS], const double factor[FS_OUTPUTS],
                  int threads);
void fs_cpu_store_hessian(const fs_arrays *arrays, const fs_view *output, const int entries[3], double factor,
                          int threads);
fs_pair_counts fs_cpu_count_pairs(const fs_tree *tree, bool treecode, int threads);

#endif
