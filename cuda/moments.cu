// The moments of a periodic cell's boxes. A block takes a portion, and keeps the series of a few particles at
// a time in shared memory. A thread sums the moments [a][b][c] for one a and b, and a run of c.
#include "periodic/moments.h"
#include "state.cuh"

namespace {

constexpr int THREADS = 128, PARTICLES = 32, RUN = 4, ROUNDS = 4; // rounds: runs that a thread keeps
constexpr int STRIDE = PARTICLES + 2; // read two at a time, without bank conflicts

__device__ double2 two_at(const double *from) { return *reinterpret_cast<const double2 *>(from); }

__global__ void __launch_bounds__(THREADS) sum_moments(const __grid_constant__ fs_moment_job job) {
  extern __shared__ __align__(16) double series[]; // [polynomial of any direction][STRIDE]
  const int32_t *nodes = job.slots.tiling.nodes[0];
  const fs_portion portion = job.portion[blockIdx.x];
  const int runs = (nodes[2] + RUN - 1) / RUN, all = nodes[0] * nodes[1] * runs;
  const int first = blockIdx.y * ROUNDS * THREADS + threadIdx.x, lane = threadIdx.x % 32,
            direction = threadIdx.x / 32;
  int32_t box_at[3];
  fs_find_in(job.slots.tiling.grid, portion.box, box_at);
  double sum[ROUNDS][RUN] = {};
  for (int32_t done = 0; done < portion.count; done += PARTICLES)
    for (int term = 0; term < fs_moment_terms(&job); term++) {
      const int count = min(PARTICLES, portion.count - done);
      __syncthreads();
      double *column = series + ((direction > 0) * nodes[0] + (direction > 1) * nodes[1]) * STRIDE + lane;
      if (direction < 3 && lane < count) {
        const int32_t particle = job.slots.order[portion.first + done + lane];
        fs_moment_series(&job, particle, fs_place_in_box(&job.slots, particle, box_at), term, direction,
                         column, STRIDE);
      } else if (direction < 3) {
        for (int n = 0; n < nodes[direction]; n++) column[n * STRIDE] = 0;
      }
      __syncthreads();
#pragma unroll
      for (int round = 0; round < ROUNDS; round++) {
        const int mine = first + round * THREADS;
        if (mine >= all) break;
        const double *a = series + mine / runs / nodes[1] * STRIDE,
                     *b = series + (nodes[0] + mine / runs % nodes[1]) * STRIDE,
                     *c = series + (nodes[0] + nodes[1] + mine % runs * RUN) * STRIDE;
        double some[RUN] = {};
#pragma unroll 4
        for (int i = 0; i < PARTICLES; i += 2) {
          const double2 of_a = two_at(a + i), of_b = two_at(b + i),
                        outer = {of_a.x * of_b.x, of_a.y * of_b.y};
#pragma unroll
          for (int k = 0; k < RUN; k++) {
            const double2 of_c = two_at(c + k * STRIDE + i);
            some[k] = fma(outer.x, of_c.x, fma(outer.y, of_c.y, some[k]));
          }
        }
#pragma unroll
        for (int k = 0; k < RUN; k++) sum[round][k] += some[k];
      }
    }
  double *moments = job.moments + (int64_t)blockIdx.x * fs_product(nodes);
#pragma unroll
  for (int round = 0; round < ROUNDS; round++) {
    const int mine = first + round * THREADS, c = mine % runs * RUN;
#pragma unroll
    for (int k = 0; k < RUN; k++)
      if (mine < all && c + k < nodes[2]) moments[mine / runs * nodes[2] + c + k] = sum[round][k];
  }
}

} // namespace

farsum_status fs_gpu_sum_moments(void *state, const fs_moment_job *job) {
  fs_device *device = &fs_gpu_of(state)->device;
  const int32_t *nodes = job->slots.tiling.nodes[0];
  const int runs = (nodes[2] + RUN - 1) / RUN;
  const int bytes = (nodes[0] + nodes[1] + runs * RUN) * STRIDE * sizeof(double);
  FS_CUDA(device, cudaFuncSetAttribute(sum_moments, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                       3 * FS_MOST_NODES * STRIDE * sizeof(double)));
  const dim3 grid(job->portions, fs_blocks(nodes[0] * nodes[1] * runs, ROUNDS * THREADS));
  sum_moments<<<grid, THREADS, bytes, device->stream>>>(*job);
  return fs_launched(device, "sum_moments");
}
