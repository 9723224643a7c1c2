#include "soft/feature.h"

#include "control/control.h"
#include "control/dominant/dominant.h"
#include "control/tree_choice.h"
#include "soft/steps.h"

static farsum_status soften(fs_engine *engine, fs_round *round) {
  const fs_request *request = round->request;
  const double share = FS_PART_SHARE * fmin(FS_DOMINANCE / engine->dominance->unresolved, 1);
  fs_begin_phase(engine, FARSUM_REPORT_SOFTENING_SECONDS);
  const fs_far_softening job = {fmax(fs_share_of_tolerance(request, share), FS_ROUNDING_FLOOR),
                                !fs_adapts(request), fs_sources_set_aside(engine),
                                &round->outcome->corrected_pairs};
  FS_TRY(FS_RUN_KERNEL(engine, fs_soften, &job));
  return fs_unless_cancelled(engine);
}

static farsum_status mend_buried(fs_engine *engine, fs_round *round) {
  bool mended = false;
  FS_TRY(fs_mend_buried(engine, round->request, &mended));
  round->out_of_reach |= !mended;
  return FARSUM_OK;
}

void fs_suit_softening(const fs_request *request, const fs_backend *backend, const fs_softening *softening,
                       fs_tree_spec *spec) {
  spec->no_piles = softening->longest > 0;
  spec->least_side = fs_least_side(softening->shortest);
  if (!spec->no_piles || request->leaf_size || request->method == FARSUM_DIRECT) return;
  fs_request softened = *request;
  softened.smooth_law = true;
  /* Plummer's law adds much work for each leaf, and takes pairs that P2P would sum faster. */
  spec->leaf_size = fs_leaf_size_for_float(&softened, backend,
                                           (fs_is_endless(softening->kernel) ? 1.6 : 1) * spec->leaf_size);
}

const fs_feature fs_softening_feature = {.error = FS_ALLOWED_ERROR,
                                         .hook = {[FS_AFTER_FAR] = soften, [FS_UNCONTROLLED] = mend_buried}};
