/* The meshes' work that a back end compiles for its vectors or its teams, and shares out finely: each pass
 * with the lanes that do one item on a GPU. */
#ifndef FS_SOFT_MESH_PASSES_H
#define FS_SOFT_MESH_PASSES_H

#include "soft/mesh/change.h"
#include "soft/mesh/links.h"
#include "soft/mesh/nodes.h"
#include "soft/mesh/waves.h"

#define FS_MESH_PASSES(PASS)                                                                                 \
  PASS(fs_take_census, FS_WIDE_TEAM)                                                                         \
  PASS(fs_tabulate_law, 1)                                                                                   \
  PASS(fs_spread_portion, FS_WIDE_TEAM)                                                                      \
  PASS(fs_merge_portions, FS_RUN_TEAM)                                                                       \
  PASS(fs_transform_rows, FS_RUN_TEAM)                                                                       \
  PASS(fs_transform_across, FS_RUN_TEAM)                                                                     \
  PASS(fs_multiply_waves, FS_RUN_TEAM)                                                                       \
  PASS(fs_gather_portion, FS_RUN_TEAM)                                                                       \
  PASS(fs_replace_mesh_result, FS_WIDE_TEAM)

#define FS_NUMBER_PASS(pass, lanes) pass##_pass,
typedef enum { FS_MESH_PASSES(FS_NUMBER_PASS) } fs_mesh_pass_number;

typedef struct fs_mesh_pass {
  const fs_mesh *mesh;
  fs_mesh_pass_number number;
  int64_t items;
} fs_mesh_pass;

#endif
