#include "math/lattice.h"

#include <string.h>

#define SHORTEST_EDGE 1e-90
#define LONGEST_EDGE 1e90
/* Of the volume that the same edges would span at right angles. Below it, rounding has eaten the cell. */
#define LEAST_VOLUME 1e-9
/* An open direction is at least this share of the shortest edge wide, so that a dipole can point along it. */
#define LEAST_THICKNESS (1.0 / 256)

static double determinant(const fs_lattice *lattice) {
  double normal[3];
  fs_cross(lattice->edge[1], lattice->edge[2], normal);
  return fs_dot(lattice->edge[0], normal);
}

double fs_lattice_volume(const fs_lattice *lattice) { return fabs(determinant(lattice)); }

void fs_find_duals(fs_lattice *lattice) {
  const double volume = determinant(lattice);
  for (int k = 0; k < 3; k++) {
    fs_cross(lattice->edge[(k + 1) % 3], lattice->edge[(k + 2) % 3], lattice->dual[k]);
    for (int i = 0; i < 3; i++) lattice->dual[k][i] /= volume;
  }
}

fs_lattice fs_stretch_lattice(fs_lattice lattice, const double factor[3]) {
  for (int k = 0; k < 3; k++)
    for (int i = 0; i < 3; i++)
      lattice.edge[k][i] *= factor[k], lattice.rounding[k][i] *= factor[k], lattice.dual[k][i] /= factor[k];
  return lattice;
}

double fs_lattice_radius(const fs_lattice *lattice) {
  double longest = 0;
  for (int corner = 0; corner < 4; corner++) {
    double diagonal[3] = {0, 0, 0};
    fs_move(lattice, (fs_fraction){{corner & 1 ? -0.5 : 0.5, corner & 2 ? -0.5 : 0.5, 0.5}}, diagonal);
    longest = fmax(longest, fs_length(diagonal));
  }
  return longest;
}

double fs_smallest_width(const fs_lattice *lattice) {
  double least = INFINITY;
  for (int k = 0; k < lattice->periodic; k++) least = fmin(least, 1 / fs_length(lattice->dual[k]));
  return least;
}

/* Long doubles keep a short vector's digits where it is the difference of long ones. */
typedef struct {
  long double along[3];
} vector;

static long double product(vector a, vector b) {
  return a.along[0] * b.along[0] + a.along[1] * b.along[1] + a.along[2] * b.along[2];
}

static vector less(vector a, long double times, vector b) {
  for (int i = 0; i < 3; i++) a.along[i] -= times * b.along[i];
  return a;
}

static bool take_if_shorter(vector *kept, vector tried) {
  const bool shorter = product(tried, tried) < 0.999999L * product(*kept, *kept);
  if (shorter) *kept = tried;
  return shorter;
}

/* A quick test that most cells pass: no edge gets shorter by adding or taking away one or both of the others.
 */
static bool is_reduced(const fs_lattice *lattice) {
  const double(*edge)[3] = lattice->edge;
  double mixed[3], square[3]; /* the former without edge k */
  for (int k = 0; k < 3; k++)
    square[k] = fs_dot(edge[k], edge[k]), mixed[k] = fs_dot(edge[(k + 1) % 3], edge[(k + 2) % 3]);
  const double all = fabs(mixed[0]) + fabs(mixed[1]) + fabs(mixed[2]);
  bool reduced = lattice->periodic == 3;
  for (int k = 0; k < 3; k++) {
    const double a = square[(k + 1) % 3], b = square[(k + 2) % 3];
    reduced &= 2 * fabs(mixed[k]) <= FS_MIN(a, b) && 2 * all <= a + b;
  }
  return reduced;
}

/* The greedy reduction, which is Minkowski's up to three dimensions (Semaev 2001, LNCS 2146, 181). */
static void reduce(vector edge[3], int count) {
  for (bool changed = true; changed;) {
    changed = false;
    for (int k = 0; k < count; k++)
      for (int j = 0; j < count; j++) {
        const long double times = roundl(product(edge[k], edge[j]) / product(edge[j], edge[j]));
        if (j != k) changed |= take_if_shorter(&edge[k], less(edge[k], times, edge[j]));
      }
    for (int tried = 0; count == 3 && tried < 12; tried++) {
      const int k = tried / 4;
      const vector less_one = less(edge[k], tried & 1 ? 1 : -1, edge[(k + 1) % 3]);
      changed |= take_if_shorter(&edge[k], less(less_one, tried & 2 ? 1 : -1, edge[(k + 2) % 3]));
    }
  }
}

static void sort_by_length(vector edge[3], int count) {
  for (int k = 1; k < count; k++)
    for (int j = k; j > 0 && product(edge[j], edge[j]) < product(edge[j - 1], edge[j - 1]); j--) {
      const vector shorter = edge[j];
      edge[j] = edge[j - 1], edge[j - 1] = shorter;
    }
}

/* Open directions get unit edges, along the axes where the lattice allows. */
static void complete(fs_lattice *lattice) {
  for (int k = lattice->periodic; k < 3; k++) {
    const double *first = lattice->edge[0];
    double axis[3] = {0, 0, 0};
    const int flatter = fabs(first[0]) <= fabs(first[1]) ? 0 : 1;
    axis[fabs(first[flatter]) <= fabs(first[2]) ? flatter : 2] = 1;
    fs_cross(first, k == 1 ? axis : lattice->edge[1], lattice->edge[k]);
    const double length = hypot(hypot(lattice->edge[k][0], lattice->edge[k][1]), lattice->edge[k][2]);
    for (int i = 0; i < 3; i++) lattice->edge[k][i] /= length;
  }
}

