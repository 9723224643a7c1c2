/* The source cells that expansions brought to a leaf: the rings of itself and its ancestors, and its M2P
 * list. A cell's ring is its M2L stencil and its P2L list. */
#ifndef FS_SOFT_COVER_H
#define FS_SOFT_COVER_H

#include "soft/clusters.h"

/* The stencil's 189 cells are 37 children of the parent's neighbours that the cell touches, and all children
 * of the 19 others, which stand for them. */
enum { FS_STENCIL_CHILDREN = 4 * 4 * 4 - 3 * 3 * 3, FS_STENCIL_SLOTS = 4 * 4 * 4 - 2 * 2 * 2 };

/* A cell's ring, and then any M2P list, as numbered slots. */
typedef struct {
  int32_t cell, stencil_end, p2l_end, slots;
} fs_cover;

FS_SHARED int32_t fs_list_length(const fs_list *list, int32_t cell) {
  return (int32_t)(list->offset[cell + 1] - list->offset[cell]);
}

/* A stencil that is out of reach is left out. It may be folded (periodic/fold.h), and then its cells are not
 * where they act from. */
FS_SHARED fs_cover fs_cover_of(const fs_soft *soft, int32_t cell) {
  const fs_tree *tree = &soft->arrays.tree;
  const int32_t stencil =
      !soft->treecode && fs_may_soften_across(soft, fs_cell_side(tree, cell)) ? FS_STENCIL_SLOTS : 0;
  const int32_t p2l_end = stencil + fs_list_length(&tree->p2l, cell);
  const fs_cover cover = {cell, stencil, p2l_end, p2l_end + fs_list_length(&tree->m2p, cell)};
  return cover;
}

/* Coordinates of one of the points of a cube of n^3 that are not in the cube of (n - 1)^3 at its origin. */
FS_SHARED void fs_shell_point(unsigned n, unsigned number, unsigned point[3]) {
  const unsigned last = n - 1, second = number - n * n, third = second - n * last;
  const int face = number < n * n ? 0 : (second < n * last ? 1 : 2);
  point[0] = face == 0 ? last : (face == 1 ? second : third) % last;
  point[1] = face == 0 ? number % n : (face == 1 ? last : third / last);
  point[2] = face == 0 ? number / n : (face == 1 ? second / last : last);
}

FS_SHARED int32_t fs_stencil_cell(const fs_soft *soft, int32_t cell, int slot) {
  const fs_tree *tree = &soft->arrays.tree;
  const bool child = slot < FS_STENCIL_CHILDREN;
  unsigned point[3]; /* counted from the cell's parent, towards the side that the cell is on */
  if (child)
    fs_shell_point(4, (unsigned)slot, point);
  else
    fs_shell_point(3, (unsigned)(slot - FS_STENCIL_CHILDREN), point);
  int direction = 0, octant = 0;
  FS_UNROLL for (int axis = 2; axis >= 0; axis--) {
    const int high = cell >> axis & 1, at = (int)point[axis], step = child ? at >> 1 : (at == 2 ? -1 : at);
    direction = 3 * direction + 1 + (2 * high - 1) * step;
    octant = 2 * octant + ((at & 1) == high);
  }
  const int32_t group = fs_neighbour_group(tree, cell >> 3, direction);
  const int64_t entry = (int64_t)(cell >> 3) * FS_NEIGHBOURS + direction;
  if (!group || (soft->linked && soft->linked[cell >> 3] && soft->linked[group])) return FS_NO_CELL;
  return child ? 8 * group + octant : tree->neighbour[entry];
}

/* May be FS_NO_CELL, or have no sources. */
FS_SHARED int32_t fs_covering_cell(const fs_soft *soft, fs_cover cover, int32_t slot) {
  const fs_tree *tree = &soft->arrays.tree;
  if (slot < cover.stencil_end) return fs_stencil_cell(soft, cover.cell, slot);
  if (slot < cover.p2l_end) return tree->p2l.source[tree->p2l.offset[cover.cell] + slot - cover.stencil_end];
  return tree->m2p.source[tree->m2p.offset[cover.cell] + slot - cover.p2l_end];
}

FS_SHARED bool fs_has_sources(const fs_tree *tree, int32_t cell) {
  return cell != FS_NO_CELL && tree->cell[cell].sources;
}

FS_SHARED void fs_survey_ceilings(const fs_soft *soft, int32_t group) {
  const fs_tree *tree = &soft->arrays.tree;
  const int32_t cell = tree->group[group].parent;
  double ceiling[FS_GUISES][FS_DERIVATIVES] = {{0}};
  const fs_cover cover = fs_cover_of(soft, cell);
  const fs_box box = fs_box_around(soft, cell);
  for (int32_t slot = fs_team_member(FS_SOFT_TEAM); slot < cover.slots; slot += FS_SOFT_TEAM) {
    const int32_t source = fs_covering_cell(soft, cover, slot);
    if (!fs_has_sources(tree, source)) continue;
    const fs_box sources = fs_cluster_box(&soft->cluster[FS_BY_TARGET][source]);
    const double inverse_gap = fs_inverse_sqrt(fs_squared_gap(&box, &sources));
    const double sides = soft->arrays.dipole[0] ? fs_cell_side(tree, source) * inverse_gap : 1;
    FS_UNROLL for (int guise = 0; guise < FS_GUISES; guise++) {
      const double weight = guise < fs_guises(soft) ? soft->cluster[guise][source].weight : 0;
      FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) ceiling[guise][k] +=
          weight * FS_MAX(sides, 1) * FS_PLUMMER_CEILING(k) * fs_power(inverse_gap, 3 + k);
    }
  }
  FS_UNROLL for (int guise = 0; guise < FS_GUISES; guise++) {
    fs_team_add(FS_SOFT_TEAM, ceiling[guise], FS_DERIVATIVES);
    FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) soft->rings[group].ceiling[guise][k] =
        ceiling[guise][k];
  }
}

#endif
