/* farsum_set_points: picks the back end, checks the positions and has the tree built. */
#include "api/arrays.h"
#include "api/build.h"

/* Points from which a GPU gains on host arrays, their way there and back included. */
enum { GPU_GAINS_FROM = 20000 };

enum { SOURCES, TARGETS };
static const char *const lengths_name[2] = {"source_lengths", "target_lengths"};

static farsum_status describe(fs_error *error, int64_t n_sources, const farsum_input *sources,
                              int64_t n_targets, const farsum_input *targets, fs_points *points) {
  FS_TRY(fs_check_count(error, "n_sources", n_sources));
  FS_TRY(fs_check_count(error, "n_targets", n_targets));
  points->separate_targets = targets != NULL;
  FS_TRY(fs_view_input(error, "sources", sources, n_sources, 3, &points->sources));
  return fs_view_input(error, "targets", targets, n_targets, 3, &points->targets);
}

static farsum_status describe_lengths(fs_error *error, const fs_points *points,
                                      const farsum_input *const given[2], fs_view lengths[2]) {
  const int64_t count[2] = {points->sources.count, points->targets.count};
  if (given[TARGETS] && !points->separate_targets)
    return fs_fail(error, FARSUM_ERROR_NULL, "target_lengths: given without targets");
  for (int k = 0; k < 2; k++)
    FS_TRY(fs_view_input(error, lengths_name[k], given[k], given[k] ? count[k] : 0, 1, &lengths[k]));
  return FARSUM_OK;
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

static farsum_status check_exclusions(farsum_plan *plan, const fs_points *points) {
  fs_error *error = &plan->context.error;
  if (!plan->exclusions.count) return FARSUM_OK;
  if (points->separate_targets)
    return fs_fail(error, FARSUM_ERROR_OPTION,
                   "exclusions: they are pairs of sources, so there can be no separate targets");
  if (plan->exclusions.highest < points->sources.count) return FARSUM_OK;
  return fs_fail(error, FARSUM_ERROR_VALUE, "exclusions: one has the index %d, but there are %lld sources",
                 plan->exclusions.highest, (long long)points->sources.count);
}

/* In a cell, the points are then where the back end reads them. */
static farsum_status survey(farsum_plan *plan, const fs_engine *engine, fs_points *points, fs_extent *extent,
                            fs_window *window) {
  fs_error *error = &plan->context.error;
  FS_TRY(fs_check_reach(error, "sources", &points->sources, engine->backend, engine->state));
  FS_TRY(fs_check_reach(error, "targets", &points->targets, engine->backend, engine->state));
  FS_TRY(engine->images
             ? fs_survey_cell(engine->images, engine, &plan->lattice, points, window, &extent->first_bad)
             : engine->backend->survey(engine->state, points, extent));
  if (extent->first_bad == FS_NO_INDEX) return FARSUM_OK;
  const bool source = extent->first_bad < points->sources.count;
  return fs_fail(error, FARSUM_ERROR_NOT_FINITE, "%s: the position at index %lld is not finite",
                 source ? "sources" : "targets",
                 (long long)(extent->first_bad - (source ? 0 : points->sources.count)));
}

static farsum_status inspect_lengths(farsum_plan *plan, const fs_engine *engine, const char *name,
                                     const fs_view *lengths, fs_value_range *range) {
  fs_error *error = &plan->context.error;
  *range = (fs_value_range){plan->common_length, plan->common_length, FS_NO_INDEX};
  if (!lengths->count) return FARSUM_OK;
  FS_TRY(fs_check_reach(error, name, lengths, engine->backend, engine->state));
  FS_TRY(engine->backend->inspect(engine->state, lengths, range));
  if (range->first_bad != FS_NO_INDEX)
    return fs_fail(error, FARSUM_ERROR_NOT_FINITE, "%s: the softening length at index %lld is not finite",
                   name, (long long)range->first_bad);
  if (range->least < 0)
    return fs_fail(error, FARSUM_ERROR_VALUE, "%s: a softening length, %g, is negative", name, range->least);
  return FARSUM_OK;
}

/* Refuses bad lengths, and finds the bounds of the rest in the caller's units. */
static farsum_status examine_lengths(farsum_plan *plan, const fs_points *points, const fs_view lengths[2],
                                     const fs_engine *engine, fs_softening *softening) {
  fs_error *error = &plan->context.error;
  *softening = (fs_softening){.kernel = plan->kernel};
  for (int k = 0; k < (points->separate_targets ? 2 : 1); k++) {
    fs_value_range range;
    FS_TRY(inspect_lengths(plan, engine, lengths_name[k], &lengths[k], &range));
    softening->shortest = fmax(softening->shortest, range.least);
    softening->longest = fmax(softening->longest, range.most);
  }
  if (!plan->lattice.periodic || softening->longest == 0) return FARSUM_OK;
  if (plan->kernel == FARSUM_PLUMMER)
    return fs_fail(error, FARSUM_ERROR_CELL,
                   "softening: Plummer's has no sum over a cell's images; use the spline");
  const double support = FS_SPLINE_SUPPORT * softening->longest, width = fs_smallest_width(&plan->lattice);
  if (support < width / 2) return FARSUM_OK;
  return fs_fail(error, FARSUM_ERROR_CELL,
                 "softening: a support of %g is not under half the cell's smallest width, %g", support,
                 width);
}

static farsum_status set_points(farsum_plan *plan, fs_call *call, fs_points points,
                                const fs_view lengths[2]) {
  fs_engine engine = {.context = &plan->context,
                      .treecode = plan->request.method == FARSUM_TREECODE,
                      .verification = &plan->verification};
  const int64_t sources = points.sources.count,
                targets = points.separate_targets ? points.targets.count : sources;
  fs_extent extent;
  fs_window window;
  fs_softening softening;
  FS_TRY(pick_backend(plan, &points, &engine));
  FS_TRY(fs_enter_backend(call, engine.backend, engine.state));
  fs_begin_phase(&engine, FARSUM_REPORT_TREE_SECONDS);
  if (plan->lattice.periodic && sources && targets) engine.images = &fs_room_for(plan, &engine)->images;
  FS_TRY(check_exclusions(plan, &points));
  FS_TRY(survey(plan, &engine, &points, &extent, &window));
  FS_TRY(examine_lengths(plan, &points, lengths, &engine, &softening));
  FS_TRY(engine.images ? fs_build_in_cell(plan, &engine, &window, &points, lengths, &softening)
                       : fs_build_in_open_space(plan, &engine, &extent, &points, lengths, &softening));
  fs_begin_phase(&engine, FS_NO_PHASE);
  engine.rows = targets;
  plan->engine = engine;
  plan->sources = sources, plan->targets = targets;
  plan->separate_targets = points.separate_targets;
  plan->has_points = true;
  return FARSUM_OK;
}

farsum_status farsum_set_softened_points(farsum_plan *plan, int64_t n_sources, const farsum_input *sources,
                                         const farsum_input *source_lengths, int64_t n_targets,
                                         const farsum_input *targets, const farsum_input *target_lengths) {
  const farsum_input *const given_lengths[2] = {source_lengths, target_lengths};
  fs_points points;
  fs_view lengths[2];
  fs_call call;
  if (!fs_touch(plan)) return FARSUM_ERROR_NULL;
  FS_TRY(describe(&plan->context.error, n_sources, sources, n_targets, targets, &points));
  FS_TRY(describe_lengths(&plan->context.error, &points, given_lengths, lengths));
  fs_begin_call(plan, &call);
  const farsum_status status = set_points(plan, &call, points, lengths);
  /* Wherever memory ran out, the caller is left in one and the same state. */
  if (status == FARSUM_ERROR_OUT_OF_MEMORY) fs_discard_points(plan);
  return fs_end_call(&call, status);
}

farsum_status farsum_set_points(farsum_plan *plan, int64_t n_sources, const farsum_input *sources,
                                int64_t n_targets, const farsum_input *targets) {
  return farsum_set_softened_points(plan, n_sources, sources, NULL, n_targets, targets, NULL);
}
