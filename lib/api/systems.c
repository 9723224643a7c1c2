#include "api/systems.h"

#include <string.h>

#include "api/build.h"
#include "api/outputs.h"
#include "api/units.h"
#include "sum/columns.h"
#include "sum/port.h"
#include "systems/steps.h"

/* A frozen batch keeps no choices. It is summed this much finer, and so is linear to that. */
#define FINER_IF_FROZEN 1e-4

farsum_status fs_blame_system(fs_error *error, farsum_status status, const fs_error *cause, int32_t system) {
  return status == FARSUM_OK ? status
                             : fs_fail(error, status, "%.220s, in system %d", cause->message, system);
}

static farsum_status check_batch(farsum_plan *plan, const farsum_batch *batch) {
  fs_error *error = &plan->context.error;
  if (plan->context.ranks)
    return fs_fail(error, FARSUM_ERROR_OPTION,
                   "batch: a plan over MPI sums one system; give each rank its own systems, in a lone plan");
  for (size_t i = 0; i < sizeof batch->reserved / sizeof *batch->reserved; i++)
    if (batch->reserved[i])
      return fs_fail(error, FARSUM_ERROR_OPTION, "batch: the reserved fields must be zero");
  if (batch->periodic && !batch->cells)
    return fs_fail(error, FARSUM_ERROR_NULL, "periodic: given without cells");
  if (batch->cells && plan->lattice.periodic)
    return fs_fail(error, FARSUM_ERROR_CELL,
                   "cells: the plan has a cell for all systems; clear it with farsum_set_cell");
  return fs_check_count(error, "n_systems", batch->n_systems);
}

typedef struct {
  const farsum_batch *batch;
  fs_lattice *lattice;
} lattice_job;

enum { REFUSED = -1, LATTICE_GRAIN = 256 };

static farsum_status make_lattice(const lattice_job *job, int64_t system, fs_error *error) {
  const int *flags = job->batch->periodic;
  return fs_make_lattice(error, job->batch->cells + 9 * system, flags ? flags + 3 * system : NULL,
                         job->lattice + system);
}

static void make_some_lattices(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const lattice_job *job = context;
  fs_error ignored;
  for (int64_t system = begin; system < end; system++)
    if (make_lattice(job, system, &ignored) != FARSUM_OK) job->lattice[system].periodic = REFUSED;
}

static farsum_status make_lattices(fs_context *context, lattice_job *job) {
  fs_error cause;
  fs_parallel_for(context->threads, job->batch->n_systems, LATTICE_GRAIN, make_some_lattices, job);
  for (int32_t system = 0; system < job->batch->n_systems; system++)
    if (job->lattice[system].periodic == REFUSED)
      return fs_blame_system(&context->error, make_lattice(job, system, &cause), &cause, system);
  return FARSUM_OK;
}

/* Indices on the host are copied, since the CPU may have to take over from a GPU in a later call. */
farsum_status fs_describe_batch(farsum_plan *plan, const farsum_batch *batch, fs_given_systems *given) {
  fs_context *context = &plan->context;
  fs_buffer *room = &plan->batch.given[!plan->batch.turn];
  fs_view system;
  FS_TRY(check_batch(plan, batch));
  FS_TRY(fs_view_indices(&context->error, "systems", batch->systems, batch->n_sources, &system));
  const int32_t lattices = batch->cells ? (int32_t)batch->n_systems : 1;
  const int64_t copied = system.on_device ? 0 : system.count;
  FS_TRY(fs_reserve(&context->host, room, lattices * sizeof(fs_lattice) + copied * sizeof(int32_t)));
  fs_lattice *lattice = room->data;
  *given = (fs_given_systems){(int32_t)batch->n_systems, system, lattice, batch->cells != NULL};
  if (!batch->cells) *lattice = plan->lattice;
  if (batch->cells) FS_TRY(make_lattices(context, &(lattice_job){batch, lattice}));
  if (!copied) return FARSUM_OK;
  const fs_narrowing job = {system, (int32_t *)(lattice + lattices)};
  context->on_host->run_step(fs_narrow_index_number, &job, copied, NULL, context->threads);
  given->system.component[0] = (char *)job.narrow, given->system.stride = sizeof(int32_t),
  given->system.single = true;
  return FARSUM_OK;
}

farsum_status fs_build_systems(farsum_plan *plan, fs_engine *engine, const fs_given_points *given,
                               const fs_softening *softening) {
  fs_systems *systems = &fs_room_for(plan, engine)->systems;
  fs_extent extent;
  FS_TRY(fs_check_reach(engine, "systems", &given->systems.system));
  FS_TRY(fs_survey(engine, &given->points, &extent));
  if (extent.first_bad != FS_NO_INDEX)
    return fs_refuse_position(&plan->context.error, &given->points, extent.first_bad);
  FS_TRY(fs_check_systems(systems, engine, &given->systems, given->lengths, plan->common_length, softening,
                          &plan->exclusions));
  fs_discard_points(plan);
  plan->batch.turn = given->systems.lattice == plan->batch.given[1].data, plan->batch.held = FS_NO_SYSTEM;
  plan->built_for = plan->request;
  FS_TRY(fs_share_exclusions(plan, engine, engine->particles));
  return fs_sort_systems(systems, engine, &given->systems, &given->points.sources, given->lengths,
                         plan->common_length, softening);
}

