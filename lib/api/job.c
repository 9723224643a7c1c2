#include "api/job.h"

#include <string.h>

#include "api/multipoles.h"
#include "api/points.h"
#include "api/short_range.h"
#include "api/units.h"
#include "sum/columns.h"

static const char *const input_name[FS_INPUTS] = {"charges", "dipoles"};

const char *fs_output_name(int derivative) {
  static const char *const names[FS_DERIVATIVES] = {"potential", "gradient", "hessian"};
  return names[derivative];
}

const int *fs_hessian_part(int part) {
  static const int entries[FS_HESSIAN_PARTS][3] = {{0, 1, 2}, {3, 4, 5}, {0, 3, 4}, {3, 1, 5}, {4, 5, 2}};
  return entries[part];
}

static farsum_status check_reach(farsum_plan *plan, const char *name, const fs_vectors *array,
                                 int64_t vectors) {
  const fs_view last = fs_vector_at(array, vectors - 1);
  FS_TRY(fs_check_reach(&plan->engine, name, &array->first));
  return vectors > 1 ? fs_check_reach(&plan->engine, name, &last) : FARSUM_OK;
}

static farsum_status describe_input(farsum_plan *plan, const char *name, const farsum_input *input,
                                    bool needed, int components, const fs_checked_job *checked,
                                    fs_vectors parts[]) {
  FS_TRY(fs_view_vectors(&plan->context.error, name, input, input || needed ? plan->sources : 0, components,
                         checked->vectors, parts));
  for (int part = 0; 3 * part < components; part++)
    FS_TRY(check_reach(plan, name, &parts[part], checked->vectors));
  return FARSUM_OK;
}

static farsum_status describe_inputs(farsum_plan *plan, const farsum_job *job, fs_checked_job *checked) {
  FS_TRY(describe_input(plan, "charges", job->charges, !job->dipoles && !job->quadrupoles, 1, checked,
                        &checked->input[FS_CHARGES]));
  FS_TRY(describe_input(plan, "dipoles", job->dipoles, false, 3, checked, &checked->input[FS_DIPOLES]));
  FS_TRY(describe_input(plan, "quadrupoles", job->quadrupoles, false, 6, checked, checked->quadrupoles));
  return describe_input(plan, "induced_guess", job->induced_guess, false, 3, checked,
                        &checked->induced_guess);
}

static farsum_status describe_output(farsum_plan *plan, const char *name, const farsum_output *given,
                                     int components, const fs_checked_job *checked, fs_vectors parts[]) {
  fs_error *error = &plan->context.error;
  FS_TRY(fs_view_output(error, name, given, checked->rows, components, checked->vectors, parts));
  for (int part = 0; 3 * part < components; part++)
    FS_TRY(check_reach(plan, name, &parts[part], checked->vectors));
  if (!parts->first.single || plan->request.order >= 0 || plan->request.tolerance >= FS_FINEST_FOR_FLOAT)
    return FARSUM_OK;
  return fs_fail(error, FARSUM_ERROR_TOLERANCE,
                 "%s: a float array cannot hold a tolerance of %g; 1e-6 is its finest", name,
                 plan->request.tolerance);
}

static farsum_status describe_outputs(farsum_plan *plan, const farsum_job *job, fs_checked_job *checked) {
  FS_TRY(describe_output(plan, "potential", job->potential, 1, checked, &checked->output[FS_POTENTIAL]));
  FS_TRY(describe_output(plan, "gradient", job->gradient, 3, checked, &checked->output[FS_GRADIENT]));
  FS_TRY(describe_output(plan, "hessian", job->hessian, 6, checked, &checked->hessian[0]));
  FS_TRY(describe_output(plan, "hessian_matrix", job->hessian_matrix, 9, checked, &checked->hessian[2]));
  FS_TRY(describe_output(plan, "force", job->force, 3, checked, &checked->force));
  FS_TRY(describe_output(plan, "third", job->third, FS_THIRDS, checked, checked->third));
  FS_TRY(describe_output(plan, "torque", job->torque, 3, checked, &checked->torque));
  FS_TRY(
      describe_output(plan, "induced_dipoles", job->induced_dipoles, 3, checked, &checked->induced_dipoles));
  FS_TRY(describe_output(plan, "born_radii", job->born_radii, 1, checked, &checked->born_radii));
  checked->energies = job->energies, checked->virials = job->virials,
  checked->energy_terms = job->energy_terms;
  return FARSUM_OK;
}

