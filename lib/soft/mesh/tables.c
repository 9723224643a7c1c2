#include "soft/mesh/tables.h"

/* Through more even nodes than this, one polynomial magnifies a law's seams, or else rounding. */
enum { STENCIL_WITH_SEAMS = 8, SMOOTH_STENCIL = 12 };

/* Adds the series of `terms` that is `value` at one of Chebyshev's points and zero at the others. */
static void add_cardinal(int terms, int point, double value, double series[]) {
  for (int k = 0; k < terms; k++)
    series[k] +=
        value * (k ? 2 : 1) / terms * cos(FS_TWO_PI * (k * (2 * point + 1) % (4 * terms)) / (4 * terms));
}

static double angle_of_point(int terms, int point) { return FS_TWO_PI * (2 * point + 1) / (4 * terms); }

/* Of a point in the high child. Its distance from a series' end is twice the squared sine of half its angle.
 */
static double angle_in_parent(double angle, double stray) {
  return 2 * asin(sqrt((fs_square(sin(angle / 2)) + stray / fs_series_width(stray)) / 2));
}

void fs_make_shifts(int terms, double stray, double *part) {
  for (int degree = 0; degree < terms; degree++) {
    double in_high_child[FS_MESH_NODES] = {0};
    for (int point = 0; point <= degree; point++)
      add_cardinal(degree + 1, point, cos(degree * angle_in_parent(angle_of_point(degree + 1, point), stray)),
                   in_high_child);
    for (int k = 0; k <= degree; k++)
      for (int i = 0; i < 3 * FS_REAL; i++) {
        const int axis = i / FS_REAL, octant = i % FS_REAL;
        const bool mirrored = !(octant >> axis & 1) && (degree + k) % 2;
        part[fs_shift_place(axis, degree, k) + octant] = mirrored ? -in_high_child[k] : in_high_child[k];
      }
  }
}

/* The series of each node's weight in Lagrange's interpolation on the nearest ones. */
static void weigh_nodes(int nodes, int stencil, double series[][FS_MESH_NODES]) {
  for (int point = 0; point < nodes; point++) {
    const double at = 0.5 * (1 + cos(angle_of_point(nodes, point))) * (nodes - 1);
    const int first = (int)fmin(fmax(floor(at + 1 - 0.5 * stencil), 0), nodes - stencil);
    for (int node = first; node < first + stencil; node++) {
      double weight = 1;
      for (int other = first; other < first + stencil; other++)
        weight *= other == node ? 1 : (at - other) / (node - other);
      add_cardinal(nodes, point, weight, series[node]);
    }
  }
}

void fs_make_matrices(int nodes, int law, double *part) {
  const int waves = fs_waves_for(nodes);
  double series[FS_MESH_NODES][FS_MESH_NODES] = {{0}};
  weigh_nodes(nodes, FS_MIN(nodes, fs_is_endless(law) ? SMOOTH_STENCIL : STENCIL_WITH_SEAMS), series);
  double *turn = part + fs_wave_matrix_place(nodes) - fs_series_matrix_place(nodes);
  for (int wave = 0; wave < waves; wave++, turn += 2 * waves) {
    for (int node = 0; node < waves; node++) {
      const double angle = FS_TWO_PI * (wave * node % waves) / waves;
      turn[2 * node] = cos(angle), turn[2 * node + 1] = -sin(angle);
    }
    for (int i = 0; i < 2 * nodes; i++, part++) {
      *part = 0;
      for (int node = 0; node < nodes; node++) *part += turn[2 * node + i % 2] * series[node][i / 2];
    }
  }
}
