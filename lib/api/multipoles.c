#include "api/multipoles.h"

#include <float.h>

#include "api/outputs.h"
#include "api/short_range.h"
#include "api/units.h"
#include "api/vectors.h"
#include "molecules/polar/polar.h"
#include "quadrupoles/feature.h"
#include "sum/port.h"

/* The first of its arguments or terms, on any rank, that makes it such a job; or null. */
static const char *multipolar_name(const fs_polar_terms *terms, const fs_checked_job *job) {
  return terms->has_polarizables      ? "polarizabilities"
         : terms->has_solvent         ? "radii"
         : terms->cavity.tension != 0 ? "cavity"
         : terms->has_frames          ? "frames"
         : job->has_quadrupoles       ? "quadrupoles"
         : job->wants_third           ? "third"
         : job->wants_torque          ? "torque"
         : job->wants_induced         ? "induced_dipoles"
         : job->has_guess             ? "induced_guess"
         : job->wants_radii           ? "born_radii"
                                      : NULL;
}

static bool wants_totals(const fs_checked_job *job) {
  return job->wants_energies || job->wants_force || job->wants_torque;
}

static bool wants_all_atoms(const fs_checked_job *job) {
  return wants_totals(job) || job->wants_induced || job->wants_radii;
}

static farsum_status check_company(farsum_plan *plan, const farsum_job *given, const fs_checked_job *job,
                                   const char *name) {
  const fs_polar_terms *terms = &plan->molecules.polar;
  const bool has_higher = job->has_quadrupoles || (job->wants_third && job->form.dipoles);
  const char *other =
      plan->engine.systems ? "a batch"
      : given->virials     ? "virials"
      : given->part        ? "a fast or a slow part"
      : wants_all_atoms(job) && (job->subset || plan->separate_targets)
          ? "an active subset or separate targets, except for the potential and its derivatives"
      : plan->engine.longest_softening > 0 && (has_higher || terms->has_polarizables || terms->has_solvent)
          ? "softening"
      : has_higher && plan->lattice.periodic == 1 ? "a wire"
                                                  : NULL;
  return other ? fs_fail(&plan->context.error, FARSUM_ERROR_OPTION, "%s: not together with %s", name, other)
               : FARSUM_OK;
}

static farsum_status check_finite(farsum_plan *plan, const char *name, const fs_vectors *array,
                                  int64_t vectors) {
  for (int64_t vector = 0; vector < vectors; vector++) {
    const fs_view values = fs_vector_at(array, vector);
    fs_value_range range;
    FS_TRY(fs_inspect(&plan->engine, &values, &range));
    if (range.first_bad != FS_NO_INDEX) return fs_refuse_value(plan, name, range.first_bad, vector, vectors);
  }
  return FARSUM_OK;
}

farsum_status fs_check_multipoles(farsum_plan *plan, const farsum_job *given, fs_checked_job *job) {
  fs_error *error = &plan->context.error;
  const fs_polar_terms *terms = &plan->molecules.polar;
  const char *name = multipolar_name(terms, job);
  job->multipolar = name;
  if (!name) return FARSUM_OK;
  FS_TRY(check_company(plan, given, job, name));
  FS_TRY(fs_check_polar_terms(terms, error, plan->sources, &plan->lattice));
  /* An atom's force has terms that other ranks find. */
  if (wants_totals(job)) FS_TRY(fs_require_alike(plan->context.ranks, "prefactor", &plan->prefactor, 1));
  const bool has_atoms = plan->engine.whole.particles;
  if ((given->induced_dipoles || given->induced_guess) && has_atoms && !terms->has_polarizables)
    return fs_fail(error, FARSUM_ERROR_OPTION, "%s: the plan has no polarizabilities",
                   given->induced_guess ? "induced_guess" : "induced_dipoles");
  if (given->born_radii && has_atoms && !terms->has_solvent)
    return fs_fail(error, FARSUM_ERROR_OPTION, "born_radii: the plan has no solvent");
  for (int part = 0; part < 2; part++)
    FS_TRY(check_finite(plan, "quadrupoles", &job->quadrupoles[part], job->vectors));
  return check_finite(plan, "induced_guess", &job->induced_guess, job->vectors);
}

typedef struct {
  fs_polar_sum sum;
  farsum_plan *plan;
  const farsum_job *given;
  bool has_outputs; /* the sums that the caller gets are done */
} polar_job;

static farsum_status run_inner(farsum_plan *plan, const farsum_job *inner, fs_higher *higher,
                               bool intermediate) {
  fs_checked_job checked;
  FS_TRY(fs_check_inner_job(plan, inner, &checked));
  checked.higher = higher, checked.intermediate = intermediate;
  return fs_run_vectors(plan, &checked, 0, 1);
}

