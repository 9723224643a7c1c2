#include "strain.h"

#include "cells.h"

static const double STRAIN = 0x1p-18;

/* Keeps 33 bits of the largest value, and no finer ones of the rest, so that a strain rounds nothing. */
static void snap(int64_t count, double *values) {
  double largest = 1;
  for (int64_t i = 0; i < count; i++) largest = fmax(largest, fabs(values[i]));
  const double unit = ldexp(1, ilogb(largest) - 32);
  for (int64_t i = 0; i < count; i++) values[i] = round(values[i] / unit) * unit;
}

static long double strained_energy(const problem *p, int a, int b, double amount) {
  const int mark = ownership_mark();
  double strain[3][3] = {{0}};
  strain[a][b] += amount / 2, strain[b][a] += amount / 2;
  const problem moved = strained(p, strain);
  const truth t = find_truth(&moved);
  const long double energy = exact_energy(&moved, &t);
  release_since(mark);
  return energy;
}

expectation expect(const problem *p) {
  snap(3 * p->sources, *p->source);
  if (p->cell) snap(9, *p->cell);
  expectation e = {.t = find_truth(p)};
  for (int a = 0; a < 3; a++)
    for (int b = 0; b <= a; b++)
      e.virial[a][b] = e.virial[b][a] =
          (double)(strained_energy(p, a, b, -STRAIN) - strained_energy(p, a, b, STRAIN)) / (2 * STRAIN);
  return e;
}

void check_virial(const problem *p, const expectation *e, const double virial[9], double tolerance) {
  const double allowed = tolerance * energy_scale(p, &e->t, tolerance);
  for (int k = 0; k < 9; k++)
    CHECK_THAT(fabs(virial[k] - e->virial[k / 3][k % 3]) <= allowed,
               "virial %c%c is %.12g, not %.12g within %.2g", "xyz"[k / 3], "xyz"[k % 3], virial[k],
               e -> virial[k / 3][k % 3], allowed);
}
