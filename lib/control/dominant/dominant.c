#include "control/dominant/dominant.h"

#include <stdlib.h>
#include <string.h>

#include "control/dominant/near.h"
#include "control/steps.h"
#include "sum/feature.h"
#include "sum/port.h"

void fs_forget_dominance(fs_dominance *dominance) {
  dominance->own.count = dominance->withdrawn.count = 0;
  dominance->any_heavy = dominance->separated = false;
  dominance->unresolved = 1;
}

void fs_add_heavy_place(fs_heavy_places *places, int32_t place) {
  for (int32_t i = 0; i < places->count; i++)
    if (places->place[i] == place) return;
  if (places->count < FS_MOST_HEAVY) places->place[places->count++] = place;
}

const int32_t *fs_sources_set_aside(const fs_engine *engine) {
  return engine->dominance->separated ? engine->dominance->set_aside.data : NULL;
}

static fs_heavy_job job_of(const fs_engine *engine) {
  fs_heavy_job job = {.arrays = engine->work->arrays,
                      .heavy = engine->dominance->withdrawn,
                      .largest = engine->dominance->largest.data,
                      .lattice = fs_setting_of(engine).lattice};
  job.arrays.set_aside = fs_sources_set_aside(engine);
  return job;
}

/* The back end's arrays for a search by each of two models. */
static size_t lay_out(fs_heavy_search job[2], size_t groups, void *memory) {
  fs_layout layout = {memory, 0};
  job[0].candidates = job[1].candidates = fs_take(&layout, sizeof(int32_t));
  job[0].candidate = job[1].candidate = fs_take(&layout, 2 * groups * sizeof(fs_candidate));
  for (int i = 0; i < 2; i++) {
    job[i].around = fs_take(&layout, groups * sizeof(fs_scale_limits));
    job[i].limits = fs_take(&layout, groups * sizeof(fs_scale_limits));
  }
  return layout.used;
}

static int by_falling_ratio(const void *first, const void *second) {
  const fs_candidate *a = first, *b = second;
  return a->ratio != b->ratio ? (a->ratio < b->ratio) - (a->ratio > b->ratio)
                              : (a->place > b->place) - (a->place < b->place);
}

static bool has_room(const fs_dominance *dominance) { return dominance->withdrawn.count < FS_MOST_HEAVY; }

static farsum_status list_heavy(fs_engine *engine, const fs_candidate *found, size_t count, double least) {
  fs_dominance *dominance = engine->dominance;
  FS_TRY(fs_reinstate_heavy(engine)); /* they leave again with the others */
  FS_TRY(fs_reserve(&engine->context->host, &dominance->on_host, (count + 1) * sizeof *found));
  fs_candidate *candidate = dominance->on_host.data;
  FS_TRY(fs_copy(engine, candidate, found, count * sizeof *found));
  qsort(candidate, count, sizeof *candidate, by_falling_ratio);
  for (size_t i = 0; i < count && candidate[i].ratio > least && dominance->own.count < FS_MOST_HEAVY; i++)
    if (candidate[i].place != FS_NO_SOURCE) fs_add_heavy_place(&dominance->own, candidate[i].place);
  int64_t all = dominance->own.count;
  FS_TRY(fs_count_over(engine->context->ranks, &all));
  if (all > FS_MOST_HEAVY)
    dominance->own.count = (int32_t)fs_ceil_div((int64_t)dominance->own.count * FS_MOST_HEAVY, all);
  dominance->any_heavy = all > 0;
  return FARSUM_OK;
}

farsum_status fs_find_heavy(fs_engine *engine, fs_model model[], int models, double tolerance, bool *listed) {
  fs_dominance *dominance = engine->dominance;
  const int32_t groups = model->arrays.tree.groups, none = 0;
  fs_heavy_search job[2];
  fs_tally all = fs_no_tally(), found;
  FS_TRY(fs_reserve(fs_arena_of(engine), &dominance->search, lay_out(job, groups, NULL)));
  (void)lay_out(job, groups, dominance->search.data);
  FS_TRY(fs_copy(engine, job->candidates, &none, sizeof none));
  for (int i = 0; i < models; i++) {
    job[i].model = model[i], job[i].heavy = dominance->withdrawn;
    job[i].owned = fs_setting_of(engine).owned, job[i].listing = has_room(dominance);
    FS_TRY(FS_RUN_TALLY(engine, fs_weigh_leader, &job[i], groups, &found));
    all = fs_merge_tallies(all, found);
  }
  const size_t candidates = (size_t)all.sum[0];
  FS_TRY(fs_tally_over(engine->context->ranks, &all));
  /* Limited scales must not ask for more than the finest tolerance does. */
  const double least = fmin(FS_WORTH_WITHDRAWING, FS_DOMINANCE * tolerance / FARSUM_MIN_TOLERANCE);
  *listed = all.most[FS_OF_FREE_LEADER] > least;
  if (*listed) return list_heavy(engine, job->candidate, candidates, least);
  dominance->unresolved = fmax(all.most[FS_OF_ANY_LEADER], 1);
  for (int i = 0; i < models && (all.sum[0] > 0 || dominance->any_heavy); i++) {
    FS_TRY(FS_RUN_STEP(engine, fs_limit_scales, &job[i], groups));
    model[i].limits = job[i].limits;
  }
  return FARSUM_OK;
}

