#include "api/virial.h"

#include "boxes/boxes.h"
#include "control/leverage.h"
#include "mpi/spread.h"
#include "periodic/images.h"
#include "periodic/steps.h"
#include "sum/feature.h"

/* Of the tolerance, the error that may follow the forces. */
#define COHERENT_SHARE 0.3
/* The same for what is left out of Plummer's tail, whose virial is three times its energy. */
#define TAIL_SHARE (3 * FS_PART_SHARE)

/* In a cell, the margin on errors that are independent from particle to particle, and their least relative
 * size. */
#define RANDOM_MARGIN 2.0
#define ROUNDING_IN_CELL 1e-16

/* In open space, the standard deviations by which an entry may err, and what doubles leave of a force that
 * makes most of it. */
#define DEVIATIONS 5.0
#define ROUNDING_IN_OPEN (4 * DBL_EPSILON)

static farsum_status start_job(fs_engine *engine, fs_stress_job *job) {
  *job = (fs_stress_job){0};
  job->pairs = fs_pairs_of(engine);
  const fs_slots *slots = engine->images ? &engine->images->slots : NULL;
  job->charge = slots ? slots->charge : job->pairs.arrays.charge;
  for (int k = 0; k < 3; k++) job->dipole[k] = slots ? slots->dipole[k] : job->pairs.arrays.dipole[k];
  return engine->spread && slots ? fs_describe_home(engine, job) : FARSUM_OK;
}

static int64_t bodies_of(const fs_engine *engine) {
  return engine->images ? engine->particles : engine->sources;
}

static farsum_status total_energy(const fs_engine *engine, const fs_stress_job *job, fs_tally *found) {
  FS_TRY(FS_RUN_TALLY(engine, fs_total_energy, job, bodies_of(engine), found));
  return fs_tally_over(engine->context->ranks, found);
}

