/* Softening's kernel (sum/steps.h). */
#ifndef FS_SOFT_STEPS_H
#define FS_SOFT_STEPS_H

#include "sum/steps.h"

/* P2P and the direct sum are softened, and expansions are not. This adds the difference for the pairs that
 * those covered, to an rms relative error of `tolerance`. */
typedef struct fs_far_softening {
  double tolerance;
  bool linear; /* no choice may depend on the charges */
  const int32_t *set_aside;
  int64_t *pairs; /* their count, on the host */
} fs_far_softening;

#define FS_SOFT_STEPS(STEP, TALLY, KERNEL) KERNEL(fs_soften, fs_far_softening)
FS_DECLARE_STEPS(FS_SOFT_STEPS, 500)

#endif
