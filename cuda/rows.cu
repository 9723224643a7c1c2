// Chooses the targets of a sum. For a subset, masked cells (tree/subset.h) replace the tree's own.
#include "state.cuh"
#include "tree/subset.h"

namespace {

constexpr int THREADS = 256;

struct subset {
  fs_cell *masked;
  int32_t *place, *copies;
};

size_t lay_out(subset *arrays, void *base, const fs_tree &tree, int64_t rows) {
  fs_layout layout = {static_cast<char *>(base), 0};
  arrays->masked = static_cast<fs_cell *>(fs_take(&layout, 8 * sizeof(fs_cell) * tree.groups));
  arrays->place = static_cast<int32_t *>(fs_take(&layout, rows * sizeof(int32_t)));
  arrays->copies = static_cast<int32_t *>(fs_take(&layout, tree.targets * sizeof(int32_t)));
  return layout.used;
}

__global__ void mask_cells(fs_tree tree, fs_cell *masked) {
  const int64_t cell = blockIdx.x * (int64_t)THREADS + threadIdx.x;
  if (cell < 8 * tree.groups) masked[cell] = fs_masked_cell(&tree, cell);
}

__global__ void place_rows(fs_tree tree, fs_view active, subset arrays, bool by_leaves) {
  const int64_t row = blockIdx.x * (int64_t)THREADS + threadIdx.x;
  if (row >= active.count) return;
  const int32_t place = arrays.place[row] = fs_row_place(&tree, &active, row);
  if (atomicAdd(&arrays.copies[place], 1) == 0 && !by_leaves) fs_unmask_owners(&tree, place, arrays.masked);
}

// For rows that are the first sources, each of which is a target of its own.
__global__ void take_first_sources(fs_tree tree, int64_t rows, int32_t *copies) {
  const int64_t place = blockIdx.x * (int64_t)THREADS + threadIdx.x;
  if (place < tree.targets) copies[place] = tree.source_index[place] < rows;
}

// Where most targets are taken, one descent serves a leaf.
__global__ void unmask_leaves(fs_tree tree, subset arrays) {
  const int64_t leaf = blockIdx.x * (int64_t)THREADS + threadIdx.x;
  if (leaf >= 8 * tree.groups || !fs_is_leaf(&tree, leaf)) return;
  int32_t place = tree.cell[leaf].first_target;
  while (place < fs_end_of_targets(&tree, leaf) && !arrays.copies[place]) place++;
  if (place < fs_end_of_targets(&tree, leaf)) fs_unmask_owners(&tree, place, arrays.masked);
}

farsum_status take_subset(fs_gpu *gpu, fs_view active) {
  fs_device *device = &gpu->device;
  const fs_tree &tree = gpu->built.tree;
  subset arrays;
  const bool by_leaves =
      8 * active.count > tree.targets && gpu->built.shape.largest_leaf < 1024 && !tree.piles;
  FS_TRY(fs_view_to_device(gpu, &active, &gpu->staged));
  FS_TRY(fs_reserve(&device->arena, &gpu->subset, lay_out(&arrays, nullptr, tree, active.count)));
  lay_out(&arrays, gpu->subset.data, tree, active.count);
  mask_cells<<<fs_blocks(8 * (int64_t)tree.groups, THREADS), THREADS, 0, device->stream>>>(tree,
                                                                                           arrays.masked);
  if (by_leaves && !active.component[0] && !tree.separate_targets) {
    take_first_sources<<<fs_blocks(tree.targets, THREADS), THREADS, 0, device->stream>>>(tree, active.count,
                                                                                         arrays.copies);
    arrays.place = tree.target_rank;
  } else {
    FS_CUDA(device, cudaMemsetAsync(arrays.copies, 0, tree.targets * sizeof(int32_t), device->stream));
    place_rows<<<fs_blocks(active.count, THREADS), THREADS, 0, device->stream>>>(tree, active, arrays,
                                                                                 by_leaves);
  }
  if (by_leaves)
    unmask_leaves<<<fs_blocks(8 * (int64_t)tree.groups, THREADS), THREADS, 0, device->stream>>>(tree, arrays);
  gpu->arrays.tree.cell = arrays.masked;
  gpu->arrays.rows = {int32_t(active.count), arrays.place, arrays.copies};
  return fs_launched(device, "place_rows");
}

} // namespace

farsum_status fs_take_rows(fs_gpu *gpu, const fs_view *active) {
  const fs_tree &tree = gpu->built.tree;
  if (!active && gpu->has_all_tasks) return FARSUM_OK;
  gpu->has_all_tasks = false;
  gpu->arrays.tree = tree, gpu->arrays.rows = {tree.targets, tree.target_rank, nullptr};
  if (active) FS_TRY(take_subset(gpu, *active));
  FS_TRY(fs_cut_tasks(gpu, active ? -1 : gpu->built.tasks));
  gpu->has_all_tasks = !active;
  return FARSUM_OK;
}
