#include "reference/direct.h"

#include "base/parallel.h"

/* Targets are taken a block at a time, one in each lane. With fewer than TASKS blocks the sources are cut
 * into slices too, by the counts alone, so that the thread count cannot change a sum. */
enum { LANES = 8, TASKS = 64, SHORTEST_SLICE = 2048 };

typedef struct {
  double sum[4][LANES], lost[4][LANES]; /* the gradient, then the potential */
  double largest[2][LANES], summed[2][LANES];
} tally;

typedef struct {
  int64_t sources, targets, slices;
  double *const *position;
  const double *charge;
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

INLINED tally sum_sources(const problem *p, double target[3][LANES], int64_t begin, int64_t end) {
  tally t = {0};
  for (int64_t j = begin; j < end; j++) {
    const double x = p->position[0][j], y = p->position[1][j], z = p->position[2][j], charge = p->charge[j];
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++) {
      const double dx = x - target[0][lane], dy = y - target[1][lane], dz = z - target[2][lane];
      const double coincident = fabs(dx) + fabs(dy) + fabs(dz) == 0 ? 1.0 : 0.0;
      const double inverse = (1 - coincident) / sqrt(dx * dx + dy * dy + dz * dz + coincident);
      const double potential = charge * inverse, field = potential * inverse;
      add_term(&t, 0, lane, field * (dx * inverse));
      add_term(&t, 1, lane, field * (dy * inverse));
      add_term(&t, 2, lane, field * (dz * inverse));
      add_term(&t, 3, lane, potential);
      add_size(&t, 0, lane, fabs(potential), fabs(potential));
      add_size(&t, 1, lane, fabs(field), fabs(field));
    }
  }
  return t;
}

#ifdef __x86_64__
/* Without FMA, so that it gives the same bits as the baseline. */
__attribute__((target("avx2"))) static tally sum_sources_avx2(const problem *p, double target[3][LANES],
                                                              int64_t begin, int64_t end) {
  return sum_sources(p, target, begin, end);
}
#endif

static tally sum_slice(const problem *p, int64_t block, int64_t slice) {
  const int64_t begin = p->sources * slice / p->slices, end = p->sources * (slice + 1) / p->slices;
  double target[3][LANES];
  for (int axis = 0; axis < 3; axis++)
    for (int lane = 0; lane < LANES; lane++)
      target[axis][lane] = p->exact[FS_MIN(block * LANES + lane, p->targets - 1)].position[axis];
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return sum_sources_avx2(p, target, begin, end);
#endif
  return sum_sources(p, target, begin, end);
}

static void merge(tally *into, const tally *from) {
  for (int lane = 0; lane < LANES; lane++) {
    for (int k = 0; k < 4; k++) {
      add_term(into, k, lane, from->sum[k][lane]);
      into->lost[k][lane] += from->lost[k][lane];
    }
    for (int k = 0; k < 2; k++) add_size(into, k, lane, from->largest[k][lane], from->summed[k][lane]);
  }
}

static void store(const problem *p, int64_t block, const tally *t) {
  for (int lane = 0; lane < FS_MIN(LANES, p->targets - block * LANES); lane++) {
    fs_exact *exact = &p->exact[block * LANES + lane];
    for (int k = 0; k < 3; k++) exact->gradient[k] = t->sum[k][lane] + t->lost[k][lane];
    exact->potential = t->sum[3][lane] + t->lost[3][lane];
    for (int k = 0; k < 2; k++) {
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

void fs_reference_sum(int64_t sources, double *const position[3], const double *charge, int64_t targets,
                      fs_exact *exact, int threads) {
  if (targets == 0) return;
  tally partial[TASKS];
  const int64_t blocks = fs_ceil_div(targets, LANES);
  const int64_t affordable = FS_MIN(TASKS / blocks, sources / SHORTEST_SLICE);
  problem p = {sources, targets, FS_MAX(affordable, 1), position, charge, exact, partial};
  fs_parallel_for(threads, blocks * p.slices, 1, run_tasks, &p);
  if (p.slices > 1) fs_parallel_for(1, blocks, blocks, merge_slices, &p);
}
