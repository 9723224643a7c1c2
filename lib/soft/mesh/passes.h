/* The meshes' work that a back end compiles for its vectors or its teams, and shares out finely: each pass
 * with the lanes that do one item on a GPU. */
#ifndef FS_SOFT_MESH_PASSES_H
#define FS_SOFT_MESH_PASSES_H

#include "soft/mesh/links.h"
#include "soft/mesh/pairs.h"
#include "soft/mesh/series.h"
#include "soft/mesh/waves.h"

#define FS_MESH_PASSES(PASS)                                                                                 \
  PASS(fs_count_chunk, FS_WIDE_TEAM)                                                                         \
  PASS(fs_count_group, FS_WIDE_TEAM)                                                                         \
  PASS(fs_weigh_group, FS_WIDE_TEAM)                                                                         \
  PASS(fs_merge_portions, FS_BLOCK_TEAM)                                                                     \
  PASS(fs_shift_up, FS_RUN_TEAM)                                                                             \
  PASS(fs_clear_locals, FS_BLOCK_TEAM)                                                                       \
  PASS(fs_tabulate_law, FS_BLOCK_TEAM)                                                                       \
  PASS(fs_shift_down, FS_RUN_TEAM)                                                                           \
  PASS(fs_telescope_locals, FS_BLOCK_TEAM)                                                                   \
  PASS(fs_replace_mesh_result, FS_WIDE_TEAM)

/* The others are a back end's own. The first is fs_spread_tile. Four make the transforms of waves.h. The
 * gathering gives the locals to fs_take_mesh_field, at those that are wanted among so many targets. The last
 * sets an entry of `of_part`. */
#define FS_OWN_MESH_PASSES(PASS)                                                                             \
  PASS(fs_spread_portion, 0)                                                                                 \
  PASS(fs_to_planes, 0)                                                                                      \
  PASS(fs_to_waves, 0)                                                                                       \
  PASS(fs_from_waves, 0)                                                                                     \
  PASS(fs_from_planes, 0)                                                                                    \
  PASS(fs_gather_locals, 0)                                                                                  \
  PASS(fs_sum_linked_pairs, 0)

enum { FS_TARGETS_GATHERED = 128 };

#define FS_NUMBER_PASS(pass, lanes) pass##_pass,
typedef enum {
  fs_multiply_waves_pass, /* sets the potentials of an fs_product_line */
  FS_MESH_PASSES(FS_NUMBER_PASS) FS_OWN_MESH_PASSES(FS_NUMBER_PASS)
} fs_mesh_pass_number;

typedef struct fs_mesh_pass {
  const fs_mesh *mesh;
  fs_mesh_pass_number number;
  int64_t items;
  char *scratch; /* the back end's */
} fs_mesh_pass;

#endif
