/* Two Gaussian clouds: erf(r / (sqrt(2) length)) / r. In u = r / reach that is erf(X u) / u. */

#define FS_GAUSSIAN_X 6.5 /* beyond which the third derivative is Newton's to a double's rounding */
#define FS_GAUSSIAN_REACH (FS_GAUSSIAN_X * 1.4142135623730950488)
#define FS_GAUSSIAN_CORE 1.2533141373155002512 /* sqrt(pi / 2) */
#define FS_GAUSSIAN_IS_CLOUD true

/* The functions of math.h would take one lane at a time. These expansions end at the type's rounding. */
#define FS_TERMS_IN(floats, doubles) (sizeof(real) == sizeof(float) ? (floats) : (doubles))

/* 1 + z / first + z^2 / (first (first + step)) + ..., up to z^degree. */
INLINE vec NAMED(rising_series)(vec z, int first, int step, int degree) {
  vec sum = splat(1);
  real denominator = 1;
  FS_UNROLL for (int k = degree - 1; k >= 0; k--) {
    denominator *= (real)(first + step * k);
    sum = sum * z + denominator;
  }
  return sum * (1 / denominator);
}

/* exp(z / 2). Squaring the excess over 1 loses no digits where that is small. */
INLINE vec NAMED(half_exponential)(vec z) {
  const vec small = z * (real)(1.0 / 64);
  vec excess = small * NAMED(rising_series)(small, 2, 1, FS_TERMS_IN(5, 11));
  FS_UNROLL for (int i = 0; i < 5; i++) excess *= 2 + excess;
  return 1 + excess;
}

/* erfc(x) over 2 x exp(-x^2) / sqrt(pi), for z = 2 x^2 above 8: Laplace's continued fraction, two steps at a
 * time. */
INLINE vec NAMED(erfc_fraction)(vec z) {
  const int depth = FS_TERMS_IN(4, 20);
  vec below = z + (real)(4 * depth + 1), above = splat(1);
  FS_UNROLL for (int k = depth - 1; k >= 0; k--) {
    const vec next = (z + (real)(4 * k + 1)) * below - (real)((2 * k + 1) * (2 * k + 2)) * above;
    above = below, below = next;
  }
  return above / below;
}

/* The factors are Boys's functions (1950, Proc. R. Soc. A 200, 542), whose recurrence is stable downwards
 * near the centre, and upwards away from it. */
INLINE void NAMED(gaussian_factors)(vec u, vec v, vec c[4]) {
  const real rate = (real)(2 * FS_GAUSSIAN_X * FS_GAUSSIAN_X);
  const vec z = rate * u * u,
            bell = (real)(FS_GAUSSIAN_REACH / FS_GAUSSIAN_CORE) / NAMED(half_exponential)(z);
  const vec slope[4] = {bell, -rate * bell, rate * rate * bell, -rate * rate * rate * bell};
  vec inner[4], outer[4];
  inner[3] = slope[3] * (real)(1.0 / 7) * NAMED(rising_series)(z, 9, 2, FS_TERMS_IN(16, 26));
  FS_UNROLL for (int k = 2; k >= 0; k--) inner[k] =
      (slope[k] - u * u * inner[k + 1]) * (real)(1.0 / (2 * k + 1));
  outer[0] = v - bell * NAMED(erfc_fraction)(z);
  FS_UNROLL for (int k = 0; k < 3; k++) outer[k + 1] = (slope[k] - (real)(2 * k + 1) * outer[k]) * (v * v);
  FS_UNROLL for (int k = 0; k < 4; k++) c[k] = if_less(z, splat(8), inner[k], outer[k]);
}
