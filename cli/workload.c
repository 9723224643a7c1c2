#include "workload.h"

#include "console.h"
#include <math.h>
#include <stdlib.h>

const char *const workload_names[] = {"cube", "neutral", "plummer", "sphere", NULL};

/* The state of erand48, whose sequence POSIX fixes: a seed gives the same draws everywhere. */
typedef struct {
  unsigned short state[3];
} generator;

static generator seeded(uint32_t seed) { return (generator){{0x330E, seed & 0xFFFF, seed >> 16}}; }

static double uniform(generator *random, double low, double high) {
  return low + (high - low) * erand48(random->state);
}

static void place_on_sphere(generator *random, double radius, double position[3]) {
  double z = uniform(random, -1, 1), angle = uniform(random, 0, 2 * M_PI), ring = sqrt(1 - z * z);
  position[0] = radius * ring * cos(angle);
  position[1] = radius * ring * sin(angle);
  position[2] = radius * z;
}

/* Inverts the enclosed mass r^3 / (1 + r^2)^(3/2), leaving out the outermost thousandth. */
static double plummer_radius(generator *random) {
  double root = cbrt(uniform(random, 0, 0.999));
  return root / sqrt(1 - root * root);
}

static void neutralise(rows *particles) {
  double total = 0;
  for (int64_t i = 0; i < particles->count; i++) total += particles->row[i][CHARGE];
  for (int64_t i = 0; i < particles->count; i++)
    particles->row[i][CHARGE] -= total / (double)particles->count;
}

bool generate_workload(workload shape, int64_t count, uint32_t seed, rows *particles) {
  if (!rows_resize(particles, count)) return false;
  generator random = seeded(seed);
  for (int64_t i = 0; i < count; i++) {
    double *row = particles->row[i];
    if (shape == CUBE || shape == NEUTRAL)
      for (int axis = 0; axis < 3; axis++) row[axis] = uniform(&random, 0, 1);
    else
      place_on_sphere(&random, shape == PLUMMER ? plummer_radius(&random) : 1, row);
    row[CHARGE] = shape == CUBE || shape == PLUMMER ? 1 / (double)count : uniform(&random, -1, 1);
  }
  if (shape == NEUTRAL) neutralise(particles);
  return true;
}

bool fill_cell(const cell *box, rows *particles) {
  if (cell_volume(box) == 0)
    return FAIL("generated particles fill --cell, so it needs a volume: three vectors, periodic or not");
  for (int64_t i = 0; i < particles->count; i++) cell_unscale(box, particles->row[i]);
  return true;
}

static void swap(double *a, double *b) {
  double held = *a;
  *a = *b;
  *b = held;
}

void shuffle_rows(rows *particles, uint32_t seed) {
  generator random = seeded(~seed); /* not the draws that placed generated particles */
  for (int64_t i = particles->count - 1; i > 0; i--) {
    int64_t other = (int64_t)uniform(&random, 0, (double)i + 1);
    for (int column = 0; column < ROW_WIDTH; column++)
      swap(&particles->row[i][column], &particles->row[other][column]);
    if (particles->length) swap(&particles->length[i], &particles->length[other]);
  }
}
