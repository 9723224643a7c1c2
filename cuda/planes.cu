// Packs the multipoles into planes. A warp takes a group, and four lanes a cell.
#include "planes.cuh"

#include <cfloat>
#include <cuda_fp16.h>

namespace {

constexpr int THREADS = 256;

template <class T> struct packing {
  fs_tree tree;
  const T *multipoles;
  const double *source_factor;
  int *level_largest;
  uint4 *planes;
  int terms, stride, used_terms, low_planes;
  bool few_targets; // some of the sources, so that every cell with targets is in the table of neighbours

  __device__ int32_t cell() const { return (blockIdx.x * (int64_t)THREADS + threadIdx.x) / 4; }
  // Whether any target reads the warp's group. What others read reaches only locals that nobody wants.
  __device__ bool is_read() const {
    const int32_t group = cell() / 8, direction = threadIdx.x % 32;
    if (group >= tree.groups) return false;
    if (!few_targets || group == 0) return true;
    const int32_t beside = direction < FS_NEIGHBOURS
                               ? tree.neighbour[(int64_t)group * FS_NEIGHBOURS + direction]
                               : int(FS_NO_CELL);
    return __any_sync(FS_ALL_LANES, beside != FS_NO_CELL && tree.cell[beside].targets);
  }
  __device__ bool is_source() const { return cell() >= 8 && tree.cell[cell()].sources; }
  __device__ void write(int plane, const void *word) const {
    planes[((size_t)(8 * plane + cell() % 8) * tree.groups + cell() / 8) * FS_PLANE_WORDS + threadIdx.x % 4] =
        *static_cast<const uint4 *>(word);
  }
  template <int COUNT> __device__ void read(bool present, int first, T (&value)[COUNT]) const {
    struct alignas(16) run {
      T term[COUNT];
    } stored = {};
    if (present) stored = *reinterpret_cast<const run *>(multipoles + (size_t)cell() * stride + first);
#pragma unroll
    for (int i = 0; i < COUNT; i++)
      value[i] = first + i < terms ? stored.term[i] * T(source_factor[first + i]) : 0;
  }
};

template <class T> __global__ void find_level_largest(packing<T> job) {
  if (!job.is_read()) return;
  const bool present = job.is_source();
  T largest = ldexp(T(1), FS_LEAST_EXPONENT<T>);
#pragma unroll 4
  for (int first = threadIdx.x % 4 * 8; first < job.used_terms; first += FS_TILE) {
    T value[8];
    job.read(present, first, value);
    for (T term : value) largest = fmax(largest, fabs(term));
  }
  int exponent = min(ilogb(largest), DBL_MAX_EXP) - FS_LEAST_EXPONENT<T>;
  for (int apart = 1; apart < 32; apart *= 2)
    exponent = max(exponent, __shfl_xor_sync(FS_ALL_LANES, exponent, apart));
  int *level = &job.level_largest[job.tree.group[job.cell() / 8].level];
  if (threadIdx.x % 32 == 0 && exponent > __ldcg(level)) atomicMax(level, exponent);
}

template <class T> __global__ void pack_short(packing<T> job) {
  if (!job.is_read()) return;
  const bool present = job.is_source();
  const T scale = ldexp(T(1), fs_level_exponent<T>(job.level_largest[job.tree.group[job.cell() / 8].level]));
  for (int column = blockIdx.y; column * FS_TILE < job.used_terms; column += gridDim.y) {
    T value[8];
    alignas(16) __half high[8], low[8];
    job.read(present, column * FS_TILE + threadIdx.x % 4 * 8, value);
#pragma unroll
    for (int i = 0; i < 8; i++) {
      const float scaled = value[i] * scale;
      high[i] = __float2half(scaled);
      low[i] = __float2half(scaled - __half2float(high[i]));
    }
    job.write(job.low_planes + column, high);
    if (column < job.low_planes) job.write(column, low);
  }
}

__global__ void pack_long(packing<double> job) {
  if (!job.is_read()) return;
  const bool present = job.is_source();
  for (int plane = blockIdx.y; plane * 8 < job.used_terms; plane += gridDim.y) {
    alignas(16) double value[2];
    job.read(present, plane * 8 + threadIdx.x % 4 * 2, value);
    job.write(plane, value);
  }
}

template <class T> farsum_status pack(fs_gpu *gpu, int format) {
  fs_device *device = &gpu->device;
  const fs_operators *set = gpu->operators;
  const int planes = fs_planes(&set->tiling, format), low_planes = fs_low_planes(&set->tiling);
  const int columns = format == FS_SHORT ? planes - low_planes : planes / FS_LONG_PLANES;
  const packing<T> job = {gpu->arrays.tree,
                          static_cast<T *>(gpu->arrays.multipoles),
                          set->source_factor,
                          gpu->level_largest,
                          static_cast<uint4 *>(gpu->planes),
                          fs_terms(set->order()),
                          set->stride(),
                          columns * FS_TILE,
                          low_planes,
                          gpu->arrays.rows.copies && !gpu->arrays.tree.separate_targets};
  const dim3 grid(fs_blocks(job.tree.groups, THREADS / 32), fs_blocks(columns, 4));
  if (format == FS_SHORT) {
    find_level_largest<<<grid.x, THREADS, 0, device->stream>>>(job);
    pack_short<<<grid, THREADS, 0, device->stream>>>(job);
  } else if constexpr (sizeof(T) == sizeof(double)) {
    pack_long<<<grid, THREADS, 0, device->stream>>>(job);
  }
  return fs_launched(device, "pack");
}

} // namespace

farsum_status fs_pack_planes(fs_gpu *gpu, int format) {
  return fs_in_float(gpu) ? pack<float>(gpu, format) : pack<double>(gpu, format);
}
