#include "schedule/driver.h"

#include "base/parallel.h"
#include "schedule/control.h"
#include "schedule/verify.h"

/* Pairs up to which the direct sum is the last resort: a minute or so. */
#define LAST_RESORT_CPU 1e11
#define LAST_RESORT_CUDA 3e13

void fs_begin_phase(fs_engine *engine, int phase) {
  if (engine->backend->mark) {
    engine->backend->mark(engine->state, phase);
    return;
  }
  const double now = fs_seconds();
  if (engine->phase != FS_NO_PHASE) engine->seconds[engine->phase] += now - engine->phase_start;
  engine->phase = phase;
  engine->phase_start = now;
}

static farsum_status run(fs_engine *engine, int phase, fs_pass *pass) {
  fs_begin_phase(engine, phase);
  return pass(engine->state);
}

static farsum_status near_field(fs_engine *engine, const fs_request *request, bool single) {
  const double tolerance = request->order < 0 ? 0.6 * request->tolerance : 1e-6;
  fs_begin_phase(engine, FARSUM_REPORT_P2P_SECONDS);
  return engine->backend->p2p(engine->state, single, tolerance);
}

static farsum_status upward(fs_engine *engine, fs_accuracy accuracy, const fs_ladder **ladder) {
  fs_begin_phase(engine, FARSUM_REPORT_OPERATOR_SECONDS);
  FS_TRY(engine->backend->prepare(engine->state, accuracy, ladder));
  FS_TRY(run(engine, FARSUM_REPORT_P2M_SECONDS, engine->backend->p2m));
  return run(engine, FARSUM_REPORT_M2M_SECONDS, engine->backend->m2m);
}

static farsum_status downward(fs_engine *engine, const uint8_t *grades) {
  const fs_backend *backend = engine->backend;
  if (!engine->treecode) {
    fs_begin_phase(engine, FARSUM_REPORT_M2L_SECONDS);
    FS_TRY(backend->m2l(engine->state, grades));
    if (engine->shape->p2l_entries) FS_TRY(run(engine, FARSUM_REPORT_P2L_SECONDS, backend->p2l));
    FS_TRY(run(engine, FARSUM_REPORT_L2L_SECONDS, backend->l2l));
    FS_TRY(run(engine, FARSUM_REPORT_L2P_SECONDS, backend->l2p));
  }
  return engine->shape->m2p_entries ? run(engine, FARSUM_REPORT_M2P_SECONDS, backend->m2p) : FARSUM_OK;
}

static farsum_status find_largest(fs_engine *engine, fs_outcome *outcome, bool *finite) {
  fs_begin_phase(engine, FARSUM_REPORT_CONTROL_SECONDS);
  FS_TRY(engine->backend->largest_results(engine->state, outcome->largest));
  *finite = isfinite(outcome->largest[FS_POTENTIAL]) && isfinite(outcome->largest[FS_GRADIENT]);
  return FARSUM_OK;
}

static farsum_status overflowed(fs_engine *engine) {
  return fs_fail(&engine->context->error, FARSUM_ERROR_RANGE,
                 "positions: two distinct points are too close together for the size of the whole");
}

/* Finishes a sum that cannot be improved on. */
static farsum_status conclude(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  bool finite = false;
  double miss = 0;
  outcome->passes++;
  FS_TRY(find_largest(engine, outcome, &finite));
  if (!finite) return overflowed(engine);
  FS_TRY(fs_verify(engine, request, outcome->measured_error, &miss));
  if (miss <= 1 || request->order >= 0) return FARSUM_OK;
  return fs_fail(&engine->context->error, FARSUM_ERROR_ACCURACY,
                 "tolerance: the measured error is %.2g times %g, and %s", miss, request->tolerance,
                 request->frozen ? "a frozen plan cannot adapt" : "double precision can do no better");
}

static farsum_status solve_directly(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  outcome->direct = true;
  outcome->accuracy = (fs_accuracy){0, FS_DOUBLE, false};
  outcome->estimated_error = NAN;
  const bool one_pile = engine->shape->levels == 1 && engine->shape->largest_leaf == 0;
  FS_TRY(one_pile ? near_field(engine, request, false)
                  : run(engine, FARSUM_REPORT_P2P_SECONDS, engine->backend->direct));
  return conclude(engine, request, outcome);
}

