/* The close pairs: their owners, their lists, and the sums over them. */
#include "boxes/steps.h"
#include "molecules/polar/polar.h"

/* Of the tolerance: the relative change in a pair's term that is left out. Such pairs are distant, so their
 * terms are small, but there are hundreds. */
#define SHARE_OF_TAILS 0.3

/* Damping that reaches over more cells than this is a mistake in the units. */
enum { MOST_IMAGES = 4 };

/* The verification's lists leave nothing out. */
static double left_out_of(const fs_polar_sum *sum, bool sampled) {
  return sampled ? 1e-16 : SHARE_OF_TAILS * sum->tolerance;
}

static double range_of_damping(const fs_polar_sum *sum, const fs_close_lists *lists) {
  return sqrt(lists->thole_reach) * fs_square(sum->terms->longest_damping);
}

static farsum_status set_ranges(const fs_polar_sum *sum, double left_out, fs_close_lists *job) {
  const fs_lattice *lattice = &sum->model.lattice;
  double tail[FS_RADIAL_POWERS];
  job->thole_end = 0;
  do fs_thole_tails(job->thole_end += 0.5, tail);
  while (tail[4] > left_out);
  job->thole_reach = sum->model.polarizable ? fs_square(cbrt(job->thole_end / sum->terms->least_thole)) : 0;
  job->solvent_end = sum->model.solute ? -FS_KIRKWOOD_CONSTANT * log(left_out) : 0;
  const double range = range_of_damping(sum, job);
  for (int k = 0; k < lattice->periodic; k++) {
    const double cells = ceil(range * fs_length(lattice->dual[k]));
    if (cells > MOST_IMAGES)
      return fs_fail(&sum->engine->context->error, FARSUM_ERROR_CELL,
                     "dampings: they reach %g, which is over %d widths of the cell", range, MOST_IMAGES);
    job->images[k] = (int)cells;
  }
  return FARSUM_OK;
}

farsum_status fs_list_pairs(const fs_polar_sum *sum, bool sampled, fs_close_job *close) {
  const fs_engine *engine = sum->engine;
  const int32_t places = close->hierarchy.atoms;
  fs_close_lists *lists = &close->lists;
  fs_buffer *starts = &sum->room->starts[sampled], *room = &sum->room->lists[sampled];
  fs_tally pairs;
  FS_TRY(set_ranges(sum, left_out_of(sum, sampled), lists));
  FS_TRY(fs_reserve(fs_arena_of(engine), starts, (places + (size_t)1) * sizeof *lists->start));
  lists->own = sum->owner.own, lists->start = starts->data, lists->entry = NULL;
  lists->stride =
      sampled ? (int32_t)FS_MAX(FS_MIN(engine->whole.particles / sum->samples, lists->own), 1) : 1;
  fs_close_listing job = {close->model, close->hierarchy, *lists};
  FS_TRY(FS_RUN_TEAMS(engine, fs_list_close_pairs, &job, places));
  FS_TRY(FS_RUN_TALLY(engine, fs_count_close_pairs, lists, places, &pairs));
  if (pairs.sum[0] > INT32_MAX || (double)fs_count_images(lists) * places > UINT32_MAX)
    return fs_fail(
        &engine->context->error, FARSUM_ERROR_COUNT,
        "sources: %.2g pairs are within the range of the damping or the solvent, where 2e9 are the most",
        pairs.sum[0]);
  FS_TRY(fs_reserve(fs_arena_of(engine), room, (size_t)(pairs.sum[0] + 1) * sizeof *lists->entry));
  FS_TRY(FS_RUN_STEP(engine, fs_clear_count, (&(fs_counts){lists->start + places, 1}), 1));
  FS_TRY(FS_RUN_KERNEL(engine, fs_add_up, (&(fs_counts){lists->start, places + 1})));
  job.lists.entry = lists->entry = room->data;
  return FS_RUN_TEAMS(engine, fs_list_close_pairs, &job, places);
}

