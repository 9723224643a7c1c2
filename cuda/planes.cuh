// The multipoles as M2L reads them: [plane][octant][group][64 bytes], and zero in group 0, which stands for
// every absent one.
#ifndef FS_PLANES_CUH
#define FS_PLANES_CUH

#include "state.cuh"

constexpr int FS_PLANE_WORDS = FS_PLANE_BYTES / sizeof(uint4);

// In fp16 a level's terms are multiplied by this power of two, which brings the largest to the top of the
// range.
__device__ inline int fs_level_exponent(const float *level_largest, int level) {
  return 14 - FS_MAX(ilogbf(level_largest[level]), -100);
}

farsum_status fs_pack_planes(fs_gpu *gpu, int format);

#endif
