/* What eval computes, for each frame of its input. */
#ifndef CLI_RESULTS_H
#define CLI_RESULTS_H

#include "grid.h"
#include "options.h"
#include "rows.h"

typedef struct {
  double energy, virial[9];
} totals;

typedef struct {
  const rows *sources;
  const frame_list *frames; /* of the sources */
  const rows *points;       /* the sources, or the targets that serve every frame */
  const grid *grid;         /* whose nodes those targets are; or null */
  rows *field;              /* the potential and gradient there, frame after frame */
  totals *totals;           /* for each frame; only what was asked for is set */
  const options *given;
} results;

/* One frame's part, where it lies. */
rows results_points(const results *all, int64_t index);
rows results_field(const results *all, int64_t index);

#endif
