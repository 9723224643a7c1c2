/* What the near field has taken wrongly at a target: pairs that are scaled, softened or close. */
#ifndef FS_BOXES_AMEND_H
#define FS_BOXES_AMEND_H

#include "boxes/verdict.h"
#include "quadrupoles/sources.h"

/* What the error of a target is made of, besides its own data. */
typedef struct {
  double truncation[FS_DERIVATIVES]; /* times the top power and what is omitted */
  double of_multipole;               /* from a multipole's power to a local's */
  double clearance;                  /* squared */
  double of_sources[FS_DERIVATIVES]; /* times the mean of r^(2 order + 2): what the multipoles omit */
  double even_power;                 /* that mean in an even box */
  double position, sum[2]; /* variances of a separation, and relative ones of the near and far sums */
  double higher[2];        /* what the largest quadrupole and octupole count as, a side away */
  /* Errors that do not fall with the distance, times the summed squares of the charges. */
  double noise[FS_DERIVATIVES], of_table[FS_DERIVATIVES]; /* the transforms' rounding; the table's cutoffs */
  double higher_squares; /* what the quadrupoles and octupoles add to that sum */
} fs_error_factors;

typedef struct {
  fs_particles all;
  fs_higher_column higher; /* [particle], for the units of the boxes; all zeros if there are none */
  fs_bins bins;
  fs_box_passes passes;
  fs_judging judging;
  fs_error_factors factors;
  int32_t places, waves; /* the former with the halo's, and the latter those with a power */
  double curvature;      /* 2 pi / 3 V; 0 in a slab */
  double reach;          /* within which a pair is not as the near field took it */
  double depth[3];       /* that as a fraction of each edge, and how far a source may be from its box */
} fs_assembly;

FS_SHARED void fs_point_in_box(const fs_box_passes *passes, int32_t place, double point[3]) {
  FS_UNROLL for (int k = 0; k < 3; k++) point[k] = fs_real_at(passes->point[k], passes->single, place);
}

FS_SHARED fs_radial fs_clamped_law(const fs_box_passes *passes, const double apart[3]) {
  const double square = fs_dot(apart, apart), least = fs_square(passes->close);
  return fs_newton_radial(fs_inverse_sqrt(FS_MAX(square, least)));
}

typedef struct {
  int32_t particle, source;
  double apart[3];
} fs_amended_pair;

FS_SHARED void fs_amend_plain(const fs_assembly *job, const fs_amended_pair *pair, double scale,
                              fs_radial law, fs_judged_target *target) {
  const double *apart = pair->apart, charge = scale * job->all.charge[pair->source];
  const fs_pair_term term = fs_term_of(law);
  if (charge == 0) return;
  fs_add_pair(&target->sums, charge, term, apart, job->judging.strain != NULL);
  target->most_term[FS_POTENTIAL] += fabs(charge * term.potential);
  target->most_term[FS_GRADIENT] +=
      fabs(charge * term.pull) * (fabs(apart[0]) + fabs(apart[1]) + fabs(apart[2]));
}

FS_SHARED void fs_amend_general(const fs_assembly *job, const fs_amended_pair *pair, double scale,
                                fs_radial law, fs_judged_target *target) {
  double dipole[3], pull[3];
  fs_dipole_in_sides(&job->all, pair->source, dipole);
  const double charge = job->all.charge[pair->source];
  const bool has_higher = job->higher.given != NULL;
  if (charge == 0 && fs_dot(dipole, dipole) == 0 && !has_higher) return;
  fs_field field = fs_scale_field(fs_source_field(law, pair->apart, charge, dipole), scale);
  if (has_higher) {
    const fs_higher_source higher = fs_scaled_higher(&job->higher, pair->source);
    double sum[FS_SUMS] = {0};
    fs_add_higher_term(sum, true, 3, &higher, pair->apart, law.inverse, scale);
    field = fs_add_fields(field, fs_field_of(sum, 1));
  }
  target->sums.potential += field.potential, target->most_term[FS_POTENTIAL] += fabs(field.potential);
  FS_UNROLL for (int k = 0; k < 3; k++) target->sums.gradient[k] += field.gradient[k];
  FS_UNROLL for (int i = 0; i < 6; i++) target->hessian.entry[i] += field.hessian.entry[i];
  target->most_term[FS_GRADIENT] += fs_length(field.gradient);
  target->most_term[FS_HESSIAN] += sqrt(fs_hessian_square(&field.hessian));
  fs_pull_on(&job->all, pair->particle, field.gradient, &field.hessian, pull);
  fs_add_moment(target->sums.strain, 0.5, pair->apart, pull);
}

FS_SHARED void fs_amend(const fs_assembly *job, bool general, const fs_amended_pair *pair, double scale,
                        fs_radial law, fs_judged_target *target) {
  general ? fs_amend_general(job, pair, scale, law, target) : fs_amend_plain(job, pair, scale, law, target);
}

/* With fs_amend_close, this leaves a pair its scale times its law. What each adds is continuous in the
 * distance, so they need not agree with the near field on which pairs are close. */
FS_SHARED void fs_amend_partners(const fs_assembly *job, bool general, int32_t particle,
                                 fs_judged_target *target) {
  const fs_partners *partners = &job->all.partners;
  for (int64_t entry = partners->offset[particle]; entry < partners->offset[particle + 1]; entry++) {
    fs_amended_pair pair = {particle, partners->partner[entry], {0}};
    fs_nearest_separation(&job->all, particle, pair.source, pair.apart);
    fs_amend(job, general, &pair, partners->scale[entry] - 1, fs_clamped_law(&job->passes, pair.apart),
             target);
  }
}

/* `rough` tells which image is meant. */
FS_SHARED void fs_amend_pair(const fs_assembly *job, bool general, int32_t particle, int32_t source,
                             const double rough[3], fs_judged_target *target) {
  const fs_particles *all = &job->all;
  const int64_t entry = fs_entry_for(&all->partners, particle, fs_as_listed(all, particle, source));
  const double scale = entry < 0 ? 1 : all->partners.scale[entry];
  if (scale == 0) return;
  fs_amended_pair pair = {particle, source, {0}};
  double *apart = pair.apart;
  fs_plain_separation(all, particle, source, apart);
  FS_UNROLL for (int k = 0; k < 3; k++) apart[k] = rough[k] / all->per_length - apart[k];
  fs_fraction by = fs_fraction_of(&all->lattice, apart);
  FS_UNROLL for (int a = 0; a < 3; a++) by.along[a] = rint(by.along[a]);
  fs_separation_by(all, particle, source, by, apart);
  fs_amend(job, general, &pair, -scale, fs_clamped_law(&job->passes, apart), target);
  fs_amend(job, general, &pair, scale, fs_whole_law(all, particle, source, apart), target);
}

FS_SHARED void fs_amend_close(const fs_assembly *job, bool general, int32_t particle, const double point[3],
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
            fs_amend_pair(job, general, particle, job->bins.index[place], rough, target);
        }
      }
}

#endif
