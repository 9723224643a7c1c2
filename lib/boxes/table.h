/* The table of each wave k: the sum of V_n^m(R) exp(-i k.R) over all far boxes of the endless lattice. By
 * Ewald's split, it is the transform of screened harmonics at a few offsets, plus terms at the aliases of k.
 * The same terms give the far field's derivative by a strain of the lattice. */
#ifndef FS_BOXES_TABLE_H
#define FS_BOXES_TABLE_H

#include "base/team.h"
#include "boxes/screening.h"
#include "boxes/waves.h"

enum { FS_TABLE_TEAM = 16 }; /* items to an offset or a wave, which share out the orders */
enum { FS_TABLE_DEGREES = 2 * FS_HIGHEST_BOX_ORDER + 2, FS_ALIASES_AT_ONCE = 8 };

typedef struct {
  fs_numbering numbering;
  fs_box_shape shape;
  fs_near_boxes near;
  double volume, alpha, cutoff, wave_cutoff;
  int32_t reach[3]; /* of the offsets along each axis */
  int32_t degree, offsets, waves;
  double per_box, most_turns[3];     /* 1 / boxes; and an alias's turns from a box to the next */
  double of_alias[FS_TABLE_DEGREES]; /* 1 / (2n - 1)!! */
  const fs_phases *phases;           /* [wave] */
  bool single;
  void *at_offsets, *at_waves; /* the harmonics; for a strain, their coefficients in the energy */
} fs_table_job;

/* The harmonics r^(2n + 1) V_n^m at some points, each times its point's weight and its degree's. The points
 * are one offset; or aliases of one wave, whose harmonics are also multiplied by (-i)^n. */
typedef struct {
  bool aliases;
  int points;
  double point[FS_ALIASES_AT_ONCE][3], of_point[FS_ALIASES_AT_ONCE];
  double of_degree[FS_TABLE_DEGREES];
} fs_lattice_terms;

FS_SHARED bool fs_is_near(const fs_near_boxes *near, const int32_t offset[3], double square) {
  for (int i = 0; square < 1.01 * near->square && i < near->count; i++)
    if (near->offset[i][0] == offset[0] && near->offset[i][1] == offset[1] && near->offset[i][2] == offset[2])
      return true;
  return false;
}

/* False beyond the cutoff. */
FS_SHARED bool fs_terms_at_offset(const fs_table_job *job, int32_t number, fs_lattice_terms *terms) {
  int32_t offset[3];
  FS_UNROLL for (int a = 2; a >= 0; a--) {
    offset[a] = number % (2 * job->reach[a] + 1) - job->reach[a];
    number /= 2 * job->reach[a] + 1;
  }
  fs_combine(job->shape.edge, offset[0], offset[1], offset[2], terms->point[0]);
  const double square = fs_dot(terms->point[0], terms->point[0]);
  if (square > fs_square(job->cutoff)) return false;
  terms->aliases = false, terms->points = 1, terms->of_point[0] = 1;
  fs_screen(job->alpha, square, fs_is_near(&job->near, offset, square), job->degree + 1, terms->of_degree);
  return true;
}

/* A wave's phases from a box to the next, in turns times the boxes, are these plus multiples of the boxes. */
typedef struct {
  double least[3];
  int32_t count[3], next;
} fs_aliases;

FS_SHARED fs_aliases fs_aliases_of(const fs_table_job *job, int32_t wave) {
  const fs_phases phases = job->phases[wave];
  const double boxes = job->numbering.boxes;
  fs_aliases aliases;
  FS_UNROLL for (int a = 0; a < 3; a++) {
    const double turns = (double)phases.along[a] * job->per_box, first = ceil(-job->most_turns[a] - turns);
    aliases.least[a] = (double)phases.along[a] + boxes * first;
    aliases.count[a] = 1 + (int32_t)floor(job->most_turns[a] - turns - first);
  }
  aliases.next = 0;
  return aliases;
}

/* False once there are no more. */
FS_SHARED bool fs_terms_at_aliases(const fs_table_job *job, fs_aliases *aliases, fs_lattice_terms *terms) {
  terms->aliases = true, terms->points = 0;
  while (aliases->next < aliases->count[0] * aliases->count[1] * aliases->count[2] &&
         terms->points < FS_ALIASES_AT_ONCE) {
    double phase[3], *point = terms->point[terms->points];
    int32_t number = aliases->next++;
    FS_UNROLL for (int a = 0; a < 3; a++) {
      phase[a] = FS_TWO_PI * job->per_box *
                 (aliases->least[a] + (double)job->numbering.boxes * (number % aliases->count[a]));
      number /= aliases->count[a];
    }
    fs_combine(job->shape.dual, phase[0], phase[1], phase[2], point);
    if (fs_dot(point, point) <= fs_square(job->wave_cutoff))
      terms->of_point[terms->points++] = fs_wave_weight(job->alpha, job->volume, fs_dot(point, point));
  }
  return terms->points > 0;
}