/* Every rank sums what any of them wants. */
static farsum_status join_wishes(farsum_plan *plan, const farsum_job *job, fs_checked_job *checked) {
  enum { DIPOLES, HESSIAN, SUBSET, POTENTIAL, FORCE, ENERGIES, VIRIALS, OF_MULTIPOLES };
  enum { FIELD = OF_MULTIPOLES, SECOND, THIRD, TORQUE, INDUCED, RADII, QUADRUPOLES, GUESS, WISHES };
  bool any[WISHES] = {[DIPOLES] = fs_is_present(&checked->input[FS_DIPOLES]),
                      [HESSIAN] = job->hessian || job->hessian_matrix || (job->force && job->dipoles),
                      [SUBSET] = job->active != NULL,
                      [POTENTIAL] = fs_is_present(&checked->output[FS_POTENTIAL]),
                      [FORCE] = fs_is_present(&checked->force),
                      [ENERGIES] = job->energies || job->energy_terms,
                      [VIRIALS] = job->virials != NULL,
                      [FIELD] = job->potential || job->gradient,
                      [SECOND] = job->hessian || job->hessian_matrix,
                      [THIRD] = job->third != NULL,
                      [TORQUE] = job->torque != NULL,
                      [INDUCED] = job->induced_dipoles != NULL,
                      [RADII] = job->born_radii != NULL,
                      [QUADRUPOLES] = job->quadrupoles != NULL,
                      [GUESS] = job->induced_guess != NULL};
  FS_TRY(fs_require_alike(plan->context.ranks, "vectors", (double[]){(double)checked->vectors}, 1));
  FS_TRY(fs_any_over(plan->context.ranks, any, WISHES));
  checked->form.dipoles = any[DIPOLES];
  checked->form.hessian = any[HESSIAN] || (any[VIRIALS] && any[DIPOLES]);
  checked->wants_force = any[FORCE], checked->subset = any[SUBSET], checked->wants_potential = any[POTENTIAL];
  checked->wants_energies = any[ENERGIES], checked->wants_virials = any[VIRIALS];
  checked->wants_field = any[FIELD] || any[SECOND], checked->wants_hessian = any[SECOND];
  checked->wants_third = any[THIRD], checked->wants_torque = any[TORQUE];
  checked->wants_induced = any[INDUCED], checked->wants_radii = any[RADII];
  checked->has_quadrupoles = any[QUADRUPOLES], checked->has_guess = any[GUESS];
  checked->wants_potential_alone = any[POTENTIAL] && !fs_is_present(&checked->output[FS_GRADIENT]) &&
                                   !job->force && !any[HESSIAN] && !any[VIRIALS] &&
                                   !(any[ENERGIES] && any[DIPOLES]);
  if (!(job->energies || job->energy_terms || job->virials) || !(checked->subset || plan->separate_targets))
    return FARSUM_OK;
  return fs_fail(&plan->context.error, FARSUM_ERROR_OPTION,
                 "%s: they need results at all the sources, so no %s", job->virials ? "virials" : "energies",
                 checked->subset ? "active subset" : "separate targets");
}

static farsum_status check_active(farsum_plan *plan, const farsum_job *job, fs_checked_job *checked) {
  fs_error *error = &plan->context.error;
  const fs_engine *engine = &plan->engine;
  int64_t first_bad = FS_NO_INDEX;
  checked->rows = job->active ? job->n_active : plan->targets;
  FS_TRY(fs_check_count(error, "n_active", job->n_active));
  FS_TRY(fs_view_indices(error, "active", job->active, job->n_active, &checked->active));
  FS_TRY(fs_check_reach(engine, "active", &checked->active));
  if (job->n_active) FS_TRY(fs_inspect_indices(engine, &checked->active, plan->targets, &first_bad));
  if (first_bad == FS_NO_INDEX) return FARSUM_OK;
  return fs_fail(error, FARSUM_ERROR_VALUE, "active: the value at index %lld is not from 0 to %lld",
                 (long long)first_bad, (long long)plan->targets - 1);
}

farsum_status fs_refuse_value(farsum_plan *plan, const char *name, int64_t index, int64_t vector,
                              int64_t vectors) {
  fs_error *error = &plan->context.error;
  if (vectors == 1)
    return fs_fail(error, FARSUM_ERROR_NOT_FINITE, "%s: the value at index %lld is not finite", name,
                   (long long)index);
  return fs_fail(error, FARSUM_ERROR_NOT_FINITE, "%s: the value at index %lld of vector %lld is not finite",
                 name, (long long)index, (long long)vector);
}

static farsum_status check_range(farsum_plan *plan, const fs_checked_job *checked, int64_t vector,
                                 int input) {
  fs_value_range *range = &checked->facts[vector].range[input];
  if (range->first_bad != FS_NO_INDEX)
    return fs_refuse_value(plan, input_name[input], range->first_bad, vector, checked->vectors);
  if (input == FS_CHARGES) plan->latest_charges = *range;
  return fs_bounds_over(plan->context.ranks, &range->least, &range->most, 1);
}

