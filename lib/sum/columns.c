#include "sum/columns.h"

#include <float.h>
#include <string.h>

#include "sum/feature.h"
#include "sum/steps.h"

static farsum_status post_where_it_lies(const fs_engine *engine, bool on_device, int step, const void *job,
                                        int64_t items, fs_mail_slot slot) {
  fs_tally *tally = &engine->work->mail[slot].tally;
  if (on_device) return engine->backend->run_step(engine->work, step, job, items, tally);
  engine->context->on_host->run_step(step, job, items, tally, engine->context->threads);
  return FARSUM_OK;
}

static farsum_status tally_where_it_lies(const fs_engine *engine, bool on_device, int step, const void *job,
                                         int64_t items) {
  FS_TRY(post_where_it_lies(engine, on_device, step, job, items, FS_MAIL_TALLY));
  return on_device ? fs_wait(engine) : FARSUM_OK;
}

farsum_status fs_survey(const fs_engine *engine, const fs_points *points, fs_extent *extent) {
  const fs_tally *found = &engine->work->mail[FS_MAIL_TALLY].tally;
  const fs_view *cloud[2] = {&points->sources, &points->targets};
  fs_tally all = fs_no_tally();
  for (int i = 0; i <= points->separate_targets; i++) {
    FS_TRY(tally_where_it_lies(engine, cloud[i]->on_device, fs_survey_point_number,
                               &(fs_points){.sources = *cloud[i]}, cloud[i]->count));
    fs_tally own = *found;
    own.least[FS_FIRST_BAD] += i ? (double)points->sources.count : 0;
    all = fs_merge_tallies(all, own);
  }
  memcpy(extent->low, all.least, sizeof extent->low), memcpy(extent->high, all.most, sizeof extent->high);
  extent->first_bad = fs_first_bad(&all);
  return FARSUM_OK;
}

farsum_status fs_post_guessed_range(const fs_engine *engine, const fs_view *charges) {
  if (!engine->guesses_charges) return FARSUM_OK;
  return post_where_it_lies(engine, true, fs_inspect_value_number, charges, charges->count, FS_MAIL_CHARGES);
}

fs_value_range fs_read_range(const fs_engine *engine, fs_mail_slot slot) {
  const fs_tally *found = &engine->work->mail[slot].tally;
  return (fs_value_range){found->least[0], found->most[0], fs_first_bad(found)};
}

farsum_status fs_inspect(const fs_engine *engine, const fs_view *values, fs_value_range *range) {
  FS_TRY(tally_where_it_lies(engine, values->on_device && values->count, fs_inspect_value_number, values,
                             values->count));
  *range = fs_read_range(engine, FS_MAIL_TALLY);
  return FARSUM_OK;
}

farsum_status fs_inspect_indices(const fs_engine *engine, const fs_view *indices, int64_t end,
                                 int64_t *first_bad) {
  FS_TRY(tally_where_it_lies(engine, indices->on_device, fs_inspect_index_number,
                             &(fs_index_check){*indices, end}, indices->count));
  *first_bad = fs_first_bad(&engine->work->mail[FS_MAIL_TALLY].tally);
  return FARSUM_OK;
}

static farsum_status sort_in(const fs_engine *engine, const fs_view *given, bool of_targets, fs_sorting job) {
  job.given = *given, job.tree = engine->work->arrays.tree;
  if (given->component[0]) FS_TRY(fs_bring(engine, &job.given, &engine->work->staged));
  if (of_targets) return FS_RUN_STEP(engine, fs_sort_target, &job, job.tree.targets);
  FS_TRY(FS_RUN_STEP(engine, fs_sort_source, &job, job.tree.sources));
  return FS_RUN_STEP(engine, fs_merge_pile, &job, FS_PILE_TEAM * (int64_t)job.tree.piles);
}

