#include "grid.h"

#include "console.h"
#include <math.h>

bool grid_around(const rows *sources, double spacing, double margin, grid *map) {
  if (!sources->count) return FAIL("there are no particles to put a grid around");
  double counts[3];
  for (int axis = 0; axis < 3; axis++) {
    double low = INFINITY, high = -INFINITY;
    for (int64_t i = 0; i < sources->count; i++) {
      low = fmin(low, sources->row[i][axis]);
      high = fmax(high, sources->row[i][axis]);
    }
    double first = floor((low - margin) / spacing - 0.5), last = ceil((high + margin) / spacing - 0.5);
    map->origin[axis] = (first + 0.5) * spacing;
    counts[axis] = last - first + 1;
  }
  if (!(counts[0] * counts[1] * counts[2] <= FARSUM_MAX_COUNT))
    return FAIL("the map would have %g x %g x %g nodes, and %g is the most in all; give a larger --grid",
                counts[0], counts[1], counts[2], (double)FARSUM_MAX_COUNT);
  for (int axis = 0; axis < 3; axis++) map->count[axis] = (int64_t)counts[axis];
  map->spacing = spacing;
  return true;
}

bool grid_nodes(const grid *map, rows *nodes) {
  if (!rows_resize(nodes, map->count[0] * map->count[1] * map->count[2])) return false;
  for (int64_t i = 0; i < nodes->count; i++) {
    int64_t rest = i;
    for (int axis = 2; axis >= 0; rest /= map->count[axis--])
      nodes->row[i][axis] = map->origin[axis] + (double)(rest % map->count[axis]) * map->spacing;
  }
  return rows_add_frame(nodes, &(frame){.count = nodes->count});
}
