/* Mending (schedule/mend.h) on host threads. */
#ifndef FS_CPU_MEND_H
#define FS_CPU_MEND_H

#include "cpu/kernels.h"
#include "schedule/backend.h"

/* Room for a column of so many targets: the kernels read past the last. */
#define FS_PADDED(targets) ((targets) + FS_WIDEST_VECTOR / sizeof(double))

/* The direct sum of a range of plain charges, on one thread. In both functions the kernels are those in
 * double. */
void fs_cpu_sum_range(const fs_kernels *kernels, const fs_arrays *arrays, int32_t first, int32_t sources,
                      double *const target[3], int32_t targets, fs_result_double sum[]);

void fs_cpu_mend(const struct fs_model *model, int32_t outliers, const fs_kernels *kernels, int threads);

#endif
