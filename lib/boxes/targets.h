/* The step after the passes: it puts a target's field together, and estimates its error. */
#ifndef FS_BOXES_TARGETS_H
#define FS_BOXES_TARGETS_H

#include <float.h>

#include "boxes/verdict.h"

/* A scale is bounded by the terms from a window of places. If too few of those count, more are tried. */
enum { FS_WINDOW = 6, FS_TERMS_WANTED = 3, FS_PLACES_TRIED = 96 };

/* What the error of a target is made of, besides its own data. */
typedef struct {
  double truncation[FS_OUTPUTS]; /* times the top power and what is omitted */
  double of_multipole;           /* from a multipole's power to a local's */
  double clearance;              /* squared */
  double of_sources[FS_OUTPUTS]; /* times the mean of r^(2 order + 2): what the multipoles omit */
  double even_power;             /* that mean in an even box */
  double position, sum[2];       /* variances of a separation, and relative ones of the near and far sums */
  double noise[FS_OUTPUTS];      /* of the transforms, times the summed squares of the charges */
} fs_error_factors;

typedef struct {
  fs_particles all;
  fs_bins bins;
  fs_box_passes passes;
  fs_judging judging;
  fs_error_factors factors;
  int32_t particles;
  double curvature; /* 2 pi / 3 V; 0 in a slab */
  double reach;     /* within which a pair is not as the near field took it */
  double depth[3];  /* that as a fraction of each edge, and how far a source may be from its box */
} fs_assembly;

FS_SHARED void fs_point_in_box(const fs_box_passes *passes, int32_t place, double point[3]) {
  FS_UNROLL for (int k = 0; k < 3; k++) point[k] = fs_real_at(passes->point[k], passes->single, place);
}

FS_SHARED fs_pair_term fs_clamped_term(const fs_box_passes *passes, const double apart[3]) {
  const double square = fs_dot(apart, apart), least = fs_square(passes->close),
               inverse = fs_inverse_sqrt(FS_MAX(square, least));
  const fs_pair_term term = {inverse, inverse * inverse * inverse};
  return term;
}

FS_SHARED void fs_amend(const fs_assembly *job, double charge, fs_pair_term term, const double apart[3],
                        fs_judged_target *target) {
  fs_add_pair(&target->sums, charge, term, apart, job->judging.strain != NULL);
  target->most_term[FS_POTENTIAL] += fabs(charge * term.potential);
  target->most_term[FS_GRADIENT] +=
      fabs(charge * term.pull) * (fabs(apart[0]) + fabs(apart[1]) + fabs(apart[2]));
}

/* With fs_amend_close, this leaves a pair its scale times its law. What each adds is continuous in the
 * distance, so they need not agree with the near field on which pairs are close. */
FS_SHARED void fs_amend_partners(const fs_assembly *job, int32_t particle, fs_judged_target *target) {
  const fs_partners *partners = &job->all.partners;
  for (int64_t entry = partners->offset[particle]; entry < partners->offset[particle + 1]; entry++) {
    const int32_t source = partners->partner[entry];
    double apart[3];
    fs_nearest_separation(&job->all, particle, source, apart);
    fs_amend(job, (partners->scale[entry] - 1) * job->all.charge[source],
             fs_clamped_term(&job->passes, apart), apart, target);
  }
}

/* `rough` tells which image is meant. */
FS_SHARED void fs_amend_pair(const fs_assembly *job, int32_t particle, int32_t source, const double rough[3],
                             fs_judged_target *target) {
  const fs_particles *all = &job->all;
  const int64_t entry = fs_entry_for(&all->partners, particle, source);
  const double charge = all->charge[source] * (entry < 0 ? 1 : all->partners.scale[entry]);
  if (charge == 0) return;
  double apart[3];
  fs_plain_separation(all, particle, source, apart);
  FS_UNROLL for (int k = 0; k < 3; k++) apart[k] = rough[k] / all->per_length - apart[k];
  fs_fraction by = fs_fraction_of(&all->lattice, apart);
  FS_UNROLL for (int a = 0; a < 3; a++) by.along[a] = rint(by.along[a]);
  fs_separation_by(all, particle, source, by, apart);
  const fs_pair_term whole = fs_whole_term(all, particle, source, apart),
                     clamped = fs_clamped_term(&job->passes, apart),
                     lacking = {whole.potential - clamped.potential, whole.pull - clamped.pull};
  fs_amend(job, charge, lacking, apart, target);
}

