/* The softening pass (doc/softening.md). Expansions are Newtonian, so this adds the softened term less the
 * Newtonian one for every pair that they covered, unless meshes take it.
 *
 * A back end runs the steps over its own arrays:
 *
 *   summarise  (clusters.h)  each cell's sources, from the leaves to the root;
 *   survey     (verdict.h)   each group's rings, so that whole ones can be passed over;
 *   correct                  each task (task.h), which is some targets of one leaf. It walks the cells that
 *                            cover it, does with each as verdict.h and offers.h say, and sums the terms of
 * terms.h. If budget.h then finds the error too large, it walks again.
 *
 * A "square" is a squared softening length. */
#ifndef FS_SOFT_PASS_H
#define FS_SOFT_PASS_H

#include "base/team.h"
#include "sum/backend.h"
#include "tree/lists.h"

enum { FS_SOFT_TEAM = FS_TEAM_OF(8), FS_TASK_TEAM = FS_TEAM_OF(32) }; /* the first for a cell or a group */

/* Plummer's law takes the larger of two lengths, so a cell has two guises. To targets with longer lengths it
 * is its charges, softened by the target. To the others it is its charges times their squares, to which the
 * difference is nearly proportional. */
enum { FS_BY_TARGET, FS_BY_SOURCE, FS_GUISES };

typedef struct {
  double least, most;
} fs_interval;

typedef struct __attribute__((aligned(16))) {
  fs_interval squares;
  double mean;     /* by weight: targets with smaller squares see FS_BY_SOURCE */
  double stand_in; /* the square that softens FS_BY_SOURCE */
} fs_cell_lengths;

/* Sums of charge times powers of the offset from a cluster's centre, and of weight times those of its length.
 * A source's weight is the magnitude of its charge, with a share for its dipole. */
typedef struct __attribute__((aligned(16))) {
  double charge, first[3], second[6]; /* as in fs_hessian */
  double third[10];
  double weight, weight_second, weight_fourth;
} fs_moments;

/* What decisions read of a guise. All floats are lengths, to keep within their range. */
typedef struct __attribute__((aligned(16))) {
  double centre[3], weight;
  float low[3], high[3]; /* the sources' box, from the centre */
  float third, fourth;   /* roots of the moments' norms per weight */
} fs_cluster;

typedef struct {
  /* If the law is endless: bounds on the difference that the ring of the group's parent makes; by target, per
   * square. */
  double ceiling[FS_GUISES][FS_DERIVATIVES];
  /* If it ends: whether sources' own lengths may reach the group from the rings of its cells, from that of
   * its parent, and from that of any ancestor. */
  bool near, parents, ancestors;
} fs_rings;

typedef struct {
  fs_arrays arrays;
  double tolerance, reach; /* reach: of the law */
  double span;             /* the most that a pair reaches, in the longer of its two lengths */
  double least_length;     /* that a particle counts as having; unless `varied`, all do */
  double stray;            /* after a refit: in a cell's sides, how far its particles may be outside it */
  bool linear, treecode;
  bool endless, varied; /* varied: not all pairs have one length */

  /* In the back end's memory: [cell], but for the last. */
  fs_cell_lengths *lengths;       /* if varied */
  fs_cluster *cluster[FS_GUISES]; /* if endless; the second if varied */
  fs_moments *moments[FS_GUISES]; /* likewise */
  fs_rings *rings;                /* [group] */

  const bool *linked; /* [group]: meshes take the pairs of two such neighbours (mesh/mesh.h); null if none */
  bool excludes;      /* some pairs' terms are scaled */
} fs_soft;

FS_SHARED int fs_guises(const fs_soft *soft) { return soft->endless ? 1 + soft->varied : 0; }

static inline void fs_soft_lay_out(fs_soft *soft, fs_layout *layout) {
  const size_t groups = (size_t)soft->arrays.tree.groups, cells = 8 * groups;
  if (soft->varied) soft->lengths = (fs_cell_lengths *)fs_take(layout, cells * sizeof(fs_cell_lengths));
  for (int guise = 0; guise < fs_guises(soft); guise++) {
    soft->cluster[guise] = (fs_cluster *)fs_take(layout, cells * sizeof(fs_cluster));
    soft->moments[guise] = (fs_moments *)fs_take(layout, cells * sizeof(fs_moments));
  }
  soft->rings = (fs_rings *)fs_take(layout, groups * sizeof(fs_rings));
}

/* The least distance of a pair that expansions bring to or from a cell of this side. */
FS_SHARED double fs_least_gap(const fs_soft *soft, double side) { return (1 - 2 * soft->stray) * side; }