/* With a halo that serves the verification too, if there is one. */
static farsum_status gather_at_owner(fs_polar_sum *sum) {
  const fs_polar_model *home = &sum->model;
  fs_owner *owner = &sum->owner;
  fs_polar_model *model = &owner->model;
  fs_close_lists widest = {0};
  FS_TRY(set_ranges(sum, left_out_of(sum, sum->samples && sum->engine->spread), &widest));
  const double range =
      fmax(range_of_damping(sum, &widest), sqrt(widest.solvent_end) * sum->largest_born_radius);
  FS_TRY(fs_find_owner(sum->engine, &sum->room->close, home, range, owner));
  FS_TRY(
      fs_send_to_owner(owner, FS_HELD_MOMENTS, sizeof *home->permanent, home->permanent, &model->permanent));
  FS_TRY(fs_send_to_owner(owner, FS_HELD_PARAMETERS, sizeof *home->polarizable, home->polarizable,
                          &model->polarizable));
  return fs_send_to_owner(owner, FS_HELD_RADII, sizeof(double), home->solute ? home->born_radius : NULL,
                          &model->born_radius);
}

farsum_status fs_find_neighbours(fs_polar_sum *sum) {
  fs_engine *engine = sum->engine;
  const fs_owner *owner = &sum->owner;
  fs_close_job *job = &sum->close;
  const bool has_solvent = sum->model.solute;
  if (!sum->model.polarizable && !has_solvent) return FARSUM_OK;
  fs_begin_phase(engine, FARSUM_REPORT_EXCLUSION_SECONDS);
  if (has_solvent) FS_TRY(fs_find_born_radii(sum));
  FS_TRY(gather_at_owner(sum));
  job->model = owner->model;
  if (has_solvent && !engine->spread)
    job->hierarchy = sum->born.tree[FS_OWN_SOLUTES].hierarchy;
  else
    FS_TRY(fs_build_hierarchy(engine, &owner->room->hierarchy, &job->model, owner->placed, NULL,
                              &job->hierarchy));
  if (has_solvent) FS_TRY(fs_note_born_radii(engine, &job->model, &job->hierarchy));
  FS_TRY(fs_reserve(fs_arena_of(engine), &sum->room->sums, sum->model.atoms * sizeof *job->sums));
  sum->corrections = sum->room->sums.data;
  FS_TRY(fs_room_at_owner(owner, FS_HELD_RESULTS, sizeof *job->sums, sum->corrections, &job->sums));
  return fs_list_pairs(sum, false, job);
}

farsum_status fs_correct_close_pairs(fs_polar_sum *sum, fs_close_kind kind, const fs_vector *trial) {
  fs_engine *engine = sum->engine;
  const fs_owner *owner = &sum->owner;
  fs_close_job *job = &sum->close;
  const int32_t places = job->hierarchy.atoms;
  fs_begin_phase(engine, FARSUM_REPORT_EXCLUSION_SECONDS);
  FS_TRY(fs_send_to_owner(owner, FS_HELD_INPUTS, sizeof *trial, trial, &job->trial));
  for (int set = 0; kind == FS_OF_ALL && set < FS_INDUCED_SETS; set++)
    FS_TRY(fs_send_to_owner(owner, FS_HELD_INPUTS + set, sizeof(fs_vector), sum->model.induced[set],
                            &job->model.induced[set]));
  FS_TRY(kind == FS_OF_PERMANENT ? FS_RUN_TEAMS(engine, fs_correct_permanent_field, job, places)
         : kind == FS_OF_TRIAL   ? FS_RUN_TEAMS(engine, fs_correct_trial_field, job, places)
                                 : FS_RUN_TEAMS(engine, fs_correct_energy, job, places));
  return fs_send_home(owner, sizeof *job->sums, job->sums, sum->corrections);
}
