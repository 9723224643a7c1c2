/* What the kernels do for one target at a time: the pairs that need care, and the error to expect. */
#ifndef FS_SYSTEMS_TARGET_H
#define FS_SYSTEMS_TARGET_H

#include <float.h>

#include "boxes/verdict.h"
#include "systems/tasks.h"

/* A pair's nearest image, from the caller's own positions, under its law and scale. */
typedef struct {
  double apart[3], derivative[4]; /* D^k f */
  bool whole; /* else the kernel's image may be another, and this is only what the scale changes */
} fs_careful_pair;

FS_SHARED double fs_scale_in_system(const fs_system_sum *job, int32_t target, int32_t source) {
  const int64_t entry = fs_entry_for(&job->partners, job->sorted.source[target], job->sorted.source[source]);
  return entry < 0 ? 1 : job->partners.scale[entry];
}

FS_SELDOM fs_careful_pair fs_pair_with_care(const fs_system_sum *job, int32_t system, int32_t target,
                                            int32_t source) {
  const fs_particles all = fs_particles_in(&job->sorted, system);
  const double scale = fs_scale_in_system(job, target, source);
  fs_careful_pair pair;
  fs_nearest_separation(&all, target, source, pair.apart);
  const fs_radial law = fs_whole_law(&all, target, source, pair.apart);
  /* Up to half the cell's width, as a support may be, but clear of a tie between two images. */
  pair.whole = fs_dot(pair.apart, pair.apart) < all.surely_nearest * (0.2499999 / 0.249);
  double power = (pair.whole ? scale : scale - 1) * law.inverse;
  FS_UNROLL for (int k = 0; k < 4; k++) {
    pair.derivative[k] = scale == 0 && pair.whole ? 0 : power * law.c[k];
    power *= law.inverse * law.inverse;
  }
  return pair;
}

/* An output's scale under both clauses of the contract, from bounds on the value, on its largest term, and on
 * the scale of what is left without that. */
FS_SHARED double fs_least_scale(double size, double first, double rest) {
  const double whole = FS_MAX(size, first);
  return FS_MIN(whole, FS_DOMINANCE * rest);
}

FS_SHARED double fs_doubt_of(double error, double scale) { return error == 0 ? 0 : fs_square(error / scale); }

/* A target's sums in float, over charges that are not negative. */
typedef struct {
  double potential, gradient; /* magnitudes */
  double lesser;              /* the potential without the block of sources that gives most */
  double first, second;       /* the gradient's largest term, and no more than the next */
  double tide;                /* the sum of q / r^3 */
} fs_rough_sums;

/* Positions are rounded in proportion to `distance`, the target's from the centre. By Cauchy's inequality the
 * gradient's terms add up to no more than `terms`. */
FS_SHARED float fs_doubt_in_float(const fs_rough_sums *sums, double distance, int32_t blocks) {
  const double adding = FLT_EPSILON * (8 + blocks / 8.0), moved = FLT_EPSILON * distance,
               terms = sqrt(sums->potential * sums->tide), rest = fabs(sums->gradient - sums->first);
  const double potential = fs_doubt_of(adding * sums->potential + moved * terms,
                                       fs_least_scale(sums->potential, 0, sums->lesser)),
               gradient =
                   fs_doubt_of(adding * terms + moved * sums->tide,
                               fs_least_scale(sums->gradient, sums->first, FS_MAX(rest, sums->second)));
  return isfinite(terms + sums->first) ? (float)FS_MAX(potential, gradient) : INFINITY;
}

typedef struct {
  double field[FS_SUMS], strain[6];
  double first[FS_DERIVATIVES], second[FS_DERIVATIVES]; /* no more than the two largest terms */
} fs_target_sums;

FS_SHARED void fs_merge_sums(int team, fs_target_sums *sums) {
  fs_team_add(team, sums->field, FS_SUMS), fs_team_add(team, sums->strain, 6);
  FS_UNROLL for (int apart = 1; apart < team; apart *= 2) {
    FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) {
      const double first = fs_partner(team, sums->first[k], apart),
                   second = fs_partner(team, sums->second[k], apart);
      sums->second[k] = fmax(fmax(sums->second[k], second), fmin(sums->first[k], first));
      sums->first[k] = fmax(sums->first[k], first);
    }
  }
}

typedef struct {
  double of[FS_DERIVATIVES];
} fs_magnitudes;

FS_SHARED fs_magnitudes fs_magnitudes_of(const fs_field *field) {
  const fs_magnitudes sizes = {
      {fabs(field->potential), fs_length(field->gradient), sqrt(fs_hessian_square(&field->hessian))}};
  return sizes;
}

FS_SHARED bool fs_is_null(const double v[3]) { return v[0] == 0 && v[1] == 0 && v[2] == 0; }

/* If all strength lies at a target's own site, its images cancel in some outputs: a charge's in the gradient,
 * and a dipole's in the others. These vanish, and have no scale. */
typedef struct {
  double of[FS_DERIVATIVES];
  bool vanishes[2]; /* for an even and an odd derivative */
} fs_target_scales;

