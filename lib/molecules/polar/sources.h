/* The steps that read the atoms, and make the sources of a long-ranged sum from them. */
#ifndef FS_POLAR_SOURCES_H
#define FS_POLAR_SOURCES_H

#include "molecules/grid.h"
#include "molecules/polar/frames.h"
#include "sum/column_steps.h"

typedef struct {
  fs_polar_model model;
  fs_atoms atoms;
  const int32_t *atom_at; /* [row of those]: null, unless they lack a `place` and are not in order */
  fs_view charges, dipoles, quadrupoles[2]; /* any may be absent; the last are the diagonal and the rest */
} fs_atom_reading;

FS_SHARED void fs_gather_position(const fs_atom_reading *job, int64_t item) {
  const int64_t row = job->atoms.place ? job->atoms.place[item] : item,
                atom = job->atom_at ? job->atom_at[item] : item;
  FS_UNROLL for (int k = 0; k < 3; k++) job->model.position[atom].along[k] =
      job->atoms.scale * fs_view_read(&job->atoms.position, row, k);
}

FS_SHARED double fs_value_or_zero(const fs_view *view, int64_t atom, int component) {
  return view->component[0] ? fs_view_read(view, atom, component) : 0;
}

/* An atom is bad if its frame has no axes. The bound is the largest entry of a quadrupole. */
FS_SHARED void fs_read_moments(const fs_atom_reading *job, int64_t atom, fs_tally *tally) {
  const fs_polar_model *model = &job->model;
  fs_multipole given;
  given.charge = fs_value_or_zero(&job->charges, atom, 0);
  FS_UNROLL for (int k = 0; k < 3; k++) {
    given.dipole[k] = fs_value_or_zero(&job->dipoles, atom, k);
    given.quadrupole[k] = fs_value_or_zero(&job->quadrupoles[0], atom, k);
    given.quadrupole[3 + k] = fs_value_or_zero(&job->quadrupoles[1], atom, k);
  }
  const double mean = (given.quadrupole[0] + given.quadrupole[1] + given.quadrupole[2]) / 3;
  FS_UNROLL for (int k = 0; k < 3; k++) given.quadrupole[k] -= mean;
  FS_UNROLL for (int i = 0; i < 6; i++) fs_tally_most(tally, 0, fabs(given.quadrupole[i]));
  if (model->frame && model->frame[atom].kind != FARSUM_FRAME_NONE) {
    fs_axes axes;
    fs_tally_bad(tally, !fs_find_axes(model, atom, &axes), atom);
    given = fs_in_laboratory(&axes, &given);
  }
  model->permanent[atom] = given;
}

enum { FS_NO_AXIS = -1 };

typedef struct {
  fs_polar_model model;
  double factor[FS_DEGREES];
  int axis; /* unless there is none, the sources are those of the potential's derivative along it */
  double *charge;
  fs_vector *dipole;
  fs_higher_source *higher;
} fs_composing;

/* Differentiating raises each degree by one. Traces have no field, and are taken out. */
FS_SHARED void fs_raise_degrees(const fs_multipole *moments, int axis, fs_vector *dipole,
                                fs_higher_source *higher) {
  const double unit[3] = {(double)(axis == 0), (double)(axis == 1), (double)(axis == 2)},
               *d = moments->dipole, *q = moments->quadrupole;
  double trace[3];
  fs_apply(q, unit, trace);
  FS_UNROLL for (int i = 0; i < 3; i++) {
    dipole->along[i] = -moments->charge * unit[i];
    FS_UNROLL for (int j = i; j < 3; j++) {
      higher->quadrupole[fs_hessian_entry(i, j)] =
          (i == j) * fs_dot(unit, d) / 3 - (unit[i] * d[j] + unit[j] * d[i]) / 2;
      FS_UNROLL for (int k = j; k < 3; k++) higher->octupole[fs_third_entry(i, j, k)] =
          ((i == j) * trace[k] + (i == k) * trace[j] + (j == k) * trace[i]) * 2 / 15 -
          (unit[i] * q[fs_hessian_entry(j, k)] + unit[j] * q[fs_hessian_entry(i, k)] +
           unit[k] * q[fs_hessian_entry(i, j)]) /
              3;
    }
  }
}

/* The bounds are the largest entries of the quadrupoles and of the octupoles, and the sums their squares. */
FS_SHARED void fs_compose_source(const fs_composing *job, int64_t atom, fs_tally *tally) {
  fs_multipole moments = fs_polarized(&job->model, atom);
  fs_higher_source higher = {{0}, {0}};
  fs_vector dipole;
  moments.charge *= job->factor[0];
  FS_UNROLL for (int k = 0; k < 3; k++) dipole.along[k] = moments.dipole[k] *= job->factor[1];
  FS_UNROLL for (int i = 0; i < 6; i++) higher.quadrupole[i] = moments.quadrupole[i] *= job->factor[2];
  if (job->axis != FS_NO_AXIS) fs_raise_degrees(&moments, job->axis, &dipole, &higher);
  job->charge[atom] = job->axis == FS_NO_AXIS ? moments.charge : 0;
  job->dipole[atom] = dipole, job->higher[atom] = higher;
  FS_UNROLL for (int i = 0; i < 6; i++) fs_tally_most(tally, 0, fabs(higher.quadrupole[i])),
      tally->sum[0] += fs_square(higher.quadrupole[i]);
  FS_UNROLL for (int i = 0; i < FS_THIRDS; i++) fs_tally_most(tally, 1, fabs(higher.octupole[i])),
      tally->sum[1] += fs_square(higher.octupole[i]);
}

typedef struct {
  double entry[FS_THIRDS];
} fs_third;

typedef struct {
  const fs_field *derivative; /* [row]: of the potential, along the axis */
  int axis;
  fs_third *third;
} fs_third_taking;

/* The axes come in turn. Two give all entries of a harmonic field. */
FS_SHARED void fs_take_third(const fs_third_taking *job, int64_t row) {
  double *entry = job->third[row].entry;
  for (int j = job->axis; j < 3; j++)
    for (int k = j; k < 3; k++)
      entry[fs_third_entry(job->axis, j, k)] = job->derivative[row].hessian.entry[fs_hessian_entry(j, k)];
  if (job->axis == 1)
    entry[fs_third_entry(2, 2, 2)] = -entry[fs_third_entry(0, 0, 2)] - entry[fs_third_entry(1, 1, 2)];
}

#endif