farsum_status fs_load_lengths(const fs_engine *engine, const fs_softening *wanted, const fs_view lengths[2],
                              double common, double scale) {
  fs_workspace *work = engine->work;
  const fs_tree *tree = &work->arrays.tree;
  const size_t first_target = tree->separate_targets ? tree->sources : 0;
  work->arrays.softening = (fs_softening){.kernel = wanted->kernel};
  if (wanted->longest == 0) return FARSUM_OK;
  FS_TRY(fs_reserve(work->arena, &work->lengths, (first_target + tree->targets + 1) * sizeof(double)));
  double *sorted = work->lengths.data;
  for (int i = 0; i <= tree->separate_targets; i++)
    FS_TRY(sort_in(engine, &lengths[i], i,
                   (fs_sorting){.common = common,
                                .scale = scale,
                                .most = DBL_MAX,
                                .components = 1,
                                .sorted = sorted + i * first_target}));
  work->arrays.softening = *wanted;
  work->arrays.softening.source = sorted, work->arrays.softening.target = sorted + first_target;
  return FARSUM_OK;
}

farsum_status fs_load_low_parts(fs_engine *engine, const fs_view given[2], double scale, fs_buffer *room,
                                fs_low_parts *low) {
  const fs_tree *tree = &engine->work->arrays.tree;
  const size_t first_target = tree->separate_targets ? 3 * (size_t)tree->sources : 0;
  FS_TRY(fs_reserve(engine->work->arena, room, (first_target + 3 * (size_t)tree->targets) * sizeof(double)));
  double *sorted = room->data;
  for (int i = 0; i <= tree->separate_targets; i++)
    FS_TRY(sort_in(
        engine, &given[i], i,
        (fs_sorting){.scale = scale, .most = DBL_MAX, .components = 3, .sorted = sorted + i * first_target}));
  *low = (fs_low_parts){sorted, sorted + first_target};
  return FARSUM_OK;
}

static double *strengths_in(const fs_workspace *work, int column) {
  double *first = work->strengths.data;
  return first ? first + (size_t)column * work->arrays.tree.sources : NULL;
}

static size_t result_bytes(const fs_workspace *work, bool single) {
  return work->arrays.tree.targets * (single ? sizeof(fs_result_float) : sizeof(fs_result_double));
}

/* Vectors take turns in a buffer that does not hold them all. */
static void point_at_results(fs_workspace *work, bool single) {
  char *first = work->results[single].data;
  work->arrays.single_results = single;
  work->arrays.results = work->holds_all[single] ? first + work->vector * result_bytes(work, single) : first;
}

void fs_select_vector(const fs_engine *engine, int vector) {
  fs_workspace *work = engine->work;
  work->vector = vector;
  work->arrays.charge = strengths_in(work, vector);
  if (work->holds_all[false] || work->holds_all[true]) point_at_results(work, work->holds_all[true]);
}

farsum_status fs_make_room_for_sum(const fs_engine *engine, fs_form form) {
  fs_workspace *work = engine->work;
  fs_arrays *arrays = &work->arrays;
  const size_t columns = form.vectors + 3 * form.dipoles;
  FS_TRY(fs_reserve(work->arena, &work->strengths, columns * arrays->tree.sources * sizeof(double)));
  if (form.hessian)
    FS_TRY(fs_reserve(work->arena, &work->hessians, arrays->tree.targets * sizeof(fs_hessian)));
  work->form = form;
  work->holds_all[false] = work->holds_all[true] = false;
  for (int k = 0; k < 3; k++) arrays->dipole[k] = form.dipoles ? strengths_in(work, form.vectors + k) : NULL;
  arrays->hessians = form.hessian ? work->hessians.data : NULL;
  fs_select_vector(engine, 0);
  return FARSUM_OK;
}

farsum_status fs_begin_columns(const fs_engine *engine, fs_form form, const fs_view *active) {
  FS_TRY(fs_make_room_for_sum(engine, form));
  return engine->backend->take_rows(engine->work, active);
}

double fs_largest_scaled_charge(const fs_engine *engine) { return engine->guesses_charges ? 4 : DBL_MAX; }

