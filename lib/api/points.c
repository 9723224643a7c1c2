/* farsum_set_points: picks the back end, checks the positions and has the tree built. */
#include "api/points.h"

#include "api/arrays.h"
#include "api/build.h"
#include "api/choice.h"
#include "api/recovery.h"
#include "api/systems.h"
#include "sum/columns.h"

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

/* Counts the points of all ranks. Targets are separate on all of them, or on none. */
static farsum_status count_points(fs_engine *engine, fs_points *points) {
  fs_ranks *ranks = engine->context->ranks;
  double sum[3] = {(double)points->sources.count, (double)points->targets.count, points->separate_targets};
  FS_TRY(fs_sum_over(ranks, sum, 3));
  if (sum[2] > 0 && !points->separate_targets && points->sources.count)
    return fs_fail(&engine->context->error, FARSUM_ERROR_OPTION,
                   "targets: null, where other ranks have separate ones; for none, give an array of 0");
  points->separate_targets = sum[2] > 0;
  engine->particles = points->sources.count;
  engine->whole.particles = engine->whole.sources = (int64_t)sum[0];
  engine->whole.targets = (int64_t)sum[points->separate_targets];
  engine->whole.points = (int64_t)(sum[0] + sum[1]);
  return FARSUM_OK;
}

static bool has_device_array(const fs_given_points *given) {
  return given->points.sources.on_device || given->points.targets.on_device ||
         given->lengths[SOURCES].on_device || given->lengths[TARGETS].on_device ||
         given->systems.system.on_device;
}

static farsum_status check_exclusions(farsum_plan *plan, const fs_engine *engine, const fs_points *points) {
  fs_error *error = &plan->context.error;
  const fs_directory *directory = &plan->spread.directory;
  if (directory->has_indices && directory->indices != points->sources.count)
    return fs_fail(error, FARSUM_ERROR_COUNT, "indices: there are %lld, for %lld sources",
                   (long long)directory->indices, (long long)points->sources.count);
  if (!plan->excludes) return FARSUM_OK;
  if (points->separate_targets)
    return fs_fail(error, FARSUM_ERROR_OPTION,
                   "exclusions: they are pairs of sources, so there can be no separate targets");
  const int64_t highest = engine->spread ? directory->highest : plan->exclusions.highest;
  if (directory->has_indices || highest < engine->whole.particles) return FARSUM_OK;
  return fs_fail(error, FARSUM_ERROR_VALUE, "exclusions: one has the index %lld, but there are %lld sources",
                 (long long)highest, (long long)engine->whole.particles);
}

static farsum_status inspect_lengths(farsum_plan *plan, const fs_engine *engine, const char *name,
                                     const fs_view *lengths, bool any_points, fs_value_range *range) {
  fs_error *error = &plan->context.error;
  *range =
      any_points ? (fs_value_range){plan->common_length, plan->common_length, FS_NO_INDEX} : fs_no_values();
  if (!lengths->count) return FARSUM_OK;
  FS_TRY(fs_check_reach(engine, name, lengths));
  FS_TRY(fs_inspect(engine, lengths, range));
  if (range->first_bad != FS_NO_INDEX)
    return fs_fail(error, FARSUM_ERROR_NOT_FINITE, "%s: the softening length at index %lld is not finite",
                   name, (long long)range->first_bad);
  if (range->least < 0)
    return fs_fail(error, FARSUM_ERROR_VALUE, "%s: a softening length, %g, is negative", name, range->least);
  return FARSUM_OK;
}

static farsum_status check_softening_in_cell(farsum_plan *plan, double longest) {
  fs_error *error = &plan->context.error;
  if (!plan->lattice.periodic || longest == 0) return FARSUM_OK;
  if (fs_is_endless(plan->kernel))
    return fs_fail(error, FARSUM_ERROR_CELL,
                   "softening: Plummer's has no sum over a cell's images; use the spline");
  const double reach = fs_reach(plan->kernel), width = fs_smallest_width(&plan->lattice),
               limit = fs_longest_in_cell(plan->kernel);
  if (longest < limit * width) return FARSUM_OK;
  return fs_fail(error, FARSUM_ERROR_CELL,
                 "softening: a support of %g is not under %g times the cell's smallest width, %g",
                 reach * longest, reach * limit, width);
}

