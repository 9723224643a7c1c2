// The moments of a periodic cell's boxes. A block takes a portion, and keeps the series of some particles at
// a time in shared memory. The moments are a matrix with a row for each (a, b) and a column for each c, and a
// warp sums a few tiles of it, laid out as in mma.cuh.
#include "mma.cuh"
#include "periodic/moments.h"
#include "state.cuh"

namespace {

constexpr int THREADS = 128, WARPS = THREADS / 32, ROUNDS = 4; // rounds: tiles that a warp keeps
constexpr int ROWS = 16, COLUMNS = 8, LEAST_PARTICLES = 32, USUAL_BYTES = 32 << 10;

// Between two polynomials' values. They are read two at a time, without bank conflicts.
__host__ __device__ constexpr int stride_for(bool tensor, int particles) {
  return particles + (tensor ? 8 : 2);
}

__host__ __device__ int tiles_across(const int32_t nodes[3]) { return (nodes[2] + COLUMNS - 1) / COLUMNS; }

__host__ __device__ int tile_count(const int32_t nodes[3]) {
  return (nodes[0] * nodes[1] + ROWS - 1) / ROWS * tiles_across(nodes);
}

__device__ double2 two_at(const double *from) { return *reinterpret_cast<const double2 *>(from); }

__device__ uint4 words_of(double first, double second) {
  return make_uint4(__double2loint(first), __double2hiint(first), __double2loint(second),
                    __double2hiint(second));
}

// A lane's place in a tile. Past the matrix's edge it reads the last row or column, and writes nothing.
struct tile {
  const int32_t *nodes;
  const double *series;
  int stride, row, first_column;

  __device__ tile(const int32_t *nodes, const double *series, int stride, int number)
      : nodes(nodes), series(series), stride(stride),
        row(number / tiles_across(nodes) * ROWS + threadIdx.x % 32 / 4),
        first_column(number % tiles_across(nodes) * COLUMNS) {}

