/* The setters of farsum_molecules.h. */
#include "api/arrays.h"
#include "api/plan.h"

static fs_ranks *begin_jointly(farsum_plan *plan, const char *name) {
  (void)fs_touch(plan);
  fs_begin_collective(plan->context.ranks, name, FS_FOR_OTHERS);
  return plan->context.ranks;
}

static farsum_status view_on_host(farsum_plan *plan, const char *name, const farsum_input *given,
                                  int64_t count, bool indices, fs_view *view) {
  fs_error *error = &plan->context.error;
  FS_TRY(fs_check_count(error, "count", count));
  FS_TRY(indices ? fs_view_indices(error, name, given, count, view)
                 : fs_view_input(error, name, given, count, 1, view));
  return view->on_device ? fs_fail(error, FARSUM_ERROR_POINTER, "%s: the array must be on the host", name)
                         : FARSUM_OK;
}

static farsum_status take_wells(farsum_plan *plan, int64_t count, const farsum_input *sigmas,
                                const farsum_input *epsilons, farsum_combination rule) {
  fs_view given[2];
  FS_TRY(view_on_host(plan, "sigmas", sigmas, count, false, &given[0]));
  FS_TRY(view_on_host(plan, "epsilons", epsilons, count, false, &given[1]));
  return fs_take_wells(&plan->molecules.terms, &plan->context.host, plan->context.ranks, given, rule);
}

farsum_status farsum_set_lennard_jones(farsum_plan *plan, int64_t count, const farsum_input *sigmas,
                                       const farsum_input *epsilons, farsum_combination rule) {
  if (!plan) return FARSUM_ERROR_NULL;
  fs_ranks *ranks = begin_jointly(plan, "farsum_set_lennard_jones");
  return fs_agree(ranks, take_wells(plan, count, sigmas, epsilons, rule));
}

farsum_status farsum_set_lennard_jones_table(farsum_plan *plan, int64_t count, const farsum_input *types,
                                             int64_t n_types, const double *a, const double *b) {
  fs_view given;
  if (!plan) return FARSUM_ERROR_NULL;
  fs_ranks *ranks = begin_jointly(plan, "farsum_set_lennard_jones_table");
  FS_TRY(fs_agree(ranks, view_on_host(plan, "types", types, count, true, &given)));
  return fs_agree(ranks, fs_take_types(&plan->molecules.terms, &plan->context.host, ranks, &given, n_types,
                                       (const double *[]){a, b}));
}

static farsum_status take_exceptions(farsum_plan *plan, int64_t count, const farsum_input *const arrays[4]) {
  fs_molecules *molecules = &plan->molecules;
  fs_ranks *ranks = plan->context.ranks;
  fs_view indices[2], given[2];
  FS_TRY(view_on_host(plan, "exceptions: first", arrays[0], count, true, &indices[0]));
  FS_TRY(view_on_host(plan, "exceptions: second", arrays[1], count, true, &indices[1]));
  FS_TRY(view_on_host(plan, "exception_sigmas", arrays[2], count, false, &given[0]));
  FS_TRY(view_on_host(plan, "exception_epsilons", arrays[3], count, false, &given[1]));
  return ranks ? fs_file_exceptions(&molecules->shared, ranks, &molecules->terms, indices, given)
               : fs_take_exceptions(&molecules->terms, &plan->context.host, indices, given);
}

farsum_status farsum_set_lennard_jones_pairs(farsum_plan *plan, int64_t count, const farsum_input *first,
                                             const farsum_input *second, const farsum_input *sigmas,
                                             const farsum_input *epsilons) {
  if (!plan) return FARSUM_ERROR_NULL;
  fs_ranks *ranks = begin_jointly(plan, "farsum_set_lennard_jones_pairs");
  return fs_agree(ranks,
                  take_exceptions(plan, count, (const farsum_input *[]){first, second, sigmas, epsilons}));
}

farsum_status farsum_set_cutoff(farsum_plan *plan, farsum_modifier modifier, double start, double cutoff) {
  if (!plan) return FARSUM_ERROR_NULL;
  fs_ranks *ranks = begin_jointly(plan, "farsum_set_cutoff");
  return fs_agree(
      ranks, fs_take_cutoff(&plan->molecules.terms, &plan->context.error, ranks, modifier, start, cutoff));
}

farsum_status farsum_set_dispersion_correction(farsum_plan *plan, int on) {
  if (!plan) return FARSUM_ERROR_NULL;
  FS_TRY(fs_require_alike(begin_jointly(plan, "farsum_set_dispersion_correction"), "dispersion_correction",
                          (double[]){on != 0}, 1));
  fs_lennard_jones_terms *terms = &plan->molecules.terms;
  terms->version += terms->corrects != (on != 0), terms->corrects = on;
  return FARSUM_OK;
}

static farsum_status check_split(fs_error *error, farsum_split kind, double distance) {
  if ((unsigned)kind > FARSUM_SPLIT_C2)
    return fs_fail(error, FARSUM_ERROR_OPTION, "split: %d is not a farsum_split", (int)kind);
  if (kind != FARSUM_SPLIT_NONE && !(distance > 0 && isnormal(distance)))
    return fs_fail(error, FARSUM_ERROR_OPTION, "split_distance: %g is not a finite length above 0", distance);
  return FARSUM_OK;
}

farsum_status farsum_set_split(farsum_plan *plan, farsum_split kind, double distance) {
  if (!plan) return FARSUM_ERROR_NULL;
  fs_ranks *ranks = begin_jointly(plan, "farsum_set_split");
  FS_TRY(fs_agree(ranks, check_split(&plan->context.error, kind, distance)));
  FS_TRY(fs_require_alike(ranks, "split", (double[]){kind, kind == FARSUM_SPLIT_NONE ? 0 : distance}, 2));
  plan->molecules.split = kind, plan->molecules.split_distance = distance;
  return FARSUM_OK;
}

