/* Runs the passes of the method on a back end, as accurately as the request needs. */
#ifndef FS_DRIVER_H
#define FS_DRIVER_H

#include "sum/engine.h"

/* What two sums came to, for the report. */
fs_outcome fs_worse_outcome(const fs_outcome *a, const fs_outcome *b);

typedef struct {
  bool all_zero, mixed_signs;
} fs_source_kind;

/* Follows the loading of the request's vectors. If they are several, sums all their near fields. */
farsum_status fs_share_near_field(fs_engine *engine, const fs_request *request);

/* Leaves the sum for the selected vector in the back end's results. A frozen request repeats the choices
 * that were made on this tree, or else makes them first; and it uses `kept_order` if that is above its own.
 */
farsum_status fs_solve(fs_engine *engine, const fs_request *request, fs_source_kind sources, int kept_order,
                       fs_outcome *outcome);

#endif