/* A time step need not wait for the range of its charges, which is mostly that of the step before. After new
 * points there are no results that a refusal would have to keep. */
static bool may_guess_charges(const farsum_plan *plan, const fs_checked_job *checked) {
  const fs_view *charges = &checked->input[FS_CHARGES].first;
  return charges->on_device && charges->count && checked->vectors == 1 && !checked->form.dipoles &&
         checked->part != FARSUM_PART_FAST && !checked->multipolar && !plan->has_outcome &&
         fs_tree_suits(plan) && !plan->engine.images && !plan->engine.spread && !plan->engine.systems &&
         fs_way_suits(plan, fs_ways_for(&plan->engine, &plan->lattice, &plan->request, checked->form,
                                        checked->wants_virials)) &&
         fs_magnitude(plan->latest_charges) > 0;
}

farsum_status fs_confirm_charges(farsum_plan *plan, const fs_checked_job *checked, bool *wrong) {
  fs_value_range *range = &checked->facts->range[FS_CHARGES];
  if (!plan->engine.guesses_charges) return FARSUM_OK;
  const fs_value_range guess = *range;
  plan->engine.guesses_charges = false;
  *range = fs_read_range(&plan->engine, FS_MAIL_CHARGES);
  FS_TRY(check_range(plan, checked, 0, FS_CHARGES));
  *wrong = ilogb(fs_magnitude(*range)) != ilogb(fs_magnitude(guess)) ||
           fs_has_both_signs(*range) != fs_has_both_signs(guess);
  return FARSUM_OK;
}

static farsum_status inspect_inputs(farsum_plan *plan, fs_checked_job *checked) {
  fs_engine *engine = &plan->engine;
  FS_TRY(fs_reserve(&plan->context.host, &plan->facts, (size_t)checked->vectors * sizeof *checked->facts));
  checked->facts = memset(plan->facts.data, 0, (size_t)checked->vectors * sizeof *checked->facts);
  engine->guesses_charges = may_guess_charges(plan, checked);
  if (engine->guesses_charges) {
    checked->facts->range[FS_CHARGES] = plan->latest_charges,
    checked->facts->range[FS_DIPOLES] = fs_no_values();
    return FARSUM_OK; /* the port's load sends it */
  }
  for (int64_t vector = 0; vector < checked->vectors; vector++)
    for (int k = 0; k < FS_INPUTS; k++) {
      const fs_view values = fs_vector_at(&checked->input[k], vector);
      FS_TRY(fs_inspect(engine, &values, &checked->facts[vector].range[k]));
      FS_TRY(check_range(plan, checked, vector, k));
    }
  return FARSUM_OK;
}

farsum_status fs_check_strengths(farsum_plan *plan, const fs_checked_job *checked, int64_t vector) {
  fs_vector_facts *facts = &checked->facts[vector];
  fs_strengths strengths;
  FS_TRY(fs_scale_vector(plan, checked, vector, &strengths));
  if (!plan->engine.images || facts->totalled) return FARSUM_OK;
  FS_TRY(fs_total_strengths(plan->engine.images, &plan->engine, &strengths));
  facts->scale = strengths.charge_scale / strengths.unit, facts->net = strengths.net,
  facts->summed = strengths.summed, facts->totalled = true;
  return FARSUM_OK;
}

static farsum_status describe(farsum_plan *plan, const farsum_job *job, fs_checked_job *checked) {
  fs_error *error = &plan->context.error;
  for (size_t i = 0; i < sizeof job->reserved / sizeof *job->reserved; i++)
    if (job->reserved[i]) return fs_fail(error, FARSUM_ERROR_OPTION, "job: the reserved fields must be zero");
  FS_TRY(fs_check_count(error, "vectors", job->vectors));
  *checked = (fs_checked_job){.vectors = FS_MAX(job->vectors, 1), .form.vectors = 1};
  FS_TRY(describe_inputs(plan, job, checked));
  FS_TRY(check_active(plan, job, checked));
  FS_TRY(describe_outputs(plan, job, checked));
  return join_wishes(plan, job, checked);
}

farsum_status fs_check_inner_job(farsum_plan *plan, const farsum_job *job, fs_checked_job *checked) {
  FS_TRY(describe(plan, job, checked));
  return inspect_inputs(plan, checked);
}

farsum_status fs_check_job(farsum_plan *plan, const farsum_job *job, fs_checked_job *checked) {
  FS_TRY(describe(plan, job, checked));
  FS_TRY(fs_check_multipoles(plan, job, checked));
  FS_TRY(fs_check_short_range(plan, job, checked));
  FS_TRY(inspect_inputs(plan, checked));
  for (int64_t vector = 0; vector < checked->vectors; vector++)
    FS_TRY(fs_check_strengths(plan, checked, vector));
  return FARSUM_OK;
}
