/* The table of each wave k: the sum of V_n^m(R) exp(-i k.R) over all far boxes of the endless lattice. By
 * Ewald's split, it is the transform of screened harmonics at a few offsets, plus terms at the aliases of k.
 * The same terms give the far field's derivative by a strain of the lattice. */
#ifndef FS_BOXES_TABLE_H
#define FS_BOXES_TABLE_H

#include "base/team.h"
#include "boxes/cylinder.h"
#include "boxes/waves.h"

enum { FS_TABLE_TEAM = 16 }; /* items to an offset or a wave, which share out the orders */
enum { FS_TABLE_DEGREES = 2 * FS_HIGHEST_BOX_ORDER + 2, FS_ALIASES_AT_ONCE = 2 };
enum { FS_DEGREES_AT_ONCE = FS_TEAM_OF(6) }; /* whose loads a GPU has under way together */

typedef struct {
  fs_numbering numbering;
  fs_box_shape shape;
  fs_near_boxes near;
  fs_split split;
  double period; /* of a wire; else 0 */
  double cutoff, wave_cutoff;
  int32_t reach[3]; /* of the offsets along each axis */
  int32_t degree, offsets, waves;
  double per_box, most_turns[3]; /* 1 / boxes; and an alias's turns from a box to the next */
  double per_odd[FS_TABLE_DEGREES + FS_TABLE_TEAM]; /* 1 / (2n - 1), which spares a GPU's slow division */
  const fs_phases *phases;                          /* [wave] */
  int32_t most_aliases, *aliases;                   /* [wave]: how many it has */
  fs_wave *alias;                                   /* [wave][most_aliases] */
  bool single;
  void *at_offsets, *at_waves; /* the harmonics; for a strain, their coefficients in the energy */
  fs_hessian *strain;          /* [offset], and then [wave] */
} fs_table_job;

FS_SHARED bool fs_is_near(const fs_near_boxes *near, const int32_t offset[3], double square) {
  for (int i = 0; square < 1.01 * near->square && i < near->count; i++)
    if (near->offset[i][0] == offset[0] && near->offset[i][1] == offset[1] && near->offset[i][2] == offset[2])
      return true;
  return false;
}

/* An offset's terms are the monic harmonics (x + i y)^m p_{n,m} of math/harmonics.h, times of_degree[n].
 * False beyond the cutoff. */
FS_SHARED bool fs_weigh_offset(const fs_table_job *job, int32_t number, fs_wave *point, double of_degree[]) {
  int32_t offset[3];
  FS_UNROLL for (int a = 2; a >= 0; a--) {
    offset[a] = number % (2 * job->reach[a] + 1) - job->reach[a];
    number /= 2 * job->reach[a] + 1;
  }
  fs_combine(job->shape.edge, offset[0], offset[1], offset[2], point->at);
  const double square = fs_dot(point->at, point->at);
  if (square > fs_square(job->cutoff)) return false;
  fs_screen(job->split.alpha, square, fs_is_near(&job->near, offset, square), job->degree + 1, of_degree);
  double odd = 1;
  for (int n = 1; n <= job->degree + 1; n++) of_degree[n] *= odd *= 2 * n - 1;
  point->weight = 1;
  return true;
}

/* A wave's phases from a box to the next, in turns times the boxes, are the same for all its aliases but for
 * multiples of the boxes. An alias's terms are the monic harmonics, times its weight and (-i)^n. The list is
 * filled up with weightless ones, to a multiple of those that are taken at once. */
FS_SHARED void fs_list_aliases(const fs_table_job *job, int32_t wave) {
  const double boxes = job->numbering.boxes;
  double least[3];
  int count[3], listed = 0;
  fs_wave *list = job->alias + (int64_t)wave * job->most_aliases, alias;
  FS_UNROLL for (int a = 0; a < 3; a++) {
    const double phase = (double)job->phases[wave].along[a], turns = phase * job->per_box,
                 first = ceil(-job->most_turns[a] - turns);
    least[a] = phase + boxes * first, count[a] = 1 + (int)floor(job->most_turns[a] - turns - first);
  }
  const double unit = FS_TWO_PI * job->per_box;
  for (int a = 0; a < count[0]; a++)
    for (int b = 0; b < count[1]; b++)
      for (int c = 0; c < count[2]; c++) {
        fs_combine(job->shape.dual, unit * (least[0] + boxes * a), unit * (least[1] + boxes * b),
                   unit * (least[2] + boxes * c), alias.at);
        if (fs_dot(alias.at, alias.at) > fs_square(job->wave_cutoff)) continue;
        job->period > 0 ? fs_weigh_wave_of_wire(&job->split, job->period, &alias)
                        : fs_weigh_wave(&job->split, &alias);
        list[listed++] = alias;
      }
  const fs_wave none = {{0, 0, 0}, 0, 0, 0};
  for (job->aliases[wave] = listed; listed % FS_ALIASES_AT_ONCE;) list[listed++] = none;
}

