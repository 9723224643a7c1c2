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

/* Adds a multiple of the c_k of the law less 1 / r, for L = r, that the shell's formula gives. */
INLINE void NAMED(add_shell_difference)(vec u, real factor, vec c[4]) {
  const vec w = larger(1 - u, splat(0)), within = 1 - w, w4 = (w * w) * (w * w), both = w * within;
  const real least = factor * (real)(16.0 / 15);
  const vec first = w4 * (least + within * (4 * least + 10 * least * within)),
            second = -64 * factor * both * both * both - 3 * first;
  c[0] -= w4 * w * (least + 2 * least * within), c[1] += first, c[2] += second;
  c[3] += 192 * factor * (both * within) * (both * within) - 5 * second;
}

/* The density is (1 - u)^3 less 4 (1/2 - u)^3, each where it is positive. So no lane needs both branches. */
INLINE void NAMED(spline_difference)(vec u, vec c[4]) {
  FS_UNROLL for (int k = 0; k < 4; k++) c[k] = splat(-(real)0);
  NAMED(add_shell_difference)(u, 1, c), NAMED(add_shell_difference)(2 * u, (real)(-1.0 / 16), c);
}
