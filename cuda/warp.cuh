// Small things that lanes of a warp do together.
#ifndef FS_WARP_CUH
#define FS_WARP_CUH

#include "device.cuh"

constexpr int FS_TEAM = 8, FS_TEAMS = 32 / FS_TEAM; // lanes in a team, and teams in a warp

__device__ __forceinline__ unsigned fs_warp_or(unsigned bits) {
#if __CUDA_ARCH__ >= 800
  return __reduce_or_sync(FS_ALL_LANES, bits);
#else
  for (int apart = 1; apart < 32; apart *= 2) bits |= __shfl_xor_sync(FS_ALL_LANES, bits, apart);
  return bits;
#endif
}

// The warp's number in its block, in a form that the compiler knows to be the same in all lanes.
__device__ __forceinline__ int fs_warp_index() { return __shfl_sync(FS_ALL_LANES, threadIdx.x / 32, 0); }

// The sum over this lane and those below it.
__device__ __forceinline__ int fs_running_total(int count) {
  for (int apart = 1; apart < 32; apart *= 2) {
    const int below = __shfl_up_sync(FS_ALL_LANES, count, apart);
    if (int(threadIdx.x % 32) >= apart) count += below;
  }
  return count;
}

// Of two lanes that differ in `bit`, the lower gets the sum of their firsts and the higher that of their
// seconds.
template <class T> __device__ T fs_fold(T first, T second, int bit) {
  const bool high = threadIdx.x & bit;
  return (high ? second : first) + __shfl_xor_sync(FS_ALL_LANES, high ? first : second, bit);
}

template <class T> struct alignas(16) fs_quad { T x, y, z, w; };

#endif
