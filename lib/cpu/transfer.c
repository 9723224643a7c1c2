#include "cpu/transfer.h"

#include <string.h>

#include "base/parallel.h"
#include "tree/counts.h"

enum { GRAIN = 8192, PARTS = 256, PREFETCH_AHEAD = 24 };

/* A reduction has at most PARTS parts, whatever the thread count. */
static int64_t part_size(int64_t count) { return FS_MAX(GRAIN, fs_ceil_div(count, PARTS)); }
static int64_t part_count(int64_t count) { return fs_ceil_div(count, part_size(count)); }

typedef struct {
  const fs_view *charges;
  struct charge_range {
    double low, high;
    int64_t first_bad;
  } part[PARTS];
} inspection;

static void inspect_part(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  inspection *job = context;
  const fs_view charges = *job->charges;
  struct charge_range range = {0, 0, FS_NO_INDEX};
  for (int64_t i = begin; i < end; i++) {
    const double charge = fs_view_read(&charges, i, 0);
    if (!isfinite(charge)) {
      range.first_bad = i;
      break;
    }
    range.low = FS_MIN(range.low, charge);
    range.high = FS_MAX(range.high, charge);
  }
  job->part[begin / part_size(charges.count)] = range;
}

fs_charge_summary fs_cpu_inspect(const fs_view *charges, int threads) {
  inspection job;
  job.charges = charges;
  fs_parallel_for(threads, charges->count, part_size(charges->count), inspect_part, &job);
  fs_charge_summary summary = {.first_bad = FS_NO_INDEX};
  for (const struct charge_range *part = job.part; part < job.part + part_count(charges->count); part++) {
    summary.largest = fmax(summary.largest, fmax(part->high, -part->low));
    summary.positive |= part->high > 0;
    summary.negative |= part->low < 0;
    summary.first_bad = FS_MIN(summary.first_bad, part->first_bad);
  }
  return summary;
}

/* Neumaier's compensated sum. */
typedef struct {
  double sum, lost;
} long_sum;

static void add_to(long_sum *total, double term) {
  const double sum = total->sum + term;
  total->lost += fabs(total->sum) >= fabs(term) ? total->sum - sum + term : term - sum + total->sum;
  total->sum = sum;
}

typedef struct {
  const fs_tree *tree;
  fs_view charges;
  double scale, *sorted;
} loading;

static void gather_charges(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const loading job = *(const loading *)context;
  const int32_t *index = job.tree->source_index;
  for (int64_t i = begin; i < end; i++) job.sorted[i] = job.scale * fs_view_read(&job.charges, index[i], 0);
}

static void merge_piles(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const loading *job = context;
  for (int64_t pile = begin; pile < end; pile++) {
    const fs_cell ranges = job->tree->cell[job->tree->pile[pile]];
    double *charge = job->sorted + ranges.first_source;
    long_sum total = {0, 0};
    for (int32_t i = 0; i < ranges.sources; i++) {
      add_to(&total, charge[i]);
      charge[i] = 0;
    }
    if (ranges.sources) charge[0] = total.sum + total.lost;
  }
}

void fs_cpu_sort_charges(const fs_tree *tree, const fs_view *charges, double scale, double *sorted,
                         int threads) {
  loading job = {tree, *charges, scale, sorted};
  fs_parallel_for(threads, tree->sources, GRAIN, gather_charges, &job);
  fs_parallel_for(threads, tree->piles, GRAIN / 64, merge_piles, &job);
}

typedef struct {
  const fs_arrays *arrays;
  double part[PARTS][FS_OUTPUTS];
} result_scan;

/* Magnitudes are ordered as their bits are, with NaN above infinity. */
static uint64_t larger_magnitude(uint64_t bits, double value) {
  uint64_t own;
  memcpy(&own, &value, sizeof own);
  return FS_MAX(bits, own & INT64_MAX);
}

