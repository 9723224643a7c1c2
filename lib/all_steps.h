/* Every step (sum/steps.h), for the back ends to compile. */
#ifndef FS_ALL_STEPS_H
#define FS_ALL_STEPS_H

#include "control/steps.h"
#include "exclusions/exclude.h"
#include "mpi/transfer.h"
#include "periodic/steps.h"

#define FS_ALL_STEPS(STEP, TALLY)                                                                            \
  FS_TREE_STEPS(STEP, TALLY)                                                                                 \
  FS_CONTROL_STEPS(STEP, TALLY)                                                                              \
  FS_EXCLUSION_STEPS(STEP, TALLY)                                                                            \
  FS_PERIODIC_STEPS(STEP, TALLY)                                                                             \
  FS_MPI_STEPS(STEP, TALLY)

#endif
