/* Sums over long arrays that repeat at any thread count, and keep their digits. */
#ifndef FS_CPU_PARTS_H
#define FS_CPU_PARTS_H

#include "base/parallel.h"

enum { FS_STREAM_GRAIN = 8192, FS_PARTS = 256 };

/* A reduction has at most FS_PARTS parts. */
static inline int64_t fs_part_size(int64_t count) {
  return FS_MAX(FS_STREAM_GRAIN, fs_ceil_div(count, FS_PARTS));
}

static inline int64_t fs_part_count(int64_t count) { return fs_ceil_div(count, fs_part_size(count)); }

#endif