/* Times (-i)^quarters. */
FS_SHARED fs_complex fs_turn_back(fs_complex value, int quarters) {
  const double sign = quarters & 2 ? -1 : 1;
  const fs_complex turned = {sign * (quarters & 1 ? value.im : value.re),
                             sign * (quarters & 1 ? -value.re : value.im)};
  return turned;
}

/* Where a loop over the degrees of order m starts, to skip those below m. A team's members then go abreast,
 * and touch the same lines of memory. */
FS_SHARED int fs_first_abreast(int m) { return m - m % FS_TEAM_OF(FS_TABLE_TEAM); }

/* A point's monic harmonics of one order, from degree to degree. */
typedef struct {
  double z, square, now, before;
  fs_complex diagonal, lower; /* (x + i y)^m and (x + i y)^(m - 1), times the point's factor */
} fs_column;

FS_SHARED fs_column fs_start_column(const double at[3], double factor, int m) {
  const fs_complex across = {at[0], at[1]};
  fs_complex lower = {factor, 0}, power = across;
  for (int bits = FS_MAX(m - 1, 0); bits; bits >>= 1, power = fs_times(power, power))
    if (bits & 1) lower = fs_times(lower, power);
  const fs_column column = {at[2], fs_dot(at, at), 0, 0, m ? fs_times(lower, across) : lower, lower};
  return column;
}

/* To degree n, from the one below. Below degree m it stays zero. `recurrence` is fs_recurrence(n - 1, m). */
FS_SHARED double fs_climb_column(fs_column *column, bool starts, double recurrence) {
  const double next = column->z * column->now - recurrence * column->square * column->before;
  column->before = column->now;
  return column->now = starts ? 1 : next;
}

FS_SHARED double fs_recurrence_below(const fs_table_job *job, int n, double degree, double order) {
  return (fs_square(degree - 1) - order * order) * job->per_odd[n] * job->per_odd[FS_MAX(n - 1, 0)];
}

/* Zero outside the row. */
FS_SHARED fs_complex fs_term_in(const fs_table_job *job, bool single, const void *row, int n, int m) {
  const fs_complex zero = {0, 0};
  return m >= 0 && m <= n && n <= job->degree ? fs_complex_at(row, single, fs_table_index(n, m)) : zero;
}

FS_SHARED void *fs_row_in(const fs_table_job *job, void *rows, int64_t row) {
  return (char *)rows + 2 * fs_real_bytes(job->single) * row * fs_row_width(job->degree, job->single);
}

FS_SHARED void fs_add_multiple(fs_complex *sum, double factor, fs_complex value) {
  sum->re += factor * value.re, sum->im += factor * value.im;
}

/* Sets order m of an offset's row; or, without `of_degree`, adds some aliases to that of a wave's. */
FS_SHARED void fs_put_column(const fs_table_job *job, bool single, const fs_wave point[],
                             const double of_degree[], int m, void *row) {
  const int points = of_degree ? 1 : FS_ALIASES_AT_ONCE;
  const fs_complex zero = {0, 0};
  fs_column column[FS_ALIASES_AT_ONCE];
  FS_UNROLL for (int i = 0; i < points; i++) column[i] = fs_start_column(point[i].at, point[i].weight, m);
  double degree = fs_first_abreast(m);
  for (int first = fs_first_abreast(m); first <= job->degree; first += FS_DEGREES_AT_ONCE) {
    fs_complex term[FS_DEGREES_AT_ONCE];
    FS_UNROLL for (int j = 0; j < FS_DEGREES_AT_ONCE; j++) term[j] =
        of_degree ? zero : fs_term_in(job, single, row, first + j, m);
    FS_UNROLL for (int j = 0; j < FS_DEGREES_AT_ONCE; j++) {
      const int n = first + j;
      const double recurrence = fs_recurrence_below(job, n, degree++, m);
      fs_complex sum = zero;
      FS_UNROLL for (int i = 0; i < points; i++)
          fs_add_multiple(&sum, fs_climb_column(&column[i], n == m, recurrence), column[i].diagonal);
      if (n < m || n > job->degree) continue;
      fs_add_multiple(&term[j], of_degree ? of_degree[n] : 1, of_degree ? sum : fs_turn_back(sum, n));
      fs_put_complex(row, single, fs_table_index(n, m), term[j].re, term[j].im);
    }
  }
}

