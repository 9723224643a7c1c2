/* The error control: sets the model up, and decides from its outlook how to go on. */
#ifndef FS_CONTROL_H
#define FS_CONTROL_H

#include "schedule/driver.h"
#include "schedule/model.h"

typedef struct {
  fs_model model[2]; /* for the gradient, and for the Hessian */
  int models;
  bool single_near;
  double tolerance;
  double limit;      /* on the model's mean squared relative error */
  double strictness; /* divides the limit on truncation, after the model was found too hopeful */
  double dominant;   /* since the latest choice, as a share of the limit */
  int failed_audits;
} fs_control;

typedef enum { FS_ACCEPT, FS_RETRY, FS_EXHAUSTED } fs_ruling;

void fs_control_init(fs_control *control, const fs_engine *engine, const fs_request *request);

/* After the upward pass: chooses the grades, or rules that `accuracy`, which it then raises, cannot do. */
farsum_status fs_control_choose(fs_control *control, fs_engine *engine, const fs_ladder *ladder,
                                bool complete, fs_accuracy *accuracy, fs_ruling *ruling);

/* Makes the audit hold for the relative L2 errors of results of these sizes too. */
void fs_control_bound_l2(fs_control *control, const fs_result_sizes *sizes, int64_t rows);

/* After all passes: estimates the error, mends outliers, and rules whether to go round again. */
farsum_status fs_control_audit(fs_control *control, fs_engine *engine, fs_accuracy *accuracy,
                               double *estimate, fs_ruling *ruling);

/* For a sum that may not adapt: mends the targets that are buried in their softening, unless they are too
 * many. */
farsum_status fs_mend_buried(fs_engine *engine, const fs_request *request, bool *mended);

/* After a measured error of `miss` times the tolerance. */
fs_ruling fs_control_missed(fs_control *control, double miss, fs_accuracy *accuracy);

#endif
