#include "periodic/feature.h"

#include "periodic/images.h"
#include "periodic/policy.h"
#include "periodic/steps.h"

/* The window's groups down to its even level, their ancestors, and its share of the deeper ones. */
static double groups_in_folded_window(const fs_engine *engine) {
  const int32_t *start = engine->shape->level_start, levels = engine->shape->levels;
  const int splits = engine->images->slots.tiling.folded;
  const double deeper = start[levels] - start[FS_MIN(FS_WINDOW_LEVEL + splits + 1, levels)];
  return FS_WINDOW_LEVEL + ldexp(1, 3 * splits) / 7 + (double)engine->rows / (double)engine->targets * deeper;
}

static void describe(const fs_engine *engine, fs_setting *setting) {
  const fs_images *images = engine->images;
  const fs_slots *slots = &images->slots;
  setting->lattice = fs_lattice_in_tree(images, engine);
  setting->ghosts = (fs_ghosts){.box = slots->box,
                                .rank = slots->rank,
                                .box_start = slots->box_start,
                                .block_start = slots->block_start};
  for (int k = 0; k < 3; k++) {
    setting->ghosts.boxes[k] = slots->tiling.boxes[k];
    setting->ghosts.low[k] = slots->tiling.low[k], setting->ghosts.span[k] = slots->tiling.span[k];
  }
  setting->repeats_sources = true,
  setting->has_background = images->background.density != 0 || fs_has_mean_of_clouds(engine);
  setting->cell_width = engine->frame.scale * fs_smallest_width(&slots->window.lattice);
  setting->density = images->background.depth ? images->background.density : 0;
  setting->low = images->low;
  setting->heavy = images->heavy, setting->least_potential = images->least_potential;
  if (engine->particles_alone) setting->charged = engine->kin.particles;
  setting->incomplete = fs_is_folded(engine);
  if (setting->incomplete) setting->groups_with_targets = groups_in_folded_window(engine);
}

static double floor_of_doubles(const fs_engine *engine, const fs_request *request) {
  return FS_ROUNDING_FLOOR / request->tolerance * engine->images->least_summed;
}

/* At the images, the virial takes the potentials themselves. */
static bool judges_mean_potential(const fs_engine *engine, const fs_request *request) {
  return request->only_mean_potential && !engine->particles_alone;
}

/* The mean size of the potential is known only from a whole sum. */
static farsum_status start(fs_engine *engine, fs_round *round) {
  engine->images->least_potential =
      judges_mean_potential(engine, round->request) ? FS_UNJUDGED : floor_of_doubles(engine, round->request);
  return FARSUM_OK;
}

/* Half of it, since a target's own scale counts where that is larger. Only all the sources have an energy. */
static farsum_status find_mean_potential(fs_engine *engine, fs_round *round) {
  if (!judges_mean_potential(engine, round->request) || engine->subset || engine->images->separate_targets)
    return FARSUM_OK;
  fs_tally found;
  fs_begin_phase(engine, FARSUM_REPORT_CONTROL_SECONDS);
  FS_TRY(FS_RUN_TALLY(engine, fs_weigh_potential, &engine->work->arrays, engine->targets, &found));
  FS_TRY(fs_tally_over(engine->context->ranks, &found));
  engine->images->least_potential = fmax(found.sum[0] > 0 ? 0.5 * found.sum[1] / found.sum[0] : 0,
                                         floor_of_doubles(engine, round->request));
  return FARSUM_OK;
}

static farsum_status neutralise(fs_engine *engine, fs_round *round) {
  if (!fs_is_folded(engine)) return FARSUM_OK;
  fs_begin_phase(engine, FARSUM_REPORT_M2M_SECONDS);
  return fs_neutralise_multipoles(engine->images, engine, round->order);
}

static farsum_status add_background(fs_engine *engine, fs_round *round) {
  const fs_images *images = engine->images;
  const fs_arrays arrays = engine->work->arrays;
  const int32_t targets = round->listed ? round->count : arrays.tree.targets;
  if (engine->particles_alone) return FARSUM_OK;
  if (fs_has_mean_of_clouds(engine))
    FS_TRY(FS_RUN_STEP(engine, fs_restore_mean, (&(fs_cloud_job){arrays, images->clouds, round->listed}),
                       targets));
  if (images->background.density == 0) return FARSUM_OK;
  const fs_background_job job = {arrays, images->background, round->listed};
  fs_begin_phase(engine, FARSUM_REPORT_IMAGE_SECONDS);
  return FS_RUN_STEP(engine, fs_add_background, &job, targets);
}

static bool has_results_of_images(const fs_engine *engine) {
  return !engine->particles_alone && engine->whole.rows;
}

static farsum_status judge_images(fs_engine *engine, fs_round *round) {
  if (!has_results_of_images(engine) || !fs_adapts(round->request)) return FARSUM_OK;
  if (round->outcome->direct) FS_TRY(find_mean_potential(engine, round));
  return fs_doubt_images(engine->images, engine, round->request, round->outcome);
}

static farsum_status amend(fs_engine *engine, fs_round *round) {
  FS_TRY(fs_amend_rounded(engine->images, engine, round->request));
  return fs_set_far_from_slab(engine->images, engine);
}

/* While the images can be finer, a miss is put down to them first. */
static farsum_status take_blame(fs_engine *engine, fs_round *round) {
  if (!has_results_of_images(engine) || !fs_can_refine_images(round->request) ||
      round->request->caution >= 1e3)
    return FARSUM_OK;
  round->outcome->refinement = 10 * round->miss, round->outcome->recomputed++, round->miss = 0;
  return FARSUM_OK;
}

const fs_feature fs_periodic_feature = {.error = FS_ESTIMATED_ERROR,
                                        .describe = describe,
                                        .hook = {[FS_START] = start,
                                                 [FS_AFTER_UPWARD] = neutralise,
                                                 [FS_BEFORE_ESTIMATE] = find_mean_potential,
                                                 [FS_AFTER_SEPARATION] = add_background,
                                                 [FS_AFTER_DIRECT] = add_background,
                                                 [FS_JUDGE] = judge_images,
                                                 [FS_FINISH] = amend,
                                                 [FS_MISSED] = take_blame}};
