#include "tree/builder.h"

static void arrange_scratch(fs_builder *builder, fs_layout *layout) {
  const int64_t points = fs_point_count(&builder->draft.points);
  builder->sorted.key = fs_take(layout, (size_t)points * sizeof(uint64_t));
  builder->sorted.point = fs_take(layout, (size_t)points * sizeof(int32_t));
  builder->histograms = fs_take(layout, fs_histogram_bytes(points));
}

static farsum_status reserve_scratch(fs_builder *builder, fs_buffer *scratch) {
  fs_layout layout = {NULL, 0};
  arrange_scratch(builder, &layout);
  FS_TRY(fs_reserve(builder->arena, scratch, layout.used));
  layout = (fs_layout){scratch->data, 0};
  arrange_scratch(builder, &layout);
  uint64_t *bodies = builder->built->bodies.data;
  builder->spare = (fs_keyed_points){bodies, (int32_t *)(bodies + fs_point_count(&builder->draft.points))};
  builder->draft.sorted = (fs_sorted){.keys = builder->sorted.key, .point = builder->sorted.point};
  return FARSUM_OK;
}

farsum_status fs_build_tree(fs_host_tree *built, const fs_points *points, const fs_tree_spec *spec,
                            fs_arena *arena, fs_buffer *scratch, int threads) {
  FS_TRY(fs_start_tree(built, arena, points));
  fs_builder builder = {.draft = {.tree = built->tree, .points = *points, .spec = *spec},
                        .built = built,
                        .arena = arena,
                        .threads = threads};
  FS_TRY(reserve_scratch(&builder, scratch));
  FS_TRY(fs_grow_levels(&builder));
  FS_TRY(fs_store_offsets(built, arena));
  builder.draft.tree = built->tree;
  fs_settle_points(&builder);
  return fs_make_lists(&builder);
}
