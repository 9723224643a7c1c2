/* The steps that put each atom's energy, force and torque together. */
#ifndef FS_POLAR_TOTALS_H
#define FS_POLAR_TOTALS_H

#include "molecules/forces.h"
#include "molecules/polar/born.h"
#include "molecules/polar/close.h"
#include "molecules/polar/sources.h"

typedef struct {
  fs_polar_model model;
  double prefactor;
  /* The long-ranged fields of the polarized moments, of those times the solvent's reaction, and of the
   * deducted dipoles; and the third derivatives that quadrupoles feel. All but the first may be null, as may
   * `close`. */
  const fs_field *bare, *reacting, *deducted;
  const fs_third *third;
  const fs_close_sums *close;
  const fs_vector *born_pull;
  fs_pair_results lennard_jones;
  const int32_t *member; /* [atom]: of those, or negative */

  /* With the prefactor. */
  fs_vector *force, *torque;
  fs_vector *turning; /* [atom][role]: the forces on its frame's atoms; then those from other ranks' frames */
  double *response;   /* as in fs_born_job */
  fs_vector *physical; /* the dipoles that are induced under the scale d */
} fs_totalling;

/* What moments of one degree feel. */
FS_SHARED fs_field fs_far_field(const fs_totalling *job, int64_t atom, int degree) {
  if (!job->reacting) return job->bare[atom];
  return fs_add_fields(fs_scale_field(job->bare[atom], 1 + job->model.reaction[degree] / 2),
                       fs_scale_field(job->reacting[atom], 0.5));
}

FS_SHARED void fs_find_torque(const fs_multipole *moments, const double gradient[3],
                              const fs_hessian *hessian, double torque[3]) {
  fs_cross(gradient, moments->dipole, torque);
  FS_UNROLL for (int k = 0; k < 3; k++) {
    double row[2][3], part[3];
    FS_UNROLL for (int i = 0; i < 3; i++) row[0][i] = hessian->entry[fs_hessian_entry(i, k)],
                                          row[1][i] = moments->quadrupole[fs_hessian_entry(i, k)];
    fs_cross(row[0], row[1], part);
    FS_UNROLL for (int i = 0; i < 3; i++) torque[i] += 2 * part[i];
  }
}

/* Returns the atom's share of the long-ranged energy, and adds that energy's gradient. */
FS_SHARED double fs_add_far_energy(const fs_totalling *job, int64_t atom, const fs_field far[FS_DEGREES],
                                   double pull[3]) {
  const fs_multipole whole = fs_polarized(&job->model, atom);
  double on_dipole[3], energy = whole.charge * far[0].potential + fs_dot(whole.dipole, far[1].gradient) +
                                fs_contract(whole.quadrupole, far[2].hessian.entry);
  fs_apply(far[1].hessian.entry, whole.dipole, on_dipole);
  FS_UNROLL for (int k = 0; k < 3; k++) {
    pull[k] += whole.charge * far[0].gradient[k] + on_dipole[k];
    if (!job->third) continue;
    FS_UNROLL for (int i = 0; i < 9; i++) pull[k] += whole.quadrupole[fs_hessian_entry(i / 3, i % 3)] *
                                                     job->third[atom].entry[fs_third_entry(i / 3, i % 3, k)];
  }
  if (!job->deducted) return energy / 2;
  const fs_field field = fs_scale_field(job->deducted[atom], fs_far_factor(&job->model, 1, 1));
  const fs_vector dipole = fs_deducted(&job->model)[atom];
  fs_apply(field.hessian.entry, dipole.along, on_dipole);
  FS_UNROLL for (int k = 0; k < 3; k++) pull[k] -= on_dipole[k];
  return (energy - fs_dot(dipole.along, field.gradient)) / 2;
}

/* Returns the cavity's energy. */
FS_SHARED double fs_find_born_response(const fs_totalling *job, int64_t atom, double by_born_radius) {
  const fs_cavity cavity = job->model.cavity;
  const double born = job->model.born_radius[atom], radius = job->model.solute[atom].radius + cavity.offset,
               energy = cavity.tension * fs_square(radius + cavity.probe) * fs_power(radius / born, 6);
  job->response[atom] = born < FS_LARGEST_BORN_RADIUS
                            ? (job->prefactor * by_born_radius - 6 * energy) * fs_power(born, 3) / 3
                            : 0;
  return energy;
}

