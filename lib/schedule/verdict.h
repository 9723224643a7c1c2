/* The model's steps that choose grades, and that audit a finished sum. */
#ifndef FS_VERDICT_H
#define FS_VERDICT_H

#include "schedule/scales.h"

/* A grade is chosen so that no single target expects more than this many times the rms error allowed. */
#define FS_SINGLE_TARGET_MARGIN 20.0

typedef struct {
  fs_weight weight;
  fs_outlook m2p;
} fs_leaf_weight;

FS_SHARED fs_weight fs_merge_weights(fs_weight a, fs_weight b) {
  for (int output = 0; output < FS_OUTPUTS; output++) {
    a.sum[output] += b.sum[output];
    a.largest[output] = FS_MAX(a.largest[output], b.largest[output]);
  }
  return a;
}

/* Adds an error at targets of this summed weight, of which `watched` is the largest of a single one. */
FS_SHARED void fs_expect(fs_outlook *outlook, const fs_cell_error *error, const double weight[FS_OUTPUTS],
                         const double watched[FS_OUTPUTS]) {
  for (int output = 0; output < FS_OUTPUTS; output++) {
    outlook->sum.truncation[output] += weight[output] * error->truncation[output];
    outlook->sum.rounding[output] += weight[output] * error->rounding[output];
    outlook->watched =
        FS_MAX(outlook->watched, watched[output] * (error->truncation[output] + error->rounding[output]));
  }
}

/* How many targets each acting one stands for. */
FS_SHARED double fs_multiplicity(const fs_tree *tree, int32_t leaf) {
  return tree->child[leaf] == FS_PILE ? tree->cell[leaf].targets : 1;
}

FS_SHARED fs_leaf_weight fs_weigh_leaf(const fs_model *model, int32_t leaf, int lane, int lanes) {
  const fs_cell cell = fs_acting(&model->arrays.tree, leaf);
  const double copies = fs_multiplicity(&model->arrays.tree, leaf);
  fs_leaf_weight total = {{{0, 0}, {0, 0}}, fs_no_outlook()};
  for (int32_t place = cell.first_target + lane; place < cell.first_target + cell.targets; place += lanes) {
    const fs_target target = fs_judge_target(model, leaf, place);
    const fs_weight one = {{copies * target.weight[0], copies * target.weight[1]},
                           {target.weight[0], target.weight[1]}};
    total.weight = fs_merge_weights(total.weight, one);
    fs_expect(&total.m2p, &target.m2p, one.sum, one.largest);
  }
  return total;
}

FS_SHARED void fs_weigh_parent(const fs_model *model, int32_t group) {
  fs_weight total = {{0, 0}, {0, 0}};
  for (int32_t cell = 8 * group; cell < 8 * group + 8; cell++)
    total = fs_merge_weights(total, model->weight[cell]);
  model->weight[model->arrays.tree.group[group].parent] = total;
}

/* From a variance in a cell of unit side to one in this cell. */
FS_SHARED double fs_variance_unit(const fs_tree *tree, int32_t cell, int output) {
  const double inverse_area = 1 / fs_square(fs_cell_side(tree, cell));
  return output == FS_POTENTIAL ? inverse_area : inverse_area * inverse_area;
}

FS_SHARED double fs_m2l_variance(const fs_model *model, const fs_exposure *exposure, int grade, int output) {
  double variance = 0;
  for (int ring = FS_FACING; ring < FS_RINGS && !model->treecode; ring++)
    for (int band = 0; band < FS_BANDS; band++)
      variance += exposure->ring[ring].of[band] * model->ladder.error[grade][ring].of[band][output];
  return variance;
}

/* What some cells ask of their batch's grade. */
typedef struct {
  fs_exposure weighted[FS_OUTPUTS];
  double targets; /* for which error may be spent */
  int32_t coarsest;
} fs_demand;

FS_SHARED fs_demand fs_merge_demands(fs_demand a, fs_demand b) {
  for (int output = 0; output < FS_OUTPUTS; output++)
    for (int ring = FS_FACING; ring < FS_RINGS; ring++)
      for (int band = 0; band < FS_BANDS; band++)
        a.weighted[output].ring[ring].of[band] += b.weighted[output].ring[ring].of[band];
  a.targets += b.targets;
  a.coarsest = FS_MIN(a.coarsest, b.coarsest);
  return a;
}

/* The coarsest grade, up to `coarsest`, at which the exposure's variance is within the limit; else 0. */
FS_SHARED int32_t fs_coarsest_grade(const fs_model *model, const fs_exposure *exposure, int output,
                                    double limit, int32_t coarsest) {
  int32_t grade = 0;
  for (int step = FS_GRADES / 2; step; step /= 2)
    if (grade + step <= coarsest && fs_m2l_variance(model, exposure, grade + step, output) <= limit)
      grade += step;
  return grade;
}

