#include "soft/feature.h"

#include "control/control.h"
#include "control/dominant/dominant.h"
#include "control/tree_choice.h"
#include "soft/mesh/meshes.h"
#include "soft/steps.h"

/* Of softening's share of the tolerance, what the tasks may take beside meshes. Those err by less than half
 * of the last change, which is within the whole share. */
#define SHARE_OF_TASKS 0.9

/* In a side. The meshes' tables depend on the stray, which should therefore seldom change. */
enum { STEPS_OF_STRAY = 64 };

static fs_soft pass_of(const fs_engine *engine, const fs_request *request, double share) {
  const fs_softening *softening = &engine->work->arrays.softening;
  const bool varied = softening->shortest < softening->longest;
  const double growth = fs_growth(softening->kernel);
  fs_soft soft = {.arrays = engine->work->arrays,
                  .tolerance = fmax(fs_share_of_tolerance(request, share), FS_ROUNDING_FLOOR),
                  .reach = fs_reach(softening->kernel),
                  .span = fs_reach(softening->kernel) * growth,
                  .least_length = varied ? fs_harmless_length(softening) : softening->shortest / growth,
                  .stray = ceil(STEPS_OF_STRAY * engine->stray) / STEPS_OF_STRAY,
                  .linear = !fs_adapts(request),
                  .treecode = engine->work->treecode,
                  .endless = fs_is_endless(softening->kernel),
                  .varied = varied,
                  .excludes = engine->excludes};
  soft.arrays.set_aside = fs_sources_set_aside(engine);
  return soft;
}

static farsum_status start(fs_engine *engine, fs_round *round) {
  (void)round;
  engine->meshes->kept = (fs_refinement){0}, engine->meshes->pairs = 0;
  return FARSUM_OK;
}

/* A leaf within a length may hold more than float can sum, unless the meshes have taken it. */
static farsum_status check_leaves(fs_engine *engine, fs_round *round) {
  const fs_request *request = round->request;
  const double largest = fs_largest_leaf_in_float(request, engine->backend);
  if (request->order >= 0 || !fs_near_field_starts_in_float(request) ||
      engine->whole.shape.largest_leaf <= largest)
    return FARSUM_OK;
  const fs_tree *tree = &engine->work->arrays.tree;
  fs_tally found;
  FS_TRY(FS_RUN_TALLY(engine, fs_size_near_field, tree, 8 * (int64_t)tree->groups, &found));
  FS_TRY(fs_max_over(engine->context->ranks, found.most, 1));
  round->needs_double = found.most[0] > largest;
  return FARSUM_OK;
}

/* A near field may serve several rounds, so the links depend on nothing that a round finds out. */
static farsum_status link_groups(fs_engine *engine, fs_round *round) {
  FS_TRY(fs_link_groups(engine, round->request, pass_of(engine, round->request, FS_PART_SHARE)));
  return check_leaves(engine, round);
}

static farsum_status soften(fs_engine *engine, fs_round *round) {
  const double share = FS_PART_SHARE * fmin(FS_DOMINANCE / engine->dominance->unresolved, 1);
  const fs_soft soft = pass_of(engine, round->request, share);
  fs_far_softening job = {soft, &round->outcome->corrected_pairs};
  if (engine->meshes->job.rows)
    job.soft.linked = engine->meshes->job.linked, job.soft.tolerance *= SHARE_OF_TASKS;
  fs_begin_phase(engine, FARSUM_REPORT_SOFTENING_SECONDS);
  if (engine->dominance->any_heavy || soft.linear)
    engine->meshes->kept = (fs_refinement){0}; /* the charges or the links may be others */
  FS_TRY(fs_add_meshes(engine, soft));
  FS_TRY(FS_RUN_KERNEL(engine, fs_soften, &job));
  FS_TRY(fs_unless_cancelled(engine));
  FS_TRY(fs_refine_meshes(engine));
  *job.pairs += (int64_t)engine->meshes->pairs;
  return FARSUM_OK;
}

static farsum_status mend_buried(fs_engine *engine, fs_round *round) {
  return fs_mend_buried(engine, round->request);
}

/* Measured. Under a law that ends, one more level of meshes costs more than the few more nodes without it,
 * until its seams decide their count. */
double fs_stopping_side(const fs_softening *softening, double tolerance) {
  const bool stops_early = !fs_is_endless(softening->kernel) && tolerance > 3e-5;
  return (stops_early ? 1.22 : 1) * fs_least_side(softening->shortest);
}

void fs_suit_softening(const fs_request *request, const fs_backend *backend, const fs_softening *softening,
                       fs_tree_spec *spec) {
  spec->no_piles = softening->longest > 0;
  spec->least_side = fs_stopping_side(softening, fs_nominal_tolerance(request));
  if (!spec->no_piles || request->leaf_size || request->method == FARSUM_DIRECT) return;
  fs_request softened = *request;
  softened.smooth_law = true;
  /* Plummer's law adds much work for each leaf, and takes pairs that P2P would sum faster. */
  const double growth = fs_is_endless(softening->kernel) ? 60 : 0;
  spec->leaf_size = fs_leaf_size_for_float(&softened, backend, spec->leaf_size + growth);
}

const fs_feature fs_softening_feature = {.error = FS_ALLOWED_ERROR,
                                         .hook = {[FS_START] = start,
                                                  [FS_BEFORE_UPWARD] = link_groups,
                                                  [FS_AFTER_FAR] = soften,
                                                  [FS_AT_FIXED_ORDER] = mend_buried}};
