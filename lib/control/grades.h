/* The model's steps that choose grades. */
#ifndef FS_GRADES_H
#define FS_GRADES_H

#include "control/scales.h"
#include "sum/request.h"

typedef struct {
  fs_weight weight;
  fs_error_totals m2p;
} fs_leaf_weight;

FS_SHARED fs_weight fs_merge_weights(fs_weight a, fs_weight b) {
  for (int output = 0; output < FS_OUTPUTS; output++) {
    a.sum[output] += b.sum[output];
    a.largest[output] = FS_MAX(a.largest[output], b.largest[output]);
  }
  return a;
}

/* Adds an error at targets of this summed weight, of which `watched` is the largest of a single one. */
FS_SHARED void fs_expect(fs_error_totals *totals, const fs_cell_error *error, const double weight[FS_OUTPUTS],
                         const double watched[FS_OUTPUTS]) {
  for (int output = 0; output < FS_OUTPUTS; output++) {
    totals->sum.truncation[output] += weight[output] * error->truncation[output];
    totals->sum.rounding[output] += weight[output] * error->rounding[output];
    const double variance = error->truncation[output] + error->rounding[output];
    totals->watched = FS_MAX(totals->watched, watched[output] * variance);
    totals->largest_part = FS_MAX(totals->largest_part, weight[output] * variance);
  }
}

/* The same when choosing, when the target of the largest weight may be left to be mended. */
FS_SHARED void fs_expect_but_outlier(const fs_model *model, fs_error_totals *totals,
                                     const fs_cell_error *error, fs_weight weight) {
  bool outlier = false;
  FS_UNROLL
  for (int output = 0; output < FS_OUTPUTS; output++) {
    if (!(weight.largest[output] * (error->truncation[output] + error->rounding[output]) >
          FS_MIN(model->outlying, model->dominating)))
      continue;
    outlier = true;
    weight.sum[output] = FS_MAX(weight.sum[output] - weight.largest[output], 0);
    weight.largest[output] = 0;
  }
  totals->outliers += outlier;
  fs_expect(totals, error, weight.sum, weight.largest);
}

FS_SHARED fs_weight fs_weight_of(fs_target target, double copies) {
  const fs_weight weight = {{copies * target.weight[0], copies * target.weight[1]},
                            {target.weight[0], target.weight[1]}};
  return weight;
}

/* How many rows of the output an acting target stands for. */
FS_SHARED double fs_multiplicity(const fs_model *model, bool plain, int32_t leaf, int32_t place) {
  const fs_tree *tree = &model->arrays.tree;
  if (!plain && model->arrays.rows.copies) return model->arrays.rows.copies[place];
  return fs_is_merged_pile(tree, leaf) ? tree->cell[leaf].targets : 1;
}

/* The charge from which a source is the heaviest, and stands out. */
FS_SHARED double fs_heavy_charge(const fs_model *model) {
  const fs_tree *tree = &model->arrays.tree;
  const fs_summary *all = &model->summary[0];
  if (tree->separate_targets) return INFINITY;
  return model->kin.original ? model->heavy
                             : FS_MAX((1 - FS_FLOAT_ROUNDING) * all->largest,
                                      FS_STANDS_OUT * all->summed * fs_rough_inverse(tree->sources));
}

FS_SHARED bool fs_holds_heaviest(const fs_model *model, int32_t leaf) {
  return model->summary[leaf].largest > 0 && model->summary[leaf].largest >= fs_heavy_charge(model);
}

/* A guess needs only a sample of the targets, unless a heavy source among them may be unlike the rest. */
FS_SHARED int32_t fs_weighing_stride(const fs_model *model, int32_t leaf, fs_cell cell) {
  const fs_summary *own = &model->summary[leaf];
  const bool alike = own->largest * (float)cell.sources <= (float)FS_DOMINANCE * own->summed &&
                     !fs_holds_heaviest(model, leaf);
  return model->judgement == FS_CHOOSE_BY_GUESS && model->sampling && alike
             ? (cell.targets + FS_SAMPLES - 1) / FS_SAMPLES
             : 1;
}

/* The rows that a run of targets from `place` stands for. Moves `place` to the first that has any, so that a
 * few particles among a cell's images do not go unweighed. */
FS_SHARED double fs_sample_run(const fs_model *model, bool plain, int32_t leaf, int32_t length,
                               int32_t *place) {
  if (plain || !model->arrays.rows.copies) return length * fs_multiplicity(model, plain, leaf, *place);
  int32_t rows = 0;
  for (int32_t first = *place, i = first + length - 1; i >= first; i--) {
    rows += model->arrays.rows.copies[i];
    if (model->arrays.rows.copies[i]) *place = i;
  }
  return rows;
}

