/* Legendre polynomials on [-1, 1], in which a box's moments are kept, and Gauss's nodes. */
#ifndef FS_LEGENDRE_H
#define FS_LEGENDRE_H

#include "base/portable.h"
FS_BEGIN_C

enum { FS_MOST_NODES = 64 };

/* n / (n + 1), which spares the recurrence a division. */
typedef struct {
  double of[FS_MOST_NODES];
} fs_legendre_ratios;

fs_legendre_ratios fs_make_legendre_ratios(void);

/* P_(n+1) at u, from P_n and the one before. */
FS_SHARED double fs_next_legendre(double ratio, double u, double value, double before) {
  const double raised = u * value;
  return raised + ratio * (raised - before);
}

/* Writes `weight` times the first `count` polynomials at u, or times their slopes, `stride` apart. */
FS_SHARED void fs_legendre(const fs_legendre_ratios *ratio, double u, int count, bool slopes, double weight,
                           double *out, int stride) {
  double value = weight, before = 0, slope = 0;
  for (int n = 0; n < count; n++, out += stride) {
    const double next = fs_next_legendre(ratio->of[n], u, value, before);
    *out = slopes ? slope : value;
    if (slopes) slope = u * slope + (n + 1) * value;
    before = value, value = next;
  }
}

void fs_gauss_nodes(int count, double node[], double weight[]);

/* [count][count]: from moments to the charges at the nodes that have the same moments. */
void fs_moments_to_nodes(int count, double matrix[]);

/* [count][count]: from the moments of an interval's lower half to its own. For the upper half, entries whose
 * row and column differ by an odd number change sign. */
void fs_moments_to_parent(int count, double matrix[]);

FS_END_C
#endif
