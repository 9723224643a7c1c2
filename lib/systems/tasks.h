/* The steps before and after a round's kernels, each over one system's particles. */
#ifndef FS_SYSTEMS_TASKS_H
#define FS_SYSTEMS_TASKS_H

#include "systems/sorting.h"

/* With strengths and lengths within these and their inverses, the kernels need no units of their own. */
#define FS_LARGEST_USUAL_STRENGTH 1e50
#define FS_LARGEST_USUAL_LENGTH 1e30

/* Of the largest charge: with none smaller but zero, no term underflows in float. */
#define FS_FAINTEST_IN_FLOAT 1e-12

/* The contract allows one watched particle so many tolerances. */
#define FS_TOLERANCES_OF_ONE 100.0

FS_SHARED bool fs_is_usual(double size, double largest) {
  return size == 0 || (size <= largest && size >= 1 / largest);
}

FS_SHARED double fs_strength_at(const fs_system_sum *job, int32_t place, double steepness) {
  double dipole[3];
  fs_dipole_at(job, place, dipole);
  return fabs(job->charge[place]) + (job->dipole[0] ? steepness * fs_length(dipole) : 0);
}

typedef struct {
  double highest, lowest, faintest; /* charges; the last in magnitude, and not zero */
  double dipole;                    /* the largest component */
  double rows;
} fs_strength_bounds;

FS_SHARED fs_strength_bounds fs_total_task(const fs_system_sum *job, int32_t number, int team, int member,
                                           fs_system_strengths *strengths) {
  const fs_system_task *task = &job->task[number];
  const double steepness = task->way == FS_IMAGE_PAIRS ? job->periodic[number].steepness : 0;
  fs_strength_bounds bounds = {0, 0, INFINITY, 0, 0};
  double sum[4] = {0, 0, 0, 0};
  FS_LOAD_AHEAD
  for (int32_t place = task->first + member; place < task->first + task->count; place += team) {
    const double charge = job->charge[place], strength = fs_strength_at(job, place, steepness);
    double dipole[3];
    fs_dipole_at(job, place, dipole);
    if (job->dipole[0]) fs_see_size(&bounds.dipole, dipole, 3);
    bounds.highest = FS_MAX(bounds.highest, charge), bounds.lowest = FS_MIN(bounds.lowest, charge);
    if (charge != 0) bounds.faintest = FS_MIN(bounds.faintest, fabs(charge));
    sum[0] += charge, sum[1] += strength, sum[2] += strength * strength, sum[3] += fs_rows_at(job, place);
  }
  fs_team_add(team, sum, 4);
  strengths->net = sum[0], strengths->summed = sum[1], strengths->squares = sum[2], bounds.rows = sum[3];
  bounds.highest = fs_team_most(team, bounds.highest), bounds.lowest = fs_team_least(team, bounds.lowest);
  bounds.faintest = fs_team_least(team, bounds.faintest), bounds.dipole = fs_team_most(team, bounds.dipole);
  return bounds;
}

/* The estimate of float's rounding is for charges of one sign. */
FS_SHARED fs_system_way fs_settle_way(fs_system_way way, fs_strength_bounds bounds) {
  const double largest = FS_MAX(bounds.highest, -bounds.lowest);
  if (bounds.rows == 0) return FS_NO_ROWS;
  if (!fs_is_usual(largest, FS_LARGEST_USUAL_STRENGTH) ||
      !fs_is_usual(bounds.dipole, FS_LARGEST_USUAL_STRENGTH))
    return FS_SERIAL;
  const bool suits_float =
      (bounds.highest > 0) != (bounds.lowest < 0) && bounds.faintest >= FS_FAINTEST_IN_FLOAT * largest;
  return way == FS_PLAIN_IN_FLOAT && !suits_float ? FS_PLAIN_IN_DOUBLE : way;
}

/* A site is a position and a charge. A reach is the square of what the law makes of a softening length. */
FS_SHARED void fs_stage_site(const fs_system_sum *job, const fs_system_task *task,
                             const fs_system_strengths *strengths, int32_t i) {
  const fs_point_copy *copy = &job->sorted.copy;
  const bool single = task->way == FS_PLAIN_IN_FLOAT;
  const int64_t first = task->first, place = first + i;
  double site[4];
  FS_UNROLL for (int k = 0; k < 3; k++) site[k] =
      (copy->position[k][place] - (single ? job->system[task->system].centre[k] : 0)) * strengths->per_length;
  site[3] = job->charge[place] * strengths->per_charge;
  const fs_result_double wide = {{site[0], site[1], site[2]}, site[3]};
  const fs_result_float narrow = {{(float)site[0], (float)site[1], (float)site[2]}, (float)site[3]};
  if (single)
    ((fs_result_float *)(job->sites + first * sizeof wide))[i] = narrow;
  else
    ((fs_result_double *)job->sites)[place] = wide;
  if (copy->length)
    fs_put_real(job->reaches + first * sizeof(double), single, i,
                fs_square(fs_width(job->sorted.law) * copy->length[place] * strengths->per_length));
}

