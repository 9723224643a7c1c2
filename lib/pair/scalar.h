/* The laws' properties, and their terms for one pair at a time: in double, and under CUDA in float too. */
#ifndef FS_PAIR_SCALAR_H
#define FS_PAIR_SCALAR_H

#include "farsum.h"
#include "pair/field.h"

#ifdef __CUDACC__
#define FS_PROPERTY FS_SHARED constexpr
#define INLINE template <class vec, class real = vec> FS_SHARED
#else
#define FS_PROPERTY FS_SHARED
#define INLINE FS_SHARED
#define vec double
#define real double
#endif
FS_PROPERTY bool fs_is_cloud(int law);
#define NAMED(name) fs_##name
#define splat(x) ((vec)(x))
#define reciprocal(x) (1 / (x))
#define reciprocal_root(x) ((vec)fs_inverse_sqrt(x))
#define larger(a, b) FS_MAX(a, b)
#define if_less(a, b, then, otherwise) ((a) < (b) ? (then) : (otherwise))
#define each_lane(function, x) function(x)
#include "pair/terms.h"
#undef INLINE
#undef vec
#undef real
#undef NAMED
#undef splat
#undef reciprocal
#undef reciprocal_root
#undef larger
#undef if_less
#undef each_lane

/* A law is this or a farsum_softening. */
enum { FS_NEWTON = -1 };

/* In softening lengths; 0 for any number that is not on the list. */
FS_PROPERTY double fs_reach(int law) {
#define FS_REACH_IF(NAME, name) law == FARSUM_##NAME ? FS_##NAME##_REACH:
  return FS_SOFTENING_LAWS(FS_REACH_IF) 0;
}

FS_PROPERTY double fs_core(int law) {
#define FS_CORE_IF(NAME, name) law == FARSUM_##NAME ? FS_##NAME##_CORE:
  return FS_SOFTENING_LAWS(FS_CORE_IF) 0;
}

FS_PROPERTY bool fs_is_cloud(int law) {
#define FS_CLOUD_IF(NAME, name) law == FARSUM_##NAME ? FS_##NAME##_IS_CLOUD:
  return FS_SOFTENING_LAWS(FS_CLOUD_IF) false;
}

FS_PROPERTY bool fs_is_endless(int law) { return fs_reach(law) == INFINITY; }
FS_PROPERTY bool fs_ends(int law) { return law != FS_NEWTON && !fs_is_endless(law); }

/* What kernels make of a length of 1: a law's reach or, if it is endless, what widens the distance. */
FS_PROPERTY double fs_width(int law) { return fs_is_endless(law) ? 1 : fs_reach(law); }

/* fs_joined_square for the lengths themselves, whose squares may be out of range. */
FS_SHARED double fs_joined_length(int law, double a, double b) {
  const double longer = FS_MAX(a, b);
  if (!fs_is_cloud(law) || longer == 0) return longer;
  return longer * sqrt(fs_joined_square(law, 1.0, fs_square(FS_MIN(a, b) / longer)));
}

/* A pair's length over the longer of its ends', at most. */
FS_SHARED double fs_growth(int law) { return sqrt(fs_joined_square(law, 1.0, 1.0)); }

/* What a pair's length must stay under in a cell, in the smallest width of that. Other laws than clouds act
 * on the nearest image alone, and the images within a cloud's reach grow as its cube. */
FS_SHARED double fs_longest_in_cell(int law) { return (fs_is_cloud(law) ? 8 : 0.5) / fs_reach(law); }

/* The integral of 1 / r less the law of two clouds, from their joined square. In a cell it is given back,
 * spread evenly, so that the mean potential stays zero. */
FS_SHARED double fs_cloud_deficit(double square) { return 6.283185307179586477 * square; }

typedef struct {
  double inverse, c[4]; /* 1 / L, and the c_k */
} fs_radial;

FS_SHARED fs_radial fs_newton_radial(double inverse) {
  fs_radial radial = {inverse, {0}};
  fs_newton_factors(radial.c);
  return radial;
}

/* At a squared distance. With no length, a pair at zero distance gives nothing. */
FS_SHARED fs_radial fs_radial_at(int law, double square, double length) {
  const double width = fs_width(law) * length;
  if (fs_is_endless(law)) {
    square += length * length;
  } else if (square < width * width) {
    fs_radial radial = {1 / width, {0}};
    const double u = sqrt(square) * radial.inverse;
    fs_law_factors(law, u, u > 1e-100 ? 1 / u : 0, radial.c);
    return radial;
  }
  return fs_newton_radial(square > 0 ? fs_inverse_sqrt(square) : 0);
}

/* Of a charge under the plain law, without the Hessian. */
FS_SHARED fs_field fs_charge_field(const double apart[3], double charge) {
  const double square = fs_dot(apart, apart), inverse = square > 0 ? fs_inverse_sqrt(square) : 0;
  const double pull = -charge * inverse * inverse * inverse;
  const fs_field field = {charge * inverse, {pull * apart[0], pull * apart[1], pull * apart[2]}, {{0}}};
  return field;
}

/* Of a charge and a dipole, at `apart` from them. */
FS_SHARED fs_field fs_source_field(fs_radial law, const double apart[3], double charge,
                                   const double dipole[3]) {
  const double unit = law.inverse, w[3] = {apart[0] * unit, apart[1] * unit, apart[2] * unit};
  const double moment[FS_MOMENTS] = {charge, dipole[0] * unit, dipole[1] * unit, dipole[2] * unit};
  double sum[FS_SUMS];
  FS_UNROLL for (int k = 0; k < FS_SUMS; k++) sum[k] = -0.0; /* adding to which is free, unlike to 0.0 */
  fs_add_source(sum, true, 1, moment, w, law.c, 1.0, 1.0);
  return fs_field_of(sum, unit);
}

#endif
