#include "reference/short_range.h"

#include <complex.h>

typedef long double complex number;

#define STEP 0x1p-100L /* of the distance */

static number power(number x, int n) {
  number result = 1;
  for (int i = 0; i < n; i++) result *= x;
  return result;
}

static long double length_of(const double apart[3]) {
  return sqrtl((long double)apart[0] * apart[0] + (long double)apart[1] * apart[1] +
               (long double)apart[2] * apart[2]);
}

static void add(fs_short_field *field, const double apart[3], long double distance, number energy) {
  field->energy += creall(energy);
  for (int k = 0; k < 3; k++) field->gradient[k] += cimagl(energy) / (STEP * distance) * apart[k] / distance;
}

static number force_switched(number r, int n, long double s, long double c) {
  const long double common = n / (powl(c, n + 2) * (c - s) * (c - s));
  const number u = creall(r) > s ? r - s : 0;
  return 1 / power(r, n) + common * ((n + 4) * c - (n + 1) * s) * power(u, 3) / 3 -
         common * ((n + 3) * c - (n + 1) * s) / (c - s) * power(u, 4) / 4;
}

/* What stands for r^-n. */
static number modified(number r, int n, fs_reference_cutoff cutoff) {
  const long double s = cutoff.start, c = cutoff.cutoff;
  const number plain = 1 / power(r, n), t = (r - s) / (c - s);
  const bool past = creall(r) > s;
  const int m = n / 2;
  switch (cutoff.modifier) {
  case FARSUM_MODIFIER_SHIFT:
    return plain - powl(c, -n);
  case FARSUM_MODIFIER_SWITCH:
    return past ? plain * (1 - 10 * power(t, 3) + 15 * power(t, 4) - 6 * power(t, 5)) : plain;
  case FARSUM_MODIFIER_CHARMM_SWITCH:
    return past ? plain * power(c * c - r * r, 2) * (c * c + 2 * r * r - 3 * s * s) / powl(c * c - s * s, 3)
                : plain;
  case FARSUM_MODIFIER_CHARMM_FORCE_SWITCH:
    return past ? powl(c, m) * power(1 / power(r, m) - powl(c, -m), 2) / (powl(c, m) - powl(s, m))
                : plain - powl(s * c, -m);
  case FARSUM_MODIFIER_FORCE_SWITCH:
    return force_switched(r, n, s, c) - force_switched(c, n, s, c);
  default:
    return plain;
  }
}

void fs_reference_lennard_jones(fs_short_field *field, const double apart[3], long double a, long double b,
                                fs_reference_cutoff cutoff) {
  const long double distance = length_of(apart);
  if (distance >= cutoff.cutoff || (a == 0 && b == 0)) return;
  const number r = distance * (1 + STEP * I);
  const long double sixth = creall(power(distance, 6));
  add(field, apart, distance, a * modified(r, 12, cutoff) - b * modified(r, 6, cutoff));
  field->largest =
      fmax(field->largest, (double)(fmaxl(12 * fabsl(a) / sixth, 6 * fabsl(b)) / sixth / distance));
}

void fs_reference_fast_coulomb(fs_short_field *field, const double apart[3], double charge,
                               farsum_split split, double distance) {
  const long double length = length_of(apart), c = distance;
  if (length >= c || length == 0) return;
  const number r = length * (1 + STEP * I),
               smooth = split == FARSUM_SPLIT_C1
                            ? (3 - r * r / (c * c)) / (2 * c)
                            : r * r / (c * c * c) * (10 - 15 * r / c + 6 * r * r / (c * c));
  add(field, apart, length, charge * (1 / r - smooth));
  field->largest = fmax(field->largest, (double)(fabs(charge) / (length * length)));
}
