/* Which round comes first, and what follows each. */
#include "control/choices.h"
#include "driver/round.h"
#include "driver/verify.h"

/* Pairs up to which the direct sum is the last resort: a minute or so. */
#define LAST_RESORT_ON_HOST 1e11
#define LAST_RESORT_ON_DEVICE 3e13

/* Pairs that take as long as a tree's pass at the highest orders. */
#define PAIRS_WORTH_A_TREE 2e8

static void go_pair_by_pair(fs_rounds *sum) {
  fs_outcome *outcome = sum->outcome;
  sum->kind = FS_PAIR_BY_PAIR, sum->hopeful = false;
  outcome->direct = true;
  outcome->accuracy = (fs_accuracy){0, FS_DOUBLE, false};
  outcome->estimated_error = NAN;
  outcome->corrected_pairs = 0;
}

static void take_up_choices(fs_rounds *sum) {
  const fs_choices *choices = sum->engine->choices;
  fs_dominance *dominance = sum->engine->dominance;
  fs_accuracy *accuracy = &sum->outcome->accuracy;
  accuracy->order = FS_MAX(accuracy->order, FS_MAX(sum->posed.kept_order, choices->order));
  if (choices->direct) sum->ruling = FS_EXHAUSTED;
  if (choices->direct || !choices->any_heavy) return;
  dominance->any_heavy = true, dominance->own = choices->heavy;
  sum->held = FS_NOTHING;
}

/* A frozen plan makes its choices by one sum that adapts, on the tree as it is. */
static fs_request rehearsal_of(fs_request request) {
  request.frozen = request.form.potential_alone = false, request.needs_double = true;
  request.form.vectors = 1, request.samples = 0;
  return request;
}

/* A virial's sum has a row for every image, and only a lone plan's leaves out the images as sources. */
static bool starts_pair_by_pair(const fs_engine *engine, const fs_request *request) {
  const fs_whole *whole = &engine->whole;
  const bool tree_is_quicker = engine->context->ranks && request->method != FARSUM_DIRECT &&
                               (double)whole->sources * (double)whole->rows > PAIRS_WORTH_A_TREE;
  return whole->rows == 0 || (whole->direct && !tree_is_quicker);
}

/* A direct sum chooses only how fine these are, and nothing that a later sum on the tree could repeat. */
static bool has_untried_images(const fs_engine *engine) {
  return engine->images && engine->whole.rows &&
         engine->choices->tried_images != engine->context->trees_built;
}

static void start(fs_rounds *sum) {
  fs_engine *engine = sum->engine;
  const bool direct = starts_pair_by_pair(engine, &sum->posed);
  const bool has_contract = sum->posed.order < 0 && !sum->posed.all_zero, chooses = has_contract && !direct;
  sum->rehearsing =
      has_contract && sum->posed.frozen && !fs_has_choices(engine) && (!direct || has_untried_images(engine));
  sum->request = sum->rehearsing ? rehearsal_of(sum->posed) : sum->posed;
  const fs_request *request = &sum->request;

  fs_forget_dominance(engine->dominance);
  fs_control_init(&sum->control, engine, request);
  *sum->outcome = (fs_outcome){
      .accuracy = fs_first_accuracy(request, request->frozen || request->mixed_signs, engine->whole.sources),
      .estimated_error = NAN,
      .measured_error = {NAN, NAN, NAN}};
  sum->kind = chooses && !request->frozen ? FS_ADAPTING : FS_PRESCRIBED;
  sum->held = request->form.vectors > 1 ? FS_BARE_NEAR_FIELD : FS_NOTHING;
  sum->ruling = FS_ACCEPT;
  sum->chooses = sum->kind == FS_ADAPTING, sum->near_in_float = sum->control.single_near;
  /* A near field that was shared could not be made again to the same bits. */
  sum->hopeful = sum->kind == FS_ADAPTING && sum->held == FS_NOTHING && fs_is_on_device(engine) &&
                 engine->choices->first_choice_stood && !request->l2_bound;
  /* Even where there is nothing to sum, the expansions must be of the near field's type. */
  if (sum->kind == FS_PRESCRIBED && sum->control.single_near) sum->outcome->accuracy.arithmetic = FS_SINGLE;
  if (chooses && request->frozen) take_up_choices(sum);
  if (direct) go_pair_by_pair(sum);
}

