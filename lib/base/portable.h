/* Lets one definition serve the C compiler and both sides of nvcc. */
#ifndef FS_PORTABLE_H
#define FS_PORTABLE_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define FS_SHARED static __host__ __device__ __forceinline__
#else
#define FS_SHARED static inline
#endif

#if defined(__CUDA_ARCH__)
#define FS_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define FS_UNROLL
#else
#define FS_UNROLL _Pragma("GCC unroll 32")
#endif

/* For a gather on the host. A GPU has other threads to run meanwhile. */
#ifdef __CUDACC__
#define FS_PREFETCH(address) (void)(address)
#else
#define FS_PREFETCH(address) __builtin_prefetch(address)
#endif
enum { FS_ITEMS_AHEAD = 24 };

#ifdef __cplusplus
#define FS_BEGIN_C extern "C" {
#define FS_END_C }
#else
#define FS_BEGIN_C
#define FS_END_C
#endif

#define FS_TWO_PI 6.283185307179586477

#define FS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FS_MAX(a, b) ((a) > (b) ? (a) : (b))

FS_SHARED double fs_square(double x) { return x * x; }
FS_SHARED int64_t fs_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
FS_SHARED size_t fs_real_bytes(bool single) { return single ? sizeof(float) : sizeof(double); }

FS_SHARED double fs_dot(const double a[3], const double b[3]) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

FS_SHARED double fs_distance_square(const double a[3], const double b[3]) {
  return fs_square(a[0] - b[0]) + fs_square(a[1] - b[1]) + fs_square(a[2] - b[2]);
}

FS_SHARED double fs_inverse_sqrt(double x) {
#ifdef __CUDA_ARCH__
  return rsqrt(x);
#else
  return 1 / sqrt(x);
#endif
}

/* To six digits, which is enough for an estimate. A GPU's division takes twenty steps. */
FS_SHARED double fs_rough_inverse(double x) {
#ifdef __CUDA_ARCH__
  asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(x));
  return x;
#else
  return 1 / x;
#endif
}

/* The number of the lowest bit that is set. There must be one. */
FS_SHARED int fs_lowest_bit(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __ffs(bits) - 1;
#else
  return __builtin_ctz(bits);
#endif
}

FS_SHARED double fs_power(double x, int exponent) {
  double result = 1;
  for (; exponent; exponent >>= 1, x *= x)
    if (exponent & 1) result *= x;
  return result;
}

#endif