FS_SHARED fs_leaf_weight fs_weigh_leaf(const fs_model *model, bool plain, int32_t leaf, int lane, int lanes) {
  const fs_cell cell = fs_acting(&model->arrays.tree, leaf);
  fs_leaf_weight total = {{{0, 0}, {0, 0}}, fs_no_totals()};
  if (lane >= cell.targets) return total;
  const fs_leaf_scales scales = fs_scales_of_leaf(model, plain, leaf);
  const int32_t stride = fs_weighing_stride(model, leaf, cell);
  const double heavy = fs_heavy_charge(model);
  for (int32_t i = lane * stride; i < cell.targets; i += lanes * stride) {
    int32_t place = cell.first_target + i;
    const double copies = fs_sample_run(model, plain, leaf, FS_MIN(stride, cell.targets - i), &place);
    if (copies == 0) continue;
    const fs_target target = fs_judge_target(model, &scales, place, true);
    fs_weight one = fs_weight_of(target, copies);
    /* The estimate holds the heaviest to its error where it really is, which may be a corner. */
    if (fabs(heavy < INFINITY ? model->arrays.charge[place] : 0) >= heavy)
      for (int output = 0; output < FS_OUTPUTS; output++) one.largest[output] *= FS_CAUTION;
    total.weight = fs_merge_weights(total.weight, one);
    if (scales.any_m2p) fs_expect_but_outlier(model, &total.m2p, &target.m2p, one);
  }
  return total;
}

/* A cell without targets is not weighed. */
FS_SHARED fs_weight fs_weight_of_cell(const fs_model *model, int32_t cell) {
  const fs_weight none = {{0, 0}, {0, 0}};
  return model->arrays.tree.cell[cell].targets ? model->weight[cell] : none;
}

FS_SHARED void fs_weigh_parent(const fs_model *model, int32_t group) {
  fs_weight total = {{0, 0}, {0, 0}};
  for (int32_t cell = 8 * group; cell < 8 * group + 8; cell++)
    total = fs_merge_weights(total, fs_weight_of_cell(model, cell));
  model->weight[model->arrays.tree.group[group].parent] = total;
}

/* From a variance in a cell of unit side to one in this cell. */
FS_SHARED double fs_variance_unit(const fs_model *model, int32_t cell, int output) {
  const double inverse_area = fs_rough_inverse(fs_square(fs_cell_side(&model->arrays.tree, cell)));
  return output == FS_POTENTIAL ? inverse_area
                                : inverse_area * inverse_area * (model->hessian ? inverse_area : 1);
}

/* The same for the errors of M2L, which the ladder takes to be independent. */
FS_SHARED double fs_m2l_unit(const fs_model *model, int32_t cell, int output) {
  const double in_phase = output == FS_POTENTIAL ? FS_IN_PHASE * model->interactions[cell].one_signed : 0;
  return (1 + in_phase) * model->interactions[cell].spot_caution * fs_variance_unit(model, cell, output);
}

FS_SHARED double fs_m2l_variance(const fs_model *model, const fs_interactions *interactions, int grade,
                                 int output) {
  double variance = 0;
  for (int ring = 0; ring < FS_RINGS; ring++)
    for (int band = 0; band < FS_BANDS; band++)
      variance += interactions->ring[ring].of[band] * model->ladder.error[grade][ring].of[band][output];
  return variance;
}

/* What some cells ask of their batch's grade. */
typedef struct {
  fs_interactions weighted[FS_OUTPUTS];
  double targets; /* for which error may be spent */
  int32_t coarsest;
} fs_demand;

FS_SHARED fs_demand fs_merge_demands(fs_demand a, fs_demand b) {
  for (int output = 0; output < FS_OUTPUTS; output++)
    for (int ring = 0; ring < FS_RINGS; ring++)
      for (int band = 0; band < FS_BANDS; band++)
        a.weighted[output].ring[ring].of[band] += b.weighted[output].ring[ring].of[band];
  a.targets += b.targets;
  a.coarsest = FS_MIN(a.coarsest, b.coarsest);
  return a;
}

/* The coarsest grade, up to `coarsest`, at which their variance is within the limit; else 0. */
FS_SHARED int32_t fs_coarsest_grade(const fs_model *model, const fs_interactions *interactions, int output,
                                    double limit, int32_t coarsest) {
  if (fs_m2l_variance(model, interactions, coarsest, output) <= limit) return coarsest;
  int32_t grade = 0;
  for (int step = FS_GRADES / 2; step; step /= 2)
    if (grade + step <= coarsest && fs_m2l_variance(model, interactions, grade + step, output) <= limit)
      grade += step;
  return grade;
}

