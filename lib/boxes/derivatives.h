/* Dipoles and Hessians in the far field. A dipole's expansion is a charge's, differentiated, and a row of the
 * Hessian is the gradient of a local's derivative. So P2M and L2P serve for both, three more times each. P2M
 * serves for quadrupoles and octupoles likewise. */
#ifndef FS_BOXES_DERIVATIVES_H
#define FS_BOXES_DERIVATIVES_H

#include "boxes/passes.h"

enum { FS_BELOW_QUADRUPOLE = 4, FS_UP_TO_OCTUPOLE = 16 }; /* terms */

FS_SHARED int64_t fs_terms_in_boxes(const fs_box_passes *job) {
  return (int64_t)job->numbering.boxes * fs_row_width(job->order, job->single);
}

/* Part 0 is the sum's own expansion, and has no room among the others. */
FS_SHARED void *fs_part_at(const fs_box_passes *job, int part) {
  return (char *)job->general.parts + (part - 1) * fs_terms_in_boxes(job) * 2 * fs_real_bytes(job->single);
}

/* P2M takes as charges: the charges, the dipoles' components, and each term of the higher sources' own
 * multipoles. */
FS_SHARED int fs_source_parts(const fs_box_passes *job) { return fs_terms(job->general.degree); }

FS_SHARED const void *fs_charges_of_part(const fs_box_passes *job, int part) {
  const fs_general_arrays *general = &job->general;
  return !part ? job->point[FS_BOX_CHARGE]
         : part < FS_BELOW_QUADRUPOLE
             ? general->dipole[part - 1]
             : (char *)general->higher_charges +
                   (part - FS_BELOW_QUADRUPOLE) * general->places * fs_real_bytes(job->single);
}

/* L2P evaluates the local, and for a Hessian its derivative along each axis. */
FS_SHARED int fs_local_parts(const fs_box_passes *job) { return job->general.near_hessians ? 4 : 1; }

/* A term of some box. */
typedef struct {
  int64_t row; /* where that box's terms start */
  int n, m;
} fs_box_term;

FS_SHARED fs_box_term fs_name_box_term(const fs_box_passes *job, int64_t item) {
  const int term = (int)(item % fs_row_width(job->order, job->single)), n = fs_table_degree(term);
  const fs_box_term name = {item - term, n, term - fs_table_index(n, 0)};
  return name;
}

/* The one that is so many degrees and orders above it, as fs_harmonic_at has it. */
FS_SHARED fs_complex fs_term_beside(const fs_box_passes *job, const void *expansions, fs_box_term term,
                                    int degrees, int orders) {
  const int n = term.n + degrees, m = term.m + orders, size = m < 0 ? -m : m;
  const fs_complex zero = {0, 0};
  return size > n || FS_MAX(n, term.n) > job->order
             ? zero
             : fs_at_signed_order(fs_complex_at(expansions, job->single, term.row + fs_table_index(n, size)),
                                  m);
}

/* A term of the derivative of `expansions`: of multipoles if `step` is -1, and of locals if it is 1. */
FS_SHARED fs_complex fs_differentiate(const fs_box_passes *job, const void *expansions, fs_box_term term,
                                      int step, int axis) {
  if (axis == 2) return fs_term_beside(job, expansions, term, step, 0);
  const fs_complex up = fs_term_beside(job, expansions, term, step, step),
                   down = fs_term_beside(job, expansions, term, step, -step),
                   along_x = {(up.re - down.re) / 2, (up.im - down.im) / 2},
                   along_y = {(up.im + down.im) / 2, -(up.re + down.re) / 2};
  return axis ? along_y : along_x;
}

/* By the addition theorem, a higher source's term of degree k and order l shifts its expansion by those. */
FS_SHARED void fs_add_source_parts(const fs_box_passes *job, int64_t item) {
  const fs_box_term term = fs_name_box_term(job, item);
  fs_complex sum = fs_complex_at(job->multipoles, job->single, item);
  FS_UNROLL for (int k = 0; k < 3; k++) {
    const fs_complex part = fs_differentiate(job, fs_part_at(job, 1 + k), term, -1, k);
    sum.re += part.re, sum.im += part.im;
  }
  FS_UNROLL for (int part = FS_BELOW_QUADRUPOLE; part < FS_UP_TO_OCTUPOLE; part++) {
    const fs_term_name own = fs_name_term(part);
    const fs_complex conjugate = {own.sine ? 0.0 : 1.0, own.sine ? -1.0 : 0.0};
    for (int l = -own.m; own.n <= job->general.degree && l <= own.m; l += FS_MAX(2 * own.m, 1)) {
      const fs_complex shifted = fs_times(fs_at_signed_order(conjugate, l),
                                          fs_term_beside(job, fs_part_at(job, part), term, -own.n, -l));
      sum.re += shifted.re, sum.im += shifted.im;
    }
  }
  fs_put_complex(job->multipoles, job->single, item, sum.re, sum.im);
}

FS_SHARED void fs_differentiate_local(const fs_box_passes *job, int64_t item) {
  const fs_box_term term = fs_name_box_term(job, item);
  FS_UNROLL for (int k = 0; k < 3; k++) {
    const fs_complex derivative = fs_differentiate(job, job->locals, term, 1, k);
    fs_put_complex(fs_part_at(job, 1 + k), job->single, item, derivative.re, derivative.im);
  }
}

#endif
