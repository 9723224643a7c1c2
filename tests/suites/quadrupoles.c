/* Quadrupoles as sources, and third derivatives. */
#include <string.h>

#include "support/cells.h"
#include "support/memory.h"
#include "support/molecules.h"
#include "support/multipoles.h"

/* The reference measures each sum, and none may need it to be repeated. */
static void check_measured(options o, const multipoles *m, bool thirds, bool by_boxes) {
  const int mark = ownership_mark();
  farsum_plan *plan = new_plan(o);
  derivatives found;
  CHECK_OK(plan, farsum_set_verify(plan, 40));
  CHECK_OK(plan, set_points(plan, &m->p));
  if (CHECK_OK(plan, sum_multipoles(plan, m, thirds, &found))) {
    CHECK_AT_MOST(reported(plan, FARSUM_REPORT_POTENTIAL_ERROR), o.tolerance);
    CHECK_AT_MOST(reported(plan, FARSUM_REPORT_GRADIENT_ERROR), o.tolerance);
    if (m->p.hessian) CHECK_AT_MOST(reported(plan, FARSUM_REPORT_HESSIAN_ERROR), o.tolerance);
    CHECK(reported(plan, FARSUM_REPORT_RECOMPUTED) == 0);
    CHECK(!by_boxes || reported(plan, FARSUM_REPORT_IMAGES) == 0);
  }
  release_since(mark);
}

static void one_quadrupole_has_its_textbook_field(void) {
  multipoles m = {blank_problem(1), (double[][6]){{1, 1, 4, 0, 0, 0}}}; /* traceless, its zz is 2 */
  add_targets(&m.p, CUBE, 2, 1);
  m.p.charge = NULL, m.p.hessian = true;
  memset(m.p.source, 0, sizeof *m.p.source);
  memcpy(m.p.target, (double[2][3]){{0, 0, 2}, {0, 2, 0}}, 2 * sizeof *m.p.target);
  const derivatives found = summed_afresh((options){.tolerance = 1e-12}, &m, true);
  CHECK_AT_MOST(fabs(found.field.potential[0] - 6.0 / 8), 1e-15);
  CHECK_AT_MOST(fabs(found.field.potential[1] + 3.0 / 8), 1e-15);
  CHECK_AT_MOST(fabs(found.field.gradient[0][2] + 18.0 / 16), 1e-15);
  CHECK_AT_MOST(fabs(found.field.hessian[0][2] - 72.0 / 32), 1e-14);
  CHECK_AT_MOST(fabs(found.third[0][2] + 360.0 / 64), 1e-14);
}

static void quadrupoles_on_a_tree(void) {
  static const geometry shapes[] = {CUBE, PLUMMER, DUPLICATES};
  for (int i = 0; i < 3 * COUNT(shapes); i++) {
    describe("shape %d, variant %d", i / 3, i % 3);
    problem p = new_problem(shapes[i / 3], SIGNED, 400, i);
    if (i % 3 == 1) add_targets(&p, CUBE, 150, 2);
    p = with_features(i % 3 == 2 ? with_exclusions(p, 3) : p,
                      WITH_DIPOLES | WITH_HESSIAN | (i % 2 ? WITH_SUBSET : 0));
    const multipoles m = with_quadrupoles(p, 0.05);
    check_measured((options){.tolerance = i % 2 ? 1e-3 : 1e-6,
                             .leaf_size = 12,
                             .kernel_downgrade = i / 3 % kernel_variants()},
                   &m, true, false);
  }
}

/* There the multipoles of the third derivatives' sources are past a float's range. */
static void quadrupoles_in_a_deep_tree(void) {
  const problem p = with_features(new_problem(CUBE, SIGNED, 400, 1), WITH_DIPOLES | WITH_HESSIAN);
  const multipoles m = with_quadrupoles(p, 0.05);
  scale_values(3 * 200, *p.source, 1e-16);
  check_measured((options){.tolerance = 1e-3, .leaf_size = 12}, &m, true, false);
}

static void quadrupoles_alone_by_every_method(void) {
  multipoles m = with_quadrupoles(new_problem(PLUMMER, SIGNED, 600, 1), 1e-4);
  m.p.charge = NULL;
  for (farsum_method method = FARSUM_FMM; method <= FARSUM_DIRECT; method++) {
    describe("method %d", method);
    check_measured((options){.tolerance = method ? 1e-4 : 1e-9, .method = method, .leaf_size = 16}, &m, false,
                   false);
  }
}

