/* Pairs within a cut-off (molecules/pairs.h), cluster by cluster. A plain source (molecules/pass.h) meets a
 * vector of targets at once, and a delicate one meets one target at a time. */
#ifndef FS_KERNELS_SHORT_PAIRS_H
#define FS_KERNELS_SHORT_PAIRS_H

#include "cpu/kernels/pair_clusters.h"

static fs_pair_form form_of(const fs_pair_sum *job) {
  return (fs_pair_form){job->law.rule, job->strain, job->law.modifier != FARSUM_MODIFIER_NONE};
}

/* The delicate sources are only listed. */
INLINE void meet_plain_in_form(const fs_pair_sum *job, fs_pair_form form, const member_cluster *cluster,
                               const candidates *stage, target_vector *targets) {
  const real *const parameter[2] = {job->placed.parameter[0], job->placed.parameter[1]};
  const vec target[2] = {load_reals(parameter[0] + targets->first),
                         load_reals(parameter[1] + targets->first)},
            to_origin[3] = {targets->to_origin[0], targets->to_origin[1], targets->to_origin[2]},
            least = targets->delicate_within, inside = splat(cluster->range.surely_inside),
            outside = splat(cluster->range.surely_outside);
  int delicates = targets->delicates;
  vec sum[FS_PAIR_SUMS];
  clear_pair_sums(sum);
  for (int i = 0, count = stage->count_in_reach; i < count; i++) {
    const int staged = stage->in_reach[i];
    const int32_t place = stage->place[staged];
    vec apart[3];
    UNROLLED for (int k = 0; k < 3; k++) apart[k] = stage->to_origin[k][staged] - to_origin[k];
    const vec square = dot(apart, apart);
    const lane_mask within = at_least(inside, square);
    if (__builtin_expect(bits_of(at_least(least, square) | (at_least(outside, square) ^ within)), 0)) {
      targets->delicate[delicates++] = place;
      continue;
    }
    add_plain_pairs(job, form, (real[]){parameter[0][place], parameter[1][place]}, target, apart, square,
                    within, sum);
  }
  UNROLLED for (int i = 0; i < FS_SUM_CLOSEST; i++) {
    const vec lanes = sum[i];
    for (int lane = 0; lane < LANES && (i < FS_SUM_STRAIN || form.strains); lane++)
      targets->sum[i][lane] += lanes[lane];
  }
  targets->closest = smaller(targets->closest, sum[FS_SUM_CLOSEST]), targets->delicates = delicates;
}

__attribute__((flatten, noinline)) static void meet_plain(const fs_pair_sum *restrict job,
                                                          const member_cluster *cluster,
                                                          const candidates *stage, target_vector *targets) {
  const fs_pair_form form = form_of(job);
#define MEET_IN(...) meet_plain_in_form(job, (fs_pair_form){__VA_ARGS__}, cluster, stage, targets)
  if (form.rule == FS_OF_FAST_CHARGES)
    MEET_IN(FS_OF_FAST_CHARGES, form.strains, false);
  else if (form.rule == FS_BY_TYPES)
    MEET_IN(FS_BY_TYPES, form.strains, form.modified);
  else if (form.modified)
    MEET_IN(FS_ADDING_SIGMAS, form.strains, true);
  else if (form.rule == FS_MULTIPLYING_SIGMAS)
    MEET_IN(FS_MULTIPLYING_SIGMAS, form.strains, false);
  else if (form.strains)
    MEET_IN(FS_ADDING_SIGMAS, true, false);
  else
    MEET_IN(FS_ADDING_SIGMAS, false, false);
#undef MEET_IN
}

INLINE void meet_target_in_form(const fs_pair_sum *job, fs_pair_form form, const fs_placed_members *from,
                                const place_runs *runs, target_vector *targets, int lane) {
  const pair_target own = take_pair_target(job, targets->first + lane);
  vec sum[FS_PAIR_SUMS];
  clear_pair_sums(sum);
  for (run_cursor at = {0, runs->first[0]}; at.run < runs->count; step_along(runs, &at))
    meet_places(job, form, &own, from, at.place, runs->end[at.run], sum);
  UNROLLED for (int i = 0; i < FS_SUM_CLOSEST; i++) {
    if (i < FS_SUM_STRAIN || form.strains) targets->sum[i][lane] += lane_sum(sum[i]);
  }
  targets->closest[lane] = FS_MIN(targets->closest[lane], smallest_lane(sum[FS_SUM_CLOSEST]));
}

