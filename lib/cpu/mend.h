/* Mending (schedule/mend.h) on host threads. */
#ifndef FS_CPU_MEND_H
#define FS_CPU_MEND_H

#include "cpu/kernels.h"

/* The kernels are those in double. */
void fs_cpu_mend(const struct fs_model *model, int32_t outliers, const fs_kernels *kernels, int threads);

#endif
