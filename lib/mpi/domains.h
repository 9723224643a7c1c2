/* Who owns which part of space. From a sample of the points all ranks make the top of the octree, down to
 * cells that are a small part of one rank's share, and deal its leaves out. All of this is on the host. */
#ifndef FS_DOMAINS_H
#define FS_DOMAINS_H

#include "mpi/owners.h"
#include "ranks/ranks.h"

/* Sums over a cell's points, from the samples. Coordinates are from its centre, in its sides. */
typedef struct {
  double points, targets, first[3], second[3];
  double pairs; /* of distinct samples that one rank was given */
} fs_cell_moments;

/* A rank, and how many of a cell's points it was given. */
typedef struct {
  int32_t rank;
  double points;
} fs_holder;

typedef struct {
  double own;          /* the points that this rank was given */
  double work;         /* of a leaf, in units of a usual target */
  fs_holder holder[2]; /* the two that have most */
} fs_cell_stake;

typedef struct {
  fs_domain *cell; /* children come after their parents */
  fs_cell_moments *moments;
  fs_cell_stake *stake;
  int32_t cells;
  double stride; /* the points that a sample stands for */
  fs_buffer room[3], samples, scratch;
} fs_domains;

/* For each rank's share, the samples that stand for it. */
enum { FS_SAMPLES_A_SHARE = 1 << 14 };

/* domains.c. Collective. The domains have this rank's samples and their stride; all ranks have `points`. */
farsum_status fs_decompose(fs_domains *domains, fs_ranks *ranks, int64_t samples, int64_t points,
                           const fs_tree_spec *spec);

typedef struct {
  double centre[3], work;
  int32_t number;     /* of its cell */
  int32_t between[2]; /* the ranks that contest it, the lower first */
} fs_dealt_leaf;

typedef struct {
  const fs_domains *domains;
  int ranks;
  double share;        /* of the work */
  double *load;        /* room for each rank's */
  fs_dealt_leaf *leaf; /* room for each cell */
} fs_deal;

/* dealing.c. The first sets the leaves' work. The others set the cells' ranks: in compact parts of equal
 * work, or as far as may be to the leaves' holders. The last returns the most work that a rank then has. */
void fs_weigh_leaves(fs_domains *domains, int32_t leaf_size);
void fs_deal_afresh(const fs_deal *deal);
double fs_deal_to_holders(const fs_deal *deal);

#endif
