/* The error control: sets the model up, and decides from its totals how to go on. */
#ifndef FS_CONTROL_H
#define FS_CONTROL_H

#include "control/budget.h"
#include "control/model.h"
#include "control/policy.h"
#include "sum/engine.h"

typedef struct {
  int64_t here, anywhere; /* on this rank, and on all */
} fs_left_out;

typedef struct {
  fs_model model[2]; /* for the gradient, and for the Hessian */
  int models;
  const fs_request *request;
  bool single_near, may_mend;
  double tolerance;
  fs_budget budget;
  double unit;         /* of the budget, in the model's squared relative errors */
  double strictness;   /* divides the limit on truncation, after the model was found too hopeful */
  double largest_part; /* since the latest choice, as a share of the limit */
  int choices, failed_estimates;
  bool by_whole_sum;       /* of the latest choice */
  bool sought_heavy;       /* among the sources that are in the tree now */
  fs_left_out outliers[2]; /* of the latest estimate, by each model */
} fs_control;

/* FS_WITHDRAW: heavy sources were listed, and the sum must start again without them. FS_EXHAUSTED: only the
 * direct sum will do. */
typedef enum { FS_ACCEPT, FS_RETRY, FS_WITHDRAW, FS_EXHAUSTED } fs_ruling;

void fs_control_init(fs_control *control, const fs_engine *engine, const fs_request *request);

/* After the upward pass: looks at the sources. */
farsum_status fs_control_summarise(fs_control *control, fs_engine *engine, const fs_ladder *ladder,
                                   int order);

/* May follow that on a lone plan, and rules that some sources must be withdrawn. The choice would find the
 * same. */
farsum_status fs_control_seek_heavy(fs_control *control, fs_engine *engine, fs_ruling *ruling);

/* The choice and the estimate each come in two halves, with a wait between them. */

/* After the near field, or with the results of a whole sum: sets the grades. */
farsum_status fs_post_choice(fs_control *control, fs_engine *engine, bool by_whole_sum);

/* Accepts those, or rules that `accuracy`, which it then raises, cannot do. If the sum has `gone_on` with the
 * grades, it accepts them only as they are, and otherwise changes nothing. */
farsum_status fs_control_choose(fs_control *control, fs_engine *engine, bool gone_on, fs_accuracy *accuracy,
                                fs_ruling *ruling);

/* Makes the estimate hold for the relative L2 errors of results of these sizes too. */
farsum_status fs_control_bound_l2(fs_control *control, fs_engine *engine, const fs_request *request,
                                  const fs_result_sizes *sizes);

/* After all passes: estimates the error, and lists outliers. */
farsum_status fs_post_estimate(fs_control *control, fs_engine *engine);

/* Rules whether to go round again. */
farsum_status fs_control_estimate(fs_control *control, fs_engine *engine, fs_accuracy *accuracy,
                                  double *estimate, fs_ruling *ruling);

/* Once an accepted sum has all its terms: sums the outliers directly, and keeps them among the choices. */
farsum_status fs_control_mend(fs_control *control, fs_engine *engine);

/* After that: the variances of the total force and of its moments about `centre` (leverage.h). */
farsum_status fs_control_lever(const fs_control *control, fs_engine *engine, const double centre[3],
                               fs_tally *variances);

/* Sums directly at these places, which are on the host and have no repeats. */
farsum_status fs_mend_targets(fs_engine *engine, const fs_request *request, const int32_t places[],
                              int32_t count);

/* For a fixed order: mends the targets that are buried in their softening, unless they are too many. */
farsum_status fs_mend_buried(fs_engine *engine, const fs_request *request);

/* After a measured error of `miss` times the tolerance. */
fs_ruling fs_control_missed(fs_control *control, double miss, fs_accuracy *accuracy);

#endif
