#include "api/forces.h"

#include <float.h>

#include "api/units.h"
#include "molecules/steps.h"
#include "sum/port.h"

static bool has_rows_to_assemble(const fs_checked_job *job) {
  return job->rows && (fs_is_present(&job->force) || job->part != FARSUM_PART_ALL);
}

static size_t lay_out(const fs_checked_job *job, void *base, fs_force_job *forces) {
  fs_layout layout = {base, 0};
  forces->field = fs_take(&layout, job->rows * sizeof *forces->field);
  forces->force = fs_take(&layout, job->rows * sizeof *forces->force);
  forces->row = fs_take(&layout, job->rows * sizeof *forces->row);
  forces->hessian = job->form.dipoles ? fs_take(&layout, job->rows * sizeof *forces->hessian) : NULL;
  return layout.used;
}

static farsum_status check_range(farsum_plan *plan, const char *name, const fs_vectors *output,
                                 double largest) {
  const bool single = output->first.single;
  if (!fs_is_present(output) || largest <= (single ? FLT_MAX : DBL_MAX)) return FARSUM_OK;
  return fs_fail(&plan->context.error, FARSUM_ERROR_RANGE,
                 "%s: the results are too large for a %s; change the units", name,
                 single ? "float" : "double");
}

farsum_status fs_prepare_forces(farsum_plan *plan, const fs_checked_job *job, int64_t vector,
                                fs_force_job *forces, fs_totals *totals) {
  const fs_engine *engine = &plan->engine;
  fs_molecule_room *room = &fs_room_for(plan, engine)->molecules;
  *forces = (fs_force_job){fs_vector_at(&job->input[FS_CHARGES], vector),
                           fs_vector_at(&job->input[FS_DIPOLES], vector), job->active,
                           .has_whole = job->part != FARSUM_PART_FAST};
  fs_view *const given[] = {&forces->charges, &forces->dipoles, &forces->active};
  if (fs_is_present(&job->force) || job->part != FARSUM_PART_ALL) {
    for (int i = 0; i < 3; i++) FS_TRY(fs_bring(engine, given[i], &room->strengths[i]));
    FS_TRY(fs_reserve(fs_arena_of(engine), &room->rows, lay_out(job, NULL, forces)));
    (void)lay_out(job, room->rows.data, forces);
  }
  FS_TRY(fs_add_short_range(plan, job, forces, totals));
  const fs_value_range *range = job->facts[vector].range;
  for (int k = 0; job->part != FARSUM_PART_ALL && k < FS_OUTPUTS; k++)
    FS_TRY(check_range(plan, fs_output_name(k), &job->output[k], totals->largest[k]));
  return check_range(plan, "force", &job->force,
                     totals->largest_force + fs_magnitude(range[FS_CHARGES]) * totals->largest[FS_GRADIENT] +
                         3 * fs_magnitude(range[FS_DIPOLES]) * totals->largest[FS_HESSIAN]);
}

static fs_view view_of(const fs_engine *engine, double *first, int components, size_t stride, int64_t rows) {
  fs_view view = {.stride = (int64_t)stride,
                  .count = rows,
                  .components = components,
                  .on_device = fs_is_on_device(engine)};
  for (int k = 0; k < components; k++) view.component[k] = (char *)(first + k);
  return view;
}

/* The Coulomb sum's results, in the caller's order and units. */
static farsum_status gather_whole(const fs_engine *engine, int64_t rows, const fs_force_job *forces,
                                  const double factor[FS_DERIVATIVES]) {
  const size_t stride = sizeof *forces->field;
  FS_TRY(
      engine->port->store(engine, (fs_storing){{view_of(engine, &forces->field->potential, 1, stride, rows),
                                                view_of(engine, forces->field->gradient, 3, stride, rows)},
                                               {factor[FS_POTENTIAL], factor[FS_GRADIENT]},
                                               .of_hessian = false}));
  for (int first = 0; forces->hessian && first < 6; first += 3)
    FS_TRY(engine->port->store(
        engine, (fs_storing){.output[FS_GRADIENT] = view_of(engine, forces->hessian->entry + first, 3,
                                                            sizeof *forces->hessian, rows),
                             .factor[FS_GRADIENT] = factor[FS_HESSIAN],
                             .of_hessian = true,
                             .entry = {first, first + 1, first + 2}}));
  return FARSUM_OK;
}

static farsum_status store(const fs_engine *engine, fs_view potential, fs_view gradient, fs_rows rows,
                           fs_result_double *results) {
  if (!potential.component[0] && !gradient.component[0]) return FARSUM_OK;
  return engine->backend->store(
      engine->work,
      &(fs_storing){{potential, gradient}, {1, 1}, .arrays = {.rows = rows, .results = results}});
}

farsum_status fs_store_forces(farsum_plan *plan, const fs_checked_job *job, int64_t vector,
                              const fs_force_job *forces, const double factor[FS_DERIVATIVES]) {
  const fs_engine *engine = &plan->engine;
  const fs_rows rows = {(int32_t)job->rows, forces->row, NULL};
  if (!has_rows_to_assemble(job)) return FARSUM_OK;
  fs_begin_phase(&plan->engine, FARSUM_REPORT_STORE_SECONDS);
  if (forces->has_whole) FS_TRY(gather_whole(engine, job->rows, forces, factor));
  FS_TRY(FS_RUN_STEP(engine, fs_assemble_force, forces, job->rows));
  FS_TRY(store(engine, (fs_view){0}, fs_vector_at(&job->force, vector), rows, forces->force));
  if (job->part == FARSUM_PART_ALL) return FARSUM_OK;
  return store(engine, fs_vector_at(&job->output[FS_POTENTIAL], vector),
               fs_vector_at(&job->output[FS_GRADIENT], vector), rows, forces->field);
}
