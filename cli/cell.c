#include "cell.h"

#include <math.h>

bool cell_set_vectors(cell *self, int count, const double *numbers) {
  if (count != 3 && count != 9) return false;
  for (int i = 0; i < 9; i++) self->vectors[i] = count == 9 ? numbers[i] : i % 4 ? 0 : numbers[i / 4];
  self->has_vectors = true;
  return true;
}

int cell_dimensions(const cell *self) { return self->periodic[0] + self->periodic[1] + self->periodic[2]; }

double cell_volume(const cell *self) {
  const double *a = self->vectors, *b = a + 3, *c = a + 6;
  return fabs(a[0] * (b[1] * c[2] - b[2] * c[1]) + a[1] * (b[2] * c[0] - b[0] * c[2]) +
              a[2] * (b[0] * c[1] - b[1] * c[0]));
}
