/* farsum_set_points: picks the back end, checks the positions and has the tree built. */
#include "api/arrays.h"
#include "api/plan.h"

/* Points from which a GPU gains on host arrays, their way there and back included. */
enum { GPU_GAINS_FROM = 20000 };
/* Points in a cell that cannot be split, from which their quadratic cost is refused. */
enum { MOST_UNSPLIT = 1 << 16 };

static farsum_status check_count(fs_error *error, const char *name, int64_t count) {
  if (count >= 0 && count <= FARSUM_MAX_COUNT) return FARSUM_OK;
  return fs_fail(error, FARSUM_ERROR_COUNT, "%s: %lld is not from 0 to %d", name, (long long)count,
                 FARSUM_MAX_COUNT);
}

static farsum_status describe(fs_error *error, int64_t n_sources, const farsum_input *sources,
                              int64_t n_targets, const farsum_input *targets, fs_points *points) {
  FS_TRY(check_count(error, "n_sources", n_sources));
  FS_TRY(check_count(error, "n_targets", n_targets));
  points->separate_targets = targets != NULL;
  FS_TRY(fs_view_input(error, "sources", sources, n_sources, 3, &points->sources));
  return fs_view_input(error, "targets", targets, n_targets, 3, &points->targets);
}

static farsum_status pick_backend(farsum_plan *plan, const fs_points *points, fs_engine *engine) {
  bool cuda = plan->wanted_backend == FARSUM_BACKEND_CUDA;
  if (plan->wanted_backend == FARSUM_BACKEND_AUTO)
    cuda = points->sources.on_device || points->targets.on_device ||
           (points->sources.count + points->targets.count >= GPU_GAINS_FROM && farsum_device_count() > 0);
  void **state = cuda ? &plan->cuda_state : &plan->cpu_state;
  if (cuda && !*state) FS_TRY(fs_require_device(plan, plan->context.device));
  engine->backend = cuda ? fs_cuda_backend() : fs_cpu_backend();
  if (!*state) {
    void *created = NULL;
    FS_TRY(engine->backend->create(&plan->context, &created));
    *state = created;
  }
  engine->state = *state;
  return FARSUM_OK;
}

/* Everything that can refuse the points while the plan still has its earlier ones. */
static farsum_status examine(farsum_plan *plan, const fs_points *points, fs_engine *engine,
                             fs_tree_spec *spec) {
  fs_error *error = &plan->context.error;
  fs_extent extent;
  FS_TRY(fs_check_reach(error, "sources", &points->sources, engine->backend, engine->state));
  FS_TRY(fs_check_reach(error, "targets", &points->targets, engine->backend, engine->state));
  FS_TRY(engine->backend->survey(engine->state, points, &extent));
  if (extent.first_bad != FS_NO_INDEX) {
    const bool source = extent.first_bad < points->sources.count;
    return fs_fail(error, FARSUM_ERROR_NOT_FINITE, "%s: the position at index %lld is not finite",
                   source ? "sources" : "targets",
                   (long long)(extent.first_bad - (source ? 0 : points->sources.count)));
  }
  if (fs_choose_tree(&plan->request, engine->backend, points, &extent, spec)) return FARSUM_OK;
  return fs_fail(error, FARSUM_ERROR_RANGE,
                 "%s: the box around the positions is not from 1e-300 to 1e300 wide",
                 points->separate_targets ? "sources and targets" : "sources");
}

static farsum_status set_points(farsum_plan *plan, fs_call *call, const fs_points *points) {
  fs_engine engine = {.context = &plan->context,
                      .sources = points->sources.count,
                      .targets = points->separate_targets ? points->targets.count : points->sources.count,
                      .treecode = plan->request.method == FARSUM_TREECODE,
                      .samples = &plan->samples,
                      .phase = FS_NO_PHASE};
  fs_tree_spec spec;
  FS_TRY(pick_backend(plan, points, &engine));
  FS_TRY(fs_enter_backend(call, engine.backend, engine.state));
  fs_begin_phase(&engine, FARSUM_REPORT_TREE_SECONDS);
  FS_TRY(examine(plan, points, &engine, &spec));

  fs_discard_points(plan);
  FS_TRY(engine.backend->build(engine.state, points, &spec, &engine.shape));
  fs_begin_phase(&engine, FS_NO_PHASE);
  if (engine.shape->largest_leaf > FS_MAX(MOST_UNSPLIT, 8 * (int64_t)spec.leaf_size))
    return fs_fail(
        &plan->context.error, FARSUM_ERROR_RANGE,
        "sources: %d points, not all at one place, are too close together for the tree to tell apart",
        engine.shape->largest_leaf);
  plan->engine = engine;
  plan->separate_targets = points->separate_targets;
  plan->length_scale = spec.frame.scale;
  plan->has_points = true;
  return FARSUM_OK;
}

farsum_status farsum_set_points(farsum_plan *plan, int64_t n_sources, const farsum_input *sources,
                                int64_t n_targets, const farsum_input *targets) {
  fs_points points;
  fs_call call;
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  FS_TRY(describe(&plan->context.error, n_sources, sources, n_targets, targets, &points));
  fs_begin_call(plan, &call);
  const farsum_status status = set_points(plan, &call, &points);
  /* Wherever memory ran out, the caller is left in one and the same state. */
  if (status == FARSUM_ERROR_OUT_OF_MEMORY) fs_discard_points(plan);
  return fs_end_call(&call, status);
}
