// The kernels around the passes of softening's meshes (soft/mesh/passes.h), and those that are the GPU's
// own.
#include "mma.cuh"
#include "soft/steps.h"
#include "state.cuh"

namespace {

constexpr int THREADS = FS_BLOCK_TEAM;
static_assert(THREADS == FS_ROWS_IN_PRODUCT && THREADS == FS_TARGETS_GATHERED);

template <void PASS(const fs_mesh *, int64_t), int LANES>
__global__ void __launch_bounds__(THREADS) run_teams(const __grid_constant__ fs_mesh mesh, int64_t items) {
  const int64_t item = (blockIdx.x * (int64_t)THREADS + threadIdx.x) / LANES;
  if (item < items) PASS(&mesh, item);
}

__device__ uint4 words_of(double first, double second) {
  const double2 both = {first, second};
  return reinterpret_cast<const uint4 &>(both);
}

// For one wave and direction, what a group's cells do at another's is a complex matrix of 8 by 8. A warp
// applies it to 32 rows: the real and imaginary parts are the two halves of fs_mma's product.
template <bool TENSOR>
__global__ void __launch_bounds__(THREADS, 5) multiply_waves(const __grid_constant__ fs_mesh mesh) {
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
    const uint4 of_real[2] = {words_of(even.real, even.imaginary), words_of(odd.real, odd.imaginary)},
                of_imaginary[2] = {words_of(-even.imaginary, even.real), words_of(-odd.imaginary, odd.real)};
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

// Has the block copy one cell's locals, in the form that fs_sum_locals calls packed.
template <int BOUND> __device__ void pack_locals(fs_series locals, double *packed) {
#pragma unroll 4
  for (int i = threadIdx.x; i < locals.terms * locals.terms * BOUND; i += THREADS)
    packed[i] = i % BOUND < locals.terms ? locals.at[(i / BOUND * locals.terms + i % BOUND) * FS_REAL] : 0;
  __syncthreads();
}

// BOUND is that of fs_sum_locals, or 0 for any. In a dense core a block's targets all take the same locals.
template <int BOUND, bool FULL = false>
__global__ void __launch_bounds__(THREADS, FULL         ? 2
                                           : BOUND > 10 ? 4
                                           : BOUND > 6  ? 5
                                                        : 6)
    gather_locals(const __grid_constant__ fs_mesh mesh) {
  __shared__ __align__(16) double packed[BOUND ? BOUND * BOUND * BOUND : 1];
  __shared__ int32_t first_cell, first_species;
  const fs_arrays &arrays = mesh.soft.arrays;
  const int64_t item = blockIdx.x * (int64_t)THREADS + threadIdx.x;
  const int32_t target = int32_t(FS_MIN(item, arrays.tree.targets - 1));
  const bool wanted = target == item && fs_is_taken(&arrays, target);
  if (!__syncthreads_or(wanted)) return;
  const int32_t cell = fs_descend_to_holder(&mesh, target, true);
  const fs_membership own = fs_membership_of(&mesh, fs_target_square(&mesh.soft, target));
  const bool held = fs_is_holder(&mesh, cell) && own.species < mesh.species;
  if (threadIdx.x == 0) first_cell = cell, first_species = own.species;
  __syncthreads();
  const bool alike = BOUND && __syncthreads_and(held && cell == first_cell && own.species == first_species &&
                                                own.beyond == 0);
  if constexpr (BOUND > 0)
    if (alike) pack_locals<BOUND>(fs_series_of_cell(&mesh, false, cell, own.species), packed);
  if (!wanted) return;

  const fs_series_frame frame = fs_series_frame_of(&mesh.soft, cell);
  double at[3], sum[FS_SUMS];
#pragma unroll
  for (int axis = 0; axis < 3; axis++) at[axis] = fs_in_frame(&frame, arrays.tree.target, target, axis);
  fs_field field = fs_no_field();
  for (int species = own.species; held && species <= FS_MIN(own.species + (own.beyond > 0), mesh.species - 1);
       species++) {
    const fs_series locals = fs_series_of_cell(&mesh, false, cell, species);
    if (alike)
      fs_sum_locals({packed, locals.terms}, true, BOUND, FULL, at, sum);
    else
      fs_sum_locals(locals, false, BOUND ? BOUND : locals.terms, FULL, at, sum);
    field = fs_add_fields(field, fs_field_in_lane(sum, 0, &frame, fs_share_in_species(own, species)));
  }
  fs_take_mesh_field(&mesh, target, field, fs_holds_self(&mesh, cell), FULL);
}

__device__ void fs_sum_linked_pairs(const fs_mesh *mesh, int64_t item) {
  const fs_arrays *arrays = &mesh->soft.arrays;
  const int32_t target = mesh->listed[item / mesh->parts];
  fs_field sum = fs_no_field();
  for (int32_t cell = fs_linked_from(mesh, fs_leaf_around(&arrays->tree, target)); cell > 0;
       cell = fs_linked_above(mesh, cell))
    for (int slot = item % mesh->parts; slot < FS_CELLS_AROUND; slot += mesh->parts) {
      const fs_linked_sources sources = fs_linked_sources_at(mesh, cell, target, slot);
      for (int32_t source = sources.first + fs_team_member(FS_WIDE_TEAM); source < sources.end;
           source += FS_WIDE_TEAM)
        if (source != target || arrays->tree.separate_targets)
          sum = fs_add_fields(sum, fs_softened_term(arrays, target, source, sources.far));
    }
  fs_team_add_field(&sum);
  if (fs_team_member(FS_WIDE_TEAM) == 0) mesh->of_part[item] = sum;
}

void multiply(const fs_gpu *gpu, const fs_mesh &mesh, int64_t lines) {
  const bool tensor = gpu->code_capability >= fs_long_format::TENSOR_FROM && !gpu->context->kernel_downgrade;
  int nodes = 0;
  for (int i = 0; i < mesh.pieces; i++) nodes = FS_MAX(nodes, mesh.level[mesh.piece[i].level].nodes);
  (tensor
       ? multiply_waves<true>
       : multiply_waves<false>)<<<dim3(lines, fs_waves_for(nodes)), THREADS, 0, gpu->device.stream>>>(mesh);
}

void gather(const fs_gpu *gpu, const fs_mesh &mesh, int64_t blocks) {
  constexpr void (*by_pairs_of_terms[])(fs_mesh) = {gather_locals<4>,  gather_locals<4>,  gather_locals<6>,
                                                    gather_locals<8>,  gather_locals<10>, gather_locals<12>,
                                                    gather_locals<14>, gather_locals<16>, gather_locals<0>};
  const auto kernel = fs_soft_is_full(&mesh.soft)
                          ? gather_locals<0, true>
                          : by_pairs_of_terms[FS_MIN((fs_most_nodes(&mesh) - 1) / 2, 8)];
  kernel<<<blocks, THREADS, 0, gpu->device.stream>>>(mesh);
}

} // namespace

#define LAUNCH_IF(pass, lanes)                                                                               \
  if (job->number == pass##_pass)                                                                            \
    run_teams<pass, lanes><<<fs_blocks(job->items *(lanes), THREADS), THREADS, 0, gpu->device.stream>>>(     \
        *job->mesh, job->items);

farsum_status fs_run_mesh_pass_kernel(fs_gpu *gpu, const fs_mesh_pass *job) {
  if (!job->items) return FARSUM_OK;
  FS_MESH_PASSES(LAUNCH_IF)
  LAUNCH_IF(fs_sum_linked_pairs, FS_WIDE_TEAM)
  if (job->number == fs_multiply_waves_pass) multiply(gpu, *job->mesh, job->items);
  if (job->number == fs_gather_locals_pass) gather(gpu, *job->mesh, job->items);
  return fs_launched(&gpu->device, "run_teams");
}
