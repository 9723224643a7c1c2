#include "driver/driver.h"

#include "control/choices.h"
#include "control/control.h"
#include "driver/verify.h"
#include "sum/feature.h"

/* Pairs up to which the direct sum is the last resort: a minute or so. */
#define LAST_RESORT_CPU 1e11
#define LAST_RESORT_CUDA 3e13

static farsum_status run(fs_engine *engine, int phase, fs_pass *pass) {
  fs_begin_phase(engine, phase);
  FS_TRY(pass(engine->state));
  return fs_unless_cancelled(engine);
}

/* A few close pairs rule an L2 norm, so there float may cost them less. Nor do the errors of few targets
 * average out, and those are cheap to sum well. */
static double near_tolerance(const fs_engine *engine, const fs_request *request) {
  const double few = 300, rows = (double)engine->whole.rows;
  if (request->order >= 0) return 1e-6;
  return (request->l2_bound ? 0.15 : 0.6) * request->tolerance * sqrt(rows / (rows + few));
}

static farsum_status near_field(fs_engine *engine, const fs_request *request, bool single) {
  fs_begin_phase(engine, FARSUM_REPORT_P2P_SECONDS);
  FS_TRY(engine->backend->p2p(engine->state, single, near_tolerance(engine, request)));
  FS_TRY(fs_unless_cancelled(engine));
  return fs_run_hooks(engine, FS_AFTER_NEAR, &(fs_round){.request = request});
}

/* Follows each near field. Without an error control, no term of it is set aside. */
static farsum_status finish_near_field(fs_engine *engine, const fs_request *request,
                                       const fs_control *control) {
  FS_TRY(fs_set_terms_aside(engine, control ? control->model : NULL, request->tolerance,
                            near_tolerance(engine, request)));
  if (control && control->single_near && request->cancels)
    FS_TRY(run(engine, FARSUM_REPORT_P2P_SECONDS, engine->backend->widen));
  return fs_run_hooks(engine, FS_AFTER_SEPARATION, &(fs_round){.request = request});
}

farsum_status fs_share_near_field(fs_engine *engine, const fs_request *request) {
  if (request->form.vectors == 1) return FARSUM_OK;
  fs_begin_phase(engine, FARSUM_REPORT_P2P_SECONDS);
  FS_TRY(engine->backend->p2p_of_all(engine->state, fs_near_field_starts_in_float(request),
                                     near_tolerance(engine, request)));
  return fs_unless_cancelled(engine);
}

/* What is still to be summed of the near field. */
typedef enum { NONE_DUE, DUE_IN_FLOAT, DUE_IN_DOUBLE } near_due;

static near_due due_in(bool single) { return single ? DUE_IN_FLOAT : DUE_IN_DOUBLE; }

static near_due first_due(const fs_request *request) {
  return request->form.vectors == 1 ? due_in(fs_near_field_starts_in_float(request)) : NONE_DUE;
}

static farsum_status upward(fs_engine *engine, const fs_request *request, near_due due, fs_accuracy accuracy,
                            const fs_ladder **ladder) {
  fs_round round = {.request = request, .order = accuracy.order};
  fs_begin_phase(engine, FARSUM_REPORT_OPERATOR_SECONDS);
  FS_TRY(engine->backend->prepare(engine->state, accuracy, ladder));
  FS_TRY(run(engine, FARSUM_REPORT_P2M_SECONDS, engine->backend->p2m));
  FS_TRY(run(engine, FARSUM_REPORT_M2M_SECONDS, engine->backend->m2m));
  FS_TRY(fs_run_hooks(engine, FS_AFTER_UPWARD, &round));
  if (due != NONE_DUE) FS_TRY(near_field(engine, request, due == DUE_IN_FLOAT));
  return fs_run_hooks(engine, FS_AT_TOP, &round);
}

