/* A cluster of members (molecules/pairs.h) that follow each other in a column, and the sources in its reach.
 */
#ifndef FS_KERNELS_PAIR_CLUSTERS_H
#define FS_KERNELS_PAIR_CLUSTERS_H

#include "cpu/kernels/radial.h"
#include "molecules/pairs.h"

typedef VECTOR_OF(uint32_t, LANES) UNALIGNED unaligned_fractions;

INLINE vec load_reals(const real *at) { return *(const unaligned_vec *)at; }

INLINE vec load_wrapped(uint32_t own, const uint32_t *at) {
  return __builtin_convertvector((unaligned_ints)(own - *(const unaligned_fractions *)at), vec);
}

INLINE vec if_same(const int32_t *at, int32_t value, vec then, vec otherwise) {
  const lane_indices same = __builtin_convertvector(*(const unaligned_ints *)at, lane_indices) == value;
  return (vec)(((lane_indices)then & same) | ((lane_indices)otherwise & ~same));
}

INLINE vec look_up(const real *row, vec index) {
  const unaligned_ints at = __builtin_convertvector(index, unaligned_ints);
  UNROLLED for (int lane = 0; lane < LANES; lane++) index[lane] = row[at[lane]];
  return index;
}

/* Adding this leaves no bits for a fraction. */
INLINE vec round_lanes(vec x) { return x + (real)0x1.8p52 - (real)0x1.8p52; }

#define SINGLE FS_FLOAT
#include "molecules/laws.h"
#include "molecules/pass.h"
#undef SINGLE

enum { CLUSTER = FS_MAX(LANES, 8), COLUMNS_AT_ONCE = 16, CANDIDATES = 512, DELICATES = 2 * CANDIDATES };

/* A lane for each of some members of a cluster. */
typedef struct {
  int32_t first, count; /* places */
  vec to_origin[3];
  vec delicate_within, closest; /* squared distances */
  double sum[FS_SUM_CLOSEST][LANES];
  int delicates;
  int32_t delicate[DELICATES]; /* the places of those that it has yet to meet */
} target_vector;

typedef struct {
  int32_t first, count, vectors;
  pair_target origin;
  real centre[3], half_side[3]; /* of a box around all `to_origin` */
  plain_range range;
  target_vector vector[CLUSTER / LANES];
} member_cluster;

typedef struct {
  int32_t count, first[2 * FS_MOST_COLUMNS + 1], end[2 * FS_MOST_COLUMNS + 1];
} place_runs;

typedef struct {
  int32_t run, place;
} run_cursor;

typedef struct {
  real to_origin[3][CANDIDATES];
  int32_t place[CANDIDATES];
  uint16_t in_reach[CANDIDATES + 4]; /* the numbers of those */
  int count_in_reach;
} candidates;

/* To the next LANES places. All runs are taken in one loop, whose branches are then predictable. */
INLINE void step_along(const place_runs *runs, run_cursor *at) {
  const int32_t next = at->place + LANES, done = next >= runs->end[at->run];
  at->run += done, at->place = next + ((runs->first[at->run] - next) & -done);
}

static void start_cluster(const fs_pair_sum *job, int32_t first, int32_t end, member_cluster *cluster) {
  const int32_t *bin = job->location[first].bin, *table = job->grid.table;
  const int32_t next_column = (bin[0] * table[1] + bin[1] + 1) * table[2];
  cluster->first = first, cluster->count = FS_MIN(FS_MIN(end, job->start[next_column]) - first, CLUSTER);
  cluster->vectors = whole_vectors(cluster->count);
  for (int v = 0; v < cluster->vectors; v++) {
    target_vector *targets = &cluster->vector[v];
    targets->first = first + v * LANES, targets->count = FS_MIN(cluster->count - v * LANES, LANES);
    targets->closest = splat(INFINITY), targets->delicates = 0;
    memset(targets->sum, 0, sizeof targets->sum);
  }
}

