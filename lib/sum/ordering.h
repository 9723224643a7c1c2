/* The jobs of two kernels (steps.h). Both overwrite the expansions, whose memory they use, so neither may
 * come within a round. */
#ifndef FS_SUM_ORDERING_H
#define FS_SUM_ORDERING_H

#include "base/portable.h"

/* fs_sort_by_key is a stable sort of items by keys from 0 to `keys` - 1. */
typedef struct {
  const int32_t *key;
  int32_t count, keys;
  int32_t *order; /* [place]: its item */
  int32_t *start; /* [keys + 1]: a key's first place */
} fs_key_sort;

/* fs_add_up replaces each count by the sum of those before it. */
typedef struct {
  int32_t *count, items;
} fs_counts;

#endif
