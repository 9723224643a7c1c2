#include "api/refit.h"

#include "api/points.h"
#include "control/policy.h"
#include "mpi/spread.h"
#include "soft/feature.h"
#include "sum/columns.h"
#include "sum/steps.h"
#include "tree/fit.h"

/* A refit that fails at once has cost a few percent of a step, so the next try waits for so many builds. */
enum { PAUSE = 7 };

/* Of the features only softening knows of strays, and piles must stay piles. */
static bool may_refit(const farsum_plan *plan, const fs_engine *engine, const fs_points *points) {
  const fs_engine *present = &plan->engine;
  return plan->has_points && fs_tree_suits(plan) && present->work == engine->work && !present->images &&
         !present->boxes && !present->excludes && !plan->excludes && !plan->context.host_tree &&
         !plan->separate_targets && !points->separate_targets && plan->sources == points->sources.count &&
         present->shape->levels > 1 && !present->work->arrays.tree.piles &&
         (!present->spread || present->spread->complete);
}

/* Whether softening would shape the tree as it did: with the same law, and no cell on another level the
 * least. */
static bool is_softened_alike(const farsum_plan *plan, const fs_tree_spec *spec) {
  const fs_frame *frame = &plan->engine.frame;
  const fs_softening *before = &plan->engine.work->arrays.softening;
  if (!spec->no_piles || !before->source) return !spec->no_piles && !before->source;
  const double stopped_at = fs_stopping_side(before, fs_nominal_tolerance(&plan->request));
  return before->kernel == plan->kernel &&
         ilogb(stopped_at / frame->side) == ilogb(spec->least_side * frame->scale / frame->side);
}

/* Whether the present frame takes them, and a builder would too. */
static farsum_status suits_frame(const farsum_plan *plan, const fs_engine *engine, const fs_points *points,
                                 fs_tree_spec anew, bool *suits) {
  fs_extent extent;
  FS_TRY(fs_survey(engine, points, &extent));
  for (int k = 0; extent.first_bad != FS_NO_INDEX && k < 3; k++) extent.low[k] = -INFINITY;
  FS_TRY(fs_bounds_over(plan->context.ranks, extent.low, extent.high, 3));
  fs_fit_spec(&anew, &extent);
  *suits = anew.fit.state == FS_FITS && fs_is_exact_for(&plan->engine.frame, &extent);
  return FARSUM_OK;
}

farsum_status fs_refit_tree(farsum_plan *plan, fs_engine *engine, fs_points *points, const fs_view lengths[2],
                            fs_tree_spec *spec) {
  const fs_engine *present = &plan->engine;
  if (!plan->refit) return FARSUM_OK;
  bool unfit = !may_refit(plan, engine, points) || !is_softened_alike(plan, spec), suits = false;
  FS_TRY(fs_any_over(plan->context.ranks, &unfit, 1));
  if (unfit) return FARSUM_OK;
  engine->refit_pause = FS_MAX(present->refit_pause - 1, 0);
  if (present->refit_pause) return FARSUM_OK;
  FS_TRY(fs_bring(engine, &points->sources, &engine->work->staged));
  FS_TRY(suits_frame(plan, engine, points, *spec, &suits));
  if (!suits) return FARSUM_OK;

  fs_refitting job = {engine->work->arrays.tree, present->frame, points->sources};
  fs_tally found;
  fs_discard_points(plan);
  if (engine->spread)
    FS_TRY(fs_move_slots(engine, (fs_points_at_home){points, lengths, plan->common_length}, &job, &unfit));
  FS_TRY(FS_RUN_TALLY(engine, fs_refit_leaf, &job, (int64_t)FS_REFIT_TEAM * 8 * job.tree.groups, &found));
  if (unfit) found.most[0] = INFINITY;
  FS_TRY(fs_max_over(plan->context.ranks, found.most, 1));
  if (found.most[0] >
      fs_furthest_stray(fs_first_accuracy(&plan->request, true, engine->whole.sources).order)) {
    engine->refit_pause = present->refits ? 0 : PAUSE;
    return FARSUM_OK;
  }
  engine->refits = FS_MIN(present->refits, INT32_MAX - 1) + 1, engine->stray = fmax(found.most[0], 0);
  spec->least_side *= present->frame.scale;
  spec->frame = present->frame, spec->fit.state = FS_FITS;
  return engine->backend->take_rows(engine->work, NULL);
}
