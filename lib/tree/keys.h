/* Morton keys. A key spells a point's octants for some levels below one cell. Where a tree is deeper than
 * its keys, the points of each crowded cell get new keys relative to that cell, and are sorted again. */
#ifndef FS_KEYS_H
#define FS_KEYS_H

#include "tree/frame.h"
#include "tree/tree.h"

enum { FS_MAX_KEY_LEVELS = 21 };

/* A cube cut into `steps` cells along each axis. */
typedef struct {
  double corner[3];
  double step, inverse_step;
  int32_t steps;
} fs_grid;

FS_SHARED fs_grid fs_make_grid(const double corner[3], double side, int levels) {
  const int32_t steps = (int32_t)1 << levels;
  const fs_grid grid = {{corner[0], corner[1], corner[2]}, side / steps, steps / side, steps};
  return grid;
}

/* The face on the low (-1) or high (+1) side. */
FS_SHARED double fs_cell_face(const fs_tree *tree, int32_t cell, int axis, int side) {
  return fs_cell_centre(tree, cell, axis) + 0.5 * side * fs_cell_side(tree, cell);
}

FS_SHARED fs_grid fs_cell_grid(const fs_tree *tree, int32_t cell, int levels) {
  const double corner[3] = {fs_cell_face(tree, cell, 0, -1), fs_cell_face(tree, cell, 1, -1),
                            fs_cell_face(tree, cell, 2, -1)};
  return fs_make_grid(corner, fs_cell_side(tree, cell), levels);
}

/* The quotient can round across a face, so near one the face itself decides. The result is then on the right
 * side of every face that is an exact double, and cells have no others. */
FS_SHARED uint32_t fs_grid_index(const fs_grid *grid, double x, int axis) {
  const double doubt = 1e-6;
  const double corner = grid->corner[axis], quotient = (x - corner) * grid->inverse_step;
  int32_t index = (int32_t)quotient;
  if (fabs(quotient - index - 0.5) > 0.5 - doubt) {
    if (x < fma((double)index, grid->step, corner))
      index--;
    else if (x >= fma(index + 1.0, grid->step, corner))
      index++;
    index = FS_MAX(FS_MIN(index, grid->steps - 1), 0);
  }
  return (uint32_t)index;
}

/* Moves bit i to bit 3 i. */
FS_SHARED uint64_t fs_spread_bits(uint64_t bits) {
  bits = (bits | bits << 32) & 0x001f00000000ffffU;
  bits = (bits | bits << 16) & 0x001f0000ff0000ffU;
  bits = (bits | bits << 8) & 0x100f00f00f00f00fU;
  bits = (bits | bits << 4) & 0x10c30c30c30c30c3U;
  return (bits | bits << 2) & 0x1249249249249249U;
}

FS_SHARED uint64_t fs_key(const fs_grid *grid, fs_position at) {
  return fs_spread_bits(fs_grid_index(grid, at.along[0], 0)) |
         fs_spread_bits(fs_grid_index(grid, at.along[1], 1)) << 1 |
         fs_spread_bits(fs_grid_index(grid, at.along[2], 2)) << 2;
}

/* All points, sorted at least so far that the children of a crowded cell are ranges. */
typedef struct {
  const void *keys;     /* [place]: uint32_t if `narrow`, else uint64_t */
  const int32_t *point; /* [place] */
  int32_t last_level;   /* of the octant that ends a key */
  bool narrow;
} fs_sorted;

FS_SHARED uint64_t fs_key_at(const fs_sorted *sorted, int64_t place) {
  return sorted->narrow ? ((const uint32_t *)sorted->keys)[place] : ((const uint64_t *)sorted->keys)[place];
}

FS_SHARED int32_t fs_point_at(const fs_sorted *sorted, int64_t place) { return sorted->point[place]; }

/* The octant of the cell at `level` that holds a point. */
FS_SHARED int fs_octant_at(const fs_sorted *sorted, int64_t place, int level) {
  return (int)(fs_key_at(sorted, place) >> 3 * (sorted->last_level - level) & 7);
}

#endif
