/* An excluded pair, as ranks pass it on. */
#ifndef FS_MPI_LINK_H
#define FS_MPI_LINK_H

#include "math/lattice.h"

/* One end of a pair. */
typedef struct {
  int64_t own, partner; /* global indices; but at the particle's owner, `own` is its slot */
  double scale, depth;  /* or a Lennard-Jones exception's sigma and epsilon, or the scales p and d; else the
                           latter is 0 */
  int32_t partner_rank, partner_slot; /* but where it is kept, the former is the rank that gave the pair */
} fs_link;

/* Turns a separation into that from the nearest image, and returns whether that is another. */
FS_SHARED bool fs_move_to_nearest(const fs_lattice *lattice, double apart[3]) {
  if (!lattice->periodic || fs_dot(apart, apart) < fs_surely_nearest(lattice)) return false;
  const fs_fraction by = fs_nearest_image(lattice, apart);
  fs_move(lattice, by, apart);
  return fs_dot(by.along, by.along) > 0;
}

#endif