static void leave_to_feature(fs_rounds *sum) {
  *sum->outcome = (fs_outcome){.estimated_error = NAN, .measured_error = {NAN, NAN, NAN}};
  *sum = (fs_rounds){.engine = sum->engine,
                     .posed = sum->posed,
                     .request = sum->posed,
                     .outcome = sum->outcome,
                     .kind = FS_BY_FEATURE,
                     .ruling = FS_ACCEPT};
}

farsum_status fs_first_round(fs_rounds *sum) {
  if (fs_setting_of(sum->engine).needs_no_tree)
    leave_to_feature(sum);
  else
    start(sum);
  return fs_call_features(sum, FS_START);
}

static farsum_status verify(fs_rounds *sum) {
  const fs_request *request = &sum->request;
  fs_outcome *outcome = sum->outcome;
  fs_round round = {.request = request, .outcome = outcome};
  FS_TRY(fs_verify(sum->engine, request, outcome->measured_error, &round.miss));
  if (round.miss > 1) FS_TRY(fs_run_hooks(sum->engine, FS_MISSED, &round));
  if (round.miss <= 1 || request->order >= 0) return FARSUM_OK;
  if (sum->kind != FS_ADAPTING)
    return fs_fail(&sum->engine->context->error, FARSUM_ERROR_ACCURACY,
                   "tolerance: the measured error is %.2g times %g, and %s", round.miss, request->tolerance,
                   request->frozen ? "a frozen plan cannot adapt" : "double precision can do no better");
  outcome->recomputed++;
  sum->held = FS_NOTHING, sum->ruling = fs_control_missed(&sum->control, round.miss, &outcome->accuracy);
  return FARSUM_OK;
}

static farsum_status check_range(fs_rounds *sum) {
  fs_result_sizes *sizes = &sum->outcome->sizes;
  FS_TRY(fs_read_sizes(sum->engine, sizes));
  if (isfinite(sizes->largest[FS_POTENTIAL]) && isfinite(sizes->largest[FS_GRADIENT]) &&
      isfinite(sizes->largest[FS_HESSIAN]))
    return FARSUM_OK;
  if (sum->kind != FS_ADAPTING || !sum->control.single_near)
    return fs_fail(&sum->engine->context->error, FARSUM_ERROR_RANGE,
                   "positions: two distinct points are too close together for the size of the whole");
  sum->control.single_near = false, sum->outcome->accuracy.arithmetic = FS_MIXED;
  sum->held = FS_NOTHING, sum->ruling = FS_RETRY;
  return FARSUM_OK;
}

/* Of a round that went to its end. An accepted sum gets the terms that were kept out of it. */
static farsum_status judge(fs_rounds *sum) {
  fs_engine *engine = sum->engine;
  fs_outcome *outcome = sum->outcome;
  const bool adapts = sum->kind == FS_ADAPTING;
  if (sum->hopeful) FS_TRY(fs_control_choose(&sum->control, engine, true, &outcome->accuracy, &sum->ruling));
  if (sum->ruling != FS_ACCEPT) {
    sum->held = FS_NOTHING;
    return FARSUM_OK;
  }
  outcome->passes++;
  FS_TRY(check_range(sum));
  if (adapts && sum->ruling == FS_ACCEPT)
    FS_TRY(fs_control_estimate(&sum->control, engine, &outcome->accuracy, &outcome->estimated_error,
                               &sum->ruling));
  if (sum->ruling != FS_ACCEPT) return FARSUM_OK;
  FS_TRY(fs_call_features(sum, FS_JUDGE));
  if (outcome->refinement > 1) return FARSUM_OK;
  if (adapts) {
    FS_TRY(fs_restore_dominant(engine, &outcome->sizes, sum->request.tolerance));
    FS_TRY(fs_control_mend(&sum->control, engine));
    FS_TRY(fs_mend_heavy(sum));
  }
  FS_TRY(fs_call_features(sum, FS_FINISH));
  return verify(sum);
}

