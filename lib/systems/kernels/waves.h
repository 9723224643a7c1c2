/* The waves of Ewald's sum (1921, Ann. Phys. 369, 253) over a small cell or slab, in double. Beyond what
 * plain.h needs, the includer provides load_some(values, count), with zeros in the lanes after those. */

typedef struct {
  vec re, im;
} lane_phase;

INLINE lane_phase phase_product(lane_phase a, lane_phase b) {
  const lane_phase product = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  return product;
}

INLINE vec nearest_whole(vec x) { return (x + 0x1.8p52) - 0x1.8p52; }

/* exp(2 pi i turns), as the square of Taylor's series for half the angle. A double holds 22! exactly. */
INLINE lane_phase phase_after(vec turns) {
  const vec half = (FS_TWO_PI / 2) * (turns - nearest_whole(turns)), minus_square = -(half * half);
  double factorial = 1124000727777607680000.0;
  lane_phase root = {splat(1 / factorial), splat(0)};
  FS_UNROLL for (int n = 22; n > 0; n -= 2) {
    factorial /= n, root.im = root.im * minus_square + 1 / factorial;
    factorial /= n - 1, root.re = root.re * minus_square + 1 / factorial;
  }
  root.im *= half;
  return phase_product(root, root);
}

INLINE vec along_vector(const double direction[3], const vec v[3]) {
  return direction[0] * v[0] + direction[1] * v[1] + direction[2] * v[2];
}

/* From a wave to the next of its run. */
INLINE void find_wave_step(const fs_lattice *lattice, const fs_periodic_task *task, double step[3]) {
  FS_UNROLL for (int k = 0; k < 3; k++) step[k] = FS_TWO_PI * task->last_axis * lattice->dual[2][k];
}

/* Of each pair of opposite waves within the cutoff, one is in a run. */
INLINE void lay_wave_run(const fs_lattice *lattice, const fs_periodic_task *task, int32_t number,
                         const double step[3], fs_wave_run *run) {
  const int32_t line = number / task->runs_in_a_line, h = line / (2 * task->turns[1] + 1),
                k = line % (2 * task->turns[1] + 1) - task->turns[1];
  fs_combine(lattice->dual, FS_TWO_PI * h, FS_TWO_PI * k, 0, run->at);
  const double inverse = 1 / fs_dot(step, step), middle = -fs_dot(run->at, step) * inverse,
               square = middle * middle + (fs_square(task->wave_cutoff) - fs_dot(run->at, run->at)) * inverse;
  run->count = 0;
  if (square < 0 || (h == 0 && k < 0)) return;
  const double half = sqrt(square),
               first = (h || k ? ceil(middle - half) : 0) + FS_RUN_WAVES * (number % task->runs_in_a_line),
               left = floor(middle + half) + 1 - first;
  run->count = left <= 0 ? 0 : (int32_t)FS_MIN(left, (double)FS_RUN_WAVES);
  run->turns[0] = h, run->turns[1] = k, run->turns[2] = first * task->last_axis;
  FS_UNROLL for (int i = 0; i < 3; i++) run->at[i] += first * step[i];
}

/* Adds (q + i k . d) exp(i k . x) of some sources, for each wave k. */
INLINE void add_to_wave_run(const fs_system_sum *job, const fs_wave_run *run, const double step[3],
                            int32_t first, int32_t count, bool dipoles, lane_phase factor[FS_RUN_WAVES]) {
  vec fraction[3], dipole[3];
  FS_UNROLL for (int a = 0; a < 3; a++) {
    fraction[a] = load_some(job->sorted.fraction[a] + first, count);
    dipole[a] = dipoles ? load_some(job->dipole[a] + first, count) : splat(0);
  }
  const lane_phase next = {load_some(job->step[0] + first, count), load_some(job->step[1] + first, count)};
  const vec rise = along_vector(step, dipole);
  lane_phase strength = {load_some(job->charge + first, count), along_vector(run->at, dipole)},
             phase = phase_after(along_vector(run->turns, fraction));
  if (!dipoles) phase.re *= strength.re, phase.im *= strength.re;
  FS_UNROLL for (int j = 0; j < FS_RUN_WAVES; j++) {
    const lane_phase term = dipoles ? phase_product(strength, phase) : phase;
    factor[j].re += term.re, factor[j].im += term.im;
    phase = phase_product(phase, next), strength.im += rise;
  }
}

