/* A target's expected error against its scale in the contract, and the tally of those that judges a sum. */
#ifndef FS_BOXES_VERDICT_H
#define FS_BOXES_VERDICT_H

#include <float.h>

#include "boxes/pairs.h"
#include "sum/request.h"

/* The two largest squared terms that were seen, in each output. No true one is smaller. */
typedef struct {
  float first[FS_DERIVATIVES], second[FS_DERIVATIVES];
} fs_largest_terms;

FS_SHARED void fs_see_square(fs_largest_terms *terms, int output, float square) {
  const float lesser = FS_MIN(terms->first[output], square);
  terms->second[output] = FS_MAX(terms->second[output], lesser);
  terms->first[output] = FS_MAX(terms->first[output], square);
}

/* A general sum has dipoles or a Hessian, and a plain one neither. */
FS_SHARED int fs_derivatives_in(bool general) { return general ? FS_DERIVATIVES : FS_OUTPUTS; }

/* A dipole's term counts by its size, and takes at most three times that off its charge's. In the Hessian a
 * unit charge's has the norm sqrt(6), and a dipole's at least sqrt(18). */
FS_SHARED void fs_see_term(fs_largest_terms *terms, bool general, float charge, float dipole, float square) {
  const float inverse = 1 / square, pole = general ? dipole * sqrtf(inverse) : 0,
              rest = fabsf(charge) - 3 * pole, strength = general ? FS_MAX(pole, rest) : charge,
              potential = strength * strength * inverse;
  fs_see_square(terms, FS_POTENTIAL, potential), fs_see_square(terms, FS_GRADIENT, potential * inverse);
  if (!general) return;
  const float norm = FS_MAX(pole, 2.449F * FS_MAX(rest, 1.732F * pole - fabsf(charge))) * inverse;
  fs_see_square(terms, FS_HESSIAN, norm * norm * inverse);
}

/* Of a quadrupole or an octupole, with this squared size in the potential. It is never taken for the dominant
 * term, and so is among those that are left. */
FS_SHARED void fs_see_higher_term(fs_largest_terms *terms, float size, float inverse_square) {
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++, size *= inverse_square)
      terms->first[k] = FS_MAX(terms->first[k], size),
      terms->second[k] = FS_MAX(terms->second[k], size);
}

/* All in sides. Errors are variances. */
typedef struct {
  fs_pair_sums sums;
  fs_hessian hessian;
  fs_largest_terms terms;
  double most_term[FS_DERIVATIVES]; /* no charge's or dipole's term is larger */
  double truncation[FS_DERIVATIVES], rounding[FS_DERIVATIVES];
  double of_table[FS_DERIVATIVES]; /* a part of the truncation */
  double far_potential;
} fs_judged_target;

FS_SHARED fs_judged_target fs_unjudged_target(void) {
  const fs_judged_target none = {{0, {0}, {0}}, {{0}}, {{0}, {0}}, {0}, {0}, {0}, {0}, 0};
  return none;
}

typedef struct {
  const fs_tally *totals;
  fs_tally *mailed_totals;      /* for the range of the charges, if that was guessed */
  double floor[FS_DERIVATIVES]; /* the least scale, over the summed magnitudes of the charges */
  double typical;               /* the least squared scale, over their summed squares */
  int32_t first_target;         /* among the particles */
  const int32_t *copies;        /* as in fs_rows */
  fs_result_double *results;    /* [target] */
  fs_hessian *hessians;         /* likewise; or null */
  fs_hessian *strain;           /* [place]; null without a virial */
} fs_judging;

FS_SHARED int32_t fs_rows_taking(const fs_judging *job, int32_t particle) {
  return particle < job->first_target ? 0 : job->copies ? job->copies[particle - job->first_target] : 1;
}

FS_SHARED void fs_mail_totals(const fs_judging *job, int64_t item) {
  if (item == 0 && job->mailed_totals) *job->mailed_totals = *job->totals;
}

enum {
  FS_TRUNCATION, /* squared relative errors: in the potential, and in the worse of its derivatives */
  FS_ROUNDING = FS_OUTPUTS, /* likewise, in the worse one */
  FS_SENSITIVITY,           /* 1 / scale^2, in the potential */
  FS_FAR_SQUARES,
  FS_WAVE_POWERS, /* of the multipoles' highest degree; and their squares */
  FS_SQUARED_POWERS,
  FS_TWICE_THE_ENERGY
};
/* The bounds are those of the outputs, and then of one target's squared relative errors. */
enum { FS_WORST_TRUNCATION = FS_OUTPUTS, FS_WORST_ROUNDING };
/* The least bounds: the charges' summed magnitudes; minus the largest Hessian; the omitted power over the
 * largest source's; and minus the table's part in one target's squared relative error. */
enum { FS_ALL_MAGNITUDES, FS_LARGEST_HESSIAN, FS_LEADING_SOURCES, FS_WORST_OF_TABLE };

/* In sides: if the errors of the gradients are in phase, as in a crystal, the virial's is this times theirs.
 */
