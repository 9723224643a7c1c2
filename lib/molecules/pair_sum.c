#include "molecules/pair_sum.h"

#include "boxes/steps.h"
#include "molecules/steps.h"

/* Float's rounding of a term, which its powers magnify; and the share of the tolerance for that. */
#define ROUNDING_OF_TERM 3e-6
#define FLOAT_SHARE 0.3

/* Charges whose terms are well within a float's range. */
#define LEAST_CHARGE 1e-25

/* The error that float may give the term of a pair at this distance. A narrow switch is steeper. */
static double error_in_float(const fs_pair_sum *job, double distance) {
  const fs_short_law *law = &job->law;
  const double power = law->rule == FS_OF_FAST_CHARGES ? 2 : 13,
               steepness =
                   law->modifier < FARSUM_MODIFIER_SWITCH ? 1 : law->cutoff / (law->cutoff - law->start);
  return power * fs_resolution_of(&job->grid) / distance +
         ROUNDING_OF_TERM * fmax(fs_square(steepness / 10), 1);
}

static size_t lay_out(fs_pair_sum *job, bool strains, void *base) {
  const size_t members = job->members.count, places = members + FS_PLACES_PAST_END,
               real = fs_real_bytes(job->single);
  fs_layout layout = {base, 0};
  job->start = fs_take(&layout, (fs_table_entries(&job->grid) + 1) * sizeof *job->start);
  job->position = fs_take(&layout, (members + job->members.from_afar) * sizeof *job->position);
  job->entry = fs_take(&layout, members * sizeof *job->entry);
  job->turn = fs_take(&layout, members * sizeof *job->turn);
  job->ticket = fs_take(&layout, members * sizeof *job->ticket);
  job->placed.member = fs_take(&layout, places * sizeof *job->placed.member);
  for (int k = 0; k < 3; k++) job->placed.position[k] = fs_take(&layout, places * real);
  for (int i = 0; i < 2; i++) job->placed.parameter[i] = fs_take(&layout, places * real);
  job->location = fs_take(&layout, members * sizeof *job->location);
  job->listed_reach = fs_take(&layout, members * real);
  job->result = fs_take(&layout, members * sizeof *job->result);
  job->closest = fs_take(&layout, members * sizeof *job->closest);
  job->strain = strains ? fs_take(&layout, members * sizeof *job->strain) : NULL;
  return layout.used;
}

/* These fill the time in which the Coulomb sum's short kernels leave a GPU idle. */
static farsum_status post_pairs(const fs_short_sum *sum, const fs_engine *engine) {
  const fs_pair_sum *job = engine->spread ? &sum->shared.job : &sum->job;
  const int32_t members = job->members.count;
  FS_TRY(FS_RUN_STEP(engine, fs_hand_in_member, job, members));
  FS_TRY(FS_RUN_STEP(engine, fs_place_member, job, members + FS_PLACES_PAST_END));
  if (members) FS_TRY(FS_RUN_KERNEL(engine, fs_sum_short_pairs, job));
  FS_TRY(fs_unless_cancelled(engine));
  return FS_POST_TALLY(engine, fs_finish_member, job, engine->spread ? sum->shared.own : members,
                       &engine->work->mail[sum->slot].tally);
}

static farsum_status post(fs_short_sum *sum, const fs_engine *engine, bool single) {
  fs_pair_sum *job = engine->spread ? &sum->shared.job : &sum->job;
  const int32_t members = job->members.count;
  job->single = single, job->resolution = single ? fs_resolution_of(&job->grid) : 0;
  for (int a = 0; a < 3; a++)
    for (int k = 0; k < 3; k++) {
      job->quantum[a][k] = (float)(0x1p-32 * job->grid.lattice.edge[a][k]);
      job->wrapping[a][k] = a < job->grid.lattice.periodic ? job->grid.lattice.dual[a][k] : 0;
    }
  FS_TRY(fs_reserve(fs_arena_of(engine), &sum->room, lay_out(job, sum->strains, NULL)));
  (void)lay_out(job, sum->strains, sum->room.data);
  const fs_counts counts = {job->start, fs_table_entries(&job->grid) + 1};
  FS_TRY(FS_RUN_STEP(engine, fs_clear_count, &counts, counts.items));
  FS_TRY(FS_RUN_STEP(engine, fs_bin_member, job, members + job->members.from_afar));
  FS_TRY(FS_RUN_KERNEL(engine, fs_add_up, &counts));
  FS_TRY(FS_RUN_KERNEL(engine, fs_divert, &(bool){true}));
  const farsum_status status = post_pairs(sum, engine);
  FS_TRY(FS_RUN_KERNEL(engine, fs_divert, &(bool){false}));
  return status;
}

