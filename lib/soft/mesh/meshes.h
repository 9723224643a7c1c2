/* The host's part of the meshes (mesh.h): whether they pay, and how fine they are. */
#ifndef FS_SOFT_MESHES_H
#define FS_SOFT_MESHES_H

#include "soft/mesh/knots.h"
#include "soft/mesh/passes.h"

/* Refinement 1 is meant to be just enough, and each at least halves the error. */
typedef struct {
  int of[FS_STRATA];
} fs_refinement;

enum { FS_LEFT_OUT = -1 }; /* for a stratum's */

static inline fs_refinement fs_stratum_alone(int stratum, int refinement) {
  fs_refinement alone = {{FS_LEFT_OUT, FS_LEFT_OUT}};
  alone.of[stratum] = refinement;
  return alone;
}

/* One for each back end. It starts as all zeros, and must not move. */
typedef struct fs_meshes {
  fs_mesh job; /* has no rows if nothing is linked */
  fs_knots knots;
  double few_species, many_species; /* as in sizes.h */
  bool mixed_signs;
  double tolerance;   /* for which the links were weighed; a round may check the meshes against a finer one */
  fs_list whole_p2p;  /* the tree's own, while it has the job's in its place */
  double pairs;       /* that they have cost this sum */
  fs_refinement kept; /* whose results may serve the next round too; zeros if there is none */

  /* What a frozen plan repeats of the sums on one tree. */
  int64_t tree;
  fs_refinement refinement;
  bool any_by_pairs; /* as in the job */
  bool refused;      /* a group could not be linked, for a source that had to stay in it */

  int tabulated_law;
  bool has_table[FS_MESH_NODES + 1]; /* the shifts, and then the matrices for each count of nodes */
  int terms_of_shifts;
  double stray_of_shifts;

  fs_buffer links, neighbours, unlinked, so_far, results[FS_STRATA], changes[FS_STRATA], by_pairs, tables,
      series, waves; /* in the back end's arena */
  fs_buffer on_host;
} fs_meshes;

/* That of the first meshes whose results count. */
static inline fs_refinement fs_first_refinement(const fs_meshes *meshes) {
  fs_refinement first = {{1, 1}};
  for (int i = 0; meshes->job.soft.linear && i < FS_STRATA; i++)
    first.of[i] = FS_MAX(meshes->refinement.of[i], 1);
  return first;
}

/* Between the knots, for a relative error. */
double fs_species_wanted(const fs_meshes *meshes, double error);

/* Sets the links, if any pay, and takes their pairs out of the P2P list. A source that would overwhelm a
 * linked group is withdrawn. `soft` is the meshes' own. */
farsum_status fs_link_groups(fs_engine *engine, const fs_request *request, fs_soft soft);

/* For all targets. */
farsum_status fs_reserve_fields(fs_engine *engine, fs_buffer *room, fs_fields *fields);

/* Makes the moments for a refinement and all coarser ones, if the same can serve them. */
farsum_status fs_share_moments(fs_engine *engine, int refinement, bool *has_moments);

/* Sums a stratum on the meshes of a refinement. */
farsum_status fs_convolve(fs_engine *engine, int stratum, int refinement, fs_mesh_use use, bool has_moments);

/* Adds the linked pairs to the results. */
farsum_status fs_add_meshes(fs_engine *engine, fs_soft soft);

/* Once the results are complete: refines what fs_add_meshes gave until it is within the tolerance. */
farsum_status fs_refine_meshes(fs_engine *engine);

#define FS_RUN_PASS(engine, pass, items)                                                                     \
  FS_RUN_KERNEL(engine, fs_run_mesh_pass, (&(fs_mesh_pass){&(engine)->meshes->job, pass##_pass, items, NULL}))

#endif
