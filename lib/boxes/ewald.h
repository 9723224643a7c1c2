/* The steps of a plain Ewald sum (1921, Ann. Phys. 369, 253), which is the quickest for a few hundred
 * particles. The cell is one box, and all is in double. */
#ifndef FS_BOXES_EWALD_H
#define FS_BOXES_EWALD_H

#include "boxes/screening.h"
#include "boxes/verdict.h"
#include "boxes/waves.h"

enum { FS_EWALD_TEAM = 32 }; /* items to a target */

/* A wave has h, k and l turns along the edges, with h >= 0. A line is the waves of one h and k. */
typedef struct {
  int32_t h, k;
  int32_t most; /* |l| within the cutoff; negative if there is none */
} fs_wave_line;

/* What all images of a unit charge do at a particle, and the squared terms of the nearest. */
typedef struct {
  fs_pair_sums sums;
  float square[FS_OUTPUTS];
} fs_ewald_pair;

typedef struct {
  fs_particles all;
  fs_judging judging;
  fs_box_shape shape;
  const double *point[4];      /* [particle] */
  int32_t particles, turns[3]; /* the most along each edge */
  fs_split split;
  double cutoff, wave_cutoff;
  double reach;               /* within which a pair is summed with care */
  double depth[3];            /* the cutoff, as a fraction of each edge */
  double omitted[FS_OUTPUTS]; /* variances, over the summed squares of the charges */
  fs_complex *phase[3];       /* [turns][particle] */
  fs_ewald_pair *pair;        /* [particle][how far the source follows it, round the end]; to half of them */
  fs_wave_line *line;
  fs_complex *amplitude;   /* [line][|l|][sign]: a wave's part of the potential at the origin */
  fs_hessian *wave_strain; /* [line][|l|]; null without a virial */
} fs_ewald_sum;

FS_SHARED int32_t fs_line_count(const fs_ewald_sum *job) {
  return (job->turns[0] + 1) * (2 * job->turns[1] + 1);
}

FS_SHARED int64_t fs_wave_items(const fs_ewald_sum *job) {
  return (int64_t)fs_line_count(job) * (job->turns[2] + 1);
}
FS_SHARED int32_t fs_pairs_in_a_row(const fs_ewald_sum *job) { return job->particles / 2 + 1; }

FS_SHARED void fs_find_phases(const fs_ewald_sum *job, int64_t particle) {
  const double point[3] = {job->point[0][particle], job->point[1][particle], job->point[2][particle]};
  FS_UNROLL for (int a = 0; a < 3; a++) {
    const double angle = FS_TWO_PI * fs_dot(job->shape.dual[a], point);
    const fs_complex step = {cos(angle), sin(angle)};
    fs_complex phase = {1, 0};
    for (int64_t turns = 0; turns <= job->turns[a]; turns++, phase = fs_times(phase, step))
      job->phase[a][turns * job->particles + particle] = phase;
  }
}

FS_SHARED fs_wave_line fs_line_at(const fs_ewald_sum *job, int32_t number) {
  const double *along = job->shape.dual[2], square = fs_dot(along, along);
  fs_wave_line line = {number / (2 * job->turns[1] + 1), number % (2 * job->turns[1] + 1) - job->turns[1],
                       -1};
  double wave[3];
  fs_combine(job->shape.dual, line.h, line.k, 0, wave);
  const double middle = fs_dot(wave, along) / square,
               half =
                   middle * middle + (fs_square(job->wave_cutoff / FS_TWO_PI) - fs_dot(wave, wave)) / square;
  if (half >= 0 && (line.h > 0 || line.k >= 0))
    line.most = (int32_t)fmin(fabs(middle) + sqrt(half), (double)job->turns[2]);
  return line;
}

FS_SHARED fs_complex fs_line_phase(const fs_ewald_sum *job, fs_wave_line line, int32_t particle) {
  fs_complex second = job->phase[1][(int64_t)(line.k < 0 ? -line.k : line.k) * job->particles + particle];
  second.im = line.k < 0 ? -second.im : second.im;
  return fs_times(job->phase[0][(int64_t)line.h * job->particles + particle], second);
}

