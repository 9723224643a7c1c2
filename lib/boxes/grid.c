#include "boxes/grid.h"

#include <string.h>

/* A transform costs an element as much as its radices add up to. */
enum { LONGEST_DIGIT = 48, COARSE_BITS = 28 };

/* From its centre, where the sources of a box are that count in a high degree. */
#define NEARER_HALF 0.35
enum { TYPICAL_POWER = 20 }; /* of the distance, in a squared term */

static fs_lattice lattice_of(const fs_box_shape *shape) {
  fs_lattice lattice = {.periodic = 3};
  memcpy(lattice.edge, shape->edge, sizeof lattice.edge);
  return lattice;
}

static void find_duals(fs_box_shape *shape) {
  fs_lattice lattice = lattice_of(shape);
  fs_find_duals(&lattice);
  memcpy(shape->dual, lattice.dual, sizeof shape->dual);
}

double fs_box_volume(const fs_box_shape *shape) {
  const fs_lattice lattice = lattice_of(shape);
  return fs_lattice_volume(&lattice);
}

double fs_box_radius(const fs_box_shape *shape) {
  const fs_lattice lattice = lattice_of(shape);
  return fs_lattice_radius(&lattice);
}

bool fs_are_numbered_alike(const fs_numbering *a, const fs_numbering *b) {
  return !memcmp(a->wrap, b->wrap, sizeof a->wrap) && !memcmp(a->low, b->low, sizeof a->low);
}

double fs_longest_edge(const fs_lattice *lattice) {
  return fmax(fmax(fs_length(lattice->edge[0]), fs_length(lattice->edge[1])), fs_length(lattice->edge[2]));
}

/* By Parseval's theorem, the squared kernel over its cylinder: of points nearby, and of lines further out. */
static double squared_gain_of_wire(const fs_numbering *numbering) {
  const double period = numbering->wrap[0][0],
               radius = 0.6 * FS_MAX(numbering->wrap[1][1], numbering->wrap[2][2]);
  return FS_TWO_PI * radius * (FS_TWO_PI / 2 + 2 * radius / period * (1 + fs_square(log(period / radius))));
}

/* The weights are sums of 1 / n^4 over a line, and what a plane and then space add to that. A slab's kernel
 * doubles every other wave across it. */
double fs_squared_gain(const fs_lattice *lattice, const fs_box_grid *grid) {
  if (lattice->periodic == 1) return squared_gain_of_wire(&grid->numbering);
  double fourth[3];
  for (int a = 0; a < 3; a++) fourth[a] = fs_power(fs_length(lattice->edge[a]) * grid->per_length, 4);
  const double most = fmax(fmax(fourth[0], fourth[1]), fourth[2]),
               least = fmin(fmin(fourth[0], fourth[1]), fourth[2]);
  const double sum = 2.2 * most + 3.9 * (fourth[0] + fourth[1] + fourth[2] - most - least) + 10.5 * least +
                     (lattice->periodic < 3 ? 6 * fourth[2] : 0);
  return sum / (fs_square(FS_TWO_PI / 2) * grid->numbering.boxes);
}

fs_box_grid fs_grid_for(const fs_lattice *tiled, fs_numbering numbering) {
  const double side = cbrt(fs_lattice_volume(tiled) / numbering.boxes),
               step = ldexp(1, ilogb(side) - COARSE_BITS);
  fs_box_grid grid = {.numbering = numbering, .per_length = 1 / side};
  for (int a = 0; a < 3; a++)
    for (int k = 0; k < 3; k++) {
      double rest = tiled->edge[a][k], fine = tiled->rounding[a][k];
      for (int b = 0; b < a; b++) rest -= numbering.wrap[a][b] * grid.coarse[b][k];
      for (int b = 0; b < a; b++) fine -= numbering.wrap[a][b] * grid.fine[b][k];
      const double count = numbering.wrap[a][a], coarse = step * rint((rest + fine) / count / step);
      double whole = count * coarse; /* of the edge, exactly */
      for (int b = 0; b < a; b++) whole += numbering.wrap[a][b] * grid.coarse[b][k];
      grid.coarse[a][k] = coarse, grid.fine[a][k] = (tiled->edge[a][k] - whole + fine) / count;
      grid.shape.edge[a][k] = (coarse + grid.fine[a][k]) * grid.per_length;
    }
  find_duals(&grid.shape);
  return grid;
}

