/* The steps that set a dominant term of the near field aside (dominant.h). A back end screens every leaf, and
 * separates those that the screening names. Each is the work of a team.
 *
 * Plain inputs have close pairs too, and are left alone as far as they can be. While a fair part of a leaf's
 * targets is ordinary, those hold the whole leaf to their accuracy, and a dominant term matters only by its
 * own rounding. */
#ifndef FS_DOMINANT_NEAR_H
#define FS_DOMINANT_NEAR_H

#include "base/team.h"
#include "control/model.h"
#include "sum/pairs.h"

enum { FS_SCREENING_TEAM = FS_TEAM_OF(4), FS_SEPARATING_TEAM = FS_TEAM_OF(32) };

/* Targets whose near field is to be summed again: bit i is the place `first` + i. */
typedef struct {
  int32_t leaf, first;
  uint32_t chosen;
} fs_again;

typedef struct fs_separating {
  fs_pairs pairs;
  const fs_field *far_pairs; /* as in fs_far_pairs; null if there are none */
  const fs_summary *summary;
  const fs_leaders *leaders;
  const fs_surroundings *surroundings; /* null where a background cancels their field */
  double tolerance;
  double stray; /* as in fs_engine */
  /* The squared relative error that positions in float cost a target's nearest pair: for each target, or else
   * at most, because P2P takes a closer pair in double. */
  const float *position_variance;
  double most_position_variance;
  bool ignores_potential, ignores_gradient;
  int32_t *set_aside;
  int32_t *agains; /* a count, and a list for a back end that does so itself; or null */
  fs_again *again;
} fs_separating;

typedef struct {
  fs_squares inverse; /* 1 / s^2, where s is the scale without the largest term */
  double exact_from;  /* the squared gradient that only a pair that P2P took in double can make */
} fs_rest;

/* A plane meets at most seven cells of a group, and mostly four. */
FS_SHARED bool fs_fills_space(const fs_tree *tree, int32_t group) {
  int occupied = 0;
  FS_UNROLL for (int octant = 0; octant < 8; octant++) occupied += tree->cell[8 * group + octant].sources > 0;
  return occupied >= 7;
}

/* As if the sources were spread evenly, in space or else on a surface. The two strongest do not count: one
 * may be the target itself. */
FS_SHARED fs_rest fs_guess_rest(const fs_separating *job, int32_t leaf) {
  const fs_summary summary = job->summary[leaf];
  const fs_leaders leaders = job->leaders[leaf];
  const fs_top_two charges = leaders.of[FS_OF_CHARGES];
  const double unit = fs_rough_inverse(fs_cell_side(&job->pairs.arrays.tree, leaf));
  const float others = (float)FS_MAX(fs_acting(&job->pairs.arrays.tree, leaf).sources - 2, 0);
  const double strongest = (1 + FS_ROUNDING_OF_SUMS) * charges.first + charges.second;
  const double inverse_spacing =
      FS_CLOSENESS * (fs_fills_space(&job->pairs.arrays.tree, leaf >> 3) ? cbrtf(others) : sqrtf(others)) *
      unit;
  const double charge = FS_MAX(summary.summed - strongest, 0) * fs_rough_inverse(FS_MAX(others, 1)),
               typical = charge + FS_TRUST * leaders.usual_dipole * inverse_spacing;
  const double potential = FS_MAX(FS_POTENTIAL_BY_CHANCE * typical * sqrtf(others),
                                  FS_POTENTIAL_BY_SIGN * (fabsf(summary.charge) - strongest)) *
                           unit;
  const double gradient = typical * inverse_spacing * inverse_spacing;
  fs_squares scale = {{fs_square(potential), fs_square(gradient), 6 * fs_square(gradient * inverse_spacing)}};
  if (job->surroundings) {
    const fs_result_double far = job->surroundings[leaf >> 3].field;
    scale.of[FS_POTENTIAL] = FS_MAX(scale.of[FS_POTENTIAL], fs_square(FS_TRUST * far.potential));
    scale.of[FS_GRADIENT] =
        FS_MAX(scale.of[FS_GRADIENT], fs_square(FS_TRUST) * fs_dot(far.gradient, far.gradient));
  }
  fs_rest rest = {{{0, 0, 0}}, INFINITY};
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) rest.inverse.of[k] =
      fs_rough_inverse(FS_MAX(scale.of[k], FS_LEAST_SQUARED_SCALE));
  if (job->ignores_potential) rest.inverse.of[FS_POTENTIAL] = 0;
  if (job->ignores_gradient) rest.inverse.of[FS_GRADIENT] = 0;
  return rest;
}

