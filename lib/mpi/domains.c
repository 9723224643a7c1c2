#include "mpi/domains.h"

#include <string.h>

#include "tree/cells.h"

enum { LEAVES_A_SHARE = 64 }; /* at least */

/* The points stay with their holders if two in one leaf have the same holder at least this often, and the
 * busiest rank then has no more than this multiple of the mean work. */
#define COMPACT_CHANCE 0.7
#define WORTH_MOVING 1.05

typedef struct {
  fs_domains *domains;
  fs_ranks *ranks;
  fs_sample *sample; /* those that may still move to a child come first */
  int64_t samples, moving;
  int32_t counted; /* cells */
} divider;

static farsum_status add_cells(fs_domains *domains, fs_arena *host, int32_t added) {
  const size_t kept = domains->cells,
               each[3] = {sizeof(fs_domain), sizeof(fs_cell_moments), sizeof(fs_cell_stake)};
  for (int i = 0; i < 3; i++) {
    FS_TRY(fs_extend(host, &domains->room[i], (kept + added) * each[i], kept * each[i]));
    memset((char *)domains->room[i].data + kept * each[i], 0, added * each[i]);
  }
  domains->cell = domains->room[0].data, domains->moments = domains->room[1].data;
  domains->stake = domains->room[2].data, domains->cells += added;
  return FARSUM_OK;
}

static farsum_status split(fs_domains *domains, fs_arena *host, int32_t number) {
  const fs_domain cell = domains->cell[number];
  if (!fs_can_split(cell.centre, cell.side, cell.level)) return FARSUM_OK;
  const int32_t first = domains->cells;
  FS_TRY(add_cells(domains, host, 8));
  domains->cell[number].child = first;
  for (int octant = 0; octant < 8; octant++) {
    fs_domain *child = &domains->cell[first + octant];
    *child = (fs_domain){.side = cell.side / 2, .longest = -1, .parent = number, .level = cell.level + 1};
    memcpy(child->centre, fs_child_centre(cell.centre, cell.side, octant).along, sizeof child->centre);
  }
  return FARSUM_OK;
}

/* Moves the samples to the cells that are new, and sums over those. */
static farsum_status count_new_cells(divider *job) {
  const fs_domains *domains = job->domains;
  const int32_t first = job->counted;
  const double copies = domains->stride;
  for (int64_t i = 0; i < job->moving;) {
    fs_sample one = job->sample[i];
    const fs_domain *cell = &domains->cell[one.cell];
    if (first && !cell->child) {
      job->sample[i] = job->sample[--job->moving], job->sample[job->moving] = one;
      continue;
    }
    if (first) one.cell = cell->child + fs_octant_holding(cell->centre, one.at.along);
    job->sample[i++].cell = one.cell, cell = &domains->cell[one.cell];
    fs_cell_moments *sums = &domains->moments[one.cell];
    const double unit = 1 / cell->side;
    sums->points += copies, sums->targets += one.is_target * copies;
    for (int k = 0; k < 3; k++) {
      const double at = (one.at.along[k] - cell->centre[k]) * unit;
      sums->first[k] += copies * at, sums->second[k] += copies * at * at;
    }
  }
  for (; job->counted < domains->cells; job->counted++) {
    const double own = domains->stake[job->counted].own = domains->moments[job->counted].points;
    domains->moments[job->counted].pairs = own * (own - copies);
  }
  return fs_sum_over(job->ranks, &domains->moments[first].points,
                     (int64_t)(sizeof(fs_cell_moments) / sizeof(double)) * (domains->cells - first));
}

static farsum_status grow(divider *job, const fs_frame *frame, double most_in_leaf) {
  fs_domains *domains = job->domains;
  domains->cells = 0;
  FS_TRY(add_cells(domains, job->ranks->host, 1));
  domains->cell[0] = (fs_domain){.side = frame->side, .longest = -1};
  for (int k = 0; k < 3; k++) domains->cell[0].centre[k] = frame->corner[k] + frame->side / 2;
  while (job->counted < domains->cells) {
    int32_t number = job->counted;
    FS_TRY(count_new_cells(job));
    for (; number < job->counted; number++)
      if (domains->moments[number].points > most_in_leaf) FS_TRY(split(domains, job->ranks->host, number));
  }
  return FARSUM_OK;
}

