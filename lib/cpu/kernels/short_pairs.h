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

INLINE void sum_members(const fs_pair_sum *job, fs_pair_rule rule, bool strains, int64_t begin, int64_t end) {
  for (int32_t place = (int32_t)begin; place < end; place++) {
    vec lanes[FS_PAIR_SUMS];
    double sum[FS_PAIR_SUMS] = {[FS_SUM_CLOSEST] = INFINITY};
    meet_columns(job, rule, strains, place, 0, 1, lanes);
    for (int i = 0; i < (strains ? FS_SUM_CLOSEST : FS_SUM_STRAIN); i++)
      UNROLLED for (int lane = 0; lane < LANES; lane++) sum[i] += lanes[i][lane];
    UNROLLED for (int lane = 0; lane < LANES; lane++) sum[FS_SUM_CLOSEST] =
        FS_MIN(sum[FS_SUM_CLOSEST], lanes[FS_SUM_CLOSEST][lane]);
    fs_put_pair_sums(job, place, sum);
  }
}

static void short_pairs(void *context, int64_t begin, int64_t end, int worker) {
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
