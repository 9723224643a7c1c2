/* Entries of the dense translation matrices in the basis of harmonics.h. They follow from the addition
 * theorems of the complex solid harmonics (Dehnen 2014, Comput. Astrophys. Cosmol. 1:1, section 2 and
 * appendix A):
 *
 *   U_n^m(a + b) = sum of U_k^l(a) U_{n-k}^{m-l}(b),
 *   1 / |d + x - y| = sum of (-1)^k conj(U_k^l(x) U_n^m(y)) V_{n+k}^{m+l}(d),
 *
 * with R_{n,m} + i R_{n,-m} = fs_schmidt_scale(n, m) U_n^m, and X^{-m} = (-1)^m conj(X^m) for both kinds. */
#ifndef FS_TRANSLATE_H
#define FS_TRANSLATE_H

#include "math/harmonics.h"

typedef struct {
  double re, im;
} fs_complex;

/* A table of harmonics holds those with m >= 0. */
FS_SHARED int fs_table_index(int n, int m) { return n * (n + 1) / 2 + m; }
FS_SHARED int fs_table_size(int order) { return fs_table_index(order + 1, 0); }

FS_SHARED double fs_schmidt_scale(int n, int m) {
  double scale = m ? sqrt(2.0) : 1;
  for (int k = 2; k <= n + m; k++) scale *= k <= n - m ? k : sqrt((double)k);
  return scale;
}

FS_SHARED fs_complex fs_times(fs_complex a, fs_complex b) {
  const fs_complex product = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  return product;
}

/* U_m^m (regular) or V_m^m at a point. */
FS_SHARED fs_complex fs_diagonal_harmonic(int m, const double point[3], bool regular) {
  const double x = point[0], y = point[1], square = fs_dot(point, point);
  fs_complex diagonal = {regular ? 1 : 1 / sqrt(square), 0};
  for (int k = 1; k <= m; k++) {
    const double factor = regular ? 0.5 / k : (2 * k - 1) / square;
    const fs_complex turned = {factor * (diagonal.re * x - diagonal.im * y),
                               factor * (diagonal.re * y + diagonal.im * x)};
    diagonal = turned;
  }
  return diagonal;
}

/* Degree n + 1 from the two below it, each over the diagonal one. */
FS_SHARED double fs_next_harmonic(int n, int m, double z, double square, double current, double previous,
                                  bool regular) {
  const double lead = (2 * n + 1) * z * current;
  return regular ? (lead - square * previous) / ((n + 1 - m) * (n + 1 + m))
                 : (lead - (n - m) * (n + m) * previous) / square;
}

/* Fills in order m, up to degree `order`, of a table of U (regular) or V at a point. */
FS_SHARED void fs_fill_harmonics(fs_complex *table, int order, int m, const double point[3], bool regular) {
  const fs_complex diagonal = fs_diagonal_harmonic(m, point, regular);
  double previous = 0, current = 1;
  for (int n = m; n <= order; n++) {
    const fs_complex value = {current * diagonal.re, current * diagonal.im};
    table[fs_table_index(n, m)] = value;
    const double next = fs_next_harmonic(n, m, point[2], fs_dot(point, point), current, previous, regular);
    previous = current;
    current = next;
  }
}

/* From the value at order |m|. */
FS_SHARED fs_complex fs_at_signed_order(fs_complex value, int m) {
  if (m < 0 && m % 2) value.re = -value.re;
  if (m < 0 && m % 2 == 0) value.im = -value.im;
  return value;
}

FS_SHARED fs_complex fs_harmonic_at(const fs_complex *table, int n, int m) {
  const int size = m < 0 ? -m : m;
  fs_complex value = {0, 0};
  if (size <= n) value = table[fs_table_index(n, size)];
  return fs_at_signed_order(value, m);
}

typedef struct {
  int n, m; /* m >= 0 */
  bool sine;
} fs_term_name;

FS_SHARED fs_term_name fs_name_term(int term) {
  const int n = fs_term_degree(term), m = term - fs_term(n, 0);
  const fs_term_name name = {n, m < 0 ? -m : m, m < 0};
  return name;
}

/* A real coefficient stands for the complex ones of orders m and -m. Given their two factors, this is what it
 * adds to the real or imaginary part of a result. */
FS_SHARED double fs_real_entry(fs_term_name from, fs_complex plus, fs_complex minus, bool imaginary) {
  const double sign = from.m == 0 ? 0 : from.m % 2 ? -1 : 1;
  if (!from.sine) return imaginary ? plus.im + sign * minus.im : plus.re + sign * minus.re;
  return imaginary ? plus.re - sign * minus.re : sign * minus.im - plus.im;
}

/* M2M from the child in octant 7: parent[row] = sum of entry * child[column]. `shift` is the table of U at
 * (1/2, 1/2, 1/2), and `scale` has fs_schmidt_scale for each term. Another octant flips the sign of an entry
 * once for each axis on which it is low and the two terms differ in parity. L2L is half the transpose. */
FS_SHARED double fs_m2m_entry(const fs_complex *shift, const double *scale, int row, int column) {
  const fs_term_name to = fs_name_term(row), from = fs_name_term(column);
  const double entry = fs_real_entry(from, fs_harmonic_at(shift, to.n - from.n, to.m - from.m),
                                     fs_harmonic_at(shift, to.n - from.n, to.m + from.m), to.sine);
  return ldexp(entry * (scale[row] / scale[column]), -to.n);
}

/* M2L: local[row] = sum of entry * multipole[column]. `offset` is the table of V, to twice the order, at the
 * target's centre minus the source's. */
FS_SHARED double fs_m2l_entry(const fs_complex *offset, const double *scale, int row, int column) {
  const fs_term_name to = fs_name_term(row), from = fs_name_term(column);
  fs_complex plus = fs_harmonic_at(offset, to.n + from.n, to.m + from.m);
  fs_complex minus = fs_harmonic_at(offset, to.n + from.n, to.m - from.m);
  plus.im = -plus.im;
  minus.im = -minus.im;
  const double entry = fs_real_entry(from, plus, minus, to.sine) / scale[row] / scale[column];
  return entry * (to.m ? 2 : 1) * ((to.n % 2 == 1) != to.sine ? -1 : 1);
}

#endif
