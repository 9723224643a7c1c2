/* The systems of a batch that are too large or too unusual to be summed together. They take turns in one
 * ordinary plan, which reads the batch's sorted columns where they lie. */
#include "api/systems.h"
#include "systems/steps.h"

static farsum_status configure(farsum_plan *inner, const farsum_plan *plan, const fs_request *request) {
  const fs_context *context = &plan->context;
  inner->context.kernel_downgrade = context->kernel_downgrade;
  if (fs_is_on_device(&plan->engine) && inner->wanted_device != context->device)
    FS_TRY(farsum_set_device(inner, context->device));
  if (inner->wanted_backend != plan->engine.backend->kind)
    FS_TRY(farsum_set_backend(inner, plan->engine.backend->kind));
  FS_TRY(farsum_set_threads(inner, context->threads));
  FS_TRY(farsum_set_stream(inner, context->stream));
  FS_TRY(farsum_set_progress(inner, context->progress.callback, context->progress.data));
  FS_TRY(farsum_set_tree_builder(inner, context->host_tree ? FARSUM_HOST : FARSUM_DEVICE));
  FS_TRY(farsum_set_method(inner, request->method));
  FS_TRY(farsum_set_leaf_size(inner, request->leaf_size));
  FS_TRY(farsum_set_softening(inner, plan->kernel, 0));
  FS_TRY(farsum_set_l2_bound(inner, request->l2_bound));
  FS_TRY(farsum_set_verify(inner, request->samples));
  return request->order >= 0 ? farsum_set_order(inner, request->order, request->precision)
                             : farsum_set_tolerance(inner, request->tolerance);
}

static farsum_status give_exclusions(farsum_plan *inner, const fs_exclusions *exclusions) {
  if (!exclusions) return farsum_set_exclusions(inner, 0, NULL, NULL, NULL);
  const fs_excluded_pair *pair = exclusions->pairs[exclusions->current].data;
  return farsum_set_exclusions(
      inner, exclusions->count,
      &(farsum_input){.data = &pair->first, .type = FARSUM_INT32, .stride = sizeof *pair},
      &(farsum_input){.data = &pair->second, .type = FARSUM_INT32, .stride = sizeof *pair},
      &(farsum_input){.data = &pair->scale, .stride = sizeof *pair});
}

/* The lattice is handed over as it is, since its reduced edges have more digits than a cell's. */
static farsum_status give_points(farsum_plan *inner, const fs_lattice *lattice, const fs_slice *slice,
                                 farsum_memory memory) {
  const fs_tree *tree = &slice->arrays.tree;
  const farsum_input sources = {.data = tree->source[0],
                                .y = tree->source[1],
                                .z = tree->source[2],
                                .memory = memory},
                     lengths = {.data = slice->arrays.softening.source, .memory = memory};
  fs_discard_points(inner);
  inner->lattice = *lattice;
  FS_TRY(give_exclusions(inner, slice->exclusions));
  return farsum_set_softened_points(inner, tree->sources, &sources, lengths.data ? &lengths : NULL, 0, NULL,
                                    NULL);
}

static farsum_status run_inner(farsum_plan *inner, const fs_request *request, const fs_arrays *arrays,
                               const fs_row_spreading *rows, farsum_memory memory, fs_system_outcome *found) {
  fs_result_double *results = (fs_result_double *)rows->given;
  const farsum_input charges = {.data = arrays->charge, .memory = memory},
                     dipoles = {.data = arrays->dipole[0],
                                .y = arrays->dipole[1],
                                .z = arrays->dipole[2],
                                .memory = memory},
                     active = {.data = rows->place, .type = FARSUM_INT32, .memory = memory};
  const farsum_output potential = {.data = &results->potential, .memory = memory, .stride = sizeof *results},
                      gradient = {.data = results->gradient, .memory = memory, .stride = sizeof *results},
                      hessian = {.data = (void *)rows->given_hessians, .memory = memory};
  double virial[9] = {0};
  FS_TRY(farsum_run(inner, &(farsum_job){.charges = &charges,
                                         .dipoles = dipoles.data ? &dipoles : NULL,
                                         .active = active.data ? &active : NULL,
                                         .n_active = active.data ? arrays->rows.count : 0,
                                         .potential = &potential,
                                         .gradient = &gradient,
                                         .hessian = rows->hessians ? &hessian : NULL,
                                         .energies = active.data ? NULL : &found->energy,
                                         .virials = request->virial ? virial : NULL}));
  for (int i = 0; i < 9; i++) found->by_strain.entry[fs_hessian_entry(i / 3, i % 3)] = -virial[i];
  return FARSUM_OK;
}

static farsum_status sum_in_inner(farsum_plan *plan, const fs_request *request, int32_t system,
                                  const fs_slice *slice, const fs_row_spreading *rows) {
  fs_systems *systems = plan->engine.systems;
  farsum_plan *inner = plan->batch.inner;
  const farsum_memory memory = fs_is_on_device(&plan->engine) ? FARSUM_DEVICE : FARSUM_HOST;
  FS_TRY(configure(inner, plan, request));
  if (plan->batch.held != system || !inner->has_points)
    FS_TRY(give_points(inner, fs_given_lattice(&systems->given, system), slice, memory));
  plan->batch.held = system;
  return run_inner(inner, request, &slice->arrays, rows, memory, &systems->outcome[system]);
}

farsum_status fs_sum_serially(farsum_plan *plan, const fs_request *request, int32_t system,
                              fs_outcome *outcome) {
  fs_engine *engine = &plan->engine;
  fs_systems *systems = engine->systems;
  fs_error *error = &plan->context.error;
  fs_slice slice;
  fs_tally sizes;
  systems->outcome[system] = (fs_system_outcome){.way = FS_SERIAL};
  FS_TRY(fs_slice_system(engine, system, &slice));
  const fs_arrays *arrays = &slice.arrays;
  const size_t count = arrays->rows.count;
  if (!count) return FARSUM_OK;
  if (!plan->batch.inner && farsum_plan_create(&plan->batch.inner) != FARSUM_OK)
    return fs_fail(error, FARSUM_ERROR_OUT_OF_MEMORY, "out of host memory for the plan of system %d", system);
  FS_TRY(fs_reserve(fs_arena_of(engine), &systems->spare,
                    count * (sizeof(fs_result_double) + (arrays->hessians ? sizeof(fs_hessian) : 0))));
  const fs_result_double *spare = systems->spare.data;
  const fs_row_spreading rows = {engine->subset ? arrays->rows.place : NULL, spare,
                                 (const fs_hessian *)(spare + count), arrays->results, arrays->hessians};
  FS_TRY(fs_blame_system(error, sum_in_inner(plan, request, system, &slice, &rows),
                         &plan->batch.inner->context.error, system));
  FS_TRY(FS_RUN_TALLY(engine, fs_spread_row, &rows, count, &sizes));
  for (int k = 0; k < FS_DERIVATIVES; k++) systems->outcome[system].largest[k] = fmax(sizes.most[k], 0);
  const bool direct = outcome->direct && plan->batch.inner->outcome.direct;
  *outcome = fs_worse_outcome(outcome, &plan->batch.inner->outcome), outcome->direct = direct;
  return FARSUM_OK;
}
