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

// A small tree leaves the chip idle anyway. In an uneven one, a large leaf beside small ones has a long list.
void make_room(fs_device_builder *builder, const fs_tree_shape &like, int32_t groups) {
  constexpr int32_t TINY = 1 << 11, SMALL = 1 << 14;
  const bool uneven = ldexp(1, 3 * (like.levels - 3)) > 2.0 * groups;
  builder->room = groups;
  builder->split_cells = 8 * int64_t(groups <= (uneven ? SMALL : TINY) ? groups : uneven ? SMALL / 4 : 0);
}

enum phase { SORT, GROW, SETTLE };

// Without room for groups, it ends with the levels.
farsum_status send(fs_device_builder *builder, phase first) {
  fs_device_tree *built = builder->built;
  fs_arena *arena = &builder->device->arena;
  if (first <= SORT) {
    FS_TRY(reserve_scratch(builder));
    FS_TRY(fs_sort_root(builder));
  }
  builder->draft.tree = built->tree;
  if (first <= GROW) FS_TRY(fs_grow_levels(builder));
  if (!builder->room || (first <= GROW && built->tree.piles)) return FARSUM_OK;
  built->tree.groups = builder->room;
  FS_TRY(fs_store_offsets(built, arena));
  builder->draft.tree = built->tree;
  FS_TRY(fs_settle_points(builder));
  return fs_count_lists(builder);
}

void note_levels(fs_device_builder *builder, const fs_build_progress &found) {
  fs_tree &tree = builder->built->tree;
  fs_tree_shape &shape = builder->built->shape;
  for (; shape.levels < found.growth.levels; shape.levels++)
    shape.level_start[shape.levels + 1] = found.growth.level_start[shape.levels + 1];
  tree.groups = shape.level_start[shape.levels];
  tree.piles += found.growth.piles;
  if (builder->draft.sorted.last_level < 0) builder->draft.sorted.last_level = found.key_levels;
}

// Keys that are deeper than needed cost a pass or two, and those that are too shallow a second sort.
void note_key_levels(fs_device_tree *built, int needed) {
  constexpr int PATIENCE = 8;
  built->builds_with_fewer = needed < built->key_levels ? built->builds_with_fewer + 1 : 0;
  if (needed > built->key_levels || built->builds_with_fewer > PATIENCE) built->key_levels = needed;
}

farsum_status go_on(fs_device_builder *builder, const fs_growth &growth) {
  fs_device *device = builder->device;
  fs_device_tree *built = builder->built;
  if (growth.stop == FS_CROWDED)
    FS_TRY(fs_sort_crowded(builder, built->shape.levels - 1, growth.crowded_points));
  if (growth.stop == FS_MORE_GROUPS)
    FS_TRY(fs_store_groups(built, &device->arena, growth.groups, built->tree.groups));
  const phase next = growth.stop == FS_DEEPER_KEYS                                ? SORT
                     : growth.stop == FS_CROWDED || growth.stop == FS_MORE_GROUPS ? GROW
                                                                                  : SETTLE;
  static_assert(offsetof(fs_growth, stop) == 0 && offsetof(fs_growth, piles) < offsetof(fs_growth, groups));
  FS_CUDA(device,
          cudaMemsetAsync(&builder->progress->growth, 0, offsetof(fs_growth, groups), device->stream));
  if (next == SETTLE) make_room(builder, built->shape, built->tree.groups);
  return send(builder, next);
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
                              fs_tree_spec *spec) {
  const fs_stored_tree before = *built;
  FS_TRY(fs_reserve(&device->arena, &built->progress,
                    sizeof(fs_build_progress) + device->multiprocessors * sizeof(int32_t)));
  fs_device_builder builder = {};
  builder.device = device, builder.built = built, builder.draft = {{}, *points, *spec, {}};
  builder.progress = (fs_build_progress *)built->progress.data;
  fs_build_progress found;

  // The tree before must outlast a refusal, and the keys a stop. So whatever is sent in hope moves no array.
  const bool alike = built->key_levels >= 0 && !points->separate_targets && !before.tree.separate_targets &&
                     points->sources.count == before.tree.sources;
  if (!alike) built->key_levels = -1;
  FS_TRY(fs_survey_and_probe(&builder));
  if (alike) {
    spec->fit.state = FS_FITS; // as far as a failure from here on goes
    make_room(&builder, before.shape,
              FS_MIN(before.tree.groups + before.tree.groups / 8 + 8, fs_offset_capacity(built)));
    builder.split_cells =
        FS_MIN(builder.split_cells, int64_t(device->scratch.capacity / FS_SPLIT_CELL_BYTES / 8 * 8));
    FS_TRY(fs_start_tree(built, &device->arena, points));
    FS_TRY(send(&builder, SORT));
  }
  for (bool started = alike;; started = true) {
    FS_TRY(fs_fetch(device, &found, builder.progress));
    *spec = builder.draft.spec = found.spec;
    if (found.growth.stop == FS_REFUSED) {
      built->tree = before.tree, built->shape = before.shape;
      return FARSUM_OK;
    }
    if (!started) FS_TRY(fs_start_tree(built, &device->arena, points));
    if (found.growth.stop == FS_DEEPER_KEYS) built->key_levels = found.key_levels;
    note_levels(&builder, found);
    if (found.growth.stop == FS_GOES_ON && found.growth.counted) break;
    FS_TRY(go_on(&builder, found.growth));
  }
  note_key_levels(built, found.key_levels);
  fs_tree_shape &shape = built->shape;
  shape.p2p_entries = found.growth.entries[0], shape.m2p_entries = found.growth.entries[1];
  shape.p2l_entries = found.growth.entries[2];
  shape.leaves = found.growth.leaves, shape.largest_leaf = found.growth.largest_leaf;
  built->tasks = found.growth.tasks;
  FS_TRY(fs_store_entries(built, &device->arena));
  return fs_write_lists(&builder);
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
  return fs_wait_for(device);
}

farsum_status fs_device_upload(fs_device *device, fs_device_tree *built, const fs_host_tree *from) {
  built->tasks = -1;
  return fs_copy_tree(device, built, &device->arena, from);
}
