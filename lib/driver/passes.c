#include "driver/passes.h"

#include "control/dominant/dominant.h"
#include "driver/driver.h"
#include "sum/feature.h"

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

farsum_status fs_near_field(fs_engine *engine, const fs_request *request, bool single) {
  fs_begin_phase(engine, FARSUM_REPORT_P2P_SECONDS);
  FS_TRY(engine->backend->p2p(engine->state, single, near_tolerance(engine, request)));
  FS_TRY(fs_unless_cancelled(engine));
  return fs_run_hooks(engine, FS_AFTER_NEAR, &(fs_round){.request = request});
}

farsum_status fs_widen(fs_engine *engine) {
  return run(engine, FARSUM_REPORT_P2P_SECONDS, engine->backend->widen);
}

farsum_status fs_finish_near_field(fs_engine *engine, const fs_request *request, const fs_control *control) {
  FS_TRY(fs_set_terms_aside(engine, control ? control->model : NULL, request->tolerance,
                            near_tolerance(engine, request)));
  if (control && control->single_near && request->cancels) FS_TRY(fs_widen(engine));
  return fs_run_hooks(engine, FS_AFTER_SEPARATION, &(fs_round){.request = request});
}

farsum_status fs_share_near_field(fs_engine *engine, const fs_request *request) {
  if (request->form.vectors == 1) return FARSUM_OK;
  fs_begin_phase(engine, FARSUM_REPORT_P2P_SECONDS);
  FS_TRY(engine->backend->p2p_of_all(engine->state, fs_near_field_starts_in_float(request),
                                     near_tolerance(engine, request)));
  return fs_unless_cancelled(engine);
}

farsum_status fs_upward(fs_engine *engine, const fs_request *request, fs_accuracy accuracy, fs_near_pass near,
                        const fs_ladder **ladder) {
  fs_round round = {.request = request, .order = accuracy.order};
  fs_begin_phase(engine, FARSUM_REPORT_OPERATOR_SECONDS);
  FS_TRY(engine->backend->prepare(engine->state, accuracy, ladder));
  FS_TRY(run(engine, FARSUM_REPORT_P2M_SECONDS, engine->backend->p2m));
  FS_TRY(run(engine, FARSUM_REPORT_M2M_SECONDS, engine->backend->m2m));
  FS_TRY(fs_run_hooks(engine, FS_AFTER_UPWARD, &round));
  if (near != FS_KEEP_NEAR) FS_TRY(fs_near_field(engine, request, near == FS_NEAR_IN_FLOAT));
  return fs_run_hooks(engine, FS_AT_TOP, &round);
}

farsum_status fs_downward(fs_engine *engine, const fs_request *request, const uint8_t *grades,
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
