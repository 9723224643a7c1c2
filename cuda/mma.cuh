// A 16 x 8 product of a warp, in the register layout of mma.sync, for the two formats of tiles.h. It takes
// one plane: a lane's 16 bytes of b, and twice that of a. Without the tensor instruction, lanes fetch their
// operands by shuffles.
#ifndef FS_MMA_CUH
#define FS_MMA_CUH

#include <cuda_fp16.h>

#include "state.cuh"

#ifdef __CUDA_ARCH__
constexpr int FS_COMPILED_FOR = __CUDA_ARCH__ / 10;
#else
constexpr int FS_COMPILED_FOR = 0;
#endif

struct fs_short_format {
  using Sum = float;
  static constexpr int TENSOR_FROM = 75;

  static __device__ float dot(unsigned a0, unsigned a1, unsigned b0, unsigned b1) {
    auto widen = [](unsigned pair) { return __half22float2(*reinterpret_cast<const __half2 *>(&pair)); };
    const float2 p = widen(a0), q = widen(a1), r = widen(b0), s = widen(b1);
    return p.x * r.x + p.y * r.y + q.x * s.x + q.y * s.y;
  }
  static __device__ float upper(uint4 a, unsigned b0, unsigned b1) { return dot(a.x, a.z, b0, b1); }
  static __device__ float lower(uint4 a, unsigned b0, unsigned b1) { return dot(a.y, a.w, b0, b1); }

  static __device__ void tensor(float (&c)[4], const uint4 (&a)[2], uint4 b) {
    half_plane(c, a[0], b.x, b.y), half_plane(c, a[1], b.z, b.w);
  }
  static __device__ void half_plane(float (&c)[4], uint4 a, unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
#else
    quarter_plane(c, a.x, a.y, b0), quarter_plane(c, a.z, a.w, b1);
#endif
  }
  static __device__ void quarter_plane(float (&c)[4], unsigned upper, unsigned lower, unsigned b) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(upper), "r"(lower), "r"(b));
  }
};

struct fs_long_format {
  using Sum = double;
  static constexpr int TENSOR_FROM = 80;

  static __device__ double join(unsigned low, unsigned high) { return __hiloint2double(high, low); }
  static __device__ double upper(uint4 a, unsigned b0, unsigned b1) { return join(a.x, a.y) * join(b0, b1); }
  static __device__ double lower(uint4 a, unsigned b0, unsigned b1) { return join(a.z, a.w) * join(b0, b1); }

  static __device__ void tensor(double (&c)[4], const uint4 (&a)[2], uint4 b) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(join(a[0].x, a[0].y)), "d"(join(a[0].z, a[0].w)), "d"(join(a[1].x, a[1].y)),
          "d"(join(a[1].z, a[1].w)), "d"(join(b.x, b.y)), "d"(join(b.z, b.w)));
#else
    half_plane(c, join(a[0].x, a[0].y), join(a[0].z, a[0].w), join(b.x, b.y));
    half_plane(c, join(a[1].x, a[1].y), join(a[1].z, a[1].w), join(b.z, b.w));
#endif
  }
  static __device__ void half_plane(double (&c)[4], double upper, double lower, double b) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(upper), "d"(lower), "d"(b));
#elif __CUDA_ARCH__ >= 800
#pragma unroll
    for (int i = 0; i < 2; i++)
      asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
          : "+d"(c[2 * i]), "+d"(c[2 * i + 1])
          : "d"(i ? lower : upper), "d"(b));
#endif
  }
};

template <class Format> bool fs_has_tensor_cores(const fs_gpu *gpu) {
  return gpu->code_capability >= Format::TENSOR_FROM && !gpu->context->kernel_downgrade;
}

__device__ __forceinline__ uint4 fs_words_of(double first, double second) {
  const double2 both = {first, second};
  return reinterpret_cast<const uint4 &>(both);
}

template <class Format>
__device__ void fs_multiply_by_shuffles(typename Format::Sum (&c)[4], uint4 a, unsigned b0, unsigned b1) {
  const int lane = threadIdx.x % 32;
#pragma unroll 1
  for (int part = 0; part < 4; part++) {
    auto from_row = [&](unsigned word) { return __shfl_sync(FS_ALL_LANES, word, part, 4); };
    const uint4 row = {from_row(a.x), from_row(a.y), from_row(a.z), from_row(a.w)};
#pragma unroll
    for (int j = 0; j < 2; j++) {
      const int holder = 4 * (2 * (lane % 4) + j) + part;
      const unsigned first = __shfl_sync(FS_ALL_LANES, b0, holder),
                     second = __shfl_sync(FS_ALL_LANES, b1, holder);
      c[j] += Format::upper(row, first, second);
      c[j + 2] += Format::lower(row, first, second);
    }
  }
}

// Lane 4 g + t has rows g and g + 8 of a and c, column g of b, and columns 2 t and 2 t + 1 of c.
template <class Format, bool TENSOR>
__device__ __forceinline__ void fs_mma(typename Format::Sum (&c)[4], const uint4 (&a)[2], uint4 b) {
  if constexpr (TENSOR && FS_COMPILED_FOR >= Format::TENSOR_FROM) {
    Format::tensor(c, a, b);
  } else {
    fs_multiply_by_shuffles<Format>(c, a[0], b.x, b.y);
    fs_multiply_by_shuffles<Format>(c, a[1], b.z, b.w);
  }
}

#endif
