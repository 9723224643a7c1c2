/* The reference's own pair laws. With n the unit vector from the source to the target, a potential f(r) has
 *
 *   the gradient  slope n,  the Hessian  even I + radial n n,
 *   and third derivatives  mixed (I n, in its three arrangements) + cubic n n n,  where
 *
 *   slope = f',  even = f' / r,  radial = f'' - even,  mixed = radial / r,  cubic = radial' - 2 mixed. */
#ifndef FS_REFERENCE_PROFILE_H
#define FS_REFERENCE_PROFILE_H

#include "base/portable.h"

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

static inline double fs_reference_support(double length) { return 2.8 * length; }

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

#endif