/* A team of FS_RUN_WAVES, or one, shares out the sources and then the waves. */
INLINE void sum_wave_run(const fs_system_sum *job, int64_t item, bool dipoles) {
  const int team = FS_TEAM_OF(FS_RUN_WAVES), member = fs_team_member(team);
  const int32_t number = fs_find_task(job, item, true);
  const fs_system_task task = job->task[number];
  if (task.way != FS_IMAGE_PAIRS) return;
  const fs_periodic_task *periodic = &job->periodic[number];
  const fs_lattice *lattice = fs_system_lattice(&job->sorted, task.system);
  fs_wave_run run, *kept = &job->run[item];
  double step[3], total[2 * FS_RUN_WAVES], strain[6] = {0, 0, 0, 0, 0, 0};
  find_wave_step(lattice, periodic, step),
      lay_wave_run(lattice, periodic, (int32_t)(item - task.first_run), step, &run);
  if (member == 0) kept->count = run.count;
  if (!run.count) return;

  lane_phase factor[FS_RUN_WAVES];
  FS_UNROLL for (int j = 0; j < FS_RUN_WAVES; j++) factor[j].re = factor[j].im = splat(0);
  for (int32_t i = member * LANES; i < task.count; i += team * LANES)
    add_to_wave_run(job, &run, step, task.first + i, task.count - i, dipoles, factor);
  FS_UNROLL for (int j = 0; j < FS_RUN_WAVES; j++) {
    total[2 * j] = total[2 * j + 1] = 0;
    FS_UNROLL for (int lane = 0; lane < LANES; lane++) total[2 * j] += LANE(factor[j].re, lane),
        total[2 * j + 1] += LANE(factor[j].im, lane);
  }
  fs_team_add(team, total, 2 * FS_RUN_WAVES);

  for (int j = member; j < run.count; j += team) {
    fs_wave wave = {{run.at[0] + j * step[0], run.at[1] + j * step[1], run.at[2] + j * step[2]}, 0, 0, 0};
    const double copies = fs_dot(wave.at, wave.at) > 0 ? 2 : 1, re = total[2 * j], im = total[2 * j + 1];
    fs_weigh_wave(&periodic->split, &wave);
    kept->amplitude[j].re = copies * wave.weight * re, kept->amplitude[j].im = -copies * wave.weight * im;
    if (job->strain) fs_strain_weight(&periodic->split, &wave, copies * (re * re + im * im) / 2, strain);
  }
  if (job->strain) fs_team_add(team, strain, 6);
  if (member) return;
  FS_UNROLL for (int k = 0; k < 3; k++) kept->turns[k] = run.turns[k], kept->at[k] = run.at[k];
  FS_UNROLL for (int i = 0; i < 6; i++) kept->strain.entry[i] = strain[i];
}

/* At targets with these fractions, and this phase from a wave to the next. */
INLINE void add_wave_run(const fs_wave_run *run, const double step[3], const vec fraction[3], lane_phase next,
                         bool general, vec field[FS_SUMS]) {
  lane_phase phase = phase_after(along_vector(run->turns, fraction));
  vec re[3] = {splat(0), splat(0), splat(0)}, im[2] = {splat(0), splat(0)}; /* times j^0, j^1 and j^2 */
  FS_UNROLL for (int j = 0; j < FS_RUN_WAVES; j++) {
    if (j >= run->count) break;
    const lane_phase amplitude = {splat(run->amplitude[j].re), splat(run->amplitude[j].im)},
                     term = phase_product(amplitude, phase);
    re[0] += term.re, re[1] += (double)j * term.re, re[2] += (double)(j * j) * term.re;
    im[0] += term.im, im[1] += (double)j * term.im;
    phase = phase_product(phase, next);
  }
  field[FS_SUM_POTENTIAL] += re[0];
  FS_UNROLL for (int a = 0; a < 3; a++) {
    field[a] -= run->at[a] * im[0] + step[a] * im[1];
    if (!general) continue;
    const vec by_first = run->at[a] * re[0] + step[a] * re[1], by_step = run->at[a] * re[1] + step[a] * re[2];
    FS_UNROLL for (int b = a; b < 3; b++) field[FS_SUM_HESSIAN + fs_hessian_entry(a, b)] -=
        run->at[b] * by_first + step[b] * by_step;
  }
}
