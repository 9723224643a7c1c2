/* The library's only parallel construct. */
#ifndef FS_PARALLEL_H
#define FS_PARALLEL_H

#include "base/portable.h"
FS_BEGIN_C

/* Handles items [begin, end). `worker`, below the thread count, selects scratch memory. */
typedef void fs_chunk_function(void *context, int64_t begin, int64_t end, int worker);

/* Calls `function` on [0, grain), [grain, 2 grain), ... up to `count`, in any order, on at most `threads`
 * threads. The chunks do not depend on the thread count, so neither do sums taken chunk by chunk.
 * Each thread starts in the default floating-point mode, may change it, and gets its own back afterwards. */
void fs_parallel_for(int threads, int64_t count, int64_t grain, fs_chunk_function *function, void *context);

/* The thread count that a request of 0 stands for. */
int fs_default_threads(void);

double fs_seconds(void);

FS_END_C
#endif
