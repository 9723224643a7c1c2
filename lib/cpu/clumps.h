/* Where the CPU's P2P in float is repeated in double: around clumps (tree/crowding.h), and at dominant terms.
 */
#ifndef FS_CPU_CLUMPS_H
#define FS_CPU_CLUMPS_H

#include "cpu/kernels.h"

typedef struct {
  int64_t tree; /* the number of the one that they were found in */
  float *seen;  /* [leaf]: the largest crowding in its near field */
  fs_buffer room;
} fs_clumps;

/* Unless they were found. */
farsum_status fs_find_clumps(fs_clumps *clumps, const fs_tree *tree, fs_context *context);

/* Replaces the results in float of the leaves that need double. The job is not symmetric. */
void fs_sum_clumps_again(const fs_job *job, const fs_kernels *in_double, fs_context *context);

/* Renews the rest at each target that `separating` has listed. The job is likewise, and has no exclusions. */
void fs_sum_rests_again(const fs_job *job, const struct fs_separating *separating,
                        const fs_kernels *in_double, int threads);

#endif