/* Over MPI the sources' owners hold their strengths on the host too, and the other ranks hear of a change. */
static farsum_status share_strengths(fs_engine *engine, const fs_heavy_source own[], bool present) {
  const fs_heavy_places *places = &engine->dominance->own;
  const fs_heavy_source none = {0};
  for (int32_t i = 0; i < places->count; i++) {
    const fs_heavy_source *source = present ? &own[i] : &none;
    FS_TRY(engine->port->put_strength(engine, places->place[i], (int32_t)own[i].members, source->charge,
                                      source->dipole));
  }
  return engine->port->share_strengths(engine);
}

static farsum_status gather_heavy(fs_engine *engine) {
  fs_dominance *dominance = engine->dominance;
  const fs_heavy_sources *heavy = &dominance->withdrawn;
  const size_t bytes = heavy->count * sizeof(fs_heavy_source);
  FS_TRY(fs_reserve(&engine->context->host, &dominance->on_host, bytes));
  fs_heavy_source *all = memset(dominance->on_host.data, 0, bytes);
  FS_TRY(fs_copy(engine, all + heavy->first_own, heavy->source + heavy->first_own, heavy->own * sizeof *all));
  FS_TRY(fs_sum_over(engine->context->ranks, (double *)all, (int64_t)(bytes / sizeof(double))));
  FS_TRY(fs_copy(engine, heavy->source, all, bytes));
  return share_strengths(engine, all + heavy->first_own, false);
}

farsum_status fs_withdraw_heavy(fs_engine *engine) {
  fs_dominance *dominance = engine->dominance;
  const int32_t own = dominance->own.count;
  int64_t all = own, before = 0;
  if (!dominance->any_heavy || dominance->withdrawn.count) return FARSUM_OK;
  FS_TRY(fs_count_over(engine->context->ranks, &all));
  if (engine->context->ranks) FS_TRY(fs_count_before(engine->context->ranks, own, &before));
  const size_t room = FS_MOST_HEAVY + fs_rank_count(engine->context->ranks);
  FS_TRY(fs_reserve(fs_arena_of(engine), &dominance->sources,
                    FS_MAX(room, (size_t)all) * (sizeof(fs_heavy_source) + sizeof(int32_t))));
  FS_TRY(fs_reserve(fs_arena_of(engine), &dominance->largest, engine->targets * sizeof(fs_largest_heavy)));
  fs_heavy_source *source = dominance->sources.data;
  int32_t *place = (int32_t *)(source + all);
  FS_TRY(fs_copy(engine, place, dominance->own.place, own * sizeof *place));
  dominance->withdrawn = (fs_heavy_sources){source, place, (int32_t)all, (int32_t)before, own};
  const fs_heavy_job job = job_of(engine);
  FS_TRY(FS_RUN_STEP(engine, fs_withdraw_source, &job, own));
  return engine->port->put_strength ? gather_heavy(engine) : FARSUM_OK;
}

farsum_status fs_withdraw_nominees(fs_engine *engine, fs_candidate *candidate, int32_t count,
                                   bool *withdrew) {
  const fs_nominees job = {engine->work->arrays.tree, engine->kin, fs_setting_of(engine).owned, candidate};
  fs_tally vetted = fs_no_tally();
  if (count) FS_TRY(FS_RUN_TALLY(engine, fs_vet_nominee, &job, count, &vetted));
  *withdrew = vetted.sum[0] > 0 && has_room(engine->dominance);
  FS_TRY(fs_any_over(engine->context->ranks, withdrew, 1));
  if (!*withdrew) return FARSUM_OK;
  FS_TRY(list_heavy(engine, candidate, count, 0));
  return fs_withdraw_heavy(engine);
}

