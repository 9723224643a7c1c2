#include "schedule/driver.h"

#include "mpi/spread.h"
#include "periodic/images.h"
#include "schedule/amend.h"
#include "schedule/control.h"
#include "schedule/verify.h"

/* Pairs up to which the direct sum is the last resort: a minute or so. */
#define LAST_RESORT_CPU 1e11
#define LAST_RESORT_CUDA 3e13

void fs_begin_phase(fs_engine *engine, int phase) { engine->backend->mark(engine->state, phase); }

static farsum_status run(fs_engine *engine, int phase, fs_pass *pass) {
  fs_begin_phase(engine, phase);
  return pass(engine->state);
}

/* A few close pairs rule an L2 norm, so there float may cost them less. */
static double near_tolerance(const fs_request *request) {
  return request->order >= 0 ? 1e-6 : (request->l2_bound ? 0.15 : 0.6) * request->tolerance;
}

static farsum_status near_field(fs_engine *engine, const fs_request *request, bool single) {
  fs_begin_phase(engine, FARSUM_REPORT_P2P_SECONDS);
  FS_TRY(engine->backend->p2p(engine->state, single, near_tolerance(request)));
  FS_TRY(fs_apply_exclusions(engine, fs_nominal_tolerance(request), (fs_fresh_results){0}));
  if (single && request->cancels) FS_TRY(run(engine, FARSUM_REPORT_P2P_SECONDS, engine->backend->widen));
  return fs_apply_background(engine, (fs_fresh_results){0});
}

farsum_status fs_share_near_field(fs_engine *engine, const fs_request *request) {
  if (request->form.vectors == 1) return FARSUM_OK;
  fs_begin_phase(engine, FARSUM_REPORT_P2P_SECONDS);
  return engine->backend->p2p_of_all(engine->state, fs_near_field_starts_in_float(request),
                                     near_tolerance(request));
}

/* What is still to be summed of the near field. */
typedef enum { NONE_DUE, DUE_IN_FLOAT, DUE_IN_DOUBLE } near_due;

static near_due due_in(bool single) { return single ? DUE_IN_FLOAT : DUE_IN_DOUBLE; }

static near_due first_due(const fs_request *request) {
  return request->form.vectors == 1 ? due_in(fs_near_field_starts_in_float(request)) : NONE_DUE;
}

static farsum_status sum_due(fs_engine *engine, const fs_request *request, near_due due) {
  return due == NONE_DUE ? FARSUM_OK : near_field(engine, request, due == DUE_IN_FLOAT);
}

/* The near field is summed while the multipoles are on their way. */
static farsum_status exchange_multipoles(fs_engine *engine, const fs_request *request, near_due due,
                                         int order) {
  FS_TRY(fs_post_multipoles(engine, order));
  FS_TRY(sum_due(engine, request, due));
  fs_begin_phase(engine, FARSUM_REPORT_M2M_SECONDS);
  FS_TRY(fs_receive_multipoles(engine, order));
  return engine->backend->m2m(engine->state);
}

