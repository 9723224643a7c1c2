/* The reference: a direct sum in double precision with compensated summation. It shares no code with the
 * kernels that it checks. */
#ifndef FS_REFERENCE_DIRECT_H
#define FS_REFERENCE_DIRECT_H

#include "base/portable.h"
FS_BEGIN_C

typedef struct {
  double position[3]; /* given; the rest is computed */
  double potential, gradient[3];
  double largest[2], summed[2]; /* magnitudes of the pair terms of the potential and of the gradient */
} fs_exact;

void fs_reference_sum(int64_t sources, double *const position[3], const double *charge, int64_t targets,
                      fs_exact *exact, int threads);

FS_END_C
#endif
