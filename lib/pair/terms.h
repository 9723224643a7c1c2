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
INLINE vec NAMED(radial_part)(int degree, const vec strength[3], const vec c[]) {
  vec part = strength[0] * c[0];
  if (degree > 0) part -= strength[1] * c[1];
  if (degree > 1) part += strength[2] * c[2];
  return part;
}

INLINE vec NAMED(oblique_part)(int degree, vec dipole, vec pull, const vec c[]) {
  return degree > 1 ? pull * (2 * c[1]) - dipole * c[0] : -(dipole * c[0]);
}

/* Adds the terms of a source's moments up to `degree`, given w = x / L and `unit` = 1 / L. The potential's is
 * multiplied by `weight`, which is `unit` for the whole term. With 1 for both, w is x and c_k is D^k f. */
INLINE void NAMED(add_source)(vec sum[], bool hessian, int degree, const vec moment[], const vec w[3],
                              const vec c[], vec unit, vec weight) {
  const vec *quadrupole = moment + FS_QUADRUPOLE, area = unit * unit, zero = splat(0);
  vec dipole[3] = {zero, zero, zero}, pull[3] = {zero, zero, zero}; /* pull: the quadrupole times w */
  FS_UNROLL for (int i = 0; i < 3; i++) {
    if (degree > 0) dipole[i] = moment[FS_DIPOLE + i] * unit;
    if (degree > 1)
      pull[i] = (quadrupole[fs_hessian_entry(0, i)] * w[0] + quadrupole[fs_hessian_entry(1, i)] * w[1] +
                 quadrupole[fs_hessian_entry(2, i)] * w[2]) *
                area;
  }
  vec strength[3] = {moment[0], dipole[0] * w[0] + dipole[1] * w[1] + dipole[2] * w[2],
                     pull[0] * w[0] + pull[1] * w[1] + pull[2] * w[2]};
  if (degree > 1) strength[1] -= (quadrupole[0] + quadrupole[1] + quadrupole[2]) * area;
  sum[FS_SUM_POTENTIAL] += weight * NAMED(radial_part)(degree, strength, c);

  weight *= unit;
  const vec outwards = weight * NAMED(radial_part)(degree, strength, c + 1);
  FS_UNROLL for (int i = 0; i < 3; i++) {
    sum[i] += outwards * w[i];
    if (degree > 0) sum[i] += weight * NAMED(oblique_part)(degree, dipole[i], pull[i], c + 1);
  }
  if (!hessian) return;

  weight *= unit;
  const vec second = weight * NAMED(radial_part)(degree, strength, c + 2);
  vec oblique[3];
  FS_UNROLL for (int i = 2; i >= 0; i--) {
    oblique[i] = weight * NAMED(oblique_part)(degree, dipole[i], pull[i], c + 2);
    const vec row = degree > 0 ? second * w[i] + oblique[i] : second * w[i];
    FS_UNROLL for (int j = i; j < 3; j++) {
      vec *entry = &sum[FS_SUM_HESSIAN + fs_hessian_entry(i, j)];
      *entry += i == j ? row * w[j] + outwards * unit : row * w[j];
      if (degree > 0) *entry += oblique[j] * w[i];
      if (degree > 1) *entry += quadrupole[fs_hessian_entry(i, j)] * (2 * c[2] * area * weight);
    }
  }
}
