#ifndef FS_SYSTEMS_STEPS_H
#define FS_SYSTEMS_STEPS_H

#include "sum/steps.h"
#include "systems/tasks.h"

#define FS_SYSTEM_STEPS(STEP, TALLY, KERNEL)                                                                 \
  STEP(fs_narrow_index, fs_narrowing)                                                                        \
  STEP(fs_place_in_system, fs_system_survey)                                                                 \
  STEP(fs_survey_system, fs_system_survey)                                                                   \
  STEP(fs_place_row, fs_row_placing)                                                                         \
  STEP(fs_open_task, fs_system_sum)                                                                          \
  STEP(fs_close_task, fs_system_sum)                                                                         \
  TALLY(fs_check_length, fs_length_check)                                                                    \
  TALLY(fs_check_pair, fs_pair_check)                                                                        \
  TALLY(fs_spread_row, fs_row_spreading)                                                                     \
  KERNEL(fs_sum_system_waves, fs_system_sum)                                                                 \
  KERNEL(fs_sum_system_pairs, fs_system_sum)
FS_DECLARE_STEPS(FS_SYSTEM_STEPS, 900)

#endif
