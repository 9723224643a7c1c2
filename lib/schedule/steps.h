/* Work that is written once for all back ends. A step is a function of a job and one item, and a back end
 * runs it on all items in any order. A tally also adds to an fs_tally, and gives the same bits each time. */
#ifndef FS_STEPS_H
#define FS_STEPS_H

#include "dominant/whole.h"
#include "mpi/transfer.h"
#include "periodic/doubt.h"
#include "periodic/moments.h"
#include "periodic/uniform.h"
#include "schedule/flatness.h"
#include "schedule/stress.h"
#include "tree/unsort.h"

#define FS_EACH_STEP(X)                                                                                      \
  X(fs_unsort_point, fs_unsorting)                                                                           \
  X(fs_wrap_point, fs_wrapping)                                                                              \
  X(fs_find_box, fs_slots)                                                                                   \
  X(fs_rank_particle, fs_slots)                                                                              \
  X(fs_place_slot, fs_placing)                                                                               \
  X(fs_fold_neighbour, fs_folding)                                                                           \
  X(fs_charge_slot, fs_charging)                                                                             \
  X(fs_bundle_moment, fs_gathering)                                                                          \
  X(fs_gather_moment, fs_gathering)                                                                          \
  X(fs_pad_moment, fs_padding)                                                                               \
  X(fs_transform_moment, fs_transform)                                                                       \
  X(fs_neutralise_box, fs_neutralising)                                                                      \
  X(fs_find_residue, fs_residue_job)                                                                         \
  X(fs_charge_proxy, fs_proxy_charging)                                                                      \
  X(fs_add_uniform, fs_uniform_job)                                                                          \
  X(fs_add_background, fs_background_job)                                                                    \
  X(fs_exclude_at, fs_excluding)                                                                             \
  X(fs_withdraw_source, fs_heavy_job)                                                                        \
  X(fs_reinstate_source, fs_heavy_job)                                                                       \
  X(fs_add_heavy_terms, fs_heavy_job)                                                                        \
  X(fs_restore_terms, fs_heavy_job)                                                                          \
  X(fs_limit_scales, fs_heavy_search)                                                                        \
  X(fs_copy_place, fs_place_copying)                                                                         \
  X(fs_copy_value, fs_copying)                                                                               \
  X(fs_find_stub, fs_stub_search)                                                                            \
  X(fs_move_terms, fs_multipole_move)                                                                        \
  X(fs_read_probe, fs_probing)                                                                               \
  X(fs_add_probed, fs_probing)                                                                               \
  X(fs_add_far_pairs, fs_far_pairs)

#define FS_EACH_TALLY(X)                                                                                     \
  X(fs_survey_in_cell, fs_cell_survey)                                                                       \
  X(fs_total_charges, fs_charging)                                                                           \
  X(fs_doubt_target, fs_doubt_job)                                                                           \
  X(fs_count_occupied, fs_uniform_job)                                                                       \
  X(fs_weigh_leader, fs_heavy_search)                                                                        \
  X(fs_measure_results_of, fs_heavy_job)                                                                     \
  X(fs_blend_target, fs_flatness)                                                                            \
  X(fs_measure_height, fs_flatness)                                                                          \
  X(fs_total_energy, fs_stress_job)                                                                          \
  X(fs_total_stress, fs_stress_job)

#define FS_NUMBER_STEP(step, job_type) step##_number,
enum { FS_EACH_STEP(FS_NUMBER_STEP) FS_EACH_TALLY(FS_NUMBER_STEP) };

#define FS_NAME_JOB(step, job_type) typedef job_type step##_job;
FS_EACH_STEP(FS_NAME_JOB)
FS_EACH_TALLY(FS_NAME_JOB)

/* A job of another type than the step's does not compile. */
#define FS_RUN_TALLY(engine, step, job, items, tally)                                                        \
  (engine)->backend->run_step((engine)->state, _Generic(job, step##_job *: step##_number, const step##_job *: step##_number), job, items, tally)
#define FS_RUN_STEP(engine, step, job, items) FS_RUN_TALLY(engine, step, job, items, NULL)

#endif
