/* A periodic cell, as a file or the command line gives it. All zero is open space. */
#ifndef CLI_CELL_H
#define CLI_CELL_H

#include <stdbool.h>

typedef struct {
  bool has_vectors;
  double vectors[9]; /* a, b, c */
  int periodic[3];
  const char *doubt; /* what suggests a cell, if the input does not say whether that repeats; or null */
} cell;

/* From three edges along the axes, or the nine numbers of a, b and c. False for any other count. */
bool cell_set_vectors(cell *self, int count, const double *numbers);

/* From the lengths of a, b and c and the angles between them in degrees, with a along x and b in the plane
 * xy. False if there is no such cell. */
bool cell_set_parameters(cell *self, const double lengths_and_angles[6]);

/* From a snapshot's BoxSize of one or three edges, which is in doubt since isolated systems have one too. */
void cell_set_box_size(cell *self, int count, const double *edges);

/* How many directions are periodic. */
int cell_dimensions(const cell *self);

/* From multiples of a, b and c to a position. */
void cell_unscale(const cell *self, double point[3]);

/* Of all three vectors, periodic or not. */
double cell_volume(const cell *self);

#endif
