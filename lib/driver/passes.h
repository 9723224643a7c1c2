/* The halves of a round: the back end's passes, with the features' hooks between them. */
#ifndef FS_PASSES_H
#define FS_PASSES_H

#include "control/control.h"

typedef enum { FS_KEEP_NEAR, FS_NEAR_IN_FLOAT, FS_NEAR_IN_DOUBLE } fs_near_pass;

/* P2M and M2M; and the near field, while other ranks' multipoles are on their way. */
farsum_status fs_upward(fs_engine *engine, const fs_request *request, fs_accuracy accuracy, fs_near_pass near,
                        const fs_ladder **ladder);

farsum_status fs_near_field(fs_engine *engine, const fs_request *request, bool single);

/* Follows each near field. Without an error control, no term of it is set aside. */
farsum_status fs_finish_near_field(fs_engine *engine, const fs_request *request, const fs_control *control);

/* Lets a near field in float stand under a far field in double. */
farsum_status fs_widen(fs_engine *engine);

/* Adds all the rest to the near field. Null `grades` are the finest. */
farsum_status fs_downward(fs_engine *engine, const fs_request *request, const uint8_t *grades,
                          fs_outcome *outcome);

#endif
