/* A wire is summed as a cell with a vacuum around it, under a kernel that ends on a cylinder (Rozzi, Varsano,
 * Marini, Gross and Rubio 2006, Phys. Rev. B 73, 205119, eqs. 20 to 23). The split's normal is then the axis.
 * A strain leaves the cylinder round and its radius as it is, since no pair is near it. */
#ifndef FS_BOXES_CYLINDER_H
#define FS_BOXES_CYLINDER_H

#include "boxes/screening.h"
#include "math/bessel.h"

/* A wave number along the axis times the radius, from which the kernel has died out there. */
#define FS_BEYOND_CYLINDER 42.0

/* Waves that are even along the axis see lines of charge, whose potential is zero a period away. */
FS_SHARED void fs_weigh_wave_of_wire(const fs_split *split, double period, fs_wave *wave) {
  const double radius = split->end, square = fs_dot(wave->at, wave->at), logarithm = log(period / radius);
  wave->by_wave = wave->by_normal = 0;
  if (square == 0) {
    wave->by_normal = FS_TWO_PI * radius * radius / split->volume;
    wave->weight = wave->by_normal * (0.5 + logarithm);
    return;
  }
  const double whole = wave->weight = fs_whole_weight(split, square),
               along = fabs(fs_dot(split->normal, wave->at)), y = along * period > 1 ? along * radius : 0;
  if (y > FS_BEYOND_CYLINDER) return;
  const double x = radius * fs_length_in_plane(split, wave->at);
  const fs_bessel_j j = fs_bessel_j_at(x);
  const fs_bessel_k of_lines = {logarithm, 1, 0}, k = y > 0 ? fs_bessel_k_at(y) : of_lines;
  const double by_x = j.of[0] * k.zeroth + k.first * (x > 0 ? j.of[1] / x : 0.5),
               by_y = y * y * j.of[0] * k.zeroth - x * j.of[1] * k.first;
  wave->weight *= k.rest + k.first * (1 - j.of[0]) + x * j.of[1] * k.zeroth;
  wave->by_wave = -whole * radius * radius * by_x, wave->by_normal = whole * (y * y * by_x - by_y);
}

#endif
