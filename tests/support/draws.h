/* Problems and options drawn at random. Case i has seed --seed + i, and depends on nothing else but --size,
 * so a failure's own description replays it. */
#ifndef TESTS_DRAWS_H
#define TESTS_DRAWS_H

#include "problem.h"

typedef struct {
  generator random;
  double most; /* particles in a part */
  char recipe[950];
} draw;

typedef void case_checker(const draw *d, options o, const problem *p);

/* `name` is the calling test's. With `jobs` the problems have features and vectors. */
void check_random_problems(const char *name, bool jobs, bool exclusions, case_checker *check_case);
void check_random_cells(const char *name, case_checker *check_case);
void check_random_cell(draw d, case_checker *check_case);

#endif
