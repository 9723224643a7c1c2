/* The model's step that estimates the error of a finished sum, in which every target's scale is known. */
#ifndef FS_ESTIMATE_H
#define FS_ESTIMATE_H

#include "base/team.h"
#include "control/grades.h"

/* A cell's truncation error is far from even: it rises as r^p towards the corners. This is the error of a
 * leaf and its ancestors where a target really is, and in `typical` its mean over their volumes. */
FS_SHARED fs_cell_error fs_error_at(const fs_model *model, int32_t leaf, int32_t place,
                                    fs_cell_error *typical) {
  const fs_tree *tree = &model->arrays.tree;
  const double position[3] = {tree->target[0][place], tree->target[1][place], tree->target[2][place]};
  fs_cell_error here = {{0, 0}, {0, 0}};
  double unit = fs_rough_inverse(fs_square(fs_cell_side(tree, leaf)));
  *typical = here;
  for (int32_t cell = leaf; cell > 0; cell = tree->group[cell >> 3].parent, unit /= 4) {
    const fs_cell_error error = model->error[cell];
    const int p = model->ladder.facing_order[model->grade[(cell >> 3) / model->batch]];
    const double centre[3] = {fs_cell_centre(tree, cell, 0), fs_cell_centre(tree, cell, 1),
                              fs_cell_centre(tree, cell, 2)};
    const float rise = (float)(fs_power(fs_distance_square(position, centre) * unit, p) *
                               fs_rough_inverse(model->cube.moment[p]));
    for (int output = 0; output < FS_OUTPUTS; output++) {
      here.truncation[output] += (FS_EVEN_ERROR + (1 - FS_EVEN_ERROR) * rise) * error.truncation[output];
      typical->truncation[output] += error.truncation[output];
      here.rounding[output] = typical->rounding[output] += error.rounding[output];
    }
  }
  return here;
}

FS_SHARED void fs_list_outlier(const fs_model *model, int32_t place) {
  const int32_t at = fs_claim_entry(model->outliers);
  if (at < FS_MOST_OUTLIERS) model->outlier[at] = place;
}

FS_SHARED fs_error_totals fs_estimate_target(const fs_model *model, const fs_leaf_scales *scales,
                                             int32_t place, double copies) {
  const double none[FS_OUTPUTS] = {0, 0}, heavy = fs_heavy_charge(model);
  const fs_target target = fs_judge_target(model, scales, place, true);
  const fs_weight weight = fs_weight_of(target, copies);
  fs_cell_error typical;
  /* Some particle is always in a corner. Only the heaviest is held to its error there. */
  const fs_cell_error here = fs_add_errors(fs_error_at(model, scales->leaf, place, &typical), &target.m2p);
  const fs_cell_error anywhere = fs_add_errors(typical, &target.m2p);
  fs_error_totals totals = fs_no_totals();
  fs_expect(&totals, &here, weight.sum, none);
  const double share = totals.largest_part;
  fs_expect(&totals, heavy < INFINITY && fabs(model->arrays.charge[place]) >= heavy ? &here : &anywhere, none,
            weight.largest);
  if (!(totals.watched > model->outlying || share > model->dominating)) return totals;
  fs_list_outlier(model, place);
  totals = fs_no_totals();
  totals.outliers = 1;
  return totals;
}

/* Where a target's length is above any that its leaf was made for, expansions bring it terms far larger than
 * its result. */
FS_SHARED fs_error_totals fs_list_buried(const fs_model *model, int32_t leaf, int lane, int lanes) {
  const fs_cell cell = model->arrays.tree.cell[leaf];
  fs_error_totals totals = fs_no_totals();
  for (int32_t place = cell.first_target + lane; place < cell.first_target + cell.targets; place += lanes) {
    if (fs_least_side(model->arrays.softening.target[place]) <= fs_cell_side(&model->arrays.tree, leaf) ||
        fs_multiplicity(model, false, leaf, place) == 0)
      continue;
    fs_list_outlier(model, place);
    totals.outliers++;
  }
  return totals;
}

/* Whether a target of this weight expects so little error that a sample may stand for it. */
FS_SHARED bool fs_is_ordinary(const fs_model *model, const fs_cell_error *error, const fs_weight *weight) {
  return weight->sum[0] * (error->truncation[0] + error->rounding[0]) +
             weight->sum[1] * (error->truncation[1] + error->rounding[1]) <
         FS_ORDINARY * model->allowed;
}

FS_SHARED fs_error_totals fs_estimate_leaf(const fs_model *model, bool plain, int32_t leaf, int lane,
                                           int lanes) {
  const fs_cell cell = fs_acting(&model->arrays.tree, leaf);
  fs_error_totals totals = fs_no_totals();
  if (lane >= cell.targets) return totals;
  if (!plain && model->judgement == FS_FIND_BURIED) return fs_list_buried(model, leaf, lane, lanes);
  const fs_leaf_scales scales = fs_scales_of_leaf(model, plain, leaf);
  const double none[FS_OUTPUTS] = {0, 0};
  const bool one_by_one = !model->sampling || model->treecode || fs_holds_heaviest(model, leaf);

  /* Targets of no special weight take their place in the cells from one of them. */
  fs_cell_error typical;
  const int32_t sample =
      cell.first_target +
      (int32_t)(((uint32_t)leaf * 0x9E3779B1U >> 8) + (uint32_t)lane * cell.targets / lanes) % cell.targets;
  const fs_cell_error sampled = fs_error_at(model, leaf, sample, &typical);
  fs_leaf_scales near = scales;
  near.any_m2p = false;
  if (scales.any_m2p && !one_by_one) {
    const fs_target target = fs_judge_target(model, &scales, sample, true);
    const fs_weight weight = fs_weight_of(target, fs_multiplicity(model, plain, leaf, sample) * cell.targets /
                                                      FS_MIN(lanes, cell.targets));
    fs_expect(&totals, &target.m2p, weight.sum, weight.largest);
  }
  const bool may_cancel = !plain || model->interactions[leaf].one_signed < (float)FS_DOMINANT_SHARE;
  fs_weight ordinary = {{0, 0}, {0, 0}};
  uint32_t turn = 0;
  for (int32_t place = cell.first_target + lane; place < cell.first_target + cell.targets; place += lanes) {
    const bool weighed =
        fs_has_turn((uint32_t)leaf >> 3, turn++, FS_SAMPLES); /* a GPU's warp has one group */
    const double copies = fs_multiplicity(model, plain, leaf, place);
    if (copies == 0) continue;
    if (!one_by_one) {
      fs_weight weight = fs_weight_of(fs_judge_target(model, &near, place, false), copies);
      const bool surely = fs_is_ordinary(model, &typical, &weight);
      if (surely && !weighed) continue;
      if (may_cancel) weight = fs_weight_of(fs_judge_target(model, &near, place, true), copies);
      if (surely || fs_is_ordinary(model, &typical, &weight)) {
        for (int output = 0; surely && output < FS_OUTPUTS; output++) weight.sum[output] *= FS_SAMPLES;
        ordinary = fs_merge_weights(ordinary, weight);
        continue;
      }
    }
    totals = fs_merge_totals(totals, fs_estimate_target(model, &scales, place, copies));
  }
  const double largest_part = totals.largest_part;
  fs_expect(&totals, &sampled, ordinary.sum, none);
  fs_expect(&totals, &typical, none, ordinary.largest);
  totals.largest_part = largest_part; /* a sample in a corner is no sign that the rest are */
  return totals;
}

#endif
