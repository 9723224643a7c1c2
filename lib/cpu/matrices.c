#include "cpu/matrices.h"

#include "farsum.h"

enum { DEGREES = FARSUM_MAX_ORDER + 1 };

size_t fs_axial_entries(int order) { return (size_t)(order + 1) * (order + 2) * (2 * order + 3) / 6; }
size_t fs_tilt_entries(int order) { return fs_axial_entries(order) + fs_axial_entries(order - 1) - 1; }

/* Square roots of binomial coefficients, by Pascal's rule. Row n has k up to n / 2. */
typedef struct {
  double root[DEGREES * (DEGREES + 1)];
} binomials;

static int binomial_index(int n, int k) { return (n + 1) * (n + 1) / 4 + FS_MIN(k, n - k); }
static double root_binomial(const binomials *table, int n, int k) {
  return table->root[binomial_index(n, k)];
}

static void fill_binomials(binomials *table, int rows) {
  double row[2 * DEGREES] = {1};
  for (int n = 0; n <= rows; n++) {
    for (int k = n; k > 0; k--) row[k] += row[k - 1];
    for (int k = 0; 2 * k <= n; k++) table->root[binomial_index(n, k)] = sqrt(row[k]);
  }
}

static void fill_powers(double power[], int highest, double base) {
  for (int i = 0; i <= highest; i++) power[i] = pow(base, i);
}

/* Entry (m, k), m >= k, of every degree's two symmetric matrices. They are the sum and difference of Wigner's
 * d(m, -k) and d(m, k), up to signs, which start as `seed` in degree m and rise by the recurrence in
 * Varshalovich, Moskalev and Khersonskii 1988, Quantum Theory of Angular Momentum, section 4.8.1. */
static void fill_tilt_entry(fs_reals matrices, int order, double cosine, int m, int k, const double seed[2]) {
  const double weight = k ? 1 : m ? sqrt(0.5) : 0.5;
  double now[2] = {seed[0], seed[1]}, before[2] = {0, 0}, root = 0;
  for (int n = m; n <= order; n++) {
    for (int sine = 0; n && sine <= (k > 0); sine++) {
      const size_t start = fs_tilt_entries(n - 1) + (sine ? (n + 1) * (n + 1) : 0), size = n + 1 - sine;
      const double entry = weight * (sine ? now[0] - now[1] : now[0] + now[1]);
      fs_set_real(matrices, start + (m - sine) * size + k - sine, entry);
      fs_set_real(matrices, start + (k - sine) * size + m - sine, entry);
    }
    const double above = fs_square(n + 1), next_root = sqrt((above - m * m) * (above - k * k));
    for (int i = 0; i < 2; i++) {
      const double lead = (2 * n + 1) * (n * (n + 1) * cosine + (i ? m * k : -m * k));
      const double next =
          n ? (lead * now[i] - (n + 1) * root * before[i]) / (n * next_root) : cosine * now[i];
      before[i] = now[i];
      now[i] = next;
    }
    root = next_root;
  }
}

void fs_fill_tilt(fs_reals matrices, int order, double cosine) {
  binomials table = {{0}};
  double half_cosine[2 * DEGREES], half_sine[2 * DEGREES];
  fill_binomials(&table, 2 * order);
  fill_powers(half_cosine, 2 * order, sqrt((1 + cosine) / 2));
  fill_powers(half_sine, 2 * order, sqrt((1 - cosine) / 2));
  for (int m = 0; m <= order; m++)
    for (int k = 0; k <= m; k++) {
      const double root = root_binomial(&table, 2 * m, m + k);
      const double seed[2] = {(k % 2 ? -root : root) * half_cosine[m + k] * half_sine[m - k],
                              root * half_cosine[m - k] * half_sine[m + k]};
      fill_tilt_entry(matrices, order, cosine, m, k, seed);
    }
}

typedef enum { M2L, M2M, L2L } translation;

/* What degree `from` adds to degree `to` in order m, by the addition theorems for a shift along z. */
static double axial_entry(translation kind, const binomials *table, const double power[], int m, int to,
                          int from) {
  if (kind == M2L) {
    const int sum = to + from;
    const double size =
        root_binomial(table, sum, to + m) * root_binomial(table, sum, to - m) * power[sum + 1];
    return (to + m) % 2 ? -size : size;
  }
  const int parent = kind == M2M ? to : from, child = kind == M2M ? from : to, rise = parent - child;
  if (rise < 0) return 0;
  const double size = root_binomial(table, parent + m, rise) * root_binomial(table, parent - m, rise);
  return ldexp(size * power[rise], -child - (kind == L2L));
}

static void fill_axial(fs_reals matrices, int order, translation kind, double base) {
  binomials table = {{0}};
  double power[2 * DEGREES] = {0};
  fill_binomials(&table, 2 * order);
  fill_powers(power, 2 * order + 1, base);
  size_t i = 0;
  for (int m = 0; m <= order; m++)
    for (int from = m; from <= order; from++)
      for (int to = m; to <= order; to++)
        fs_set_real(matrices, i++, axial_entry(kind, &table, power, m, to, from));
}

void fs_fill_axial_m2l(fs_reals matrices, int order, double distance) {
  fill_axial(matrices, order, M2L, 1 / distance);
}

/* In sides of the parent. */
static double child_distance(void) { return sqrt(3) / 4; }

void fs_fill_axial_m2m(fs_reals matrices, int order) { fill_axial(matrices, order, M2M, child_distance()); }
void fs_fill_axial_l2l(fs_reals matrices, int order) { fill_axial(matrices, order, L2L, child_distance()); }
