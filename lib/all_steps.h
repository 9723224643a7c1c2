/* Every step (sum/steps.h), for the back ends to compile. */
#ifndef FS_ALL_STEPS_H
#define FS_ALL_STEPS_H

#include "boxes/steps.h"
#include "bricks/steps.h"
#include "control/steps.h"
#include "exclusions/exclude.h"
#include "molecules/polar/steps.h"
#include "molecules/steps.h"
#include "mpi/steps.h"
#include "periodic/steps.h"
#include "quadrupoles/steps.h"
#include "routes/steps.h"
#include "soft/steps.h"
#include "systems/steps.h"

#define FS_ALL_STEPS(STEP, TALLY, KERNEL)                                                                    \
  FS_SUM_STEPS(STEP, TALLY, KERNEL)                                                                          \
  FS_ROUTE_STEPS(STEP, TALLY, KERNEL)                                                                        \
  FS_SOFT_STEPS(STEP, TALLY, KERNEL)                                                                         \
  FS_CONTROL_STEPS(STEP, TALLY, KERNEL)                                                                      \
  FS_EXCLUSION_STEPS(STEP, TALLY, KERNEL)                                                                    \
  FS_QUADRUPOLE_STEPS(STEP, TALLY, KERNEL)                                                                   \
  FS_BOX_STEPS(STEP, TALLY, KERNEL)                                                                          \
  FS_BRICK_STEPS(STEP, TALLY, KERNEL)                                                                        \
  FS_PERIODIC_STEPS(STEP, TALLY, KERNEL)                                                                     \
  FS_SYSTEM_STEPS(STEP, TALLY, KERNEL)                                                                       \
  FS_MOLECULE_STEPS(STEP, TALLY, KERNEL)                                                                     \
  FS_POLAR_STEPS(STEP, TALLY, KERNEL)                                                                        \
  FS_MPI_STEPS(STEP, TALLY, KERNEL)

#define FS_SKIP_STEP(step, job_type)

#endif
