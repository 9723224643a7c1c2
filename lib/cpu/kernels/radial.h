/* The pair laws of lib/pair, from a staged target to a vector of staged sources. */
#ifndef FS_KERNELS_RADIAL_H
#define FS_KERNELS_RADIAL_H

#include "cpu/kernels/stage.h"

#define NAMED(name) name
#include "pair/terms.h"

/* D^k f. Those that a kernel does not use cost it nothing. */
typedef struct {
  vec f[4];
} radial;

/* A law that ends reaches at least as far as `least_square`. But for clouds, the target's own reach does. */
INLINE vec pair_reach(const near_field *near, int v, int target, int law) {
  const vec reach =
      joined_square(law, near->stage.source[REACH][v], splat(target_value(near, REACH, target)));
  return fs_is_cloud(law) ? larger(reach, near->least_square) : reach;
}

/* Returns the lanes whose potential is 1 / sqrt(square): those neither too close nor within the reach of a
 * law that ends. `d` points from the target to the sources. */
INLINE lane_mask measure_pairs(const near_field *near, int v, int target, int law, vec d[3], vec *square) {
  UNROLLED for (int k = 0; k < 3; k++) d[k] = near->stage.source[k][v] - target_value(near, k, target);
  const vec bare = dot(d, d);
  *square = bare;
  if (fs_is_endless(law)) *square += pair_reach(near, v, target, law);
  return at_least(bare, fs_ends(law) ? pair_reach(near, v, target, law) : near->least_square);
}

/* What a law needs of a pair: 1 / L, and if it ends the u and v of pair/laws.h. */
typedef struct {
  vec inverse, u, v;
} law_arguments;

INLINE law_arguments arguments_of(vec inverse, vec u_square) {
  const vec v = inverse_root(u_square, at_least(u_square, splat((real)1e-36)));
  return (law_arguments){inverse, u_square * v, v};
}

INLINE radial radial_from(int law, law_arguments of) {
  radial pair;
  law_factors(law, of.u, of.v, pair.f);
  vec power = of.inverse;
  UNROLLED for (int k = 0; k < 4; k++, power *= of.inverse * of.inverse) pair.f[k] *= power;
  return pair;
}

INLINE radial radial_of(int law, vec inverse, vec u_square) {
  return radial_from(law, arguments_of(inverse, u_square));
}

/* For the softened law in those lanes not yet `kept` that the vector arithmetic can take, which it then
 * keeps; it is zero in the others. In float that depends on the rounding of the positions, and in double only
 * on range. */
INLINE law_arguments softened_arguments(const near_field *near, int v, int target, int law, vec bare_square,
                                        lane_bits *kept) {
  const vec reach = pair_reach(near, v, target, law), least = near->least_square;
  const lane_bits able = FS_FLOAT ? bits_of(at_least(bare_square, least)) : ~bits_of(at_least(least, reach));
  const lane_bits taken = able & ~*kept & ALL_LANES;
  *kept |= taken;
  if (fs_is_endless(law)) return arguments_of(inverse_root(bare_square + reach, mask_of(taken)), splat(0));
  const vec inverse = inverse_root(reach, mask_of(taken));
  return arguments_of(inverse, bare_square * (inverse * inverse));
}

INLINE radial softened_radial(const near_field *near, int v, int target, int law, vec bare_square,
                              lane_bits *kept) {
  return radial_from(law, softened_arguments(near, v, target, law, bare_square, kept));
}

#endif
