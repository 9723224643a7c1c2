#include "periodic/legendre.h"

void fs_gauss_nodes(int count, double node[], double weight[]) {
  const double pi = acos(-1);
  for (int i = 0; i < (count + 1) / 2; i++) {
    long double u = -cos(pi * (i + 0.75) / (count + 0.5)), slope = 1, step = 1;
    for (bool last = false; !last;) { /* Newton's method, and once more for the slope */
      long double value = 1, before = 0;
      last = fabsl(step) < 1e-12L;
      for (int n = 0; n < count; n++) {
        const long double next = ((2 * n + 1) * u * value - n * before) / (n + 1);
        before = value, value = next;
      }
      slope = count * (before - u * value) / (1 - u * u);
      u -= step = value / slope;
    }
    node[count - 1 - i] = -(node[i] = (double)u);
    weight[count - 1 - i] = weight[i] = (double)(2 / ((1 - u * u) * slope * slope));
  }
}

void fs_moments_to_nodes(int count, double matrix[]) {
  double node[FS_MOST_NODES] = {0}, weight[FS_MOST_NODES] = {0};
  fs_gauss_nodes(count, node, weight);
  for (int i = 0; i < count; i++, matrix += count) {
    fs_legendre(node[i], count, false, weight[i], matrix, 1);
    for (int n = 0; n < count; n++) matrix[n] *= n + 0.5;
  }
}

/* Row n is P_n((u - 1) / 2) as a series in the P_m(u), and follows from the two before as P_n does. */
void fs_moments_to_parent(int count, double matrix[]) {
  for (int i = 0; i < count * count; i++) matrix[i] = i == 0;
  double *row = matrix;
  for (int n = 0; n + 1 < count; n++, row += count)
    for (int m = 0; m <= n + 1; m++) {
      const long double times_u =
          (m ? row[m - 1] * (m / (2.0L * m - 1)) : 0) + (m < n ? row[m + 1] * ((m + 1) / (2.0L * m + 3)) : 0);
      row[count + m] = (double)(((n + 0.5L) * (times_u - row[m]) - (n ? n * row[m - count] : 0)) / (n + 1));
    }
}