/* An ordinary job on the same plan, which is no vector of the caller's. */
static farsum_status sum_field(const fs_polar_sum *sum, const fs_field_order *order) {
  const polar_job *outer = (const polar_job *)sum;
  farsum_plan *plan = outer->plan;
  const farsum_memory memory = fs_is_on_device(&plan->engine) ? FARSUM_DEVICE : FARSUM_HOST;
  const farsum_input charges = {.data = order->charge, .memory = memory},
                     dipoles = {.data = order->dipole, .memory = memory};
  fs_field *field = order->field;
  const farsum_output potential = {.data = &field->potential, .memory = memory, .stride = sizeof *field},
                      gradient = {.data = field->gradient, .memory = memory, .stride = sizeof *field},
                      hessian = {.data = &field->hessian, .memory = memory, .stride = sizeof *field};
  const int64_t written = plan->fallback.vectors_written;
  plan->prefactor = 1;
  const farsum_status status = run_inner(plan,
                                         &(farsum_job){.charges = order->charge ? &charges : NULL,
                                                       .dipoles = &dipoles,
                                                       .active = outer->given->active,
                                                       .n_active = outer->given->n_active,
                                                       .potential = order->potential ? &potential : NULL,
                                                       .gradient = &gradient,
                                                       .hessian = order->hessian ? &hessian : NULL},
                                         order->higher, outer->has_outputs);
  fs_carry_higher(&plan->engine, NULL);
  plan->prefactor = sum->prefactor, plan->fallback.vectors_begun = plan->fallback.vectors_written = written;
  return status;
}

/* Up to three columns of the results, and where they go. */
typedef struct {
  const char *name;
  fs_view to, from;
  double factor;
} delivery;

enum { MOST_DELIVERIES = FS_OUTPUTS + FS_HESSIAN_PARTS + FS_THIRD_PARTS + 4 };

typedef struct {
  const fs_engine *engine;
  int64_t vector;
  int count;
  delivery of[MOST_DELIVERIES];
} deliveries;

/* `column` counts the doubles in rows of `stride` bytes. */
static void deliver(deliveries *all, const char *name, const fs_vectors *output, const void *rows,
                    size_t stride, const int column[3], double factor) {
  if (!fs_is_present(output)) return;
  delivery *next = &all->of[all->count++];
  *next = (delivery){name, fs_vector_at(output, all->vector), .factor = factor};
  next->from = (fs_view){.stride = (int64_t)stride,
                         .count = next->to.count,
                         .components = next->to.components,
                         .on_device = fs_is_on_device(all->engine)};
  for (int k = 0; k < 3 && k < next->to.components; k++)
    next->from.component[k] = (char *)rows + column[k] * sizeof(double);
}

static void list_deliveries(const fs_polar_sum *sum, const fs_checked_job *job, deliveries *all) {
  static const int first_three[3] = {0, 1, 2};
  const fs_field *field = sum->field[FS_OUTPUT_FIELD];
  const double factor = sum->prefactor;
  deliver(all, "potential", &job->output[FS_POTENTIAL], &field->potential, sizeof *field, first_three,
          factor);
  deliver(all, "gradient", &job->output[FS_GRADIENT], field->gradient, sizeof *field, first_three, factor);
  for (int i = 0; i < FS_HESSIAN_PARTS; i++)
    deliver(all, "hessian", &job->hessian[i], &field->hessian, sizeof *field, fs_hessian_part(i), factor);
  for (int i = 0; i < FS_THIRD_PARTS; i++)
    deliver(all, "third", &job->third[i], sum->third[0], sizeof(fs_third),
            (int[]){3 * i, 3 * i + 1, 3 * i + 2}, factor);
  deliver(all, "force", &job->force, sum->totals.force, sizeof(fs_vector), first_three, 1);
  deliver(all, "torque", &job->torque, sum->totals.torque, sizeof(fs_vector), first_three, 1);
  deliver(all, "induced_dipoles", &job->induced_dipoles, sum->totals.physical, sizeof(fs_vector), first_three,
          1);
  deliver(all, "born_radii", &job->born_radii, sum->model.born_radius, sizeof(double), first_three, 1);
}

static farsum_status check_delivery(const fs_engine *engine, const delivery *each) {
  fs_value_range range;
  FS_TRY(fs_inspect(engine, &each->from, &range));
  if (range.first_bad == FS_NO_INDEX &&
      fabs(each->factor) * fs_magnitude(range) <= (each->to.single ? FLT_MAX : DBL_MAX))
    return FARSUM_OK;
  return fs_fail(&engine->context->error, FARSUM_ERROR_RANGE,
                 "%s: the results are too large for a %s; change the units", each->name,
                 each->to.single ? "float" : "double");
}

static farsum_status store_delivery(const fs_engine *engine, const delivery *each, fs_staging staging) {
  staging.columns = each->from, staging.factor = each->factor;
  FS_TRY(FS_RUN_STEP(engine, fs_stage_row, &staging, each->to.count));
  fs_storing storing = {
      .factor = {1, 1},
      .arrays = {.rows = {(int32_t)each->to.count, staging.row, NULL}, .results = staging.result}};
  storing.output[each->to.components > 1 ? FS_GRADIENT : FS_POTENTIAL] = each->to;
  return engine->backend->store(engine->work, &storing);
}

