// M2M and L2L on the ordinary arithmetic units. A block takes several groups, which share its reading of the
// matrix.
#include "shift.cuh"

namespace {

constexpr int MOST_THREADS = 128, COLUMNS = 32;
constexpr int MOST_OF_A_PARITY = fs_most_of_a_parity(FARSUM_MAX_ORDER);

template <class T, int GROUPS> struct alignas(16) per_group { T of[GROUPS]; };

template <class T, int GROUPS>
__device__ void add_times(T (&sum)[GROUPS], T factor, const per_group<T, GROUPS> value) {
#pragma unroll
  for (int g = 0; g < GROUPS; g++) sum[g] += factor * value.of[g];
}

template <class T, int GROUPS>
__global__ void __launch_bounds__(MOST_THREADS) m2m(const __grid_constant__ fs_level_job<T, GROUPS> job) {
  constexpr int RUN = 16 / sizeof(T), RUNS = GROUPS / RUN;
  // [column][run of groups][the row's parity]: the eight parities that a warp reads lie in different banks.
  __shared__ per_group<T, RUN> folded[COLUMNS][RUNS][8 + 1];
  const int row = blockIdx.y * blockDim.x + threadIdx.x, parity = fs_term_parity(row);
  const int block_columns = job.terms_up_to_degree_of((blockIdx.y + 1) * blockDim.x - 1);
  const int warp_columns = row < job.shift.stride ? job.terms_up_to_degree_of(row | 31) : 0;
  const int g = threadIdx.x % GROUPS;
  const unsigned present = job.children_with_sources(g);

  T sum[RUNS][RUN] = {};
  for (int base = (block_columns - 1) / COLUMNS * COLUMNS; base >= 0; base -= COLUMNS) {
    __syncthreads();
    for (int i = threadIdx.x / GROUPS; i < min(COLUMNS, block_columns - base); i += blockDim.x / GROUPS) {
      T child[8];
      job.fold_children(g, present, base + i, child);
      const int column_parity = fs_term_parity(base + i);
#pragma unroll
      for (int p = 0; p < 8; p++) folded[i][g / RUN][p ^ column_parity].of[g % RUN] = child[p];
    }
    __syncthreads();
    const T *entry = job.shift.by_column + (size_t)base * job.shift.stride + row;
#pragma unroll 8
    for (int i = min(COLUMNS, warp_columns - base) - 1; i >= 0; i--) {
      const T factor = __ldg(entry + i * job.shift.stride);
#pragma unroll
      for (int run = 0; run < RUNS; run++) add_times(sum[run], factor, folded[i][run][parity]);
    }
  }
#pragma unroll
  for (int k = 0; k < GROUPS; k++)
    if (job.group(k) < job.end && row < job.shift.stride)
      job.of(job.tree.group[job.group(k)].parent)[row] = sum[k / RUN][k % RUN];
}

template <class T, int GROUPS>
__global__ void __launch_bounds__(MOST_THREADS) l2l(const __grid_constant__ fs_level_job<T, GROUPS> job) {
  __shared__ per_group<T, GROUPS> parent[MOST_OF_A_PARITY];
  const int column = blockIdx.y * blockDim.x + threadIdx.x, g = threadIdx.x % GROUPS,
            degrees = job.shift.order + 2;
  const int block_degree = fs_term_degree(blockIdx.y * blockDim.x),
            warp_degree = min(fs_term_degree(column & ~31), degrees - 1);
  const T *above = job.wanted_parent(g);
  if (!__any_sync(FS_ALL_LANES, above != nullptr)) return; // every warp sees all the groups

  T sum[8][GROUPS] = {};
#pragma unroll
  for (int parity = 0; parity < 8; parity++) {
    const int32_t *first_row = job.shift.first_row + parity * degrees;
    const int first = first_row[block_degree], end = first_row[degrees - 1];
    __syncthreads();
    for (int i = first + threadIdx.x / GROUPS; i < end; i += blockDim.x / GROUPS)
      parent[i - first].of[g] = above ? above[job.shift.sorted_row[i]] : 0;
    __syncthreads();
    const int lowest = column < job.shift.stride ? first_row[warp_degree] : end;
#pragma unroll 8
    for (int i = end - 1; i >= lowest; i--)
      add_times(sum[parity], __ldg(&job.shift.by_parity[i * job.shift.stride + column]), parent[i - first]);
  }
  if (column >= job.shift.terms) return;
#pragma unroll
  for (int k = 0; k < GROUPS; k++) {
    T by_parity[8];
#pragma unroll
    for (int p = 0; p < 8; p++) by_parity[p] = sum[p][k];
    if (job.group(k) < job.end) job.add_to_children(k, column, by_parity);
  }
}

template <bool UPWARD, class T, int GROUPS> void launch(const fs_gpu *gpu, int level) {
  const auto job = fs_level_job<T, GROUPS>::make(gpu, UPWARD, level);
  const int threads = FS_MIN(job.shift.stride, MOST_THREADS);
  const dim3 grid(fs_blocks(job.end - job.first, GROUPS), fs_blocks(job.shift.stride, threads));
  if constexpr (UPWARD)
    m2m<<<grid, threads, 0, gpu->device.stream>>>(job);
  else
    l2l<<<grid, threads, 0, gpu->device.stream>>>(job);
}

// Other chips lack the instruction, or run it far slower than they do floats.
bool has_fast_doubles(const fs_gpu *gpu) {
  return gpu->code_capability >= 80 && gpu->context->double_cost < 2 && !gpu->context->kernel_downgrade;
}

template <class T> void shift_level(const fs_gpu *gpu, bool upward, int level) {
  if (has_fast_doubles(gpu))
    fs_shift_on_tensor_cores(gpu, upward, level);
  else if (!upward)
    launch<false, T, 4>(gpu, level);
  else if (fs_level_groups(gpu, level) > 4 * gpu->device.multiprocessors)
    launch<true, T, 8>(gpu, level);
  else
    launch<true, T, 4>(gpu, level);
}

template <class T> farsum_status sweep(fs_gpu *gpu, bool upward) {
  const int levels = gpu->built.shape.levels;
  for (int level = levels - 1; upward && level > 0; level--) shift_level<T>(gpu, true, level);
  // Level 1 has no far field.
  for (int level = 3; !upward && level < levels; level++) shift_level<T>(gpu, false, level);
  return fs_launched(&gpu->device, upward ? "m2m" : "l2l");
}

farsum_status sweep(fs_gpu *gpu, bool upward) {
  return fs_in_float(gpu) ? sweep<float>(gpu, upward) : sweep<double>(gpu, upward);
}

} // namespace

farsum_status fs_gpu_m2m(fs_gpu *gpu) { return sweep(gpu, true); }
farsum_status fs_gpu_l2l(fs_gpu *gpu) { return sweep(gpu, false); }