/* For a term of this squared ratio to the rest, to which its positions add a relative `variance`. */
FS_SHARED double fs_rounding_of_term(const fs_separating *job, double ratio, double variance) {
  const double stored = job->pairs.arrays.single_results ? fs_square(FS_FLOAT_ROUNDING / 2) : 0;
  return (stored + variance) * ratio * fs_rough_inverse(fs_square(FS_DOMINANCE * job->tolerance));
}

FS_SHARED double fs_largest_ratio(const fs_squares *squares, const fs_rest *rest) {
  const double *inverse = rest->inverse.of;
  const double first = FS_MAX(squares->of[0] * inverse[0], squares->of[1] * inverse[1]);
  return FS_MAX(first, squares->of[2] * inverse[2]);
}

FS_SHARED bool fs_is_suspect(double ratio) { return ratio >= fs_square(FS_TRUST * FS_DOMINANCE); }

FS_SHARED double fs_position_variance(const fs_separating *job, int32_t target) {
  return job->position_variance ? job->position_variance[target] : job->most_position_variance;
}

/* How a target's near field stands to the rest. */
typedef struct {
  double ratio;    /* squared, in the output where it is largest */
  double rounding; /* squared, in units of what the contract allows, if one term makes that field */
} fs_standing;

FS_SHARED fs_standing fs_standing_at(const fs_separating *job, const fs_rest *rest, int32_t target) {
  const fs_squares near = fs_squares_at(&job->pairs.arrays, target);
  const double ratio = fs_largest_ratio(&near, rest), variance = fs_position_variance(job, target);
  const double rounding =
      fs_rounding_of_term(job, ratio, near.of[FS_GRADIENT] > rest->exact_from ? 0 : variance);
  const fs_standing standing = {ratio, fs_is_suspect(ratio) ? rounding : 0};
  return standing;
}

typedef struct {
  bool most_are_suspect;
  double rounding_limit; /* above which a target must be separated; infinite if none need be */
} fs_screening;

FS_SHARED fs_screening fs_screen_targets(const fs_separating *job, int team, fs_cell cell,
                                         const fs_rest *rest) {
  enum { TAKEN, SUSPECTS, STANDING_OUT, ROUNDING_OF_OTHERS, SUMS };
  int32_t taken = 0, suspects = 0, standing_out = 0;
  double of_others = 0;
  FS_LOAD_AHEAD for (int32_t place = cell.first_target + fs_team_member(team);
                     place < cell.first_target + cell.targets; place += team) {
    const fs_standing standing = fs_standing_at(job, rest, place);
    if (!fs_is_taken(&job->pairs.arrays, place)) continue;
    taken++, suspects += fs_is_suspect(standing.ratio), standing_out += standing.rounding > FS_ORDINARY;
    of_others += standing.rounding > FS_ORDINARY ? 0 : standing.rounding;
  }
  double sum[SUMS] = {(double)taken, (double)suspects, (double)standing_out, of_others};
  fs_team_add(team, sum, SUMS);
  fs_screening found = {sum[SUSPECTS] > FS_DOMINANT_SHARE * sum[TAKEN],
                        sum[STANDING_OUT] > 0 ? FS_ORDINARY : INFINITY};
  if (sum[ROUNDING_OF_OTHERS] > (1 - FS_AIM) * sum[TAKEN]) found.rounding_limit = 1 - FS_AIM;
  return found;
}

