/* What a plan did, item by item. */
#include "api/plan.h"
#include "sum/steps.h"

typedef enum { OF_MEMORY, OF_TREE, OF_PAIRS, OF_PHASE, OF_RANK, OF_OUTCOME } origin;

static const struct {
  const char *name;
  origin origin;
} items[] = {
    [FARSUM_REPORT_BACKEND] = {"backend", OF_TREE},
    [FARSUM_REPORT_METHOD] = {"method", OF_TREE},
    [FARSUM_REPORT_ORDER] = {"order", OF_OUTCOME},
    [FARSUM_REPORT_PRECISION] = {"precision", OF_OUTCOME},
    [FARSUM_REPORT_LEVELS] = {"levels", OF_TREE},
    [FARSUM_REPORT_LEAVES] = {"leaves", OF_TREE},
    [FARSUM_REPORT_P2P_PAIRS] = {"p2p_pairs", OF_PAIRS},
    [FARSUM_REPORT_M2L_PAIRS] = {"m2l_pairs", OF_PAIRS},
    [FARSUM_REPORT_M2P_PAIRS] = {"m2p_pairs", OF_PAIRS},
    [FARSUM_REPORT_P2L_PAIRS] = {"p2l_pairs", OF_PAIRS},
    [FARSUM_REPORT_PASSES] = {"passes", OF_OUTCOME},
    [FARSUM_REPORT_RECOMPUTED] = {"recomputed", OF_OUTCOME},
    [FARSUM_REPORT_ESTIMATED_ERROR] = {"estimated_error", OF_OUTCOME},
    [FARSUM_REPORT_POTENTIAL_ERROR] = {"potential_error", OF_OUTCOME},
    [FARSUM_REPORT_GRADIENT_ERROR] = {"gradient_error", OF_OUTCOME},
    [FARSUM_REPORT_HOST_BYTES] = {"host_bytes", OF_MEMORY},
    [FARSUM_REPORT_DEVICE_BYTES] = {"device_bytes", OF_MEMORY},
    [FARSUM_REPORT_ALLOCATIONS] = {"allocations", OF_MEMORY},
    [FARSUM_REPORT_TREE_SECONDS] = {"tree_seconds", OF_PHASE},
    [FARSUM_REPORT_LOAD_SECONDS] = {"load_seconds", OF_PHASE},
    [FARSUM_REPORT_OPERATOR_SECONDS] = {"operator_seconds", OF_PHASE},
    [FARSUM_REPORT_P2P_SECONDS] = {"p2p_seconds", OF_PHASE},
    [FARSUM_REPORT_P2M_SECONDS] = {"p2m_seconds", OF_PHASE},
    [FARSUM_REPORT_M2M_SECONDS] = {"m2m_seconds", OF_PHASE},
    [FARSUM_REPORT_CONTROL_SECONDS] = {"control_seconds", OF_PHASE},
    [FARSUM_REPORT_M2L_SECONDS] = {"m2l_seconds", OF_PHASE},
    [FARSUM_REPORT_P2L_SECONDS] = {"p2l_seconds", OF_PHASE},
    [FARSUM_REPORT_L2L_SECONDS] = {"l2l_seconds", OF_PHASE},
    [FARSUM_REPORT_L2P_SECONDS] = {"l2p_seconds", OF_PHASE},
    [FARSUM_REPORT_M2P_SECONDS] = {"m2p_seconds", OF_PHASE},
    [FARSUM_REPORT_VERIFY_SECONDS] = {"verify_seconds", OF_PHASE},
    [FARSUM_REPORT_STORE_SECONDS] = {"store_seconds", OF_PHASE},
    [FARSUM_REPORT_SOFTENING_SECONDS] = {"softening_seconds", OF_PHASE},
    [FARSUM_REPORT_SOFTENING_PAIRS] = {"softening_pairs", OF_OUTCOME},
    [FARSUM_REPORT_HESSIAN_ERROR] = {"hessian_error", OF_OUTCOME},
    [FARSUM_REPORT_IMAGES] = {"images", OF_TREE},
    [FARSUM_REPORT_IMAGE_SECONDS] = {"image_seconds", OF_PHASE},
    [FARSUM_REPORT_EXCLUSION_SECONDS] = {"exclusion_seconds", OF_PHASE},
    [FARSUM_REPORT_DEVICE] = {"device", OF_TREE},
    [FARSUM_REPORT_OWNED_POINTS] = {"owned_points", OF_RANK},
    [FARSUM_REPORT_HALO_POINTS] = {"halo_points", OF_RANK},
    [FARSUM_REPORT_HALO_CELLS] = {"halo_cells", OF_RANK},
    [FARSUM_REPORT_BYTES_RECEIVED] = {"bytes_received", OF_RANK},
    [FARSUM_REPORT_HALO_BYTES] = {"halo_bytes", OF_RANK},
    [FARSUM_REPORT_EXCHANGE_SECONDS] = {"exchange_seconds", OF_RANK},
    [FARSUM_REPORT_REFITS] = {"refits", OF_TREE},
    [FARSUM_REPORT_SERIAL_SYSTEMS] = {"serial_systems", OF_OUTCOME},
    [FARSUM_REPORT_SHORT_RANGE_ERROR] = {"short_range_error", OF_OUTCOME},
    [FARSUM_REPORT_ITERATIONS] = {"iterations", OF_OUTCOME},
};
enum { ITEMS = sizeof items / sizeof *items };

