/* Softening's steps and kernels (sum/steps.h). */
#ifndef FS_SOFT_STEPS_H
#define FS_SOFT_STEPS_H

#include "soft/mesh/passes.h"
#include "sum/steps.h"

/* P2P and the direct sum are softened, and expansions are not. This adds the difference for the pairs that
 * those covered. */
typedef struct fs_far_softening {
  fs_soft soft;   /* yet to be laid out */
  int64_t *pairs; /* their count, on the host */
} fs_far_softening;

#define FS_SOFT_STEPS(STEP, TALLY, KERNEL)                                                                   \
  STEP(fs_sample_length, fs_mesh)                                                                            \
  STEP(fs_link_group, fs_mesh)                                                                               \
  STEP(fs_claim_row, fs_mesh)                                                                                \
  STEP(fs_find_neighbouring_row, fs_mesh)                                                                    \
  STEP(fs_count_unlinked, fs_mesh)                                                                           \
  STEP(fs_list_unlinked, fs_mesh)                                                                            \
  STEP(fs_repeat_mesh_result, fs_mesh)                                                                       \
  TALLY(fs_list_for_pairs, fs_mesh)                                                                          \
  TALLY(fs_size_near_field, fs_tree)                                                                         \
  TALLY(fs_bound_squares, fs_mesh)                                                                           \
  STEP(fs_clear_account, fs_mesh)                                                                            \
  TALLY(fs_sum_changes, fs_mesh)                                                                             \
  KERNEL(fs_run_mesh_pass, fs_mesh_pass)                                                                     \
  KERNEL(fs_soften, fs_far_softening)
FS_DECLARE_STEPS(FS_SOFT_STEPS, 500)

#endif
