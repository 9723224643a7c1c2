// M2M and L2L as fp64 products on the tensor cores. Warp p of a block takes the matrix's rows of parity p, in
// TILES x WIDTH tiles of 16 terms by 8 groups.
#include "mma.cuh"
#include "shift.cuh"
#include "warp.cuh"

namespace {

constexpr int THREADS = 256;
// Terms that a block stages, and that a product takes. Unused for a GPU without the instruction.
[[maybe_unused]] constexpr int CHUNK = 32, DEPTH = 8;

template <class T> struct alignas(2 * sizeof(T)) two { T first, second; };

template <class T> __device__ two<T> read_two(const T *from) {
  return *reinterpret_cast<const two<T> *>(from);
}

[[maybe_unused]] __device__ uint4 as_operand(double first, double second) {
  return {(unsigned)__double2loint(first), (unsigned)__double2hiint(first), (unsigned)__double2loint(second),
          (unsigned)__double2hiint(second)};
}

template <class T> __device__ const int32_t *first_rows(const fs_shift<T> &shift, int parity) {
  return shift.first_row + parity * (shift.order + 2);
}

// Rows are counted down from each parity's last, so that the long ones fill whole tiles and start first.
template <class T, int TILES> struct row_range {
  int first, end;

  __device__ row_range(const fs_shift<T> &shift, int parity) {
    first = first_rows(shift, parity)[0];
    end = first_rows(shift, parity)[shift.order + 1] - 16 * TILES * blockIdx.y;
  }
  __device__ int row(int tile, int within) const { return end - 1 - 16 * tile - within; }
};

// The columns in which a tile is not all zeros.
template <class T, int GROUPS>
__device__ int columns_of(const fs_level_job<T, GROUPS> &job, int first, int top_row) {
  return top_row < first ? 0 : job.terms_up_to_degree_of(job.shift.sorted_row[top_row]);
}

template <class T, int TILES, int WIDTH> __device__ void m2m(const fs_level_job<T, 8 * WIDTH> &job) {
  __shared__ alignas(16) double folded[8][8 * WIDTH][CHUNK + DEPTH]; // [the rows' parity][group][column]
  const int lane = threadIdx.x % 32, warp = fs_warp_index();
  const row_range<T, TILES> rows(job.shift, warp), any(job.shift, lane % 8);
  int block_columns = columns_of(job, any.first, any.row(0, 0)), tile_columns[TILES], line[TILES][2];
  for (int apart = 1; apart < 8; apart *= 2)
    block_columns = max(block_columns, __shfl_xor_sync(FS_ALL_LANES, block_columns, apart));
#pragma unroll
  for (int m = 0; m < TILES; m++) {
    tile_columns[m] = columns_of(job, rows.first, rows.row(m, 0));
    for (int half = 0; half < 2; half++)
      line[m][half] = max(rows.row(m, 8 * half + lane / 4), 0) * job.shift.stride + lane % 4 * 2;
  }
  unsigned present[WIDTH];
#pragma unroll
  for (int n = 0; n < WIDTH; n++) present[n] = job.children_with_sources(8 * n + warp);

  double sum[TILES][WIDTH][4] = {};
  for (int base = (block_columns - 1) / CHUNK * CHUNK; base >= 0; base -= CHUNK) {
    // Where registers allow, the matrix is on its way while the children are.
    constexpr int EARLY = TILES == 1 ? CHUNK / DEPTH : 0;
    two<T> early[FS_MAX(EARLY, 1)][2];
#pragma unroll
    for (int i = 0; i < 2 * EARLY; i++)
      early[i / 2][i % 2] = read_two(job.shift.by_parity + line[0][i % 2] + base + i / 2 * DEPTH);
    T child[WIDTH][8];
#pragma unroll
    for (int n = 0; n < WIDTH; n++)
      job.fold_children(8 * n + warp, base + lane < job.shift.terms ? present[n] : 0, base + lane, child[n]);
    const int column_parity = fs_term_parity(base + lane);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 8 * WIDTH; i++)
      folded[i % 8 ^ column_parity][i / 8 * 8 + warp][lane] = child[i / 8][i % 8];
    __syncthreads();
#pragma unroll
    for (int k = CHUNK - DEPTH; k >= 0; k -= DEPTH) {
      two<T> entry[TILES][2] = {};
#pragma unroll
      for (int i = 0; i < 2 * TILES; i++)
        if (EARLY)
          entry[0][i] = early[k / DEPTH][i];
        else if (base < tile_columns[i / 2])
          entry[i / 2][i % 2] = read_two(job.shift.by_parity + line[i / 2][i % 2] + base + k);
#pragma unroll
      for (int m = 0; m < TILES; m++) {
        const uint4 a[2] = {as_operand(entry[m][0].first, entry[m][1].first),
                            as_operand(entry[m][0].second, entry[m][1].second)};
#pragma unroll
        for (int n = 0; n < WIDTH; n++)
          if (base < tile_columns[m])
            fs_mma<fs_long_format, true>(
                sum[m][n], a, *reinterpret_cast<uint4 *>(&folded[warp][8 * n + lane / 4][k + lane % 4 * 2]));
      }
    }
  }

#pragma unroll
  for (int j = 0; j < 2 * WIDTH; j++) {
    const int32_t group = job.group(j / 2 * 8 + lane % 4 * 2 + j % 2);
    if (group >= job.end) continue;
    T *parent = job.of(job.tree.group[group].parent);
#pragma unroll
    for (int i = 0; i < 2 * TILES; i++) {
      const int row = rows.row(i / 2, i % 2 * 8 + lane / 4);
      if (row >= rows.first) parent[job.shift.sorted_row[row]] = sum[i / 2][j / 2][i % 2 * 2 + j % 2];
    }
    for (int term = job.shift.terms + 8 * warp + lane / 4; blockIdx.y == 0 && term < job.shift.stride;
         term += 64)
      parent[term] = 0;
  }
}

