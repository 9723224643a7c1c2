/* From the caller's coordinates to the tree's, with no rounding, and what a builder is asked to build. */
#ifndef FS_FRAME_H
#define FS_FRAME_H

#include "base/view.h"
FS_BEGIN_C

typedef struct {
  fs_view sources, targets; /* `targets` is unused unless they are separate */
  bool separate_targets;
} fs_points;

/* The box around all points, and the first that is not finite (sources are numbered before targets). */
typedef struct {
  double low[3], high[3];
  int64_t first_bad; /* or FS_NO_INDEX */
} fs_extent;

/* The root's side is an odd number of this many bits, times a power of two. */
enum { FS_SIDE_BITS = 8 };

typedef struct {
  double shift[3];        /* zero unless subtracting it from every point is exact */
  double scale;           /* a power of two that brings `side` into [1, 2) */
  double corner[3], side; /* the root cube, in the tree's coordinates */
} fs_frame;

typedef struct {
  double low[3], high[3];
} fs_box;

/* Every cell that touches this cube, and is not empty, is split down to `level`. */
typedef struct {
  double centre[3], side;
  int32_t level; /* 0 without one */
} fs_even_block;

/* A pair law's length, in widths of the points' box, from which it is refused. */
#define FS_LONGEST_LENGTH 1e50

/* The last three refuse the points. */
typedef enum { FS_FITS, FS_TO_FIT, FS_NOT_FINITE, FS_BOX_OUT_OF_RANGE, FS_LENGTH_OUT_OF_RANGE } fs_fit_state;

/* How the frame is to be fitted to the points (fit.h). Until it is, lengths are in the caller's units. */
typedef struct {
  fs_fit_state state;
  double count, occupancy, longest;
  int64_t first_bad;
} fs_fit;

typedef struct {
  fs_fit fit;
  fs_frame frame;
  fs_even_block even;
  bool confined; /* results are wanted only within `wanted`, and cells outside it get no lists */
  fs_box wanted;
  int32_t leaf_size;      /* a cell with more points (sources plus separate targets) is split */
  int32_t expansion_cost; /* M2P and P2L replace P2P only for a cell with more particles than this */
  bool treecode;          /* M2P in place of M2L and P2L */
  bool no_piles;          /* points that coincide stay apart, in an ordinary leaf */
  bool unmerged_piles; /* or else in a pile that does not act as one, since they differ in more than charge */
  double least_side;   /* no smaller cell is made */
  /* Null, or [row][octant] in the builder's memory: the cells that must be there for other ranks' multipoles.
   * A positive entry splits its cell, and is the row of the children. Entry ~n makes it a leaf, stub n, that
   * only acts through its multipole. Zero leaves it to the rules. Row 0 is all zeros, and row 1 starts with
   * the root. */
  const int32_t *guide;
  int32_t guide_depth; /* the level of its smallest cells */
} fs_tree_spec;

FS_SHARED double fs_to_frame(const fs_frame *frame, double x, int axis) {
  return (x - frame->shift[axis]) * frame->scale;
}

/* Points are numbered together: the sources, then the separate targets. */
FS_SHARED int64_t fs_point_count(const fs_points *points) {
  return points->sources.count + (points->separate_targets ? points->targets.count : 0);
}

typedef struct {
  double along[3];
} fs_position;

FS_SHARED fs_position fs_read_position(const fs_view *view, int64_t i) {
  const fs_position position = {
      {fs_view_read(view, i, 0), fs_view_read(view, i, 1), fs_view_read(view, i, 2)}};
  return position;
}

FS_SHARED fs_position fs_read_point(const fs_points *points, int64_t point) {
  if (point < points->sources.count) return fs_read_position(&points->sources, point);
  return fs_read_position(&points->targets, point - points->sources.count);
}

FS_SHARED fs_position fs_framed_point(const fs_points *points, const fs_frame *frame, int64_t point) {
  const fs_position at = fs_read_point(points, point);
  const fs_position framed = {{fs_to_frame(frame, at.along[0], 0), fs_to_frame(frame, at.along[1], 1),
                               fs_to_frame(frame, at.along[2], 2)}};
  return framed;
}

FS_END_C
#endif
