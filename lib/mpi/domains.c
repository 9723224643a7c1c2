#include "mpi/domains.h"

#include <string.h>

#include "base/parallel.h"
#include "math/hilbert.h"
#include "mpi/index_map.h"
#include "tree/cells.h"

/* For each rank's share: the samples that stand for it, and the leaves that it has at least. */
enum { SAMPLES_A_SHARE = 1 << 14, LEAVES_A_SHARE = 64, POINT_GRAIN = 1 << 14, FEW_POINTS = 1 << 15 };

typedef struct {
  double at[3];
  int32_t cell;
  bool target;
} sample;

typedef struct {
  fs_domains *domains;
  fs_ranks *ranks;
  const fs_tree_spec *spec;
  sample *sample; /* those in cells of the latest level */
  int64_t samples, stride;
  double most_in_leaf;
} divider;

/* Sums over a cell's points, from the samples. Coordinates are from its centre, in its sides. */
typedef struct {
  double points, targets, first[3], second[3];
} moments;

static moments *moments_of(const fs_domains *domains) { return domains->counts.data; }

/* One point from each run of `stride`, scattered so as not to fall into step with a lattice or a molecule. */
static void draw_samples(divider *job, const fs_cloud *cloud) {
  double *const *position = cloud->columns.position;
  for (int64_t first = 0; first < cloud->columns.count; first += job->stride) {
    const uint64_t seed = (uint64_t)first + ((uint64_t)job->ranks->transport.rank << 32);
    const int64_t point = first + (int64_t)(fs_scramble(seed) % (uint64_t)job->stride);
    if (point < cloud->columns.count && cloud->route->destination[point] != FS_NOWHERE)
      job->sample[job->samples++] =
          (sample){{position[0][point], position[1][point], position[2][point]}, 0, point < cloud->targets};
  }
}

static farsum_status add_cells(fs_domains *domains, fs_arena *host, int32_t added) {
  const size_t kept = domains->cells, cells = kept + added;
  FS_TRY(fs_extend(host, &domains->room, cells * sizeof(fs_domain), kept * sizeof(fs_domain)));
  FS_TRY(fs_extend(host, &domains->counts, cells * sizeof(moments), kept * sizeof(moments)));
  memset(moments_of(domains) + kept, 0, added * sizeof(moments));
  domains->cell = domains->room.data, domains->cells += added;
  return FARSUM_OK;
}

static farsum_status count_level(const divider *job, int32_t first) {
  const fs_domains *domains = job->domains;
  const double copies = (double)job->stride;
  for (const sample *one = job->sample; one < job->sample + job->samples; one++) {
    const fs_domain *cell = &domains->cell[one->cell];
    moments *sums = &moments_of(domains)[one->cell];
    sums->points += copies, sums->targets += one->target ? copies : 0;
    for (int k = 0; k < 3; k++) {
      const double at = (one->at[k] - cell->centre[k]) / cell->side;
      sums->first[k] += copies * at, sums->second[k] += copies * at * at;
    }
  }
  return fs_sum_over(job->ranks, &moments_of(domains)[first].points,
                     (int64_t)(sizeof(moments) / sizeof(double)) * (domains->cells - first));
}

static farsum_status split_level(divider *job, int32_t first, int level) {
  fs_domains *domains = job->domains;
  for (int32_t number = first, end = domains->cells; number < end; number++) {
    const fs_domain cell = domains->cell[number];
    if (moments_of(domains)[number].points <= job->most_in_leaf ||
        !fs_can_split(cell.centre, cell.side, level))
      continue;
    const int32_t child = domains->cell[number].child = domains->cells;
    FS_TRY(add_cells(domains, job->ranks->host, 8));
    for (int octant = 0; octant < 8; octant++) domains->cell[child + octant] = fs_child_domain(&cell, octant);
  }
  int64_t kept = 0;
  for (int64_t i = 0; i < job->samples; i++) {
    sample one = job->sample[i];
    const fs_domain *cell = &domains->cell[one.cell];
    one.cell = cell->child + fs_octant_around(cell->centre, one.at[0], one.at[1], one.at[2]);
    if (cell->child) job->sample[kept++] = one;
  }
  job->samples = kept;
  return FARSUM_OK;
}

