/* What each back end supplies for a sum over boxes: the near field, P2M, the transform, M2L and L2P.
 *
 * Expansions are complex, in the harmonics U and V of math/translate.h, and hold the orders m >= 0:
 *
 *   M_n^m = sum over a box's sources of q conj(U_n^m(u)),   potential = sum of conj(U_k^l(u)) L_k^l,
 *   L_k^l = (-1)^k sum over far boxes, n and m of M_n^m V_{n+k}^{m+l}(target's centre - source's).
 *
 * The last is a convolution over the boxes, and so one product for each wave with a table (table.h). A real
 * is a float if the job is `single`, and a complex number is two reals. */
#ifndef FS_BOXES_PASSES_H
#define FS_BOXES_PASSES_H

#include "base/tally.h"
#include "base/team.h"
#include "boxes/grid.h"
#include "math/translate.h"
#include "pair/higher.h"

/* FS_PREFETCH on a GPU too. GCC drops a function that does nothing else, unless it has the empty statement.
 */
#ifdef __CUDA_ARCH__
#define FS_TOUCH(address) asm volatile("prefetch.global.L1 [%0];" ::"l"(address))
#else
#define FS_TOUCH(address)                                                                                    \
  __extension__({                                                                                            \
    FS_PREFETCH(address);                                                                                    \
    __asm__ volatile("");                                                                                    \
  })
#endif

/* The first is set by a GPU's shared memory, and the second by a float's range. */
enum { FS_HIGHEST_BOX_ORDER = 23, FS_HIGHEST_IN_FLOAT = 14 };
enum { FS_BOX_CHARGE = 3, FS_MOST_DIGITS = 6, FS_PRODUCT_ROWS = 4, FS_POWER_TEAM = 16 };

/* The entries of the charges' totals. Positions count from each particle's own box. */
enum {
  FS_BOX_DIPOLES,
  FS_TOTAL_CHARGE = 3,
  FS_BOX_SPREAD,
  FS_CHARGE_MAGNITUDES,
  FS_CHARGE_SQUARES,
  FS_OMITTED_POWER /* squared charges, times their radii to twice the first degree that is omitted */
};
enum {
  FS_LARGEST_CHARGE = 1,
  FS_LARGEST_DIPOLE,
  FS_LARGEST_OMITTED
}; /* after the bounds of fs_inspect_value */

FS_SHARED double fs_real_at(const void *reals, bool single, int64_t i) {
  return single ? (double)((const float *)reals)[i] : ((const double *)reals)[i];
}

FS_SHARED void fs_put_real(void *reals, bool single, int64_t i, double value) {
  if (single)
    ((float *)reals)[i] = (float)value;
  else
    ((double *)reals)[i] = value;
}

FS_SHARED fs_complex fs_complex_at(const void *numbers, bool single, int64_t i) {
  const fs_complex value = {fs_real_at(numbers, single, 2 * i), fs_real_at(numbers, single, 2 * i + 1)};
  return value;
}

FS_SHARED void fs_put_complex(void *numbers, bool single, int64_t i, double re, double im) {
  fs_put_real(numbers, single, 2 * i, re), fs_put_real(numbers, single, 2 * i + 1, im);
}

/* Adds to a Hessian's entries the symmetric part of `factor` times the outer product. */
FS_SHARED void fs_add_moment(double entry[6], double factor, const double a[3], const double b[3]) {
  FS_UNROLL for (int i = 0; i < 3; i++) {
    FS_UNROLL for (int j = i; j < 3; j++) entry[fs_hessian_entry(i, j)] +=
        a == b || i == j ? factor * a[i] * b[j] : factor / 2 * (a[i] * b[j] + a[j] * b[i]);
  }
}

/* That of an index in a table. */
FS_SHARED int fs_table_degree(int term) { return (int)((sqrtf(8.0F * (float)term + 3) - 1) / 2); }

/* Complex numbers for an expansion: whole vectors of the widest kind, with zeros as padding. */
FS_SHARED int fs_row_width(int order, bool single) {
  const int in_a_vector = single ? 8 : 4;
  return (fs_table_size(order) + in_a_vector - 1) / in_a_vector * in_a_vector;
}

FS_SHARED int32_t fs_padded_rows(int32_t rows) {
  return (rows + FS_PRODUCT_ROWS - 1) / FS_PRODUCT_ROWS * FS_PRODUCT_ROWS;
}

/* One stage of a Fourier transform, for many fields at once:
 * out[o][row][x] = sum over the columns of matrix[o][column][row] in[o][column][x]. */
typedef struct fs_product_job {
  int32_t outer, rows, columns;
  bool single;
  int64_t width;         /* of x */
  int64_t matrix_stride; /* 0 if all o share one. Its rows are padded with zeros. */
  const void *matrix, *in;
  void *out;
} fs_product_job;

/* Each stage takes the output of the one before, but a back end need only write the last. */
typedef struct fs_box_transform {
  int stages, terms; /* the latter is the width of a row */
  fs_product_job stage[FS_MOST_DIGITS];
} fs_box_transform;

