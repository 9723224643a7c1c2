/* The steps that set a dominant term of the near field aside (dominant.h). A back end screens every leaf, and
 * separates those that the screening names. Each is the work of a team.
 *
 * Plain inputs have close pairs too, and are left alone as far as they can be. While a fair part of a leaf's
 * targets is ordinary, those hold the whole leaf to their accuracy, and a dominant term matters only by its
 * own rounding. */
#ifndef FS_DOMINANT_NEAR_H
#define FS_DOMINANT_NEAR_H

#include "base/team.h"
#include "exclusions/exclude.h"
#include "mpi/transfer.h"

enum { FS_SCREENING_TEAM = FS_TEAM_OF(4), FS_SEPARATING_TEAM = FS_TEAM_OF(32) };

/* A near field is suspect at this many times the guess at the rest, which may be twice too high. */
#define FS_SUSPECT_RATIO (FS_DOMINANCE / 2)
/* Squared rounding errors, in units of what the contract allows: the mean of a leaf, and the most at a
 * target. */
#define FS_MEAN_ROUNDING 0.5
#define FS_SINGLE_ROUNDING 16.0

typedef struct fs_separating {
  fs_excluding pairs;
  const fs_field *far_pairs; /* as in fs_far_pairs; null if there are none */
  const fs_census *census;
  const fs_leaders *leaders;
  const fs_surroundings *surroundings; /* null where a background cancels their field */
  double tolerance;
  double pair_error; /* the largest relative error that P2P leaves in a term; 0 in double */
  bool ignores_potential;
  int32_t *set_aside;
} fs_separating;

typedef struct {
  fs_squares inverse; /* 1 / s^2, where s is the scale without the largest term */
  double closeness;   /* times a gradient: (side / distance)^2 of a typical source that would make it */
} fs_rest;

/* As if the sources were spread evenly. The two strongest do not count: one may be the target itself. */
FS_SHARED fs_rest fs_guess_rest(const fs_separating *job, int32_t leaf) {
  const double tiny = 1e-290, trust = 0.3; /* in the estimate of the far field */
  const fs_census census = job->census[leaf];
  const fs_leaders leaders = job->leaders[leaf];
  const fs_top_two charges = leaders.of[FS_OF_CHARGES];
  const double side = fs_cell_side(&job->pairs.arrays.tree, leaf), unit = 1 / side;
  const float others = (float)FS_MAX(fs_acting(&job->pairs.arrays.tree, leaf).sources - 2, 0);
  const double rounded = 1e-6 * charges.first, strongest = (double)charges.first + charges.second + rounded;
  const double inverse_spacing = 1.3 * cbrtf(others) * unit;
  const double charge = FS_MAX(census.summed - strongest, 0) / FS_MAX(others, 1),
               typical = charge + 0.5 * leaders.of[FS_OF_DIPOLES].second * inverse_spacing;
  /* The near field holds 27 such leaves, whose potentials add up by chance or by their common sign. */
  const double potential = FS_MAX(3 * typical * sqrtf(others), 8 * (fabsf(census.charge) - strongest)) * unit;
  const double gradient = typical * inverse_spacing * inverse_spacing;
  fs_squares scale = {{fs_square(potential), fs_square(gradient), 6 * fs_square(gradient * inverse_spacing)}};
  if (job->surroundings) {
    const fs_result_double far = job->surroundings[leaf >> 3].field;
    scale.of[FS_POTENTIAL] = FS_MAX(scale.of[FS_POTENTIAL], fs_square(trust * far.potential));
    scale.of[FS_GRADIENT] = FS_MAX(scale.of[FS_GRADIENT], trust * trust * fs_dot(far.gradient, far.gradient));
  }
  fs_rest rest = {{{0, 0, 0}}, side * side / FS_MAX(charge, 1e-100)};
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) rest.inverse.of[k] = 1 / FS_MAX(scale.of[k], tiny);
  if (job->ignores_potential) rest.inverse.of[FS_POTENTIAL] = 0;
  return rest;
}

/* How a target's near field stands to the rest. */
typedef struct {
  double ratio;    /* squared, in the output where it is largest */
  double rounding; /* squared, in units of what the contract allows, if one term makes that field */
  int output;
} fs_standing;

