/* The CPU back end's way in: passes over the caller's values. */
#ifndef FS_CPU_TRANSFER_H
#define FS_CPU_TRANSFER_H

#include "sum/backend.h"

fs_value_range fs_cpu_inspect(const fs_view *values, int threads);

/* The first that is not in [0, limit), or FS_NO_INDEX. */
int64_t fs_cpu_first_bad_index(const fs_view *indices, int64_t limit);

/* One component of the caller's values, times `scale`. If the view is null or absent, all are `common`. */
typedef struct {
  const fs_view *view;
  int component;
  double common, scale;
} fs_column;

/* A pile's first source gets the sum of all, and the others zero. */
void fs_cpu_sort_sources(const fs_tree *tree, fs_column values, double *sorted, int threads);

/* The tree has no piles. */
void fs_cpu_sort_targets(const fs_tree *tree, fs_column values, double *sorted, int threads);

#endif
