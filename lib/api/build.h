/* From checked points to a tree. What these refuse, they refuse before they discard the plan's earlier
 * points, if they can know by then. `softening` has the bounds of the lengths, in the caller's units. */
#ifndef FS_API_BUILD_H
#define FS_API_BUILD_H

#include "api/plan.h"

/* As not finite. Sources are numbered before targets. */
farsum_status fs_refuse_position(fs_error *error, const fs_points *points, int64_t point);

/* Gives the back end the exclusions, unless it has them. */
farsum_status fs_share_exclusions(farsum_plan *plan, fs_engine *engine, int64_t particles);

farsum_status fs_build_in_open_space(farsum_plan *plan, fs_engine *engine, const fs_points *points,
                                     const fs_view lengths[2], const fs_softening *softening);

farsum_status fs_build_in_cell(farsum_plan *plan, fs_engine *engine, fs_points points,
                               const fs_view lengths[2], const fs_softening *softening, double clustering);

/* Whether this plan's sums over these points may go by boxes, at some accuracy and for some jobs. */
bool fs_may_use_boxes(const farsum_plan *plan, const fs_engine *engine);

/* For such points. Keeps a copy, and sorts that into boxes, unless a tree is needed or better. */
farsum_status fs_build_boxes(farsum_plan *plan, fs_engine *engine, const fs_points *points,
                             const fs_view lengths[2], const fs_softening *softening, fs_ways ways);

/* Builds a cell's tree again, if this request needs other images than the present ones. */
farsum_status fs_suit_images(farsum_plan *plan, const fs_request *request);

#endif
