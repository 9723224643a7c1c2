/* Where the reference splits Ewald's sum. That decides its cost, and not its result. */
#ifndef FS_REFERENCE_SPLITTING_H
#define FS_REFERENCE_SPLITTING_H

#include "reference/system.h"

typedef struct {
  double cutoff; /* of the sum in real space */
  bool mesh;     /* for the waves, in a build with FFTW */
} fs_splitting;

/* For points that span `extent` along the open directions. */
fs_splitting fs_cheapest_splitting(const fs_reference_system *system, const double extent[3], int64_t targets,
                                   const fs_exact *exact);

/* fs_reference_solve, in a cell with this splitting, or with the cheapest if its cutoff is 0. */
farsum_status fs_reference_solve_split(const fs_reference_sources *sources, fs_splitting splitting,
                                       bool hessian, int64_t targets, fs_exact *exact, fs_arena *arena,
                                       fs_buffer *room, int threads);

#endif
