/* What it would cost a task to pass over a cell under Plummer's law, or to sum it through its second moments.
 * A back end includes this after terms.h and its lane_total(x). Here the lanes of a vec are cells.
 *
 * Far from a source the difference is -square / (2 r^3), and nearer it is smaller and smoother than that. So
 * errors are estimated from the series of 1 / r^3, whose terms are the Gegenbauer polynomials C_n^(3/2). */
#ifndef FS_SOFT_OFFERS_H
#define FS_SOFT_OFFERS_H

#define FS_MOST_CROWDING 2.5 /* at which a cell is still taken as a whole */

/* What is read of a cell in one guise, in the task's coordinates. */
enum {
  SEEN_CENTRE,
  SEEN_LOW = SEEN_CENTRE + 3, /* these and the next two are as in fs_cluster */
  SEEN_HIGH = SEEN_LOW + 3,
  SEEN_THIRD = SEEN_HIGH + 3,
  SEEN_FOURTH,
  SEEN_WEIGHT,
  SEEN_SQUARE, /* that softens it, or above */
  SEEN_SPREAD, /* of the squares for which that stands in */
  SEEN_MISSED, /* weight times square that neither guise accounts for */
  SEEN_SIDE,   /* only with dipoles */
  SEEN_FIELDS
};

/* As in fs_toll. */
typedef struct {
  vec variance, bias, drift[3], rounding;
  vec squared_rounding; /* of the sources that were sifted */
} soft_tolls;

INLINE void add_rounding_of_source(vec rounding, soft_tolls *tolls) {
  tolls->rounding += rounding, tolls->squared_rounding += rounding * rounding;
}

INLINE fs_toll total_toll(const soft_tolls *tolls) {
  const fs_toll total = {
      lane_total(tolls->variance),
      lane_total(tolls->bias),
      {lane_total(tolls->drift[0]), lane_total(tolls->drift[1]), lane_total(tolls->drift[2])},
      lane_total(tolls->rounding) +
          (float)(1 / FS_SHARE_IN_PHASE - 1) * sqrtf(lane_total(tolls->squared_rounding))};
  return total;
}

typedef struct {
  soft_tolls moments;
  vec passed_over;
} soft_offers;

typedef struct {
  vec toward[3];              /* from a target somewhat nearer than most to the centre */
  vec inverse, inverse_gap;   /* of that distance, and of the least between any pair */
  vec crowding;               /* the distance over the gap */
  vec effect[FS_DERIVATIVES]; /* the share of the tolerance that an error of 1 takes */
} soft_sight;

/* Fills in one lane, whose fields are `stride` apart and start as zeros. */
INLINE void see_cell(const fs_soft *soft, const fs_soft_task *task, int32_t cell, int guise, real *seen,
                     int stride) {
  const fs_cell_lengths lengths = fs_lengths_of(soft, cell);
  if (soft->varied && !fs_sees_guise(task, &lengths, guise)) return;
  const fs_cluster cluster = soft->cluster[guise][cell];
  const real unit = (real)task->inverse_side;
  FS_UNROLL for (int axis = 0; axis < 3; axis++) {
    seen[(SEEN_CENTRE + axis) * stride] = soft_coordinate(task, cluster.centre[axis], axis);
    seen[(SEEN_LOW + axis) * stride] = cluster.low[axis] * unit;
    seen[(SEEN_HIGH + axis) * stride] = cluster.high[axis] * unit;
  }
  seen[SEEN_THIRD * stride] = cluster.third * unit;
  seen[SEEN_FOURTH * stride] = cluster.fourth * unit;
  double weight = cluster.weight, square = task->squares.most;
  if (guise == FS_BY_SOURCE) {
    square = lengths.stand_in;
    weight /= square;
    seen[SEEN_SPREAD * stride] =
        soft_square(task, sqrt((lengths.squares.most - square) * (square - lengths.squares.least)));
  }
  seen[SEEN_WEIGHT * stride] = (real)weight;
  seen[SEEN_SQUARE * stride] = soft_square(task, square);
  if (soft->varied)
    seen[SEEN_MISSED * stride] =
        soft_square(task, fs_straddle(task, &lengths) * soft->cluster[FS_BY_TARGET][cell].weight);
  if (soft->arrays.dipole[0])
    seen[SEEN_SIDE * stride] = (real)(fs_cell_side(&soft->arrays.tree, cell) * task->inverse_side);
}

