/* What a plan did, item by item. */
#include "api/plan.h"

const char *farsum_report_name(farsum_report_item item) {
  static const char *const names[] = {"backend",
                                      "method",
                                      "order",
                                      "precision",
                                      "levels",
                                      "leaves",
                                      "p2p_pairs",
                                      "m2l_pairs",
                                      "m2p_pairs",
                                      "p2l_pairs",
                                      "passes",
                                      "recomputed",
                                      "estimated_error",
                                      "potential_error",
                                      "gradient_error",
                                      "host_bytes",
                                      "device_bytes",
                                      "allocations",
                                      "tree_seconds",
                                      "load_seconds",
                                      "operator_seconds",
                                      "p2p_seconds",
                                      "p2m_seconds",
                                      "m2m_seconds",
                                      "control_seconds",
                                      "m2l_seconds",
                                      "p2l_seconds",
                                      "l2l_seconds",
                                      "l2p_seconds",
                                      "m2p_seconds",
                                      "verify_seconds",
                                      "store_seconds",
                                      "softening_seconds",
                                      "softening_pairs",
                                      "hessian_error",
                                      "images",
                                      "image_seconds",
                                      "exclusion_seconds",
                                      "device",
                                      "owned_points",
                                      "halo_points",
                                      "halo_cells",
                                      "bytes_received",
                                      "halo_bytes",
                                      "exchange_seconds"};
  return (unsigned)item < sizeof names / sizeof *names ? names[item] : NULL;
}

static double memory_item(const farsum_plan *plan, farsum_report_item item) {
  size_t host_bytes = 0, device_bytes = 0;
  int64_t allocations = 0;
  if (plan->cuda_state) fs_cuda_backend()->usage(plan->cuda_state, &host_bytes, &device_bytes, &allocations);
  if (item == FARSUM_REPORT_HOST_BYTES) return (double)(host_bytes + plan->context.host.bytes);
  if (item == FARSUM_REPORT_DEVICE_BYTES) return (double)device_bytes;
  return (double)(allocations + plan->context.host.allocations);
}

static farsum_status pairs_item(farsum_plan *plan, farsum_report_item item, double *value) {
  const fs_engine *engine = &plan->engine;
  if (plan->has_outcome && plan->outcome.direct) {
    *value = item == FARSUM_REPORT_P2P_PAIRS ? (double)engine->whole.sources * (double)engine->rows : 0;
    return FARSUM_OK;
  }
  if (!plan->has_pairs) FS_TRY(engine->backend->count_pairs(engine->state, &plan->pairs));
  plan->has_pairs = true;
  const int64_t in_order[] = {plan->pairs.p2p, plan->pairs.m2l, plan->pairs.m2p, plan->pairs.p2l};
  *value = (double)in_order[item - FARSUM_REPORT_P2P_PAIRS];
  return FARSUM_OK;
}

static farsum_status outcome_item(farsum_plan *plan, farsum_report_item item, double *value) {
  const fs_outcome *outcome = &plan->outcome;
  if (!plan->has_outcome)
    return fs_fail(&plan->context.error, FARSUM_ERROR_SEQUENCE,
                   "farsum_report: %s needs farsum_evaluate first", farsum_report_name(item));
  const double values[] = {[FARSUM_REPORT_ORDER] = outcome->accuracy.order,
                           [FARSUM_REPORT_PRECISION] =
                               outcome->accuracy.arithmetic == FS_SINGLE ? FARSUM_FLOAT : FARSUM_DOUBLE,
                           [FARSUM_REPORT_PASSES] = outcome->passes,
                           [FARSUM_REPORT_RECOMPUTED] = outcome->recomputed,
                           [FARSUM_REPORT_ESTIMATED_ERROR] = outcome->estimated_error,
                           [FARSUM_REPORT_POTENTIAL_ERROR] = outcome->measured_error[FS_POTENTIAL],
                           [FARSUM_REPORT_GRADIENT_ERROR] = outcome->measured_error[FS_GRADIENT],
                           [FARSUM_REPORT_SOFTENING_PAIRS] = (double)outcome->softening_pairs,
                           [FARSUM_REPORT_HESSIAN_ERROR] = outcome->measured_error[FS_HESSIAN]};
  *value = values[item];
  return FARSUM_OK;
}

