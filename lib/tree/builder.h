/* The phases of the host builder, in the order in which they run. */
#ifndef FS_BUILDER_H
#define FS_BUILDER_H

#include "base/chunks.h"
#include "tree/build.h"
#include "tree/cells.h"

enum { FS_PREFETCH_DISTANCE = 16 }; /* places */

typedef struct {
  uint64_t *key;
  int32_t *point;
} fs_keyed_points;

typedef struct {
  fs_draft draft; /* its tree is a copy of the stored one */
  fs_host_tree *built;
  fs_arena *arena;
  int threads;
  fs_keyed_points sorted, spare; /* [place] */
  int32_t *histograms;
} fs_builder;

size_t fs_histogram_bytes(int64_t points);

/* Gives the points of a level's crowded cells keys for the levels below, and sorts them. */
void fs_sort_level(fs_builder *builder, int level);

/* Makes the groups, the draft cells and the neighbours, and counts the piles. */
farsum_status fs_grow_levels(fs_builder *builder);

/* Copies the points in, parts sources from targets, and lists the piles. */
void fs_settle_points(fs_builder *builder);

/* Makes the lists and completes the shape. */
farsum_status fs_make_lists(fs_builder *builder);

/* Unless it is inlined first, GCC drops a call to this as having no effect. */
__attribute__((always_inline)) static inline void fs_prefetch_point(const fs_points *points, int64_t point) {
  const bool source = point < points->sources.count;
  const fs_view *view = source ? &points->sources : &points->targets;
  const int64_t offset = (source ? point : point - points->sources.count) * view->stride;
  __builtin_prefetch(view->component[0] + offset);
  __builtin_prefetch(view->component[1] + offset);
  __builtin_prefetch(view->component[2] + offset);
}

#endif
