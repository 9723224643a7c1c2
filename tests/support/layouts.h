/* Every way to describe an array. */
#ifndef TESTS_LAYOUTS_H
#define TESTS_LAYOUTS_H

#include "problem.h"

/* Draws a layout, a type and a memory for each array, and a prefactor. None may change the result from
 * `plain`. A float must hold each of the problem's values. */
void check_random_layouts(generator *random, farsum_plan *plan, const problem *p, const result *plain);

#endif
