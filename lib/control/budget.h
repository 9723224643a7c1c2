/* The error budget. The parts of a sum err independently, so their mean squared relative errors add up, and
 * the total must be within the squared tolerance. */
#ifndef FS_BUDGET_H
#define FS_BUDGET_H

#include <float.h>

#include "control/tuned.h"
#include "sum/request.h"

/* The parts other than the model's truncation and rounding, in squared tolerances. */
typedef struct {
  double close_pairs; /* of a near field in float, by estimate */
  double allowed;     /* to the features that make no estimate */
  double pending;     /* kept for those that will */
} fs_budget;

static inline double fs_left_for_model(fs_budget budget) {
  const double others = budget.close_pairs + budget.allowed + budget.pending;
  return 1 - fmax(others, fs_square(FS_PART_SHARE));
}

/* In tolerances, if the model's estimate is this share of what it is left. */
static inline double fs_total_error(fs_budget budget, double share) {
  return sqrt(share * fs_left_for_model(budget) + budget.close_pairs + budget.allowed);
}

/* Adds a feature's mean squared error, in squared tolerances, to the `total` relative error, which is NaN if
 * nothing estimated it. Returns the former as a multiple of what was left for it. */
static inline double fs_add_to_total(const fs_request *request, double error, double *total) {
  const double left = 1 - fs_square(*total / (request->tolerance * request->optimism));
  *total = sqrt(fs_square(*total) + error * fs_square(request->tolerance));
  return error /
         (isnan(left) ? fs_square(FS_PART_SHARE) : fmin(fmax(left, DBL_EPSILON), fs_square(FS_PART_SHARE)));
}

/* A few close pairs rule an L2 norm, so their errors do not average out. */
static inline double fs_share_of_tolerance(const fs_request *request, double share) {
  return share * fs_nominal_tolerance(request) / (request->l2_bound ? sqrt(FS_CAUTION) : 1);
}

/* What positions in float may cost a pair, counted as for a charge's gradient. Among few `rows` one target
 * may take no more than an outlier's share. A fixed order gets all that float can give. */
static inline double fs_pair_tolerance(const fs_request *request, int64_t rows) {
  const double by_one_target = FS_CAUTION / (FS_LARGEST_SHARE * (double)FS_MAX(rows, 1));
  if (request->order >= 0) return 1e-6;
  return fs_share_of_tolerance(request, 1 / sqrt(1 / fs_square(FS_PAIR_SHARE) + by_one_target)) /
         fs_steepness(request->form);
}

#endif
