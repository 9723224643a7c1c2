/* What the points of a cell will cost, from a sample of them. No timer has a say, so a decomposition repeats.
 */
#ifndef FS_WORK_H
#define FS_WORK_H

#include "base/portable.h"

/* Sums over a cell's points. Coordinates are from its centre, in its sides. */
typedef struct {
  double points, targets, first[3], second[3];
} fs_crowd;

static inline void fs_join_crowd(fs_crowd *crowd, const double at[3], bool target, double copies) {
  crowd->points += copies, crowd->targets += target ? copies : 0;
  for (int k = 0; k < 3; k++) crowd->first[k] += copies * at[k], crowd->second[k] += copies * at[k] * at[k];
}

/* In units of a target in leaves of the usual size. Each sample stood for `copies` points. */
double fs_expected_work(const fs_crowd *crowd, double copies, int32_t leaf_size);

#endif
