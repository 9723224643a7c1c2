/* The reference: a direct sum in double precision with compensated summation. It shares no code with the
 * kernels that it checks. */
#ifndef FS_REFERENCE_DIRECT_H
#define FS_REFERENCE_DIRECT_H

#include "base/portable.h"
#include "farsum.h"
FS_BEGIN_C

typedef struct {
  int64_t count;
  const double *position[3], *charge;
  const double *dipole[3]; /* or null */
  const double *length;    /* of the softening; or null */
  farsum_softening kernel;
} fs_reference_sources;

typedef struct {
  double position[3], length;                /* given */
  int64_t self;                              /* given: the source that this target is, or -1 */
  double potential, gradient[3], hessian[6]; /* xx, yy, zz, xy, xz, yz */
  double largest[3], summed[3];              /* magnitudes of the sources' terms in each of the three */
} fs_exact;

/* Without `hessian`, that and its magnitudes may be left unset. */
void fs_reference_sum(const fs_reference_sources *sources, bool hessian, int64_t targets, fs_exact *exact,
                      int threads);

FS_END_C
#endif
