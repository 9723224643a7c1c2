/* The virial is the moment of the forces. A relative error in those counts by their distance from the centre,
 * so its sums may need a finer tolerance than the caller's. */
#ifndef FS_VIRIAL_H
#define FS_VIRIAL_H

#include "control/control.h"
#include "pair/field.h"

/* In the tree's units. */
typedef struct {
  fs_hessian derivative;  /* of the energy, by each entry of a symmetric strain */
  double error;           /* that it may have, apart from rounding; 0 if the sum cannot be made finer */
  double error_in_double; /* what is expected to remain of that with a near field in double */
  double rounding;        /* what doubles leave of it, at any tolerance */
  double energy_scale;    /* at most the one of the error contract */
} fs_stress;

typedef struct {
  fs_request request;
  fs_stress stress;
  bool done;
} fs_stress_sum;

/* In a periodic cell the derivative takes a second sum, in which the particles act alone on their images. The
 * one with the images comes last, so that its results stay. */
typedef enum { FS_WITH_IMAGES, FS_PARTICLES_ALONE } fs_stress_turn;

typedef struct {
  fs_stress_sum sum[2];
  fs_stress_turn turn; /* of the sum that is due, or under way */
  double tolerance;    /* the caller's */
  fs_hessian by_strain;
} fs_virial_sums;

/* Without a virial, that is one sum as requested. */
fs_virial_sums fs_plan_virial(const fs_engine *engine, const fs_request *request);

/* Follows each sum, and either asks for another or sets `by_strain`. `control` is null if none judged it. */
farsum_status fs_review_virial(fs_engine *engine, const fs_control *control, fs_virial_sums *sums,
                               bool *again);

/* The sum of charge times potential and of dipole times gradient, over the particles. */
farsum_status fs_twice_energy(fs_engine *engine, double *sum);

#endif
