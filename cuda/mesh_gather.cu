// From the locals of softening's meshes (soft/mesh/series.h) to the targets. A lane that read every term for
// its own target would only wait for them, so the tensor cores sum along z for eight targets at once.
#include "mma.cuh"
#include "soft/steps.h"
#include "state.cuh"

namespace {

constexpr int THREADS = FS_TARGETS_GATHERED, TILE = 8; // the latter in terms along y and z

// The holders' locals, each by itself: [level][row][octant][species][term][term][pair of terms].
struct packed_locals {
  double2 *at[FS_MESH_LEVELS];

  static __host__ __device__ int pairs(int terms) { return (terms + 1) / 2; }
  static __host__ __device__ int size(int terms) { return terms * terms * pairs(terms); }

  __device__ double2 *of(const fs_mesh &mesh, int32_t cell, int species) const {
    const fs_mesh_level *level = fs_level_of(&mesh, cell >> 3);
    return at[level - mesh.level] +
           ((8 * int64_t(mesh.row[cell >> 3]) + cell % 8) * level->species + species) *
               size(level->locals.terms);
  }

  size_t lay_out(const fs_mesh &mesh, void *memory) {
    fs_layout layout = {static_cast<char *>(memory), 0};
    for (int i = 0; i < mesh.levels; i++)
      at[i] = static_cast<double2 *>(
          fs_take(&layout, sizeof(double2[8]) * mesh.level[i].rows * mesh.level[i].species *
                               size(mesh.level[i].locals.terms)));
    return layout.used;
  }
};

// A column of blocks takes a row, and each thread one of its cells.
__global__ void __launch_bounds__(THREADS)
    pack_locals(const __grid_constant__ fs_mesh mesh, const __grid_constant__ packed_locals packed) {
  const int32_t cell = 8 * fs_group_of_row(&mesh, blockIdx.x) + threadIdx.x % 8;
  if (!fs_is_holder(&mesh, cell) || !mesh.soft.arrays.tree.cell[cell].targets) return;
  const fs_series from = fs_series_of_cell(&mesh, false, cell, 0);
  const unsigned terms = from.terms, pairs = packed.pairs(terms),
                 all = fs_level_of(&mesh, cell >> 3)->species * packed.size(terms);
  double2 *to = packed.of(mesh, cell, 0);
#pragma unroll 4
  for (unsigned i = (blockIdx.y * THREADS + threadIdx.x) / 8; i < all; i += gridDim.y * THREADS / 8) {
    const double *first = from.at + int64_t(i / pairs * terms + i % pairs * 2) * FS_REAL;
    to[i] = {__ldg(first), i % pairs * 2 + 1 < terms ? __ldg(first + FS_REAL) : 0};
  }
}

// The polynomials of a lane's two degrees in each tile, with their derivatives.
template <int TILES> struct own_polynomials {
  double of[TILES][2][2] = {};

  __device__ own_polynomials(double x, int terms) {
    FS_POLYNOMIALS(double, t, x);
#pragma unroll
    for (int degree = 0; degree < TILES * TILE; degree++) {
      if (degree % 4 == 0 && degree >= terms) break;
      if (degree % TILE / 2 == int(threadIdx.x % 4))
        of[degree / TILE][degree % 2][0] = t[0][0], of[degree / TILE][degree % 2][1] = t[0][1];
      FS_RAISE_DEGREE(double, t, x)
    }
  }
};

// Four lanes in a row have the same point, and all of them get its gradient and potential.
template <int TILES>
__device__ void sum_by_tiles(const double2 *locals, int terms, const double at[3],
                             double sum[FS_SUM_HESSIAN]) {
  const int line = threadIdx.x % 32 / 4, pair = threadIdx.x % 4, pairs = packed_locals::pairs(terms);
  const own_polynomials<TILES> y(at[1], terms), z(at[2], terms);
  FS_POLYNOMIALS(double, x, at[0]);
  locals += line * pairs + pair;
  for (int k = 0; k < FS_SUM_HESSIAN; k++) sum[k] = 0;
#pragma unroll(TILES > 2 ? 1 : 4 / TILES)
  for (int i = 0; i < terms; i++, locals += terms * pairs) {
    double2 loaded[TILES][TILES];
#pragma unroll
    for (int n = 0; n < TILES * TILES; n++) {
      const int j = n / TILES * TILE, k = n % TILES * TILE / 2;
      loaded[n / TILES][n % TILES] =
          j + line < terms && k + pair < pairs ? __ldg(locals + j * pairs + k) : double2{};
    }
    double value = 0, along_y = 0, along_z = 0;
#pragma unroll
    for (int j = 0; j < TILES && j * TILE < terms; j++) {
      double lines[4] = {}; // two, and their derivatives along z
#pragma unroll
      for (int k = 0; k < TILES && k * TILE < terms; k++)
        fs_mma<fs_long_format, true>(
            lines, {fs_words_of(z.of[k][0][0], z.of[k][0][1]), fs_words_of(z.of[k][1][0], z.of[k][1][1])},
            fs_words_of(loaded[j][k].x, loaded[j][k].y));
#pragma unroll
      for (int n = 0; n < 2; n++)
        value += lines[n] * y.of[j][n][0], along_y += lines[n] * y.of[j][n][1],
            along_z += lines[2 + n] * y.of[j][n][0];
    }
    sum[0] += x[0][1] * value, sum[1] += x[0][0] * along_y, sum[2] += x[0][0] * along_z;
    sum[FS_SUM_POTENTIAL] += x[0][0] * value;
    FS_RAISE_DEGREE(double, x, at[0])
  }
  fs_team_add(4, sum, FS_SUM_HESSIAN);
}

// A lane's target, which has a share in the species from its `next` to its `last`.
struct gathering {
  int32_t target, cell = 0;
  bool wanted;
  fs_membership own = {};
  int next = 0, last = -1;
  double at[3] = {};

