/* The kernels of boxes/steps.h on host threads. */
#ifndef FS_CPU_BOXES_H
#define FS_CPU_BOXES_H

#include "boxes/bins.h"

void fs_cpu_add_up(const fs_counts *job);
void fs_cpu_multiply(fs_context *context, const fs_product_job *job);
farsum_status fs_cpu_sum_boxes(fs_workspace *work, const fs_box_sum *sum);

#endif
