/* From expansions to particles: L2P, and M2P, which is L2P at inverted points. Lanes run across targets.
 *
 * With w = x + i y an expansion is the sum over m of Re(conj(A_m) w^m), where A_m is a sum of monic
 * polynomials in z and |w|^2. Their derivatives are again monic polynomials (operators.h), so one recurrence
 * serves the potential and the gradient. A row of the Hessian is the gradient of an expansion's derivative.
 */
#ifndef FS_KERNELS_EVALUATE_H
#define FS_KERNELS_EVALUATE_H

#include "cpu/kernels/cells.h"

enum {
  TARGET_VECTORS = REGISTERS / 16,
  BLOCK_VECTORS = 256 / LANES,
  NO_AXIS = -1,
  EXPANSIONS_IN_A_SUM = 32 /* more would pile up rounding */
};

typedef struct {
  vec sums[BLOCK_VECTORS][FIELDS];
  span targets;
  local_frame frame;
  real *weighted[FS_WEIGHTS]; /* the present expansion, times each weight */
  real *derivative;
  int order; /* of the present expansion */
  const fs_job *job;
} evaluator;

typedef struct {
  vec u[3], square;
  complex_vec power, lower_power; /* w^m and w^(m - 1) */
  vec field[FIELDS], radial;      /* `radial` is the derivative by |w|^2 */
} probe;

INLINE void add_terms(complex_vec *sum, const real *middle, ptrdiff_t m, vec polynomial, bool has_sine) {
  sum->re += middle[m] * polynomial;
  if (has_sine) sum->im += middle[-m] * polynomial;
}

INLINE void add_real_product(vec *sum, complex_vec a, complex_vec b) {
  *sum = *sum + a.re * b.re + a.im * b.im;
}

/* Adds all terms of order m. `tesseral` is m > 0. */
INLINE void add_column(const evaluator *with, probe at[], int vectors, ptrdiff_t m, bool tesseral) {
  const real *recurrence = with->job->operators->recurrence;
  const ptrdiff_t order = with->order;
  monic p[TARGET_VECTORS];
  complex_vec value[TARGET_VECTORS], axial[TARGET_VECTORS], radial[TARGET_VECTORS];
  UNROLLED for (int v = 0; v < vectors; v++) {
    p[v] = (monic){splat(1), splat(0)};
    value[v] = axial[v] = radial[v] = (complex_vec){splat(0), splat(0)};
  }
  ptrdiff_t middle = m * (m + 1);
  for (ptrdiff_t n = m; n < order; n++) {
    const ptrdiff_t above = middle + 2 * n + 2;
    UNROLLED for (int v = 0; v < vectors; v++) {
      add_terms(&value[v], with->weighted[FS_VALUE] + middle, m, p[v].now, tesseral);
      add_terms(&axial[v], with->weighted[FS_AXIAL] + above, m, p[v].now, tesseral);
      if (tesseral) add_terms(&radial[v], with->weighted[FS_RADIAL] + above, m - 1, p[v].now, true);
      p[v] = next_monic(p[v], at[v].u[2], at[v].square, recurrence[middle + m]);
    }
    middle = above;
  }
  UNROLLED for (int v = 0; v < vectors; v++) {
    probe *point = &at[v];
    add_terms(&value[v], with->weighted[FS_VALUE] + middle, m, p[v].now, tesseral);
    add_real_product(&point->field[POTENTIAL], value[v], point->power);
    add_real_product(&point->field[2], axial[v], point->power);
    if (tesseral) {
      const complex_vec slope = {(real)m * value[v].re, (real)m * value[v].im};
      add_real_product(&point->radial, radial[v], point->lower_power);
      add_real_product(&point->field[0], slope, point->lower_power);
      add_real_product(&point->field[1], (complex_vec){slope.im, -slope.re}, point->lower_power);
    }
    point->lower_power = point->power;
    point->power = complex_product(point->power, (complex_vec){point->u[0], point->u[1]});
  }
}

/* From the field g at v = u / |u|^2 to that of g(v) / |u| at u. */
INLINE void invert_field(probe *at, vec inverse_length) {
  const vec along = 2 * dot(at->u, at->field) + at->field[POTENTIAL];
  UNROLLED for (int k = 0; k < 3; k++) at->field[k] =
      (at->square * at->field[k] - along * at->u[k]) * inverse_length;
  at->field[POTENTIAL] *= inverse_length;
}

INLINE void evaluate_vectors(evaluator *with, int first, int vectors, bool inverted) {
  const fs_job *job = with->job;
  probe at[TARGET_VECTORS];
  vec inverse_length[TARGET_VECTORS];
  UNROLLED for (int v = 0; v < vectors; v++) {
    const int32_t i = with->targets.begin + (first + v) * LANES;
    UNROLLED for (int k = 0; k < 3; k++) {
      at[v].u[k] = load_relative(job->tree->target[k] + i, with->frame.origin[k], with->frame.scale);
    }
    inverse_length[v] = inverted ? invert_point(at[v].u) : splat(1);
    at[v].square = dot(at[v].u, at[v].u);
    at[v].power = at[v].lower_power = (complex_vec){splat(1), splat(0)};
    UNROLLED for (int k = 0; k < FIELDS; k++) at[v].field[k] = splat(0);
    at[v].radial = splat(0);
  }
  add_column(with, at, vectors, 0, false);
  for (int m = 1; m <= with->order; m++) add_column(with, at, vectors, m, true);

  const real scale = with->frame.scale;
  UNROLLED for (int v = 0; v < vectors; v++) {
    UNROLLED for (int k = 0; k < 2; k++) at[v].field[k] += 2 * at[v].radial * at[v].u[k];
    if (inverted) invert_field(&at[v], inverse_length[v]);
    UNROLLED for (int k = 0; k < 3; k++) with->sums[first + v][k] += at[v].field[k] * scale * scale;
    with->sums[first + v][POTENTIAL] += at[v].field[POTENTIAL] * scale;
  }
}

