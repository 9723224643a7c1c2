/* Quadrupoles as sources, and third derivatives. */
#include "share.h"
#include "support/cells.h"
#include "support/molecules.h"
#include "support/multipoles.h"

#include <string.h>

static multipoles own_multipoles(const share *s, const multipoles *m) {
  return (multipoles){s->own, own_part(s, m->quadrupole, sizeof *m->quadrupole)};
}

/* The rms over the rows, each relative to its own size or to a typical one. A norm of all would see only the
 * closest pairs. */
static double error_by_rows(const double *found, const double *wanted, int64_t rows, int components) {
  double *size = scratch(rows * sizeof *size), logarithms = 0, sum = 0;
  for (int64_t i = 0; i < rows * components; i++) size[i / components] += fs_square(wanted[i]);
  for (int64_t row = 0; row < rows; row++) logarithms += log(size[row]);
  for (int64_t i = 0; i < rows * components; i++)
    sum += fs_square(found[i] - wanted[i]) / fmax(size[i / components], exp(logarithms / (double)rows));
  return sqrt(sum / (double)rows);
}

static void check_like_lone(const share *s, const multipoles *m, const derivatives *own, bool thirds,
                            double tolerance) {
  const result field = gathered(s, &own->field);
  const double *third = gathered_rows(s, own->third, sizeof *own->third);
  const int64_t rows = rows_of(&m->p);
  if (!is_judge()) return;
  const derivatives lone = summed_afresh(
      (options){.tolerance = tolerance / 30, .method = m->p.cell ? FARSUM_FMM : FARSUM_DIRECT}, m, thirds);
  double worst = thirds ? error_by_rows(third, *lone.third, rows, FS_THIRDS) : 0;
  CHECK_AT_MOST(worst, tolerance);
  for (int output = 0; output < outputs_of(&field); output++) {
    const double error =
        error_by_rows(row_of(&field, output, 0), row_of(&lone.field, output, 0), rows, components_of(output));
    CHECK_AT_MOST(error, tolerance);
    worst = fmax(worst, error);
  }
  note("error/tol %7.2g", worst / tolerance);
}

/* The reference measures each sum at so many samples, and none may need it to be repeated. */
static farsum_plan *check_over_ranks(options o, const multipoles *m, int turn, bool thirds, int samples) {
  const share s = share_of(&m->p, turn);
  const multipoles own = own_multipoles(&s, m);
  farsum_plan *plan = new_team_plan(o);
  derivatives found;
  qualify("%s", deal_name(turn));
  CHECK_OK(plan, farsum_set_verify(plan, samples));
  CHECK_OK(plan, set_share(plan, &s));
  if (!CHECK_OK(plan, sum_multipoles(plan, &own, thirds, &found))) return plan;
  check_like_lone(&s, m, &found, thirds, o.tolerance);
  if (!samples) return plan;
  CHECK_AT_MOST(reported(plan, FARSUM_REPORT_POTENTIAL_ERROR), o.tolerance);
  CHECK_AT_MOST(reported(plan, FARSUM_REPORT_GRADIENT_ERROR), o.tolerance);
  CHECK_AT_MOST(reported(plan, FARSUM_REPORT_HESSIAN_ERROR), o.tolerance);
  CHECK(reported(plan, FARSUM_REPORT_RECOMPUTED) == 0);
  return plan;
}

/* Some excluded partners are so far apart that each is in a stub to the other. */
static void quadrupoles_on_a_tree_over_ranks(void) {
  static const geometry shapes[] = {CUBE, PLUMMER, DUPLICATES};
  for (int i = 0; i < DEALS; i++) {
    describe("case %d", i);
    problem p = new_problem(shapes[i / 2], SIGNED, 600, i);
    if (i == 3) add_targets(&p, CUBE, 150, 2);
    p = with_features(i % 2 ? p : with_exclusions(p, 3),
                      WITH_DIPOLES | WITH_HESSIAN | (i > 2 ? WITH_SUBSET : 0));
    const multipoles m = with_quadrupoles(p, 0.05);
    (void)check_over_ranks((options){.tolerance = i == 1 ? 1e-6 : 1e-3, .leaf_size = 12}, &m, i, i < 5,
                           i == 3 || i == 4 ? 600 : 0);
  }
}

