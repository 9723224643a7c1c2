#include "schedule/amend.h"

#include "mpi/spread.h"
#include "periodic/images.h"
#include "schedule/steps.h"

/* Of the tolerance, what subtracting excluded pairs may cost a target beside any one of its other terms. */
#define SUBTRACTION_SHARE 0.5
enum { LARGEST_FOR_LANES = 1024 }; /* a larger leaf would keep its few lanes busy for too long */

farsum_status fs_describe_pairs(const fs_engine *engine, fs_excluding *job) {
  *job = (fs_excluding){.kin = engine->kin, .images_charged = !engine->particles_alone};
  if (engine->images) {
    job->slots = engine->images->slots;
    job->lattice = fs_lattice_in_tree(engine->images, engine);
    job->surely_nearest = fs_surely_nearest(&job->lattice);
  }
  return fs_find_arrays(engine, &job->arrays);
}

farsum_status fs_apply_exclusions(fs_engine *engine, double tolerance, fs_fresh_results fresh) {
  fs_excluding job;
  if (!engine->kin.partners.offset) return FARSUM_OK;
  fs_begin_phase(engine, FARSUM_REPORT_EXCLUSION_SECONDS);
  FS_TRY(fs_describe_pairs(engine, &job));
  job.direct = fresh.direct, job.listed = fresh.listed;
  /* A fixed order may be too high for the precision that goes with it. */
  job.tolerance = SUBTRACTION_SHARE * fmax(tolerance, job.arrays.single_results ? 1e-5 : 0);
  job.by_leaves = !fresh.direct && engine->shape->largest_leaf <= LARGEST_FOR_LANES;
  const int64_t targets = fresh.listed ? fresh.count : job.arrays.tree.targets,
                lanes = (int64_t)8 * FS_EXCLUDING_LANES * job.arrays.tree.groups;
  FS_TRY(FS_RUN_STEP(engine, fs_exclude_at, &job, job.by_leaves ? lanes : targets));
  return engine->spread ? fs_apply_far_pairs(engine, fresh) : FARSUM_OK;
}

farsum_status fs_apply_background(fs_engine *engine, fs_fresh_results fresh) {
  if (!engine->images || engine->particles_alone || engine->images->background.density == 0) return FARSUM_OK;
  fs_background_job job = {.background = engine->images->background, .listed = fresh.listed};
  fs_begin_phase(engine, FARSUM_REPORT_IMAGE_SECONDS);
  FS_TRY(fs_find_arrays(engine, &job.arrays));
  return FS_RUN_STEP(engine, fs_add_background, &job, fresh.listed ? fresh.count : job.arrays.tree.targets);
}

farsum_status fs_amend_direct_sums(fs_engine *engine, double tolerance, const int32_t *listed,
                                   int32_t count) {
  const fs_fresh_results fresh = {true, listed, count};
  FS_TRY(fs_apply_exclusions(engine, tolerance, fresh));
  if (engine->spread) FS_TRY(fs_add_stubs_directly(engine, listed, count));
  return fs_apply_background(engine, fresh);
}