static farsum_status upward(fs_engine *engine, const fs_request *request, near_due due, fs_accuracy accuracy,
                            const fs_ladder **ladder) {
  if (!engine->spread) FS_TRY(sum_due(engine, request, due));
  fs_begin_phase(engine, FARSUM_REPORT_OPERATOR_SECONDS);
  FS_TRY(engine->backend->prepare(engine->state, accuracy, ladder));
  FS_TRY(run(engine, FARSUM_REPORT_P2M_SECONDS, engine->backend->p2m));
  FS_TRY(run(engine, FARSUM_REPORT_M2M_SECONDS, engine->backend->m2m));
  if (engine->spread) return exchange_multipoles(engine, request, due, accuracy.order);
  return fs_is_folded(engine) ? fs_neutralise_multipoles(engine->images, engine, accuracy.order) : FARSUM_OK;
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

/* The error control leaves this share of the tolerance unspent. */
static farsum_status soften(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  if (engine->longest_softening == 0) return FARSUM_OK;
  const double share = request->l2_bound ? 0.15 : 0.4;
  fs_begin_phase(engine, FARSUM_REPORT_SOFTENING_SECONDS);
  if (engine->spread) FS_TRY(fs_switch_stand_ins(engine, true));
  FS_TRY(engine->backend->soften(engine->state, share * fs_nominal_tolerance(request),
                                 request->frozen || request->order >= 0, &outcome->softening_pairs));
  return engine->spread ? fs_switch_stand_ins(engine, false) : FARSUM_OK;
}

static farsum_status find_largest(fs_engine *engine, fs_outcome *outcome, bool *finite) {
  fs_begin_phase(engine, FARSUM_REPORT_CONTROL_SECONDS);
  FS_TRY(engine->backend->measure_results(engine->state, &outcome->sizes));
  FS_TRY(fs_max_over(engine->context->ranks, outcome->sizes.largest, FS_DERIVATIVES));
  FS_TRY(fs_sum_over(engine->context->ranks, outcome->sizes.squares, FS_DERIVATIVES));
  *finite = true;
  for (int k = 0; k < FS_DERIVATIVES; k++) *finite &= isfinite(outcome->sizes.largest[k]) != 0;
  return FARSUM_OK;
}

static farsum_status overflowed(fs_engine *engine) {
  return fs_fail(&engine->context->error, FARSUM_ERROR_RANGE,
                 "positions: two distinct points are too close together for the size of the whole");
}

/* The last checks of a sum. While a cell's images can be finer, a miss is put down to them first. */
static farsum_status check(fs_engine *engine, const fs_request *request, fs_outcome *outcome, double *miss) {
  const bool refinable =
      engine->images && !engine->particles_alone && engine->whole.rows && fs_can_refine_images(request);
  if (refinable) FS_TRY(fs_doubt_images(engine->images, engine, request, &outcome->image_excess));
  if (outcome->image_excess > 1) return FARSUM_OK;
  FS_TRY(fs_verify(engine, request, outcome->measured_error, miss));
  if (refinable && *miss > 1 && request->image_caution < 1e3)
    outcome->image_excess = 10 * *miss, outcome->recomputed++, *miss = 0;
  return FARSUM_OK;
}

/* Finishes a sum that cannot be improved on. */
static farsum_status conclude(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  bool finite = false;
  double miss = 0;
  outcome->passes++;
  FS_TRY(find_largest(engine, outcome, &finite));
  if (!finite) return overflowed(engine);
  FS_TRY(check(engine, request, outcome, &miss));
  if (miss <= 1 || request->order >= 0) return FARSUM_OK;
  return fs_fail(&engine->context->error, FARSUM_ERROR_ACCURACY,
                 "tolerance: the measured error is %.2g times %g, and %s", miss, request->tolerance,
                 request->frozen ? "a frozen plan cannot adapt" : "double precision can do no better");
}

static farsum_status solve_directly(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  outcome->direct = true;
  outcome->accuracy = (fs_accuracy){0, FS_DOUBLE, false};
  outcome->estimated_error = NAN;
  outcome->softening_pairs = 0;
  const bool one_pile = engine->shape->levels == 1 && engine->shape->largest_leaf == 0;
  if (one_pile) {
    FS_TRY(near_field(engine, request, false));
  } else {
    const bool particles_first = engine->particles_alone && engine->shape->levels == 1;
    fs_begin_phase(engine, FARSUM_REPORT_P2P_SECONDS);
    FS_TRY(engine->backend->direct(engine->state,
                                   particles_first ? engine->kin.particles : (int32_t)engine->sources));
    FS_TRY(fs_amend_direct_sums(engine, fs_nominal_tolerance(request), NULL, 0));
  }
  return conclude(engine, request, outcome);
}

static farsum_status last_resort(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  if (fs_is_folded(engine)) { /* finer images are never folded */
    outcome->image_excess = 2;
    return FARSUM_OK;
  }
  /* Ranks sum each other's targets on the host. */
  const bool on_host = engine->backend->kind == FARSUM_BACKEND_CPU || engine->spread;
  const double affordable =
      on_host ? LAST_RESORT_CPU * fs_rank_count(engine->context->ranks) : LAST_RESORT_CUDA;
  if ((double)engine->whole.sources * (double)engine->whole.rows <= affordable)
    return solve_directly(engine, request, outcome);
  return fs_fail(&engine->context->error, FARSUM_ERROR_ACCURACY,
                 "tolerance: %g is out of the expansions' reach on this input; %s, or use the direct method",
                 request->tolerance, request->frozen ? "unfreeze the plan" : "loosen it");
}

static farsum_status solve_as_told(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  const fs_ladder *ladder = NULL;
  /* Even where there is nothing to sum, the expansions must be of the near field's type. */
  if (fs_near_field_starts_in_float(request)) outcome->accuracy.arithmetic = FS_SINGLE;
  FS_TRY(upward(engine, request, first_due(request), outcome->accuracy, &ladder));
  FS_TRY(downward(engine, NULL));
  FS_TRY(soften(engine, request, outcome));
  bool mended = true;
  if (request->softened) FS_TRY(fs_mend_buried(engine, request, &mended));
  return (mended || request->order >= 0 ? conclude : last_resort)(engine, request, outcome);
}

/* What the results hold. */
typedef enum { NO_SUM, EARLIER_SUM, OVERFLOWED } contents;

/* One sum at the accuracy that the control settles on. */
static farsum_status attempt(fs_engine *engine, const fs_request *request, fs_control *control, contents held,
                             fs_outcome *outcome, fs_ruling *ruling) {
  fs_accuracy *accuracy = &outcome->accuracy;
  const bool began_single = control->single_near;
  near_due due = held == NO_SUM ? first_due(request) : held == OVERFLOWED ? due_in(began_single) : NONE_DUE;
  do {
    const fs_ladder *ladder = NULL;
    FS_TRY(upward(engine, request, due, *accuracy, &ladder));
    due = NONE_DUE;
    fs_begin_phase(engine, FARSUM_REPORT_CONTROL_SECONDS);
    FS_TRY(fs_control_choose(control, engine, ladder, held == EARLIER_SUM, accuracy, ruling));
  } while (*ruling == FS_RETRY);
  if (*ruling == FS_EXHAUSTED) return FARSUM_OK;

  const bool single = control->single_near;
  if (held == EARLIER_SUM || single != began_single) FS_TRY(near_field(engine, request, single));
  if (single && accuracy->arithmetic != FS_SINGLE && !request->cancels)
    FS_TRY(run(engine, FARSUM_REPORT_P2P_SECONDS, engine->backend->widen));
  FS_TRY(downward(engine, control->model->grade));
  return soften(engine, request, outcome);
}

static farsum_status solve_to_tolerance(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  fs_accuracy *accuracy = &outcome->accuracy;
  fs_control control;
  fs_control_init(&control, engine, request);
  fs_ruling ruling = FS_RETRY;
  for (contents held = NO_SUM; ruling == FS_RETRY;) {
    FS_TRY(attempt(engine, request, &control, held, outcome, &ruling));
    if (ruling == FS_EXHAUSTED) break;
    outcome->passes++;
    bool finite = false;
    FS_TRY(find_largest(engine, outcome, &finite));
    held = finite ? EARLIER_SUM : OVERFLOWED;
    if (!finite) {
      if (!control.single_near) return overflowed(engine);
      control.single_near = false;
      accuracy->arithmetic = FS_MIXED;
      ruling = FS_RETRY;
      continue;
    }
    double miss = 0;
    if (request->l2_bound) fs_control_bound_l2(&control, &outcome->sizes, engine->whole.rows);
    FS_TRY(fs_control_audit(&control, engine, accuracy, &outcome->estimated_error, &ruling));
    if (ruling == FS_ACCEPT) FS_TRY(check(engine, request, outcome, &miss));
    if (miss > 1) {
      outcome->recomputed++;
      ruling = fs_control_missed(&control, miss, accuracy);
    }
  }
  return ruling == FS_ACCEPT ? FARSUM_OK : last_resort(engine, request, outcome);
}

farsum_status fs_solve(fs_engine *engine, const fs_request *request, fs_source_kind sources, int kept_order,
                       fs_outcome *outcome) {
  *outcome = (fs_outcome){
      .accuracy = fs_first_accuracy(request, request->frozen || sources.mixed_signs, engine->whole.sources),
      .estimated_error = NAN,
      .measured_error = {NAN, NAN, NAN}};
  if (engine->spread) engine->spread->fetched = false;
  if (engine->whole.direct || engine->whole.rows == 0) return solve_directly(engine, request, outcome);
  if (request->order < 0 && request->frozen)
    outcome->accuracy.order = FS_MAX(outcome->accuracy.order, kept_order);
  if (request->order >= 0 || request->frozen || sources.all_zero)
    return solve_as_told(engine, request, outcome);
  return solve_to_tolerance(engine, request, outcome);
}

fs_outcome fs_worse_outcome(const fs_outcome *a, const fs_outcome *b) {
  fs_outcome worse = *a;
  worse.accuracy.order = FS_MAX(a->accuracy.order, b->accuracy.order);
  worse.accuracy.arithmetic = FS_MAX(a->accuracy.arithmetic, b->accuracy.arithmetic);
  worse.direct |= b->direct;
  worse.passes = FS_MAX(a->passes, b->passes);
  worse.recomputed = FS_MAX(a->recomputed, b->recomputed);
  worse.softening_pairs = FS_MAX(a->softening_pairs, b->softening_pairs);
  worse.estimated_error = fmax(a->estimated_error, b->estimated_error);
  for (int k = 0; k < FS_DERIVATIVES; k++)
    worse.measured_error[k] = fmax(a->measured_error[k], b->measured_error[k]);
  return worse;
}
