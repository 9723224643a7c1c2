/* The pair laws of math/laws.h, from a staged target to a vector of staged sources. */
#ifndef FS_KERNELS_RADIAL_H
#define FS_KERNELS_RADIAL_H

#include "cpu/kernels/stage.h"

/* D^k f. Those that a kernel does not use cost it nothing. */
typedef struct {
  vec f[4];
} radial;

INLINE vec pair_reach(const near_field *near, int v, int target) {
  return larger(near->stage.source[REACH][v], splat(target_value(near, REACH, target)));
}

/* Returns the lanes whose potential is 1 / sqrt(square): those neither too close nor within a spline's
 * support. `d` points from the target to the sources. */
INLINE lane_mask measure_pairs(const near_field *near, int v, int target, pair_law law, vec d[3],
                               vec *square) {
  UNROLLED for (int k = 0; k < 3; k++) d[k] = near->stage.source[k][v] - target_value(near, k, target);
  const vec bare = dot(d, d);
  *square = bare;
  if (law == PLUMMER) *square += pair_reach(near, v, target);
  return at_least(bare, law == SPLINE ? pair_reach(near, v, target) : near->least_square);
}

INLINE radial scale_radial(const vec c[4], vec inverse) {
  radial law;
  vec power = inverse;
  UNROLLED for (int k = 0; k < 4; k++, power *= inverse * inverse) law.f[k] = c[k] * power;
  return law;
}

INLINE radial newton_radial(vec inverse) {
  const fs_radial law = fs_newton_radial(1);
  return scale_radial((vec[]){splat(law.c[0]), splat(law.c[1]), splat(law.c[2]), splat(law.c[3])}, inverse);
}

/* Zero outside `lanes`, which are within the support. */
INLINE radial spline_radial(vec square, vec support_square, lane_mask lanes) {
  const vec inverse = inverse_root(support_square, lanes), u_square = square * inverse * inverse;
  const vec v = inverse_root(u_square, at_least(u_square, splat((real)1e-36))), u = u_square * v, w = 1 - u;
  const lane_mask shell = at_least(u_square, splat((real)0.25));
  const vec c[4] = {either(shell, FS_SPLINE_SHELL_0(real, w, v), FS_SPLINE_CORE_0(real, u)),
                    either(shell, FS_SPLINE_SHELL_1(real, w, v), FS_SPLINE_CORE_1(real, u)),
                    either(shell, FS_SPLINE_SHELL_2(real, u, v), FS_SPLINE_CORE_2(real, u)),
                    either(shell, FS_SPLINE_SHELL_3(real, v), FS_SPLINE_CORE_3(real, v))};
  return scale_radial(c, inverse);
}

/* The softened law in those lanes not yet `kept` that the vector arithmetic can take, which it then keeps;
 * zero in the others. In float that depends on the rounding of the positions, and in double only on range. */
INLINE radial softened_radial(const near_field *near, int v, int target, vec bare_square, lane_bits *kept) {
  const vec reach = pair_reach(near, v, target), least = near->least_square;
  const lane_bits able = FS_FLOAT ? bits_of(at_least(bare_square, least)) : ~bits_of(at_least(least, reach));
  const lane_bits taken = able & ~*kept & ALL_LANES;
  *kept |= taken;
  if (near->law == SPLINE) return spline_radial(bare_square, reach, mask_of(taken));
  return newton_radial(inverse_root(bare_square + reach, mask_of(taken)));
}

#endif
