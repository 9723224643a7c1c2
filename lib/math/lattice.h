/* A periodic cell in its most compact basis, and the window into which the points are wrapped. */
#ifndef FS_LATTICE_H
#define FS_LATTICE_H

#include "base/error.h"
#include "base/tally.h"
FS_BEGIN_C

/* The first `periodic` edges are lattice vectors, shortest first. The rest are at right angles to all others.
 */
typedef struct {
  int periodic;
  bool cubic; /* with its edges along the axes */
  double edge[3][3];
  double dual[3][3];     /* a vector's product with dual[k] is its coordinate along edge[k] */
  double rounding[3][3]; /* what an edge lacks, where it is a sum of the caller's */
} fs_lattice;

/* The parallelepiped that a lattice's edges span from `corner`. */
typedef struct {
  fs_lattice lattice;
  double corner[3];
  double removed[3]; /* along an open direction: the number of edges by which all points are moved */
} fs_window;

typedef struct {
  double along[3];
} fs_fraction;

/* Refuses a cell that is singular or out of range. With a null `cell` or no flag set, `periodic` is 0. */
farsum_status fs_make_lattice(fs_error *error, const double cell[9], const int flags[3], fs_lattice *lattice);

/* Multiplies each edge by its factor. */
fs_lattice fs_stretch_lattice(fs_lattice lattice, const double factor[3]);

void fs_find_duals(fs_lattice *lattice);

double fs_lattice_volume(const fs_lattice *lattice);

/* Half the longest diagonal. */
double fs_lattice_radius(const fs_lattice *lattice);

/* The least distance between opposite faces, over the periodic directions. */
double fs_smallest_width(const fs_lattice *lattice);

/* For points whose coordinates along the edges have these bounds. */
fs_window fs_choose_window(const fs_lattice *lattice, const double least[3], const double most[3]);

FS_SHARED double fs_length(const double vector[3]) { return sqrt(fs_dot(vector, vector)); }

FS_SHARED void fs_cross(const double a[3], const double b[3], double product[3]) {
  product[0] = a[1] * b[2] - a[2] * b[1];
  product[1] = a[2] * b[0] - a[0] * b[2];
  product[2] = a[0] * b[1] - a[1] * b[0];
}

/* Adds multiples of the edges. */
FS_SHARED void fs_move(const fs_lattice *lattice, fs_fraction by, double position[3]) {
  for (int i = 0; i < 3; i++)
    position[i] += by.along[0] * lattice->edge[0][i] + by.along[1] * lattice->edge[1][i] +
                   by.along[2] * lattice->edge[2][i];
}

/* The same for whole edges, with all digits. `low` is what rounding has taken off the position. */
FS_SHARED void fs_move_exactly(const fs_lattice *lattice, fs_fraction by, double position[3], double low[3]) {
  FS_UNROLL for (int i = 0; i < 3; i++) {
    fs_long_sum total = {position[i], low[i]};
    FS_UNROLL for (int k = 0; k < 3; k++) {
      if (by.along[k] == 0) continue;
      const double edge = lattice->edge[k][i], product = fma(by.along[k], edge, 0.0);
      fs_add_to(&total, product);
      total.lost += fma(by.along[k], edge, -product) + by.along[k] * lattice->rounding[k][i];
    }
    fs_long_sum rounded = {total.sum, 0};
    fs_add_to(&rounded, total.lost);
    position[i] = rounded.sum, low[i] = rounded.lost;
  }
}

FS_SHARED fs_fraction fs_fraction_of(const fs_lattice *lattice, const double vector[3]) {
  const fs_fraction fraction = {
      {fs_dot(lattice->dual[0], vector), fs_dot(lattice->dual[1], vector), fs_dot(lattice->dual[2], vector)}};
  return fraction;
}

FS_SHARED fs_fraction fs_place_in_window(const fs_window *window, const double position[3]) {
  const double relative[3] = {position[0] - window->corner[0], position[1] - window->corner[1],
                              position[2] - window->corner[2]};
  return fs_fraction_of(&window->lattice, relative);
}

/* The whole edges that take a point into the window. */
FS_SHARED fs_fraction fs_way_into(const fs_window *window, const double position[3]) {
  fs_fraction by = fs_place_in_window(window, position);
  FS_UNROLL for (int k = 0; k < 3; k++) by.along[k] =
      k < window->lattice.periodic ? -floor(by.along[k]) : -window->removed[k];
  return by;
}

/* The squared distance within which an image is the nearest: just under half the smallest width. */
FS_SHARED double fs_surely_nearest(const fs_lattice *lattice) {
  double steepest = 0;
  FS_UNROLL for (int k = 0; k < 3; k++) steepest =
      k < lattice->periodic ? FS_MAX(steepest, fs_dot(lattice->dual[k], lattice->dual[k])) : steepest;
  return 0.249 / steepest;
}

FS_SHARED double fs_square_when_moved(const fs_lattice *lattice, const double apart[3], fs_fraction by) {
  double moved[3] = {apart[0], apart[1], apart[2]};
  fs_move(lattice, by, moved);
  return fs_dot(moved, moved);
}

/* The whole edges that make `apart` shortest. The answer for minus `apart` is minus this, even in a tie. */
FS_SHARED fs_fraction fs_nearest_image(const fs_lattice *lattice, const double apart[3]) {
  const fs_fraction fraction = fs_fraction_of(lattice, apart);
  fs_fraction rounded;
  FS_UNROLL for (int k = 0; k < 3; k++) rounded.along[k] =
      k < lattice->periodic ? -rint(fraction.along[k]) : 0;
  if (fs_square_when_moved(lattice, apart, rounded) < fs_surely_nearest(lattice)) return rounded;

  const double first = apart[0] != 0 ? apart[0] : (apart[1] != 0 ? apart[1] : apart[2]);
  const double sign = first < 0 ? -1 : 1;
  fs_fraction best = {{0, 0, 0}};
  double least = INFINITY;
  for (int tried = 0; tried < (lattice->periodic == 3 ? 27 : (lattice->periodic == 2 ? 9 : 3)); tried++) {
    const int step[3] = {tried % 3, tried / 3 % 3, tried / 9};
    fs_fraction by;
    for (int k = 0; k < 3; k++)
      by.along[k] = k < lattice->periodic ? sign * (step[k] - 1) + rounded.along[k] : 0;
    const double square = fs_square_when_moved(lattice, apart, by);
    if (square < least) least = square, best = by;
  }
  return best;
}

FS_END_C
#endif