/* The targets of a direct sum visit the stubs' owners. */
static void quadrupoles_alone_over_ranks_by_every_method(void) {
  multipoles m = with_quadrupoles(
      with_features(with_exclusions(new_problem(CUBE, SIGNED, 1500, 1), 2), WITH_HESSIAN), 0.01);
  m.p.charge = NULL;
  for (farsum_method method = FARSUM_FMM; method <= FARSUM_DIRECT; method++) {
    describe("method %d", method);
    const options o = {
        .tolerance = method == FARSUM_DIRECT ? 1e-10 : 1e-3, .method = method, .leaf_size = 16};
    farsum_plan *plan = check_over_ranks(o, &m, (int)method, false, method == FARSUM_DIRECT ? 30 : 0);
    CHECK(ranks == 1 || sum_over_ranks(reported(plan, FARSUM_REPORT_HALO_CELLS)) > 0);
  }
}

static void quadrupoles_over_bricks(void) {
  for (int i = 0; i < 4; i++) {
    describe("case %d", i);
    problem p = i == 0 ? new_water(200, 1) : new_problem(CUBE, SIGNED, 400, i);
    if (i == 3) add_targets(&p, CUBE, 100, 2);
    p = with_features(i == 2 ? with_exclusions(p, 1) : p, WITH_DIPOLES | WITH_HESSIAN);
    const multipoles m = with_quadrupoles(in_cell(p, i % 2 ? TRICLINIC : CUBIC, i == 2 ? "xy" : "xyz"), 0.05);
    farsum_plan *plan =
        check_over_ranks((options){.tolerance = i == 1 ? 1e-6 : 1e-3}, &m, i, i % 2 == 0, i == 0 ? 20 : 0);
    CHECK(reported(plan, FARSUM_REPORT_IMAGES) == 0);
  }
}

static void quadrupoles_over_ranks_in_a_cell_that_takes_a_tree(void) {
  for (int slab = 0; slab < 2; slab++) {
    describe("slab %d", slab);
    const problem p = with_exclusions(new_problem(CUBE, SIGNED, 40, 1), 1);
    const multipoles m = with_quadrupoles(in_cell(p, CUBIC, slab ? "xy" : "xyz"), 0.1);
    farsum_plan *plan = check_over_ranks((options){.tolerance = 1e-3, .leaf_size = 32}, &m,
                                         slab ? WITH_GAPS : SHUFFLED, false, 0);
    CHECK(reported(plan, FARSUM_REPORT_IMAGES) > 0);
  }
}

/* Only the last has quadrupoles, and only the first wants third derivatives. */
static void ranks_differ_in_their_moments_and_wishes(void) {
  const multipoles m = with_quadrupoles(new_problem(CUBE, SIGNED, 200, 1), 0.05);
  const share s = share_of(&m.p, IN_TURN);
  multipoles own = own_multipoles(&s, &m);
  const int64_t rows = s.own.sources, elsewhere = (int64_t)sum_over_ranks(is_last() ? 0 : (double)rows);
  memset(m.quadrupole, 0, elsewhere * sizeof *m.quadrupole);
  if (!is_last()) own.quadrupole = NULL;
  farsum_plan *plan = new_team_plan((options){.tolerance = 1e-5});
  derivatives found;
  CHECK_OK(plan, set_share(plan, &s));
  CHECK_OK(plan, sum_multipoles(plan, &own, rank == 0, &found));
  const derivatives lone = summed_afresh((options){.tolerance = 1e-9}, &m, true);
  CHECK_AT_MOST(error_by_rows(found.field.potential, lone.field.potential + s.row[0], rows, 1), 1e-5);
  if (rank == 0) CHECK_AT_MOST(error_by_rows(*found.third, *lone.third, rows, FS_THIRDS), 1e-5);

  if (own.quadrupole) own.quadrupole[3][4] = NAN;
  CHECK_STATUS(plan, sum_multipoles(plan, &own, false, &found), FARSUM_ERROR_NOT_FINITE);
  CHECK(strstr(farsum_message(plan), "quadrupoles: the value at index 3") && is_blank(&found.field));
  check_blame(plan, ranks - 1);
}

const test quadrupoles_tests[] = {
    TEST(quadrupoles_on_a_tree_over_ranks, 0),
    TEST(quadrupoles_alone_over_ranks_by_every_method, 0),
    TEST(quadrupoles_over_bricks, 0),
    TEST(quadrupoles_over_ranks_in_a_cell_that_takes_a_tree, 0),
    TEST(ranks_differ_in_their_moments_and_wishes, QUICK),
    {0},
};
