/* Deals the leaves of the octree's top out to the ranks. */
#include "mpi/domains.h"

#include <stdlib.h>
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

static double work_in(const fs_dealt_leaf leaf[], int32_t count) {
  double work = 0;
  for (int32_t i = 0; i < count; i++) work += leaf[i].work;
  return work;
}

static fs_dealt_leaf dealt_leaf(const fs_domains *domains, int32_t number) {
  const double *centre = domains->cell[number].centre;
  return (fs_dealt_leaf){{centre[0], centre[1], centre[2]}, domains->stake[number].work, .number = number};
}

static void give(const fs_deal *deal, int32_t number, int32_t rank) {
  deal->domains->cell[number].least_rank = deal->domains->cell[number].most_rank = rank;
  deal->load[rank] += deal->domains->stake[number].work;
}

/* Follows the leaves' ranks. */
static double close_deal(const fs_deal *deal) {
  fs_domain *const root = deal->domains->cell;
  double most = 0;
  for (int32_t number = deal->domains->cells - 1; number >= 0; number--) {
    fs_domain *cell = &root[number];
    for (int octant = 0; cell->child && octant < 8; octant++) {
      const fs_domain *child = &root[cell->child + octant];
      if (!octant || child->least_rank < cell->least_rank) cell->least_rank = child->least_rank;
      if (!octant || child->most_rank > cell->most_rank) cell->most_rank = child->most_rank;
    }
  }
  for (int rank = 0; rank < deal->ranks; rank++) most = fmax(most, deal->load[rank]);
  return most;
}

/* Along an axis, and within a layer along the next. So a layer that is shared is cut along a line. */
static bool precedes(const fs_dealt_leaf *a, const fs_dealt_leaf *b, int axis) {
  for (int k = 0; k < 2 && a->centre[axis] == b->centre[axis]; k++) axis = (axis + 1) % 3;
  return a->centre[axis] < b->centre[axis];
}

/* The axis along which the work is on average furthest from its centre. */
static int widest_axis(const fs_dealt_leaf leaf[], int32_t count, double work) {
  double centre[3] = {0}, width[3] = {0};
  for (int32_t i = 0; i < count; i++)
    for (int k = 0; k < 3; k++) centre[k] += leaf[i].work * leaf[i].centre[k];
  for (int32_t i = 0; i < count; i++)
    for (int k = 0; k < 3; k++) width[k] += leaf[i].work * fabs(work * leaf[i].centre[k] - centre[k]);
  return width[2] > fmax(width[0], width[1]) ? 2 : width[1] > width[0];
}

static void exchange(fs_dealt_leaf *a, fs_dealt_leaf *b) {
  const fs_dealt_leaf spare = *a;
  *a = *b, *b = spare;
}

/* Puts first the leaves that come first along an axis and have this much work, and returns their count. */
static int32_t select_first(fs_dealt_leaf leaf[], int32_t count, int axis, double work) {
  int32_t first = 0;
  for (int32_t end = count; first < end;) {
    exchange(&leaf[first + fs_scramble((uint64_t)first + end) % (uint64_t)(end - first)], &leaf[end - 1]);
    int32_t middle = first;
    double before = 0;
    for (int32_t i = first; i < end - 1; i++)
      if (precedes(&leaf[i], &leaf[end - 1], axis))
        before += leaf[i].work, exchange(&leaf[i], &leaf[middle++]);
    exchange(&leaf[middle], &leaf[end - 1]);
    if (before + leaf[middle].work / 2 < work)
      work -= before + leaf[middle].work, first = middle + 1;
    else
      end = middle;
  }
  return first;
}

static void bisect(const fs_deal *deal, fs_dealt_leaf leaf[], int32_t count, int first_rank, int ranks) {
  for (int32_t i = 0; ranks == 1 && i < count; i++) give(deal, leaf[i].number, first_rank);
  if (ranks == 1) return;
  const int lower = ranks / 2;
  const double work = work_in(leaf, count);
  const int32_t below = select_first(leaf, count, widest_axis(leaf, count, work), work * lower / ranks);
  bisect(deal, leaf, below, first_rank, lower);
  bisect(deal, leaf + below, count - below, first_rank + lower, ranks - lower);
}

/* `done` is the work so far. */
static void follow_curve(const fs_deal *deal, int32_t number, fs_curve_heading way, double *done) {
  const int32_t child = deal->domains->cell[number].child;
  for (unsigned step = 0; child && step < 8; step++)
    follow_curve(deal, child + (int32_t)fs_octant_at_step(way, step), fs_heading_within(way, step), done);
  if (child) return;
  const double work = deal->domains->stake[number].work;
  give(deal, number, (int32_t)fmin((*done + work / 2) / fmax(deal->share, 1), deal->ranks - 1));
  *done += work;
}