farsum_status fs_survey_members(fs_pair_sum *job, const fs_engine *engine, const fs_lattice *lattice,
                                double scale, fs_tally *bounds, int64_t *on_all_ranks) {
  static const fs_lattice axes = {.edge = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}},
                                  .dual = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  job->grid.lattice =
      lattice->periodic ? fs_stretch_lattice(*lattice, (double[]){scale, scale, scale}) : axes;
  *bounds = fs_no_tally(), *on_all_ranks = job->members.count;
  if (lattice->periodic < 3) FS_TRY(FS_RUN_TALLY(engine, fs_survey_member, job, job->members.count, bounds));
  FS_TRY(fs_count_over(engine->context->ranks, on_all_ranks));
  return fs_bounds_over(engine->context->ranks, bounds->least, bounds->most, 3);
}

farsum_status fs_start_short_sum(fs_short_sum *sum, const fs_engine *engine, const fs_lattice *lattice,
                                 const char *name) {
  fs_pair_sum *job = &sum->job;
  fs_error *error = &engine->context->error;
  const double cutoff = job->law.cutoff;
  fs_tally bounds;
  int64_t members = 0;
  FS_TRY(fs_survey_members(job, engine, lattice, sum->per_length, &bounds, &members));
  if (!fs_choose_neighbour_grid(job->grid.lattice, &bounds, members, cutoff, &job->grid))
    return fs_fail(error, FARSUM_ERROR_RANGE, "%s: the atoms or their cell span more than 1e10 times that",
                   name);
  if (engine->spread) FS_TRY(fs_deal_members(&sum->shared, engine, job, members));
  /* No atom is expected closer than about half the unit of length. */
  return post(sum, engine, error_in_float(job, 0.5) <= FLOAT_SHARE * sum->tolerance);
}

static farsum_status read_totals(fs_short_sum *sum, const fs_engine *engine) {
  FS_TRY(fs_wait(engine));
  sum->totals = engine->work->mail[sum->slot].tally;
  FS_TRY(fs_tally_over(engine->context->ranks, &sum->totals));
  return engine->spread ? fs_bring_pair_results_home(&sum->shared, engine, &sum->job) : FARSUM_OK;
}

/* An owner knows an infinite term's atom only by its own numbering. */
static farsum_status find_bad_at_home(fs_short_sum *sum, const fs_engine *engine) {
  if (!engine->spread || fs_first_bad(&sum->totals) == FS_NO_INDEX) return FARSUM_OK;
  fs_tally found;
  FS_TRY(FS_RUN_TALLY(engine, fs_inspect_member, &sum->job, sum->job.members.count, &found));
  sum->totals.least[FS_FIRST_BAD] = found.least[FS_FIRST_BAD];
  return FARSUM_OK;
}

farsum_status fs_repeat_in_double(fs_short_sum *sum, const fs_engine *engine) {
  FS_TRY(post(sum, engine, false));
  return read_totals(sum, engine);
}

farsum_status fs_finish_short_sum(fs_short_sum *sum, const fs_engine *engine) {
  FS_TRY(read_totals(sum, engine));
  const fs_tally *found = &sum->totals;
  const bool in_range = fs_first_bad(found) == FS_NO_INDEX && found->most[FS_PAIR_WEIGHT] >= LEAST_CHARGE;
  if (sum->job.single &&
      !(in_range && error_in_float(&sum->job, sqrt(found->least[FS_CLOSEST_PAIR])) <= sum->tolerance))
    FS_TRY(fs_repeat_in_double(sum, engine));
  return find_bad_at_home(sum, engine);
}
