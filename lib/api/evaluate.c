/* Charges in and results out, in the caller's units. */
#include <float.h>

#include "api/job.h"

/* Sources and targets of all vectors that a back end holds at once, unless one vector has more. */
#define MOST_HELD ((int64_t)1 << 29)

/* A softening length, in widths of the tree, whose terms are still well within a float's range. */
#define LONGEST_IN_FLOAT 1e3

/* The binary exponent from the tree's units to the caller's, for a quantity of charge^a / length^b. */
static int unit_exponent(const farsum_plan *plan, int charges, int lengths) {
  return lengths * ilogb(plan->length_scale) - charges * ilogb(plan->charge_scale);
}

static farsum_status choose_factor(farsum_plan *plan, const fs_view *view, int output, double largest,
                                   double *factor) {
  *factor = 0;
  if (!view->component[0] || largest == 0 || plan->prefactor == 0) return FARSUM_OK;
  *factor = ldexp(plan->prefactor, unit_exponent(plan, 1, output + 1));
  const double size = fabs(*factor) * largest;
  if (isnormal(*factor) && size <= (view->single ? FLT_MAX : DBL_MAX) &&
      size >= (view->single ? FLT_MIN : DBL_MIN))
    return FARSUM_OK;
  return fs_fail(&plan->context.error, FARSUM_ERROR_RANGE,
                 "%s: the results are too %s for a %s; change the units", fs_output_name(output),
                 size < 1 ? "small" : "large", view->single ? "float" : "double");
}

static double magnitude(fs_value_range range) { return fmax(fmax(range.most, -range.least), 0); }

/* The power of two that brings the largest charge or dipole near to 1. */
static farsum_status choose_charge_scale(farsum_plan *plan, const fs_value_range range[FS_INPUTS],
                                         double *scale) {
  const double charge = magnitude(range[FS_CHARGES]), dipole = magnitude(range[FS_DIPOLES]);
  const double largest = fmax(charge, dipole * plan->length_scale);
  *scale = largest > 0 ? ldexp(1, -FS_MIN(ilogb(fmax(largest, DBL_MIN)), DBL_MAX_EXP - 2)) : 1;
  if (dipole == 0 || (isnormal(largest) && isnormal(*scale * plan->length_scale))) return FARSUM_OK;
  return fs_fail(&plan->context.error, FARSUM_ERROR_RANGE,
                 "dipoles: out of a double's range for the size of the whole; change the units");
}

static farsum_status load(farsum_plan *plan, const fs_checked_job *job, int64_t vector) {
  const fs_view charges = fs_vector_at(&job->input[FS_CHARGES], vector),
                dipoles = fs_vector_at(&job->input[FS_DIPOLES], vector);
  double scale = 1;
  FS_TRY(choose_charge_scale(plan, job->range[vector], &scale));
  const double dipole_scale = magnitude(job->range[vector][FS_DIPOLES]) > 0 ? scale * plan->length_scale : 1;
  return plan->engine.backend->load(plan->engine.state, &charges, scale, &dipoles, dipole_scale);
}

static farsum_status sum_energy(farsum_plan *plan, double *energy) {
  double sum = 0;
  int exponent = 0;
  FS_TRY(plan->engine.backend->twice_energy(plan->engine.state, &sum));
  const double mantissa = frexp(plan->result_prefactor, &exponent);
  const double value = ldexp(0.5 * mantissa * sum, exponent + unit_exponent(plan, 2, 1));
  if (!isfinite(value))
    return fs_fail(&plan->context.error, FARSUM_ERROR_RANGE,
                   "energy: too large for a double; change the units");
  *energy = value;
  return FARSUM_OK;
}

