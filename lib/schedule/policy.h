/* First guesses, and next steps when they fall short: tree shape, order and arithmetic. */
#ifndef FS_POLICY_H
#define FS_POLICY_H

#include "schedule/backend.h"

#define FS_FINEST_FOR_FLOAT 0.999e-6

/* What the caller asked for. */
typedef struct {
  farsum_method method;
  double tolerance;
  int order; /* -1: by tolerance */
  farsum_type precision;
  int leaf_size; /* 0: by tolerance */
  bool frozen, l2_bound;
  int64_t expected_vectors;
  fs_form form;           /* of the present sum */
  bool ignores_potential; /* neither an output nor the energy takes it */
  bool softened;
  bool uneven;       /* and a spare degree costs less than a second upward pass */
  bool needs_double; /* its numbers are past a float's range */
  int64_t samples;
  double optimism; /* for tests: the error control accepts this many times the tolerance */
} fs_request;

/* False if the points' box is too large or too small. */
bool fs_choose_tree(const fs_request *request, const fs_backend *backend, const fs_points *points,
                    const fs_extent *extent, fs_tree_spec *spec);

void fs_suit_softening(const fs_request *request, const fs_softening *softening, fs_tree_spec *spec);

/* The tolerance, or the one that a fixed order is good for. */
double fs_nominal_tolerance(const fs_request *request);

bool fs_is_uneven(const fs_tree_shape *shape);

fs_accuracy fs_first_accuracy(const fs_request *request, bool mixed_signs, int64_t sources);

bool fs_near_field_starts_in_float(const fs_request *request);

/* The next order that should cut the error variance by `excess`; at least one step up, unless at the top. */
int fs_raised_order(int order, double excess);

#endif
