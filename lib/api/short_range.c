#include "api/short_range.h"

#include "api/recovery.h"
#include "molecules/steps.h"
#include "molecules/verify.h"

static bool has_lennard_jones(const farsum_plan *plan, const fs_checked_job *job) {
  return plan->molecules.terms.on_all_ranks && job->part != FARSUM_PART_SLOW &&
         (job->wants_force || job->wants_energies || job->wants_virials);
}

static farsum_status check_reach_in_cell(farsum_plan *plan, const char *name, double distance) {
  const double width = plan->lattice.periodic ? fs_smallest_width(&plan->lattice) : INFINITY;
  if (!plan->lattice.periodic || distance < width / 2) return FARSUM_OK;
  return fs_fail(&plan->context.error, FARSUM_ERROR_CELL,
                 "%s: %g is not under half the cell's smallest width, %g", name, distance, width);
}

static farsum_status check_lennard_jones(farsum_plan *plan) {
  const fs_lennard_jones_terms *terms = &plan->molecules.terms;
  fs_error *error = &plan->context.error;
  if (terms->atoms != plan->sources)
    return fs_fail(error, FARSUM_ERROR_COUNT, "%s: there are %lld, for %lld sources",
                   terms->well ? "sigmas" : "types", (long long)terms->atoms, (long long)plan->sources);
  if (terms->exceptions && !plan->context.ranks && terms->highest >= terms->atoms)
    return fs_fail(error, FARSUM_ERROR_VALUE, "exceptions: one has the index %d, but there are %lld sources",
                   terms->highest, (long long)terms->atoms);
  if (terms->corrects && plan->lattice.periodic < 3)
    return fs_fail(error, FARSUM_ERROR_CELL, "dispersion_correction: it needs three periodic directions");
  return check_reach_in_cell(plan, "cutoff", fs_cutoff_of(terms));
}

static farsum_status check_part(farsum_plan *plan, const fs_checked_job *job) {
  fs_error *error = &plan->context.error;
  if (plan->molecules.split == FARSUM_SPLIT_NONE)
    return fs_fail(error, FARSUM_ERROR_SEQUENCE, "part: the plan has no split");
  if (job->form.dipoles || job->form.hessian || plan->separate_targets || plan->engine.longest_softening > 0)
    return fs_fail(
        error, FARSUM_ERROR_OPTION,
        "part: the split is for plain charges, so no dipoles, Hessian, softening or separate targets");
  return check_reach_in_cell(plan, "split_distance", plan->molecules.split_distance);
}

static farsum_status check_one_system(farsum_plan *plan, const farsum_job *given) {
  fs_error *error = &plan->context.error;
  const char *name = plan->molecules.terms.atoms ? "Lennard-Jones terms"
                     : given->force              ? "force"
                     : given->energy_terms       ? "energy_terms"
                     : given->part               ? "part"
                                                 : NULL;
  if (name && plan->engine.systems)
    return fs_fail(error, FARSUM_ERROR_OPTION, "%s: only for one system, and not for a batch", name);
  if (given->force && plan->separate_targets)
    return fs_fail(error, FARSUM_ERROR_OPTION,
                   "force: separate targets have no charges; ask for the gradient");
  return FARSUM_OK;
}

farsum_status fs_check_short_range(farsum_plan *plan, const farsum_job *given, fs_checked_job *job) {
  const fs_lennard_jones_terms *terms = &plan->molecules.terms;
  if (given->part < FARSUM_PART_ALL || given->part > FARSUM_PART_SLOW)
    return fs_fail(&plan->context.error, FARSUM_ERROR_OPTION, "part: %lld is not a farsum_part",
                   (long long)given->part);
  FS_TRY(fs_require_alike(plan->context.ranks, "part", (double[]){(double)given->part}, 1));
  job->part = (farsum_part)given->part;
  FS_TRY(check_one_system(plan, given));
  if (terms->exceptions && !terms->on_all_ranks)
    return fs_fail(&plan->context.error, FARSUM_ERROR_SEQUENCE,
                   "exceptions: they need each atom's sigma and epsilon, or type, too");
  if (has_lennard_jones(plan, job)) FS_TRY(check_lennard_jones(plan));
  return job->part == FARSUM_PART_ALL ? FARSUM_OK : check_part(plan, job);
}

