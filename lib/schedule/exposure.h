/* The model's steps that look at the sources. */
#ifndef FS_EXPOSURE_H
#define FS_EXPOSURE_H

#include "schedule/model.h"

FS_SHARED void fs_count_leaf(const fs_model *model, int32_t leaf) {
  const fs_cell cell = fs_acting(&model->arrays.tree, leaf);
  double summed = 0, largest = 0;
  for (int32_t j = cell.first_source; j < cell.first_source + cell.sources; j++) {
    const double size = fabs(model->arrays.charge[j]);
    summed += size;
    largest = FS_MAX(largest, size);
  }
  model->census[leaf].summed = (float)summed;
  model->census[leaf].largest =
      (float)(cell.sources ? largest * cell.sources / model->arrays.tree.cell[leaf].sources : 0);
}

FS_SHARED void fs_count_parent(const fs_model *model, int32_t group) {
  float summed = 0, largest = 0;
  for (int32_t cell = 8 * group; cell < 8 * group + 8; cell++) {
    summed += model->census[cell].summed;
    largest = FS_MAX(largest, model->census[cell].largest);
  }
  fs_census *parent = &model->census[model->arrays.tree.group[group].parent];
  parent->summed = summed;
  parent->largest = largest;
}

FS_SHARED double fs_multipole_at(const fs_model *model, int32_t cell, int term) {
  const int64_t at = (int64_t)cell * fs_padded_terms(model->order) + term;
  if (model->arrays.single_multipoles) return ((const float *)model->arrays.multipoles)[at];
  return ((const double *)model->arrays.multipoles)[at];
}

/* The strength of the higher degrees is that of the strongest. A compact source near a corner shows there. */
FS_SHARED double fs_higher_strength(const fs_model *model, int32_t cell, int lane, int lanes) {
  double strongest = 0;
  if (!model->arrays.tree.cell[cell].sources) return 0;
  for (int n = 1 + lane; n <= model->order; n += lanes) {
    double power = 0;
    for (int term = n * n; term < fs_terms(n); term++) power += fs_square(fs_multipole_at(model, cell, term));
    if (power > strongest * model->cube.moment[n]) strongest = power / model->cube.moment[n];
  }
  return strongest;
}

FS_SHARED void fs_set_strength(const fs_model *model, int32_t cell, double higher) {
  const bool present = model->arrays.tree.cell[cell].sources > 0;
  const double charge = present ? fs_multipole_at(model, cell, 0) : 0;
  const int dipole_term[3] = {3, 1, 2};
  model->strength[cell].of[FS_MONOPOLE] = charge * charge;
  model->strength[cell].of[FS_HIGHER] = higher;
  model->census[cell].charge = (float)charge;
  for (int k = 0; k < 3; k++)
    model->census[cell].dipole[k] = present ? (float)fs_multipole_at(model, cell, dipole_term[k]) : 0;
}

/* Surroundings from one level, with lengths in its cells' sides. */
typedef struct {
  float gradient[3], potential, largest[FS_OUTPUTS], summed[FS_OUTPUTS];
} fs_level_view;

FS_SHARED float fs_inverse_root(float x) {
#ifdef __CUDA_ARCH__
  return rsqrtf(x);
#else
  return 1 / sqrtf(x);
#endif
}

/* Adds a cell that is at -`apart`, none of whose sources is more than `reach` further from any target. */
FS_SHARED void fs_view_cell(fs_level_view *view, const fs_census *cell, const float apart[3], float reach,
                            bool with_field) {
  const float square = apart[0] * apart[0] + apart[1] * apart[1] + apart[2] * apart[2];
  const float inverse = fs_inverse_root(square), inverse_square = inverse * inverse;
  const float least = fs_inverse_root(square + reach * (reach + 2 * square * inverse));
  view->largest[FS_POTENTIAL] = FS_MAX(view->largest[FS_POTENTIAL], cell->largest * least);
  view->largest[FS_GRADIENT] = FS_MAX(view->largest[FS_GRADIENT], cell->largest * least * least);
  if (!with_field) return;
  view->summed[FS_POTENTIAL] += cell->summed * least;
  view->summed[FS_GRADIENT] += cell->summed * least * least;
  const float along =
      (cell->dipole[0] * apart[0] + cell->dipole[1] * apart[1] + cell->dipole[2] * apart[2]) * inverse_square;
  view->potential += (cell->charge + along) * inverse;
  for (int k = 0; k < 3; k++)
    view->gradient[k] += (cell->dipole[k] - (cell->charge + 3 * along) * apart[k]) * inverse * inverse_square;
}