farsum_status fs_reinstate_heavy(fs_engine *engine) {
  fs_dominance *dominance = engine->dominance;
  dominance->separated = false;
  if (!dominance->withdrawn.count) return FARSUM_OK;
  const fs_heavy_job job = job_of(engine);
  dominance->withdrawn.count = 0;
  if (!engine->port->put_strength) return FS_RUN_STEP(engine, fs_reinstate_source, &job, job.heavy.own);
  return share_strengths(engine, (const fs_heavy_source *)dominance->on_host.data + job.heavy.first_own,
                         true);
}

static farsum_status separate(fs_engine *engine, const fs_model *model, double tolerance,
                              double pair_tolerance) {
  fs_dominance *dominance = engine->dominance;
  FS_TRY(fs_reserve(fs_arena_of(engine), &dominance->set_aside, engine->targets * sizeof(int32_t)));
  const fs_setting setting = fs_setting_of(engine);
  fs_separating job = {.far_pairs = setting.far_pairs,
                       .summary = model->summary,
                       .leaders = model->leaders,
                       .surroundings = setting.has_background ? NULL : model->surroundings,
                       .tolerance = tolerance / fs_steepness(engine->work->form),
                       .ignores_potential = model->ignores_potential,
                       .ignores_gradient = model->ignores_gradient,
                       .stray = engine->stray,
                       .set_aside = dominance->set_aside.data};
  job.pairs = fs_pairs_of(engine);
  dominance->separated = true;
  return engine->backend->separate(engine->work, &job, job.pairs.arrays.single_results ? pair_tolerance : 0);
}

farsum_status fs_set_terms_aside(fs_engine *engine, const fs_model *model, double tolerance,
                                 double pair_tolerance) {
  fs_begin_phase(engine, FARSUM_REPORT_CONTROL_SECONDS);
  if (model) FS_TRY(separate(engine, model, tolerance, pair_tolerance));
  if (!engine->dominance->withdrawn.count) return FARSUM_OK;
  fs_begin_phase(engine, FARSUM_REPORT_P2P_SECONDS);
  const fs_heavy_job job = job_of(engine);
  return FS_RUN_STEP(engine, fs_add_heavy_terms, &job, engine->targets);
}

farsum_status fs_post_sizes(fs_engine *engine) {
  const fs_heavy_job job = job_of(engine);
  fs_begin_phase(engine, FARSUM_REPORT_CONTROL_SECONDS);
  return FS_POST_TALLY(engine, fs_measure_results_of, &job, fs_items_for(engine->targets),
                       &engine->work->mail[FS_MAIL_SIZES].tally);
}

farsum_status fs_read_sizes(fs_engine *engine, fs_result_sizes *sizes) {
  fs_tally found = engine->work->mail[FS_MAIL_SIZES].tally;
  for (int k = 0; k < FS_DERIVATIVES; k++)
    found.most[k] = isnan(found.sum[k]) ? INFINITY : fmax(found.most[k], 0);
  sizes->lacking_here = found.sum[FS_LACKING] > 0;
  FS_TRY(fs_tally_over(engine->context->ranks, &found));
  for (int k = 0; k < FS_DERIVATIVES; k++)
    sizes->largest[k] = found.most[k], sizes->squares[k] = found.sum[k];
  sizes->squared_dominance = found.sum[FS_SQUARED_DOMINANCE];
  return FARSUM_OK;
}

farsum_status fs_restore_dominant(fs_engine *engine, const fs_result_sizes *sizes, double tolerance) {
  /* A few targets have most of the error of storing a whole result in float. */
  const double allowed = (double)engine->whole.rows * fs_square(FS_DOMINANCE * tolerance) / FS_CAUTION;
  if (!sizes->lacking_here && sizes->squared_dominance == 0) return fs_reinstate_heavy(engine);
  fs_begin_phase(engine, FARSUM_REPORT_P2P_SECONDS);
  if (engine->work->arrays.single_results &&
      !(fs_square(FS_FLOAT_ROUNDING / 4) * sizes->squared_dominance <= allowed))
    FS_TRY(fs_widen_results(engine));
  const fs_heavy_job job = job_of(engine);
  if (sizes->lacking_here) FS_TRY(FS_RUN_STEP(engine, fs_restore_terms, &job, fs_items_for(engine->targets)));
  return fs_reinstate_heavy(engine);
}
