/* These tables are made in long double. A box's proxies have its total charge only as exactly as the tables
 * allow, and all its images repeat what is left. */
#include "math/legendre.h"

fs_legendre_ratios fs_make_legendre_ratios(void) {
  fs_legendre_ratios ratios;
  for (int n = 0; n < FS_MOST_NODES; n++) ratios.of[n] = n / (n + 1.0);
  return ratios;
}

/* Sets P_0 to P_count at the node of this index, and returns its weight. */
static long double gauss_node(int count, int index, long double value[]) {
  long double u = -cos(acos(-1) * (index + 0.75) / (count + 0.5)), step = 1;
  for (;; u -= step) { /* Newton's method */
    value[0] = 1, value[1] = u;
    for (int n = 1; n < count; n++) value[n + 1] = ((2 * n + 1) * u * value[n] - n * value[n - 1]) / (n + 1);
    const long double slope = count * (value[count - 1] - u * value[count]) / (1 - u * u);
    if (fabsl(step) < 1e-12L) return 2 / ((1 - u * u) * slope * slope);
    step = value[count] / slope;
  }
}

void fs_gauss_nodes(int count, double node[], double weight[]) {
  for (int i = 0; i < (count + 1) / 2; i++) {
    long double value[FS_MOST_NODES + 1];
    weight[count - 1 - i] = weight[i] = (double)gauss_node(count, i, value);
    node[count - 1 - i] = -(node[i] = (double)value[1]);
  }
}

void fs_moments_to_nodes(int count, double matrix[]) {
  for (int i = 0; i < (count + 1) / 2; i++) {
    long double value[FS_MOST_NODES + 1] = {0};
    const long double weight = gauss_node(count, i, value);
    for (int n = 0; n < count; n++) {
      matrix[i * count + n] = (double)(weight * (n + 0.5L) * value[n]);
      matrix[(count - 1 - i) * count + n] = (n % 2 ? -1 : 1) * matrix[i * count + n];
    }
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