/* Refuses bad lengths, and finds the bounds of the rest in the caller's units. */
static farsum_status examine_lengths(farsum_plan *plan, const fs_points *points, const fs_view lengths[2],
                                     fs_engine *engine, fs_softening *softening) {
  *softening = (fs_softening){.kernel = plan->kernel};
  fs_value_range ends[2];
  const int last = points->separate_targets ? TARGETS : SOURCES;
  for (int k = 0; k <= last; k++) {
    fs_value_range range;
    const bool any_points = (k == SOURCES ? &points->sources : &points->targets)->count > 0;
    FS_TRY(inspect_lengths(plan, engine, lengths_name[k], &lengths[k], any_points, &range));
    engine->own_longest = fmax(engine->own_longest, range.most);
    FS_TRY(fs_bounds_over(plan->context.ranks, &range.least, &range.most, 1));
    if (range.least > range.most) range.least = range.most = plan->common_length;
    ends[k] = range;
  }
  softening->shortest = fs_joined_length(plan->kernel, ends[SOURCES].least, ends[last].least);
  softening->longest = fs_joined_length(plan->kernel, ends[SOURCES].most, ends[last].most);
  const farsum_status checked = check_softening_in_cell(plan, softening->longest);
  return checked == FARSUM_OK ? checked : fs_blame_largest(plan->context.ranks, engine->own_longest, checked);
}

static fs_engine new_engine(farsum_plan *plan) {
  return (fs_engine){.context = &plan->context,
                     .treecode = plan->request.method == FARSUM_TREECODE,
                     .excludes = plan->excludes,
                     .verification = &plan->verification,
                     .spread = plan->context.ranks ? &plan->spread : NULL};
}

/* The engine has counted the points, and has a back end that was entered. */
static farsum_status take_points(farsum_plan *plan, fs_engine engine, const fs_given_points *given,
                                 fs_ways ways) {
  const fs_points points = given->points;
  const fs_view *lengths = given->lengths;
  const int64_t sources = points.sources.count,
                targets = points.separate_targets ? points.targets.count : sources;
  const bool in_cell = plan->lattice.periodic && engine.whole.sources && engine.whole.targets,
             batched = given->systems.lattice;
  bool lacks_copy = batched || !fs_may_use_boxes(plan, &engine); /* a rank has its own tree builder */
  if (in_cell) FS_TRY(fs_any_over(plan->context.ranks, &lacks_copy, 1));
  const bool copies = !lacks_copy;
  fs_softening softening;
  fs_begin_phase(&engine, FARSUM_REPORT_TREE_SECONDS);
  FS_TRY(check_exclusions(plan, &engine, &points));
  FS_TRY(fs_check_reach(&engine, "sources", &points.sources));
  FS_TRY(fs_check_reach(&engine, "targets", &points.targets));
  FS_TRY(examine_lengths(plan, &points, lengths, &engine, &softening));
  FS_TRY(batched   ? fs_build_systems(plan, &engine, given, &softening)
         : copies  ? fs_build_boxes(plan, &engine, &points, lengths, &softening, ways)
         : in_cell ? fs_build_in_cell(plan, &engine, points, lengths, &softening, 1)
                   : fs_build_in_open_space(plan, &engine, &points, lengths, &softening));
  plan->has_copy = copies;
  engine.rows = targets;
  plan->engine = engine;
  plan->sources = sources, plan->targets = targets;
  plan->separate_targets = points.separate_targets;
  return FARSUM_OK;
}

static farsum_status set_points(farsum_plan *plan, fs_call *call, const fs_given_points *given,
                                farsum_backend wanted, fs_choice *choice) {
  fs_given_points counted = *given;
  fs_engine engine = new_engine(plan);
  FS_TRY(count_points(&engine, &counted.points));
  FS_TRY(fs_choose_backend(plan, wanted, has_device_array(given), &engine, choice));
  FS_TRY(fs_enter_backend(call, &engine));
  /* A job that needs another way has the points taken again. */
  const fs_ways ways =
      fs_ways_for(&engine, &plan->lattice, &plan->request, (fs_form){0}, plan->latest_request.virial);
  FS_TRY(take_points(plan, engine, &counted, ways));
  if (choice->gpu_is_optional || choice->by_accuracy)
    FS_TRY(fs_keep_spare_points(&plan->fallback, &plan->context, given));
  if (choice->gpu_is_optional) plan->fallback.stage = FS_FALLBACK_READY;
  plan->may_switch = choice->by_accuracy, plan->needed_tree = false, plan->caution = 0;
  fs_begin_phase(&plan->engine, FS_NO_PHASE);
  plan->has_points = true;
  return FARSUM_OK;
}

