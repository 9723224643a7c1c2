/* Pairs that are left out or scaled, in open space and in cells. */
#include "support/cells.h"
#include "support/judge.h"
#include "support/molecules.h"

#include <string.h>

static const char *const boundaries[] = {"", "xyz", "xy", "z"};

/* In single precision and in double, with leaves that part many pairs. */
static void check_coarse_and_fine(const problem *p) {
  const int mark = ownership_mark();
  const truth t = find_truth(p);
  check_solution((options){.tolerance = 1e-3, .leaf_size = 8}, p, &t);
  check_solution((options){.tolerance = 1e-7, .leaf_size = 32}, p, &t);
  release_since(mark);
}

static void a_few_molecules(void) {
  for (int b = 0; b < 2; b++) {
    describe("periodic in \"%s\"", boundaries[b]);
    const problem p =
        in_cell(with_exclusions(new_problem(DUPLICATES, SIGNED, 150, 1), 1), CUBIC, boundaries[b]);
    check_coarse_and_fine(&p);
  }
}

static void water_within_every_boundary(void) {
  for (int b = 0; b < COUNT(boundaries); b++) {
    describe("periodic in \"%s\"", boundaries[b]);
    const problem p = in_cell(new_water(100, 1), TRICLINIC, boundaries[b]);
    if (p.cell) unwrap(&p, 3, 2);
    check_coarse_and_fine(&p);
  }
}

static void a_large_box_of_water(void) {
  for (int b = 0; b < 2; b++) {
    describe("periodic in \"%s\"", boundaries[b]);
    const problem p = in_cell(new_water(10000, 1), CUBIC, boundaries[b]);
    const truth t = find_truth(&p);
    check_solution((options){.tolerance = 1e-4}, &p, &t);
  }
}

/* Subtracting such a pair afterwards would leave no digit. The first is cut by the cell's boundary. */
static void drude_pairs_however_close(void) {
  for (int i = 0; i < 4; i++) {
    describe("periodic in \"%s\", case %d", boundaries[i % 2], i);
    problem p = new_drude_pairs(120, 1e-12, i < 2 ? 1e-2 : 1e-11, 1);
    memcpy(p.source, (double[2][3]){{4e-13, 0.3, 0.4}, {1 - 6e-13, 0.3, 0.4}}, sizeof(double[2][3]));
    p = in_cell(with_features(p, i < 2 ? 0 : WITH_DIPOLES | WITH_HESSIAN), TRICLINIC, boundaries[i % 2]);
    check_coarse_and_fine(&p);
  }
}

static void exclusions_at_the_finest_tolerance(void) {
  for (int b = 0; b < 2; b++) {
    describe("periodic in \"%s\"", boundaries[b]);
    const problem p = in_cell(new_drude_pairs(200, 1e-12, 0.4, 1), CUBIC, boundaries[b]);
    const truth t = find_truth(&p);
    check_solution((options){.tolerance = 1e-12, .leaf_size = b ? 0 : 40}, &p, &t);
  }
}

/* Pairs at every distance from none to the whole system's, with scales from -1 to 2. */
static void scaled_pairs_with_every_feature(void) {
  static const int features[] = {0,
                                 DIPOLES_ALONE,
                                 WITH_DIPOLES | WITH_HESSIAN,
                                 WITH_SUBSET,
                                 WITH_SPLINE,
                                 OWN_LENGTHS | WITH_HESSIAN,
                                 WITH_PLUMMER | WITH_DIPOLES};
  for (int i = 0; i < 2 * COUNT(features) - 1; i++) {
    describe("features %d, periodic in \"%s\"", features[i / 2], boundaries[i % 2]);
    const problem plain = with_exclusions(new_problem(i % 3 ? DUPLICATES : BINARIES, SIGNED, 200, i), i);
    const problem p = in_cell(with_features(plain, features[i / 2]), LEFT_HANDED, boundaries[i % 2]);
    const truth t = find_truth(&p);
    check_solution((options){.tolerance = i / 2 % 2 ? 1e-3 : 1e-6, .leaf_size = 16}, &p, &t);
  }
}