  __device__ const double *a(int half) const {
    return series + min((row + 8 * half) / nodes[1], nodes[0] - 1) * stride;
  }
  __device__ const double *b(int half) const {
    return series + (nodes[0] + (row + 8 * half) % nodes[1]) * stride;
  }
  __device__ const double *c(int column) const {
    return series + (nodes[0] + nodes[1] + min(first_column + column, nodes[2] - 1)) * stride;
  }
};

template <bool TENSOR> __device__ void add_particles(const tile &mine, int count, double (&sum)[4]) {
  const int lane = threadIdx.x % 32, pair = 2 * (lane % 4);
  const double *a[2] = {mine.a(0), mine.a(1)}, *b[2] = {mine.b(0), mine.b(1)};
  const double *c[2] = {mine.c(TENSOR ? lane / 4 : pair), mine.c(pair + 1)};
  for (int first = 0; first < count; first += LEAST_PARTICLES) {
    double some[4] = {}; // short runs keep their digits
#pragma unroll 4
    for (int step = 0; step < LEAST_PARTICLES; step += TENSOR ? 8 : 2) {
      const int i = first + step + (TENSOR ? pair : 0);
      double2 outer[2];
#pragma unroll
      for (int half = 0; half < 2; half++) {
        const double2 of_a = two_at(a[half] + i), of_b = two_at(b[half] + i);
        outer[half] = {of_a.x * of_b.x, of_a.y * of_b.y};
      }
      const double2 of_c[2] = {two_at(c[0] + i), two_at(c[1] + i)};
      if constexpr (TENSOR) {
        const uint4 rows[2] = {words_of(outer[0].x, outer[1].x), words_of(outer[0].y, outer[1].y)};
        fs_mma<fs_long_format, true>(some, rows, words_of(of_c[0].x, of_c[0].y));
      } else {
#pragma unroll
        for (int k = 0; k < 4; k++)
          some[k] = fma(outer[k / 2].x, of_c[k % 2].x, fma(outer[k / 2].y, of_c[k % 2].y, some[k]));
      }
    }
#pragma unroll
    for (int k = 0; k < 4; k++) sum[k] += some[k];
  }
}

// Those past `count` are zero.
__device__ void make_series(const fs_moment_job &job, int32_t box, const int32_t *particle, int count,
                            int particles, int term, double *series, int stride) {
  const int32_t *nodes = job.slots.tiling.nodes[0];
  const int i = threadIdx.x % particles;
  int32_t box_at[3];
  fs_find_in(job.slots.tiling.grid, box, box_at);
  const fs_fraction in_box = i < count ? fs_place_in_box(&job.slots, particle[i], box_at) : fs_fraction{};
#pragma unroll
  for (int k = 0; k < 3; series += nodes[k++] * stride) {
    if (k % (THREADS / particles) != threadIdx.x / particles) continue;
    if (i < count)
      fs_moment_series(&job, particle[i], in_box.along[k], term, k, series + i, stride);
    else
      for (int n = 0; n < nodes[k]; n++) series[n * stride + i] = 0;
  }
}

template <bool TENSOR>
__global__ void __launch_bounds__(THREADS)
    sum_moments(const __grid_constant__ fs_moment_job job, int particles) {
  extern __shared__ __align__(16) double series[]; // [polynomial of any direction][stride]
  const int32_t *nodes = job.slots.tiling.nodes[0];
  const fs_portion portion = job.portion[blockIdx.x];
  const int stride = stride_for(TENSOR, particles), tiles = tile_count(nodes);
  const int first = blockIdx.y * ROUNDS * WARPS + threadIdx.x / 32;
  double sum[ROUNDS][4] = {};
  for (int32_t done = 0; done < portion.count; done += particles)
    for (int term = 0; term < fs_moment_terms(&job); term++) {
      const int count = min(particles, portion.count - done);
      __syncthreads();
      make_series(job, portion.box, job.slots.order + portion.first + done, count, particles, term, series,
                  stride);
      __syncthreads();
#pragma unroll
      for (int round = 0; round < ROUNDS; round++)
        if (first + round * WARPS < tiles)
          add_particles<TENSOR>(tile(nodes, series, stride, first + round * WARPS), count, sum[round]);
    }
  double *moments = job.moments + (int64_t)blockIdx.x * fs_product(nodes);
#pragma unroll
  for (int round = 0; round < ROUNDS; round++) {
    const tile mine(nodes, series, stride, first + round * WARPS);
#pragma unroll
    for (int k = 0; k < 4; k++) {
      const int row = mine.row + k / 2 * 8, column = mine.first_column + threadIdx.x % 4 * 2 + k % 2;
      if (row < nodes[0] * nodes[1] && column < nodes[2]) moments[row * nodes[2] + column] = sum[round][k];
    }
  }
}

} // namespace

farsum_status fs_sum_moments_kernel(fs_gpu *gpu, const fs_moment_job *job) {
  fs_device *device = &gpu->device;
  const int32_t *nodes = job->slots.tiling.nodes[0];
  const bool tensor = fs_has_tensor_cores<fs_long_format>(gpu);
  const auto kernel = tensor ? sum_moments<true> : sum_moments<false>;
  const auto bytes = [&](int polynomials, int particles) {
    return polynomials * stride_for(tensor, particles) * int(sizeof(double));
  };
  const int polynomials = nodes[0] + nodes[1] + nodes[2];
  int particles = THREADS;
  while (particles > LEAST_PARTICLES && bytes(polynomials, particles) > USUAL_BYTES) particles /= 2;
  FS_CUDA(device, cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                       bytes(3 * FS_MOST_NODES, LEAST_PARTICLES)));
  const dim3 grid(job->portions, fs_blocks(tile_count(nodes), ROUNDS * WARPS));
  kernel<<<grid, THREADS, bytes(polynomials, particles), device->stream>>>(*job, particles);
  return fs_launched(device, "sum_moments");
}