farsum_status fs_load_strengths(fs_engine *engine, const fs_view *charges, double charge_scale,
                                const fs_view *dipoles, double dipole_scale) {
  const fs_workspace *work = engine->work;
  FS_TRY(fs_post_guessed_range(engine, charges));
  FS_TRY(sort_in(engine, charges, false,
                 (fs_sorting){.scale = charge_scale,
                              .most = fs_largest_scaled_charge(engine),
                              .components = 1,
                              .sorted = strengths_in(work, work->vector)}));
  return fs_load_dipoles(engine, dipoles, dipole_scale);
}

farsum_status fs_load_dipoles(fs_engine *engine, const fs_view *dipoles, double dipole_scale) {
  const fs_workspace *work = engine->work;
  if (!work->form.dipoles) return FARSUM_OK;
  return sort_in(engine, dipoles, false,
                 (fs_sorting){.scale = dipole_scale,
                              .most = DBL_MAX,
                              .components = 3,
                              .sorted = strengths_in(work, work->form.vectors)});
}

farsum_status fs_reserve_results(const fs_engine *engine, bool single, int vectors) {
  fs_workspace *work = engine->work;
  FS_TRY(fs_reserve(work->arena, &work->results[single], vectors * result_bytes(work, single)));
  if (vectors > 1) work->holds_all[single] = true, work->holds_all[!single] = false;
  point_at_results(work, single);
  return FARSUM_OK;
}

farsum_status fs_widen_results(const fs_engine *engine) {
  const fs_arrays *arrays = &engine->work->arrays;
  fs_widening job = {.narrow = arrays->results};
  FS_TRY(fs_reserve_results(engine, false, 1));
  job.wide = arrays->results;
  return FS_RUN_STEP(engine, fs_widen_result, &job, arrays->tree.targets);
}

farsum_status fs_arrays_on_host(const fs_engine *engine, fs_buffer *room, fs_arrays *arrays) {
  *arrays = engine->work->arrays;
  arrays->low = fs_setting_of(engine).low;
  if (!fs_is_on_device(engine)) return FARSUM_OK;
  fs_tree *tree = &arrays->tree;
  const size_t sources = tree->sources * sizeof(double), targets = tree->targets * sizeof(double);
  const struct {
    void *pointer;
    size_t bytes;
  } column[] = {{&arrays->results, result_bytes(engine->work, arrays->single_results)},
                {&arrays->hessians, 6 * targets},
                {&arrays->rows.place, arrays->rows.count * sizeof(int32_t)},
                {&arrays->charge, sources},
                {&arrays->dipole[0], sources},
                {&arrays->dipole[1], sources},
                {&arrays->dipole[2], sources},
                {&arrays->softening.source, sources},
                {&tree->source[0], sources},
                {&tree->source[1], sources},
                {&tree->source[2], sources},
                {&arrays->low.source, 3 * sources},
                {&arrays->low.target, 3 * targets},
                {&arrays->softening.target, targets},
                {&tree->target[0], targets},
                {&tree->target[1], targets},
                {&tree->target[2], targets}};
  const size_t count = sizeof column / sizeof *column - (tree->separate_targets ? 0 : 5);
  for (int copying = 0; copying < 2; copying++) {
    fs_layout layout = {copying ? room->data : NULL, 0};
    for (size_t i = 0; i < count; i++) {
      void *from = NULL;
      memcpy(&from, column[i].pointer, sizeof from);
      void *to = from ? fs_take(&layout, column[i].bytes) : NULL;
      if (!to) continue;
      FS_TRY(fs_copy(engine, to, from, column[i].bytes));
      memcpy(column[i].pointer, &to, sizeof to);
    }
    FS_TRY(fs_reserve(&engine->context->host, room, layout.used));
  }
  if (tree->separate_targets) return FARSUM_OK;
  arrays->softening.target = arrays->softening.source, arrays->low.target = arrays->low.source;
  memcpy(tree->target, tree->source, sizeof tree->target);
  return FARSUM_OK;
}
