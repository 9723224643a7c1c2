#include "api/fallback.h"

#include "base/copy.h"
#include "ranks/ranks.h"

farsum_status fs_keep_spare_points(fs_fallback *fallback, fs_context *context, const fs_given_points *given) {
  fs_given_points *spare = &fallback->spare;
  *spare = *given;
  fs_view *const views[] = {&spare->points.sources, &spare->points.targets, &spare->lengths[0],
                            &spare->lengths[1]};
  enum { VIEWS = sizeof views / sizeof(fs_view *) };
  int64_t start[VIEWS + 1] = {0};
  for (int i = 0; i < VIEWS; i++) start[i + 1] = start[i] + views[i]->count * views[i]->components;
  FS_TRY(
      fs_agree(context->ranks, fs_reserve(&context->host, &fallback->room, start[VIEWS] * sizeof(double))));
  for (int i = 0; i < VIEWS; i++) {
    const fs_view from = *views[i];
    *views[i] = fs_planar_view((double *)fallback->room.data + start[i], from.count, from.components, false);
    fs_copy_view(*views[i], from, context->threads);
  }
  return FARSUM_OK;
}

bool fs_is_on_host(const farsum_job *job) {
  const farsum_input *const inputs[] = {job->charges, job->dipoles, job->quadrupoles, job->induced_guess,
                                        job->active};
  const farsum_output *const outputs[] = {job->potential,      job->gradient,        job->hessian,
                                          job->hessian_matrix, job->force,           job->third,
                                          job->torque,         job->induced_dipoles, job->born_radii};
  bool all = true;
  for (int i = 0; i < 5; i++) all &= !inputs[i] || inputs[i]->memory == FARSUM_HOST;
  for (int i = 0; i < 9; i++) all &= !outputs[i] || outputs[i]->memory == FARSUM_HOST;
  return all;
}

void fs_consider_fallback(fs_fallback *fallback, fs_context *context, const farsum_job *job,
                          farsum_status status) {
  if (fallback->stage != FS_FALLBACK_READY || !fs_may_be_the_gpus_fault(status)) return;
  /* Half an output cannot be taken back: it may have been added, or have replaced an input. Memory runs out
   * only before the first value is written. */
  const bool torn =
      fallback->vectors_begun > fallback->vectors_written && status != FARSUM_ERROR_OUT_OF_MEMORY;
  bool impossible = torn || !job || !fs_is_on_host(job);
  fs_begin_collective(context->ranks, "the choice of the CPU", FS_FOR_OTHERS);
  if (fs_any_over(context->ranks, &impossible, 1) == FARSUM_OK && !impossible)
    fallback->stage = FS_FALLBACK_DUE;
}