FS_SHARED void fs_open_task(const fs_system_sum *job, int64_t item) {
  const int team = FS_TEAM_OF(FS_SYSTEM_TEAM), member = (int)(item % FS_SYSTEM_TEAM);
  if (member >= team) return;
  const int32_t number = (int32_t)(item / FS_SYSTEM_TEAM);
  fs_system_task task = job->task[number];
  fs_system_strengths strengths = {0, 0, 0, 1, 1};
  const fs_strength_bounds bounds = fs_total_task(job, number, team, member, &strengths);
  task.way = fs_settle_way(task.way, bounds);
  if (task.way == FS_PLAIN_IN_FLOAT)
    strengths.per_length = 1 / job->system[task.system].width,
    strengths.per_charge = 1 / (bounds.highest + bounds.lowest);
  fs_team_meet(team);
  if (member == 0) job->task[number].way = task.way, job->strengths[number] = strengths;
  FS_LOAD_AHEAD
  for (int32_t i = member; task.way <= FS_PLAIN_IN_DOUBLE && i < task.count; i += team)
    fs_stage_site(job, &task, &strengths, i);
  if (task.way != FS_IMAGE_PAIRS || !job->periodic[number].runs_in_a_line) return;
  for (int32_t place = task.first + member; place < task.first + task.count; place += team) {
    const double angle = FS_TWO_PI * job->periodic[number].last_axis * job->sorted.fraction[2][place];
    job->step[0][place] = cos(angle), job->step[1][place] = sin(angle);
  }
}

FS_SHARED void fs_total_by_strain(const fs_system_sum *job, int32_t number, int team, int member,
                                  double entry[6]) {
  const fs_system_task *task = &job->task[number];
  const int64_t runs = task->way == FS_IMAGE_PAIRS ? fs_runs_of(&job->periodic[number]) : 0;
  for (int32_t place = task->first + member; place < task->first + task->count; place += team) {
    FS_UNROLL for (int i = 0; i < 6; i++) entry[i] += job->strain[place].entry[i];
  }
  for (int64_t run = task->first_run + member; run < task->first_run + runs; run += team) {
    FS_UNROLL for (int i = 0; i < 6; i++) entry[i] += job->run[run].count ? job->run[run].strain.entry[i] : 0;
  }
  fs_team_add(team, entry, 6);
}

/* The doubt is the worst of its mean over the rows, its mean over the energy's terms, and one target's. */
FS_SHARED void fs_close_task(const fs_system_sum *job, int64_t item) {
  enum { ROWS, BY_ROWS, TERMS, BY_TERMS, TWICE_THE_ENERGY, SUMS };
  const int team = FS_TEAM_OF(FS_SYSTEM_TEAM), member = (int)(item % FS_SYSTEM_TEAM);
  if (member >= team) return;
  const int32_t number = (int32_t)(item / FS_SYSTEM_TEAM);
  const fs_system_task task = job->task[number];
  const int32_t end = task.first + (task.way < FS_NO_ROWS ? task.count : 0);
  fs_system_outcome outcome = {0, 0, {0, 0, 0}, {{0, 0, 0, 0, 0, 0}}, task.way};
  double sum[SUMS] = {0, 0, 0, 0, 0}, worst = 0;
  FS_LOAD_AHEAD
  for (int32_t place = task.first + member; place < end; place += team) {
    const int32_t rows = fs_rows_at(job, place);
    if (!rows) continue;
    const fs_result_double result = job->results[place];
    double dipole[3];
    fs_dipole_at(job, place, dipole);
    const double doubt = job->doubt[place],
                 term = job->charge[place] * result.potential + fs_dot(dipole, result.gradient);
    sum[ROWS] += rows, sum[BY_ROWS] += rows * doubt;
    sum[TERMS] += fabs(term), sum[BY_TERMS] += fabs(term) * doubt, sum[TWICE_THE_ENERGY] += term;
    fs_see_size(&worst, &doubt, 1);
    fs_see_sizes(outcome.largest, &result, job->hessians ? job->hessians + place : NULL);
  }
  fs_team_add(team, sum, SUMS);
  outcome.energy = sum[TWICE_THE_ENERGY] / 2;
  outcome.doubt = fmax(fs_team_most(team, worst) / fs_square(FS_TOLERANCES_OF_ONE),
                       fmax(sum[BY_ROWS] / sum[ROWS], sum[BY_TERMS] / sum[TERMS]));
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) {
    outcome.largest[k] = fs_team_most(team, outcome.largest[k]);
    if (outcome.largest[k] == INFINITY) outcome.doubt = INFINITY;
  }
  if (job->strain && task.way < FS_NO_ROWS)
    fs_total_by_strain(job, number, team, member, outcome.by_strain.entry);
  if (member == 0) job->outcome[number] = outcome;
}

#endif
