/* A stable radix sort from the top digit down, which stops where a bucket is well within a leaf. A digit is a
 * whole number of levels, chosen from the counts alone, so the order does not depend on the thread count. */
#include "tree/builder.h"

#include <string.h>

enum {
  TEAM_LEVELS = 4, /* in a digit that all threads sort together */
  TEAM_BUCKETS = 1 << 3 * TEAM_LEVELS,
  TEAM_GRAIN = 4 * TEAM_BUCKETS,
  TEAM_CHUNKS = 64,
  SOLO_LEVELS = 3,
  SOLO_BUCKETS = 1 << 3 * SOLO_LEVELS,
  UNSORTED_RUN = 8
};

/* Places whose keys agree but for their last `levels`. */
typedef struct {
  int32_t first, count;
  int levels;
  bool in_spare;
} bucket;

typedef struct {
  int shift, buckets;
} digit;

static digit top_digit(bucket range, int levels) {
  return (digit){3 * (range.levels - levels), 1 << 3 * levels};
}

static int digit_of(digit by, uint64_t key) { return (int)(key >> by.shift) & (by.buckets - 1); }

static void count_digits(const uint64_t *keys, int64_t count, digit by, int32_t *histogram) {
  memset(histogram, 0, (size_t)by.buckets * sizeof *histogram);
  for (int64_t i = 0; i < count; i++) histogram[digit_of(by, keys[i])]++;
}

static void scatter(fs_keyed_points from, int64_t count, digit by, int32_t *next, fs_keyed_points to) {
  for (int64_t i = 0; i < count; i++) {
    const int32_t place = next[digit_of(by, from.key[i])]++;
    to.key[place] = from.key[i];
    to.point[place] = from.point[i];
  }
}

static void copy(fs_keyed_points from, int32_t count, fs_keyed_points to) {
  memcpy(to.key, from.key, (size_t)count * sizeof *to.key);
  memcpy(to.point, from.point, (size_t)count * sizeof *to.point);
}

static fs_keyed_points places_from(const fs_builder *builder, bool spare, int64_t first) {
  const fs_keyed_points all = spare ? builder->spare : builder->sorted;
  return (fs_keyed_points){all.key + first, all.point + first};
}

static int32_t unsorted_run(const fs_builder *builder, int levels_left) {
  const fs_tree_spec *spec = &builder->draft.spec;
  return FS_MAX_KEY_LEVELS - levels_left < FS_MAX(spec->even.level, spec->guide_depth)
             ? 1
             : FS_MIN(spec->leaf_size, UNSORTED_RUN);
}

static void sort_by_insertion(fs_keyed_points run, int32_t count) {
  for (int32_t i = 1; i < count; i++) {
    const uint64_t key = run.key[i];
    const int32_t point = run.point[i];
    int32_t place = i;
    for (; place && run.key[place - 1] > key; place--)
      run.key[place] = run.key[place - 1], run.point[place] = run.point[place - 1];
    run.key[place] = key, run.point[place] = point;
  }
}

static void sort_alone(const fs_builder *builder, bucket range) {
  const fs_keyed_points sorted = places_from(builder, false, range.first);
  const fs_keyed_points spare = places_from(builder, true, range.first);
  if (range.count <= UNSORTED_RUN || range.levels == 0) {
    if (range.in_spare) copy(spare, range.count, sorted);
    if (range.levels && range.count > unsorted_run(builder, range.levels))
      sort_by_insertion(sorted, range.count);
    return;
  }
  int levels = 1;
  while (levels < FS_MIN(range.levels, SOLO_LEVELS) && 2 << 3 * levels < range.count) levels++;
  const digit by = top_digit(range, levels);
  if (!range.in_spare) copy(sorted, range.count, spare);

  int32_t next[SOLO_BUCKETS], largest = 0;
  count_digits(spare.key, range.count, by, next);
  for (int32_t b = 0, start = 0; b < by.buckets; b++) {
    const int32_t count = next[b];
    largest = FS_MAX(largest, count);
    next[b] = start;
    start += count;
  }
  scatter(spare, range.count, by, next, sorted);
  const int32_t small = unsorted_run(builder, range.levels - levels);
  for (int32_t b = 0, start = 0; largest > small && b < by.buckets; start = next[b++])
    if (next[b] - start > small)
      sort_alone(builder, (bucket){range.first + start, next[b] - start, range.levels - levels, false});
}

typedef struct {
  const fs_builder *builder;
  bucket range;
  int levels;
  digit by;
  fs_chunks chunks;
  int32_t start[TEAM_BUCKETS + 1];
} team_pass;

static int32_t *histogram_of(const team_pass *pass, int64_t chunk) {
  return pass->builder->histograms + chunk * TEAM_BUCKETS;
}

static void count_chunk(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const team_pass *pass = context;
  count_digits(places_from(pass->builder, pass->range.in_spare, pass->range.first + begin).key, end - begin,
               pass->by, histogram_of(pass, begin / pass->chunks.grain));
}

static void scatter_chunk(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const team_pass *pass = context;
  int32_t *next = histogram_of(pass, begin / pass->chunks.grain);
  for (int b = 0; b < pass->by.buckets; b++) next[b] += pass->start[b];
  scatter(places_from(pass->builder, pass->range.in_spare, pass->range.first + begin), end - begin, pass->by,
          next, places_from(pass->builder, !pass->range.in_spare, 0));
}

