/* The model's steps that look at one target: the scale that the contract gives its error, and the error of
 * its M2P list. */
#ifndef FS_SCALES_H
#define FS_SCALES_H

#include "control/model.h"

/* What all targets of a leaf share. */
typedef struct {
  int32_t leaf;
  bool any_m2p, plain, hessian;
  fs_result_double missing;                   /* from the results, as a guess */
  double least[FS_OUTPUTS], most[FS_OUTPUTS]; /* of s^2; the latter prevails */
} fs_leaf_scales;

typedef struct {
  double weight[FS_OUTPUTS]; /* 1 / s^2, or above it */
  fs_cell_error m2p;
} fs_target;

/* Raises the squared scales to a source's terms. Its dipole has the part `along` the line to the target, and
 * the squared part `across` it, both divided by the distance; it counts by its size in any direction. */
FS_SHARED void fs_note_term(bool of_hessian, double scale[FS_OUTPUTS], double inverse_square, double charge,
                            double along, double across) {
  const double dipole = along * along + across;
  const double potential = FS_MAX(fs_square(charge + along), dipole),
               gradient = FS_MAX(fs_square(charge + 2 * along) + across, dipole),
               hessian = FS_MAX(6 * fs_square(charge + 3 * along) + 18 * across, dipole) * inverse_square;
  scale[FS_POTENTIAL] = FS_MAX(scale[FS_POTENTIAL], potential * inverse_square);
  scale[FS_GRADIENT] =
      FS_MAX(scale[FS_GRADIENT], (of_hessian ? hessian : gradient) * inverse_square * inverse_square);
}

/* Returns whether the source is along an axis from the target, as in a lattice. */
FS_SHARED bool fs_note_source(const fs_model *model, const fs_leaf_scales *scales, double scale[FS_OUTPUTS],
                              int32_t target, int32_t source) {
  const fs_arrays *arrays = &model->arrays;
  double apart[3];
  for (int k = 0; k < 3; k++) apart[k] = arrays->tree.target[k][target] - arrays->tree.source[k][source];
  const double square = fs_dot(apart, apart),
               length = scales->plain ? 0
                                      : fs_core(arrays->softening.kernel) *
                                            fs_pair_length(&arrays->softening, target, source);
  if (square == 0 || fs_may_head_pile(&arrays->tree, source)) return false;
  const double inverse_square = fs_rough_inverse(square + length * length);
  /* Under any law the terms are at least this share of those at the longer distance. */
  const double share = length > 0 ? 0.5 * square * inverse_square : 1;
  double along = 0, across = 0;
  if (!scales->plain && arrays->dipole[0]) {
    const double dipole[3] = {arrays->dipole[0][source], arrays->dipole[1][source],
                              arrays->dipole[2][source]};
    along = share * fs_dot(dipole, apart) * inverse_square;
    across = share * share * fs_dot(dipole, dipole) * inverse_square - along * along;
  }
  double raised[FS_OUTPUTS] = {scale[FS_POTENTIAL], scale[FS_GRADIENT]};
  fs_note_term(scales->hessian, raised, inverse_square, share * arrays->charge[source], along, across);
  if (scales->plain || !fs_sifts_terms(&model->kin) ||
      ((raised[FS_POTENTIAL] > scale[FS_POTENTIAL] || raised[FS_GRADIENT] > scale[FS_GRADIENT]) &&
       fs_bounds_scale(&model->kin, &arrays->tree, fs_particle_of_target(&model->kin, &arrays->tree, target),
                       source)))
    scale[FS_POTENTIAL] = raised[FS_POTENTIAL], scale[FS_GRADIENT] = raised[FS_GRADIENT];
  return FS_MAX(FS_MAX(fs_square(apart[0]), fs_square(apart[1])), fs_square(apart[2])) > FS_ALIGNED * square;
}

/* Tries a few sources that are likely to be near: those beside the target in the sorted order. Returns
 * whether a quarter of them are along an axis from it, as in a lattice. */
FS_SHARED bool fs_note_nearby_terms(const fs_model *model, const fs_leaf_scales *scales, int32_t target,
                                    int32_t set_aside, double scale[FS_OUTPUTS]) {
  const int32_t leaf = scales->leaf;
  const fs_tree *tree = &model->arrays.tree;

  const int32_t middle =
      tree->separate_targets ? tree->cell[leaf].first_source + tree->cell[leaf].sources / 2 : target;
  int32_t aligned = 0;
  const bool has_partners = !scales->plain && model->kin.partners.offset; /* which are the nearest */
  const int32_t each_way = FS_NEIGHBOURS_TRIED * (1 + has_partners);
  for (int32_t j = FS_MAX(middle - each_way, 0); j <= FS_MIN(middle + each_way, tree->sources - 1); j++)
    aligned += j != set_aside && fs_note_source(model, scales, scale, target, j);
  return 2 * aligned >= each_way;
}

