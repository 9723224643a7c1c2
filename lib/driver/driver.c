/* The fast multipole method (Greengard and Rokhlin 1987, J. Comput. Phys. 73, 325), and the loop around it.
 */
#include "control/choices.h"
#include "driver/round.h"

/* A source that is withdrawn spoils the near field. Ranks' multipoles travel during that, and a GPU sums it
 * beside the upward pass. */
static bool seeks_heavy_first(const fs_rounds *sum) {
  const fs_engine *engine = sum->engine;
  return sum->kind == FS_ADAPTING && !sum->control.sought_heavy && !engine->context->ranks &&
         (!fs_is_on_device(engine) || engine->choices->lopsided);
}

static farsum_status sum_by_expansions(fs_rounds *sum) {
  fs_engine *engine = sum->engine;
  const fs_backend *backend = engine->backend;
  const bool adapts = sum->kind == FS_ADAPTING;
  const fs_ladder *ladder = NULL;

  FS_TRY(fs_ready_sources(sum));
  FS_TRY(backend->prepare(engine->work, sum->outcome->accuracy, &ladder));
  FS_TRY(backend->upward(engine->work, true));
  FS_TRY(fs_call_features(sum, FS_AFTER_UPWARD));

  const bool seeks_first = seeks_heavy_first(sum);
  if (sum->held == FS_NOTHING && !seeks_first) FS_TRY(fs_near_field(sum));
  FS_TRY(fs_call_features(sum, FS_AT_TOP));
  if (adapts) FS_TRY(fs_control_summarise(&sum->control, engine, ladder, sum->outcome->accuracy.order));
  if (seeks_first) FS_TRY(fs_control_seek_heavy(&sum->control, engine, &sum->ruling));
  if (sum->ruling != FS_ACCEPT) return FARSUM_OK;
  if (sum->held == FS_NOTHING) FS_TRY(fs_near_field(sum));
  FS_TRY(fs_finish_near_field(sum));

  if (adapts) FS_TRY(fs_choose_grades(sum));
  if (sum->ruling != FS_ACCEPT) return FARSUM_OK;
  if (sum->held == FS_WHOLE_SUM) FS_TRY(fs_near_field(sum)); /* the grades were chosen by the round before */
  FS_TRY(fs_finish_near_field(sum));

  FS_TRY(fs_match_precision(sum));
  FS_TRY(backend->downward(engine->work, adapts ? sum->control.model->grade : NULL));
  sum->held = FS_WHOLE_SUM;
  FS_TRY(fs_call_features(sum, FS_AFTER_FAR));
  FS_TRY(fs_call_features(sum, FS_BEFORE_ESTIMATE));
  return adapts ? FARSUM_OK : fs_repeat_choices(sum);
}

static farsum_status run_round(fs_rounds *sum) {
  if (sum->kind == FS_BY_FEATURE) {
    FS_TRY(fs_call_features(sum, FS_WITHOUT_TREE));
  } else if (sum->ruling == FS_ACCEPT) {
    FS_TRY(sum->kind == FS_PAIR_BY_PAIR ? fs_sum_pair_by_pair(sum) : sum_by_expansions(sum));
    if (sum->ruling == FS_ACCEPT) FS_TRY(fs_post_verdict(sum));
  }
  return fs_wait(sum->engine);
}

static farsum_status go_round(fs_rounds *sum, fs_client *client) {
  for (bool anew = true, done = false; anew || !done;) {
    if (anew) FS_TRY(client->pose(client, &sum->posed));
    if (anew) FS_TRY(fs_first_round(sum));
    anew = done = false;
    FS_TRY(run_round(sum));
    FS_TRY(client->confirm(client, &anew));
    if (!anew) FS_TRY(fs_rule_on_round(sum, &done));
    if (done)
      FS_TRY(client->review(client, sum->outcome, sum->kind == FS_ADAPTING ? &sum->control : NULL, &anew));
  }
  return FARSUM_OK;
}

farsum_status fs_solve(fs_engine *engine, fs_client *client, fs_outcome *outcome) {
  fs_rounds sum = {.engine = engine, .outcome = outcome};
  const farsum_status status = go_round(&sum, client);
  if (status != FARSUM_OK && sum.chooses) fs_forget_choices(engine->choices);
  return status;
}
