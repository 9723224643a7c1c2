/* The short-ranged laws. Like pair/terms.h this is included once for each type, with `real`, `vec`, INLINE,
 * NAMED, splat and if_less. Each sets a pair's value, and its slope divided by the distance. */

/* 1 / r less a smooth part (Phillips and others 2005, J. Comput. Chem. 26, 1781). */
INLINE void NAMED(fast_coulomb)(const fs_short_law *law, vec square, vec inverse, vec term[2]) {
  const real unit = (real)law->bend[0][0]; /* 1 / the cut-off */
  const vec u = square * inverse * unit;
  vec smooth[2] = {(3 - u * u) * (real)0.5, splat(-1)};
  if (law->split == FARSUM_SPLIT_C2)
    smooth[0] = u * u * (10 + u * (6 * u - 15)), smooth[1] = 20 + u * (24 * u - 45);
  term[0] = inverse - unit * smooth[0];
  term[1] = -(inverse * inverse * inverse) - unit * unit * unit * smooth[1];
}

/* `area` is r^-2. `sixth` is r^-6, in the unit of length of the coefficients. */
INLINE void NAMED(lennard_jones_by_powers)(const vec coefficient[FS_POWERS], vec area, vec sixth,
                                           vec term[2]) {
  const vec repulsion = coefficient[FS_REPULSION] * sixth * sixth,
            attraction = coefficient[FS_ATTRACTION] * sixth;
  term[0] = repulsion - attraction, term[1] = (6 * attraction - 12 * repulsion) * area;
}

INLINE void NAMED(lennard_jones)(const vec coefficient[FS_POWERS], vec inverse, vec term[2]) {
  const vec area = inverse * inverse;
  NAMED(lennard_jones_by_powers)(coefficient, area, area * area * area, term);
}

INLINE vec NAMED(combined)(const vec coefficient[FS_POWERS], const double of_power[FS_POWERS]) {
  return coefficient[FS_REPULSION] * (real)of_power[FS_REPULSION] -
         coefficient[FS_ATTRACTION] * (real)of_power[FS_ATTRACTION];
}

/* By a factor of 1 less `lost`, of which `slope` is the slope over the distance. */
INLINE void NAMED(switch_off)(const vec plain[2], vec lost, vec slope, vec change[2]) {
  change[0] = -(plain[0] * lost), change[1] = -(plain[1] * lost + plain[0] * slope);
}

/* Steinbach and Brooks 1994, J. Comput. Chem. 15, 667: r^-2m becomes bend[0] (r^-m - bend[1])^2. */
INLINE void NAMED(charmm_force_switch)(const fs_short_law *law, const vec coefficient[FS_POWERS], vec inverse,
                                       vec term[2]) {
  const vec area = inverse * inverse, cube = area * inverse, root[FS_POWERS] = {cube * cube, cube};
  vec value[FS_POWERS], slope[FS_POWERS];
  FS_UNROLL for (int k = 0; k < FS_POWERS; k++) {
    const vec excess = root[k] - (real)law->bend[1][k],
              scaled = coefficient[k] * (real)law->bend[0][k] * excess;
    value[k] = scaled * excess, slope[k] = scaled * root[k];
  }
  term[0] = value[FS_REPULSION] - value[FS_ATTRACTION];
  term[1] = (6 * slope[FS_ATTRACTION] - 12 * slope[FS_REPULSION]) * area;
}

/* Sets what the modifier adds to the plain term, within the cut-off. */
INLINE void NAMED(modify_lennard_jones)(const fs_short_law *law, const vec coefficient[FS_POWERS], vec square,
                                        vec inverse, vec change[2]) {
  const real per_width = (real)law->bend[0][0]; /* of a switch, in the distance or its square */
  const vec start = splat((real)law->start), r = square * inverse,
            past = if_less(start, r, r - start, splat(0));
  vec plain[2];
  NAMED(lennard_jones)(coefficient, inverse, plain);
  if (law->modifier == FARSUM_MODIFIER_SWITCH) {
    const vec t = past * per_width;
    NAMED(switch_off)
    (plain, t * t * t * (10 + t * (6 * t - 15)), t * t * (1 - t) * (1 - t) * (30 * per_width) * inverse,
     change);
  } else if (law->modifier == FARSUM_MODIFIER_CHARMM_SWITCH) {
    const vec t = past * (r + start) * per_width;
    NAMED(switch_off)(plain, t * t * (3 - 2 * t), t * (1 - t) * (12 * per_width), change);
  } else {
    change[0] = -NAMED(combined)(coefficient, law->offset), change[1] = splat(0);
  }
  if (law->modifier == FARSUM_MODIFIER_FORCE_SWITCH) {
    const vec second = NAMED(combined)(coefficient, law->bend[0]),
              third = NAMED(combined)(coefficient, law->bend[1]) * past;
    change[0] -= past * past * past * (second * (real)(1.0 / 3) + third * (real)0.25);
    change[1] = -(past * past * (second + third) * inverse);
  } else if (law->modifier == FARSUM_MODIFIER_CHARMM_FORCE_SWITCH) {
    vec outer[2];
    NAMED(charmm_force_switch)(law, coefficient, inverse, outer);
    FS_UNROLL for (int i = 0; i < 2; i++) change[i] = if_less(start, r, outer[i] - plain[i], change[i]);
  }
}