/* Sets where each bucket starts, and turns the histograms into each chunk's start within the buckets. */
static void scan_histograms(team_pass *pass) {
  int32_t *total = pass->start + 1;
  const int buckets = pass->by.buckets;
  for (int64_t chunk = 0; chunk < pass->chunks.count; chunk++) {
    int32_t *histogram = histogram_of(pass, chunk);
    for (int b = 0; b < buckets; b++) {
      const int32_t count = histogram[b];
      histogram[b] = total[b];
      total[b] += count;
    }
  }
  pass->start[0] = pass->range.first;
  for (int b = 0; b < buckets; b++) pass->start[b + 1] += pass->start[b];
}

static bucket bucket_after(const team_pass *pass, int64_t b) {
  return (bucket){pass->start[b], pass->start[b + 1] - pass->start[b], pass->range.levels - pass->levels,
                  !pass->range.in_spare};
}

static bool is_for_team(const fs_builder *builder, bucket range) {
  return range.levels > 0 &&
         range.count > FS_MAX(2 * (int64_t)TEAM_GRAIN, fs_point_count(&builder->draft.points) / 128);
}

static void sort_small_buckets(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const team_pass *pass = context;
  for (int64_t b = begin; b < end; b++)
    if (!is_for_team(pass->builder, bucket_after(pass, b))) sort_alone(pass->builder, bucket_after(pass, b));
}

static void sort_together(const fs_builder *builder, bucket range) {
  const int levels = FS_MIN(range.levels, TEAM_LEVELS);
  team_pass pass = {
      builder, range, levels, top_digit(range, levels), fs_cut(range.count, TEAM_GRAIN, TEAM_CHUNKS), {0}};
  fs_for_chunks(builder->threads, pass.chunks, count_chunk, &pass);
  scan_histograms(&pass);
  fs_for_chunks(builder->threads, pass.chunks, scatter_chunk, &pass);
  fs_parallel_for(builder->threads, pass.by.buckets, 8, sort_small_buckets, &pass);
  for (int b = 0; b < pass.by.buckets; b++)
    if (is_for_team(builder, bucket_after(&pass, b))) sort_together(builder, bucket_after(&pass, b));
}

size_t fs_histogram_bytes(int64_t points) {
  return (size_t)FS_MIN(TEAM_CHUNKS, fs_ceil_div(points, TEAM_GRAIN)) * TEAM_BUCKETS * sizeof(int32_t);
}

typedef struct {
  const fs_builder *builder;
  int32_t cell; /* or the first of a level */
} cell_job;

/* Writes to the spare keys. The root's points are still in the caller's order. */
static void make_keys(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const cell_job *job = context;
  const fs_draft draft = job->builder->draft;
  const fs_grid grid = fs_cell_grid(&draft.tree, job->cell, FS_MAX_KEY_LEVELS);
  const int32_t first = draft.tree.cell[job->cell].first_source;
  const int32_t *old = job->cell ? job->builder->sorted.point + first : NULL;
  const fs_keyed_points made = places_from(job->builder, true, first);
  for (int64_t i = begin; i < end; i++) {
    if (old && i + FS_PREFETCH_DISTANCE < end)
      fs_prefetch_point(&draft.points, old[i + FS_PREFETCH_DISTANCE]);
    const int32_t point = old ? old[i] : (int32_t)i;
    made.key[i] = fs_key(&grid, fs_framed_point(&draft.points, &draft.spec.frame, point));
    made.point[i] = point;
  }
}

static bucket bucket_of_cell(const fs_builder *builder, int32_t cell) {
  const fs_cell range = builder->draft.tree.cell[cell];
  return (bucket){range.first_source, range.sources, FS_MAX_KEY_LEVELS, true};
}

static void sort_small_cells(void *context, int64_t begin, int64_t end, int worker) {
  const cell_job *level = context;
  const fs_builder *builder = level->builder;
  for (int64_t i = begin; i < end; i++) {
    cell_job job = {builder, level->cell + (int32_t)i};
    const bucket range = bucket_of_cell(builder, job.cell);
    if (!fs_is_crowded(&builder->draft, job.cell) || is_for_team(builder, range)) continue;
    make_keys(&job, 0, range.count, worker);
    sort_alone(builder, range);
  }
}

void fs_sort_level(fs_builder *builder, int level) {
  const int32_t *start = builder->built->shape.level_start + level;
  const int32_t first = 8 * start[0], end = 8 * start[1];
  builder->draft.sorted.last_level = level + FS_MAX_KEY_LEVELS;
  if (level == 0 && !fs_is_crowded(&builder->draft, 0)) {
    for (int32_t point = 0; point < builder->draft.tree.cell[0].sources; point++)
      builder->sorted.point[point] = point;
    return;
  }
  fs_parallel_for(builder->threads, end - first, 8, sort_small_cells, &(cell_job){builder, first});
  for (int32_t cell = first; cell < end; cell++) {
    const bucket range = bucket_of_cell(builder, cell);
    if (!fs_is_crowded(&builder->draft, cell) || !is_for_team(builder, range)) continue;
    fs_parallel_for(builder->threads, range.count, FS_POINT_GRAIN, make_keys, &(cell_job){builder, cell});
    sort_together(builder, range);
  }
}
