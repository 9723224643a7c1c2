/* The cubic spline (Springel 2005, MNRAS 364, 1105, eq. 4, integrated). */

#define FS_SPLINE_REACH 2.8
#define FS_SPLINE_CORE 1
#define FS_SPLINE_IS_CLOUD false

/* The core is u < 1/2. In w = 1 - u, the shell around it keeps its digits near the edge. */
INLINE void NAMED(spline_factors)(vec u, vec v, vec c[4]) {
  const vec w = 1 - u, w4 = (w * w) * (w * w), half = splat((real)0.5);
  c[0] = if_less(u, half, (real)2.8 + u * u * ((real)(-16.0 / 3) + u * u * ((real)9.6 - (real)6.4 * u)),
                 v * (1 - w4 * (w * ((real)3.2 - (real)(32.0 / 15) * w))));
  c[1] = if_less(u, half, (real)(-32.0 / 3) + u * u * ((real)38.4 - 32 * u),
                 v * v * v * (w4 * (16 + w * ((real)-25.6 + (real)(32.0 / 3) * w)) - 1));
  c[2] = if_less(u, half, (real)76.8 - 96 * u, v * (48 - (real)0.2 * v * v * v * v) - (real)76.8 + 32 * u);
  c[3] = if_less(u, half, -96 * v, v * (32 + v * v * (v * v * v * v - 48)));
}
