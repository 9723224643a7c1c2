/* The error control's steps (control/model.h), run on host threads. */
#ifndef FS_CPU_CONTROL_H
#define FS_CPU_CONTROL_H

#include "cpu/kernels.h"

void fs_cpu_summarise(const struct fs_model *model, const fs_kernels *in_float, int threads);
void fs_cpu_judge(const struct fs_model *model, int threads, struct fs_error_totals *totals);

#endif
