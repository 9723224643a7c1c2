/* The survey as a reduction: the extent of each point, merged in any order. */
#ifndef FS_SURVEY_H
#define FS_SURVEY_H

#include "tree/frame.h"

FS_SHARED fs_extent fs_empty_extent(void) {
  const fs_extent empty = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}, FS_NO_INDEX};
  return empty;
}

FS_SHARED fs_extent fs_point_extent(const fs_points *points, int64_t point) {
  const fs_position at = fs_read_point(points, point);
  const double x = at.along[0], y = at.along[1], z = at.along[2];
  const bool finite = isfinite(x) && isfinite(y) && isfinite(z);
  const fs_extent extent = {{x, y, z}, {x, y, z}, finite ? FS_NO_INDEX : point};
  return extent;
}

/* The box means nothing once a point is bad. */
FS_SHARED fs_extent fs_merge_extents(fs_extent a, fs_extent b) {
  const fs_extent both = {
      {FS_MIN(a.low[0], b.low[0]), FS_MIN(a.low[1], b.low[1]), FS_MIN(a.low[2], b.low[2])},
      {FS_MAX(a.high[0], b.high[0]), FS_MAX(a.high[1], b.high[1]), FS_MAX(a.high[2], b.high[2])},
      FS_MIN(a.first_bad, b.first_bad)};
  return both;
}

#endif
