/* The evenly spaced points of a map. These functions say why they fail. */
#ifndef CLI_GRID_H
#define CLI_GRID_H

#include "rows.h"

typedef struct {
  double origin[3], spacing;
  int64_t count[3];
} grid;

/* Covers the sources and `margin` beyond. Nodes are at odd multiples of half the spacing, and so miss atoms
 * at round coordinates. */
bool grid_around(const rows *sources, double spacing, double margin, grid *map);

/* As one frame, with z running fastest. The caller frees `nodes` either way. */
bool grid_nodes(const grid *map, rows *nodes);

#endif
