/* First guesses, and next steps when they fall short: tree shape, order and arithmetic. */
#ifndef FS_POLICY_H
#define FS_POLICY_H

#include "control/tuned.h"
#include "sum/request.h"

typedef struct {
  int64_t sources, targets, points; /* the targets that results are wanted at, and all points of the tree */
  int ranks;                        /* 0 for a lone plan */
  bool folded;                      /* so it cannot be summed directly */
  double filling;     /* the points that would fill the box around all, at the density of most */
  double double_cost; /* of the back end, as in fs_double_rate */
} fs_workload;

/* Its frame is yet to be fitted. */
fs_tree_spec fs_choose_tree(const fs_request *request, const fs_backend *backend, fs_workload workload);

/* Ranks need a tree to share their points out by, even where they sum every pair. */
bool fs_is_spread_directly(const fs_request *request, const fs_workload *workload);

void fs_suit_softening(const fs_request *request, const fs_backend *backend, const fs_softening *softening,
                       fs_tree_spec *spec);

fs_tuning fs_tuning_for(const fs_request *request, const fs_backend *backend, int64_t points);

fs_accuracy fs_first_accuracy(const fs_request *request, bool mixed_signs, int64_t sources);

/* The most particles in a leaf whose near field float can still sum. */
double fs_largest_leaf_in_float(const fs_request *request, const fs_backend *backend);

bool fs_near_field_starts_in_float(const fs_request *request);

/* The next order that should cut the error variance by `excess`; at least one step up, unless at the top. */
int fs_raised_order(int order, double excess);

#endif
