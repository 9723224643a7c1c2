/* The steps for heavy sources (dominant.h): those that would dominate targets through the expansions. */
#ifndef FS_DOMINANT_HEAVY_H
#define FS_DOMINANT_HEAVY_H

#include "base/team.h"
#include "control/sources.h"
#include "sum/pairs.h"

/* All doubles, so that ranks can gather these by a sum. */
typedef struct {
  double at[3], length, charge, dipole[3];
  double members; /* from its place on: more than one in a merged pile */
} fs_heavy_source;

/* The sources that are withdrawn from the tree, on all ranks. This one has those from `first_own` on. */
typedef struct {
  fs_heavy_source *source;
  const int32_t *own_place;
  int32_t count, first_own, own;
} fs_heavy_sources;

/* For each output, the heavy source whose term at a target is the largest, or FS_NO_SOURCE. */
typedef struct {
  int32_t of[FS_DERIVATIVES];
} fs_largest_heavy;

typedef struct {
  fs_arrays arrays;
  fs_heavy_sources heavy;
  fs_largest_heavy *largest; /* [target] */
  fs_lattice lattice;
} fs_heavy_job;

FS_SHARED void fs_put_strength(const fs_arrays *arrays, int32_t place, const fs_heavy_source *source) {
  ((double *)arrays->charge)[place] = source->charge;
  for (int k = 0; arrays->dipole[0] && k < 3; k++) ((double *)arrays->dipole[k])[place] = source->dipole[k];
}

FS_SHARED void fs_withdraw_source(const fs_heavy_job *job, int64_t own) {
  const fs_arrays *arrays = &job->arrays;
  const int32_t place = job->heavy.own_place[own];
  const fs_heavy_source none = {{0, 0, 0}, 0, 0, {0, 0, 0}, 1};
  fs_heavy_source source = none;
  source.charge = arrays->charge[place];
  for (int32_t i = 0; i < arrays->tree.piles; i++) {
    const fs_cell pile = arrays->tree.cell[arrays->tree.pile[i]];
    if (pile.first_source == place && pile.sources) source.members = pile.sources;
  }
  source.length = arrays->softening.source ? arrays->softening.source[place] : 0;
  for (int k = 0; k < 3; k++) {
    source.at[k] = arrays->tree.source[k][place];
    source.dipole[k] = arrays->dipole[0] ? arrays->dipole[k][place] : 0;
  }
  job->heavy.source[job->heavy.first_own + own] = source;
  fs_put_strength(arrays, place, &none);
}

FS_SHARED void fs_reinstate_source(const fs_heavy_job *job, int64_t own) {
  fs_put_strength(&job->arrays, job->heavy.own_place[own], &job->heavy.source[job->heavy.first_own + own]);
}

FS_SHARED fs_field fs_heavy_term(const fs_heavy_job *job, bool plain, int32_t target, int32_t number) {
  const fs_arrays *arrays = &job->arrays;
  if (number == FS_NO_SOURCE) return fs_no_field();
  const fs_heavy_source *source = &job->heavy.source[number];
  double apart[3];
  FS_UNROLL for (int k = 0; k < 3; k++) apart[k] = arrays->tree.target[k][target] - source->at[k];
  if (plain) return fs_charge_field(apart, source->charge);
  const int32_t own = number - job->heavy.first_own;
  if (own >= 0 && own < job->heavy.own && job->heavy.own_place[own] == target &&
      !arrays->tree.separate_targets)
    return fs_no_field();
  const double length =
      arrays->softening.target
          ? fs_joined_length(arrays->softening.kernel, arrays->softening.target[target], source->length)
          : 0;
  return fs_source_field(fs_radial_at(arrays->softening.kernel, fs_dot(apart, apart), length), apart,
                         source->charge, source->dipole);
}

/* `a`, with one output from `b`. */
FS_SHARED fs_field fs_with_output(fs_field a, const fs_field *b, int output) {
  if (output == FS_POTENTIAL) a.potential = b->potential;
  FS_UNROLL for (int k = 0; k < 3; k++) a.gradient[k] = (output == FS_GRADIENT ? b : &a)->gradient[k];
  if (output == FS_HESSIAN) a.hessian = b->hessian;
  return a;
}

