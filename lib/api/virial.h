/* The virial is the moment of the forces. A relative error in those counts by their distance from the centre,
 * so its sums may need a finer tolerance than the caller's. */
#ifndef FS_VIRIAL_H
#define FS_VIRIAL_H

#include "math/laws.h"
#include "sum/engine.h"

/* In the tree's units. */
typedef struct {
  fs_hessian derivative; /* of the energy, by each entry of a symmetric strain */
  double error;          /* to be expected of that, for each unit of the sum's tolerance */
  double energy_scale;   /* at most the one of the error contract */
} fs_stress;

/* From the present results: those at the particles, or if they were alone, those at all slots. The derivative
 * is the sum of both in a periodic cell. `tolerance` is the caller's. */
farsum_status fs_find_stress(fs_engine *engine, double tolerance, fs_stress *stress);

/* The sum of charge times potential and of dipole times gradient, over the particles. */
farsum_status fs_twice_energy(fs_engine *engine, double *sum);

#endif
