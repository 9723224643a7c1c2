/* The lengths between which the meshes' species lie. */
#ifndef FS_SOFT_KNOTS_H
#define FS_SOFT_KNOTS_H

#include "sum/engine.h"

enum { FS_MOST_EXACT = 33, FS_MOST_KNOTS = 80 };

/* Either all the lengths that there are; or those that many particles have, and enough others that no two
 * neighbours differ by more than a factor of two. */
typedef struct {
  int count;
  double square[FS_MOST_KNOTS]; /* ascending */
  double share[FS_MOST_KNOTS];  /* of the species, between each knot and the next */
  /* In the logarithm of the length: an even distribution this wide needs as many species; and the lengths of
   * neighbours differ by about so much. */
  double width, scatter;
  double sparse_below; /* a square: the knots ran out there, so no mesh can tell shorter lengths apart */
} fs_knots;

/* Sets the meshes' knots, and whether their job has all lengths. */
farsum_status fs_find_knots(fs_engine *engine);

#endif
