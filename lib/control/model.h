/* The error control's model: from the multipoles, and from the size of each target's result, the error that
 * every cell's M2L makes at each grade (after Dehnen 2014, Comput. Astrophys. Cosmol. 1:1, section 4).
 *
 * A back end runs the steps, each a function of one cell, group or batch, over its own arrays:
 *
 *   sources.h   The summary of each leaf, climbed to the root, and the strength of each cell. Then the
 *               surroundings of each group, and the interactions of each cell.
 *   grades.h    The weight of each leaf, climbed to the root. The demand of each batch, and from that its
 *               grade. Then the error of each cell.
 *   estimate.h  The error of each target, once the results are complete.
 *
 * A model judges two outputs: the potential, and the gradient or else the Hessian.
 *
 * A step with `lane` and `lanes` does that share of its work, and returns a part to be merged. */
#ifndef FS_MODEL_H
#define FS_MODEL_H

#include <float.h>

#include "control/leaders.h"
#include "control/measured.h"
#include "control/tuned.h"
#include "math/harmonics.h"
#include "sum/listed.h"
#include "sum/partners.h"

/* A cell's sources. Only guesses and lower bounds are in float, where underflow is harmless. */
typedef struct __attribute__((aligned(16))) fs_summary {
  float charge, dipole[3];
  float summed, largest; /* magnitudes of the sources' charges */
  float residue;         /* what they lose together when rounded to float */
  float bound;           /* any target has a term from a charge at least this large here */
} fs_summary;

/* A source's squared strength, in the unit of ladder.h. */
typedef struct __attribute__((aligned(16))) {
  double of[FS_BANDS];
} fs_strength;

/* What the sources beyond a group's parent do inside it. */
typedef struct {
  fs_result_double field;                         /* guessed, at its centre */
  double largest[FS_OUTPUTS], summed[FS_OUTPUTS]; /* lower bounds on the magnitudes of the pair terms */
} fs_surroundings;

/* What heavy sources (control/dominant/heavy.h) do to the scales of a group's targets. */
typedef struct {
  double most[FS_OUTPUTS];   /* of s^2, around one that is in the tree; or infinite */
  double summed[FS_OUTPUTS]; /* a lower bound on the terms of those that are not */
} fs_scale_limits;

/* The strengths in a cell's interaction list, summed by ring. */
typedef struct {
  fs_strength ring[FS_RINGS];
  /* Of the charges in the groups around: */
  double squares;     /* their summed squares, or above */
  double prevailing;  /* the squared sums of the groups in which one sign prevails */
  double ordered;     /* their summed magnitudes, as far as they cancel better than by chance */
  double residue;     /* as in fs_summary */
  float one_signed;   /* from 0 to 1, as `prevailing` makes up their squared sums */
  float spot_caution; /* the factor on the mean error, for the cell's targets being all in one part of it */
} fs_interactions;

/* 1 / s^2 over a cell's targets, where s is the scale of the error contract. */
typedef struct {
  double sum[FS_OUTPUTS], largest[FS_OUTPUTS];
} fs_weight;

/* Variances of the potential and the gradient. */
typedef struct {
  double truncation[FS_OUTPUTS], rounding[FS_OUTPUTS];
} fs_cell_error;

/* Squared relative errors: summed over the targets; the largest at one that a user may watch; and the largest
 * part of the sum that comes from one cell or target, and so does not average out. */
typedef struct fs_error_totals {
  fs_cell_error sum;
  double watched, largest_part;
  int32_t outliers; /* left out of the rest, to be mended */
  bool lopsided;    /* when choosing: one source stands out in some cell */
} fs_error_totals;

enum { FS_MOST_OUTLIERS = FS_MOST_LISTED };

typedef enum {
  FS_CHOOSE_BY_GUESS,   /* the results hold the near field */
  FS_CHOOSE_BY_RESULTS, /* they hold an earlier, complete sum */
  FS_ESTIMATE,
  FS_FIND_BURIED /* like an estimate, but it only lists the targets that are buried in their softening */
} fs_judgement;