/* For each term, as reals: U_n^m = lead (x + i y)^m p_{n,m}, with p and its recurrence as in
 * math/harmonics.h; and what makes a coefficient one of Schmidt's. */
enum { FS_RECURRENCE, FS_LEAD, FS_LOCAL_TO_SCHMIDT, FS_MULTIPOLE_TO_SCHMIDT, FS_TERM_CONSTANTS };

/* Summed squares of a degree's coefficients, in Schmidt's normalisation. */
typedef struct {
  float local, multipole;
} fs_box_powers;

/* The pairs of a general near field's degree, and whether it has a Hessian. */
#define FS_GENERAL_FORMS(FORM)                                                                               \
  FORM(0, true) FORM(1, false) FORM(1, true) FORM(2, false) FORM(2, true) FORM(3, true)

/* Reals in a row of moments, which is padded for loads of 16 bytes. */
FS_SHARED int fs_moment_width(int degree) { return (fs_moments_to(degree) + 3) / 4 * 4; }

/* What dipoles and a Hessian add to a sum. All null for a plain one. */
typedef struct {
  int degree;                     /* of the sources' highest moments */
  void *near_moments;             /* [place]: a row of them, in the near field's type */
  void *dipole[3];                /* [place]; or null */
  fs_hessian *near_hessians;      /* [place]; or null */
  void *far_rows[3];              /* [place]: as `far_results`, with a row of the Hessian for the gradient */
  void *parts;                    /* [part][box]: expansions, as derivatives.h numbers them */
  const fs_higher_source *higher; /* [place]; or null */
  void *higher_charges;           /* [term from the quadrupole's first on][place]: of their own multipoles */
  float (*higher_squares)[2];     /* [place]: of the quadrupole and of the octupole; at most their norms' */
  int64_t places;
} fs_general_arrays;

typedef struct {
  fs_general_arrays general;
  fs_numbering numbering; /* of the boxes whose results are made here */
  int32_t all_boxes;
  fs_box_shape shape;
  bool single;
  int order;
  const int32_t *start; /* [box]: its first place */
  const void *point[4]; /* [place]: the position in its box, and the charge */
  const fs_tally *totals;
  const int32_t *wanted; /* [box]: nonzero if it needs results; null if all do */

  /* A pair counts as no closer than `close`, and targets.h makes up for that. */
  double close;
  bool single_near;               /* its type may be the shorter one */
  const void *near_point[4];      /* `point` in that type */
  void *near_results, *closeness; /* [place]: an fs_result, and the largest 1 / r that counted */
  /* [box], or [place] in a general sum: minus the moment of the energy's gradient at its particles, by each
   * offset of the first half of the near boxes and from that box alone. Null without a virial. */
  fs_hessian *near_strain;

  const void *constants;     /* [term][FS_TERM_CONSTANTS] */
  void *multipoles, *locals; /* [box] */
  void *spectrum;            /* [wave] of multipoles, which M2L turns into locals */
  int32_t waves;             /* the first so many include one of each opposite pair */
  int32_t constant_wave;     /* -1 if another rank has it */
  const int32_t *opposite;   /* [wave] */
  const void *table;         /* [wave], to twice the order */
  void *correlation;         /* likewise: the energy is Re sum of conj(this) table. Null without a virial. */
  float *wave_power;         /* [wave]: as `power`, of its multipole */
  void *far_results;         /* [place] */
  fs_box_powers *power;      /* [box]: of the highest degree, as that and the one below it show */
  fs_box_powers decay;       /* from one to the next, as expected */
} fs_box_passes;

FS_SHARED bool fs_is_general(const fs_box_passes *job) { return job->general.parts != NULL; }

FS_SHARED bool fs_has_form(const fs_box_passes *job, int degree, bool hessian) {
  return job->general.degree == degree &&
         (degree % 3 == 0 || hessian == (job->general.near_hessians != NULL));
}

FS_SHARED bool fs_is_wanted(const fs_box_passes *job, int64_t box) {
  return !job->wanted || job->wanted[box];
}

FS_SHARED void fs_put_general(const fs_box_passes *job, int64_t place, const double sum[FS_SUMS],
                              double closeness, const double strain[6]) {
  fs_put_real(job->closeness, job->single_near, place, closeness);
  FS_UNROLL for (int k = 0; k < FS_SUM_HESSIAN; k++)
      fs_put_real(job->near_results, job->single_near, FS_SUM_HESSIAN * place + k, sum[k]);
  FS_UNROLL for (int i = 0; i < 6; i++) {
    if (job->general.near_hessians) job->general.near_hessians[place].entry[i] = sum[FS_SUM_HESSIAN + i];
    if (job->near_strain) job->near_strain[place].entry[i] = strain[i];
  }
}

/* P2M leaves this out of the monopoles, and M2L adds it to the constant wave. Equal masses would otherwise
 * leak their mean into the longest waves, by rounding. */
FS_SHARED double fs_mean_monopole(const fs_box_passes *job) {
  const double mean = job->totals ? job->totals->sum[FS_TOTAL_CHARGE] / job->all_boxes : 0;
  return job->single ? (double)(float)mean : mean;
}

#endif
