/* The options that are plain values. Each is checked, then accepted by all ranks, and only then set. */
#include "api/plan.h"

enum { MOST_THREADS = 4096 };

static farsum_status refuse(farsum_plan *plan, const char *option, long long value, const char *allowed) {
  return fs_fail(&plan->context.error, FARSUM_ERROR_OPTION, "%s: %lld is not %s", option, value, allowed);
}

/* `checked` is this rank's verdict. The values must be the same on all. */
static farsum_status accept(farsum_plan *plan, const char *option, farsum_status checked,
                            const double values[], int count) {
  fs_ranks *ranks = plan->context.ranks;
  fs_begin_collective(ranks, option, FS_FOR_OTHERS);
  return checked != FARSUM_OK ? fs_agree(ranks, checked) : fs_require_alike(ranks, option, values, count);
}

static farsum_status accept_common(farsum_plan *plan, const char *option, farsum_status checked,
                                   double value) {
  return accept(plan, option, checked, &value, 1);
}

/* For an option in which ranks may differ. If it `changes` the tree on any, all lose their points. */
static farsum_status accept_own(farsum_plan *plan, const char *option, farsum_status checked, bool changes) {
  fs_ranks *ranks = plan->context.ranks;
  fs_begin_collective(ranks, option, FS_FOR_OTHERS);
  FS_TRY(checked != FARSUM_OK ? fs_agree(ranks, checked) : fs_any_over(ranks, &changes, 1));
  if (changes) fs_discard_points(plan);
  return FARSUM_OK;
}

static void discard_points_if(farsum_plan *plan, bool changed) {
  if (changed) fs_discard_points(plan);
}

static farsum_status check_tolerance(farsum_plan *plan, double tolerance) {
  if (tolerance >= FARSUM_MIN_TOLERANCE && tolerance <= FARSUM_MAX_TOLERANCE) return FARSUM_OK;
  return fs_fail(&plan->context.error, FARSUM_ERROR_TOLERANCE, "tolerance: %g is not from %g to %g",
                 tolerance, FARSUM_MIN_TOLERANCE, FARSUM_MAX_TOLERANCE);
}

farsum_status farsum_set_tolerance(farsum_plan *plan, double tolerance) {
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  fs_begin_call(plan, &call);
  FS_TRY(fs_end_call(&call, accept_common(plan, "tolerance", check_tolerance(plan, tolerance), tolerance)));
  if (tolerance != plan->request.tolerance) plan->kept_order = 0;
  plan->request.tolerance = tolerance;
  plan->request.order = -1;
  return FARSUM_OK;
}

static farsum_status check_order(farsum_plan *plan, int order, farsum_type precision) {
  if (order < 0 || order > FARSUM_MAX_ORDER)
    return fs_fail(&plan->context.error, FARSUM_ERROR_ORDER, "order: %d is not from 0 to %d", order,
                   FARSUM_MAX_ORDER);
  if (precision == FARSUM_DOUBLE || precision == FARSUM_FLOAT) return FARSUM_OK;
  return refuse(plan, "precision", (int)precision, "FARSUM_DOUBLE or FARSUM_FLOAT");
}

farsum_status farsum_set_order(farsum_plan *plan, int order, farsum_type precision) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  FS_TRY(accept(plan, "order and precision", check_order(plan, order, precision),
                (double[]){order, precision}, 2));
  plan->request.order = order;
  plan->request.precision = precision;
  return FARSUM_OK;
}

farsum_status farsum_set_prefactor(farsum_plan *plan, double prefactor) {
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  fs_begin_call(plan, &call);
  const farsum_status checked =
      isfinite(prefactor) ? FARSUM_OK
                          : fs_fail(&plan->context.error, FARSUM_ERROR_NOT_FINITE, "prefactor: not finite");
  FS_TRY(fs_end_call(&call, accept_own(plan, "prefactor", checked, false)));
  plan->prefactor = prefactor;
  return FARSUM_OK;
}

farsum_status farsum_set_threads(farsum_plan *plan, int threads) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  const bool valid = threads >= 0 && threads <= MOST_THREADS;
  FS_TRY(accept_own(plan, "threads", valid ? FARSUM_OK : refuse(plan, "threads", threads, "from 0 to 4096"),
                    false));
  plan->wanted_threads = threads;
  return FARSUM_OK;
}

farsum_status farsum_set_stream(farsum_plan *plan, void *stream) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  FS_TRY(accept_own(plan, "stream", FARSUM_OK, false));
  plan->context.stream = stream;
  return FARSUM_OK;
}

farsum_status farsum_set_progress(farsum_plan *plan, farsum_progress *callback, void *data) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  FS_TRY(accept_own(plan, "progress", FARSUM_OK, false));
  plan->context.progress.callback = callback, plan->context.progress.data = data;
  return FARSUM_OK;
}

static farsum_status accept_count(farsum_plan *plan, const char *option, int64_t count, int least) {
  const farsum_status checked =
      count >= least && count <= FARSUM_MAX_COUNT
          ? FARSUM_OK
          : fs_fail(&plan->context.error, FARSUM_ERROR_COUNT, "%s: %lld is not from %d to %d", option,
                    (long long)count, least, FARSUM_MAX_COUNT);
  return accept_common(plan, option, checked, (double)count);
}

