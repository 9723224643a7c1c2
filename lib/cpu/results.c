#include "cpu/results.h"

#include <string.h>

#include "cpu/parts.h"
#include "tree/counts.h"

enum { PREFETCH_AHEAD = 24 };

typedef struct {
  const fs_arrays *arrays;
  const fs_view *outputs;
  const double *factor;
} storing;

static void store_part(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const storing *job = context;
  const fs_view potential = job->outputs[FS_POTENTIAL], gradient = job->outputs[FS_GRADIENT];
  const double potential_factor = job->factor[FS_POTENTIAL], gradient_factor = job->factor[FS_GRADIENT];
  const int32_t *place = job->arrays->rows.place;
  const char *results = job->arrays->results;
  const bool single = job->arrays->single_results;
  const size_t size = single ? sizeof(fs_result_float) : sizeof(fs_result_double);
  for (int64_t i = begin; i < end; i++) {
    __builtin_prefetch(results + place[FS_MIN(i + PREFETCH_AHEAD, end - 1)] * size);
    const fs_result_double result = fs_result_at(results, single, place[i]);
    if (potential.component[0]) fs_view_write(&potential, i, 0, potential_factor * result.potential);
    if (!gradient.component[0]) continue;
    fs_view_write(&gradient, i, 0, gradient_factor * result.gradient[0]);
    fs_view_write(&gradient, i, 1, gradient_factor * result.gradient[1]);
    fs_view_write(&gradient, i, 2, gradient_factor * result.gradient[2]);
  }
}

void fs_cpu_store(const fs_arrays *arrays, const fs_view outputs[FS_OUTPUTS], const double factor[FS_OUTPUTS],
                  int threads) {
  fs_parallel_for(threads, arrays->rows.count, FS_STREAM_GRAIN, store_part,
                  &(storing){arrays, outputs, factor});
}

typedef struct {
  const fs_arrays *arrays;
  const fs_view *output;
  const int *entries;
  double factor;
} hessian_storing;

static void store_hessian_part(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const hessian_storing *job = context;
  for (int64_t i = begin; i < end; i++) {
    const fs_hessian *hessian = &job->arrays->hessians[job->arrays->rows.place[i]];
    for (int k = 0; k < 3; k++)
      fs_view_write(job->output, i, k, job->factor * hessian->entry[job->entries[k]]);
  }
}

void fs_cpu_store_hessian(const fs_arrays *arrays, const fs_view *output, const int entries[3], double factor,
                          int threads) {
  fs_parallel_for(threads, arrays->rows.count, FS_STREAM_GRAIN, store_hessian_part,
                  &(hessian_storing){arrays, output, entries, factor});
}

typedef struct {
  const fs_result_float *narrow;
  fs_result_double *wide;
} widening;

static void widen_part(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const widening *job = context;
  for (int64_t i = begin; i < end; i++) job->wide[i] = fs_result_at(job->narrow, true, i);
}

void fs_cpu_widen(const fs_result_float *narrow, fs_result_double *wide, int64_t count, int threads) {
  if (!count) return;
  /* In place, the upper half of what is left moves clear of it all. */
  for (int64_t end = count, half; end > 1; end = half) {
    half = fs_ceil_div(end, 2);
    fs_parallel_for(threads, end - half, FS_STREAM_GRAIN, widen_part,
                    &(widening){narrow + half, wide + half});
  }
  const fs_result_double first = fs_result_at(narrow, true, 0);
  memcpy(wide, &first, sizeof first);
}

typedef struct {
  const fs_tree *tree;
  bool treecode;
  fs_pair_counts part[FS_PARTS];
} counting;

static int64_t cell_count(const fs_tree *tree) { return 8 * (int64_t)tree->groups; }

static void count_part(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  counting *job = context;
  fs_pair_counts sum = {0};
  for (int64_t cell = begin; cell < end; cell++)
    sum = fs_add_pair_counts(sum, fs_cell_pair_counts(job->tree, (int32_t)cell, job->treecode));
  job->part[begin / fs_part_size(cell_count(job->tree))] = sum;
}

fs_pair_counts fs_cpu_count_pairs(const fs_tree *tree, bool treecode, int threads) {
  counting job = {.tree = tree, .treecode = treecode};
  const int64_t cells = cell_count(tree);
  fs_parallel_for(threads, cells, fs_part_size(cells), count_part, &job);
  fs_pair_counts sum = {0};
  for (int64_t i = 0; i < fs_part_count(cells); i++) sum = fs_add_pair_counts(sum, job.part[i]);
  return sum;
}
