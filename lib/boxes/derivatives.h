/* Dipoles and Hessians in the far field. A dipole's expansion is a charge's, differentiated, and a row of the
 * Hessian is the gradient of a local's derivative. So P2M and L2P serve for both, three more times each. */
#ifndef FS_BOXES_DERIVATIVES_H
#define FS_BOXES_DERIVATIVES_H

#include "boxes/passes.h"

/* P2M of one component of the dipoles, as if they were charges. */
FS_SHARED fs_box_passes fs_passes_for_dipoles(fs_box_passes passes, int axis) {
  passes.point[FS_BOX_CHARGE] = passes.general.dipole[axis], passes.multipoles = passes.general.parts[axis];
  passes.totals = NULL;
  return passes;
}

FS_SHARED fs_box_passes fs_passes_for_hessian(fs_box_passes passes, int axis) {
  passes.locals = passes.general.parts[axis], passes.far_results = passes.general.far_rows[axis];
  passes.power = NULL;
  return passes;
}

FS_SHARED int64_t fs_terms_in_boxes(const fs_box_passes *job) {
  return (int64_t)job->numbering.boxes * fs_row_width(job->order, false);
}

/* Term `item` of the derivative of `expansions`: of multipoles if `step` is -1, and of locals if it is 1. */
FS_SHARED fs_complex fs_differentiate(const fs_box_passes *job, const void *expansions, int64_t item,
                                      int step, int axis) {
  const int term = (int)(item % fs_row_width(job->order, false)), n = fs_table_degree(term),
            m = term - fs_table_index(n, 0);
  const fs_complex *row = (const fs_complex *)expansions + item - term, zero = {0, 0};
  if (FS_MAX(n, n + step) > job->order) return zero;
  if (axis == 2) return fs_harmonic_at(row, n + step, m);
  const fs_complex up = fs_harmonic_at(row, n + step, m + step),
                   down = fs_harmonic_at(row, n + step, m - step),
                   along_x = {(up.re - down.re) / 2, (up.im - down.im) / 2},
                   along_y = {(up.im + down.im) / 2, -(up.re + down.re) / 2};
  return axis ? along_y : along_x;
}

FS_SHARED void fs_add_dipole_term(const fs_box_passes *job, int64_t item) {
  fs_complex *term = (fs_complex *)job->multipoles + item;
  FS_UNROLL for (int k = 0; k < 3; k++) {
    const fs_complex part = fs_differentiate(job, job->general.parts[k], item, -1, k);
    term->re += part.re, term->im += part.im;
  }
  if (!job->general.higher || item % fs_row_width(job->order, false) >= fs_table_size(job->order)) return;
  term->re += job->general.higher_multipoles[item].re, term->im += job->general.higher_multipoles[item].im;
}

FS_SHARED void fs_differentiate_local(const fs_box_passes *job, int64_t item) {
  FS_UNROLL for (int k = 0; k < 3; k++)((fs_complex *)job->general.parts[k])[item] =
      fs_differentiate(job, job->locals, item, 1, k);
}

#endif