enum { FS_MOST_ARE_SUSPECT = 1, FS_MAY_ROUND_BADLY = 2 };

/* Clears the leaf's part of `set_aside`, and returns the reasons to separate it. */
FS_SHARED int fs_screen_leaf(const fs_separating *job, int32_t leaf) {
  const fs_tree *tree = &job->pairs.arrays.tree;
  const fs_cell all = tree->cell[leaf];
  if (!all.targets) return 0;
  const fs_rest rest = fs_guess_rest(job, leaf);
  const fs_screening found = fs_screen_targets(job, FS_SCREENING_TEAM, fs_acting(tree, leaf), &rest);
  for (int32_t i = fs_team_member(FS_SCREENING_TEAM); i < all.targets; i += FS_SCREENING_TEAM)
    job->set_aside[all.first_target + i] = FS_NO_SOURCE;
  return (found.most_are_suspect ? FS_MOST_ARE_SUSPECT : 0) |
         (found.rounding_limit < INFINITY ? FS_MAY_ROUND_BADLY : 0);
}

/* The sources may be closer than the guess assumes, which the least near fields show. But those may all have
 * large terms, as at targets beside a surface. In float so only a little is learnt, and least for steep
 * terms. */
FS_SHARED void fs_learn_rest(const fs_separating *job, fs_cell cell, fs_rest *rest) {
  double sum[FS_DERIVATIVES + 1] = {0, 0, 0, 0};
  for (int32_t place = cell.first_target + fs_team_member(FS_SEPARATING_TEAM);
       place < cell.first_target + cell.targets; place += FS_SEPARATING_TEAM) {
    if (!fs_is_taken(&job->pairs.arrays, place)) continue;
    const fs_squares near = fs_squares_at(&job->pairs.arrays, place);
    FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) sum[k] +=
        fs_rough_inverse(1 + fs_square(FS_TRUST) * near.of[k] * rest->inverse.of[k]);
    sum[FS_DERIVATIVES]++;
  }
  fs_team_add(FS_SEPARATING_TEAM, sum, FS_DERIVATIVES + 1);
  const fs_arrays *arrays = &job->pairs.arrays;
  const double least =
      !arrays->single_results ? 0 : fs_power(1 / FS_CAUTION, arrays->dipole[0] || arrays->hessians ? 1 : 2);
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) rest->inverse.of[k] *=
      FS_MAX(least, sum[k] / sum[FS_DERIVATIVES]);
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
  FS_LOAD_AHEAD for (int64_t entry = near->offset[leaf] + fs_team_member(FS_SEPARATING_TEAM);
                     entry < near->offset[leaf + 1]; entry += FS_SEPARATING_TEAM) {
    const fs_top_two *top = job->leaders[near->source[entry]].of;
    FS_UNROLL for (int kind = 0; kind < FS_SOURCE_KINDS; kind++) around.strongest[kind] =
        FS_MAX(around.strongest[kind], top[kind].first);
  }
  FS_UNROLL for (int kind = 0; kind < FS_SOURCE_KINDS; kind++) around.strongest[kind] =
      fs_team_most(FS_SEPARATING_TEAM, around.strongest[kind]);
  return around;
}

FS_SHARED double fs_root_of(double x, int degree) {
  return degree == 1 ? x : degree == 3 ? cbrt(x) : sqrt(degree == 2 ? x : sqrt(x));
}

