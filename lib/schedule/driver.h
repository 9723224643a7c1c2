/* Runs the passes of the method on a back end, as accurately as the request needs. */
#ifndef FS_DRIVER_H
#define FS_DRIVER_H

#include "schedule/policy.h"

enum { FS_PHASE_END = FARSUM_REPORT_SOFTENING_SECONDS + 1 };

/* A back end, and the tree that it holds. */
typedef struct {
  fs_context *context;
  const fs_backend *backend;
  void *state;
  const fs_tree_shape *shape;
  int64_t sources, targets;
  int64_t rows; /* of the outputs */
  bool treecode, subset;
  double longest_softening; /* in the tree's units */
  fs_buffer *samples;       /* room for verification, in the host arena */
} fs_engine;

void fs_begin_phase(fs_engine *engine, int phase);

/* What a sum came to. */
typedef struct {
  fs_accuracy accuracy;
  bool direct;
  int passes, recomputed;
  int64_t softening_pairs;
  double estimated_error, measured_error[FS_DERIVATIVES];
  fs_result_sizes sizes;
} fs_outcome;

/* What two sums came to, for the report. */
fs_outcome fs_worse_outcome(const fs_outcome *a, const fs_outcome *b);

typedef struct {
  bool all_zero, mixed_signs;
} fs_source_kind;

/* Follows the loading of the request's vectors. If they are several, sums all their near fields. */
farsum_status fs_share_near_field(fs_engine *engine, const fs_request *request);

/* Leaves the sum for the selected vector in the back end's results. A frozen request uses `kept_order` if
 * that is above its own. */
farsum_status fs_solve(fs_engine *engine, const fs_request *request, fs_source_kind sources, int kept_order,
                       fs_outcome *outcome);

#endif