/* `coarsest`: the answer need not be exact above it. */
FS_SHARED fs_demand fs_cell_demand(const fs_model *model, int32_t cell, int32_t coarsest) {
  const fs_tree *tree = &model->arrays.tree;
  const fs_interactions interactions = model->interactions[cell];
  const fs_weight weight = fs_weight_of_cell(model, cell);
  fs_demand demand = {{interactions, interactions}, 0, coarsest};
  for (int output = 0; output < FS_OUTPUTS; output++) {
    const double unit = fs_m2l_unit(model, cell, output);
    for (int ring = 0; ring < FS_RINGS; ring++)
      for (int band = 0; band < FS_BANDS; band++)
        demand.weighted[output].ring[ring].of[band] =
            interactions.ring[ring].of[band] * unit * weight.sum[output];
    /* No target may become an outlier by its spot in the cell, nor the cell take more than its share. */
    const double strictest =
        FS_MAX(weight.largest[output] * (FS_CAUTION / (FS_WATCHED_LIMIT * FS_WATCHED_LIMIT)),
               weight.sum[output] / (FS_LARGEST_SHARE / FS_AIM * model->arrays.rows.count));
    const double limit = model->allowed / FS_MAX(unit * strictest, 1e-300);
    demand.coarsest = fs_coarsest_grade(model, &interactions, output, limit, demand.coarsest);
  }
  /* Groups cost the same whatever they hold, so each may spend the same: a large cell gets a fine grade. */
  if (cell >= 8 && cell % 8 == 0)
    demand.targets = FS_MIN(tree->cell[tree->group[cell >> 3].parent].targets, model->group_share);
  return demand;
}

FS_SHARED uint8_t fs_choose_grade(const fs_model *model, int32_t batch, const fs_demand *demand) {
  int32_t grade = model->graded ? FS_MIN(demand->coarsest, model->grade[batch]) : demand->coarsest;
  for (int output = 0; output < FS_OUTPUTS; output++)
    grade =
        fs_coarsest_grade(model, &demand->weighted[output], output, model->allowed * demand->targets, grade);
  return (uint8_t)grade;
}

/* In a cell of unit side. The terms left out are taken to add up in phase, so `truncation` is no variance yet
 * but its root. Lanes' parts are to be added. */
FS_SHARED fs_cell_error fs_p2l_error(const fs_model *model, int32_t cell, int lane, int lanes) {
  const fs_tree *tree = &model->arrays.tree;
  fs_cell_error error = {{0, 0}, {0, 0}};
  if (!tree->cell[cell].targets || tree->p2l.offset[cell] == tree->p2l.offset[cell + 1]) return error;
  const int n = model->order + 1;
  const double centre[3] = {fs_cell_centre(tree, cell, 0), fs_cell_centre(tree, cell, 1),
                            fs_cell_centre(tree, cell, 2)};
  const double side = fs_cell_side(tree, cell), rounding = fs_far_rounding(model, side);
  double left_out = 0;
  for (int64_t entry = tree->p2l.offset[cell]; entry < tree->p2l.offset[cell + 1]; entry++) {
    const fs_cell from = fs_acting(tree, tree->p2l.source[entry]);
    for (int32_t j = from.first_source + lane; j < from.first_source + from.sources; j += lanes) {
      const double source[3] = {tree->source[0][j], tree->source[1][j], tree->source[2][j]};
      const double inverse = side * fs_inverse_sqrt(fs_distance_square(source, centre));
      const double charge =
          fabs(model->arrays.charge[j]) + fs_dipole_size(&model->arrays, j) * (n + 1) * inverse / side;
      left_out += charge * fs_power(inverse, n + 1);
      error.rounding[FS_POTENTIAL] += fs_square(rounding * charge * inverse);
      error.rounding[FS_GRADIENT] += fs_square(rounding * charge * inverse * inverse);
    }
  }
  for (int output = 0; output < FS_OUTPUTS; output++)
    error.truncation[output] = left_out * sqrt(fs_term_power(&model->cube, n, fs_derivative(model, output)));
  return error;
}

/* The dipoles in the groups around a cell, as the charges that make a like field there. */
typedef struct {
  double squares, net_squares, summed;
} fs_dipoles_around;

