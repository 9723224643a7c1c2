// Puts the sorted points into the device's tree.
#include "tree_builder.cuh"

namespace {

constexpr int THREADS = 256, WINDOW_TARGETS = 1 << 22, MOST_WINDOWS = 8;

__global__ void flag_sources(fs_draft draft, int64_t *flags) {
  const int64_t place = fs_thread_item(), points = fs_point_count(&draft.points);
  if (place <= points)
    flags[place] = place < points && fs_point_at(&draft.sorted, place) < draft.tree.sources;
}

__global__ void separate_cells(fs_tree tree, const int64_t *sources_before) {
  const int64_t cell = fs_thread_item();
  if (cell >= 8 * tree.groups) return;
  const fs_cell range = tree.cell[cell];
  tree.cell[cell] = fs_separate_cell(range, (int32_t)sources_before[range.first_source],
                                     (int32_t)sources_before[range.first_source + range.sources]);
}

__device__ void rank_target(const fs_draft &draft, const int64_t *sources_before, int64_t place) {
  fs_rank_target(&draft, (int32_t)place,
                 (int32_t)(draft.tree.separate_targets ? place - sources_before[place] : place));
}

__global__ void settle_points(fs_draft draft, const fs_build_progress *__restrict__ progress,
                              const int64_t *sources_before, bool ranks_too) {
  const int64_t place = fs_thread_item();
  if (place >= fs_point_count(&draft.points) || progress->has_stopped()) return;
  fs_settle_point(&draft, &progress->spec.frame, (int32_t)place,
                  (int32_t)(draft.tree.separate_targets ? sources_before[place] : place));
  if (ranks_too) rank_target(draft, sources_before, place);
}

// The builder's one scatter. Each row of blocks writes one window of the ranks, small enough that its lines
// fill up in the L2 cache before they go to memory.
__global__ void rank_targets(fs_draft draft, const fs_build_progress *__restrict__ progress,
                             const int64_t *sources_before, int32_t window) {
  const int64_t place = fs_thread_item();
  if (place < fs_point_count(&draft.points) && !progress->has_stopped() &&
      fs_target_at(&draft, place) / window == (int32_t)blockIdx.y)
    rank_target(draft, sources_before, place);
}

farsum_status launch_ranking(const fs_device_builder *builder, const int64_t *sources_before) {
  const fs_draft &draft = builder->draft;
  const int32_t window =
      draft.tree.targets <= MOST_WINDOWS * WINDOW_TARGETS ? WINDOW_TARGETS : draft.tree.targets;
  const dim3 blocks(fs_blocks(fs_point_count(&draft.points), THREADS), fs_blocks(draft.tree.targets, window));
  rank_targets<<<blocks, THREADS, 0, builder->device->stream>>>(draft, builder->progress, sources_before,
                                                                window);
  return fs_launched(builder->device, "rank_targets");
}

__global__ void flag_piles(fs_tree tree, int64_t *flags) {
  const int64_t cell = fs_thread_item();
  if (cell < 8 * tree.groups) flags[cell] = tree.child[cell] == FS_PILE;
}

__global__ void list_piles(fs_tree tree, const int64_t *piles_before) {
  const int64_t cell = fs_thread_item();
  if (cell < 8 * tree.groups && tree.child[cell] == FS_PILE) tree.pile[piles_before[cell]] = (int32_t)cell;
}

// A row of blocks shares each pile.
__global__ void redirect_piles(fs_draft draft) {
  for (int32_t i = blockIdx.y; i < draft.tree.piles; i += gridDim.y) {
    const int32_t pile = draft.tree.pile[i];
    const fs_cell range = fs_joint_range(&draft.tree, pile);
    for (int64_t k = fs_thread_item(); k < range.sources; k += gridDim.x * blockDim.x)
      fs_rank_target(&draft, range.first_source + (int32_t)k, draft.tree.cell[pile].first_target);
  }
}

farsum_status settle_piles(fs_device_builder *builder) {
  fs_device *device = builder->device;
  const fs_tree &tree = builder->draft.tree;
  const int32_t cells = 8 * tree.groups;
  int64_t *piles_before = tree.p2p.offset; // not yet in use
  FS_TRY(fs_launch_each(device, cells, flag_piles, tree, piles_before));
  FS_TRY(fs_scan(builder, piles_before, cells));
  FS_TRY(fs_launch_each(device, cells, list_piles, tree, piles_before));
  redirect_piles<<<dim3(32, FS_MIN(tree.piles, 256)), THREADS, 0, device->stream>>>(builder->draft);
  return fs_launched(device, "redirect_piles");
}

} // namespace

farsum_status fs_settle_points(fs_device_builder *builder) {
  fs_device *device = builder->device;
  const fs_draft &draft = builder->draft;
  const int64_t points = fs_point_count(&draft.points);
  int64_t *sources_before = (int64_t *)builder->keys[0];
  if (draft.tree.separate_targets) {
    FS_TRY(fs_launch_each(device, points + 1, flag_sources, draft, sources_before));
    FS_TRY(fs_scan(builder, sources_before, points + 1));
    FS_TRY(fs_launch_each(device, 8 * draft.tree.groups, separate_cells, draft.tree, sources_before));
  }
  const bool all_in_cache = points <= WINDOW_TARGETS / 8;
  FS_TRY(
      fs_launch_each(device, points, settle_points, draft, builder->progress, sources_before, all_in_cache));
  if (!all_in_cache) FS_TRY(launch_ranking(builder, sources_before));
  return draft.tree.piles ? settle_piles(builder) : FARSUM_OK;
}
