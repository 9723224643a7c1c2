#include "molecules/polar/polar.h"

/* Whether other ranks' atoms may help to define this one's frames. */
static bool shares_frames(const fs_polar_sum *sum) { return sum->engine->spread && sum->model.frame; }

static size_t lay_out(fs_polar_sum *sum, void *base) {
  const size_t atoms = sum->model.atoms, most = FS_MAX(atoms, (size_t)sum->rows),
               vectors = atoms * sizeof(fs_vector);
  const fs_frame_routes *routes = &sum->room->frames;
  fs_layout layout = {base, 0};
  sum->model.position = fs_take(&layout, vectors + routes->positions.received * sizeof(fs_vector));
  sum->model.permanent = fs_take(&layout, atoms * sizeof(fs_multipole));
  sum->model.born_radius = fs_take(&layout, atoms * sizeof(double));
  sum->sources.charge = fs_take(&layout, atoms * sizeof(double));
  sum->sources.dipole = fs_take(&layout, vectors);
  sum->sources.higher = fs_take(&layout, atoms * sizeof(fs_higher_source));
  for (int i = 0; i < FS_POLAR_FIELDS; i++)
    sum->field[i] = fs_take(&layout, (i < 2 ? most : atoms) * sizeof(fs_field));
  sum->third[0] = fs_take(&layout, most * sizeof(fs_third)),
  sum->third[1] = fs_take(&layout, atoms * sizeof(fs_third));
  for (int i = 0; i < FS_POLAR_VECTORS; i++) sum->vectors[i] = fs_take(&layout, vectors);
  for (int set = 0; set < FS_INDUCED_SETS; set++) sum->dipoles[set] = fs_take(&layout, vectors);
  sum->totals.turning =
      fs_take(&layout, FS_FRAME_ATOMS * vectors + routes->forces.received * sizeof(fs_vector));
  sum->totals.response = fs_take(&layout, atoms * sizeof(double));
  sum->staging.result = fs_take(&layout, most * sizeof(fs_result_double));
  sum->staging.row = fs_take(&layout, most * sizeof(int32_t));
  return layout.used;
}

farsum_status fs_begin_polar_sum(fs_polar_sum *sum, const fs_lattice *lattice, fs_atom_reading given) {
  fs_engine *engine = sum->engine;
  const fs_polar_terms *terms = sum->terms;
  fs_polar_model *model = &sum->model;
  *model = (fs_polar_model){(int32_t)engine->particles, *lattice,
                            engine->spread ? (fs_partners){0} : engine->kin.partners, .mutual = terms->mutual,
                            .cavity = terms->cavity};
  for (int l = 0; terms->has_solvent && l < FS_DEGREES; l++)
    model->reaction[l] = (l + 1) * (1 - terms->dielectric) / (l + (l + 1) * terms->dielectric);
  sum->measured_error = NAN;
  FS_TRY(fs_load_polar_table(sum));
  FS_TRY(fs_reserve(fs_arena_of(engine), &sum->room->work, lay_out(sum, NULL)));
  (void)lay_out(sum, sum->room->work.data);
  fs_view *const views[] = {&given.charges, &given.dipoles, &given.quadrupoles[0], &given.quadrupoles[1]};
  for (int i = 0; i < 4; i++) FS_TRY(fs_bring(engine, views[i], &sum->room->moments[i]));
  given.model = *model;
  fs_tally found;
  FS_TRY(FS_RUN_STEP(engine, fs_gather_position, &given, model->atoms));
  if (shares_frames(sum))
    FS_TRY(fs_send(engine->context->ranks, &sum->room->frames.positions, sizeof *model->position,
                   model->position, model->position + model->atoms));
  FS_TRY(FS_RUN_TALLY(engine, fs_read_moments, &given, model->atoms, &found));
  sum->has_quadrupoles = found.most[0] > 0;
  if (fs_first_bad(&found) == FS_NO_INDEX)
    return fs_any_over(engine->context->ranks, &sum->has_quadrupoles, 1);
  return fs_fail(&engine->context->error, FARSUM_ERROR_VALUE,
                 "frames: the atoms of the one at index %lld coincide or are collinear, so it has no axes",
                 (long long)fs_first_bad(&found));
}

static farsum_status sum_composed(fs_polar_sum *sum, const double factor[FS_DEGREES], int axis, bool hessian,
                                  fs_field *field) {
  fs_composing *job = &sum->sources;
  fs_tally found;
  job->model = sum->model, job->axis = axis;
  for (int l = 0; l < FS_DEGREES; l++) job->factor[l] = factor ? factor[l] : 1;
  fs_begin_phase(sum->engine, FARSUM_REPORT_LOAD_SECONDS);
  FS_TRY(FS_RUN_TALLY(sum->engine, fs_compose_source, job, sum->model.atoms, &found));
  FS_TRY(fs_tally_over(sum->engine->context->ranks, &found));
  fs_higher higher = {
      job->higher, {found.most[0], found.most[1]}, .tolerance = sum->tolerance, .room = &sum->room->higher};
  for (int k = 0; k < 2; k++) /* the bound serves where the squares are out of range */
    higher.squares[k] =
        fmin(found.sum[k] / fs_square(found.most[k]), FS_THIRDS * (double)sum->engine->whole.particles);
  const bool any = found.most[0] > 0 || found.most[1] > 0;
  return sum->sum_field(sum, &(fs_field_order){job->charge, job->dipole, any ? &higher : NULL,
                                               axis == FS_NO_AXIS, hessian, field});
}

