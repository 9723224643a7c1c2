/* Charges in and results out, in the caller's units. */
#include "api/build.h"
#include "api/units.h"
#include "schedule/virial.h"

/* Sources and targets of all vectors that a back end holds at once, unless one vector has more. */
#define MOST_HELD ((int64_t)1 << 29)

/* A softening length, in widths of the tree, whose terms are still well within a float's range. */
#define LONGEST_IN_FLOAT 1e3

/* The CPU adds pairs that are close for their leaf's size one at a time, and each addition in float errs by
 * this. A clump at the corner of eight leaves has only such pairs. */
#define ERROR_OF_ADDITION 2.3e-8

/* Times a stress's `error`: what rounding the forces leaves of it, at any tolerance. */
#define ROUNDING_OF_STRESS 1e-16

/* Of the tolerance: a net charge below this share of the largest one needs no background. */
#define NEGLIGIBLE_CHARGE 1e-4

static farsum_status charge_images(farsum_plan *plan, const fs_strengths *strengths) {
  const double negligible = fs_adapts(&plan->request) ? NEGLIGIBLE_CHARGE * plan->request.tolerance : 0;
  return fs_charge_images(plan->engine.images, &plan->engine, strengths, negligible);
}

static farsum_status load(farsum_plan *plan, const fs_checked_job *job, int64_t vector) {
  fs_engine *engine = &plan->engine;
  fs_strengths given;
  FS_TRY(fs_scale_vector(plan, job, vector, &given));
  if (!engine->images)
    return engine->backend->load(engine->state, &given.charges, given.charge_scale, &given.dipoles,
                                 given.dipole_scale);
  fs_begin_phase(engine, FARSUM_REPORT_IMAGE_SECONDS);
  FS_TRY(engine->particles_alone ? fs_charge_particles(engine->images, engine, &given, true)
                                 : charge_images(plan, &given));
  fs_begin_phase(engine, FARSUM_REPORT_LOAD_SECONDS);
  FS_TRY(fs_load_images(engine->images, engine));
  /* As targets, the images need their charges all the same. */
  return engine->particles_alone ? charge_images(plan, &given) : FARSUM_OK;
}

static farsum_status sum_energy(farsum_plan *plan, double *energy) {
  double sum = 0;
  FS_TRY(fs_twice_energy(&plan->engine, &sum));
  return fs_convert_energy(plan, "energy", 0.5 * sum, energy);
}

static farsum_status store_virial(farsum_plan *plan, const fs_hessian *derivative, double virial[9]) {
  double converted[6];
  for (int i = 0; i < 6; i++) FS_TRY(fs_convert_energy(plan, "virial", -derivative->entry[i], &converted[i]));
  for (int i = 0; i < 9; i++) virial[i] = converted[fs_hessian_entry(i / 3, i % 3)];
  return FARSUM_OK;
}

/* `by_strain` is the energy's derivative, if the job wants the virial. */
static farsum_status store(farsum_plan *plan, const fs_checked_job *job, int64_t vector,
                           const double largest[FS_DERIVATIVES], const fs_hessian *by_strain) {
  static const int entries[FS_HESSIAN_PARTS][3] = {{0, 1, 2}, {3, 4, 5}, {0, 3, 4}, {3, 1, 5}, {4, 5, 2}};
  fs_engine *engine = &plan->engine;
  fs_view outputs[FS_OUTPUTS];
  double factor[FS_OUTPUTS], hessian_factor[FS_HESSIAN_PARTS];
  for (int k = 0; k < FS_OUTPUTS; k++) {
    outputs[k] = fs_vector_at(&job->output[k], vector);
    FS_TRY(fs_output_factor(plan, &outputs[k], k, largest[k], &factor[k]));
  }
  for (int part = 0; part < FS_HESSIAN_PARTS; part++)
    FS_TRY(fs_output_factor(plan, &job->hessian[part].first, FS_HESSIAN, largest[FS_HESSIAN],
                            &hessian_factor[part]));
  fs_begin_phase(engine, FARSUM_REPORT_STORE_SECONDS);
  plan->result_prefactor = plan->prefactor;
  if (job->energies) FS_TRY(sum_energy(plan, &job->energies[vector]));
  if (job->virials) FS_TRY(store_virial(plan, by_strain, job->virials + 9 * vector));
  FS_TRY(engine->backend->store(engine->state, outputs, factor));
  for (int part = 0; part < FS_HESSIAN_PARTS; part++) {
    const fs_view three = fs_vector_at(&job->hessian[part], vector);
    if (three.component[0])
      FS_TRY(engine->backend->store_hessian(engine->state, &three, entries[part], hessian_factor[part]));
  }
  return FARSUM_OK;
}

