/* The smooth part of Ewald's sum, averaged along the periodic directions. Each source is then a sheet or a
 * line, whose fields reach far and cancel, hence the long doubles. */
#include "reference/profile.h"
#include "reference/system.h"

#define EULER 0.577215664901532860606512090082402431L

/* A source as the target sees it, in the lattice's coordinates. */
typedef struct {
  long double apart[3];
  double charge, dipole[3];
} source;

/* The potential is -(2 pi / area) (z erf(alpha z) + exp(-alpha^2 z^2) / (alpha sqrt(pi))) (Parry 1975,
 * Surface Science 49, 433). This leaves out the first factor. */
static void add_sheet(double alpha, const source *s, fs_reference_field *field) {
  const long double z = s->apart[2];
  const double x = alpha * (double)z;
  const bool inside = fabs(x) < FS_REFERENCE_DECAY;
  const double step = inside ? erf(x) : copysign(1, x);
  const double bell = inside ? exp(-x * x) * (double)(1 / sqrtl(FS_REFERENCE_PI)) : 0;
  const long double charge = s->charge, dipole = s->dipole[2], curvature = 2 * alpha * bell;
  field->value += charge * (z * step + bell / alpha) - dipole * step;
  field->first[2] += charge * step - dipole * curvature;
  field->second[2][2] += (charge + 2 * alpha * x * dipole) * curvature;
}

/* Ein(u), the integral of (1 - exp(-t)) / t from 0 to u, and its first three derivatives (NIST's Digital
 * Library of Mathematical Functions, 6.2.4, 6.6.4 and 6.9.1). */
static void entire_exponential_integral(long double u, long double ein[4]) {
  const double x = (double)u, decayed = x < fs_square(FS_REFERENCE_DECAY) ? exp(-x) : 0;
  if (x < 3) {
    /* moment is the integral of t^n exp(-x t) from 0 to 1 */
    double series = 0, moment = 0;
    for (int n = x < 0.25 ? 14 : 29; n > 0; n--) {
      const double inverse = 1.0 / n;
      series = (inverse - series) * (x * inverse);
      moment = (x * moment + decayed) * inverse;
      if (n < 4) ein[n] = n == 2 ? -moment : moment;
    }
    ein[0] = series;
    return;
  }
  double fraction = 0;
  for (int n = decayed > 0 ? 2 + (int)(100 / x) : 0; n > 0; n--)
    fraction = n * n / (x + 2 * n + 1 - fraction);
  const long double inverse = 1 / u;
  ein[0] = EULER + logl(u) + decayed / (x + 1 - fraction);
  ein[1] = (1.0L - decayed) * inverse;
  ein[2] = (decayed - ein[1]) * inverse;
  ein[3] = (-decayed - 2 * ein[2]) * inverse;
}

/* The potential is -Ein(alpha^2 rho^2) / period, up to a constant (Porto 2000, J. Phys. A 33, 6211). This
 * leaves out -1 / period. */
static void add_line(double alpha, const source *s, fs_reference_field *field) {
  const long double *x = s->apart, rate = 2.0L * alpha * alpha;
  long double ein[4] = {0};
  entire_exponential_integral(rate / 2 * (x[1] * x[1] + x[2] * x[2]), ein);
  const long double first = rate * ein[1], second = rate * rate * ein[2], third = rate * rate * rate * ein[3];
  const long double along = s->dipole[1] * x[1] + s->dipole[2] * x[2];
  const long double even = s->charge * first - along * second, radial = s->charge * second - along * third;
  field->value += s->charge * ein[0] - along * first;
  for (int i = 1; i < 3; i++) {
    field->first[i] += even * x[i] - first * s->dipole[i];
    for (int k = 1; k <= i; k++)
      field->second[i][k] +=
          (i == k ? even : 0) + radial * x[i] * x[k] - second * (s->dipole[i] * x[k] + x[i] * s->dipole[k]);
  }
}

static void add_field(fs_reference_field *to, long double factor, const fs_reference_field *from) {
  to->value += factor * from->value;
  for (int i = 0; i < 3; i++) {
    to->first[i] += factor * from->first[i];
    for (int k = 0; k <= i; k++) to->second[i][k] += factor * from->second[i][k];
  }
}

double fs_reference_add_mean(const fs_reference_system *system, const double coordinate[3],
                             fs_reference_field *field) {
  const fs_reference_lattice *lattice = &system->lattice;
  if (lattice->rank == 3) { /* the background */
    field->value -= FS_REFERENCE_PI * system->net_charge / lattice->volume / system->alpha / system->alpha;
    return 0;
  }
  void (*add_source)(double, const source *, fs_reference_field *) =
      lattice->rank == 2 ? add_sheet : add_line;
  fs_reference_field sum = {0};
  double least_square = INFINITY;
  for (int64_t j = 0; j < system->sources.count; j++) {
    source s = {.charge = system->sources.charge[j]};
    double dipole[3], square = 0;
    fs_reference_dipole_of(system, j, dipole);
    for (int i = lattice->rank; i < 3; i++) {
      s.apart[i] = (long double)coordinate[i] - system->coordinate[i][j];
      s.dipole[i] = fs_dot(dipole, lattice->dual[i]);
      square += fs_square((double)s.apart[i]);
    }
    least_square = FS_MIN(least_square, square);
    add_source(system->alpha, &s, &sum);
  }
  const double inverse_period = 1 / fs_reference_norm(lattice->basis[0].high);
  const long double net = system->sources.anchor ? system->sources.anchored_charge : system->net_charge;
  if (system->sources.anchor) { /* each part picks its own splitting, but these charges must cancel */
    source unit = {.charge = 1};
    fs_reference_field field_of_unit = {0};
    for (int i = lattice->rank; i < 3; i++) unit.apart[i] = (long double)coordinate[i] - system->anchor[i];
    add_source(inverse_period, &unit, &field_of_unit);
    add_field(&sum, net - system->net_charge, &field_of_unit);
  }
  if (lattice->rank == 1) /* Ein(u) tends to EULER + ln(u) */
    sum.value -= EULER * net + 2 * system->net_charge * logl((long double)system->alpha / inverse_period);
  add_field(field, (lattice->rank == 2 ? -2 * FS_REFERENCE_PI : -1) / lattice->volume, &sum);
  return sqrt(least_square);
}
