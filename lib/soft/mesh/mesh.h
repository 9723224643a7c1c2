/* The meshes (doc/softening.md). Where softening spans many particles, it is summed from cell to cell by a
 * fast multipole method that needs only the law's values (Fong and Darve 2009, J. Comput. Phys. 228, 8712). A
 * cell's charges and its potential are Chebyshev series. Between cells they become values at evenly spaced
 * nodes, and what one cell's nodes do at another's is a convolution.
 *
 *   links.h   which groups are linked. P2P and the tasks of pass.h leave out the pairs of linked neighbours.
 *   spread.h  from the sources to the series;
 *   series.h  up and down the tree, and on to the targets;
 *   waves.h   the transforms and the law's. A back end supplies their product;
 *   change.h  what a finer mesh changes, which tells whether it is fine enough;
 *   pairs.h   the same sum pair by pair, for the targets at which it is not.
 *
 * A species is the particles of one length. A pair takes the longer of two, so its term is a telescoping sum:
 * each species adds its law less that of the next, among all the particles that are no longer than itself.
 * So the sum can be made in turns, each of some species and with its own nodes (sizes.h). A level has only
 * the species from the first that matters at its distances to that of its longest particle, whose law is
 * whole. */
#ifndef FS_SOFT_MESH_H
#define FS_SOFT_MESH_H

#include "control/dominant/heavy.h"
#include "soft/task.h"

enum {
  FS_MESH_SPECIES = 64, /* in one turn */
  FS_MESH_NODES = 96,   /* along an axis, and so the most terms of a series */
  FS_MESH_LEVELS = 18,  /* with more, a job is over the 4096 bytes that CUDA 12.0 lets a kernel take */
  FS_MOST_PIECES = 16,
  FS_NO_ROW = -1
};

/* The eight cells of a group are worked on together, and their numbers lie side by side: eight of a real, and
 * sixteen of a complex one. A run is some of the eight: a vector on the host, and on a GPU one in each lane
 * of a team. The other teams are several of those. */
enum {
  FS_REAL = 8,
  FS_COMPLEX = 16,
  FS_RUN_TEAM = FS_TEAM_OF(8),
  FS_WIDE_TEAM = FS_TEAM_OF(32),
  FS_BLOCK_TEAM = FS_TEAM_OF(128)
};
#if defined(__CUDACC__) || !defined(FS_VECTOR_BYTES)
enum { FS_RUN_WIDTH = 1 };
typedef double fs_run;
#define FS_NO_RUN 0
#else
enum { FS_RUN_WIDTH = FS_VECTOR_BYTES / sizeof(double) };
typedef double fs_run __attribute__((vector_size(FS_VECTOR_BYTES), aligned(sizeof(double)), may_alias));
#define FS_NO_RUN                                                                                            \
  { 0 }
#endif
enum { FS_RUN_STRIDE = FS_RUN_WIDTH * FS_RUN_TEAM };

FS_SHARED fs_run *fs_run_at(double *first) { return (fs_run *)first; }
FS_SHARED double fs_run_lane(const fs_run *run, int lane) { return ((const double *)run)[lane]; }

/* Of some sources, or of the targets that are wanted. */
typedef struct {
  double count, cubes, longest;      /* the sum of the cubed lengths, and the longest of them */
  double charge, squares, strongest; /* the sum of the charges and of their squares; the largest of those */
  double place;                      /* of that source */
} fs_census;

typedef struct {
  double square, neighbours; /* the latter is that of another source nearby */
  double spanned;            /* about so many sources are within the law's width */
  double pull;               /* of half of those, beside that of the rest if all have one sign */
} fs_sampled_length;

/* [row][species][term][term][term] reals. */
typedef struct {
  double *at;
  int terms;
} fs_series;

