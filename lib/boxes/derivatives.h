/* Dipoles and Hessians in the far field. A dipole's expansion is a charge's, differentiated, and a row of the
 * Hessian is the gradient of a local's derivative. So P2M and L2P serve for both, three more times each. P2M
 * serves for quadrupoles and octupoles likewise. */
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
}

enum { FS_BELOW_QUADRUPOLE = 4 }; /* terms */

/* P2M of one of three terms of the higher sources' own multipoles, from `first_part` on. */
FS_SHARED fs_box_passes fs_passes_for_higher(fs_box_passes passes, int part) {
  passes = fs_passes_for_dipoles(passes, part);
  passes.point[FS_BOX_CHARGE] =
      passes.general.higher_charges + (passes.general.first_part + part) * passes.general.places;
  return passes;
}

/* By the addition theorem, such a term of degree k and order l shifts its expansion by those. */
FS_SHARED void fs_add_higher_parts(const fs_box_passes *job, int64_t item) {
  const int term = (int)(item % fs_row_width(job->order, false)), n = fs_table_degree(term),
            m = term - fs_table_index(n, 0);
  fs_complex *sum = (fs_complex *)job->multipoles + item;
  FS_UNROLL for (int part = 0; part < 3; part++) {
    const fs_term_name own = fs_name_term(FS_BELOW_QUADRUPOLE + job->general.first_part + part);
    const fs_complex *row = (const fs_complex *)job->general.parts[part] + item - term,
                     conjugate = {own.sine ? 0.0 : 1.0, own.sine ? -1.0 : 0.0};
    for (int l = -own.m; n >= own.n && n <= job->order && l <= own.m; l += FS_MAX(2 * own.m, 1)) {
      const fs_complex shifted =
          fs_times(fs_at_signed_order(conjugate, l), fs_harmonic_at(row, n - own.n, m - l));
      sum->re += shifted.re, sum->im += shifted.im;
    }
  }
}

FS_SHARED void fs_differentiate_local(const fs_box_passes *job, int64_t item) {
  FS_UNROLL for (int k = 0; k < 3; k++)((fs_complex *)job->general.parts[k])[item] =
      fs_differentiate(job, job->locals, item, 1, k);
}

#endif
