/* The steps for a cell's images, and for the energy and its derivative. */
#ifndef FS_PERIODIC_STEPS_H
#define FS_PERIODIC_STEPS_H

#include "periodic/amend.h"
#include "periodic/clouds.h"
#include "periodic/doubt.h"
#include "periodic/moments.h"
#include "periodic/sheet.h"
#include "periodic/stress.h"
#include "periodic/uniform.h"
#include "sum/steps.h"

#define FS_PERIODIC_STEPS(STEP, TALLY, KERNEL)                                                               \
  STEP(fs_wrap_point, fs_wrapping)                                                                           \
  STEP(fs_find_box, fs_slots)                                                                                \
  STEP(fs_rank_particle, fs_slots)                                                                           \
  STEP(fs_place_slot, fs_placing)                                                                            \
  STEP(fs_fold_neighbour, fs_folding)                                                                        \
  STEP(fs_charge_slot, fs_charging)                                                                          \
  STEP(fs_bundle_moment, fs_gathering)                                                                       \
  STEP(fs_gather_moment, fs_gathering)                                                                       \
  STEP(fs_pad_moment, fs_padding)                                                                            \
  STEP(fs_transform_moment, fs_transform)                                                                    \
  STEP(fs_neutralise_box, fs_neutralising)                                                                   \
  STEP(fs_find_residue, fs_residue_job)                                                                      \
  STEP(fs_charge_proxy, fs_proxy_charging)                                                                   \
  STEP(fs_add_uniform, fs_uniform_job)                                                                       \
  STEP(fs_add_background, fs_background_job)                                                                 \
  STEP(fs_restore_mean, fs_cloud_job)                                                                        \
  STEP(fs_bound_low_parts, fs_amending)                                                                      \
  STEP(fs_amend_target, fs_amending)                                                                         \
  STEP(fs_set_sheet_field, fs_sheet)                                                                         \
  TALLY(fs_survey_sheet, fs_sheet_survey)                                                                    \
  TALLY(fs_survey_in_cell, fs_cell_survey)                                                                   \
  TALLY(fs_total_charges, fs_charging)                                                                       \
  TALLY(fs_total_clouds, fs_cloud_survey)                                                                    \
  TALLY(fs_weigh_potential, fs_arrays)                                                                       \
  TALLY(fs_doubt_target, fs_doubt_job)                                                                       \
  TALLY(fs_count_occupied, fs_uniform_job)                                                                   \
  TALLY(fs_total_energy, fs_stress_job)                                                                      \
  TALLY(fs_total_stress, fs_stress_job)                                                                      \
  TALLY(fs_total_motions, fs_stress_job)                                                                     \
  KERNEL(fs_sum_moments, fs_moment_job)
FS_DECLARE_STEPS(FS_PERIODIC_STEPS, 300)

#endif
