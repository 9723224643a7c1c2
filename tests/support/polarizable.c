#include "polarizable.h"

#include "cells.h"
#include "force_field.h"

#define PREFACTOR 139.0

molecule new_molecule(int side, int terms) {
  generator random = {5};
  problem p = with_features(new_chain(side, 1), WITH_DIPOLES);
  if (terms & CELL) p = charged_in_cell(p, TRICLINIC, "xyz");
  change_units(&p, 0.2 * side, 1);
  const size_t n = p.sources;
  const molecule m = {p,
                      terms,
                      scratch(n * sizeof *m.quadrupole),
                      scratch(n * sizeof(double)),
                      scratch(n * sizeof(double)),
                      scratch(n * sizeof(double)),
                      scratch(p.pairs * sizeof(double)),
                      scratch(p.pairs * sizeof(double)),
                      scratch(n * sizeof *m.kind),
                      scratch(n * sizeof *m.frame_atom)};
  for (int i = 0; i < p.sources; i++) {
    p.charge[i] = uniform(&random, -0.5, 0.5);
    for (int k = 0; k < 6; k++)
      p.dipole[i][k % 3] = uniform(&random, -0.01, 0.01), m.quadrupole[i][k] = uniform(&random, -3e-4, 3e-4);
    m.polarizability[i] = i % 7 == 3 ? 0 : uniform(&random, 2e-4, 8e-4);
    m.radius[i] = i == 5 ? 0.45 : uniform(&random, 0.13, 0.18), m.screening[i] = i % 5 == 1 ? 0 : 0.69;
    m.kind[i] = i % 6;
    for (int role = 0; role < 3; role++) m.frame_atom[i][role] = (i + 1 + role * (side + 1)) % p.sources;
  }
  for (int64_t k = 0; k < p.pairs; k++) m.p_scale[k] = k % 3 * 0.5, m.d_scale[k] = (double)(k / 2 % 2);
  return m;
}

farsum_status set_molecule(farsum_plan *plan, const molecule *m) {
  const problem *p = &m->p;
  const int64_t n = p->sources;
  farsum_input atoms[3], ends[2];
  for (int k = 0; k < 3; k++)
    atoms[k] = (farsum_input){&m->frame_atom[0][k], FARSUM_INT64, .stride = sizeof *m->frame_atom};
  for (int k = 0; k < 2; k++)
    ends[k] = (farsum_input){&p->pair[0][k], FARSUM_INT64, .stride = sizeof *p->pair};
  const farsum_input radii = {.data = m->radius}, screening = {.data = m->screening};
  FS_TRY(farsum_set_prefactor(plan, PREFACTOR));
  FS_TRY(farsum_set_cell(plan, p->cell ? *p->cell : NULL, NULL));
  FS_TRY(farsum_set_frames(plan, m->terms & FRAMES ? n : 0,
                           &(farsum_input){.data = m->kind, .type = FARSUM_INT32}, &atoms[0], &atoms[1],
                           &atoms[2]));
  FS_TRY(farsum_set_pair_scales(plan, p->pairs, &ends[0], &ends[1], &(farsum_input){.data = p->pair_scale},
                                &(farsum_input){.data = m->p_scale}, &(farsum_input){.data = m->d_scale}));
  FS_TRY(farsum_set_polarization(plan, m->terms & (MUTUAL | DIRECT) ? n : 0,
                                 m->terms & DIRECT ? FARSUM_POLARIZATION_DIRECT : FARSUM_POLARIZATION_MUTUAL,
                                 &(farsum_input){.data = m->polarizability}, NULL, NULL));
  FS_TRY(farsum_set_lennard_jones(plan, m->terms & WELLS ? n : 0, &(farsum_input){.data = m->radius},
                                  &(farsum_input){.data = m->polarizability}, FARSUM_GEOMETRIC));
  FS_TRY(farsum_set_kirkwood(plan, m->terms & SOLVENT ? n : 0, 78.3, &radii, NULL, &screening, 0.01));
  return farsum_set_cavity(plan, m->terms & SOLVENT ? 28 : 0, 0.14, 0.009);
}

outcome blank_outcome(int64_t atoms) {
  const result first = blank_result(atoms);
  return (outcome){
      first.gradient, blank_result(atoms).gradient, blank_result(atoms).gradient, first.potential, NAN,
      {NAN}};
}

farsum_status step(farsum_plan *plan, const molecule *m, const void *guess, outcome *found) {
  const int64_t n = m->p.sources;
  const farsum_input charges = {.data = m->p.charge}, dipoles = {.data = m->p.dipole},
                     quadrupoles = {.data = m->quadrupole}, start = {.data = guess};
  const farsum_output force = {.data = found->force}, torque = {.data = found->torque},
                      induced = {.data = found->induced}, born = {.data = found->born_radius};
  FS_TRY(farsum_set_points(plan, n, &(farsum_input){.data = m->p.source}, 0, NULL));
  return farsum_run(plan, &(farsum_job){&charges, &dipoles, .energies = &found->energy, .force = &force,
                                        .energy_terms = found->terms, .quadrupoles = &quadrupoles,
                                        .torque = &torque, .induced_guess = guess ? &start : NULL,
                                        .induced_dipoles = m->terms & (MUTUAL | DIRECT) ? &induced : NULL,
                                        .born_radii = m->terms & SOLVENT ? &born : NULL});
}

farsum_plan *plan_for(const molecule *m, double tolerance) {
  farsum_plan *plan = new_plan((options){.tolerance = tolerance});
  CHECK_OK(plan, set_molecule(plan, m));
  return plan;
}

outcome stepped(farsum_plan *plan, const molecule *m) {
  outcome found = blank_outcome(m->p.sources);
  CHECK_OK(plan, step(plan, m, NULL, &found));
  return found;
}

double relative_error(const double *found, const double *wanted, int64_t count) {
  double error = 0, size = 0;
  for (int64_t i = 0; i < count; i++) error += fs_square(found[i] - wanted[i]), size += fs_square(wanted[i]);
  return sqrt(error / size);
}
