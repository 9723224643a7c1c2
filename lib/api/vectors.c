#include "api/vectors.h"

#include "api/build.h"
#include "api/outputs.h"
#include "api/points.h"
#include "api/units.h"
#include "api/virial.h"
#include "control/tree_choice.h"
#include "mpi/spread.h"
#include "periodic/policy.h"
#include "quadrupoles/feature.h"
#include "sum/port.h"

/* A softening length, in widths of the tree, whose terms are still well within a float's range. */
#define LONGEST_IN_FLOAT 1e3

/* A tree's levels, from which the gradient in its smallest cells may be past a float's range. */
enum { DEEPEST_IN_FLOAT = 48 };

/* Where a spare degree costs less than a second upward pass. A block step's targets are mostly those at a
 * centre, where the forces cancel. */
enum { SPARE_IF_UNEVEN = 2, SPARE_IN_SUBSET = 6 };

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

/* Another halo cannot be made around points that have strayed from their owners' domains. */
static farsum_status suit_halo(farsum_plan *plan, const fs_request *request) {
  const bool had_outcome = plan->has_outcome;
  if (!plan->engine.spread || !plan->engine.refits || fs_halo_suits(&plan->engine, request)) return FARSUM_OK;
  FS_TRY(fs_renew_tree(plan));
  plan->has_outcome = had_outcome;
  return FARSUM_OK;
}

/* Loads vectors that share their near field. With `particles_alone`, the images are targets and not sources.
 */
