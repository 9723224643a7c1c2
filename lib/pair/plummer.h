/* Plummer's law (1911, MNRAS 71, 460): Newton's, with L^2 = r^2 + length^2. No other law may be endless,
 * since the near field takes such a one for 1 / L, and lib/soft estimates its errors by this one's tail. */

#define FS_PLUMMER_REACH INFINITY
#define FS_PLUMMER_CORE 1
#define FS_PLUMMER_IS_CLOUD false

INLINE void NAMED(plummer_factors)(vec u, vec v, vec c[4]) {
  (void)u, (void)v;
  NAMED(newton_factors)(c);
}

/* The c_k of the law less 1 / r, for L = r. With u = r / sqrt(r^2 + length^2) they are Newton's times
 * u^(2k + 1) - 1, which is built from 1 - u^2 with no subtraction of like numbers. */
INLINE void NAMED(plummer_difference)(vec distance, vec squared_distance, vec squared_length, vec c[5]) {
  const vec softened = reciprocal_root(squared_distance + squared_length), u = distance * softened;
  const vec lost = squared_length * softened * softened, kept = u * u;
  vec deficit = lost * reciprocal(1 + u);
  real newton = -1;
  FS_UNROLL for (int k = 0; k < 5; k++) {
    c[k] = newton * deficit;
    deficit = lost + kept * deficit;
    newton *= (real)(-2 * k - 1);
  }
}

/* The k-th derivative of that difference is at most this times length^2 / r^(3 + k). */
#define FS_PLUMMER_CEILING(k) ((k) == 0 ? 0.5 : ((k) == 1 ? 1.5 : 6.4))
