#include "sum/exact.h"

#include "sum/feature.h"
#include "sum/port.h"

/* Puts the particles, which are the first slots, into their own order, and returns each place's slot. */
static farsum_status sort_out_particles(const fs_engine *engine, fs_reference_sources *sources,
                                        const int32_t **slot) {
  const double **columns[] = {&sources->position[0], &sources->position[1], &sources->position[2],
                              &sources->charge,      &sources->dipole[0],   &sources->dipole[1],
                              &sources->dipole[2],   &sources->length,      &sources->low[0],
                              &sources->low[1],      &sources->low[2]};
  const size_t count = sizeof columns / sizeof *columns, particles = engine->kin.particles;
  fs_buffer *room = &engine->verification->particles;
  FS_TRY(fs_reserve(&engine->context->host, room,
                    count * particles * sizeof(double) + engine->sources * sizeof(int32_t)));
  int32_t *index = (int32_t *)((double *)room->data + count * particles);
  const fs_arrays arrays = engine->work->arrays;
  FS_TRY(fs_copy(engine, index, arrays.tree.source_index, engine->sources * sizeof *index));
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

farsum_status fs_read_higher(const fs_engine *engine, const fs_higher_source *given, int64_t count,
                             const int32_t *number, fs_exact_task *task) {
  const double *factor = engine->higher->factor;
  fs_buffer *room = &engine->verification->higher;
  FS_TRY(fs_reserve(&engine->context->host, room, count * (sizeof *given + sizeof *task->moments)));
  fs_higher_source *copy = room->data;
  fs_reference_moments *moments = (fs_reference_moments *)(copy + count);
  FS_TRY(fs_copy(engine, copy, given, count * sizeof *copy));
  for (int64_t i = 0; i < count; i++) {
    const int64_t j = number ? number[i] : i;
    for (int a = 0; j >= 0 && a < 3; a++)
      for (int b = 0; b < 3; b++) {
        moments[j].quadrupole[a][b] = factor[0] * copy[i].quadrupole[fs_hessian_entry(a, b)];
        for (int c = 0; c < 3; c++)
          moments[j].octupole[a][b][c] = factor[1] * copy[i].octupole[fs_third_entry(a, b, c)];
      }
  }
  task->moments = moments;
  return FARSUM_OK;
}

farsum_status fs_solve_task(const fs_engine *engine, const fs_exact_task *task, int64_t count,
                            fs_exact exact[]) {
  fs_context *context = engine->context;
  fs_buffer *room = &engine->verification->reference;
  if (!task->only_higher)
    FS_TRY(fs_reference_solve(&task->sources, task->hessian, count, exact, &context->host, room,
                              context->threads));
  if (!task->moments || !task->sources.count) return FARSUM_OK;
  return fs_reference_add_higher(&task->sources, task->moments, &task->lattice, engine->higher->tolerance,
                                 count, exact, &context->host, room, context->threads);
}

static farsum_status solve(fs_engine *engine, const fs_arrays *arrays, bool hessian, bool only_higher,
                           int64_t count, fs_exact exact[]) {
  fs_reference_sources sources = {
      .count = engine->sources,
      .position = {arrays->tree.source[0], arrays->tree.source[1], arrays->tree.source[2]},
      .charge = arrays->charge,
      .dipole = {arrays->dipole[0], arrays->dipole[1], arrays->dipole[2]},
      .length = arrays->softening.source,
      .kernel = arrays->softening.kernel,
      .progress = &engine->context->progress,
      .partner_offset = engine->host_partners.offset,
      .partner = engine->host_partners.partner,
      .partner_scale = engine->host_partners.scale};
  const fs_lattice lattice = fs_setting_of(engine).lattice;
  double cell[9], cell_low[9];
  for (int i = 0; i < 9; i++)
    cell[i] = lattice.edge[i / 3][i % 3], cell_low[i] = lattice.rounding[i / 3][i % 3];
  for (int k = 0; k < 3; k++) sources.periodic[k] = k < lattice.periodic;
  for (int k = 0; arrays->low.source && k < 3; k++) sources.low[k] = arrays->low.source + k * engine->sources;
  sources.cell = cell, sources.cell_low = cell_low;
  fs_exact_task task = {sources, NULL, lattice, hessian, only_higher};
  if (engine->port->solve_exactly) return engine->port->solve_exactly(engine, &task, count, exact);
  if (fs_sifts_terms(&engine->kin) || engine->higher) {
    const int32_t *slot = NULL;
    FS_TRY(sort_out_particles(engine, &task.sources, &slot));
    for (int64_t i = 0; i < count; i++) exact[i].self = exact[i].self < 0 ? -1 : slot[exact[i].self];
  }
  if (engine->higher) FS_TRY(fs_read_higher(engine, engine->higher->given, task.sources.count, NULL, &task));
  return fs_solve_task(engine, &task, count, exact);
}

farsum_status fs_solve_exactly(fs_engine *engine, const fs_arrays *arrays, bool hessian, int64_t count,
                               fs_exact exact[]) {
  return solve(engine, arrays, hessian, false, count, exact);
}

farsum_status fs_add_higher_exactly(fs_engine *engine, const fs_arrays *arrays, int64_t count,
                                    fs_exact exact[]) {
  return solve(engine, arrays, true, true, count, exact);
}