FS_SHARED void fs_amend_close(const fs_assembly *job, int32_t particle, const double point[3],
                              fs_judged_target *target) {
  const fs_box_passes *passes = &job->passes;
  const fs_box_index own = fs_index_of(&passes->numbering, job->bins.box[particle]);
  int low[3], high[3];
  FS_UNROLL for (int a = 0; a < 3; a++) {
    const double fraction = fs_dot(passes->shape.dual[a], point);
    low[a] = (int)rint(fraction - job->depth[a]), high[a] = (int)rint(fraction + job->depth[a]);
  }
  for (int a = low[0]; a <= high[0]; a++)
    for (int b = low[1]; b <= high[1]; b++)
      for (int c = low[2]; c <= high[2]; c++) {
        const int8_t offset[3] = {(int8_t)a, (int8_t)b, (int8_t)c};
        const int32_t box = fs_box_beside(&passes->numbering, own, offset);
        double shift[3], rough[3];
        fs_combine(passes->shape.edge, a, b, c, shift);
        for (int32_t place = passes->start[box]; place < passes->start[box + 1]; place++) {
          fs_point_in_box(passes, place, rough);
          FS_UNROLL for (int k = 0; k < 3; k++) rough[k] = point[k] - shift[k] - rough[k];
          if (fs_dot(rough, rough) < fs_square(job->reach) && job->bins.index[place] != particle)
            fs_amend_pair(job, particle, job->bins.index[place], rough, target);
        }
      }
}

/* Any image's term will do. */
FS_SHARED bool fs_see_source(const fs_assembly *job, const fs_partner_list *partners, int32_t place,
                             double square, fs_largest_terms *terms) {
  const float charge = (float)fs_real_at(job->passes.point[FS_BOX_CHARGE], job->passes.single, place);
  const bool counts =
      !fs_is_listed(partners, job->bins.index[place]) && charge != 0 && square >= fs_square(job->reach);
  fs_see_term(terms, counts ? charge : 0, counts ? (float)square : 1);
  return counts;
}

/* From the places around the target's: first in its box, and if that is not enough, wherever they are. */
FS_SHARED void fs_bound_terms(const fs_assembly *job, int32_t particle, int32_t place, const double point[3],
                              fs_largest_terms *terms) {
  const int32_t *start = job->passes.start + job->bins.box[particle];
  const int32_t first = FS_MAX(FS_MIN(place - FS_WINDOW / 2, start[1] - FS_WINDOW), start[0]),
                end = FS_MIN(first + FS_WINDOW, start[1]);
  double apart[3];
  int found = 0;
  const fs_partner_list partners = fs_partners_of(&job->all.partners, particle);
  FS_UNROLL for (int i = 0; i < FS_WINDOW; i++) {
    const int32_t other = first + i < end ? first + i : place;
    fs_point_in_box(&job->passes, other, apart);
    found += fs_see_source(job, &partners, other, fs_distance_square(apart, point), terms);
  }
  for (int tried = 0; found < FS_TERMS_WANTED && tried < FS_PLACES_TRIED; tried++) {
    int32_t other = tried % 2 ? end + tried / 2 : first - 1 - tried / 2;
    other += other < 0 ? job->particles : other >= job->particles ? -job->particles : 0;
    fs_nearest_separation(&job->all, particle, job->bins.index[other], apart);
    found += fs_see_source(job, &partners, other, fs_dot(apart, apart), terms);
  }
}

/* The periodic potential is harmonic but for (2 pi / 3 V) r^2, which the expansions lack. */
FS_SHARED void fs_add_curvature(const fs_assembly *job, const double point[3], fs_result_double *far,
                                fs_pair_sums *sums) {
  const double *total = job->passes.totals->sum, *dipole = total + FS_BOX_DIPOLES;
  const double factor = job->curvature,
               potential = factor * (total[FS_TOTAL_CHARGE] * fs_dot(point, point) -
                                     2 * fs_dot(point, dipole) + total[FS_BOX_SPREAD]);
  far->potential += potential;
  FS_UNROLL for (int k = 0; k < 3; k++) {
    far->gradient[k] += 2 * factor * (total[FS_TOTAL_CHARGE] * point[k] - dipole[k]);
    sums->strain[k] -= potential / 2; /* by the volume */
  }
}