static farsum_status view_if_given(farsum_plan *plan, const char *name, const farsum_input *given,
                                   int64_t count, bool indices, fs_view *view) {
  return view_on_host(plan, name, given, given ? count : 0, indices, view);
}

static farsum_status take_frames(farsum_plan *plan, int64_t count, const farsum_input *kinds,
                                 const farsum_input *const given[FS_FRAME_ATOMS]) {
  fs_view of_kinds, atoms[FS_FRAME_ATOMS];
  FS_TRY(view_on_host(plan, "frames", kinds, count, true, &of_kinds));
  for (int role = 0; role < FS_FRAME_ATOMS; role++)
    FS_TRY(view_if_given(plan, "frame_atoms", given[role], count, true, &atoms[role]));
  return fs_take_frames(&plan->molecules.polar, &plan->context.host, plan->context.ranks, &of_kinds, atoms);
}

farsum_status farsum_set_frames(farsum_plan *plan, int64_t count, const farsum_input *kinds,
                                const farsum_input *z_atoms, const farsum_input *x_atoms,
                                const farsum_input *y_atoms) {
  if (!plan) return FARSUM_ERROR_NULL;
  fs_ranks *ranks = begin_jointly(plan, "farsum_set_frames");
  return fs_agree(ranks,
                  take_frames(plan, count, kinds, (const farsum_input *[]){z_atoms, x_atoms, y_atoms}));
}

static farsum_status check_pair_scales(farsum_plan *plan, int64_t count, const farsum_input *const arrays[4],
                                       fs_checked_scales *checked) {
  fs_view indices[2], given[2];
  FS_TRY(view_on_host(plan, "exclusions: first", arrays[0], count, true, &indices[0]));
  FS_TRY(view_on_host(plan, "exclusions: second", arrays[1], count, true, &indices[1]));
  FS_TRY(view_if_given(plan, "exclusion_scales: p", arrays[2], count, false, &given[0]));
  FS_TRY(view_if_given(plan, "exclusion_scales: d", arrays[3], count, false, &given[1]));
  return fs_check_scaled_pairs(&plan->molecules.polar, &plan->context.host, plan->context.ranks, indices,
                               given, checked);
}

farsum_status farsum_set_pair_scales(farsum_plan *plan, int64_t count, const farsum_input *first,
                                     const farsum_input *second, const farsum_input *m, const farsum_input *p,
                                     const farsum_input *d) {
  fs_checked_scales checked = {0};
  if (!plan) return FARSUM_ERROR_NULL;
  fs_ranks *ranks = begin_jointly(plan, "farsum_set_pair_scales");
  FS_TRY(fs_agree(ranks,
                  check_pair_scales(plan, count, (const farsum_input *[]){first, second, p, d}, &checked)));
  FS_TRY(farsum_set_exclusions(plan, count, first, second, m));
  fs_take_scaled_pairs(&plan->molecules.polar, checked);
  return FARSUM_OK;
}

/* Three arrays of a value for each atom, of which only the first is needed. */
static farsum_status view_parameters(farsum_plan *plan, int64_t count, const char *const name[3],
                                     const farsum_input *const arrays[3], fs_view given[3]) {
  FS_TRY(view_on_host(plan, name[0], arrays[0], count, false, &given[0]));
  for (int i = 1; i < 3; i++) FS_TRY(view_if_given(plan, name[i], arrays[i], count, false, &given[i]));
  return FARSUM_OK;
}

farsum_status farsum_set_polarization(farsum_plan *plan, int64_t count, farsum_polarization kind,
                                      const farsum_input *polarizabilities, const farsum_input *tholes,
                                      const farsum_input *dampings) {
  static const char *const name[] = {"polarizabilities", "tholes", "dampings"};
  fs_view given[3];
  if (!plan) return FARSUM_ERROR_NULL;
  fs_ranks *ranks = begin_jointly(plan, "farsum_set_polarization");
  FS_TRY(
      fs_agree(ranks, view_parameters(plan, count, name,
                                      (const farsum_input *[]){polarizabilities, tholes, dampings}, given)));
  return fs_agree(ranks,
                  fs_take_polarization(&plan->molecules.polar, &plan->context.host, ranks, kind, given));
}

farsum_status farsum_set_kirkwood(farsum_plan *plan, int64_t count, double dielectric,
                                  const farsum_input *radii, const farsum_input *descreening_radii,
                                  const farsum_input *scales, double offset) {
  static const char *const name[] = {"radii", "descreening_radii", "descreening_scales"};
  fs_view given[3];
  if (!plan) return FARSUM_ERROR_NULL;
  fs_ranks *ranks = begin_jointly(plan, "farsum_set_kirkwood");
  FS_TRY(fs_agree(ranks, view_parameters(plan, count, name,
                                         (const farsum_input *[]){radii, descreening_radii, scales}, given)));
  return fs_agree(
      ranks, fs_take_solvent(&plan->molecules.polar, &plan->context.host, ranks, dielectric, given, offset));
}

farsum_status farsum_set_cavity(farsum_plan *plan, double tension, double probe, double offset) {
  if (!plan) return FARSUM_ERROR_NULL;
  fs_ranks *ranks = begin_jointly(plan, "farsum_set_cavity");
  return fs_agree(ranks, fs_take_cavity(&plan->molecules.polar, &plan->context.error, ranks,
                                        (fs_cavity){tension, probe, offset}));
}