/* Times (-i)^quarters. */
FS_SHARED fs_complex fs_turn_back(fs_complex value, int quarters) {
  const double sign = quarters & 2 ? -1 : 1;
  const fs_complex turned = {sign * (quarters & 1 ? value.im : value.re),
                             sign * (quarters & 1 ? -value.re : value.im)};
  return turned;
}

/* (2m - 1)!! (x + i y)^m, from that of order `from`. */
FS_SHARED fs_complex fs_raise_order(fs_complex diagonal, const double point[3], int from, int m) {
  for (; from < m; from++) {
    const fs_complex factor = {(2 * from + 1) * point[0], (2 * from + 1) * point[1]};
    diagonal = fs_times(diagonal, factor);
  }
  return diagonal;
}

/* Where a loop over the degrees of order m starts, to skip those below m. A team's members then go abreast,
 * and touch the same lines of memory. */
FS_SHARED int fs_first_abreast(int m) { return m - m % FS_TEAM_OF(FS_TABLE_TEAM); }

FS_SHARED double fs_degree_weight(const fs_table_job *job, const fs_lattice_terms *terms, int n) {
  return terms->aliases ? job->of_alias[n] : terms->of_degree[n];
}

/* Adds aliases to a row, or sets it to an offset's terms. */
FS_SHARED void fs_put_terms(const fs_table_job *job, const fs_lattice_terms *terms, int member, void *rows,
                            int64_t row) {
  const int team = FS_TEAM_OF(FS_TABLE_TEAM);
  const int64_t start = row * fs_row_width(job->degree, job->single);
  const fs_complex zero = {0, 0}, one = {1, 0};
  fs_complex diagonal[FS_ALIASES_AT_ONCE], column[FS_TABLE_DEGREES];
  for (int i = 0; i < FS_ALIASES_AT_ONCE; i++) diagonal[i] = one;
  for (int m = member; m <= job->degree; m += team) {
    FS_LOAD_AHEAD
    for (int n = fs_first_abreast(m); n <= job->degree; n++)
      if (n >= m)
        column[n] = terms->aliases
                        ? fs_turn_back(fs_complex_at(rows, job->single, start + fs_table_index(n, m)), 3 * n)
                        : zero;
    for (int i = 0; i < terms->points; i++) {
      const double *point = terms->point[i], z = point[2], square = fs_dot(point, point);
      const fs_complex factor = diagonal[i] = fs_raise_order(diagonal[i], point, FS_MAX(m - team, 0), m);
      double now = terms->of_point[i], before = 0;
      for (int n = fs_first_abreast(m); n <= job->degree; n++) {
        if (n < m) continue;
        const double size = fs_degree_weight(job, terms, n) * now,
                     next = (2 * n + 1) * z * now - (n * n - m * m) * square * before;
        column[n].re += size * factor.re, column[n].im += size * factor.im;
        before = now, now = next;
      }
    }
    for (int n = fs_first_abreast(m); n <= job->degree; n++) {
      if (n < m) continue;
      const fs_complex value = fs_turn_back(column[n], terms->aliases * n);
      fs_put_complex(rows, job->single, start + fs_table_index(n, m), value.re, value.im);
    }
  }
}

FS_SHARED void fs_fill_offset(const fs_table_job *job, int64_t item) {
  const int team = FS_TEAM_OF(FS_TABLE_TEAM), member = (int)(item % FS_TABLE_TEAM),
            width = fs_row_width(job->degree, job->single);
  const int64_t offset = item / FS_TABLE_TEAM;
  if (member >= team) return;
  fs_lattice_terms terms;
  const bool within = fs_terms_at_offset(job, (int32_t)offset, &terms);
  if (within) fs_put_terms(job, &terms, member, job->at_offsets, offset);
  for (int i = member + (within ? fs_table_size(job->degree) : 0); i < width; i += team)
    fs_put_complex(job->at_offsets, job->single, offset * width + i, 0, 0);
}

/* Follows the transform of the offsets. */
FS_SHARED void fs_add_aliases(const fs_table_job *job, int64_t item) {
  const int member = (int)(item % FS_TABLE_TEAM);
  if (member >= FS_TEAM_OF(FS_TABLE_TEAM)) return;
  fs_lattice_terms terms;
  for (fs_aliases aliases = fs_aliases_of(job, (int32_t)(item / FS_TABLE_TEAM));
       fs_terms_at_aliases(job, &aliases, &terms);)
    fs_put_terms(job, &terms, member, job->at_waves, item / FS_TABLE_TEAM);
}