static farsum_status start(farsum_plan *plan, const fs_checked_job *job, const fs_request *request,
                           int64_t first, bool particles_alone) {
  fs_engine *engine = &plan->engine;
  FS_TRY(suit_halo(plan, request));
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

/* Softening may take such leaves out of the near field, and so sees to this itself. */
static bool has_clump_past_float(const fs_engine *engine, const fs_request *request) {
  return request->order < 0 && !request->smooth_law &&
         engine->whole.shape.largest_leaf > fs_largest_leaf_in_float(request, engine->backend);
}

/* The features and the virial allow for float's rounding only in a charge's potential and gradient, and a
 * fixed order for none. */
static bool has_form_past_float(const fs_engine *engine, const fs_request *request) {
  return (request->form.dipoles || request->form.hessian) &&
         (engine->feature[0] || request->virial || request->order >= 0);
}

static void fit_to_tree(const fs_engine *engine, bool subset, fs_request *request) {
  request->spare = subset                                                          ? SPARE_IN_SUBSET
                   : fs_is_on_device(engine) && fs_is_uneven(&engine->whole.shape) ? SPARE_IF_UNEVEN
                                                                                   : 1;
  request->smooth_law = engine->longest_softening > 0;
  request->needs_double =
      engine->longest_softening > LONGEST_IN_FLOAT || has_clump_past_float(engine, request) ||
      has_form_past_float(engine, request) ||
      (request->order < 0 && engine->whole.shape.levels * fs_steepness(request->form) > DEEPEST_IN_FLOAT);
}

static fs_request request_for(const farsum_plan *plan, const fs_checked_job *job, int64_t vector, int count) {
  const fs_engine *engine = &plan->engine;
  const fs_vector_facts *facts = &job->facts[vector];
  const double largest = fs_magnitude(facts->range[FS_CHARGES]);
  fs_request request = plan->request;
  request.form = job->form;
  request.form.vectors = count;
  /* The features weigh their errors against the gradient too. Choices for a frozen plan can be completed only
   * for the vectors that the back end still holds. */
  request.form.potential_alone = job->wants_potential_alone && !engine->feature[0] && request.order < 0 &&
                                 !engine->whole.direct && (request.frozen || count == job->vectors);
  request.virial = job->wants_virials;
  request.intermediate = job->intermediate && !request.samples;
  request.kept_order = plan->kept_order;
  request.all_zero =
      largest == 0 && fs_magnitude(facts->range[FS_DIPOLES]) == 0 && (!job->higher || engine->images);
  request.mixed_signs = job->form.dipoles || fs_has_both_signs(facts->range[FS_CHARGES]);
  request.only_dipoles = job->form.dipoles && largest == 0;
  request.wants_potential = job->wants_potential || job->wants_energies;
  request.ignores_potential = request.only_dipoles && !job->wants_potential;
  request.only_mean_potential = engine->images && fs_adapts(&request) && !job->wants_potential;
  fit_to_tree(engine, job->subset, &request);
  if (engine->images && largest > 0)
    request.net_charge = fabs(facts->net) / facts->scale / largest / cbrt((double)engine->whole.particles);
  return request;
}

/* The images of the largest charge cancel at its own place, where a typical neighbour then sets the scale. */
static double caution_for_own_images(const farsum_plan *plan, const fs_vector_facts *facts) {
  const double largest = fs_magnitude(facts->range[FS_CHARGES]),
               others = facts->summed / facts->scale - largest;
  if (plan->separate_targets || !(others > 1e-15 * largest)) return 1;
  return fmax(cbrt((double)plan->engine.whole.particles) * largest / others / FS_DOMINANCE, 1);
}

/* The background then cancels far more than the rest adds, at any target that lies on such a charge. */
static bool has_few_heavy_charges(const farsum_plan *plan, const fs_vector_facts *facts) {
  return facts->summed / facts->scale <
         cbrt((double)plan->engine.whole.particles) * fs_magnitude(facts->range[FS_CHARGES]);
}

/* The driver's client for one vector. */
typedef struct {
  fs_client client;
  farsum_plan *plan;
  const fs_checked_job *job;
  int64_t vector;
  int vectors;     /* that share their near field, and are loaded already if they are several */
  double caution;  /* as in fs_request */
  bool needs_tree; /* as the boxes have given it up */
  bool posed;      /* with the present images and charges */
  fs_virial_sums virial;
  bool had_outcome;
  fs_outcome earlier; /* of the vectors before */
  int passes, recomputed;
} vector_sum;

static farsum_status choose_way(const vector_sum *sum) {
  farsum_plan *plan = sum->plan;
  fs_engine *engine = &plan->engine;
  const fs_ways ways =
      sum->needs_tree || (plan->request.frozen && plan->needed_tree)
          ? FS_BY_TREE
          : fs_ways_for(engine, &plan->lattice, &plan->request, sum->job->form, sum->job->wants_virials);
  return fs_suit_boxes(plan, sum->job->higher ? FS_MAX(ways, FS_ONLY_BY_BOXES) : ways);
}

static farsum_status pose(fs_client *client, fs_request *request) {
  vector_sum *sum = (vector_sum *)client;
  farsum_plan *plan = sum->plan;
  fs_engine *engine = &plan->engine;
  fs_strengths strengths;
  if (!sum->posed) {
    FS_TRY(choose_way(sum));
    fs_carry_higher(engine, sum->job->higher);
    FS_TRY(fs_check_strengths(plan, sum->job, sum->vector));
    plan->outcome = sum->earlier, plan->has_outcome = sum->had_outcome;
    *request = request_for(plan, sum->job, sum->vector, sum->vectors);
    if (engine->images) {
      const bool repeats = request->frozen && plan->caution > 0;
      const fs_vector_facts *facts = &sum->job->facts[sum->vector];
      sum->caution = fmax(sum->caution, repeats ? plan->caution : caution_for_own_images(plan, facts));
      request->caution = sum->caution, plan->caution = fmax(plan->caution, sum->caution);
      if (!sum->passes) plan->expected = *request;
      FS_TRY(fs_suit_images(plan, request));
      fs_carry_higher(engine, sum->job->higher); /* on the new tree, if that made one */
      fit_to_tree(engine, sum->job->subset, request);
      fs_suit_tiling(request, &engine->images->slots.window.lattice, &engine->images->slots.tiling);
      request->cancels |= has_few_heavy_charges(plan, facts) && fs_adapts(request);
      if (!request->mixed_signs && !request->only_mean_potential)
        request->harder = fmax(request->harder, engine->images->clustering);
    }
    sum->virial = fs_plan_virial(engine, request);
    sum->posed = true;
  }
  plan->latest_request = *request = sum->virial.sum[sum->virial.turn].request;
  FS_TRY(fs_scale_vector(plan, sum->job, sum->vector, &strengths));
  plan->charge_scale = strengths.charge_scale, plan->charge_unit = strengths.unit;
  return sum->vectors > 1
             ? FARSUM_OK
             : start(plan, sum->job, request, sum->vector, sum->virial.turn == FS_PARTICLES_ALONE);
}

static farsum_status confirm(fs_client *client, bool *again) {
  vector_sum *sum = (vector_sum *)client;
  FS_TRY(fs_confirm_charges(sum->plan, sum->job, again));
  sum->posed &= !*again;
  return FARSUM_OK;
}

static void record(farsum_plan *plan, const fs_outcome *outcome) {
  plan->outcome = plan->has_outcome ? fs_worse_outcome(&plan->outcome, outcome) : *outcome;
  plan->has_outcome = true;
}

/* A vector is summed again while the images are too coarse for it, or its forces for its virial. */
static farsum_status review(fs_client *client, const fs_outcome *outcome, const fs_control *control,
                            bool *again) {
  vector_sum *sum = (vector_sum *)client;
  farsum_plan *plan = sum->plan;
  FS_TRY(fs_agree(plan->context.ranks, FARSUM_OK));
  record(plan, outcome);
  if (fs_adapts(&plan->request)) plan->kept_order = plan->outcome.accuracy.order;
  const bool refines = outcome->refinement > 1 && sum->virial.turn == FS_WITH_IMAGES;
  if (!refines && sum->job->wants_virials)
    FS_TRY(fs_review_virial(&plan->engine, control, &sum->virial, again));
  sum->passes += outcome->passes, sum->recomputed += outcome->recomputed;
  plan->outcome.passes = FS_MAX(plan->outcome.passes, sum->passes);
  plan->outcome.recomputed = FS_MAX(plan->outcome.recomputed, sum->recomputed);
  if (*again) return FARSUM_OK;
  sum->needs_tree |= refines, plan->needed_tree |= refines && plan->engine.boxes;
  if (refines && plan->engine.images) sum->caution = fmax(sum->caution, 1) * 2 * outcome->refinement;
  sum->posed = !refines, *again = refines;
  return FARSUM_OK;
}

/* The driver's client for the strengths that the back end holds. */
typedef struct {
  fs_client client;
  fs_request request;
} repetition;

static farsum_status pose_again(fs_client *client, fs_request *request) {
  *request = ((repetition *)client)->request;
  return FARSUM_OK;
}

static farsum_status stand(fs_client *client, bool *again) {
  (void)client, *again = false;
  return FARSUM_OK;
}

static farsum_status accept(fs_client *client, const fs_outcome *outcome, const fs_control *control,
                            bool *again) {
  (void)outcome, (void)control;
  return stand(client, again);
}

farsum_status fs_complete_gradients(farsum_plan *plan) {
  fs_engine *engine = &plan->engine;
  repetition sum = {{pose_again, stand, accept}, plan->latest_request};
  const int vectors = sum.request.form.vectors;
  if (!plan->has_results || !sum.request.form.potential_alone) return FARSUM_OK;
  sum.request.form.potential_alone = false, sum.request.form.vectors = 1;
  if (vectors > 1) sum.request.all_zero = false, sum.request.mixed_signs = true;
  fit_to_tree(engine, engine->subset, &sum.request);
  plan->has_results = false;
  for (int vector = 0; vector < vectors; vector++) {
    fs_select_vector(engine, vector);
    FS_TRY(fs_solve(engine, &sum.client, &(fs_outcome){0}));
  }
  plan->latest_request = sum.request, plan->has_results = true;
  return FARSUM_OK;
}

farsum_status fs_run_vectors(farsum_plan *plan, const fs_checked_job *job, int64_t first, int count) {
  fs_engine *engine = &plan->engine;
  const bool chooses_anew = first == 0 && fs_adapts(&plan->request);
  if (chooses_anew) fs_forget_choices(engine->choices), plan->needed_tree = false, plan->caution = 0;
  if (chooses_anew && engine->boxes) fs_forget_box_choice(engine->boxes);
  if (count > 1) {
    const fs_request shared = request_for(plan, job, first, count);
    FS_TRY(start(plan, job, &shared, first, false));
  }
  for (int i = 0; i < count; i++) {
    vector_sum sum = {{pose, confirm, review}, plan, job, first + i, count, .had_outcome = plan->has_outcome,
                      .earlier = plan->outcome};
    fs_outcome outcome = {0};
    if (count > 1) fs_select_vector(engine, i);
    const farsum_status status = fs_solve(engine, &sum.client, &outcome);
    const farsum_status agreed = status == FARSUM_OK ? status : fs_agree(plan->context.ranks, status);
    if (agreed == FARSUM_ERROR_ACCURACY) record(plan, &outcome);
    FS_TRY(agreed);
    FS_TRY(fs_store_vector(plan, job, first + i, outcome.sizes.largest, &sum.virial.by_strain));
  }
  return FARSUM_OK;
}
