/* A source's terms under any law.
 *
 * This and the laws are included once for each type that they work on, so they have no guards. The includer
 * defines the types `real` and `vec`, a real for each of some pairs; the prefix INLINE; NAMED(name), which
 * names that type's copy of a function; and for vecs splat(x), reciprocal(x), reciprocal_root(x), larger(a,
 * b), if_less(a, b, then, otherwise) and each_lane(function, x), which applies a function of math.h. */
#include "pair/laws.h"

INLINE void NAMED(law_factors)(int law, vec u, vec v, vec c[4]) {
#define FS_FACTORS_IF(NAME, name) law == FARSUM_##NAME ? NAMED(name##_factors)(u, v, c):
  FS_SOFTENING_LAWS(FS_FACTORS_IF) NAMED(newton_factors)(c);
}

/* A pair's squared length, from those of its ends. Clouds' variances add. */
INLINE vec NAMED(joined_square)(int law, vec a, vec b) {
  if (fs_is_cloud(law)) return a + b;
  return larger(a, b);
}

/* What multiplies the products of w alone. */
INLINE vec NAMED(radial_part)(int degree, const vec strength[4], const vec c[]) {
  vec part = strength[0] * c[0];
  if (degree > 0) part -= strength[1] * c[1];
  if (degree > 1) part += strength[2] * c[2];
  if (degree > 2) part -= strength[3] * c[3];
  return part;
}

INLINE vec NAMED(oblique_part)(int degree, vec dipole, vec pull, vec third_pull, const vec c[]) {
  vec part = degree > 1 ? pull * (2 * c[1]) - dipole * c[0] : -(dipole * c[0]);
  if (degree > 2) part -= third_pull * (3 * c[2]);
  return part;
}

/* Row i of a symmetric matrix, in a Hessian's order, times w. */
INLINE vec NAMED(row_times)(const vec matrix[6], int i, const vec w[3]) {
  return matrix[fs_hessian_entry(0, i)] * w[0] + matrix[fs_hessian_entry(1, i)] * w[1] +
         matrix[fs_hessian_entry(2, i)] * w[2];
}

INLINE void NAMED(fold_octupole)(const vec octupole[FS_THIRDS], const vec w[3], vec folded[6]) {
  FS_UNROLL for (int i = 0; i < 3; i++) {
    FS_UNROLL for (int j = i; j < 3; j++) folded[fs_hessian_entry(i, j)] =
        octupole[fs_third_entry(i, j, 0)] * w[0] + octupole[fs_third_entry(i, j, 1)] * w[1] +
        octupole[fs_third_entry(i, j, 2)] * w[2];
  }
}

/* Adds the terms of a source's moments up to `degree`, given w = x / L and `unit` = 1 / L. The potential's is
 * multiplied by `weight`, which is `unit` for the whole term. With 1 for both, w is x and c_k is D^k f. */
INLINE void NAMED(add_source)(vec sum[], bool hessian, int degree, const vec moment[], const vec w[3],
                              const vec c[], vec unit, vec weight) {
  const vec *quadrupole = moment + FS_QUADRUPOLE, area = unit * unit, zero = splat(0);
  vec dipole[3] = {zero, zero, zero}, pull[3] = {zero, zero, zero}; /* pull: the quadrupole times w */
  vec folded[6] = {zero}, third_pull[3] = {zero, zero, zero};       /* the octupole times w once, and twice */
  if (degree > 2) NAMED(fold_octupole)(moment + FS_OCTUPOLE, w, folded);
  FS_UNROLL for (int i = 0; i < 3; i++) {
    if (degree > 0) dipole[i] = moment[FS_DIPOLE + i] * unit;
    if (degree > 1) pull[i] = NAMED(row_times)(quadrupole, i, w) * area;
    if (degree > 2) third_pull[i] = NAMED(row_times)(folded, i, w) * (area * unit);
  }
  vec strength[4] = {moment[0], dipole[0] * w[0] + dipole[1] * w[1] + dipole[2] * w[2],
                     pull[0] * w[0] + pull[1] * w[1] + pull[2] * w[2],
                     third_pull[0] * w[0] + third_pull[1] * w[1] + third_pull[2] * w[2]};
  if (degree > 1) strength[1] -= (quadrupole[0] + quadrupole[1] + quadrupole[2]) * area;
  sum[FS_SUM_POTENTIAL] += weight * NAMED(radial_part)(degree, strength, c);

  weight *= unit;
  const vec outwards = weight * NAMED(radial_part)(degree, strength, c + 1);
  FS_UNROLL for (int i = 0; i < 3; i++) {
    sum[i] += outwards * w[i];
    if (degree > 0) sum[i] += weight * NAMED(oblique_part)(degree, dipole[i], pull[i], third_pull[i], c + 1);
  }
  if (!hessian) return;

  weight *= unit;
  const vec second = weight * NAMED(radial_part)(degree, strength, c + 2);
  vec oblique[3];
  FS_UNROLL for (int i = 2; i >= 0; i--) {
    oblique[i] = weight * NAMED(oblique_part)(degree, dipole[i], pull[i], third_pull[i], c + 2);
    const vec row = degree > 0 ? second * w[i] + oblique[i] : second * w[i];
    FS_UNROLL for (int j = i; j < 3; j++) {
      vec *entry = &sum[FS_SUM_HESSIAN + fs_hessian_entry(i, j)];
      *entry += i == j ? row * w[j] + outwards * unit : row * w[j];
      if (degree > 0) *entry += oblique[j] * w[i];
      if (degree > 1) *entry += quadrupole[fs_hessian_entry(i, j)] * (2 * c[2] * area * weight);
      if (degree > 2) *entry -= folded[fs_hessian_entry(i, j)] * (6 * c[3] * area * unit * weight);
    }
  }
}

/* The same under Newton's law, to the octupole. */
INLINE void NAMED(add_multipole)(vec sum[], bool hessian, int degree, const vec moment[], const vec w[3],
                                 vec inverse, vec weight) {
  vec c[6];
  NAMED(newton_factors)(c);
  c[4] = -7 * c[3], c[5] = -9 * c[4];
  NAMED(add_source)(sum, hessian, degree, moment, w, c, inverse, weight);
}