// Here a tile's 16 terms are columns of the matrix, dealt out so that a lane's two are consecutive.
template <class T, int TILES, int WIDTH> __device__ void l2l(const fs_level_job<T, 8 * WIDTH> &job) {
  __shared__ alignas(16) double by_parity[8][8 * WIDTH][CHUNK + 4]; // [the rows' parity][group][column]
  const int lane = threadIdx.x % 32, warp = fs_warp_index(), first_column = 16 * TILES * blockIdx.y;
  const int lowest = first_rows(job.shift, warp)[fs_term_degree(first_column)],
            end = first_rows(job.shift, warp)[job.shift.order + 1];
  const T *parent[WIDTH];
  bool any_wanted = false;
#pragma unroll
  for (int n = 0; n < WIDTH; n++) {
    parent[n] = job.wanted_parent(8 * n + lane / 4);
    any_wanted |= parent[n] != nullptr;
  }
  if (!__any_sync(FS_ALL_LANES, any_wanted)) return; // every warp sees all the groups

  double sum[TILES][WIDTH][4] = {};
#pragma unroll(TILES == 2 ? 4 : 1)
  for (int top = end - 1; top >= lowest; top -= DEPTH) {
    uint4 a[TILES][2];
    double term[WIDTH][2];
#pragma unroll
    for (int half = 0; half < 2; half++) {
      const int wanted = top - 4 * half - lane % 4, row = max(wanted, lowest),
                index = job.shift.sorted_row[row];
      const T *line = job.shift.by_parity + row * job.shift.stride + first_column + lane / 4 * 2;
#pragma unroll
      for (int m = 0; m < TILES; m++) {
        const two<T> entry = first_column + 16 * m < job.shift.stride ? read_two(line + 16 * m) : two<T>{};
        a[m][half] = as_operand(entry.first, entry.second);
      }
#pragma unroll
      for (int n = 0; n < WIDTH; n++) term[n][half] = parent[n] && wanted == row ? parent[n][index] : 0;
    }
#pragma unroll
    for (int i = 0; i < TILES * WIDTH; i++)
      fs_mma<fs_long_format, true>(sum[i / WIDTH][i % WIDTH], a[i / WIDTH],
                                   as_operand(term[i % WIDTH][0], term[i % WIDTH][1]));
  }

#pragma unroll
  for (int chunk = 0; chunk < TILES / 2; chunk++) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 4 * WIDTH; i++) {
      const int m = i % 2, j = i / 2;
      const double *pair = &sum[2 * chunk + m][j / 2][j % 2];
      *reinterpret_cast<two<double> *>(
          &by_parity[warp][j / 2 * 8 + lane % 4 * 2 + j % 2][16 * m + lane / 4 * 2]) = {pair[0], pair[2]};
    }
    __syncthreads();
    const int column = first_column + CHUNK * chunk + lane;
#pragma unroll
    for (int g = warp; g < 8 * WIDTH; g += 8) {
      T own[8];
#pragma unroll
      for (int p = 0; p < 8; p++) own[p] = by_parity[p][g][lane];
      if (job.group(g) < job.end && column < job.shift.terms) job.add_to_children(g, column, own);
    }
  }
}

// Empty on an architecture that never runs it.
template <bool UPWARD, class T, int TILES, int WIDTH>
__global__ void __launch_bounds__(THREADS, 2) shift(const __grid_constant__ fs_level_job<T, 8 * WIDTH> job) {
  if constexpr (FS_COMPILED_FOR >= fs_long_format::TENSOR_FROM) {
    if constexpr (UPWARD)
      m2m<T, TILES, WIDTH>(job);
    else
      l2l<T, TILES, WIDTH>(job);
  }
}

template <int TILES, int WIDTH> dim3 grid_for(const fs_gpu *gpu, bool upward, int level) {
  const int order = gpu->operators->order();
  return {fs_blocks(fs_level_groups(gpu, level), 8 * WIDTH),
          fs_blocks(upward ? fs_most_of_a_parity(order) : fs_terms(order), 16 * TILES)};
}

template <bool UPWARD, class T, int TILES, int WIDTH> void launch(const fs_gpu *gpu, int level) {
  const auto job = fs_level_job<T, 8 * WIDTH>::make(gpu, UPWARD, level);
  const dim3 grid = grid_for<TILES, WIDTH>(gpu, UPWARD, level);
  shift<UPWARD, T, TILES, WIDTH><<<grid, THREADS, 0, gpu->device.stream>>>(job);
}

// Large blocks read the matrix less often, but a small level needs many short ones.
template <bool UPWARD> void launch(const fs_gpu *gpu, int level) {
  constexpr int FEW_TILES = UPWARD ? 1 : 2, LARGE_FROM_ORDER = 16;
  const dim3 large = grid_for<4, 2>(gpu, UPWARD, level);
  if (fs_in_float(gpu))
    launch<UPWARD, float, FEW_TILES, 1>(gpu, level);
  else if (gpu->operators->order() >= LARGE_FROM_ORDER &&
           large.x * large.y >= (UPWARD ? 3U : 1U) * gpu->device.multiprocessors)
    launch<UPWARD, double, 4, 2>(gpu, level);
  else
    launch<UPWARD, double, FEW_TILES, 1>(gpu, level);
}

} // namespace

void fs_shift_on_tensor_cores(const fs_gpu *gpu, bool upward, int level) {
  upward ? launch<true>(gpu, level) : launch<false>(gpu, level);
}
