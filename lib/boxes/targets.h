/* The step after the passes: it puts a target's field together, and estimates its error. */
#ifndef FS_BOXES_TARGETS_H
#define FS_BOXES_TARGETS_H

#include "boxes/amend.h"

/* A scale is bounded by the terms from a window of places. If too few of those count, more are tried.
 * Steeper terms need a closer source, and so a wider window. */
enum { FS_WINDOW = 6, FS_GENERAL_WINDOW = 32, FS_TERMS_WANTED = 3, FS_PLACES_TRIED = 96 };

/* Any image's term will do. */
FS_SHARED bool fs_see_source(const fs_assembly *job, bool general, const fs_partner_list *partners,
                             int32_t place, double square, fs_largest_terms *terms) {
  const float charge = (float)fs_real_at(job->passes.point[FS_BOX_CHARGE], job->passes.single, place);
  void *const *moment = job->passes.general.dipole;
  float dipole = 0; /* squared, at first */
  FS_UNROLL for (int k = 0; k < 3; k++) {
    const float component =
        general && moment[0] ? (float)fs_real_at(moment[k], job->passes.single, place) : 0;
    dipole += component * component;
  }
  if (general) dipole = sqrtf(dipole);
  const bool is_term = !fs_is_listed(partners, job->bins.index[place]) && square >= fs_square(job->reach),
             counts = is_term && (charge != 0 || dipole != 0);
  fs_see_term(terms, general, counts ? charge : 0, counts ? dipole : 0, counts ? (float)square : 1);
  if (!general || !job->passes.general.higher || !is_term) return counts;
  const float *squares = job->passes.general.higher_squares[place], inverse = 1 / (float)square,
              size = FS_MAX(squares[0], squares[1] * inverse) * inverse * inverse * inverse;
  fs_see_higher_term(terms, size, inverse);
  return counts || size > 0;
}

/* From the places around the target's: first in its box, and if that is not enough, wherever they are. */
FS_SHARED void fs_bound_terms(const fs_assembly *job, bool general, int32_t particle, int32_t place,
                              const double point[3], fs_largest_terms *terms) {
  const int32_t *start = job->passes.start + job->bins.box[particle];
  const int window = general ? FS_GENERAL_WINDOW : FS_WINDOW;
  const int32_t first = FS_MAX(FS_MIN(place - window / 2, start[1] - window), start[0]),
                end = FS_MIN(first + window, start[1]);
  double apart[3];
  int found = 0;
  const fs_partner_list partners = fs_partners_of(&job->all.partners, particle);
  for (int32_t some = first; some < (general ? end : first + 1); some += FS_WINDOW)
    FS_UNROLL for (int i = 0; i < FS_WINDOW; i++) {
      const int32_t other = some + i < end ? some + i : place;
      fs_point_in_box(&job->passes, other, apart);
      found += fs_see_source(job, general, &partners, other, fs_distance_square(apart, point), terms);
    }
  for (int tried = 0; found < FS_TERMS_WANTED && tried < FS_MIN(FS_PLACES_TRIED, job->places - (end - first));
       tried++) {
    int32_t other = tried % 2 ? end + tried / 2 : first - 1 - tried / 2;
    other += other < 0 ? job->places : other >= job->places ? -job->places : 0;
    if (fs_as_listed(&job->all, particle, job->bins.index[other]) != job->bins.index[other]) continue;
    fs_nearest_separation(&job->all, particle, job->bins.index[other], apart);
    found += fs_see_source(job, general, &partners, other, fs_dot(apart, apart), terms);
  }
}

/* The periodic potential is harmonic but for (2 pi / 3 V) r^2, which the expansions lack. */
FS_SHARED fs_field fs_curvature_at(const fs_assembly *job, const double point[3]) {
  const double *total = job->passes.totals->sum, *dipole = total + FS_BOX_DIPOLES, factor = job->curvature;
  fs_field field = fs_no_field();
  field.potential = factor * (total[FS_TOTAL_CHARGE] * fs_dot(point, point) - 2 * fs_dot(point, dipole) +
                              total[FS_BOX_SPREAD]);
  FS_UNROLL for (int k = 0; k < 3; k++) {
    field.gradient[k] = 2 * factor * (total[FS_TOTAL_CHARGE] * point[k] - dipole[k]);
    field.hessian.entry[k] = 2 * factor * total[FS_TOTAL_CHARGE];
  }
  return field;
}