farsum_status farsum_set_verify(farsum_plan *plan, int64_t samples) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  FS_TRY(accept_count(plan, "samples", samples, 0));
  plan->request.samples = samples;
  return FARSUM_OK;
}

farsum_status farsum_set_expected_vectors(farsum_plan *plan, int64_t vectors) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  FS_TRY(accept_count(plan, "expected vectors", vectors, 1));
  discard_points_if(plan, vectors != plan->request.expected_vectors);
  plan->request.expected_vectors = vectors;
  return FARSUM_OK;
}

farsum_status farsum_set_frozen(farsum_plan *plan, int frozen) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  FS_TRY(accept_common(plan, "frozen", FARSUM_OK, frozen != 0));
  plan->request.frozen = frozen != 0;
  return FARSUM_OK;
}

farsum_status farsum_set_refit(farsum_plan *plan, int refit) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  FS_TRY(accept_common(plan, "refit", FARSUM_OK, refit != 0));
  plan->refit = refit != 0;
  return FARSUM_OK;
}

farsum_status farsum_set_l2_bound(farsum_plan *plan, int bounded) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  FS_TRY(accept_common(plan, "l2_bound", FARSUM_OK, bounded != 0));
  plan->request.l2_bound = bounded != 0;
  return FARSUM_OK;
}

farsum_status farsum_set_method(farsum_plan *plan, farsum_method method) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  const bool valid = (unsigned)method <= FARSUM_DIRECT;
  FS_TRY(accept_common(plan, "method",
                       valid ? FARSUM_OK : refuse(plan, "method", (int)method, "a farsum_method"), method));
  discard_points_if(plan, method != plan->request.method);
  plan->request.method = method;
  return FARSUM_OK;
}

static farsum_status check_backend(farsum_plan *plan, farsum_backend backend) {
  if ((unsigned)backend > FARSUM_BACKEND_CUDA)
    return refuse(plan, "backend", (int)backend, "a farsum_backend");
  return backend == FARSUM_BACKEND_CUDA ? fs_require_device(plan, plan->wanted_device) : FARSUM_OK;
}

farsum_status farsum_set_backend(farsum_plan *plan, farsum_backend backend) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  FS_TRY(accept_common(plan, "backend", check_backend(plan, backend), backend));
  discard_points_if(plan, backend != plan->wanted_backend);
  plan->wanted_backend = backend;
  return FARSUM_OK;
}

static farsum_status check_device(farsum_plan *plan, int device) {
  if (device < -1)
    return fs_fail(&plan->context.error, FARSUM_ERROR_NO_DEVICE, "device: %d does not exist", device);
  return device >= 0 ? fs_require_device(plan, device) : FARSUM_OK;
}

farsum_status farsum_set_device(farsum_plan *plan, int device) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  FS_TRY(accept_own(plan, "device", check_device(plan, device), device != plan->wanted_device));
  if (device != plan->wanted_device) fs_drop_cuda_state(plan);
  plan->wanted_device = device;
  return FARSUM_OK;
}

farsum_status farsum_set_leaf_size(farsum_plan *plan, int leaf_size) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  const bool valid = leaf_size >= 0 && leaf_size <= FARSUM_MAX_COUNT;
  FS_TRY(accept_common(plan, "leaf_size",
                       valid ? FARSUM_OK : refuse(plan, "leaf_size", leaf_size, "from 0 to FARSUM_MAX_COUNT"),
                       leaf_size));
  discard_points_if(plan, leaf_size != plan->request.leaf_size);
  plan->request.leaf_size = leaf_size;
  return FARSUM_OK;
}

farsum_status farsum_set_tree_builder(farsum_plan *plan, farsum_memory where) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  const bool on_host = where == FARSUM_HOST, valid = on_host || where == FARSUM_DEVICE;
  FS_TRY(accept_own(plan, "tree builder",
                    valid ? FARSUM_OK : refuse(plan, "tree builder: where", (int)where, "a farsum_memory"),
                    on_host != plan->context.host_tree));
  plan->context.host_tree = on_host;
  return FARSUM_OK;
}

static farsum_status check_softening(farsum_plan *plan, farsum_softening kernel, double length) {
  if (fs_reach(kernel) == 0) return refuse(plan, "softening kernel", (int)kernel, "a farsum_softening");
  if (!isfinite(length))
    return fs_fail(&plan->context.error, FARSUM_ERROR_NOT_FINITE, "softening: the length is not finite");
  if (length >= 0) return FARSUM_OK;
  return fs_fail(&plan->context.error, FARSUM_ERROR_VALUE, "softening: the length, %g, is negative", length);
}

static farsum_status set_softening(farsum_plan *plan, farsum_softening kernel, double length) {
  FS_TRY(accept(plan, "softening", check_softening(plan, kernel, length), (double[]){kernel, length}, 2));
  discard_points_if(plan, kernel != plan->kernel || length != plan->common_length);
  plan->kernel = kernel;
  plan->common_length = length;
  return FARSUM_OK;
}

farsum_status farsum_set_softening(farsum_plan *plan, farsum_softening kernel, double length) {
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  fs_begin_call(plan, &call);
  return fs_end_call(&call, set_softening(plan, kernel, length));
}
