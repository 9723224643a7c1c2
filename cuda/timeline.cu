// Phases are timed by events, which are read only when a report asks.
#include "state.cuh"

namespace {
enum { TREE_START, TREE_END, FIRST_MARK };
}

void fs_gpu_mark(void *state, int phase) {
  fs_gpu *gpu = fs_gpu_of(state);
  fs_timeline *line = &gpu->timeline;
  const bool ends_tree = line->building && phase < 0;
  int slot;
  line->building = phase == FARSUM_REPORT_TREE_SECONDS;
  if (line->building || ends_tree) {
    slot = ends_tree ? TREE_END : TREE_START;
    line->phase[TREE_START] = ends_tree ? FARSUM_REPORT_TREE_SECONDS : -1;
    if (ends_tree) line->count = FIRST_MARK;
  } else {
    if (phase == FARSUM_REPORT_LOAD_SECONDS) line->count = FIRST_MARK;
    if (line->count > FIRST_MARK && line->phase[line->count - 1] == phase) return;
    if (line->count == FS_MARKS) line->count--; // what follows counts as the phase before
    slot = line->count++;
    line->phase[slot] = phase;
  }
  (void)cudaEventRecord(line->event[slot], gpu->device.stream);
}

farsum_status fs_gpu_phase_seconds(void *state, int phase, double *seconds) {
  fs_gpu *gpu = fs_gpu_of(state);
  const fs_timeline *line = &gpu->timeline;
  *seconds = 0;
  for (int slot = 0; slot + 1 < line->count; slot++) {
    if (line->phase[slot] != phase) continue;
    float milliseconds;
    FS_CUDA(&gpu->device, cudaEventSynchronize(line->event[slot + 1]));
    FS_CUDA(&gpu->device, cudaEventElapsedTime(&milliseconds, line->event[slot], line->event[slot + 1]));
    *seconds += 1e-3 * milliseconds;
  }
  return FARSUM_OK;
}
