/* Work that is written once for all back ends. A step is a function of a job and one item, and a back end
 * runs it on all items in any order. A tally also adds to an fs_tally, and gives the same bits each time.
 *
 * A directory lists its steps in a macro of STEP(function, job type) and TALLY(function, job type), declares
 * them from a number of its own on, and adds the list to all_steps.h. */
#ifndef FS_STEPS_H
#define FS_STEPS_H

#include "tree/unsort.h"

#define FS_NUMBER_STEP(step, job_type) step##_number,
#define FS_NAME_JOB(step, job_type) typedef job_type step##_job;
#define FS_DECLARE_STEPS(LIST, first)                                                                        \
  enum { LIST##_BEFORE = (first)-1, LIST(FS_NUMBER_STEP, FS_NUMBER_STEP) };                                  \
  LIST(FS_NAME_JOB, FS_NAME_JOB)

/* A job of another type than the step's does not compile. */
#define FS_RUN_TALLY(engine, step, job, items, tally)                                                        \
  (engine)->backend->run_step((engine)->state, _Generic(job, step##_job *: step##_number, const step##_job *: step##_number), job, items, tally)
#define FS_RUN_STEP(engine, step, job, items) FS_RUN_TALLY(engine, step, job, items, NULL)

#define FS_TREE_STEPS(STEP, TALLY) STEP(fs_unsort_point, fs_unsorting)
FS_DECLARE_STEPS(FS_TREE_STEPS, 0)

#endif
