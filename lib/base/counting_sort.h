/* Sorts items on the host, with many threads. */
#ifndef FS_COUNTING_SORT_H
#define FS_COUNTING_SORT_H

#include "base/arena.h"
FS_BEGIN_C

enum { FS_NOWHERE = -1 };

/* A stable counting sort. An item whose key is FS_NOWHERE is left out, and gets that as its place. */
typedef struct {
  const int32_t *key; /* [item]: below `keys` */
  int32_t items, keys;
  int32_t *start;        /* [keys + 1]: a key's first place */
  int32_t *place, *item; /* of each item, and at each place; either may be null */
} fs_counting_sort;

farsum_status fs_sort_items(fs_counting_sort sort, fs_arena *arena, fs_buffer *scratch, int threads);

FS_END_C
#endif