static farsum_status judge_by_feature(fs_rounds *sum) {
  fs_round round = {.request = &sum->request, .outcome = sum->outcome};
  sum->outcome->passes++;
  FS_TRY(fs_run_hooks(sum->engine, FS_JUDGE, &round));
  if (round.again) sum->ruling = FS_RETRY;
  return round.again || sum->outcome->refinement > 1 ? FARSUM_OK : verify(sum);
}

static farsum_status last_resort(fs_rounds *sum) {
  fs_engine *engine = sum->engine;
  FS_TRY(fs_reinstate_heavy(engine));
  /* Ranks must decide alike, whatever their GPUs. */
  const double affordable = fs_is_on_device(engine) && !engine->context->ranks
                                ? LAST_RESORT_ON_DEVICE / fs_double_cost(engine)
                                : LAST_RESORT_ON_HOST * fs_rank_count(engine->context->ranks);
  if ((double)engine->whole.sources * (double)engine->whole.rows > affordable)
    return fs_fail(
        &engine->context->error, FARSUM_ERROR_ACCURACY,
        "tolerance: %g is out of the expansions' reach on this input; %s, or use the direct method",
        sum->request.tolerance, sum->request.frozen ? "unfreeze the plan" : "loosen it");
  go_pair_by_pair(sum);
  return FARSUM_OK;
}

static farsum_status set_up_next(fs_rounds *sum, bool *done) {
  fs_engine *engine = sum->engine;
  const fs_ruling ruling = sum->ruling;
  sum->ruling = FS_ACCEPT, sum->hopeful = false;
  if (ruling == FS_WITHDRAW || (sum->held == FS_NEAR_FIELD && sum->near_in_float != sum->control.single_near))
    sum->held = FS_NOTHING;
  if (ruling == FS_RETRY) return FARSUM_OK;
  if (ruling != FS_ACCEPT && !fs_setting_of(engine).incomplete)
    return ruling == FS_EXHAUSTED ? last_resort(sum) : FARSUM_OK;
  if (ruling != FS_ACCEPT) sum->outcome->refinement = 2; /* a finer tree is never incomplete */
  if (sum->chooses) fs_keep_outcome(engine, sum->outcome);
  const bool refines = sum->outcome->refinement > 1;
  if (sum->rehearsing && refines) fs_forget_choices(engine->choices);
  *done = !sum->rehearsing || refines;
  if (*done) return FARSUM_OK;
  engine->choices->tried_images = engine->context->trees_built;
  sum->posed.form.vectors = 1; /* its share of the common near field is gone */
  start(sum);
  return FARSUM_OK;
}

farsum_status fs_rule_on_round(fs_rounds *sum, bool *done) {
  if (sum->ruling == FS_ACCEPT) FS_TRY(sum->kind == FS_BY_FEATURE ? judge_by_feature(sum) : judge(sum));
  return set_up_next(sum, done);
}

fs_outcome fs_worse_outcome(const fs_outcome *a, const fs_outcome *b) {
  fs_outcome worse = *a;
  worse.accuracy.order = FS_MAX(a->accuracy.order, b->accuracy.order);
  worse.accuracy.arithmetic = FS_MAX(a->accuracy.arithmetic, b->accuracy.arithmetic);
  worse.direct |= b->direct;
  worse.passes = FS_MAX(a->passes, b->passes);
  worse.recomputed = FS_MAX(a->recomputed, b->recomputed);
  worse.corrected_pairs = FS_MAX(a->corrected_pairs, b->corrected_pairs);
  worse.estimated_error = fmax(a->estimated_error, b->estimated_error);
  for (int k = 0; k < FS_DERIVATIVES; k++)
    worse.measured_error[k] = fmax(a->measured_error[k], b->measured_error[k]);
  return worse;
}
