#include "quadrupoles/feature.h"

#include "quadrupoles/steps.h"

static size_t lay_out(const fs_engine *engine, void *base, int32_t places, size_t extra_bytes, void **extra,
                      fs_placed_higher *placed) {
  const int64_t *offset = engine->host_partners.offset;
  fs_layout layout = {base, 0};
  placed->placed = fs_take(&layout, places * sizeof *placed->placed);
  placed->met = fs_take(&layout, placed->partners.offset ? offset[engine->particles] : 0);
  *extra = fs_take(&layout, extra_bytes);
  return layout.used;
}

farsum_status fs_room_for_higher(const fs_engine *engine, int32_t places, size_t extra_bytes, void **extra,
                                 fs_placed_higher *placed) {
  const fs_higher *higher = engine->higher;
  *placed = (fs_placed_higher){.given = higher->given,
                               .factor = {higher->factor[0], higher->factor[1]},
                               .octupoles = higher->largest[1] > 0,
                               .sources = (int32_t)engine->particles,
                               .partners = engine->kin.partners};
  FS_TRY(fs_reserve(fs_arena_of(engine), higher->room,
                    lay_out(engine, NULL, places, extra_bytes, extra, placed)));
  (void)lay_out(engine, higher->room->data, places, extra_bytes, extra, placed);
  return FARSUM_OK;
}

static farsum_status describe(const fs_engine *engine, fs_higher_on_tree *job) {
  const fs_tree *tree = &engine->work->arrays.tree;
  void *unused = NULL;
  FS_TRY(fs_room_for_higher(engine, tree->sources, 0, &unused, &job->higher));
  job->arrays = engine->work->arrays;
  job->higher.index = tree->source_index, job->higher.surely_nearest = INFINITY;
  for (int k = 0; k < 3; k++) job->higher.position[k] = tree->source[k];
  return FARSUM_OK;
}

static farsum_status place(fs_engine *engine, fs_round *round) {
  (void)round;
  fs_higher_on_tree job;
  FS_TRY(describe(engine, &job));
  return FS_RUN_STEP(engine, fs_place_higher, &job.higher, engine->sources);
}

/* A sum with a feature and dipoles has its multipoles in double. */
static farsum_status expand(fs_engine *engine, fs_round *round) {
  fs_higher_on_tree job = {.order = round->order};
  FS_TRY(describe(engine, &job));
  fs_begin_phase(engine, FARSUM_REPORT_P2M_SECONDS);
  FS_TRY(FS_RUN_STEP(engine, fs_expand_higher_leaf, &job,
                     (int64_t)8 * job.arrays.tree.groups * (job.order + 1)));
  fs_begin_phase(engine, FARSUM_REPORT_M2M_SECONDS);
  return engine->backend->upward(engine->work, false);
}

static farsum_status add_pairs(fs_engine *engine, const fs_round *round, bool direct) {
  fs_higher_on_tree job = {.direct = direct, .listed = round->listed};
  FS_TRY(describe(engine, &job));
  fs_begin_phase(engine, FARSUM_REPORT_P2P_SECONDS);
  return FS_RUN_STEP(
      engine, fs_sum_higher_on_tree, &job,
      fs_items_for_teams(engine, round->listed ? round->count : job.arrays.tree.targets, FS_HIGHER_LANES));
}

static farsum_status after_near(fs_engine *engine, fs_round *round) {
  return add_pairs(engine, round, false);
}
static farsum_status after_direct(fs_engine *engine, fs_round *round) {
  return add_pairs(engine, round, true);
}

static const fs_feature on_tree = {.hook = {[FS_START] = place,
                                            [FS_AFTER_UPWARD] = expand,
                                            [FS_AFTER_SEPARATION] = after_near,
                                            [FS_AFTER_DIRECT] = after_direct}};

void fs_carry_higher(fs_engine *engine, const fs_higher *higher) {
  const fs_feature **end = engine->feature;
  while (*end && *end != &on_tree) end++;
  if (higher && !engine->boxes) *end++ = &on_tree;
  *end = NULL, engine->higher = higher;
}
