/* The steps that check a batch's particles, sort them by system, and find their rows. */
#ifndef FS_SYSTEMS_SORTING_H
#define FS_SYSTEMS_SORTING_H

#include "sum/column_steps.h"
#include "systems/job.h"

/* Beyond so many cells a lone plan refuses a position. */
#define FS_FURTHEST_CELL 1e9

typedef struct {
  fs_view given;
  int32_t *narrow;
} fs_narrowing;

FS_SHARED void fs_narrow_index(const fs_narrowing *job, int64_t item) {
  const int64_t index = fs_view_index(&job->given, item);
  job->narrow[item] = index >= 0 && index <= INT32_MAX ? (int32_t)index : -1;
}

typedef struct {
  const int32_t *system; /* [source] */
  fs_view lengths;       /* if it is absent, all are `common` */
  double common;
  const double *limit; /* [system] */
} fs_length_check;

FS_SHARED void fs_check_length(const fs_length_check *job, int64_t source, fs_tally *tally) {
  const double length = job->lengths.component[0] ? fs_view_read(&job->lengths, source, 0) : job->common;
  fs_tally_bad(tally, length > 0 && length >= job->limit[job->system[source]], source);
}

typedef struct {
  const int32_t *system; /* [source] */
  fs_view ends[2];
} fs_pair_check;

FS_SHARED void fs_check_pair(const fs_pair_check *job, int64_t pair, fs_tally *tally) {
  fs_tally_bad(tally,
               job->system[fs_view_index(&job->ends[0], pair)] !=
                   job->system[fs_view_index(&job->ends[1], pair)],
               pair);
}

typedef struct {
  fs_sorted_systems sorted;
  const int32_t *system; /* [source] */
  const int32_t *start;  /* [systems + 1] */
  int32_t *place;        /* [source] */
  fs_system *found;
  int32_t most; /* particles of a system that is surveyed */
} fs_system_survey;

/* A fraction that is NaN leaves the system to a plan of its own. */
FS_SHARED void fs_place_in_system(const fs_system_survey *job, int64_t place) {
  const int32_t source = job->sorted.source[place];
  job->place[source] = (int32_t)place;
  if (!job->sorted.fraction[0]) return;
  const int32_t system = job->system[source], first = job->start[system];
  const fs_particles all = fs_particles_in(&job->sorted, system);
  double apart[3];
  fs_plain_separation(&all, (int32_t)place, first, apart);
  fs_fraction by = fs_fraction_of(&all.lattice, apart);
  FS_UNROLL for (int a = 0; a < 3; a++) by.along[a] = a < all.lattice.periodic ? -rint(by.along[a]) : 0;
  fs_separation_by(&all, (int32_t)place, first, by, apart);
  const bool near = fs_length(by.along) < FS_FURTHEST_CELL;
  FS_UNROLL for (int a = 0; a < 3; a++) job->sorted.fraction[a][place] =
      near ? fs_dot(all.lattice.dual[a], apart) : NAN;
}

FS_SHARED void fs_survey_system(const fs_system_survey *job, int64_t item) {
  const int team = FS_TEAM_OF(FS_SYSTEM_TEAM), member = (int)(item % FS_SYSTEM_TEAM);
  if (member >= team) return;
  const fs_sorted_systems *sorted = &job->sorted;
  const int32_t number = (int32_t)(item / FS_SYSTEM_TEAM),
                periodic = fs_system_lattice(sorted, number)->periodic;
  fs_system system = {job->start[number], job->start[number + 1] - job->start[number], 0, 0, {0, 0, 0}};
  const int32_t end = system.first + (system.count <= job->most ? system.count : 0);
  double low[3] = {INFINITY, INFINITY, INFINITY}, high[3] = {-INFINITY, -INFINITY, -INFINITY};
  FS_LOAD_AHEAD
  for (int32_t place = system.first + member; place < end; place += team) {
    FS_UNROLL for (int a = 0; a < 3; a++) {
      const double at = (periodic ? sorted->fraction[a] : sorted->copy.position[a])[place];
      low[a] = FS_MIN(at, low[a]), high[a] = FS_MAX(at, high[a]), system.centre[a] += at;
    }
    if (sorted->copy.length) system.longest = FS_MAX(system.longest, sorted->copy.length[place]);
  }
  fs_team_add(team, system.centre, 3);
  system.longest = fs_team_most(team, system.longest);
  FS_UNROLL for (int a = 0; a < 3; a++) {
    const double span = fs_team_most(team, high[a]) - fs_team_least(team, low[a]);
    if (a >= periodic) system.width = hypot(system.width, span);
    system.centre[a] /= FS_MAX(system.count, 1);
  }
  if (member == 0) job->found[number] = system;
}

typedef struct {
  const int32_t *place_of_source;
  int32_t *place; /* [row]: at first its source */
  int32_t *copies;
} fs_row_placing;

FS_SHARED void fs_place_row(const fs_row_placing *job, int64_t row) {
  job->place[row] = job->place_of_source[job->place[row]];
  (void)fs_claim_entry(&job->copies[job->place[row]]);
}

/* From the rows of one system's own plan to its places. */
typedef struct {
  const int32_t *place; /* [row]; null if each is its own */
  const fs_result_double *given;
  const fs_hessian *given_hessians;
  fs_result_double *results;
  fs_hessian *hessians; /* or null */
} fs_row_spreading;

FS_SHARED void fs_see_size(double *largest, const double *values, int count) {
  FS_UNROLL for (int i = 0; i < count; i++) *largest =
      isnan(values[i]) ? INFINITY : FS_MAX(*largest, fabs(values[i]));
}

/* The largest component of each output; infinite if any is NaN. */
FS_SHARED void fs_see_sizes(double largest[], const fs_result_double *result, const fs_hessian *hessian) {
  fs_see_size(&largest[FS_POTENTIAL], &result->potential, 1);
  fs_see_size(&largest[FS_GRADIENT], result->gradient, 3);
  if (hessian) fs_see_size(&largest[FS_HESSIAN], hessian->entry, 6);
}

FS_SHARED void fs_spread_row(const fs_row_spreading *job, int64_t row, fs_tally *tally) {
  const int64_t place = job->place ? job->place[row] : row;
  job->results[place] = job->given[row];
  if (job->hessians) job->hessians[place] = job->given_hessians[row];
  fs_see_sizes(tally->most, job->given + row, job->hessians ? job->given_hessians + row : NULL);
}

#endif
