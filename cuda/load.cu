// Brings charges, dipoles and softening lengths into the tree's order.
#include <cub/block/block_reduce.cuh>

#include "state.cuh"

namespace {

constexpr int THREADS = 256;

// An absent view gives every particle `common`.
struct column {
  fs_view given;
  double common, scale;
  __device__ double at(int64_t i, int component) const {
    return scale * (given.component[0] ? fs_view_read(&given, i, component) : common);
  }
};

// Writes [component][source].
template <int COMPONENTS> __global__ void sort_as_sources(column from, fs_tree tree, double *sorted) {
  const int64_t i = blockIdx.x * (int64_t)THREADS + threadIdx.x;
  if (i >= tree.sources) return;
#pragma unroll
  for (int k = 0; k < COMPONENTS; k++)
    sorted[k * (int64_t)tree.sources + i] = from.at(tree.source_index[i], k);
}

// Only for a tree without piles.
__global__ void sort_as_targets(column from, fs_tree tree, double *sorted) {
  const int64_t i = blockIdx.x * (int64_t)THREADS + threadIdx.x;
  if (i < tree.targets) sorted[tree.target_rank[i]] = from.at(i, 0);
}

__global__ void merge_piles(fs_tree tree, double *sorted) {
  using reduction = cub::BlockReduce<double, THREADS>;
  __shared__ reduction::TempStorage room;
  const fs_cell pile = tree.cell[tree.pile[blockIdx.x]];
  double *strength = sorted + blockIdx.y * (size_t)tree.sources, sum = 0;
  for (int32_t j = pile.first_source + threadIdx.x; j < pile.first_source + pile.sources; j += THREADS)
    sum += strength[j], strength[j] = 0;
  sum = reduction(room).Sum(sum);
  if (threadIdx.x == 0 && pile.sources) strength[pile.first_source] = sum;
}

farsum_status stage(fs_gpu *gpu, const fs_view *view, column *staged) {
  if (!view || !view->component[0]) return FARSUM_OK;
  staged->given = *view;
  return fs_view_to_device(gpu, &staged->given, &gpu->staged[0]);
}

template <int COMPONENTS>
farsum_status load_sources(fs_gpu *gpu, const fs_view *view, column from, double *sorted) {
  const fs_tree &tree = gpu->built.tree;
  const cudaStream_t stream = gpu->device.stream;
  FS_TRY(stage(gpu, view, &from));
  sort_as_sources<COMPONENTS><<<fs_blocks(tree.sources, THREADS), THREADS, 0, stream>>>(from, tree, sorted);
  if (tree.piles) merge_piles<<<dim3(tree.piles, COMPONENTS), THREADS, 0, stream>>>(tree, sorted);
  return fs_launched(&gpu->device, "sort_as_sources");
}

} // namespace

farsum_status fs_gpu_load(void *state, const fs_view *charges, double charge_scale, const fs_view *dipoles,
                          double dipole_scale) {
  fs_gpu *gpu = fs_gpu_of(state);
  FS_TRY(load_sources<1>(gpu, charges, {{}, 0, charge_scale}, gpu->strength(gpu->vector)));
  if (!gpu->form.dipoles) return FARSUM_OK;
  return load_sources<3>(gpu, dipoles, {{}, 0, dipole_scale}, gpu->strength(gpu->form.vectors));
}

farsum_status fs_gpu_load_lengths(void *state, const fs_softening *wanted, const fs_view *sources,
                                  const fs_view *targets, double common, double scale) {
  fs_gpu *gpu = fs_gpu_of(state);
  const fs_tree &tree = gpu->built.tree;
  gpu->softening = {wanted->kernel, nullptr, nullptr, 0, 0};
  if (wanted->longest == 0) return FARSUM_OK;
  const size_t separate = tree.separate_targets ? tree.targets : 0;
  FS_TRY(fs_reserve(&gpu->device.arena, &gpu->lengths, (tree.sources + separate + 1) * sizeof(double)));
  double *of_sources = fs_data<double>(gpu->lengths);
  double *of_targets = of_sources + (tree.separate_targets ? tree.sources : 0);
  gpu->softening = {wanted->kernel, of_sources, of_targets, wanted->shortest, wanted->longest};

  column from = {{}, common, scale};
  FS_TRY(load_sources<1>(gpu, sources, from, of_sources));
  if (!separate) return FARSUM_OK;
  FS_TRY(stage(gpu, targets, &from));
  sort_as_targets<<<fs_blocks(separate, THREADS), THREADS, 0, gpu->device.stream>>>(from, tree, of_targets);
  return fs_launched(&gpu->device, "sort_as_targets");
}
