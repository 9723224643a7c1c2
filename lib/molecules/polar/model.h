/* A polarizable system in a back end's memory. All is in the caller's units, without the prefactor, and by
 * atom in the caller's order. Over MPI it has a rank's own atoms, and owners.h makes others of it.
 *
 * AMOEBA induces two sets of dipoles, by the fields under the scales d and p. Here they are their `mean` and
 * half their difference, the `gap`, which is zero if those scales agree. The long-ranged sum of the permanent
 * moments and the mean, less that of the gap, is then the energy, but for corrections between close pairs. */
#ifndef FS_POLAR_MODEL_H
#define FS_POLAR_MODEL_H

#include "farsum_molecules.h"
#include "math/lattice.h"
#include "molecules/polar/coupling.h"
#include "sum/partners.h"

enum { FS_Z_ATOM, FS_X_ATOM, FS_Y_ATOM, FS_FRAME_ATOMS };

typedef struct {
  int32_t kind, atom[FS_FRAME_ATOMS]; /* a farsum_frame; and -1 for an atom that it lacks */
} fs_local_frame;

typedef struct {
  double polarizability, thole, damping;
} fs_polarizable;

typedef struct {
  double radius;
  double inner;     /* from which others descreen it */
  double screening; /* the radius of the sphere by which it descreens them */
} fs_solute;

typedef struct {
  double p, d;
} fs_induction_scales;

typedef struct {
  double tension, probe, offset;
} fs_cavity;

enum { FS_MEAN, FS_GAP, FS_INDUCED_SETS };

/* Each array of parameters is null without its term. */
typedef struct {
  int32_t atoms;
  fs_lattice lattice;
  fs_partners partners;

  const fs_local_frame *frame;
  const int64_t *first_use; /* [atom + 1], into `use` */
  const int64_t *use; /* 3 atom + role: the frames that it helps to define; other ranks' come after all */
  const fs_polarizable *polarizable;
  const fs_induction_scales *scales; /* [entry of the partners] */
  const fs_solute *solute;
  bool mutual;
  double reaction[FS_DEGREES]; /* Kirkwood's factors; zeros in a vacuum */
  fs_cavity cavity;

  fs_vector *position;                 /* after the atoms', those that their frames borrow from other ranks */
  fs_multipole *permanent;             /* in the laboratory's frame */
  fs_vector *induced[FS_INDUCED_SETS]; /* null where that is zero */
  double *born_radius;
} fs_polar_model;

/* Far away, the solvent multiplies the energy of two degrees by this. */
FS_SHARED double fs_far_factor(const fs_polar_model *model, int degree, int other) {
  return 1 + (model->reaction[degree] + model->reaction[other]) / 2;
}

/* The dipoles whose own energy is taken out again. Direct ones do not act on each other. */
FS_SHARED const fs_vector *fs_deducted(const fs_polar_model *model) {
  return model->mutual ? model->induced[FS_GAP] : model->induced[FS_MEAN];
}

FS_SHARED fs_vector fs_vector_or_zero(const fs_vector *vectors, int64_t atom) {
  const fs_vector zero = {{0, 0, 0}};
  return vectors ? vectors[atom] : zero;
}

FS_SHARED fs_multipole fs_polarized(const fs_polar_model *model, int64_t atom) {
  fs_multipole whole = model->permanent[atom];
  const fs_vector mean = fs_vector_or_zero(model->induced[FS_MEAN], atom);
  FS_UNROLL for (int k = 0; k < 3; k++) whole.dipole[k] += mean.along[k];
  return whole;
}

/* The first atom's position less the nearest image of the second's. */
FS_SHARED void fs_separate_atoms(const fs_polar_model *model, int64_t first, int64_t second,
                                 double apart[3]) {
  FS_UNROLL for (int k = 0; k < 3; k++) apart[k] =
      model->position[first].along[k] - model->position[second].along[k];
  if (model->lattice.periodic) fs_move(&model->lattice, fs_nearest_image(&model->lattice, apart), apart);
}

#endif