/* Those of a target's own images cancel. With one of them held back, the
 * rest would seem to have a large scale. */
FS_SHARED bool fs_is_own_image(const fs_heavy_job *job, int32_t target, int32_t number) {
  if (!job->lattice.periodic) return false;
  double apart[3];
  FS_UNROLL for (int k = 0; k < 3; k++) apart[k] =
      job->arrays.tree.target[k][target] - job->heavy.source[number].at[k];
  const double square = fs_dot(apart, apart);
  return fs_square_when_moved(&job->lattice, apart, fs_nearest_image(&job->lattice, apart)) <
         DBL_EPSILON * square;
}

FS_SHARED void fs_add_lesser_terms(const fs_heavy_job *job, bool plain, int32_t target) {
  fs_field sum = fs_field_at(&job->arrays, target), held = fs_no_field();
  fs_squares most = {{0, 0, 0}};
  fs_largest_heavy largest = {{FS_NO_SOURCE, FS_NO_SOURCE, FS_NO_SOURCE}};
  for (int32_t number = 0; number < job->heavy.count; number++) {
    fs_field term = fs_heavy_term(job, plain, target, number);
    const fs_squares size = fs_squares_of(&job->arrays, plain, &term);
    const bool contends = !fs_reaches(&most, &size) && !fs_is_own_image(job, target, number);
    FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) {
      if (!(contends && size.of[k] > most.of[k])) continue;
      const fs_field displaced = held;
      held = fs_with_output(held, &term, k), term = fs_with_output(term, &displaced, k);
      most.of[k] = size.of[k], largest.of[k] = number;
    }
    sum = fs_add_fields(sum, term);
  }
  fs_set_result(&job->arrays, target, &sum);
  job->largest[target] = largest;
}

/* Adds all heavy sources' terms to a result, except the largest in each output. */
FS_SHARED void fs_add_heavy_terms(const fs_heavy_job *job, int64_t target) {
  if (!fs_is_taken(&job->arrays, (int32_t)target)) return;
  if (fs_has_only_charges(&job->arrays))
    fs_add_lesser_terms(job, true, (int32_t)target);
  else
    fs_add_lesser_terms(job, false, (int32_t)target);
}

FS_SHARED fs_field fs_largest_heavy_terms(const fs_heavy_job *job, int32_t target) {
  const fs_largest_heavy largest = job->largest[target];
  const bool plain = fs_has_only_charges(&job->arrays);
  fs_field held = fs_heavy_term(job, plain, target, largest.of[FS_POTENTIAL]);
  for (int k = FS_GRADIENT; k < (plain ? FS_OUTPUTS : FS_DERIVATIVES); k++) {
    const int32_t number = k == FS_GRADIENT ? largest.of[FS_GRADIENT] : largest.of[FS_HESSIAN];
    if (number == largest.of[FS_POTENTIAL]) continue;
    const fs_field term = fs_heavy_term(job, plain, target, number);
    held = fs_with_output(held, &term, k);
  }
  return held;
}

/* A source that dominates around a cell, by this factor. Its place is FS_NO_SOURCE if it must stay. */
typedef struct {
  double ratio;
  int32_t place;
} fs_candidate;

typedef struct {
  fs_model model;
  fs_heavy_sources heavy;
  bool listing;            /* whether sources may still be withdrawn */
  int32_t owned;           /* slots; -1 for a lone plan */
  int32_t *candidates;     /* their count */
  fs_candidate *candidate; /* in no fixed order */
  fs_scale_limits *around; /* [group]: `most` holds around its parent */
  fs_scale_limits *limits; /* [group]: for its own targets */
} fs_heavy_search;

/* The withdrawn sources' terms at the far end of a group, under Plummer's law, which is the weakest: their
 * sum, and in `largest` the largest. */
