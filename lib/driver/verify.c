#include "driver/verify.h"

#include <string.h>

#include "sum/columns.h"
#include "sum/exact.h"
#include "sum/feature.h"

enum { WATCHED_TOLERANCES = 100 };

static int64_t start_of_run(int64_t run, int64_t runs, int64_t rows) {
  return rows / runs * run + rows % runs * run / runs;
}

/* One row from each of `count` equal runs; all of them if there are no more. */
static int64_t sampled_row(int64_t number, int64_t count, int64_t rows) {
  const int64_t first = start_of_run(number, count, rows), end = start_of_run(number + 1, count, rows);
  const uint64_t scattered = ((uint64_t)number + 1) * 0x9E3779B97F4A7C15U >> 32;
  return first + (int64_t)(ldexp((double)scattered, -32) * (double)(end - first));
}

static farsum_status find_centre(fs_ranks *ranks, const fs_arrays *arrays, double centre[3]) {
  double sum[4] = {0, 0, 0, arrays->rows.count};
  for (int32_t row = 0; row < arrays->rows.count; row++)
    for (int k = 0; k < 3; k++) sum[k] += arrays->tree.target[k][arrays->rows.place[row]];
  FS_TRY(fs_sum_over(ranks, sum, 4));
  for (int k = 0; k < 3; k++) centre[k] = sum[k] / sum[3];
  return FARSUM_OK;
}

farsum_status fs_find_watched(fs_ranks *ranks, const fs_arrays *arrays, int32_t row_of[FS_WATCHED]) {
  const fs_tree *tree = &arrays->tree;
  double centre[3], best[FS_WATCHED], winner[FS_WATCHED];
  FS_TRY(find_centre(ranks, arrays, centre));
  for (int w = 0; w < FS_WATCHED; w++) best[w] = -1, row_of[w] = -1;
  for (int32_t row = 0; row < arrays->rows.count; row++) {
    const int32_t place = arrays->rows.place[row];
    const double at[3] = {tree->target[0][place], tree->target[1][place], tree->target[2][place]};
    const fs_result_double result = fs_result_at(arrays->results, arrays->single_results, place);
    const double merit[FS_WATCHED] = {[FS_OUTERMOST] = fs_distance_square(at, centre),
                                      [FS_HEAVIEST] =
                                          tree->separate_targets ? -1 : fabs(arrays->charge[place]),
                                      [FS_DEEPEST] = fabs(result.potential),
                                      [FS_HARDEST_PULLED] = fs_dot(result.gradient, result.gradient)};
    for (int w = 0; w < FS_WATCHED; w++)
      if (merit[w] > best[w]) best[w] = merit[w], row_of[w] = row;
  }
  if (!ranks) return FARSUM_OK;
  memcpy(winner, best, sizeof best);
  FS_TRY(fs_max_over(ranks, winner, FS_WATCHED));
  for (int w = 0; w < FS_WATCHED; w++) winner[w] = winner[w] == best[w] ? ranks->transport.rank : -1;
  FS_TRY(fs_max_over(ranks, winner, FS_WATCHED));
  for (int w = 0; w < FS_WATCHED; w++) row_of[w] = winner[w] == ranks->transport.rank ? row_of[w] : -1;
  return FARSUM_OK;
}

typedef struct {
  int32_t place;
  bool watched; /* judged alone, and no part of the rms */
} sample;

typedef struct {
  const fs_engine *engine;
  const fs_arrays *arrays;
  double floor; /* a scale's least share of the summed terms */
  sample *sample;
  fs_exact *exact;
  int64_t count;
} sampling;

/* Unless the row is another rank's. */
static void add_sample(sampling *job, int64_t row, bool watched) {
  const fs_arrays *arrays = job->arrays;
  if (row < 0 || row >= arrays->rows.count) return;
  const int32_t place = arrays->rows.place[row];
  const int32_t self = arrays->tree.separate_targets ? -1 : place;
  fs_exact *exact = &job->exact[job->count];
  job->sample[job->count++] = (sample){.place = place, .watched = watched};
  *exact = (fs_exact){.length = arrays->softening.target ? arrays->softening.target[place] : 0, .self = self};
  for (int k = 0; k < 3; k++) exact->position[k] = arrays->tree.target[k][place];
  for (int64_t k = 0; arrays->low.target && k < 3; k++)
    exact->low[k] = arrays->low.target[k * arrays->tree.targets + place];
}

