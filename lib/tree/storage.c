#include "tree/storage.h"

enum {
  MAX_GROUPS = INT32_MAX / 8,
  CELL_BYTES = 8 * sizeof(fs_cell), /* of a group */
  CHILD_BYTES = 8 * sizeof(int32_t),
  NEIGHBOUR_BYTES = FS_NEIGHBOURS * sizeof(int32_t)
};

typedef void arrangement(fs_stored_tree *stored, fs_layout *layout);

static farsum_status store(fs_stored_tree *stored, fs_arena *arena, fs_buffer *buffer, arrangement *arrange) {
  fs_layout layout = {NULL, 0};
  arrange(stored, &layout);
  FS_TRY(fs_reserve(arena, buffer, layout.used));
  layout = (fs_layout){buffer->data, 0};
  arrange(stored, &layout);
  return FARSUM_OK;
}

static void arrange_bodies(fs_stored_tree *stored, fs_layout *layout) {
  fs_tree *tree = &stored->tree;
  const size_t sources = (size_t)tree->sources, targets = (size_t)tree->targets;
  for (int k = 0; k < 3; k++) {
    tree->source[k] = fs_take(layout, sources * sizeof(double));
    tree->target[k] = tree->separate_targets ? fs_take(layout, targets * sizeof(double)) : tree->source[k];
  }
  tree->source_index = fs_take(layout, sources * sizeof(int32_t));
  tree->target_rank = fs_take(layout, targets * sizeof(int32_t));
}

static void arrange_offsets(fs_stored_tree *stored, fs_layout *layout) {
  fs_tree *tree = &stored->tree;
  const size_t bytes = (8 * (size_t)tree->groups + 1) * sizeof(int64_t);
  tree->p2p.offset = fs_take(layout, bytes);
  tree->m2p.offset = fs_take(layout, bytes);
  tree->p2l.offset = fs_take(layout, bytes);
  tree->pile = fs_take(layout, (size_t)tree->piles * sizeof(int32_t));
}

static void arrange_entries(fs_stored_tree *stored, fs_layout *layout) {
  stored->tree.p2p.source = fs_take(layout, (size_t)stored->shape.p2p_entries * sizeof(int32_t));
  stored->tree.m2p.source = fs_take(layout, (size_t)stored->shape.m2p_entries * sizeof(int32_t));
  stored->tree.p2l.source = fs_take(layout, (size_t)stored->shape.p2l_entries * sizeof(int32_t));
}

farsum_status fs_store_bodies(fs_stored_tree *stored, fs_arena *arena) {
  return store(stored, arena, &stored->bodies, arrange_bodies);
}

farsum_status fs_store_offsets(fs_stored_tree *stored, fs_arena *arena) {
  return store(stored, arena, &stored->offsets, arrange_offsets);
}

int32_t fs_offset_capacity(const fs_stored_tree *stored) {
  const size_t each = stored->offsets.capacity / 3 / FS_ALIGNMENT * FS_ALIGNMENT / sizeof(int64_t);
  return each ? (int32_t)FS_MIN((each - 1) / 8, (size_t)MAX_GROUPS) : 0;
}

farsum_status fs_store_entries(fs_stored_tree *stored, fs_arena *arena) {
  return store(stored, arena, &stored->entries, arrange_entries);
}

farsum_status fs_store_groups(fs_stored_tree *stored, fs_arena *arena, int64_t groups, int32_t kept) {
  if (groups > MAX_GROUPS)
    return fs_fail(arena->error, FARSUM_ERROR_RANGE, "the tree needs more than %d cells: raise the leaf size",
                   8 * MAX_GROUPS);
  const size_t wanted = (size_t)groups, old = (size_t)kept;
  FS_TRY(fs_extend(arena, &stored->groups, wanted * sizeof(fs_group), old * sizeof(fs_group)));
  FS_TRY(fs_extend(arena, &stored->cells, wanted * CELL_BYTES, old * CELL_BYTES));
  FS_TRY(fs_extend(arena, &stored->children, wanted * CHILD_BYTES, old * CHILD_BYTES));
  FS_TRY(fs_extend(arena, &stored->neighbours, wanted * NEIGHBOUR_BYTES, old * NEIGHBOUR_BYTES));
  stored->tree.group = stored->groups.data;
  stored->tree.cell = stored->cells.data;
  stored->tree.child = stored->children.data;
  stored->tree.neighbour = stored->neighbours.data;
  return FARSUM_OK;
}

int32_t fs_group_capacity(const fs_stored_tree *stored) {
  size_t groups = MAX_GROUPS;
  groups = FS_MIN(groups, stored->groups.capacity / sizeof(fs_group));
  groups = FS_MIN(groups, stored->cells.capacity / CELL_BYTES);
  groups = FS_MIN(groups, stored->children.capacity / CHILD_BYTES);
  return (int32_t)FS_MIN(groups, stored->neighbours.capacity / NEIGHBOUR_BYTES);
}

farsum_status fs_start_tree(fs_stored_tree *stored, fs_arena *arena, const fs_points *points) {
  const fs_view *targets = points->separate_targets ? &points->targets : &points->sources;
  stored->tree = (fs_tree){.sources = (int32_t)points->sources.count,
                           .targets = (int32_t)targets->count,
                           .groups = 1,
                           .separate_targets = points->separate_targets};
  stored->shape = (fs_tree_shape){.levels = 1, .level_start = {0, 1}};
  FS_TRY(fs_store_bodies(stored, arena));
  /* A guess, which spares a first build most of its growing. */
  return fs_store_groups(stored, arena, 1 + fs_point_count(points) / 256, 0);
}