static farsum_status downward(fs_engine *engine, const fs_request *request, const uint8_t *grades,
                              fs_outcome *outcome) {
  const fs_backend *backend = engine->backend;
  fs_round round = {.request = request, .outcome = outcome};
  if (!engine->treecode) {
    fs_begin_phase(engine, FARSUM_REPORT_M2L_SECONDS);
    FS_TRY(backend->m2l(engine->state, grades));
    FS_TRY(fs_unless_cancelled(engine));
    if (engine->shape->p2l_entries) FS_TRY(run(engine, FARSUM_REPORT_P2L_SECONDS, backend->p2l));
    FS_TRY(run(engine, FARSUM_REPORT_L2L_SECONDS, backend->l2l));
    FS_TRY(run(engine, FARSUM_REPORT_L2P_SECONDS, backend->l2p));
  }
  if (engine->shape->m2p_entries) FS_TRY(run(engine, FARSUM_REPORT_M2P_SECONDS, backend->m2p));
  FS_TRY(fs_run_hooks(engine, FS_AFTER_FAR, &round));
  return fs_run_hooks(engine, FS_BEFORE_ESTIMATE, &round);
}

static farsum_status find_largest(fs_engine *engine, fs_outcome *outcome, bool *finite) {
  FS_TRY(fs_measure_results(engine, &outcome->sizes));
  *finite = true;
  for (int k = 0; k < FS_DERIVATIVES; k++) *finite &= isfinite(outcome->sizes.largest[k]) != 0;
  return FARSUM_OK;
}

static farsum_status overflowed(fs_engine *engine) {
  return fs_fail(&engine->context->error, FARSUM_ERROR_RANGE,
                 "positions: two distinct points are too close together for the size of the whole");
}

static farsum_status ask_features(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  return fs_run_hooks(engine, FS_JUDGE, &(fs_round){.request = request, .outcome = outcome});
}

static farsum_status verify(fs_engine *engine, const fs_request *request, fs_outcome *outcome, double *miss) {
  fs_round round = {.request = request, .outcome = outcome};
  if (outcome->refinement > 1) return FARSUM_OK;
  FS_TRY(fs_verify(engine, request, outcome->measured_error, &round.miss));
  if (round.miss > 1) FS_TRY(fs_run_hooks(engine, FS_MISSED, &round));
  *miss = round.miss;
  return FARSUM_OK;
}

/* Finishes a sum that cannot be improved on. */
static farsum_status conclude(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  bool finite = false;
  double miss = 0;
  outcome->passes++;
  FS_TRY(find_largest(engine, outcome, &finite));
  if (!finite) return overflowed(engine);
  FS_TRY(ask_features(engine, request, outcome));
  FS_TRY(verify(engine, request, outcome, &miss));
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
    FS_TRY(fs_run_hooks(engine, FS_AFTER_SEPARATION, &(fs_round){.request = request}));
  } else {
    const bool particles_first = engine->particles_alone && engine->shape->levels == 1;
    fs_begin_phase(engine, FARSUM_REPORT_P2P_SECONDS);
    FS_TRY(engine->backend->direct(engine->state,
                                   particles_first ? engine->kin.particles : (int32_t)engine->sources));
    FS_TRY(fs_unless_cancelled(engine));
    FS_TRY(fs_run_hooks(engine, FS_AFTER_DIRECT, &(fs_round){.request = request}));
  }
  return conclude(engine, request, outcome);
}

/* A finer tree is never incomplete. */
static farsum_status ask_for_whole_tree(fs_outcome *outcome) {
  outcome->refinement = 2;
  return FARSUM_OK;
}

static farsum_status last_resort(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  if (fs_setting_of(engine).incomplete) return ask_for_whole_tree(outcome);
  FS_TRY(fs_reinstate_heavy(engine));
  /* Ranks sum each other's targets on the host. */
  const bool on_host = engine->backend->kind == FARSUM_BACKEND_CPU || engine->context->ranks;
  const double affordable = on_host ? LAST_RESORT_CPU * fs_rank_count(engine->context->ranks)
                                    : LAST_RESORT_CUDA / fs_double_cost(engine);
  if ((double)engine->whole.sources * (double)engine->whole.rows <= affordable)
    return solve_directly(engine, request, outcome);
  return fs_fail(&engine->context->error, FARSUM_ERROR_ACCURACY,
                 "tolerance: %g is out of the expansions' reach on this input; %s, or use the direct method",
                 request->tolerance, request->frozen ? "unfreeze the plan" : "loosen it");
}

