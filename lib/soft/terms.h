/* The softened terms less the Newtonian ones, in a task's coordinates.
 *
 * A back end includes this after pair/terms.h, with a lane for each of some targets, and its larger(a, b),
 * which is b if either is not a number. */
#ifndef FS_SOFT_TERMS_H
#define FS_SOFT_TERMS_H

/* A source: a particle, or a cell in one guise. */
typedef struct __attribute__((aligned(16))) {
  real at[3], square, moment[FS_MOMENTS];
  real from, below; /* a cell acts on the targets whose squares lie between these */
} soft_source;

typedef struct {
  vec at[3], square;
} soft_targets;

/* Constants, for which the terms are specialised. */
typedef struct {
  int law;
  bool hessian;
  int degree; /* of the sources: 0 for charges, 1 with dipoles, 2 for cells */
} soft_form;

INLINE real soft_square(const fs_soft_task *task, double square) {
  return (real)(square * fs_square(task->inverse_side));
}

INLINE real soft_coordinate(const fs_soft_task *task, double x, int axis) {
  return (real)((x - task->origin[axis]) * task->inverse_side);
}

/* What sifts the sources one by one under a law that ends. Most of those in the cells that a task reaches are
 * beyond all its targets. */
typedef struct {
  real low[3], high[3], square, squared_reach;
  real effect[2]; /* the share of the tolerance that the rounding of a unit potential or gradient takes */
} soft_sieve;

INLINE soft_sieve sieve_of(const fs_soft *soft, const fs_soft_task *task) {
  soft_sieve sieve;
  FS_UNROLL for (int axis = 0; axis < 3; axis++) {
    sieve.low[axis] = soft_coordinate(task, task->box.low[axis], axis);
    sieve.high[axis] = soft_coordinate(task, task->box.high[axis], axis);
  }
  sieve.square = soft_square(task, task->squares.most), sieve.squared_reach = (real)fs_square(soft->span);
  const bool in_range = soft->arrays.softening.longest * task->inverse_side < 1e15;
  FS_UNROLL for (int k = 0; k < 2; k++) sieve.effect[k] =
      (real)(in_range ? FS_SHARE_IN_PHASE * FS_ROUNDING_OF_TERM * task->sensitivity[k] *
                            fs_power(task->inverse_side, k + 1)
                      : INFINITY);
  return sieve;
}

/* For this and the next two, the lanes are sources. */
INLINE vec squared_gap_of(const soft_sieve *sieve, const vec at[3]) {
  vec square = splat(0);
  FS_UNROLL for (int axis = 0; axis < 3; axis++) {
    const vec gap = larger(larger(sieve->low[axis] - at[axis], at[axis] - sieve->high[axis]), splat(0));
    square += gap * gap;
  }
  return square;
}

/* A source passes if its squared gap is no more. */
INLINE vec squared_reach_of(const soft_sieve *sieve, vec square) {
  return sieve->squared_reach * larger(square, splat(sieve->square));
}

/* What the subtraction of a Newtonian term may cost in float, times FS_SHARE_IN_PHASE. */
INLINE vec rounding_of_source(const soft_sieve *sieve, vec charge, vec squared_gap) {
  const vec inverse = reciprocal_root(squared_gap);
  return larger(charge, -charge) * inverse * (1 + inverse) *
         larger(splat(sieve->effect[FS_POTENTIAL]), sieve->effect[FS_GRADIENT] * inverse);
}

INLINE void stage_cell(const fs_soft *soft, const fs_soft_task *task, int32_t cell,
                       const fs_cell_lengths *lengths, int guise, soft_source *source) {
  const fs_moments *moments = &soft->moments[guise][cell];
  const bool by_target = guise == FS_BY_TARGET, shared = fs_sees_guise(task, lengths, 1 - guise);
  const double factor = by_target ? 1 : 1 / lengths->stand_in, unit = task->inverse_side;
  FS_UNROLL for (int axis = 0; axis < 3; axis++) {
    source->at[axis] = soft_coordinate(task, soft->cluster[guise][cell].centre[axis], axis);
    source->moment[FS_DIPOLE + axis] = (real)(moments->first[axis] * (factor * unit));
  }
  FS_UNROLL for (int i = 0; i < 6; i++) source->moment[FS_QUADRUPOLE + i] =
      (real)(moments->second[i] * (0.5 * factor * unit * unit));
  source->moment[0] = (real)(moments->charge * factor);
  source->square = by_target ? 0 : soft_square(task, lengths->stand_in);
  source->from = shared && by_target ? soft_square(task, lengths->mean) : 0;
  source->below = shared && !by_target ? soft_square(task, lengths->mean) : (real)INFINITY;
}

