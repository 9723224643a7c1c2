/* Runs the passes of the method on a back end, as accurately as the request needs. */
#ifndef FS_DRIVER_H
#define FS_DRIVER_H

#include "schedule/policy.h"

enum { FS_NO_PHASE = -1, FS_PHASE_END = FARSUM_REPORT_STORE_SECONDS + 1 };

/* A back end, and the tree that it holds. */
typedef struct {
  fs_context *context;
  const fs_backend *backend;
  void *state;
  const fs_tree_shape *shape;
  int64_t sources, targets;
  bool treecode;
  fs_buffer *samples; /* room for verification, in the host arena */
  int phase;          /* a report item, timed here for a back end without a clock of its own */
  double phase_start, seconds[FS_PHASE_END];
} fs_engine;

void fs_begin_phase(fs_engine *engine, int phase);

/* What a sum came to. */
typedef struct {
  fs_accuracy accuracy;
  bool direct;
  int passes, recomputed;
  double estimated_error, measured_error[FS_OUTPUTS];
  double largest[FS_OUTPUTS];
} fs_outcome;

/* Leaves the sum over the loaded charges in the back end's results. A frozen request uses `kept_order` if
 * that is above its own. */
farsum_status fs_solve(fs_engine *engine, const fs_request *request, const fs_charge_summary *charges,
                       int kept_order, fs_outcome *outcome);

#endif
