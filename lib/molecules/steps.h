#ifndef FS_MOLECULES_STEPS_H
#define FS_MOLECULES_STEPS_H

#include "molecules/forces.h"
#include "molecules/pair_steps.h"
#include "sum/steps.h"

/* Steps between fs_divert of true and of false follow all earlier work, but may run beside later work until
 * the next wait. They neither sort nor add up. */
#define FS_MOLECULE_STEPS(STEP, TALLY, KERNEL)                                                               \
  STEP(fs_bin_member, fs_pair_sum)                                                                           \
  STEP(fs_hand_in_member, fs_pair_sum)                                                                       \
  STEP(fs_place_member, fs_pair_sum)                                                                         \
  STEP(fs_pack_member, fs_member_packing)                                                                    \
  STEP(fs_gather_atom, fs_atom_gathering)                                                                    \
  STEP(fs_assemble_force, fs_force_job)                                                                      \
  TALLY(fs_survey_member, fs_pair_sum)                                                                       \
  TALLY(fs_inspect_member, fs_pair_sum)                                                                      \
  TALLY(fs_finish_member, fs_pair_sum)                                                                       \
  KERNEL(fs_divert, bool)                                                                                    \
  KERNEL(fs_sum_short_pairs, fs_pair_sum)
FS_DECLARE_STEPS(FS_MOLECULE_STEPS, 800)

#endif
