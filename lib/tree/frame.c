#include "tree/frame.h"

enum { CORNER_BITS = 30 };

/* By Sterbenz's lemma, x - y is exact when neither is more than twice the other. */
static double exact_shift(double low, double high) {
  const bool within_factor_two = (low > 0 && high <= 2 * low) || (high < 0 && low >= 2 * high);
  return within_factor_two ? low : 0;
}

/* The side of a cube that holds `share` of a box whose longest edge is 1. Along an edge shorter than itself
 * it holds everything, so a sheet or a line counts as having fewer dimensions. */
static double side_holding(double share, const double edge[3]) {
  const double shortest = fmin(edge[0], fmin(edge[1], edge[2]));
  const double middle = fmax(fmin(edge[0], edge[1]), fmin(fmax(edge[0], edge[1]), edge[2]));
  return fmax(cbrt(share * middle * shortest), fmax(sqrt(share * middle), share));
}

/* The leaf's side, doubled until it covers 1 with a margin. */
static double covering_side(double leaf_side) {
  const double margin = 1.02;
  int exponent = 0;
  return 2 * margin * frexp(leaf_side / margin, &exponent);
}

/* Sets the frame's side and scale to stand for `side` or a little more. */
static void round_side(double side, fs_frame *frame) {
  int exponent = 0;
  int mantissa = (int)ceil(ldexp(frexp(side, &exponent), FS_SIDE_BITS)) | 1;
  if (mantissa >> FS_SIDE_BITS) {
    mantissa = mantissa / 2 | 1;
    exponent++;
  }
  frame->side = ldexp(mantissa, 1 - FS_SIDE_BITS);
  frame->scale = ldexp(1, 1 - exponent);
}

/* The room to leave below the points. A third is 0.0101... in binary, which keeps a sheet or a line away from
 * the faces at every level. Whole leaves are added where the box would end in a sliver of a large cell: that
 * cell would stay a leaf, with very long lists. */
static double room_below(double side, double edge, double leaf) {
  const double slack = side - edge, large = 4 * leaf, thick_enough = 1.6 * leaf;
  double best = slack / 3, thickest = 0;
  for (int tried = 0; tried < 5 && edge > 2 * large; tried++) {
    const int leaves = tried % 2 ? (tried + 1) / 2 : -tried / 2;
    const double below = slack / 3 + leaves * leaf;
    const double thickness = fmin(thick_enough, fmin(large - fmod(below, large), fmod(below + edge, large)));
    if (below > slack / 16 && below < slack * 15 / 16 && thickness > thickest)
      best = below, thickest = thickness;
  }
  return best;
}

bool fs_choose_frame(const fs_extent *extent, double count, double occupancy, fs_frame *frame) {
  const fs_extent origin = {{0, 0, 0}, {0, 0, 0}, FS_NO_INDEX};
  const fs_extent *box = count > 0 ? extent : &origin;
  double edge[3];
  for (int k = 0; k < 3; k++) edge[k] = box->high[k] - box->low[k];
  double size = fmax(edge[0], fmax(edge[1], edge[2]));
  if (size == 0) size = 1;
  if (size < 1e-300 || size > 1e300) return false;

  const double relative[3] = {edge[0] / size, edge[1] / size, edge[2] / size};
  const double share = occupancy > 0 && occupancy < count ? occupancy / count : 1;
  const double leaf = side_holding(share, relative), cover = covering_side(leaf);
  round_side(size * cover, frame);

  for (int k = 0; k < 3; k++) {
    frame->shift[k] = exact_shift(box->low[k], box->high[k]);
    const double below = room_below(frame->side, edge[k] * frame->scale, frame->side * leaf / cover);
    const double corner = fs_to_frame(frame, box->low[k], k) - below;
    frame->corner[k] = ldexp(round(ldexp(corner, CORNER_BITS)), -CORNER_BITS);
  }
  return true;
}
