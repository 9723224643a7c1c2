/* Measures corner_relief (lib/sum/ladder.c): the variance of M2L's truncation error that block norms
 * predict, over the true one for a source and a target at random places in their cubes.
 *
 *   anisotropy [SAMPLES]
 *
 * Prints a CSV row for each offset and order. Like that function, it leaves the source's monopole out. */
#include "sum/ladder.h"

#include "support/random.h"

#include <stdio.h>
#include <stdlib.h>

enum { TOP = FS_MODEL_DEGREES, DEFAULT_SAMPLES = 6000, DENSITIES = 3 };

typedef struct {
  double target[3], source[3]; /* from their cells' centres */
} pair;

typedef struct {
  double of[TOP + 1][FS_OUTPUTS]; /* by order */
} variances;

static double dot(const double a[3], const double b[3]) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

/* What each order leaves out of 1 / |d + t - s|. Its term of degree n in s and k in t follows from a
 * recurrence like Legendre's, with no harmonics. */
static void truncation_errors(const double d[3], const pair *at, double error[TOP + 1]) {
  const double *t = at->target, *s = at->source;
  const double dd = dot(d, d), dt = dot(d, t), ds = dot(d, s), tt = dot(t, t), ss = dot(s, s), ts = dot(t, s);
  double term[TOP + 3][TOP + 3] = {{0}}, shell[TOP + 1] = {0}; /* term[n + 2][k + 2] */
  term[2][2] = 1 / sqrt(dd);
  for (int i = 2; i < TOP + 3; i++)
    for (int j = i == 2 ? 3 : 2; j < TOP + 3; j++) {
      const int degree = i + j - 4;
      const double linear = dt * term[i][j - 1] - ds * term[i - 1][j];
      const double quadratic = tt * term[i][j - 2] + ss * term[i - 2][j] - 2 * ts * term[i - 1][j - 1];
      term[i][j] = -((2 * degree - 1) * linear + (degree - 1) * quadratic) / (degree * dd);
      if (i > 2) shell[FS_MAX(i, j) - 2] += term[i][j];
    }
  error[TOP] = 0;
  for (int p = TOP; p > 0; p--) error[p - 1] = error[p] + shell[p];
}

/* High orders err only near corners, so samples take turns among densities that crowd ever closer to them.
 * Returns the weight that makes up for it. */
static double draw_pair(generator *random, long sample, pair *at) {
  static const double power[DENSITIES] = {1, 5, 14};
  double density[DENSITIES] = {1, 1, 1};
  for (int k = 0; k < 6; k++) {
    const double reach = pow(uniform(random, 0, 1), 1 / power[sample % DENSITIES]);
    (k < 3 ? at->target : at->source)[k % 3] = random_below(random, 2) ? -reach / 2 : reach / 2;
    for (int i = 0; i < DENSITIES; i++) density[i] *= power[i] * pow(reach, power[i] - 1);
  }
  return DENSITIES / (density[0] + density[1] + density[2]);
}

/* Each sample differences the gradient along one axis. */
static variances measured_variances(const double offset[3], long samples) {
  const double step = 1e-6;
  variances mean = {{{0}}};
  generator random = {1};
  for (long sample = 0; sample < samples; sample++) {
    pair at;
    double here[TOP + 1], beside[TOP + 1];
    const double weight = draw_pair(&random, sample, &at) / (double)samples;
    truncation_errors(offset, &at, here);
    at.target[sample / DENSITIES % 3] += step;
    truncation_errors(offset, &at, beside);
    for (int p = 0; p <= TOP; p++) {
      mean.of[p][FS_POTENTIAL] += weight * fs_square(here[p]);
      mean.of[p][FS_GRADIENT] += 3 * weight * fs_square((beside[p] - here[p]) / step);
    }
  }
  return mean;
}

static double predicted_variance(const fs_spectrum *cube, int offset_square, int order, int output) {
  double sum = 0;
  for (int n = 1; n <= TOP; n++) {
    fs_variance block[TOP + 1];
    fs_block_variances(cube, offset_square, n, TOP, block);
    for (int k = n > order ? 0 : order + 1; k <= TOP; k++) sum += block[k].of[FS_HIGHER][output];
  }
  return sum;
}

static void print_ratios(const fs_spectrum *cube, const double offset[3], long samples) {
  static const int orders[] = {2, 4, 7, 10, 15, 21, 31, 39, 47, 55, FARSUM_MAX_ORDER};
  const int square = (int)dot(offset, offset);
  const variances measured = measured_variances(offset, samples);
  for (size_t i = 0; i < sizeof orders / sizeof *orders; i++) {
    printf("%g %g %g,%d,%d", offset[0], offset[1], offset[2], square, orders[i]);
    for (int output = 0; output < FS_OUTPUTS; output++)
      printf(",%.2g", predicted_variance(cube, square, orders[i], output) / measured.of[orders[i]][output]);
    printf("\n");
  }
}

int main(int argc, char **argv) {
  static const double offsets[][3] = {{0, 0, 2}, {0, 1, 2}, {1, 1, 2}, {0, 2, 2},
                                      {1, 2, 2}, {0, 0, 3}, {1, 1, 3}, {2, 2, 2}};
  const long samples = argc > 1 ? strtol(argv[1], NULL, 10) : DEFAULT_SAMPLES;
  if (argc > 2 || samples < 1) {
    (void)fprintf(stderr, "usage: anisotropy [SAMPLES]\n");
    return 2;
  }
  const fs_spectrum cube = fs_cube_spectrum();
  printf("offset,offset_square,order,potential,gradient\n");
  for (size_t i = 0; i < sizeof offsets / sizeof *offsets; i++) print_ratios(&cube, offsets[i], samples);
  return 0;
}
