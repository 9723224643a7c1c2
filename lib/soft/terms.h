/* The softened terms less the Newtonian ones, in a task's coordinates.
 *
 * A back end includes this where it has defined the types `real` and `vec`, a real for each of some targets,
 * the prefix INLINE, and for vecs splat(x), reciprocal(x), reciprocal_root(x) and if_less(a, b, then, else).
 */
#ifndef FS_SOFT_TERMS_H
#define FS_SOFT_TERMS_H

/* A source: a particle, or a cell in one guise. */
typedef struct __attribute__((aligned(16))) {
  real at[3], charge;
  real square, dipole[3];
  real quadrupole[6]; /* half the second moments */
  real from, below;   /* a cell acts on the targets whose squares lie between these */
} soft_source;

typedef struct {
  vec at[3], square;
} soft_targets;

typedef struct {
  vec potential, gradient[3], hessian[6];
} soft_sums;

/* Constants, for which the terms are specialised. */
typedef struct {
  bool plummer, hessian;
  int degree; /* of the sources: 0 for charges, 1 with dipoles, 2 for cells */
} soft_form;

/* If either is not a number, the second. */
INLINE vec lane_most(vec a, vec b) { return if_less(b, a, a, b); }

INLINE real soft_square(const fs_soft_task *task, double square) {
  return (real)(square * fs_square(task->inverse_side));
}

INLINE real soft_coordinate(const fs_soft_task *task, double x, int axis) {
  return (real)((x - task->origin[axis]) * task->inverse_side);
}

INLINE void stage_particle(const fs_soft *soft, const fs_soft_task *task, int32_t i, bool full,
                           soft_source *source) {
  const fs_arrays *arrays = &soft->arrays;
  FS_UNROLL for (int axis = 0; axis < 3; axis++) {
    source->at[axis] = soft_coordinate(task, arrays->tree.source[axis][i], axis);
    if (full)
      source->dipole[axis] = arrays->dipole[0] ? (real)(arrays->dipole[axis][i] * task->inverse_side) : 0;
  }
  source->charge = (real)arrays->charge[i];
  source->square = soft_square(task, fs_source_square(soft, i));
}

INLINE void stage_cell(const fs_soft *soft, const fs_soft_task *task, int32_t cell,
                       const fs_cell_lengths *lengths, int guise, soft_source *source) {
  const fs_moments *moments = &soft->moments[guise][cell];
  const bool by_target = guise == FS_BY_TARGET, shared = fs_sees_guise(task, lengths, 1 - guise);
  const double factor = by_target ? 1 : 1 / lengths->stand_in, unit = task->inverse_side;
  FS_UNROLL for (int axis = 0; axis < 3; axis++) {
    source->at[axis] = soft_coordinate(task, soft->cluster[guise][cell].centre[axis], axis);
    source->dipole[axis] = (real)(moments->first[axis] * (factor * unit));
  }
  FS_UNROLL for (int i = 0; i < 6; i++) source->quadrupole[i] =
      (real)(moments->second[i] * (0.5 * factor * unit * unit));
  source->charge = (real)(moments->charge * factor);
  source->square = by_target ? 0 : soft_square(task, lengths->stand_in);
  source->from = shared && by_target ? soft_square(task, lengths->mean) : 0;
  source->below = shared && !by_target ? soft_square(task, lengths->mean) : (real)INFINITY;
}

/* The c_k of math/laws.h for L = r. With u = r / sqrt(r^2 + square) they are Newton's times u^(2k + 1) - 1,
 * which is built from 1 - u^2 with no subtraction of like numbers. */
INLINE void plummer_difference(vec distance, vec squared_distance, vec square, vec c[5]) {
  const vec softened = reciprocal_root(squared_distance + square), u = distance * softened;
  const vec lost = square * softened * softened, kept = u * u;
  vec deficit = lost * reciprocal(1 + u);
  real newton = -1;
  FS_UNROLL for (int k = 0; k < 5; k++) {
    c[k] = newton * deficit;
    deficit = lost + kept * deficit;
    newton *= (real)(-2 * k - 1);
  }
}

/* The same for the spline. It is summed in double, where the subtraction loses nothing that counts. */
INLINE void spline_difference(vec distance, vec inverse, vec square, vec c[5]) {
  const vec inverse_length = reciprocal_root(square), half = splat((real)0.5), zero = splat(0);
  const vec u = distance * inverse_length * (real)(1 / FS_SPLINE_SUPPORT), w = 1 - u;
  const vec v = square * inverse_length * inverse * (real)FS_SPLINE_SUPPORT;
  const vec spline[4] = {if_less(u, half, FS_SPLINE_CORE_0(real, u), FS_SPLINE_SHELL_0(real, w, v)),
                         if_less(u, half, FS_SPLINE_CORE_1(real, u), FS_SPLINE_SHELL_1(real, w, v)),
                         if_less(u, half, FS_SPLINE_CORE_2(real, u), FS_SPLINE_SHELL_2(real, u, v)),
                         if_less(u, half, FS_SPLINE_CORE_3(real, v), FS_SPLINE_SHELL_3(real, v))};
  vec power = u;
  FS_UNROLL for (int k = 0; k < 4; k++) {
    c[k] = if_less(u, splat(1), power * spline[k] - (real)fs_newton_radial(1).c[k], zero);
    power *= u * u;
  }
  c[4] = zero;
}

