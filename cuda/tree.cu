#include "tree_builder.cuh"

namespace {

void arrange_scratch(fs_device_builder *builder, fs_layout *layout) {
  const size_t points = fs_point_count(&builder->draft.points);
  for (uint64_t *&keys : builder->keys) keys = (uint64_t *)fs_take(layout, (points + 1) * sizeof(uint64_t));
  builder->points = (int32_t *)fs_take(layout, points * sizeof(int32_t));
  builder->spare_points = (int32_t *)fs_take(layout, points * sizeof(int32_t));
}

farsum_status reserve_scratch(fs_device_builder *builder) {
  fs_device *device = builder->device;
  fs_layout layout = {nullptr, 0};
  arrange_scratch(builder, &layout);
  FS_TRY(fs_reserve(&device->arena, &device->scratch, layout.used));
  layout = {(char *)device->scratch.data, 0};
  arrange_scratch(builder, &layout);
  return FARSUM_OK;
}

template <class T> farsum_status copy(fs_device *device, T *to, const T *from, int64_t count) {
  if (count) FS_CUDA(device, cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault, device->stream));
  return FARSUM_OK;
}

farsum_status copy_list(fs_device *device, fs_list to, fs_list from, int64_t cells, int64_t entries) {
  FS_TRY(copy(device, to.offset, from.offset, cells + 1));
  return copy(device, to.source, from.source, entries);
}

farsum_status copy_arrays(fs_device *device, const fs_tree &to, const fs_tree &from,
                          const fs_tree_shape &shape) {
  const int64_t groups = from.groups, cells = 8 * groups;
  FS_TRY(copy(device, to.group, from.group, groups));
  FS_TRY(copy(device, to.cell, from.cell, cells));
  FS_TRY(copy(device, to.child, from.child, cells));
  FS_TRY(copy(device, to.neighbour, from.neighbour, groups * FS_NEIGHBOURS));
  FS_TRY(copy(device, to.pile, from.pile, from.piles));
  FS_TRY(copy_list(device, to.p2p, from.p2p, cells, shape.p2p_entries));
  FS_TRY(copy_list(device, to.m2p, from.m2p, cells, shape.m2p_entries));
  FS_TRY(copy_list(device, to.p2l, from.p2l, cells, shape.p2l_entries));
  for (int k = 0; k < 3; k++) {
    FS_TRY(copy(device, to.source[k], from.source[k], from.sources));
    if (from.separate_targets) FS_TRY(copy(device, to.target[k], from.target[k], from.targets));
  }
  FS_TRY(copy(device, to.source_index, from.source_index, from.sources));
  return copy(device, to.target_rank, from.target_rank, from.targets);
}

} // namespace

farsum_status fs_device_build(fs_device *device, fs_device_tree *built, const fs_points *points,
                              const fs_tree_spec *spec) {
  FS_TRY(fs_start_tree(built, &device->arena, points));
  fs_device_builder builder = {device, built, {built->tree, *points, *spec, {}}, {}, nullptr, nullptr};
  FS_TRY(reserve_scratch(&builder));
  FS_TRY(fs_sort_root(&builder));
  FS_TRY(fs_grow_levels(&builder));
  FS_TRY(fs_store_offsets(built, &device->arena));
  builder.draft.tree = built->tree;
  FS_TRY(fs_settle_points(&builder));
  return fs_make_lists(&builder);
}

farsum_status fs_copy_tree(fs_device *device, fs_stored_tree *to, fs_arena *arena,
                           const fs_stored_tree *from) {
  to->tree = from->tree;
  to->shape = from->shape;
  FS_TRY(fs_store_bodies(to, arena));
  FS_TRY(fs_store_groups(to, arena, to->tree.groups, 0));
  FS_TRY(fs_store_offsets(to, arena));
  FS_TRY(fs_store_entries(to, arena));
  FS_TRY(copy_arrays(device, to->tree, from->tree, from->shape));
  FS_CUDA(device, cudaStreamSynchronize(device->stream));
  return FARSUM_OK;
}

farsum_status fs_device_upload(fs_device *device, fs_device_tree *built, const fs_host_tree *from) {
  return fs_copy_tree(device, built, &device->arena, from);
}