static void exclusions_in_every_method_and_vector(void) {
  for (int b = 0; b < 2; b++) {
    describe("periodic in \"%s\"", boundaries[b]);
    const problem p = in_cell(with_exclusions(new_problem(CUBE, SIGNED, 250, 1), 1), CUBIC, boundaries[b]);
    check_each_method(&p, 1e-4);
    const problem several = with_vectors(p, b ? 3 : 9);
    const result r = solved_afresh(small_options(), &several);
    check_each_vector(&several, &r, small_options().tolerance);
  }
}

/* The first particle outweighs the rest, which must not feel even its truncation error. */
static void one_particle_excluded_from_all(void) {
  for (int i = 0; i < 4; i++) {
    const charge_law law = i < 2 ? SIGNED : FIRST_HEAVY;
    describe("%s charges, periodic in \"%s\"", charge_law_name(law), boundaries[i % 2]);
    problem p = new_problem(CUBE, law, 400, 1);
    allow_pairs(&p, p.sources);
    for (int64_t j = 1; j < p.sources; j++) add_pair(&p, 0, j, 0);
    p = in_cell(p, TRICLINIC, boundaries[i % 2]);
    const truth t = find_truth(&p);
    check_solution((options){.tolerance = 1e-5, .leaf_size = 16}, &p, &t);
  }
}

static void exclusions_stay_while_the_points_move(void) {
  for (int b = 0; b < 2; b++) {
    farsum_plan *plan = new_plan(small_options());
    for (int step = 0; step < 3; step++) {
      describe("periodic in \"%s\", step %d", boundaries[b], step);
      const problem p = in_cell(new_water(60, step), CUBIC, boundaries[b]);
      problem given = p;
      if (step) given.pair = NULL;
      const result r = solved(plan, &given);
      const truth t = find_truth(&p);
      check_contract(&t, &r, small_options().tolerance);
    }
  }
}

static void new_exclusions_replace_the_old(void) {
  const problem plain = small_problem(), first = with_exclusions(plain, 1),
                second = with_exclusions(plain, 2);
  farsum_plan *plan = new_plan(small_options());
  solved(plan, &first);
  const result replaced = solved(plan, &second), fresh = solved_afresh(small_options(), &second);
  CHECK(same_bits(&replaced, &fresh));
  CHECK_OK(plan, farsum_set_exclusions(plan, 0, NULL, NULL, NULL));
  const result cleared = solved(plan, &plain), never = solved_afresh(small_options(), &plain);
  CHECK(same_bits(&cleared, &never));
}

/* As 32-bit indices in arrays of their own, backwards, and then once more with the ends swapped. */
static void a_pair_counts_once_however_it_is_given(void) {
  const problem plain = small_problem(), p = with_exclusions(plain, 1);
  round_to_float(p.pairs, p.pair_scale);
  int32_t *first = scratch(2 * p.pairs * sizeof *first), *second = scratch(2 * p.pairs * sizeof *second);
  float *scales = scratch(2 * p.pairs * sizeof *scales);
  for (int64_t i = 0; i < 2 * p.pairs; i++) {
    const int64_t k = p.pairs - 1 - i % p.pairs;
    first[i] = (int32_t)p.pair[k][i / p.pairs];
    second[i] = (int32_t)p.pair[k][1 - i / p.pairs];
    scales[i] = (float)p.pair_scale[k];
  }
  farsum_plan *plan = new_plan(small_options());
  CHECK_OK(plan,
           farsum_set_exclusions(plan, 2 * p.pairs, &(farsum_input){.data = first, .type = FARSUM_INT32},
                                 &(farsum_input){.data = second, .type = FARSUM_INT32},
                                 &(farsum_input){.data = scales, .type = FARSUM_FLOAT}));
  const result r = solved(plan, &plain), expected = solved_afresh(small_options(), &p);
  CHECK(same_bits(&r, &expected));
}

const test exclusions_tests[] = {
    TEST(a_few_molecules, QUICK),
    TEST(water_within_every_boundary, 0),
    TEST(a_large_box_of_water, 0),
    TEST(drude_pairs_however_close, 0),
    TEST(exclusions_at_the_finest_tolerance, 0),
    TEST(scaled_pairs_with_every_feature, 0),
    TEST(exclusions_in_every_method_and_vector, 0),
    TEST(one_particle_excluded_from_all, 0),
    TEST(exclusions_stay_while_the_points_move, 0),
    TEST(new_exclusions_replace_the_old, 0),
    TEST(a_pair_counts_once_however_it_is_given, 0),
    {0},
};