/* Of a square or a cube, or the length itself, over so many axes. */
static double side_of(double content, int axes) {
  return axes == 3 ? cbrt(content) : (axes == 2 ? sqrt(content) : content);
}

double fs_layer_height(const fs_lattice *lattice, const fs_numbering *numbering) {
  double each = fs_lattice_volume(lattice);
  for (int a = 0; a < 3; a++)
    each /= a < lattice->periodic ? numbering->wrap[a][a] : fs_length(lattice->edge[a]);
  return side_of(each, lattice->periodic);
}

fs_lattice fs_tiled_lattice(const fs_lattice *lattice, const fs_numbering *numbering) {
  if (lattice->periodic == 3) return *lattice;
  double factor[3] = {1, 1, 1};
  for (int a = lattice->periodic; a < 3; a++)
    factor[a] = numbering->wrap[a][a] * fs_layer_height(lattice, numbering);
  return fs_stretch_lattice(*lattice, factor);
}

fs_lattice fs_lattice_like(const fs_lattice *lattice, const fs_lattice *earlier) {
  fs_lattice like = *lattice;
  for (int a = 0; a < 3; a++) {
    fs_fraction by = fs_fraction_of(lattice, earlier->edge[a]);
    for (int b = 0; b < 3; b++)
      by.along[b] = FS_MAX(a, b) < lattice->periodic ? rint(by.along[b])
                    : a == b                         ? copysign(1, by.along[b])
                                                     : 0;
    for (int k = 0; k < 3; k++) like.edge[a][k] = like.rounding[a][k] = 0;
    fs_move_exactly(lattice, by, like.edge[a], like.rounding[a]);
  }
  fs_find_duals(&like);
  return like;
}

/* Symmetric cells would sit on the ties of plain rounding, and change their grid at every step. */
static double nearest_whole(double x) { return floor(x + 0.4871); }

/* The first count from `wanted` on that is one short digit, or two of about one size. */
static int32_t split_count(int32_t wanted, int32_t *low) {
  *low = 1;
  for (int32_t count = wanted; wanted > LONGEST_DIGIT; count++)
    for (*low = (int32_t)sqrt(count); *low * FS_MAX(4 * *low, LONGEST_DIGIT) >= count; --*low)
      if (count % *low == 0) return count;
  return wanted;
}

/* Edges that are turned to be lower triangular. */
typedef struct {
  double edge[3][3];
} upright;

static upright cholesky(const fs_lattice *lattice) {
  upright cell = {0};
  for (int a = 0; a < 3; a++)
    for (int b = 0; b <= a; b++) {
      double product = fs_dot(lattice->edge[a], lattice->edge[b]);
      for (int k = 0; k < b; k++) product -= cell.edge[a][k] * cell.edge[b][k];
      cell.edge[a][b] = b < a ? product / cell.edge[b][b] : sqrt(product);
    }
  return cell;
}

/* With so many boxes along the first edge. Returns how far they are from cubes; infinity if they are too
 * many. */
static double tile(upright cell, int axes, double first, double most, fs_numbering *numbering) {
  double box[3][3] = {{0}}, boxes = 1, side = cell.edge[0][0] / first, distortion = 0;
  *numbering = (fs_numbering){0};
  for (int a = 0; a < axes; a++) {
    const double count = fmax(nearest_whole(cell.edge[a][a] / side), 1);
    if (boxes * count > most || count > FS_FURTHEST_BOX) return INFINITY;
    boxes *= numbering->wrap[a][a] = split_count((int32_t)count, &numbering->low[a]);
    for (int b = a - 1; b >= 0; b--) {
      numbering->wrap[a][b] = (int32_t)nearest_whole(cell.edge[a][b] / box[b][b]);
      for (int k = 0; k <= b; k++) cell.edge[a][k] -= numbering->wrap[a][b] * box[b][k];
    }
    for (int k = 0; k <= a; k++) box[a][k] = cell.edge[a][k] / numbering->wrap[a][a];
    for (int b = 0; b < a; b++) distortion += fs_square(box[a][a] - box[b][b]) + fs_square(box[a][b]);
    side = a ? (box[0][0] + box[1][1]) / 2 : box[0][0];
  }
  numbering->boxes = (int32_t)boxes;
  return sqrt(distortion) / side;
}

