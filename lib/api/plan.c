/* A plan's life and its options. */
#include "api/plan.h"

#include <stdlib.h>

#include "base/parallel.h"

enum { MOST_THREADS = 4096 };

farsum_status farsum_plan_create(farsum_plan **plan) {
  if (!plan) return FARSUM_ERROR_NULL;
  farsum_plan *made = *plan = calloc(1, sizeof *made);
  if (!made) return FARSUM_ERROR_OUT_OF_MEMORY;
  made->context.host = fs_host_arena(&made->context.error);
  made->context.device = -1;
  made->request = (fs_request){.tolerance = 1e-6, .order = -1, .optimism = 1, .expected_vectors = 1};
  made->prefactor = 1;
  return FARSUM_OK;
}

static void drop_cuda_state(farsum_plan *plan) {
  fs_call call;
  if (!plan->cuda_state) return;
  fs_begin_call(plan, &call);
  fs_cuda_backend()->destroy(plan->cuda_state);
  plan->cuda_state = NULL;
  (void)fs_end_call(&call, FARSUM_OK);
}

void farsum_plan_destroy(farsum_plan *plan) {
  if (!plan) return;
  fs_arena_clear(&plan->context.host);
  drop_cuda_state(plan);
  if (plan->cpu_state) fs_cpu_backend()->destroy(plan->cpu_state);
  free(plan);
}

const char *farsum_message(const farsum_plan *plan) {
  return plan ? plan->context.error.message : "plan: null pointer";
}

bool fs_touch(farsum_plan *plan) {
  if (plan) plan->context.error.message[0] = '\0';
  return plan != NULL;
}

void fs_begin_call(farsum_plan *plan, fs_call *call) {
  (void)fegetenv(&call->callers_mode);
  (void)fesetenv(FE_DFL_ENV);
  call->entered = NULL;
  (void)fs_touch(plan);
  plan->context.threads = plan->wanted_threads ? plan->wanted_threads : fs_default_threads();
}

farsum_status fs_enter_backend(fs_call *call, const fs_backend *backend, void *state) {
  if (!backend->enter) return FARSUM_OK;
  FS_TRY(backend->enter(state));
  call->entered = backend;
  call->state = state;
  return FARSUM_OK;
}

farsum_status fs_end_call(fs_call *call, farsum_status status) {
  if (call->entered) call->entered->leave(call->state);
  (void)fesetenv(&call->callers_mode);
  return status;
}

fs_context *fs_plan_context(farsum_plan *plan) { return &plan->context; }

void fs_plan_set_optimism(farsum_plan *plan, double factor) { plan->request.optimism = factor; }

static farsum_status refuse(farsum_plan *plan, const char *option, long long value, const char *allowed) {
  return fs_fail(&plan->context.error, FARSUM_ERROR_OPTION, "%s: %lld is not %s", option, value, allowed);
}

void fs_discard_points(farsum_plan *plan) {
  plan->has_points = plan->has_pairs = plan->has_outcome = plan->has_results = plan->lacks_tree = false;
}

static void discard_points_if(farsum_plan *plan, bool changed) {
  if (changed) fs_discard_points(plan);
}

farsum_status farsum_set_tolerance(farsum_plan *plan, double tolerance) {
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  fs_begin_call(plan, &call);
  if (!(tolerance >= FARSUM_MIN_TOLERANCE && tolerance <= FARSUM_MAX_TOLERANCE))
    return fs_end_call(&call, fs_fail(&plan->context.error, FARSUM_ERROR_TOLERANCE,
                                      "tolerance: %g is not from %g to %g", tolerance, FARSUM_MIN_TOLERANCE,
                                      FARSUM_MAX_TOLERANCE));
  if (tolerance != plan->request.tolerance) plan->kept_order = 0;
  plan->request.tolerance = tolerance;
  plan->request.order = -1;
  return fs_end_call(&call, FARSUM_OK);
}

farsum_status farsum_set_order(farsum_plan *plan, int order, farsum_type precision) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  if (order < 0 || order > FARSUM_MAX_ORDER)
    return fs_fail(&plan->context.error, FARSUM_ERROR_ORDER, "order: %d is not from 0 to %d", order,
                   FARSUM_MAX_ORDER);
  if (precision != FARSUM_DOUBLE && precision != FARSUM_FLOAT)
    return refuse(plan, "precision", (int)precision, "FARSUM_DOUBLE or FARSUM_FLOAT");
  plan->request.order = order;
  plan->request.precision = precision;
  return FARSUM_OK;
}

farsum_status farsum_set_prefactor(farsum_plan *plan, double prefactor) {
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  fs_begin_call(plan, &call);
  if (!isfinite(prefactor))
    return fs_end_call(&call,
                       fs_fail(&plan->context.error, FARSUM_ERROR_NOT_FINITE, "prefactor: not finite"));
  plan->prefactor = prefactor;
  return fs_end_call(&call, FARSUM_OK);
}

