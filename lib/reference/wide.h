/* Numbers held as the sum of two doubles. */
#ifndef FS_REFERENCE_WIDE_H
#define FS_REFERENCE_WIDE_H

#include "base/portable.h"

typedef struct {
  double high, low;
} fs_wide;

/* Knuth's two-sum, which holds whichever operand is the larger. */
static inline __attribute__((always_inline)) fs_wide fs_two_sum(double a, double b) {
  const double sum = a + b, taken = sum - a;
  return (fs_wide){sum, (a - (sum - taken)) + (b - taken)};
}

static inline fs_wide fs_wide_add(fs_wide a, fs_wide b) {
  const fs_wide sum = fs_two_sum(a.high, b.high);
  return fs_two_sum(sum.high, sum.low + (a.low + b.low));
}

static inline fs_wide fs_wide_subtract(fs_wide a, fs_wide b) {
  return fs_wide_add(a, (fs_wide){-b.high, -b.low});
}

static inline fs_wide fs_wide_times(double factor, fs_wide a) {
  const double product = factor * a.high;
  return (fs_wide){product, fma(factor, a.high, -product) + factor * a.low};
}

#endif
