/* The range of the values in a caller's array. */
#ifndef FS_VALUES_H
#define FS_VALUES_H

#include "base/view.h"
FS_BEGIN_C

#define FS_NO_INDEX INT64_MAX

typedef struct {
  double least, most; /* of all components; infinite if there are none */
  int64_t first_bad;  /* not finite; or FS_NO_INDEX */
} fs_value_range;

FS_SHARED fs_value_range fs_no_values(void) {
  const fs_value_range none = {INFINITY, -INFINITY, FS_NO_INDEX};
  return none;
}

FS_END_C
#endif
