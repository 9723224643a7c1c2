/* Cuts a loop into so few chunks that one partial result for each fits on the stack. */
#ifndef FS_CHUNKS_H
#define FS_CHUNKS_H

#include "base/parallel.h"

enum {
  FS_MAX_CHUNKS = 256,
  FS_POINT_GRAIN = 8192, /* the least work worth handing to a thread */
  FS_CELL_GRAIN = 256
};

typedef struct {
  int64_t items, grain, count;
} fs_chunks;

/* The grain is a multiple of `least`. */
static inline fs_chunks fs_cut(int64_t items, int64_t least, int64_t most_chunks) {
  const int64_t grain = least * FS_MAX(1, fs_ceil_div(items, least * most_chunks));
  return (fs_chunks){items, grain, fs_ceil_div(items, grain)};
}

static inline void fs_for_chunks(int threads, fs_chunks chunks, fs_chunk_function *function, void *context) {
  fs_parallel_for(threads, chunks.items, chunks.grain, function, context);
}

/* Replaces each chunk's count by the sum of those before it, and returns the sum of all. */
static inline int64_t fs_scan_chunks(fs_chunks chunks, int64_t *counts) {
  int64_t total = 0;
  for (int64_t chunk = 0; chunk < chunks.count; chunk++) {
    const int64_t count = counts[chunk];
    counts[chunk] = total;
    total += count;
  }
  return total;
}

#endif
