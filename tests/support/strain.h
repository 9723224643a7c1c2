/* The virial, from differences of the reference's energy under strain. */
#ifndef TESTS_STRAIN_H
#define TESTS_STRAIN_H

#include "judge.h"

typedef struct {
  truth t;
  double virial[3][3];
} expectation;

/* First rounds the problem's positions and cell, in place. */
expectation expect(const problem *p);

void check_virial(const problem *p, const expectation *e, const double virial[9], double tolerance);

#endif
