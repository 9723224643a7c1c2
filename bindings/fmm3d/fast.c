/* lfmm3d_*: one plan, which sums at the sources and then at the targets. One sum over both would bound only
 * the error of the two together, and the values at either may be far the smaller. */
#include <farsum.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "call.h"
#include "farsum_fmm3d.h"
#include "merge.h"

enum { FIELDS = 3 };
static const int components[FIELDS] = {1, 3, 6};

/* Where one set of outputs is wanted. */
typedef struct {
  bool separate; /* from the sources */
  int64_t count;
  double *field[FIELDS];
} place;

enum { PLACES = 2 };

static bool is_count(int64_t count) { return count >= 0 && count <= FARSUM_MAX_COUNT; }

/* FMM3D's norm of a Hessian counts xy, xz and yz once, and so may be sqrt(2) times smaller than farsum's. */
static double tolerance_for(const fs_fmm3d_call *call) {
  const double wanted = *call->eps * (call->hess || call->hesstarg ? sqrt(0.5) : 1);
  return fmin(fmax(wanted, FARSUM_MIN_TOLERANCE), FARSUM_MAX_TOLERANCE);
}

/* A farsum_input or farsum_output with the density index fastest. */
#define DENSITIES(array, nd, width)                                                                          \
  {                                                                                                          \
    .data = (array), .stride = (nd) * (width) * (int64_t)sizeof(double),                                     \
    .component_stride = (nd) * (int64_t)sizeof(double), .vector_stride = sizeof(double)                      \
  }

static farsum_status sum_at(farsum_plan *plan, const fs_fmm3d_call *call, const fs_fmm3d_points *points,
                            const place *at) {
  const int64_t nd = *call->nd;
  const farsum_input sources = {.data = points->sources}, targets = {.data = points->targets};
  const farsum_input charges = DENSITIES(call->charge, nd, 1), dipoles = DENSITIES(call->dipvec, nd, 3);
  farsum_output out[FIELDS];
  for (int k = 0; k < FIELDS; k++) out[k] = (farsum_output)DENSITIES(at->field[k], nd, components[k]);
  const farsum_job job = {.charges = call->charge ? &charges : NULL,
                          .dipoles = call->dipvec ? &dipoles : NULL,
                          .vectors = nd,
                          .potential = &out[0],
                          .gradient = at->field[1] ? &out[1] : NULL,
                          .hessian = at->field[2] ? &out[2] : NULL};
  const farsum_status status = farsum_set_points(
      plan, points->n_sources, &sources, at->separate ? at->count : 0, at->separate ? &targets : NULL);
  return status == FARSUM_OK ? farsum_run(plan, &job) : status;
}

static farsum_status sum_at_each(const fs_fmm3d_call *call, const fs_fmm3d_points *points,
                                 const place places[PLACES]) {
  farsum_plan *plan = NULL;
  farsum_status status = farsum_plan_create(&plan);
  if (status == FARSUM_OK) status = farsum_set_tolerance(plan, tolerance_for(call));
  if (status == FARSUM_OK) status = farsum_set_l2_bound(plan, 1);
  if (status == FARSUM_OK) status = farsum_set_prefactor(plan, FS_KERNEL_FACTOR);
  if (status == FARSUM_OK) status = farsum_set_expected_vectors(plan, *call->nd);
  if (status == FARSUM_OK) status = farsum_set_progress(plan, call->progress, NULL);
  for (const place *at = places; at < places + PLACES && status == FARSUM_OK; at++)
    if (at->count && at->field[0]) status = sum_at(plan, call, points, at);
  farsum_plan_destroy(plan);
  return status;
}

static farsum_status sum(const fs_fmm3d_call *call, const place places[PLACES]) {
  fs_fmm3d_points points = {call->source, call->targ, places[0].count, places[1].count, NULL};
  if (!is_count(*call->nd) || !is_count(points.n_sources) || !is_count(points.n_targets))
    return FARSUM_ERROR_COUNT;
  if (*call->nd == 0) return FARSUM_OK;
  if ((points.n_sources && !points.sources) || (points.n_targets && !points.targets))
    return FARSUM_ERROR_NULL;
  if (!fs_fmm3d_merge_close_points(&points)) return FARSUM_ERROR_OUT_OF_MEMORY;
  const farsum_status status = sum_at_each(call, &points, places);
  free(points.copy);
  return status;
}

/* FMM3D fails only for lack of memory, so many of its callers never look at `ier`. */
static void spoil(const place *at, int64_t nd) {
  for (int k = 0; k < FIELDS && at->field[k]; k++)
    for (int64_t i = 0; i < nd * components[k] * at->count; i++) at->field[k][i] = NAN;
}

farsum_fmm3d_int fs_fmm3d_fast(const fs_fmm3d_call *call) {
  const place places[PLACES] = {
      {false, *call->nsource, {call->pot, call->grad, call->hess}},
      {true, call->ntarg ? *call->ntarg : 0, {call->pottarg, call->gradtarg, call->hesstarg}}};
  const farsum_status status = sum(call, places);
  if (status == FARSUM_OK) return 0;
  /* A bad count is mostly a 32-bit integer read as 64 bits, and then no array's size can be trusted. */
  for (int k = 0; k < PLACES && status != FARSUM_ERROR_COUNT; k++) spoil(&places[k], *call->nd);
  return status == FARSUM_ERROR_OUT_OF_MEMORY ? FARSUM_FMM3D_OUT_OF_MEMORY
                                              : FARSUM_FMM3D_FAILED + (int)status;
}
