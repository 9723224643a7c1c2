/* What the back ends' passes (passes.h) share. Like pair/terms.h it is included once for each type, with
 * `real`, `vec`, INLINE and splat. */

typedef struct __attribute__((aligned(2 * sizeof(real)), may_alias)) {
  real part[2];
} two_reals;

/* Sets the potential and the gradient of a local at u. The gradient is the local of degree 1 about u. */
INLINE void evaluate_local(const fs_box_passes *job, const void *local, const vec u[3], vec field[4]) {
  const vec zero = splat(0), square = u[0] * u[0] + u[1] * u[1] + u[2] * u[2];
  vec re = splat(1), im = zero; /* of (x + i y)^m */
  FS_UNROLL for (int k = 0; k < 4; k++) field[k] = zero;
  for (int m = 0; m <= job->order; m++) {
    const two_reals *term = (const two_reals *)local + fs_table_index(m, m),
                    *constants =
                        (const two_reals *)job->constants + FS_TERM_CONSTANTS / 2 * fs_table_index(m, m);
    two_reals own = *term, constant = *constants;
    vec now = splat(1), before = zero, value[2] = {zero, zero}, raised[3][2];
    FS_UNROLL for (int i = 0; i < 6; i++) raised[i / 2][i % 2] = zero;
    for (int n = m + 1; n <= job->order; n++) {
      term += n, constants += FS_TERM_CONSTANTS / 2 * n;
      const two_reals above[3] = {term[-1], term[0], term[1]}; /* the orders m - 1 to m + 1 */
      const vec harmonic = constant.part[FS_LEAD] * now,
                next = u[2] * now - constant.part[FS_RECURRENCE] * square * before;
      FS_UNROLL for (int i = 0; i < 2; i++) value[i] += own.part[i] * harmonic;
      FS_UNROLL for (int i = 0; i < 6; i++) raised[i / 2][i % 2] += above[i / 2].part[i % 2] * harmonic;
      before = now, now = next, own = above[1], constant = *constants;
    }
    FS_UNROLL for (int i = 0; i < 2; i++) value[i] += own.part[i] * constant.part[FS_LEAD] * now;
    const real both = m ? 2 : 1, lower = m ? 1 : 0; /* the orders m and -m */
    field[FS_SUM_POTENTIAL] += both * (re * value[0] + im * value[1]);
    field[2] += both * (re * raised[1][0] + im * raised[1][1]);
    field[0] += re * (raised[2][0] - lower * raised[0][0]) + im * (raised[2][1] - lower * raised[0][1]);
    field[1] += re * (raised[2][1] + lower * raised[0][1]) - im * (raised[2][0] + lower * raised[0][0]);
    const vec turned = re * u[0] - im * u[1];
    im = re * u[1] + im * u[0], re = turned;
  }
}

/* Of the two highest degrees, with the lower one's times `ratio`. `scale` names the constant that applies. By
 * a team of FS_POWER_TEAM. */
INLINE float top_power_of(const fs_box_passes *job, const void *expansions, int64_t box, int scale,
                          float ratio) {
  const real *terms =
      (const real *)expansions + 2 * box * fs_row_width(job->order, sizeof(real) == sizeof(float));
  const int team = FS_TEAM_OF(FS_POWER_TEAM), top = fs_table_index(job->order, 0);
  real sum = 0;
  for (int term = top - job->order + fs_team_member(team); term <= top + job->order; term += team) {
    const real factor = ((const real *)job->constants)[FS_TERM_CONSTANTS * term + scale],
               re = factor * terms[2 * term], im = factor * terms[2 * term + 1];
    sum += (re * re + im * im) * (term < top ? ratio : 1);
  }
  double total = sum;
  fs_team_add(team, &total, 1);
  return (float)total / 2;
}

INLINE void measure_powers(const fs_box_passes *job, int64_t box) {
  if (!job->power) return;
  const fs_box_powers power = {
      top_power_of(job, job->locals, box, FS_LOCAL_TO_SCHMIDT, job->decay.local),
      top_power_of(job, job->multipoles, box, FS_MULTIPOLE_TO_SCHMIDT, job->decay.multipole)};
  if (fs_team_member(FS_POWER_TEAM) == 0) job->power[box] = power;
}

/* Before M2L changes it. */
INLINE void measure_wave(const fs_box_passes *job, int32_t wave) {
  const float power = top_power_of(job, job->spectrum, wave, FS_MULTIPOLE_TO_SCHMIDT, job->decay.multipole);
  if (fs_team_member(FS_POWER_TEAM) == 0) job->wave_power[wave] = power;
}

/* A term of any order. Those below zero follow from the opposite wave's. */
INLINE void get_term(const real *own, const real *opposite, int n, int m, real value[2]) {
  const two_reals stored = ((const two_reals *)(m < 0 ? opposite : own))[fs_table_index(n, m < 0 ? -m : m)];
  const real *from = stored.part;
  value[0] = m < 0 && m % 2 ? -from[0] : from[0], value[1] = m < 0 && m % 2 == 0 ? -from[1] : from[1];
}

INLINE real *spectrum_at(const fs_box_passes *job, int32_t wave) {
  return (real *)job->spectrum + 2 * (int64_t)wave * fs_row_width(job->order, sizeof(real) == sizeof(float));
}

INLINE int64_t table_start(const fs_box_passes *job, int32_t wave) {
  return 2 * (int64_t)wave * fs_row_width(2 * job->order, sizeof(real) == sizeof(float));
}

/* What P2M has left out of a wave's monopole. */
INLINE real mean_at(const fs_box_passes *job, int32_t wave) {
  return wave == job->constant_wave ? (real)(fs_mean_monopole(job) * job->all_boxes) : 0;
}

/* The opposite wave's table is this one's, times (-1)^n. */
INLINE void get_table(const real *table, int n, int m, real value[2]) {
  get_term(table, table, n, m, value);
  if (m < 0 && n % 2) value[0] = -value[0], value[1] = -value[1];
}

/* Takes the sum over n and m of M_n^m T_{n+k}^{m+l}. `unit` is one over the boxes. */
INLINE void put_local(real *own, real *opposite, int k, int l, real re, real im, real unit) {
  const real factor = k % 2 ? -unit : unit, parity = l % 2 ? -factor : factor;
  const int at = 2 * fs_table_index(k, l < 0 ? -l : l);
  if (l >= 0) own[at] = factor * re, own[at + 1] = factor * im;
  if (l <= 0 && opposite != own) opposite[at] = parity * re, opposite[at + 1] = -parity * im;
}

/* Takes the sum over k and l of (-1)^(k + l) conj(M_k^l) M_{n-k}^{m+l}. */
INLINE void put_correlation(real *row, bool has_opposite, int n, int m, real re, real im, real unit) {
  const real factor = (has_opposite ? unit : unit / 2) * (real)(m ? 2 : 1);
  row[2 * fs_table_index(n, m)] = factor * re, row[2 * fs_table_index(n, m) + 1] = -factor * im;
}
