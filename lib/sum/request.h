/* What a sum is to be like. */
#ifndef FS_SUM_REQUEST_H
#define FS_SUM_REQUEST_H

#include "sum/backend.h"

/* Below this multiple of its summed terms, the contract does not ask for a result. */
#define FS_ROUNDING_FLOOR 1e-15

/* A term dominates if it is this many times the rest. The contract allows the rest as many tolerances. */
#define FS_DOMINANCE 10.0

/* What the caller asked for. */
typedef struct {
  farsum_method method;
  double tolerance;
  int order;      /* -1: by tolerance */
  int kept_order; /* a frozen sum takes at least this */
  farsum_type precision;
  int leaf_size; /* 0: by tolerance */
  bool frozen, l2_bound;
  int64_t expected_vectors;
  fs_form form;               /* of the present sum */
  bool all_zero, mixed_signs; /* of the strengths; a dipole has both signs */
  bool only_dipoles;          /* all charges are zero */
  bool wants_potential;       /* an output or the energy takes it */
  bool ignores_potential;     /* neither does, and the error control need not judge it */
  bool only_mean_potential;   /* no output takes it, so it is judged by its mean size, as the energy is */
  bool intermediate;          /* it only adds to results that are judged in the L2 norm */
  double spare; /* with one sign, the first order is that of a tolerance so many times finer; 0 is 1 */

  /* What the features ask of the first guesses (control/policy.h); zero is nothing. */
  bool smooth_law;                      /* it departs from 1 / r within a length */
  bool cancels;                         /* they take away more of the sum than results in float could bear */
  double harder, harder_for_both_signs; /* the first order is that of a tolerance so many times finer */
  double finest_for_float;
  double caution; /* above 1, once the sources that they add to the tree were found too coarse */

  double net_charge; /* over the largest charge and the cube root of their count; 0 in open space */
  bool virial;
  bool needs_double; /* its numbers are past a float's range, or its sums too long for one */
  int64_t samples;
  double optimism; /* for tests: the error control accepts this many times the tolerance */
} fs_request;

static inline bool fs_adapts(const fs_request *request) { return request->order < 0 && !request->frozen; }

/* The tolerance, or the one that a fixed order is good for. */
static inline double fs_nominal_tolerance(const fs_request *request) {
  return request->order >= 0 ? pow(10, -FS_MIN(1 + 0.3 * request->order, 13)) : request->tolerance;
}

#endif
