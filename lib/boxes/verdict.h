/* A target's expected error against its scale in the contract, and the tally of those that judges a sum. */
#ifndef FS_BOXES_VERDICT_H
#define FS_BOXES_VERDICT_H

#include "boxes/pairs.h"
#include "sum/request.h"

/* The two largest squared terms that were seen, in each output. No true one is smaller. */
typedef struct {
  float first[FS_OUTPUTS], second[FS_OUTPUTS];
} fs_largest_terms;

FS_SHARED void fs_see_square(fs_largest_terms *terms, int output, float square) {
  const float lesser = FS_MIN(terms->first[output], square);
  terms->second[output] = FS_MAX(terms->second[output], lesser);
  terms->first[output] = FS_MAX(terms->first[output], square);
}

FS_SHARED void fs_see_term(fs_largest_terms *terms, float charge, float square) {
  const float inverse = 1 / square, potential = charge * charge * inverse;
  fs_see_square(terms, FS_POTENTIAL, potential), fs_see_square(terms, FS_GRADIENT, potential * inverse);
}

/* All in sides. Errors are variances. */
typedef struct {
  fs_pair_sums sums;
  fs_largest_terms terms;
  double most_term[FS_OUTPUTS]; /* no term is larger */
  double truncation[FS_OUTPUTS], rounding[FS_OUTPUTS];
  double far_potential;
} fs_judged_target;

FS_SHARED fs_judged_target fs_unjudged_target(void) {
  const fs_judged_target none = {
      {0, {0, 0, 0}, {0, 0, 0, 0, 0, 0}}, {{0, 0}, {0, 0}}, {0, 0}, {0, 0}, {0, 0}, 0};
  return none;
}

typedef struct {
  const fs_tally *totals;
  fs_tally *mailed_totals;   /* for the range of the charges, if that was guessed */
  double floor[FS_OUTPUTS];  /* the least scale, over the summed magnitudes of the charges */
  int32_t first_target;      /* among the particles */
  const int32_t *copies;     /* as in fs_rows */
  fs_result_double *results; /* [target] */
  fs_hessian *strain;        /* [place]; null without a virial */
} fs_judging;

FS_SHARED int32_t fs_rows_taking(const fs_judging *job, int32_t particle) {
  return particle < job->first_target ? 0 : job->copies ? job->copies[particle - job->first_target] : 1;
}

FS_SHARED void fs_mail_totals(const fs_judging *job, int64_t item) {
  if (item == 0 && job->mailed_totals) *job->mailed_totals = *job->totals;
}

enum {
  FS_TRUNCATION,            /* squared relative errors, in each output */
  FS_ROUNDING = FS_OUTPUTS, /* likewise, in the worse one */
  FS_SENSITIVITY,           /* 1 / scale^2, in the potential */
  FS_FAR_SQUARES,
  FS_WAVE_POWERS, /* of the multipoles' highest degree; and their squares */
  FS_SQUARED_POWERS,
  FS_TWICE_THE_ENERGY
};
/* The bounds are those of the outputs, and then of one target's squared relative errors. */
enum { FS_WORST_TRUNCATION = FS_OUTPUTS, FS_WORST_ROUNDING };
enum { FS_ALL_MAGNITUDES }; /* of the charges, as the one least bound */

/* In sides: if the errors of the gradients are in phase, as in a crystal, the virial's is this times theirs.
 */
#define FS_ARM_OF_ERRORS 0.3

FS_SHARED void fs_finish_target(const fs_particles *all, const fs_judging *job, int32_t particle,
                                int32_t place, const fs_judged_target *target, fs_tally *verdict) {
  const fs_pair_sums *sums = &target->sums;
  const double charge = all->charge[particle], area = fs_square(all->per_length),
               rows = fs_rows_taking(job, particle);
  const double size[FS_OUTPUTS] = {fabs(sums->potential), fs_length(sums->gradient)};
  double scale[FS_OUTPUTS], rounding = 0;
  FS_UNROLL for (int k = 0; k < FS_OUTPUTS; k++) {
    const double rest = FS_MAX(size[k] - target->most_term[k], 0.0),
                 first = FS_MAX(fs_square(size[k]), (double)target->terms.first[k]),
                 second = fs_square(FS_DOMINANCE) * FS_MAX(rest * rest, (double)target->terms.second[k]),
                 least = fs_square(job->floor[k] * job->totals->sum[FS_CHARGE_MAGNITUDES]);
    scale[k] = FS_MAX(FS_MIN(first, second), least);
  }
  if (job->strain)
    scale[FS_GRADIENT] = FS_MIN(scale[FS_GRADIENT], scale[FS_POTENTIAL] / fs_square(FS_ARM_OF_ERRORS));
  FS_UNROLL for (int k = 0; k < FS_OUTPUTS; k++) {
    const double weight = scale[k] > 0 ? fs_rough_inverse(scale[k]) : 0; /* without any charge */
    verdict->sum[FS_TRUNCATION + k] += rows * weight * target->truncation[k];
    rounding = FS_MAX(rounding, weight * target->rounding[k]);
    verdict->sum[FS_SENSITIVITY] += k == FS_POTENTIAL ? rows * weight : 0;
    fs_tally_most(verdict, FS_WORST_TRUNCATION, weight * target->truncation[k]);
    fs_tally_most(verdict, k, isnan(size[k]) ? INFINITY : size[k] * (k ? area : all->per_length));
  }
  verdict->sum[FS_ROUNDING] += rows * rounding;
  fs_tally_most(verdict, FS_WORST_ROUNDING, rounding);
  const fs_result_double result = {
      {area * sums->gradient[0], area * sums->gradient[1], area * sums->gradient[2]},
      all->per_length * sums->potential};
  job->results[particle - job->first_target] = result;
  verdict->least[FS_ALL_MAGNITUDES] = job->totals->sum[FS_CHARGE_MAGNITUDES];
  verdict->sum[FS_FAR_SQUARES] += rows * fs_square(target->far_potential);
  verdict->sum[FS_TWICE_THE_ENERGY] += charge * result.potential;
  if (!job->strain) return;
  FS_UNROLL for (int i = 0; i < 6; i++) job->strain[place].entry[i] = charge * sums->strain[i];
}

/* The energy's derivative is the sum of these. */
typedef struct {
  const fs_hessian *part, *of_table;
  int64_t parts;
} fs_strain_parts;

FS_SHARED void fs_total_strain(const fs_strain_parts *job, int64_t item, fs_tally *strain) {
  const fs_hessian *part = item < job->parts ? job->part + item : job->of_table + (item - job->parts);
  FS_UNROLL for (int i = 0; i < 6; i++) strain->sum[i] += part->entry[i];
}

#endif
