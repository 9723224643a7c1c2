// The transforms and the product of softening's meshes (soft/mesh/waves.h), as complex matrix products. The
// real and the imaginary parts are the two halves of fs_mma's.
#include "mma.cuh"
#include "soft/steps.h"
#include "state.cuh"
#include "warp.cuh"

namespace {

constexpr int THREADS = FS_ROWS_IN_PRODUCT, WARPS = THREADS / 32, BLOCKS = 5;
constexpr int QUICK_SCRATCH = 328; // complex numbers: as many as so many blocks have room for

// A warp makes eight numbers of each of a few lines at a time, from four more of theirs at each step.
template <bool TENSOR>
__device__ __forceinline__ void transform(const fs_line_transform &job, int warp, int warps) {
  constexpr int LINES = 4;
  const fs_lines &in = job.in, &out = job.out;
  const int eighth = threadIdx.x % 32 / 4, quarter = threadIdx.x % 4;
  const unsigned tiles = (out.count + 7) / 8, tasks = tiles * ((job.lines + LINES - 1) / LINES);
  for (unsigned task = warp; task < tasks; task += warps) {
    const int first = task / tiles * LINES, to = task % tiles * 8 + eighth;
    double sum[LINES][4] = {};
#pragma unroll(TENSOR ? 2 : 1)
    for (int done = 0; done < in.count; done += 4) {
      const int from = min(done + quarter, in.count - 1);
      const double weight = done + quarter < in.count ? fs_weight_in_line(&job, from) : 0;
      const fs_factor factor = fs_factor_between(&job, from, min(to, out.count - 1));
      const double real = weight * factor.real, imaginary = weight * factor.imaginary;
      const uint4 matrix[2] = {fs_words_of(real, imaginary), fs_words_of(-imaginary, real)};
      uint4 number[LINES];
#pragma unroll
      for (int i = 0; i < LINES; i++) {
        const double *at = in.at + min(first + i, job.lines - 1) * in.across + from * in.along + eighth;
        number[i] = fs_words_of(at[0], in.real ? 0 : at[FS_REAL]);
      }
#pragma unroll
      for (int i = 0; i < LINES; i++) fs_mma<fs_long_format, TENSOR>(sum[i], matrix, number[i]);
    }
    const auto place = [&](int i) {
      return reinterpret_cast<double2 *>(out.at + (first + i) * out.across + to * out.along) + quarter;
    };
    const int lines = to < out.count ? job.lines - first : 0;
#pragma unroll
    for (int i = 0; i < LINES; i++)
      if (out.real && i < lines) sum[i][0] += place(i)->x, sum[i][1] += place(i)->y;
#pragma unroll
    for (int i = 0; i < LINES; i++) {
      if (i < lines) place(i)[0] = {sum[i][0], sum[i][1]};
      if (i < lines && !out.real) place(i)[FS_REAL / 2] = {sum[i][2], sum[i][3]};
    }
  }
}

template <bool TENSOR, fs_piece_pass PASS>
__global__ void __launch_bounds__(THREADS, BLOCKS)
    transform_along_x(const __grid_constant__ fs_mesh mesh, int64_t items) {
  const int64_t item = blockIdx.x * int64_t(WARPS) + fs_warp_index();
  if (item < items) transform<TENSOR>(fs_transform_along_x(&mesh, item, PASS), 0, 1);
}

template <bool TENSOR, fs_piece_pass PASS>
__global__ void __launch_bounds__(THREADS, BLOCKS) transform_plane(const __grid_constant__ fs_mesh mesh) {
  __shared__ __align__(16) double scratch[QUICK_SCRATCH * FS_COMPLEX];
  fs_line_transform job[2];
  fs_transform_plane(&mesh, blockIdx.x, PASS, scratch, QUICK_SCRATCH, job);
  transform<TENSOR>(job[0], fs_warp_index(), WARPS);
  __syncthreads();
  transform<TENSOR>(job[1], fs_warp_index(), WARPS);
}

// For one wave and direction, what a group's cells do at another's is a complex matrix of 8 by 8. A warp
// applies it to 32 rows.
template <bool TENSOR>
__global__ void __launch_bounds__(THREADS, BLOCKS) multiply_waves(const __grid_constant__ fs_mesh mesh) {
  constexpr int TILES = 4;
  __shared__ fs_factor law[FS_SIGNED_OFFSETS];
  const fs_product_line line = fs_product_line_of(&mesh, blockIdx.x);
  const int wave = blockIdx.y, octant = threadIdx.x % 32 / 4, pair = 2 * (threadIdx.x % 4);
  if (wave >= line.waves) return;
  for (int i = threadIdx.x; i < FS_SIGNED_OFFSETS; i += THREADS)
    law[i] = fs_law_at(&line, wave, i % 7 - 3, i / 7 % 7 - 3, i / 49 - 3);
  __syncthreads();
  const int32_t first = line.first + threadIdx.x / 32 * 8 * TILES;
  if (first >= line.end) return;
  const int64_t start = (int64_t)wave * line.rows * FS_COMPLEX;
  const double *charges = line.charges + start + pair;
  const fs_factor *own = law + fs_part_of_octant(octant) - fs_part_of_octant(pair);
  double sum[TILES][4] = {};
#pragma unroll 1
  for (int direction = 0; direction < FS_NEIGHBOURS; direction++) {
    const fs_factor even = own[fs_part_of_direction(direction)],
                    odd = own[fs_part_of_direction(direction) - 1];
    const uint4 of_real[2] = {fs_words_of(even.real, even.imaginary), fs_words_of(odd.real, odd.imaginary)},
                of_imaginary[2] = {fs_words_of(-even.imaginary, even.real),
                                   fs_words_of(-odd.imaginary, odd.real)};
    int32_t from[TILES];
    uint4 part[TILES][2];
#pragma unroll
    for (int tile = 0; tile < TILES; tile++) {
      const int32_t row = first + 8 * tile + octant;
      from[tile] = row < line.end ? __ldg(&line.neighbour[direction * mesh.rows + row]) : FS_NO_ROW;
      const uint4 *parts = reinterpret_cast<const uint4 *>(charges + (int64_t)from[tile] * FS_COMPLEX);
#pragma unroll
      for (int i = 0; i < 2; i++)
        part[tile][i] = from[tile] == FS_NO_ROW ? uint4{} : __ldg(parts + i * FS_REAL / 2);
    }
#pragma unroll
    for (int tile = 0; tile < TILES; tile++) {
      if (__all_sync(FS_ALL_LANES, from[tile] == FS_NO_ROW)) continue;
      fs_mma<fs_long_format, TENSOR>(sum[tile], of_real, part[tile][0]);
      fs_mma<fs_long_format, TENSOR>(sum[tile], of_imaginary, part[tile][1]);
    }
  }
#pragma unroll
  for (int i = 0; i < 4 * TILES; i++) {
    const int32_t row = first + i / 4 * 8 + pair + i % 2;
    if (row < line.end)
      line.potentials[start + (int64_t)row * FS_COMPLEX + i / 2 % 2 * FS_REAL + octant] = sum[i / 4][i % 4];
  }
}

template <bool TENSOR> void launch(const fs_mesh_pass &job, cudaStream_t stream) {
  const fs_mesh &mesh = *job.mesh;
  const unsigned by_warps = fs_blocks(job.items, WARPS);
  int nodes = 0;
  for (int i = 0; i < mesh.pieces; i++) nodes = FS_MAX(nodes, mesh.level[mesh.piece[i].level].nodes);
  if (job.number == fs_to_planes_pass)
    transform_along_x<TENSOR, FS_TO_PLANES><<<by_warps, THREADS, 0, stream>>>(mesh, job.items);
  else if (job.number == fs_to_waves_pass)
    transform_plane<TENSOR, FS_TO_WAVES><<<job.items, THREADS, 0, stream>>>(mesh);
  else if (job.number == fs_multiply_waves_pass)
    multiply_waves<TENSOR><<<dim3(job.items, fs_waves_for(nodes)), THREADS, 0, stream>>>(mesh);
  else if (job.number == fs_from_waves_pass)
    transform_plane<TENSOR, FS_FROM_WAVES><<<job.items, THREADS, 0, stream>>>(mesh);
  else if (job.number == fs_from_planes_pass)
    transform_along_x<TENSOR, FS_FROM_PLANES><<<by_warps, THREADS, 0, stream>>>(mesh, job.items);
}

} // namespace

void fs_launch_wave_pass(const fs_gpu *gpu, const fs_mesh_pass &job) {
  (fs_has_tensor_cores<fs_long_format>(gpu) ? launch<true> : launch<false>)(job, gpu->device.stream);
}