static bool writes_to_host(const deliveries *all) {
  bool any = false;
  for (int i = 0; i < all->count; i++) any |= !all->of[i].to.on_device;
  return any;
}

static farsum_status store(farsum_plan *plan, const fs_checked_job *job, int64_t vector,
                           const fs_polar_sum *sum) {
  fs_engine *engine = &plan->engine;
  deliveries all = {engine, vector, .count = 0};
  fs_totals totals = {0};
  double energy = 0;
  for (int term = 0; term < FARSUM_TERMS; term++) energy += totals.energy[term] = sum->energy[term];
  if (!isfinite(energy))
    return fs_fail(&plan->context.error, FARSUM_ERROR_RANGE,
                   "energy: too large for a double; change the units");
  list_deliveries(sum, job, &all);
  fs_begin_phase(engine, FARSUM_REPORT_STORE_SECONDS);
  for (int i = 0; i < all.count; i++) FS_TRY(check_delivery(engine, &all.of[i]));
  FS_TRY(fs_prepare_stores_at_home(engine, job->rows, writes_to_host(&all)));
  fs_store_totals(plan, job, vector, &totals);
  for (int i = 0; i < all.count; i++) FS_TRY(store_delivery(engine, &all.of[i], sum->staging));
  plan->fallback.vectors_written = vector + 1;
  return FARSUM_OK;
}

static farsum_status sum_at_all_atoms(farsum_plan *plan, const fs_checked_job *job, int64_t vector,
                                      fs_polar_sum *sum) {
  fs_force_job forces = {0};
  fs_totals totals = {0};
  FS_TRY(fs_find_neighbours(sum));
  if (!wants_totals(job) && !job->wants_induced) return FARSUM_OK;
  FS_TRY(fs_induce_dipoles(sum, fs_vector_at(&job->induced_guess, vector)));
  plan->molecules.iterations = FS_MAX(plan->molecules.iterations, sum->iterations);
  if (!wants_totals(job)) return FARSUM_OK;
  FS_TRY(fs_add_short_range(plan, job, &forces, &totals));
  sum->energy[FARSUM_TERM_LENNARD_JONES] = totals.energy[FARSUM_TERM_LENNARD_JONES];
  sum->totals.lennard_jones = forces.lennard_jones, sum->totals.member = forces.member;
  FS_TRY(fs_total_polar_sum(sum, job->wants_force));
  plan->molecules.measured_error = fmax(plan->molecules.measured_error, sum->measured_error);
  return FARSUM_OK;
}

static farsum_status run_vector(farsum_plan *plan, const farsum_job *given, const fs_checked_job *job,
                                int64_t vector) {
  polar_job outer = {
      {.engine = &plan->engine,
       .terms = &plan->molecules.polar,
       .room = &fs_room_for(plan, &plan->engine)->molecules.polar,
       .sum_field = sum_field,
       .tolerance = fs_nominal_tolerance(&plan->request),
       .prefactor = plan->prefactor,
       .rows = job->rows,
       .samples = plan->request.samples,
       .exclusions_version = plan->engine.spread ? plan->spread.directory.version : plan->exclusions.version,
       .move = plan->refit && job->vectors == 1 ? plan->moves : 0},
      plan,
      given,
      false};
  fs_polar_sum *sum = &outer.sum;
  const bool in_tree_order =
      plan->separate_targets && !plan->has_copy && !plan->engine.images && !plan->engine.spread;
  fs_atoms atoms;
  FS_TRY(fs_find_atoms(plan, 1, &atoms));
  FS_TRY(fs_begin_polar_sum(
      sum, &plan->lattice,
      (fs_atom_reading){.atoms = atoms,
                        .atom_at = in_tree_order ? plan->engine.work->arrays.tree.source_index : NULL,
                        .charges = fs_vector_at(&job->input[FS_CHARGES], vector),
                        .dipoles = fs_vector_at(&job->input[FS_DIPOLES], vector),
                        .quadrupoles = {fs_vector_at(&job->quadrupoles[0], vector),
                                        fs_vector_at(&job->quadrupoles[1], vector)}}));
  if (job->wants_field)
    FS_TRY(fs_sum_moments_field(sum, NULL, job->wants_hessian, sum->field[FS_OUTPUT_FIELD]));
  if (job->wants_third) FS_TRY(fs_sum_thirds(sum, NULL, sum->third[0]));
  outer.has_outputs = true;
  if (wants_all_atoms(job) && plan->engine.whole.particles) FS_TRY(sum_at_all_atoms(plan, job, vector, sum));
  return store(plan, job, vector, sum);
}

farsum_status fs_run_multipoles(farsum_plan *plan, const farsum_job *given, const fs_checked_job *job,
                                int64_t first) {
  for (int64_t vector = first; vector < job->vectors; vector++) FS_TRY(run_vector(plan, given, job, vector));
  FS_TRY(fs_agree(plan->context.ranks, FARSUM_OK));
  if (!plan->has_outcome)
    plan->outcome = (fs_outcome){.estimated_error = NAN, .measured_error = {NAN, NAN, NAN}};
  plan->has_outcome = true;
  return FARSUM_OK;
}
