/* A round of Ewald's sum. */
#include "boxes/boxes.h"
#include "boxes/steps.h"

/* Times the sixth root of the particles: the splitting at which pairs and waves cost the same. Measured. */
#define BALANCED_ALPHA 2.5

/* Of the cell's width: nearer than this, positions within the cell would lose a pair a digit. */
#define CLOSE 0.1

static size_t lay_out(fs_ewald_sum *job, void *base, void *point[4], fs_tally **totals, bool virial) {
  fs_layout layout = {base, 0};
  const size_t particles = job->particles, pairs_of_waves = fs_wave_items(job);
  *totals = fs_take(&layout, sizeof **totals);
  for (int k = 0; k < 4; k++) job->point[k] = point[k] = fs_take(&layout, particles * sizeof(double));
  for (int a = 0; a < 3; a++)
    job->phase[a] = fs_take(&layout, (job->turns[a] + 1) * particles * sizeof(fs_complex));
  job->pair = fs_take(&layout, particles * fs_pairs_in_a_row(job) * sizeof *job->pair);
  job->line = fs_take(&layout, fs_line_count(job) * sizeof *job->line);
  job->amplitude = fs_take(&layout, 2 * pairs_of_waves * sizeof(fs_complex));
  job->judging.strain = virial ? fs_take(&layout, (particles + pairs_of_waves) * sizeof(fs_hessian)) : NULL;
  job->wave_strain = job->judging.strain ? job->judging.strain + particles : NULL;
  return layout.used;
}

/* What is omitted goes as in Kolafa and Perram (1992, Mol. Sim. 9, 351), with room for a crystal's peaks. A
 * strain changes those terms by about the exponent times themselves. */
static fs_ewald_sum split(const fs_boxes *boxes, int32_t particles, bool virial) {
  const double root = sqrt(boxes->choice.exponent), alpha = BALANCED_ALPHA * pow(particles, 1.0 / 6),
               omitted = alpha * exp(-boxes->choice.exponent) / boxes->choice.exponent;
  fs_ewald_sum job = {.shape = boxes->points.bins.grid.shape,
                      .particles = particles,
                      .split = {.alpha = alpha, .volume = 1},
                      .cutoff = root / alpha,
                      .wave_cutoff = 2 * alpha * root};
  job.omitted[FS_POTENTIAL] = fs_square(omitted * (virial ? 3 * boxes->choice.exponent : 1)),
  job.omitted[FS_GRADIENT] = fs_square(omitted * job.wave_cutoff);
  for (int a = 0; a < 3; a++) {
    job.turns[a] = (int32_t)(job.wave_cutoff * fs_length(job.shape.edge[a]) / FS_TWO_PI);
    job.depth[a] = job.cutoff * fs_length(job.shape.dual[a]);
  }
  return job;
}

farsum_status fs_sum_by_ewald(fs_engine *engine, const fs_request *request) {
  fs_boxes *boxes = engine->boxes;
  fs_ewald_sum job = split(boxes, boxes->points.count, request->virial);
  fs_mail *mail = &engine->work->mail[FS_MAIL_VERDICT];
  fs_box_loading loading = {0};
  fs_tally *totals = NULL;
  FS_TRY(fs_reserve(fs_arena_of(engine), &boxes->sum_room,
                    lay_out(&job, NULL, loading.point, &totals, request->virial)));
  (void)lay_out(&job, boxes->sum_room.data, loading.point, &totals, request->virial);
  FS_TRY(fs_load_boxes(engine, request, loading, totals, &job.all, &job.judging));
  const bool clouds = fs_is_cloud(job.all.law);
  const int64_t pairs = (int64_t)job.particles * fs_pairs_in_a_row(&job);
  job.reach = clouds ? INFINITY
                     : fmax(CLOSE * fs_smallest_width(&boxes->points.lattice), fs_support_of(engine)) *
                           job.all.per_length;
  fs_begin_phase(engine, FARSUM_REPORT_P2P_SECONDS);
  FS_TRY(FS_RUN_STEP(engine, fs_find_phases, &job, job.particles));
  FS_TRY(FS_RUN_STEP(engine, fs_sum_terms, &job, fs_wave_items(&job) + pairs));
  if (clouds) FS_TRY(FS_RUN_STEP(engine, fs_overlap_clouds, &job, pairs));
  FS_TRY(FS_POST_TALLY(engine, fs_sum_at_particle, &job, (int64_t)FS_EWALD_TEAM * job.particles,
                       &mail[0].tally));
  if (!request->virial) return FARSUM_OK;
  const fs_strain_parts parts = {job.judging.strain, NULL, job.particles + fs_wave_items(&job)};
  return FS_POST_TALLY(engine, fs_total_strain, &parts, parts.parts, &mail[1].tally);
}
