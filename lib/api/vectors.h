/* Sums some of a job's vectors: loads them, has the driver solve each as often as it needs, and stores it. */
#ifndef FS_API_VECTORS_H
#define FS_API_VECTORS_H

#include "api/job.h"

/* Several vectors share their near field. One in a cell, or with its virial, comes alone. */
farsum_status fs_run_vectors(farsum_plan *plan, const fs_checked_job *job, int64_t first, int count);

/* If the latest sums left the gradient out, repeats them with it. */
farsum_status fs_complete_gradients(farsum_plan *plan);

#endif
