/* Values that the items of a step change together. Whoever uses these must see that no result depends on the
 * order in which the items come. */
#ifndef FS_ATOMICS_H
#define FS_ATOMICS_H

#include "base/portable.h"

FS_SHARED int32_t fs_peek(const int32_t *value) {
#ifdef __CUDA_ARCH__
  return *(const volatile int32_t *)value;
#else
  return __atomic_load_n(value, __ATOMIC_ACQUIRE);
#endif
}

/* These return what was there before. */
FS_SHARED int32_t fs_swap_in(int32_t *value, int32_t with) {
#ifdef __CUDA_ARCH__
  return atomicExch(value, with);
#else
  return __atomic_exchange_n(value, with, __ATOMIC_RELAXED);
#endif
}

/* Whoever sees the new value also sees what this item wrote before. */
FS_SHARED int32_t fs_set_if_zero(int32_t *value, int32_t to) {
#ifdef __CUDA_ARCH__
  __threadfence();
  return atomicCAS(value, 0, to);
#else
  int32_t seen = 0;
  (void)__atomic_compare_exchange_n(value, &seen, to, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
  return seen;
#endif
}

FS_SHARED double fs_peek_double(const double *value) {
#ifdef __CUDA_ARCH__
  return *(const volatile double *)value;
#else
  double seen;
  __atomic_load(value, &seen, __ATOMIC_RELAXED);
  return seen;
#endif
}

FS_SHARED double fs_replace_double(double *value, double expected, double with) {
#ifdef __CUDA_ARCH__
  return __longlong_as_double(
      atomicCAS((unsigned long long *)value, __double_as_longlong(expected), __double_as_longlong(with)));
#else
  (void)__atomic_compare_exchange(value, &expected, &with, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
#endif
}

/* Items seldom meet in these, as a bound seldom moves. */
FS_SHARED void fs_raise_to(double *most, double value) {
  for (double seen = fs_peek_double(most); seen < value;) seen = fs_replace_double(most, seen, value);
}

FS_SHARED void fs_lower_to(double *least, double value) {
  for (double seen = fs_peek_double(least); seen > value;) seen = fs_replace_double(least, seen, value);
}

#endif
