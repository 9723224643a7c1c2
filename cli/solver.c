#include "solver.h"

#include "console.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool is_time(int item) { return strstr(farsum_report_name((farsum_report_item)item), "_seconds"); }

static bool succeeded(const solver *self, farsum_status status) {
  if (status == FARSUM_OK) return true;
  const char *cause = self->plan ? farsum_message(self->plan) : "";
  return FAIL("%s", *cause ? cause : farsum_status_text(status));
}

bool solver_set_order(solver *self, int64_t order, int64_t precision) {
  return succeeded(self, farsum_set_order(self->plan, (int)order, (farsum_type)precision));
}

bool solver_set_law(solver *self, const options *given) {
  double common_length = given->softening.count == 1 ? given->softening.value[0] : 0;
  return succeeded(self, farsum_set_prefactor(self->plan, given->prefactor)) &&
         succeeded(self, farsum_set_softening(self->plan, (farsum_softening)given->softening_kernel,
                                              common_length));
}

bool solver_open(solver *self, const options *given) {
  *self = (solver){0};
  return succeeded(self, farsum_plan_create(&self->plan)) &&
         succeeded(self, farsum_set_progress(self->plan, progress_of_sum, NULL)) &&
         succeeded(self, farsum_set_tolerance(self->plan, given->tolerance)) &&
         (given->order == NOT_GIVEN || solver_set_order(self, given->order, given->precision)) &&
         solver_set_law(self, given) &&
         succeeded(self, farsum_set_threads(self->plan, (int)given->threads)) &&
         succeeded(self, farsum_set_method(self->plan, (farsum_method)given->method)) &&
         succeeded(self, farsum_set_backend(self->plan, (farsum_backend)given->backend)) &&
         (given->device == NOT_GIVEN || succeeded(self, farsum_set_device(self->plan, (int)given->device))) &&
         succeeded(self, farsum_set_leaf_size(self->plan, (int)given->leaf_size));
}

void solver_close(solver *self) {
  farsum_plan_destroy(self->plan);
  rows_free(&self->results);
}

static farsum_input input_column(const rows *all, int column) {
  return (farsum_input){.data = &all->row[0][column], .stride = sizeof *all->row};
}

static farsum_output output_column(const rows *all, int column) {
  return (farsum_output){.data = &all->row[0][column], .stride = sizeof *all->row};
}

static farsum_status set_points(farsum_plan *plan, const rows *sources, const rows *targets) {
  const cell *box = &sources->frames.frame->cell;
  farsum_status status = farsum_set_cell(plan, cell_dimensions(box) ? box->vectors : NULL, box->periodic);
  if (status != FARSUM_OK) return status;
  const rows *points = targets ? targets : sources;
  farsum_input from = input_column(sources, 0), from_lengths = {.data = sources->length};
  farsum_input at = input_column(points, 0), at_lengths = {.data = points->length};
  return farsum_set_softened_points(plan, sources->count, &from, sources->length ? &from_lengths : NULL,
                                    targets ? targets->count : 0, targets ? &at : NULL,
                                    targets && targets->length ? &at_lengths : NULL);
}

bool solver_sum(solver *self, const sum_request *request, run_record *run) {
  if (!succeeded(self, farsum_set_verify(self->plan, request->samples))) return false;
  farsum_input charges = input_column(request->sources, CHARGE);
  farsum_output potential = output_column(request->field, 0), gradient = output_column(request->field, 1);
  farsum_job job = {.charges = &charges,
                    .potential = &potential,
                    .gradient = &gradient,
                    .energies = request->energy,
                    .virials = request->virial};

  double start = clock_seconds();
  bool ok = succeeded(self, set_points(self->plan, request->sources, request->targets)) &&
            succeeded(self, farsum_run(self->plan, &job));
  run->seconds = clock_seconds() - start;

  for (int item = 0; ok && item < REPORT_ITEMS; item++)
    ok = succeeded(self, farsum_report(self->plan, (farsum_report_item)item, &run->report[item]));
  return ok;
}

bool solver_run(solver *self, const rows *sources, const rows *targets, int64_t samples, run_record *run) {
  return rows_resize(&self->results, targets ? targets->count : sources->count) &&
         solver_sum(self, &(sum_request){sources, targets, samples, .field = &self->results}, run);
}

static int by_time(const void *a, const void *b) {
  double first = ((const run_record *)a)->seconds, second = ((const run_record *)b)->seconds;
  return (first > second) - (first < second);
}

bool solver_time(solver *self, const rows *sources, const rows *targets, int64_t repeats,
                 run_record *median) {
  run_record *runs = calloc((size_t)repeats, sizeof *runs);
  if (!runs) return FAIL("out of memory");
  bool ok = true;
  for (int64_t i = 0; ok && i < repeats; i++) ok = solver_run(self, sources, targets, 0, &runs[i]);
  qsort(runs, (size_t)repeats, sizeof *runs, by_time);
  *median = runs[repeats / 2];
  free(runs);
  return ok;
}

bool solver_measure(solver *self, const rows *sources, const options *given, run_record *median) {
  run_record first;
  if (!solver_run(self, sources, NULL, given->samples, &first) ||
      !solver_time(self, sources, NULL, given->repeats, median))
    return false;
  /* A recomputed result is not the one that was timed. */
  bool missed = first.report[FARSUM_REPORT_RECOMPUTED] > 0;
  if (missed)
    console_message("at N = %lld the timed runs miss the tolerance; their error is shown as nan",
                    (long long)sources->count);
  for (int item = FARSUM_REPORT_POTENTIAL_ERROR; item <= FARSUM_REPORT_GRADIENT_ERROR; item++)
    median->report[item] = missed ? NAN : first.report[item];
  return true;
}
