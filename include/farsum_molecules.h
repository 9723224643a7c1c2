/* farsum for molecules: Lennard-Jones terms beside the Coulomb sum, and that sum's fast and slow parts.
 * doc/force_fields.md is the manual.
 *
 * Arrays are on the host, follow the sources' order, and stay while the points move. A count of 0 clears
 * them. Every setter applies from the next evaluation on, and a refused one leaves the plan as it was.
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

/* The entries of a job's `energy_terms`. No term of this release has an energy of polarization or a cavity.
 */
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

#ifdef __cplusplus
}
#endif
#endif
