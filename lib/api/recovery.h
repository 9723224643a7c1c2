/* A tree holds its points without rounding, so they can be had back to build another. */
#ifndef FS_RECOVERY_H
#define FS_RECOVERY_H

#include "api/plan.h"

/* Collective, and for open space. The views are of the caller's values in the caller's order, and stay valid
 * until the next recovery. */
farsum_status fs_recover_points(farsum_plan *plan, fs_given_points *given);

#endif
