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

FS_SHARED fs_value_range fs_merge_ranges(fs_value_range a, fs_value_range b) {
  const fs_value_range both = {FS_MIN(a.least, b.least), FS_MAX(a.most, b.most),
                               FS_MIN(a.first_bad, b.first_bad)};
  return both;
}

FS_SHARED fs_value_range fs_range_of_item(const fs_view *values, int64_t i) {
  fs_value_range range = fs_no_values();
  for (int k = 0; k < 3; k++) {
    if (k >= values->components) break;
    const double value = fs_view_read(values, i, k);
    const fs_value_range one = {value, value, isfinite(value) ? FS_NO_INDEX : i};
    range = fs_merge_ranges(range, one);
  }
  return range;
}

/* Of an array on the host. */
fs_value_range fs_inspect_values(const fs_view *values, int threads);

FS_END_C
#endif
