/* A periodic cell, tiled exactly by nearly cubic boxes. Edge a of the cell is the sum over b <= a of
 * wrap[a][b] times edge b of a box, so whole boxes take up all but half a box of any skew.
 *
 * Lengths are in sides, those of a cube with a box's volume, unless they are said to be the caller's. */
#ifndef FS_BOXES_GRID_H
#define FS_BOXES_GRID_H

#include "math/lattice.h"
FS_BEGIN_C

/* Boxes are numbered along the last axis first. A long axis is transformed in two digits, of which the lower
 * has the radix `low`.
 *
 * One rank's brick does not wrap. `around` has the numbers of its boxes and of so many layers on each side,
 * where those of other ranks follow its own. */
typedef struct {
  int32_t wrap[3][3], low[3], boxes;
  int32_t depth[3];
  const int32_t *around; /* null for a whole cell */
} fs_numbering;

typedef struct {
  double edge[3][3], dual[3][3];
} fs_box_shape;

typedef struct {
  fs_numbering numbering;
  fs_box_shape shape;
  /* A box's edges in the caller's units, as two parts. Sums of multiples of the first are exact. */
  double coarse[3][3], fine[3][3];
  double per_length; /* sides in the caller's unit */
} fs_box_grid;

/* Those sums stay exact so many boxes from the origin. */
enum { FS_FURTHEST_BOX = 1 << 21, FS_MOST_NEAR = 400 };

/* The boxes whose pairs are summed one by one: a box itself, one of each opposite pair, and then the rest. */
typedef struct {
  int32_t count;
  int8_t offset[FS_MOST_NEAR][3];
  double square;    /* of the distance between centres, from which a box is far */
  double clearance; /* from a centre to the nearest far box */
  double facing;    /* the far boxes, each by its share in a high degree, where the nearest has 1 */
  double distance;  /* to the sources of that one which count there */
} fs_near_boxes;

/* About so many boxes over the periodic edges; or more, if the cell is thinner than they would be. False if
 * that is over `most`. */
bool fs_tile_cell(const fs_lattice *lattice, double wanted, double most, fs_numbering *numbering);

/* Gives an open edge at least so many layers. False if that makes over `most` boxes. */
bool fs_stack_layers(int axis, double layers, double most, fs_numbering *numbering);

/* Of a layer, in the caller's units. */
double fs_layer_height(const fs_lattice *lattice, const fs_numbering *numbering);

/* The lattice that the boxes fill. An open edge then spans its layers. */
fs_lattice fs_tiled_lattice(const fs_lattice *lattice, const fs_numbering *numbering);

/* The same lattice, in the basis that is nearest to the periodic edges of `earlier`. */
fs_lattice fs_lattice_like(const fs_lattice *lattice, const fs_lattice *earlier);

fs_box_grid fs_grid_for(const fs_lattice *tiled, fs_numbering numbering);

bool fs_are_numbered_alike(const fs_numbering *a, const fs_numbering *b);

double fs_longest_edge(const fs_lattice *lattice);

/* The mean square over the waves of 4 pi / k^2: the potential that random unit charges in the boxes make. */
double fs_squared_gain(const fs_lattice *lattice, const fs_box_grid *grid);

/* With entries that are multiples of a power of two near `step`, so that slight changes leave it as it is. */
fs_box_shape fs_rounded_shape(const fs_box_shape *shape, double step);

/* The root of the edges' summed squared changes. */
double fs_change_of_shape(const fs_box_shape *a, const fs_box_shape *b);

double fs_box_volume(const fs_box_shape *shape);
double fs_box_radius(const fs_box_shape *shape);

/* For cubes, those whose centres are within the root of `square`; for others, as many as converge alike.
 * False if they are too many. */
bool fs_find_near_boxes(const fs_box_shape *shape, double square, fs_near_boxes *near);

bool fs_are_same_boxes(const fs_near_boxes *a, const fs_near_boxes *b);

typedef struct {
  int32_t along[3];
} fs_box_index;

FS_SHARED void fs_combine(const double edge[3][3], double a, double b, double c, double sum[3]) {
  FS_UNROLL for (int k = 0; k < 3; k++) sum[k] = a * edge[0][k] + b * edge[1][k] + c * edge[2][k];
}

/* Which of the cell's boxes a box of the endless lattice is a copy of. */
FS_SHARED int32_t fs_number_of(const fs_numbering *numbering, fs_box_index index) {
  FS_UNROLL for (int a = 2; a >= 0; a--) {
    const int32_t count = numbering->wrap[a][a], at = index.along[a];
    if (at >= 0 && at < count) continue;
    const int32_t cells = at < 0 ? (at + 1) / count - 1 : at / count;
    FS_UNROLL for (int b = 0; b <= a; b++) index.along[b] -= cells * numbering->wrap[a][b];
  }
  return (index.along[0] * numbering->wrap[1][1] + index.along[1]) * numbering->wrap[2][2] + index.along[2];
}

FS_SHARED fs_box_index fs_index_of(const fs_numbering *numbering, int32_t box) {
  const int32_t row = box / numbering->wrap[2][2];
  const fs_box_index index = {
      {row / numbering->wrap[1][1], row % numbering->wrap[1][1], box % numbering->wrap[2][2]}};
  return index;
}

FS_SHARED int fs_half_of(const fs_near_boxes *near) { return (near->count + 1) / 2; }

FS_SHARED int32_t fs_width_with_halo(const fs_numbering *brick, int axis) {
  return brick->wrap[axis][axis] + 2 * brick->depth[axis];
}

FS_SHARED int32_t fs_box_beside(const fs_numbering *numbering, fs_box_index index, const int8_t offset[3]) {
  FS_UNROLL for (int a = 0; a < 3; a++) index.along[a] += offset[a];
  if (!numbering->around) return fs_number_of(numbering, index);
  int32_t entry = 0;
  FS_UNROLL for (int a = 0; a < 3; a++) entry =
      entry * fs_width_with_halo(numbering, a) + index.along[a] + numbering->depth[a];
  return numbering->around[entry];
}

/* Of the box's edge, its centre's distance from the caller's origin. These are no simple fractions, so that a
 * crystal's sites are neither on corners nor placed so symmetrically that the highest degrees vanish. */
FS_SHARED double fs_grid_phase(int axis) { return axis == 0 ? 0.2071 : axis == 1 ? 0.3660 : 0.1180; }

typedef struct {
  double index[3];    /* of its box in the endless lattice */
  double fraction[3]; /* of the edges, from that box's centre */
  double relative[3];
} fs_grid_location;

FS_SHARED fs_grid_location fs_locate_in_grid(const fs_box_grid *grid, const double position[3]) {
  fs_grid_location at;
  double coarse[3], fine[3], centre[3];
  FS_UNROLL for (int a = 0; a < 3; a++) {
    const double along = grid->per_length * fs_dot(grid->shape.dual[a], position) - fs_grid_phase(a);
    at.index[a] = rint(along), at.fraction[a] = along - at.index[a];
  }
  fs_combine(grid->coarse, at.index[0], at.index[1], at.index[2], coarse);
  fs_combine(grid->fine, at.index[0], at.index[1], at.index[2], fine);
  fs_combine(grid->shape.edge, fs_grid_phase(0), fs_grid_phase(1), fs_grid_phase(2), centre);
  FS_UNROLL for (int k = 0; k < 3; k++) at.relative[k] =
      (position[k] - coarse[k] - fine[k]) * grid->per_length - centre[k];
  return at;
}

FS_END_C
#endif