/* The items are the offsets' teams, and then the waves. */
FS_SHARED void fs_start_table(const fs_table_job *job, int64_t item) {
  const int team = FS_TEAM_OF(FS_TABLE_TEAM), member = (int)(item % FS_TABLE_TEAM),
            width = fs_row_width(job->degree, job->single);
  const int64_t offset = item / FS_TABLE_TEAM;
  if (offset >= job->offsets) fs_list_aliases(job, (int32_t)(item - (int64_t)FS_TABLE_TEAM * job->offsets));
  if (offset >= job->offsets || member >= team) return;
  fs_wave point;
  double of_degree[FS_TABLE_DEGREES];
  const bool within = fs_weigh_offset(job, (int32_t)offset, &point, of_degree);
  for (int m = member; within && m <= job->degree; m += team)
    fs_put_column(job, job->single, &point, of_degree, m, fs_row_in(job, job->at_offsets, offset));
  for (int i = member + (within ? fs_table_size(job->degree) : 0); i < width; i += team)
    fs_put_complex(job->at_offsets, job->single, offset * width + i, 0, 0);
}

/* Follows the transform of the offsets. */
FS_SHARED void fs_add_aliases(const fs_table_job *job, int64_t item) {
  const int team = FS_TEAM_OF(FS_TABLE_TEAM), member = (int)(item % FS_TABLE_TEAM);
  const int64_t wave = item / FS_TABLE_TEAM;
  for (int i = 0; member < team && i < job->aliases[wave]; i += FS_ALIASES_AT_ONCE)
    for (int m = member; m <= job->degree; m += team) {
      const fs_wave *some = job->alias + wave * job->most_aliases + i;
      void *row = fs_row_in(job, job->at_waves, wave);
      job->single ? fs_put_column(job, true, some, NULL, m, row)
                  : fs_put_column(job, false, some, NULL, m, row);
    }
}

FS_SHARED double fs_overlap(fs_complex a, fs_complex b) { return a.re * b.re + a.im * b.im; }

/* Of a point's monic harmonic in the energy. */
FS_SHARED fs_complex fs_coefficient(const fs_table_job *job, const double of_degree[], int n,
                                    fs_complex stored) {
  fs_complex value = {0, 0};
  if (!of_degree) return fs_turn_back(stored, 3 * n);
  fs_add_multiple(&value, of_degree[FS_MIN(n, job->degree + 1)], stored);
  return value;
}

/* Adds the derivative of Re sum of conj(coefficient) term, for points as in fs_put_column. A strain moves an
 * offset with it, and an alias against it. By z and by x^2 + y^2, p_{n+1,m} and p_{n+1,m-1} give multiples of
 * p_{n,m}, so one column serves for all. */
FS_SHARED void fs_strain_column(const fs_table_job *job, bool single, const fs_wave point[],
                                const double of_degree[], int m, const void *row, double strain[6]) {
  enum { VALUE, AXIAL, RADIAL };
  const int points = of_degree ? 1 : FS_ALIASES_AT_ONCE;
  const fs_complex zero = {0, 0};
  fs_column column[FS_ALIASES_AT_ONCE];
  fs_complex sum[FS_ALIASES_AT_ONCE][3], screening = zero,
                                         own = fs_term_in(job, single, row, fs_first_abreast(m), m);
  FS_UNROLL for (int i = 0; i < points; i++) {
    column[i] = fs_start_column(point[i].at, 1, m);
    sum[i][VALUE] = sum[i][AXIAL] = sum[i][RADIAL] = zero;
  }
  const double order = m;
  double degree = fs_first_abreast(m);
  FS_LOAD_AHEAD
  for (int n = fs_first_abreast(m); n <= job->degree; n++) {
    const double recurrence = fs_recurrence_below(job, n, degree++, order),
                 rest = (degree - order) * job->per_odd[n + 1];
    const fs_complex above = fs_term_in(job, single, row, n + 1, m),
                     aside = fs_term_in(job, single, row, n + 1, m - 1);
    fs_complex part[3] = {fs_coefficient(job, of_degree, n, own), zero, zero};
    fs_add_multiple(&part[AXIAL], rest * (degree + order), fs_coefficient(job, of_degree, n + 1, above));
    fs_add_multiple(&part[RADIAL], rest * (order - degree - 1), fs_coefficient(job, of_degree, n + 1, aside));
    FS_UNROLL for (int i = 0; i < points; i++) {
      const double harmonic = fs_climb_column(&column[i], n == m, recurrence);
      FS_UNROLL for (int k = 0; k < 3; k++) fs_add_multiple(&sum[i][k], harmonic, part[k]);
    }
    if (of_degree) fs_add_multiple(&screening, -of_degree[n + 1] * column->now, own);
    own = above;
  }
  FS_UNROLL for (int i = 0; i < points; i++) {
    const double *at = point[i].at, outwards = fs_overlap(screening, column[i].diagonal),
                 radial = fs_overlap(sum[i][RADIAL], column[i].lower) + outwards;
    const double gradient[3] = {m * fs_overlap(sum[i][VALUE], column[i].lower) + radial * at[0],
                                m * fs_overlap(sum[i][VALUE], fs_turn_back(column[i].lower, 3)) +
                                    radial * at[1],
                                fs_overlap(sum[i][AXIAL], column[i].diagonal) + outwards * at[2]};
    fs_add_moment(strain, of_degree ? 1 : -point[i].weight, at, gradient);
    if (!of_degree)
      fs_strain_weight(&job->split, &point[i], fs_overlap(sum[i][VALUE], column[i].diagonal), strain);
  }
}

