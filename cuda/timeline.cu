// Phases are timed by events, which are read only when a report asks, or when they run out.
#include <algorithm>

#include "state.cuh"

namespace {

enum { TREE_START, TREE_END, FIRST_MARK };

cudaError_t add_interval(const fs_timeline *line, int slot, double *seconds) {
  float milliseconds = 0;
  cudaError_t error = cudaEventSynchronize(line->event[slot + 1]);
  if (!error) error = cudaEventElapsedTime(&milliseconds, line->event[slot], line->event[slot + 1]);
  *seconds += 1e-3 * milliseconds;
  return error;
}

void forget_sum(fs_timeline *line) {
  line->count = FIRST_MARK;
  for (double &seconds : line->earlier) seconds = 0;
}

// Leaves only the running phase's event in use.
void free_events(fs_timeline *line) {
  const int last = line->count - 1;
  for (int slot = FIRST_MARK; slot < last; slot++)
    if (line->phase[slot] >= 0) (void)add_interval(line, slot, &line->earlier[line->phase[slot]]);
  std::swap(line->event[FIRST_MARK], line->event[last]);
  line->phase[FIRST_MARK] = line->phase[last];
  line->count = FIRST_MARK + 1;
}

} // namespace

void fs_gpu_mark(fs_gpu *gpu, int phase) {
  fs_timeline *line = &gpu->timeline;
  if (phase == FS_NEW_SUM) return forget_sum(line);
  const bool ends_tree = line->building && phase == FS_NO_PHASE;
  int slot;
  line->building = phase == FARSUM_REPORT_TREE_SECONDS;
  if (line->building || ends_tree) {
    slot = ends_tree ? TREE_END : TREE_START;
    line->phase[TREE_START] = ends_tree ? FARSUM_REPORT_TREE_SECONDS : int(FS_NO_PHASE);
    line->phase[TREE_END] = FS_NO_PHASE;
    if (ends_tree) forget_sum(line);
  } else {
    if (line->count < FIRST_MARK) forget_sum(line);
    if (line->count > FIRST_MARK && line->phase[line->count - 1] == phase) return;
    if (line->count == FS_MARKS) free_events(line);
    slot = line->count++;
    line->phase[slot] = phase;
  }
  (void)cudaEventRecord(line->event[slot], gpu->device.stream);
}

farsum_status fs_gpu_phase_seconds(fs_gpu *gpu, double seconds[FS_PHASE_END]) {
  const fs_timeline *line = &gpu->timeline;
  std::copy_n(line->earlier, FS_PHASE_END, seconds);
  for (int slot = 0; slot + 1 < line->count; slot++)
    if (line->phase[slot] >= 0) FS_CUDA(&gpu->device, add_interval(line, slot, &seconds[line->phase[slot]]));
  return FARSUM_OK;
}
