/* Jobs that take several sums: those with quadrupoles, third derivatives, torques, frames, polarization or a
 * solvent. */
#ifndef FS_API_MULTIPOLES_H
#define FS_API_MULTIPOLES_H

#include "api/job.h"

/* Follows the description of all the job's arrays. Says whether it is such a job, and refuses one that the
 * plan does not suit. */
farsum_status fs_check_multipoles(farsum_plan *plan, const farsum_job *given, fs_checked_job *job);

/* From the vector `first` on. */
farsum_status fs_run_multipoles(farsum_plan *plan, const farsum_job *given, const fs_checked_job *job,
                                int64_t first);

#endif
