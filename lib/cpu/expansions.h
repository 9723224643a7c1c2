/* Where the CPU keeps expansions, and the sweeps through them.
 *
 * Only a cell with particles has a row. Locals exist for one window of consecutive groups at a time: a parent
 * comes before its children, so a window can be finished, down to its targets, before the next is begun. */
#ifndef FS_CPU_EXPANSIONS_H
#define FS_CPU_EXPANSIONS_H

#include "cpu/kernels.h"
#include "cpu/stopwatch.h"

/* Starts as all zeros. */
typedef struct {
  fs_buffer rows;                        /* [cell], and one more: how many before it have particles */
  fs_buffer multipoles, locals, parents; /* as in fs_job */
  int32_t window;                        /* in groups: whole batches */
} fs_expansions;

/* For expansions of `each` bytes. */
farsum_status fs_reserve_expansions(fs_expansions *expansions, const fs_tree *tree, size_t each, bool locals,
                                    fs_context *context);

typedef struct {
  fs_job job;
  const fs_kernels *kernels;
  const fs_tree_shape *shape;
  fs_stopwatch *watch;
  fs_progress *progress;
  int threads;
} fs_sweep;

/* M2M. */
void fs_sweep_up(fs_sweep *sweep);

/* M2L, P2L, L2L and L2P. */
void fs_sweep_down(fs_sweep *sweep, const fs_expansions *expansions);

#endif
