/* The calls that sum. */
#include "api/multipoles.h"
#include "api/outputs.h"
#include "api/points.h"
#include "api/short_range.h"
#include "api/systems.h"
#include "api/units.h"
#include "api/vectors.h"

/* Sources and targets of all vectors that a back end holds at once, unless one vector has more. */
#define MOST_HELD ((int64_t)1 << 29)

static int64_t batch_count(const farsum_plan *plan, const fs_checked_job *job, int64_t vectors) {
  const fs_engine *engine = &plan->engine;
  const bool shares = !engine->whole.direct && !plan->has_copy && !job->form.dipoles && !job->form.hessian &&
                      !job->wants_virials && engine->longest_softening == 0 && !fs_sifts_terms(&engine->kin);
  const int64_t affordable = MOST_HELD / (engine->whole.most_held + 1);
  return fs_ceil_div(vectors, shares ? FS_MAX(FS_MIN(affordable, FS_MOST_VECTORS), 1) : 1);
}

static farsum_status run_fast_part(farsum_plan *plan, const fs_checked_job *job, int64_t first) {
  plan->outcome = (fs_outcome){.estimated_error = NAN, .measured_error = {NAN, NAN, NAN}};
  plan->has_outcome = true;
  for (int64_t vector = first; vector < job->vectors; vector++) FS_TRY(fs_store_fast_part(plan, job, vector));
  return fs_agree(plan->context.ranks, FARSUM_OK);
}

/* Goes on after the vectors that a GPU wrote before it failed. `job` is then checked already, and those
 * vectors' outputs may have replaced their inputs. */
static farsum_status run(farsum_plan *plan, const farsum_job *given, fs_checked_job *job) {
  const int64_t written = plan->fallback.vectors_written;
  fs_begin_phase(&plan->engine, FS_NEW_SUM);
  fs_begin_phase(&plan->engine, FARSUM_REPORT_LOAD_SECONDS);
  if (!written) FS_TRY(fs_check_job(plan, given, job));
  plan->molecules.measured_error = NAN, plan->molecules.iterations = 0,
  plan->molecules.multipolar = job->multipolar;
  if (plan->engine.systems) return fs_run_systems(plan, job, written);
  /* A frozen plan may be asked for gradients, with the choices of the charges that it was frozen on. */
  if (plan->request.frozen && !plan->latest_request.frozen && fs_tree_suits(plan))
    FS_TRY(fs_complete_gradients(plan));
  /* Or for potentials, on which no choices were made. */
  if (plan->request.frozen && plan->latest_request.only_mean_potential)
    fs_forget_choices(plan->engine.choices), plan->caution = 0;
  /* The fast part takes only the positions from a tree, so any will do. */
  if (job->part != FARSUM_PART_FAST || plan->lacks_tree) FS_TRY(fs_suit_tree(plan));
  plan->has_outcome = written > 0, plan->has_results = false;
  plan->has_pairs &= !job->subset && !plan->engine.subset && !plan->lattice.periodic && !plan->engine.spread;
  plan->engine.subset = job->subset;
  FS_TRY(fs_start_lennard_jones(plan, job));
  if (job->multipolar) return fs_run_multipoles(plan, given, job, written);
  if (job->part == FARSUM_PART_FAST) return run_fast_part(plan, job, written);
  const int64_t left = job->vectors - written, batches = batch_count(plan, job, left);
  for (int64_t batch = 0; batch < batches; batch++) {
    const int64_t first = left * batch / batches, end = left * (batch + 1) / batches;
    FS_TRY(fs_run_vectors(plan, job, written + first, (int)(end - first)));
  }
  FS_TRY(fs_agree(plan->context.ranks, FARSUM_OK));
  plan->has_results = true;
  return FARSUM_OK;
}

static farsum_status enter_and_run(const char *function, farsum_plan *plan, fs_call *call,
                                   const farsum_job *job, fs_checked_job *checked) {
  if (!job) return fs_fail(&plan->context.error, FARSUM_ERROR_NULL, "job: null pointer");
  if (!plan->has_points)
    return fs_fail(&plan->context.error, FARSUM_ERROR_SEQUENCE,
                   "%s: the plan has no points; call farsum_set_points first", function);
  FS_TRY(fs_enter_backend(call, &plan->engine));
  fs_watch_sum(&plan->context.progress, &call->callers_mode);
  const farsum_status status = run(plan, job, checked);
  fs_watch_sum(&plan->context.progress, NULL);
  fs_begin_phase(&plan->engine, FS_NO_PHASE);
  return status;
}

static farsum_status attempt(const char *function, farsum_plan *plan, const farsum_job *job,
                             fs_checked_job *checked) {
  fs_call call;
  fs_begin_joint_call(plan, &call, "farsum_run", FS_FOR_SUM);
  return fs_end_call(&call, enter_and_run(function, plan, &call, job, checked));
}

static farsum_status run_as(const char *function, farsum_plan *plan, const farsum_job *job) {
  if (!plan) return FARSUM_ERROR_NULL;
  fs_fallback *fallback = &plan->fallback;
  fs_checked_job checked = {0};
  fallback->vectors_begun = fallback->vectors_written = 0;
  if (fallback->stage != FS_FALLBACK_DUE) {
    FS_TRY(fs_choose_again(plan, job));
    const farsum_status status = attempt(function, plan, job, &checked);
    fs_consider_fallback(fallback, &plan->context, job, status);
    if (fallback->stage != FS_FALLBACK_DUE) return status;
  }
  FS_TRY(fs_move_points_to_cpu(plan));
  return attempt(function, plan, job, &checked);
}

farsum_status farsum_run(farsum_plan *plan, const farsum_job *job) { return run_as("farsum_run", plan, job); }

farsum_status farsum_evaluate(farsum_plan *plan, const farsum_input *charges, const farsum_output *potential,
                              const farsum_output *gradient) {
  return run_as("farsum_evaluate", plan,
                &(farsum_job){.charges = charges, .potential = potential, .gradient = gradient});
}

static farsum_status find_energy(farsum_plan *plan, fs_call *call, double *energy) {
  double found = 0;
  if (!energy) return fs_fail(&plan->context.error, FARSUM_ERROR_NULL, "energy: null pointer");
  if (plan->has_outcome && plan->molecules.multipolar)
    return fs_fail(&plan->context.error, FARSUM_ERROR_SEQUENCE,
                   "farsum_energy: the latest job took several sums; ask it for `energies`");
  if (!plan->has_results || plan->separate_targets || plan->engine.subset)
    return fs_fail(&plan->context.error, FARSUM_ERROR_SEQUENCE,
                   "farsum_energy: call farsum_evaluate first, with no separate targets or active subset");
  if (plan->engine.systems) return fs_convert_energy(plan, "energy", plan->batch.energy, energy);
  FS_TRY(fs_enter_backend(call, &plan->engine));
  const farsum_status completed = plan->latest_request.form.dipoles ? fs_complete_gradients(plan) : FARSUM_OK;
  fs_begin_phase(&plan->engine, FS_NO_PHASE);
  FS_TRY(completed);
  FS_TRY(fs_agree(plan->context.ranks, fs_sum_energy(plan, &found)));
  *energy = found;
  return FARSUM_OK;
}

farsum_status farsum_energy(farsum_plan *plan, double *energy) {
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  fs_begin_joint_call(plan, &call, "farsum_energy", FS_FOR_OTHERS);
  return fs_end_call(&call, find_energy(plan, &call, energy));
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
