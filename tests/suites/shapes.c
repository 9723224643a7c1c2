/* The error contract on shapes that defeat a table from tolerance to order. */
#include "support/judge.h"

static const struct {
  geometry shape;
  charge_law law;
  double length, shift, charge;
} hard[] = {
    {CUBE, EQUAL, 1, 0, 1},          {CUBE, SIGNED, 1, 0, 1},          {CUBE, FEW_HEAVY, 1, 0, 1},
    {CUBE, SIGNED, 1, 1e8, 1},       {CUBE, SIGNED, 1e-8, 0, 1.6e-19}, /* ions in SI units */
    {PLUMMER, EQUAL, 3e22, 0, 1e40},                                   /* a galaxy in cgs units */
    {SPHERE, SIGNED, 1, 0, 1},       {LINE, EQUAL, 1, 0, 1},           {SHEET, SIGNED, 1, 0, 1},
    {LATTICE, EQUAL, 1, 0, 1},       {LATTICE, ALTERNATING, 1, 0, 1},  {DISC, FIRST_HEAVY, 1, 0, 1},
    {HELIX, ALTERNATING, 1, 0, 1},   {BINARIES, EQUAL, 1, 0, 1},       {NESTED, EQUAL, 1, 0, 1},
    {CLUMPS, EQUAL, 1, 0, 1},        {FAR_CLUSTERS, EQUAL, 1, 0, 1},   {DUPLICATES, SIGNED, 1, 0, 1},
    {HALO, FIRST_TENTH, 1, 0, 1},
};

static void check_hard_shapes(options o, int64_t count) {
  for (int i = 0; i < COUNT(hard); i++) {
    const int mark = ownership_mark();
    describe("%s, %s charges, length %g, shift %g", geometry_name(hard[i].shape),
             charge_law_name(hard[i].law), hard[i].length, hard[i].shift);
    const problem p = new_problem(hard[i].shape, hard[i].law, count, i);
    move_points(count, p.source, hard[i].length, hard[i].shift);
    scale_values(count, p.charge, hard[i].charge);
    const truth t = find_truth(&p);
    check_solution(o, &p, &t);
    release_since(mark);
  }
}

/* The counts are cubes, which fill the lattices. */

static void three_digits_with_the_default_leaves(void) {
  check_hard_shapes((options){.tolerance = 1e-3}, 15625);
}

static void six_digits(void) { check_hard_shapes((options){.tolerance = 1e-6, .leaf_size = 40}, 4913); }

static void nine_digits(void) { check_hard_shapes((options){.tolerance = 1e-9, .leaf_size = 32}, 729); }

static void twelve_digits(void) { check_hard_shapes((options){.tolerance = 1e-12, .leaf_size = 48}, 729); }

static void five_digits_in_a_treecode(void) {
  check_hard_shapes((options){.tolerance = 1e-5, .method = FARSUM_TREECODE, .leaf_size = 24}, 2197);
}

static void twelve_digits_summed_directly(void) {
  check_hard_shapes((options){.tolerance = 1e-12, .method = FARSUM_DIRECT}, 729);
}

/* In float, a crystal's lanes each add up one sign, and charges of a few kinds all round the same way. */
static void ordered_charges_at_the_edge_of_float(void) {
  const double kinds[] = {0.1, 0.2, -0.3};
  for (int three_kinds = 0; three_kinds < 2; three_kinds++) {
    const problem p = new_problem(LATTICE, ALTERNATING, 15625, 0);
    for (int64_t i = 0; three_kinds && i < p.sources; i++) p.charge[i] = kinds[i % 3];
    const truth t = find_truth(&p);
    for (int multiple = 1; multiple <= 4; multiple *= 2) {
      describe("%d kinds, tolerance %de-6", 2 + three_kinds, multiple);
      check_solution((options){.tolerance = multiple * 1e-6, .leaf_size = 160}, &p, &t);
    }
  }
}

/* Rows of sites meet the cells' corners, and a few targets make up most of the error. */
static void layered_crystals_and_rods(void) {
  const struct {
    int side[3], alternating_axes;
    double tolerance;
  } crystals[] = {
      {{27, 27, 27}, 2, 3e-7}, {{27, 27, 27}, 1, 3e-7}, {{22, 22, 22}, 1, 6e-7}, {{100, 10, 10}, 3, 1e-6}};
  for (int c = 0; c < COUNT(crystals); c++) {
    const int *side = crystals[c].side;
    const problem p = new_problem(CUBE, EQUAL, (int64_t)side[0] * side[1] * side[2], 0);
    for (int i = 0; i < p.sources; i++) {
      const int site[3] = {i / side[2] / side[1], i / side[2] % side[1], i % side[2]};
      p.charge[i] = 1;
      for (int k = 0; k < 3; k++) {
        p.source[i][k] = site[k];
        if (k < crystals[c].alternating_axes && site[k] % 2) p.charge[i] = -p.charge[i];
      }
    }
    describe("crystal %d", c);
    const truth t = find_truth(&p);
    check_solution((options){.tolerance = crystals[c].tolerance}, &p, &t);
  }
}

/* Every gradient is that of a close partner, so the potential alone sets the grades. */
static void masses_that_are_all_in_pairs(void) {
  const problem p = new_problem(CUBE, EQUAL, 15625, 0);
  for (int64_t i = 1; i < p.sources; i += 2)
    for (int k = 0; k < 3; k++) p.source[i][k] = p.source[i - 1][k] + 3e-5;
  for (int k = 0; k < 3; k++) p.source[p.sources - 1][k] = p.source[0][k] - 3e-5;
  const truth t = find_truth(&p);
  for (int digits = 4; digits <= 7; digits++) {
    describe("%d digits", digits);
    check_solution((options){.tolerance = pow(10, -digits), .leaf_size = 32}, &p, &t);
  }
}

const test shapes_tests[] = {
    TEST(three_digits_with_the_default_leaves, 0),
    TEST(six_digits, 0),
    TEST(ordered_charges_at_the_edge_of_float, 0),
    TEST(masses_that_are_all_in_pairs, 0),
    TEST(layered_crystals_and_rods, 0),
    TEST(nine_digits, 0),
    TEST(twelve_digits, 0),
    TEST(five_digits_in_a_treecode, 0),
    TEST(twelve_digits_summed_directly, 0),
    {0},
};
