/* Problems with excluded pairs. All are drawn in the unit cube. */
#ifndef TESTS_MOLECULES_H
#define TESTS_MOLECULES_H

#include "problem.h"

/* Room for so many pairs, to be added one by one. */
void allow_pairs(problem *p, int64_t most);
void add_pair(problem *p, int64_t first, int64_t second, double scale);

/* Three sites a molecule, without their own pairs, and without scales. Those on a face of the cube are cut by
 * it, and go on at the opposite one. */
problem new_water(int64_t molecules, uint64_t seed);

/* Charges, each with an excluded partner of the other sign from `closest` to `furthest` away. */
problem new_drude_pairs(int64_t pairs, double closest, double furthest, uint64_t seed);

/* Pairs that follow each other, as in BINARIES and DUPLICATES, and pairs at random, with several scales. */
problem with_exclusions(problem p, uint64_t seed);

#endif
