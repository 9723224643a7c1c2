/* Where the tree holds a periodic particle's images. The particles are sorted into boxes, and each box of a
 * block around the cell repeats one of those. */
#ifndef FS_SUM_GHOSTS_H
#define FS_SUM_GHOSTS_H

#include "math/lattice.h"

FS_SHARED int32_t fs_product(const int32_t factor[3]) { return factor[0] * factor[1] * factor[2]; }

/* In a block of this size, direction 2 runs fastest. */
FS_SHARED int32_t fs_number_in(const int32_t size[3], const int32_t at[3]) {
  return (at[0] * size[1] + at[1]) * size[2] + at[2];
}

FS_SHARED void fs_find_in(const int32_t size[3], int32_t number, int32_t at[3]) {
  at[0] = number / size[2] / size[1], at[1] = number / size[2] % size[1], at[2] = number % size[2];
}

typedef struct {
  int32_t boxes[3], low[3], span[3]; /* of the cell; and the block, in those */
  const int32_t *box, *rank;         /* [particle]: its box, and its place in the order of the boxes */
  const int32_t *box_start;          /* [box]: in that order */
  const int32_t *block_start;        /* [box of the block]: the slot of its first ghost */
} fs_ghosts;

/* The slot of a particle moved by whole edges; -1 if it is not among the ghosts. */
FS_SHARED int32_t fs_slot_of_image(const fs_ghosts *ghosts, int32_t particle, fs_fraction by) {
  if (by.along[0] == 0 && by.along[1] == 0 && by.along[2] == 0) return particle;
  int32_t at[3];
  fs_find_in(ghosts->boxes, ghosts->box[particle], at);
  for (int k = 0; k < 3; k++) {
    at[k] += (int32_t)by.along[k] * ghosts->boxes[k] - ghosts->low[k];
    if (at[k] < 0 || at[k] >= ghosts->span[k]) return -1;
  }
  return ghosts->block_start[fs_number_in(ghosts->span, at)] + ghosts->rank[particle] -
         ghosts->box_start[ghosts->box[particle]];
}

#endif
