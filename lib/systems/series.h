/* Tables that spare the kernels any special function. */
#ifndef FS_SYSTEMS_SERIES_H
#define FS_SYSTEMS_SERIES_H

#include "base/portable.h"

/* Ewald's sum omits what is below exp(-exponent). At this one that is below a double's rounding. */
#define FS_HIGHEST_EXPONENT 40.0

enum { FS_MOST_SMOOTH_TERMS = 48, FS_TAIL_NODES = 12, FS_TAIL_LEVELS = 5 };

/* Up to (alpha r)^2 = exponent, D^k [erf(alpha r) / r] is alpha^(2k + 1) times a polynomial in
 * 2 (alpha r)^2 / exponent - 1. */
typedef struct {
  double exponent;
  int terms;                                   /* a multiple of 4 */
  double coefficient[FS_MOST_SMOOTH_TERMS][4]; /* the highest power first */
} fs_smooth_part;

void fs_fit_smooth_part(double exponent, fs_smooth_part *smooth);

/* A wire's images beyond the first few on either side act as weighted ones at these multiples of its period,
 * and a potential of `constant` times the charge over the period. */
typedef struct {
  double multiple[FS_TAIL_NODES], weight[FS_TAIL_NODES], constant;
} fs_wire_tail;

/* The first image that a tail stands for. It serves pairs up to half as many periods apart. */
FS_SHARED int fs_tail_start(int level) { return 4 << level; }

void fs_fit_wire_tail(int level, fs_wire_tail *tail);

#endif
