/* The kernels of boxes/steps.h on host threads. */
#ifndef FS_CPU_BOXES_H
#define FS_CPU_BOXES_H

#include "boxes/bins.h"
#include "boxes/table.h"

/* A box's near field also writes to half its neighbours. So it is summed in tiles of eight colours, one
 * colour at a time, and no two tiles of a colour reach the same box. */
typedef struct {
  const fs_box_sum *sum;
  int32_t size[3], count[3]; /* the latter of this colour */
  int colour;                /* bit a: the odd ones along axis a */
} fs_box_tiles;

void fs_cpu_add_up(const fs_counts *job);
farsum_status fs_cpu_sum_boxes(fs_workspace *work, const fs_box_sum *sum);

#endif
