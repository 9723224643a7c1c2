/* What the parts of the reference's Ewald sum share. It splits 1 / r into erfc(alpha r) / r, which near.c
 * sums over images, and a smooth rest, which waves.c sums over wave vectors. The rest's average along the
 * periodic directions is in mean.c. */
#ifndef FS_REFERENCE_SYSTEM_H
#define FS_REFERENCE_SYSTEM_H

#include "reference/direct.h"
#include "reference/lattice.h"

/* Both sums stop where their Gaussian is exp(-FS_REFERENCE_DECAY^2), which is 4e-19. */
#define FS_REFERENCE_DECAY 6.5

typedef struct {
  fs_reference_sources sources; /* in a cell: wrapped */
  const double *low[3];         /* what wrapping rounded off the positions; null in open space */
  const double *coordinate[3];  /* along the lattice's basis, from the first source */
  long double net_charge;
  double anchor[3]; /* the coordinates of the sources' anchor */
  fs_reference_lattice lattice;
  double cutoff, alpha; /* zero in open space */
  bool hessian;
} fs_reference_system;

static inline fs_wide_vector fs_reference_source_at(const fs_reference_system *system, int64_t j) {
  fs_wide_vector at;
  for (int k = 0; k < 3; k++) {
    at.high[k] = system->sources.position[k][j];
    at.low[k] = system->low[0] ? system->low[k][j] : 0;
  }
  return at;
}

static inline void fs_reference_dipole_of(const fs_reference_system *system, int64_t j, double dipole[3]) {
  for (int k = 0; k < 3; k++) dipole[k] = system->sources.dipole[0] ? system->sources.dipole[k][j] : 0;
}

/* A potential and its derivatives by the coordinates along the lattice's basis. Of `second`, the lower
 * triangle. */
typedef struct {
  long double value, first[3], second[3][3];
} fs_reference_field;

/* Sets the target's values to those of the pairs in real space, and its magnitudes. In open space that is the
 * whole sum. */
void fs_reference_near(const fs_reference_system *system, fs_exact *target);

/* Adds the smooth part's average along the lattice. Returns the least distance
 * from a source along the open directions. */
double fs_reference_add_mean(const fs_reference_system *system, const double coordinate[3],
                             fs_reference_field *field);

#endif
