#include "control/budget.h"
#include "periodic/images.h"
#include "periodic/steps.h"
#include "ranks/ranks.h"
#include "sum/feature.h"

/* From a residue to the rms error that it makes, as measured: mostly a tenth. */
#define ERROR_OF_RESIDUE 0.2
enum { LEAST_SAMPLES = 50000, LONGEST_STRIDE = 16 };

static void describe_levels(const fs_images *images, const fs_engine *engine, double tolerance,
                            fs_doubt_job *job) {
  const fs_tiling *tiling = &images->slots.tiling;
  job->levels = tiling->levels;
  for (int level = 0, box = 0; level < tiling->levels; level++) {
    const int32_t *nodes = tiling->nodes[level];
    job->nodes[level] = FS_MIN(FS_MIN(nodes[0], nodes[1]), nodes[2]);
    job->gap[level] = engine->frame.scale * fs_gap_at(&images->slots.window.lattice, tiling, level);
    for (const int end = fs_boxes_below(tiling, level + 1); box < end; box++)
      job->residue[level] =
          fmax(job->residue[level], images->residue[box] * fs_square(ERROR_OF_RESIDUE / tolerance));
  }
}

farsum_status fs_doubt_images(const fs_images *images, fs_engine *engine, const fs_request *request,
                              fs_outcome *outcome) {
  fs_doubt_job job = {0};
  fs_tally found;
  fs_begin_phase(engine, FARSUM_REPORT_CONTROL_SECONDS);
  job.pairs = fs_pairs_of(engine);
  job.window.lattice = job.pairs.lattice;
  for (int k = 0; k < 3; k++) {
    job.window.corner[k] = fs_to_frame(&engine->frame, images->slots.window.corner[k], k);
    job.width[k] = 1 / fs_length(job.window.lattice.dual[k]);
  }
  describe_levels(images, engine, request->tolerance, &job);
  job.at_face = fs_doubt_at_depth(&job, 0);
  job.stride = (int32_t)FS_MIN(FS_MAX(engine->rows / LEAST_SAMPLES, 1), LONGEST_STRIDE);
  job.least[FS_POTENTIAL] = request->ignores_potential
                                ? INFINITY
                                : fs_square(FS_ROUNDING_FLOOR / request->tolerance * images->least_summed);
  FS_TRY(FS_RUN_TALLY(engine, fs_doubt_target, &job, engine->targets, &found));
  FS_TRY(fs_tally_over(engine->context->ranks, &found));
  double mean = 0, at_one = 0;
  for (int k = 0; k < FS_DERIVATIVES; k++)
    mean = fmax(mean, found.sum[k] / (double)engine->whole.rows), at_one = fmax(at_one, found.most[k]);
  outcome->refinement = sqrt(fmax(fs_add_to_total(request, mean, &outcome->estimated_error),
                                  at_one / fs_square(FS_PART_SHARE * FS_WATCHED_LIMIT)));
  return FARSUM_OK;
}