static farsum_status solve(farsum_plan *plan, const fs_checked_job *job, const fs_request *request,
                           int64_t vector, fs_outcome *outcome) {
  const fs_value_range *range = job->facts[vector].range;
  const fs_source_kind kind = {
      .all_zero = fs_magnitude(range[FS_CHARGES]) == 0 && fs_magnitude(range[FS_DIPOLES]) == 0,
      .mixed_signs = job->form.dipoles || (range[FS_CHARGES].least < 0 && range[FS_CHARGES].most > 0)};
  fs_strengths strengths;
  FS_TRY(fs_scale_vector(plan, job, vector, &strengths));
  plan->charge_scale = strengths.charge_scale, plan->charge_unit = strengths.unit;
  const farsum_status solved = fs_solve(&plan->engine, request, kind, plan->kept_order, outcome);
  if (solved != FARSUM_OK && solved != FARSUM_ERROR_ACCURACY) return solved;
  plan->outcome = plan->has_outcome ? fs_worse_outcome(&plan->outcome, outcome) : *outcome;
  plan->has_outcome = true;
  if (solved == FARSUM_OK && fs_adapts(request)) plan->kept_order = plan->outcome.accuracy.order;
  return solved;
}

/* Loads vectors that share their near field. With `particles_alone`, the images are targets and not sources.
 */
static farsum_status start(farsum_plan *plan, const fs_checked_job *job, const fs_request *request,
                           int64_t first, bool particles_alone) {
  fs_engine *engine = &plan->engine;
  const fs_view particles = {.count = plan->targets};
  const bool has_ghosts = engine->images && !plan->separate_targets && !particles_alone;
  engine->particles_alone = particles_alone;
  engine->rows = particles_alone ? engine->targets : job->rows;
  fs_begin_phase(engine, FARSUM_REPORT_LOAD_SECONDS);
  FS_TRY(engine->backend->begin(engine->state, request->form,
                                job->subset  ? &job->active
                                : has_ghosts ? &particles
                                             : NULL));
  for (int i = 0; i < request->form.vectors; i++) {
    engine->backend->select(engine->state, i);
    FS_TRY(load(plan, job, first + i));
  }
  return fs_share_near_field(engine, request);
}

/* One of the sums that a virial needs. */
typedef struct {
  fs_request request;
  fs_stress stress;
  bool done;
} stress_sum;

static farsum_status sum_stress(farsum_plan *plan, const fs_checked_job *job, int64_t vector,
                                bool particles_alone, stress_sum *sum, fs_outcome *outcome) {
  FS_TRY(start(plan, job, &sum->request, vector, particles_alone));
  FS_TRY(solve(plan, job, &sum->request, vector, outcome));
  return fs_find_stress(&plan->engine, fs_nominal_tolerance(&plan->request), &sum->stress);
}

/* Finds whether a sum was good enough, and else how fine it must be. */
static void judge_stress(stress_sum *sum, double allowed, bool exact) {
  const double tolerance = sum->request.tolerance, error = tolerance * sum->stress.error;
  sum->done = exact || !fs_adapts(&sum->request) || !(error > allowed) || tolerance == FARSUM_MIN_TOLERANCE;
  if (!sum->done) sum->request.tolerance = fmax(0.5 * tolerance * allowed / error, FARSUM_MIN_TOLERANCE);
}

/* The sum at the particles comes last, so that its results stay. */
static farsum_status sum_with_virial(farsum_plan *plan, const fs_checked_job *job, const fs_request *request,
                                     int64_t vector, fs_outcome *outcome, fs_hessian *by_strain) {
  stress_sum whole = {.request = *request}, alone = {.request = *request, .done = !plan->engine.images};
  fs_outcome of_alone = *outcome = (fs_outcome){0};
  alone.request.samples = 0;
  while ((!whole.done || !alone.done) && outcome->image_excess <= 1) {
    if (!alone.done) FS_TRY(sum_stress(plan, job, vector, true, &alone, &of_alone));
    FS_TRY(sum_stress(plan, job, vector, false, &whole, outcome));
    const double allowed = request->tolerance * whole.stress.energy_scale;
    judge_stress(&whole, allowed, outcome->direct);
    if (!alone.done) judge_stress(&alone, allowed, of_alone.direct);
  }
  const double rounding = ROUNDING_OF_STRESS * (whole.stress.error + alone.stress.error);
  if (fs_adapts(request) && outcome->image_excess <= 1 &&
      rounding > request->tolerance * whole.stress.energy_scale)
    return fs_fail(
        &plan->context.error, FARSUM_ERROR_ACCURACY,
        "virial: the forces' moments cancel too far for doubles; a tolerance of %.1g is the finest",
        2 * rounding / whole.stress.energy_scale);
  for (int i = 0; i < 6; i++)
    by_strain->entry[i] = whole.stress.derivative.entry[i] + alone.stress.derivative.entry[i];
  return FARSUM_OK;
}

