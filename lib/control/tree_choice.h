/* The tree for a request. Its numbers balance the near field against the far field, and cost only time. */
#ifndef FS_TREE_CHOICE_H
#define FS_TREE_CHOICE_H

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

fs_tuning fs_tuning_for(const fs_request *request, const fs_backend *backend, int64_t points);

/* The most particles in a leaf whose near field float can still sum. */
double fs_largest_leaf_in_float(const fs_request *request, const fs_backend *backend);

/* The wanted size, or that if the near field is to be in float. */
int32_t fs_leaf_size_for_float(const fs_request *request, const fs_backend *backend, double wanted);

#endif
