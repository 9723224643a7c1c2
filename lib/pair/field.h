/* A potential and its derivatives at one point. */
#ifndef FS_PAIR_FIELD_H
#define FS_PAIR_FIELD_H

#include "base/portable.h"

typedef struct {
  double entry[6]; /* xx, yy, zz, xy, xz, yz */
} fs_hessian;

typedef struct {
  double potential, gradient[3];
  fs_hessian hessian;
} fs_field;

FS_SHARED fs_field fs_no_field(void) {
  const fs_field none = {0, {0, 0, 0}, {{0, 0, 0, 0, 0, 0}}};
  return none;
}

/* Kernels keep a field as a row of sums that begins with the gradient, and a source as a row of moments that
 * begins with the charge. A quadrupole is half the second moments, in a Hessian's order. */
enum { FS_SUM_POTENTIAL = 3, FS_SUM_HESSIAN, FS_SUMS = FS_SUM_HESSIAN + 6 };
enum { FS_DIPOLE = 1, FS_QUADRUPOLE = FS_DIPOLE + 3, FS_MOMENTS = FS_QUADRUPOLE + 6 };

/* A traceless octupole may follow those. */
enum { FS_OCTUPOLE = FS_MOMENTS, FS_THIRDS = 10, FS_HIGHER_MOMENTS = FS_OCTUPOLE + FS_THIRDS };

FS_SHARED int fs_moments_to(int degree) { return (degree + 1) * (degree + 2) * (degree + 3) / 6; }

/* Of sums in a unit of length of which `unit` is the inverse. Its powers might overflow by themselves. */
FS_SHARED fs_field fs_field_of(const double sum[FS_SUMS], double unit) {
  fs_field field;
  field.potential = sum[FS_SUM_POTENTIAL] * unit;
  FS_UNROLL for (int k = 0; k < 3; k++) field.gradient[k] = sum[k] * unit * unit;
  FS_UNROLL for (int k = 0; k < 6; k++) field.hessian.entry[k] = sum[FS_SUM_HESSIAN + k] * unit * unit * unit;
  return field;
}

FS_SHARED fs_field fs_add_fields(fs_field a, fs_field b) {
  a.potential += b.potential;
  FS_UNROLL for (int k = 0; k < 3; k++) a.gradient[k] += b.gradient[k];
  FS_UNROLL for (int k = 0; k < 6; k++) a.hessian.entry[k] += b.hessian.entry[k];
  return a;
}

FS_SHARED fs_field fs_scale_field(fs_field field, double factor) {
  field.potential *= factor;
  FS_UNROLL for (int k = 0; k < 3; k++) field.gradient[k] *= factor;
  FS_UNROLL for (int k = 0; k < 6; k++) field.hessian.entry[k] *= factor;
  return field;
}

FS_SHARED int fs_hessian_entry(int row, int column) { return row == column ? row : row + column + 2; }

/* Of a symmetric tensor: xxx, yyy, zzz, xxy, xxz, xyy, yyz, xzz, yzz, xyz. */
FS_SHARED int fs_third_entry(int i, int j, int k) {
  if (i == j && j == k) return i;
  if (i != j && j != k && i != k) return FS_THIRDS - 1;
  const int twice = i == j || i == k ? i : j, once = i + j + k - 2 * twice;
  return 3 + 2 * twice + once - (once > twice);
}

/* The squared Frobenius norm. */
FS_SHARED double fs_hessian_square(const fs_hessian *hessian) {
  double square = 0;
  for (int i = 0; i < 6; i++) square += (i < 3 ? 1 : 2) * fs_square(hessian->entry[i]);
  return square;
}

#endif