FS_SHARED fs_surroundings fs_merge_surroundings(fs_surroundings a, fs_surroundings b) {
  a.field.potential += b.field.potential;
  for (int k = 0; k < 3; k++) a.field.gradient[k] += b.field.gradient[k];
  for (int output = 0; output < FS_OUTPUTS; output++) {
    a.largest[output] = FS_MAX(a.largest[output], b.largest[output]);
    a.summed[output] += b.summed[output];
  }
  return a;
}

/* What the stencil of `ancestor`, which is the group's parent or above it, adds to the group's surroundings.
 */
FS_SHARED fs_surroundings fs_view_level(const fs_model *model, const fs_group *group, int32_t ancestor,
                                        int lane, int lanes) {
  const fs_tree *tree = &model->arrays.tree;
  const double unit = 1 / fs_cell_side(tree, ancestor);
  const float reach = 0.867F * (1 + (float)(2 * group->side * unit));
  const bool lowest = ancestor == group->parent;
  float inside[3];
  for (int k = 0; k < 3; k++)
    inside[k] = (float)((group->centre[k] - fs_cell_centre(tree, ancestor, k)) * unit);

  fs_level_view view = {{0, 0, 0}, 0, {0, 0}, {0, 0}};
  for (int direction = lane; direction < FS_NEIGHBOURS; direction += lanes) {
    const int32_t beside = fs_neighbour_group(tree, ancestor >> 3, direction);
    for (int octant = 0; beside && octant < 8; octant++) {
      const fs_offset offset = fs_stencil_offset(ancestor & 7, direction, octant);
      const fs_census *cell = &model->census[8 * beside + octant];
      const bool far = fs_offset_is_far(offset);
      if (cell->summed == 0 || !(far || (lowest && fs_offset_square(offset)))) continue;
      float apart[3];
      for (int k = 0; k < 3; k++) apart[k] = (float)offset.along[k] + inside[k];
      fs_view_cell(&view, cell, apart, reach, far);
    }
  }
  const double area = unit * unit;
  const fs_surroundings scaled = {
      {{view.gradient[0] * area, view.gradient[1] * area, view.gradient[2] * area}, view.potential * unit},
      {view.largest[FS_POTENTIAL] * unit, view.largest[FS_GRADIENT] * area},
      {view.summed[FS_POTENTIAL] * unit, view.summed[FS_GRADIENT] * area}};
  return scaled;
}

FS_SHARED fs_surroundings fs_look_around(const fs_model *model, int32_t group, int lane, int lanes) {
  const fs_tree *tree = &model->arrays.tree;
  fs_surroundings around = {{{0, 0, 0}, 0}, {0, 0}, {0, 0}};
  bool wanted = false;
  for (int32_t cell = 8 * group; cell < 8 * group + 8; cell++)
    wanted |= tree->cell[cell].targets && fs_is_leaf(tree, cell);
  if (!wanted) return around;
  for (int32_t ancestor = tree->group[group].parent; ancestor > 0;
       ancestor = tree->group[ancestor >> 3].parent)
    around = fs_merge_surroundings(around, fs_view_level(model, &tree->group[group], ancestor, lane, lanes));
  return around;
}

FS_SHARED void fs_expose_cell(const fs_model *model, int32_t cell) {
  const fs_tree *tree = &model->arrays.tree;
  fs_exposure exposure = {{{{0, 0}}, {{0, 0}}, {{0, 0}}, {{0, 0}}}};
  for (int direction = 0; tree->cell[cell].targets && direction < FS_NEIGHBOURS; direction++) {
    const int32_t beside = fs_neighbour_group(tree, cell >> 3, direction);
    for (int octant = 0; beside && octant < 8; octant++) {
      const int ring = fs_ring(fs_offset_square(fs_stencil_offset(cell & 7, direction, octant)));
      const fs_strength strength = model->strength[8 * beside + octant];
      for (int r = 0; r < FS_RINGS; r++) /* a fixed index keeps the sums in registers */
        for (int band = 0; r == ring && band < FS_BANDS; band++)
          exposure.ring[r].of[band] += strength.of[band];
    }
  }
  model->exposure[cell] = exposure;
}

#endif
