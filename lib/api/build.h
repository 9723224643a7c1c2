/* From checked points to a tree. What these refuse, they refuse before they discard the plan's earlier
 * points, if they can know by then. `softening` has the bounds of the lengths, in the caller's units. */
#ifndef FS_API_BUILD_H
#define FS_API_BUILD_H

#include "api/plan.h"

/* As not finite. Sources are numbered before targets. */
farsum_status fs_refuse_position(fs_error *error, const fs_points *points, int64_t point);

farsum_status fs_build_in_open_space(farsum_plan *plan, fs_engine *engine, const fs_points *points,
                                     const fs_view lengths[2], const fs_softening *softening);

farsum_status fs_build_in_cell(farsum_plan *plan, fs_engine *engine, const fs_window *window,
                               const fs_points *points, const fs_view lengths[2],
                               const fs_softening *softening);

/* Builds a cell's tree again, if this request needs other images than the present ones. */
farsum_status fs_suit_images(farsum_plan *plan, const fs_request *request);

#endif