/* An item is a line's waves l and -l. */
FS_SHARED void fs_sum_waves(const fs_ewald_sum *job, int64_t item) {
  const fs_wave_line line = fs_line_at(job, (int32_t)(item / (job->turns[2] + 1)));
  const int32_t l = (int32_t)(item % (job->turns[2] + 1));
  if (l == 0) job->line[item / (job->turns[2] + 1)] = line;
  fs_complex even = {0, 0}, odd = {0, 0};
  fs_hessian strain = {{0, 0, 0, 0, 0, 0}};
  FS_LOAD_AHEAD
  for (int32_t source = 0; source < (l <= line.most ? job->particles : 0); source++) {
    const fs_complex across = fs_line_phase(job, line, source),
                     along = job->phase[2][(int64_t)l * job->particles + source];
    const double charge = job->point[FS_BOX_CHARGE][source], cosine = charge * along.re,
                 sine = charge * along.im;
    even.re += cosine * across.re, even.im += cosine * across.im;
    odd.re += sine * across.re, odd.im += sine * across.im;
  }
  for (int sign = 1; sign >= -1; sign -= 2) {
    const fs_complex factor = {even.re - sign * odd.im, even.im + sign * odd.re};
    fs_wave wave = {{0, 0, 0}, 0, 0, 0};
    fs_combine(job->shape.dual, FS_TWO_PI * line.h, FS_TWO_PI * line.k, FS_TWO_PI * sign * l, wave.at);
    if (l <= line.most) fs_weigh_wave(&job->split, &wave);
    /* Any line but the one through the origin stands for its opposite too, and holds l = 0 twice. */
    const double copies = (line.h || line.k ? 2 : 1) * (l ? 1 : 0.5);
    const fs_complex amplitude = {copies * wave.weight * factor.re, -copies * wave.weight * factor.im};
    job->amplitude[2 * item + (sign < 0)] = amplitude;
    if (job->wave_strain && l <= line.most)
      fs_strain_weight(&job->split, &wave, copies * (factor.re * factor.re + factor.im * factor.im) / 2,
                       strain.entry);
  }
  if (job->wave_strain) job->wave_strain[item] = strain;
}

FS_SHARED void fs_add_line(const fs_ewald_sum *job, int32_t number, int32_t particle, fs_pair_sums *sums) {
  const fs_wave_line line = job->line[number];
  const fs_complex *amplitude = job->amplitude + 2 * (int64_t)number * (job->turns[2] + 1);
  if (line.most < 0) return;
  fs_complex value = {0, 0}, by_l = {0, 0};
  for (int64_t l = 0; l <= line.most; l++) {
    const fs_complex along = job->phase[2][l * job->particles + particle], back = {along.re, -along.im};
    const fs_complex up = fs_times(amplitude[2 * l], along), down = fs_times(amplitude[2 * l + 1], back);
    value.re += up.re + down.re, value.im += up.im + down.im;
    by_l.re += (double)l * (up.re - down.re), by_l.im += (double)l * (up.im - down.im);
  }
  const fs_complex across = fs_line_phase(job, line, particle);
  value = fs_times(value, across), by_l = fs_times(by_l, across);
  double slope[3];
  fs_combine(job->shape.dual, line.h * value.im, line.k * value.im, by_l.im, slope);
  sums->potential += value.re;
  FS_UNROLL for (int k = 0; k < 3; k++) sums->gradient[k] -= FS_TWO_PI * slope[k];
}

FS_SHARED void fs_add_screened(const fs_ewald_sum *job, const double apart[3], bool removed,
                               fs_pair_sums *sums) {
  double weight[2];
  if (!removed && fs_dot(apart, apart) > fs_square(job->cutoff)) return;
  fs_screen(job->split.alpha, fs_dot(apart, apart), removed, 1, weight);
  const fs_pair_term term = {weight[0], weight[1]};
  fs_add_pair(sums, 1, term, apart, job->judging.strain != NULL);
}

/* Only a pair's nearest image may be scaled or close. Sets `nearest` to that one's separation. */
FS_SHARED void fs_add_nearest(const fs_ewald_sum *job, int32_t particle, int32_t source, double scale,
                              double nearest[3], fs_ewald_pair *pair) {
  fs_nearest_separation(&job->all, particle, source, nearest);
  fs_add_screened(job, nearest, true, &pair->sums);
  if (scale == 0) return;
  const fs_pair_term whole = fs_term_of(fs_whole_law(&job->all, particle, source, nearest));
  fs_add_pair(&pair->sums, scale, whole, nearest, job->judging.strain != NULL);
  pair->square[FS_POTENTIAL] = (float)fs_square(scale * whole.potential);
  pair->square[FS_GRADIENT] = (float)(fs_square(scale * whole.pull) * fs_dot(nearest, nearest));
}