FS_SHARED double fs_bound_heavy_terms(const fs_heavy_search *job, int32_t group, int output,
                                      double *largest) {
  const fs_group *own = &job->model.arrays.tree.group[group];
  const int derivative = fs_derivative(&job->model, output);
  const fs_softening *softening = &job->model.arrays.softening;
  const double core = fs_core(softening->kernel) * softening->longest;
  double summed = 0;
  *largest = 0;
  for (const fs_heavy_source *source = job->heavy.source; source < job->heavy.source + job->heavy.count;
       source++) {
    const double distance = sqrt(fs_distance_square(own->centre, source->at)) + sqrt(3.0) * own->side,
                 inverse = 1 / hypot(distance, core), share = distance * inverse;
    const double strength =
        fmax(fabs(source->charge), sqrt(fs_dot(source->dipole, source->dipole)) * share * inverse);
    const double term =
        strength * fs_power(inverse, 1 + derivative) * (derivative == FS_GRADIENT ? share : 1);
    summed += term, *largest = fmax(*largest, term);
  }
  return summed;
}

/* Exclusions need their sources in the tree. */
FS_SHARED bool fs_may_withdraw(const fs_tree *tree, const fs_kinship *kin, int32_t owned, int32_t place) {
  if (place == FS_NO_SOURCE || (owned >= 0 && tree->source_index[place] >= owned)) return false;
  const int32_t particle = fs_particle_at(kin, tree, place);
  const int64_t *offset = kin->partners.offset;
  return !offset || offset[particle] == offset[particle + 1];
}

/* Candidates that a feature has found. */
typedef struct {
  fs_tree tree;
  fs_kinship kin;
  int32_t owned; /* as in fs_heavy_search */
  fs_candidate *candidate;
} fs_nominees;

/* The first sum counts those that may go. */
FS_SHARED void fs_vet_nominee(const fs_nominees *job, int64_t item, fs_tally *tally) {
  if (fs_may_withdraw(&job->tree, &job->kin, job->owned, job->candidate[item].place))
    tally->sum[0]++;
  else
    job->candidate[item].place = FS_NO_SOURCE;
}

FS_SHARED bool fs_has_targets_around(const fs_tree *tree, int32_t group) {
  bool any = false;
  for (int direction = 0; direction < FS_NEIGHBOURS; direction++) {
    const int32_t cell = tree->neighbour[(int64_t)group * FS_NEIGHBOURS + direction];
    any |= cell != FS_NO_CELL && tree->cell[cell].targets > 0;
  }
  return any;
}

/* About the least that the terms of two sources beyond a group's parent are there: the largest such, or
 * any that are more than `enough`. */
FS_SHARED fs_lead fs_terms_from_outside(const fs_model *model, int32_t group, int output, double enough) {
  const fs_tree *tree = &model->arrays.tree;
  fs_lead terms = {0, 0, FS_NO_SOURCE};
  for (; group > 0 && terms.second <= enough; group = tree->group[group].parent >> 3) {
    const double distance =
        3 * sqrt(3.0) * tree->group[group].side; /* from a corner to a neighbour's middle */
    for (int direction = 0; direction < FS_NEIGHBOURS; direction++) {
      const int32_t cell = tree->neighbour[(int64_t)group * FS_NEIGHBOURS + direction];
      if (cell == FS_NO_CELL || direction == FS_OWN_DIRECTION) continue;
      const fs_lead lead = fs_lead_at(&model->leaders[cell], distance);
      const double term = lead.first / fs_power(distance, 1 + fs_derivative(model, output));
      /* A source leads cells on several levels. */
      if (lead.place != terms.place) terms.second = fmax(terms.second, fmin(terms.first, term));
      if (term > terms.first) terms.first = term, terms.place = lead.place;
    }
  }
  return terms;
}

/* A tally's bounds on the candidates' ratios. The latter is of those that may be withdrawn. */
enum { FS_OF_ANY_LEADER, FS_OF_FREE_LEADER };

/* A group's cells act through expansions from about two of their sides on. There this weighs the strongest
 * source of their parent against its others, the far field, and the sources already withdrawn.
 *
 * Two heavy sources hide each other from that test, yet each dominates the target at the other's place. So
 * one that stands out from all but one other is withdrawn as well. It limits no scales, which serve many
 * targets. */
