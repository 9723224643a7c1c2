/* What the passes of a sum read and write. */
#ifndef FS_SUM_ARRAYS_H
#define FS_SUM_ARRAYS_H

#include "math/harmonics.h"
#include "pair/scalar.h"
#include "tree/tree.h"

/* A target's result, in the tree's units. Its type is that of the latest P2P, unless widened since. */
typedef struct __attribute__((aligned(16))) {
  float gradient[3], potential;
} fs_result_float;

typedef struct __attribute__((aligned(16))) {
  double gradient[3], potential;
} fs_result_double;

FS_SHARED fs_result_double fs_result_at(const void *results, bool single, int64_t i) {
  if (!single) return ((const fs_result_double *)results)[i];
  const fs_result_float *at = (const fs_result_float *)results + i;
  const fs_result_double wide = {{at->gradient[0], at->gradient[1], at->gradient[2]}, at->potential};
  return wide;
}

enum { FS_MOST_VECTORS = 8 }; /* that a back end holds at once */

/* What a sum takes and gives. One with dipoles or a Hessian has one vector. */
typedef struct {
  int vectors;
  bool dipoles, hessian;
  bool potential_alone; /* is wanted: the results' gradients are finite, but meaningless */
} fs_form;

/* How many more derivatives of 1 / r it takes than a charge's gradient, if any. */
static inline int fs_steeper_derivatives(fs_form form) {
  return form.potential_alone ? 0 : form.dipoles + form.hessian;
}

/* The highest power of 1 / r in its terms, over the cube in a charge's gradient. Float's rounding errors and
 * exponents grow in that proportion. */
static inline double fs_steepness(fs_form form) { return (3 + 2 * fs_steeper_derivatives(form)) / 3.0; }

/* In levels: how much further than a leaf's side a source may be, for those powers to stay in range. */
static inline int fs_widest_span_in_float(double steepness) { return (int)(38 / steepness); }

/* Lengths are the law's, in the tree's units and order. Without softening both arrays are null. */
typedef struct {
  farsum_softening kernel;
  const double *source, *target; /* one array, unless the targets are separate */
  double shortest, longest;      /* bounds on the length of any pair */
} fs_softening;

FS_SHARED int fs_law_of(const fs_softening *softening) {
  return softening->source ? (int)softening->kernel : FS_NEWTON;
}

FS_SHARED double fs_pair_length(const fs_softening *softening, int32_t target, int32_t source) {
  return softening->source
             ? fs_joined_length(softening->kernel, softening->target[target], softening->source[source])
             : 0;
}

/* The length to which any particle's may be raised, with no change to a pair's. */
FS_SHARED double fs_harmless_length(const fs_softening *softening) {
  return fs_is_cloud(softening->kernel) ? 0 : softening->shortest;
}

/* What rounding has taken off the positions, as [axis][place]. Both are null if that is nothing. */
typedef struct {
  const double *source, *target; /* one array, unless the targets are separate */
} fs_low_parts;

/* The rows of the caller's outputs. */
typedef struct {
  int32_t count;
  const int32_t *place;  /* [row]: its target in the tree */
  const int32_t *copies; /* [target]: the rows that take it; null if the rows are all the targets */
} fs_rows;

/* A back end's arrays for the selected vector, in its own memory. */
typedef struct {
  fs_tree tree;
  fs_rows rows;
  fs_softening softening;
  const double *charge;         /* sorted and scaled */
  const double *dipole[3];      /* likewise; null without dipoles */
  void *multipoles;             /* [row][fs_padded_terms]; unset for a cell without sources */
  const int32_t *multipole_row; /* [cell]; null if each has the row of its own number */
  void *results;                /* [target]; finite, but meaningless, at one that no row takes */
  fs_hessian *hessians;         /* likewise; null without a Hessian */
  /* [target]: the source whose term its result lacks for now (control/dominant/dominant.h). A back end leaves
   * it null. */
  const int32_t *set_aside;
  fs_low_parts low; /* likewise */
  bool single_multipoles, single_results;
} fs_arrays;

enum { FS_NO_SOURCE = -1 };

FS_SHARED int32_t fs_source_set_aside(const fs_arrays *arrays, int32_t target) {
  return arrays->set_aside ? arrays->set_aside[target] : FS_NO_SOURCE;
}

FS_SHARED int64_t fs_multipole_start(const fs_arrays *arrays, int32_t cell, int order) {
  return (int64_t)(arrays->multipole_row ? arrays->multipole_row[cell] : cell) * fs_padded_terms(order);
}

#endif
