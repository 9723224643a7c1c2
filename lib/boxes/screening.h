/* Ewald's split of 1 / r, for solid harmonics of any degree (Nijboer and de Wette 1957, Physica 23, 309). */
#ifndef FS_BOXES_SCREENING_H
#define FS_BOXES_SCREENING_H

#include "base/portable.h"

/* Sets weight[n], for n up to `top`, to what is left of 1 / r^(2n + 1) without its smooth part; or, if
 * `removed`, to minus that part. Either way its derivative by r^2 is -(n + 1/2) weight[n + 1]. */
FS_SHARED void fs_screen(double alpha, double square, bool removed, unsigned top, double weight[]) {
  const double x = alpha * alpha * square;
  double term = 1.1283791670955125739 * alpha * exp(-x); /* alpha^(2n + 1) exp(-x) / Gamma(n + 3/2) */
  if (!removed || x > top + 8) {
    const double distance = sqrt(square), inverse = 1 / square;
    double screened = erfc(alpha * distance) * distance * inverse, whole = removed ? distance * inverse : 0;
    for (unsigned n = 0; n <= top; n++) {
      weight[n] = screened - whole;
      screened = (screened + term) * inverse, whole *= inverse, term *= alpha * alpha / (n + 1.5);
    }
    return;
  }
  for (unsigned n = 0; n <= top; n++) weight[n] = -term, term *= alpha * alpha / (n + 1.5);
  term = weight[top];
  for (unsigned n = top; fabs(term) > 1e-17 * fabs(weight[top]); n++) weight[top] += term *= x / (n + 1.5);
  for (unsigned n = top; n > 0; n--) weight[n - 1] += square * weight[n];
}

/* The transform of the smooth part over a volume, at a squared wave number. At zero it is what makes the mean
 * potential vanish, which puts a uniform background under any net charge. */
FS_SHARED double fs_wave_weight(double alpha, double volume, double square) {
  const double pi = 3.14159265358979323846;
  return square > 0 ? 4 * pi / (volume * square) * exp(-square / (4 * alpha * alpha))
                    : -pi / (alpha * alpha * volume);
}

/* The derivative of its logarithm by the squared wave number. */
FS_SHARED double fs_wave_slope(double alpha, double square) {
  return square > 0 ? -1 / square - 1 / (4 * alpha * alpha) : 0;
}

#endif
