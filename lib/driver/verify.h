/* Measures the results against the reference at sampled targets. */
#ifndef FS_VERIFY_H
#define FS_VERIFY_H

#include "sum/engine.h"

/* The particles that people watch. The last two stand for the most tightly bound. */
enum { FS_OUTERMOST, FS_HEAVIEST, FS_DEEPEST, FS_HARDEST_PULLED, FS_WATCHED };

/* From arrays on the host. A row is -1 where there is none, or another rank has it. */
farsum_status fs_find_watched(struct fs_ranks *ranks, const fs_arrays *arrays, int32_t row_of[FS_WATCHED]);

/* `error` gets the contract's rms errors, and `miss` the worst multiple of what the contract allows. Both are
 * left as they are if the request has no samples. */
farsum_status fs_verify(fs_engine *engine, const fs_request *request, double error[FS_DERIVATIVES],
                        double *miss);

#endif
