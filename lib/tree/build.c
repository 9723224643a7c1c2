#include "tree/builder.h"

static void arrange_scratch(fs_builder *builder, fs_layout *layout) {
  const int64_t points = fs_point_count(&builder->draft.points);
  builder->keys = fs_take(layout, (size_t)points * sizeof(uint64_t));
  builder->histograms = fs_take(layout, fs_histogram_bytes(points));
}

static farsum_status reserve_scratch(fs_builder *builder, fs_buffer *scratch) {
  fs_layout layout = {NULL, 0};
  arrange_scratch(builder, &layout);
  FS_TRY(fs_reserve(builder->arena, scratch, layout.used));
  layout = (fs_layout){scratch->data, 0};
  arrange_scratch(builder, &layout);
  builder->spare_keys = builder->built->bodies.data;
  builder->draft.sorted.keys = builder->keys;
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
