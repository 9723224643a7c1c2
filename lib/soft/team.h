/* A team does one cell's or group's step, and shares out its loops: eight lanes of a warp, or on the host one
 * thread. After a merge all members hold the same bits. */
#ifndef FS_SOFT_TEAM_H
#define FS_SOFT_TEAM_H

#include "base/portable.h"

#ifdef __CUDACC__
enum { FS_SOFT_TEAM = 8 };
#else
enum { FS_SOFT_TEAM = 1 };
#endif

FS_SHARED int fs_team_member(void) {
#ifdef __CUDA_ARCH__
  return threadIdx.x % FS_SOFT_TEAM;
#else
  return 0;
#endif
}

/* The x of the member whose number differs in the bit `apart`. */
FS_SHARED double fs_partner(double x, int apart) {
#ifdef __CUDA_ARCH__
  return __shfl_xor_sync(0xffU << (threadIdx.x & 24), x, apart);
#else
  (void)apart;
  return x;
#endif
}

FS_SHARED void fs_team_add(double *values, int count) {
  FS_UNROLL for (int apart = 1; apart < FS_SOFT_TEAM; apart *= 2) {
    FS_UNROLL for (int i = 0; i < count; i++) values[i] += fs_partner(values[i], apart);
  }
}

FS_SHARED double fs_team_most(double x) {
  FS_UNROLL for (int apart = 1; apart < FS_SOFT_TEAM; apart *= 2) {
    const double other = fs_partner(x, apart);
    x = FS_MAX(x, other);
  }
  return x;
}

FS_SHARED double fs_team_least(double x) { return -fs_team_most(-x); }

#endif
