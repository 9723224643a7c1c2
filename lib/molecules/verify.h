/* Measures a sum of pairs.h against the reference, from the parameters as the caller gave them. */
#ifndef FS_MOLECULES_VERIFY_H
#define FS_MOLECULES_VERIFY_H

#include "molecules/pair_sum.h"
#include "molecules/parameters.h"

typedef struct {
  const fs_short_sum *sum;
  const fs_lennard_jones_terms *terms; /* null for the fast part */
  fs_directory *exceptions;            /* of those, over ranks */
  const int32_t *atom;                 /* [member], on the host; null if all are members */
  const fs_lattice *lattice;
  double gradient_unit; /* of its results, in the caller's units */
  int64_t samples;
} fs_short_check;

/* The rms over the samples of the gradient's error, relative to its size or the largest term's. The first
 * room is on the back end, and the second on the host. Collective. */
farsum_status fs_verify_short_sum(const fs_engine *engine, fs_short_check check, fs_buffer room[2],
                                  double *error);

#endif
