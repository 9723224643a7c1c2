/* The model's steps that look at one target: the scale that the contract gives its error, and the error of
 * its M2P list. */
#ifndef FS_SCALES_H
#define FS_SCALES_H

#include "schedule/model.h"

/* Below this multiple of its summed terms, the contract does not ask for a result. */
#define FS_ROUNDING_FLOOR 1e-15
/* Cells of one sign err alike in the potential, which raises the variance of their sum by up to this factor.
 */
#define FS_IN_PHASE 30.0
/* A lattice along the axes puts whole rows of sites into facing corners, and rounds every pair alike. Its
 * errors count this many times more. */
#define FS_LATTICE_CAUTION 12.0
#define FS_LEAST_SQUARED_SCALE 1e-290 /* keeps the weights finite */

/* What all targets of a leaf share. */
typedef struct {
  int32_t leaf;
  bool any_m2p;
  fs_result_double missing; /* from the results, by estimate */
  double least[FS_OUTPUTS]; /* of s^2 */
} fs_leaf_scales;

typedef struct {
  double weight[FS_OUTPUTS]; /* 1 / s^2, or above it */
  fs_cell_error m2p;
} fs_target;

FS_SHARED double fs_distance_square(const double a[3], const double b[3]) {
  return fs_square(a[0] - b[0]) + fs_square(a[1] - b[1]) + fs_square(a[2] - b[2]);
}

FS_SHARED double fs_gradient_square(const fs_result_double *result) {
  return fs_square(result->gradient[0]) + fs_square(result->gradient[1]) + fs_square(result->gradient[2]);
}

/* Raises the squared scales to the terms of a charge at a squared distance. */
FS_SHARED void fs_note_term(double scale[FS_OUTPUTS], double charge, double square) {
  if (square == 0) return;
  const double inverse = 1 / square, potential = charge * charge * inverse;
  scale[FS_POTENTIAL] = FS_MAX(scale[FS_POTENTIAL], potential);
  scale[FS_GRADIENT] = FS_MAX(scale[FS_GRADIENT], potential * inverse);
}

FS_SHARED bool fs_along_an_axis(const double a[3], const double b[3], double square) {
  const double longest =
      FS_MAX(FS_MAX(fs_square(a[0] - b[0]), fs_square(a[1] - b[1])), fs_square(a[2] - b[2]));
  return longest > 0.999 * square;
}

/* Tries a few sources that are likely to be near: those beside the target in the sorted order. Returns
 * whether one is along an axis from it, as in a lattice. */
FS_SHARED bool fs_note_nearby_terms(const fs_model *model, int32_t leaf, int32_t target,
                                    double scale[FS_OUTPUTS]) {
  const fs_tree *tree = &model->arrays.tree;
  const double position[3] = {tree->target[0][target], tree->target[1][target], tree->target[2][target]};
  const int32_t middle =
      tree->separate_targets ? tree->cell[leaf].first_source + tree->cell[leaf].sources / 2 : target;
  bool aligned = false;
  for (int32_t j = FS_MAX(middle - 2, 0); j < FS_MIN(middle + 3, tree->sources); j++) {
    const double source[3] = {tree->source[0][j], tree->source[1][j], tree->source[2][j]};
    const double square = fs_distance_square(position, source);
    fs_note_term(scale, model->arrays.charge[j], square);
    aligned |= fs_along_an_axis(position, source, square);
  }
  return aligned;
}

