/* All pairs of a system of plain charges in open space, in float or in double.
 *
 * The files of this directory are compiled once for each type, and so have no guards. A lane is a target. The
 * includer provides systems/target.h, what pair/terms.h needs and has, and:
 *   LANES, LANE(v, i)        a vec's lanes, and one of them;
 *   larger(a, b), smaller(a, b), and any_less(a, b), which is true if that is so in any lane;
 *   PLAIN_VECTORS, of targets that share a source, and PLAIN_SPREAD, the targets from one of those to the
 * next. */

/* Sources that are summed apart. That keeps digits, and shows how large the second term is. */
enum { PLAIN_BLOCK = 32, PLAIN_IS_SINGLE = sizeof(real) == sizeof(float) };

typedef struct __attribute__((aligned(16))) {
  real at[3], charge;
} plain_site;

typedef struct {
  vec at[3], reach, number;
  vec field[4], tide;              /* as in fs_rough_sums, */
  vec most, lesser, first, second; /* of which the last two are squared under a softened law */
} plain_targets;

typedef struct {
  vec field[4], largest;
} plain_block;

/* In float a pair at one place gives NaN, and the system is summed again in double. */
INLINE vec plain_inverse(vec square) {
  return PLAIN_IS_SINGLE ? reciprocal_root(square)
                         : if_less(splat(0), square, reciprocal_root(square), splat(0));
}

INLINE void add_plain_pair(plain_targets *targets, plain_block *block, const plain_site *source, real reach,
                           int32_t number, int law, bool may_be_itself) {
  vec d[3];
  FS_UNROLL for (int k = 0; k < 3; k++) d[k] = source->at[k] - targets->at[k];
  const vec square = d[0] * d[0] + d[1] * d[1] + d[2] * d[2],
            pair_reach = NAMED(joined_square)(law, targets->reach, splat(reach));
  vec widened = square;
  if (fs_is_endless(law)) widened += pair_reach;
  const vec inverse = plain_inverse(widened);
  vec potential = source->charge * inverse, term = potential * inverse, pull = term * inverse;
  if (fs_ends(law) && any_less(square, pair_reach)) {
    const vec unit = reciprocal_root(pair_reach), u_square = square * unit * unit;
    const vec v = if_less(splat((real)1e-36), u_square, reciprocal_root(u_square), splat(0));
    vec c[4];
    NAMED(law_factors)(law, u_square * v, v, c);
    potential = if_less(square, pair_reach, source->charge * unit * c[0], potential);
    pull = if_less(square, pair_reach, -source->charge * unit * unit * unit * c[1], pull);
  }
  if (may_be_itself) {
    const vec other = (targets->number - (real)number) * (targets->number - (real)number);
    potential = if_less(splat(0), other, potential, splat(0));
    if (PLAIN_IS_SINGLE && law == FS_NEWTON) term = if_less(splat(0), other, term, splat(0));
    pull = if_less(splat(0), other, pull, splat(0));
  }
  FS_UNROLL for (int k = 0; k < 3; k++) block->field[k] += pull * d[k];
  block->field[FS_SUM_POTENTIAL] += potential;
  if (!PLAIN_IS_SINGLE) return;
  targets->tide += pull;
  if (law != FS_NEWTON) term = pull * pull * square;
  block->largest = larger(block->largest, term);
}

INLINE void add_plain_block(plain_targets targets[PLAIN_VECTORS], const plain_site *site, const real *reach,
                            int32_t first, int32_t end, int law, bool may_be_itself) {
  plain_block block[PLAIN_VECTORS];
  FS_UNROLL for (int v = 0; v < PLAIN_VECTORS; v++) {
    FS_UNROLL for (int k = 0; k < 4; k++) block[v].field[k] = splat(0);
    block[v].largest = splat(0);
  }
  FS_LOAD_AHEAD
  for (int32_t i = first; i < end; i++) {
    const plain_site source = site[i];
    FS_UNROLL for (int v = 0; v < PLAIN_VECTORS; v++) add_plain_pair(
        &targets[v], &block[v], &source, law == FS_NEWTON ? 0 : reach[i], i, law, may_be_itself);
  }
  FS_UNROLL for (int v = 0; v < PLAIN_VECTORS; v++) {
    plain_targets *own = &targets[v];
    FS_UNROLL for (int k = 0; k < 4; k++) own->field[k] += block[v].field[k];
    own->lesser += smaller(own->most, block[v].field[FS_SUM_POTENTIAL]);
    own->most = larger(own->most, block[v].field[FS_SUM_POTENTIAL]);
    own->second = larger(own->second, smaller(own->first, block[v].largest));
    own->first = larger(own->first, block[v].largest);
  }
}

