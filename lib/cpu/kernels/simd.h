/* Vectors of the variant's precision and width, and how values move between lanes. */
#ifndef FS_KERNELS_SIMD_H
#define FS_KERNELS_SIMD_H

#include "cpu/kernels.h"

#if FS_FLOAT
typedef float real;
typedef int32_t lane_index;
#define LANES (FS_VECTOR_BYTES / 4)
#else
typedef double real;
typedef int64_t lane_index;
#define LANES (FS_VECTOR_BYTES / 8)
#endif

#define REGISTERS (FS_VECTOR_BYTES == 64 ? 32 : 16)

/* Inlined into callers that pass constants, so that UNROLLED loops keep their arrays in registers. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

#define VECTOR_OF(type, count) type __attribute__((vector_size((count) * sizeof(type)), may_alias))
#define UNALIGNED __attribute__((aligned(4)))
typedef VECTOR_OF(real, LANES) vec;
typedef VECTOR_OF(real, LANES) UNALIGNED unaligned_vec;
typedef VECTOR_OF(lane_index, LANES) lane_indices;
typedef VECTOR_OF(int32_t, LANES) UNALIGNED unaligned_ints;
typedef VECTOR_OF(double, LANES) UNALIGNED unaligned_doubles;

/* A target's result: the gradient, then the potential. */
enum { POTENTIAL = FS_SUM_POTENTIAL, FIELDS };
typedef VECTOR_OF(real, FIELDS) UNALIGNED quad;

#define LANES_2(f, s, i) f(i, s), f((i) + 1, s)
#define LANES_4(f, s, i) LANES_2(f, s, i), LANES_2(f, s, (i) + 2)
#define LANES_8(f, s, i) LANES_4(f, s, i), LANES_4(f, s, (i) + 4)
#if LANES == 2
#define EACH_LANE(f, s) LANES_2(f, s, 0)
#elif LANES == 4
#define EACH_LANE(f, s) LANES_4(f, s, 0)
#elif LANES == 8
#define EACH_LANE(f, s) LANES_8(f, s, 0)
#else
#define EACH_LANE(f, s) LANES_8(f, s, 0), LANES_8(f, s, 8)
#endif

#ifdef __clang__
#define SHUFFLE(a, b, f, s) __builtin_shufflevector(a, b, EACH_LANE(f, s))
#else
#define SHUFFLE(a, b, f, s) __builtin_shuffle(a, b, (lane_indices){EACH_LANE(f, s)})
#endif

#define LANE(v, lane) (v)[lane]
#define SAME(i, s) (s)
#define COUNTED(i, s) ((s) + (i))
#define EVEN_BLOCKS(i, s) ((i) & (s) ? LANES + (i) - (s) : (i))
#define ODD_BLOCKS(i, s) ((i) & (s) ? LANES + (i) : (i) + (s) % LANES)

INLINE vec splat(real x) { return (vec){EACH_LANE(SAME, x)}; }
INLINE vec lane_numbers(void) { return (vec){EACH_LANE(COUNTED, 0)}; }
INLINE int whole_vectors(int count) { return (count + LANES - 1) / LANES; }

INLINE vec each_lane(double (*function)(double), vec x) {
  for (int lane = 0; lane < LANES; lane++) x[lane] = (real)function(x[lane]);
  return x;
}

INLINE real lane_sum(vec x) {
  real total = 0;
  UNROLLED for (int lane = 0; lane < LANES; lane++) total += x[lane];
  return total;
}

INLINE vec magnitude(vec x) { return (vec)((lane_indices)x & ~(lane_indices)splat(-(real)0)); }

INLINE float lane_total(vec x) { return (float)lane_sum(x); }

/* (from[lane] - origin) * scale, rounded once. GCC would spread a scalar over two vectors through memory. */
INLINE vec load_relative(const double *from, double origin, double scale) {
  vec relative;
#ifndef __clang__ /* which unrolls this instead, and warns of that */
#pragma omp simd
#endif
  for (int lane = 0; lane < LANES; lane++) relative[lane] = (real)((from[lane] - origin) * scale);
  return relative;
}

INLINE vec load_doubles(const double *from) {
  return __builtin_convertvector(*(const unaligned_doubles *)from, vec);
}

/* Exchanges the odd blocks of `size` lanes in a with the even ones in b. */
INLINE void swap_blocks(vec *a, vec *b, int size) {
  const vec x = *a, y = *b;
#define SWAP_CASE(s)                                                                                         \
  if (size == (s)) *a = SHUFFLE(x, y, EVEN_BLOCKS, s), *b = SHUFFLE(x, y, ODD_BLOCKS, s)
  SWAP_CASE(1);
  SWAP_CASE(2);
  SWAP_CASE(4);
  SWAP_CASE(8);
}

/* Transposes each block of `count` lanes of as many vectors. */
INLINE void transpose(vec rows[], int count) {
  UNROLLED for (int stage = 0; stage < 4; stage++) {
    const int size = 1 << stage;
    UNROLLED for (int i = 0; i < count; i++) {
      if (size < count && !(i & size)) swap_blocks(&rows[i], &rows[i + size], size);
    }
  }
}

/* Lane i of each block of `count` lanes is the sum over that block of rows[i]. Spoils the rows. */
INLINE vec transposed_sum(vec rows[], int count) {
  UNROLLED for (int stage = 0; stage < 4; stage++) {
    const int size = 1 << stage;
    UNROLLED for (int i = 0; i < count; i++) {
      if (size >= count || i % (2 * size)) continue;
      swap_blocks(&rows[i], &rows[i + size], size);
      rows[i] += rows[i + size];
    }
  }
  return rows[0];
}

/* The sum over the lanes of each field. Spoils the fields. */
INLINE void sum_lanes(vec fields[FIELDS], quad *sum) {
#if LANES == 2
  const vec low = transposed_sum(fields, 2), high = transposed_sum(fields + 2, 2);
  *sum = (quad){low[0], low[1], high[0], high[1]};
#else
  const union {
    vec all;
    quad part[LANES / FIELDS];
  } parts = {transposed_sum(fields, FIELDS)};
  *sum = parts.part[0];
  UNROLLED for (int i = 1; i < LANES / FIELDS; i++) *sum += parts.part[i];
#endif
}

/* Rearranges the fields so that each lane's lie together, where lane_quad finds them. */
INLINE void make_quads(vec fields[FIELDS]) {
#if LANES == 2
  const vec x = fields[0], y = fields[1], z = fields[2], w = fields[3];
  fields[0] = (vec){x[0], y[0]}, fields[1] = (vec){z[0], w[0]};
  fields[2] = (vec){x[1], y[1]}, fields[3] = (vec){z[1], w[1]};
#else
  transpose(fields, FIELDS);
#endif
}

INLINE const quad *lane_quad(const vec fields[FIELDS], int lane) {
  return (const quad *)fields + (LANES == 2 ? lane : lane % FIELDS * (LANES / FIELDS) + lane / FIELDS);
}

/* High degrees underflow harmlessly, but slowly on x86. fs_parallel_for restores the mode. */
INLINE void flush_denormals(void) {
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#endif
}

#endif
