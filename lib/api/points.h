#ifndef FS_API_POINTS_H
#define FS_API_POINTS_H

#include "api/plan.h"

/* A call of its own, for a fallback that is due: builds the CPU's tree from the spare points. After a failure
 * the fallback is still due. */
farsum_status fs_move_points_to_cpu(farsum_plan *plan);

#endif
