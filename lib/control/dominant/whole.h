/* The steps that see a result together with the terms that were set aside from it (dominant.h). */
#ifndef FS_DOMINANT_WHOLE_H
#define FS_DOMINANT_WHOLE_H

#include "control/dominant/heavy.h"

FS_SHARED bool fs_lacks_terms(const fs_heavy_job *job, int32_t target) {
  return (job->heavy.count > 0) | (fs_source_set_aside(&job->arrays, target) != FS_NO_SOURCE);
}

FS_SHARED fs_field fs_terms_set_aside(const fs_heavy_job *job, int32_t target) {
  const int32_t source = fs_source_set_aside(&job->arrays, target);
  const fs_field near = source == FS_NO_SOURCE ? fs_no_field() : fs_term_at(&job->arrays, target, source);
  return job->heavy.count ? fs_add_fields(near, fs_largest_heavy_terms(job, target)) : near;
}

/* An item of these steps has several targets, since it mostly waits for them and finds nothing set aside.
 * They are a warp apart. */
enum { FS_AT_ONCE = 4, FS_SPACING = FS_TEAM_OF(32) };

FS_SHARED int64_t fs_items_for(int64_t targets) { return fs_ceil_div(targets, FS_AT_ONCE * 32) * 32; }

FS_SHARED int64_t fs_target_of_item(int64_t item, int i) {
  return (item / FS_SPACING * FS_AT_ONCE + i) * FS_SPACING + item % FS_SPACING;
}

/* Bit i: the item's target i is taken, and lacks terms. */
FS_SHARED uint32_t fs_lacking_of_item(const fs_heavy_job *job, int64_t item) {
  uint32_t lacking = 0;
  FS_UNROLL for (int i = 0; i < FS_AT_ONCE; i++) {
    const int64_t target = fs_target_of_item(item, i);
    const int32_t held = (int32_t)FS_MIN(target, job->arrays.tree.targets - 1);
    const bool lacks = fs_lacks_terms(job, held), taken = fs_is_taken(&job->arrays, held);
    lacking |= (uint32_t)((target == held) & lacks & taken) << i;
  }
  return lacking;
}

FS_SHARED void fs_restore_terms(const fs_heavy_job *job, int64_t item) {
  for (uint32_t lacking = fs_lacking_of_item(job, item); lacking; lacking &= lacking - 1) {
    const int32_t target = (int32_t)fs_target_of_item(item, fs_lowest_bit(lacking));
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
FS_SHARED void fs_tally_terms(const fs_heavy_job *job, int32_t target, fs_tally *tally) {
  const fs_arrays *arrays = &job->arrays;
  const double copies = fs_copies_of(arrays, target);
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
FS_SHARED void fs_measure_results_of(const fs_heavy_job *job, int64_t item, fs_tally *tally) {
  const fs_arrays *arrays = &job->arrays;
  uint32_t lacking = fs_lacking_of_item(job, item);
  fs_result_double result[FS_AT_ONCE];
  FS_UNROLL for (int i = 0; i < FS_AT_ONCE; i++) result[i] = fs_result_at(
      arrays->results, arrays->single_results, FS_MIN(fs_target_of_item(item, i), arrays->tree.targets - 1));
  FS_UNROLL for (int i = 0; i < FS_AT_ONCE; i++) {
    const int64_t target = fs_target_of_item(item, i);
    const int32_t copies = target < arrays->tree.targets ? fs_copies_of(arrays, (int32_t)target) : 0;
    if (!copies) continue;
    const double *gradient = result[i].gradient;
    const fs_field field = {result[i].potential, {gradient[0], gradient[1], gradient[2]}, {{0}}};
    fs_tally_field(true, arrays, &field, copies, tally);
    if (arrays->hessians)
      fs_tally_output(tally, FS_HESSIAN, copies * fs_hessian_square(&arrays->hessians[target]),
                      arrays->hessians[target].entry, 6);
  }
  for (; lacking; lacking &= lacking - 1)
    fs_tally_terms(job, (int32_t)fs_target_of_item(item, fs_lowest_bit(lacking)), tally);
}

#endif
