// M2M and L2L. The eight children's matrices are one matrix up to signs that go by the terms' parities, so a
// Hadamard transform over the octants turns their eight products into one. A block takes several groups,
// which share its reading of the matrix.
#include "state.cuh"

namespace {

constexpr int MOST_THREADS = 128, COLUMNS = 32;
constexpr int MOST_OF_A_PARITY = (FARSUM_MAX_ORDER / 2 + 1) * (FARSUM_MAX_ORDER / 2 + 2) / 2;

// out[p] = sum over i of in[i], negated once for each bit that is set in both p and i.
template <class T> __device__ void hadamard(T (&value)[8]) {
#pragma unroll
  for (int bit = 1; bit < 8; bit *= 2)
#pragma unroll
    for (int i = 0; i < 8; i++)
      if (!(i & bit)) {
        const T low = value[i], high = value[i + bit];
        value[i] = low + high, value[i + bit] = low - high;
      }
}

template <class T, int GROUPS> struct alignas(16) per_group { T of[GROUPS]; };

template <class T, int GROUPS>
__device__ void add_times(T (&sum)[GROUPS], T factor, const per_group<T, GROUPS> value) {
#pragma unroll
  for (int g = 0; g < GROUPS; g++) sum[g] += factor * value.of[g];
}

template <class T, int GROUPS> struct level_job {
  fs_tree tree;
  fs_shift<T> shift;
  T *expansions;
  int32_t first, end; // the children's groups

  __device__ T *of(int32_t cell) const { return expansions + (size_t)cell * shift.stride; }
  __device__ int32_t group(int g) const { return first + blockIdx.x * GROUPS + g; }
  __device__ int terms_up_to_degree_of(int term) const {
    return min(fs_terms(fs_term_degree(term)), shift.terms);
  }
};

template <class T, int GROUPS>
__global__ void __launch_bounds__(MOST_THREADS) m2m(const __grid_constant__ level_job<T, GROUPS> job) {
  constexpr int RUN = 16 / sizeof(T), RUNS = GROUPS / RUN;
  // [column][run of groups][the row's parity]: the eight parities that a warp reads lie in different banks.
  __shared__ per_group<T, RUN> folded[COLUMNS][RUNS][8 + 1];
  const int row = blockIdx.y * blockDim.x + threadIdx.x, parity = fs_term_parity(row);
  const int block_columns = job.terms_up_to_degree_of((blockIdx.y + 1) * blockDim.x - 1);
  const int warp_columns = row < job.shift.stride ? job.terms_up_to_degree_of(row | 31) : 0;
  const int g = threadIdx.x % GROUPS;
  unsigned present = 0;
  for (int octant = 0; octant < 8 && job.group(g) < job.end; octant++)
    present |= (job.tree.cell[8 * job.group(g) + octant].sources > 0) << octant;

  T sum[RUNS][RUN] = {};
  for (int base = (block_columns - 1) / COLUMNS * COLUMNS; base >= 0; base -= COLUMNS) {
    __syncthreads();
    for (int i = threadIdx.x / GROUPS; i < min(COLUMNS, block_columns - base); i += blockDim.x / GROUPS) {
      T child[8];
#pragma unroll
      for (int octant = 0; octant < 8; octant++)
        child[7 - octant] = present >> octant & 1 ? job.of(8 * job.group(g) + octant)[base + i] : 0;
      hadamard(child);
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
__global__ void __launch_bounds__(MOST_THREADS) l2l(const __grid_constant__ level_job<T, GROUPS> job) {
  __shared__ per_group<T, GROUPS> parent[MOST_OF_A_PARITY];
  const int column = blockIdx.y * blockDim.x + threadIdx.x, g = threadIdx.x % GROUPS,
            degrees = job.shift.order + 2;
  const int block_degree = fs_term_degree(blockIdx.y * blockDim.x),
            warp_degree = min(fs_term_degree(column & ~31), degrees - 1);
  const int32_t above = job.group(g) < job.end ? job.tree.group[job.group(g)].parent : FS_NO_CELL;
  const bool wanted = above != FS_NO_CELL && job.tree.cell[above].targets;

  T sum[8][GROUPS] = {};
#pragma unroll
  for (int parity = 0; parity < 8; parity++) {
    const int32_t *first_row = job.shift.first_row + parity * degrees;
    const int first = first_row[block_degree], end = first_row[degrees - 1];
    __syncthreads();
    for (int i = first + threadIdx.x / GROUPS; i < end; i += blockDim.x / GROUPS)
      parent[i - first].of[g] = wanted ? job.of(above)[job.shift.sorted_row[i]] : 0;
    __syncthreads();
    const int lowest = column < job.shift.stride ? first_row[warp_degree] : end;
#pragma unroll 8
    for (int i = end - 1; i >= lowest; i--)
      add_times(sum[parity], __ldg(&job.shift.by_parity[i * job.shift.stride + column]), parent[i - first]);
  }
  if (column >= job.shift.terms) return;
  const int column_parity = fs_term_parity(column);
#pragma unroll
  for (int k = 0; k < GROUPS; k++) {
    if (job.group(k) >= job.end) return;
    T child[8], own[8];
#pragma unroll
    for (int p = 0; p < 8; p++) child[p] = sum[p][k], own[p] = job.of(8 * job.group(k) + 7 - p)[column];
    hadamard(child);
#pragma unroll
    for (int low = 0; low < 8; low++) // the axes on which the child is on the low side
      job.of(8 * job.group(k) + 7 - low)[column] =
          own[low] + (__popc(low & column_parity) % 2 ? T(-0.5) : T(0.5)) * child[low];
  }
}

template <bool UPWARD, class T, int GROUPS> void shift_level(const fs_gpu *gpu, int level) {
  const int32_t *start = gpu->built.shape.level_start;
  const level_job<T, GROUPS> job = {gpu->built.tree, gpu->operators->shift_as<T>(),
                                    static_cast<T *>(UPWARD ? gpu->multipoles : gpu->locals), start[level],
                                    start[level + 1]};
  const int threads = FS_MIN(job.shift.stride, MOST_THREADS);
  const dim3 grid(fs_blocks(job.end - job.first, GROUPS), fs_blocks(job.shift.stride, threads));
  if constexpr (UPWARD)
    m2m<<<grid, threads, 0, gpu->device.stream>>>(job);
  else
    l2l<<<grid, threads, 0, gpu->device.stream>>>(job);
}

template <class T> farsum_status sweep(fs_gpu *gpu, bool upward) {
  const fs_tree_shape &shape = gpu->built.shape;
  for (int level = shape.levels - 1; upward && level > 0; level--)
    if (shape.level_start[level + 1] - shape.level_start[level] > 4 * gpu->device.multiprocessors)
      shift_level<true, T, 8>(gpu, level);
    else
      shift_level<true, T, 4>(gpu, level);
  // Level 1 has no far field.
  for (int level = 3; !upward && level < shape.levels; level++) shift_level<false, T, 4>(gpu, level);
  return fs_launched(&gpu->device, upward ? "m2m" : "l2l");
}

farsum_status sweep(fs_gpu *gpu, bool upward) {
  return fs_in_float(gpu) ? sweep<float>(gpu, upward) : sweep<double>(gpu, upward);
}

} // namespace

farsum_status fs_gpu_m2m(void *state) { return sweep(fs_gpu_of(state), true); }
farsum_status fs_gpu_l2l(void *state) { return sweep(fs_gpu_of(state), false); }
