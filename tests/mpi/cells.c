/* Periodic cells, slabs and wires by a tree with images, which a leaf size or the host's builder asks for. */
#include "support/cells.h"
#include "share.h"
#include "support/dominated.h"

#include <string.h>

static const struct {
  cell_shape shape;
  const char *directions;
} spaces[] = {{CUBIC, "xyz"}, {TRICLINIC, "xyz"}, {TRICLINIC, "xy"}, {CUBIC, "z"}};

static problem in_space(problem p, int space) {
  describe("%lld sources in a %s cell, periodic in \"%s\"", (long long)p.sources,
           cell_name(spaces[space].shape), spaces[space].directions);
  return in_cell(p, spaces[space].shape, spaces[space].directions);
}

static void a_few_charges_in_each_space(void) {
  for (int space = 0; space < COUNT(spaces); space++) {
    const problem p = in_space(new_problem(CUBE, SIGNED, 200, 1), space);
    unwrap(&p, 2, 2);
    check_team_solution((options){.tolerance = 1e-3, .leaf_size = 16}, &p, space);
  }
}

static void many_charges_in_each_space(void) {
  for (int space = 0; space < COUNT(spaces); space++) {
    const problem p = in_space(new_problem(CUBE, SIGNED, 3000, 1), space);
    check_team_solution((options){.tolerance = 1e-6, .host_tree = true}, &p, space + 2);
  }
}

/* The forces are what is left when the background cancels the far field. */
static void a_cosmological_box(void) {
  const problem p = in_space(new_problem(CUBE, EQUAL, 10000, 1), 0);
  check_team_solution((options){.tolerance = 1e-6, .host_tree = true}, &p, SORTED);
  const problem clustered = in_space(new_problem(CLUMPS, EQUAL, 1000, 1), 0);
  check_team_solution((options){.tolerance = 1e-4, .leaf_size = 8}, &clustered, ON_FIRST);
  const problem skewed = in_space(new_problem(CUBE, EQUAL, 1000, 1), 1);
  check_team_solution((options){.tolerance = 1e-4, .leaf_size = 32}, &skewed, SHUFFLED);
}

static void each_method_in_a_cell(void) {
  for (int i = 0; i < 4; i++) {
    const problem p = in_space(new_problem(DUPLICATES, SIGNED, 200, 1), i);
    check_team_solution(
        (options){.tolerance = 1e-4, .method = i % 3 ? FARSUM_DIRECT : FARSUM_TREECODE, .leaf_size = 24}, &p,
        i);
  }
}

static void each_feature_in_a_cell(void) {
  static const int features[] = {WITH_DIPOLES | WITH_HESSIAN, WITH_SPLINE | OWN_LENGTHS, WITH_SUBSET};
  for (int i = 0; i < 2 * COUNT(features) + 4; i++) {
    problem p = new_problem(CUBE, SIGNED, 300, i);
    if (i / 2 < COUNT(features)) p = with_features(p, features[i / 2]);
    if (i / 2 == COUNT(features)) add_targets(&p, PLUMMER, 200, 2);
    if (i / 2 > COUNT(features)) p = with_vectors(p, 2);
    p = in_space(p, i % 2 ? 1 + i / 2 % 3 : 0);
    check_team_solution((options){.tolerance = 1e-4, .leaf_size = 24}, &p, i);
  }
}

/* The reference's parts are charged too, and must add up to the whole's zero. */
static void a_charged_slab_or_wire(void) {
  for (int i = 0; i < 4; i++) {
    describe("case %d", i);
    const problem p =
        charged_in_cell(new_problem(CUBE, EQUAL, i < 2 ? 1 : 300, 1), TRICLINIC, i % 2 ? "z" : "xy");
    const share s = share_of(&p, SORTED);
    const truth t = find_truth(&p);
    farsum_plan *plan = new_team_plan((options){.tolerance = 1e-6, .leaf_size = 32});
    CHECK_OK(plan, farsum_set_verify(plan, 20));
    const result r = solved_by_team(plan, &s);
    check_contract(&t, &r, 1e-6);
    CHECK(reported(plan, FARSUM_REPORT_RECOMPUTED) == 0);
  }
}

/* Wrapping rounds each end of a pair in its own way, at its own home. */
static void close_pairs_given_cells_apart(void) {
  for (int separate = 0; separate < 2; separate++) {
    problem p = new_binaries(CUBE, SIGNED, 300, 0.5, 1e-14, 1e-9).p;
    if (separate) p.target = memcpy(blank_problem(p.sources).source, p.source, p.sources * sizeof *p.source);
    p = in_space(p, 1 + separate);
    unwrap(&p, 2, 2);
    const share s = share_of(&p, SHUFFLED);
    farsum_plan *plan = new_team_plan((options){.tolerance = 1e-5, .leaf_size = 16});
    CHECK_OK(plan, farsum_set_verify(plan, 50));
    const result r = solved_by_team(plan, &s);
    check_whole(&p, &r, 1e-5);
    CHECK(reported(plan, FARSUM_REPORT_RECOMPUTED) == 0);
  }
}

static void long_and_flat_cells(void) {
  for (cell_shape shape = NEEDLE; shape <= PANCAKE; shape++) {
    describe("%s", cell_name(shape));
    const problem p = in_cell(new_problem(CUBE, SIGNED, 200, 1), shape, "xyz");
    check_team_solution((options){.tolerance = 1e-3, .leaf_size = 32}, &p, shape);
  }
}

/* Sorted, a rank holds planes of ions; one primitive cell leaves most ranks empty. */
static void crystals_have_their_madelung_constants(void) {
  for (int i = 0; i < 2 * CRYSTALS; i++) {
    const crystal kind = i / 2;
    describe("%s, large %d", crystal_name(kind), i % 2);
    const problem p = new_crystal(kind, i % 2 ? 8 : 1);
    const share s = share_of(&p, SORTED);
    for (int tree = 0; tree < 2; tree++) {
      const result r = solved_by_team(new_team_plan((options){.tolerance = 1e-6, .host_tree = tree}), &s);
      CHECK_AT_MOST(madelung_error(kind, &p, &r), 1e-6);
    }
  }
}

const test cells_tests[] = {
    TEST(a_few_charges_in_each_space, QUICK),
    TEST(many_charges_in_each_space, 0),
    TEST(a_cosmological_box, 0),
    TEST(each_method_in_a_cell, 0),
    TEST(each_feature_in_a_cell, 0),
    TEST(a_charged_slab_or_wire, 0),
    TEST(close_pairs_given_cells_apart, 0),
    TEST(long_and_flat_cells, 0),
    TEST(crystals_have_their_madelung_constants, 0),
    {0},
};