static farsum_status store(farsum_plan *plan, const fs_checked_job *job, int64_t vector,
                           const double largest[FS_DERIVATIVES]) {
  static const int entries[FS_HESSIAN_PARTS][3] = {{0, 1, 2}, {3, 4, 5}, {0, 3, 4}, {3, 1, 5}, {4, 5, 2}};
  fs_engine *engine = &plan->engine;
  fs_view outputs[FS_OUTPUTS];
  double factor[FS_OUTPUTS], hessian_factor[FS_HESSIAN_PARTS];
  for (int k = 0; k < FS_OUTPUTS; k++) {
    outputs[k] = fs_vector_at(&job->output[k], vector);
    FS_TRY(choose_factor(plan, &outputs[k], k, largest[k], &factor[k]));
  }
  for (int part = 0; part < FS_HESSIAN_PARTS; part++)
    FS_TRY(choose_factor(plan, &job->hessian[part].first, FS_HESSIAN, largest[FS_HESSIAN],
                         &hessian_factor[part]));
  fs_begin_phase(engine, FARSUM_REPORT_STORE_SECONDS);
  plan->result_prefactor = plan->prefactor;
  if (job->energies) FS_TRY(sum_energy(plan, &job->energies[vector]));
  FS_TRY(engine->backend->store(engine->state, outputs, factor));
  for (int part = 0; part < FS_HESSIAN_PARTS; part++) {
    const fs_view three = fs_vector_at(&job->hessian[part], vector);
    if (three.component[0])
      FS_TRY(engine->backend->store_hessian(engine->state, &three, entries[part], hessian_factor[part]));
  }
  return FARSUM_OK;
}

static farsum_status solve(farsum_plan *plan, const fs_checked_job *job, const fs_request *request,
                           int64_t vector) {
  const fs_value_range *range = job->range[vector];
  const fs_source_kind kind = {
      .all_zero = magnitude(range[FS_CHARGES]) == 0 && magnitude(range[FS_DIPOLES]) == 0,
      .mixed_signs = job->form.dipoles || (range[FS_CHARGES].least < 0 && range[FS_CHARGES].most > 0)};
  fs_outcome outcome;
  FS_TRY(choose_charge_scale(plan, range, &plan->charge_scale));
  const farsum_status solved = fs_solve(&plan->engine, request, kind, plan->kept_order, &outcome);
  if (solved != FARSUM_OK && solved != FARSUM_ERROR_ACCURACY) return solved;
  plan->outcome = plan->has_outcome ? fs_worse_outcome(&plan->outcome, &outcome) : outcome;
  plan->has_outcome = true;
  FS_TRY(solved);
  if (request->order < 0 && !request->frozen) plan->kept_order = plan->outcome.accuracy.order;
  return store(plan, job, vector, outcome.sizes.largest);
}

/* Vectors that share their near field. */
static farsum_status run_batch(farsum_plan *plan, const fs_checked_job *job, int64_t first, int count) {
  fs_engine *engine = &plan->engine;
  fs_request request = plan->request;
  request.form = job->form;
  request.form.vectors = count;
  request.ignores_potential = job->form.dipoles && magnitude(job->range[first][FS_CHARGES]) == 0 &&
                              !fs_is_present(&job->output[FS_POTENTIAL]);
  request.uneven =
      job->subset || (engine->backend->kind == FARSUM_BACKEND_CUDA && fs_is_uneven(engine->shape));
  request.softened = engine->longest_softening > 0;
  request.needs_double = engine->longest_softening > LONGEST_IN_FLOAT;
  fs_begin_phase(engine, FARSUM_REPORT_LOAD_SECONDS);
  FS_TRY(engine->backend->begin(engine->state, request.form, job->subset ? &job->active : NULL));
  for (int i = 0; i < count; i++) {
    engine->backend->select(engine->state, i);
    FS_TRY(load(plan, job, first + i));
  }
  FS_TRY(fs_share_near_field(engine, &request));
  for (int i = 0; i < count; i++) {
    engine->backend->select(engine->state, i);
    FS_TRY(solve(plan, job, &request, first + i));
  }
  return FARSUM_OK;
}

