/* Who owns which part of space. All ranks hold the top of the octree, down to cells that are a small part of
 * one rank's share. Its leaves, in the order of Hilbert's curve, are cut into runs of equal work. */
#ifndef FS_DOMAINS_H
#define FS_DOMAINS_H

#include "routes/exchange.h"
#include "tree/frame.h"

/* In the tree's units. */
typedef struct {
  double *position[3], *length; /* the latter is null without softening */
  int32_t count;
} fs_columns;

/* Some of one rank's points, as they are before the decomposition. */
typedef struct {
  fs_columns columns;
  int32_t targets; /* the first points, at which results may be wanted */
  fs_route *route; /* has an entry for each; those that go nowhere stay so */
} fs_cloud;

typedef struct {
  double centre[3], side;
  double longest;                /* softening length of its targets; negative if it has none */
  int32_t child;                 /* the first of eight; 0 for a leaf */
  int32_t first_rank, last_rank; /* that own any of it */
} fs_domain;

typedef struct {
  fs_domain *cell; /* the root first, and children after their parents */
  int32_t cells;
  fs_buffer room, samples, counts, shortcuts;
} fs_domains;

enum { FS_CLOUDS = 2 }; /* the sources, and separate targets */

/* Sets the clouds' destinations. */
farsum_status fs_decompose(fs_domains *domains, fs_ranks *ranks, const fs_cloud cloud[FS_CLOUDS],
                           const fs_tree_spec *spec);

static inline fs_domain fs_root_domain(const fs_frame *frame) {
  const double half = frame->side / 2;
  return (fs_domain){.centre = {frame->corner[0] + half, frame->corner[1] + half, frame->corner[2] + half},
                     .side = frame->side};
}

static inline fs_domain fs_child_domain(const fs_domain *parent, int octant) {
  fs_domain child = {.side = parent->side / 2};
  for (int k = 0; k < 3; k++)
    child.centre[k] = parent->centre[k] + (octant >> k & 1 ? 0.5 : -0.5) * child.side;
  return child;
}

#endif