/* The distance beyond which no source dominates a near field of this `size`. */
FS_SHARED double fs_reach_of_terms(const fs_separating *job, const fs_neighbourhood *around, int output,
                                   double size) {
  const bool dipoles = job->pairs.arrays.dipole[0];
  const double steepness = output == FS_HESSIAN ? 3 : 1; /* above sqrt(6) */
  const double unit = steepness * (dipoles ? 2 : 1) / (FS_DOMINANT_SHARE * size);
  double reach = 0;
  for (int kind = FS_OF_CHARGES; kind <= (dipoles ? FS_OF_DIPOLES : FS_OF_CHARGES); kind++) {
    const double power = (kind == FS_OF_DIPOLES ? output + 1 : 1) * unit * around->strongest[kind];
    if (power > 0) reach = fmax(reach, fs_root_of(power, output + 1 + kind));
  }
  return reach;
}

FS_SHARED bool fs_may_be_within(const fs_separating *job, int32_t target, int32_t cell, double reach) {
  const fs_tree *tree = &job->pairs.arrays.tree;
  return fs_squared_gap_to(tree, target, cell) <=
         fs_square(reach + sqrt(3.0) * job->stray * fs_cell_side(tree, cell));
}

/* One strong source in the neighbourhood must not have all the other cells searched. */
FS_SHARED bool fs_may_dominate(const fs_separating *job, int32_t target, int32_t cell, int output,
                               double size) {
  const fs_top_two *top = job->leaders[cell].of;
  const fs_neighbourhood own = {cell, {top[FS_OF_CHARGES].first, top[FS_OF_DIPOLES].first}};
  return fs_may_be_within(job, target, cell, fs_reach_of_terms(job, &own, output, size));
}

/* The source of the largest term that may dominate a near field of this `size`, or FS_NO_SOURCE. */
FS_SHARED int32_t fs_find_largest_term(const fs_separating *job, int team, const fs_neighbourhood *around,
                                       int32_t target, int output, double size) {
  const int32_t leaf = around->leaf;
  const double reach = fs_reach_of_terms(job, around, output, size);
  const fs_arrays *arrays = &job->pairs.arrays;
  const fs_tree *tree = &arrays->tree;
  const bool sifts = fs_sifts_terms(&job->pairs.kin);
  const int32_t particle = sifts ? fs_particle_of_target(&job->pairs.kin, tree, target) : -1;
  double largest = 0;
  int32_t best = FS_NO_SOURCE;
  const int member = fs_team_member(team);
  const int64_t end = tree->p2p.offset[leaf + 1];
  /* A leaf is the last in its own list. */
  const int64_t first = FS_MAX(tree->p2p.offset[leaf],
                               job->stray == 0 && reach < fs_depth_in_cell(tree, leaf, target) ? end - 1 : 0);
  enum { AHEAD = FS_TEAM_OF(4) }; /* entries that a member looks at together */
  for (int64_t entry = first; entry < end; entry += AHEAD * team) {
    const int64_t own = entry + AHEAD * member;
    uint32_t within = 0;
    FS_UNROLL for (int i = 0; i < AHEAD; i++) within |=
        (uint32_t)((own + i < end) &
                   fs_may_be_within(job, target, tree->p2p.source[FS_MIN(own + i, end - 1)], reach))
        << i;
    for (uint32_t voters; (voters = fs_team_vote(team, within)) != 0;) {
      const bool has_turn = member == fs_lowest_bit(voters);
      const int32_t cell =
          fs_team_highest(team, has_turn ? tree->p2p.source[own + fs_lowest_bit(within)] : 0);
      within &= within - has_turn;
      if (job->leaders[cell].of[FS_OF_CHARGES].first < FS_TRUST * around->strongest[FS_OF_CHARGES] &&
          !fs_may_dominate(job, target, cell, output, size))
        continue;
      const fs_cell from = fs_acting(tree, cell);
      for (int32_t source = from.first_source + member; source < from.first_source + from.sources;
           source += team) {
        const fs_image image = fs_image_at(tree, target, source);
        if (fs_dot(image.apart, image.apart) > reach * reach ||
            (source == target && !tree->separate_targets) ||
            (sifts && !fs_bounds_scale(&job->pairs.kin, tree, particle, source)))
          continue;
        const fs_field term = fs_term_at(arrays, target, source);
        const fs_squares sizes = fs_squares_of(arrays, false, &term);
        if (fs_square_in(&sizes, output) > largest) largest = fs_square_in(&sizes, output), best = source;
      }
    }
  }
  const bool holds_it = largest == fs_team_most(team, largest);
  return fs_team_highest(team, holds_it ? best : FS_NO_SOURCE);
}

