#include "api/virial.h"

#include "boxes/boxes.h"
#include "mpi/spread.h"
#include "periodic/images.h"
#include "periodic/steps.h"
#include "sum/feature.h"

/* Margins on the errors that are independent from particle to particle, and on those that follow the forces.
 */
#define RANDOM_MARGIN 2.0
#define COHERENT_SHARE 0.3

/* Times a stress's `error`: what rounding the forces leaves of it, at any tolerance. */
#define ROUNDING_OF_STRESS 1e-16

static farsum_status start_job(fs_engine *engine, fs_stress_job *job) {
  *job = (fs_stress_job){0};
  if (engine->spread) return fs_describe_home(engine, job);
  job->pairs = fs_pairs_of(engine);
  const fs_slots *slots = engine->images ? &engine->images->slots : NULL;
  job->charge = slots ? slots->charge : job->pairs.arrays.charge;
  for (int k = 0; k < 3; k++) job->dipole[k] = slots ? slots->dipole[k] : job->pairs.arrays.dipole[k];
  return FARSUM_OK;
}

/* Over this rank's items, wherever their results are. */
static farsum_status run_tally(const fs_engine *engine, int step, const fs_stress_job *job, int64_t items,
                               fs_tally *found) {
  if (!engine->spread) return fs_run_tally(engine, step, job, items, found);
  engine->context->on_host->run_step(step, job, items, found, engine->context->threads);
  return FARSUM_OK;
}

static farsum_status total_energy(const fs_engine *engine, const fs_stress_job *job, fs_tally *found) {
  FS_TRY(run_tally(engine, fs_total_energy_number, job, engine->particles, found));
  return fs_tally_over(engine->context->ranks, found);
}

static farsum_status total_stress(const fs_engine *engine, const fs_stress_job *job, fs_tally *found) {
  const bool alone = engine->images && engine->particles_alone;
  FS_TRY(run_tally(engine, fs_total_stress_number, job,
                   alone ? engine->images->slots.count : engine->particles, found));
  if (engine->spread && engine->images && !alone) fs_add_crossing_ends(engine, job->centre, found);
  return fs_tally_over(engine->context->ranks, found);
}

farsum_status fs_twice_energy(fs_engine *engine, double *sum) {
  fs_stress_job job;
  fs_tally found;
  if (engine->boxes) {
    *sum = engine->boxes->twice_energy;
    return FARSUM_OK;
  }
  FS_TRY(start_job(engine, &job));
  FS_TRY(total_energy(engine, &job, &found));
  *sum = found.sum[FS_TWICE_ENERGY];
  return FARSUM_OK;
}

/* The sphere stays in place, and its charges change with the strain: by central differences, of second or of
 * eighth order. `potential` is that of the particles there. */
static void add_sphere(fs_images *images, const double potential[], double tolerance,
                       fs_hessian *derivative) {
  static const double weights[2][4] = {{1.0 / 2}, {4.0 / 5, -1.0 / 5, 4.0 / 105, -1.0 / 280}};
  const bool fine = tolerance < 1e-8;
  const double step = fine ? 7e-3 : 2e-5;
  for (int a = 0; a < 3; a++)
    for (int b = a; b < 3; b++)
      for (int point = 0; point < (fine ? 8 : 2); point++) {
        const int sign = point % 2 ? -1 : 1, steps = sign * (point / 2 + 1);
        double strain[3][3] = {{0}}, energy = 0;
        strain[a][b] += steps * step / 2, strain[b][a] += steps * step / 2;
        fs_sphere_charges(&images->distant, (const double(*)[3])strain, images->at_top, images->on_sphere);
        for (int32_t i = 0; i < fs_sphere_count(images->slots.tiling.degree); i++)
          energy += 0.5 * potential[i] * images->on_sphere[i];
        derivative->entry[fs_hessian_entry(a, b)] += sign * weights[fine][point / 2] * energy / step;
      }
}