/* A box that is a tenth too flat costs a degree, and so about as much as twice or half the best occupancy. */
bool fs_tile_cell(const fs_lattice *lattice, double wanted, double most, fs_numbering *numbering) {
  const upright cell = cholesky(lattice);
  const double each = fs_lattice_volume(lattice) / wanted,
               first = fmax(nearest_whole(cell.edge[0][0] / side_of(each, lattice->periodic)), 2);
  double least = INFINITY;
  fs_numbering tried;
  for (int more = -1; more <= 1; more++) {
    const double distortion = tile(cell, lattice->periodic, first + more, most, &tried);
    const double cost =
        distortion < INFINITY ? 6 * distortion + fs_square(log(tried.boxes / wanted)) : INFINITY;
    if (cost < least) least = cost, *numbering = tried;
  }
  return least < INFINITY;
}

bool fs_stack_layers(int axis, double layers, double most, fs_numbering *numbering) {
  if (!(layers * numbering->boxes <= most && layers <= FS_FURTHEST_BOX)) return false;
  numbering->boxes *= numbering->wrap[axis][axis] = split_count((int32_t)ceil(layers), &numbering->low[axis]);
  return true;
}

double fs_change_of_shape(const fs_box_shape *a, const fs_box_shape *b) {
  double squares = 0;
  for (int i = 0; i < 3; i++) squares += fs_distance_square(a->edge[i], b->edge[i]);
  return sqrt(squares);
}

fs_box_shape fs_rounded_shape(const fs_box_shape *shape, double step) {
  const double unit = ldexp(1, ilogb(step));
  fs_box_shape rounded = {0};
  for (int i = 0; i < 9; i++)
    rounded.edge[i / 3][i % 3] = unit * rint(shape->edge[i / 3][i % 3] / unit) + 0.0;
  find_duals(&rounded);
  return rounded;
}

/* No point of a box is closer than this to a centre that is `apart` from its own. */
static double clearance_of(const fs_box_shape *shape, const double apart[3]) {
  double product = fs_dot(apart, apart);
  for (int a = 0; a < 3; a++) product -= fabs(fs_dot(shape->edge[a], apart)) / 2;
  return product / fs_length(apart);
}

bool fs_are_same_boxes(const fs_near_boxes *a, const fs_near_boxes *b) {
  return a->count == b->count && !memcmp(a->offset, b->offset, a->count * sizeof *a->offset);
}

bool fs_find_near_boxes(const fs_box_shape *shape, double square, fs_near_boxes *near) {
  const double radius = fs_box_radius(shape);
  *near = (fs_near_boxes){
      .count = 1, .square = square * radius * radius / 0.75, .clearance = INFINITY, .distance = INFINITY};
  int reach[3];
  for (int a = 0; a < 3; a++)
    reach[a] = 1 + (int)fmin(sqrt(near->square) * fs_length(shape->dual[a]), INT8_MAX - 1);
  for (int a = -reach[0]; a <= reach[0]; a++)
    for (int b = -reach[1]; b <= reach[1]; b++)
      for (int c = -reach[2]; c <= reach[2]; c++) {
        double apart[3];
        fs_combine(shape->edge, a, b, c, apart);
        const double distance = fs_dot(apart, apart);
        if (distance >= near->square) {
          if (distance > 2 * near->square) continue;
          near->clearance = fmin(near->clearance, clearance_of(shape, apart));
          near->distance = fmin(near->distance, sqrt(distance) - NEARER_HALF);
          near->facing += fs_power(1 / (sqrt(distance) - NEARER_HALF), TYPICAL_POWER);
        } else if (a || b || c) {
          if (near->count == FS_MOST_NEAR) return false;
          memcpy(near->offset[near->count++], (int8_t[]){(int8_t)a, (int8_t)b, (int8_t)c}, 3);
        }
      }
  near->facing *= fs_power(near->distance, TYPICAL_POWER);
  return true;
}
