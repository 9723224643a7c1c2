/* A problem with quadrupoles, and its derivatives up to the third. */
#ifndef TESTS_MULTIPOLES_H
#define TESTS_MULTIPOLES_H

#include "pair/higher.h"
#include "problem.h"

typedef struct {
  problem p;
  double (*quadrupole)[6];
} multipoles;

/* As of charges that are about `size` apart. */
multipoles with_quadrupoles(problem p, double size);

typedef struct {
  result field;
  double (*third)[FS_THIRDS];
} derivatives;

/* Makes the arrays of `found`. */
farsum_status sum_multipoles(farsum_plan *plan, const multipoles *m, bool thirds, derivatives *found);

/* In a lone plan of its own, which must succeed. */
derivatives summed_afresh(options o, const multipoles *m, bool thirds);

#endif
