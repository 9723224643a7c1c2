#include "reference/direct.h"

#include "base/parallel.h"
#include "reference/profile.h"

/* Targets are taken a block at a time, one in each lane. With fewer than TASKS blocks the sources are cut
 * into slices too, by the counts alone, so that the thread count cannot change a sum. */
enum { LANES = 8, TASKS = 32, SHORTEST_SLICE = 2048 };

/* Where each output starts among a tally's components. */
enum { POTENTIAL = 0, GRADIENT = 1, HESSIAN = 4, COMPONENTS = 10, OUTPUTS = 3 };

typedef struct {
  double sum[COMPONENTS][LANES], lost[COMPONENTS][LANES];
  double largest[OUTPUTS][LANES], summed[OUTPUTS][LANES];
} tally;

typedef struct {
  double position[3][LANES], length[LANES], self[LANES];
} target_block;

/* One source as a block sees it. */
typedef struct {
  double distance[LANES], direction[3][LANES], length[LANES];
  double inverse[LANES], value[LANES], slope[LANES], even[LANES], radial[LANES], mixed[LANES], cubic[LANES];
} pairs;

typedef struct {
  const fs_reference_sources *sources;
  bool hessian;
  int64_t targets, slices;
  fs_exact *exact;
  tally *partial; /* [block][slice] */
} problem;

#define INLINED static inline __attribute__((always_inline))

/* Knuth's two-sum, which holds whichever operand is the larger. */
INLINED void add_term(tally *t, int component, int lane, double term) {
  const double before = t->sum[component][lane], after = before + term, taken = after - before;
  t->lost[component][lane] += (before - (after - taken)) + (term - taken);
  t->sum[component][lane] = after;
}

INLINED void add_size(tally *t, int output, int lane, double largest, double summed) {
  t->largest[output][lane] = FS_MAX(t->largest[output][lane], largest);
  t->summed[output][lane] += summed;
}

INLINED tally sum_plain_charges(const fs_reference_sources *s, const target_block *b, int64_t begin,
                                int64_t end) {
  tally t = {0};
  for (int64_t j = begin; j < end; j++) {
    const double x = s->position[0][j], y = s->position[1][j], z = s->position[2][j], charge = s->charge[j];
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++) {
      const double dx = x - b->position[0][lane], dy = y - b->position[1][lane],
                   dz = z - b->position[2][lane];
      const double coincident = fabs(dx) + fabs(dy) + fabs(dz) == 0 ? 1.0 : 0.0;
      const double inverse = (1 - coincident) / sqrt(dx * dx + dy * dy + dz * dz + coincident);
      const double potential = charge * inverse, field = potential * inverse;
      add_term(&t, POTENTIAL, lane, potential);
      add_term(&t, GRADIENT, lane, field * (dx * inverse));
      add_term(&t, GRADIENT + 1, lane, field * (dy * inverse));
      add_term(&t, GRADIENT + 2, lane, field * (dz * inverse));
      add_size(&t, 0, lane, fabs(potential), fabs(potential));
      add_size(&t, 1, lane, fabs(field), fabs(field));
    }
  }
  return t;
}

INLINED void set_profile(pairs *p, int lane, fs_profile f) {
  p->inverse[lane] = f.inverse;
  p->value[lane] = f.value;
  p->slope[lane] = f.slope;
  p->even[lane] = f.even;
  p->radial[lane] = f.radial;
  p->mixed[lane] = f.mixed;
  p->cubic[lane] = f.cubic;
}