/* The whole edges that may take an image at `fraction` to within a `depth` of the target, along each. */
typedef struct {
  int low[3], high[3];
} fs_image_block;

FS_SHARED fs_image_block fs_images_within(const double depth[3], const double fraction[3]) {
  fs_image_block block;
  FS_UNROLL for (int a = 0; a < 3; a++) block.low[a] = -(int)(depth[a] + fraction[a]),
                                        block.high[a] = (int)(depth[a] - fraction[a]);
  return block;
}

FS_SHARED fs_ewald_pair fs_sum_images(const fs_ewald_sum *job, int32_t particle, int32_t source) {
  const int64_t entry = fs_entry_for(&job->all.partners, particle, source);
  fs_ewald_pair pair = {{0, {0, 0, 0}, {0, 0, 0, 0, 0, 0}}, {0, 0}};
  double first[3], fraction[3];
  FS_UNROLL for (int k = 0; k < 3; k++) first[k] = job->point[k][particle] - job->point[k][source];
  FS_UNROLL for (int a = 0; a < 3; a++) fraction[a] = fs_dot(job->shape.dual[a], first),
                                        fraction[a] -= rint(fraction[a]);
  fs_combine(job->shape.edge, fraction[0], fraction[1], fraction[2], first);
  if (entry >= 0 || fs_dot(first, first) < fs_square(job->reach)) {
    const double scale = entry < 0 ? 1 : job->all.partners.scale[entry];
    fs_add_nearest(job, particle, source, source == particle ? 0 : scale, first, &pair);
    FS_UNROLL for (int a = 0; a < 3; a++) fraction[a] = fs_dot(job->shape.dual[a], first);
  } else {
    fs_add_screened(job, first, false, &pair.sums);
    pair.square[FS_POTENTIAL] = 1 / (float)fs_dot(first, first);
    pair.square[FS_GRADIENT] = pair.square[FS_POTENTIAL] * pair.square[FS_POTENTIAL];
  }

  const fs_image_block block = fs_images_within(job->depth, fraction);
  for (int a = block.low[0]; a <= block.high[0]; a++)
    for (int b = block.low[1]; b <= block.high[1]; b++)
      for (int c = block.low[2]; c <= block.high[2]; c++) {
        double apart[3];
        if (!a && !b && !c) continue;
        fs_combine(job->shape.edge, fraction[0] + a, fraction[1] + b, fraction[2] + c, apart);
        fs_add_screened(job, apart, false, &pair.sums);
      }
  return pair;
}

FS_SHARED int32_t fs_source_of_pair(const fs_ewald_sum *job, int32_t pair) {
  return (pair / fs_pairs_in_a_row(job) + pair % fs_pairs_in_a_row(job)) % job->particles;
}

/* The items are those of the waves, and then the pairs. */
FS_SHARED void fs_sum_terms(const fs_ewald_sum *job, int64_t item) {
  const int32_t pair = (int32_t)(item - fs_wave_items(job)), particle = pair / fs_pairs_in_a_row(job);
  if (pair < 0)
    fs_sum_waves(job, item);
  else
    job->pair[pair] = fs_sum_images(job, particle, fs_source_of_pair(job, pair));
}

/* Follows fs_sum_terms, which has softened a pair's nearest image. Clouds reach the others too, and keep the
 * mean potential at zero. */
