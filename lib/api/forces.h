/* Writes a vector's forces, and the parts of its field. */
#ifndef FS_API_FORCES_H
#define FS_API_FORCES_H

#include "api/short_range.h"

/* Does all that may fail. `totals` starts as the Coulomb sum's, or as zeros for the fast part. */
farsum_status fs_prepare_forces(farsum_plan *plan, const fs_checked_job *job, int64_t vector,
                                fs_force_job *forces, fs_totals *totals);

/* `whole` has the factors of the Coulomb sum's results. Comes before any other output is written, since that
 * may be in the place of the charges. */
farsum_status fs_store_forces(farsum_plan *plan, const fs_checked_job *job, int64_t vector,
                              const fs_force_job *forces, const double factor[FS_DERIVATIVES]);

#endif