/* This rank's part of `count` samples, and of the watched. */
static farsum_status draw_samples(sampling *job, int64_t count) {
  const fs_engine *engine = job->engine;
  fs_context *context = engine->context;
  const size_t most = FS_MIN(count, engine->rows) + FS_WATCHED;
  int32_t watched[FS_WATCHED];
  int64_t before = 0;
  FS_TRY(
      fs_reserve(&context->host, &engine->verification->samples, most * (sizeof(sample) + sizeof(fs_exact))));
  job->sample = engine->verification->samples.data;
  job->exact = (fs_exact *)(job->sample + most);
  if (context->ranks) FS_TRY(fs_count_before(context->ranks, engine->rows, &before));
  FS_TRY(fs_find_watched(context->ranks, job->arrays, watched));
  for (int64_t i = 0; i < count; i++)
    add_sample(job, sampled_row(i, count, engine->whole.rows) - before, false);
  for (int w = 0; w < FS_WATCHED; w++) add_sample(job, watched[w], true);
  return FARSUM_OK;
}

/* Squared relative errors, as the contract has them. */
typedef struct {
  double sum[FS_DERIVATIVES], watched;
} misfit;

static void add_misfit(const sampling *job, int64_t i, misfit *found) {
  const fs_exact *exact = &job->exact[i];
  const fs_field right = fs_field_of_exact(exact);
  const fs_field wrong =
      fs_add_fields(fs_field_at(job->arrays, job->sample[i].place), fs_scale_field(right, -1));
  const fs_squares error = fs_squares_of(job->arrays, false, &wrong),
                   size = fs_squares_of(job->arrays, false, &right);
  for (int k = 0; k < FS_DERIVATIVES; k++) {
    const double least = FS_MAX(exact->largest[k], job->floor * exact->summed[k]);
    const double relative = error.of[k] == 0 ? 0 : error.of[k] / FS_MAX(size.of[k], least * least);
    if (job->sample[i].watched)
      found->watched = FS_MAX(found->watched, relative);
    else
      found->sum[k] += relative;
  }
}

farsum_status fs_verify(fs_engine *engine, const fs_request *request, double error[FS_DERIVATIVES],
                        double *miss) {
  const int64_t count = FS_MIN(request->samples, engine->whole.rows);
  const int outputs = request->form.hessian ? FS_DERIVATIVES : FS_OUTPUTS;
  for (int output = 0; request->samples && output < outputs; output++) error[output] = 0;
  if (count == 0) return FARSUM_OK;
  fs_begin_phase(engine, FARSUM_REPORT_VERIFY_SECONDS);
  fs_arrays arrays;
  FS_TRY(fs_arrays_on_host(engine, &engine->verification->arrays, &arrays));
  /* A fixed order names no tolerance, so only the strictest floor applies. */
  sampling drawn = {.engine = engine,
                    .arrays = &arrays,
                    .floor =
                        FS_ROUNDING_FLOOR / (request->order < 0 ? request->tolerance : FARSUM_MAX_TOLERANCE)};
  FS_TRY(draw_samples(&drawn, count));
  FS_TRY(fs_solve_exactly(engine, &arrays, request->form.hessian, drawn.count, drawn.exact));
  FS_TRY(fs_unless_cancelled(engine));
  const double least_potential =
      request->ignores_potential ? FS_UNJUDGED : fs_setting_of(engine).least_potential;
  misfit found = {{0}, 0};
  for (int64_t i = 0; i < drawn.count; i++) {
    drawn.exact[i].largest[FS_POTENTIAL] = fmax(drawn.exact[i].largest[FS_POTENTIAL], least_potential);
    if (request->form.potential_alone) drawn.exact[i].largest[FS_GRADIENT] = INFINITY;
    add_misfit(&drawn, i, &found);
  }
  FS_TRY(fs_sum_over(engine->context->ranks, found.sum, FS_DERIVATIVES));
  FS_TRY(fs_max_over(engine->context->ranks, &found.watched, 1));
  double worst = sqrt(found.watched) / WATCHED_TOLERANCES;
  for (int output = 0; output < outputs; output++) {
    error[output] = sqrt(found.sum[output] / (double)count);
    worst = fmax(worst, error[output]);
  }
  *miss = worst / request->tolerance;
  if (least_potential == FS_UNJUDGED) error[FS_POTENTIAL] = NAN;
  if (request->form.potential_alone) error[FS_GRADIENT] = NAN;
  return FARSUM_OK;
}
