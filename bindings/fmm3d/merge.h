/* FMM3D drops pairs closer than 2^-51 of the box, and farsum only those at zero distance. So points that
 * differ by rounding alone, such as a vertex computed from two of its triangles, are first made equal. */
#ifndef FS_FMM3D_MERGE_H
#define FS_FMM3D_MERGE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  const double *sources, *targets;
  int64_t n_sources, n_targets;
  double *copy; /* holds both if a point has moved; the caller frees it */
} fs_fmm3d_points;

/* Moves each point that is that close to an earlier source onto it. False if memory ran out. */
bool fs_fmm3d_merge_close_points(fs_fmm3d_points *points);

#endif