/* Replaces a target's result by the rest of its `near` field, as fs_sum_again gave that. */
FS_SHARED void fs_renew_rest(const fs_separating *job, int32_t target, fs_field near) {
  const fs_arrays *arrays = &job->pairs.arrays;
  if (job->far_pairs)
    near = fs_add_fields(
        near, fs_sum_far_pairs(&job->pairs.kin.partners, job->far_pairs, arrays->tree.source_index[target]));
  near = fs_add_fields(near, fs_scale_field(fs_term_at(arrays, target, job->set_aside[target]), -1));
  fs_set_result(arrays, target, &near);
}

/* The host's team is one thread, and so has one target at a time. */
FS_SHARED void fs_have_summed_again(const fs_separating *job, fs_again targets) {
#ifndef __CUDA_ARCH__
  if (!job->again) {
    fs_renew_rest(job, targets.first, fs_sum_again(&job->pairs, targets.leaf, targets.first, 0, 1));
    return;
  }
#endif
  job->again[fs_claim_entry(job->agains)] = targets;
}

/* The rounding of a target's near field, once its largest term is known, and so what is `left`. */
FS_SHARED double fs_rounding_with(const fs_separating *job, int32_t leaf, int32_t target, int32_t source,
                                  fs_rest rest, const fs_squares *whole, const fs_squares *left) {
  const fs_tree *tree = &job->pairs.arrays.tree;
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) rest.inverse.of[k] =
      FS_MIN(rest.inverse.of[k], 1 / (fs_square(FS_TRUST) * left->of[k]));
  const fs_image image = fs_image_at(tree, target, source);
  const double in_float =
      fs_single_p2p_variance(1, 0) * fs_square(fs_cell_side(tree, leaf)) / fs_dot(image.apart, image.apart);
  const bool was_in_double =
      in_float > 2 * fs_position_variance(job, target); /* P2P's distances are rounded */
  return fs_rounding_of_term(job, fs_largest_ratio(whole, &rest), was_in_double ? 0 : in_float);
}

typedef enum { FS_NOT_DOMINATED, FS_DOMINATED, FS_TO_SUM_AGAIN } fs_finding;

/* Sets the target's dominant term aside, if it rounds worse than `limit`. */
FS_SHARED fs_finding fs_separate_target(const fs_separating *job, int team, const fs_neighbourhood *around,
                                        const fs_rest *guess, int32_t target, double limit) {
  const fs_arrays *arrays = &job->pairs.arrays;
  const fs_field near = fs_field_at(arrays, target);
  const fs_squares whole = fs_squares_of(arrays, false, &near);
  int output = FS_POTENTIAL;
  FS_UNROLL for (int k = FS_GRADIENT; k < FS_DERIVATIVES; k++) output =
      whole.of[k] * guess->inverse.of[k] == fs_largest_ratio(&whole, guess) ? k : output;
  const double square = fs_square_in(&whole, output);
  const int32_t source = fs_find_largest_term(job, team, around, target, output, sqrt(square));
  if (source == FS_NO_SOURCE) return FS_NOT_DOMINATED;
  const fs_field rest = fs_add_fields(near, fs_scale_field(fs_term_at(arrays, target, source), -1));
  const fs_squares left = fs_squares_of(arrays, false, &rest);
  if (!(fs_square_in(&left, output) < fs_square(1 - FS_DOMINANT_SHARE) * square)) return FS_NOT_DOMINATED;
  const double rounding = fs_rounding_with(job, around->leaf, target, source, *guess, &whole, &left);
  if (rounding <= limit) return FS_DOMINATED;
  if (team > 1) fs_team_meet(team);
  if (fs_team_member(team) == 0) fs_set_result(arrays, target, &rest), job->set_aside[target] = source;
  return rounding > 1 - FS_AIM ? FS_TO_SUM_AGAIN : FS_DOMINATED;
}

