#include "ranks/moves.h"

#include <string.h>

#include "base/chunks.h"

enum { AHEAD = 24 };

__attribute__((always_inline)) static inline void move_each(fs_moves job, size_t bytes, int64_t begin,
                                                            int64_t end) {
  for (int64_t i = begin; i < end; i++) {
    const int64_t from = job.from_index ? job.from_index[i] : i, to = job.to_index ? job.to_index[i] : i;
    if (job.to_index && i + AHEAD < end)
      __builtin_prefetch((char *)job.to + FS_MAX(job.to_index[i + AHEAD], 0) * bytes, 1);
    if (to == FS_NOWHERE) continue;
    if (from == FS_NOWHERE)
      memset((char *)job.to + to * bytes, 0, bytes);
    else
      memcpy((char *)job.to + to * bytes, (const char *)job.from + from * bytes, bytes);
  }
}

/* The usual sizes are constants here, which spares each record a call. */
static void move_chunk(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_moves job = *(const fs_moves *)context;
  const size_t bytes = job.record_bytes;
  if (!job.from_index && !job.to_index)
    memcpy((char *)job.to + begin * bytes, (const char *)job.from + begin * bytes, (end - begin) * bytes);
  else if (bytes == sizeof(double))
    move_each(job, sizeof(double), begin, end);
  else if (bytes == sizeof(int32_t))
    move_each(job, sizeof(int32_t), begin, end);
  else
    move_each(job, bytes, begin, end);
}

void fs_move_records(fs_moves moves, int64_t count, int threads) {
  fs_parallel_for(threads, count, FS_POINT_GRAIN, move_chunk, &moves);
}
