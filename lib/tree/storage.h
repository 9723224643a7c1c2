/* A tree's memory, on the host or the device as its arena is. Each function points the tree at its arrays. */
#ifndef FS_STORAGE_H
#define FS_STORAGE_H

#include "base/arena.h"
#include "tree/frame.h"
#include "tree/tree.h"
FS_BEGIN_C

/* Starts as all zeros. Its buffers belong to the arena that it is built with. */
typedef struct {
  fs_tree tree;
  fs_tree_shape shape;
  fs_buffer groups, cells, children, neighbours, offsets, entries, bodies;
} fs_stored_tree;

/* Starts a tree of one group around these points. */
farsum_status fs_start_tree(fs_stored_tree *stored, fs_arena *arena, const fs_points *points);

/* Positions, `source_index` and `target_rank`, for the tree's counts. Until it fills them, a builder may use
 * `bodies` as 24 bytes a point of scratch. */
farsum_status fs_store_bodies(fs_stored_tree *stored, fs_arena *arena);

/* Room for so many groups with their cells and neighbours. The first `kept` survive. */
farsum_status fs_store_groups(fs_stored_tree *stored, fs_arena *arena, int64_t groups, int32_t kept);
int32_t fs_group_capacity(const fs_stored_tree *stored);

/* The lists' offsets and `pile`, for the tree's counts. */
farsum_status fs_store_offsets(fs_stored_tree *stored, fs_arena *arena);

/* The most groups for which that, without piles, moves no array. */
int32_t fs_offset_capacity(const fs_stored_tree *stored);

/* The lists' entries, for the shape's counts. */
farsum_status fs_store_entries(fs_stored_tree *stored, fs_arena *arena);

FS_END_C
#endif