#define FS_ARM_OF_ERRORS 0.3

/* Sets each output's squared scale. The largest strength, of whatever degree, is at least 1. Only a charge's
 * or a dipole's term can be a dominant one. */
FS_SHARED void fs_find_scales(const fs_judging *job, bool general, const fs_judged_target *target,
                              const double size[], double scale[]) {
  const double squares = job->totals->sum[FS_CHARGE_SQUARES],
               magnitudes = FS_MAX(job->totals->sum[FS_CHARGE_MAGNITUDES], 1.0);
  FS_UNROLL for (int k = 0; k < fs_derivatives_in(general); k++) {
    const double rest = FS_MAX(size[k] - target->most_term[k], 0.0),
                 first = FS_MAX(fs_square(size[k]), (double)target->terms.first[k]),
                 second = fs_square(FS_DOMINANCE) * FS_MAX(rest * rest, (double)target->terms.second[k]),
                 least = fs_square(job->floor[k] * magnitudes) + (general ? job->typical * squares : 0);
    scale[k] = FS_MAX(general && squares == 0 ? first : FS_MIN(first, second), least);
  }
  FS_UNROLL for (int k = fs_derivatives_in(general) - 1; k > 0; k--) {
    if (job->strain) scale[k] = FS_MIN(scale[k], scale[k - 1] / fs_square(FS_ARM_OF_ERRORS));
  }
}

FS_SHARED void fs_finish_target(const fs_particles *all, const fs_judging *job, bool general,
                                int32_t particle, int32_t place, const fs_judged_target *target,
                                fs_tally *verdict) {
  const fs_pair_sums *sums = &target->sums;
  const double charge = all->charge[particle], unit = all->per_length, area = unit * unit,
               rows = fs_rows_taking(job, particle);
  const double size[FS_DERIVATIVES] = {fabs(sums->potential), fs_length(sums->gradient),
                                       general ? sqrt(fs_hessian_square(&target->hessian)) : 0};
  double scale[FS_DERIVATIVES], truncation[FS_OUTPUTS] = {0, 0}, rounding = 0;
  fs_find_scales(job, general, target, size, scale);
  FS_UNROLL for (int k = 0; k < fs_derivatives_in(general); k++) {
    const bool counts = k < FS_HESSIAN || job->hessians;
    const double weight = counts ? fs_rough_inverse(scale[k]) : 0, error = weight * target->truncation[k];
    truncation[k > 0] = k == FS_HESSIAN ? FS_MAX(error, truncation[FS_GRADIENT]) : error;
    rounding = FS_MAX(rounding, weight * target->rounding[k]);
    verdict->least[FS_WORST_OF_TABLE] =
        FS_MIN(verdict->least[FS_WORST_OF_TABLE], -weight * target->of_table[k]);
    verdict->sum[FS_SENSITIVITY] += k == FS_POTENTIAL ? rows * weight : 0;
  }
  FS_UNROLL for (int k = 0; k < FS_OUTPUTS; k++) {
    verdict->sum[FS_TRUNCATION + k] += rows * truncation[k];
    fs_tally_most(verdict, FS_WORST_TRUNCATION, truncation[k]);
    fs_tally_most(verdict, k, isnan(size[k] + size[FS_HESSIAN]) ? INFINITY : size[k] * (k ? area : unit));
  }
  verdict->sum[FS_ROUNDING] += rows * rounding;
  fs_tally_most(verdict, FS_WORST_ROUNDING, rounding);
  const fs_result_double result = {
      {area * sums->gradient[0], area * sums->gradient[1], area * sums->gradient[2]}, unit * sums->potential};
  job->results[particle - job->first_target] = result;
  verdict->least[FS_LEADING_SOURCES] =
      job->totals->sum[FS_OMITTED_POWER] * fs_rough_inverse(job->totals->most[FS_LARGEST_OMITTED] + DBL_MIN);
  verdict->least[FS_ALL_MAGNITUDES] = job->totals->sum[FS_CHARGE_MAGNITUDES];
  verdict->sum[FS_FAR_SQUARES] += rows * fs_square(target->far_potential);
  verdict->sum[FS_TWICE_THE_ENERGY] += charge * result.potential;
  if (general) {
    double dipole[3];
    fs_dipole_in_sides(all, particle, dipole);
    verdict->sum[FS_TWICE_THE_ENERGY] += unit * fs_dot(dipole, sums->gradient);
    verdict->least[FS_LARGEST_HESSIAN] =
        FS_MIN(verdict->least[FS_LARGEST_HESSIAN], -size[FS_HESSIAN] * area * unit);
    FS_UNROLL for (int i = 0; i < 6; i++) if (job->hessians) job->hessians[particle - job->first_target]
        .entry[i] = area * unit * target->hessian.entry[i];
  }
  if (!job->strain) return;
  FS_UNROLL for (int i = 0; i < 6; i++) job->strain[place].entry[i] =
      (general ? 1 : charge) * sums->strain[i];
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