INLINED void find_pairs(const fs_reference_sources *s, int64_t j, const target_block *b, pairs *p) {
  const double x = s->position[0][j], y = s->position[1][j], z = s->position[2][j], index = (double)j;
  const double length = s->length ? s->length[j] : 0, plummer = s->kernel == FARSUM_PLUMMER;
#pragma omp simd
  for (int lane = 0; lane < LANES; lane++) {
    const double dx = b->position[0][lane] - x, dy = b->position[1][lane] - y, dz = b->position[2][lane] - z;
    const double r = sqrt(dx * dx + dy * dy + dz * dz), coincident = r == 0 ? 1.0 : 0.0;
    const double inverse = 1 / (r + coincident), longer = FS_MAX(length, b->length[lane]);
    p->distance[lane] = r;
    p->direction[0][lane] = dx * inverse;
    p->direction[1][lane] = dy * inverse;
    p->direction[2][lane] = dz * inverse;
    p->length[lane] = b->self[lane] == index ? 0 : longer; /* so a particle gives itself nothing */
    set_profile(p, lane, fs_plummer_profile(r, plummer * p->length[lane]));
  }
  if (!s->length || s->kernel != FARSUM_SPLINE) return;
  for (int lane = 0; lane < LANES; lane++) {
    const double support = fs_reference_support(p->length[lane]);
    if (p->distance[lane] < support) set_profile(p, lane, fs_spline_profile(p->distance[lane], support));
  }
}

/* A dipole's term is minus the derivative of a unit charge's along it. Terms are formed for a source of unit
 * strength at unit distance, so that their squares stay in range. */
INLINED void add_source(tally *t, const pairs *p, double charge, const double dipole[3], bool hessian) {
  const double moment = fabs(dipole[0]) + fabs(dipole[1]) + fabs(dipole[2]);
#pragma omp simd
  for (int lane = 0; lane < LANES; lane++) {
    const double inverse = p->inverse[lane], strength = fabs(charge) + moment * inverse;
    const double nothing = strength == 0 ? 1.0 : 0.0, weight = 1 / (strength + nothing), q = charge * weight;
    const double nx = p->direction[0][lane], ny = p->direction[1][lane], nz = p->direction[2][lane];
    const double dx = dipole[0] * inverse * weight, dy = dipole[1] * inverse * weight,
                 dz = dipole[2] * inverse * weight;
    const double along = dx * nx + dy * ny + dz * nz, even = p->even[lane], mixed = p->mixed[lane];

    double unit = strength * inverse;
    const double potential = (q * p->value[lane] - along * p->slope[lane]) * unit;
    add_term(t, POTENTIAL, lane, potential);
    add_size(t, 0, lane, fabs(potential), fabs(potential));

    unit *= inverse;
    const double outward = q * p->slope[lane] - along * p->radial[lane];
    const double gx = outward * nx - even * dx, gy = outward * ny - even * dy, gz = outward * nz - even * dz;
    const double field = sqrt(gx * gx + gy * gy + gz * gz) * unit;
    add_term(t, GRADIENT, lane, gx * unit);
    add_term(t, GRADIENT + 1, lane, gy * unit);
    add_term(t, GRADIENT + 2, lane, gz * unit);
    add_size(t, 1, lane, field, field);
    if (!hessian) continue;

    /* diagonal I + n m + m n */
    unit *= inverse;
    const double diagonal = q * even - along * mixed,
                 half = (q * p->radial[lane] - along * p->cubic[lane]) / 2;
    const double mx = half * nx - mixed * dx, my = half * ny - mixed * dy, mz = half * nz - mixed * dz;
    const double xx = diagonal + 2 * nx * mx, yy = diagonal + 2 * ny * my, zz = diagonal + 2 * nz * mz;
    const double xy = nx * my + mx * ny, xz = nx * mz + mx * nz, yz = ny * mz + my * nz;
    const double norm = sqrt(xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)) * unit;
    add_term(t, HESSIAN, lane, xx * unit);
    add_term(t, HESSIAN + 1, lane, yy * unit);
    add_term(t, HESSIAN + 2, lane, zz * unit);
    add_term(t, HESSIAN + 3, lane, xy * unit);
    add_term(t, HESSIAN + 4, lane, xz * unit);
    add_term(t, HESSIAN + 5, lane, yz * unit);
    add_size(t, 2, lane, norm, norm);
  }
}

