/* Checks a batch's particles and sorts them by system. */
#include <string.h>

#include "boxes/steps.h"
#include "periodic/steps.h"
#include "sum/columns.h"
#include "sum/port.h"
#include "systems/choice.h"
#include "systems/steps.h"
#include "systems/systems.h"

static farsum_status bring_indices(const fs_engine *engine, const fs_view *indices, int32_t *brought) {
  fs_narrowing job = {*indices, brought};
  FS_TRY(fs_bring(engine, &job.given, &engine->work->staged));
  return FS_RUN_STEP(engine, fs_narrow_index, &job, indices->count);
}

static farsum_status upload_for_check(fs_systems *systems, const fs_engine *engine, const void *data,
                                      size_t bytes) {
  FS_TRY(fs_reserve(fs_arena_of(engine), &systems->checked, bytes));
  return fs_copy(engine, systems->checked.data, data, bytes);
}

static farsum_status check_lengths(fs_systems *systems, const fs_engine *engine,
                                   const fs_given_systems *given, fs_length_check job,
                                   const fs_softening *softening) {
  fs_error *error = &engine->context->error;
  FS_TRY(fs_reserve(&engine->context->host, &systems->staged, given->count * sizeof(double)));
  double *limit = systems->staged.data, least = INFINITY;
  const double in_widths = fs_longest_in_cell(softening->kernel);
  for (int32_t system = 0; system < given->count; system++) {
    const fs_lattice *lattice = fs_given_lattice(given, system);
    limit[system] =
        lattice->periodic ? in_widths * fs_smallest_width(lattice) / fs_growth(softening->kernel) : INFINITY;
    least = fmin(least, limit[system]);
  }
  if (softening->longest < least) return FARSUM_OK;
  fs_tally found;
  int32_t system = 0;
  FS_TRY(upload_for_check(systems, engine, limit, given->count * sizeof *limit));
  job.limit = systems->checked.data;
  FS_TRY(fs_bring(engine, &job.lengths, &engine->work->staged));
  FS_TRY(FS_RUN_TALLY(engine, fs_check_length, &job, given->system.count, &found));
  const int64_t source = fs_first_bad(&found);
  if (source == FS_NO_INDEX) return FARSUM_OK;
  FS_TRY(fs_copy(engine, &system, job.system + source, sizeof system));
  if (fs_is_endless(softening->kernel))
    return fs_fail(error, FARSUM_ERROR_CELL,
                   "softening: Plummer's has no sum over a cell's images; use the spline, in system %d",
                   system);
  return fs_fail(error, FARSUM_ERROR_CELL,
                 "softening: the support at index %lld is not under %g times the cell's smallest width, %g, "
                 "in system %d",
                 (long long)source, in_widths * fs_reach(softening->kernel),
                 fs_smallest_width(fs_given_lattice(given, system)), system);
}

static farsum_status check_pairs(fs_systems *systems, const fs_engine *engine,
                                 const fs_exclusions *exclusions) {
  const fs_excluded_pair *pair = exclusions->pairs[exclusions->current].data;
  fs_pair_check job = {.system = systems->keys.data};
  fs_tally found;
  FS_TRY(upload_for_check(systems, engine, pair, exclusions->count * sizeof *pair));
  fs_excluded_pair *brought = systems->checked.data;
  for (int k = 0; k < 2; k++)
    job.ends[k] = (fs_view){.component = {(char *)(k ? &brought->second : &brought->first)},
                            .stride = sizeof *pair,
                            .single = true};
  FS_TRY(FS_RUN_TALLY(engine, fs_check_pair, &job, exclusions->count, &found));
  const int64_t bad = fs_first_bad(&found);
  if (bad == FS_NO_INDEX) return FARSUM_OK;
  return fs_fail(&engine->context->error, FARSUM_ERROR_VALUE,
                 "exclusions: the pair (%d, %d) is of two systems, which do not interact", pair[bad].first,
                 pair[bad].second);
}

farsum_status fs_check_systems(fs_systems *systems, const fs_engine *engine, const fs_given_systems *given,
                               const fs_view *lengths, double common_length, const fs_softening *softening,
                               const fs_exclusions *exclusions) {
  int64_t first_bad = FS_NO_INDEX;
  if (given->system.count) FS_TRY(fs_inspect_indices(engine, &given->system, given->count, &first_bad));
  if (first_bad != FS_NO_INDEX)
    return fs_fail(&engine->context->error, FARSUM_ERROR_VALUE,
                   "systems: the value at index %lld is not from 0 to %d", (long long)first_bad,
                   given->count - 1);
  FS_TRY(fs_reserve(fs_arena_of(engine), &systems->keys, given->system.count * sizeof(int32_t)));
  FS_TRY(bring_indices(engine, &given->system, systems->keys.data));
  if (given->own_cells && softening->longest > 0)
    FS_TRY(check_lengths(systems, engine, given,
                         (fs_length_check){systems->keys.data, *lengths, common_length, NULL}, softening));
  return exclusions->count ? check_pairs(systems, engine, exclusions) : FARSUM_OK;
}

static farsum_status begin(fs_engine *engine, const fs_request *request, const fs_view *active) {
  fs_systems *systems = engine->systems;
  const int32_t sources = (int32_t)engine->sources;
  FS_TRY(fs_make_room_for_sum(engine, request->form));
  FS_TRY(fs_reserve_results(engine, false, 1));
  engine->work->arrays.rows = (fs_rows){sources, systems->place, NULL};
  if (!engine->subset) return FARSUM_OK;
  FS_TRY(fs_reserve(fs_arena_of(engine), &systems->rows, (sources + active->count) * sizeof(int32_t)));
  int32_t *copies = systems->rows.data;
  const fs_row_placing job = {systems->place, copies + sources, copies};
  engine->work->arrays.rows = (fs_rows){(int32_t)active->count, job.place, copies};
  FS_TRY(bring_indices(engine, active, job.place));
  FS_TRY(FS_RUN_STEP(engine, fs_clear_count, (&(fs_counts){copies, sources}), sources));
  return FS_RUN_STEP(engine, fs_place_row, &job, active->count);
}

