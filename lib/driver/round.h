/* A sum is made in rounds, mostly in one. A round sends its passes to the back end, waits, and is ruled on.
 */
#ifndef FS_ROUND_H
#define FS_ROUND_H

#include "control/control.h"
#include "driver/driver.h"
#include "sum/feature.h"

typedef enum {
  FS_ADAPTING,   /* the error control chooses the grades, and judges the result */
  FS_PRESCRIBED, /* by a fixed order, or by a frozen plan's choices */
  FS_PAIR_BY_PAIR,
  FS_BY_FEATURE /* that needs no tree */
} fs_round_kind;

/* What the results hold. A bare near field is as the back end and the features left it. */
typedef enum { FS_NOTHING, FS_BARE_NEAR_FIELD, FS_NEAR_FIELD, FS_WHOLE_SUM } fs_contents;

typedef struct {
  fs_engine *engine;
  fs_request posed, request; /* they differ while a frozen plan rehearses its choices */
  bool rehearsing, chooses;  /* the latter: its choices are kept, for a plan that is frozen later */

  fs_control control;
  fs_outcome *outcome;

  fs_round_kind kind;
  fs_contents held;
  bool near_in_float; /* the latest near field was */
  bool hopeful;       /* it goes on with the grades, and learns only at its end whether they were accepted */
  fs_ruling ruling;   /* a round stops short at any but FS_ACCEPT */
} fs_rounds;

/* round.c: the steps of a round, in their order. */
farsum_status fs_call_features(fs_rounds *sum, fs_stage stage);
farsum_status fs_ready_sources(fs_rounds *sum);
farsum_status fs_near_field(fs_rounds *sum);
farsum_status fs_finish_near_field(fs_rounds *sum);
farsum_status fs_choose_grades(fs_rounds *sum);
farsum_status fs_match_precision(fs_rounds *sum);
farsum_status fs_repeat_choices(fs_rounds *sum);
farsum_status fs_post_verdict(fs_rounds *sum);
farsum_status fs_sum_pair_by_pair(fs_rounds *sum);

/* Sums directly at the withdrawn sources. */
farsum_status fs_mend_heavy(fs_rounds *sum);

/* ruling.c */
farsum_status fs_first_round(fs_rounds *sum);
/* After the wait. Unless the sum is `done`, sets the next round up. */
farsum_status fs_rule_on_round(fs_rounds *sum, bool *done);

#endif