INLINED tally sum_sources(const problem *p, const target_block *b, int64_t begin, int64_t end) {
  const fs_reference_sources *s = p->sources;
  if (!s->dipole[0] && !s->length && !p->hessian) return sum_plain_charges(s, b, begin, end);
  tally t = {0};
  for (int64_t j = begin; j < end; j++) {
    double dipole[3] = {0};
    for (int k = 0; k < 3 && s->dipole[0]; k++) dipole[k] = s->dipole[k][j];
    pairs seen;
    find_pairs(s, j, b, &seen);
    if (p->hessian)
      add_source(&t, &seen, s->charge[j], dipole, true);
    else
      add_source(&t, &seen, s->charge[j], dipole, false);
  }
  return t;
}

#ifdef __x86_64__
/* Without FMA, so that it gives the same bits as the baseline. */
__attribute__((target("avx2"))) static tally sum_sources_avx2(const problem *p, const target_block *b,
                                                              int64_t begin, int64_t end) {
  return sum_sources(p, b, begin, end);
}
#endif

static tally sum_slice(const problem *p, int64_t block, int64_t slice) {
  const int64_t count = p->sources->count, begin = count * slice / p->slices,
                end = count * (slice + 1) / p->slices;
  target_block b;
  for (int lane = 0; lane < LANES; lane++) {
    const fs_exact *target = &p->exact[FS_MIN(block * LANES + lane, p->targets - 1)];
    for (int axis = 0; axis < 3; axis++) b.position[axis][lane] = target->position[axis];
    b.length[lane] = p->sources->length ? target->length : 0;
    b.self[lane] = p->sources->length ? (double)target->self : -1;
  }
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return sum_sources_avx2(p, &b, begin, end);
#endif
  return sum_sources(p, &b, begin, end);
}

static void merge(tally *into, const tally *from) {
  for (int lane = 0; lane < LANES; lane++) {
    for (int k = 0; k < COMPONENTS; k++) {
      add_term(into, k, lane, from->sum[k][lane]);
      into->lost[k][lane] += from->lost[k][lane];
    }
    for (int k = 0; k < OUTPUTS; k++) add_size(into, k, lane, from->largest[k][lane], from->summed[k][lane]);
  }
}

static double total(const tally *t, int component, int lane) {
  return t->sum[component][lane] + t->lost[component][lane];
}

static void store(const problem *p, int64_t block, const tally *t) {
  for (int lane = 0; lane < FS_MIN(LANES, p->targets - block * LANES); lane++) {
    fs_exact *exact = &p->exact[block * LANES + lane];
    exact->potential = total(t, POTENTIAL, lane);
    for (int k = 0; k < 3; k++) exact->gradient[k] = total(t, GRADIENT + k, lane);
    for (int k = 0; k < 6; k++) exact->hessian[k] = total(t, HESSIAN + k, lane);
    for (int k = 0; k < OUTPUTS; k++) {
      exact->largest[k] = t->largest[k][lane];
      exact->summed[k] = t->summed[k][lane];
    }
  }
}

static void run_tasks(void *context, int64_t begin, int64_t end, int worker) {
  const problem *p = context;
  (void)worker;
  for (int64_t task = begin; task < end; task++) {
    const tally t = sum_slice(p, task / p->slices, task % p->slices);
    if (p->slices > 1)
      p->partial[task] = t;
    else
      store(p, task, &t);
  }
}

static void merge_slices(void *context, int64_t begin, int64_t end, int worker) {
  const problem *p = context;
  (void)worker;
  for (int64_t block = begin; block < end; block++) {
    tally *first = &p->partial[block * p->slices];
    for (int64_t slice = 1; slice < p->slices; slice++) merge(first, first + slice);
    store(p, block, first);
  }
}

void fs_reference_sum(const fs_reference_sources *sources, bool hessian, int64_t targets, fs_exact *exact,
                      int threads) {
  if (targets == 0) return;
  tally partial[TASKS];
  const int64_t blocks = fs_ceil_div(targets, LANES);
  const int64_t affordable = FS_MIN(TASKS / blocks, sources->count / SHORTEST_SLICE);
  problem p = {sources, hessian, targets, FS_MAX(affordable, 1), exact, partial};
  fs_parallel_for(threads, blocks * p.slices, 1, run_tasks, &p);
  if (p.slices > 1) fs_parallel_for(1, blocks, blocks, merge_slices, &p);
}
