/* 1 / r, for which L = r. Its terms for a charge also have tuned forms, in which `d` points from the target
 * to the source. */

INLINE void NAMED(newton_factors)(vec c[4]) {
  c[0] = splat(1), c[1] = splat(-1), c[2] = splat(3), c[3] = splat(-15);
}

/* Under any law, if `potential` is f and `pull` is -Df. `along` is 1 at the target, and -1 at the source. */
INLINE void NAMED(add_charge)(vec sum[4], vec charge, const vec d[3], vec potential, vec pull, int along) {
  const vec strength = charge * pull;
  FS_UNROLL for (int k = 0; k < 3; k++) sum[k] =
      along > 0 ? sum[k] + strength * d[k] : sum[k] - strength * d[k];
  sum[FS_SUM_POTENTIAL] += charge * potential;
}

INLINE void NAMED(add_newton)(vec sum[4], vec charge, const vec d[3], vec inverse) {
  NAMED(add_charge)(sum, charge * inverse, d, splat(1), inverse * inverse, 1);
}

/* From 20 bits of 1 / r. Correcting their cube, and taking the potential from that, saves one operation in
 * eighteen. */
INLINE void NAMED(add_newton_by_guess)(vec sum[4], vec charge, const vec d[3], vec square, vec guess) {
  const vec second = guess * guess, defect = 1 - square * second;
  const vec pull = charge * guess * second * (((real)1.875 * defect + (real)1.5) * defect + 1);
  NAMED(add_charge)(sum, pull, d, square, splat(1), 1);
}

/* Of a unit charge, for several vectors to share. */
INLINE void NAMED(newton_terms)(vec terms[4], const vec d[3], vec inverse) {
  const vec cube = inverse * inverse * inverse;
  FS_UNROLL for (int k = 0; k < 3; k++) terms[k] = d[k] * cube;
  terms[FS_SUM_POTENTIAL] = inverse;
}
