/* The reference's own pair laws. With n the unit vector from the source to the target, a potential f(r) has
 *
 *   the gradient  slope n,  the Hessian  even I + radial n n,
 *   and third derivatives  mixed (I n, in its three arrangements) + cubic n n n,  where
 *
 *   slope = f',  even = f' / r,  radial = f'' - even,  mixed = radial / r,  cubic = radial' - 2 mixed. */
#ifndef FS_REFERENCE_PROFILE_H
#define FS_REFERENCE_PROFILE_H

#include "base/portable.h"
#include "farsum.h"

/* All in units of a length that suits the pair, of which `inverse` is the reciprocal. */
typedef struct {
  double inverse, value, slope, even, radial, mixed, cubic;
} fs_profile;

/* f = 1 / s with s^2 = r^2 + length^2, in units of s. Zero for a length and a distance of zero. */
static inline __attribute__((always_inline)) fs_profile fs_plummer_profile(double r, double length) {
  const double nothing = r + length == 0 ? 1.0 : 0.0;
  const double inverse = (1 - nothing) / sqrt(r * r + length * length + nothing), t = r * inverse;
  return (fs_profile){inverse, 1, -t, -1, 3 * t * t, 3 * t, -15 * t * t * t};
}

/* The potential of the cubic spline's density (Springel, Yoshida and White 2001, New Astronomy 6, 79,
 * appendix A), in units of its support: a sum of powers of u, differentiated term by term. They cancel to a
 * hundredth, hence the long doubles. */
static inline fs_profile fs_spline_profile(double r, double support) {
  enum { TERMS = 7 }; /* powers from -1 to 5 */
  static const long double inner[TERMS] = {0, 14.0L / 5, 0, -16.0L / 3, 0, 48.0L / 5, -32.0L / 5};
  static const long double outer[TERMS] = {-1.0L / 15, 16.0L / 5, 0, -32.0L / 3, 16, -48.0L / 5, 32.0L / 15};
  const long double u = (long double)r / support, *coefficient = u < 0.5L ? inner : outer;
  /* The inner terms that would take a negative power have a factor of zero. */
  const long double v = u < 0.5L ? 0 : 1 / u, uu = u * u, vv = v * v;
  const long double powers[] = {vv * vv, vv * v, vv, v, 1, u, uu, uu * u, uu * uu, uu * uu * u};
  const long double *power = powers + 4;
  long double value = 0, even = 0, mixed = 0, cubic = 0;
  FS_UNROLL for (int p = -1; p < TERMS - 1; p++) {
    const long double c = coefficient[p + 1];
    value += c * power[p];
    even += c * p * power[p - 2];
    mixed += c * (p * (p - 2)) * power[p - 3];
    cubic += c * (p * (p - 2) * (p - 4)) * power[p - 3];
  }
  return (fs_profile){1 / support,         (double)value, (double)(even * u), (double)even,
                      (double)(mixed * u), (double)mixed, (double)cubic};
}

#define FS_REFERENCE_PI 3.14159265358979323846264338327950288L

/* moment[n] is the integral of t^2n exp(-x^2 t^2) from 0 to 1: Boys's function (1950, Proc. R. Soc. A 200,
 * 542). With `beyond` it is from 1 to infinity. */
static inline void fs_gaussian_moments(double x, bool beyond, double moment[4]) {
  const double square = x * x, gaussian = exp(-square);
  if (beyond || x >= 1) {
    const double edge = beyond ? gaussian : -gaussian, step = 0.5 / square;
    moment[0] = (double)(sqrtl(FS_REFERENCE_PI) / 2) * (beyond ? erfc(x) : erf(x)) / x;
    for (int n = 0; n < 3; n++) moment[n + 1] = ((2 * n + 1) * moment[n] + edge) * step;
    return;
  }
  /* Upwards the recurrence would cancel; downwards it forgets its start. */
  double latest = 0;
  for (int n = x < 0.125 ? 10 : 20; n >= 0; n--) {
    latest = (2 * square * latest + gaussian) * (1.0 / (2 * n + 1));
    if (n < 4) moment[n] = latest;
  }
}

/* The two parts into which Ewald splits 1 / r, in units of 1 / alpha: erfc(alpha r) / r if `screened`, and
 * otherwise erf(alpha r) / r. */
static inline fs_profile fs_ewald_profile(double r, double alpha, bool screened) {
  const double x = alpha * r, factor = (double)(2 / sqrtl(FS_REFERENCE_PI));
  double moment[4];
  fs_gaussian_moments(x, screened, moment);
  const double even = -2 * factor * moment[1], mixed = 4 * factor * moment[2] * x;
  return (fs_profile){
      alpha, factor * moment[0], even * x, even, mixed * x, mixed, -8 * factor * moment[3] * x * x * x};
}

static inline double fs_reference_pair_length(farsum_softening kernel, double a, double b) {
  return kernel == FARSUM_GAUSSIAN ? sqrt(a * a + b * b) : FS_MAX(a, b);
}

/* In widths: the Gaussian has fallen to exp(-50) there. */
#define FS_REFERENCE_WIDTHS 10.0

/* Within this distance a law has the profile below. Beyond it, it has Plummer's or Newton's. */
static inline double fs_reference_support(farsum_softening kernel, double length) {
  return (kernel == FARSUM_SPLINE ? 2.8 : kernel == FARSUM_GAUSSIAN ? FS_REFERENCE_WIDTHS : 0) * length;
}

static inline fs_profile fs_profile_within(farsum_softening kernel, double r, double support) {
  if (kernel == FARSUM_GAUSSIAN) return fs_ewald_profile(r, FS_REFERENCE_WIDTHS / sqrt(2) / support, false);
  return kernel == FARSUM_SPLINE ? fs_spline_profile(r, support) : fs_plummer_profile(r, 0);
}

#endif
