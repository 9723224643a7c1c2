/* A ladder is a back end's set of M2L operators for one order and arithmetic, at several grades of accuracy,
 * with the error that each makes. Grade 0 is the most accurate. Higher grades leave out more: at each offset,
 * whatever removes less error variance than it is worth at that grade's price.
 *
 * Variances are means over targets spread evenly through a cell of unit side, for one source cell of unit
 * strength: one whose multipole has, in each degree, the power of a unit charge at a random place in it. */
#ifndef FS_LADDER_H
#define FS_LADDER_H

#include "base/portable.h"
#include "farsum.h"
FS_BEGIN_C

enum { FS_GRADES = 16, FS_MAX_OFFSET_SQUARE = 27, FS_MODEL_DEGREES = FARSUM_MAX_ORDER + 8 };
/* Every sum has the first FS_OUTPUTS derivatives, and some the Hessian too. */
enum { FS_POTENTIAL, FS_GRADIENT, FS_HESSIAN, FS_DERIVATIVES, FS_OUTPUTS = FS_HESSIAN };
enum { FS_MONOPOLE, FS_HIGHER, FS_BANDS }; /* degrees of a source whose strengths are kept apart */
enum {
  FS_ADJACENT = -1,
  FS_FACING,
  FS_CLOSE,
  FS_DISTANT,
  FS_RINGS
}; /* offsets whose errors are kept apart */

FS_SHARED int fs_ring(int offset_square) {
  return offset_square < 4    ? FS_ADJACENT
         : offset_square == 4 ? FS_FACING
         : offset_square <= 6 ? FS_CLOSE
                              : FS_DISTANT;
}

typedef enum {
  FS_SINGLE, /* expansions and results in float */
  FS_MIXED,  /* in double, but small parts of an operator may be applied in shorter formats */
  FS_DOUBLE  /* double throughout */
} fs_arithmetic;

typedef struct {
  int order;
  fs_arithmetic arithmetic;
  bool graded; /* false: one grade, with degrees 0 to `order` at every offset */
} fs_accuracy;

typedef struct {
  double of[FS_BANDS][FS_DERIVATIVES];
} fs_variance;

FS_SHARED void fs_variance_add(fs_variance *sum, double factor, const fs_variance *variance) {
  for (int band = 0; band < FS_BANDS; band++)
    for (int output = 0; output < FS_DERIVATIVES; output++)
      sum->of[band][output] += factor * variance->of[band][output];
}

typedef struct {
  fs_variance error[FS_GRADES][FS_RINGS]; /* per offset, averaged over the ring; rounding in float aside */
  /* Where a level's multipoles share one scale in a short format: the rms error that this adds to a cell's
   * field, for each unit of the level's largest strength. */
  double shared_scale_error;
  uint8_t facing_order[FS_GRADES]; /* the highest degree that a grade keeps */
} fs_ladder;

/* The mean of r^(2n) over the unit cube about its centre. */
typedef struct {
  double moment[FS_MODEL_DEGREES + 1];
} fs_spectrum;

fs_spectrum fs_cube_spectrum(void);

/* Mean squares over the cube of one term of degree n, of its gradient and of its Hessian. */
FS_SHARED double fs_term_power(const fs_spectrum *cube, int n, int output) {
  if (output == FS_POTENTIAL) return cube->moment[n] / (2 * n + 1);
  if (n < output) return 0;
  return n * cube->moment[n - output] * (output == FS_HESSIAN ? (n - 1) * (2 * n - 1) : 1);
}

/* block[k]: the variance from leaving out M2L from degree n to degree k, for k up to `top`. */
void fs_block_variances(const fs_spectrum *cube, int offset_square, int n, int top, fs_variance block[]);

/* How many of a cell's offsets have each squared length. */
void fs_count_offsets(int count[FS_MAX_OFFSET_SQUARE + 1]);

/* One number by which to rank what an operator keeps. */
FS_SHARED double fs_variance_worth(const fs_variance *variance) {
  const double monopole = 16, potential = 2; /* typical weights, next to the gradient of higher degrees */
  return monopole *
             (potential * variance->of[FS_MONOPOLE][FS_POTENTIAL] + variance->of[FS_MONOPOLE][FS_GRADIENT]) +
         potential * variance->of[FS_HIGHER][FS_POTENTIAL] + variance->of[FS_HIGHER][FS_GRADIENT];
}

/* The worth that all offsets of a cell together may leave out at grade 0, and the factor on it at another. */
double fs_grade_allowance(const fs_spectrum *cube, int order);
FS_SHARED double fs_grade_step(int grade) { return pow(3, grade); }

/* Adds an offset's variance to its ring's mean. `count` of a cell's 189 offsets are like it. */
void fs_ladder_add(fs_ladder *ladder, int grade, int offset_square, double count,
                   const fs_variance *variance);

/* A ladder for operators that differ only in their order at each distance, and cost its cube. */
typedef struct {
  fs_ladder ladder;
  uint8_t order[FS_GRADES][FS_MAX_OFFSET_SQUARE + 1];
} fs_order_ladder;

void fs_order_ladder_init(fs_order_ladder *orders, fs_accuracy accuracy);
/* The same where orders below `lowest` save nothing. */
void fs_order_ladder_above(fs_order_ladder *orders, fs_accuracy accuracy, int lowest);

FS_END_C
#endif