/* The error control does not see that a withdrawn source is one that people watch. */
static farsum_status mend_heavy(fs_engine *engine, const fs_request *request) {
  const fs_dominance *dominance = engine->dominance;
  const bool are_targets = engine->whole.points == engine->whole.particles;
  if (!dominance->any_heavy || !are_targets) return FARSUM_OK;
  return fs_mend_targets(engine, request, dominance->own.place, dominance->own.count);
}

/* `choices` are those to repeat, or null. */
static farsum_status solve_as_told(fs_engine *engine, const fs_request *request, const fs_choices *choices,
                                   fs_outcome *outcome) {
  const fs_ladder *ladder = NULL;
  const int32_t *kept = NULL;
  int32_t kept_count = 0;
  near_due due = first_due(request);
  if (choices && choices->direct) return last_resort(engine, request, outcome);
  if (choices && choices->any_heavy) {
    engine->dominance->any_heavy = true, engine->dominance->own = choices->heavy;
    FS_TRY(fs_withdraw_heavy(engine));
    due = DUE_IN_DOUBLE;
  }
  /* Even where there is nothing to sum, the expansions must be of the near field's type. */
  if (fs_near_field_starts_in_float(request)) outcome->accuracy.arithmetic = FS_SINGLE;
  FS_TRY(upward(engine, request, due, outcome->accuracy, &ladder));
  FS_TRY(finish_near_field(engine, request, NULL));
  FS_TRY(downward(engine, request, NULL, outcome));
  if (choices) {
    const fs_result_sizes lacking = {.lacking_here = choices->any_heavy};
    FS_TRY(fs_restore_dominant(engine, &lacking, request->tolerance));
    FS_TRY(mend_heavy(engine, request));
    FS_TRY(fs_list_mended(engine, &kept, &kept_count));
    FS_TRY(fs_mend_targets(engine, request, kept, kept_count));
  }
  fs_round round = {.request = request};
  FS_TRY(fs_run_hooks(engine, FS_UNCONTROLLED, &round));
  return (round.out_of_reach && request->order < 0 ? last_resort : conclude)(engine, request, outcome);
}

/* What the results hold. */
typedef enum { NO_SUM, EARLIER_SUM, SPOILT } contents;

/* One sum at the accuracy that the control settles on. */
static farsum_status attempt(fs_engine *engine, const fs_request *request, fs_control *control, contents held,
                             fs_outcome *outcome, fs_ruling *ruling) {
  fs_accuracy *accuracy = &outcome->accuracy;
  const bool began_single = control->single_near;
  near_due due = held == NO_SUM ? first_due(request) : held == SPOILT ? due_in(began_single) : NONE_DUE;
  bool finished = held == EARLIER_SUM;
  FS_TRY(fs_withdraw_heavy(engine));
  do {
    const fs_ladder *ladder = NULL;
    FS_TRY(upward(engine, request, due, *accuracy, &ladder));
    FS_TRY(fs_control_expose(control, engine, ladder, accuracy->order));
    if (!finished) FS_TRY(finish_near_field(engine, request, control));
    due = NONE_DUE, finished = true;
    FS_TRY(fs_control_choose(control, engine, held == EARLIER_SUM, accuracy, ruling));
  } while (*ruling == FS_RETRY);
  if (*ruling != FS_ACCEPT) return FARSUM_OK;

  const bool single = control->single_near;
  if (held == EARLIER_SUM || single != began_single) {
    FS_TRY(near_field(engine, request, single));
    FS_TRY(finish_near_field(engine, request, control));
  }
  if (single && accuracy->arithmetic != FS_SINGLE && !request->cancels)
    FS_TRY(run(engine, FARSUM_REPORT_P2P_SECONDS, engine->backend->widen));
  return downward(engine, request, control->model->grade, outcome);
}

/* Makes an audited sum whole, and checks it. */
static farsum_status complete(fs_engine *engine, const fs_request *request, fs_control *control,
                              fs_outcome *outcome, double *miss) {
  FS_TRY(ask_features(engine, request, outcome));
  if (outcome->refinement > 1) return FARSUM_OK;
  FS_TRY(fs_restore_dominant(engine, &outcome->sizes, request->tolerance));
  FS_TRY(fs_control_mend(control, engine));
  FS_TRY(mend_heavy(engine, request));
  return verify(engine, request, outcome, miss);
}

