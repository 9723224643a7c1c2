/* Hilbert's curve through an octree (Hamilton 2006, "Compact Hilbert indices", section 2). */
#ifndef FS_HILBERT_H
#define FS_HILBERT_H

#include "base/portable.h"

/* The curve enters a cell at a corner, and leaves it along an axis from there. The root's is all zeros. */
typedef struct {
  unsigned corner, axis;
} fs_curve_heading;

FS_SHARED unsigned fs_gray_code(unsigned step) { return step ^ step >> 1; }

FS_SHARED unsigned fs_turned(unsigned bits, fs_curve_heading way) {
  const unsigned by = (way.axis + 1) % 3;
  return (bits << by | bits >> (3 - by)) & 7;
}

FS_SHARED unsigned fs_octant_at_step(fs_curve_heading way, unsigned step) {
  return fs_turned(fs_gray_code(step), way) ^ way.corner;
}

FS_SHARED unsigned fs_step_at_octant(fs_curve_heading way, unsigned octant) {
  const unsigned bits = octant ^ way.corner, by = (way.axis + 1) % 3,
                 gray = (bits >> by | bits << (3 - by)) & 7;
  return gray ^ gray >> 1 ^ gray >> 2;
}

FS_SHARED fs_curve_heading fs_heading_within(fs_curve_heading way, unsigned step) {
  const unsigned entry = step ? fs_gray_code((step - 1) & ~1U) : 0,
                 axis = step ? (unsigned)fs_lowest_bit(~((step - 1) | 1)) : 0;
  const fs_curve_heading within = {way.corner ^ fs_turned(entry, way), (way.axis + axis + 1) % 3};
  return within;
}

#endif
