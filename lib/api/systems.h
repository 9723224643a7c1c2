/* A plan whose points are a batch of systems. */
#ifndef FS_API_SYSTEMS_H
#define FS_API_SYSTEMS_H

#include "api/job.h"

/* Checks what needs no back end. What `given` then points to stays valid until a later batch has been taken.
 */
farsum_status fs_describe_batch(farsum_plan *plan, const farsum_batch *batch, fs_given_systems *given);

/* As the builders of build.h. */
farsum_status fs_build_systems(farsum_plan *plan, fs_engine *engine, const fs_given_points *given,
                               const fs_softening *softening);

/* Sums the job's vectors from `first` on. */
farsum_status fs_run_systems(farsum_plan *plan, const fs_checked_job *job, int64_t first);

/* Sums one system in the inner plan, and sets its results and its outcome. `outcome` takes in the plan's. */
farsum_status fs_sum_serially(farsum_plan *plan, const fs_request *request, int32_t system,
                              fs_outcome *outcome);

/* Adds the system's number to the message of a failure. */
farsum_status fs_blame_system(fs_error *error, farsum_status status, const fs_error *cause, int32_t system);

#endif
