#include "exclusions/feature.h"

#include "control/measured.h"
#include "control/tuned.h"
#include "exclusions/exclude.h"

enum { LARGEST_FOR_LANES = 1024 }; /* a larger leaf would keep its few lanes busy for too long */

static farsum_status exclude(fs_engine *engine, const fs_round *round, bool direct) {
  fs_excluding job = {.listed = round->listed,
                      .by_leaves = !direct && engine->shape->largest_leaf <= LARGEST_FOR_LANES};
  if (!engine->kin.partners.offset) return FARSUM_OK;
  fs_begin_phase(engine, FARSUM_REPORT_EXCLUSION_SECONDS);
  job.pairs = fs_pairs_of(engine);
  const fs_arrays *arrays = &job.pairs.arrays;
  job.pairs.direct = direct;
  /* A fixed order may be too high for the precision that goes with it. */
  job.tolerance = FS_PART_SHARE * fmax(fs_nominal_tolerance(round->request),
                                       arrays->single_results ? FS_FINEST_FOR_EXCLUSIONS : 0);
  const int64_t targets = round->listed ? round->count : arrays->tree.targets,
                lanes = (int64_t)8 * FS_EXCLUDING_LANES * arrays->tree.groups;
  return FS_RUN_STEP(engine, fs_exclude_at, &job, job.by_leaves ? lanes : targets);
}

static farsum_status after_near(fs_engine *engine, fs_round *round) { return exclude(engine, round, false); }
static farsum_status after_direct(fs_engine *engine, fs_round *round) { return exclude(engine, round, true); }

void fs_suit_exclusions(fs_request *request, bool any) {
  request->harder = any ? FS_HARDER_BY_EXCLUSIONS : 0;
  request->finest_for_float = any ? FS_FINEST_FOR_EXCLUSIONS : 0;
}

const fs_feature fs_exclusion_feature = {
    .error = FS_ALLOWED_ERROR, .hook = {[FS_AFTER_NEAR] = after_near, [FS_AFTER_DIRECT] = after_direct}};