FS_SHARED fs_standing fs_standing_of(const fs_separating *job, const fs_rest *rest, const fs_squares *near) {
  fs_standing standing = {0, 0, FS_POTENTIAL};
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) {
    const double ratio = near->of[k] * rest->inverse.of[k];
    standing.output = ratio > standing.ratio ? k : standing.output;
    standing.ratio = FS_MAX(standing.ratio, ratio);
  }
  if (standing.ratio < fs_square(FS_SUSPECT_RATIO) || job->pair_error == 0) return standing;
  const double by_position = fs_single_p2p_variance(1, 0) * rest->closeness * sqrt(near->of[FS_GRADIENT]);
  const double variance = fs_square(FS_FLOAT_ROUNDING / 2) + FS_MIN(by_position, fs_square(job->pair_error));
  standing.rounding = variance * standing.ratio / fs_square(FS_DOMINANCE * job->tolerance);
  return standing;
}

FS_SHARED bool fs_is_suspect(fs_standing standing) { return standing.ratio >= fs_square(FS_SUSPECT_RATIO); }

/* Counts over a leaf's targets. The rounding is summed over those that do not stand out by it. */
enum { FS_TAKEN, FS_SUSPECTS, FS_STANDING_OUT, FS_ROUNDING, FS_SCREENING_COUNTS };

typedef struct {
  double of[FS_SCREENING_COUNTS];
} fs_screening;

FS_SHARED fs_screening fs_screen_targets(const fs_separating *job, int team, fs_cell cell,
                                         const fs_rest *rest) {
  fs_screening found = {{0, 0, 0, 0}};
  for (int32_t place = cell.first_target + fs_team_member(team); place < cell.first_target + cell.targets;
       place += team) {
    if (!fs_is_taken(&job->pairs.arrays, place)) continue;
    const fs_squares near = fs_squares_at(&job->pairs.arrays, place);
    const fs_standing standing = fs_standing_of(job, rest, &near);
    found.of[FS_TAKEN]++;
    if (!fs_is_suspect(standing)) continue;
    found.of[FS_SUSPECTS]++;
    if (standing.rounding > FS_SINGLE_ROUNDING)
      found.of[FS_STANDING_OUT]++;
    else
      found.of[FS_ROUNDING] += standing.rounding;
  }
  fs_team_add(team, found.of, FS_SCREENING_COUNTS);
  return found;
}

FS_SHARED bool fs_most_are_suspect(const fs_screening *found) {
  return found->of[FS_SUSPECTS] > 0.75 * found->of[FS_TAKEN];
}

/* The rounding above which a target must be separated; infinite if none need be. */
FS_SHARED double fs_rounding_limit(const fs_screening *found) {
  if (found->of[FS_ROUNDING] > FS_MEAN_ROUNDING * found->of[FS_TAKEN]) return FS_MEAN_ROUNDING;
  return found->of[FS_STANDING_OUT] > 0 ? FS_SINGLE_ROUNDING : INFINITY;
}

/* Clears the leaf's part of `set_aside`, and returns whether it is to be separated. */
FS_SHARED bool fs_screen_leaf(const fs_separating *job, int32_t leaf) {
  const fs_tree *tree = &job->pairs.arrays.tree;
  const fs_cell all = tree->cell[leaf];
  if (!all.targets) return false;
  for (int32_t i = fs_team_member(FS_SCREENING_TEAM); i < all.targets; i += FS_SCREENING_TEAM)
    job->set_aside[all.first_target + i] = FS_NO_SOURCE;
  const fs_rest rest = fs_guess_rest(job, leaf);
  const fs_screening found = fs_screen_targets(job, FS_SCREENING_TEAM, fs_acting(tree, leaf), &rest);
  return fs_most_are_suspect(&found) || fs_rounding_limit(&found) < INFINITY;
}