static void pose_as_a_leaf(fs_systems *systems, fs_engine *engine, int32_t sources) {
  static const fs_port port = {.begin = begin, .load = fs_load_strengths, .store = fs_store_results};
  const fs_sorted_systems *sorted = &systems->job.sorted;
  fs_tree tree = {.sources = sources,
                  .targets = sources,
                  .source_index = (int32_t *)sorted->source,
                  .target_rank = (int32_t *)systems->place};
  for (int k = 0; k < 3; k++) tree.source[k] = tree.target[k] = sorted->copy.position[k];
  engine->work->arrays = (fs_arrays){.tree = tree, .rows = {sources, systems->place, NULL}};
  systems->shape = (fs_tree_shape){.levels = 1, .leaves = systems->given.count};
  engine->whole.shape = systems->shape, engine->shape = &systems->shape, engine->whole.direct = true;
  engine->sources = engine->targets = engine->rows = sources;
  engine->frame = (fs_frame){.scale = 1, .side = 1};
  engine->systems = systems, engine->port = &port;
}

static size_t lay_out(const fs_given_systems *given, bool periodic, void *base, fs_key_sort *sort,
                      fs_system_survey *survey) {
  fs_layout layout = {base, 0};
  const size_t sources = given->system.count, count = given->count;
  double *position = fs_take(&layout, 3 * sources * sizeof(double));
  for (int k = 0; k < 3; k++) {
    survey->sorted.copy.position[k] = base ? position + k * sources : NULL;
    survey->sorted.fraction[k] = periodic ? fs_take(&layout, sources * sizeof(double)) : NULL;
  }
  survey->sorted.source = sort->order = fs_take(&layout, sources * sizeof(int32_t));
  survey->start = sort->start = fs_take(&layout, (count + 1) * sizeof(int32_t));
  survey->place = fs_take(&layout, sources * sizeof(int32_t));
  survey->found = fs_take(&layout, count * sizeof(fs_system));
  survey->sorted.lattice = fs_take(&layout, (given->own_cells ? count : 1) * sizeof(fs_lattice));
  return layout.used;
}

static farsum_status fetch_measures(fs_systems *systems, const fs_engine *engine) {
  const size_t count = systems->given.count;
  FS_TRY(fs_reserve(&engine->context->host, &systems->measures, count * sizeof(fs_system)));
  FS_TRY(fs_reserve(&engine->context->host, &systems->outcomes, count * sizeof(fs_system_outcome)));
  systems->system = systems->measures.data, systems->outcome = systems->outcomes.data;
  FS_TRY(fs_copy(engine, systems->measures.data, systems->job.system, count * sizeof(fs_system)));
  systems->pairs = 0;
  for (size_t i = 0; i < count; i++) systems->pairs += fs_square(systems->system[i].count);
  return FARSUM_OK;
}

farsum_status fs_sort_systems(fs_systems *systems, fs_engine *engine, const fs_given_systems *given,
                              const fs_view *sources, const fs_view lengths[2], double common_length,
                              const fs_softening *softening) {
  const int32_t count = (int32_t)sources->count, lattices = given->own_cells ? given->count : 1;
  fs_key_sort sort = {.key = systems->keys.data, .count = count, .keys = given->count};
  fs_system_survey survey = {
      .sorted.own_cells = given->own_cells, .system = sort.key, .most = FS_MOST_TOGETHER};
  bool periodic = false;
  for (int32_t i = 0; i < lattices; i++) periodic |= given->lattice[i].periodic > 0;
  FS_TRY(fs_reserve(fs_arena_of(engine), &systems->sorted, lay_out(given, periodic, NULL, &sort, &survey)));
  (void)lay_out(given, periodic, systems->sorted.data, &sort, &survey);
  FS_TRY(fs_copy(engine, (void *)survey.sorted.lattice, given->lattice, lattices * sizeof(fs_lattice)));
  FS_TRY(count
             ? FS_RUN_KERNEL(engine, fs_sort_by_key, &sort)
             : FS_RUN_STEP(engine, fs_clear_count, (&(fs_counts){sort.start, sort.keys + 1}), sort.keys + 1));
  systems->given = *given, systems->place = survey.place;
  systems->job.sorted = survey.sorted, systems->job.system = survey.found;
  pose_as_a_leaf(systems, engine, count);

  const fs_arrays *arrays = &engine->work->arrays;
  fs_sorting positions = {.given = *sources,
                          .scale = 1,
                          .most = INFINITY,
                          .components = 3,
                          .tree = arrays->tree,
                          .sorted = survey.sorted.copy.position[0]};
  FS_TRY(fs_bring(engine, &positions.given, &engine->work->staged));
  FS_TRY(FS_RUN_STEP(engine, fs_sort_source, &positions, count));
  FS_TRY(fs_load_lengths(engine, softening, lengths, common_length, 1));
  survey.sorted.copy.length = (double *)arrays->softening.source,
  survey.sorted.law = fs_law_of(&arrays->softening);
  systems->job.sorted = survey.sorted;
  FS_TRY(FS_RUN_STEP(engine, fs_place_in_system, &survey, count));
  FS_TRY(FS_RUN_STEP(engine, fs_survey_system, &survey, (int64_t)FS_SYSTEM_TEAM * given->count));
  return fetch_measures(systems, engine);
}