farsum_status farsum_set_threads(farsum_plan *plan, int threads) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  if (threads < 0 || threads > MOST_THREADS) return refuse(plan, "threads", threads, "from 0 to 4096");
  plan->wanted_threads = threads;
  return FARSUM_OK;
}

farsum_status farsum_set_stream(farsum_plan *plan, void *stream) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  plan->context.stream = stream;
  return FARSUM_OK;
}

farsum_status farsum_set_verify(farsum_plan *plan, int64_t samples) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  if (samples < 0 || samples > FARSUM_MAX_COUNT)
    return fs_fail(&plan->context.error, FARSUM_ERROR_COUNT, "samples: %lld is not from 0 to %d",
                   (long long)samples, FARSUM_MAX_COUNT);
  plan->request.samples = samples;
  return FARSUM_OK;
}

farsum_status farsum_set_frozen(farsum_plan *plan, int frozen) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  plan->request.frozen = frozen != 0;
  return FARSUM_OK;
}

farsum_status farsum_set_l2_bound(farsum_plan *plan, int bounded) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  plan->request.l2_bound = bounded != 0;
  return FARSUM_OK;
}

farsum_status farsum_set_method(farsum_plan *plan, farsum_method method) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  if ((unsigned)method > FARSUM_DIRECT) return refuse(plan, "method", (int)method, "a farsum_method");
  discard_points_if(plan, method != plan->request.method);
  plan->request.method = method;
  return FARSUM_OK;
}

farsum_status fs_require_device(farsum_plan *plan, int device) {
  fs_error *error = &plan->context.error;
  if (!fs_cuda_backend())
    return fs_fail(error, FARSUM_ERROR_NO_DEVICE,
                   "backend cuda: no device can be used, as farsum was built without CUDA");
  const int count = farsum_device_count();
  if (count == 0)
    return fs_fail(error, FARSUM_ERROR_NO_DEVICE, "backend cuda: no usable CUDA device or driver was found");
  if (device >= count)
    return fs_fail(error, FARSUM_ERROR_NO_DEVICE, "device: %d does not exist; there are %d", device, count);
  return FARSUM_OK;
}

farsum_status farsum_set_backend(farsum_plan *plan, farsum_backend backend) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  if ((unsigned)backend > FARSUM_BACKEND_CUDA)
    return refuse(plan, "backend", (int)backend, "a farsum_backend");
  if (backend == FARSUM_BACKEND_CUDA) FS_TRY(fs_require_device(plan, plan->context.device));
  discard_points_if(plan, backend != plan->wanted_backend);
  plan->wanted_backend = backend;
  return FARSUM_OK;
}

farsum_status farsum_set_device(farsum_plan *plan, int device) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  if (device < -1)
    return fs_fail(&plan->context.error, FARSUM_ERROR_NO_DEVICE, "device: %d does not exist", device);
  if (device >= 0) FS_TRY(fs_require_device(plan, device));
  if (device == plan->context.device) return FARSUM_OK;
  fs_discard_points(plan);
  drop_cuda_state(plan);
  plan->context.device = device;
  return FARSUM_OK;
}

farsum_status farsum_set_leaf_size(farsum_plan *plan, int leaf_size) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  if (leaf_size < 0 || leaf_size > FARSUM_MAX_COUNT)
    return refuse(plan, "leaf_size", leaf_size, "from 0 to FARSUM_MAX_COUNT");
  discard_points_if(plan, leaf_size != plan->request.leaf_size);
  plan->request.leaf_size = leaf_size;
  return FARSUM_OK;
}

farsum_status farsum_set_tree_builder(farsum_plan *plan, farsum_memory where) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  if (where != FARSUM_HOST && where != FARSUM_DEVICE)
    return refuse(plan, "tree builder: where", (int)where, "a farsum_memory");
  discard_points_if(plan, (where == FARSUM_HOST) != plan->context.host_tree);
  plan->context.host_tree = where == FARSUM_HOST;
  return FARSUM_OK;
}

static farsum_status set_softening(farsum_plan *plan, farsum_softening kernel, double length) {
  if (kernel != FARSUM_SPLINE && kernel != FARSUM_PLUMMER)
    return refuse(plan, "softening kernel", (int)kernel, "a farsum_softening");
  if (!isfinite(length))
    return fs_fail(&plan->context.error, FARSUM_ERROR_NOT_FINITE, "softening: the length is not finite");
  if (length < 0)
    return fs_fail(&plan->context.error, FARSUM_ERROR_VALUE, "softening: the length, %g, is negative",
                   length);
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

farsum_status farsum_set_expected_vectors(farsum_plan *plan, int64_t vectors) {
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  if (vectors < 1 || vectors > FARSUM_MAX_COUNT)
    return fs_fail(&plan->context.error, FARSUM_ERROR_COUNT, "expected vectors: %lld is not from 1 to %d",
                   (long long)vectors, FARSUM_MAX_COUNT);
  discard_points_if(plan, vectors != plan->request.expected_vectors);
  plan->request.expected_vectors = vectors;
  return FARSUM_OK;
}