  __device__ gathering(const fs_mesh &mesh) {
    const fs_arrays &arrays = mesh.soft.arrays;
    const int64_t item = blockIdx.x * int64_t(THREADS) + threadIdx.x;
    target = int32_t(item), wanted = item < arrays.tree.targets && fs_is_taken(&arrays, target);
    if (!wanted) return;
    cell = fs_descend_to_holder(&mesh, target, true);
    if (!fs_is_holder(&mesh, cell)) return;
    const fs_mesh_level *level = fs_level_of(&mesh, cell >> 3);
    own = fs_membership_of(&mesh, level, fs_target_square(&mesh.soft, target));
    next = own.species, last = FS_MIN(own.species + (own.beyond > 0), level->species - 1);
    const fs_series_frame frame = fs_series_frame_of(&mesh.soft, cell);
#pragma unroll
    for (int axis = 0; axis < 3; axis++) at[axis] = fs_in_frame(&frame, arrays.tree.target, target, axis);
  }

  __device__ void finish(const fs_mesh &mesh, const double sum[FS_SUMS], bool full) const {
    if (!wanted) return;
    const fs_series_frame frame = fs_series_frame_of(&mesh.soft, cell);
    fs_take_mesh_field(&mesh, target, fs_field_in_lane(sum, 0, &frame, 1), fs_holds_self(&mesh, cell), full);
  }
};

template <int TILES>
__global__ void __launch_bounds__(THREADS, TILES > 2 ? 2 : 6 - TILES)
    gather_by_tiles(const __grid_constant__ fs_mesh mesh, const __grid_constant__ packed_locals packed) {
  if constexpr (FS_COMPILED_FOR >= fs_long_format::TENSOR_FROM) {
    const int lane = threadIdx.x % 32;
    gathering mine(mesh);
    double total[FS_SUMS] = {};
    for (unsigned left; (left = __ballot_sync(FS_ALL_LANES, mine.next <= mine.last)) != 0;) {
      const int32_t cell = __shfl_sync(FS_ALL_LANES, mine.cell, fs_lowest_bit(left));
      const int species = __shfl_sync(FS_ALL_LANES, mine.next, fs_lowest_bit(left));
      const bool alike = left >> lane & 1 && mine.cell == cell && mine.next == species;
      const unsigned members = __ballot_sync(FS_ALL_LANES, alike);
      const int rank = fs_votes_before(members, lane);
      int holder = lane;
      for (int i = 0; i < 8; i++) {
        const unsigned at_rank = __ballot_sync(FS_ALL_LANES, alike && rank == i);
        holder = i == lane / 4 && at_rank ? fs_lowest_bit(at_rank) : holder;
      }
      double at[3], sum[FS_SUM_HESSIAN];
#pragma unroll
      for (int axis = 0; axis < 3; axis++) at[axis] = __shfl_sync(FS_ALL_LANES, mine.at[axis], holder);
      sum_by_tiles<TILES>(packed.of(mesh, cell, species), fs_level_of(&mesh, cell >> 3)->locals.terms, at,
                          sum);
      const bool served = alike && rank < 8;
#pragma unroll
      for (int k = 0; k < FS_SUM_HESSIAN; k++) {
        const double own = __shfl_sync(FS_ALL_LANES, sum[k], 4 * rank);
        if (served) total[k] += fs_share_in_species(mine.own, species) * own;
      }
      mine.next += served;
    }
    mine.finish(mesh, total, false);
  }
}

template <bool FULL>
__global__ void __launch_bounds__(THREADS, FULL ? 2 : 5)
    gather_by_lanes(const __grid_constant__ fs_mesh mesh) {
  gathering mine(mesh);
  double total[FS_SUMS] = {};
  for (; mine.next <= mine.last; mine.next++) {
    double sum[FS_SUMS];
    fs_sum_locals(fs_series_of_cell(&mesh, false, mine.cell, mine.next), FULL, mine.at, sum);
    for (int k = 0; k < (FULL ? FS_SUMS : FS_SUM_HESSIAN); k++)
      total[k] += fs_share_in_species(mine.own, mine.next) * sum[k];
  }
  mine.finish(mesh, total, FULL);
}

} // namespace

farsum_status fs_launch_gathering(fs_gpu *gpu, const fs_mesh_pass &job) {
  const fs_mesh &mesh = *job.mesh;
  cudaStream_t stream = gpu->device.stream;
  const bool full = fs_soft_is_full(&mesh.soft);
  const int terms = fs_most_nodes(&mesh);
  if (full || terms > 4 * TILE || !fs_has_tensor_cores<fs_long_format>(gpu)) {
    (full ? gather_by_lanes<true> : gather_by_lanes<false>)<<<job.items, THREADS, 0, stream>>>(mesh);
    return FARSUM_OK;
  }
  packed_locals packed;
  FS_TRY(fs_reserve(&gpu->device.arena, &gpu->softening_room, packed.lay_out(mesh, nullptr)));
  packed.lay_out(mesh, gpu->softening_room.data);
  pack_locals<<<dim3(mesh.rows, fs_blocks(mesh.portion_room, 4 * THREADS)), THREADS, 0, stream>>>(mesh,
                                                                                                  packed);
  const auto kernel = terms <= TILE       ? gather_by_tiles<1>
                      : terms <= 2 * TILE ? gather_by_tiles<2>
                                          : gather_by_tiles<4>;
  kernel<<<job.items, THREADS, 0, stream>>>(mesh, packed);
  return FARSUM_OK;
}