FS_SHARED void fs_weigh_leader(const fs_heavy_search *job, int64_t item, fs_tally *tally) {
  const fs_model *model = &job->model;
  const fs_tree *tree = &model->arrays.tree;
  const int32_t group = (int32_t)item, parent = tree->group[group].parent;
  const double distance = 2 * tree->group[group].side;
  fs_scale_limits *around = &job->around[group];
  around->most[FS_POTENTIAL] = around->most[FS_GRADIENT] = INFINITY;
  if (group == 0) return;
  const fs_lead lead = fs_lead_at(&model->leaders[parent], distance);
  if (!fs_is_lopsided(lead) || (job->owned < 0 && !fs_has_targets_around(tree, group))) return;
  const double own = model->leaders[parent].of[FS_OF_CHARGES].first;
  const double net = fabs(fabsf(model->summary[parent].charge) - own) - FS_ROUNDING_OF_SUMS * own;
  const bool may_withdraw = job->listing && fs_may_withdraw(tree, &model->kin, job->owned, lead.place);
  double worst = 0;
  for (int output = model->ignores_potential; output < FS_OUTPUTS; output++) {
    if (output == FS_GRADIENT && model->ignores_gradient) break;
    const int power = 1 + fs_derivative(model, output);
    const double unit = 1 / fs_power(distance, power), term = lead.first * unit;
    double withdrawn = 0;
    (void)fs_bound_heavy_terms(job, group, output, &withdrawn);
    const double own_rest = fmax(fmax(lead.second, net) * unit, withdrawn),
                 enough = term / fmin(FS_DOMINANCE, FS_WORTH_WITHDRAWING);
    if (own_rest > enough) continue;
    const fs_lead others = fs_terms_from_outside(model, group, output, enough);
    if (others.second > enough) continue;
    const fs_result_double outside = fs_view_levels(model, group, 0, 1).field;
    const double field = output == FS_POTENTIAL ? fabs(outside.potential)
                                                : sqrt(fs_dot(outside.gradient, outside.gradient)),
                 far = model->density == 0 ? FS_TRUST * field : 0;
    /* A far source is at least 1.5 sides away, where its term was taken at 3 sqrt(3). */
    const double far_without_one = far - others.first * fs_power(2 * sqrt(3.0), power);
    const double rest = fmax(own_rest, fmax(others.first, far)),
                 without_one = fmax(own_rest, fmax(others.second, far_without_one));
    if (may_withdraw && term > FS_WORTH_WITHDRAWING * without_one) worst = fmax(worst, term / without_one);
    if (term <= FS_DOMINANCE * rest) continue;
    around->most[output] = fs_square(FS_DOMINANCE * rest);
    worst = fmax(worst, term / rest);
  }
  if (worst == 0) return;
  const fs_candidate found = {worst, may_withdraw ? lead.place : FS_NO_SOURCE};
  job->candidate[fs_claim_entry(job->candidates)] = found;
  tally->sum[0]++;
  fs_tally_most(tally, FS_OF_ANY_LEADER, worst);
  if (may_withdraw) fs_tally_most(tally, FS_OF_FREE_LEADER, worst);
}

/* A group's targets take the least limit of the cells around any of its ancestors. */
FS_SHARED void fs_limit_scales(const fs_heavy_search *job, int64_t item) {
  const fs_tree *tree = &job->model.arrays.tree;
  fs_scale_limits limits = {{INFINITY, INFINITY}, {0, 0}};
  for (int32_t group = (int32_t)item; group > 0; group = tree->group[group].parent >> 3)
    for (int direction = 0; direction < FS_NEIGHBOURS; direction++)
      for (int output = 0; output < FS_OUTPUTS; output++)
        limits.most[output] =
            fmin(limits.most[output], job->around[fs_neighbour_group(tree, group, direction)].most[output]);
  for (int output = 0; output < FS_OUTPUTS; output++) {
    double largest = 0;
    limits.summed[output] = fs_bound_heavy_terms(job, (int32_t)item, output, &largest);
  }
  job->limits[item] = limits;
}

#endif
