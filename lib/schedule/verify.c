#include "schedule/verify.h"

#include "periodic/images.h"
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

/* Puts the particles, which are the first slots, into their own order, and returns each place's slot. */
static farsum_status sort_out_particles(const fs_engine *engine, fs_reference_sources *sources,
                                        const int32_t **slot) {
  const double **columns[] = {&sources->position[0], &sources->position[1], &sources->position[2],
                              &sources->charge,      &sources->dipole[0],   &sources->dipole[1],
                              &sources->dipole[2],   &sources->length};
  const size_t count = sizeof columns / sizeof *columns, particles = engine->kin.particles;
  fs_buffer *room = &engine->verification->particles;
  fs_arrays arrays;
  FS_TRY(fs_reserve(&engine->context->host, room,
                    count * particles * sizeof(double) + engine->sources * sizeof(int32_t)));
  int32_t *index = (int32_t *)((double *)room->data + count * particles);
  FS_TRY(fs_find_arrays(engine, &arrays));
  FS_TRY(engine->backend->to_host(engine->state, index, arrays.tree.source_index,
                                  engine->sources * sizeof *index));
  for (size_t k = 0; k < count; k++) {
    double *sorted = (double *)room->data + k * particles;
    if (!*columns[k]) continue;
    for (int64_t place = 0; place < engine->sources; place++)
      if (index[place] < engine->kin.particles) sorted[index[place]] = (*columns[k])[place];
    *columns[k] = sorted;
  }
  sources->count = engine->kin.particles;
  *slot = index;
  return FARSUM_OK;
}

/* Where the tree has images, the reference gets the particles and their cell. */
static farsum_status solve_exactly(const fs_engine *engine, const fs_arrays *arrays, bool hessian,
                                   int64_t count, fs_exact exact[]) {
  fs_reference_sources sources = {
      .count = engine->sources,
      .position = {arrays->tree.source[0], arrays->tree.source[1], arrays->tree.source[2]},
      .charge = arrays->charge,
      .dipole = {arrays->dipole[0], arrays->dipole[1], arrays->dipole[2]},
      .length = arrays->softening.source,
      .kernel = arrays->softening.kernel,
      .partner_offset = engine->host_partners.offset,
      .partner = engine->host_partners.partner,
      .partner_scale = engine->host_partners.scale};
  const fs_lattice lattice = engine->images ? fs_lattice_in_tree(engine->images, engine) : (fs_lattice){0};
  double cell[9];
  for (int i = 0; i < 9; i++)
    cell[i] = lattice.edge[i / 3][i % 3], sources.periodic[i / 3] = i / 3 < lattice.periodic;
  sources.cell = cell;
  if (fs_sifts_terms(&engine->kin)) {
    const int32_t *slot = NULL;
    FS_TRY(sort_out_particles(engine, &sources, &slot));
    for (int64_t i = 0; i < count; i++) exact[i].self = exact[i].self < 0 ? -1 : slot[exact[i].self];
  }
  return fs_reference_solve(&sources, hessian, count, exact, &engine->context->host,
                            &engine->verification->reference, engine->context->threads);
}

farsum_status fs_verify(fs_engine *engine, const fs_request *request, double error[FS_DERIVATIVES],
                        double *miss) {
  const int64_t count = FS_MIN(request->samples, engine->rows), all = count + WATCHED;
  const int outputs = request->form.hessian ? FS_DERIVATIVES : FS_OUTPUTS;
  for (int output = 0; request->samples && output < outputs; output++) error[output] = 0;
  if (count == 0) return FARSUM_OK;
  fs_begin_phase(engine, FARSUM_REPORT_VERIFY_SECONDS);
  fs_context *context = engine->context;
  FS_TRY(fs_reserve(&context->host, &engine->verification->samples,
                    (size_t)all * (sizeof(fs_sample) + sizeof(fs_exact))));
  fs_sample *samples = engine->verification->samples.data;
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
  FS_TRY(solve_exactly(engine, &arrays, request->form.hessian, all, exact));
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
