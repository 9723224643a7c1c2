#include "reference/lattice.h"

/* Keeps a tie from counting as a gain. */
static const double ALMOST_ONE = 1 - 0x1p-40;

static fs_wide component(const fs_wide_vector *v, int k) { return (fs_wide){v->high[k], v->low[k]}; }

static void set_component(fs_wide_vector *v, int k, fs_wide value) {
  v->high[k] = value.high;
  v->low[k] = value.low;
}

static fs_wide_vector widened(const double v[3]) { return (fs_wide_vector){.high = {v[0], v[1], v[2]}}; }

static fs_wide_vector difference(const fs_wide_vector *a, const fs_wide_vector *b) {
  fs_wide_vector result;
  for (int k = 0; k < 3; k++) set_component(&result, k, fs_wide_subtract(component(a, k), component(b, k)));
  return result;
}

static void add_multiple(fs_wide_vector *v, double multiple, const fs_wide_vector *step) {
  for (int k = 0; k < 3; k++)
    set_component(v, k, fs_wide_add(component(v, k), fs_wide_times(multiple, component(step, k))));
}

static double square(const fs_wide_vector *v) { return fs_dot(v->high, v->high); }

/* Takes the whole number nearest to `steps` of them off v. Returns whether that was any. */
static bool step_back(fs_wide_vector *v, double steps, const fs_wide_vector *step) {
  const bool moves = fabs(steps) > 0.5;
  if (moves) add_multiple(v, -round(steps), step);
  return moves;
}

static bool shorten(fs_wide_vector *v, const fs_wide_vector *step) {
  return step_back(v, ALMOST_ONE * fs_dot(v->high, step->high) / square(step), step);
}

static void sort_by_length(fs_wide_vector basis[], int rank) {
  for (int i = 1; i < rank; i++)
    for (int j = i; j > 0 && square(&basis[j]) < square(&basis[j - 1]); j--) {
      const fs_wide_vector shorter = basis[j];
      basis[j] = basis[j - 1];
      basis[j - 1] = shorter;
    }
}

/* To Minkowski's conditions: no vector gets shorter by the ones before it, or their sum or difference. */
static void reduce(fs_wide_vector basis[], int rank) {
  for (bool changed = rank > 1; changed;) {
    sort_by_length(basis, rank);
    changed = shorten(&basis[1], &basis[0]);
    if (changed || rank < 3) continue;
    for (int multiple = -1; multiple <= 1; multiple++) {
      fs_wide_vector step = basis[1];
      add_multiple(&step, multiple, &basis[0]);
      changed |= shorten(&basis[2], &step);
    }
    changed |= shorten(&basis[2], &basis[0]);
  }
}

static void cross(const double a[3], const double b[3], double product[3]) {
  for (int k = 0; k < 3; k++) product[k] = a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3];
}

static fs_wide_vector unit_normal(const double a[3], const double b[3]) {
  double normal[3];
  cross(a, b, normal);
  const double length = hypot(hypot(normal[0], normal[1]), normal[2]);
  for (int k = 0; k < 3; k++) normal[k] /= length;
  return widened(normal);
}

static void complete_basis(fs_reference_lattice *lattice) {
  fs_wide_vector *basis = lattice->basis;
  if (lattice->rank == 1) {
    int least = 0;
    for (int k = 1; k < 3; k++)
      if (fabs(basis[0].high[k]) < fabs(basis[0].high[least])) least = k;
    basis[1] = unit_normal(basis[0].high, (double[3]){least == 0, least == 1, least == 2});
  }
  if (lattice->rank < 3) basis[2] = unit_normal(basis[0].high, basis[1].high);
  for (int i = 0; i < 3; i++) cross(basis[(i + 1) % 3].high, basis[(i + 2) % 3].high, lattice->dual[i]);
  const double determinant = fs_dot(basis[0].high, lattice->dual[0]);
  for (int i = 0; i < 3; i++)
    for (int k = 0; k < 3; k++) lattice->dual[i][k] /= determinant;
  lattice->volume = fabs(determinant);
}

static void add_face(fs_reference_lattice *lattice, const fs_wide_vector *v) {
  for (int k = 0; k < 3; k++) lattice->face_dual[lattice->faces][k] = ALMOST_ONE * v->high[k] / square(v);
  lattice->face[lattice->faces++] = *v;
}

/* They are the basis, and those of its sums and differences that no other one shortens or ties with. */
static void find_faces(fs_reference_lattice *lattice) {
  fs_wide_vector candidate[13];
  int count = 0;
  for (int i = 0; i < lattice->rank; i++) {
    const int earlier = count;
    candidate[count++] = lattice->basis[i];
    for (int j = 0; j < 2 * earlier; j++) {
      candidate[count] = lattice->basis[i];
      add_multiple(&candidate[count++], j % 2 ? -1 : 1, &candidate[j / 2]);
    }
  }
  for (int i = count - 1; i >= 0; i--) {
    bool bounds = true;
    for (int j = 0; j < count; j++)
      bounds &=
          j == i || fabs(fs_dot(candidate[i].high, candidate[j].high)) < ALMOST_ONE * square(&candidate[j]);
    const bool in_basis = i == 0 || i == 1 || i == 4;
    if (bounds || in_basis) add_face(lattice, &candidate[i]);
  }
}

fs_reference_lattice fs_reference_lattice_of(const double *cell, const double *cell_low,
                                             const int periodic[3]) {
  fs_reference_lattice lattice = {0};
  for (int i = 0; cell && i < 3; i++) {
    for (int k = 0; periodic[i] && k < 3; k++)
      set_component(&lattice.basis[lattice.rank], k,
                    (fs_wide){cell[3 * i + k], cell_low ? cell_low[3 * i + k] : 0});
    lattice.rank += periodic[i] != 0;
  }
  if (lattice.rank == 0) return lattice;
  reduce(lattice.basis, lattice.rank);
  complete_basis(&lattice);
  find_faces(&lattice);
  return lattice;
}

fs_wide_vector fs_reference_wrap(const fs_reference_lattice *lattice, const double position[3],
                                 const double low[3]) {
  fs_wide_vector image = {{position[0], position[1], position[2]}, {low[0], low[1], low[2]}};
  for (int i = lattice->rank - 1; i >= 0; i--)
    step_back(&image, fs_dot(image.high, lattice->dual[i]), &lattice->basis[i]);
  return image;
}

void fs_reference_separation(const fs_reference_lattice *lattice, const fs_wide_vector *a,
                             const fs_wide_vector *b, double separation[3]) {
  fs_wide_vector image = difference(a, b);
  bool moved = true;
  for (int sweep = 0; moved && sweep < FS_REFERENCE_SWEEPS && 4 * square(&image) > square(lattice->basis);
       sweep++) {
    moved = false;
    for (int f = 0; f < lattice->faces; f++)
      moved |= step_back(&image, fs_dot(image.high, lattice->face_dual[f]), &lattice->face[f]);
  }
  for (int k = 0; k < 3; k++) separation[k] = image.high[k];
}

void fs_reference_coordinates(const fs_reference_lattice *lattice, const fs_wide_vector *a,
                              const fs_wide_vector *b, double coordinate[3]) {
  const fs_wide_vector apart = difference(a, b);
  for (int i = 0; i < 3; i++) coordinate[i] = fs_dot(apart.high, lattice->dual[i]);
}
