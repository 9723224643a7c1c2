#include "cpu/subset.h"

#include <string.h>

#include "cpu/parts.h"
#include "tree/subset.h"

typedef struct {
  const fs_tree *built;
  const fs_view *active;
  fs_cell *masked;
  int32_t *place, *copies, *taken;
  int threads;
} selection;

static size_t lay_out(selection *job, void *base) {
  const size_t targets = job->built->targets, rows = job->active->count;
  fs_layout layout = {.base = base};
  job->masked = fs_take(&layout, 8 * (size_t)job->built->groups * sizeof(fs_cell));
  job->place = fs_take(&layout, rows * sizeof(int32_t));
  job->copies = fs_take(&layout, targets * sizeof(int32_t));
  job->taken = fs_take(&layout, (FS_MIN(rows, targets) + 1) * sizeof(int32_t));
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

/* In the tree's order, one descent serves all the targets of a leaf. Returns how many are taken. */
static int32_t list_taken(const selection *job, int32_t *in_taken_leaves) {
  const fs_tree *built = job->built;
  for (int32_t cell = 0; cell < 8 * built->groups; cell++) job->masked[cell] = fs_masked_cell(built, cell);
  int32_t count = 0;
  for (int32_t place = 0, unmasked = 0; place < built->targets; place++) {
    if (!job->copies[place]) continue;
    job->taken[count++] = place;
    if (place < unmasked) continue;
    const int32_t leaf = fs_unmask_owners(built, place, job->masked);
    unmasked = fs_end_of_targets(built, leaf);
    *in_taken_leaves += built->cell[leaf].targets;
  }
  job->taken[count] = built->targets;
  return count;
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
  fs_parallel_for(threads, active->count, FS_STREAM_GRAIN, place_rows, &job);
  subset->taken_count = list_taken(&job, &subset->in_taken_leaves);
  subset->taken = job.taken;
  subset->tree.cell = job.masked;
  subset->rows = (fs_rows){(int32_t)active->count, job.place, job.copies};
  return FARSUM_OK;
}