static bool is_along_axis(const double edge[3]) {
  return (edge[0] != 0) + (edge[1] != 0) + (edge[2] != 0) == 1;
}

static void recognise_cube(fs_lattice *lattice) {
  const double width = fabs(lattice->edge[0][0] + lattice->edge[0][1] + lattice->edge[0][2]);
  lattice->cubic = lattice->periodic == 3;
  for (int k = 0; k < 3; k++) {
    const double *edge = lattice->edge[k];
    lattice->cubic &= is_along_axis(edge) && fabs(edge[0] + edge[1] + edge[2]) == width;
  }
  for (int i = 0; lattice->cubic && i < 9; i++)
    lattice->edge[i / 3][i % 3] = i % 4 ? 0 : width, lattice->rounding[i / 3][i % 3] = 0;
}

static farsum_status take_rows(fs_error *error, const double cell[9], const int flags[3],
                               fs_lattice *lattice) {
  *lattice = (fs_lattice){0};
  for (int k = 0; cell && k < 3; k++) {
    const double *row = cell + (ptrdiff_t)3 * k;
    if (flags && !flags[k]) continue;
    if (!isfinite(row[0]) || !isfinite(row[1]) || !isfinite(row[2]))
      return fs_fail(error, FARSUM_ERROR_NOT_FINITE, "cell: lattice vector %d is not finite", k);
    const double length = hypot(hypot(row[0], row[1]), row[2]);
    if (length == 0)
      return fs_fail(error, FARSUM_ERROR_CELL, "cell: singular, as lattice vector %d is zero", k);
    if (length < SHORTEST_EDGE || length > LONGEST_EDGE)
      return fs_fail(error, FARSUM_ERROR_RANGE, "cell: lattice vector %d is not from %g to %g long", k,
                     SHORTEST_EDGE, LONGEST_EDGE);
    memcpy(lattice->edge[lattice->periodic++], row, sizeof *lattice->edge);
  }
  return FARSUM_OK;
}

farsum_status fs_make_lattice(fs_error *error, const double cell[9], const int flags[3],
                              fs_lattice *lattice) {
  FS_TRY(take_rows(error, cell, flags, lattice));
  if (!lattice->periodic) return FARSUM_OK;
  complete(lattice);
  const double upright =
      fs_length(lattice->edge[0]) * fs_length(lattice->edge[1]) * fs_length(lattice->edge[2]);
  if (!(fs_lattice_volume(lattice) > LEAST_VOLUME * upright))
    return fs_fail(error, FARSUM_ERROR_CELL, "cell: singular, as its lattice vectors lie %s",
                   lattice->periodic == 3 ? "in one plane" : "along one line");
  vector edge[3];
  for (int i = 0; i < 9; i++) edge[i / 3].along[i % 3] = lattice->edge[i / 3][i % 3];
  if (!is_reduced(lattice)) reduce(edge, lattice->periodic);
  sort_by_length(edge, lattice->periodic);
  for (int k = 0; k < 3; k++)
    for (int i = 0; i < 3; i++) {
      lattice->edge[k][i] = (double)edge[k].along[i];
      lattice->rounding[k][i] = (double)(edge[k].along[i] - lattice->edge[k][i]);
    }
  complete(lattice);
  recognise_cube(lattice);
  fs_find_duals(lattice);
  return FARSUM_OK;
}

/* The window is near the origin, since a move towards that rounds least, and has it inside, since points
 * there may have many more digits. Along an axis such moves are exact, so the usual boundaries, at 0 and 1,
 * are put inside too. Other moves are avoided. */
static double lower_face(const double edge[3], double least, double most) {
  const bool along_axis = is_along_axis(edge);
  const double middle = least / 2 + most / 2;
  if (most - least <= (along_axis ? 0.75 : 1)) return middle - (fabs(middle) < 1 ? 0 : round(middle)) - 0.5;
  return least < -0.25 ? -0.5 : (along_axis ? -0.25 : fmin(least, 0) - 1e-9);
}

fs_window fs_choose_window(const fs_lattice *lattice, const double least[3], const double most[3]) {
  const double shortest = fs_length(lattice->edge[0]);
  double width[3] = {1, 1, 1};
  fs_fraction corner;
  fs_window window = {0};
  for (int k = 0; k < 3; k++) {
    const double middle = least[k] / 2 + most[k] / 2;
    if (k < lattice->periodic) {
      corner.along[k] = lower_face(lattice->edge[k], least[k], most[k]);
      continue;
    }
    width[k] = fmax(most[k] - least[k], LEAST_THICKNESS * shortest);
    if (fabs(middle) > 4 * fmax(width[k], shortest)) window.removed[k] = round(middle / width[k]);
    corner.along[k] = middle / width[k] - window.removed[k] - 0.5;
  }
  window.lattice = fs_stretch_lattice(*lattice, width);
  fs_move(&window.lattice, corner, window.corner);
  return window;
}