/* A vote is a count of samples, and then a rank. */
static farsum_status elect_holders(const divider *job, int which) {
  fs_domains *domains = job->domains;
  const int rank = job->ranks->transport.rank, ranks = job->ranks->transport.ranks;
  const int32_t count = domains->cells;
  fs_cell_stake *stake = domains->stake;
  FS_TRY(fs_reserve(job->ranks->host, &domains->scratch, count * sizeof(double)));
  double *vote = domains->scratch.data;
  for (int32_t i = 0; i < count; i++)
    vote[i] = which && stake[i].holder[0].rank == rank ? 0 : stake[i].own / domains->stride * ranks + rank;
  FS_TRY(fs_max_over(job->ranks, vote, count));
  for (int32_t i = 0; i < count; i++)
    stake[i].holder[which] =
        (fs_holder){(int32_t)fmod(vote[i], ranks), floor(vote[i] / ranks) * domains->stride};
  return FARSUM_OK;
}

static bool are_holdings_compact(const fs_domains *domains) {
  double alike = 0, all = 0;
  for (int32_t number = 0; number < domains->cells; number++) {
    const fs_cell_moments *sums = &domains->moments[number];
    if (!domains->cell[number].child && sums->points > domains->stride)
      alike += sums->pairs / (sums->points - domains->stride), all += sums->points;
  }
  return alike > COMPACT_CHANCE * all;
}

/* Halves the layer that changes hands. The children have too few samples to be weighed by themselves. */
static farsum_status split_contested_leaves(divider *job, double least_split) {
  fs_domains *domains = job->domains;
  const int32_t first = domains->cells;
  for (int32_t number = 0; number < first; number++) {
    const double points = domains->moments[number].points;
    if (!domains->cell[number].child && points > least_split &&
        domains->moments[number].pairs < points * (points - domains->stride))
      FS_TRY(split(domains, job->ranks->host, number));
  }
  job->moving = job->samples;
  FS_TRY(count_new_cells(job));
  for (int32_t number = first; number < domains->cells; number++) {
    const int32_t parent = domains->cell[number].parent;
    domains->stake[number].work =
        domains->stake[parent].work * domains->moments[number].points / domains->moments[parent].points;
  }
  return FARSUM_OK;
}

static int64_t keep_drawn(fs_sample sample[], int64_t samples) {
  int64_t kept = 0;
  for (int64_t i = 0; i < samples; i++)
    if (sample[i].cell != FS_NO_CELL) sample[kept++] = sample[i];
  return kept;
}

farsum_status fs_decompose(fs_domains *domains, fs_ranks *ranks, int64_t samples, int64_t points,
                           const fs_tree_spec *spec) {
  const int count = ranks->transport.ranks;
  const double most_in_leaf = fmax((double)points / count / LEAVES_A_SHARE, spec->leaf_size);
  divider job = {domains, ranks, domains->samples.data,
                 .samples = keep_drawn(domains->samples.data, samples)};
  job.moving = job.samples;
  FS_TRY(grow(&job, &spec->frame, most_in_leaf));
  fs_weigh_leaves(domains, spec->leaf_size);
  const bool compact = are_holdings_compact(domains);
  if (compact) FS_TRY(split_contested_leaves(&job, fmax(most_in_leaf / 8, spec->leaf_size)));
  for (int which = 0; compact && which < 2; which++) FS_TRY(elect_holders(&job, which));
  FS_TRY(fs_reserve(ranks->host, &domains->scratch,
                    count * sizeof(double) + domains->cells * sizeof(fs_dealt_leaf)));
  double work = 0, *load = domains->scratch.data;
  for (int32_t number = 0; number < domains->cells; number++)
    work += domains->cell[number].child ? 0 : domains->stake[number].work;
  const fs_deal deal = {domains, count, work / count, load, (fs_dealt_leaf *)(load + count)};
  if (!compact || fs_deal_to_holders(&deal) > WORTH_MOVING * deal.share) fs_deal_afresh(&deal);
  return FARSUM_OK;
}
