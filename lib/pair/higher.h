/* Sources beyond the dipole, under Newton's law. Their potential is Q : grad^2 (1 / r) - O : grad^3 (1 / r).
 * Octupoles arise as the derivatives of quadrupoles, from which a field's third derivatives are summed. */
#ifndef FS_PAIR_HIGHER_H
#define FS_PAIR_HIGHER_H

#include "pair/field.h"

enum { FS_THIRDS = 10 };

/* Of a symmetric tensor: xxx, yyy, zzz, xxy, xxz, xyy, yyz, xzz, yzz, xyz. */
FS_SHARED int fs_third_entry(int i, int j, int k) {
  if (i == j && j == k) return i;
  if (i != j && j != k && i != k) return FS_THIRDS - 1;
  const int twice = i == j || i == k ? i : j, once = i + j + k - 2 * twice;
  return 3 + 2 * twice + once - (once > twice);
}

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

/* Adds `factor` times the field at `apart` from the source. At zero distance that is nothing. */
FS_SHARED void fs_add_higher_term(fs_field *sum, const fs_higher_source *source, bool octupoles,
                                  const double apart[3], double factor) {
  const double square = fs_dot(apart, apart), unit = square > 0 && factor != 0 ? fs_inverse_sqrt(square) : 0,
               w[3] = {apart[0] * unit, apart[1] * unit, apart[2] * unit};
  double folded[6], pull[2][3] = {{0}}; /* the octupole times w / r; and it and the quadrupole times w */
  FS_UNROLL for (int i = 0; i < 3; i++) {
    if (!octupoles) break;
    FS_UNROLL for (int j = i; j < 3; j++) folded[fs_hessian_entry(i, j)] =
        unit *
        (source->octupole[fs_third_entry(i, j, 0)] * w[0] + source->octupole[fs_third_entry(i, j, 1)] * w[1] +
         source->octupole[fs_third_entry(i, j, 2)] * w[2]);
  }
  fs_apply(source->quadrupole, w, pull[0]);
  if (octupoles) fs_apply(folded, w, pull[1]);
  const double second = fs_dot(pull[0], w), third = octupoles ? fs_dot(pull[1], w) : 0,
               inwards = 15 * second + 105 * third, radial = 105 * second + 945 * third;
  const double cube = factor * unit * unit * unit, fourth = cube * unit, fifth = fourth * unit;
  double oblique[3];
  sum->potential += cube * (3 * second + 15 * third);
  FS_UNROLL for (int i = 0; i < 3; i++) {
    sum->gradient[i] += fourth * (6 * pull[0][i] + 45 * pull[1][i] - inwards * w[i]);
    oblique[i] = radial / 2 * w[i] - 30 * pull[0][i] - 315 * pull[1][i];
  }
  FS_UNROLL for (int i = 0; i < 3; i++) {
    FS_UNROLL for (int j = i; j < 3; j++) {
      const int entry = fs_hessian_entry(i, j);
      double term = 6 * source->quadrupole[entry] + oblique[i] * w[j] + oblique[j] * w[i];
      if (octupoles) term += 90 * folded[entry];
      sum->hessian.entry[entry] += fifth * (i == j ? term - inwards : term);
    }
  }
}

#endif
