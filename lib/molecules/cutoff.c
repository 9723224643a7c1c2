/* What follows from a cut-off: its modifier's constants, and the dispersion correction. */
#include "math/legendre.h"
#include "molecules/lennard_jones.h"
#include "molecules/pair_steps.h"

enum { NODES = 24 }; /* of Gauss's rule, over each doubling of the distance */

static int exponent_of(int power) { return power == FS_REPULSION ? 12 : 6; }

void fs_shape_modifier(fs_short_law *law) {
  const double c = law->cutoff, s = law->start, width = c - s;
  if (law->modifier == FARSUM_MODIFIER_SWITCH) law->bend[0][0] = 1 / width;
  if (law->modifier == FARSUM_MODIFIER_CHARMM_SWITCH) law->bend[0][0] = 1 / (width * (c + s));
  for (int k = 0; k < FS_POWERS; k++) {
    const int n = exponent_of(k);
    const double at_end = fs_power(1 / c, n);
    if (law->modifier == FARSUM_MODIFIER_SHIFT) law->offset[k] = at_end;
    if (law->modifier == FARSUM_MODIFIER_CHARMM_FORCE_SWITCH) {
      law->offset[k] = fs_power(1 / (s * c), n / 2);
      law->bend[0][k] = 1 / (1 - fs_power(s / c, n / 2)), law->bend[1][k] = sqrt(at_end);
    }
    if (law->modifier == FARSUM_MODIFIER_FORCE_SWITCH) { /* from GROMACS's reference manual */
      const double common = n * at_end / fs_square(c * width);
      law->bend[0][k] = -common * ((n + 4) * c - (n + 1) * s);
      law->bend[1][k] = common * ((n + 3) * c - (n + 1) * s) / width;
      law->offset[k] = at_end - fs_power(width, 3) * (law->bend[0][k] / 3 + law->bend[1][k] * width / 4);
    }
  }
}

/* The integral of r^2 times what the law lacks of the plain one. */
static double integrate_omitted(const fs_short_law *law, const double coefficient[FS_POWERS]) {
  const double c = law->cutoff,
               flat = law->modifier < FARSUM_MODIFIER_SWITCH ? c : fmax(law->start, 1e-6 * c);
  double node[NODES], weight[NODES];
  double sum = coefficient[FS_REPULSION] / (9 * fs_power(c, 9)) -
               coefficient[FS_ATTRACTION] / (3 * fs_power(c, 3)) +
               fs_combined(coefficient, law->offset) * fs_power(flat, 3) / 3;
  fs_gauss_nodes(NODES, node, weight);
  for (int panel = 0; ldexp(flat, panel) < c; panel++) {
    const double low = ldexp(flat, panel), half = (fmin(2 * low, c) - low) / 2;
    for (int i = 0; i < NODES; i++) {
      const double r = low + half * (1 + node[i]);
      double change[2];
      fs_modify_lennard_jones(law, coefficient, r * r, 1 / r, change);
      sum -= half * weight[i] * r * r * change[0];
    }
  }
  return sum;
}

/* Over all ordered pairs, and each member with itself once more. A sum of sigmas is raised to its power by
 * the binomial theorem, so that the cost is linear. */
static farsum_status sum_by_sigmas(const fs_pair_sum *job, fs_ranks *ranks, int n, double *sum) {
  const bool adds = job->law.rule == FS_ADDING_SIGMAS;
  double moment[14] = {0}; /* and after those the pairs i = j */
  for (int32_t i = 0; i < job->members.count; i++) {
    const double size = fs_view_read(&job->members.parameter[0], i, 0),
                 depth = fs_view_read(&job->members.parameter[1], i, 0);
    for (int k = 0; k <= n; k++) moment[k] += depth * fs_power(size, k);
    moment[n + 1] += depth * depth * fs_power(adds ? 2 * size : size * size, n);
  }
  FS_TRY(fs_sum_over(ranks, moment, n + 2));
  *sum = moment[n + 1] + (adds ? 0 : moment[n] * moment[n]);
  double binomial = 1;
  for (int k = 0; adds && k <= n; binomial = binomial * (n - k) / (k + 1), k++)
    *sum += binomial * moment[k] * moment[n - k];
  return FARSUM_OK;
}

static double sum_by_types(const fs_pair_sum *job, int power, const double count[]) {
  const int64_t types = job->law.types;
  double sum = 0;
  for (int64_t i = 0; i < types; i++)
    for (int64_t j = 0; j < types; j++)
      sum += count[i] * (count[j] + (i == j)) *
             ((const double *)job->law.table[0])[(FS_POWERS * i + power) * types + j];
  return sum;
}

/* As in OpenMM, the mean is over the pairs i <= j, whatever their exceptions. */
farsum_status fs_dispersion_tail(const fs_pair_sum *on_host, fs_ranks *ranks, int64_t atoms, double of_type[],
                                 double *tail) {
  const bool by_types = on_host->law.rule == FS_BY_TYPES;
  const double n = (double)atoms;
  double mean[FS_POWERS];
  for (int32_t i = 0; i < on_host->law.types; i++) of_type[i] = 0;
  for (int32_t i = 0; by_types && i < on_host->members.count; i++)
    of_type[(int32_t)fs_view_read(&on_host->members.parameter[0], i, 0)]++;
  if (by_types) FS_TRY(fs_sum_over(ranks, of_type, on_host->law.types));
  for (int k = 0; k < FS_POWERS; k++) {
    if (by_types)
      mean[k] = sum_by_types(on_host, k, of_type);
    else
      FS_TRY(sum_by_sigmas(on_host, ranks, exponent_of(k), &mean[k]));
    mean[k] /= n * (n + 1);
  }
  *tail = FS_TWO_PI * n * n * integrate_omitted(&on_host->law, mean);
  return FARSUM_OK;
}