const char *farsum_report_name(farsum_report_item item) {
  return (unsigned)item < ITEMS ? items[item].name : NULL;
}

static double memory_item(const farsum_plan *plan, farsum_report_item item) {
  const fs_workspace *gpu = plan->cuda_state;
  const fs_arena *const arena[] = {gpu ? gpu->arena : NULL, &plan->context.host,
                                   gpu ? gpu->host_arena[0] : NULL, gpu ? gpu->host_arena[1] : NULL};
  double total = plan->batch.inner ? memory_item(plan->batch.inner, item) : 0;
  for (int i = 0; i < 4; i++)
    if (arena[i] && item == FARSUM_REPORT_ALLOCATIONS)
      total += (double)arena[i]->allocations;
    else if (arena[i] && (i == 0) == (item == FARSUM_REPORT_DEVICE_BYTES))
      total += (double)arena[i]->bytes;
  return total;
}

static farsum_status pairs_item(farsum_plan *plan, fs_call *call, farsum_report_item item, double *value) {
  const fs_engine *engine = &plan->engine;
  if (engine->systems) {
    *value = item == FARSUM_REPORT_P2P_PAIRS ? engine->systems->pairs : 0;
    return FARSUM_OK;
  }
  if (plan->has_outcome && plan->outcome.direct) {
    *value = item == FARSUM_REPORT_P2P_PAIRS ? (double)engine->whole.sources * (double)engine->rows : 0;
    return FARSUM_OK;
  }
  const fs_pair_counting job = {engine->work->arrays.tree, engine->work->treecode};
  if (!plan->has_pairs) FS_TRY(fs_enter_backend(call, engine));
  if (!plan->has_pairs)
    FS_TRY(engine->boxes
               ? fs_count_pairs_in_boxes(engine, &plan->pairs)
               : FS_RUN_TALLY(engine, fs_count_cell_pairs, &job, 8 * (int64_t)job.tree.groups, &plan->pairs));
  plan->has_pairs = true;
  *value = plan->pairs.sum[item - FARSUM_REPORT_P2P_PAIRS];
  return FARSUM_OK;
}

static farsum_status phase_item(farsum_plan *plan, fs_call *call, farsum_report_item item, double *value) {
  if (!plan->has_times) {
    FS_TRY(fs_enter_backend(call, &plan->engine));
    FS_TRY(plan->engine.backend->phase_seconds(plan->engine.work, plan->seconds));
    plan->has_times = true;
  }
  *value = plan->seconds[item];
  return FARSUM_OK;
}

static farsum_status outcome_item(farsum_plan *plan, farsum_report_item item, double *value) {
  const fs_outcome *outcome = &plan->outcome;
  if (!plan->has_outcome)
    return fs_fail(&plan->context.error, FARSUM_ERROR_SEQUENCE,
                   "farsum_report: %s needs farsum_evaluate first", farsum_report_name(item));
  const double values[ITEMS] = {
      [FARSUM_REPORT_ORDER] = outcome->accuracy.order,
      [FARSUM_REPORT_PRECISION] = outcome->accuracy.arithmetic == FS_SINGLE ? FARSUM_FLOAT : FARSUM_DOUBLE,
      [FARSUM_REPORT_PASSES] = outcome->passes,
      [FARSUM_REPORT_SERIAL_SYSTEMS] = plan->engine.systems ? plan->batch.serial : 0,
      [FARSUM_REPORT_RECOMPUTED] = outcome->recomputed,
      [FARSUM_REPORT_ESTIMATED_ERROR] = outcome->estimated_error,
      [FARSUM_REPORT_POTENTIAL_ERROR] = outcome->measured_error[FS_POTENTIAL],
      [FARSUM_REPORT_GRADIENT_ERROR] = outcome->measured_error[FS_GRADIENT],
      [FARSUM_REPORT_SOFTENING_PAIRS] = (double)outcome->corrected_pairs,
      [FARSUM_REPORT_SHORT_RANGE_ERROR] = plan->molecules.measured_error,
      [FARSUM_REPORT_ITERATIONS] = plan->molecules.iterations,
      [FARSUM_REPORT_HESSIAN_ERROR] = outcome->measured_error[FS_HESSIAN]};
  *value = values[item];
  return FARSUM_OK;
}

