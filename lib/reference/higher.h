/* The reference for quadrupoles and octupoles, in open space, a cell or a slab. */
#ifndef FS_REFERENCE_HIGHER_H
#define FS_REFERENCE_HIGHER_H

#include "math/lattice.h"
#include "reference/direct.h"

/* Traceless, with all their components. */
typedef struct {
  double quadrupole[3][3], octupole[3][3][3];
} fs_reference_moments;

/* Adds to the targets' values, to a thousandth of the tolerance, and to their magnitudes. Of `sources` it
 * reads the positions, partners and progress. */
farsum_status fs_reference_add_higher(const fs_reference_sources *sources,
                                      const fs_reference_moments moments[], const fs_lattice *lattice,
                                      double tolerance, int64_t targets, fs_exact exact[], fs_arena *arena,
                                      fs_buffer *room, int threads);

#endif