FS_SHARED fs_demand fs_cell_demand(const fs_model *model, int32_t cell) {
  const fs_tree *tree = &model->arrays.tree;
  const fs_exposure exposure = model->exposure[cell];
  const fs_weight weight = model->weight[cell];
  fs_demand demand = {{exposure, exposure}, 0, FS_GRADES - 1};
  for (int output = 0; output < FS_OUTPUTS; output++) {
    const double unit = fs_variance_unit(tree, cell, output);
    for (int ring = 0; ring < FS_RINGS; ring++)
      for (int band = 0; band < FS_BANDS; band++)
        demand.weighted[output].ring[ring].of[band] =
            exposure.ring[ring].of[band] * unit * weight.sum[output];
    const double limit =
        fs_square(FS_SINGLE_TARGET_MARGIN) * model->allowed / unit / FS_MAX(weight.largest[output], 1e-300);
    demand.coarsest = fs_coarsest_grade(model, &exposure, output, limit, demand.coarsest);
  }
  /* Groups cost the same whatever they hold, so each may spend the same: a large cell gets a fine grade. */
  if (cell >= 8 && cell % 8 == 0)
    demand.targets = FS_MIN(tree->cell[tree->group[cell >> 3].parent].targets, model->group_share);
  return demand;
}

FS_SHARED uint8_t fs_choose_grade(const fs_model *model, const fs_demand *demand) {
  int32_t grade = demand->coarsest;
  for (int output = 0; output < FS_OUTPUTS; output++)
    grade =
        fs_coarsest_grade(model, &demand->weighted[output], output, model->allowed * demand->targets, grade);
  return (uint8_t)grade;
}

/* In a cell of unit side. The terms left out are taken to add up in phase. */
FS_SHARED fs_cell_error fs_p2l_error(const fs_model *model, int32_t cell) {
  const fs_tree *tree = &model->arrays.tree;
  const int n = model->order + 1;
  const double centre[3] = {fs_cell_centre(tree, cell, 0), fs_cell_centre(tree, cell, 1),
                            fs_cell_centre(tree, cell, 2)};
  const double side = fs_cell_side(tree, cell);
  fs_cell_error error = {{0, 0}, {0, 0}};
  double left_out = 0;
  for (int64_t entry = tree->p2l.offset[cell]; entry < tree->p2l.offset[cell + 1]; entry++) {
    const fs_cell from = fs_acting(tree, tree->p2l.source[entry]);
    for (int32_t j = from.first_source; j < from.first_source + from.sources; j++) {
      const double source[3] = {tree->source[0][j], tree->source[1][j], tree->source[2][j]};
      const double inverse = side / sqrt(fs_distance_square(source, centre)),
                   charge = fabs(model->arrays.charge[j]);
      left_out += charge * fs_power(inverse, n + 1);
      error.rounding[FS_POTENTIAL] += fs_square(model->rounding * charge * inverse);
      error.rounding[FS_GRADIENT] += fs_square(model->rounding * charge * inverse * inverse);
    }
  }
  for (int output = 0; output < FS_OUTPUTS; output++)
    error.truncation[output] = fs_square(left_out) * fs_term_power(&model->cube, n, output);
  return error;
}

/* Rounding goes by the size of the terms, however they cancel. In a cell of unit side. */
FS_SHARED double fs_rounding_variance(const fs_model *model, int32_t cell, int output) {
  const double inverse_square[FS_RINGS] = {0.6, 0.25, 0.18, 0.085}, smallest_float = 0x1p-120;
  double terms = 0;
  for (int ring = FS_FACING; ring < FS_RINGS; ring++) {
    const fs_strength *strength = &model->exposure[cell].ring[ring];
    const double falloff = output == FS_POTENTIAL ? inverse_square[ring] : fs_square(inverse_square[ring]);
    terms += falloff * (strength->of[FS_MONOPOLE] + 0.1 * strength->of[FS_HIGHER]);
  }
  double variance = fs_square(model->rounding) * terms;
  if (model->rounding > 0) variance += fs_square(smallest_float);
  if (model->ladder.shared_scale_error > 0 && terms > 0)
    variance += fs_square(model->ladder.shared_scale_error) *
                model->level_strength[model->arrays.tree.group[cell >> 3].level];
  return variance;
}

/* Records a cell's error at its batch's grade, and returns what that adds to the outlook. */
FS_SHARED fs_outlook fs_settle_cell(const fs_model *model, int32_t cell, int grade) {
  fs_outlook outlook = fs_no_outlook();
  if (!model->arrays.tree.cell[cell].targets) return outlook;
  fs_cell_error error = fs_p2l_error(model, cell);
  for (int output = 0; output < FS_OUTPUTS; output++) {
    const double unit = fs_variance_unit(&model->arrays.tree, cell, output);
    error.truncation[output] =
        unit * (error.truncation[output] + fs_m2l_variance(model, &model->exposure[cell], grade, output));
    error.rounding[output] = unit * (error.rounding[output] + fs_rounding_variance(model, cell, output));
  }
  model->error[cell] = error;
  fs_expect(&outlook, &error, model->weight[cell].sum, model->weight[cell].largest);
  return outlook;
}