static farsum_status total_stress(const fs_engine *engine, const fs_stress_job *job, fs_tally *found) {
  const bool alone = engine->images && engine->particles_alone;
  FS_TRY(FS_RUN_TALLY(engine, fs_total_stress, job, alone ? engine->images->slots.count : bodies_of(engine),
                      found));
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

static double largest_of(const double three[3]) { return fmax(fmax(three[0], three[1]), three[2]); }

/* In open space the energy does not change with a shift or a turn, and without softening it falls as the
 * inverse of a dilation. So those derivatives show the forces' errors, whatever their origin. Each kind's
 * mean square is scaled to the variance of a diagonal entry. */
static double variance_shown(const fs_tally *motions, double energy, double squared_arm, bool softened) {
  const double *shift = &motions->sum[FS_BY_SHIFT], *turn = &motions->sum[FS_BY_TURN];
  const double dilation = softened ? 0 : motions->sum[FS_BY_DILATION] + energy;
  return largest_of(
      (double[]){fs_dot(shift, shift) * squared_arm / 3, fs_dot(turn, turn) / 6, fs_square(dilation) / 3});
}

/* Adds the errors that do not follow the forces: the larger of those expected and those shown, since the
 * former are only a mean and symmetry may hide the latter. `squares` are those of the forces' moments. */
static farsum_status add_open_error(fs_engine *engine, const fs_control *control, const fs_stress_job *job,
                                    double energy, double squares, fs_stress *stress) {
  fs_tally variances, motions;
  FS_TRY(fs_control_lever(control, engine, job->centre, &variances));
  FS_TRY(FS_RUN_TALLY(engine, fs_total_motions, job, bodies_of(engine), &motions));
  FS_TRY(fs_tally_over(engine->context->ranks, &motions));
  const double *model = &variances.sum[FS_BY_MODEL], most = largest_of(model);
  const double along_axis = most > 0 ? squares * most / (model[0] + model[1] + model[2]) : squares;
  const double in_double = (most + control->budget.allowed * fs_square(control->tolerance) * along_axis) / 3;
  const double of_floats =
      (largest_of(&variances.sum[FS_BY_CLOSE_PAIRS]) + fs_square(FS_FLOAT_ROUNDING) * along_axis) / 3;
  const double expected = sqrt(in_double + (control->single_near ? of_floats : 0));
  const double squared_arm = most > 0 ? most / model[FS_OF_TOTAL_FORCE] : 0;
  const double shown = sqrt(variance_shown(&motions, energy, squared_arm, engine->longest_softening > 0));
  const double deviation = fmax(expected, shown - stress->rounding);
  stress->error += DEVIATIONS * deviation;
  stress->error_in_double += DEVIATIONS * (control->single_near ? sqrt(in_double) : deviation);
  return FARSUM_OK;
}

static farsum_status find_stress(fs_engine *engine, const fs_control *control, double tolerance,
                                 fs_stress *stress) {
  fs_images *images = engine->images;
  const bool alone = images && engine->particles_alone;
  fs_stress_job job;
  fs_tally found = fs_no_tally();
  fs_begin_phase(engine, FARSUM_REPORT_STORE_SECONDS);
  FS_TRY(start_job(engine, &job));
  if (!alone) FS_TRY(total_energy(engine, &job, &found));
  const double magnitudes = found.sum[FS_ENERGY_MAGNITUDES], energy = 0.5 * found.sum[FS_TWICE_ENERGY];
  for (int k = 0; k < 3; k++)
    job.centre[k] = images           ? fs_to_frame(&engine->frame, fs_centre_of_images(images).along[k], k)
                    : magnitudes > 0 ? found.sum[k] / magnitudes
                                     : engine->frame.corner[k];
  if (images) job.first_on_sphere = images->slots.first_on_sphere;
  if (images && !alone) job.background = images->background;
  /* The sphere's positions have been placed, so their room is free. */
  if (alone) job.on_sphere = images->slots.sphere;
  FS_TRY(total_stress(engine, &job, &found));

  if (images && !alone && fs_has_mean_of_clouds(engine)) {
    const fs_lattice cell = fs_lattice_in_tree(images, engine);
    for (int k = 0; k < 3; k++) found.sum[k] -= fs_energy_of_mean(images->clouds, fs_lattice_volume(&cell));
  }

  double largest = 0;
  for (int i = 0; i < 6; i++)
    stress->derivative.entry[i] = found.sum[i], largest = fmax(largest, fabs(found.sum[i]));
  const bool has_tail =
      engine->longest_softening > 0 && engine->work->arrays.softening.kernel == FARSUM_PLUMMER;
  const double squares = found.sum[FS_STRESS_SQUARES], random = sqrt(squares);
  const double coherent = (COHERENT_SHARE + (has_tail ? TAIL_SHARE : 0)) * largest;
  const double leverage = images ? RANDOM_MARGIN * random + coherent : coherent;
  stress->error = stress->error_in_double = control ? tolerance * leverage : 0;
  stress->rounding = images ? ROUNDING_IN_CELL * leverage : ROUNDING_IN_OPEN * random;
  stress->energy_scale = 0.5 * magnitudes;
  if (control && !images) FS_TRY(add_open_error(engine, control, &job, energy, squares, stress));
  if (!alone) return FARSUM_OK;
  const int32_t on_sphere = fs_sphere_count(images->slots.tiling.degree);
  FS_TRY(fs_copy(engine, images->spare_on_sphere, job.on_sphere, on_sphere * sizeof(double)));
  FS_TRY(fs_sum_over(engine->context->ranks, images->spare_on_sphere, on_sphere));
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

/* Finds whether a sum was good enough, and else how it must be made. */
static void judge_stress(fs_stress_sum *sum, double allowed, double finest) {
  const fs_stress *stress = &sum->stress;
  fs_request *request = &sum->request;
  sum->done = !(stress->error > allowed) || request->tolerance == finest;
  if (sum->done) return;
  request->wants_potential = false; /* which need be no finer than it was */
  request->needs_double |= stress->error_in_double < stress->error;
  request->tolerance = fmax(request->tolerance * fmin(0.5 * allowed / stress->error_in_double, 1), finest);
}

farsum_status fs_review_virial(fs_engine *engine, const fs_control *control, fs_virial_sums *sums,
                               bool *again) {
  fs_stress_sum *latest = &sums->sum[sums->turn], *whole = &sums->sum[FS_WITH_IMAGES],
                *alone = &sums->sum[FS_PARTICLES_ALONE];
  if (engine->boxes) {
    sums->by_strain = engine->boxes->by_strain;
    return FARSUM_OK;
  }
  FS_TRY(find_stress(engine, control, fs_nominal_tolerance(&latest->request), &latest->stress));
  sums->turn = FS_WITH_IMAGES, *again = true;
  if (latest == alone) return FARSUM_OK;

  const double allowed = sums->tolerance * whole->stress.energy_scale;
  /* A cell's images go no finer, but its `error` is far above the true one. */
  const double finest = engine->images ? FARSUM_MIN_TOLERANCE : FS_ROUNDING_FLOOR;
  judge_stress(whole, allowed, finest);
  if (!alone->done) judge_stress(alone, allowed, finest);
  if (!alone->done) sums->turn = FS_PARTICLES_ALONE;
  *again = !whole->done || !alone->done;
  const double unavoidable = fmax(whole->stress.rounding + alone->stress.rounding,
                                  *again || engine->images ? 0 : whole->stress.error);
  if (fs_adapts(&whole->request) && unavoidable > allowed)
    return fs_fail(
        &engine->context->error, FARSUM_ERROR_ACCURACY,
        "virial: the forces' moments cancel too far for doubles; a tolerance of %.1g is the finest",
        2 * unavoidable / whole->stress.energy_scale);
  for (int i = 0; i < 6; i++)
    sums->by_strain.entry[i] = whole->stress.derivative.entry[i] + alone->stress.derivative.entry[i];
  return FARSUM_OK;
}
