#include "soft/feature.h"

#include "control/control.h"
#include "control/dominant/dominant.h"
#include "soft/steps.h"

static farsum_status soften(fs_engine *engine, fs_round *round) {
  const fs_request *request = round->request;
  const double share = FS_PART_SHARE * fmin(FS_DOMINANCE / engine->dominance->unresolved, 1);
  fs_begin_phase(engine, FARSUM_REPORT_SOFTENING_SECONDS);
  const fs_far_softening job = {fmax(fs_share_of_tolerance(request, share), FS_ROUNDING_FLOOR),
                                !fs_adapts(request), fs_sources_set_aside(engine),
                                &round->outcome->softening_pairs};
  FS_TRY(FS_RUN_KERNEL(engine, fs_soften, &job));
  return fs_unless_cancelled(engine);
}

static farsum_status mend_buried(fs_engine *engine, fs_round *round) {
  bool mended = false;
  FS_TRY(fs_mend_buried(engine, round->request, &mended));
  round->out_of_reach |= !mended;
  return FARSUM_OK;
}

const fs_feature fs_softening_feature = {.error = FS_ALLOWED_ERROR,
                                         .hook = {[FS_AFTER_FAR] = soften, [FS_UNCONTROLLED] = mend_buried}};
