/* From the caller's coordinates to the tree's, with no rounding, and what a builder is asked to build. */
#ifndef FS_FRAME_H
#define FS_FRAME_H

#include "base/portable.h"
#include "base/view.h"
FS_BEGIN_C

typedef struct {
  fs_view sources, targets; /* `targets` is unused unless they are separate */
  bool separate_targets;
} fs_points;

#define FS_NO_INDEX INT64_MAX

/* The box around all points, and the first that is not finite (sources are numbered before targets). */
typedef struct {
  double low[3], high[3];
  int64_t first_bad; /* or FS_NO_INDEX */
} fs_extent;

typedef struct {
  double shift[3]; /* zero unless subtracting it from every point is exact */
  double scale;    /* a power of two that brings `side` into [1, 2) */
  double corner[3], side; /* the root cube, in the tree's coordinates */
} fs_frame;

typedef struct {
  fs_frame frame;
  int32_t leaf_size;      /* a cell with more points (sources plus separate targets) is split */
  int32_t expansion_cost; /* M2P and P2L replace P2P only for a cell with more particles than this */
  bool treecode;          /* M2P in place of M2L and P2L */
} fs_tree_spec;

FS_SHARED double fs_to_frame(const fs_frame *frame, double x, int axis) {
  return (x - frame->shift[axis]) * frame->scale;
}

/* A root cube around `count` points, sized so that leaves hold `occupancy` each if the points fill their box
 * evenly. False if the box's size is nonzero and outside [1e-300, 1e300]. */
bool fs_choose_frame(const fs_extent *extent, int64_t count, double occupancy, fs_frame *frame);

FS_END_C
#endif
