/* The loop around the steps of control/dominant/near.h. It is among the kernels for the sake of their wider
 * vectors.
 */
#ifndef FS_KERNELS_SEPARATE_H
#define FS_KERNELS_SEPARATE_H

#include "control/dominant/near.h"

#if !FS_FLOAT
__attribute__((flatten)) static void separate_leaves(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_separating *job = context;
  for (int32_t cell = 8 * (int32_t)begin; cell < 8 * end; cell++) {
    const int reasons = fs_is_leaf(&job->pairs.arrays.tree, cell) ? fs_screen_leaf(job, cell) : 0;
    if (reasons) fs_separate_leaf(job, cell, reasons);
  }
}
#endif

#endif
