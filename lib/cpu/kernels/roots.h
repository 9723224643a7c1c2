/* Square roots, which each instruction set takes in its own way. */
#ifndef FS_KERNELS_ROOTS_H
#define FS_KERNELS_ROOTS_H

#include "cpu/kernels/simd.h"

#if FS_FLOAT
#define TYPED(name) name##_ps
#else
#define TYPED(name) name##_pd
#endif

/* A bit for each lane. */
#if LANES > 8
typedef uint16_t lane_bits;
#else
typedef uint8_t lane_bits;
#endif
enum { ALL_LANES = (1 << LANES) - 1 };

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

/* 1 / sqrt(x) in the lanes where x >= least, which are noted in `kept`, and zero in the others. It has 14
 * bits with AVX-512, 12 with AVX2, and otherwise all. `least` and the kept values must be within the range of
 * float. */
INLINE vec estimate_root(vec x, vec least, lane_bits *kept) {
#if FS_VECTOR_BYTES == 64 && FS_FLOAT
  const __mmask16 mask = _mm512_cmp_ps_mask(x, least, _CMP_GE_OQ);
  *kept = mask;
  return _mm512_maskz_rsqrt14_ps(mask, x);
#elif FS_VECTOR_BYTES == 64
  const __mmask8 mask = _mm512_cmp_pd_mask(x, least, _CMP_GE_OQ);
  *kept = mask;
  return _mm512_maskz_rsqrt14_pd(mask, x);
#elif FS_VECTOR_BYTES == 32
  const lane_indices mask = x >= least;
  *kept = TYPED(_mm256_movemask)((vec)mask);
#if FS_FLOAT
  const vec estimate = _mm256_rsqrt_ps(x);
#else
  const vec estimate = _mm256_cvtps_pd(_mm_rsqrt_ps(_mm256_cvtpd_ps(x)));
#endif
  return (vec)((lane_indices)estimate & mask);
#else
  const lane_indices mask = x >= least;
  int bits = 0;
  UNROLLED for (int lane = 0; lane < LANES; lane++) bits |= (int)mask[lane] & 1 << lane;
  *kept = bits;
  return (vec)((lane_indices)(1 / square_root(x)) & mask);
#endif
}

#endif
