/* The steps that see a result together with the terms that were set aside from it (dominant.h). */
#ifndef FS_DOMINANT_WHOLE_H
#define FS_DOMINANT_WHOLE_H

#include "dominant/heavy.h"

FS_SHARED bool fs_lacks_terms(const fs_heavy_job *job, int32_t target) {
  return job->heavy.count || fs_source_set_aside(&job->arrays, target) != FS_NO_SOURCE;
}

FS_SHARED fs_field fs_terms_set_aside(const fs_heavy_job *job, int32_t target) {
  const int32_t source = fs_source_set_aside(&job->arrays, target);
  const fs_field near = source == FS_NO_SOURCE ? fs_no_field() : fs_term_at(&job->arrays, target, source);
  return job->heavy.count ? fs_add_fields(near, fs_largest_heavy_terms(job, target)) : near;
}

/* An item has so many targets, because few of them lack anything. */
enum { FS_RESTORED_AT_ONCE = 16 };

FS_SHARED void fs_restore_terms(const fs_heavy_job *job, int64_t item) {
  const int64_t targets = job->arrays.tree.targets, apart = fs_ceil_div(targets, FS_RESTORED_AT_ONCE);
  uint32_t lacking = 0;
  FS_UNROLL for (int i = 0; i < FS_RESTORED_AT_ONCE; i++) lacking |=
      (uint32_t)(item + i * apart < targets && fs_lacks_terms(job, (int32_t)(item + i * apart))) << i;
  for (; lacking; lacking &= lacking - 1) {
    const int32_t target = (int32_t)(item + fs_lowest_bit(lacking) * apart);
    if (fs_is_taken(&job->arrays, target))
      fs_add_to_result(&job->arrays, target, fs_terms_set_aside(job, target));
  }
}

/* A tally's sums after those of the squared magnitudes: the targets that lack terms, and over those the
 * squared ratio of the terms to the rest. */
enum { FS_LACKING = FS_DERIVATIVES, FS_SQUARED_DOMINANCE };

FS_SHARED void fs_tally_output(fs_tally *tally, int output, double square, const double component[],
                               int count) {
  double most = fabs(component[0]);
  FS_UNROLL for (int i = 1; i < count; i++) most = FS_MAX(most, fabs(component[i]));
  tally->sum[output] += square;
  tally->most[output] = FS_MAX(tally->most[output], most);
}

FS_SHARED void fs_tally_field(bool plain, const fs_arrays *arrays, const fs_field *field, double copies,
                              fs_tally *tally) {
  const fs_squares size = fs_squares_of(arrays, plain, field);
  fs_tally_output(tally, FS_POTENTIAL, copies * size.of[FS_POTENTIAL], &field->potential, 1);
  fs_tally_output(tally, FS_GRADIENT, copies * size.of[FS_GRADIENT], field->gradient, 3);
  if (!plain && arrays->hessians)
    fs_tally_output(tally, FS_HESSIAN, copies * size.of[FS_HESSIAN], field->hessian.entry, 6);
}

/* Exchanges the rest, which the tally has, for the whole. */
FS_SHARED void fs_tally_terms(const fs_heavy_job *job, int32_t target, double copies, fs_tally *tally) {
  const fs_arrays *arrays = &job->arrays;
  const fs_field field = fs_field_at(arrays, target), terms = fs_terms_set_aside(job, target);
  const fs_field whole = fs_add_fields(field, terms);
  const fs_squares large = fs_squares_of(arrays, true, &terms), rest = fs_squares_of(arrays, false, &field);
  tally->sum[FS_LACKING]++;
  FS_UNROLL for (int k = 0; k < FS_OUTPUTS; k++) tally->sum[FS_SQUARED_DOMINANCE] +=
      large.of[k] > 0 ? copies * large.of[k] / rest.of[k] : 0;
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) tally->sum[k] -= copies * rest.of[k];
  fs_tally_field(false, arrays, &whole, copies, tally);
}

/* The upper bounds are of the components' magnitudes. A NaN shows in the sums. */
FS_SHARED void fs_measure_result(const fs_heavy_job *job, int64_t item, fs_tally *tally) {
  const fs_arrays *arrays = &job->arrays;
  const int32_t target = (int32_t)item, copies = arrays->rows.copies ? arrays->rows.copies[target] : 1;
  if (!copies) return;
  const fs_result_double at = fs_result_at(arrays->results, arrays->single_results, target);
  const bool lacks = fs_lacks_terms(job, target);
  const fs_field field = {at.potential, {at.gradient[0], at.gradient[1], at.gradient[2]}, {{0}}};
  fs_tally_field(true, arrays, &field, copies, tally);
  if (arrays->hessians)
    fs_tally_output(tally, FS_HESSIAN, copies * fs_hessian_square(&arrays->hessians[target]),
                    arrays->hessians[target].entry, 6);
  if (lacks) fs_tally_terms(job, target, copies, tally);
}

#endif
