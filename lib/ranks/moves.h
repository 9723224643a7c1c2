/* Copies of records between arrays on the host, by all of a rank's threads. */
#ifndef FS_MOVES_H
#define FS_MOVES_H

#include "base/portable.h"

enum { FS_NOWHERE = -1 };

/* Move i takes record from_index[i] to to_index[i]; a null index counts up. A move to FS_NOWHERE is skipped,
 * and one from there writes zeros. */
typedef struct {
  const void *from;
  const int32_t *from_index;
  void *to;
  const int32_t *to_index;
  size_t record_bytes;
} fs_moves;

void fs_move_records(fs_moves moves, int64_t count, int threads);

#endif
