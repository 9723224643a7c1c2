/* Sources beyond the dipole, under Newton's law. Their potential is Q : grad^2 (1 / r) - O : grad^3 (1 / r).
 * Octupoles arise as the derivatives of quadrupoles, from which a field's third derivatives are summed. */
#ifndef FS_PAIR_HIGHER_H
#define FS_PAIR_HIGHER_H

#include "pair/scalar.h"

/* Both are traceless. */
typedef struct __attribute__((aligned(16))) {
  double quadrupole[6], octupole[FS_THIRDS];
} fs_higher_source;

/* A symmetric matrix, in a Hessian's order, times a vector. */
FS_SHARED void fs_apply(const double matrix[6], const double vector[3], double product[3]) {
  FS_UNROLL for (int i = 0; i < 3; i++) product[i] = matrix[fs_hessian_entry(i, 0)] * vector[0] +
                                                     matrix[fs_hessian_entry(i, 1)] * vector[1] +
                                                     matrix[fs_hessian_entry(i, 2)] * vector[2];
}

/* The summed products of two such matrices' nine entries. */
FS_SHARED double fs_contract(const double a[6], const double b[6]) {
  return fs_dot(a, b) + 2 * fs_dot(a + 3, b + 3);
}

/* Entry i of a row of moments. */
FS_SHARED double fs_higher_moment(const fs_higher_source *source, int i) {
  return i < FS_QUADRUPOLE ? 0
         : i < FS_OCTUPOLE ? source->quadrupole[i - FS_QUADRUPOLE]
                           : source->octupole[i - FS_OCTUPOLE];
}

/* Adds `factor` times the terms at `apart` from the source, whose length is taken to be 1 / `inverse`. */
FS_SHARED void fs_add_higher_term(double sum[FS_SUMS], bool hessian, int degree,
                                  const fs_higher_source *source, const double apart[3], double inverse,
                                  double factor) {
  const double w[3] = {apart[0] * inverse, apart[1] * inverse, apart[2] * inverse};
  double moment[FS_HIGHER_MOMENTS];
  FS_UNROLL for (int i = 0; i < fs_moments_to(degree); i++) moment[i] = fs_higher_moment(source, i);
  fs_add_multipole(sum, hessian, degree, moment, w, inverse, factor * inverse);
}

#endif