/* The error of a leaf's M2P list at a target is that of the first degree left out. */
FS_SHARED void fs_judge_m2p(const fs_model *model, int32_t leaf, int32_t place, fs_target *target,
                            fs_result_double *estimate, double scale[FS_OUTPUTS]) {
  const fs_tree *tree = &model->arrays.tree;
  const double position[3] = {tree->target[0][place], tree->target[1][place], tree->target[2][place]};
  const int n = model->order + 1;
  for (int64_t entry = tree->m2p.offset[leaf]; entry < tree->m2p.offset[leaf + 1]; entry++) {
    const int32_t cell = tree->m2p.source[entry];
    const double centre[3] = {fs_cell_centre(tree, cell, 0), fs_cell_centre(tree, cell, 1),
                              fs_cell_centre(tree, cell, 2)};
    const double square = fs_distance_square(position, centre), inverse = 1 / square;
    const fs_strength strength = model->strength[cell];
    const double ratio = fs_power(fs_square(fs_cell_side(tree, cell)) * inverse, n);
    const double truncation =
        strength.of[FS_HIGHER] * model->cube.moment[n] * ratio * inverse / sqrt((double)n);
    const double rounding = fs_square(fs_far_rounding(model)) *
                            (strength.of[FS_MONOPOLE] + 0.1 * strength.of[FS_HIGHER]) * inverse;
    const bool one_signed = strength.of[FS_MONOPOLE] > 4 * strength.of[FS_HIGHER];
    target->m2p.truncation[FS_POTENTIAL] += one_signed ? FS_IN_PHASE * truncation : truncation;
    target->m2p.truncation[FS_GRADIENT] += truncation * inverse * (n + 1) * (n + 1);
    target->m2p.rounding[FS_POTENTIAL] += rounding;
    target->m2p.rounding[FS_GRADIENT] += rounding * inverse;
    fs_note_term(scale, model->census[cell].largest, 2.5 * square);
    if (model->judgement != FS_CHOOSE_BY_ESTIMATE) continue;
    const double potential = model->census[cell].charge * sqrt(inverse);
    estimate->potential += potential;
    for (int k = 0; k < 3; k++) estimate->gradient[k] -= potential * inverse * (position[k] - centre[k]);
  }
}

FS_SHARED fs_leaf_scales fs_scales_of_leaf(const fs_model *model, int32_t leaf) {
  const fs_list *m2p = &model->arrays.tree.m2p;
  const fs_surroundings *around = &model->surroundings[leaf >> 3];
  fs_leaf_scales scales = {leaf, m2p->offset[leaf] < m2p->offset[leaf + 1], {{0, 0, 0}, 0}, {0, 0}};
  if (model->judgement == FS_CHOOSE_BY_ESTIMATE && !model->treecode) scales.missing = around->field;
  for (int output = 0; output < FS_OUTPUTS; output++)
    scales.least[output] =
        FS_MAX(fs_square(FS_MAX(around->largest[output], model->floor * around->summed[output])),
               FS_LEAST_SQUARED_SCALE);
  return scales;
}

/* Without `carefully`, it looks for large single terms only where the sum seems to cancel. */
FS_SHARED fs_target fs_judge_target(const fs_model *model, const fs_leaf_scales *scales, int32_t place,
                                    bool carefully) {
  fs_target target = {{0, 0}, {{0, 0}, {0, 0}}};
  fs_result_double value = fs_result_at(model->arrays.results, model->arrays.single_results, place);
  value.potential += scales->missing.potential;
  for (int k = 0; k < 3; k++) value.gradient[k] += scales->missing.gradient[k];
  double scale[FS_OUTPUTS] = {scales->least[FS_POTENTIAL], scales->least[FS_GRADIENT]};
  if (scales->any_m2p) fs_judge_m2p(model, scales->leaf, place, &target, &value, scale);

  const double size[FS_OUTPUTS] = {fs_square(value.potential), fs_gradient_square(&value)};
  const bool look = carefully || size[FS_POTENTIAL] < 2e3 * scale[FS_POTENTIAL] ||
                    size[FS_GRADIENT] < 5e4 * scale[FS_GRADIENT];
  const double caution =
      look && fs_note_nearby_terms(model, scales->leaf, place, scale) ? FS_LATTICE_CAUTION : 1;
  for (int output = 0; output < FS_OUTPUTS; output++)
    target.weight[output] = caution / FS_MAX(size[output], scale[output]);
  return target;
}

#endif
