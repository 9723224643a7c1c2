/* Bessel's functions of orders 0 and 1, to a double's rounding on both back ends. Equations are those of the
 * NIST Digital Library of Mathematical Functions. */
#ifndef FS_MATH_BESSEL_H
#define FS_MATH_BESSEL_H

#include "base/portable.h"

typedef struct {
  double of[2];
} fs_bessel_j;

/* Hankel's expansion (10.17.3), from 20 on. */
FS_SHARED double fs_hankel_series(int order, double x) {
  double part[2] = {0, 0}, term = 1;
  for (int k = 0; k < 30; k++) {
    part[k % 2] += k & 2 ? -term : term;
    term *= (4 * order - fs_square(2 * k + 1)) / (8 * (k + 1) * x);
  }
  const double sum = cos(x) + sin(x), difference = sin(x) - cos(x);
  return (order ? part[0] * difference + part[1] * sum : part[0] * sum - part[1] * difference) /
         sqrt(FS_TWO_PI / 2 * x);
}

/* Below that, the midpoint rule on Bessel's integral (10.9.2), whose integrand is periodic. */
FS_SHARED fs_bessel_j fs_bessel_j_at(double x) {
  enum { POINTS = 16 };
  fs_bessel_j j = {{0, 0}};
  for (int order = 0; x >= 20 && order < 2; order++) j.of[order] = fs_hankel_series(order, x);
  for (int i = 0; x < 20 && i < POINTS; i++) {
    const double sine = sin(FS_TWO_PI * (2 * i + 1) / (8 * POINTS));
    j.of[0] += cos(x * sine) / POINTS, j.of[1] += sine * sin(x * sine) / POINTS;
  }
  return j;
}

typedef struct {
  double zeroth;      /* K_0(y) */
  double first, rest; /* y K_1(y), and 1 less that */
} fs_bessel_k;

/* For y > 0: the series 10.31.2 and its integral, or the trapezoidal rule on 10.32.9. */
FS_SHARED fs_bessel_k fs_bessel_k_at(double y) {
  fs_bessel_k k = {0, 0, 0};
  if (y < 1) {
    double term = 1, logarithm = -log(y / 2) - 0.57721566490153286061;
    for (int n = 1; n <= 10; n++) {
      k.zeroth += term * logarithm, k.rest += term * y * y / (2 * n) * (logarithm + 0.5 / n);
      term *= fs_square(y / (2 * n)), logarithm += 1.0 / n;
    }
    k.first = 1 - k.rest;
    return k;
  }
  const double step = FS_MIN(0.6 / sqrt(y), 0.18);
  for (int i = 0; i < 26; i++) {
    const double height = cosh(i * step), term = (i ? step : step / 2) * exp(-y * height);
    k.zeroth += term, k.first += y * height * term;
  }
  k.rest = 1 - k.first;
  return k;
}

#endif
