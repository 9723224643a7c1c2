#include "shapes.h"

/* The particle to be placed. Those before it have been. */
typedef struct {
  generator *random;
  int64_t index, count;
  double (*points)[3];
  double *x;
} slot;

static void set_polar(double x[3], double radius, double height, double angle) {
  const double across = sqrt(1 - height * height);
  x[0] = radius * across * cos(angle);
  x[1] = radius * across * sin(angle);
  x[2] = radius * height;
}

static void at_radius(slot s, double radius) {
  const double height = uniform(s.random, -1, 1);
  set_polar(s.x, radius, height, uniform(s.random, 0, 2 * PI));
}

static void beside(slot s, int64_t other, double distance) {
  at_radius(s, distance);
  for (int k = 0; k < 3; k++) s.x[k] += s.points[other][k];
}

static void cube(slot s) {
  for (int k = 0; k < 3; k++) s.x[k] = uniform(s.random, 0, 1);
}

static void plummer(slot s) {
  const double root = cbrt(uniform(s.random, 0, 0.999));
  at_radius(s, root / sqrt(1 - root * root));
}

static void sphere(slot s) { at_radius(s, 1); }

static void even_shell(slot s) {
  const double golden_angle = PI * (3 - sqrt(5));
  set_polar(s.x, 1, 1 - (double)(2 * s.index + 1) / (double)s.count, golden_angle * (double)s.index);
}

static void line(slot s) {
  s.x[0] = uniform(s.random, 0, 1);
  s.x[1] = s.x[2] = 0;
}

static void sheet(slot s) {
  cube(s);
  s.x[1] = 0;
}

/* The spacing is a power of two, which puts sites on the faces and corners of cells. */
static void lattice(slot s) {
  int64_t side = 1, rest = s.index;
  while (side * side * side < s.count) side += 2;
  for (int k = 0; k < 3; k++, rest /= side) s.x[k] = ldexp((double)(rest % side), -ilogb((double)side));
}

static void disc(slot s) {
  const double radius = s.index ? uniform(s.random, 0.1, 1) : 0, height = uniform(s.random, -0.03, 0.03);
  set_polar(s.x, radius, height, uniform(s.random, 0, 2 * PI));
}

static void helix(slot s) {
  const double along = (double)s.index / (double)s.count;
  set_polar(s.x, 0.2, 0, 40 * along);
  s.x[2] = along;
}

static void binaries(slot s) {
  if (s.index % 8 == 1)
    beside(s, s.index - 1, log_uniform(s.random, 1e-10, 1e-4));
  else
    plummer(s);
}

static void nested(slot s) { at_radius(s, log_uniform(s.random, 1e-12, 1)); }

static void clumps(slot s) {
  enum { CENTRES = 12 };
  if (s.index < CENTRES)
    cube(s);
  else
    beside(s, s.index % CENTRES, uniform(s.random, 0, 1e-3));
}

static void far_clusters(slot s) {
  plummer(s);
  if (s.index % 2) move_points(1, &s.points[s.index], 1, 7e8);
}

/* One large pile, and many pairs. */
static void duplicates(slot s) {
  if (s.index % 10 == 9)
    beside(s, 0, 0);
  else if (s.index % 10 == 4)
    beside(s, s.index - 1, 0);
  else
    cube(s);
}

static void halo(slot s) {
  plummer(s);
  if (10 * s.index >= s.count) scale_values(3, s.x, 100);
}

static const struct {
  const char *name;
  void (*place)(slot s);
} geometries[GEOMETRIES] = {
    [CUBE] = {"cube", cube},
    [PLUMMER] = {"plummer", plummer},
    [SPHERE] = {"sphere", sphere},
    [EVEN_SHELL] = {"even shell", even_shell},
    [LINE] = {"line", line},
    [SHEET] = {"sheet", sheet},
    [LATTICE] = {"lattice", lattice},
    [DISC] = {"disc", disc},
    [HELIX] = {"helix", helix},
    [BINARIES] = {"binaries", binaries},
    [NESTED] = {"nested", nested},
    [CLUMPS] = {"clumps", clumps},
    [FAR_CLUSTERS] = {"far clusters", far_clusters},
    [DUPLICATES] = {"duplicates", duplicates},
    [HALO] = {"halo", halo},
};

const char *geometry_name(geometry shape) { return geometries[shape].name; }

const char *charge_law_name(charge_law law) {
  static const char *const names[CHARGE_LAWS] = {"equal",       "signed",    "alternating",
                                                 "first heavy", "few heavy", "first tenth"};
  return names[law];
}

const char *dipole_law_name(dipole_law law) {
  static const char *const names[DIPOLE_LAWS] = {"scattered", "aligned", "staggered", "outward"};
  return names[law];
}

void draw_points(generator *random, geometry shape, int64_t count, double (*points)[3]) {
  for (int64_t i = 0; i < count; i++) geometries[shape].place((slot){random, i, count, points, points[i]});
}

static double draw_charge(generator *random, charge_law law, int64_t index, int64_t count) {
  switch (law) {
  case SIGNED:
    return uniform(random, -1, 1);
  case ALTERNATING:
    return index % 2 ? -1 : 1;
  case FIRST_HEAVY:
    return index ? 1e-4 / (double)count : 1;
  case FEW_HEAVY:
    return pow(uniform(random, 0, 1), -3);
  case FIRST_TENTH:
    return 10 * index < count;
  default:
    return 1;
  }
}

void draw_charges(generator *random, charge_law law, int64_t count, double *charges) {
  for (int64_t i = 0; i < count; i++) charges[i] = draw_charge(random, law, i, count);
}

void draw_dipoles(generator *random, dipole_law law, int64_t count, double (*points)[3],
                  double (*dipoles)[3]) {
  if (law == SCATTERED) draw_points(random, SPHERE, count, dipoles);
  for (int64_t i = 0; law != SCATTERED && i < count; i++) {
    const double *x = points[i], radius = hypot(hypot(x[0], x[1]), x[2]),
                 up = law == STAGGERED && i % 2 ? -1 : 1;
    for (int k = 0; k < 3; k++)
      dipoles[i][k] = law == OUTWARD && radius > 0 ? x[k] / radius : k == 2 ? up : 0;
  }
}

void move_points(int64_t count, double (*points)[3], double scale, double distance) {
  for (int64_t i = 0; i < count; i++)
    for (int k = 0; k < 3; k++) points[i][k] = scale * points[i][k] + distance * (1 - 0.1 * k);
}

void scale_values(int64_t count, double *values, double factor) {
  for (int64_t i = 0; i < count; i++) values[i] *= factor;
}

void round_to_float(int64_t count, double *values) {
  for (int64_t i = 0; i < count; i++) values[i] = (float)values[i];
}