/* For some members that follow each other in a column. */
static void find_runs(const fs_pair_sum *job, int32_t first, int32_t members, place_runs *runs) {
  fs_bin_location at = job->location[first];
  float spread[3];
  for (int a = 0; a < 3; a++) {
    float low = INFINITY, high = -INFINITY;
    for (int32_t i = 0; i < members; i++) {
      const fs_bin_location *own = &job->location[first + i];
      const float along = (float)(own->bin[a] - at.bin[a]) + own->within[a];
      low = FS_MIN(low, along), high = FS_MAX(high, along);
    }
    at.within[a] = (low + high) / 2, spread[a] = (high - low) / 2 * (1 + 1e-6F);
  }
  int32_t entry[4][FS_MOST_COLUMNS], count = 0;
  for (int32_t some = 0; some < job->grid.columns; some += COLUMNS_AT_ONCE)
    for (int32_t lane = 0; lane < COLUMNS_AT_ONCE; lane++) {
      const int32_t i = some + lane;
      const fs_slices slices = fs_find_slices(&job->grid, &at, spread, i);
      entry[0][i] = slices.first, entry[1][i] = slices.end, entry[2][i] = slices.column,
      entry[3][i] = slices.wrapped_end;
    }
  for (int32_t i = 0; i < job->grid.columns; i++) UNROLLED for (int part = 0; part < 4; part += 2) {
      runs->first[count] = job->start[entry[part][i]], runs->end[count] = job->start[entry[part + 1][i]];
      count += runs->first[count] < runs->end[count];
    }
  runs->first[count] = 0, runs->count = count;
}

/* Takes a middle member as the origin, where the spare lanes stand too. False if no pair is plain. */
static bool frame_cluster(const fs_pair_sum *job, member_cluster *cluster) {
  cluster->origin = take_pair_target(job, cluster->first + cluster->count / 2);
  vec low[3] = {splat(0)}, high[3] = {splat(0)}, furthest = splat(0);
  for (int v = 0; v < cluster->vectors; v++) {
    target_vector *targets = &cluster->vector[v];
    const lane_mask held = at_least(splat((real)(targets->count - 1)), lane_numbers());
    vec *apart = targets->to_origin;
    const vec square = separate_from(job, &cluster->origin, &job->placed, targets->first, apart);
    furthest = larger(furthest, only(held, square));
    UNROLLED for (int k = 0; k < 3; k++) {
      apart[k] = only(held, apart[k]);
      low[k] = smaller(low[k], apart[k]), high[k] = larger(high[k], apart[k]);
    }
    targets->delicate_within = only(held, load_reals((const real *)job->listed_reach + targets->first));
  }
  for (int k = 0; k < 3; k++) {
    const real least = smallest_lane(low[k]), most = largest_lane(high[k]);
    cluster->centre[k] = (least + most) / 2, cluster->half_side[k] = (most - least) / 2;
  }
  cluster->range = range_of_cluster(job, largest_lane(furthest));
  for (int v = 0; v < cluster->vectors; v++)
    cluster->vector[v].delicate_within =
        larger(cluster->vector[v].delicate_within, splat(cluster->range.close));
  return cluster->range.has_plain_pairs;
}

/* Appends `first` plus the numbers of these lanes, and may write four entries more. */
INLINE int list_lanes(uint16_t list[], int count, int first, lane_bits bits) {
  typedef VECTOR_OF(uint16_t, 4) __attribute__((aligned(2))) four;
  static const four set_in[16] = {{0}, {0},    {1},    {0, 1},    {2},    {0, 2},    {1, 2},    {0, 1, 2},
                                  {3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
  UNROLLED for (int lane = 0; lane < LANES; lane += 4) {
    *(four *)(list + count) = set_in[bits >> lane & 15] + (uint16_t)(first + lane);
    count += __builtin_popcount(bits >> lane & 15);
  }
  return count;
}

/* Goes on along the runs until they end or the room does. Listing is a loop of its own, since loads would
 * wait to learn where its stores go. */
static run_cursor stage_candidates(const fs_pair_sum *restrict job, const member_cluster *cluster,
                                   const place_runs *runs, run_cursor at, candidates *restrict stage) {
  lane_bits reached[CANDIDATES / LANES];
  int count = 0, in_reach = 0;
  for (; at.run < runs->count && count < CANDIDATES; count += LANES, step_along(runs, &at)) {
    vec apart[3], gap[3];
    (void)separate_from(job, &cluster->origin, &job->placed, at.place, apart);
    UNROLLED for (int k = 0; k < 3; k++) {
      gap[k] = larger(magnitude(apart[k] - cluster->centre[k]) - cluster->half_side[k], splat(0));
      *(unaligned_vec *)&stage->to_origin[k][count] = apart[k];
    }
    *(unaligned_ints *)&stage->place[count] = (unaligned_ints){EACH_LANE(COUNTED, 0)} + at.place;
    const lane_bits in_run = (1 << FS_MIN(runs->end[at.run] - at.place, LANES)) - 1;
    reached[count / LANES] = in_run & bits_of(at_least(splat(cluster->range.surely_outside), dot(gap, gap)));
  }
  for (int i = 0; i < count; i += LANES)
    in_reach = list_lanes(stage->in_reach, in_reach, i, reached[i / LANES]);
  stage->count_in_reach = in_reach;
  return at;
}

#endif
