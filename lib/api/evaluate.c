/* Charges in and results out, in the caller's units. */
#include <float.h>
#include <string.h>

#include "api/arrays.h"
#include "api/plan.h"

#define FINEST_FOR_FLOAT 0.999e-6

static const char *const output_name[FS_OUTPUTS] = {"potential", "gradient"};

static farsum_status describe(farsum_plan *plan, const farsum_input *charges,
                              const farsum_output *const given[FS_OUTPUTS], fs_view *charge_view,
                              fs_view outputs[FS_OUTPUTS]) {
  fs_error *error = &plan->context.error;
  const fs_engine *engine = &plan->engine;
  FS_TRY(fs_view_input(error, "charges", charges, engine->sources, 1, charge_view));
  FS_TRY(fs_check_reach(error, "charges", charge_view, engine->backend, engine->state));
  for (int k = 0; k < FS_OUTPUTS; k++) {
    FS_TRY(fs_view_output(error, output_name[k], given[k], engine->targets, k == FS_GRADIENT ? 3 : 1,
                          &outputs[k]));
    FS_TRY(fs_check_reach(error, output_name[k], &outputs[k], engine->backend, engine->state));
    if (outputs[k].single && plan->request.order < 0 && plan->request.tolerance < FINEST_FOR_FLOAT)
      return fs_fail(error, FARSUM_ERROR_TOLERANCE,
                     "%s: a float array cannot hold a tolerance of %g; 1e-6 is its finest", output_name[k],
                     plan->request.tolerance);
  }
  return FARSUM_OK;
}

/* The binary exponent from the tree's units to the caller's, for a quantity of charge^a / length^b. */
static int unit_exponent(const farsum_plan *plan, int charges, int lengths) {
  return lengths * ilogb(plan->length_scale) - charges * ilogb(plan->charge_scale);
}

static farsum_status choose_factor(farsum_plan *plan, const fs_view *view, int output, double *factor) {
  const double largest = plan->outcome.largest[output];
  *factor = 0;
  if (!view->component[0] || largest == 0 || plan->prefactor == 0) return FARSUM_OK;
  *factor = ldexp(plan->prefactor, unit_exponent(plan, 1, output + 1));
  const double size = fabs(*factor) * largest;
  if (isnormal(*factor) && size <= (view->single ? FLT_MAX : DBL_MAX) &&
      size >= (view->single ? FLT_MIN : DBL_MIN))
    return FARSUM_OK;
  return fs_fail(&plan->context.error, FARSUM_ERROR_RANGE,
                 "%s: the results are too %s for a %s; change the units", output_name[output],
                 size < 1 ? "small" : "large", view->single ? "float" : "double");
}

static farsum_status load(farsum_plan *plan, const fs_view *charges, fs_charge_summary *summary) {
  fs_engine *engine = &plan->engine;
  memset(&engine->seconds[FARSUM_REPORT_LOAD_SECONDS], 0,
         (FS_PHASE_END - FARSUM_REPORT_LOAD_SECONDS) * sizeof(double));
  fs_begin_phase(engine, FARSUM_REPORT_LOAD_SECONDS);
  FS_TRY(engine->backend->inspect_charges(engine->state, charges, summary));
  if (summary->first_bad != FS_NO_INDEX)
    return fs_fail(&plan->context.error, FARSUM_ERROR_NOT_FINITE,
                   "charges: the value at index %lld is not finite", (long long)summary->first_bad);
  plan->has_outcome = plan->has_results = false;
  plan->charge_scale =
      summary->largest > 0 ? ldexp(1, -FS_MIN(ilogb(fmax(summary->largest, DBL_MIN)), DBL_MAX_EXP - 2)) : 1;
  return engine->backend->load_charges(engine->state, charges, plan->charge_scale);
}

static farsum_status evaluate(farsum_plan *plan, const farsum_input *charges,
                              const farsum_output *const given[FS_OUTPUTS]) {
  fs_engine *engine = &plan->engine;
  fs_view charge_view, outputs[FS_OUTPUTS];
  fs_charge_summary summary;
  double factor[FS_OUTPUTS];
  FS_TRY(describe(plan, charges, given, &charge_view, outputs));
  FS_TRY(load(plan, &charge_view, &summary));
  const farsum_status solved = fs_solve(engine, &plan->request, &summary, plan->kept_order, &plan->outcome);
  plan->has_outcome = solved == FARSUM_OK || solved == FARSUM_ERROR_ACCURACY;
  FS_TRY(solved);
  if (plan->request.order < 0 && !plan->request.frozen) plan->kept_order = plan->outcome.accuracy.order;
  for (int k = 0; k < FS_OUTPUTS; k++) FS_TRY(choose_factor(plan, &outputs[k], k, &factor[k]));
  fs_begin_phase(engine, FARSUM_REPORT_STORE_SECONDS);
  FS_TRY(engine->backend->store(engine->state, outputs, factor));
  plan->has_results = true;
  plan->result_prefactor = plan->prefactor;
  return FARSUM_OK;
}

farsum_status farsum_evaluate(farsum_plan *plan, const farsum_input *charges, const farsum_output *potential,
                              const farsum_output *gradient) {
  const farsum_output *const given[FS_OUTPUTS] = {potential, gradient};
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  if (!plan->has_points)
    return fs_fail(&plan->context.error, FARSUM_ERROR_SEQUENCE,
                   "farsum_evaluate: the plan has no points; call farsum_set_points first");
  fs_begin_call(plan, &call);
  farsum_status status = fs_enter_backend(&call, plan->engine.backend, plan->engine.state);
  if (status != FARSUM_OK) return fs_end_call(&call, status);
  status = evaluate(plan, charges, given);
  fs_begin_phase(&plan->engine, FS_NO_PHASE);
  return fs_end_call(&call, status);
}

static farsum_status sum_energy(farsum_plan *plan, fs_call *call, double *energy) {
  double sum = 0;
  int exponent = 0;
  FS_TRY(fs_enter_backend(call, plan->engine.backend, plan->engine.state));
  FS_TRY(plan->engine.backend->charge_times_potential(plan->engine.state, &sum));
  const double mantissa = frexp(plan->result_prefactor, &exponent);
  const double value = ldexp(0.5 * mantissa * sum, exponent + unit_exponent(plan, 2, 1));
  if (!isfinite(value))
    return fs_fail(&plan->context.error, FARSUM_ERROR_RANGE,
                   "energy: too large for a double; change the units");
  *energy = value;
  return FARSUM_OK;
}

farsum_status farsum_energy(farsum_plan *plan, double *energy) {
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  if (!energy) return fs_fail(&plan->context.error, FARSUM_ERROR_NULL, "energy: null pointer");
  if (!plan->has_results || plan->separate_targets)
    return fs_fail(&plan->context.error, FARSUM_ERROR_SEQUENCE,
                   "farsum_energy: call farsum_evaluate first, with no separate targets");
  fs_begin_call(plan, &call);
  return fs_end_call(&call, sum_energy(plan, &call, energy));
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