/* Of the terms of order m at one point: sets Re sum of conj(column) terms, and its gradient. `lower` is the
 * diagonal of order m - 1. */
FS_SHARED double fs_weigh_column(const fs_table_job *job, const fs_lattice_terms *terms,
                                 const double point[3], int m, fs_complex lower, const fs_complex column[],
                                 double gradient[3]) {
  const fs_complex diagonal = fs_raise_order(lower, point, FS_MAX(m - 1, 0), m);
  const double z = point[2], square = fs_dot(point, point);
  /* Each is a value, its derivative by z, and that by r^2. */
  double now[3] = {1, 0, 0}, before[3] = {0, 0, 0};
  fs_complex sum[3] = {{0, 0}, {0, 0}, {0, 0}};
  for (int n = fs_first_abreast(m); n <= job->degree; n++) {
    if (n < m) continue;
    const double weight = fs_degree_weight(job, terms, n),
                 slope = terms->aliases ? 0 : -(n + 0.5) * terms->of_degree[n + 1];
    const double size[3] = {weight * now[0], weight * now[1], weight * now[2] + slope * now[0]},
                 up = 2 * n + 1, down = n * n - m * m, own[3] = {0, up * now[0], -down * before[0]};
    FS_UNROLL for (int i = 0; i < 3; i++) {
      const double next = up * z * now[i] - down * square * before[i] + own[i];
      sum[i].re += size[i] * column[n].re, sum[i].im += size[i] * column[n].im;
      before[i] = now[i], now[i] = next;
    }
  }
  const double value = sum[0].re * diagonal.re + sum[0].im * diagonal.im,
               by_square = sum[2].re * diagonal.re + sum[2].im * diagonal.im +
                           (terms->aliases ? value * fs_wave_slope(job->alpha, square) : 0);
  gradient[0] = m * (2 * m - 1) * (sum[0].re * lower.re + sum[0].im * lower.im);
  gradient[1] = m * (2 * m - 1) * (sum[0].im * lower.re - sum[0].re * lower.im);
  gradient[2] = sum[1].re * diagonal.re + sum[1].im * diagonal.im;
  FS_UNROLL for (int k = 0; k < 3; k++) gradient[k] += 2 * by_square * point[k];
  return value;
}

/* Adds the derivative of Re sum of conj(coefficient) term. A strain moves an offset with it, an alias against
 * it, and changes the volume in an alias's weight. */
FS_SHARED void fs_strain_terms(const fs_table_job *job, const fs_lattice_terms *terms, int member,
                               const void *rows, int64_t row, fs_tally *strain) {
  const int team = FS_TEAM_OF(FS_TABLE_TEAM);
  const int64_t start = row * fs_row_width(job->degree, job->single);
  const fs_complex one = {1, 0};
  fs_complex lower[FS_ALIASES_AT_ONCE], column[FS_TABLE_DEGREES];
  for (int i = 0; i < FS_ALIASES_AT_ONCE; i++) lower[i] = one;
  for (int m = member; m <= job->degree; m += team) {
    FS_LOAD_AHEAD
    for (int n = fs_first_abreast(m); n <= job->degree; n++)
      if (n >= m)
        column[n] = fs_turn_back(fs_complex_at(rows, job->single, start + fs_table_index(n, m)),
                                 3 * n * terms->aliases);
    for (int i = 0; i < terms->points; i++) {
      const double *point = terms->point[i], weight = terms->of_point[i];
      double gradient[3];
      lower[i] = fs_raise_order(lower[i], point, FS_MAX(m - team - 1, 0), m - 1);
      const double energy = weight * fs_weigh_column(job, terms, point, m, lower[i], column, gradient);
      fs_add_moment(strain->sum, terms->aliases ? -weight : weight, point, gradient);
      FS_UNROLL for (int k = 0; k < 3; k++) strain->sum[k] -= terms->aliases ? energy : 0;
    }
  }
}

/* The items are the offsets, and then the waves. */
FS_SHARED void fs_strain_table(const fs_table_job *job, int64_t item, fs_tally *strain) {
  const int member = (int)(item % FS_TABLE_TEAM);
  const int32_t number = (int32_t)(item / FS_TABLE_TEAM), wave = number - job->offsets;
  fs_lattice_terms terms;
  if (member >= FS_TEAM_OF(FS_TABLE_TEAM)) return;
  if (wave < 0) {
    if (fs_terms_at_offset(job, number, &terms))
      fs_strain_terms(job, &terms, member, job->at_offsets, number, strain);
    return;
  }
  for (fs_aliases aliases = fs_aliases_of(job, wave); fs_terms_at_aliases(job, &aliases, &terms);)
    fs_strain_terms(job, &terms, member, job->at_waves, wave, strain);
}

#endif