farsum_status fs_sum_moments_field(fs_polar_sum *sum, const double factor[FS_DEGREES], bool hessian,
                                   fs_field *field) {
  return sum_composed(sum, factor, FS_NO_AXIS, hessian, field);
}

farsum_status fs_sum_thirds(fs_polar_sum *sum, const double factor[FS_DEGREES], fs_third *third) {
  const bool harmonic = sum->engine->longest_softening == 0;
  for (int axis = 0; axis < (harmonic ? 2 : 3); axis++) {
    FS_TRY(sum_composed(sum, factor, axis, true, sum->field[FS_SPARE_FIELD]));
    FS_TRY(FS_RUN_STEP(sum->engine, fs_take_third,
                       (&(fs_third_taking){sum->field[FS_SPARE_FIELD], axis, third}), sum->rows));
  }
  return FARSUM_OK;
}

static farsum_status sum_long_range(fs_polar_sum *sum, bool forces) {
  const fs_polar_model *model = &sum->model;
  fs_totalling *job = &sum->totals;
  job->bare = sum->field[FS_BARE_FIELD];
  FS_TRY(fs_sum_moments_field(sum, NULL, true, sum->field[FS_BARE_FIELD]));
  if (model->solute) {
    job->reacting = sum->field[FS_REACTING_FIELD];
    FS_TRY(fs_sum_moments_field(sum, model->reaction, true, sum->field[FS_REACTING_FIELD]));
  }
  if (forces && sum->has_quadrupoles) {
    const double factor[FS_DEGREES] = {fs_far_factor(model, 2, 0), fs_far_factor(model, 2, 1),
                                       fs_far_factor(model, 2, 2)};
    job->third = sum->third[1];
    FS_TRY(fs_sum_thirds(sum, factor, sum->third[1]));
  }
  if (!fs_deducted(model)) return FARSUM_OK;
  job->deducted = sum->field[FS_SPARE_FIELD];
  return sum->sum_field(
      sum,
      &(fs_field_order){.dipole = fs_deducted(model), .hessian = true, .field = sum->field[FS_SPARE_FIELD]});
}

static farsum_status finish_forces(fs_polar_sum *sum) {
  fs_engine *engine = sum->engine;
  fs_totalling *job = &sum->totals;
  const int32_t atoms = sum->model.atoms;
  fs_tally found;
  if (sum->model.solute) {
    job->born_pull = sum->vectors[2];
    FS_TRY(fs_find_born_pulls(sum, job->response, sum->vectors[2]));
  }
  if (sum->model.frame) FS_TRY(FS_RUN_STEP(engine, fs_turn_frame, job, atoms));
  if (shares_frames(sum))
    FS_TRY(fs_send(engine->context->ranks, &sum->room->frames.forces, sizeof *job->turning, job->turning,
                   job->turning + (int64_t)FS_FRAME_ATOMS * atoms));
  FS_TRY(FS_RUN_TALLY(engine, fs_total_force, job, atoms, &found));
  return sum->samples && job->close ? fs_verify_neighbours(sum, found.sum[0]) : FARSUM_OK;
}

farsum_status fs_total_polar_sum(fs_polar_sum *sum, bool forces) {
  fs_engine *engine = sum->engine;
  fs_totalling *job = &sum->totals;
  fs_tally found;
  FS_TRY(sum_long_range(sum, forces));
  fs_begin_phase(engine, FARSUM_REPORT_EXCLUSION_SECONDS);
  job->model = sum->model, job->close = sum->corrections, job->prefactor = sum->prefactor;
  job->force = sum->vectors[0], job->torque = sum->vectors[1];
  if (job->close) FS_TRY(fs_correct_close_pairs(sum, FS_OF_ALL, NULL));
  FS_TRY(FS_RUN_TALLY(engine, fs_total_atom, job, sum->model.atoms, &found));
  FS_TRY(fs_sum_over(engine->context->ranks, found.sum, FS_TALLY_SUMS));
  sum->energy[FARSUM_TERM_ELECTROSTATIC] =
      sum->prefactor * found.sum[0] - sum->energy[FARSUM_TERM_POLARIZATION];
  sum->energy[FARSUM_TERM_CAVITY] = found.sum[1];
  return forces ? finish_forces(sum) : FARSUM_OK;
}