/* Bricks have a quarter less halo than runs along Hilbert's curve, but their faces cut through more cells,
 * whose parts go to all ranks as stubs. Measured: the bytes are equal where a share's points^(2/3) are so
 * many times the ranks. */
#define BRICKS_PAY_FROM 150

void fs_deal_afresh(const fs_deal *deal) {
  const fs_domains *domains = deal->domains;
  memset(deal->load, 0, deal->ranks * sizeof *deal->load);
  if (fs_square(cbrt(domains->moments->points / deal->ranks)) < BRICKS_PAY_FROM * deal->ranks) {
    follow_curve(deal, 0, (fs_curve_heading){0, 0}, &(double){0});
  } else {
    int32_t leaves = 0;
    for (int32_t number = 0; number < domains->cells; number++)
      if (!domains->cell[number].child) deal->leaf[leaves++] = dealt_leaf(domains, number);
    bisect(deal, deal->leaf, leaves, 0, deal->ranks);
  }
  (void)close_deal(deal);
}

/* A leaf without samples goes with the nearest cell above it that has some. */
static int32_t holder_of(const fs_domains *domains, int32_t number) {
  while (number && domains->stake[number].holder[0].points == 0) number = domains->cell[number].parent;
  return domains->stake[number].holder[0].rank;
}

static int by_border(const void *left, const void *right) {
  const fs_dealt_leaf *a = left, *b = right;
  for (int side = 0; side < 2; side++)
    if (a->between[side] != b->between[side]) return a->between[side] - b->between[side];
  return precedes(b, a, 0) - precedes(a, b, 0);
}

/* Gives out the leaves that have one holder, and returns the count of the others, sorted by their two. */
static int32_t list_contested(const fs_deal *deal) {
  const fs_domains *domains = deal->domains;
  int32_t contested = 0;
  for (int32_t number = 0; number < domains->cells; number++) {
    const fs_holder *holder = domains->stake[number].holder;
    if (domains->cell[number].child) continue;
    if (holder[1].points == 0) {
      give(deal, number, holder_of(domains, number));
      continue;
    }
    fs_dealt_leaf *leaf = &deal->leaf[contested++];
    *leaf = dealt_leaf(domains, number);
    leaf->between[0] = FS_MIN(holder[0].rank, holder[1].rank),
    leaf->between[1] = FS_MAX(holder[0].rank, holder[1].rank);
  }
  qsort(deal->leaf, contested, sizeof *deal->leaf, by_border);
  return contested;
}

static int32_t length_of_border(const fs_dealt_leaf leaf[], int32_t most) {
  int32_t length = 1;
  while (length < most && !memcmp(leaf[length].between, leaf->between, sizeof leaf->between)) length++;
  return length;
}

/* Two ranks each get as much of their border as they hold, but in one piece. Leaf by leaf to the one that has
 * more, it would be ragged, and the halo half as large again. */
static void share_border(const fs_deal *deal, const fs_dealt_leaf leaf[], int32_t count) {
  double due = 0;
  for (int32_t i = 0; i < count; i++) {
    const fs_holder *holder = deal->domains->stake[leaf[i].number].holder;
    due += leaf[i].work * holder[holder[0].rank != leaf->between[0]].points /
           (holder[0].points + holder[1].points);
  }
  for (int32_t i = 0; i < count; due -= leaf[i++].work)
    give(deal, leaf[i].number, leaf->between[due < leaf[i].work / 2]);
}

/* Moves the line between those pieces, while that makes the two loads more alike. */
static void even_out(const fs_deal *deal, const fs_dealt_leaf leaf[], int32_t count) {
  const int giver = deal->load[leaf->between[1]] > deal->load[leaf->between[0]];
  const int32_t from = leaf->between[giver], to = leaf->between[!giver];
  for (int32_t i = 0; i < count; i++) {
    const fs_dealt_leaf *next = &leaf[giver ? i : count - 1 - i];
    if (deal->domains->cell[next->number].least_rank != from) continue;
    if (deal->load[from] - deal->load[to] <= next->work) return;
    deal->load[from] -= next->work;
    give(deal, next->number, to);
  }
}

double fs_deal_to_holders(const fs_deal *deal) {
  enum { SWEEPS = 8 };
  memset(deal->load, 0, deal->ranks * sizeof *deal->load);
  const int32_t contested = list_contested(deal);
  for (int sweep = 0; sweep <= SWEEPS; sweep++)
    for (int32_t first = 0, length; first < contested; first += length) {
      length = length_of_border(deal->leaf + first, contested - first);
      (sweep ? even_out : share_border)(deal, deal->leaf + first, length);
    }
  return close_deal(deal);
}