/* The error of a leaf's M2P list at a target is that of the first degree left out. */
FS_SHARED void fs_judge_m2p(const fs_model *model, const fs_leaf_scales *scales, int32_t place,
                            fs_target *target, fs_result_double *guess, double scale[FS_OUTPUTS]) {
  const int32_t leaf = scales->leaf;
  const fs_tree *tree = &model->arrays.tree;
  const double position[3] = {tree->target[0][place], tree->target[1][place], tree->target[2][place]};
  const int n = model->order + 1;
  const double left_out = model->cube.moment[n] * fs_inverse_sqrt(n);
  for (int64_t entry = tree->m2p.offset[leaf]; entry < tree->m2p.offset[leaf + 1]; entry++) {
    const int32_t cell = tree->m2p.source[entry];
    const double centre[3] = {fs_cell_centre(tree, cell, 0), fs_cell_centre(tree, cell, 1),
                              fs_cell_centre(tree, cell, 2)};
    const double square = fs_distance_square(position, centre), inverse = fs_rough_inverse(square);
    const fs_strength strength = model->strength[cell];
    const double ratio = fs_power(fs_square(fs_cell_side(tree, cell)) * inverse, n);
    const double truncation = strength.of[FS_HIGHER] * left_out * ratio * inverse;
    const double rounding = fs_square(fs_far_rounding(model, fs_cell_side(tree, cell))) *
                            (strength.of[FS_MONOPOLE] + model->cube.moment[2] * strength.of[FS_HIGHER]) *
                            inverse;
    /* What a derivative does to the square of a term of degree n, and of degree 0. */
    const double steep =
        inverse * (n + 1) * (n + 1) * (scales->hessian ? 2 * inverse * (n + 2) * (n + 2) : 1);
    const double gentle = inverse * (scales->hessian ? 6 * inverse : 1);
    const bool one_signed = strength.of[FS_MONOPOLE] > FS_STANDS_OUT * strength.of[FS_HIGHER];
    target->m2p.truncation[FS_POTENTIAL] += one_signed ? FS_IN_PHASE * truncation : truncation;
    target->m2p.truncation[FS_GRADIENT] += truncation * steep;
    target->m2p.rounding[FS_POTENTIAL] += rounding;
    target->m2p.rounding[FS_GRADIENT] += rounding * gentle;
    /* A target is at least 1.5 sides from the centre, and a source at most sqrt(3) / 2. */
    if (fs_summary_bounds_at(model, fs_cell_side(tree, cell), 1.6 * square * fs_inverse_sqrt(square)))
      fs_note_term(scales->hessian, scale, 0.4 * inverse, model->summary[cell].bound, 0, 0);
    if (model->judgement != FS_CHOOSE_BY_GUESS) continue;
    const double potential = model->summary[cell].charge * sqrt(inverse);
    guess->potential += potential;
    const double pull = potential * inverse * (scales->hessian ? sqrt(inverse) : 1);
    for (int k = 0; k < 3; k++) guess->gradient[k] -= pull * (position[k] - centre[k]);
  }
}

FS_SHARED fs_leaf_scales fs_scales_of_leaf(const fs_model *model, bool plain, int32_t leaf) {
  const fs_list *m2p = &model->arrays.tree.m2p;
  const fs_surroundings *around = &model->surroundings[leaf >> 3];
  fs_leaf_scales scales = {leaf,           m2p->offset[leaf] < m2p->offset[leaf + 1],
                           plain,          !plain && model->hessian,
                           {{0, 0, 0}, 0}, {0, 0},
                           {0, 0}};
  if (model->judgement == FS_CHOOSE_BY_GUESS && !model->treecode) scales.missing = around->field;
  for (int output = 0; output < FS_OUTPUTS; output++) {
    const fs_scale_limits *limits = !plain && model->limits ? &model->limits[leaf >> 3] : NULL;
    const double summed = around->summed[output] + (limits ? limits->summed[output] : 0);
    const double least =
        FS_MAX(model->floor * summed, !plain && output == FS_POTENTIAL ? model->least_potential : 0);
    const double most = FS_MIN(model->ceiling[output], limits ? limits->most[output] : INFINITY);
    const double floor = FS_MAX(fs_square(least), FS_LEAST_SQUARED_SCALE);
    scales.least[output] = FS_MAX(fs_square(around->largest[output]), floor);
    scales.most[output] = FS_MAX(most, floor);
  }
  return scales;
}

/* With `search`, it looks for large single terms, which lower the target's weight. */
FS_SHARED fs_target fs_judge_target(const fs_model *model, const fs_leaf_scales *scales, int32_t place,
                                    bool search) {
  fs_target target = {{0, 0}, {{0, 0}, {0, 0}}};
  fs_result_double value = fs_result_at(model->arrays.results, model->arrays.single_results, place);
  const int32_t set_aside = fs_source_set_aside(&model->arrays, place);
  /* The guess at a Hessian's far part is only a size, kept as a vector. */
  const double near_hessian = scales->hessian ? fs_hessian_square(&model->arrays.hessians[place]) : 0;
  for (int k = 0; k < 3; k++) value.gradient[k] = scales->hessian ? 0 : value.gradient[k];
  value.potential += scales->missing.potential;
  for (int k = 0; k < 3; k++) value.gradient[k] += scales->missing.gradient[k];
  double scale[FS_OUTPUTS] = {scales->least[FS_POTENTIAL], scales->least[FS_GRADIENT]};
  if (scales->any_m2p) fs_judge_m2p(model, scales, place, &target, &value, scale);

  const double size[FS_OUTPUTS] = {fs_square(value.potential),
                                   near_hessian + fs_dot(value.gradient, value.gradient)};
  /* A lattice along the axes puts whole rows of sites into facing corners, and rounds every pair alike. */
  const double caution =
      search && fs_note_nearby_terms(model, scales, place, set_aside, scale) ? FS_CAUTION : 1;
  for (int output = 0; output < FS_OUTPUTS; output++) {
    /* No result is larger than its summed terms, whatever the bounds on those say. */
    const double most = scales->plain ? scales->most[output]
                                      : FS_MAX(scales->most[output], fs_square(model->floor) * size[output]);
    target.weight[output] = caution * fs_rough_inverse(FS_MIN(FS_MAX(size[output], scale[output]), most));
  }
  if (!scales->plain && model->ignores_potential) target.weight[FS_POTENTIAL] = 0;
  if (model->ignores_gradient) target.weight[FS_GRADIENT] = 0;
  return target;
}

#endif