/* On a surface or a line the sources are closer than the guess assumes, which the least near fields show. */
FS_SHARED void fs_learn_rest(const fs_separating *job, fs_cell cell, fs_rest *rest) {
  const double trust = 0.5;
  double sum[FS_DERIVATIVES + 1] = {0, 0, 0, 0};
  for (int32_t place = cell.first_target + fs_team_member(FS_SEPARATING_TEAM);
       place < cell.first_target + cell.targets; place += FS_SEPARATING_TEAM) {
    if (!fs_is_taken(&job->pairs.arrays, place)) continue;
    const fs_squares near = fs_squares_at(&job->pairs.arrays, place);
    FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) sum[k] +=
        1 / (1 + trust * trust * near.of[k] * rest->inverse.of[k]);
    sum[FS_DERIVATIVES]++;
  }
  fs_team_add(FS_SEPARATING_TEAM, sum, FS_DERIVATIVES + 1);
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) rest->inverse.of[k] *= sum[k] / sum[FS_DERIVATIVES];
}

FS_SHARED double fs_square_in(const fs_squares *squares, int output) {
  return output == FS_POTENTIAL  ? squares->of[FS_POTENTIAL]
         : output == FS_GRADIENT ? squares->of[FS_GRADIENT]
                                 : squares->of[FS_HESSIAN];
}

/* A leaf, with the strongest charge and dipole of its near field. */
typedef struct {
  int32_t leaf;
  double strongest[FS_SOURCE_KINDS];
} fs_neighbourhood;

FS_SHARED fs_neighbourhood fs_neighbourhood_of(const fs_separating *job, int32_t leaf) {
  const fs_list *near = &job->pairs.arrays.tree.p2p;
  fs_neighbourhood around = {leaf, {0, 0}};
  FS_UNROLL for (int kind = 0; kind < FS_SOURCE_KINDS; kind++) {
    float strongest = 0;
    for (int64_t entry = near->offset[leaf] + fs_team_member(FS_SEPARATING_TEAM);
         entry < near->offset[leaf + 1]; entry += FS_SEPARATING_TEAM)
      strongest = FS_MAX(strongest, job->leaders[near->source[entry]].of[kind].first);
    around.strongest[kind] = fs_team_most(FS_SEPARATING_TEAM, strongest);
  }
  return around;
}

/* The distance beyond which no source makes three quarters of `size`. */
FS_SHARED double fs_reach_of_terms(const fs_separating *job, const fs_neighbourhood *around, int output,
                                   double size) {
  const bool dipoles = job->pairs.arrays.dipole[0];
  const double steepness = output == FS_HESSIAN ? 3 : 1, unit = steepness * (dipoles ? 2 : 1) / (0.75 * size);
  const double power = unit * around->strongest[FS_OF_CHARGES];
  const double reach = output == FS_POTENTIAL ? power : output == FS_GRADIENT ? sqrt(power) : cbrt(power);
  if (!dipoles) return reach;
  return fmax(reach, pow((output + 1) * unit * around->strongest[FS_OF_DIPOLES], 1.0 / (output + 2)));
}

/* The source of the largest term within that distance, or FS_NO_SOURCE. */
FS_SHARED int32_t fs_find_largest_term(const fs_separating *job, int32_t leaf, int32_t target, int output,
                                       double reach) {
  const fs_arrays *arrays = &job->pairs.arrays;
  const fs_tree *tree = &arrays->tree;
  const bool sifts = fs_sifts_terms(&job->pairs.kin);
  const int32_t particle = sifts ? fs_particle_of_target(&job->pairs.kin, tree, target) : -1;
  double largest = 0;
  int32_t best = FS_NO_SOURCE;
  for (int64_t entry = tree->p2p.offset[leaf] + fs_team_member(FS_SEPARATING_TEAM);
       entry < tree->p2p.offset[leaf + 1]; entry += FS_SEPARATING_TEAM) {
    if (fs_squared_gap_to(tree, target, tree->p2p.source[entry]) > reach * reach) continue;
    const fs_cell from = fs_acting(tree, tree->p2p.source[entry]);
    for (int32_t source = from.first_source; source < from.first_source + from.sources; source++) {
      const fs_image image = fs_image_at(tree, target, source);
      if (fs_dot(image.apart, image.apart) > reach * reach || (source == target && !tree->separate_targets) ||
          (sifts && !fs_bounds_scale(&job->pairs.kin, tree, particle, source)))
        continue;
      const fs_field term = fs_term_at(arrays, target, source);
      const fs_squares sizes = fs_squares_of(arrays, false, &term);
      if (fs_square_in(&sizes, output) > largest) largest = fs_square_in(&sizes, output), best = source;
    }
  }
  const bool holds_it = largest == fs_team_most(FS_SEPARATING_TEAM, largest);
  return (int32_t)fs_team_most(FS_SEPARATING_TEAM, holds_it ? best : FS_NO_SOURCE);
}

