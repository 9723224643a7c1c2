/* Work that is written once for all back ends. A step is a function of a job and one item, and a back end
 * runs it on all items in any order. A tally also adds to an fs_tally, and gives the same bits each time. A
 * kernel is a feature's work that is too hot for that: every back end has a function of its job.
 *
 * A directory lists these in a macro of STEP(function, job type), TALLY(...) and KERNEL(...), declares them
 * from a number of its own on, and adds the list to all_steps.h. */
#ifndef FS_STEPS_H
#define FS_STEPS_H

#include "sum/column_steps.h"
#include "sum/ordering.h"
#include "tree/refit.h"
#include "tree/unsort.h"

#define FS_NUMBER_STEP(step, job_type) step##_number,
#define FS_NAME_JOB(step, job_type) typedef job_type step##_job;
#define FS_DECLARE_STEPS(LIST, first)                                                                        \
  enum { LIST##_BEFORE = (first)-1, LIST(FS_NUMBER_STEP, FS_NUMBER_STEP, FS_NUMBER_STEP) };                  \
  LIST(FS_NAME_JOB, FS_NAME_JOB, FS_NAME_JOB)

/* A job of another type than the step's does not compile. */
#define FS_NUMBER_OF(step, job)                                                                              \
  _Generic(job, step##_job * : step##_number, const step##_job * : step##_number)

#define FS_POST_TALLY(engine, step, job, items, tally)                                                       \
  (engine)->backend->run_step((engine)->work, FS_NUMBER_OF(step, job), job, items, tally)
#define FS_RUN_STEP(engine, step, job, items) FS_POST_TALLY(engine, step, job, items, NULL)
#define FS_RUN_KERNEL(engine, kernel, job) FS_RUN_STEP(engine, kernel, job, 1)
#define FS_RUN_TALLY(engine, step, job, items, tally)                                                        \
  fs_run_tally(engine, FS_NUMBER_OF(step, job), job, items, tally)

#define FS_SUM_STEPS(STEP, TALLY, KERNEL)                                                                    \
  STEP(fs_unsort_point, fs_unsorting)                                                                        \
  STEP(fs_sort_source, fs_sorting)                                                                           \
  STEP(fs_sort_target, fs_sorting)                                                                           \
  STEP(fs_merge_pile, fs_sorting)                                                                            \
  STEP(fs_widen_result, fs_widening)                                                                         \
  STEP(fs_store_row, fs_storing)                                                                             \
  TALLY(fs_refit_leaf, fs_refitting)                                                                         \
  TALLY(fs_survey_point, fs_points)                                                                          \
  TALLY(fs_inspect_value, fs_view)                                                                           \
  TALLY(fs_inspect_index, fs_index_check)                                                                    \
  TALLY(fs_count_cell_pairs, fs_pair_counting)                                                               \
  KERNEL(fs_sort_by_key, fs_key_sort)                                                                        \
  KERNEL(fs_add_up, fs_counts)
FS_DECLARE_STEPS(FS_SUM_STEPS, 0)

#endif