/* Freezing keeps the tree, on which the choices to repeat were made. */
bool fs_tree_suits(const farsum_plan *plan) {
  const fs_request *built_for = &plan->built_for, *request = &plan->request;
  const bool same_accuracy =
      built_for->order == request->order && (request->order < 0 ? built_for->tolerance == request->tolerance
                                                                : built_for->precision == request->precision);
  return !plan->lacks_tree && same_accuracy && (request->frozen || !built_for->frozen);
}

static farsum_status take_recovered_points(farsum_plan *plan, fs_ways ways) {
  fs_given_points given = plan->recovered;
  fs_engine engine = new_engine(plan);
  engine.backend = plan->engine.backend, engine.work = plan->engine.work, engine.subset = plan->engine.subset;
  FS_TRY(count_points(&engine, &given.points));
  return take_points(plan, engine, &given, ways);
}

static farsum_status build_again(farsum_plan *plan, fs_ways ways) {
  const fs_fallback_stage stage = plan->fallback.stage;
  const farsum_status status = fs_agree(plan->context.ranks, take_recovered_points(plan, ways));
  fs_discard_points(plan);
  plan->has_points = true, plan->lacks_tree = status != FARSUM_OK, plan->fallback.stage = stage;
  fs_begin_phase(&plan->engine, FS_NO_PHASE);
  fs_begin_phase(&plan->engine, FS_NEW_SUM);
  return status;
}

farsum_status fs_renew_tree(farsum_plan *plan) {
  if (!plan->lacks_tree) FS_TRY(fs_agree(plan->context.ranks, fs_recover_points(plan, &plan->recovered)));
  plan->lacks_tree = true; /* so that there is nothing to refit */
  return build_again(plan, FS_BY_TREE);
}

farsum_status fs_suit_tree(farsum_plan *plan) {
  if (plan->has_copy || fs_tree_suits(plan)) return FARSUM_OK;
  if (plan->engine.images) { /* it is built with the images that the job needs */
    plan->lacks_tree = true;
    return FARSUM_OK;
  }
  return fs_renew_tree(plan);
}

/* A frozen plan stays with the most general way that it has needed, on which its choices were made. */
bool fs_way_suits(const farsum_plan *plan, fs_ways ways) {
  const bool few = plan->sources + (plan->separate_targets ? plan->targets : 0) <= FS_MOST_FOR_EWALD &&
                   plan->lattice.periodic == 3 && !plan->context.ranks;
  const fs_ways most = few ? FS_BY_ANY_WAY : FS_NOT_BY_EWALD, wanted = FS_MAX(ways, most),
                taken = FS_MAX(plan->ways, most);
  if (ways == FS_ONLY_BY_BOXES && plan->engine.boxes && !plan->engine.boxes->points.ewald) return true;
  return !plan->has_copy || wanted == taken || (wanted < taken && taken == FS_ONLY_BY_BOXES) ||
         (wanted < taken && plan->request.frozen);
}

farsum_status fs_suit_boxes(farsum_plan *plan, fs_ways ways) {
  return fs_way_suits(plan, ways) && (!plan->has_copy || fs_tree_suits(plan)) ? FARSUM_OK
                                                                              : build_again(plan, ways);
}

/* The GPU's memory goes back, for others to use. The next points try it again, as it may be free by then. */
static farsum_status set_points_on_cpu(farsum_plan *plan, const fs_given_points *given) {
  fs_call call;
  fs_choice choice = {0};
  fs_begin_joint_call(plan, &call, "the move to the CPU", FS_FOR_POINTS);
  FS_TRY(fs_end_call(&call, set_points(plan, &call, given, FARSUM_BACKEND_CPU, &choice)));
  fs_drop_cuda_state(plan);
  return FARSUM_OK;
}

