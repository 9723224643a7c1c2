/* A sum over the pairs within a cut-off, of Lennard-Jones terms or of the fast part of 1 / r. Its members are
 * the atoms that have such terms. Steps sort them into bins (grid.h), a back end's kernel sums all pairs but
 * the listed ones (pass.h), and a last step adds those in double. */
#ifndef FS_MOLECULES_PAIRS_H
#define FS_MOLECULES_PAIRS_H

#include "farsum_molecules.h"
#include "molecules/grid.h"
#include "sum/column_steps.h"

/* How a pair's coefficients follow from its members' parameters. The first two are farsum_combination's. */
typedef enum {
  FS_ADDING_SIGMAS,      /* sigma / 2, and 2 sqrt(epsilon) */
  FS_MULTIPLYING_SIGMAS, /* sqrt(sigma), likewise */
  FS_BY_TYPES,
  FS_OF_FAST_CHARGES
} fs_pair_rule;

enum { FS_REPULSION, FS_ATTRACTION, FS_POWERS };

/* In units that keep its numbers near 1. */
typedef struct {
  fs_pair_rule rule;
  farsum_split split;
  farsum_modifier modifier;
  double start, cutoff;
  double offset[FS_POWERS];  /* subtracted from r^-12 and r^-6 */
  double bend[2][FS_POWERS]; /* the modifier's other constants, as laws.h uses them */
  int32_t types;
  const void *table[2]; /* [type][FS_POWERS][type]: in double, and in float */
} fs_short_law;

typedef struct {
  int32_t count;
  const int32_t *atom; /* [member]; null if all atoms are members */
  fs_view parameter[2];
  /* The listed pairs, as in fs_partners, with their two coefficients or their scale. Null without any. */
  const int64_t *offset;
  const int32_t *partner;
  const double *listed[FS_POWERS];
  int32_t from_afar; /* other ranks' members, which follow these and are only partners */
} fs_members;

enum { FS_PLACES_PAST_END = 16 }; /* that a kernel may read */

/* [place]. In float, positions are fractions of the edges in 32 bits, whose differences wrap by themselves.
 */
typedef struct {
  int32_t *member;
  void *position[3], *parameter[2];
} fs_placed_members;

typedef struct fs_pair_sum {
  fs_short_law law;
  fs_members members;
  fs_atoms atoms;
  fs_neighbour_grid grid;
  bool single;
  double resolution;     /* of a separation; 0 in double */
  float quantum[3][3];   /* of each edge: its last bit */
  double wrapping[3][3]; /* the duals of the periodic edges, and else zeros */

  int32_t *start;        /* [entry of the table]: its first place. Until they are added up, the counts. */
  double (*position)[3]; /* [member]: a copy, since the atoms' room may change while the pairs are summed */
  int32_t *entry, *turn; /* [member] */
  int32_t *ticket;       /* [place]: each bin's members, in no order */
  fs_bin_location *location; /* [place] */
  fs_placed_members placed;
  void *listed_reach; /* [place]: beyond this squared distance it has no listed pair */

  fs_result_double *result; /* [member]: for a unit charge, if it has one */
  double *closest;          /* [member]: the squared distance of the kernel's nearest pair */
  fs_hessian *strain;       /* [member]: the separations times the gradients; or null */
} fs_pair_sum;

/* What a kernel may be compiled for. With a modifier, one rule of sigmas stands for both. */
typedef struct {
  fs_pair_rule rule;
  bool strains, modified;
} fs_pair_form;

/* A kernel's sums for one member. */
enum { FS_SUM_STRAIN = FS_SUM_POTENTIAL + 1, FS_SUM_CLOSEST = FS_SUM_STRAIN + 6, FS_PAIR_SUMS };

FS_SHARED int32_t fs_atom_of(const fs_members *members, int64_t member) {
  return members->atom ? members->atom[member] : (int32_t)member;
}

/* For a pair that is about so far apart, whose nearest image is found by rounding. */
FS_SHARED bool fs_are_within_cutoff(const fs_pair_sum *job, int32_t a, int32_t b) {
  double apart[3];
  FS_UNROLL for (int k = 0; k < 3; k++) apart[k] = job->position[a][k] - job->position[b][k];
  for (int edge = 0; edge < job->grid.lattice.periodic; edge++) {
    const double by = rint(fs_dot(job->wrapping[edge], apart));
    FS_UNROLL for (int k = 0; k < 3; k++) apart[k] -= by * job->grid.lattice.edge[edge][k];
  }
  return fs_dot(apart, apart) < fs_square(job->law.cutoff);
}

FS_SHARED void fs_put_pair_sums(const fs_pair_sum *job, int32_t place, const double sum[FS_PAIR_SUMS]) {
  const int32_t member = job->placed.member[place];
  const fs_result_double result = {{sum[0], sum[1], sum[2]}, sum[FS_SUM_POTENTIAL]};
  job->result[member] = result, job->closest[member] = sum[FS_SUM_CLOSEST];
  FS_UNROLL for (int i = 0; i < 6; i++) if (job->strain) job->strain[member].entry[i] =
      sum[FS_SUM_STRAIN + i];
}

#endif
