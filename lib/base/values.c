#include "base/values.h"

#include "base/parallel.h"

enum { LEAST_PART = 8192, PARTS = 256 };

typedef struct {
  const fs_view *values;
  int64_t grain;
  fs_value_range part[PARTS];
} inspection;

static void inspect_part(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  inspection *job = context;
  const fs_view values = *job->values;
  fs_value_range range = fs_no_values();
  for (int64_t i = begin; i < end; i++) range = fs_merge_ranges(range, fs_range_of_item(&values, i));
  job->part[begin / job->grain] = range;
}

fs_value_range fs_inspect_values(const fs_view *values, int threads) {
  inspection job;
  job.values = values;
  job.grain = FS_MAX(LEAST_PART, fs_ceil_div(values->count, PARTS));
  fs_parallel_for(threads, values->count, job.grain, inspect_part, &job);
  fs_value_range range = fs_no_values();
  for (int64_t i = 0; i < fs_ceil_div(values->count, job.grain); i++)
    range = fs_merge_ranges(range, job.part[i]);
  return range;
}