/* Whether the law reaches any of those pairs. */
FS_SHARED bool fs_may_soften_across(const fs_soft *soft, double side) {
  return soft->reach * soft->arrays.softening.longest > fs_least_gap(soft, side);
}

/* The root's side is at least 1. */
static inline bool fs_soft_is_idle(const fs_soft *soft, const fs_tree_shape *shape) {
  return !fs_may_soften_across(soft, ldexp(1, 1 - shape->levels));
}

FS_SHARED bool fs_soft_summarises(const fs_soft *soft) { return soft->endless || soft->varied; }
FS_SHARED bool fs_soft_surveys(const fs_soft *soft) { return fs_soft_summarises(soft) && !soft->treecode; }

/* The survey of a law that ends has a second round, for the ancestors. */
static inline int fs_survey_rounds(const fs_soft *soft) {
  return fs_soft_surveys(soft) ? 2 - soft->endless : 0;
}

FS_SHARED bool fs_soft_is_full(const fs_soft *soft) {
  return soft->arrays.dipole[0] || soft->arrays.hessians;
}

/* Whether tasks try float first. Those whose rounding turns out too large are redone in double. */
static inline bool fs_soft_tries_float(const fs_soft *soft) {
  return !soft->linear && !fs_soft_is_full(soft) && soft->tolerance > 1e-8;
}

FS_SHARED double fs_square_of(const fs_soft *soft, const double *lengths, int32_t particle) {
  return fs_square(soft->varied ? FS_MAX(lengths[particle], soft->least_length) : soft->least_length);
}

FS_SHARED double fs_source_square(const fs_soft *soft, int32_t source) {
  return fs_square_of(soft, soft->arrays.softening.source, source);
}

FS_SHARED double fs_target_square(const fs_soft *soft, int32_t target) {
  return fs_square_of(soft, soft->arrays.softening.target, target);
}

FS_SHARED fs_cell_lengths fs_lengths_of(const fs_soft *soft, int32_t cell) {
  if (soft->varied) return soft->lengths[cell];
  const double square = fs_square(soft->least_length);
  const fs_cell_lengths alike = {{square, square}, square, square};
  return alike;
}

FS_SHARED fs_interval fs_no_interval(void) {
  const fs_interval none = {INFINITY, -INFINITY};
  return none;
}

FS_SHARED fs_interval fs_widened(fs_interval interval, double least, double most) {
  const fs_interval wider = {FS_MIN(interval.least, least), FS_MAX(interval.most, most)};
  return wider;
}

FS_SHARED fs_interval fs_team_interval(int size, fs_interval own) {
  return fs_widened(own, fs_team_least(size, own.least), fs_team_most(size, own.most));
}

FS_SHARED double fs_clamped(double x, fs_interval interval) {
  const double raised = FS_MAX(x, interval.least);
  return FS_MIN(raised, interval.most);
}

FS_SHARED fs_box fs_no_box(void) {
  const fs_box none = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
  return none;
}

FS_SHARED void fs_enclose(fs_box *box, int axis, double low, double high) {
  box->low[axis] = FS_MIN(box->low[axis], low);
  box->high[axis] = FS_MAX(box->high[axis], high);
}

FS_SHARED void fs_team_box(int size, fs_box *box) {
  FS_UNROLL for (int axis = 0; axis < 3; axis++)
      fs_enclose(box, axis, fs_team_least(size, box->low[axis]), fs_team_most(size, box->high[axis]));
}

/* Around all of a cell's particles. */
FS_SHARED fs_box fs_box_around(const fs_soft *soft, int32_t cell) {
  const double beyond = soft->stray * fs_cell_side(&soft->arrays.tree, cell);
  fs_box box = fs_cell_box(&soft->arrays.tree, cell);
  FS_UNROLL for (int axis = 0; axis < 3; axis++) box.low[axis] -= beyond, box.high[axis] += beyond;
  return box;
}

FS_SHARED fs_box fs_box_at(double *const position[3], int32_t particle) {
  const double x = position[0][particle], y = position[1][particle], z = position[2][particle];
  const fs_box point = {{x, y, z}, {x, y, z}};
  return point;
}

FS_SHARED double fs_squared_gap(const fs_box *a, const fs_box *b) {
  double square = 0;
  FS_UNROLL for (int axis = 0; axis < 3; axis++) {
    const double gap = fs_gap_along(a, b, axis);
    square += fs_square(gap + fabs(gap));
  }
  return 0.25 * square;
}

#endif