/* In double. Only sums of charges have a near field in float, so it has no Hessian. */
FS_SHARED fs_field fs_sum_near_field_again(const fs_separating *job, int32_t leaf, int32_t target) {
  const fs_arrays *arrays = &job->pairs.arrays;
  const int member = fs_team_member(FS_SEPARATING_TEAM);
  fs_field sum = fs_sum_again(&job->pairs, leaf, target, member, FS_SEPARATING_TEAM);
  fs_team_add(FS_SEPARATING_TEAM, &sum.potential, 1);
  fs_team_add(FS_SEPARATING_TEAM, sum.gradient, 3);
  if (!job->far_pairs) return sum;
  return fs_add_fields(
      sum, fs_sum_far_pairs(&job->pairs.kin.partners, job->far_pairs, arrays->tree.source_index[target]));
}

/* Returns whether the target has a dominant term. */
FS_SHARED bool fs_separate_target(const fs_separating *job, const fs_neighbourhood *around, int32_t target,
                                  fs_standing standing) {
  const fs_arrays *arrays = &job->pairs.arrays;
  const fs_field near = fs_field_at(arrays, target);
  const fs_squares whole = fs_squares_of(arrays, false, &near);
  const double square = fs_square_in(&whole, standing.output);
  const int32_t source = fs_find_largest_term(job, around->leaf, target, standing.output,
                                              fs_reach_of_terms(job, around, standing.output, sqrt(square)));
  if (source == FS_NO_SOURCE) return false;
  const fs_field less = fs_scale_field(fs_term_at(arrays, target, source), -1);
  fs_field rest = fs_add_fields(near, less);
  const fs_squares left = fs_squares_of(arrays, false, &rest);
  if (!(fs_square_in(&left, standing.output) < square / 16)) return false;
  if (standing.rounding > FS_MEAN_ROUNDING)
    rest = fs_add_fields(fs_sum_near_field_again(job, around->leaf, target), less);
  if (fs_team_member(FS_SEPARATING_TEAM) == 0) {
    fs_set_result(arrays, target, &rest);
    job->set_aside[target] = source;
  }
  fs_team_meet(FS_SEPARATING_TEAM);
  return true;
}

/* Separates the suspects that round worse than `limit`. If that is negative, it takes them all for as long as
 * most prove to be dominated. */
FS_SHARED void fs_separate_targets(const fs_separating *job, const fs_neighbourhood *around, fs_cell cell,
                                   const fs_rest *rest, double limit) {
  int32_t majority = 0;
  for (int32_t place = cell.first_target; place < cell.first_target + cell.targets; place++) {
    if (!fs_is_taken(&job->pairs.arrays, place) || job->set_aside[place] != FS_NO_SOURCE) continue;
    const fs_squares near = fs_squares_at(&job->pairs.arrays, place);
    const fs_standing standing = fs_standing_of(job, rest, &near);
    if (!fs_is_suspect(standing) || standing.rounding <= limit) continue;
    majority += fs_separate_target(job, around, place, standing) ? 1 : -1;
    if (majority < 0 && limit < 0) return;
  }
}

FS_SHARED void fs_separate_leaf(const fs_separating *job, int32_t leaf) {
  const fs_cell cell = fs_acting(&job->pairs.arrays.tree, leaf);
  const fs_neighbourhood around = fs_neighbourhood_of(job, leaf);
  fs_rest rest = fs_guess_rest(job, leaf);
  fs_screening found = fs_screen_targets(job, FS_SEPARATING_TEAM, cell, &rest);
  for (bool all = fs_most_are_suspect(&found);; all = false) {
    if (!all) {
      if (job->pair_error == 0) return;
      fs_learn_rest(job, cell, &rest);
      found = fs_screen_targets(job, FS_SEPARATING_TEAM, cell, &rest);
      if (fs_rounding_limit(&found) == INFINITY) return;
    }
    fs_separate_targets(job, &around, cell, &rest, all ? -1 : fs_rounding_limit(&found));
    if (!all) return;
  }
}

#endif
