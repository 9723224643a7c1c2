/* The error control's steps, apart from the model's, which each back end runs in its own way. */
#ifndef FS_CONTROL_STEPS_H
#define FS_CONTROL_STEPS_H

#include "control/dominant/whole.h"
#include "control/flatness.h"
#include "control/leverage.h"

#include "sum/steps.h"

typedef struct {
  const int32_t *from;
  int32_t *to;
} fs_place_copying;

FS_SHARED void fs_copy_place(const fs_place_copying *job, int64_t item) { job->to[item] = job->from[item]; }

#define FS_CONTROL_STEPS(STEP, TALLY, KERNEL)                                                                \
  STEP(fs_withdraw_source, fs_heavy_job)                                                                     \
  STEP(fs_reinstate_source, fs_heavy_job)                                                                    \
  STEP(fs_add_heavy_terms, fs_heavy_job)                                                                     \
  STEP(fs_restore_terms, fs_heavy_job)                                                                       \
  STEP(fs_limit_scales, fs_heavy_search)                                                                     \
  STEP(fs_copy_place, fs_place_copying)                                                                      \
  TALLY(fs_weigh_leader, fs_heavy_search)                                                                    \
  TALLY(fs_vet_nominee, fs_nominees)                                                                         \
  TALLY(fs_measure_results_of, fs_heavy_job)                                                                 \
  TALLY(fs_blend_target, fs_flatness)                                                                        \
  TALLY(fs_measure_height, fs_flatness)                                                                      \
  TALLY(fs_lever_cell, fs_leverage_job)
FS_DECLARE_STEPS(FS_CONTROL_STEPS, 100)

#endif