__attribute__((flatten, noinline)) static void meet_target(const fs_pair_sum *restrict job,
                                                           const fs_placed_members *from,
                                                           const place_runs *runs,
                                                           target_vector *restrict targets, int lane) {
  const fs_pair_form form = form_of(job);
  if (form.rule < FS_BY_TYPES && !form.strains)
    meet_target_in_form(job, (fs_pair_form){FS_ADDING_SIGMAS, false, form.modified}, from, runs, targets,
                        lane);
  else
    meet_target_in_form(job, form, from, runs, targets, lane);
}

static void meet_delicate(const fs_pair_sum *job, target_vector *targets) {
  const fs_placed_members *all = &job->placed;
  int32_t member[DELICATES];
  real position[3][DELICATES], parameter[2][DELICATES]; /* in float, the former holds the bits of fractions */
  for (int i = 0; i < whole_vectors(targets->delicates) * LANES; i++) {
    const int32_t place = targets->delicate[FS_MIN(i, targets->delicates - 1)];
    member[i] = all->member[place];
    UNROLLED for (int k = 0; k < 3; k++)
        memcpy(&position[k][i], (const real *)all->position[k] + place, sizeof(real));
    UNROLLED for (int k = 0; k < 2; k++) parameter[k][i] = ((const real *)all->parameter[k])[place];
  }
  const fs_placed_members copied = {
      member, {position[0], position[1], position[2]}, {parameter[0], parameter[1]}};
  place_runs one;
  one.count = 1, one.first[0] = one.first[1] = 0, one.end[0] = targets->delicates;
  for (int lane = 0; targets->delicates && lane < targets->count; lane++)
    meet_target(job, &copied, &one, targets, lane);
  targets->delicates = 0;
}

static void meet_together(const fs_pair_sum *job, member_cluster *cluster) {
  candidates stage;
  place_runs runs;
  find_runs(job, cluster->first, cluster->count, &runs);
  for (run_cursor at = {0, runs.first[0]}; at.run < runs.count;) {
    at = stage_candidates(job, cluster, &runs, at, &stage);
    for (int v = 0; v < cluster->vectors; v++) {
      target_vector *targets = &cluster->vector[v];
      meet_plain(job, cluster, &stage, targets);
      if (at.run == runs.count || targets->delicates > DELICATES - CANDIDATES) meet_delicate(job, targets);
    }
  }
}

static void meet_one_by_one(const fs_pair_sum *job, member_cluster *cluster) {
  for (int target = 0; target < cluster->count; target++) {
    place_runs runs;
    find_runs(job, cluster->first + target, 1, &runs);
    meet_target(job, &job->placed, &runs, &cluster->vector[target / LANES], target % LANES);
  }
}

static void put_cluster(const fs_pair_sum *job, const member_cluster *cluster) {
  for (int target = 0; target < cluster->count; target++) {
    const target_vector *targets = &cluster->vector[target / LANES];
    double sum[FS_PAIR_SUMS];
    for (int i = 0; i < FS_SUM_CLOSEST; i++) sum[i] = targets->sum[i][target % LANES];
    sum[FS_SUM_CLOSEST] = targets->closest[target % LANES];
    fs_put_pair_sums(job, cluster->first + target, sum);
  }
}

static void short_pairs(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_pair_sum job = *(const fs_pair_sum *)context;
  member_cluster cluster;
  flush_denormals();
  for (int32_t first = (int32_t)begin; first < end; first += cluster.count) {
    start_cluster(&job, first, (int32_t)end, &cluster);
    if (frame_cluster(&job, &cluster))
      meet_together(&job, &cluster);
    else
      meet_one_by_one(&job, &cluster);
    put_cluster(&job, &cluster);
  }
}

#endif
