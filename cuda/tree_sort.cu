// Keys and their sorting.
#include "tree_builder.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

namespace {

// `call` is a CUB algorithm, which says how much memory it needs when it is given none.
template <class Call> farsum_status run_cub(fs_device_builder *builder, Call call) {
  fs_device *device = builder->device;
  fs_buffer *temporary = &builder->built->temporary;
  size_t bytes = 0;
  FS_CUDA(device, call(nullptr, bytes));
  // Enough for either width of key, so that a step which changes it allocates nothing.
  const size_t usual = 65536 + fs_point_count(&builder->draft.points) / 2;
  FS_TRY(fs_reserve(&device->arena, temporary, FS_MAX(bytes, usual)));
  FS_CUDA(device, call(temporary->data, bytes));
  return FARSUM_OK;
}

template <class Key>
farsum_status sort_pairs(fs_device_builder *builder, cub::DoubleBuffer<Key> &keys,
                         cub::DoubleBuffer<int32_t> &points, int32_t count, int bits) {
  return run_cub(builder, [&](void *temporary, size_t &bytes) {
    return cub::DeviceRadixSort::SortPairs(temporary, bytes, keys, points, count, 0, bits,
                                           builder->device->stream);
  });
}

// They may have fewer bits than are sorted, which leaves the same order.
template <class Key>
__global__ void make_root_keys(fs_points points, const fs_build_progress *__restrict__ progress, Key *keys,
                               int32_t *numbers) {
  const int64_t point = fs_thread_item();
  if (point >= fs_point_count(&points) || progress->has_stopped()) return;
  keys[point] = (Key)fs_key(&progress->grid, fs_framed_point(&points, &progress->spec.frame, point));
  numbers[point] = (int32_t)point;
}

template <class Key> farsum_status sort_root_by(fs_device_builder *builder, int levels) {
  fs_draft &draft = builder->draft;
  const int32_t count = (int32_t)fs_point_count(&draft.points);
  cub::DoubleBuffer<Key> keys((Key *)builder->keys[0], (Key *)builder->keys[1]);
  cub::DoubleBuffer<int32_t> points(builder->points, builder->spare_points);
  FS_TRY(fs_launch_each(builder->device, count, make_root_keys<Key>, draft.points, builder->progress,
                        keys.Current(), points.Current()));
  if (levels) FS_TRY(sort_pairs(builder, keys, points, count, 3 * levels));
  builder->points = points.Current();
  builder->spare_points = points.Alternate();
  draft.sorted = {keys.Current(), builder->points, -1, sizeof(Key) == sizeof(uint32_t)};
  return FARSUM_OK;
}

// The points of a level's crowded cells, packed end to end. A key starts with its cell's number in the level.
struct crowds {
  int32_t first_cell, cells, points;
  int levels;
  int64_t *start; // [cell in the level]
};

__global__ void count_crowds(fs_draft draft, crowds packed) {
  const int64_t i = fs_thread_item();
  if (i >= packed.cells) return;
  const int32_t cell = packed.first_cell + (int32_t)i;
  packed.start[i] = fs_is_crowded(&draft, cell) ? draft.tree.cell[cell].sources : 0;
}

__device__ int64_t unpacked_place(const fs_draft &draft, const crowds &packed, int32_t crowd, int64_t i) {
  return draft.tree.cell[packed.first_cell + crowd].first_source + i - packed.start[crowd];
}

__global__ void pack_crowds(fs_draft draft, crowds packed, uint64_t *keys, int32_t *points) {
  const int64_t i = fs_thread_item();
  if (i >= packed.points) return;
  const int32_t crowd = fs_last_starting_by(0, packed.cells, i, [&](int32_t c) { return packed.start[c]; });
  const int32_t point = fs_point_at(&draft.sorted, unpacked_place(draft, packed, crowd, i));
  const fs_grid grid = fs_cell_grid(&draft.tree, packed.first_cell + crowd, packed.levels);
  keys[i] = (uint64_t)crowd << 3 * packed.levels |
            fs_key(&grid, fs_framed_point(&draft.points, &draft.spec.frame, point));
  points[i] = point;
}

__global__ void unpack_crowds(fs_draft draft, crowds packed, const uint64_t *packed_keys,
                              const int32_t *packed_points, uint64_t *keys, int32_t *points) {
  const int64_t i = fs_thread_item();
  if (i >= packed.points) return;
  const int64_t place = unpacked_place(draft, packed, (int32_t)(packed_keys[i] >> 3 * packed.levels), i);
  keys[place] = packed_keys[i];
  points[place] = packed_points[i];
}

} // namespace

farsum_status fs_scan(fs_device_builder *builder, int64_t *numbers, int64_t count) {
  return run_cub(builder, [&](void *temporary, size_t &bytes) {
    return cub::DeviceScan::ExclusiveSum(temporary, bytes, numbers, numbers, count, builder->device->stream);
  });
}

farsum_status fs_sort_root(fs_device_builder *builder) {
  const int levels = builder->built->key_levels;
  return 3 * levels <= 32 ? sort_root_by<uint32_t>(builder, levels) : sort_root_by<uint64_t>(builder, levels);
}

// The old keys are spent, and the lists' offsets and the bodies are not yet in use: all three serve as
// scratch.
farsum_status fs_sort_crowded(fs_device_builder *builder, int level, int32_t crowded_points) {
  fs_device *device = builder->device;
  fs_device_tree *built = builder->built;
  fs_draft &draft = builder->draft;
  const int32_t *start = built->shape.level_start + level;
  const int32_t cells = 8 * (start[1] - start[0]);
  int cell_bits = 3;
  while ((cells - 1) >> cell_bits) cell_bits++;
  FS_TRY(fs_reserve(&device->arena, &built->offsets, cells * sizeof(int64_t)));
  const crowds packed = {8 * start[0], cells, crowded_points, (64 - cell_bits) / 3,
                         (int64_t *)built->offsets.data};
  FS_TRY(fs_launch_each(device, cells, count_crowds, draft, packed));
  FS_TRY(fs_scan(builder, packed.start, cells));

  cub::DoubleBuffer<uint64_t> keys(builder->keys[0], builder->keys[1]);
  cub::DoubleBuffer<int32_t> points(builder->spare_points, (int32_t *)built->bodies.data);
  FS_TRY(fs_launch_each(device, packed.points, pack_crowds, draft, packed, keys.Current(), points.Current()));
  FS_TRY(sort_pairs(builder, keys, points, packed.points, cell_bits + 3 * packed.levels));
  FS_TRY(fs_launch_each(device, packed.points, unpack_crowds, draft, packed, keys.Current(), points.Current(),
                        keys.Alternate(), builder->points));
  draft.sorted = {keys.Alternate(), builder->points, level + packed.levels, false};
  return FARSUM_OK;
}
