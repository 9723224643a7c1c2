// Brings the charges into the tree's order.
#include <cub/block/block_reduce.cuh>

#include "state.cuh"

namespace {

constexpr int THREADS = 256;

__global__ void gather_charges(fs_view given, const int32_t *index, double scale, double *charge) {
  const int64_t i = blockIdx.x * (int64_t)THREADS + threadIdx.x;
  if (i < given.count) charge[i] = scale * fs_view_read(&given, index[i], 0);
}

__global__ void merge_piles(fs_tree tree, double *charge) {
  using reduction = cub::BlockReduce<double, THREADS>;
  __shared__ reduction::TempStorage room;
  const fs_cell pile = tree.cell[tree.pile[blockIdx.x]];
  double sum = 0;
  for (int32_t j = pile.first_source + threadIdx.x; j < pile.first_source + pile.sources; j += THREADS)
    sum += charge[j], charge[j] = 0;
  sum = reduction(room).Sum(sum);
  if (threadIdx.x == 0 && pile.sources) charge[pile.first_source] = sum;
}

} // namespace

farsum_status fs_gpu_load_charges(void *state, const fs_view *, double scale) {
  fs_gpu *gpu = fs_gpu_of(state);
  fs_device *device = &gpu->device;
  const fs_tree &tree = gpu->built.tree;
  FS_TRY(fs_reserve(&device->arena, &gpu->charge, tree.sources * sizeof(double)));
  gather_charges<<<fs_blocks(tree.sources, THREADS), THREADS, 0, device->stream>>>(
      gpu->charges, tree.source_index, scale, fs_data<double>(gpu->charge));
  if (tree.piles) merge_piles<<<tree.piles, THREADS, 0, device->stream>>>(tree, fs_data<double>(gpu->charge));
  return fs_launched(device, "gather_charges");
}
