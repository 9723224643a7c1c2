/* The time in each phase. The back end keeps it, because the phases of its downward sweep take turns. */
#ifndef FS_CPU_STOPWATCH_H
#define FS_CPU_STOPWATCH_H

#include "base/parallel.h"
#include "sum/backend.h"

typedef struct {
  int phase; /* a report item, or FS_NO_PHASE */
  double start, seconds[FS_PHASE_END];
} fs_stopwatch;

/* As `mark` in sum/backend.h. */
static inline void fs_mark_phase(fs_stopwatch *watch, int phase) {
  if (phase == FS_NEW_SUM) {
    for (int item = FARSUM_REPORT_LOAD_SECONDS; item < FS_PHASE_END; item++) watch->seconds[item] = 0;
    watch->phase = FS_NO_PHASE;
    return;
  }
  const double now = fs_seconds();
  if (watch->phase != FS_NO_PHASE) watch->seconds[watch->phase] += now - watch->start;
  if (phase == FARSUM_REPORT_TREE_SECONDS) watch->seconds[phase] = 0;
  watch->phase = phase;
  watch->start = now;
}

#endif
