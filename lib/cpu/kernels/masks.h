/* Choices among lanes, which each instruction set makes in its own way. */
#ifndef FS_KERNELS_MASKS_H
#define FS_KERNELS_MASKS_H

#include "cpu/kernels/simd.h"

#if FS_FLOAT
#define TYPED(name) name##_ps
#define COMPARE_512 _mm512_cmp_ps_mask
#else
#define TYPED(name) name##_pd
#define COMPARE_512 _mm512_cmp_pd_mask
#endif

/* A bit for each lane. */
#if LANES > 8
typedef uint16_t lane_bits;
#else
typedef uint8_t lane_bits;
#endif
enum { ALL_LANES = (1 << LANES) - 1 };

#if FS_VECTOR_BYTES == 64

typedef lane_bits lane_mask;

INLINE lane_mask at_least(vec x, vec least) { return COMPARE_512(x, least, _CMP_GE_OQ); }
INLINE lane_bits bits_of(lane_mask mask) { return mask; }
INLINE lane_mask mask_of(lane_bits bits) { return bits; }

INLINE vec if_less(vec a, vec b, vec then, vec otherwise) {
  return TYPED(_mm512_mask_blend)(COMPARE_512(a, b, _CMP_LT_OQ), otherwise, then);
}

/* Zero in the other lanes, whatever they held. */
INLINE vec only(lane_mask mask, vec x) { return TYPED(_mm512_maskz_mov)(mask, x); }

#else

typedef lane_indices lane_mask;

INLINE lane_mask at_least(vec x, vec least) { return x >= least; }

INLINE lane_bits bits_of(lane_mask mask) {
#if FS_VECTOR_BYTES == 32
  return TYPED(_mm256_movemask)((vec)mask);
#else
  int bits = 0;
  UNROLLED for (int lane = 0; lane < LANES; lane++) bits |= (int)mask[lane] & 1 << lane;
  return bits;
#endif
}

#define LANE_BIT(i, s) (1 << (i))
INLINE lane_mask mask_of(lane_bits bits) { return ((lane_indices){EACH_LANE(LANE_BIT, 0)} & bits) != 0; }

INLINE vec if_less(vec a, vec b, vec then, vec otherwise) {
  const lane_indices less = a < b;
  return (vec)(((lane_indices)then & less) | ((lane_indices)otherwise & ~less));
}

INLINE vec only(lane_mask mask, vec x) { return (vec)((lane_indices)x & mask); }

#endif

INLINE bool any_less(vec a, vec b) { return bits_of(at_least(a, b)) != ALL_LANES; }

INLINE vec smaller(vec a, vec b) {
#if FS_VECTOR_BYTES == 64
  return TYPED(_mm512_min)(a, b);
#elif FS_VECTOR_BYTES == 32
  return TYPED(_mm256_min)(a, b);
#else
  return if_less(a, b, a, b);
#endif
}

/* Moves these lanes to the front. The others may hold anything. */
INLINE vec gathered_lanes(vec x, lane_bits bits) {
#if FS_VECTOR_BYTES == 64
  return TYPED(_mm512_maskz_compress)(bits, x);
#else
  vec gathered = x;
  UNROLLED for (int lane = 0, next = 0; lane < LANES; next += bits >> lane++ & 1) gathered[next] = x[lane];
  return gathered;
#endif
}

INLINE vec larger(vec a, vec b) {
#if FS_VECTOR_BYTES == 64
  return TYPED(_mm512_max)(a, b);
#elif FS_VECTOR_BYTES == 32
  return TYPED(_mm256_max)(a, b);
#else
  return if_less(b, a, a, b);
#endif
}

INLINE real largest_lane(vec x) {
  UNROLLED for (int size = 1; size < LANES; size *= 2) {
    vec other = x;
    swap_blocks(&x, &other, size);
    x = larger(x, other);
  }
  return x[0];
}

INLINE real smallest_lane(vec x) { return -largest_lane(-x); }

#endif