INLINE void store_plain_lane(const fs_system_sum *job, int32_t number, int32_t place,
                             const plain_targets *targets, int lane, int law) {
  const fs_system_strengths *units = &job->strengths[number];
  const double unit = PLAIN_IS_SINGLE ? units->per_length / units->per_charge : 1;
  double gradient[3], at[3];
  fs_result_double result;
  (void)lane;
  FS_UNROLL for (int k = 0; k < 3; k++) {
    gradient[k] = LANE(targets->field[k], lane), at[k] = LANE(targets->at[k], lane);
    result.gradient[k] = unit * units->per_length * gradient[k];
  }
  const double first = LANE(targets->first, lane), second = LANE(targets->second, lane);
  const fs_rough_sums sums = {LANE(targets->field[FS_SUM_POTENTIAL], lane),
                              fs_length(gradient),
                              LANE(targets->lesser, lane),
                              law == FS_NEWTON ? first : sqrt(first),
                              law == FS_NEWTON ? second : sqrt(second),
                              LANE(targets->tide, lane)};
  result.potential = unit * sums.potential;
  job->results[place] = result;
  job->doubt[place] =
      PLAIN_IS_SINGLE ? fs_doubt_in_float(&sums, fs_length(at), job->task[number].count / PLAIN_BLOCK) : 0;
}

/* At the targets from `first` on, counted within the system of task `number`. */
INLINE void sum_plain_targets(const fs_system_sum *job, int32_t number, int32_t first, int law) {
  const fs_system_task task = job->task[number];
  const plain_site *site = (const plain_site *)(job->sites + task.first * sizeof(fs_result_double));
  const real *reach = law == FS_NEWTON ? NULL : (const real *)(job->reaches + task.first * sizeof(double));
  plain_targets targets[PLAIN_VECTORS];
  bool wanted = false;
  FS_UNROLL for (int v = 0; v < PLAIN_VECTORS; v++) {
    plain_targets *own = &targets[v];
    own->reach = own->number = own->tide = own->most = own->lesser = own->first = own->second = splat(0);
    FS_UNROLL for (int k = 0; k < 4; k++) own->field[k] = splat(0);
    FS_UNROLL for (int k = 0; k < 3; k++) own->at[k] = splat(0);
    for (int lane = 0; lane < LANES; lane++) {
      const int32_t i = first + v * PLAIN_SPREAD + lane, held = FS_MIN(i, task.count - 1);
      FS_UNROLL for (int k = 0; k < 3; k++) LANE(own->at[k], lane) = site[held].at[k];
      LANE(own->reach, lane) = law == FS_NEWTON ? 0 : reach[held], LANE(own->number, lane) = (real)held;
      wanted |= i < task.count && fs_rows_at(job, task.first + held);
    }
  }
  if (!wanted) return;
  for (int32_t i = 0; i < task.count; i += PLAIN_BLOCK) {
    const int32_t end = FS_MIN(i + PLAIN_BLOCK, task.count);
    if ((PLAIN_IS_SINGLE || law != FS_NEWTON) && i / FS_TILE_TARGETS == first / FS_TILE_TARGETS)
      add_plain_block(targets, site, reach, i, end, law, true);
    else
      add_plain_block(targets, site, reach, i, end, law, false);
  }
  FS_UNROLL for (int v = 0; v < PLAIN_VECTORS; v++) {
    for (int lane = 0, i = first + v * PLAIN_SPREAD; lane < LANES && i + lane < task.count; lane++)
      store_plain_lane(job, number, task.first + i + lane, &targets[v], lane, law);
  }
}
