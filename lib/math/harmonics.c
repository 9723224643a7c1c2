#include "math/harmonics.h"

#include <stdlib.h>

double fs_monic_scale(int n, int m) {
  double square = m ? 2 : 1;
  for (int k = 1; k <= m; k++) square *= (2 * k - 1) / (2.0 * k);
  for (int k = m; k < n; k++) square *= fs_square(2 * k + 1) / ((k + 1) * (k + 1) - m * m);
  return sqrt(square);
}

/* The derivative of R_{n,m} along an axis, as shares of the harmonics of degree n - 1
 * (Dehnen 2014, Comput. Astrophys. Cosmol. 1:1, appendix A, in real form). */
static void harmonic_derivative(int n, int signed_m, int axis, fs_share shares[2]) {
  const int m = abs(signed_m);
  shares[0] = shares[1] = (fs_share){0, 0};
  if (axis == 2) {
    if (m < n) shares[0] = (fs_share){fs_term(n - 1, signed_m), sqrt(n * n - m * m)};
    return;
  }
  const bool from_sine = signed_m < 0, to_sine = from_sine != (axis == 1);
  const int side = to_sine ? -1 : 1;
  if (m > 1 || (m == 1 && !to_sine)) {
    const double size = sqrt((n + m) * (n + m - 1) / (m == 1 ? 2.0 : 4.0));
    shares[0] = (fs_share){fs_term(n - 1, side * (m - 1)), axis == 1 && !from_sine ? -size : size};
  }
  if (m + 1 < n) {
    const double size = sqrt((n - m) * (n - m - 1) / (m == 0 ? 2.0 : 4.0));
    shares[1] = (fs_share){fs_term(n - 1, side * (m + 1)), axis == 1 && from_sine ? size : -size};
  }
}

void fs_local_derivative(int order, int axis, int term, fs_share shares[2]) {
  const int n = fs_term_degree(term) + 1, m = abs(term - fs_term(n - 1, 0));
  int found = 0;
  shares[0] = shares[1] = (fs_share){0, 0};
  if (n > order) return;
  for (int candidate = -m - 1; candidate <= m + 1; candidate++) {
    if (abs(candidate) < m - 1) continue;
    fs_share lower[2];
    harmonic_derivative(n, candidate, axis, lower);
    for (int i = 0; i < 2; i++)
      if (lower[i].weight != 0 && lower[i].term == term)
        shares[found++ % 2] = (fs_share){fs_term(n, candidate), lower[i].weight};
  }
}

/* Moving the point of evaluation is moving the sources the other way. */
void fs_multipole_derivative(int order, int axis, int term, fs_share shares[2]) {
  const int n = fs_term_degree(term);
  shares[0] = shares[1] = (fs_share){0, 0};
  if (n > order + 1) return;
  harmonic_derivative(n, term - fs_term(n, 0), axis, shares);
  for (int i = 0; i < 2; i++) shares[i].weight = -shares[i].weight;
}
