/* Deals the leaves of the octree's top out to the ranks. */
#include "mpi/domains.h"

#include <string.h>

#include "math/hilbert.h"

/* Shares of a target's cost, as measured in leaves of USUAL_FILL times the largest. A point that
 * is only a source costs the rest. */
#define SHARE_OF_P2P 0.47
#define SHARE_OF_M2L 0.23
#define SHARE_OF_REST 0.3
#define USUAL_FILL 0.38

/* The part of a cell's edge that its points fill, as if evenly. Few samples say little. */
static double filled_edge(const fs_cell_moments *sums, double samples, int axis) {
  const double variance = sums->second[axis] / sums->points - fs_square(sums->first[axis] / sums->points);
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

/* What a leaf's points will cost, in units of a target in leaves of the usual size. No timer has a say, so a
 * decomposition repeats. */
static double work_of(const fs_cell_moments *sums, double stride, int32_t leaf_size) {
  /* The density varies within a cell, so near the size that is split there are leaves of both kinds. */
  static const double densities[] = {0.8, 0.9, 1, 1.1, 1.25};
  const int count = sizeof densities / sizeof *densities;
  if (sums->points == 0) return 0;
  double edge[3], cost = 0;
  for (int k = 0; k < 3; k++) edge[k] = filled_edge(sums, sums->points / stride, k);
  for (int i = 0; i < count; i++) {
    const double held = fmax(points_a_leaf(densities[i] * sums->points, edge, leaf_size), leaf_size / 8.0);
    const double fill = held / (USUAL_FILL * leaf_size);
    cost += (SHARE_OF_P2P * fill + SHARE_OF_M2L / fill) / count;
  }
  return SHARE_OF_REST * sums->points + cost * sums->targets;
}

void fs_weigh_leaves(fs_domains *domains, int32_t leaf_size) {
  for (int32_t number = 0; number < domains->cells; number++)
    if (!domains->cell[number].child)
      domains->stake[number].work = work_of(&domains->moments[number], domains->stride, leaf_size);
}

static double work_of_share(const fs_domains *domains, int ranks) {
  double work = 0;
  for (int32_t number = 0; number < domains->cells; number++)
    work += domains->cell[number].child ? 0 : domains->stake[number].work;
  return fmax(work, 1) / ranks;
}

static void give(const fs_domains *domains, int32_t leaf, int32_t rank, double load[]) {
  domains->cell[leaf].least_rank = domains->cell[leaf].most_rank = rank;
  load[rank] += domains->stake[leaf].work;
}

/* Follows the leaves' ranks. */
static double close_deal(const fs_domains *domains, int ranks, const double load[]) {
  double most = 0;
  for (fs_domain *cell = domains->cell + domains->cells; cell-- > domains->cell;)
    for (int octant = 0; cell->child && octant < 8; octant++) {
      const fs_domain *child = &domains->cell[cell->child + octant];
      if (!octant || child->least_rank < cell->least_rank) cell->least_rank = child->least_rank;
      if (!octant || child->most_rank > cell->most_rank) cell->most_rank = child->most_rank;
    }
  for (int rank = 0; rank < ranks; rank++) most = fmax(most, load[rank]);
  return most;
}

typedef struct {
  const fs_domains *domains;
  int ranks;
  double share, done; /* one rank's work, and that so far along the curve */
  double *load;
} curve_deal;

static void follow_curve(curve_deal *deal, int32_t number, fs_curve_heading way) {
  const int32_t child = deal->domains->cell[number].child;
  for (unsigned step = 0; child && step < 8; step++)
    follow_curve(deal, child + (int32_t)fs_octant_at_step(way, step), fs_heading_within(way, step));
  if (child) return;
  const double work = deal->domains->stake[number].work;
  give(deal->domains, number, (int32_t)fmin((deal->done + work / 2) / deal->share, deal->ranks - 1),
       deal->load);
  deal->done += work;
}

double fs_deal_along_curve(fs_domains *domains, int ranks, double load[]) {
  memset(load, 0, ranks * sizeof *load);
  follow_curve(&(curve_deal){domains, ranks, work_of_share(domains, ranks), 0, load}, 0,
               (fs_curve_heading){0, 0});
  return close_deal(domains, ranks, load);
}

/* A leaf without samples goes with the nearest cell above it that has some. */
static int32_t holder_of(const fs_domains *domains, int32_t number) {
  while (number && domains->stake[number].holder[0].points == 0) number = domains->cell[number].parent;
  return domains->stake[number].holder[0].rank;
}

/* Busy ranks hand leaves to idler ones that hold at least this part of them. */
static void even_out(const fs_domains *domains, double least_part, double share, double load[]) {
  for (int32_t number = 0; number < domains->cells; number++) {
    const fs_cell_stake *stake = &domains->stake[number];
    const int32_t owner = domains->cell[number].least_rank;
    const fs_holder other = stake->holder[stake->holder[0].rank == owner];
    if (domains->cell[number].child || other.points <= least_part * domains->moments[number].points ||
        load[owner] - stake->work < fmax(load[other.rank] + stake->work, share))
      continue;
    load[owner] -= stake->work;
    give(domains, number, other.rank, load);
  }
}

double fs_deal_to_holders(fs_domains *domains, int ranks, double load[]) {
  static const double least_part[] = {0.4, 0.3, 0.2, 0.1, 0, 0, 0};
  const double share = work_of_share(domains, ranks);
  memset(load, 0, ranks * sizeof *load);
  for (int32_t number = 0; number < domains->cells; number++)
    if (!domains->cell[number].child) give(domains, number, holder_of(domains, number), load);
  for (size_t i = 0; i < sizeof least_part / sizeof *least_part; i++)
    even_out(domains, least_part[i], share, load);
  return close_deal(domains, ranks, load);
}
