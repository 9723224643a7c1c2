/* A problem with local frames, induced dipoles and Kirkwood's solvent. */
#ifndef TESTS_POLARIZABLE_H
#define TESTS_POLARIZABLE_H

#include "farsum_molecules.h"
#include "problem.h"

enum { FRAMES = 1, MUTUAL = 2, DIRECT = 4, SOLVENT = 8, CELL = 16, WELLS = 32 };

/* A chain of atoms about 0.2 nm apart, with moments of the sizes that AMOEBA has. */
typedef struct {
  problem p;
  int terms;
  double (*quadrupole)[6], *polarizability, *radius, *screening, *p_scale, *d_scale;
  int32_t *kind;
  int64_t (*frame_atom)[3];
} molecule;

molecule new_molecule(int side, int terms);
farsum_status set_molecule(farsum_plan *plan, const molecule *m);

typedef struct {
  double (*force)[3], (*torque)[3], (*induced)[3], *born_radius;
  double energy, terms[FARSUM_TERMS];
} outcome;

/* Full of NaN. */
outcome blank_outcome(int64_t atoms);

/* Sets the points, and runs a job. `guess` may be null. */
farsum_status step(farsum_plan *plan, const molecule *m, const void *guess, outcome *found);

/* These must succeed. The first makes a lone plan. */
farsum_plan *plan_for(const molecule *m, double tolerance);
outcome stepped(farsum_plan *plan, const molecule *m);

/* In the L2 norm. */
double relative_error(const double *found, const double *wanted, int64_t count);

#endif
