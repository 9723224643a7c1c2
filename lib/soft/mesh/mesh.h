/* The meshes (doc/softening.md). Where softening spans many particles, it is summed from cell to cell: each
 * cell's charges are spread over evenly spaced nodes, and what one cell's nodes do at another's is a
 * convolution with the law's values, made by Fourier transforms.
 *
 *   links.h   which neighbouring groups are linked by meshes. P2P and the tasks of pass.h leave those out.
 *   nodes.h   from the sources to the nodes, and from the nodes to the targets;
 *   waves.h   the transforms, and the product with the law's;
 *   change.h  what a finer mesh changes, which tells whether it is fine enough.
 *
 * A species is all the particles of one length. Each cell of a linked group has a grid for each species. */
#ifndef FS_SOFT_MESH_H
#define FS_SOFT_MESH_H

#include "soft/task.h"

enum {
  FS_MESH_SPECIES = 4,
  FS_RUN_LENGTH = 8, /* and the most nodes along an axis that a particle touches */
  FS_NO_ROW = -1
};

/* Consecutive numbers that are worked on together: a vector on the host, and on a GPU one in each lane of a
 * team. A wide team is several of those. */
enum { FS_RUN_TEAM = FS_TEAM_OF(FS_RUN_LENGTH), FS_WIDE_TEAM = FS_TEAM_OF(32) };
#ifdef __CUDACC__
typedef double fs_run;
#else
typedef double fs_run __attribute__((vector_size(FS_RUN_LENGTH * sizeof(double)), aligned(sizeof(double))));
#endif

FS_SHARED fs_run *fs_run_at(double *first) { return (fs_run *)(first + fs_team_member(FS_RUN_TEAM)); }

FS_SHARED double fs_run_entry(const fs_run *run, int i) {
#if defined(__CUDA_ARCH__)
  return __shfl_sync(fs_team_lanes(FS_RUN_TEAM), *run, i, FS_RUN_TEAM);
#else
  return ((const double *)run)[i];
#endif
}

FS_SHARED double fs_run_total(const fs_run *run) {
  double total = 0;
#ifdef __CUDACC__
  total = *run;
  fs_team_add(FS_RUN_TEAM, &total, 1);
#else
  FS_UNROLL for (int i = 0; i < FS_RUN_LENGTH; i++) total += (*run)[i];
#endif
  return total;
}

typedef struct {
  double sources[FS_MESH_SPECIES], targets[FS_MESH_SPECIES]; /* of that species or a longer one */
  double charge, squares, strongest; /* the sum of the charges and of their squares; the largest of those */
} fs_census;

/* Work is counted in pairs. */
typedef struct {
  int32_t number, first_group, groups;
  double side;   /* of its cells */
  bool touching; /* its cells are leaves within the law's smooth core, so meshes also take those that touch */
  int span[FS_MESH_SPECIES];          /* the law is nothing to cells this many apart along an axis */
  double most_terms[FS_MESH_SPECIES]; /* that a task spends on one cell, for each of its targets */
  double least_work;                  /* that deserves a link */

  int32_t rows;                   /* its linked groups */
  double links, particles, pairs; /* of those */
} fs_mesh_level;

/* A cell's nodes. Rows along z are padded to `pitch`. A row of waves is that many real parts and as many
 * imaginary ones: along z only half of the waves are kept. */
typedef struct {
  int nodes, waves, pitch; /* along an axis */
  int stencil;             /* the nodes that a particle touches */
  double spacing;          /* in sides */
  int32_t portion;         /* the most sources that one team spreads */
} fs_nodes;

/* One axis of a Fourier transform: `in` is [outer][from][inner], and `out` is [outer][to][inner]. */
typedef struct {
  double *in, *out, *matrix;
  int from, to, inner;
  double sign; /* of the exponent */
} fs_axis_transform;

/* What the meshes give a target. */
typedef struct {
  fs_result_double latest; /* is being gathered */
  fs_result_double kept;   /* from the meshes before */
  double change[2];        /* that those made, squared: of the potential and the gradient */
} fs_mesh_result;

/* Of the latest meshes' results: the first are only for comparison, and later ones replace those added. */
typedef enum { FS_TO_COMPARE, FS_TO_ADD, FS_TO_REPLACE } fs_mesh_use;

/* The job of all steps. Its arrays are in the back end's memory. */
typedef struct {
  fs_soft soft;
  int species;
  double square[FS_MESH_SPECIES]; /* ascending */
  fs_census *census;              /* [cell] */
  bool *linked;                   /* as the tree's `neighbour` */
  int32_t *row;                   /* [group]: its number among its level's linked ones, or FS_NO_ROW */
  int32_t *group;                 /* [first_group + row] */
  int32_t *claimed;               /* the count of those */
  fs_list unlinked;               /* what is left of the P2P list */
  fs_mesh_result *result;         /* [target] */
  fs_mesh_use use;

  fs_mesh_level level;
  fs_nodes grid;
  double *basis;          /* [power][node]: Lagrange's polynomials, around the middle of a stencil */
  double *turn;           /* [wave][node][2]: cosines and sines */
  double *to_z, *from_z;  /* the real matrices of the transforms along z */
  double *law;            /* [species][offset][wave][wave][2 pitch] */
  double *input, *output; /* grids or their waves */
  fs_axis_transform transform;
} fs_mesh;

FS_SHARED int fs_species_of(const fs_mesh *mesh, double square) {
  int species = 0;
  for (int i = 0; i + 1 < mesh->species; i++) species += square > mesh->square[i];
  return species;
}

FS_SHARED int64_t fs_grid_size(const fs_nodes *grid) {
  return (int64_t)grid->nodes * grid->nodes * grid->pitch;
}

FS_SHARED int64_t fs_spectrum_size(const fs_nodes *grid) {
  return (int64_t)grid->waves * grid->waves * 2 * grid->pitch;
}

/* The cell that has the grids of a slot. */
FS_SHARED int32_t fs_cell_of_slot(const fs_mesh *mesh, int64_t slot) {
  return 8 * mesh->group[mesh->level.first_group + slot / 8] + (int32_t)(slot % 8);
}

/* The group that one is linked to in a direction, or 0. */
FS_SHARED int32_t fs_linked_group(const fs_mesh *mesh, int32_t group, int direction) {
  return mesh->linked[(int64_t)group * FS_NEIGHBOURS + direction]
             ? fs_neighbour_group(&mesh->soft.arrays.tree, group, direction)
             : 0;
}

/* Whether linked cells at an offset act through their meshes. */
FS_SHARED bool fs_meshes_offset(const fs_mesh *mesh, fs_offset offset) {
  return fs_offset_is_far(offset) || mesh->level.touching;
}

#endif
