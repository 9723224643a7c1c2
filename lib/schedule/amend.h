/* What a sum over the tree's sources lacks: the exclusions, and the background of a periodic cell. */
#ifndef FS_AMEND_H
#define FS_AMEND_H

#include "schedule/driver.h"
#include "schedule/stress.h"

/* The targets whose results were just set. */
typedef struct {
  bool direct;           /* to the sum over all sources, and not to the near field */
  const int32_t *listed; /* their places, in the back end's memory; null for all */
  int32_t count;         /* of those listed */
} fs_fresh_results;

farsum_status fs_apply_exclusions(fs_engine *engine, double tolerance, fs_fresh_results fresh);
farsum_status fs_apply_background(fs_engine *engine, fs_fresh_results fresh);

/* Both, after direct sums. */
farsum_status fs_amend_direct_sums(fs_engine *engine, double tolerance, const int32_t *listed, int32_t count);

/* The job for the present arrays, at all targets. */
farsum_status fs_describe_pairs(const fs_engine *engine, fs_excluding *job);

#endif
