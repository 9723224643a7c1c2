#include "soft/feature.h"

#include "control/control.h"
#include "control/dominant/dominant.h"
#include "control/tree_choice.h"
#include "soft/mesh/meshes.h"
#include "soft/steps.h"

/* Of softening's share of the tolerance, what the tasks may take beside meshes. Those err by less than half
 * of the last change, which is within the whole share. */
#define SHARE_OF_TASKS 0.9

static fs_soft pass_of(const fs_engine *engine, const fs_request *request, double share) {
  fs_arrays arrays = engine->work->arrays;
  arrays.set_aside = fs_sources_set_aside(engine);
  fs_soft soft = fs_soft_pass(&arrays, fmax(fs_share_of_tolerance(request, share), FS_ROUNDING_FLOOR),
                              !fs_adapts(request), engine->work->treecode);
  soft.excludes = engine->excludes;
  return soft;
}

static farsum_status start(fs_engine *engine, fs_round *round) {
  (void)round;
  engine->meshes->kept = 0, engine->meshes->pairs = 0;
  return FARSUM_OK;
}

/* A near field may serve several rounds, so the links depend on nothing that a round finds out. */
static farsum_status link_groups(fs_engine *engine, fs_round *round) {
  return fs_link_groups(engine, round->request, pass_of(engine, round->request, FS_PART_SHARE));
}

static farsum_status soften(fs_engine *engine, fs_round *round) {
  const double share = FS_PART_SHARE * fmin(FS_DOMINANCE / engine->dominance->unresolved, 1);
  const fs_soft soft = pass_of(engine, round->request, share);
  const bool *linked = engine->meshes->job.rows ? engine->meshes->job.linked : NULL;
  int64_t *pairs = &round->outcome->corrected_pairs;
  fs_begin_phase(engine, FARSUM_REPORT_SOFTENING_SECONDS);
  if (engine->dominance->any_heavy || soft.linear)
    engine->meshes->kept = 0; /* the charges or the links may be others */
  FS_TRY(fs_add_meshes(engine, soft));
  const fs_far_softening job = {(linked ? SHARE_OF_TASKS : 1) * soft.tolerance,
                                soft.linear,
                                soft.excludes,
                                soft.arrays.set_aside,
                                linked,
                                pairs};
  FS_TRY(FS_RUN_KERNEL(engine, fs_soften, &job));
  FS_TRY(fs_unless_cancelled(engine));
  FS_TRY(fs_refine_meshes(engine));
  *pairs += (int64_t)engine->meshes->pairs;
  return FARSUM_OK;
}

static farsum_status mend_buried(fs_engine *engine, fs_round *round) {
  bool mended = false;
  FS_TRY(fs_mend_buried(engine, round->request, &mended));
  round->out_of_reach |= !mended;
  return FARSUM_OK;
}

void fs_suit_softening(const fs_request *request, const fs_backend *backend, const fs_softening *softening,
                       fs_tree_spec *spec) {
  spec->no_piles = softening->longest > 0;
  spec->least_side = fs_least_side(softening->shortest);
  if (!spec->no_piles || request->leaf_size || request->method == FARSUM_DIRECT) return;
  fs_request softened = *request;
  softened.smooth_law = true;
  /* Plummer's law adds much work for each leaf, and takes pairs that P2P would sum faster. */
  spec->leaf_size = fs_leaf_size_for_float(&softened, backend,
                                           (fs_is_endless(softening->kernel) ? 1.6 : 1) * spec->leaf_size);
}

const fs_feature fs_softening_feature = {.error = FS_ALLOWED_ERROR,
                                         .hook = {[FS_START] = start,
                                                  [FS_AFTER_UPWARD] = link_groups,
                                                  [FS_AFTER_FAR] = soften,
                                                  [FS_UNCONTROLLED] = mend_buried}};
