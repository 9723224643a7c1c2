#include "mpi/work.h"

/* Shares of a target's cost, as measured in leaves of USUAL_FILL times the largest. A point that
 * is only a source costs the rest. */
#define SHARE_OF_P2P 0.47
#define SHARE_OF_M2L 0.23
#define SHARE_OF_REST 0.3
#define USUAL_FILL 0.38

/* The part of a cell's edge that its points fill, as if evenly. Few samples say little. */
static double filled_edge(const fs_crowd *crowd, double samples, int axis) {
  const double variance = crowd->second[axis] / crowd->points - fs_square(crowd->first[axis] / crowd->points);
  const double edge = sqrt(12 * fmax(variance, 0)) * (1 + 1 / sqrt(samples));
  return samples < 8 ? 1 : fmin(edge, 1);
}

/* Splits until the leaves are small enough. Along an edge that they do not fill, points stay together. */
static double points_a_leaf(double points, const double edge[3], double leaf_size) {
  double held = points;
  for (double across = 2; held > leaf_size && across < 1e6; across *= 2)
    held = points / (fmax(across * edge[0], 1) * fmax(across * edge[1], 1) * fmax(across * edge[2], 1));
  return fmin(held, leaf_size);
}

double fs_expected_work(const fs_crowd *crowd, double copies, int32_t leaf_size) {
  /* The density varies within a cell, so near the size that is split there are leaves of both kinds. */
  static const double densities[] = {0.8, 0.9, 1, 1.1, 1.25};
  const int count = sizeof densities / sizeof *densities;
  if (crowd->points == 0) return 0;
  double edge[3], cost = 0;
  for (int k = 0; k < 3; k++) edge[k] = filled_edge(crowd, crowd->points / copies, k);
  for (int i = 0; i < count; i++) {
    const double held = fmax(points_a_leaf(densities[i] * crowd->points, edge, leaf_size), leaf_size / 8.0);
    const double fill = held / (USUAL_FILL * leaf_size);
    cost += (SHARE_OF_P2P * fill + SHARE_OF_M2L / fill) / count;
  }
  return SHARE_OF_REST * crowd->points + cost * crowd->targets;
}
