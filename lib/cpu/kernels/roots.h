/* Square roots, which each instruction set takes in its own way. */
#ifndef FS_KERNELS_ROOTS_H
#define FS_KERNELS_ROOTS_H

#include "cpu/kernels/masks.h"

INLINE vec square_root(vec x) {
#if FS_VECTOR_BYTES == 64
  return TYPED(_mm512_sqrt)(x);
#elif FS_VECTOR_BYTES == 32
  return TYPED(_mm256_sqrt)(x);
#else
  UNROLLED for (int lane = 0; lane < LANES; lane++) x[lane] = FS_FLOAT ? sqrtf(x[lane]) : sqrt(x[lane]);
  return x;
#endif
}

/* A Newton step in float is an operation shorter without its factor of one half. */
enum { ROOT_GAIN = FS_FLOAT && FS_VECTOR_BYTES > 16 ? 2 : 1 };

/* ROOT_GAIN / sqrt(x) from an estimate y, as y (1 - e)^(-1/2) with e = 1 - x y^2. Zero stays zero. */
INLINE vec refine_root(vec x, vec y) {
  if (FS_VECTOR_BYTES == 16) return y;
  if (FS_FLOAT) return y * (3 - x * y * y);
  const vec e = 1 - x * y * y;
  vec tail = splat((real)0.3125);
  if (FS_VECTOR_BYTES < 64) tail += (real)0.2734375 * e;
  return y + y * e * ((real)0.5 + e * ((real)0.375 + e * tail));
}

/* 1 / sqrt(x) in the kept lanes, where x must be within the range of float, and zero in the others. It has 14
 * bits with AVX-512, 12 with AVX2, and otherwise all. */
INLINE vec estimate_root(vec x, lane_mask kept) {
#if FS_VECTOR_BYTES == 64
  return TYPED(_mm512_maskz_rsqrt14)(kept, x);
#elif FS_VECTOR_BYTES == 32 && FS_FLOAT
  return only(kept, _mm256_rsqrt_ps(x));
#elif FS_VECTOR_BYTES == 32
  return only(kept, _mm256_cvtps_pd(_mm_rsqrt_ps(_mm256_cvtpd_ps(x))));
#else
  return only(kept, 1 / square_root(x));
#endif
}

/* Unlike estimate_root, these two take the whole range of a double. */
INLINE vec reciprocal_root(vec x) {
#if FS_VECTOR_BYTES == 64
  return refine_root(x, TYPED(_mm512_rsqrt14)(x)) * (real)(1.0 / ROOT_GAIN);
#elif FS_VECTOR_BYTES == 32 && FS_FLOAT
  return refine_root(x, _mm256_rsqrt_ps(x)) * (real)(1.0 / ROOT_GAIN);
#else
  return 1 / square_root(x);
#endif
}

INLINE vec reciprocal(vec x) { return 1 / x; }

INLINE vec inverse_root(vec x, lane_mask kept) {
  return refine_root(x, estimate_root(x, kept)) / (real)ROOT_GAIN;
}

#endif
