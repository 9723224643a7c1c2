/* The model's step that estimates what the errors of a finished sum do to the forces' moments. */
#ifndef FS_LEVERAGE_H
#define FS_LEVERAGE_H

#include "base/tally.h"
#include "control/estimate.h"

typedef struct {
  fs_model model;
  double centre[3];
  double pair_tolerance; /* of a near field in float */
} fs_leverage_job;

/* Four variances for each kind of error: of the forces' moments, by the arm's axis, and of their total. */
enum { FS_OF_TOTAL_FORCE = 3, FS_BY_MODEL = 0, FS_BY_CLOSE_PAIRS = 4 };

FS_SHARED double fs_gradient_variance(const fs_cell_error *error) {
  return error->truncation[FS_GRADIENT] + error->rounding[FS_GRADIENT];
}

FS_SHARED void fs_add_leverage(double variance, double strength, const double moment[3], double sums[4]) {
  for (int k = 0; k < 3; k++) sums[k] += variance * fs_square(moment[k]);
  sums[FS_OF_TOTAL_FORCE] += variance * fs_square(strength);
}

/* Positions in float err alike at both ends of a pair within one leaf, so only a pair across a face has a
 * moment. A target's gradient says how close that can be, and one too close for float was summed in double.
 */
FS_SHARED void fs_lever_close_pair(const fs_leverage_job *job, int32_t leaf, int32_t place, fs_tally *tally) {
  const fs_arrays *arrays = &job->model.arrays;
  const fs_tree *tree = &arrays->tree;
  const double side = fs_cell_side(tree, leaf), largest = job->model.summary[leaf].largest;
  const double charge = tree->separate_targets ? largest : arrays->charge[place];
  const fs_result_double result = fs_result_at(arrays->results, arrays->single_results, place);
  const double gradient = sqrt(fs_dot(result.gradient, result.gradient)),
               rounding = side * sqrtf(fs_single_p2p_variance(1, 0));
  double to_face = side, moment[3];
  for (int k = 0; k < 3; k++) {
    to_face = FS_MIN(to_face, side / 2 - fabs(tree->target[k][place] - fs_cell_centre(tree, leaf, k)));
    moment[k] = charge * (tree->target[k][place] - job->centre[k]);
  }
  const double term = FS_MIN(gradient, largest / fs_square(FS_MAX(to_face, rounding / job->pair_tolerance)));
  if (term > 0)
    fs_add_leverage(fs_square(rounding * term) * term / largest, charge, moment,
                    &tally->sum[FS_BY_CLOSE_PAIRS]);
}

/* An error in the gradient acts on the charges, and one in the Hessian on the dipoles. A leaf's sources
 * include its targets, and are taken to err independently. */
FS_SHARED void fs_lever_leaf(const fs_leverage_job *job, int32_t leaf, fs_tally *tally) {
  const fs_model *model = &job->model;
  const fs_cell cell = fs_acting(&model->arrays.tree, leaf);
  const fs_leaf_scales scales = fs_scales_of_leaf(model, false, leaf);
  const int32_t sample = cell.first_target + cell.targets / 2;
  const fs_target target = fs_judge_target(model, &scales, sample, false);
  fs_cell_error typical;
  (void)fs_error_at(model, leaf, sample, &typical);
  const double variance = fs_gradient_variance(&typical) + fs_gradient_variance(&target.m2p);
  for (int32_t j = cell.first_source; j < cell.first_source + cell.sources; j++) {
    const double strength = model->hessian ? fs_dipole_size(&model->arrays, j) : model->arrays.charge[j];
    double moment[3];
    for (int k = 0; k < 3; k++) moment[k] = strength * (model->arrays.tree.source[k][j] - job->centre[k]);
    fs_add_leverage(variance, strength, moment, &tally->sum[FS_BY_MODEL]);
  }
  for (int32_t i = 0; model->single_near && i < cell.targets; i++)
    fs_lever_close_pair(job, leaf, cell.first_target + i, tally);
}

/* The part of a cell's error that is even across it acts on its net charge. */
FS_SHARED void fs_lever_cell(const fs_leverage_job *job, int64_t item, fs_tally *tally) {
  const fs_model *model = &job->model;
  const fs_tree *tree = &model->arrays.tree;
  const int32_t cell = (int32_t)item;
  if (!tree->cell[cell].targets) return;
  if (fs_is_leaf(tree, cell)) fs_lever_leaf(job, cell, tally);
  if (model->hessian) return;
  const fs_summary *net = &model->summary[cell];
  double moment[3];
  for (int k = 0; k < 3; k++)
    moment[k] = net->charge * (fs_cell_centre(tree, cell, k) - job->centre[k]) +
                net->dipole[k] * fs_cell_side(tree, cell);
  fs_add_leverage(FS_EVEN_ERROR * fs_gradient_variance(&model->error[cell]), net->charge, moment,
                  &tally->sum[FS_BY_MODEL]);
}

#endif
