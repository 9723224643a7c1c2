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

/* Under a law that ends, the targets with far longer lengths than the others meet many more sources. They are
 * those above this square. */
FS_SHARED double fs_longer_from(const fs_soft *soft, double most) { return soft->endless ? -1 : most / 4; }

FS_SHARED bool fs_is_in_task(const fs_soft *soft, fs_interval among, int32_t target) {
  const double square = fs_target_square(soft, target);
  return among.least < square && square <= among.most && fs_is_taken(&soft->arrays, target);
}

FS_SHARED bool fs_has_targets(const fs_soft_task *task) { return task->squares.least <= task->squares.most; }

/* Of the targets that are wanted, and whose squares are `among` these. */
FS_SHARED fs_soft_task fs_task_of(const fs_soft *soft, int32_t leaf, int32_t first, int32_t targets,
                                  fs_interval among) {
  const fs_tree *tree = &soft->arrays.tree;
  const int32_t own = first + fs_team_member(FS_TASK_TEAM), end = first + targets;
  fs_box box = fs_no_box();
  fs_interval squares = fs_no_interval(), inner = fs_no_interval();
  for (int32_t i = own; i < end; i += FS_TASK_TEAM) {
    if (!fs_is_in_task(soft, among, i)) continue;
    const double square = fs_target_square(soft, i);
    squares = fs_widened(squares, square, square);
    FS_UNROLL for (int k = 0; k < 3; k++) fs_enclose(&box, k, tree->target[k][i], tree->target[k][i]);
  }
  fs_team_box(FS_TASK_TEAM, &box);
  squares = fs_team_interval(FS_TASK_TEAM, squares);
  if (soft->varied) {
    for (int32_t i = own; i < end; i += FS_TASK_TEAM) {
      const double square = fs_target_square(soft, i);
      if (squares.least < square && square < squares.most) inner = fs_widened(inner, square, square);
    }
    inner = fs_team_interval(FS_TASK_TEAM, inner);
  }
  fs_soft_task task = {leaf, first, targets, box, squares, inner, {0}, {0}, 1 / fs_cell_side(tree, leaf)};
  FS_UNROLL for (int k = 0; k < 3; k++) task.origin[k] = fs_cell_centre(tree, leaf, k);
  return task;
}

/* Only an endless law is approximated, and only with the charges in view is the error weighed. In float the
 * rounding is too. */
FS_SHARED bool fs_soft_weighs(const fs_soft *soft, bool single) {
  return single || (soft->endless && !soft->linear);
}

/* Lower bounds on a target's largest terms, from a source beside it in the tree's order. Of the gradient's
 * and the Hessian's this takes r / L^3 and 1 / L^3, where L is the softened distance. */
FS_SHARED fs_squares fs_nearby_terms(const fs_soft *soft, int32_t leaf, int32_t target) {
  const fs_tree *tree = &soft->arrays.tree;
  const fs_cell ranges = tree->cell[leaf];
  const int32_t beside = ranges.first_source + FS_MIN(target - ranges.first_target, ranges.sources);
  const int32_t first = FS_MAX(beside - FS_SAMPLED_SOURCES / 2, 0);
  const double own = fs_target_square(soft, target);
  const int law = soft->arrays.softening.kernel;
  const int32_t set_aside = fs_source_set_aside(&soft->arrays, target);
  double charge = 0, distance = 0, softened = 1;                   /* squared, of the best so far */
  const int32_t sampled = soft->excludes ? 0 : FS_SAMPLED_SOURCES; /* any might be an excluded partner */
  for (int32_t i = first; i < FS_MIN(first + sampled, tree->sources); i++) {
    double apart = 0;
    FS_UNROLL for (int axis = 0; axis < 3; axis++) apart +=
        fs_square(tree->source[axis][i] - tree->target[axis][target]);
    const double theirs = fs_source_square(soft, i),
                 widened = apart + fs_square(fs_core(law)) * fs_joined_square(law, own, theirs);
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
  const fs_squares terms = {{potential, hessian * distance, hessian}};
  return terms;
}

/* A target's result plus sums in the task's coordinates. */
FS_SHARED fs_field fs_corrected(const fs_soft *soft, const fs_soft_task *task, int32_t target,
                                const double sum[FS_SUMS]) {
  return fs_add_fields(fs_field_of(sum, task->inverse_side), fs_field_at(&soft->arrays, target));
}

/* 1 / s^2 at a target with this result; not a number if that is not. */
FS_SHARED fs_squares fs_inverse_scales(const fs_soft *soft, const fs_field *result, fs_squares terms) {
  fs_squares size = fs_squares_of(&soft->arrays, false, result);
  if (!soft->arrays.hessians) size.of[FS_HESSIAN] = INFINITY;
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) terms.of[k] = 1 / FS_MAX(terms.of[k], size.of[k]);
  return terms;
}

/* From the sum of 1 / s^2 over the targets that are wanted. */
FS_SHARED double fs_sensitivity(const fs_soft *soft, double sum, int wanted) {
  return sum == 0 ? 0 : sqrt(sum / wanted) / soft->tolerance;
}

#endif
