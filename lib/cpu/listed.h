/* The direct sum at listed targets (sum/listed.h), on host threads. */
#ifndef FS_CPU_LISTED_H
#define FS_CPU_LISTED_H

#include "cpu/kernels.h"
#include "sum/backend.h"

_Static_assert(FS_PADDED(0) * sizeof(double) >= FS_WIDEST_VECTOR, "a kernel reads whole vectors");

/* The direct sum of a range of sources without softening, on one thread. `hessians` may be null. In both
 * functions the kernels are those in double. */
void fs_cpu_sum_range(const fs_kernels *kernels, const fs_arrays *arrays, int32_t first, int32_t sources,
                      double *const target[3], int32_t targets, fs_result_double sum[],
                      fs_hessian hessians[]);

/* `direct` is the job that would sum at all targets. */
void fs_cpu_sum_listed(const fs_workspace *work, const fs_job *direct, fs_listed listed,
                       const fs_kernels *kernels);

#endif
