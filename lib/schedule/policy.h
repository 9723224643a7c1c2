/* First guesses, and next steps when they fall short: tree shape, order and arithmetic. */
#ifndef FS_POLICY_H
#define FS_POLICY_H

#include "periodic/tiling.h"
#include "schedule/backend.h"

/* Below this multiple of its summed terms, the contract does not ask for a result. */
#define FS_ROUNDING_FLOOR 1e-15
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
  bool only_dipoles;      /* all charges are zero */
  bool ignores_potential; /* neither an output nor the energy takes it */
  bool softened, excludes;
  double net_charge;    /* of a cell, over the largest charge and the cube root of their count */
  double coherence;     /* fs_weight_of_box, for a cell's largest boxes */
  bool cancels;         /* a background takes away more of the sum than results in float could bear */
  bool uneven;          /* and a spare degree costs less than a second upward pass */
  double image_caution; /* above 1, once the images were found too coarse */
  bool virial;
  bool needs_double; /* its numbers are past a float's range, or its sums too long for one */
  int64_t samples;
  double optimism; /* for tests: the error control accepts this many times the tolerance */
} fs_request;

static inline bool fs_adapts(const fs_request *request) { return request->order < 0 && !request->frozen; }

typedef struct {
  int64_t sources, targets, points; /* the targets that results are wanted at, and all points of the tree */
  int ranks;                        /* 0 for a lone plan */
  bool folded;                      /* so it cannot be summed directly */
  double filling;     /* the points that would fill the box around all, at the density of most */
  double double_cost; /* of the back end, as in fs_double_rate */
} fs_workload;

/* False if the points' box is too large or too small. */
bool fs_choose_tree(const fs_request *request, const fs_backend *backend, fs_workload workload,
                    const fs_extent *extent, fs_tree_spec *spec);

/* Ranks need a tree to share their points out by, even where they sum every pair. */
bool fs_is_spread_directly(const fs_request *request, const fs_workload *workload);

void fs_suit_softening(const fs_request *request, const fs_backend *backend, const fs_softening *softening,
                       fs_tree_spec *spec);

/* How often a cubic window of these particles is split evenly if its tree is folded; 0 if it may not be.
 * `support` is the softening's, in edges. */
int fs_choose_folding(const fs_request *request, const fs_backend *backend, int64_t particles,
                      double support);

/* Suits the leaves to that, and keeps the cells so large that their rounding is harmless. */
void fs_suit_folding(const fs_request *request, int64_t particles, int splits, fs_tree_spec *spec);

/* Sets `cancels` and `coherence`. */
void fs_suit_tiling(fs_request *request, const fs_lattice *lattice, const fs_tiling *tiling);

/* All but the gap. */
fs_tiling_need fs_tiling_need_of(const fs_request *request, int64_t particles);

bool fs_can_refine_images(const fs_request *request);

/* The tolerance, or the one that a fixed order is good for. */
double fs_nominal_tolerance(const fs_request *request);

fs_accuracy fs_first_accuracy(const fs_request *request, bool mixed_signs, int64_t sources);

/* The most particles in a leaf whose near field float can still sum. */
double fs_largest_leaf_in_float(const fs_request *request, const fs_backend *backend);

bool fs_near_field_starts_in_float(const fs_request *request);

/* The next order that should cut the error variance by `excess`; at least one step up, unless at the top. */
int fs_raised_order(int order, double excess);

#endif