/* Per unit of the tree's length. */
static const real *differentiate(evaluator *with, const real *expansion, bool multipole, int axis) {
  with->order = multipole ? with->order + 1 : with->order - 1;
  memset(with->derivative, 0, fs_padded_terms(with->order) * sizeof(real));
  add_derivative(with->job, multipole, axis, expansion, with->frame.scale, with->order, with->derivative);
  return with->derivative;
}

static void evaluate_cell(evaluator *with, int32_t cell, bool multipole, int axis) {
  const fs_job *job = with->job;
  with->frame = frame_of(job->tree, cell);
  with->order = job->order;
  const real *expansion = multipole ? multipole_of(job, cell) : local_of(job, cell);
  if (axis != NO_AXIS) expansion = differentiate(with, expansion, multipole, axis);
  const int terms = whole_vectors(fs_terms(with->order));
  for (int w = 0; w < FS_WEIGHTS; w++) {
    const vec *weight = job->operators->weight[w];
    vec *weighted = (vec *)with->weighted[w];
    for (int v = 0; v < terms; v++) weighted[v] = ((const vec *)expansion)[v] * weight[v];
  }
  const int vectors = whole_vectors(with->targets.end - with->targets.begin);
  int first = 0;
  for (; first + TARGET_VECTORS <= vectors; first += TARGET_VECTORS)
    evaluate_vectors(with, first, TARGET_VECTORS, multipole);
  if (TARGET_VECTORS > 1 && first < vectors) evaluate_vectors(with, first, 1, multipole);
}

/* The field of the cells' expansions, or of their derivatives along an axis, for target_field. */
static void sum_cells(evaluator *with, const int32_t *cells, int count, bool multipoles, int axis) {
  const int vectors = whole_vectors(with->targets.end - with->targets.begin);
  memset(with->sums, 0, vectors * sizeof with->sums[0]);
  for (int i = 0; i < count; i++) evaluate_cell(with, cells[i], multipoles, axis);
  for (int v = 0; v < vectors; v++) make_quads(with->sums[v]);
}

INLINE const quad *target_field(const evaluator *with, int i) {
  return lane_quad(with->sums[i / LANES], i % LANES);
}

/* Two rows give the third, since the trace is zero. */
static void add_hessians(evaluator *with, const int32_t *cells, int count, bool multipoles) {
  if (!multipoles && with->job->order < 2) return;
  fs_hessian *hessians = with->job->hessians + with->targets.begin;
  for (int row = 0; row < 2; row++) {
    sum_cells(with, cells, count, multipoles, row);
    for (int i = 0; i < with->targets.end - with->targets.begin; i++) {
      const quad slope = *target_field(with, i);
      for (int k = row; k < 3; k++) hessians[i].entry[fs_hessian_entry(row, k)] += slope[k];
      hessians[i].entry[fs_hessian_entry(2, 2)] -= slope[row];
    }
  }
}

static void add_fields(evaluator *with, const int32_t *cells, int count, bool multipoles) {
  sum_cells(with, cells, count, multipoles, NO_AXIS);
  const int targets = with->targets.end - with->targets.begin;
  quad *results = (quad *)with->job->results + with->targets.begin;
  for (int i = 0; i < targets; i++) results[i] += *target_field(with, i);
  if (with->job->hessians) add_hessians(with, cells, count, multipoles);
}

static void start_evaluator(evaluator *with, const fs_job *job, int worker) {
  flush_denormals();
  with->job = job;
  real *scratch = scratch_of(job, worker);
  const ptrdiff_t terms = fs_padded_terms(job->order + 1);
  for (int w = 0; w < FS_WEIGHTS; w++) with->weighted[w] = scratch + w * terms;
  with->derivative = scratch + FS_WEIGHTS * terms;
}

static void evaluate_at(evaluator *with, span targets, const int32_t *cells, int64_t count, bool multipoles) {
  for (int32_t first = targets.begin; first < targets.end; first += BLOCK_VECTORS * LANES) {
    with->targets = (span){first, FS_MIN(first + BLOCK_VECTORS * LANES, targets.end)};
    for (int64_t i = 0; i < count; i += EXPANSIONS_IN_A_SUM)
      add_fields(with, cells + i, FS_MIN(count - i, EXPANSIONS_IN_A_SUM), multipoles);
  }
}

static void l2p(void *context, int64_t begin, int64_t end, int worker) {
  const fs_job *job = context;
  evaluator with;
  start_evaluator(&with, job, worker);
  const span cells = cells_of(job, begin, end);
  for (int32_t cell = cells.begin; cell < cells.end; cell++)
    if (fs_is_leaf(job->tree, cell))
      evaluate_at(&with, targets_of(fs_acting(job->tree, cell)), &cell, 1, false);
}

static void m2p(void *context, int64_t begin, int64_t end, int worker) {
  const fs_job *job = context;
  const fs_list *list = &job->tree->m2p;
  evaluator with;
  start_evaluator(&with, job, worker);
  leaf_walk walk = {.tree = job->tree, .wanted = {begin, end}};
  for (int32_t leaf; next_leaf(&walk, &leaf);)
    evaluate_at(&with, overlap(targets_of(fs_acting(job->tree, leaf)), walk.wanted),
                list->source + list->offset[leaf], list->offset[leaf + 1] - list->offset[leaf], true);
}

#endif
