/* The error contract, measured at sampled targets against the reference. */
#ifndef FS_MISFIT_H
#define FS_MISFIT_H

#include "reference/direct.h"
#include "schedule/backend.h"

/* Below this multiple of its summed terms, the contract does not ask for a result. */
#define FS_ROUNDING_FLOOR 1e-15

typedef struct fs_sample {
  fs_exact exact;
  double floor; /* the scale's least share of the summed terms */
  int32_t place;
  bool watched; /* judged alone, and no part of the rms */
} fs_sample;

/* Squared relative errors. */
typedef struct fs_misfit {
  double sum[FS_DERIVATIVES], watched;
} fs_misfit;

/* `hessians` may be null. */
FS_SHARED fs_misfit fs_sample_misfit(const fs_sample *sample, const void *results, bool single,
                                     const fs_hessian *hessians) {
  const fs_exact *exact = &sample->exact;
  const fs_result_double got = fs_result_at(results, single, sample->place);
  double error[FS_DERIVATIVES] = {fs_square(got.potential - exact->potential),
                                  fs_distance_square(got.gradient, exact->gradient), 0};
  double size[FS_DERIVATIVES] = {fs_square(exact->potential), fs_dot(exact->gradient, exact->gradient), 0};
  if (hessians) {
    fs_hessian right, wrong;
    for (int k = 0; k < 6; k++)
      right.entry[k] = exact->hessian[k],
      wrong.entry[k] = hessians[sample->place].entry[k] - exact->hessian[k];
    error[FS_HESSIAN] = fs_hessian_square(&wrong), size[FS_HESSIAN] = fs_hessian_square(&right);
  }
  fs_misfit misfit = {{0, 0, 0}, 0};
  for (int output = 0; output < FS_DERIVATIVES; output++) {
    const double least = FS_MAX(exact->largest[output], sample->floor * exact->summed[output]);
    const double relative = error[output] == 0 ? 0 : error[output] / FS_MAX(size[output], least * least);
    if (sample->watched)
      misfit.watched = FS_MAX(misfit.watched, relative);
    else
      misfit.sum[output] = relative;
  }
  return misfit;
}

FS_SHARED fs_misfit fs_merge_misfits(fs_misfit a, fs_misfit b) {
  for (int output = 0; output < FS_DERIVATIVES; output++) a.sum[output] += b.sum[output];
  a.watched = FS_MAX(a.watched, b.watched);
  return a;
}

#endif