FS_SHARED void fs_overlap_clouds(const fs_ewald_sum *job, int64_t pair) {
  const int32_t particle = (int32_t)pair / fs_pairs_in_a_row(job),
                source = fs_source_of_pair(job, (int32_t)pair);
  const double length = fs_length_of_pair(&job->all, particle, source),
               reach = fs_reach(job->all.law) * length;
  const double mean = fs_cloud_deficit(length * length) / job->split.volume;
  const bool strains = job->judging.strain != NULL;
  fs_pair_sums sums = job->pair[pair].sums;
  sums.potential += mean;
  FS_UNROLL for (int k = 0; k < 3; k++) sums.strain[k] -= 0.5 * mean;
  double nearest[3], fraction[3], depth[3];
  fs_nearest_separation(&job->all, particle, source, nearest);
  FS_UNROLL for (int a = 0; a < 3; a++) fraction[a] = fs_dot(job->shape.dual[a], nearest),
                                        depth[a] = reach * fs_length(job->shape.dual[a]);
  const fs_image_block block = fs_images_within(depth, fraction);
  for (int a = block.low[0]; a <= block.high[0]; a++)
    for (int b = block.low[1]; b <= block.high[1]; b++)
      for (int c = block.low[2]; c <= block.high[2]; c++) {
        double apart[3];
        fs_combine(job->shape.edge, fraction[0] + a, fraction[1] + b, fraction[2] + c, apart);
        const double square = fs_dot(apart, apart);
        if ((!a && !b && !c) || square >= reach * reach) continue;
        const fs_pair_term soft = fs_term_of(fs_radial_at(job->all.law, square, length)),
                           plain = fs_term_of(fs_newton_radial(fs_inverse_sqrt(square))),
                           change = {soft.potential - plain.potential, soft.pull - plain.pull};
        fs_add_pair(&sums, 1, change, apart, strains);
      }
  job->pair[pair].sums = sums;
}

FS_SHARED void fs_add_images(const fs_ewald_sum *job, int32_t particle, int32_t source,
                             fs_judged_target *target) {
  const int32_t after = source - particle + (source < particle ? job->particles : 0),
                row = fs_pairs_in_a_row(job);
  const fs_ewald_pair *pair =
      job->pair + (after < row ? particle * row + after : source * row + job->particles - after);
  const double charge = job->point[FS_BOX_CHARGE][source];
  if (charge == 0) return;
  target->sums.potential += charge * pair->sums.potential;
  FS_UNROLL for (int k = 0; k < 3; k++) target->sums.gradient[k] +=
      (after < row ? charge : -charge) * pair->sums.gradient[k];
  FS_UNROLL for (int i = 0; i < 6; i++) target->sums.strain[i] += charge * pair->sums.strain[i];
  FS_UNROLL for (int k = 0; k < FS_OUTPUTS; k++)
      fs_see_square(&target->terms, k, (float)(charge * charge * pair->square[k]));
}

FS_SHARED void fs_merge_targets(int team, fs_judged_target *target) {
  fs_team_add(team, &target->sums.potential, 1), fs_team_add(team, target->sums.gradient, 3);
  fs_team_add(team, target->sums.strain, 6);
  for (int apart = 1; apart < team; apart *= 2) {
    FS_UNROLL for (int k = 0; k < FS_OUTPUTS; k++) {
      const float first = (float)fs_partner(team, target->terms.first[k], apart),
                  second = (float)fs_partner(team, target->terms.second[k], apart);
      fs_see_square(&target->terms, k, first), fs_see_square(&target->terms, k, second);
    }
  }
}

FS_SHARED void fs_sum_at_particle(const fs_ewald_sum *job, int64_t item, fs_tally *verdict) {
  const int team = FS_TEAM_OF(FS_EWALD_TEAM), member = (int)(item % FS_EWALD_TEAM);
  const int32_t particle = (int32_t)(item / FS_EWALD_TEAM);
  fs_mail_totals(&job->judging, item);
  if (member >= team || !fs_rows_taking(&job->judging, particle)) return;
  fs_judged_target target = fs_unjudged_target();
  for (int32_t line = member; line < fs_line_count(job); line += team)
    fs_add_line(job, line, particle, &target.sums);
  for (int32_t source = member; source < job->particles; source += team)
    fs_add_images(job, particle, source, &target);
  fs_merge_targets(team, &target);
  FS_UNROLL for (int k = 0; k < FS_OUTPUTS; k++) {
    target.most_term[k] = sqrt((double)target.terms.first[k]);
    target.truncation[k] = job->omitted[k] * job->judging.totals->sum[FS_CHARGE_SQUARES];
  }
  if (member == 0) fs_finish_target(&job->all, &job->judging, false, particle, particle, &target, verdict);
}

#endif