enum { FS_AUDIT_RUN = 4 }; /* targets that a lane takes up the tree together */

/* A cell's truncation error is far from even: it rises as r^p towards the corners. This adds, for each
 * target, the truncation of the leaf and its ancestors where the target really is. */
FS_SHARED void fs_add_local_truncation(const fs_model *model, int32_t leaf,
                                       const fs_target target[FS_AUDIT_RUN],
                                       double truncation[FS_AUDIT_RUN][FS_OUTPUTS]) {
  const fs_tree *tree = &model->arrays.tree;
  const double even = 0.3; /* the share that comes from the multipole's end */
  for (int32_t cell = leaf; cell > 0; cell = tree->group[cell >> 3].parent) {
    const fs_cell_error *error = &model->error[cell];
    const int p = model->ladder.facing_order[model->grade[(cell >> 3) / model->batch]];
    const double centre[3] = {fs_cell_centre(tree, cell, 0), fs_cell_centre(tree, cell, 1),
                              fs_cell_centre(tree, cell, 2)};
    const double unit = 1 / fs_square(fs_cell_side(tree, cell));
    double square[FS_AUDIT_RUN], rise[FS_AUDIT_RUN];
    for (int i = 0; i < FS_AUDIT_RUN; i++) {
      square[i] = fs_distance_square(target[i].position, centre) * unit;
      rise[i] = (1 - even) / model->cube.moment[p];
    }
    for (int exponent = p; exponent; exponent >>= 1)
      for (int i = 0; i < FS_AUDIT_RUN; i++) {
        if (exponent & 1) rise[i] *= square[i];
        square[i] *= square[i];
      }
    for (int i = 0; i < FS_AUDIT_RUN; i++)
      for (int output = 0; output < FS_OUTPUTS; output++)
        truncation[i][output] += (even + rise[i]) * error->truncation[output];
  }
}

FS_SHARED fs_outlook fs_audit_leaf(const fs_model *model, int32_t leaf, int lane, int lanes) {
  const fs_tree *tree = &model->arrays.tree;
  const fs_cell cell = fs_acting(tree, leaf);
  const int32_t end = cell.first_target + cell.targets;
  fs_outlook outlook = fs_no_outlook();
  if (lane >= cell.targets) return outlook;

  fs_cell_error mean = {{0, 0}, {0, 0}};
  for (int32_t above = leaf; above > 0; above = tree->group[above >> 3].parent)
    for (int output = 0; output < FS_OUTPUTS; output++) {
      mean.truncation[output] += model->error[above].truncation[output];
      mean.rounding[output] += model->error[above].rounding[output];
    }
  const fs_census *all = &model->census[0];
  const double heavy =
      tree->separate_targets ? INFINITY : FS_MAX(0.999 * all->largest, 3.0 * all->summed / tree->sources);
  const double copies = fs_multiplicity(tree, leaf), unwatched[FS_OUTPUTS] = {0, 0};

  for (int32_t first = cell.first_target + lane; first < end; first += FS_AUDIT_RUN * lanes) {
    fs_target target[FS_AUDIT_RUN];
    double truncation[FS_AUDIT_RUN][FS_OUTPUTS] = {{0}};
    for (int i = 0; i < FS_AUDIT_RUN; i++)
      target[i] = first + i * lanes < end ? fs_judge_target(model, leaf, first + i * lanes) : target[0];
    fs_add_local_truncation(model, leaf, target, truncation);
    for (int i = 0; i < FS_AUDIT_RUN; i++) {
      if (first + i * lanes >= end) continue;
      fs_cell_error here = target[i].m2p, typical = target[i].m2p;
      for (int output = 0; output < FS_OUTPUTS; output++) {
        here.truncation[output] += truncation[i][output];
        typical.truncation[output] += mean.truncation[output];
        here.rounding[output] = typical.rounding[output] += mean.rounding[output];
      }
      /* Some particle is always in a corner. Only the heaviest is held to its error there. */
      const bool heaviest = !tree->separate_targets && fabs(model->arrays.charge[first + i * lanes]) >= heavy;
      const double weight[FS_OUTPUTS] = {copies * target[i].weight[0], copies * target[i].weight[1]};
      fs_expect(&outlook, &here, weight, heaviest ? target[i].weight : unwatched);
      fs_expect(&outlook, &typical, unwatched, target[i].weight);
    }
  }
  return outlook;
}

#endif
