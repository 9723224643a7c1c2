#include "cpu/kernels.h"

const fs_kernels *fs_choose_kernels(bool single, int downgrade) {
#ifdef __x86_64__
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
  const int steps_above_baseline = avx2 + avx512 - downgrade;
  if (avx512 && steps_above_baseline >= 2) return single ? &fs_avx512_float : &fs_avx512_double;
  if (avx2 && steps_above_baseline >= 1) return single ? &fs_avx2_float : &fs_avx2_double;
#else
  (void)downgrade;
#endif
  return single ? &fs_baseline_float : &fs_baseline_double;
}
