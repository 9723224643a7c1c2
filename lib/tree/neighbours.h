/* Which cells touch. A set of directions is a word with bit d for direction d. */
#ifndef FS_NEIGHBOURS_H
#define FS_NEIGHBOURS_H

#include "tree/cells.h"

enum {
  FS_ALL_DIRECTIONS = (1 << FS_NEIGHBOURS) - 1,
  FS_LOW_X = 0x1249249, /* the directions whose x is -1 */
  FS_LOW_Y = 0x01c0e07,
  FS_LOW_Z = 0x00001ff,
  FS_CORNERS = 0x5140145,
  FS_EDGES = 0x2aa8aaa,
  FS_FACES = 0x0415410
};

/* Removes the lowest direction from a set that has one, and returns it. */
FS_SHARED int fs_pop_direction(uint32_t *directions) {
  const int lowest = fs_lowest_bit(*directions);
  *directions &= *directions - 1;
  return lowest;
}

/* Those of its parent's neighbours that a cell touches. */
FS_SHARED uint32_t fs_touched_directions(int32_t cell) {
  const uint32_t away = (uint32_t)FS_LOW_X << (cell & 1 ? 0 : 2) | (uint32_t)FS_LOW_Y << (cell & 2 ? 0 : 6) |
                        (uint32_t)FS_LOW_Z << (cell & 4 ? 0 : 18);
  return FS_ALL_DIRECTIONS & ~away;
}

/* The cell of the same level in a direction, which may be empty; FS_NO_CELL if there is none. */
FS_SHARED int32_t fs_adjacent_cell(const fs_tree *tree, int32_t cell, unsigned direction) {
  /* Coordinates in the block of 6 x 6 x 6 cells around the cell's group. */
  const unsigned x = direction % 3 + 1 + (cell & 1), y = direction / 3 % 3 + 1 + (cell >> 1 & 1),
                 z = direction / 9 + 1 + (cell >> 2 & 1);
  const int32_t group = fs_neighbour_group(tree, cell >> 3, (int)(z / 2 * 9 + y / 2 * 3 + x / 2));
  return group ? 8 * group + (int32_t)(z % 2 * 4 + y % 2 * 2 + x % 2) : FS_NO_CELL;
}

/* An entry of `neighbour`, from those of the level above. */
FS_SHARED int32_t fs_find_neighbour(const fs_tree *tree, int32_t group, int direction) {
  if (group == 0) return FS_NO_CELL;
  const int32_t parent = tree->group[group].parent;
  if (direction == FS_OWN_DIRECTION) return parent;
  const int32_t cell = fs_adjacent_cell(tree, parent, (unsigned)direction);
  return cell == FS_NO_CELL || fs_is_empty(tree, cell) ? FS_NO_CELL : cell;
}

FS_SHARED bool fs_is_leaf_neighbour(const fs_tree *tree, int32_t group, int direction) {
  const int32_t cell = tree->neighbour[(int64_t)group * FS_NEIGHBOURS + direction];
  return cell != FS_NO_CELL && fs_is_leaf(tree, cell) && tree->cell[cell].sources;
}

#endif
