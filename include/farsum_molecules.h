/* farsum for molecules: Lennard-Jones terms beside the Coulomb sum, that sum's fast and slow parts, and
 * polarizable multipoles in a vacuum or a solvent. doc/force_fields.md and doc/polarization.md are the
 * manual.
 *
 * Arrays are on the host, follow the sources' order, and stay while the points move. A count of 0 clears
 * them. Every setter applies from the next evaluation on, and a refused one leaves the plan as it was.
 * Over MPI all are collective: a rank gives the arrays of its own atoms, names atoms by their global indices,
 * and passes the same rules and numbers as the others. A term is cleared if all counts are 0.
 * SPDX-License-Identifier: BSD-3-Clause */
#ifndef FARSUM_MOLECULES_H
#define FARSUM_MOLECULES_H

#include "farsum.h"

#ifdef __cplusplus
extern "C" {
#endif

#define FARSUM_MAX_TYPES 4096

/* A pair's sigma is the mean of its atoms', or their geometric mean. Its epsilon is always the latter. */
typedef enum farsum_combination { FARSUM_LORENTZ_BERTHELOT = 0, FARSUM_GEOMETRIC = 1 } farsum_combination;

typedef enum farsum_modifier {
  FARSUM_MODIFIER_NONE = 0,
  FARSUM_MODIFIER_SHIFT = 1,               /* the energy, to zero at the cut-off */
  FARSUM_MODIFIER_SWITCH = 2,              /* the energy, by a quintic, as in OpenMM and GROMACS */
  FARSUM_MODIFIER_CHARMM_SWITCH = 3,       /* the energy, as in NAMD */
  FARSUM_MODIFIER_CHARMM_FORCE_SWITCH = 4, /* the force, as in NAMD */
  FARSUM_MODIFIER_FORCE_SWITCH = 5         /* the force, as in GROMACS */
} farsum_modifier;

/* How many derivatives of the slow part are continuous. */
typedef enum farsum_split { FARSUM_SPLIT_NONE = 0, FARSUM_SPLIT_C1 = 1, FARSUM_SPLIT_C2 = 2 } farsum_split;

/* For farsum_job. The fast part holds all Lennard-Jones terms. */
typedef enum farsum_part { FARSUM_PART_ALL = 0, FARSUM_PART_FAST = 1, FARSUM_PART_SLOW = 2 } farsum_part;

/* With u, v and w the unit vectors from an atom to its z, x and y atoms: the direction of its z axis, and the
 * one whose part at right angles to that is its x axis. */
typedef enum farsum_frame {
  FARSUM_FRAME_NONE = 0,     /* the laboratory's */
  FARSUM_FRAME_Z_THEN_X = 1, /* u; v. With a y atom, its y axis is reversed where that would lean towards w */
  FARSUM_FRAME_BISECTOR = 2, /* u + v; v */
  FARSUM_FRAME_Z_BISECTOR = 3, /* u; v + w */
  FARSUM_FRAME_THREE_FOLD = 4, /* u + v + w; v */
  FARSUM_FRAME_Z_ONLY = 5      /* u; the laboratory's x, or within 30 degrees of that its y */
} farsum_frame;

/* Whether induced dipoles induce each other. */
typedef enum farsum_polarization {
  FARSUM_POLARIZATION_MUTUAL = 0,
  FARSUM_POLARIZATION_DIRECT = 1
} farsum_polarization;

/* The entries of a job's `energy_terms`. The first includes the permanent moments' energy in a solvent. */
typedef enum farsum_term {
  FARSUM_TERM_ELECTROSTATIC = 0,
  FARSUM_TERM_POLARIZATION = 1,
  FARSUM_TERM_LENNARD_JONES = 2,
  FARSUM_TERM_CAVITY = 3,
  FARSUM_TERMS = 4
} farsum_term;

/* Gives each pair 4 epsilon ((sigma / r)^12 - (sigma / r)^6), which the prefactor does not multiply. */
farsum_status farsum_set_lennard_jones(farsum_plan *plan, int64_t count, const farsum_input *sigmas,
                                       const farsum_input *epsilons, farsum_combination rule);

/* In place of that: a / r^12 - b / r^6, from two symmetric tables of [n_types][n_types]. */
farsum_status farsum_set_lennard_jones_table(farsum_plan *plan, int64_t count, const farsum_input *types,
                                             int64_t n_types, const double *a, const double *b);

/* Exceptions: each pair loses its ordinary term on its nearest image, and takes these parameters, with no
 * cut-off. A pair that farsum_set_exclusions scales to 0 has no term, unless it is among these. */
farsum_status farsum_set_lennard_jones_pairs(farsum_plan *plan, int64_t count, const farsum_input *first,
                                             const farsum_input *second, const farsum_input *sigmas,
                                             const farsum_input *epsilons);

/* Ends the Lennard-Jones terms at `cutoff`; a switch begins at `start`. The default is no modifier and an
 * infinite cut-off, which a cell does not allow: there it must be under half the smallest width. */
farsum_status farsum_set_cutoff(farsum_plan *plan, farsum_modifier modifier, double start, double cutoff);

/* Nonzero: adds the energy that the cut-off and its modifier leave out of a uniform fluid, and its virial. It
 * needs three periodic directions. */
farsum_status farsum_set_dispersion_correction(farsum_plan *plan, int on);

/* Splits 1 / r into a fast part that ends at `distance`, and a smooth rest. */
farsum_status farsum_set_split(farsum_plan *plan, farsum_split kind, double distance);

/* Makes each atom's dipole and quadrupole those of its local frame, and its forces include the torques'. All
 * four arrays have integers. An atom that a frame lacks is -1, or its whole array null. Over MPI an index
 * that names no other atom is refused by the evaluation. */
farsum_status farsum_set_frames(farsum_plan *plan, int64_t count, const farsum_input *kinds,
                                const farsum_input *z_atoms, const farsum_input *x_atoms,
                                const farsum_input *y_atoms);

/* As farsum_set_exclusions with the scales m, which also discards the points. The field that induces dipoles
 * has the scales d, and the one that they have their energy in has p. farsum_set_exclusions sets all three
 * alike. */
farsum_status farsum_set_pair_scales(farsum_plan *plan, int64_t count, const farsum_input *first,
                                     const farsum_input *second, const farsum_input *m, const farsum_input *p,
                                     const farsum_input *d);

/* Induced dipoles with Thole's damping, as in AMOEBA. Null `tholes` are 0.39, and null `dampings` the sixth
 * roots of the polarizabilities, which are volumes. */
farsum_status farsum_set_polarization(farsum_plan *plan, int64_t count, farsum_polarization kind,
                                      const farsum_input *polarizabilities, const farsum_input *tholes,
                                      const farsum_input *dampings);

/* The generalized Kirkwood solvent, in open space. All lengths must be in nm. Null `descreening_radii` are
 * the radii, and null `scales` are 0.69. */
farsum_status farsum_set_kirkwood(farsum_plan *plan, int64_t count, double dielectric,
                                  const farsum_input *radii, const farsum_input *descreening_radii,
                                  const farsum_input *scales, double offset);

/* Gives each atom in that solvent tension (radius + offset + probe)^2 ((radius + offset) / Born radius)^6,
 * which the prefactor does not multiply. A tension of 0 clears it. */
farsum_status farsum_set_cavity(farsum_plan *plan, double tension, double probe, double offset);

#ifdef __cplusplus
}
#endif
#endif
