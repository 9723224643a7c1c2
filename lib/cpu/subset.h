/* The targets that a sum's rows take (tree/subset.h), found on host threads. */
#ifndef FS_CPU_SUBSET_H
#define FS_CPU_SUBSET_H

#include "sum/backend.h"

/* Starts as all zeros. */
typedef struct {
  fs_tree tree; /* with masked cells */
  fs_rows rows;
  /* Ascending, and followed by the number of targets; null if the rows are all the targets. Never empty,
   * since its chunks also clear the results between them: without rows, that number is its one entry. */
  int32_t *taken;
  int32_t taken_count, in_taken_leaves;
  fs_buffer buffer;
} fs_cpu_subset;

/* Takes all the targets if `active` is null, and also where it fails. */
farsum_status fs_cpu_take_targets(fs_cpu_subset *subset, const fs_tree *built, const fs_view *active,
                                  fs_arena *arena, int threads);

#endif