FS_SHARED fs_dipoles_around fs_count_dipoles(const fs_model *model, int32_t cell) {
  const fs_tree *tree = &model->arrays.tree;
  const double unit = fs_rough_inverse(fs_cell_side(tree, cell));
  fs_dipoles_around all = {0, 0, 0};
  for (int direction = 0; direction < FS_NEIGHBOURS; direction++) {
    const int32_t around = tree->neighbour[(int64_t)(cell >> 3) * FS_NEIGHBOURS + direction];
    if (around == FS_NO_CELL || (direction == FS_OWN_DIRECTION && !tree->separate_targets)) continue;
    const fs_top_two top = model->leaders[around].of[FS_OF_DIPOLES];
    const double others = fs_acting(tree, around).sources - 1;
    all.squares += fs_square(top.first * unit) + others * fs_square(top.second * unit);
    all.summed += (top.first + others * top.second) * unit;
    for (int k = 0; k < 3; k++) all.net_squares += fs_square(2 * model->summary[around].dipole[k]);
  }
  return all;
}

/* Rounding in float goes by the size of the terms, however they cancel. Charges of a few kinds also round the
 * same way everywhere, which leaves a neutral system charged. In a cell of unit side. */
FS_SHARED double fs_rounding_variance(const fs_model *model, int32_t cell, int output) {
  const fs_mean_terms mean = fs_mean_terms_in(output);
  const fs_tree *tree = &model->arrays.tree;
  const fs_interactions *interactions = &model->interactions[cell];
  const double side = fs_cell_side(tree, cell);
  const double background = side < model->cell_width ? model->density * fs_power(2 * side, 3) : 0;
  const double partial_sums = (output == FS_POTENTIAL ? FS_PARTIAL_SUMS : 1 / FS_PARTIAL_SUMS) *
                              (interactions->prevailing + (FS_NEIGHBOURS - 1) * fs_square(background));
  double monopoles = 0, higher = 0;
  for (int ring = 0; ring < FS_RINGS; ring++) {
    monopoles += mean.ring_square[ring] * interactions->ring[ring].of[FS_MONOPOLE];
    higher += interactions->ring[ring].of[FS_HIGHER];
  }
  const bool single = model->arrays.single_multipoles;
  double variance =
      fs_square(fs_far_rounding(model, side)) * (monopoles + mean.far_square * partial_sums +
                                                 (single ? mean.far_square * interactions->squares : higher));
  if (single) variance += fs_square(mean.field * interactions->residue);
  if (model->single_near && fs_is_leaf(tree, cell))
    variance += fs_square(FS_FLOAT_ROUNDING) *
                    (mean.near_square * (interactions->squares + partial_sums) +
                     fs_square(FS_ONE_SIGN_IN_A_LANE * mean.near_field * interactions->ordered)) +
                fs_square(mean.near_field * interactions->residue);
  if (model->single_near && model->arrays.dipole[0]) {
    const fs_dipoles_around dipoles = fs_count_dipoles(model, cell);
    /* Their residue is not counted, so the expansions are taken to round them all alike. */
    if (single) variance += fs_square(mean.field * FS_FLOAT_ROUNDING / 2 * dipoles.summed);
    const double over_directions = output == FS_POTENTIAL ? 1.0 / 3 : 2; /* a dipole's mean squared term */
    if (fs_is_leaf(tree, cell))
      variance += fs_square(FS_FLOAT_ROUNDING) * over_directions * mean.near_square *
                  (dipoles.squares + dipoles.net_squares);
  }
  if (model->single_near) variance += fs_square(64 * FLT_MIN); /* underflow */
  if (model->ladder.shared_scale_error > 0 && monopoles + higher > 0)
    variance += fs_square(model->ladder.shared_scale_error *
                          (fs_derivative(model, output) == FS_HESSIAN ? model->order : 1)) *
                model->level_strength[tree->group[cell >> 3].level];
  return variance;
}

/* Records a cell's error, by its batch's grade and the `error` of its P2L, and returns what that adds to the
 * totals. */
FS_SHARED fs_error_totals fs_settle_cell(const fs_model *model, int32_t cell, int grade,
                                         fs_cell_error error) {
  fs_error_totals totals = fs_no_totals();
  totals.lopsided = cell == 0 && model->leaders->any_lopsided;
  if (!model->arrays.tree.cell[cell].targets) return totals;
  for (int output = 0; output < FS_OUTPUTS; output++) {
    const double unit = fs_variance_unit(model, cell, output);
    error.truncation[output] =
        unit * fs_square(error.truncation[output]) +
        fs_m2l_unit(model, cell, output) * fs_m2l_variance(model, &model->interactions[cell], grade, output);
    error.rounding[output] = unit * (error.rounding[output] + fs_rounding_variance(model, cell, output));
  }
  model->error[cell] = error;
  fs_expect_but_outlier(model, &totals, &error, model->weight[cell]);
  return totals;
}

#endif
