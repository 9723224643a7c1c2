#include "cell.h"

#include <math.h>

bool cell_set_vectors(cell *self, int count, const double *numbers) {
  if (count != 3 && count != 9) return false;
  for (int i = 0; i < 9; i++) self->vectors[i] = count == 9 ? numbers[i] : i % 4 ? 0 : numbers[i / 4];
  self->has_vectors = true;
  return true;
}

bool cell_set_parameters(cell *self, const double lengths_and_angles[6]) {
  const double *length = lengths_and_angles, *angle = length + 3;
  double cosine[3];
  for (int i = 0; i < 3; i++) cosine[i] = sin((90 - angle[i]) * M_PI / 180); /* exact at a right angle */
  double by = sqrt(1 - cosine[2] * cosine[2]), cy = (cosine[0] - cosine[1] * cosine[2]) / by;
  double vectors[9] = {1, 0, 0, cosine[2], by, 0, cosine[1], cy, sqrt(1 - cosine[1] * cosine[1] - cy * cy)};
  for (int i = 0; i < 9; i++) vectors[i] *= length[i / 3];
  return vectors[0] > 0 && vectors[4] > 0 && vectors[8] > 0 && cell_set_vectors(self, 9, vectors);
}

void cell_set_box_size(cell *self, int count, const double *edges) {
  if (!(edges[0] > 0)) return;
  cell_set_vectors(self, 3, count == 1 ? (double[]){edges[0], edges[0], edges[0]} : edges);
  self->doubt = "a BoxSize";
}

int cell_dimensions(const cell *self) { return self->periodic[0] + self->periodic[1] + self->periodic[2]; }

void cell_unscale(const cell *self, double point[3]) {
  const double *a = self->vectors, *b = a + 3, *c = a + 6, u = point[0], v = point[1], w = point[2];
  for (int axis = 0; axis < 3; axis++) point[axis] = u * a[axis] + v * b[axis] + w * c[axis];
}

double cell_volume(const cell *self) {
  const double *a = self->vectors, *b = a + 3, *c = a + 6;
  return fabs(a[0] * (b[1] * c[2] - b[2] * c[1]) + a[1] * (b[2] * c[0] - b[0] * c[2]) +
              a[2] * (b[0] * c[1] - b[1] * c[0]));
}
