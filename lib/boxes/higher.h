/* The step for quadrupoles and octupoles over boxes. */
#ifndef FS_BOXES_HIGHER_H
#define FS_BOXES_HIGHER_H

#include "boxes/derivatives.h"
#include "quadrupoles/sources.h"

/* The real and imaginary parts of a source's own multipole, which P2M takes as charges; and the rest
 * of its row of moments. */
FS_SHARED void fs_split_higher(const fs_box_passes *job, int64_t place) {
  const fs_general_arrays *general = &job->general;
  FS_UNROLL for (int i = FS_QUADRUPOLE; i < FS_HIGHER_MOMENTS; i++) {
    if (i < fs_moments_to(general->degree))
      fs_put_real(general->near_moments, job->single_near, fs_moment_width(general->degree) * place + i,
                  fs_higher_moment(&general->higher[place], i));
  }
  const fs_higher_source *source = &general->higher[place];
  general->higher_squares[place][0] = (float)fs_contract(source->quadrupole, source->quadrupole);
  general->higher_squares[place][1] = (float)fs_dot(source->octupole, source->octupole);
  FS_UNROLL for (int m = 0; m <= 3; m++) {
    fs_complex own[2];
    fs_own_multipole(source, m, own);
    FS_UNROLL for (int degree = FS_MAX(m, 2); degree <= 3; degree++) {
      const int64_t part = fs_term(degree, 0) - FS_BELOW_QUADRUPOLE;
      fs_put_real(general->higher_charges, job->single, (part - m) * general->places + place,
                  own[degree - 2].im);
      fs_put_real(general->higher_charges, job->single, (part + m) * general->places + place,
                  own[degree - 2].re);
    }
  }
}

#endif
