/* The steps that tell whether the potential of dipoles is zero term by term, as on a flat double layer. Then
 * it has no L2 norm to be relative to. A term is linear in the target's position, so all vanish at all
 * targets if they do at one random blend of those. */
#ifndef FS_FLATNESS_H
#define FS_FLATNESS_H

#include "base/tally.h"
#include "control/leaders.h"
#include "sum/result.h"

/* Of the furthest coordinate: what rounding the positions and the dipoles leaves of a height. */
#define FS_ROUNDING_OF_HEIGHT 4e-15

typedef struct {
  fs_arrays arrays;
  double blend[3];
} fs_flatness;

/* The sums are of the weighted position, and then of the weight. */
FS_SHARED void fs_blend_target(const fs_flatness *job, int64_t target, fs_tally *tally) {
  if (!fs_is_taken(&job->arrays, (int32_t)target)) return;
  const uint32_t scattered = (uint32_t)target * 0x9E3779B1U;
  const double weight = 1 + ((scattered ^ scattered >> 15) * 0x85EBCA6BU >> 16);
  for (int k = 0; k < 3; k++) tally->sum[k] += weight * job->arrays.tree.target[k][target];
  tally->sum[3] += weight;
}

/* The upper bound is of the blend's distance from the plane through a source, across its dipole. */
FS_SHARED void fs_measure_height(const fs_flatness *job, int64_t item, fs_tally *tally) {
  const fs_arrays *arrays = &job->arrays;
  const double size = fs_dipole_size(arrays, (int32_t)item);
  double along = 0;
  for (int k = 0; k < 3; k++)
    along += arrays->dipole[k][item] * (job->blend[k] - arrays->tree.source[k][item]);
  if (size > 0) fs_tally_bounds(tally, 0, fabs(along) / size);
}

#endif
