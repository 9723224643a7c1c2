/* A cubic window can be a cell of the tree, and then M2L needs no ghosts or proxies for the 26 cells around
 * it: their multipoles are the window's own. The tree is split evenly down to a level whose cells are about
 * leaves. Ghosts one such cell deep serve the lists, and M2L's table of neighbours is then folded back into
 * the window. The tree's sources are no longer the whole sum, so nothing can be summed directly. */
#ifndef FS_FOLD_H
#define FS_FOLD_H

#include "tree/cells.h"

enum { FS_WINDOW_LEVEL = 3 }; /* the window's lower corner is the root's centre */

/* Along one axis: the faces of the ghosts' and the window's outermost cells, as the tree's keys have them. */
enum { FS_BELOW, FS_LOWER, FS_ABOVE_LOWER, FS_BELOW_UPPER, FS_UPPER, FS_ABOVE, FS_FACES_OF_FOLD };

typedef struct {
  double at[FS_FACES_OF_FOLD];
} fs_fold_faces;

static inline double fs_root_corner(double window_corner, double width) {
  return window_corner - ldexp(width, FS_WINDOW_LEVEL - 1);
}

static inline fs_fold_faces fs_find_fold_faces(double window_corner, double width, int splits) {
  const double cells = ldexp(1, splits), lower = ldexp(cells, FS_WINDOW_LEVEL - 1);
  const double index[FS_FACES_OF_FOLD] = {-1, 0, 1, cells - 1, cells, cells + 1};
  fs_fold_faces faces;
  for (int i = 0; i < FS_FACES_OF_FOLD; i++)
    faces.at[i] = fma(lower + index[i], width / cells, fs_root_corner(window_corner, width));
  return faces;
}

/* As a box of a grid of four, whose first and last have ghosts. */
FS_SHARED int32_t fs_fold_strip(const fs_fold_faces *faces, double x) {
  return x < faces->at[FS_ABOVE_LOWER] ? 0 : (x < faces->at[FS_BELOW_UPPER] ? 1 : 3);
}

/* Keeps a point that was moved by -1, 0 or 1 edges from being rounded into another cell. */
FS_SHARED double fs_keep_in_strip(const fs_fold_faces *faces, double edges, double x) {
  const double low =
      edges < 0 ? faces->at[FS_BELOW] : (edges > 0 ? faces->at[FS_UPPER] : faces->at[FS_LOWER]);
  const double high =
      edges < 0 ? faces->at[FS_LOWER] : (edges > 0 ? faces->at[FS_ABOVE] : faces->at[FS_UPPER]);
  return x < low ? low : (x < high ? x : nextafter(high, low));
}

typedef struct {
  fs_tree tree;
  fs_even_block window;
} fs_folding;

/* An item is an entry of `neighbour`, for a group of the even levels. */
FS_SHARED void fs_fold_neighbour(const fs_folding *job, int64_t item) {
  const fs_tree *tree = &job->tree;
  const fs_group *group = &tree->group[item / FS_NEIGHBOURS];
  const int direction = (int)(item % FS_NEIGHBOURS),
            step[3] = {direction % 3 - 1, direction / 3 % 3 - 1, direction / 9 - 1};
  const double half = job->window.side / 2;
  double at[3];
  bool inside = group->level > FS_WINDOW_LEVEL, leaves = false;
  for (int k = 0; k < 3; k++) {
    const double from_centre = group->centre[k] - job->window.centre[k],
                 moved = from_centre + 2 * step[k] * group->side;
    inside &= fabs(from_centre)<half, leaves |= fabs(moved)> half;
    at[k] = job->window.centre[k] + moved - (fabs(moved) > half ? step[k] * job->window.side : 0);
  }
  if (!inside || !leaves) return;
  int32_t cell = 0;
  for (int level = 1; level < group->level && !fs_is_leaf(tree, cell); level++) {
    const double *centre = tree->group[tree->child[cell]].centre;
    cell = 8 * tree->child[cell] + (at[0] > centre[0]) + 2 * (at[1] > centre[1]) + 4 * (at[2] > centre[2]);
  }
  tree->neighbour[item] = fs_is_leaf(tree, cell) ? FS_NO_CELL : cell;
}

#endif
