/* The host's part of the meshes (mesh.h): whether they pay, and how fine they are. */
#ifndef FS_SOFT_MESHES_H
#define FS_SOFT_MESHES_H

#include "soft/mesh/passes.h"
#include "sum/engine.h"

enum { FS_MOST_KNOTS = 9 };

/* The squares from which the species are made. */
typedef struct {
  int count;
  double square[FS_MOST_KNOTS]; /* ascending */
} fs_knots;

/* One for each back end. It starts as all zeros, and must not move. */
typedef struct fs_meshes {
  fs_mesh job; /* has no rows if nothing is linked */
  fs_knots knots;
  bool mixed_signs;
  double tolerance;  /* for which the links were weighed; a round may check the meshes against a finer one */
  fs_list whole_p2p; /* the tree's own, while it has the job's in its place */
  double linked_pairs;
  double pairs; /* that they have cost this sum */
  int kept;     /* the refinement whose results may serve the next round too; 0 if there is none */

  /* What a frozen plan repeats of the sums on one tree. */
  int64_t tree;
  int refinement;
  bool needs_pairs; /* meshes would not do for one of them */

  int tabulated_law;
  uint64_t tabulated; /* a bit for each count of nodes that has its matrices, and bit 0 for the shifts */

  fs_buffer links, neighbours, unlinked, results, tables, series, waves; /* in the back end's arena */
  fs_buffer on_host;
} fs_meshes;

/* That of the first meshes whose results count. */
static inline int fs_first_refinement(const fs_meshes *meshes) {
  return meshes->job.soft.linear ? FS_MAX(meshes->refinement, 1) : 1;
}

/* Sets the links, if any pay, and takes their pairs out of the P2P list. `soft` is the meshes' own. */
farsum_status fs_link_groups(fs_engine *engine, const fs_request *request, fs_soft soft);

/* Adds the linked pairs to the results. */
farsum_status fs_add_meshes(fs_engine *engine, fs_soft soft);

/* Once the results are complete: refines what fs_add_meshes gave until it is within the tolerance. */
farsum_status fs_refine_meshes(fs_engine *engine);

#define FS_RUN_PASS(engine, pass, items)                                                                     \
  FS_RUN_KERNEL(engine, fs_run_mesh_pass, (&(fs_mesh_pass){&(engine)->meshes->job, pass##_pass, items}))

#endif
