/* The error control's tables. bench/measured.py measures them again. Lengths are in a cell's sides. */
#ifndef FS_MEASURED_H
#define FS_MEASURED_H

#include "sum/ladder.h"

/* Orders whose terms nearly fill a multiple of 32, and the finest tolerance that each usually meets on
 * charges of one sign and of both. These are only where the error control starts. */
typedef struct {
  int order;
  double one_sign, both_signs;
} fs_rung;

static inline fs_rung fs_rung_at(int number) {
  static const fs_rung rungs[] = {{4, 5e-3, 1},
                                  {7, 2e-4, 7e-4},
                                  {10, 2e-5, 7e-5},
                                  {12, 5e-6, 1.5e-5},
                                  {15, 7e-7, 2.2e-6},
                                  {18, 1.5e-7, 6e-7},
                                  {21, 4e-8, 1.8e-7},
                                  {26, 4e-9, 2e-8},
                                  {31, 5e-10, 3e-9},
                                  {39, 2e-11, 1.5e-10},
                                  {47, 1e-12, 8e-12},
                                  {55, 5e-14, 5e-13},
                                  {FARSUM_MAX_ORDER, 0, 0}};
  return rungs[FS_MIN(number, (int)(sizeof rungs / sizeof *rungs) - 1)];
}

/* The factor on those tolerances with each derivative, with exclusions, and where a background cancels. */
enum { FS_HARDER_BY_DERIVATIVE = 2, FS_HARDER_BY_EXCLUSIONS = 4, FS_HARDER_BY_BACKGROUND = 40 };

/* What a unit charge does to a cell's potential or gradient. Apart from the rings' it is spread over the 26
 * groups around, and the cells that are near and far have their parts in the mean. */
typedef struct {
  double ring_square[FS_RINGS], near_square, far_square; /* of a term */
  double near_field, field;                              /* the gradient's is that at a body's face */
} fs_mean_terms;

FS_SHARED fs_mean_terms fs_mean_terms_in(int output) {
  const fs_mean_terms potential = {{0.26, 0.19, 0.087}, 0.1, 0.11, 0.1, 0.4},
                      gradient = {{0.081, 0.042, 0.0088}, 0.13, 0.018, 0.022, 0.069};
  return output == FS_POTENTIAL ? potential : gradient;
}

/* Of the pull of the cells around a leaf's parent, the share that is not in the leaf's near field. */
#define FS_BEYOND_NEAR 0.69F
/* Of the variance of M2L's gradient, the share from the multipole's end, which is even across the cell. */
#define FS_EVEN_ERROR 0.23F

/* Among leaves of n unit charges at random: the median near potential of random signs, by sqrt(n); that of
 * one sign at a body's corner, by n; and the root of the near gradient that 96% exceed, by cbrt(n). */
#define FS_POTENTIAL_BY_CHANCE 3
#define FS_POTENTIAL_BY_SIGN 8
#define FS_CLOSENESS 1.3

#endif
