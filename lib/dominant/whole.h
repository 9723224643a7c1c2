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

FS_SHARED void fs_restore_terms(const fs_heavy_job *job, int64_t item) {
  const int32_t target = (int32_t)item;
  if (fs_is_taken(&job->arrays, target) && fs_lacks_terms(job, target))
    fs_add_to_result(&job->arrays, target, fs_terms_set_aside(job, target));
}

/* A tally's sums after those of the squared magnitudes: the targets that lack terms, and over those the
 * squared ratio of the terms to the rest. */
enum { FS_LACKING = FS_DERIVATIVES, FS_SQUARED_DOMINANCE };

FS_SHARED void fs_tally_components(fs_tally *tally, int output, const double component[], int count) {
  FS_UNROLL for (int i = 0; i < count; i++) tally->most[output] =
      FS_MAX(tally->most[output], fabs(component[i]));
}

FS_SHARED void fs_tally_field(const fs_arrays *arrays, const fs_field *field, double copies,
                              fs_tally *tally) {
  const fs_squares size = fs_squares_of(arrays, false, field);
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) tally->sum[k] += copies * size.of[k];
  fs_tally_components(tally, FS_POTENTIAL, &field->potential, 1);
  fs_tally_components(tally, FS_GRADIENT, field->gradient, 3);
  if (arrays->hessians) fs_tally_components(tally, FS_HESSIAN, field->hessian.entry, 6);
}

/* The upper bounds are of the components' magnitudes. A NaN shows in the sums. */
FS_SHARED void fs_measure_result(const fs_heavy_job *job, int64_t item, fs_tally *tally) {
  const fs_arrays *arrays = &job->arrays;
  const int32_t target = (int32_t)item, copies = arrays->rows.copies ? arrays->rows.copies[target] : 1;
  if (!copies) return;
  fs_field field = fs_field_at(arrays, target);
  if (fs_lacks_terms(job, target)) {
    const fs_field terms = fs_terms_set_aside(job, target);
    const fs_squares large = fs_squares_of(arrays, true, &terms), rest = fs_squares_of(arrays, true, &field);
    tally->sum[FS_LACKING]++;
    FS_UNROLL for (int k = 0; k < FS_OUTPUTS; k++) tally->sum[FS_SQUARED_DOMINANCE] +=
        large.of[k] > 0 ? copies * large.of[k] / rest.of[k] : 0;
    field = fs_add_fields(field, terms);
  }
  fs_tally_field(arrays, &field, copies, tally);
}

#endif