static farsum_status find_stress(fs_engine *engine, double tolerance, fs_stress *stress) {
  fs_images *images = engine->images;
  const bool alone = images && engine->particles_alone;
  fs_stress_job job;
  fs_tally found = fs_no_tally();
  fs_begin_phase(engine, FARSUM_REPORT_STORE_SECONDS);
  FS_TRY(start_job(engine, &job));
  if (!alone) FS_TRY(total_energy(engine, &job, &found));
  const double magnitudes = found.sum[FS_ENERGY_MAGNITUDES];
  for (int k = 0; k < 3; k++)
    job.centre[k] = images           ? fs_to_frame(&engine->frame, fs_centre_of_images(images).along[k], k)
                    : magnitudes > 0 ? found.sum[k] / magnitudes
                                     : engine->frame.corner[k];
  if (images) job.first_on_sphere = images->slots.first_on_sphere;
  if (images && !alone) job.background = images->background;
  /* The sphere's positions have been placed, so their room is free. */
  if (alone) job.on_sphere = engine->spread ? images->spare_on_sphere : images->slots.sphere;
  FS_TRY(total_stress(engine, &job, &found));

  double largest = 0;
  for (int i = 0; i < 6; i++)
    stress->derivative.entry[i] = found.sum[i], largest = fmax(largest, fabs(found.sum[i]));
  stress->error = RANDOM_MARGIN * sqrt(found.sum[FS_STRESS_SQUARES]) + COHERENT_SHARE * largest;
  stress->energy_scale = 0.5 * magnitudes;
  if (!alone) return FARSUM_OK;
  const int32_t on_sphere = fs_sphere_count(images->slots.tiling.degree);
  FS_TRY(engine->spread
             ? fs_sum_over(engine->context->ranks, images->spare_on_sphere, on_sphere)
             : fs_copy(engine, images->spare_on_sphere, job.on_sphere, on_sphere * sizeof(double)));
  add_sphere(images, images->spare_on_sphere, tolerance, &stress->derivative);
  return FARSUM_OK;
}

fs_virial_sums fs_plan_virial(const fs_engine *engine, const fs_request *request) {
  const bool twice = request->virial && engine->images;
  fs_virial_sums sums = {.sum = {{.request = *request}, {.request = *request, .done = !twice}},
                         .turn = twice ? FS_PARTICLES_ALONE : FS_WITH_IMAGES,
                         .tolerance = request->tolerance};
  sums.sum[FS_PARTICLES_ALONE].request.samples = 0;
  return sums;
}

/* Finds whether a sum was good enough, and else how fine it must be. */
static void judge_stress(fs_stress_sum *sum, double allowed) {
  const double tolerance = sum->request.tolerance, error = tolerance * sum->stress.error;
  sum->done =
      sum->exact || !fs_adapts(&sum->request) || !(error > allowed) || tolerance == FARSUM_MIN_TOLERANCE;
  if (!sum->done) sum->request.tolerance = fmax(0.5 * tolerance * allowed / error, FARSUM_MIN_TOLERANCE);
}

farsum_status fs_review_virial(fs_engine *engine, const fs_outcome *outcome, fs_virial_sums *sums,
                               bool *again) {
  fs_stress_sum *latest = &sums->sum[sums->turn], *whole = &sums->sum[FS_WITH_IMAGES],
                *alone = &sums->sum[FS_PARTICLES_ALONE];
  if (engine->boxes) {
    sums->by_strain = engine->boxes->by_strain;
    return FARSUM_OK;
  }
  FS_TRY(find_stress(engine, fs_nominal_tolerance(&latest->request), &latest->stress));
  latest->exact = outcome->direct;
  sums->turn = FS_WITH_IMAGES, *again = true;
  if (latest == alone) return FARSUM_OK;

  const double allowed = sums->tolerance * whole->stress.energy_scale;
  judge_stress(whole, allowed);
  if (!alone->done) judge_stress(alone, allowed);
  if (!alone->done) sums->turn = FS_PARTICLES_ALONE;
  *again = !whole->done || !alone->done;
  const double rounding = ROUNDING_OF_STRESS * (whole->stress.error + alone->stress.error);
  if (!*again && fs_adapts(&whole->request) && rounding > allowed)
    return fs_fail(
        &engine->context->error, FARSUM_ERROR_ACCURACY,
        "virial: the forces' moments cancel too far for doubles; a tolerance of %.1g is the finest",
        2 * rounding / whole->stress.energy_scale);
  for (int i = 0; i < 6; i++)
    sums->by_strain.entry[i] = whole->stress.derivative.entry[i] + alone->stress.derivative.entry[i];
  return FARSUM_OK;
}