FS_SHARED void fs_estimate_errors(const fs_assembly *job, int32_t box, const double point[3],
                                  double closeness, const fs_result_double part[2],
                                  fs_judged_target *target) {
  const fs_error_factors *factors = &job->factors;
  const fs_tally *totals = job->passes.totals;
  const double power =
                   job->passes.power[box].local + factors->of_multipole * job->passes.power[box].multipole,
               square = fs_dot(point, point),
               omitted = fs_power(square, job->passes.order) * fs_rough_inverse(factors->clearance - square),
               of_sources = FS_MAX(factors->even_power,
                                   totals->sum[FS_OMITTED_POWER] *
                                       fs_rough_inverse(totals->sum[FS_CHARGE_SQUARES] + DBL_MIN)),
               term = totals->most[FS_LARGEST_CHARGE] * FS_MAX(closeness, 1.0),
               slope = term * FS_MAX(closeness, 1.0), bend = slope * FS_MAX(closeness, 1.0);
  const double sums[FS_OUTPUTS] = {factors->sum[0] * (fs_square(part[0].potential) + term * term) +
                                       factors->sum[1] * fs_square(part[1].potential),
                                   factors->sum[0] *
                                           (fs_dot(part[0].gradient, part[0].gradient) + slope * slope) +
                                       factors->sum[1] * fs_dot(part[1].gradient, part[1].gradient)};
  FS_UNROLL for (int k = 0; k < FS_OUTPUTS; k++) {
    target->truncation[k] =
        power * factors->truncation[k] * (omitted * (k ? 1 : square) + of_sources * factors->of_sources[k]);
    target->rounding[k] = factors->position * (k ? 6 * bend * bend : slope * slope) + sums[k] +
                          factors->noise[k] * totals->sum[FS_CHARGE_SQUARES];
    target->most_term[k] += k ? 4 * slope : 2 * term; /* a far box is over half a side away */
  }
}

/* A particle's partners are found through its offset, so that is fetched first. The host fetches for later
 * places, and a GPU's thread for its own. */
FS_SHARED void fs_prefetch_particles(const fs_assembly *job, int64_t place) {
  const fs_partners *partners = &job->all.partners;
  const int ahead = FS_TEAM_OF(2) > 1 ? 0 : FS_ITEMS_AHEAD;
  const int32_t later = job->bins.index[FS_MIN(place + ahead, job->particles - 1)],
                sooner = job->bins.index[FS_MIN(place + ahead / 2, job->particles - 1)];
  FS_TOUCH(job->bins.box + later);
  FS_TOUCH(job->all.charge + later);
  FS_PREFETCH(job->judging.results + FS_MAX(later - job->judging.first_target, 0));
  if (!partners->offset) return;
  FS_UNROLL for (int k = 0; k < 3; k++) FS_TOUCH(job->all.copy.position[k] + later);
  FS_PREFETCH(partners->offset + later);
  FS_TOUCH(partners->partner + partners->offset[sooner]);
  FS_TOUCH(partners->scale + partners->offset[sooner]);
}

FS_SHARED void fs_assemble_target(const fs_assembly *job, int64_t item, fs_tally *verdict) {
  const fs_box_passes *passes = &job->passes;
  const int32_t place = (int32_t)item, particle = job->bins.index[place];
  fs_mail_totals(&job->judging, item);
  for (int64_t wave = item; wave < passes->numbering.boxes; wave += job->particles) {
    verdict->sum[FS_WAVE_POWERS] += passes->wave_power[wave];
    verdict->sum[FS_SQUARED_POWERS] += fs_square(passes->wave_power[wave]);
  }
  if (!fs_rows_taking(&job->judging, particle)) return;
  const int32_t box = job->bins.box[particle];
  const double closeness = fs_real_at(passes->closeness, passes->single_near, place);
  fs_result_double part[2] = {fs_result_at(passes->near_results, passes->single_near, place),
                              fs_result_at(passes->far_results, passes->single, place)};
  fs_judged_target target = fs_unjudged_target();
  double point[3];
  fs_point_in_box(passes, place, point);
  FS_TOUCH((const char *)passes->point[FS_BOX_CHARGE] +
           place * (passes->single ? sizeof(float) : sizeof(double)));
  fs_prefetch_particles(job, item);
  FS_TOUCH(passes->start + box);
  FS_TOUCH(passes->power + box);
  fs_add_curvature(job, point, &part[1], &target.sums);
  target.far_potential = part[1].potential, target.sums.potential = part[0].potential + part[1].potential;
  FS_UNROLL for (int k = 0; k < 3; k++) target.sums.gradient[k] = part[0].gradient[k] + part[1].gradient[k];
  if (job->judging.strain) fs_add_moment(target.sums.strain, 1, point, target.sums.gradient);

  if (job->all.partners.offset) fs_amend_partners(job, particle, &target);
  if (closeness * job->reach >= 1) fs_amend_close(job, particle, point, &target);
  fs_bound_terms(job, particle, place, point, &target.terms);
  fs_estimate_errors(job, box, point, closeness, part, &target);
  fs_finish_target(&job->all, &job->judging, particle, place, &target, verdict);
}

#endif