typedef struct fs_model {
  fs_arrays arrays;
  fs_kinship kin;
  const int32_t *guide;       /* of the tree (frame.h), or null */
  const fs_summary *stubs;    /* as their owners counted them */
  const fs_tree_shape *shape; /* on the host */
  fs_judgement judgement;
  int32_t order, batch;
  bool treecode;
  bool hessian; /* takes the place of the gradient, in the ladder too */
  bool ignores_potential, ignores_gradient;
  bool graded;       /* already, for the Hessian: grades may only become finer */
  bool sampling;     /* there are enough targets, and their errors even enough, for some to stand for all */
  double floor;      /* a scale's least share of the summed terms */
  double allowed;    /* squared relative error that the choice of grades may spend on a target */
  double outlying;   /* squared relative error from which a target is an outlier */
  double dominating; /* the same for its part in the sum */
  double ceiling[FS_OUTPUTS]; /* on the squared scales, which bounds the L2 error too; or infinite */
  double group_share;         /* the most targets that a group is allowed it for */
  bool single_near;           /* P2P was in float */
  /* In a periodic cell, where proxies hide them from the summaries: */
  double heavy;      /* the charge from which a particle is the heaviest, and stands out */
  double density;    /* of a background that was taken out of the multipoles, but not out of their rounding */
  double cell_width; /* the smallest */
  double least_potential; /* of any target's scale */
  fs_ladder ladder;
  fs_spectrum cube;

  /* In the back end's memory: [cell], unless stated. */
  fs_summary *summary;
  fs_leaders *leaders;
  fs_strength *strength;
  fs_interactions *interactions;
  fs_weight *weight;
  fs_cell_error *error;
  fs_surroundings *surroundings; /* [group] */
  const fs_scale_limits *limits; /* [group], or null */
  uint8_t *grade;                /* [batch] */
  double *level_strength;        /* [level]: the largest; set only if the ladder has a shared scale */
  int32_t *outliers;             /* their count, which a back end clears before an estimate */
  int32_t *outlier;              /* [FS_MOST_OUTLIERS]: their places, in no fixed order */
  fs_field *slot;                /* [FS_LISTED_SLOTS] */
} fs_model;

/* The relative rounding error of a term that goes through the passes in float, and a bound on that of a
 * cell's sums. */
#define FS_FLOAT_ROUNDING ((double)FLT_EPSILON)
#define FS_ROUNDING_OF_SUMS (8 * FS_FLOAT_ROUNDING)
#define FS_LEAST_SQUARED_SCALE 1e-290 /* keeps the weights finite */

/* The commonest sum. Steps that take `plain` are compiled for it alone where that is a constant. */
FS_SHARED bool fs_is_plain(const fs_model *model) {
  const fs_arrays *arrays = &model->arrays;
  return !model->hessian && !arrays->dipole[0] && !arrays->softening.source && !arrays->rows.copies &&
         !fs_sifts_terms(&model->kin) && !model->limits;
}

/* Picks one of `stride` turns, with a phase that is as good as random, so that no lattice lines up with it.
 */
FS_SHARED bool fs_has_turn(uint32_t number, uint32_t turn, uint32_t stride) {
  return ((number * 0x9E3779B1U >> 16) + turn) % stride == 0;
}

FS_SHARED int fs_derivative(const fs_model *model, int output) {
  return output == FS_GRADIENT && model->hessian ? FS_HESSIAN : output;
}

/* A length softens pairs up to 2.8 times as far apart, by its definition. A group within half of that would
 * only add terms that have to be taken away again. */
FS_SHARED double fs_least_side(double length) { return 2.8 / 4 * length; }

/* Whether 1 / r is a fair bound on the terms of pairs about this far apart. */
FS_SHARED bool fs_unsoftened_at(const fs_model *model, double distance) {
  return distance > 4 * fs_least_side(model->arrays.softening.longest);
}

/* For cells of this side, whose sources are no further from the target than that. Its own images cancel, and
 * set no scale. */
FS_SHARED bool fs_summary_bounds_at(const fs_model *model, double side, double furthest) {
  return fs_unsoftened_at(model, side) && !(model->kin.original && furthest > model->cell_width);
}

/* The floor of the contract allows for rounding in double, unless the terms are taken away again. */
FS_SHARED double fs_far_rounding(const fs_model *model, double side) {
  if (model->arrays.single_multipoles) return FS_FLOAT_ROUNDING;
  return fs_unsoftened_at(model, side) && !model->kin.partners.offset ? 0 : 2 * DBL_EPSILON;
}

FS_SHARED int32_t fs_model_batches(const fs_model *model) {
  return (int32_t)fs_ceil_div(model->arrays.tree.groups, model->batch);
}

FS_SHARED fs_cell_error fs_add_errors(fs_cell_error a, const fs_cell_error *b) {
  for (int output = 0; output < FS_OUTPUTS; output++) {
    a.truncation[output] += b->truncation[output];
    a.rounding[output] += b->rounding[output];
  }
  return a;
}

FS_SHARED fs_error_totals fs_no_totals(void) {
  const fs_error_totals none = {{{0, 0}, {0, 0}}, 0, 0, 0, false};
  return none;
}

FS_SHARED fs_error_totals fs_merge_totals(fs_error_totals a, fs_error_totals b) {
  a.sum = fs_add_errors(a.sum, &b.sum);
  a.watched = FS_MAX(a.watched, b.watched);
  a.largest_part = FS_MAX(a.largest_part, b.largest_part);
  a.outliers += b.outliers;
  a.lopsided |= b.lopsided;
  return a;
}

#endif