static int64_t batch_count(const farsum_plan *plan, const fs_checked_job *job) {
  const fs_engine *engine = &plan->engine;
  const bool shares =
      engine->shape->levels > 1 && !job->form.dipoles && !job->form.hessian && engine->longest_softening == 0;
  const int64_t affordable = MOST_HELD / (engine->sources + engine->targets + 1);
  return fs_ceil_div(job->vectors, shares ? FS_MAX(FS_MIN(affordable, FS_MOST_VECTORS), 1) : 1);
}

static farsum_status run(farsum_plan *plan, const farsum_job *given) {
  fs_checked_job job;
  fs_begin_phase(&plan->engine, FS_NEW_SUM);
  fs_begin_phase(&plan->engine, FARSUM_REPORT_LOAD_SECONDS);
  FS_TRY(fs_check_job(plan, given, &job));
  plan->has_outcome = plan->has_results = false;
  plan->has_pairs &= !job.subset && !plan->engine.subset;
  plan->engine.rows = job.rows;
  plan->engine.subset = job.subset;
  const int64_t batches = batch_count(plan, &job);
  for (int64_t batch = 0; batch < batches; batch++) {
    const int64_t first = job.vectors * batch / batches, end = job.vectors * (batch + 1) / batches;
    FS_TRY(run_batch(plan, &job, first, (int)(end - first)));
  }
  plan->has_results = true;
  return FARSUM_OK;
}

static farsum_status run_as(const char *function, farsum_plan *plan, const farsum_job *job) {
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  if (!job) return fs_fail(&plan->context.error, FARSUM_ERROR_NULL, "job: null pointer");
  if (!plan->has_points)
    return fs_fail(&plan->context.error, FARSUM_ERROR_SEQUENCE,
                   "%s: the plan has no points; call farsum_set_points first", function);
  fs_begin_call(plan, &call);
  farsum_status status = fs_enter_backend(&call, plan->engine.backend, plan->engine.state);
  if (status != FARSUM_OK) return fs_end_call(&call, status);
  status = run(plan, job);
  fs_begin_phase(&plan->engine, FS_NO_PHASE);
  return fs_end_call(&call, status);
}

farsum_status farsum_run(farsum_plan *plan, const farsum_job *job) { return run_as("farsum_run", plan, job); }

farsum_status farsum_evaluate(farsum_plan *plan, const farsum_input *charges, const farsum_output *potential,
                              const farsum_output *gradient) {
  return run_as("farsum_evaluate", plan,
                &(farsum_job){.charges = charges, .potential = potential, .gradient = gradient});
}

farsum_status farsum_energy(farsum_plan *plan, double *energy) {
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  if (!energy) return fs_fail(&plan->context.error, FARSUM_ERROR_NULL, "energy: null pointer");
  if (!plan->has_results || plan->separate_targets || plan->engine.subset)
    return fs_fail(&plan->context.error, FARSUM_ERROR_SEQUENCE,
                   "farsum_energy: call farsum_evaluate first, with no separate targets or active subset");
  fs_begin_call(plan, &call);
  const farsum_status entered = fs_enter_backend(&call, plan->engine.backend, plan->engine.state);
  return fs_end_call(&call, entered == FARSUM_OK ? sum_energy(plan, energy) : entered);
}

farsum_status farsum_sum(int64_t n, const double *positions, const double *charges, double tolerance,
                         double *potential, double *gradient) {
  farsum_plan *plan = NULL;
  FS_TRY(farsum_plan_create(&plan));
  farsum_status status = farsum_set_tolerance(plan, tolerance);
  if (status == FARSUM_OK) status = farsum_set_points(plan, n, &(farsum_input){.data = positions}, 0, NULL);
  if (status == FARSUM_OK)
    status = farsum_evaluate(plan, &(farsum_input){.data = charges},
                             potential ? &(farsum_output){.data = potential} : NULL,
                             gradient ? &(farsum_output){.data = gradient} : NULL);
  farsum_plan_destroy(plan);
  return status;
}
