/* Pairs within a cut-off (molecules/pairs.h), with the lanes along a run of sources. */
#ifndef FS_KERNELS_SHORT_PAIRS_H
#define FS_KERNELS_SHORT_PAIRS_H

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

enum { COLUMNS_AT_ONCE = 16 };

/* The runs are all found before any is summed, and then taken in one loop, whose branches are predictable. */
INLINE void meet_columns(const fs_pair_sum *job, fs_pair_rule rule, bool strains, int32_t place,
                         vec sum[FS_PAIR_SUMS]) {
  const pair_target own = take_pair_target(job, place);
  const fs_bin_location at = job->location[place];
  int32_t entry[4][FS_MOST_COLUMNS], first[2 * FS_MOST_COLUMNS + 1], end[2 * FS_MOST_COLUMNS + 1], runs = 0;
  for (int32_t some = 0; some < job->grid.columns; some += COLUMNS_AT_ONCE)
    for (int32_t lane = 0; lane < COLUMNS_AT_ONCE; lane++) {
      const int32_t i = some + lane;
      const fs_slices slices = fs_find_slices(&job->grid, &at, (float[3]){0}, i);
      entry[0][i] = slices.first, entry[1][i] = slices.end, entry[2][i] = slices.column,
      entry[3][i] = slices.wrapped_end;
    }
  for (int32_t i = 0; i < job->grid.columns; i++) UNROLLED for (int part = 0; part < 4; part += 2) {
      first[runs] = job->start[entry[part][i]], end[runs] = job->start[entry[part + 1][i]];
      runs += first[runs] < end[runs];
    }
  first[runs] = 0;
  clear_pair_sums(sum);
  for (int32_t run = 0, next = first[0]; run < runs;) {
    meet_places(job, (fs_pair_form){rule, strains, job->law.modifier != FARSUM_MODIFIER_NONE}, &own,
                &job->placed, next, end[run], sum);
    const int32_t done = next + LANES >= end[run];
    run += done, next += LANES + ((first[run] - next - LANES) & -done);
  }
}

INLINE void sum_members(const fs_pair_sum *job, fs_pair_rule rule, bool strains, int64_t begin, int64_t end) {
  for (int32_t place = (int32_t)begin; place < end; place++) {
    vec lanes[FS_PAIR_SUMS];
    double sum[FS_PAIR_SUMS] = {[FS_SUM_CLOSEST] = INFINITY};
    meet_columns(job, rule, strains, place, lanes);
    for (int i = 0; i < (strains ? FS_SUM_CLOSEST : FS_SUM_STRAIN); i++)
      UNROLLED for (int lane = 0; lane < LANES; lane++) sum[i] += lanes[i][lane];
    UNROLLED for (int lane = 0; lane < LANES; lane++) sum[FS_SUM_CLOSEST] =
        FS_MIN(sum[FS_SUM_CLOSEST], lanes[FS_SUM_CLOSEST][lane]);
    fs_put_pair_sums(job, place, sum);
  }
}

__attribute__((flatten)) static void short_pairs(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_pair_sum job = *(const fs_pair_sum *)context;
  flush_denormals();
  if (job.law.rule >= FS_BY_TYPES)
    sum_members(&job, job.law.rule, job.strain, begin, end);
  else if (job.strain)
    sum_members(&job, FS_ADDING_SIGMAS, true, begin, end);
  else
    sum_members(&job, FS_ADDING_SIGMAS, false, begin, end);
}

#endif