/* Ends the call. */
static farsum_status set_points_anywhere(farsum_plan *plan, fs_call *call, const fs_given_points *given,
                                         fs_choice choice) {
  const farsum_status status =
      fs_end_call(call, set_points(plan, call, given, plan->wanted_backend, &choice));
  return choice.gpu_is_optional && fs_may_be_the_gpus_fault(status) ? set_points_on_cpu(plan, given) : status;
}

/* After a failure the plan lacks a tree, and the next sum chooses again. */
farsum_status fs_choose_again(farsum_plan *plan, const farsum_job *job) {
  fs_choice choice = {.job_on_device = job && !fs_is_on_host(job)};
  fs_call call;
  bool cuda = false;
  if (!plan->has_points || !plan->may_switch) return FARSUM_OK;
  fs_begin_joint_call(plan, &call, "farsum_run", FS_FOR_POINTS);
  const farsum_status asked = fs_prefers_cuda(plan, &plan->engine, false, &choice, &cuda);
  if (asked != FARSUM_OK || (!plan->lacks_tree && cuda == fs_is_on_device(&plan->engine)))
    return fs_end_call(&call, asked);
  const fs_given_points spare = plan->fallback.spare;
  const farsum_status status = set_points_anywhere(plan, &call, &spare, choice);
  if (status == FARSUM_OK) return status;
  fs_discard_points(plan);
  plan->has_points = plan->lacks_tree = true;
  return status;
}

farsum_status fs_move_points_to_cpu(farsum_plan *plan) {
  const farsum_status status = set_points_on_cpu(plan, &plan->fallback.spare);
  if (status == FARSUM_OK) return status;
  fs_discard_points(plan);
  plan->has_points = plan->lacks_tree = true;
  plan->fallback.stage = FS_FALLBACK_DUE;
  return status;
}

/* Ends the call, in which the arguments were described with this status. */
static farsum_status finish_setting(farsum_plan *plan, fs_call *call, const fs_given_points *given,
                                    farsum_status status) {
  status = status == FARSUM_OK ? set_points_anywhere(plan, call, given, (fs_choice){0})
                               : fs_end_call(call, status);
  /* Wherever memory ran out, the caller is left in one and the same state. */
  if (status == FARSUM_ERROR_OUT_OF_MEMORY) fs_discard_points(plan);
  plan->moves += status == FARSUM_OK;
  return status;
}

static farsum_status describe_batch(farsum_plan *plan, const farsum_batch *batch, fs_given_points *given) {
  fs_error *error = &plan->context.error;
  if (!batch) return fs_fail(error, FARSUM_ERROR_NULL, "batch: null pointer");
  FS_TRY(describe(error, batch->n_sources, batch->sources, 0, NULL, &given->points));
  FS_TRY(describe_lengths(error, &given->points, (const farsum_input *[]){batch->source_lengths, NULL},
                          given->lengths));
  return fs_describe_batch(plan, batch, &given->systems);
}

farsum_status farsum_set_batch(farsum_plan *plan, const farsum_batch *batch) {
  fs_given_points given = {0};
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  fs_begin_joint_call(plan, &call, "farsum_set_batch", FS_FOR_POINTS);
  return finish_setting(plan, &call, &given, describe_batch(plan, batch, &given));
}

farsum_status farsum_set_softened_points(farsum_plan *plan, int64_t n_sources, const farsum_input *sources,
                                         const farsum_input *source_lengths, int64_t n_targets,
                                         const farsum_input *targets, const farsum_input *target_lengths) {
  const farsum_input *const given_lengths[2] = {source_lengths, target_lengths};
  fs_given_points given = {0};
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  fs_error *error = &plan->context.error;
  fs_begin_joint_call(plan, &call, "farsum_set_points", FS_FOR_POINTS);
  farsum_status status = describe(error, n_sources, sources, n_targets, targets, &given.points);
  if (status == FARSUM_OK) status = describe_lengths(error, &given.points, given_lengths, given.lengths);
  return finish_setting(plan, &call, &given, status);
}

farsum_status farsum_set_points(farsum_plan *plan, int64_t n_sources, const farsum_input *sources,
                                int64_t n_targets, const farsum_input *targets) {
  return farsum_set_softened_points(plan, n_sources, sources, NULL, n_targets, targets, NULL);
}