static void find_largest(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  result_scan *job = context;
  const fs_arrays *arrays = job->arrays;
  uint64_t bits[FS_OUTPUTS] = {0, 0};
  for (int64_t i = begin; i < end; i++) {
    const fs_result_double result = fs_result_at(arrays->results, arrays->single_results, i);
    const uint64_t across = larger_magnitude(larger_magnitude(0, result.gradient[0]), result.gradient[1]);
    bits[FS_GRADIENT] = FS_MAX(bits[FS_GRADIENT], larger_magnitude(across, result.gradient[2]));
    bits[FS_POTENTIAL] = larger_magnitude(bits[FS_POTENTIAL], result.potential);
  }
  memcpy(job->part[begin / part_size(arrays->tree.targets)], bits, sizeof bits);
}

void fs_cpu_largest(const fs_arrays *arrays, double largest[FS_OUTPUTS], int threads) {
  const int64_t targets = arrays->tree.targets;
  result_scan job;
  job.arrays = arrays;
  fs_parallel_for(threads, targets, part_size(targets), find_largest, &job);
  for (int output = 0; output < FS_OUTPUTS; output++) {
    largest[output] = 0;
    for (int64_t i = 0; i < part_count(targets); i++)
      largest[output] = isnan(job.part[i][output]) ? INFINITY : fmax(largest[output], job.part[i][output]);
  }
}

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
  const int32_t *rank = job->arrays->tree.target_rank;
  const char *results = job->arrays->results;
  const bool single = job->arrays->single_results;
  const size_t size = single ? sizeof(fs_result_float) : sizeof(fs_result_double);
  for (int64_t i = begin; i < end; i++) {
    __builtin_prefetch(results + rank[FS_MIN(i + PREFETCH_AHEAD, end - 1)] * size);
    const fs_result_double result = fs_result_at(results, single, rank[i]);
    if (potential.component[0]) fs_view_write(&potential, i, 0, potential_factor * result.potential);
    if (!gradient.component[0]) continue;
    fs_view_write(&gradient, i, 0, gradient_factor * result.gradient[0]);
    fs_view_write(&gradient, i, 1, gradient_factor * result.gradient[1]);
    fs_view_write(&gradient, i, 2, gradient_factor * result.gradient[2]);
  }
}

void fs_cpu_store(const fs_arrays *arrays, const fs_view outputs[FS_OUTPUTS], const double factor[FS_OUTPUTS],
                  int threads) {
  fs_parallel_for(threads, arrays->tree.targets, GRAIN, store_part, &(storing){arrays, outputs, factor});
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
  fs_parallel_for(threads, count, GRAIN, widen_part, &(widening){narrow, wide});
}

static void sum_products(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  result_scan *job = context;
  const fs_arrays *arrays = job->arrays;
  long_sum total = {0, 0};
  for (int64_t i = begin; i < end; i++)
    add_to(&total, arrays->charge[i] * fs_result_at(arrays->results, arrays->single_results, i).potential);
  job->part[begin / part_size(arrays->tree.targets)][FS_POTENTIAL] = total.sum + total.lost;
}

double fs_cpu_charge_times_potential(const fs_arrays *arrays, int threads) {
  const int64_t targets = arrays->tree.targets;
  result_scan job;
  job.arrays = arrays;
  fs_parallel_for(threads, targets, part_size(targets), sum_products, &job);
  long_sum total = {0, 0};
  for (int64_t i = 0; i < part_count(targets); i++) add_to(&total, job.part[i][FS_POTENTIAL]);
  return total.sum + total.lost;
}

typedef struct {
  const fs_tree *tree;
  bool treecode;
  fs_pair_counts part[PARTS];
} counting;

static int64_t cell_count(const fs_tree *tree) { return 8 * (int64_t)tree->groups; }

static void count_part(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  counting *job = context;
  fs_pair_counts sum = {0};
  for (int64_t cell = begin; cell < end; cell++)
    sum = fs_add_pair_counts(sum, fs_cell_pair_counts(job->tree, (int32_t)cell, job->treecode));
  job->part[begin / part_size(cell_count(job->tree))] = sum;
}

fs_pair_counts fs_cpu_count_pairs(const fs_tree *tree, bool treecode, int threads) {
  counting job = {.tree = tree, .treecode = treecode};
  const int64_t cells = cell_count(tree);
  fs_parallel_for(threads, cells, part_size(cells), count_part, &job);
  fs_pair_counts sum = {0};
  for (int64_t i = 0; i < part_count(cells); i++) sum = fs_add_pair_counts(sum, job.part[i]);
  return sum;
}
