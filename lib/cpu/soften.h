/* The CPU's loops around the softening pass (soft/pass.h). */
#ifndef FS_CPU_SOFTEN_H
#define FS_CPU_SOFTEN_H

#include "soft/pass.h"

/* The context of the kernel in kernels/soften.h. */
typedef struct {
  fs_soft soft;
  bool after_float; /* only the tasks that float left are to be done */
  bool *left;       /* [target]: at the first of each task */
  int64_t *pairs;   /* [worker] */
} fs_soft_job;

farsum_status fs_cpu_soften(fs_context *context, fs_buffer *room, fs_soft soft, const fs_tree_shape *shape,
                            int64_t *pairs);

#endif
