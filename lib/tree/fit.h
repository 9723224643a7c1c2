/* Fits a tree's root to the points' box. A builder on a device does that there, so as not to wait for the
 * box. */
#ifndef FS_FIT_H
#define FS_FIT_H

#include "tree/frame.h"

enum { FS_CORNER_BITS = 30 };

/* By Sterbenz's lemma, x - y is exact when neither is more than twice the other. */
FS_SHARED double fs_exact_shift(double low, double high) {
  const bool within_factor_two = (low > 0 && high <= 2 * low) || (high < 0 && low >= 2 * high);
  return within_factor_two ? low : 0;
}

/* The side of a cube that holds `share` of a box whose longest edge is 1. Along an edge shorter than itself
 * it holds everything, so a sheet or a line counts as having fewer dimensions. */
FS_SHARED double fs_side_holding(double share, const double edge[3]) {
  const double shortest = fmin(edge[0], fmin(edge[1], edge[2]));
  const double middle = fmax(fmin(edge[0], edge[1]), fmin(fmax(edge[0], edge[1]), edge[2]));
  return fmax(cbrt(share * middle * shortest), fmax(sqrt(share * middle), share));
}

/* The leaf's side, doubled until it covers 1 with a margin. */
FS_SHARED double fs_covering_side(double leaf_side) {
  const double margin = 1.02;
  int exponent = 0;
  return 2 * margin * frexp(leaf_side / margin, &exponent);
}

/* Sets the frame's side and scale to stand for `side` or a little more. */
FS_SHARED void fs_round_side(double side, fs_frame *frame) {
  int exponent = 0;
  int mantissa = (int)ceil(ldexp(frexp(side, &exponent), FS_SIDE_BITS)) | 1;
  if (mantissa >> FS_SIDE_BITS) {
    mantissa = mantissa / 2 | 1;
    exponent++;
  }
  frame->side = ldexp((double)mantissa, 1 - FS_SIDE_BITS);
  frame->scale = ldexp(1.0, 1 - exponent);
}

/* As fmod, which is slow on a GPU. */
FS_SHARED double fs_rest_of(double x, double unit) { return x - floor(x / unit) * unit; }

/* The room to leave below the points. A third is 0.0101... in binary, which keeps a sheet or a line away from
 * the faces at every level. Whole leaves are added where the box would end in a sliver of a large cell: that
 * cell would stay a leaf, with very long lists. */
FS_SHARED double fs_room_below(double side, double edge, double leaf) {
  const double slack = side - edge, large = 4 * leaf, thick_enough = 1.6 * leaf;
  double best = slack / 3, thickest = 0;
  for (int tried = 0; tried < 5 && edge > 2 * large; tried++) {
    const int leaves = tried % 2 ? (tried + 1) / 2 : -tried / 2;
    const double below = slack / 3 + leaves * leaf;
    const double thickness =
        fmin(thick_enough, fmin(large - fs_rest_of(below, large), fs_rest_of(below + edge, large)));
    if (below > slack / 16 && below < slack * 15 / 16 && thickness > thickest)
      best = below, thickest = thickness;
  }
  return best;
}

/* A root cube around `count` points, sized so that leaves hold `occupancy` each if the points fill their box
 * evenly. False if the box's size is nonzero and outside [1e-300, 1e300]. */
FS_SHARED bool fs_choose_frame(const fs_extent *extent, double count, double occupancy, fs_frame *frame) {
  const fs_extent origin = {{0, 0, 0}, {0, 0, 0}, FS_NO_INDEX};
  const fs_extent *box = count > 0 ? extent : &origin;
  double edge[3];
  for (int k = 0; k < 3; k++) edge[k] = box->high[k] - box->low[k];
  double size = fmax(edge[0], fmax(edge[1], edge[2]));
  if (size == 0) size = 1;
  if (size < 1e-300 || size > 1e300) return false;

  const double relative[3] = {edge[0] / size, edge[1] / size, edge[2] / size};
  const double share = occupancy > 0 && occupancy < count ? occupancy / count : 1;
  const double leaf = fs_side_holding(share, relative), cover = fs_covering_side(leaf);
  fs_round_side(size * cover, frame);

  for (int k = 0; k < 3; k++) {
    frame->shift[k] = fs_exact_shift(box->low[k], box->high[k]);
    const double below = fs_room_below(frame->side, edge[k] * frame->scale, frame->side * leaf / cover);
    const double corner = fs_to_frame(frame, box->low[k], k) - below;
    frame->corner[k] = ldexp(round(ldexp(corner, FS_CORNER_BITS)), -FS_CORNER_BITS);
  }
  return true;
}

/* Unless the points are refused, the spec is then ready to be built. */
FS_SHARED void fs_fit_spec(fs_tree_spec *spec, const fs_extent *extent) {
  fs_fit *fit = &spec->fit;
  fit->first_bad = extent->first_bad;
  if (extent->first_bad != FS_NO_INDEX)
    fit->state = FS_NOT_FINITE;
  else if (!fs_choose_frame(extent, fit->count, fit->occupancy, &spec->frame))
    fit->state = FS_BOX_OUT_OF_RANGE;
  else
    fit->state = fit->longest * spec->frame.scale <= FS_LONGEST_LENGTH ? FS_FITS : FS_LENGTH_OUT_OF_RANGE;
  spec->least_side *= spec->frame.scale;
}

#endif