static farsum_status solve_as_told(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  const fs_ladder *ladder = NULL;
  FS_TRY(near_field(engine, request, outcome->accuracy.arithmetic == FS_SINGLE));
  FS_TRY(upward(engine, outcome->accuracy, &ladder));
  FS_TRY(downward(engine, NULL));
  return conclude(engine, request, outcome);
}

static farsum_status last_resort(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  const double affordable = engine->backend->kind == FARSUM_BACKEND_CPU ? LAST_RESORT_CPU : LAST_RESORT_CUDA;
  if ((double)engine->sources * (double)engine->targets <= affordable)
    return solve_directly(engine, request, outcome);
  return fs_fail(
      &engine->context->error, FARSUM_ERROR_ACCURACY,
      "tolerance: %g is out of reach of order %d on this input; loosen it, or use the direct method",
      request->tolerance, FARSUM_MAX_ORDER);
}

/* One sum at the accuracy that the control settles on. `complete`: the results hold an earlier, finite one.
 */
static farsum_status attempt(fs_engine *engine, const fs_request *request, fs_control *control, bool complete,
                             fs_accuracy *accuracy, fs_ruling *ruling) {

  const bool began_single = control->model.single_near;
  if (!complete) FS_TRY(near_field(engine, request, began_single));
  do {
    const fs_ladder *ladder = NULL;
    FS_TRY(upward(engine, *accuracy, &ladder));
    fs_begin_phase(engine, FARSUM_REPORT_CONTROL_SECONDS);
    FS_TRY(fs_control_choose(control, engine, ladder, complete, accuracy, ruling));
  } while (*ruling == FS_RETRY);
  if (*ruling == FS_EXHAUSTED) return FARSUM_OK;

  const bool single = control->model.single_near;
  if (complete || single != began_single) FS_TRY(near_field(engine, request, single));
  if (single && accuracy->arithmetic != FS_SINGLE)
    FS_TRY(run(engine, FARSUM_REPORT_P2P_SECONDS, engine->backend->widen));
  return downward(engine, control->model.grade);
}

static farsum_status solve_to_tolerance(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  fs_accuracy *accuracy = &outcome->accuracy;
  fs_control control;
  fs_control_init(&control, engine, request);
  fs_ruling ruling = FS_RETRY;
  for (bool finite = false; ruling == FS_RETRY;) {
    FS_TRY(attempt(engine, request, &control, finite, accuracy, &ruling));
    if (ruling == FS_EXHAUSTED) break;
    outcome->passes++;
    FS_TRY(find_largest(engine, outcome, &finite));
    if (!finite) {
      if (!control.model.single_near) return overflowed(engine);
      control.model.single_near = false;
      accuracy->arithmetic = FS_MIXED;
      ruling = FS_RETRY;
      continue;
    }
    double miss = 0;
    FS_TRY(fs_control_audit(&control, engine, accuracy, &outcome->estimated_error, &ruling));
    if (ruling == FS_ACCEPT) FS_TRY(fs_verify(engine, request, outcome->measured_error, &miss));
    if (miss > 1) {
      outcome->recomputed++;
      ruling = fs_control_missed(&control, miss, accuracy);
    }
  }
  return ruling == FS_ACCEPT ? FARSUM_OK : last_resort(engine, request, outcome);
}

farsum_status fs_solve(fs_engine *engine, const fs_request *request, const fs_charge_summary *charges,
                       int kept_order, fs_outcome *outcome) {
  const bool mixed_signs = request->frozen || (charges->positive && charges->negative);
  *outcome = (fs_outcome){.accuracy = fs_first_accuracy(request, mixed_signs, engine->sources),
                          .estimated_error = NAN,
                          .measured_error = {NAN, NAN}};
  if (engine->shape->levels <= 1) return solve_directly(engine, request, outcome);
  if (request->order < 0 && request->frozen)
    outcome->accuracy.order = FS_MAX(outcome->accuracy.order, kept_order);
  if (request->order >= 0 || request->frozen || charges->largest == 0)
    return solve_as_told(engine, request, outcome);
  return solve_to_tolerance(engine, request, outcome);
}
