/* Runs the passes of the method on a back end, as often as the request needs. */
#ifndef FS_DRIVER_H
#define FS_DRIVER_H

#include "control/control.h"

/* Who wants a sum. Where it sets `again`, the sum is dropped and it poses another. */
typedef struct fs_client {
  /* Has the tree built, and a vector loaded and selected. */
  farsum_status (*pose)(struct fs_client *client, fs_request *request);
  /* Follows each round's wait. */
  farsum_status (*confirm)(struct fs_client *client, bool *again);
  /* The sum is in the back end's results, unless its outcome asks for refinement. `control` is null if
   * none judged it. */
  farsum_status (*review)(struct fs_client *client, const fs_outcome *outcome, const fs_control *control,
                          bool *again);
} fs_client;

/* A frozen request repeats the choices that were made on this tree, or else makes them first. */
farsum_status fs_solve(fs_engine *engine, fs_client *client, fs_outcome *outcome);

/* Follows the loading of the request's vectors. If they are several, sums all their near fields. */
farsum_status fs_share_near_field(fs_engine *engine, const fs_request *request);

/* What two sums came to, for the report. */
fs_outcome fs_worse_outcome(const fs_outcome *a, const fs_outcome *b);

#endif
