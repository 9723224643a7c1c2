/* The model's steps that look at one target: the scale that the contract gives its error, and the error of
 * its M2P list. */
#ifndef FS_SCALES_H
#define FS_SCALES_H

#include "schedule/model.h"

/* Below this multiple of its summed terms, the contract does not ask for a result. */
#define FS_ROUNDING_FLOOR 1e-15

typedef struct {
  double position[3];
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

/* Tries a few sources that are likely to be near: those beside the target in the sorted order. */
FS_SHARED void fs_note_nearby_terms(const fs_model *model, int32_t leaf, int32_t target,
                                    const double position[3], double scale[FS_OUTPUTS]) {
  const fs_tree *tree = &model->arrays.tree;
  const int32_t middle =
      tree->separate_targets ? tree->cell[leaf].first_source + tree->cell[leaf].sources / 2 : target;
  for (int32_t j = FS_MAX(middle - 2, 0); j < FS_MIN(middle + 3, tree->sources); j++) {
    const double source[3] = {tree->source[0][j], tree->source[1][j], tree->source[2][j]};
    fs_note_term(scale, model->arrays.charge[j], fs_distance_square(position, source));
  }
}

/* The error of a leaf's M2P list at a target is that of the first degree left out. */
FS_SHARED void fs_judge_m2p(const fs_model *model, int32_t leaf, fs_target *target,
                            fs_result_double *estimate, double scale[FS_OUTPUTS]) {
  const fs_tree *tree = &model->arrays.tree;
  const int n = model->order + 1;
  for (int64_t entry = tree->m2p.offset[leaf]; entry < tree->m2p.offset[leaf + 1]; entry++) {
    const int32_t cell = tree->m2p.source[entry];
    const double centre[3] = {fs_cell_centre(tree, cell, 0), fs_cell_centre(tree, cell, 1),
                              fs_cell_centre(tree, cell, 2)};
    const double square = fs_distance_square(target->position, centre), inverse = 1 / square;
    const fs_strength strength = model->strength[cell];
    const double ratio = fs_power(fs_square(fs_cell_side(tree, cell)) * inverse, n);
    const double truncation = strength.of[FS_HIGHER] * model->cube.moment[n] * ratio * inverse / sqrt((double)n);
    const double rounding =
        fs_square(model->rounding) * (strength.of[FS_MONOPOLE] + 0.1 * strength.of[FS_HIGHER]) * inverse;
    target->m2p.truncation[FS_POTENTIAL] += truncation;
    target->m2p.truncation[FS_GRADIENT] += truncation * inverse * (n + 1) * (n + 1);
    target->m2p.rounding[FS_POTENTIAL] += rounding;
    target->m2p.rounding[FS_GRADIENT] += rounding * inverse;
    fs_note_term(scale, model->census[cell].largest, 2.5 * square);
    if (model->judgement != FS_CHOOSE_BY_ESTIMATE) continue;
    const double potential = model->census[cell].charge * sqrt(inverse);
    estimate->potential += potential;
    for (int k = 0; k < 3; k++)
      estimate->gradient[k] -= potential * inverse * (target->position[k] - centre[k]);
  }
}

FS_SHARED fs_target fs_judge_target(const fs_model *model, int32_t leaf, int32_t place) {
  const fs_tree *tree = &model->arrays.tree;
  const fs_surroundings *around = &model->surroundings[leaf >> 3];
  fs_target target = {
      {tree->target[0][place], tree->target[1][place], tree->target[2][place]}, {0, 0}, {{0, 0}, {0, 0}}};
  fs_result_double value = fs_result_at(model->arrays.results, model->arrays.single_results, place);
  if (model->judgement == FS_CHOOSE_BY_ESTIMATE && !model->treecode) {
    value.potential += around->field.potential;
    for (int k = 0; k < 3; k++) value.gradient[k] += around->field.gradient[k];
  }
  const double floor = FS_ROUNDING_FLOOR / model->tolerance;
  double scale[FS_OUTPUTS];
  for (int output = 0; output < FS_OUTPUTS; output++)
    scale[output] = fs_square(FS_MAX(around->largest[output], floor * around->summed[output]));
  fs_judge_m2p(model, leaf, &target, &value, scale);

  /* A single term matters only where the sum cancels, and so is not far above the distant terms. */
  const double size[FS_OUTPUTS] = {fs_square(value.potential), fs_gradient_square(&value)};
  if (size[FS_POTENTIAL] < 1e4 * scale[FS_POTENTIAL] || size[FS_GRADIENT] < 1e5 * scale[FS_GRADIENT] ||
      size[FS_POTENTIAL] * size[FS_GRADIENT] * scale[FS_POTENTIAL] == 0)
    fs_note_nearby_terms(model, leaf, place, target.position, scale);
  for (int output = 0; output < FS_OUTPUTS; output++)
    target.weight[output] = 1 / FS_MAX(FS_MAX(size[output], scale[output]), 1e-290);
  return target;
}

#endif