static bool has_clump_past_float(const fs_engine *engine, const fs_request *request) {
  return engine->backend->kind == FARSUM_BACKEND_CPU && request->order < 0 && !request->softened &&
         ERROR_OF_ADDITION * sqrt(8.0 * engine->shape->largest_leaf) > request->tolerance;
}

static void fit_to_tree(const fs_engine *engine, const fs_checked_job *job, fs_request *request) {
  request->uneven = job->subset || (engine->backend->kind == FARSUM_BACKEND_CUDA &&
                                    (fs_is_uneven(engine->shape) || request->excludes));
  request->softened = engine->longest_softening > 0;
  request->needs_double =
      engine->longest_softening > LONGEST_IN_FLOAT || has_clump_past_float(engine, request);
}

/* `weight` is as fs_weight_of_ghosts returns it. */
static bool background_cancels(const farsum_plan *plan, const fs_vector_facts *facts,
                               const fs_request *request, double weight) {
  return plan->engine.images && fs_adapts(request) &&
         fs_background_cancels(request, weight * facts->net / facts->scale,
                               fs_magnitude(facts->range[FS_CHARGES]), plan->sources);
}

static fs_request request_for(const farsum_plan *plan, const fs_checked_job *job, int64_t first, int count) {
  const fs_engine *engine = &plan->engine;
  const fs_vector_facts *facts = &job->facts[first];
  const double largest = fs_magnitude(facts->range[FS_CHARGES]);
  fs_request request = plan->request;
  request.form = job->form;
  request.form.vectors = count;
  request.virial = job->virials != NULL;
  request.ignores_potential = job->form.dipoles && largest == 0 && !fs_is_present(&job->output[FS_POTENTIAL]);
  fit_to_tree(engine, job, &request);
  request.cancels = background_cancels(plan, facts, &request, 1);
  return request;
}

/* One vector, in a cell or with its virial. It is summed again while the images are too coarse for it. */
static farsum_status run_alone(farsum_plan *plan, const fs_checked_job *job, int64_t vector) {
  fs_engine *engine = &plan->engine;
  fs_request request = request_for(plan, job, vector, 1);
  fs_outcome outcome = {0};
  fs_hessian by_strain = {{0}};
  const fs_outcome before = plan->outcome;
  const bool any_before = plan->has_outcome;
  for (int passes = 0, recomputed = 0;;) {
    plan->outcome = before, plan->has_outcome = any_before;
    if (engine->images) FS_TRY(fs_suit_images(plan, &request));
    fit_to_tree(engine, job, &request);
    if (engine->images)
      request.cancels |= background_cancels(plan, &job->facts[vector], &request,
                                            fs_weight_of_ghosts(&engine->images->slots.tiling));
    if (!job->virials) FS_TRY(start(plan, job, &request, vector, false));
    FS_TRY(job->virials ? sum_with_virial(plan, job, &request, vector, &outcome, &by_strain)
                        : solve(plan, job, &request, vector, &outcome));
    passes += outcome.passes, recomputed += outcome.recomputed;
    plan->outcome.passes = FS_MAX(plan->outcome.passes, passes);
    plan->outcome.recomputed = FS_MAX(plan->outcome.recomputed, recomputed);
    if (outcome.image_excess <= 1) break;
    request.image_caution = fmax(request.image_caution, 1) * 2 * outcome.image_excess;
  }
  return store(plan, job, vector, outcome.sizes.largest, &by_strain);
}

