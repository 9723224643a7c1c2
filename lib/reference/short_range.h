/* Lennard-Jones terms and the fast part of 1 / r, pair by pair in long double. Only the energies are written
 * down: their slopes come from a step along the imaginary axis. */
#ifndef FS_REFERENCE_SHORT_RANGE_H
#define FS_REFERENCE_SHORT_RANGE_H

#include "farsum_molecules.h"
#include "math/lattice.h"

/* One atom's sums over its pairs. */
typedef struct {
  long double energy, gradient[3];
  double largest; /* slope of a power in any pair, before a modifier or the smooth part */
} fs_short_field;

typedef struct {
  farsum_modifier modifier;
  double start, cutoff;
} fs_reference_cutoff;

/* Each adds the pair at `apart`. */
void fs_reference_lennard_jones(fs_short_field *field, const double apart[3], long double a, long double b,
                                fs_reference_cutoff cutoff);
void fs_reference_fast_coulomb(fs_short_field *field, const double apart[3], double charge,
                               farsum_split split, double distance);

#endif
