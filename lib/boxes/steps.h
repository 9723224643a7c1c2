#ifndef FS_BOXES_STEPS_H
#define FS_BOXES_STEPS_H

#include "boxes/derivatives.h"
#include "boxes/ewald.h"
#include "boxes/higher.h"
#include "boxes/table.h"
#include "boxes/targets.h"
#include "sum/steps.h"

#define FS_BOX_STEPS(STEP, TALLY, KERNEL)                                                                    \
  STEP(fs_clear_count, fs_counts)                                                                            \
  STEP(fs_take_active_row, fs_row_taking)                                                                    \
  STEP(fs_hand_in_ticket, fs_bins)                                                                           \
  STEP(fs_order_particle, fs_bins)                                                                           \
  STEP(fs_list_wave, fs_transforms)                                                                          \
  STEP(fs_fill_line, fs_transforms)                                                                          \
  STEP(fs_fill_constants, fs_constant_job)                                                                   \
  STEP(fs_start_table, fs_table_job)                                                                         \
  STEP(fs_add_aliases, fs_table_job)                                                                         \
  STEP(fs_strain_table, fs_table_job)                                                                        \
  STEP(fs_add_source_parts, fs_box_passes)                                                                   \
  STEP(fs_differentiate_local, fs_box_passes)                                                                \
  STEP(fs_split_higher, fs_box_passes)                                                                       \
  STEP(fs_find_phases, fs_ewald_sum)                                                                         \
  STEP(fs_overlap_clouds, fs_ewald_sum)                                                                      \
  STEP(fs_sum_terms, fs_ewald_sum)                                                                           \
  TALLY(fs_survey_open_edges, fs_open_survey)                                                                \
  TALLY(fs_bin_point, fs_binning)                                                                            \
  TALLY(fs_refit_point, fs_binning)                                                                          \
  TALLY(fs_load_place, fs_box_loading)                                                                       \
  TALLY(fs_assemble_target, fs_assembly)                                                                     \
  TALLY(fs_assemble_general, fs_assembly)                                                                    \
  TALLY(fs_sum_at_particle, fs_ewald_sum)                                                                    \
  TALLY(fs_total_strain, fs_strain_parts)                                                                    \
  TALLY(fs_count_box_pairs, fs_box_pair_counting)                                                            \
  KERNEL(fs_sum_boxes, fs_box_sum)
FS_DECLARE_STEPS(FS_BOX_STEPS, 600)

#endif