static farsum_status run_batch(farsum_plan *plan, const fs_checked_job *job, int64_t first, int count) {
  fs_engine *engine = &plan->engine;
  if (engine->images || job->virials) return run_alone(plan, job, first);
  const fs_request request = request_for(plan, job, first, count);
  FS_TRY(start(plan, job, &request, first, false));
  for (int i = 0; i < count; i++) {
    fs_outcome outcome;
    engine->backend->select(engine->state, i);
    FS_TRY(solve(plan, job, &request, first + i, &outcome));
    FS_TRY(store(plan, job, first + i, outcome.sizes.largest, NULL));
  }
  return FARSUM_OK;
}

static int64_t batch_count(const farsum_plan *plan, const fs_checked_job *job) {
  const fs_engine *engine = &plan->engine;
  const bool shares = engine->shape->levels > 1 && !job->form.dipoles && !job->form.hessian &&
                      !job->virials && engine->longest_softening == 0 && !fs_sifts_terms(&engine->kin);
  const int64_t affordable = MOST_HELD / (engine->sources + engine->targets + 1);
  return fs_ceil_div(job->vectors, shares ? FS_MAX(FS_MIN(affordable, FS_MOST_VECTORS), 1) : 1);
}

static farsum_status run(farsum_plan *plan, const farsum_job *given) {
  fs_checked_job job;
  fs_begin_phase(&plan->engine, FS_NEW_SUM);
  fs_begin_phase(&plan->engine, FARSUM_REPORT_LOAD_SECONDS);
  FS_TRY(fs_check_job(plan, given, &job));
  plan->has_outcome = plan->has_results = false;
  plan->has_pairs &= !job.subset && !plan->engine.subset && !plan->engine.images;
  plan->engine.subset = job.subset;
  const int64_t batches = batch_count(plan, &job);
  for (int64_t batch = 0; batch < batches; batch++) {
    const int64_t first = job.vectors * batch / batches, end = job.vectors * (batch + 1) / batches;
    FS_TRY(run_batch(plan, &job, first, (int)(end - first)));
  }
  plan->has_results = true;
  return FARSUM_OK;
}

static farsum_status run_as(const char *function, farsum_plan *plan, const farsum_job *job) {
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  if (!job) return fs_fail(&plan->context.error, FARSUM_ERROR_NULL, "job: null pointer");
  if (!plan->has_points)
    return fs_fail(&plan->context.error, FARSUM_ERROR_SEQUENCE,
                   "%s: the plan has no points; call farsum_set_points first", function);
  fs_begin_call(plan, &call);
  farsum_status status = fs_enter_backend(&call, plan->engine.backend, plan->engine.state);
  if (status != FARSUM_OK) return fs_end_call(&call, status);
  status = run(plan, job);
  fs_begin_phase(&plan->engine, FS_NO_PHASE);
  return fs_end_call(&call, status);
}

farsum_status farsum_run(farsum_plan *plan, const farsum_job *job) { return run_as("farsum_run", plan, job); }

farsum_status farsum_evaluate(farsum_plan *plan, const farsum_input *charges, const farsum_output *potential,
                              const farsum_output *gradient) {
  return run_as("farsum_evaluate", plan,
                &(farsum_job){.charges = charges, .potential = potential, .gradient = gradient});
}

farsum_status farsum_energy(farsum_plan *plan, double *energy) {
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  if (!energy) return fs_fail(&plan->context.error, FARSUM_ERROR_NULL, "energy: null pointer");
  if (!plan->has_results || plan->separate_targets || plan->engine.subset)
    return fs_fail(&plan->context.error, FARSUM_ERROR_SEQUENCE,
                   "farsum_energy: call farsum_evaluate first, with no separate targets or active subset");
  fs_begin_call(plan, &call);
  const farsum_status entered = fs_enter_backend(&call, plan->engine.backend, plan->engine.state);
  return fs_end_call(&call, entered == FARSUM_OK ? sum_energy(plan, energy) : entered);
}

farsum_status farsum_sum(int64_t n, const double *positions, const double *charges, double tolerance,
                         double *potential, double *gradient) {
  farsum_plan *plan = NULL;
  FS_TRY(farsum_plan_create(&plan));
  farsum_status status = farsum_set_tolerance(plan, tolerance);
  if (status == FARSUM_OK) status = farsum_set_points(plan, n, &(farsum_input){.data = positions}, 0, NULL);
  if (status == FARSUM_OK)
    status = farsum_evaluate(plan, &(farsum_input){.data = charges},
                             potential ? &(farsum_output){.data = potential} : NULL,
                             gradient ? &(farsum_output){.data = gradient} : NULL);
  farsum_plan_destroy(plan);
  return status;
}
