#include "reference/direct.h"

#include "base/parallel.h"
#include "reference/terms.h"

/* Targets are taken a block at a time, one in each lane. With fewer than TASKS blocks the sources are cut
 * into slices too, by the counts alone, so that the thread count cannot change a sum. */
enum { TASKS = 32, SHORTEST_SLICE = 2048 };

typedef struct {
  double position[3][LANES], length[LANES], self[LANES];
} target_block;

typedef struct {
  const fs_reference_sources *sources;
  bool hessian;
  int64_t targets, slices;
  fs_exact *exact;
  tally *partial; /* [block][slice] */
} problem;

INLINED tally sum_plain_charges(const fs_reference_sources *s, const target_block *b, int64_t begin,
                                int64_t end) {
  tally t = {0};
  for (int64_t j = begin; j < end; j++) {
    const double x = s->position[0][j], y = s->position[1][j], z = s->position[2][j], charge = s->charge[j];
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++)
      add_plain_charge(&t, lane, charge, b->position[0][lane] - x, b->position[1][lane] - y,
                       b->position[2][lane] - z);
  }
  return t;
}

INLINED void find_pairs(const fs_reference_sources *s, int64_t j, const target_block *b, pairs *p) {
  const double x = s->position[0][j], y = s->position[1][j], z = s->position[2][j], index = (double)j;
  const double length = s->length ? s->length[j] : 0, plummer = s->kernel == FARSUM_PLUMMER;
  const double charge = s->charge[j];
  double dipole[3] = {0};
  for (int k = 0; k < 3 && s->dipole[0]; k++) dipole[k] = s->dipole[k][j];
#pragma omp simd
  for (int lane = 0; lane < LANES; lane++) {
    const double joined = fs_reference_pair_length(s->kernel, length, b->length[lane]);
    set_source(p, lane, charge, dipole[0], dipole[1], dipole[2]);
    set_separation(p, lane, b->position[0][lane] - x, b->position[1][lane] - y, b->position[2][lane] - z);
    p->length[lane] = b->self[lane] == index ? 0 : joined; /* so a particle gives itself nothing */
    set_profile(p, lane, fs_plummer_profile(p->distance[lane], plummer * p->length[lane]));
  }
  if (!s->length || plummer) return;
  for (int lane = 0; lane < LANES; lane++) {
    const double support = fs_reference_support(s->kernel, p->length[lane]);
    if (p->distance[lane] < support)
      set_profile(p, lane, fs_profile_within(s->kernel, p->distance[lane], support));
  }
}

INLINED tally sum_sources(const problem *p, const target_block *b, int64_t begin, int64_t end) {
  const fs_reference_sources *s = p->sources;
  if (!s->dipole[0] && !s->length && !p->hessian) return sum_plain_charges(s, b, begin, end);
  tally t = {0};
  for (int64_t j = begin; j < end; j++) {
    pairs seen;
    find_pairs(s, j, b, &seen);
    if (p->hessian)
      add_pairs(&t, &seen, true);
    else
      add_pairs(&t, &seen, false);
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

static void store(const problem *p, int64_t block, const tally *t) {
  for (int lane = 0; lane < FS_MIN(LANES, p->targets - block * LANES); lane++)
    store_lane(t, lane, &p->exact[block * LANES + lane]);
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
    for (int64_t slice = 1; slice < p->slices; slice++)
      for (int lane = 0; lane < LANES; lane++) {
        merge_values(first, lane, first + slice, lane);
        merge_sizes(first, lane, first + slice, lane);
      }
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
  fs_watched_for(sources->progress, threads, blocks * p.slices, 1, run_tasks, &p);
  if (p.slices > 1 && !fs_report_progress(sources->progress, 1))
    fs_parallel_for(1, blocks, blocks, merge_slices, &p);
}