static farsum_status grow(divider *job) {
  fs_domains *domains = job->domains;
  domains->cells = 0;
  FS_TRY(add_cells(domains, job->ranks->host, 1));
  domains->cell[0] = fs_root_domain(&job->spec->frame);
  for (int32_t first = 0, level = 0; first < domains->cells; level++) {
    const int32_t end = domains->cells;
    FS_TRY(count_level(job, first));
    FS_TRY(split_level(job, first, level));
    first = end;
  }
  return FARSUM_OK;
}

/* Shares of a target's cost, as measured in leaves of USUAL_FILL times the largest. A point that
 * is only a source costs the rest. */
#define SHARE_OF_P2P 0.47
#define SHARE_OF_M2L 0.23
#define SHARE_OF_REST 0.3
#define USUAL_FILL 0.38

/* The part of a cell's edge that its points fill, as if evenly. Few samples say little. */
static double filled_edge(const moments *sums, double samples, int axis) {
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
static double work_of(const divider *job, int32_t leaf) {
  const moments *sums = &moments_of(job->domains)[leaf];
  const int32_t leaf_size = job->spec->leaf_size;
  /* The density varies within a cell, so near the size that is split there are leaves of both kinds. */
  static const double densities[] = {0.8, 0.9, 1, 1.1, 1.25};
  const int count = sizeof densities / sizeof *densities;
  if (sums->points == 0) return 0;
  double edge[3], cost = 0;
  for (int k = 0; k < 3; k++) edge[k] = filled_edge(sums, sums->points / (double)job->stride, k);
  for (int i = 0; i < count; i++) {
    const double held = fmax(points_a_leaf(densities[i] * sums->points, edge, leaf_size), leaf_size / 8.0);
    const double fill = held / (USUAL_FILL * leaf_size);
    cost += (SHARE_OF_P2P * fill + SHARE_OF_M2L / fill) / count;
  }
  return SHARE_OF_REST * sums->points + cost * sums->targets;
}

/* `done` is the work so far along the curve, and `share` one rank's. */
static void deal_out(const divider *job, int32_t number, fs_curve_heading way, double share, double *done) {
  fs_domain *cell = &job->domains->cell[number];
  if (!cell->child) {
    const double work = work_of(job, number);
    cell->first_rank = cell->last_rank =
        (int32_t)fmin((*done + work / 2) / share, fs_rank_count(job->ranks) - 1);
    *done += work;
    return;
  }
  for (unsigned step = 0; step < 8; step++) {
    const int32_t child = cell->child + (int32_t)fs_octant_at_step(way, step);
    deal_out(job, child, fs_heading_within(way, step), share, done);
    if (step == 0) cell->first_rank = job->domains->cell[child].first_rank;
    cell->last_rank = job->domains->cell[child].last_rank;
  }
}

typedef struct {
  const fs_domain *cell;
  const fs_cloud *cloud;
  double *longest;   /* [cell] */
  fs_grid grid;      /* the cells of one level */
  int32_t *shortcut; /* [z][y][x] in that grid: the cell, or the leaf that holds it */
} locating;

static void fill_shortcuts(const locating *job, int32_t number, int32_t corner, int32_t across) {
  const int32_t steps = job->grid.steps, half = across / 2, child = job->cell[number].child;
  if (!half) job->shortcut[corner] = number;
  for (int octant = 0; half && octant < 8; octant++)
    fill_shortcuts(job, child ? child + octant : number,
                   corner + half * ((octant & 1) + steps * ((octant >> 1 & 1) + steps * (octant >> 2))),
                   half);
}

static int32_t take_shortcut(const locating *job, double *const position[3], int64_t point) {
  int64_t entry = 0;
  for (int k = 2; k >= 0; k--)
    entry = entry * job->grid.steps + fs_grid_index(&job->grid, position[k][point], k);
  return job->shortcut[entry];
}

/* Threads seldom meet here, as the value seldom rises. */
static void raise_to(double *largest, double value) {
  double seen;
  __atomic_load(largest, &seen, __ATOMIC_RELAXED);
  while (seen < value &&
         !__atomic_compare_exchange(largest, &seen, &value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
    continue;
}

static void address(const locating *job, int64_t point, int32_t leaf) {
  const fs_cloud *cloud = job->cloud;
  if (cloud->route->destination[point] == FS_NOWHERE) return;
  cloud->route->destination[point] = job->cell[leaf].first_rank;
  if (point < cloud->targets)
    raise_to(&job->longest[leaf], cloud->columns.length ? cloud->columns.length[point] : 0);
}

/* A few points descend side by side, so that the processor waits for their cells together. */
static void find_owners(void *context, int64_t begin, int64_t end, int worker) {
  enum { ABREAST = 8 };
  (void)worker;
  const locating *job = context;
  double *const *position = job->cloud->columns.position;
  for (int64_t first = begin; first < end; first += ABREAST) {
    const int count = (int)FS_MIN(ABREAST, end - first);
    int32_t leaf[ABREAST], deeper = 0;
    for (int i = 0; i < count; i++) {
      leaf[i] = take_shortcut(job, position, first + i);
      deeper |= job->cell[leaf[i]].child;
    }
    while (deeper) {
      deeper = 0;
      for (int i = 0; i < count; i++) {
        const fs_domain *cell = &job->cell[leaf[i]];
        const int octant = fs_octant_around(cell->centre, position[0][first + i], position[1][first + i],
                                            position[2][first + i]);
        leaf[i] = FS_MAX(leaf[i], cell->child + (octant & -(cell->child != 0)));
        deeper |= job->cell[leaf[i]].child;
      }
    }
    for (int i = 0; i < count; i++) address(job, first + i, leaf[i]);
  }
}

static farsum_status locate(fs_domains *domains, fs_ranks *ranks, const fs_cloud cloud[FS_CLOUDS],
                            const fs_frame *frame) {
  const int levels = cloud[0].columns.count + (int64_t)cloud[1].columns.count < FEW_POINTS ? 2 : 5;
  FS_TRY(fs_reserve(ranks->host, &domains->shortcuts, sizeof(int32_t) << 3 * levels));
  double *longest = domains->counts.data;
  for (int32_t number = 0; number < domains->cells; number++) longest[number] = -1;
  locating job = {domains->cell, cloud, longest, fs_make_grid(frame->corner, frame->side, levels),
                  domains->shortcuts.data};
  fill_shortcuts(&job, 0, 0, job.grid.steps);
  for (; job.cloud < cloud + FS_CLOUDS; job.cloud++)
    fs_parallel_for(ranks->threads, job.cloud->columns.count, POINT_GRAIN, find_owners, &job);
  FS_TRY(fs_max_over(ranks, longest, domains->cells));
  for (int32_t number = domains->cells - 1; number >= 0; number--) {
    fs_domain *cell = &domains->cell[number];
    cell->longest = longest[number];
    for (int octant = 0; cell->child && octant < 8; octant++)
      cell->longest = fmax(cell->longest, domains->cell[cell->child + octant].longest);
  }
  return FARSUM_OK;
}

farsum_status fs_decompose(fs_domains *domains, fs_ranks *ranks, const fs_cloud cloud[FS_CLOUDS],
                           const fs_tree_spec *spec) {
  const int64_t given = (int64_t)cloud[0].columns.count + cloud[1].columns.count;
  int64_t all = given;
  FS_TRY(fs_count_over(ranks, &all));
  const int64_t share = all / fs_rank_count(ranks);
  divider job = {domains, ranks, spec, .stride = FS_MAX(share / SAMPLES_A_SHARE, 1),
                 .most_in_leaf = fmax((double)share / LEAVES_A_SHARE, spec->leaf_size)};
  FS_TRY(fs_reserve(ranks->host, &domains->samples, (given / job.stride + FS_CLOUDS) * sizeof(sample)));
  job.sample = domains->samples.data;
  for (int k = 0; k < FS_CLOUDS; k++) draw_samples(&job, &cloud[k]);
  FS_TRY(grow(&job));

  double work = 0, done = 0;
  for (int32_t number = 0; number < domains->cells; number++)
    work += domains->cell[number].child ? 0 : work_of(&job, number);
  deal_out(&job, 0, (fs_curve_heading){0, 0}, fmax(work, 1) / fs_rank_count(ranks), &done);
  return locate(domains, ranks, cloud, &spec->frame);
}
