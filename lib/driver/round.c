#include "driver/round.h"

#include "control/choices.h"
#include "sum/columns.h"

farsum_status fs_call_features(fs_rounds *sum, fs_stage stage) {
  FS_TRY(fs_unless_cancelled(sum->engine));
  return fs_run_hooks(
      sum->engine, stage,
      &(fs_round){.request = &sum->request, .outcome = sum->outcome, .order = sum->outcome->accuracy.order});
}

farsum_status fs_ready_sources(fs_rounds *sum) {
  fs_round round = {.request = &sum->request, .outcome = sum->outcome};
  FS_TRY(fs_withdraw_heavy(sum->engine));
  FS_TRY(fs_run_hooks(sum->engine, FS_BEFORE_UPWARD, &round));
  if (!round.needs_double) return FARSUM_OK;
  fs_accuracy *accuracy = &sum->outcome->accuracy;
  sum->control.single_near = false, accuracy->arithmetic = FS_MAX(accuracy->arithmetic, FS_MIXED);
  return FARSUM_OK;
}

static farsum_status sum_near(fs_engine *engine, const fs_request *request, bool single, int vectors) {
  fs_begin_phase(engine, FARSUM_REPORT_P2P_SECONDS);
  engine->work->form.potential_alone = request->form.potential_alone;
  FS_TRY(fs_reserve_results(engine, single, vectors));
  return engine->backend->near(engine->work, vectors, fs_pair_tolerance(request, engine->whole.rows));
}

farsum_status fs_share_near_field(fs_engine *engine, const fs_request *request) {
  if (request->form.vectors == 1) return FARSUM_OK;
  fs_select_vector(engine, 0);
  FS_TRY(sum_near(engine, request, fs_near_field_starts_in_float(request), request->form.vectors));
  return fs_unless_cancelled(engine);
}

farsum_status fs_near_field(fs_rounds *sum) {
  FS_TRY(sum_near(sum->engine, &sum->request, sum->control.single_near, 1));
  sum->held = FS_BARE_NEAR_FIELD, sum->near_in_float = sum->control.single_near;
  return fs_call_features(sum, FS_AFTER_NEAR);
}

/* Lets a near field in float stand under a far field in double. */
farsum_status fs_match_precision(fs_rounds *sum) {
  const fs_arrays *arrays = &sum->engine->work->arrays;
  if (!arrays->single_results || arrays->single_multipoles) return FARSUM_OK;
  fs_begin_phase(sum->engine, FARSUM_REPORT_P2P_SECONDS);
  return fs_widen_results(sum->engine);
}

/* Without an error control, no term is set aside. */
farsum_status fs_finish_near_field(fs_rounds *sum) {
  if (sum->held != FS_BARE_NEAR_FIELD) return FARSUM_OK;
  FS_TRY(fs_set_terms_aside(sum->engine, sum->kind == FS_ADAPTING ? sum->control.model : NULL,
                            sum->request.tolerance,
                            fs_pair_tolerance(&sum->request, sum->engine->whole.rows)));
  if (sum->request.cancels) FS_TRY(fs_match_precision(sum));
  sum->held = FS_NEAR_FIELD;
  return fs_call_features(sum, FS_AFTER_SEPARATION);
}

farsum_status fs_choose_grades(fs_rounds *sum) {
  FS_TRY(fs_post_choice(&sum->control, sum->engine, sum->held == FS_WHOLE_SUM));
  if (sum->hopeful) return FARSUM_OK;
  FS_TRY(fs_wait(sum->engine));
  return fs_control_choose(&sum->control, sum->engine, false, &sum->outcome->accuracy, &sum->ruling);
}

/* The error control does not see that a withdrawn source is one that people watch. */
farsum_status fs_mend_heavy(fs_rounds *sum) {
  fs_engine *engine = sum->engine;
  const fs_dominance *dominance = engine->dominance;
  const bool are_targets = engine->whole.points == engine->whole.particles;
  if (!dominance->any_heavy || !are_targets) return FARSUM_OK;
  return fs_mend_targets(engine, &sum->request, dominance->own.place, dominance->own.count);
}

farsum_status fs_repeat_choices(fs_rounds *sum) {
  fs_engine *engine = sum->engine;
  const fs_request *request = &sum->request;
  if (request->order >= 0) return fs_call_features(sum, FS_AT_FIXED_ORDER);
  if (request->all_zero) return FARSUM_OK;
  const fs_result_sizes lacking = {.lacking_here = engine->dominance->any_heavy};
  const int32_t *kept = NULL;
  int32_t count = 0;
  FS_TRY(fs_restore_dominant(engine, &lacking, request->tolerance));
  FS_TRY(fs_mend_heavy(sum));
  FS_TRY(fs_list_mended(engine, &kept, &count));
  return fs_mend_targets(engine, request, kept, count);
}

farsum_status fs_post_verdict(fs_rounds *sum) {
  fs_engine *engine = sum->engine;
  FS_TRY(fs_post_sizes(engine));
  if (sum->kind != FS_ADAPTING) return FARSUM_OK;
  if (sum->request.l2_bound) {
    FS_TRY(fs_wait(engine));
    FS_TRY(fs_read_sizes(engine, &sum->outcome->sizes));
    FS_TRY(fs_control_bound_l2(&sum->control, engine, &sum->request, &sum->outcome->sizes));
  }
  return fs_post_estimate(&sum->control, engine);
}

farsum_status fs_sum_pair_by_pair(fs_rounds *sum) {
  fs_engine *engine = sum->engine;
  const int32_t charged = fs_setting_of(engine).charged;
  const bool one_leaf = engine->shape->levels == 1, one_pile = one_leaf && engine->shape->largest_leaf == 0;
  if (one_pile) {
    sum->control.single_near = false;
    FS_TRY(fs_near_field(sum));
    return fs_call_features(sum, FS_AFTER_SEPARATION);
  }
  fs_begin_phase(engine, FARSUM_REPORT_P2P_SECONDS);
  FS_TRY(fs_reserve_results(engine, false, 1));
  FS_TRY(engine->backend->direct(engine->work, one_leaf ? charged : (int32_t)engine->sources, NULL));
  return fs_call_features(sum, FS_AFTER_DIRECT);
}
