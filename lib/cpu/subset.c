#include "cpu/subset.h"

#include <string.h>

#include "base/chunks.h"
#include "tree/subset.h"

typedef struct {
  const fs_tree *built;
  const fs_view *active;
  fs_cell *masked;
  int32_t *place, *copies, *taken;
  int32_t taken_count;
  int threads;
  fs_chunks chunks;
  int64_t in_chunk[FS_MAX_CHUNKS]; /* a count of targets; then that of the chunks before */
} selection;

static size_t lay_out(selection *job, void *base) {
  const size_t targets = job->built->targets, rows = job->active->count;
  fs_layout layout = {.base = base};
  job->masked = fs_take(&layout, 8 * (size_t)job->built->groups * sizeof(fs_cell));
  job->place = fs_take(&layout, rows * sizeof(int32_t));
  job->copies = fs_take(&layout, targets * sizeof(int32_t));
  job->taken = fs_take(&layout, (FS_MIN(rows, targets) + 2) * sizeof(int32_t));
  return layout.used;
}

static void place_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const selection *job = context;
  for (int64_t row = begin; row < end; row++) job->place[row] = fs_row_place(job->built, job->active, row);
  const bool distinct = !job->active->component[0] && !job->built->piles;
  for (int64_t row = begin; row < end; row++)
    if (distinct || job->threads == 1)
      job->copies[job->place[row]]++;
    else
      __atomic_fetch_add(&job->copies[job->place[row]], 1, __ATOMIC_RELAXED);
}

static void count_taken(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  selection *job = context;
  int32_t count = 0;
  for (int64_t place = begin; place < end; place++) count += job->copies[place] != 0;
  job->in_chunk[begin / job->chunks.grain] = count;
}

static void list_taken(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const selection *job = context;
  int32_t *next = job->taken + job->in_chunk[begin / job->chunks.grain];
  for (int64_t place = begin; place < end; place++)
    if (job->copies[place]) *next++ = (int32_t)place;
}

static bool has_taken_target(const selection *job, int32_t cell) {
  const int32_t first = job->built->cell[cell].first_target, end = fs_end_of_targets(job->built, cell);
  if (first == end) return false;
  if (job->copies[first]) return true;
  int32_t low = 0;
  for (int32_t high = job->taken_count; low < high;) {
    const int32_t middle = (low + high) / 2;
    if (job->taken[middle] < first)
      low = middle + 1;
    else
      high = middle;
  }
  return job->taken[low] < end;
}

static void mask_cells(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  selection *job = context;
  const fs_tree *built = job->built;
  int32_t in_leaves = 0;
  for (int32_t cell = (int32_t)begin; cell < end; cell++) {
    job->masked[cell] = has_taken_target(job, cell) ? built->cell[cell] : fs_masked_cell(built, cell);
    if (fs_is_leaf(built, cell)) in_leaves += job->masked[cell].targets;
  }
  job->in_chunk[begin / job->chunks.grain] = in_leaves;
}

farsum_status fs_cpu_take_targets(fs_cpu_subset *subset, const fs_tree *built, const fs_view *active,
                                  fs_arena *arena, int threads) {
  subset->tree = *built;
  subset->rows = (fs_rows){built->targets, built->target_rank, NULL};
  subset->taken = NULL;
  subset->taken_count = built->targets;
  subset->in_taken_leaves = 0;
  if (!active) return FARSUM_OK;

  selection job = {.built = built, .active = active, .threads = threads};
  FS_TRY(fs_reserve(arena, &subset->buffer, lay_out(&job, NULL)));
  lay_out(&job, subset->buffer.data);
  memset(job.copies, 0, built->targets * sizeof(int32_t));
  fs_parallel_for(threads, active->count, FS_POINT_GRAIN, place_rows, &job);
  job.chunks = fs_cut(built->targets, FS_POINT_GRAIN, FS_MAX_CHUNKS);
  fs_for_chunks(threads, job.chunks, count_taken, &job);
  job.taken_count = (int32_t)fs_scan_chunks(job.chunks, job.in_chunk);
  subset->taken_count = FS_MAX(job.taken_count, 1);
  fs_for_chunks(threads, job.chunks, list_taken, &job);
  job.taken[job.taken_count] = job.taken[job.taken_count + 1] = built->targets;
  job.chunks = fs_cut(8 * (int64_t)built->groups, FS_CELL_GRAIN, FS_MAX_CHUNKS);
  fs_for_chunks(threads, job.chunks, mask_cells, &job);
  subset->in_taken_leaves = (int32_t)fs_scan_chunks(job.chunks, job.in_chunk);
  subset->taken = job.taken;
  subset->tree.cell = job.masked;
  subset->rows = (fs_rows){(int32_t)active->count, job.place, job.copies};
  return FARSUM_OK;
}
