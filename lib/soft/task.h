/* A task is some targets of one leaf, which share every decision. */
#ifndef FS_SOFT_TASK_H
#define FS_SOFT_TASK_H

#include "control/leaders.h"
#include "soft/pass.h"
#include "sum/result.h"

enum { FS_SAMPLED_SOURCES = 6 };

typedef struct {
  int32_t leaf, first_target, targets;
  fs_box box;
  fs_interval squares, inner; /* inner: those of the squares that are neither the least nor the most */
  /* An error times this is its share of the tolerance: the rms of 1 / (tolerance s) over the targets. */
  double sensitivity[FS_DERIVATIVES];
  double origin[3], inverse_side; /* terms are summed in the leaf's own coordinates */
} fs_soft_task;

/* For the potential, the gradient and the Hessian. */
typedef struct {
  double of[FS_DERIVATIVES];
} fs_squared_sizes;

FS_SHARED void fs_place_task(const fs_soft *soft, int32_t leaf, int32_t first_target, int32_t targets,
                             fs_soft_task *task) {
  task->leaf = leaf;
  task->first_target = first_target;
  task->targets = targets;
  task->inverse_side = 1 / fs_cell_side(&soft->arrays.tree, leaf);
  FS_UNROLL for (int axis = 0; axis < 3; axis++) task->origin[axis] =
      fs_cell_centre(&soft->arrays.tree, leaf, axis);
}

FS_SHARED fs_interval fs_with_inner_square(fs_interval inner, fs_interval squares, double square) {
  return squares.least < square && square < squares.most ? fs_widened(inner, square, square) : inner;
}

/* Only Plummer's law is approximated, and only with the charges in view is the error weighed. */
FS_SHARED bool fs_soft_weighs(const fs_soft *soft) { return soft->plummer && !soft->linear; }

/* Lower bounds on a target's largest terms, from a source beside it in the tree's order. Of the gradient's
 * and the Hessian's this takes r / L^3 and 1 / L^3, where L is the softened distance. */
FS_SHARED fs_squared_sizes fs_nearby_terms(const fs_soft *soft, int32_t leaf, int32_t target) {
  const fs_tree *tree = &soft->arrays.tree;
  const fs_cell ranges = tree->cell[leaf];
  const int32_t beside = ranges.first_source + FS_MIN(target - ranges.first_target, ranges.sources);
  const int32_t first = FS_MAX(beside - FS_SAMPLED_SOURCES / 2, 0);
  const double own = fs_target_square(soft, target);
  const int32_t set_aside = fs_source_set_aside(&soft->arrays, target);
  double charge = 0, distance = 0, softened = 1; /* squared, of the best so far */
  for (int32_t i = first; i < FS_MIN(first + FS_SAMPLED_SOURCES, tree->sources); i++) {
    double apart = 0;
    FS_UNROLL for (int axis = 0; axis < 3; axis++) apart +=
        fs_square(tree->source[axis][i] - tree->target[axis][target]);
    const double theirs = fs_source_square(soft, i), widened = apart + FS_MAX(own, theirs);
    /* A dipole may cancel its own charge, but counts by its size. */
    const double strength =
        soft->arrays.dipole[0] ? fs_square(0.5 * fs_dipole_size(&soft->arrays, i) * apart / widened) / widened
                               : fs_square(soft->arrays.charge[i]);
    const bool better = (apart > 0) & (i != set_aside) & (strength * softened > charge * widened);
    charge = better ? strength : charge;
    distance = better ? apart : distance;
    softened = better ? widened : softened;
  }
  const double inverse = 1 / softened, potential = charge * inverse, hessian = potential * inverse * inverse;
  const fs_squared_sizes terms = {{potential, hessian * distance, hessian}};
  return terms;
}

/* A target's result plus a correction. */
FS_SHARED fs_field fs_corrected(const fs_soft *soft, int32_t target, fs_field sum) {
  const fs_arrays *arrays = &soft->arrays;
  const fs_result_double result = fs_result_at(arrays->results, arrays->single_results, target);
  sum.potential += result.potential;
  FS_UNROLL for (int axis = 0; axis < 3; axis++) sum.gradient[axis] += result.gradient[axis];
  if (arrays->hessians) {
    FS_UNROLL for (int i = 0; i < 6; i++) sum.hessian.entry[i] += arrays->hessians[target].entry[i];
  }
  return sum;
}

/* A sum in the task's coordinates, in the tree's. */
FS_SHARED fs_field fs_unscaled(const fs_soft_task *task, fs_field sum) {
  const double unit = task->inverse_side;
  sum.potential *= unit;
  FS_UNROLL for (int axis = 0; axis < 3; axis++) sum.gradient[axis] *= unit * unit;
  FS_UNROLL for (int i = 0; i < 6; i++) sum.hessian.entry[i] *= unit * unit * unit;
  return sum;
}

/* 1 / s^2 at a target with this result; not a number if that is not. */
FS_SHARED fs_squared_sizes fs_inverse_scales(const fs_soft *soft, const fs_field *result,
                                             fs_squared_sizes terms) {
  const double *gradient = result->gradient;
  const double size[FS_DERIVATIVES] = {
      fs_square(result->potential), fs_square(gradient[0]) + fs_square(gradient[1]) + fs_square(gradient[2]),
      soft->arrays.hessians ? fs_hessian_square(&result->hessian) : INFINITY};
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) terms.of[k] = 1 / FS_MAX(terms.of[k], size[k]);
  return terms;
}

/* From the sum of 1 / s^2 over the targets that are wanted. */
FS_SHARED double fs_sensitivity(const fs_soft *soft, double sum, int wanted) {
  return sum == 0 ? 0 : sqrt(sum / wanted) / soft->tolerance;
}

#endif