/* A lone plan owns all its points. */
static double rank_item(const fs_engine *engine, farsum_report_item item) {
  const fs_spread *spread = engine->spread;
  if (item == FARSUM_REPORT_DEVICE)
    return engine->backend->kind == FARSUM_BACKEND_CUDA ? engine->context->device : -1;
  if (!spread)
    return item == FARSUM_REPORT_OWNED_POINTS
               ? (double)(engine->whole.points + engine->sources - engine->particles)
               : 0;
  const fs_traffic *points = &spread->ranks.traffic[FS_FOR_POINTS], *sum = &spread->ranks.traffic[FS_FOR_SUM];
  const double values[] = {[FARSUM_REPORT_OWNED_POINTS] = (double)spread->route[FS_SOURCES].received +
                                                          spread->route[FS_TARGETS].received,
                           [FARSUM_REPORT_HALO_POINTS] = spread->halo.points.received,
                           [FARSUM_REPORT_HALO_CELLS] = spread->halo.stubs.received,
                           [FARSUM_REPORT_BYTES_RECEIVED] = points->bytes + sum->bytes,
                           [FARSUM_REPORT_HALO_BYTES] = points->halo_bytes + sum->halo_bytes,
                           [FARSUM_REPORT_EXCHANGE_SECONDS] = points->seconds + sum->seconds};
  return values[item];
}

static farsum_status engine_item(farsum_plan *plan, fs_call *call, farsum_report_item item, double *value) {
  const fs_engine *engine = &plan->engine;
  if (!plan->has_points)
    return fs_fail(&plan->context.error, FARSUM_ERROR_SEQUENCE,
                   "farsum_report: %s needs farsum_set_points first", farsum_report_name(item));
  if (plan->lacks_tree || (engine->spread && !engine->spread->halo.complete))
    return fs_fail(&plan->context.error, FARSUM_ERROR_SEQUENCE,
                   "farsum_report: %s needs a tree, and the latest could not be built",
                   farsum_report_name(item));
  FS_TRY(fs_enter_backend(call, engine->backend, engine->state));
  if (item >= FARSUM_REPORT_P2P_PAIRS && item <= FARSUM_REPORT_P2L_PAIRS)
    return pairs_item(plan, item, value);
  if ((item >= FARSUM_REPORT_TREE_SECONDS && item <= FARSUM_REPORT_SOFTENING_SECONDS) ||
      (item >= FARSUM_REPORT_IMAGE_SECONDS && item < FARSUM_REPORT_DEVICE))
    return engine->backend->phase_seconds(engine->state, item, value);
  if (item >= FARSUM_REPORT_DEVICE) {
    *value = rank_item(engine, item);
  } else if (item == FARSUM_REPORT_BACKEND) {
    *value = engine->backend->kind;
  } else if (item == FARSUM_REPORT_METHOD) {
    const bool direct = plan->has_outcome ? plan->outcome.direct : engine->whole.direct;
    *value = direct ? FARSUM_DIRECT : plan->request.method;
  } else if (item == FARSUM_REPORT_LEVELS) {
    *value = engine->shape->levels;
  } else if (item == FARSUM_REPORT_IMAGES) {
    *value = (double)(engine->whole.sources - engine->whole.particles);
  } else if (item == FARSUM_REPORT_LEAVES) {
    *value = (double)engine->shape->leaves;
  } else {
    return outcome_item(plan, item, value);
  }
  return FARSUM_OK;
}

farsum_status farsum_report(farsum_plan *plan, farsum_report_item item, double *value) {
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  if (!value) return fs_fail(&plan->context.error, FARSUM_ERROR_NULL, "value: null pointer");
  if (!farsum_report_name(item))
    return fs_fail(&plan->context.error, FARSUM_ERROR_OPTION, "item: %d is not a farsum_report_item",
                   (int)item);
  fs_begin_call(plan, &call);
  if (item < FARSUM_REPORT_HOST_BYTES || item > FARSUM_REPORT_ALLOCATIONS)
    return fs_end_call(&call, engine_item(plan, &call, item, value));
  *value = memory_item(plan, item);
  return fs_end_call(&call, FARSUM_OK);
}
