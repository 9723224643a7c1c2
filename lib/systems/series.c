#include "systems/series.h"

#include "boxes/screening.h"
#include "pair/scalar.h"

enum { TAYLOR_TERMS = 80 };

/* Lanczos's economisation (1938, J. Math. Phys. 17, 123): takes away the multiple of the Chebyshev polynomial
 * that leaves a lower degree. */
static void economise(double series[TAYLOR_TERMS][4], int degree) {
  double monic = 1;
  for (int k = 1; 2 * k <= degree; k++) {
    monic *= -(double)(degree - 2 * k + 2) * (degree - 2 * k + 1) / (4.0 * k * (degree - k));
    for (int n = 0; n < 4; n++) series[degree - 2 * k][n] -= monic * series[degree][n];
  }
}

void fs_fit_smooth_part(double exponent, fs_smooth_part *smooth) {
  double weight[TAYLOR_TERMS + 3], series[TAYLOR_TERMS][4], newton[4];
  fs_screen(1, exponent / 2, true, TAYLOR_TERMS + 2, weight);
  fs_newton_factors(newton);
  for (int n = 0; n < 4; n++) {
    double factor = -newton[n];
    for (int m = 0; m < TAYLOR_TERMS; m++) {
      series[m][n] = factor * weight[n + m];
      factor *= -(n + m + 0.5) / (m + 1) * exponent / 2;
    }
  }
  const double allowed = fmax(exp(-exponent) / 100, 1e-17);
  int terms = TAYLOR_TERMS;
  while (terms > FS_MOST_SMOOTH_TERMS || ldexp(fabs(series[terms - 4][0]), 5 - terms) < allowed)
    for (int i = 0; i < 4; i++) economise(series, --terms);
  smooth->exponent = exponent, smooth->terms = terms;
  for (int i = 0; i < 4 * terms; i++) smooth->coefficient[i / 4][i % 4] = series[terms - 1 - i / 4][i % 4];
}

/* Adds `mass` times each Chebyshev polynomial at u, which is from 0 to 1. */
static void add_moments(double u, double mass, double moment[FS_TAIL_NODES]) {
  double before = 2 * u - 1, value = 1;
  for (int m = 0; m < FS_TAIL_NODES; m++) {
    const double next = 2 * (2 * u - 1) * value - before;
    moment[m] += mass * value, before = value, value = next;
  }
}

/* The images n and -n give 2 / n, and 1 / n^3 times a smooth function of u = (start / n)^2. That is
 * interpolated at Chebyshev's nodes. The constant makes the potential tend to -2 ln(rho) at a period of 1. */
void fs_fit_wire_tail(int level, fs_wire_tail *tail) {
  const int start = fs_tail_start(level), last = 200 * start;
  const double euler = 0.57721566490153286061, beyond = 1 / fs_square(last + 0.5);
  double moment[FS_TAIL_NODES] = {0};
  add_moments(start * start * beyond / 2, beyond / 2 - beyond * beyond / 8, moment);
  for (int n = last; n >= start; n--) add_moments(fs_square((double)start / n), 1 / fs_power(n, 3), moment);
  tail->constant = 2 * (euler - log(2));
  for (int n = 1; n < start; n++) tail->constant -= 2.0 / n;
  for (int k = 0; k < FS_TAIL_NODES; k++) {
    const double angle = FS_TWO_PI * (k + 0.5) / (2 * FS_TAIL_NODES);
    double mass = moment[0] / FS_TAIL_NODES;
    for (int m = 1; m < FS_TAIL_NODES; m++) mass += 2 * moment[m] * cos(m * angle) / FS_TAIL_NODES;
    tail->multiple[k] = start / cos(angle / 2);
    tail->weight[k] = mass * fs_power(tail->multiple[k], 3);
    tail->constant -= 2 * tail->weight[k] / tail->multiple[k];
  }
}