static void quadrupoles_in_cells_and_slabs(void) {
  for (int i = 0; i < 4; i++) {
    describe("variant %d", i);
    problem p = with_features(i == 1 ? new_water(70, 1) : new_problem(CUBE, SIGNED, 200, i),
                              WITH_DIPOLES | WITH_HESSIAN);
    multipoles m = with_quadrupoles(in_cell(p, i % 2 ? TRICLINIC : CUBIC, i == 2 ? "xy" : "xyz"), 0.05);
    if (i == 3) m.p.charge = NULL, m.p.dipole = NULL;
    check_measured((options){.tolerance = i == 1 ? 1e-7 : 1e-4}, &m, i < 2, true);
    if (i == 1) check_measured((options){.tolerance = 1e-3, .kernel_downgrade = 1}, &m, true, true);
  }
}

static void weak_charges_beside_quadrupoles_need_no_tree(void) {
  const multipoles m = with_quadrupoles(in_cell(new_problem(CUBE, SIGNED, 1500, 4), CUBIC, "xyz"), 0.05);
  for (int64_t i = 0; i < m.p.sources; i++) m.p.charge[i] *= 1e-12;
  check_measured((options){.tolerance = 1e-4}, &m, false, true);
}

/* The field of the strong sources dies away along the cell, and the error of the boxes' table does not. */
static void strong_sources_far_along_a_cell(void) {
  enum { SOURCES = 4000, STRONG = 400, WATCHED = 300 };
  for (int degree = 0; degree <= 2; degree += 2) {
    describe("degree %d", degree);
    multipoles m = with_quadrupoles(new_problem(CUBE, SIGNED, SOURCES, 5), 0.05);
    m.p = in_cell(m.p, CUBIC, "xyz");
    memcpy(m.p.cell, (double[9]){1, 0, 0, 0, 1, 0, 0, 0, 16}, 9 * sizeof(double));
    m.p.active = scratch(WATCHED * sizeof *m.p.active), m.p.n_active = WATCHED;
    generator random = {3};
    for (int i = 0; i < SOURCES; i++) {
      const int pair = i / 2;
      for (int k = 0; k < 3; k++) m.p.source[i][k] = k < 2 ? uniform(&random, 0, 1) : 32.0 * pair / SOURCES;
      if (i < WATCHED) m.p.active[i] = SOURCES / 2 + i;
      if (i < STRONG && !degree) m.p.charge[i] = i % 2 ? 1e5 : -1e5;
      for (int k = 0; i < STRONG && k < 6; k++) m.quadrupole[i][k] *= 1e5;
    }
    if (!degree) m.quadrupole = NULL;
    check_measured((options){.tolerance = 1e-4}, &m, false, true);
  }
}

static void a_cell_that_takes_a_tree_gives_the_same(void) {
  for (int slab = 0; slab < 2; slab++) {
    describe("slab %d", slab);
    const problem p = with_features(new_problem(CUBE, SIGNED, 120, 1), WITH_SUBSET);
    const multipoles m = with_quadrupoles(in_cell(p, PANCAKE, slab ? "xy" : "xyz"), 0.1);
    const derivatives boxes = summed_afresh((options){.tolerance = 1e-8}, &m, false),
                      tree = summed_afresh((options){.tolerance = 1e-8, .leaf_size = 32}, &m, false);
    for (int64_t row = 0; row < rows_of(&p); row++)
      CHECK_AT_MOST(fabs(boxes.field.potential[row] - tree.field.potential[row]),
                    1e-6 * (1 + fabs(tree.field.potential[row])));
  }
}

static void a_lattice_of_one_quadrupole_has_no_gradient(void) {
  multipoles m = with_quadrupoles(in_cell(new_problem(CUBE, SIGNED, 1, 1), TRICLINIC, "xyz"), 0.1);
  m.p.charge = NULL;
  check_measured((options){.tolerance = 1e-5}, &m, false, false);
  CHECK_AT_MOST(fabs(summed_afresh((options){.tolerance = 1e-5}, &m, false).field.gradient[0][0]), 1e-9);
}

static void thirds_are_the_slopes_of_the_hessian(void) {
  const double step = 1e-5;
  for (int variant = 0; variant < 3; variant++) { /* in open space, in a cell, and of softened charges */
    problem p = new_problem(CUBE, SIGNED, 30, 1);
    add_targets(&p, CUBE, 7, 2);
    p = with_features(p, WITH_HESSIAN | (variant == 2 ? WITH_PLUMMER : WITH_DIPOLES));
    if (variant == 1) p = in_cell(p, TRICLINIC, "xyz");
    for (int i = 1; i < 7; i++)
      for (int k = 0; k < 3; k++)
        p.target[i][k] = p.target[0][k] + (k == (i - 1) / 2) * (i % 2 ? step : -step);
    const multipoles m = variant == 2 ? (multipoles){p, NULL} : with_quadrupoles(p, 0.1);
    const derivatives found = summed_afresh((options){.tolerance = 1e-11}, &m, true);
    double size = 0;
    for (int i = 0; i < FS_THIRDS; i++) size = hypot(size, found.third[0][i]);
    for (int i = 0; i < 27; i++) {
      describe("variant %d, entry %d", variant, i);
      const int axis = i / 9, entry = fs_hessian_entry(i / 3 % 3, i % 3);
      const double slope =
          (found.field.hessian[1 + 2 * axis][entry] - found.field.hessian[2 + 2 * axis][entry]) / (2 * step);
      CHECK_AT_MOST(fabs(found.third[0][fs_third_entry(axis, i / 3 % 3, i % 3)] - slope), 1e-6 * size);
    }
  }
}