/* What a source's terms need of the law. */
typedef struct {
  vec n[3], inverse, c[5]; /* n: the direction to the targets */
} soft_radial;

/* What the law needs of a pair: if it is endless, the distance and the squares of that and of the length; or
 * else the u and v of pair/laws.h. */
typedef struct {
  vec of[3];
} soft_arguments;

/* Expansions never cover a pair at zero distance. */
INLINE void measure_pair(int law, const soft_source *source, const soft_targets *targets, soft_radial *radial,
                         soft_arguments *arguments) {
  vec x[3];
  FS_UNROLL for (int axis = 0; axis < 3; axis++) x[axis] = targets->at[axis] - source->at[axis];
  const vec squared_distance = x[0] * x[0] + x[1] * x[1] + x[2] * x[2];
  const vec inverse = reciprocal_root(squared_distance), distance = squared_distance * inverse;
  const vec square = joined_square(law, splat(source->square), targets->square);
  FS_UNROLL for (int axis = 0; axis < 3; axis++) radial->n[axis] = x[axis] * inverse;
  radial->inverse = inverse;
  if (fs_is_endless(law)) {
    arguments->of[0] = distance, arguments->of[1] = squared_distance, arguments->of[2] = square;
    return;
  }
  const vec inverse_length = reciprocal_root(square);
  arguments->of[0] = distance * (inverse_length * (real)(1 / fs_reach(law)));
  arguments->of[1] = inverse * (square * inverse_length * (real)fs_reach(law));
}

/* The c_k of a law that ends, less Newton's, for L = r. */
INLINE void subtract_newton(int law, vec u, vec v, vec c[4]) {
  vec own[4], newton[4], power = u;
  law_factors(law, u, v, own);
  newton_factors(newton);
  FS_UNROLL for (int k = 0; k < 4; k++) {
    c[k] = if_less(u, splat(1), power * own[k] - newton[k], splat(0));
    power *= u * u;
  }
}

INLINE void apply_law(soft_form form, const soft_arguments *arguments, soft_radial *radial) {
  vec c[5];
  if (fs_is_endless(form.law))
    plummer_difference(arguments->of[0], arguments->of[1], arguments->of[2], c);
  else if (form.law == FARSUM_SPLINE)
    spline_difference(arguments->of[0], c);
  else
    subtract_newton(form.law, arguments->of[0], arguments->of[1], c);
  FS_UNROLL for (int k = 0; k <= 1 + form.hessian + form.degree; k++) radial->c[k] = c[k];
}

INLINE void find_difference(soft_form form, const soft_source *source, const soft_targets *targets,
                            soft_radial *radial) {
  soft_arguments arguments;
  measure_pair(form.law, source, targets, radial, &arguments);
  apply_law(form, &arguments, radial);
}

INLINE void add_difference(soft_form form, const soft_source *source, const soft_targets *targets,
                           const soft_radial *radial, vec sum[FS_SUMS]) {
  const vec own = targets->square, zero = splat(0);
  vec moment[FS_MOMENTS], weight = radial->inverse;
  FS_UNROLL for (int i = 0; i < FS_MOMENTS; i++) moment[i] = splat(source->moment[i]);
  if (form.degree > 1)
    weight = if_less(own, splat(source->from), zero, if_less(own, splat(source->below), weight, zero));
  add_source(sum, form.hessian, form.degree, moment, radial->n, radial->c, radial->inverse, weight);
}

#endif
