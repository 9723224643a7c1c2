/* A point that is moved by lattice vectors is rounded, and the tree sums its pairs from there. These steps
 * amend those that are so close that it matters, from the low parts of the positions. A pair whose ends have
 * the same low part is right as it is. */
#ifndef FS_AMEND_H
#define FS_AMEND_H

#include "sum/pairs.h"
#include "sum/request.h"

/* Of a cell's sources. */
typedef struct {
  double least[3], most[3]; /* low parts */
  double strongest;         /* charge */
} fs_low_bounds;

typedef struct {
  fs_pairs pairs;
  fs_low_bounds *bounds; /* [cell] */
  int32_t first_cell;    /* of the level to bound */
  int32_t end;           /* no source from this place on is a particle or a ghost */
  double harmless;       /* a separation's relative error */
  double largest_charge; /* of a particle. A proxy may have more, and is no dominant term. */
  double typical_charge; /* infinite where the choice of pairs must not depend on the charges */
} fs_amending;

FS_SHARED double fs_low_of_source(const fs_arrays *arrays, int32_t source, int axis) {
  return arrays->low.source[(int64_t)axis * arrays->tree.sources + source];
}

/* A source without strength needs no amending. In the virial's second sum, all images are such. */
FS_SHARED bool fs_may_need_amending(const fs_amending *job, int32_t source) {
  const fs_arrays *arrays = &job->pairs.arrays;
  bool acts = job->typical_charge == INFINITY || arrays->charge[source] != 0;
  FS_UNROLL for (int k = 0; k < 3; k++) acts |= arrays->dipole[0] && arrays->dipole[k][source] != 0;
  return acts;
}

FS_SHARED int32_t fs_end_of_amended(const fs_amending *job, int32_t leaf) {
  const fs_cell *range = &job->pairs.arrays.tree.cell[leaf];
  return FS_MIN(range->first_source + range->sources, job->end);
}

FS_SHARED void fs_widen_bounds(fs_low_bounds *bounds, const fs_low_bounds *part) {
  FS_UNROLL for (int k = 0; k < 3; k++) {
    bounds->least[k] = FS_MIN(bounds->least[k], part->least[k]);
    bounds->most[k] = FS_MAX(bounds->most[k], part->most[k]);
  }
  bounds->strongest = FS_MAX(bounds->strongest, part->strongest);
}

/* For a level's cells, after those of the level below. */
FS_SHARED void fs_bound_low_parts(const fs_amending *job, int64_t item) {
  const fs_arrays *arrays = &job->pairs.arrays;
  const fs_tree *tree = &arrays->tree;
  const int32_t cell = job->first_cell + (int32_t)item;
  fs_low_bounds bounds = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}, 0};
  if (fs_is_leaf(tree, cell)) {
    for (int32_t source = tree->cell[cell].first_source; source < fs_end_of_amended(job, cell); source++) {
      if (!fs_may_need_amending(job, source)) continue;
      const double x = fs_low_of_source(arrays, source, 0), y = fs_low_of_source(arrays, source, 1),
                   z = fs_low_of_source(arrays, source, 2);
      const fs_low_bounds own = {
          {x, y, z}, {x, y, z}, fmin(fabs(arrays->charge[source]), job->largest_charge)};
      fs_widen_bounds(&bounds, &own);
    }
  } else {
    for (int octant = 0; octant < 8; octant++)
      fs_widen_bounds(&bounds, &job->bounds[8 * tree->child[cell] + octant]);
  }
  job->bounds[cell] = bounds;
}

typedef struct {
  int32_t place, particle; /* the latter is -1 without partners */
  double low[3], side;     /* of its leaf */
} fs_amended_target;

/* The distance beyond which a cell's sources need no amending. A dominant term must also be right on the
 * scale of the rest, which is at least that of a typical charge one leaf away. */
FS_SHARED double fs_reach_of_rounding(const fs_amending *job, const fs_amended_target *target, int32_t cell) {
  const fs_low_bounds *bounds = &job->bounds[cell];
  double shift = 0;
  FS_UNROLL for (int k = 0; k < 3; k++) shift =
      FS_MAX(shift, FS_MAX(bounds->most[k] - target->low[k], target->low[k] - bounds->least[k]));
  if (shift == 0) return 0;
  const double plain = shift / job->harmless;
  const double contrast =
      bounds->strongest > job->typical_charge ? bounds->strongest / job->typical_charge : 1;
  const double at_side = plain * contrast / (FS_DOMINANCE * target->side);
  const int steeper = (job->pairs.arrays.dipole[0] != NULL) + (job->pairs.arrays.hessians != NULL);
  return fmax(plain, target->side * pow(at_side, 1.0 / (at_side < 1 ? 3 + steeper : 3)));
}

FS_SHARED void fs_amend_by_leaf(const fs_amending *job, const fs_amended_target *target, int32_t leaf,
                                double reach, fs_field *change) {
  const fs_arrays *arrays = &job->pairs.arrays;
  const int32_t end = fs_end_of_amended(job, leaf);
  for (int32_t source = arrays->tree.cell[leaf].first_source; source < end; source++) {
    if (!fs_may_need_amending(job, source)) continue;
    const fs_image rounded = fs_image_at(&arrays->tree, target->place, source);
    if (fs_dot(rounded.apart, rounded.apart) >= reach * reach) continue;
    double apart[3];
    bool differs = false;
    FS_UNROLL for (int k = 0; k < 3; k++) {
      apart[k] = rounded.apart[k] + (target->low[k] - fs_low_of_source(arrays, source, k));
      differs |= apart[k] != rounded.apart[k];
    }
    if (!differs) continue;
    const double scale =
        target->particle < 0 ? 1 : fs_scale_of_pair(&job->pairs, target->place, target->particle, source);
    *change = fs_add_fields(*change,
                            fs_add_fields(fs_any_term(arrays, target->place, source, apart, scale),
                                          fs_any_term(arrays, target->place, source, rounded.apart, -scale)));
  }
}

/* Walks the smallest cell that holds all that may be within reach. */
FS_SHARED void fs_amend_target(const fs_amending *job, int64_t item) {
  const fs_arrays *arrays = &job->pairs.arrays;
  const fs_tree *tree = &arrays->tree;
  const int32_t place = (int32_t)item;
  if (!fs_is_taken(arrays, place)) return;
  int32_t top = fs_leaf_around(tree, place);
  fs_amended_target target = {
      place, fs_particle_with_partners(&job->pairs, place), {0, 0, 0}, fs_cell_side(tree, top)};
  FS_UNROLL for (int k = 0; k < 3; k++) target.low[k] =
      arrays->low.target[(int64_t)k * tree->targets + place];
  const double furthest = fs_reach_of_rounding(job, &target, 0);
  while (top && fs_depth_in_cell(tree, top, place) < furthest) top = tree->group[top >> 3].parent;

  fs_field change = fs_no_field();
  for (int32_t cell = top;;) {
    const double gap = fs_squared_gap_to(tree, place, cell);
    const double reach = gap < furthest * furthest ? fs_reach_of_rounding(job, &target, cell) : 0;
    if (gap < reach * reach && !fs_is_leaf(tree, cell)) {
      cell = 8 * tree->child[cell];
      continue;
    }
    if (gap < reach * reach) fs_amend_by_leaf(job, &target, cell, reach, &change);
    while (cell != top && (cell & 7) == 7) cell = tree->group[cell >> 3].parent;
    if (cell++ == top) break;
  }
  fs_add_to_result(arrays, place, change);
}

#endif