static farsum_status solve_to_tolerance(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  fs_accuracy *accuracy = &outcome->accuracy;
  fs_control control;
  fs_control_init(&control, engine, request);
  fs_ruling ruling = FS_RETRY;
  for (contents held = NO_SUM; ruling == FS_RETRY || ruling == FS_WITHDRAW;) {
    FS_TRY(attempt(engine, request, &control, held, outcome, &ruling));
    if (ruling == FS_WITHDRAW && fs_setting_of(engine).incomplete) return ask_for_whole_tree(outcome);
    held = SPOILT;
    if (ruling != FS_ACCEPT) continue;
    outcome->passes++;
    bool finite = false;
    FS_TRY(find_largest(engine, outcome, &finite));
    if (!finite) {
      if (!control.single_near) return overflowed(engine);
      control.single_near = false;
      accuracy->arithmetic = FS_MIXED;
      ruling = FS_RETRY;
      continue;
    }
    double miss = 0;
    if (request->l2_bound) FS_TRY(fs_control_bound_l2(&control, engine, request, &outcome->sizes));
    FS_TRY(fs_control_audit(&control, engine, accuracy, &outcome->estimated_error, &ruling));
    if (ruling == FS_ACCEPT)
      FS_TRY(complete(engine, request, &control, outcome, &miss));
    else
      held = EARLIER_SUM;
    if (miss > 1) {
      outcome->recomputed++;
      ruling = fs_control_missed(&control, miss, accuracy);
    }
  }
  return ruling == FS_ACCEPT ? FARSUM_OK : last_resort(engine, request, outcome);
}

static fs_outcome first_outcome(fs_engine *engine, const fs_request *request, fs_source_kind sources) {
  fs_forget_dominance(engine->dominance);
  return (fs_outcome){
      .accuracy = fs_first_accuracy(request, request->frozen || sources.mixed_signs, engine->whole.sources),
      .estimated_error = NAN,
      .measured_error = {NAN, NAN, NAN}};
}

static farsum_status adapt(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  const farsum_status status = solve_to_tolerance(engine, request, outcome);
  if (status == FARSUM_OK)
    fs_keep_outcome(engine, outcome);
  else
    fs_forget_choices(engine->choices);
  return status;
}

/* A frozen plan makes its choices by one sum that adapts, on the tree and the images as they are. */
static farsum_status rehearse(fs_engine *engine, fs_request request, fs_source_kind sources) {
  request.frozen = false, request.needs_double = true;
  request.form.vectors = 1, request.samples = 0, request.image_caution = INFINITY;
  fs_outcome outcome = first_outcome(engine, &request, sources);
  return adapt(engine, &request, &outcome);
}

static farsum_status solve_frozen(fs_engine *engine, fs_request request, fs_source_kind sources,
                                  int kept_order, fs_outcome *outcome) {
  if (!fs_has_choices(engine)) {
    FS_TRY(rehearse(engine, request, sources));
    request.form.vectors = 1; /* its share of the common near field is gone */
    *outcome = first_outcome(engine, &request, sources);
  }
  outcome->accuracy.order = FS_MAX(outcome->accuracy.order, FS_MAX(kept_order, engine->choices->order));
  return solve_as_told(engine, &request, engine->choices, outcome);
}

farsum_status fs_solve(fs_engine *engine, const fs_request *request, fs_source_kind sources, int kept_order,
                       fs_outcome *outcome) {
  *outcome = first_outcome(engine, request, sources);
  FS_TRY(fs_run_hooks(engine, FS_START, &(fs_round){.request = request}));
  if (engine->whole.direct || engine->whole.rows == 0) return solve_directly(engine, request, outcome);
  if (request->order >= 0 || sources.all_zero) return solve_as_told(engine, request, NULL, outcome);
  return request->frozen ? solve_frozen(engine, *request, sources, kept_order, outcome)
                         : adapt(engine, request, outcome);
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