typedef struct {
  double side; /* of its cells */
  fs_series moments, locals;
  int32_t first_group;
  int32_t first_row, rows; /* a row is a linked group */
  int nodes;
  double longest; /* of the lengths in its rows */
  /* Its part of the turn's. Shorter particles count as of the first. `squares` is as in fs_mesh. */
  int first_species, species, squares;
  bool idle;     /* in this turn it only passes series on */
  bool touching; /* its cells are leaves within the law's smooth core, so meshes also take those that touch */
  /* In pairs: what its laws cost, a row and each of its particles, and the most that a task spends on a
   * group. */
  float law_cost, row_cost, particle_cost, most_pairs;
} fs_mesh_level;

/* What the groups of a level that ask to be linked come to. Whole numbers add up alike in any order. */
typedef struct {
  uint64_t gain;             /* the work that they would spare */
  double longest;            /* as in fs_mesh_level */
  int32_t overwhelmed, rows; /* the former are refused */
} fs_level_account;

/* The convolution of one level and species, or some of its slices. A slice is the waves with one component
 * along x, where only half of them are kept. */
typedef struct {
  int level, species, first_slice, slices;
  double *charges, *potentials; /* [slice][wave][wave][row] complex */
  double *values;               /* of the law: [FS_LAW_ROWS][wave][wave][wave] reals */
  double *law, *law_room;       /* its waves, as those of the charges */
} fs_piece;

/* Of the latest meshes' results: the first are only kept, and later ones replace those added. */
typedef enum { FS_TO_KEEP, FS_TO_ADD, FS_TO_REPLACE } fs_mesh_use;

/* The parts of the sum that are checked and refined each by itself: all of it, or else that of a few species
 * and what many more change (sizes.h). */
enum { FS_FINE_STRATUM, FS_COARSE_STRATUM, FS_STRATA };

/* [target] */
typedef struct {
  fs_result_double *results;
  fs_hessian *hessians; /* null without a Hessian */
} fs_fields;

/* The job of all steps. Its arrays are in the back end's memory. */
typedef struct {
  fs_soft soft;
  int species, squares;               /* the latter has one more, if a later turn goes on from there */
  double square[FS_MESH_SPECIES + 1]; /* ascending; a particle between two belongs in part to each */
  bool has_all_lengths;               /* so there is no such particle */
  bool first_turn, last_turn;
  double sign;          /* of this turn in the sum */
  int coarsest, levels; /* the tree's number for the first of these, and their count */
  fs_mesh_level level[FS_MESH_LEVELS];

  fs_sampled_length *sample;
  fs_census *of_chunk[2];     /* of sources, and of targets */
  fs_census *of_group[2];     /* likewise */
  double caution;             /* links must spare so many times their cost */
  bool *asks, *linked;        /* [group] */
  int32_t *row;               /* [group]: its number among its level's rows, or FS_NO_ROW */
  int32_t *group;             /* [first_group + row] */
  double *pairs_each;         /* [group]: that a target has on its level */
  fs_level_account *account;  /* [level] */
  fs_candidate *overwhelming; /* the strongest source of each group that is overwhelmed */
  int32_t rows, *neighbour;   /* of all levels, and their [direction][row] in the level's numbering */
  fs_list unlinked;           /* what is left of the P2P list */

  double *tables;         /* tables.h */
  int most_terms;         /* of any moments */
  int64_t portion_room;   /* for those of any cell */
  double *later_portions; /* [portion] */
  int shifted;            /* the level that gives to the one above, or takes from it */
  int pieces;
  fs_piece piece[FS_MOST_PIECES];

  fs_mesh_use use;
  int strata, stratum;               /* the latter is being summed, or is the first that is judged */
  fs_fields so_far, kept[FS_STRATA]; /* what the turns before this one gave, and the latest whole meshes */
  fs_squares *change[FS_STRATA];     /* [target]: of those from the ones before, squared */

  double most_change; /* relative and squared: a target with more gets its pairs */
  bool *by_pairs;     /* [target]: it got them in a sum on this tree; unset unless `any_by_pairs` */
  bool any_by_pairs;
  int32_t *listed, *listing; /* the targets that get them now, and their count */
  int parts;                 /* of each one's pairs */
  fs_field *of_part;         /* [listed][part] */
} fs_mesh;

