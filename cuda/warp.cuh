// Small things that lanes of a warp do together.
#ifndef FS_WARP_CUH
#define FS_WARP_CUH

#include "device.cuh"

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

template <class T> struct alignas(16) fs_quad { T x, y, z, w; };

#endif
