#include "cpu/expansions.h"

/* In groups. A level's chunks are the same in any window, and so at any thread count. */
enum { SHIFT_GRAIN = FS_CPU_BATCH / 2, P2L_GRAIN = 8, L2P_GRAIN = 2 };

/* Threads wait for each other at the end of a window, so each needs many batches. One alone waits for none.
 */
static int32_t window_for(int threads, int32_t groups) {
  const int64_t batches = 1 + 16 * (int64_t)(threads - 1);
  return (int32_t)(FS_CPU_BATCH * FS_MIN(batches, fs_ceil_div(groups, FS_CPU_BATCH)));
}

static int32_t first_row(const fs_expansions *expansions, int32_t group) {
  return ((const int32_t *)expansions->rows.data)[8 * (size_t)group];
}

farsum_status fs_reserve_expansions(fs_expansions *expansions, const fs_tree *tree, size_t each, bool locals,
                                    fs_context *context) {
  fs_arena *arena = &context->host;
  const size_t cells = 8 * (size_t)tree->groups;
  FS_TRY(fs_reserve(arena, &expansions->rows, (cells + 1) * sizeof(int32_t)));
  int32_t *row = expansions->rows.data;
  row[0] = 0;
  for (size_t cell = 0; cell < cells; cell++)
    row[cell + 1] = row[cell] + (tree->cell[cell].sources || tree->cell[cell].targets);
  FS_TRY(fs_reserve(arena, &expansions->multipoles, row[cells] * each));
  if (!locals) return FARSUM_OK;
  expansions->window = window_for(context->threads, tree->groups);
  FS_TRY(fs_reserve(arena, &expansions->locals, FS_MIN(8 * expansions->window, row[cells]) * each));
  return fs_reserve(arena, &expansions->parents, tree->groups * each);
}

static void run(fs_sweep *sweep, fs_chunk_function *kernel, int32_t first, int32_t end, int64_t grain) {
  sweep->job.first_group = first;
  fs_watched_for(sweep->progress, sweep->threads, end - first, grain, kernel, &sweep->job);
}

void fs_sweep_up(fs_sweep *sweep) {
  const int32_t *start = sweep->shape->level_start;
  for (int level = sweep->shape->levels - 1; level > 0; level--) {
    sweep->progress->from = 1 - (double)start[level + 1] / sweep->job.tree->groups;
    sweep->progress->to = 1 - (double)start[level] / sweep->job.tree->groups;
    run(sweep, sweep->kernels->m2m, start[level], start[level + 1], SHIFT_GRAIN);
  }
}

static void shift_down(fs_sweep *sweep, int32_t first, int32_t end) {
  for (int32_t from = first, to; from < end; from = to) {
    to = FS_MIN(end, sweep->shape->level_start[sweep->job.tree->group[from].level + 1]);
    if (from % SHIFT_GRAIN) to = FS_MIN(to, from - from % SHIFT_GRAIN + SHIFT_GRAIN);
    run(sweep, sweep->kernels->l2l, from, to, SHIFT_GRAIN);
  }
}

static void finish_window(fs_sweep *sweep, int32_t first, int32_t end) {
  fs_mark_phase(sweep->watch, FARSUM_REPORT_M2L_SECONDS);
  run(sweep, sweep->kernels->m2l, first, end, FS_CPU_BATCH);
  if (sweep->shape->p2l_entries) {
    fs_mark_phase(sweep->watch, FARSUM_REPORT_P2L_SECONDS);
    run(sweep, sweep->kernels->p2l, first, end, P2L_GRAIN);
  }
  fs_mark_phase(sweep->watch, FARSUM_REPORT_L2L_SECONDS);
  shift_down(sweep, first, end);
  fs_mark_phase(sweep->watch, FARSUM_REPORT_L2P_SECONDS);
  run(sweep, sweep->kernels->l2p, first, end, L2P_GRAIN);
}

void fs_sweep_down(fs_sweep *sweep, const fs_expansions *expansions) {
  const int32_t groups = sweep->job.tree->groups;
  sweep->job.locals = expansions->locals.data;
  sweep->job.parents = expansions->parents.data;
  for (int32_t first = 0; first < groups; first += expansions->window) {
    sweep->progress->from = sweep->progress->to = (double)first / groups;
    sweep->job.first_row = first_row(expansions, first);
    finish_window(sweep, first, FS_MIN(first + expansions->window, groups));
  }
}
