/* A task's account of its errors, all of them as shares of the tolerance. */
#ifndef FS_SOFT_BUDGET_H
#define FS_SOFT_BUDGET_H

#include "soft/task.h"

/* Cells that may be judged at once, against one allowance. */
enum { FS_JUDGED_AT_ONCE = 32, FS_SOFT_ATTEMPTS = 6 };

typedef struct {
  float variance; /* of errors that are independent from cell to cell */
  float bias;     /* errors that may all have one sign */
  float drift[3]; /* the gradient's errors that point at their cells, and cancel only if those surround it */
  float rounding; /* if the terms are summed in float */
} fs_toll;

/* What the next cell may cost, once `cells` have cost `spent`. Nobody knows how many will follow, so each
 * gets a share of what is left, and the budget never runs out. */
FS_SHARED float fs_allowance(const fs_soft *soft, float spent, int32_t cells) {
  if (soft->linear) return 1.0F / FS_JUDGED_AT_ONCE;
  return (0.7F - spent) / (FS_JUDGED_AT_ONCE + 0.5F * (float)cells);
}

/* Of a term in float whose source is a leaf's side away, relative to the term. */
#define FS_ROUNDING_OF_TERM 6e-8

/* Of the roundings of many pairs, the share that is taken to add up. The rest does so in quadrature. In
 * galaxies and lattices the whole error is measured to be under a tenth of their sum. */
#define FS_SHARE_IN_PHASE 0.3

/* A walk in float may be given up as soon as its rounding passes this. */
#define FS_MOST_ROUNDING 0.5F

typedef enum { FS_KEEP_SUM, FS_WALK_AGAIN, FS_NEEDS_DOUBLE } fs_review;

/* Whether a float holds the terms that matter, in the task's coordinates. */
FS_SHARED bool fs_float_has_range(const fs_soft_task *task, const double sensitivity[FS_DERIVATIVES]) {
  const double unit = task->inverse_side, largest = 1e24;
  return sensitivity[0] * unit < largest && sensitivity[1] * unit * unit < largest;
}

/* Judges a walk by the `sensitivity` of the corrected results, which may be far smaller than those that it
 * set out from. Before another walk it tightens the task; the last attempt is exact. */
FS_SHARED fs_review fs_review_walk(fs_soft_task *task, const fs_toll *toll,
                                   const double sensitivity[FS_DERIVATIVES], bool single, int attempt) {
  const double drift =
      sqrt(fs_square(toll->drift[0]) + fs_square(toll->drift[1]) + fs_square(toll->drift[2]));
  const double rounding = single ? toll->rounding : 0;
  const double error = sqrt(toll->variance + fs_square(toll->bias + drift) + fs_square(rounding));
  bool met = true, rounds_well = !single || fs_float_has_range(task, sensitivity);
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) {
    if (sensitivity[k] == 0) continue;
    met = met && (error == 0 || error * sensitivity[k] <= task->sensitivity[k]);
    rounds_well =
        rounds_well && (!single || rounding * sensitivity[k] <= FS_MOST_ROUNDING * task->sensitivity[k]);
  }
  if (!rounds_well) return FS_NEEDS_DOUBLE;
  if (met || attempt == FS_SOFT_ATTEMPTS) return FS_KEEP_SUM;
  const double tighter = attempt + 1 == FS_SOFT_ATTEMPTS ? INFINITY : 2 * FS_MAX(error, 1);
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) {
    if (sensitivity[k] > 0) task->sensitivity[k] = tighter * FS_MAX(task->sensitivity[k], sensitivity[k]);
  }
  return FS_WALK_AGAIN;
}

#endif