/* A lone plan owns all its points. */
static double rank_item(const fs_engine *engine, farsum_report_item item) {
  const fs_spread *spread = engine->spread;
  if (!spread)
    return item == FARSUM_REPORT_OWNED_POINTS
               ? (double)(engine->whole.points + engine->sources - engine->particles)
               : 0;
  if (engine->boxes && item <= FARSUM_REPORT_HALO_CELLS)
    return fs_report_on_brick(fs_bricks_of(engine), item);
  const fs_spread_room *room = fs_room_of(engine);
  const fs_traffic *points = &spread->ranks.traffic[FS_FOR_POINTS], *sum = &spread->ranks.traffic[FS_FOR_SUM];
  const double values[ITEMS] = {[FARSUM_REPORT_OWNED_POINTS] = (double)room->route[FS_SOURCES].received +
                                                               room->route[FS_TARGETS].received,
                                [FARSUM_REPORT_HALO_POINTS] = room->halo.received,
                                [FARSUM_REPORT_HALO_CELLS] = room->stubs.received,
                                [FARSUM_REPORT_BYTES_RECEIVED] = points->bytes + sum->bytes,
                                [FARSUM_REPORT_HALO_BYTES] = points->halo_bytes + sum->halo_bytes,
                                [FARSUM_REPORT_EXCHANGE_SECONDS] = points->seconds + sum->seconds};
  return values[item];
}

static double tree_item(const farsum_plan *plan, farsum_report_item item) {
  const fs_engine *engine = &plan->engine;
  const bool direct = plan->has_outcome ? plan->outcome.direct : engine->whole.direct;
  const double values[ITEMS] = {
      [FARSUM_REPORT_BACKEND] = engine->backend->kind,
      [FARSUM_REPORT_METHOD] = direct ? FARSUM_DIRECT : plan->request.method,
      [FARSUM_REPORT_LEVELS] = engine->shape->levels,
      [FARSUM_REPORT_LEAVES] = (double)engine->shape->leaves,
      [FARSUM_REPORT_IMAGES] = (double)(engine->whole.sources - engine->whole.particles),
      [FARSUM_REPORT_REFITS] = engine->boxes ? engine->boxes->points.refits : engine->refits,
      [FARSUM_REPORT_DEVICE] = fs_is_on_device(engine) ? engine->context->device : -1};
  return values[item];
}

static farsum_status engine_item(farsum_plan *plan, fs_call *call, farsum_report_item item, double *value) {
  const fs_engine *engine = &plan->engine;
  if (!plan->has_points)
    return fs_fail(&plan->context.error, FARSUM_ERROR_SEQUENCE,
                   "farsum_report: %s needs farsum_set_points first", farsum_report_name(item));
  if (plan->lacks_tree || (engine->spread && !engine->boxes && !engine->spread->complete))
    return fs_fail(&plan->context.error, FARSUM_ERROR_SEQUENCE,
                   "farsum_report: %s needs a tree, and the latest could not be built",
                   farsum_report_name(item));
  const origin from = items[item].origin;
  if (from == OF_PAIRS) return pairs_item(plan, call, item, value);
  if (from == OF_PHASE) return phase_item(plan, call, item, value);
  if (from == OF_OUTCOME) return outcome_item(plan, item, value);
  *value = from == OF_RANK ? rank_item(engine, item) : tree_item(plan, item);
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
  if (items[item].origin != OF_MEMORY) return fs_end_call(&call, engine_item(plan, &call, item, value));
  *value = memory_item(plan, item);
  return fs_end_call(&call, FARSUM_OK);
}
