/* The surroundings of groups (control/sources.h). Lanes run across the cells that an ancestor sees. Groups
 * that follow each other have most ancestors in common, so those cells are gathered once. */
#ifndef FS_KERNELS_VIEWS_H
#define FS_KERNELS_VIEWS_H

#include "control/sources.h"
#include "cpu/kernels/simd.h"

enum { SIGHT_VECTORS = (FS_SIGHTS + LANES - 1) / LANES, KEPT_LEVELS = 16 };

typedef struct {
  float charge[LANES], dipole[3][LANES], summed[LANES], bound[LANES], at[3][LANES], side[LANES], share[LANES];
} sight_vector;

typedef struct {
  sight_vector of[SIGHT_VECTORS];
  int32_t ancestor, vectors;
} outlook;

static void gather_sights(const fs_model *model, int32_t ancestor, bool is_parent, outlook *seen) {
  int count = 0;
  for (int i = 0; i < FS_SIGHTS || count % LANES; i++) {
    const fs_sight sight = i < FS_SIGHTS ? fs_sight_from(&model->arrays.tree, ancestor, is_parent, i)
                                         : (fs_sight){FS_NO_CELL, {8, 8, 8}, 1, 0};
    const bool empty = sight.cell == FS_NO_CELL || !model->arrays.tree.cell[sight.cell].sources;
    if (empty && i < FS_SIGHTS) continue;
    const fs_summary cell = empty ? (fs_summary){0} : model->summary[sight.cell];
    sight_vector *to = &seen->of[count / LANES];
    const int lane = count++ % LANES;
    to->charge[lane] = cell.charge, to->summed[lane] = cell.summed, to->bound[lane] = cell.bound;
    to->side[lane] = sight.side, to->share[lane] = sight.share;
    UNROLLED for (int k = 0; k < 3; k++) to->dipole[k][lane] = cell.dipole[k], to->at[k][lane] = sight.at[k];
  }
  seen->ancestor = ancestor, seen->vectors = count / LANES;
}

typedef struct {
  float gradient[3][LANES], potential[LANES], largest[FS_OUTPUTS][LANES], summed[FS_OUTPUTS][LANES];
} view_vector;

INLINE fs_level_view view_in_lane(const view_vector *views, int lane) {
  return (fs_level_view){{views->gradient[0][lane], views->gradient[1][lane], views->gradient[2][lane]},
                         views->potential[lane],
                         {views->largest[0][lane], views->largest[1][lane]},
                         {views->summed[0][lane], views->summed[1][lane]}};
}

__attribute__((flatten)) INLINE void view_lane(const sight_vector *of, int lane, fs_viewpoint from,
                                               view_vector *views) {
  const fs_summary cell = {.charge = of->charge[lane],
                           .dipole = {of->dipole[0][lane], of->dipole[1][lane], of->dipole[2][lane]},
                           .summed = of->summed[lane],
                           .bound = of->bound[lane]};
  const fs_sight sight = {
      0, {of->at[0][lane], of->at[1][lane], of->at[2][lane]}, of->side[lane], of->share[lane]};
  fs_level_view view = view_in_lane(views, lane);
  fs_view_cell(&view, &cell, sight, from);
  UNROLLED for (int k = 0; k < 3; k++) views->gradient[k][lane] = view.gradient[k];
  views->potential[lane] = view.potential;
  UNROLLED for (int k = 0; k < FS_OUTPUTS; k++) views->largest[k][lane] = view.largest[k],
                                                views->summed[k][lane] = view.summed[k];
}

INLINE fs_level_view view_outlook(const outlook *seen, fs_viewpoint from) {
  view_vector views = {0};
  for (const sight_vector *of = seen->of; of < seen->of + seen->vectors; of++) {
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++) view_lane(of, lane, from, &views);
  }
  fs_level_view all = view_in_lane(&views, 0);
  for (int lane = 1; lane < LANES; lane++) {
    const fs_level_view part = view_in_lane(&views, lane);
    UNROLLED for (int k = 0; k < 3; k++) all.gradient[k] += part.gradient[k];
    all.potential += part.potential;
    UNROLLED for (int k = 0; k < FS_OUTPUTS; k++) all.largest[k] = FS_MAX(all.largest[k], part.largest[k]),
                                                  all.summed[k] += part.summed[k];
  }
  return all;
}

/* The context is a model. */
__attribute__((flatten)) static void view_groups(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_model *model = context;
  const fs_tree *tree = &model->arrays.tree;
  outlook kept[KEPT_LEVELS], of_parent;
  for (int i = 0; i < KEPT_LEVELS; i++) kept[i].ancestor = FS_NO_CELL;
  for (int32_t group = (int32_t)begin; group < end; group++) {
    const int32_t parent = fs_needs_surroundings(tree, group) ? tree->group[group].parent : FS_NO_CELL;
    fs_surroundings around = fs_no_surroundings();
    for (int32_t ancestor = parent; ancestor > 0; ancestor = tree->group[ancestor >> 3].parent) {
      outlook *seen = ancestor == parent ? &of_parent : &kept[tree->group[ancestor >> 3].level % KEPT_LEVELS];
      if (ancestor == parent || seen->ancestor != ancestor)
        gather_sights(model, ancestor, ancestor == parent, seen);
      const fs_level_view view = view_outlook(seen, fs_viewpoint_in(tree, ancestor, group));
      around = fs_merge_surroundings(around, fs_surroundings_from(model, ancestor, view));
    }
    model->surroundings[group] = around;
    for (int32_t cell = 8 * group; cell < 8 * group + 8; cell++) fs_sum_interactions(model, cell);
  }
}

#endif
