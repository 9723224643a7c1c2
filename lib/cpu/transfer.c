#include "cpu/transfer.h"

#include "cpu/parts.h"

typedef struct {
  const fs_view *values;
  fs_value_range part[FS_PARTS];
} inspection;

static const fs_value_range NO_VALUES = {INFINITY, -INFINITY, FS_NO_INDEX};

static void inspect_part(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  inspection *job = context;
  const fs_view values = *job->values;
  fs_value_range range = NO_VALUES;
  for (int k = 0; k < values.components; k++)
    for (int64_t i = begin; i < end; i++) {
      const double value = fs_view_read(&values, i, k);
      if (!isfinite(value)) {
        range.first_bad = FS_MIN(range.first_bad, i);
        break;
      }
      range.least = FS_MIN(range.least, value);
      range.most = FS_MAX(range.most, value);
    }
  job->part[begin / fs_part_size(values.count)] = range;
}

fs_value_range fs_cpu_inspect(const fs_view *values, int threads) {
  inspection job;
  job.values = values;
  fs_parallel_for(threads, values->count, fs_part_size(values->count), inspect_part, &job);
  fs_value_range range = NO_VALUES;
  for (const fs_value_range *part = job.part; part < job.part + fs_part_count(values->count); part++)
    range = (fs_value_range){fmin(range.least, part->least), fmax(range.most, part->most),
                             FS_MIN(range.first_bad, part->first_bad)};
  return range;
}

int64_t fs_cpu_first_bad_index(const fs_view *indices, int64_t limit) {
  for (int64_t i = 0; i < indices->count; i++) {
    const int64_t index = fs_view_index(indices, i);
    if (index < 0 || index >= limit) return i;
  }
  return FS_NO_INDEX;
}

typedef struct {
  const fs_tree *tree;
  fs_column values;
  double *sorted;
} loading;

static bool is_given(fs_column values) { return values.view && values.view->component[0]; }

static void fill_common(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const loading job = *(const loading *)context;
  for (int64_t i = begin; i < end; i++) job.sorted[i] = job.values.scale * job.values.common;
}

static void gather_sources(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const loading job = *(const loading *)context;
  const fs_view view = *job.values.view;
  const int32_t *index = job.tree->source_index;
  for (int64_t i = begin; i < end; i++)
    job.sorted[i] = job.values.scale * fs_view_read(&view, index[i], job.values.component);
}

static void scatter_targets(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const loading *job = context;
  const fs_column values = job->values;
  for (int64_t i = begin; i < end; i++)
    job->sorted[job->tree->target_rank[i]] = values.scale * fs_view_read(values.view, i, values.component);
}

static void merge_piles(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const loading *job = context;
  for (int64_t pile = begin; pile < end; pile++) {
    const fs_cell ranges = job->tree->cell[job->tree->pile[pile]];
    double *value = job->sorted + ranges.first_source;
    fs_long_sum total = {0, 0};
    for (int32_t i = 0; i < ranges.sources; i++) {
      fs_add_to(&total, value[i]);
      value[i] = 0;
    }
    if (ranges.sources) value[0] = total.sum + total.lost;
  }
}

void fs_cpu_sort_sources(const fs_tree *tree, fs_column values, double *sorted, int threads) {
  loading job = {tree, values, sorted};
  fs_parallel_for(threads, tree->sources, FS_STREAM_GRAIN, is_given(values) ? gather_sources : fill_common,
                  &job);
  fs_parallel_for(threads, tree->piles, FS_STREAM_GRAIN / 64, merge_piles, &job);
}

void fs_cpu_sort_targets(const fs_tree *tree, fs_column values, double *sorted, int threads) {
  fs_parallel_for(threads, tree->targets, FS_STREAM_GRAIN, is_given(values) ? scatter_targets : fill_common,
                  &(loading){tree, values, sorted});
}