INLINE vec lane_within(vec x, real least, real most) {
  return if_less(x, splat(least), splat(least), if_less(splat(most), x, splat(most), x));
}

INLINE void measure_distance(const fs_soft_task *task, const vec seen[SEEN_FIELDS], soft_sight *sight) {
  const real rounding = (real)(sizeof(real) == sizeof(float) ? 3e-7 : 0);
  vec square = splat(0), gap_square = splat(0);
  FS_UNROLL for (int axis = 0; axis < 3; axis++) {
    const real low = soft_coordinate(task, task->box.low[axis], axis);
    const real high = soft_coordinate(task, task->box.high[axis], axis), fifth = (real)0.2 * (high - low);
    const vec centre = seen[SEEN_CENTRE + axis], least = centre - lane_within(centre, low, high);
    sight->toward[axis] = least + lane_within((real)0.15 * least, -fifth, fifth);
    square += sight->toward[axis] * sight->toward[axis];
    const vec apart = larger(centre + seen[SEEN_LOW + axis] - high, low - centre - seen[SEEN_HIGH + axis]);
    const vec gap = larger(apart - rounding, splat(0));
    gap_square += gap * gap;
  }
  sight->inverse = reciprocal_root(square);
  sight->inverse_gap = reciprocal_root(gap_square);
  sight->crowding = square * sight->inverse * sight->inverse_gap;
}

/* With no charges to go by, an error is set against a few times its own cell's softened term. */
INLINE void measure_effect(const fs_soft *soft, const fs_soft_task *task, const vec seen[SEEN_FIELDS],
                           soft_sight *sight) {
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) sight->effect[k] =
      splat((real)(task->sensitivity[k] * fs_power(task->inverse_side, k + 1)));
  if (sizeof(real) == sizeof(float) || !soft->linear) return;
  const vec a = sight->inverse, shrinking = 1 + seen[SEEN_SQUARE] * a * a;
  vec effect = reciprocal((real)(4 * soft->tolerance) * seen[SEEN_WEIGHT] * a * reciprocal_root(shrinking));
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) {
    sight->effect[k] = k < FS_HESSIAN || soft->arrays.hessians ? effect : splat(0);
    effect *= shrinking * reciprocal((real)(k + 1) * a);
  }
}

/* Of errors whose k-th derivative is given in units of `inverse`^k. */
INLINE vec worst_effect(const soft_sight *sight, vec inverse, vec potential, vec gradient, vec hessian) {
  const vec derived = larger(sight->effect[2] * hessian * inverse, sight->effect[1] * gradient);
  return larger(derived * inverse, sight->effect[0] * potential);
}

/* The factors are the rms over directions of the third term and the fourth, and then the mean of the fourth.
 * Higher terms grow as the gap closes. */
INLINE void add_truncation(const fs_soft *soft, const vec seen[SEEN_FIELDS], const soft_sight *sight,
                           soft_tolls *tolls) {
  const vec a = sight->inverse, size = seen[SEEN_WEIGHT] * seen[SEEN_SQUARE] * a * a * a;
  const vec skew = seen[SEEN_THIRD] * a, reach = (seen[SEEN_FOURTH] * a) * (seen[SEEN_FOURTH] * a);
  const vec fourth = size * reach * reach * sight->crowding;
  vec third = size * (skew * skew * skew + seen[SEEN_SPREAD] * a * a);
  if (soft->linear && soft->arrays.dipole[0]) third += 3 * size * reach;
  const vec random =
      worst_effect(sight, a, 2 * third + fourth, 15 * third + 8 * fourth, 125 * third + 80 * fourth);
  tolls->variance +=
      if_less(sight->crowding, splat((real)FS_MOST_CROWDING), random * random, splat((real)INFINITY));
  /* With thousands of cells the drift would fail most reviews, unless some of it counted as bias. */
  const real biased = (real)(soft->tolerance < 1e-7 ? 0.2 : 0);
  const vec mean = (real)3.5 * fourth;
  tolls->bias += worst_effect(sight, a, (real)0.5 * fourth, biased * mean, 20 * fourth);
  const vec drift = sight->effect[FS_GRADIENT] * (1 - biased) * mean * a * a;
  FS_UNROLL for (int axis = 0; axis < 3; axis++) tolls->drift[axis] += drift * sight->toward[axis];
}