static fs_atoms atoms_of(const farsum_plan *plan, double per_length) {
  const fs_engine *engine = &plan->engine;
  const fs_tree *tree = &engine->work->arrays.tree;
  if (plan->has_copy) return (fs_atoms){plan->recovered.points.sources, NULL, per_length};
  if (engine->images)
    return (fs_atoms){fs_view_of_columns(engine, engine->images->slots.wrapped, 3, 0, plan->sources), NULL,
                      per_length};
  return (fs_atoms){fs_view_of_columns(engine, tree->source, 3, 0, plan->sources),
                    plan->separate_targets ? NULL : tree->target_rank, per_length / engine->frame.scale};
}

/* In open space, ranks have only the points that they own, until those come home. */
farsum_status fs_find_atoms(farsum_plan *plan, double per_length, fs_atoms *atoms) {
  const bool away = plan->engine.spread && !plan->has_copy && !plan->engine.images;
  if (away && !plan->lacks_tree) FS_TRY(fs_recover_points(plan, &plan->recovered));
  *atoms = away ? (fs_atoms){plan->recovered.points.sources, NULL, per_length} : atoms_of(plan, per_length);
  return FARSUM_OK;
}

static farsum_status start(farsum_plan *plan, const fs_checked_job *job, const char *name,
                           fs_short_sum *sum) {
  FS_TRY(fs_find_atoms(plan, sum->per_length, &sum->job.atoms));
  sum->tolerance = fs_nominal_tolerance(&plan->request), sum->strains = job->wants_virials;
  fs_begin_phase(&plan->engine, FARSUM_REPORT_P2P_SECONDS);
  return fs_start_short_sum(sum, &plan->engine, &plan->lattice, name);
}

farsum_status fs_start_lennard_jones(farsum_plan *plan, const fs_checked_job *job) {
  const fs_engine *engine = &plan->engine;
  fs_lennard_jones_tables *tables = &plan->molecules.tables;
  fs_molecule_room *room = &fs_room_for(plan, engine)->molecules;
  if (!has_lennard_jones(plan, job)) return FARSUM_OK;
  fs_short_sum *sum = &room->lennard_jones;
  FS_TRY(engine->spread ? fs_tabulate_at_home(tables, engine, &plan->molecules.terms, &plan->molecules.shared,
                                              &sum->shared)
                        : fs_tabulate_lennard_jones(tables, &plan->context.host, NULL, &plan->molecules.terms,
                                                    &plan->exclusions));
  if (!tables->has_members) return FARSUM_OK;
  if (!room->tables.data || room->tables_version != tables->version) {
    FS_TRY(fs_reserve(fs_arena_of(engine), &room->tables, tables->bytes));
    FS_TRY(fs_copy(engine, room->tables.data, tables->room.data, tables->bytes));
    room->tables_version = tables->version;
  }
  room->member = sum->shared.member =
      fs_lay_out_lennard_jones(tables, room->tables.data, fs_is_on_device(engine), &sum->job);
  sum->per_length = tables->per_length, sum->slot = FS_MAIL_SHORT_RANGE, room->pending = true;
  return start(plan, job, "cutoff", sum);
}

static farsum_status verify(farsum_plan *plan, fs_short_sum *sum, fs_short_check check) {
  fs_engine *engine = &plan->engine;
  fs_buffer *room = fs_room_for(plan, engine)->molecules.verification;
  double error = 0;
  check.sum = sum, check.lattice = &plan->lattice, check.samples = plan->request.samples;
  fs_begin_phase(engine, FARSUM_REPORT_VERIFY_SECONDS);
  if (engine->spread) FS_TRY(fs_find_atoms(plan, sum->per_length, &sum->job.atoms));
  FS_TRY(fs_verify_short_sum(engine, check, room, &error));
  if (!(error <= sum->tolerance) && sum->job.single) {
    plan->outcome.recomputed++;
    FS_TRY(fs_repeat_in_double(sum, engine));
    FS_TRY(fs_verify_short_sum(engine, check, room, &error));
  }
  plan->molecules.measured_error = fmax(plan->molecules.measured_error, error);
  if (error <= sum->tolerance || plan->request.order >= 0) return FARSUM_OK;
  return fs_fail(&plan->context.error, FARSUM_ERROR_ACCURACY,
                 "tolerance: the short-ranged terms are off by %.2g, and double precision can do no better",
                 error);
}

/* The Coulomb sum may have moved the atoms to another room meanwhile. */
static farsum_status finish(farsum_plan *plan, fs_short_sum *sum, fs_short_check check) {
  if (!plan->engine.spread) sum->job.atoms = atoms_of(plan, sum->per_length);
  FS_TRY(fs_finish_short_sum(sum, &plan->engine));
  const int64_t bad = fs_first_bad(&sum->totals);
  if (bad != FS_NO_INDEX)
    return fs_fail(&plan->context.error, FARSUM_ERROR_RANGE,
                   "sources: the atom at index %lld is so close to another that their %s term is infinite",
                   (long long)bad, check.terms ? "Lennard-Jones" : "fast");
  return plan->request.samples ? verify(plan, sum, check) : FARSUM_OK;
}

