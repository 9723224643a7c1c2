/* Local frames: from them to the laboratory's, and from a torque to forces on the atoms that define them. */
#ifndef FS_POLAR_FRAMES_H
#define FS_POLAR_FRAMES_H

#include "molecules/polar/model.h"

/* The sine of an angle, below which rounding would choose the axes. */
#define FS_COLLINEAR 1e-7

/* How many of the frame's atoms, from the z atom on, add up to its z axis; and from the x atom on, to its x.
 */
FS_SHARED int fs_atoms_along_z(int kind) {
  return kind == FARSUM_FRAME_THREE_FOLD ? 3 : kind == FARSUM_FRAME_BISECTOR ? 2 : kind != FARSUM_FRAME_NONE;
}

FS_SHARED int fs_atoms_along_x(int kind) {
  return kind == FARSUM_FRAME_Z_BISECTOR ? 2 : kind != FARSUM_FRAME_NONE && kind != FARSUM_FRAME_Z_ONLY;
}

FS_SHARED int fs_atoms_of_frame(int kind) {
  return kind == FARSUM_FRAME_NONE ? 0 : FS_MAX(fs_atoms_along_z(kind), 1 + fs_atoms_along_x(kind));
}

typedef struct {
  double bond[FS_FRAME_ATOMS][3], length[FS_FRAME_ATOMS]; /* the former of length 1, or zeros */
  double axis[3][3];
  double z_length, x_length, x_along_z; /* of the sums of bonds from which those are made */
  bool mirrored;
} fs_axes;

/* Returns the length, and leaves a vector of zeros as it is. */
FS_SHARED double fs_normalise(double vector[3]) {
  const double length = fs_length(vector);
  FS_UNROLL for (int k = 0; k < 3; k++) vector[k] = length > 0 ? vector[k] / length : 0;
  return length;
}

/* False if they are not defined. */
FS_SHARED bool fs_find_axes(const fs_polar_model *model, int64_t atom, fs_axes *axes) {
  const fs_local_frame frame = model->frame[atom];
  double *x = axes->axis[0], *z = axes->axis[2], volume[3];
  bool apart = true;
  FS_UNROLL for (int k = 0; k < 3; k++) x[k] = z[k] = 0;
  FS_UNROLL for (int role = 0; role < FS_FRAME_ATOMS; role++) {
    double *bond = axes->bond[role];
    fs_separate_atoms(model, frame.atom[role] < 0 ? atom : frame.atom[role], atom, bond);
    axes->length[role] = fs_normalise(bond);
    apart = apart && (axes->length[role] > 0 || role >= fs_atoms_of_frame(frame.kind));
    FS_UNROLL for (int k = 0; k < 3; k++) {
      if (role < fs_atoms_along_z(frame.kind)) z[k] += bond[k];
      if (role > 0 && role <= fs_atoms_along_x(frame.kind)) x[k] += bond[k];
    }
  }
  axes->z_length = fs_normalise(z);
  if (frame.kind == FARSUM_FRAME_Z_ONLY) x[0] = fabs(z[0]) < 0.866, x[1] = 1 - x[0];
  axes->x_along_z = fs_dot(x, z);
  FS_UNROLL for (int k = 0; k < 3; k++) x[k] -= axes->x_along_z * z[k];
  axes->x_length = fs_normalise(x);
  fs_cross(z, x, axes->axis[1]);
  fs_cross(axes->bond[FS_Z_ATOM], axes->bond[FS_X_ATOM], volume);
  axes->mirrored = frame.kind == FARSUM_FRAME_Z_THEN_X && fs_dot(volume, axes->bond[FS_Y_ATOM]) > 0;
  return apart && axes->z_length > FS_COLLINEAR && axes->x_length > FS_COLLINEAR;
}

FS_SHARED fs_multipole fs_in_laboratory(const fs_axes *axes, const fs_multipole *local) {
  fs_multipole turned;
  double row[3][3]; /* of the rotation */
  FS_UNROLL for (int i = 0; i < 3; i++) {
    FS_UNROLL for (int k = 0; k < 3; k++) row[i][k] =
        k == 1 && axes->mirrored ? -axes->axis[k][i] : axes->axis[k][i];
  }
  turned.charge = local->charge;
  FS_UNROLL for (int i = 0; i < 3; i++) {
    double half[3];
    fs_apply(local->quadrupole, row[i], half);
    turned.dipole[i] = fs_dot(row[i], local->dipole);
    FS_UNROLL for (int j = i; j < 3; j++) turned.quadrupole[fs_hessian_entry(i, j)] = fs_dot(half, row[j]);
  }
  return turned;
}

/* The forces on the frame's atoms that do a torque's work, whatever their motion. */
FS_SHARED void fs_resolve_torque(const fs_axes *axes, int kind, const double torque[3],
                                 fs_vector force[FS_FRAME_ATOMS]) {
  const double *x = axes->axis[0], *y = axes->axis[1], *z = axes->axis[2];
  double on_x[3], on_z[3]; /* on the sums of bonds */
  FS_UNROLL for (int k = 0; k < 3; k++) {
    on_x[k] = fs_dot(torque, z) * y[k] / axes->x_length;
    on_z[k] =
        (fs_dot(torque, y) * x[k] - fs_dot(torque, x) * y[k] - axes->x_along_z * on_x[k]) / axes->z_length;
  }
  FS_UNROLL for (int role = 0; role < FS_FRAME_ATOMS; role++) {
    double on_bond[3];
    FS_UNROLL for (int k = 0; k < 3; k++) on_bond[k] =
        (role < fs_atoms_along_z(kind) ? on_z[k] : 0) +
        (role > 0 && role <= fs_atoms_along_x(kind) ? on_x[k] : 0);
    const double along = fs_dot(on_bond, axes->bond[role]);
    FS_UNROLL for (int k = 0; k < 3; k++) force[role].along[k] =
        role < fs_atoms_of_frame(kind) ? (on_bond[k] - along * axes->bond[role][k]) / axes->length[role] : 0;
  }
}

#endif
