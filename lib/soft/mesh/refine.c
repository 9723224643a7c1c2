/* Sums the linked pairs on finer meshes until those agree, or one by one where that is quicker. */
#include "soft/mesh/sizes.h"
#include "soft/steps.h"

/* What a listed target's pair costs, in a task's. */
#define COST_OF_LISTED_PAIR 4.0

/* A refinement seldom does more times as well than it is taken to. */
#define BEST_GAIN 2.5

enum { PARTS_AT_ONCE = 1 << 17, MOST_PARTS = 1 << 11, PAIRS_IN_A_PART = 4 * FS_LINKED_RUN };

static size_t lay_out_list(fs_mesh *mesh, void *memory) {
  fs_layout layout = {memory, 0};
  mesh->listing = fs_take(&layout, sizeof *mesh->listing);
  mesh->listed = fs_take(&layout, mesh->soft.arrays.tree.targets * sizeof *mesh->listed);
  mesh->of_part =
      fs_take(&layout, FS_MIN(PARTS_AT_ONCE, (int64_t)mesh->parts * mesh->soft.arrays.tree.targets) *
                           sizeof *mesh->of_part);
  return layout.used;
}

/* Lists the targets that changed by more. */
static farsum_status list_targets(fs_engine *engine, double most_change, fs_tally *list) {
  fs_meshes *meshes = engine->meshes;
  fs_mesh *mesh = &meshes->job;
  const int32_t none = 0;
  mesh->parts = fs_is_on_device(engine) ? MOST_PARTS : 1;
  FS_TRY(fs_reserve(fs_arena_of(engine), &meshes->waves, lay_out_list(mesh, NULL)));
  (void)lay_out_list(mesh, meshes->waves.data);
  mesh->by_pairs = meshes->by_pairs.data, mesh->any_by_pairs = meshes->any_by_pairs;
  mesh->most_change = most_change;
  FS_TRY(fs_copy(engine, mesh->listing, &none, sizeof none));
  return FS_RUN_TALLY(engine, fs_list_for_pairs, mesh, mesh->soft.arrays.tree.targets, list);
}

/* A GPU shares out even one target's pairs. */
static farsum_status sum_by_pairs(fs_engine *engine, const fs_tally *list) {
  fs_meshes *meshes = engine->meshes;
  fs_mesh *mesh = &meshes->job;
  meshes->any_by_pairs = true, meshes->pairs += list->sum[FS_LISTED_PAIRS];
  mesh->parts = (int)fmin(mesh->parts, 1 + list->sum[FS_LISTED_PAIRS] /
                                               fmax(list->sum[FS_LISTED_TARGETS], 1) / PAIRS_IN_A_PART);
  for (int32_t left = (int32_t)list->sum[FS_LISTED_TARGETS], some; left > 0;
       left -= some, mesh->listed += some) {
    some = FS_MIN(left, PARTS_AT_ONCE / mesh->parts);
    FS_TRY(FS_RUN_PASS(engine, fs_sum_linked_pairs, (int64_t)some * mesh->parts));
    FS_TRY(FS_RUN_PASS(engine, fs_replace_mesh_result, some));
    FS_TRY(fs_unless_cancelled(engine));
  }
  return FARSUM_OK;
}

