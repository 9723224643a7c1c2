#include "driver/driver.h"

#include "control/choices.h"
#include "control/control.h"
#include "driver/passes.h"
#include "driver/verify.h"
#include "sum/feature.h"

/* Pairs up to which the direct sum is the last resort: a minute or so. */
#define LAST_RESORT_CPU 1e11
#define LAST_RESORT_CUDA 3e13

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
    FS_TRY(fs_near_field(engine, request, false));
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

static fs_near_pass near_pass_in(bool single) { return single ? FS_NEAR_IN_FLOAT : FS_NEAR_IN_DOUBLE; }

/* Several vectors have shared theirs already. */
static fs_near_pass first_near_pass(const fs_request *request) {
  return request->form.vectors > 1 ? FS_KEEP_NEAR : near_pass_in(fs_near_field_starts_in_float(request));
}

/* `choices` are those to repeat, or null. */
static farsum_status solve_as_told(fs_engine *engine, const fs_request *request, const fs_choices *choices,
                                   fs_outcome *outcome) {
  const fs_ladder *ladder = NULL;
  const int32_t *kept = NULL;
  int32_t kept_count = 0;
  fs_near_pass near = first_near_pass(request);
  if (choices && choices->direct) return last_resort(engine, request, outcome);
  if (choices && choices->any_heavy) {
    engine->dominance->any_heavy = true, engine->dominance->own = choices->heavy;
    FS_TRY(fs_withdraw_heavy(engine));
    near = FS_NEAR_IN_DOUBLE;
  }
  /* Even where there is nothing to sum, the expansions must be of the near field's type. */
  if (fs_near_field_starts_in_float(request)) outcome->accuracy.arithmetic = FS_SINGLE;
  FS_TRY(fs_upward(engine, request, outcome->accuracy, near, &ladder));
  FS_TRY(fs_finish_near_field(engine, request, NULL));
  FS_TRY(fs_downward(engine, request, NULL, outcome));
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

/* What a round finds in the results. */
typedef enum { NOTHING, SHARED_NEAR, NEAR_IN_FLOAT, NEAR_IN_DOUBLE, EARLIER_SUM } contents;

static contents near_in(bool single) { return single ? NEAR_IN_FLOAT : NEAR_IN_DOUBLE; }

/* Goes up the tree and chooses the grades, or finds that the accuracy will not do. */
static farsum_status prepare_sum(fs_engine *engine, fs_control *control, contents *held,
                                 fs_accuracy *accuracy, fs_ruling *ruling) {
  const fs_ladder *ladder = NULL;
  FS_TRY(fs_withdraw_heavy(engine));
  FS_TRY(fs_upward(engine, control->request, *accuracy,
                   *held == NOTHING ? near_pass_in(control->single_near) : FS_KEEP_NEAR, &ladder));
  FS_TRY(fs_control_expose(control, engine, ladder, accuracy->order));
  if (*held == NOTHING || *held == SHARED_NEAR) {
    FS_TRY(fs_finish_near_field(engine, control->request, control));
    *held = near_in(control->single_near);
  }
  FS_TRY(fs_control_choose(control, engine, *held == EARLIER_SUM, accuracy, ruling));
  if (*ruling == FS_WITHDRAW) *held = NOTHING;
  return FARSUM_OK;
}

static farsum_status finish_sum(fs_engine *engine, const fs_control *control, contents held,
                                fs_outcome *outcome) {
  const fs_request *request = control->request;
  if (held != near_in(control->single_near)) {
    FS_TRY(fs_near_field(engine, request, control->single_near));
    FS_TRY(fs_finish_near_field(engine, request, control));
  }
  if (control->single_near && outcome->accuracy.arithmetic != FS_SINGLE && !request->cancels)
    FS_TRY(fs_widen(engine));
  outcome->passes++;
  return fs_downward(engine, request, control->model->grade, outcome);
}

/* Accepts a finished sum, or sets up the next round. */
static farsum_status judge_sum(fs_engine *engine, fs_control *control, contents *held, fs_outcome *outcome,
                               fs_ruling *ruling) {
  const fs_request *request = control->request;
  bool finite = false;
  double miss = 0;
  *held = NOTHING;
  FS_TRY(find_largest(engine, outcome, &finite));
  if (!finite && !control->single_near) return overflowed(engine);
  if (!finite) {
    control->single_near = false, outcome->accuracy.arithmetic = FS_MIXED, *ruling = FS_RETRY;
    return FARSUM_OK;
  }
  if (request->l2_bound) FS_TRY(fs_control_bound_l2(control, engine, request, &outcome->sizes));
  FS_TRY(fs_control_audit(control, engine, &outcome->accuracy, &outcome->estimated_error, ruling));
  if (*ruling != FS_ACCEPT) {
    *held = EARLIER_SUM;
    return FARSUM_OK;
  }
  FS_TRY(complete(engine, request, control, outcome, &miss));
  if (miss > 1) outcome->recomputed++, *ruling = fs_control_missed(control, miss, &outcome->accuracy);
  return FARSUM_OK;
}

static farsum_status solve_to_tolerance(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  fs_control control;
  fs_control_init(&control, engine, request);
  contents held = first_near_pass(request) == FS_KEEP_NEAR ? SHARED_NEAR : NOTHING;
  for (fs_ruling ruling = FS_RETRY; ruling != FS_ACCEPT;) {
    FS_TRY(prepare_sum(engine, &control, &held, &outcome->accuracy, &ruling));
    if (ruling == FS_ACCEPT) {
      FS_TRY(finish_sum(engine, &control, held, outcome));
      FS_TRY(judge_sum(engine, &control, &held, outcome, &ruling));
    }
    if (ruling == FS_WITHDRAW && fs_setting_of(engine).incomplete) return ask_for_whole_tree(outcome);
    if (ruling == FS_EXHAUSTED) return last_resort(engine, request, outcome);
  }
  return FARSUM_OK;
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
