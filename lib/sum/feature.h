/* How softening, exclusions, a cell and other ranks take part in a sum, whose driver and error control know
 * none of them. */
#ifndef FS_SUM_FEATURE_H
#define FS_SUM_FEATURE_H

#include "sum/engine.h"
#include "sum/pairs.h"

/* In the order of a round. */
typedef enum {
  FS_START,            /* of a vector's sum, which may take several rounds */
  FS_BEFORE_UPWARD,    /* the listed heavy sources are out of the tree */
  FS_AFTER_UPWARD,     /* the near field follows */
  FS_AFTER_NEAR,       /* P2P has set the results */
  FS_AT_TOP,           /* the multipoles are about to be used */
  FS_AFTER_SEPARATION, /* dominant terms are out of the near field, and the rest of it has its final type */
  FS_AFTER_FAR,        /* the downward pass has added to the results */
  FS_BEFORE_ESTIMATE,
  FS_AT_FIXED_ORDER, /* in place of the estimate */
  FS_AFTER_DIRECT,   /* direct sums over the tree have set the results, or the listed ones */
  FS_WITHOUT_TREE,   /* in place of all those from the upward pass on, if a feature needs no tree */
  FS_JUDGE,          /* the sum would be accepted */
  FS_FINISH,         /* it is accepted, and its results have all their terms */
  FS_MISSED,         /* verification has found it too coarse */
  FS_STAGES
} fs_stage;

/* What a hook is told, and what it can answer. Each stage sets only what it needs. */
typedef struct {
  const fs_request *request;
  fs_outcome *outcome;
  int order;
  const int32_t *listed; /* places, in the back end's memory; null for all */
  int32_t count;
  double miss;       /* as a multiple of the tolerance; a hook that takes the blame clears it */
  bool needs_double; /* in the near field, after all */
  bool again;        /* a feature that needs no tree wants another round */
} fs_round;

/* How a feature enters the error budget: by the share that it is allowed, or by its own estimate at FS_JUDGE.
 */
typedef enum { FS_NO_ERROR, FS_ALLOWED_ERROR, FS_ESTIMATED_ERROR, FS_ERROR_KINDS } fs_error_kind;

/* A least potential that is beyond any, with a square in range. */
#define FS_UNJUDGED 1e100

/* What the features make of the tree's sources. All zeros, but for `charged` and `owned`, is a lone sum in
 * open space. */
typedef struct {
  fs_lattice lattice; /* in the tree's units */
  fs_ghosts ghosts;
  fs_low_parts low;           /* from FS_FINISH on */
  int erring[FS_ERROR_KINDS]; /* how many features have each kind of error */
  bool needs_no_tree;         /* one of them makes the whole sum, and judges it */
  bool repeats_sources, has_background;
  double cell_width, density, heavy, least_potential; /* as in fs_model */
  bool incomplete;            /* the tree repeats its cells, and so allows no direct sum */
  double groups_with_targets; /* of such a tree, by estimate */

  int32_t charged; /* the sources that have charges; in a tree of one leaf they come first */
  int32_t owned;   /* the slots whose strengths this rank may change; -1 for all */
  int32_t stubs;   /* cells that stand for other ranks' sources */
  const int32_t *guide;
  const struct fs_summary *summaries_of_stubs;
  const fs_field *far_pairs; /* as fs_sum_far_pairs takes them; null if there are none */
} fs_setting;

typedef farsum_status fs_hook(fs_engine *engine, fs_round *round);

/* Any entry may be null. */
typedef struct fs_feature {
  void (*describe)(const fs_engine *engine, fs_setting *setting);
  fs_hook *hook[FS_STAGES];
  fs_error_kind error;
} fs_feature;

farsum_status fs_run_hooks(fs_engine *engine, fs_stage stage, fs_round *round);

fs_setting fs_setting_of(const fs_engine *engine);

/* For the present arrays. */
fs_pairs fs_pairs_of(const fs_engine *engine);

#endif