/* The sums are the electrical energy, without the prefactor, and the cavity's. */
FS_SHARED void fs_total_atom(const fs_totalling *job, int64_t atom, fs_tally *tally) {
  const fs_polar_model *model = &job->model;
  const fs_field far[FS_DEGREES] = {fs_far_field(job, atom, 0), fs_far_field(job, atom, 1),
                                    fs_far_field(job, atom, 2)};
  fs_close_sums sums = {{0}, {0}, {{0}}, 0, 0};
  if (job->close) sums = job->close[atom];
  sums.energy += fs_add_far_energy(job, atom, far, sums.pull);
  if (model->polarizable && model->polarizable[atom].polarizability > 0) {
    const fs_vector mean = model->induced[FS_MEAN][atom],
                    gap = fs_vector_or_zero(model->induced[FS_GAP], atom);
    sums.energy += (fs_dot(mean.along, mean.along) - fs_dot(gap.along, gap.along)) /
                   (2 * model->polarizable[atom].polarizability);
  }
  tally->sum[0] += sums.energy;
  if (model->solute) tally->sum[1] += fs_find_born_response(job, atom, sums.by_born_radius);

  double *torque = job->torque[atom].along;
  FS_UNROLL for (int k = 0; k < 3; k++) sums.gradient[k] += far[1].gradient[k];
  FS_UNROLL for (int i = 0; i < 6; i++) sums.hessian.entry[i] += far[2].hessian.entry[i];
  fs_find_torque(&model->permanent[atom], sums.gradient, &sums.hessian, torque);
  FS_UNROLL for (int k = 0; k < 3; k++) torque[k] *= job->prefactor,
      job->force[atom].along[k] = -job->prefactor * sums.pull[k];
}

FS_SHARED void fs_turn_frame(const fs_totalling *job, int64_t atom) {
  fs_axes axes;
  (void)fs_find_axes(&job->model, atom, &axes);
  fs_resolve_torque(&axes, job->model.frame[atom].kind, job->torque[atom].along,
                    job->turning + FS_FRAME_ATOMS * atom);
}

/* The sum is that of the squared forces. */
FS_SHARED void fs_total_force(const fs_totalling *job, int64_t atom, fs_tally *tally) {
  const fs_polar_model *model = &job->model;
  const int32_t member = job->lennard_jones.result ? job->member[atom] : -1;
  double *force = job->force[atom].along;
  FS_UNROLL for (int k = 0; k < 3; k++) {
    if (job->born_pull) force[k] -= job->born_pull[atom].along[k];
    if (member >= 0) force[k] -= job->lennard_jones.gradient * job->lennard_jones.result[member].gradient[k];
    if (!model->frame) continue;
    for (int role = 0; role < FS_FRAME_ATOMS; role++)
      force[k] -= job->turning[FS_FRAME_ATOMS * atom + role].along[k];
    for (int64_t use = model->first_use[atom]; use < model->first_use[atom + 1]; use++)
      force[k] += job->turning[model->use[use]].along[k];
  }
  tally->sum[0] += fs_dot(force, force);
}

FS_SHARED void fs_find_physical_dipole(const fs_totalling *job, int64_t atom) {
  const fs_vector gap = fs_vector_or_zero(job->model.induced[FS_GAP], atom);
  FS_UNROLL for (int k = 0; k < 3; k++) job->physical[atom].along[k] =
      job->model.induced[FS_MEAN][atom].along[k] + gap.along[k];
}

typedef struct {
  double error[3]; /* of its force */
  int64_t is_sampled;
} fs_close_check;

/* A repetition at the sampled atoms that leaves no pair out, and what it is compared with. */
typedef struct {
  fs_close_lists lists;
  const fs_close_sums *close[2];
  double prefactor;
  fs_close_check *check;
} fs_polar_check;

FS_SHARED void fs_compare_atom(const fs_polar_check *job, int64_t atom) {
  fs_close_check check = {{0, 0, 0}, fs_has_list(&job->lists, (int32_t)atom)};
  for (int k = 0; check.is_sampled && k < 3; k++)
    check.error[k] = job->prefactor * (job->close[0][atom].pull[k] - job->close[1][atom].pull[k]);
  job->check[atom] = check;
}

/* Up to three columns of doubles, on their way to an output. */
typedef struct {
  fs_view columns;
  double factor;
  fs_result_double *result; /* the first column is its potential too */
  int32_t *row;             /* [row]: itself */
} fs_staging;

FS_SHARED void fs_stage_row(const fs_staging *job, int64_t row) {
  fs_result_double result = {{0, 0, 0}, 0};
  FS_UNROLL for (int k = 0; k < 3; k++) if (k < job->columns.components) result.gradient[k] =
      job->factor * fs_view_read(&job->columns, row, k);
  result.potential = result.gradient[0];
  job->result[row] = result, job->row[row] = (int32_t)row;
}

#endif
