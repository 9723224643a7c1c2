/* The CPU back end's way in and out: passes over the caller's charges and over the results. */
#ifndef FS_CPU_TRANSFER_H
#define FS_CPU_TRANSFER_H

#include "schedule/backend.h"

fs_charge_summary fs_cpu_inspect(const fs_view *charges, int threads);

/* A pile's first source gets the charge of all, and the others none. */
void fs_cpu_sort_charges(const fs_tree *tree, const fs_view *charges, double scale, double *sorted,
                         int threads);

void fs_cpu_widen(const fs_result_float *narrow, fs_result_double *wide, int64_t count, int threads);

void fs_cpu_largest(const fs_arrays *arrays, double largest[FS_OUTPUTS], int threads);
void fs_cpu_store(const fs_arrays *arrays, const fs_view outputs[FS_OUTPUTS], const double factor[FS_OUTPUTS],
                  int threads);
double fs_cpu_charge_times_potential(const fs_arrays *arrays, int threads);
fs_pair_counts fs_cpu_count_pairs(const fs_tree *tree, bool treecode, int threads);

#endif