/* The outputs' type must hold the results of the weakest system too. Sets the largest of all. */
static farsum_status check_sizes(farsum_plan *plan, const fs_checked_job *job,
                                 double largest[FS_DERIVATIVES]) {
  const fs_systems *systems = plan->engine.systems;
  const fs_vectors *const output[] = {&job->output[FS_POTENTIAL], &job->output[FS_GRADIENT], &job->hessian[0],
                                      &job->hessian[2]};
  for (int i = 0; i < 4; i++) {
    const int k = FS_MIN(i, FS_HESSIAN);
    double least = INFINITY, factor = 0;
    largest[k] = 0;
    for (int32_t system = 0; system < systems->given.count; system++) {
      const double size = systems->outcome[system].largest[k];
      largest[k] = FS_MAX(largest[k], size), least = size > 0 ? FS_MIN(least, size) : least;
    }
    FS_TRY(fs_output_factor(plan, &output[i]->first, k, fmin(least, largest[k]), &factor));
  }
  return FARSUM_OK;
}

static farsum_status check_totals(farsum_plan *plan, const fs_checked_job *job) {
  const fs_systems *systems = plan->engine.systems;
  for (int32_t system = 0; (job->energies || job->virials) && system < systems->given.count; system++) {
    const fs_system_outcome *outcome = &systems->outcome[system];
    double largest = 0;
    fs_see_size(&largest, outcome->by_strain.entry, 6), fs_see_size(&largest, &outcome->energy, 1);
    if (!isfinite(plan->prefactor * largest))
      return fs_fail(&plan->context.error, FARSUM_ERROR_RANGE,
                     "%s: too large for a double; change the units, in system %d",
                     job->energies ? "energy" : "virial", system);
  }
  return FARSUM_OK;
}

static farsum_status store(farsum_plan *plan, const fs_checked_job *job, int64_t vector) {
  const fs_systems *systems = plan->engine.systems;
  fs_checked_job rows = *job;
  double largest[FS_DERIVATIVES];
  rows.wants_energies = false, rows.energies = rows.virials = NULL;
  plan->charge_scale = plan->charge_unit = 1;
  FS_TRY(check_sizes(plan, job, largest));
  FS_TRY(check_totals(plan, job));
  FS_TRY(fs_store_vector(plan, &rows, vector, largest, NULL));
  fs_long_sum total = {0, 0};
  for (int32_t system = 0; system < systems->given.count; system++) {
    const fs_system_outcome *outcome = &systems->outcome[system];
    const int64_t at = vector * systems->given.count + system;
    fs_add_to(&total, outcome->energy);
    if (job->energies) job->energies[at] = plan->prefactor * outcome->energy;
    for (int i = 0; job->virials && i < 9; i++)
      job->virials[9 * at + i] =
          0 - plan->prefactor * outcome->by_strain.entry[fs_hessian_entry(i / 3, i % 3)];
  }
  plan->batch.energy = total.sum + total.lost;
  return FARSUM_OK;
}

static farsum_status sum_vector(farsum_plan *plan, const fs_checked_job *job, const fs_request *request,
                                int64_t vector) {
  fs_engine *engine = &plan->engine;
  const fs_view charges = fs_vector_at(&job->input[FS_CHARGES], vector),
                dipoles = fs_vector_at(&job->input[FS_DIPOLES], vector);
  fs_outcome outcome;
  int32_t serial = 0;
  fs_begin_phase(engine, FARSUM_REPORT_LOAD_SECONDS);
  FS_TRY(engine->port->load(engine, &charges, 1, &dipoles, 1));
  FS_TRY(fs_sum_together(engine, request, &outcome));
  FS_TRY(fs_verify_systems(engine, request, &outcome));
  for (int32_t system = 0; system < engine->systems->given.count; system++) {
    if (engine->systems->outcome[system].way != FS_SERIAL) continue;
    fs_begin_phase(engine, FARSUM_REPORT_M2L_SECONDS);
    FS_TRY(fs_sum_serially(plan, request, system, &outcome));
    FS_TRY(fs_unless_cancelled(engine));
    serial++;
  }
  plan->batch.serial = plan->has_outcome ? FS_MAX(plan->batch.serial, serial) : serial;
  plan->outcome = plan->has_outcome ? fs_worse_outcome(&plan->outcome, &outcome) : outcome;
  plan->has_outcome = true;
  return store(plan, job, vector);
}

farsum_status fs_run_systems(farsum_plan *plan, const fs_checked_job *job, int64_t first) {
  fs_request request = plan->request;
  request.form = job->form, request.virial = job->wants_virials;
  request.wants_potential = job->wants_potential || job->wants_energies;
  if (request.frozen) request.tolerance = fmax(request.tolerance * FINER_IF_FROZEN, FARSUM_MIN_TOLERANCE);
  plan->has_outcome = first > 0, plan->has_results = false, plan->engine.subset = job->subset;
  FS_TRY(fs_begin_sum(&plan->engine, &request, &job->active, job->rows));
  for (int64_t vector = first; vector < job->vectors; vector++)
    FS_TRY(sum_vector(plan, job, &request, vector));
  plan->has_results = true;
  return FARSUM_OK;
}