/* The items are the teams of the offsets, and then of the waves. */
FS_SHARED void fs_strain_table(const fs_table_job *job, int64_t item) {
  const int team = FS_TEAM_OF(FS_TABLE_TEAM), member = (int)(item % FS_TABLE_TEAM);
  const int64_t offset = item / FS_TABLE_TEAM, wave = offset - job->offsets;
  if (member >= team) return;
  fs_hessian strain = {{0, 0, 0, 0, 0, 0}};
  for (int i = 0; wave >= 0 && i < job->aliases[wave]; i += FS_ALIASES_AT_ONCE)
    for (int m = member; m <= job->degree; m += team) {
      const fs_wave *some = job->alias + wave * job->most_aliases + i;
      const void *row = fs_row_in(job, job->at_waves, wave);
      job->single ? fs_strain_column(job, true, some, NULL, m, row, strain.entry)
                  : fs_strain_column(job, false, some, NULL, m, row, strain.entry);
    }
  fs_wave point;
  double of_degree[FS_TABLE_DEGREES];
  if (wave < 0 && fs_weigh_offset(job, (int32_t)offset, &point, of_degree))
    for (int m = member; m <= job->degree; m += team)
      fs_strain_column(job, job->single, &point, of_degree, m, fs_row_in(job, job->at_offsets, offset),
                       strain.entry);
  fs_team_add(team, strain.entry, 6);
  if (member == 0) job->strain[offset] = strain;
}

/* A back end makes a table by fs_start_table, the transform and fs_add_aliases. It finds the far energy's
 * derivative by a strain, with the expansions fixed, by the correlation's transform and fs_strain_table. */
typedef struct {
  fs_table_job job;
  fs_box_transform transform;
} fs_table_work;

FS_SHARED int64_t fs_teams_for(int64_t count) { return FS_TABLE_TEAM * count; }

/* A back end may leave some of the near field for later. */
enum {
  FS_BOX_EARLY_P2P = 1,
  FS_BOX_LATE_P2P = 2,
  FS_BOX_P2P = 3,
  FS_BOX_P2M = 4,
  FS_BOX_M2L = 8,
  FS_BOX_L2P = 16
};

/* Ranks run it in several parts, with exchanges in between. */
typedef struct fs_box_sum {
  fs_box_passes passes;
  fs_near_boxes near;
  unsigned due;                        /* a bit for each of those passes */
  double occupancy;                    /* of the boxes that are filled */
  fs_box_transform forward, backward;  /* which may have no stages */
  const fs_table_work *table, *strain; /* null if the table is up to date, or there is no virial */
} fs_box_sum;

typedef struct {
  int32_t first, end;
} fs_box_range;

/* For a back end that leaves half. */
FS_SHARED fs_box_range fs_near_field_due(const fs_box_sum *sum) {
  const int32_t boxes = sum->passes.numbering.boxes;
  const fs_box_range range = {sum->due & FS_BOX_EARLY_P2P ? 0 : boxes / 2,
                              sum->due & FS_BOX_LATE_P2P ? boxes : boxes / 2};
  return range;
}

/* So many boxes mostly hold at most that many particles. */
FS_SHARED int fs_boxes_for(const fs_box_sum *sum, int particles) {
  return (int)FS_MAX(FS_MIN(0.85 * particles / sum->occupancy, particles), 1);
}

#endif
