/* The tables that the CPU's expansion kernels read, in float or double. */
#ifndef FS_CPU_OPERATORS_H
#define FS_CPU_OPERATORS_H

#include "base/arena.h"
#include "math/harmonics.h"
#include "sum/ladder.h"

/* Offsets with the same x^2 + y^2 and |z| share a shift. */
enum { FS_M2L_SHIFTS = 34, FS_M2M_SHIFT = FS_M2L_SHIFTS, FS_L2L_SHIFT, FS_SHIFTS, FS_LINKS = 8 * 189 };
enum { FS_NO_LINK = -1 };

/* Factors on a term, which turn it into the coefficient of a monic polynomial p (math/harmonics.h) in the
 * expansion, and in its derivatives by z and by x^2 + y^2: of p_{n,m}, p_{n-1,m} and p_{n-1,m+1}. */
enum { FS_VALUE, FS_AXIAL, FS_RADIAL, FS_WEIGHTS };

/* The azimuth of a direction. One that points down is inverted first, which negates the odd degrees. */
typedef struct {
  double cosine, sine, odd_sign;
} fs_heading;

/* A pair of cells in the M2L stencil. */
typedef struct {
  fs_heading heading;
  uint8_t target_octant, direction, source_octant, shift;
} fs_m2l_link;

/* A translation in the xz plane. Matrices are square, stored by columns, and follow each other. */
typedef struct {
  void *tilt;  /* for each degree from 1: one on its cosine terms, and one on its sine terms */
  void *axial; /* for each order m: one on the degrees from m to `order` */
  int order;
  int offset_square, height; /* its length squared, and its z */
  int first_link, links;
} fs_shift;

/* Starts as all zeros. */
typedef struct {
  fs_shift shift[FS_SHIFTS]; /* the longest first, so that sums start with their small terms */
  fs_heading to_child[8];
  fs_m2l_link *link;        /* sorted by shift */
  int16_t (*link_at)[8][8]; /* [direction][source octant][target octant]; FS_NO_LINK where they touch */
  void *weight[FS_WEIGHTS], *recurrence; /* [term], to one degree above the order */
  fs_share *derivative[2][3];            /* [of a multipole][axis][term][2] */
  int derivative_terms;
  bool ready;
  fs_buffer buffer, derivatives;
} fs_operators;

/* Extends the tables, where they fall short, to `order` and to the orders of all grades. */
farsum_status fs_prepare_operators(fs_operators *operators, int order, const fs_order_ladder *orders,
                                   bool single, fs_arena *arena, int threads);

/* Extends `derivative` to results of one degree above `order`. */
farsum_status fs_prepare_derivatives(fs_operators *operators, int order, fs_arena *arena);

#endif