static void tensors_in_any_memory_and_several_vectors(void) {
  enum { N = 50, QUADRUPOLES = 2 * N * 6, THIRDS = N * FS_THIRDS };
  multipoles m = with_quadrupoles(new_problem(CUBE, SIGNED, N, 1), 0.1);
  float given[QUADRUPOLES], start[2 * THIRDS];
  m.p.charge = NULL;
  for (int i = 0; i < 6 * N; i++)
    m.quadrupole[i / 6][i % 6] = given[i] = (float)m.quadrupole[i / 6][i % 6],
                            given[6 * N + i] = -2 * given[i];
  for (int i = 0; i < 2 * THIRDS; i++) start[i] = 1;
  const derivatives expected = summed_afresh((options){.tolerance = 1e-5}, &m, true);
  for (farsum_memory memory = FARSUM_HOST; memory <= backend_memory(); memory++) {
    farsum_plan *plan = new_plan((options){.tolerance = 1e-5});
    const farsum_input quadrupoles = {copy_to(memory, given, sizeof given), FARSUM_FLOAT, .memory = memory};
    const farsum_output third = {copy_to(memory, start, sizeof start), FARSUM_FLOAT, memory, .add = 1};
    CHECK_OK(plan, farsum_set_prefactor(plan, 4));
    CHECK_OK(plan, set_points(plan, &m.p));
    CHECK_OK(plan,
             farsum_run(plan, &(farsum_job){.vectors = 2, .quadrupoles = &quadrupoles, .third = &third}));
    const float *found = copy_from(memory, third.data, sizeof start);
    for (int i = 0; i < 2 * THIRDS; i++)
      CHECK(found[i] ==
            (float)(1 + (i < THIRDS ? 4 : -8) * expected.third[i % THIRDS / FS_THIRDS][i % FS_THIRDS]));
  }
}

static void a_plain_sum_afterwards_has_its_own_bits(void) {
  const multipoles m = with_quadrupoles(small_problem(), 0.01);
  farsum_plan *plan = new_plan(small_options());
  const result before = solved(plan, &m.p);
  derivatives found;
  double energy = 0;
  CHECK_OK(plan, sum_multipoles(plan, &m, false, &found));
  CHECK_STATUS(plan, farsum_energy(plan, &energy), FARSUM_ERROR_SEQUENCE);
  const result after = evaluated(plan, &m.p);
  CHECK(same_bits(&before, &after) && !same_bits(&before, &found.field));
  CHECK_OK(plan, farsum_energy(plan, &energy));
}

static void what_quadrupoles_do_not_go_with(void) {
  static const char *const cause[] = {"index 3", "softening", "wire"};
  for (int i = 0; i < COUNT(cause); i++) {
    problem p = with_features(new_problem(CUBE, SIGNED, 20, 1), i == 1 ? WITH_SPLINE : 0);
    const multipoles m = with_quadrupoles(i == 2 ? in_cell(p, CUBIC, "x") : p, 0.1);
    if (i == 0) m.quadrupole[3][4] = NAN;
    farsum_plan *plan = new_plan((options){.tolerance = 1e-3});
    derivatives found;
    CHECK_OK(plan, set_points(plan, &m.p));
    CHECK_STATUS(plan, sum_multipoles(plan, &m, false, &found),
                 i ? FARSUM_ERROR_OPTION : FARSUM_ERROR_NOT_FINITE);
    CHECK(strstr(farsum_message(plan), cause[i]) && is_blank(&found.field));
  }
}

const test quadrupoles_tests[] = {
    TEST(one_quadrupole_has_its_textbook_field, QUICK),
    TEST(quadrupoles_on_a_tree, 0),
    TEST(quadrupoles_in_a_deep_tree, 0),
    TEST(quadrupoles_alone_by_every_method, 0),
    TEST(quadrupoles_in_cells_and_slabs, 0),
    TEST(weak_charges_beside_quadrupoles_need_no_tree, 0),
    TEST(strong_sources_far_along_a_cell, 0),
    TEST(a_cell_that_takes_a_tree_gives_the_same, 0),
    TEST(a_lattice_of_one_quadrupole_has_no_gradient, 0),
    TEST(thirds_are_the_slopes_of_the_hessian, QUICK),
    TEST(tensors_in_any_memory_and_several_vectors, QUICK),
    TEST(a_plain_sum_afterwards_has_its_own_bits, QUICK),
    TEST(what_quadrupoles_do_not_go_with, QUICK),
    {0},
};