FS_SHARED fs_field fs_field_of_result(const void *results, bool single, int32_t place) {
  const fs_result_double result = fs_result_at(results, single, place);
  const fs_field field = {
      result.potential, {result.gradient[0], result.gradient[1], result.gradient[2]}, {{0}}};
  return field;
}

/* Sets the near field and the far one. */
FS_SHARED void fs_read_parts(const fs_box_passes *passes, bool general, int32_t place, fs_field part[2]) {
  part[0] = fs_field_of_result(passes->near_results, passes->single_near, place);
  part[1] = fs_field_of_result(passes->far_results, passes->single, place);
  if (!general || !passes->general.near_hessians) return;
  part[0].hessian = passes->general.near_hessians[place];
  FS_UNROLL for (int a = 0; a < 3; a++) {
    const fs_result_double row = fs_result_at(passes->general.far_rows[a], passes->single, place);
    FS_UNROLL for (int b = a; b < 3; b++) part[1].hessian.entry[fs_hessian_entry(a, b)] = row.gradient[b];
  }
}

/* The moment of the target's force about its box, and what the curvature loses as the volume grows. */
FS_SHARED void fs_start_strain(const fs_assembly *job, bool general, int32_t particle, const double point[3],
                               const fs_field *curvature, fs_judged_target *target) {
  double pull[3] = {target->sums.gradient[0], target->sums.gradient[1], target->sums.gradient[2]},
         energy = curvature->potential;
  if (general) {
    double dipole[3];
    fs_dipole_in_sides(&job->all, particle, dipole);
    fs_pull_on(&job->all, particle, target->sums.gradient, &target->hessian, pull);
    energy = job->all.charge[particle] * energy + fs_dot(dipole, curvature->gradient);
  }
  fs_add_moment(target->sums.strain, 1, point, pull);
  FS_UNROLL for (int k = 0; k < 3; k++) target->sums.strain[k] -= energy / 2;
}

FS_SHARED double fs_squared_output(const fs_field *field, int output) {
  return output == FS_POTENTIAL  ? fs_square(field->potential)
         : output == FS_GRADIENT ? fs_dot(field->gradient, field->gradient)
                                 : fs_hessian_square(&field->hessian);
}

FS_SHARED void fs_estimate_errors(const fs_assembly *job, bool general, int32_t box, const double point[3],
                                  double closeness, const fs_field part[2], fs_judged_target *target) {
  const fs_error_factors *factors = &job->factors;
  const fs_tally *totals = job->passes.totals;
  const double power =
                   job->passes.power[box].local + factors->of_multipole * job->passes.power[box].multipole,
               square = fs_dot(point, point), steepness = FS_MAX(closeness, 1.0),
               omitted =
                   fs_power(square, job->passes.order - 1) * fs_rough_inverse(factors->clearance - square),
               of_sources = FS_MAX(factors->even_power,
                                   totals->sum[FS_OMITTED_POWER] *
                                       fs_rough_inverse(totals->sum[FS_CHARGE_SQUARES] + DBL_MIN));
  const double squares = totals->sum[FS_CHARGE_SQUARES] + (general ? factors->higher_squares : 0);
  const double at_target[FS_DERIVATIVES] = {omitted * square * square, omitted * square, omitted};
  /* The squared norms of the derivatives of 1 / r; and bounds on those half a side away, as a far box is. */
  const double squared_slope[FS_DERIVATIVES] = {1, 6, 90}, bound[FS_DERIVATIVES] = {2, 4, 20};
  double lower = totals->most[FS_LARGEST_CHARGE] +
                 (general && job->all.dipole[0] ? steepness * 3 * totals->most[FS_LARGEST_DIPOLE] : 0),
         term = lower +
                (general ? fs_square(steepness) * (factors->higher[0] + steepness * factors->higher[1]) : 0);
  FS_UNROLL for (int k = 0; k < fs_derivatives_in(general); k++) {
    term *= steepness, lower *= steepness;
    target->of_table[k] = factors->of_table[k] * squares;
    target->truncation[k] =
        power * factors->truncation[k] * (at_target[k] + of_sources * factors->of_sources[k]) +
        target->of_table[k];
    target->rounding[k] = factors->position * squared_slope[k] * fs_square(term * steepness) +
                          factors->sum[0] * (fs_squared_output(&part[0], k) + term * term) +
                          factors->sum[1] * fs_squared_output(&part[1], k) + factors->noise[k] * squares;
    target->most_term[k] += bound[k] * lower;
  }
}

