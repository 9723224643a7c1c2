#include "control/budget.h"
#include "periodic/images.h"
#include "periodic/policy.h"
#include "periodic/steps.h"
#include "ranks/ranks.h"
#include "sum/feature.h"

/* From a residue to the rms error that it makes, as measured: mostly a tenth. */
#define ERROR_OF_RESIDUE 0.2
/* The rms error of a potential in double, over what was taken away from it, as measured. */
#define ROUNDING_OF_CANCELLED (2 * DBL_EPSILON)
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

static double cancelled_potential(const fs_images *images) {
  const fs_background *block = &images->background;
  if (block->density == 0) return fabs(images->of_sphere);
  double centre[3];
  for (int i = 0; i < 3; i++)
    centre[i] = block->corner[i] + (block->edge[0][i] + block->edge[1][i] + block->edge[2][i]) / 2;
  fs_block_view view;
  fs_view_block(block, centre, &view);
  return fabs(images->of_sphere) + fabs(fs_background_field(block, &view).potential);
}

/* `rounding` is in tolerances. It is the potential's alone, in which a net charge leaves little else. */
static farsum_status judge_rounding(fs_engine *engine, const fs_request *request, double rounding,
                                    fs_outcome *outcome) {
  if (rounding > 1 && outcome->refinement <= 1)
    return fs_fail(&engine->context->error, FARSUM_ERROR_ACCURACY,
                   "tolerance: the net charge's potential cancels too far for doubles, and may be off by "
                   "%.2g; loosen it, or ask for the gradient alone",
                   rounding * request->tolerance);
  if (rounding * request->tolerance > outcome->estimated_error)
    outcome->estimated_error = rounding * request->tolerance;
  return FARSUM_OK;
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
  if (fs_can_refine_images(request)) describe_levels(images, engine, request->tolerance, &job);
  if (request->wants_potential && request->net_charge > 0)
    job.rounding = fs_square(ROUNDING_OF_CANCELLED * cancelled_potential(images) / request->tolerance);
  /* In a tree of one leaf, the particles come first and in no order. */
  job.tries = engine->shape->levels > 1 ? FS_DOUBT_TRIES : 2 * engine->kin.particles;
  job.at_face = fs_doubt_at_depth(&job, 0);
  job.stride = (int32_t)FS_MIN(FS_MAX(engine->rows / LEAST_SAMPLES, 1), LONGEST_STRIDE);
  job.least[FS_POTENTIAL] = request->ignores_potential ? INFINITY : fs_square(images->least_potential);
  FS_TRY(FS_RUN_TALLY(engine, fs_doubt_target, &job, engine->targets, &found));
  FS_TRY(fs_tally_over(engine->context->ranks, &found));
  double mean = 0, at_one = 0;
  for (int k = 0; k < FS_DERIVATIVES; k++)
    mean = fmax(mean, found.sum[k] / (double)engine->whole.rows), at_one = fmax(at_one, found.most[k]);
  outcome->refinement = sqrt(fmax(fs_add_to_total(request, mean, &outcome->estimated_error),
                                  at_one / fs_square(FS_PART_SHARE * FS_WATCHED_LIMIT)));
  return judge_rounding(engine, request, sqrt(found.sum[FS_OF_ROUNDING] / (double)engine->whole.rows),
                        outcome);
}
