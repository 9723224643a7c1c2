/* Dipoles and Hessians of ordered matter, where errors add in phase and values cancel. With a large --size
 * the library chooses its own tree, and this is a study of the error control. */
#include "support/judge.h"

#include <string.h>

enum { OWN_TREE_FROM = 10000 };

/* The direct sum is the error control's last resort, and on a larger input it would be refused. */
static void check_stays_fast(double tolerance, const problem *p, const truth *t) {
  const int mark = ownership_mark();
  const options o = {.tolerance = tolerance, .leaf_size = settings.size < OWN_TREE_FROM ? 48 : 0};
  farsum_plan *plan = checked_plan(o, p, t);
  CHECK(reported(plan, FARSUM_REPORT_METHOD) == FARSUM_FMM || reported(plan, FARSUM_REPORT_PASSES) == 1);
  release_since(mark);
}

static void check_structure(const char *name, problem p) {
  p.hessian = true;
  const truth t = find_truth(&p);
  for (int hessian = !p.dipole; hessian <= 1; hessian++) {
    describe("%s, %lld sources, Hessian %d", name, (long long)p.sources, hessian);
    p.hessian = hessian;
    check_stays_fast(settings.tolerance > 0 ? settings.tolerance : 1e-3, &p, &t);
    if (settings.tolerance == 0 && settings.size >= OWN_TREE_FROM) check_stays_fast(1e-6, &p, &t);
  }
}

static problem with_dipoles_alone(problem p, dipole_law law) {
  generator random = {1};
  p.charge = NULL;
  p.dipole = scratch(p.sources * sizeof *p.dipole);
  draw_dipoles(&random, law, p.sources, p.source, p.dipole);
  return p;
}

static problem seen_from(problem p, double radius) {
  add_targets(&p, SPHERE, settings.size / 2, 2);
  move_points(p.targets, p.target, radius, 0);
  return p;
}

static problem full_lattice(charge_law law) {
  const int64_t side = (int64_t)cbrt((double)settings.size) | 1;
  return new_problem(LATTICE, law, side * side * side, 1);
}

static void lattices_of_dipoles(void) {
  check_structure("aligned lattice", with_dipoles_alone(full_lattice(EQUAL), ALIGNED));
  check_structure("staggered lattice", with_dipoles_alone(full_lattice(EQUAL), STAGGERED));
}

static void lattices_of_charges(void) {
  check_structure("lattice of equal masses", full_lattice(EQUAL));
  check_structure("rock salt", full_lattice(ALTERNATING));
}

static void double_layer_on_a_sphere(void) {
  const problem p = with_dipoles_alone(new_problem(EVEN_SHELL, EQUAL, settings.size, 1), OUTWARD);
  check_structure("sphere", p);
  check_structure("sphere, from inside", seen_from(p, 0.9));
}

/* Panels' centres on the six faces, with their normals. */
static void double_layer_on_a_cube(void) {
  const int64_t side = (int64_t)ceil(sqrt((double)settings.size / 6));
  const problem p = with_dipoles_alone(blank_problem(6 * side * side), ALIGNED);
  for (int64_t i = 0; i < p.sources; i++) {
    const int axis = (int)(i % 3);
    const int64_t row = i / 6 / side, column = i / 6 % side;
    p.source[i][axis] = i % 2 ? 1 : -1;
    p.source[i][(axis + 1) % 3] = (double)(2 * row + 1) / (double)side - 1;
    p.source[i][(axis + 2) % 3] = (double)(2 * column + 1) / (double)side - 1;
    for (int k = 0; k < 3; k++) p.dipole[i][k] = k == axis ? p.source[i][k] : 0;
  }
  check_structure("cube", p);
}

/* Neutral molecules of three sites on a jittered grid, with small induced dipoles. */
static problem water(void) {
  generator random = {1};
  const problem p = with_features(new_problem(CUBE, EQUAL, settings.size / 3 * 3, 1), WITH_DIPOLES);
  const int64_t side = (int64_t)ceil(cbrt((double)p.sources / 3));
  draw_points(&random, SPHERE, p.sources, p.source);
  for (int64_t i = 0; i < p.sources; i++) {
    const int64_t site = i % 3, cell[3] = {i / 3 % side, i / 3 / side % side, i / 3 / side / side};
    p.charge[i] = site ? 0.417 : -0.834;
    for (int k = 0; k < 3; k++)
      p.source[i][k] =
          site ? p.source[i - site][k] + 0.96 * p.source[i][k] : 3.1 * (double)cell[k] + 0.4 * p.source[i][k];
  }
  return p;
}

static void polarisable_water(void) {
  check_structure("water", water());
  check_structure("water, from afar", seen_from(water(), 2000));
}

static void a_heavy_particle_in_a_corner(void) {
  problem p = new_problem(CUBE, FIRST_HEAVY, settings.size, 1);
  memset(p.source[0], 0, sizeof *p.source);
  check_structure("mass in a corner", p);
  check_structure("dipole in a corner", with_features(p, DIPOLES_ALONE));
  check_structure("star with a disc", new_problem(DISC, FIRST_HEAVY, settings.size, 1));
}

static void tides_of_a_galaxy(void) {
  problem p = new_problem(PLUMMER, EQUAL, settings.size, 1);
  check_structure("galaxy", p);
  check_structure("galaxy, from afar", seen_from(p, 300));
  p.length = 0.1;
  check_structure("smooth galaxy", p);
}

static void disordered_dipoles(void) {
  const problem p = with_dipoles_alone(new_problem(CUBE, EQUAL, settings.size, 1), SCATTERED);
  check_structure("scattered", p);
  check_structure("scattered, from afar", seen_from(p, 30));
  check_structure("aligned liquid", with_dipoles_alone(p, ALIGNED));
}

const test structures_tests[] = {
    TEST(lattices_of_dipoles, 0),    TEST(lattices_of_charges, 0), TEST(double_layer_on_a_sphere, 0),
    TEST(double_layer_on_a_cube, 0), TEST(polarisable_water, 0),   TEST(a_heavy_particle_in_a_corner, 0),
    TEST(tides_of_a_galaxy, 0),      TEST(disordered_dipoles, 0),  {0},
};