/* A source's moments against the direction n to its targets, each over its power of the distance. */
typedef struct {
  vec dipole[3], pull[3]; /* pull: the quadrupole times n */
  vec first, second;      /* what multiplies c_(k+1) and c_(k+2) where the charge multiplies c_k */
} soft_contraction;

INLINE soft_contraction contract_source(const soft_source *source, const vec n[3], vec inverse, int degree) {
  const real *quadrupole = source->quadrupole;
  const vec zero = splat(0), inverse_square = inverse * inverse;
  soft_contraction with = {{zero, zero, zero}, {zero, zero, zero}, zero, zero};
  if (degree == 0) return with;
  if (degree > 1) with.first = (quadrupole[0] + quadrupole[1] + quadrupole[2]) * inverse_square;
  FS_UNROLL for (int i = 0; i < 3; i++) {
    with.dipole[i] = source->dipole[i] * inverse;
    with.first -= with.dipole[i] * n[i];
    if (degree == 1) continue;
    with.pull[i] = (quadrupole[fs_hessian_entry(0, i)] * n[0] +
                    quadrupole[fs_hessian_entry(FS_MIN(i, 1), FS_MAX(i, 1))] * n[1] +
                    quadrupole[fs_hessian_entry(i, 2)] * n[2]) *
                   inverse_square;
    with.second += with.pull[i] * n[i];
  }
  return with;
}

INLINE vec radial_part(const soft_source *source, const soft_contraction *with, const vec c[3], int degree) {
  vec part = source->charge * c[0];
  if (degree > 0) part += with->first * c[1];
  if (degree > 1) part += with->second * c[2];
  return part;
}

INLINE vec oblique_part(const soft_contraction *with, const vec c[2], int axis, int degree) {
  vec part = -with->dipole[axis] * c[0];
  if (degree > 1) part += with->pull[axis] * (2 * c[1]);
  return part;
}

INLINE void add_soft_hessian(const soft_source *source, const soft_contraction *with, const vec n[3],
                             const vec c[5], vec inverse, vec factor, int degree, vec hessian[6]) {
  const vec first = radial_part(source, with, c + 1, degree),
            second = radial_part(source, with, c + 2, degree);
  FS_UNROLL for (int i = 0; i < 3; i++) FS_UNROLL for (int j = i; j < 3; j++) {
    vec entry = second * n[i] * n[j];
    if (i == j) entry += first;
    if (degree > 0)
      entry += oblique_part(with, c + 2, i, degree) * n[j] + oblique_part(with, c + 2, j, degree) * n[i];
    if (degree > 1) entry += source->quadrupole[fs_hessian_entry(i, j)] * (2 * c[2] * inverse * inverse);
    hessian[fs_hessian_entry(i, j)] += factor * entry;
  }
}

/* What a source's terms need of the law. */
typedef struct {
  vec n[3], inverse, c[5]; /* n: the direction to the targets */
} soft_radial;

/* Expansions never cover a pair at zero distance. */
INLINE void find_difference(soft_form form, const soft_source *source, const soft_targets *targets,
                            soft_radial *radial) {
  vec x[3];
  FS_UNROLL for (int axis = 0; axis < 3; axis++) x[axis] = targets->at[axis] - source->at[axis];
  const vec squared_distance = x[0] * x[0] + x[1] * x[1] + x[2] * x[2];
  const vec inverse = reciprocal_root(squared_distance), distance = squared_distance * inverse;
  const vec square = lane_most(splat(source->square), targets->square);
  vec c[5];
  if (form.plummer)
    plummer_difference(distance, squared_distance, square, c);
  else
    spline_difference(distance, inverse, square, c);
  FS_UNROLL for (int k = 0; k <= 1 + form.hessian + form.degree; k++) radial->c[k] = c[k];
  FS_UNROLL for (int axis = 0; axis < 3; axis++) radial->n[axis] = x[axis] * inverse;
  radial->inverse = inverse;
}

INLINE void add_difference(soft_form form, const soft_source *source, const soft_targets *targets,
                           const soft_radial *radial, soft_sums *sums) {
  const vec *n = radial->n, *c = radial->c, inverse = radial->inverse, own = targets->square, zero = splat(0);
  const soft_contraction with = contract_source(source, n, inverse, form.degree);
  vec factor = inverse;
  if (form.degree > 1)
    factor = if_less(own, splat(source->from), zero, if_less(own, splat(source->below), factor, zero));
  sums->potential += factor * radial_part(source, &with, c, form.degree);
  factor *= inverse;
  const vec outwards = factor * radial_part(source, &with, c + 1, form.degree);
  FS_UNROLL for (int axis = 0; axis < 3; axis++) {
    sums->gradient[axis] += outwards * n[axis];
    if (form.degree > 0) sums->gradient[axis] += factor * oblique_part(&with, c + 1, axis, form.degree);
  }
  if (form.hessian)
    add_soft_hessian(source, &with, n, c, inverse, factor * inverse, form.degree, sums->hessian);
}

#endif
