/* farsum eval: the potential and its gradient. */
#include "commands.h"
#include "console.h"
#include "io/formats.h"
#include "io/units.h"
#include "requests.h"
#include "softening.h"
#include <math.h>
#include <stdlib.h>

static bool load_targets(const options *given, const rows *sources, rows *targets) {
  read_request request = request_targets(given);
  if (!read_particles(&request, targets)) return false;
  if (targets->frames.count != 1)
    return FAIL("%s has %lld frames; the targets must be one", given->targets,
                (long long)targets->frames.count);
  if (units_differ(sources->length_unit, targets->length_unit))
    return FAIL("the unit of length is %g cm in %s, but %g cm in %s; convert the targets",
                sources->length_unit, given->input, targets->length_unit, given->targets);
  if (scalings_differ(sources->scaling, targets->scaling))
    return FAIL("the unit of length is %s in %s, but %s in %s; convert the targets", sources->scaling,
                given->input, targets->scaling, given->targets);
  return !(targets->labels.types || targets->length) || choose_softening(given, given->targets, targets);
}

/* Of the first frame; nothing in open space. */
static void print_boundaries(const frame_list *frames) {
  const cell *box = &frames->frame->cell;
  if (!cell_dimensions(box)) return;
  fputs(frames->count > 1 ? ", the first periodic in " : ", periodic in ", stderr);
  for (int axis = 0; axis < 3; axis++)
    if (box->periodic[axis]) putc("xyz"[axis], stderr);
}

static void print_summary(const options *given, const run_record *run, const rows *sources, int64_t targets) {
  int method = (int)run->report[FARSUM_REPORT_METHOD];
  fprintf(stderr, "%lld sources, %lld targets", (long long)sources->count, (long long)targets);
  if (sources->frames.count > 1) fprintf(stderr, " in %lld frames", (long long)sources->frames.count);
  print_boundaries(&sources->frames);
  if (sources->length && !given->softening.count) fputs(", with the input's softening", stderr);
  if (!given->has_prefactor && given->prefactor != 1) fprintf(stderr, ", G = %g", given->prefactor);
  fprintf(stderr, ": %s", method_names[method]);
  if (method != FARSUM_DIRECT) fprintf(stderr, " of order %.0f", run->report[FARSUM_REPORT_ORDER]);
  fprintf(stderr, " on %s in %.3g s (tree %.2g s)\n", backend_names[(int)run->report[FARSUM_REPORT_BACKEND]],
          run->seconds - run->report[FARSUM_REPORT_VERIFY_SECONDS], run->report[FARSUM_REPORT_TREE_SECONDS]);
}

static void print_errors(const run_record *run) {
  fprintf(stderr, "measured error: potential %.2e, gradient %.2e%s\n",
          run->report[FARSUM_REPORT_POTENTIAL_ERROR], run->report[FARSUM_REPORT_GRADIENT_ERROR],
          run->report[FARSUM_REPORT_RECOMPUTED] > 0
              ? " (recomputed after a first result missed the tolerance)"
              : "");
}

static void print_report(const run_record *run) {
  for (int item = FARSUM_REPORT_ORDER; item < REPORT_ITEMS; item++) {
    const char *name = farsum_report_name((farsum_report_item)item);
    double value = run->report[item];
    if (item == FARSUM_REPORT_PRECISION)
      fprintf(stderr, "%-18s %s\n", name, precision_names[(int)value]);
    else
      fprintf(stderr, "%-18s %.*g\n", name, value == floor(value) ? 17 : 3, value);
  }
}

/* Times add up, and the rest is the largest. The method is the direct sum only if it always was. */
static void add_run(run_record *total, const run_record *run) {
  total->seconds += run->seconds;
  for (int item = 0; item < REPORT_ITEMS; item++) {
    double *value = &total->report[item], other = run->report[item];
    *value = is_time(item) ? *value + other : (item == FARSUM_REPORT_METHOD ? fmin : fmax)(*value, other);
  }
}

static bool sum_frame(solver *fast, const rows *sources, int64_t index, const results *all, run_record *run) {
  const options *given = all->given;
  const rows part = rows_of_frame(sources, index), field = results_field(all, index);
  bool writes_energy = given->output && writer_for(given->output) == write_xyz && !given->targets;
  sum_request request = {.sources = &part,
                         .targets = all->points != sources ? all->points : NULL,
                         .samples = given->verify ? given->samples : 0,
                         .field = &field,
                         .energy = given->energy || writes_energy ? &all->totals[index].energy : NULL,
                         .virial = given->virial ? all->totals[index].virial : NULL};
  if (all->frames->count == 1) {
    progress_stage("summing over %lld particles", (long long)part.count);
    return solver_sum(fast, &request, run);
  }
  progress_stage("frame %lld of %lld", (long long)index + 1, (long long)all->frames->count);
  return solver_sum(fast, &request, run) ||
         FAIL("that was in frame %lld of %s, counting from 0; nothing was written", (long long)index,
              given->input);
}

/* Nothing is written until every frame is done. */
static bool sum_and_write(solver *fast, const rows *sources, const results *all) {
  const options *given = all->given;
  run_record total, run;
  if (!sum_frame(fast, sources, 0, all, &total)) return false;
  for (int64_t index = 1; index < all->frames->count; index++) {
    if (!sum_frame(fast, sources, index, all, &run)) return false;
    add_run(&total, &run);
  }
  if (given->output && !write_results(given->output, all)) return false;
  progress_clear();
  if (!given->quiet) print_summary(given, &total, sources, all->field->count);
  if (given->verify) print_errors(&total);
  if (given->report) print_report(&total);
  return !(given->energy || given->virial) || output_write("-", write_csv_totals, all);
}

static bool evaluate(const options *given, solver *fast, const rows *sources, const rows *targets,
                     const grid *map) {
  int64_t frames = sources->frames.count;
  if (given->output && !check_results_frames(given->output, frames)) return false;
  rows field = {0};
  results all = {.sources = sources,
                 .frames = &sources->frames,
                 .points = targets ? targets : sources,
                 .grid = map,
                 .field = &field,
                 .totals = calloc((size_t)frames, sizeof *all.totals),
                 .given = given};
  bool ok = (all.totals || FAIL("out of memory")) &&
            rows_resize(&field, targets ? frames * targets->count : sources->count) &&
            sum_and_write(fast, sources, &all);
  free(all.totals);
  rows_free(&field);
  return ok;
}

bool run_eval(const options *given, solver *fast, rows *sources) {
  bool maps = !isnan(given->spacing);
  if (!given->targets && !maps) return evaluate(given, fast, sources, NULL, NULL);
  rows targets = {0};
  grid map;
  bool ok = maps ? grid_around(sources, given->spacing, given->margin, &map) && grid_nodes(&map, &targets)
                 : load_targets(given, sources, &targets);
  ok = ok && evaluate(given, fast, sources, &targets, maps ? &map : NULL);
  rows_free(&targets);
  return ok;
}