/* A particle's partners are found through its offset, so that is fetched first. The host fetches for later
 * places, and a GPU's thread for its own. */
FS_SHARED void fs_prefetch_particles(const fs_assembly *job, int64_t place) {
  const fs_partners *partners = &job->all.partners;
  const int ahead = FS_TEAM_OF(2) > 1 ? 0 : FS_ITEMS_AHEAD;
  const int32_t later = job->bins.index[FS_MIN(place + ahead, job->all.own - 1)],
                sooner = job->bins.index[FS_MIN(place + ahead / 2, job->all.own - 1)];
  FS_TOUCH(job->bins.box + later);
  FS_TOUCH(job->all.charge + later);
  FS_PREFETCH(job->judging.results + FS_MAX(later - job->judging.first_target, 0));
  if (!partners->offset) return;
  FS_UNROLL for (int k = 0; k < 3; k++) FS_TOUCH(job->all.copy.position[k] + later);
  FS_PREFETCH(partners->offset + later);
  FS_TOUCH(partners->partner + partners->offset[sooner]);
  FS_TOUCH(partners->scale + partners->offset[sooner]);
}

/* There is an item even without a particle. */
FS_SHARED void fs_assemble(const fs_assembly *job, bool general, int64_t item, fs_tally *verdict) {
  const fs_box_passes *passes = &job->passes;
  const int32_t place = (int32_t)item, particle = job->all.own ? job->bins.index[place] : 0;
  fs_mail_totals(&job->judging, item);
  for (int64_t wave = item; wave < job->waves; wave += FS_MAX(job->all.own, 1)) {
    verdict->sum[FS_WAVE_POWERS] += passes->wave_power[wave];
    verdict->sum[FS_SQUARED_POWERS] += fs_square(passes->wave_power[wave]);
  }
  if (!job->all.own || !fs_rows_taking(&job->judging, particle)) return;
  const int32_t box = job->bins.box[particle];
  const double closeness = fs_real_at(passes->closeness, passes->single_near, place);
  fs_field part[2];
  fs_read_parts(passes, general, place, part);
  fs_judged_target target = fs_unjudged_target();
  double point[3];
  fs_point_in_box(passes, place, point);
  FS_TOUCH((const char *)passes->point[FS_BOX_CHARGE] + place * fs_real_bytes(passes->single));
  fs_prefetch_particles(job, item);
  FS_TOUCH(passes->start + box);
  FS_TOUCH(passes->power + box);
  const fs_field curvature = fs_curvature_at(job, point);
  part[1] = fs_add_fields(part[1], curvature);
  const fs_field both = fs_add_fields(part[0], part[1]);
  target.far_potential = part[1].potential, target.sums.potential = both.potential,
  target.hessian = both.hessian;
  FS_UNROLL for (int k = 0; k < 3; k++) target.sums.gradient[k] = both.gradient[k];
  if (job->judging.strain) fs_start_strain(job, general, particle, point, &curvature, &target);

  if (job->all.partners.offset) fs_amend_partners(job, general, particle, &target);
  if (closeness * job->reach >= 1) fs_amend_close(job, general, particle, point, &target);
  fs_bound_terms(job, general, particle, place, point, &target.terms);
  fs_estimate_errors(job, general, box, point, closeness, part, &target);
  fs_finish_target(&job->all, &job->judging, general, particle, place, &target, verdict);
}

FS_SHARED void fs_assemble_target(const fs_assembly *job, int64_t item, fs_tally *verdict) {
  fs_assemble(job, false, item, verdict);
}
FS_SHARED void fs_assemble_general(const fs_assembly *job, int64_t item, fs_tally *verdict) {
  fs_assemble(job, true, item, verdict);
}

#endif