static void add_totals(const fs_short_sum *sum, double unit, farsum_term term, fs_totals *totals) {
  totals->energy[term] += unit * sum->totals.sum[FS_PAIR_ENERGY];
  for (int i = 0; i < 9; i++) totals->virial[i] -= unit * sum->totals.sum[fs_hessian_entry(i / 3, i % 3)];
}

static farsum_status add_lennard_jones(farsum_plan *plan, fs_force_job *forces, fs_totals *totals) {
  const fs_lennard_jones_tables *tables = &plan->molecules.tables;
  fs_molecule_room *room = &fs_room_for(plan, &plan->engine)->molecules;
  fs_short_sum *sum = &room->lennard_jones;
  const double force = tables->energy * tables->per_length;
  if (room->pending) {
    fs_pair_sum on_host;
    (void)fs_lay_out_lennard_jones(tables, tables->room.data, false, &on_host);
    FS_TRY(finish(plan, sum,
                  (fs_short_check){.terms = &plan->molecules.terms,
                                   .exceptions = &plan->molecules.shared.directory,
                                   .atom = on_host.members.atom,
                                   .gradient_unit = force}));
    room->pending = false;
  }
  forces->lennard_jones = (fs_pair_results){sum->job.result, tables->energy, force},
  forces->member = room->member;
  totals->largest_force = force * sum->totals.most[FS_PAIR_RESULT];
  add_totals(sum, tables->energy, FARSUM_TERM_LENNARD_JONES, totals);
  if (!plan->molecules.terms.corrects) return FARSUM_OK;
  const double tail = tables->energy * tables->tail / fs_lattice_volume(&sum->job.grid.lattice);
  totals->energy[FARSUM_TERM_LENNARD_JONES] += tail;
  for (int i = 0; i < 9; i += 4) totals->virial[i] += tail;
  return FARSUM_OK;
}

/* The slow part is the whole less the fast one. */
static farsum_status add_fast_part(farsum_plan *plan, const fs_checked_job *job, fs_force_job *forces,
                                   fs_totals *totals) {
  const fs_partners *partners = &plan->engine.kin.partners;
  fs_short_sum *sum = &fs_room_for(plan, &plan->engine)->molecules.fast;
  const double per_length = ldexp(4, -ilogb(plan->molecules.split_distance)),
               cutoff = plan->molecules.split_distance * per_length,
               unit = (job->part == FARSUM_PART_FAST ? 1 : -1) * plan->prefactor * per_length;
  sum->per_length = per_length, sum->slot = FS_MAIL_SHORT_RANGE;
  sum->job.law =
      (fs_short_law){FS_OF_FAST_CHARGES, plan->molecules.split, .cutoff = cutoff, .bend = {{1 / cutoff}}};
  sum->job.members =
      (fs_members){(int32_t)plan->sources, NULL, {forces->charges}, partners->offset, partners->partner,
                   {partners->scale},      0};
  if (plan->engine.spread) FS_TRY(fs_list_exclusions_at_home(&sum->shared, &plan->engine));
  FS_TRY(start(plan, job, "split_distance", sum));
  FS_TRY(finish(plan, sum, (fs_short_check){.gradient_unit = per_length * per_length}));
  forces->fast = (fs_pair_results){sum->job.result, unit, unit * per_length};
  totals->largest[FS_POTENTIAL] += fabs(forces->fast.potential) * sum->totals.most[FS_PAIR_RESULT];
  totals->largest[FS_GRADIENT] += fabs(forces->fast.gradient) * sum->totals.most[FS_PAIR_RESULT];
  add_totals(sum, unit, FARSUM_TERM_ELECTROSTATIC, totals);
  return FARSUM_OK;
}

farsum_status fs_add_short_range(farsum_plan *plan, const fs_checked_job *job, fs_force_job *forces,
                                 fs_totals *totals) {
  if (has_lennard_jones(plan, job) && plan->molecules.tables.has_members)
    FS_TRY(add_lennard_jones(plan, forces, totals));
  return job->part != FARSUM_PART_ALL && plan->engine.whole.particles
             ? add_fast_part(plan, job, forces, totals)
             : FARSUM_OK;
}
