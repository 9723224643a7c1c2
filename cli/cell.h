/* A periodic cell, as a file or the command line gives it. All zero is open space. */
#ifndef CLI_CELL_H
#define CLI_CELL_H

#include <stdbool.h>

typedef struct {
  bool has_vectors;
  double vectors[9]; /* a, b, c */
  int periodic[3];
} cell;

/* From three edges along the axes, or the nine numbers of a, b and c. False for any other count. */
bool cell_set_vectors(cell *self, int count, const double *numbers);

/* How many directions are periodic. */
int cell_dimensions(const cell *self);

/* Of all three vectors, periodic or not. */
double cell_volume(const cell *self);

#endif
