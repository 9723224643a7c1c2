#include "api/batch.h"

#include "api/build.h"
#include "api/outputs.h"
#include "api/units.h"
#include "api/virial.h"
#include "periodic/policy.h"
#include "sum/port.h"

/* A softening length, in widths of the tree, whose terms are still well within a float's range. */
#define LONGEST_IN_FLOAT 1e3

/* A tree's levels, from which the gradient in its smallest cells may be past a float's range. */
enum { DEEPEST_IN_FLOAT = 48 };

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
    return engine->port->load(engine, &given.charges, given.charge_scale, &given.dipoles, given.dipole_scale);
  fs_begin_phase(engine, FARSUM_REPORT_IMAGE_SECONDS);
  FS_TRY(engine->particles_alone ? fs_charge_particles(engine->images, engine, &given, true)
                                 : charge_images(plan, &given));
  fs_begin_phase(engine, FARSUM_REPORT_LOAD_SECONDS);
  FS_TRY(fs_load_images(engine->images, engine));
  /* As targets, the images need their charges all the same. */
  return engine->particles_alone ? charge_images(plan, &given) : FARSUM_OK;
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
  const farsum_status solved =
      fs_agree(plan->context.ranks, fs_solve(&plan->engine, request, kind, plan->kept_order, outcome));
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
  engine->particles_alone = particles_alone;
  fs_begin_phase(engine, FARSUM_REPORT_LOAD_SECONDS);
  FS_TRY(
      fs_begin_sum(engine, request, &job->active, particles_alone ? engine->images->slots.count : job->rows));
  for (int i = 0; i < request->form.vectors; i++) {
    fs_select_vector(engine, i);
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
  while ((!whole.done || !alone.done) && outcome->refinement <= 1) {
    if (!alone.done) FS_TRY(sum_stress(plan, job, vector, true, &alone, &of_alone));
    FS_TRY(sum_stress(plan, job, vector, false, &whole, outcome));
    const double allowed = request->tolerance * whole.stress.energy_scale;
    judge_stress(&whole, allowed, outcome->direct);
    if (!alone.done) judge_stress(&alone, allowed, of_alone.direct);
  }
  const double rounding = ROUNDING_OF_STRESS * (whole.stress.error + alone.stress.error);
  if (fs_adapts(request) && outcome->refinement <= 1 &&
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
  return request->order < 0 &&
         engine->whole.shape.largest_leaf > fs_largest_leaf_in_float(request, engine->backend);
}

static void fit_to_tree(const fs_engine *engine, const fs_checked_job *job, fs_request *request) {
  request->uneven =
      job->subset || (engine->backend->kind == FARSUM_BACKEND_CUDA && fs_is_uneven(&engine->whole.shape));
  request->softened = engine->longest_softening > 0;
  request->needs_double = engine->longest_softening > LONGEST_IN_FLOAT ||
                          has_clump_past_float(engine, request) ||
                          (request->order < 0 && engine->whole.shape.levels > DEEPEST_IN_FLOAT);
}

static fs_request request_for(const farsum_plan *plan, const fs_checked_job *job, int64_t first, int count) {
  const fs_engine *engine = &plan->engine;
  const fs_vector_facts *facts = &job->facts[first];
  const double largest = fs_magnitude(facts->range[FS_CHARGES]);
  fs_request request = plan->request;
  request.form = job->form;
  request.form.vectors = count;
  request.virial = job->wants_virials;
  request.only_dipoles = job->form.dipoles && largest == 0;
  request.ignores_potential = request.only_dipoles && !job->wants_potential;
  fit_to_tree(engine, job, &request);
  if (engine->images && largest > 0)
    request.net_charge = fabs(facts->net) / facts->scale / largest / cbrt((double)engine->whole.particles);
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
      fs_suit_tiling(&request, &engine->images->slots.window.lattice, &engine->images->slots.tiling);
    if (!job->wants_virials) FS_TRY(start(plan, job, &request, vector, false));
    FS_TRY(job->wants_virials ? sum_with_virial(plan, job, &request, vector, &outcome, &by_strain)
                              : solve(plan, job, &request, vector, &outcome));
    passes += outcome.passes, recomputed += outcome.recomputed;
    plan->outcome.passes = FS_MAX(plan->outcome.passes, passes);
    plan->outcome.recomputed = FS_MAX(plan->outcome.recomputed, recomputed);
    if (outcome.refinement <= 1) break;
    request.image_caution = fmax(request.image_caution, 1) * 2 * outcome.refinement;
  }
  return fs_store_vector(plan, job, vector, outcome.sizes.largest, &by_strain);
}

farsum_status fs_run_batch(farsum_plan *plan, const fs_checked_job *job, int64_t first, int count) {
  fs_engine *engine = &plan->engine;
  if (first == 0 && fs_adapts(&plan->request)) fs_forget_choices(engine->choices);
  if (engine->images || job->wants_virials) return run_alone(plan, job, first);
  const fs_request request = request_for(plan, job, first, count);
  FS_TRY(start(plan, job, &request, first, false));
  for (int i = 0; i < count; i++) {
    fs_outcome outcome;
    fs_select_vector(engine, i);
    FS_TRY(solve(plan, job, &request, first + i, &outcome));
    FS_TRY(fs_store_vector(plan, job, first + i, outcome.sizes.largest, NULL));
  }
  return FARSUM_OK;
}
