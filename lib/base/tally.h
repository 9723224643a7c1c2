/* Running sums and bounds. */
#ifndef FS_TALLY_H
#define FS_TALLY_H

#include "base/portable.h"

/* Neumaier's compensated sum. */
typedef struct {
  double sum, lost;
} fs_long_sum;

FS_SHARED void fs_add_to(fs_long_sum *total, double term) {
  const double sum = total->sum + term;
  total->lost += fabs(total->sum) >= fabs(term) ? total->sum - sum + term : term - sum + total->sum;
  total->sum = sum;
}

enum { FS_TALLY_SUMS = 8, FS_TALLY_BOUNDS = 4 };

/* What a step (sum/steps.h) finds over all its items. Each step names its own entries. */
typedef struct {
  double sum[FS_TALLY_SUMS], least[FS_TALLY_BOUNDS], most[FS_TALLY_BOUNDS];
} fs_tally;

FS_SHARED fs_tally fs_no_tally(void) {
  const fs_tally none = {
      {0}, {INFINITY, INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY, -INFINITY}};
  return none;
}

FS_SHARED void fs_tally_most(fs_tally *tally, int entry, double value) {
  tally->most[entry] = FS_MAX(tally->most[entry], value);
}

FS_SHARED void fs_tally_bounds(fs_tally *tally, int entry, double value) {
  tally->least[entry] = FS_MIN(tally->least[entry], value);
  fs_tally_most(tally, entry, value);
}

FS_SHARED fs_tally fs_merge_tallies(fs_tally a, fs_tally b) {
  for (int i = 0; i < FS_TALLY_SUMS; i++) a.sum[i] += b.sum[i];
  for (int i = 0; i < FS_TALLY_BOUNDS; i++)
    a.least[i] = FS_MIN(a.least[i], b.least[i]), a.most[i] = FS_MAX(a.most[i], b.most[i]);
  return a;
}

#endif