farsum_status fs_add_meshes(fs_engine *engine, fs_soft soft) {
  fs_meshes *meshes = engine->meshes;
  fs_mesh *mesh = &meshes->job;
  const int32_t targets = soft.arrays.tree.targets;
  if (!mesh->rows) return FARSUM_OK;
  mesh->soft = soft;
  FS_TRY(fs_reserve(fs_arena_of(engine), &meshes->by_pairs, targets * sizeof *mesh->by_pairs));
  for (int i = 0; i < mesh->strata; i++) {
    FS_TRY(fs_reserve_fields(engine, &meshes->results[i], &mesh->kept[i]));
    FS_TRY(fs_reserve(fs_arena_of(engine), &meshes->changes[i], targets * sizeof(fs_squares)));
    mesh->change[i] = meshes->changes[i].data;
    if (soft.linear) FS_TRY(fs_convolve(engine, i, fs_first_refinement(meshes).of[i], FS_TO_KEEP, false));
  }
  if (soft.linear || meshes->kept.of[FS_FINE_STRATUM])
    return FS_RUN_STEP(engine, fs_repeat_mesh_result, mesh, targets);
  bool has_moments = false;
  FS_TRY(fs_share_moments(engine, 1, &has_moments));
  for (int i = 0; i < mesh->strata; i++) {
    FS_TRY(fs_convolve(engine, i, 0, FS_TO_KEEP, has_moments));
    FS_TRY(fs_convolve(engine, i, 1, FS_TO_ADD, has_moments));
  }
  meshes->kept = (fs_refinement){{1, 1}};
  return FARSUM_OK;
}

/* Of the strata from this one on. */
static farsum_status sum_changes(fs_engine *engine, int stratum, fs_tally *changes) {
  fs_mesh *mesh = &engine->meshes->job;
  mesh->stratum = stratum;
  const farsum_status status =
      FS_RUN_TALLY(engine, fs_sum_changes, mesh, mesh->soft.arrays.tree.targets, changes);
  mesh->stratum = FS_FINE_STRATUM;
  return status;
}

/* Whether the refinements that would at best make up for so large a mean squared change fit, and cost less
 * than so many pairs. */
static bool is_worth_refining(fs_engine *engine, int stratum, double change, double pairs) {
  const fs_meshes *meshes = engine->meshes;
  double cost = 0;
  for (int refinement = meshes->kept.of[stratum] + 1;; refinement++) {
    if (!fs_size_meshes(engine, fs_stratum_alone(stratum, refinement)) ||
        fs_crowding_of_meshes(&meshes->job) > 4)
      return false;
    cost += fs_cost_of_meshes(engine), change /= fs_square(BEST_GAIN * fs_allowed_change(&meshes->job));
    if (cost >= COST_OF_LISTED_PAIR * pairs) return false;
    if (change <= 1) return true;
  }
}

farsum_status fs_refine_meshes(fs_engine *engine) {
  fs_meshes *meshes = engine->meshes;
  fs_mesh *mesh = &meshes->job;
  if (!mesh->rows) return FARSUM_OK;
  fs_tally changes, list;
  if (mesh->soft.linear) {
    if (!meshes->any_by_pairs) return FARSUM_OK;
    FS_TRY(list_targets(engine, 0, &list));
    return sum_by_pairs(engine, &list);
  }
  for (double before = INFINITY;;) { /* a change that grows is rounding */
    FS_TRY(sum_changes(engine, FS_FINE_STRATUM, &changes));
    for (int i = 0; i < FS_STRATA; i++)
      meshes->refinement.of[i] = FS_MAX(meshes->refinement.of[i], meshes->kept.of[i]);
    const double rows = changes.sum[FS_CHANGED_ROWS];
    int cut = 0;
    while (cut < FS_LAST_CUT && changes.sum[cut] > rows) cut++;
    if (changes.most[0] <= fs_change_at_cut(cut)) return FARSUM_OK;
    FS_TRY(list_targets(engine, fs_change_at_cut(cut), &list));
    const double change = fmax(changes.sum[0] / rows, exp(changes.sum[FS_LOG_OF_EXCESS] / rows));
    fs_tally of_coarse = fs_no_tally();
    if (mesh->strata > 1) FS_TRY(sum_changes(engine, FS_COARSE_STRATUM, &of_coarse));
    const int worse = 2 * of_coarse.sum[0] > changes.sum[0] ? FS_COARSE_STRATUM : FS_FINE_STRATUM;
    if (change > before || !is_worth_refining(engine, worse, change, list.sum[FS_LISTED_PAIRS]))
      return sum_by_pairs(engine, &list);
    before = change;
    FS_TRY(fs_convolve(engine, worse, ++meshes->kept.of[worse], FS_TO_REPLACE, false));
  }
}