/* From all the terms, for a target at which the kernel has not seen two. */
FS_SELDOM fs_target_scales fs_exact_scales(const fs_system_sum *job, int32_t number, int32_t target,
                                           fs_field field) {
  const fs_system_task task = job->task[number];
  const fs_particles all = fs_particles_in(&job->sorted, task.system);
  const fs_magnitudes size = fs_magnitudes_of(&field);
  fs_magnitudes first = {{0, 0, 0}}, rest = size;
  fs_target_scales scales = {{0, 0, 0}, {true, true}};
  for (int32_t source = task.first; source < task.first + task.count; source++) {
    double apart[3], dipole[3];
    fs_dipole_at(job, source, dipole);
    if (job->charge[source] == 0 && fs_is_null(dipole)) continue;
    fs_nearest_separation(&all, target, source, apart);
    scales.vanishes[0] &= fs_is_null(apart) && job->charge[source] == 0;
    scales.vanishes[1] &= fs_is_null(apart) && fs_is_null(dipole);
    if (source == target) continue;
    const fs_field taken = fs_scale_field(
        fs_source_field(fs_whole_law(&all, target, source, apart), apart, job->charge[source], dipole),
        -fs_scale_in_system(job, target, source));
    const fs_field others = fs_add_fields(field, taken);
    const fs_magnitudes term = fs_magnitudes_of(&taken), left = fs_magnitudes_of(&others);
    FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) {
      if (term.of[k] > first.of[k]) first.of[k] = term.of[k], rest.of[k] = left.of[k];
    }
  }
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) scales.of[k] =
      fs_least_scale(size.of[k], first.of[k], rest.of[k]);
  return scales;
}

FS_SHARED fs_target_scales fs_scales_in_cell(const fs_system_sum *job, int32_t number, int32_t target,
                                             const fs_target_sums *sums, const fs_field *field) {
  if (sums->second[FS_POTENTIAL] == 0) return fs_exact_scales(job, number, target, *field);
  const fs_magnitudes size = fs_magnitudes_of(field);
  fs_target_scales scales = {{0, 0, 0}, {false, false}};
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) scales.of[k] =
      fs_least_scale(size.of[k], sums->first[k], sums->second[k]);
  return scales;
}

/* The strength at a target whose own images cancel in an output, wherever they are cut off: a charge's in the
 * gradient, and a dipole's in the others. */
FS_SHARED double fs_idle_strength(double strength, double charge, int output) {
  return output == FS_GRADIENT ? fabs(charge) : strength - fabs(charge);
}

/* A strain changes what is omitted by about the exponent times itself. */
FS_SHARED float fs_doubt_in_cell(const fs_system_sum *job, int32_t number, int32_t target,
                                 const fs_target_sums *sums, const fs_target_scales *scales, bool general) {
  const fs_periodic_task *task = &job->periodic[number];
  const fs_system_strengths *all = &job->strengths[number];
  const double own = fs_strength_at(job, target, task->steepness), charge = fabs(job->charge[target]);
  double doubt = 0, power = 1;
  FS_UNROLL for (int k = 0; k < fs_derivatives_in(general); k++, power *= task->steepness) {
    const double idle = fs_idle_strength(own, charge, k);
    if ((k == FS_HESSIAN && !job->hessians) || scales->vanishes[k % 2]) continue;
    const bool strained = job->strain && (k == FS_POTENTIAL ? charge > 0 : k == FS_GRADIENT && own > charge);
    const double omitted = task->scattered * sqrt(fmax(all->squares - idle * idle, 0.0)) +
                           task->coherent * (all->summed - idle) + task->own * (own - idle);
    const double error =
        power * ((strained ? task->exponent : 1) * omitted + task->rounding * sqrt(all->squares)) +
        task->slack * sums->first[k];
    doubt = fmax(doubt, fs_doubt_of(error, scales->of[k]));
  }
  return (float)doubt;
}

FS_SHARED void fs_add_wire_constant(const fs_system_sum *job, int32_t number, int32_t target, fs_field *field,
                                    fs_hessian *strain) {
  const double *period = fs_system_lattice(&job->sorted, job->task[number].system)->edge[0];
  const double potential =
      job->tail[job->periodic[number].tail].constant * job->strengths[number].net / fs_length(period);
  field->potential += potential;
  fs_add_moment(strain->entry, -0.5 * job->charge[target] * potential / fs_dot(period, period), period,
                period);
}

/* The sums' strain is twice the target's share; in a plain sum, over its charge. */
FS_SHARED void fs_finish_in_system(const fs_system_sum *job, int32_t number, int32_t target,
                                   const fs_target_sums *sums, bool periodic, bool general) {
  fs_field field = fs_field_of(sums->field, 1);
  fs_hessian strain;
  FS_UNROLL for (int i = 0; i < 6; i++) strain.entry[i] =
      (general ? 1 : job->charge[target]) * sums->strain[i] / 2;
  if (periodic && !job->periodic[number].runs_in_a_line)
    fs_add_wire_constant(job, number, target, &field, &strain);
  float doubt = 0;
  if (periodic) {
    const fs_target_scales scales = fs_scales_in_cell(job, number, target, sums, &field);
    if (scales.vanishes[0]) field.potential = 0, field.hessian = fs_no_field().hessian;
    if (scales.vanishes[1]) field.gradient[0] = field.gradient[1] = field.gradient[2] = 0;
    doubt = fs_doubt_in_cell(job, number, target, sums, &scales, general);
  }
  const fs_result_double result = {{field.gradient[0], field.gradient[1], field.gradient[2]},
                                   field.potential};
  job->results[target] = result, job->doubt[target] = doubt;
  if (general && job->hessians) job->hessians[target] = field.hessian;
  if (job->strain) job->strain[target] = strain;
}

#endif