INLINE void add_tolls_if_less(vec a, vec b, const soft_tolls *tolls, soft_tolls *sum) {
  sum->variance = if_less(a, b, sum->variance + tolls->variance, sum->variance);
  sum->bias = if_less(a, b, sum->bias + tolls->bias, sum->bias);
  sum->rounding = if_less(a, b, sum->rounding + tolls->rounding, sum->rounding);
  FS_UNROLL for (int axis = 0; axis < 3; axis++) sum->drift[axis] =
      if_less(a, b, sum->drift[axis] + tolls->drift[axis], sum->drift[axis]);
}

/* Adds a guise's part. */
INLINE void add_offers(const fs_soft *soft, const fs_soft_task *task, const vec seen[SEEN_FIELDS],
                       soft_offers *offers) {
  soft_sight sight;
  measure_distance(task, seen, &sight);
  measure_effect(soft, task, seen, &sight);
  /* The gap is that of the nearest pair. Where the centre is not far behind, most are well beyond it. */
  const vec zero = splat(0), between = (real)0.5 * (sight.inverse + sight.inverse_gap);
  const vec b = if_less(sight.crowding, splat((real)FS_MOST_CROWDING), between, sight.inverse_gap);
  const vec cube = b * b * b * larger(seen[SEEN_SIDE] * b, splat(1));
  const vec unit = worst_effect(&sight, b, (real)FS_PLUMMER_CEILING(0) * cube,
                                (real)FS_PLUMMER_CEILING(1) * cube, (real)FS_PLUMMER_CEILING(2) * cube);
  const vec strength = seen[SEEN_WEIGHT] * seen[SEEN_SQUARE] + seen[SEEN_MISSED], whole = unit * strength;
  /* A float holds positions to a share of the leaf's side, which may be far wider than the gap. Within a
   * length, the difference grows only as the Newtonian term does. */
  const vec rounding =
      (real)FS_ROUNDING_OF_TERM * whole * (1 + b) * reciprocal(1 + (real)0.5 * seen[SEEN_SQUARE] * b * b);
  soft_tolls tolls = {zero, unit * seen[SEEN_MISSED], {zero, zero, zero}, rounding, zero};
  add_truncation(soft, seen, &sight, &tolls);
  const vec absent =
      if_less(strength, splat((real)(sizeof(real) == sizeof(float) ? FLT_MIN : DBL_MIN)), splat(1), zero);
  add_tolls_if_less(absent, splat(1), &tolls, &offers->moments);
  offers->passed_over += if_less(absent, splat(1), whole, zero);
}

/* Returns each cell's fs_action, and adds what that costs. `closer` is its action if both offers cost too
 * much, or if it has too few `sources` for moments to pay. An offer that is not a number is refused. */
INLINE vec accept_offers(const soft_offers *offers, vec sources, vec closer, float allowance,
                         soft_tolls *sum) {
  const soft_tolls *moments = &offers->moments;
  const vec zero = splat(0), pass = splat(FS_PASS_OVER), by_moments = splat(FS_SUM_MOMENTS);
  vec action = if_less(moments->variance + moments->bias, splat(allowance), by_moments, closer);
  action = if_less(sources, splat(FS_PAIRS_IN_A_CELL), closer, action);
  action = if_less(offers->passed_over, splat(allowance), pass, action);
  sum->bias += if_less(action, by_moments, offers->passed_over, zero);
  add_tolls_if_less((action - by_moments) * (action - by_moments), splat(1), moments, sum);
  sum->rounding +=
      if_less(by_moments, action, if_less(action, splat(FS_OPEN), moments->rounding, zero), zero);
  return action;
}

#endif