FS_SHARED bool fs_is_to_separate(const fs_separating *job, const fs_rest *rest, int32_t place, double limit) {
  if (!fs_is_taken(&job->pairs.arrays, place) || job->set_aside[place] != FS_NO_SOURCE) return false;
  const fs_standing standing = fs_standing_at(job, rest, place);
  return fs_is_suspect(standing.ratio) && standing.rounding > limit;
}

/* Separates the suspects that round worse than `limit`. If that is negative, it takes them all for as long as
 * most prove to be dominated. */
FS_SHARED void fs_separate_targets(const fs_separating *job, const fs_neighbourhood *around, fs_cell cell,
                                   const fs_rest *rest, double limit) {
  enum { TEAM = FS_SEPARATING_TEAM, FEW = 11 }; /* for more targets than that, each member takes its own */
  enum { CLEAR = 4 };                           /* a majority that chance seldom gives */
  const int32_t end = cell.first_target + cell.targets, member = fs_team_member(TEAM);
  int32_t majority = 0;
  for (int32_t first = cell.first_target; first < end && (majority >= 0 || limit >= 0); first += TEAM) {
    uint32_t chosen =
        fs_team_vote(TEAM, first + member < end && fs_is_to_separate(job, rest, first + member, limit));
    fs_again again = {around->leaf, first, 0};
    while (chosen && (majority >= 0 || limit >= 0)) {
      const bool apart = fs_count_votes(chosen) > FEW && (majority >= CLEAR || limit >= 0);
      const uint32_t taken = apart ? chosen : chosen & -chosen;
      const bool has_turn = taken >> member & 1;
      const fs_finding found =
          !apart     ? fs_separate_target(job, TEAM, around, rest, first + fs_lowest_bit(taken), limit)
          : has_turn ? fs_separate_target(job, 1, around, rest, first + member, limit)
                     : FS_NOT_DOMINATED;
      fs_team_meet(TEAM);
      majority += 2 * fs_count_votes(fs_team_vote(TEAM, has_turn && found != FS_NOT_DOMINATED)) -
                  fs_count_votes(taken);
      again.chosen |= fs_team_vote(TEAM, has_turn && found == FS_TO_SUM_AGAIN), chosen -= taken;
    }
    if (again.chosen && member == 0) fs_have_summed_again(job, again);
  }
}

FS_SHARED void fs_separate_leaf(const fs_separating *job, int32_t leaf, int reasons) {
  const fs_tree *tree = &job->pairs.arrays.tree;
  const fs_cell cell = fs_acting(tree, leaf);
  const fs_neighbourhood around = fs_neighbourhood_of(job, leaf);
  fs_rest rest = fs_guess_rest(job, leaf);
  const double closeness =
      job->most_position_variance / (fs_single_p2p_variance(1, 0) * fs_square(fs_cell_side(tree, leaf)));
  if (!job->position_variance && !job->ignores_gradient) {
    const double strongest =
        around.strongest[FS_OF_CHARGES] + 2 * around.strongest[FS_OF_DIPOLES] * sqrt(closeness);
    rest.exact_from = fs_square(strongest / FS_DOMINANT_SHARE * closeness);
  }
  for (; reasons; reasons &= reasons - 1) {
    double limit = -1;
    if (!(reasons & FS_MOST_ARE_SUSPECT)) {
      fs_learn_rest(job, cell, &rest);
      limit = fs_screen_targets(job, FS_SEPARATING_TEAM, cell, &rest).rounding_limit;
    }
    if (limit < INFINITY) fs_separate_targets(job, &around, cell, &rest, limit);
  }
}

#endif
