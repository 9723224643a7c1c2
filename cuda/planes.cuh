// The multipoles as M2L reads them: [plane][octant][group][64 bytes], and zero in group 0, which stands for
// every absent one.
#ifndef FS_PLANES_CUH
#define FS_PLANES_CUH

#include "state.cuh"

constexpr int FS_PLANE_WORDS = FS_PLANE_BYTES / sizeof(uint4);

// A level's largest term is kept as its binary exponent, which holds any double's: deep in a tree a
// quadrupole's multipole is past a float's range. It counts from the least that is scaled, so zero stands for
// all below.
template <class T> constexpr int FS_LEAST_EXPONENT = sizeof(T) == sizeof(float) ? -100 : -900;

// In fp16 a level's terms are multiplied by this power of two, which brings the largest to the top of the
// range.
template <class T> __device__ int fs_level_exponent(int level_largest) {
  return 14 - (level_largest + FS_LEAST_EXPONENT<T>);
}

farsum_status fs_pack_planes(fs_gpu *gpu, int format);

#endif
