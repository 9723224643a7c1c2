#ifndef FS_POLAR_STEPS_H
#define FS_POLAR_STEPS_H

#include "molecules/polar/guests.h"
#include "molecules/polar/iteration.h"
#include "molecules/polar/totals.h"
#include "sum/steps.h"

#define FS_POLAR_STEPS(STEP, TALLY, KERNEL)                                                                  \
  STEP(fs_gather_position, fs_atom_reading)                                                                  \
  STEP(fs_take_third, fs_third_taking)                                                                       \
  STEP(fs_find_curve_key, fs_hierarchy_job)                                                                  \
  STEP(fs_take_digit, fs_hierarchy_job)                                                                      \
  STEP(fs_place_site, fs_hierarchy_job)                                                                      \
  STEP(fs_bound_node, fs_hierarchy_job)                                                                      \
  STEP(fs_weigh_node, fs_born_job)                                                                           \
  STEP(fs_find_born_radius, fs_born_job)                                                                     \
  STEP(fs_note_born_radius, fs_hierarchy_job)                                                                \
  STEP(fs_pull_by_born_radii, fs_born_job)                                                                   \
  STEP(fs_list_guests, fs_guest_listing)                                                                     \
  STEP(fs_place_guest, fs_guest_placing)                                                                     \
  STEP(fs_list_close_pairs, fs_close_listing)                                                                \
  STEP(fs_correct_permanent_field, fs_close_job)                                                             \
  STEP(fs_correct_trial_field, fs_close_job)                                                                 \
  STEP(fs_correct_energy, fs_close_job)                                                                      \
  STEP(fs_take_inducing_fields, fs_iteration)                                                                \
  STEP(fs_start_iteration, fs_iteration)                                                                     \
  STEP(fs_turn_direction, fs_iteration)                                                                      \
  STEP(fs_finish_iteration, fs_iteration)                                                                    \
  STEP(fs_copy_dipole, fs_iteration)                                                                         \
  STEP(fs_turn_frame, fs_totalling)                                                                          \
  STEP(fs_find_physical_dipole, fs_totalling)                                                                \
  STEP(fs_compare_atom, fs_polar_check)                                                                      \
  STEP(fs_stage_row, fs_staging)                                                                             \
  TALLY(fs_read_moments, fs_atom_reading)                                                                    \
  TALLY(fs_compose_source, fs_composing)                                                                     \
  TALLY(fs_survey_atom, fs_polar_model)                                                                      \
  TALLY(fs_count_close_pairs, fs_close_lists)                                                                \
  TALLY(fs_find_response, fs_iteration)                                                                      \
  TALLY(fs_advance_solution, fs_iteration)                                                                   \
  TALLY(fs_total_atom, fs_totalling)                                                                         \
  TALLY(fs_total_force, fs_totalling)                                                                        \
  TALLY(fs_survey_born_radius, fs_born_job)                                                                  \
  TALLY(fs_count_guests, fs_guest_listing)
FS_DECLARE_STEPS(FS_POLAR_STEPS, 1100)

#endif