/* A particle's species, which may be the one after the turn's, and the share of it that is left to the next.
 */
typedef struct {
  int species;
  double beyond;
} fs_membership;

FS_SHARED fs_membership fs_membership_among(const double squares[], int count, double square) {
  fs_membership own = {0, 0};
  for (int left = count, half; (half = left / 2) > 0; left -= half)
    own.species += squares[own.species + half] <= square ? half : 0;
  const double *around = &squares[own.species];
  if (square > around[0] && own.species + 1 < count)
    own.beyond = (square - around[0]) / (around[1] - around[0]);
  return own;
}

/* Here and in all that follows, species count from the level's first. */
FS_SHARED const double *fs_squares_on(const fs_mesh *mesh, const fs_mesh_level *level) {
  return mesh->square + level->first_species;
}

FS_SHARED fs_membership fs_membership_of(const fs_mesh *mesh, const fs_mesh_level *level, double square) {
  return fs_membership_among(fs_squares_on(mesh, level), level->squares, square);
}

/* The one that stands for a species of another level. */
FS_SHARED int fs_species_like(const fs_mesh_level *level, const fs_mesh_level *other, int species) {
  return FS_MIN(FS_MAX(other->first_species + species - level->first_species, 0), level->species - 1);
}

FS_SHARED double fs_share_in_species(fs_membership own, int species) {
  return species == own.species ? 1 - own.beyond : (species == own.species + 1 ? own.beyond : 0);
}

/* Null if the group's is not among the job's. */
FS_SHARED const fs_mesh_level *fs_level_of(const fs_mesh *mesh, int32_t group) {
  const int level = mesh->soft.arrays.tree.group[group].level - mesh->coarsest;
  return level >= 0 && level < mesh->levels ? &mesh->level[level] : NULL;
}

/* `row` counts those of all levels. */
FS_SHARED const fs_mesh_level *fs_level_of_row(const fs_mesh *mesh, int32_t row) {
  const fs_mesh_level *level = mesh->level;
  while (row >= level->first_row + level->rows) level++;
  return level;
}

FS_SHARED int32_t fs_group_of_row(const fs_mesh *mesh, int32_t row) {
  const fs_mesh_level *level = fs_level_of_row(mesh, row);
  return mesh->group[level->first_group + row - level->first_row];
}

/* Of the levels that have rows. */
static inline int fs_most_nodes(const fs_mesh *mesh) {
  int most = 0;
  for (int i = 0; i < mesh->levels; i++)
    most = mesh->level[i].rows ? FS_MAX(most, mesh->level[i].nodes) : most;
  return most;
}

/* The group that one is linked to in a direction, or 0. */
FS_SHARED int32_t fs_linked_group(const fs_mesh *mesh, int32_t group, int direction) {
  const int32_t other = fs_neighbour_group(&mesh->soft.arrays.tree, group, direction);
  return mesh->linked[group] && mesh->linked[other] ? other : 0;
}

FS_SHARED int64_t fs_cube(int along) { return (int64_t)along * along * along; }

/* The moments or the locals. */
FS_SHARED fs_series fs_series_of_row(const fs_mesh_level *level, bool moments, int32_t row, int species) {
  fs_series own = moments ? level->moments : level->locals;
  own.at += ((int64_t)row * level->species + species) * fs_cube(own.terms) * FS_REAL;
  return own;
}

/* For a cell in a linked group. */
FS_SHARED fs_series fs_series_of_cell(const fs_mesh *mesh, bool moments, int32_t cell, int species) {
  fs_series own = fs_series_of_row(fs_level_of(mesh, cell >> 3), moments, mesh->row[cell >> 3], species);
  own.at += cell % 8;
  return own;
}

#endif
