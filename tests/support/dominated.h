/* Problems in which known terms dominate, and the contract's clause for the rest. Cubes are the unit cube. */
#ifndef TESTS_DOMINATED_H
#define TESTS_DOMINATED_H

#include "judge.h"

typedef struct {
  problem p;
  int64_t *master; /* [source]: the one whose term dominates there, or -1 */
} dominated;

/* The first `share` of the sources are in pairs, from `closest` to `furthest` apart. */
dominated new_binaries(geometry shape, charge_law law, int64_t sources, double share, double closest,
                       double furthest);

/* Stars of unit mass, each amid a ring of this radius and mass. */
dominated new_ringed_stars(int64_t stars, int64_t sources, double radius, double ring_mass);

/* Two black holes among stars, each this many times a star's mass. Each dominates the other's place. */
dominated new_black_holes(geometry shape, int64_t sources, double mass, uint64_t seed);

/* The last `count` bodies of one star's ring fall onto it, and give it half their mass. */
void park_on_star(const dominated *d, int64_t count);

/* Both the contract, and that the error is within ten tolerances of the scale without the master's term. */
void check_rest(const dominated *d, const result *r, double tolerance);

#endif
