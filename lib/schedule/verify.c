#include "schedule/verify.h"

#include "schedule/misfit.h"

enum { WATCHED = 2, WATCHED_TOLERANCES = 100 };

/* One target from each of `count` equal runs of the caller's indices; all of them if there are no more. */
static int64_t sampled_index(int64_t sample, int64_t count, int64_t targets) {
  const int64_t first = sample * targets / count, end = (sample + 1) * targets / count;
  const uint64_t scattered = ((uint64_t)sample + 1) * 0x9E3779B97F4A7C15U >> 32;
  return first + (int64_t)(scattered * (uint64_t)(end - first) >> 32);
}

/* The target furthest from the middle one of the tree, and the heaviest. Going through the rows finds
 * only places that have results. */
static void find_watched(const fs_arrays *arrays, int32_t watched[WATCHED]) {
  const fs_tree *tree = &arrays->tree;
  double best[WATCHED] = {-1, -1};
  for (int32_t i = 0; i < arrays->rows.count; i++) {
    const int32_t place = arrays->rows.place[i];
    double merit[WATCHED] = {0, tree->separate_targets ? 0 : fabs(arrays->charge[place])};
    for (int k = 0; k < 3; k++)
      merit[0] += fs_square(tree->target[k][place] - tree->target[k][tree->targets / 2]);
    for (int w = 0; w < WATCHED; w++)
      if (merit[w] > best[w]) best[w] = merit[w], watched[w] = place;
  }
}

farsum_status fs_verify(fs_engine *engine, const fs_request *request, double error[FS_DERIVATIVES],
                        double *miss) {
  const int64_t count = FS_MIN(request->samples, engine->rows), all = count + WATCHED;
  const int outputs = request->form.hessian ? FS_DERIVATIVES : FS_OUTPUTS;
  for (int output = 0; request->samples && output < outputs; output++) error[output] = 0;
  if (count == 0) return FARSUM_OK;
  fs_begin_phase(engine, FARSUM_REPORT_VERIFY_SECONDS);
  fs_context *context = engine->context;
  FS_TRY(fs_reserve(&context->host, engine->samples, (size_t)all * (sizeof(fs_sample) + sizeof(fs_exact))));
  fs_sample *samples = engine->samples->data;
  fs_exact *exact = (fs_exact *)(samples + all);
  fs_arrays arrays;
  FS_TRY(engine->backend->host_arrays(engine->state, &arrays));

  int32_t watched[WATCHED] = {0, 0};
  find_watched(&arrays, watched);
  /* A fixed order names no tolerance, so only the strictest floor applies. */
  const double floor = FS_ROUNDING_FLOOR / (request->order < 0 ? request->tolerance : FARSUM_MAX_TOLERANCE);
  for (int64_t i = 0; i < all; i++) {
    const int32_t place =
        i < count ? arrays.rows.place[sampled_index(i, count, engine->rows)] : watched[i - count];
    samples[i] = (fs_sample){.floor = floor, .place = place, .watched = i >= count};
    exact[i] = (fs_exact){.length = arrays.softening.target ? arrays.softening.target[place] : 0,
                          .self = arrays.tree.separate_targets ? -1 : place};
    for (int k = 0; k < 3; k++) exact[i].position[k] = arrays.tree.target[k][place];
  }
  const fs_reference_sources sources = {
      engine->sources,         {arrays.tree.source[0], arrays.tree.source[1], arrays.tree.source[2]},
      arrays.charge,           {arrays.dipole[0], arrays.dipole[1], arrays.dipole[2]},
      arrays.softening.source, .kernel = arrays.softening.kernel};
  fs_reference_sum(&sources, request->form.hessian, all, exact, context->threads);
  for (int64_t i = 0; i < all; i++) {
    if (request->ignores_potential) exact[i].largest[FS_POTENTIAL] = INFINITY;
    samples[i].exact = exact[i];
  }

  fs_misfit misfit;
  FS_TRY(engine->backend->compare(engine->state, samples, all, &misfit));
  double worst = sqrt(misfit.watched) / WATCHED_TOLERANCES;
  for (int output = 0; output < outputs; output++) {
    error[output] = sqrt(misfit.sum[output] / (double)count);
    worst = fmax(worst, error[output]);
  }
  *miss = worst / request->tolerance;
  if (request->ignores_potential) error[FS_POTENTIAL] = NAN;
  return FARSUM_OK;
}
