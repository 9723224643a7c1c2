/* Sorts and copies records on the host, with many threads. */
#ifndef FS_MOVES_H
#define FS_MOVES_H

#include "base/arena.h"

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

/* A stable counting sort. An item whose key is FS_NOWHERE is left out, and gets that as its place. */
typedef struct {
  const int32_t *key; /* [item]: below `keys` */
  int32_t items, keys;
  int32_t *start;        /* [keys + 1]: a key's first place */
  int32_t *place, *item; /* of each item, and at each place; either may be null */
} fs_counting_sort;

farsum_status fs_sort_items(fs_counting_sort sort, fs_arena *arena, fs_buffer *scratch, int threads);

#endif
