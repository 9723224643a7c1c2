/* The fast and the slow part of a sum. */
#include <string.h>

#include "support/cells.h"
#include "support/force_field.h"
#include "support/judge.h"

static force_field split_chain(int side, cell_shape shape, const char *directions, farsum_split split) {
  force_field f = new_force_field(in_cell(new_chain(side, 1), shape, directions), 0.7 / side, 2);
  f.cutoff.cutoff = 0.25, f.split = split, f.split_distance = 0.29;
  return f;
}

/* Each part's error is judged against the whole's scale, by giving it the other part exactly. */
static void check_parts(const force_field *f, double tolerance) {
  const truth t = find_truth(&f->p);
  const fs_short_field *exact = exact_short_range(f, true);
  const result whole = result_of_truth(&f->p, &t);
  for (farsum_part part = FARSUM_PART_FAST; part <= FARSUM_PART_SLOW; part++) {
    qualify("part %d", part);
    const force_result r = forces_afresh((options){.tolerance = tolerance}, f, part);
    const double is_fast = part == FARSUM_PART_FAST, sign = is_fast ? -1 : 1;
    double energy = r.terms[FARSUM_TERM_ELECTROSTATIC];
    for (int64_t i = 0; i < f->p.sources; i++) {
      const double other = is_fast * whole.potential[i] + sign * (double)exact[i].energy;
      r.potential[i] += other, energy += f->p.charge[i] * other / 2;
      for (int k = 0; k < 3; k++)
        r.gradient[i][k] += is_fast * whole.gradient[i][k] + sign * (double)exact[i].gradient[k];
    }
    check_contract(&t, &(result){f->p.sources, r.potential, r.gradient, NULL}, tolerance);
    check_energy(&f->p, &t, energy, tolerance);
    CHECK((r.terms[FARSUM_TERM_LENNARD_JONES] != 0) == is_fast);
  }
}

static void a_small_split(void) {
  const force_field f = split_chain(5, CUBIC, "xyz", FARSUM_SPLIT_C1);
  check_parts(&f, 1e-4), check_parts(&f, 1e-8);
}

static void parts_in_every_space(void) {
  static const char *const directions[] = {"xyz", "yz", "x", ""};
  for (int i = 0; i < 8; i++) {
    describe("periodic in %s, split %d", directions[i / 2], 1 + i % 2);
    const force_field f = split_chain(6, TRICLINIC, directions[i / 2], FARSUM_SPLIT_C1 + i % 2);
    check_parts(&f, i % 4 % 3 ? 1e-4 : 1e-11);
  }
}

static void parts_of_a_dense_fluid(void) {
  force_field f = split_chain(11, CUBIC, "", FARSUM_SPLIT_C2);
  f.split_distance = 0.25;
  check_parts(&f, 1e-4), check_parts(&f, 1e-11);
}

static void parts_of_close_and_coincident_pairs(void) {
  force_field f = split_chain(5, CUBIC, "", FARSUM_SPLIT_C2);
  for (int i = 0; i < 3; i++) {
    const int first = 10 + 30 * i, second = first + (i == 2 ? 1 : 5);
    memcpy(f.p.source[second], f.p.source[first], sizeof *f.p.source);
    f.p.source[second][1] += i == 1 ? 1e-8 : 0, f.epsilon[second] = 0;
  }
  f.exceptions = 0, f.epsilon[0] = f.epsilon[5] = 1;
  check_parts(&f, 1e-4);
}

static void parts_add_up_and_the_fast_one_runs_no_expansions(void) {
  force_field f = split_chain(9, CUBIC, "xyz", FARSUM_SPLIT_C2);
  f.corrects = true;
  farsum_plan *plan = new_plan((options){.tolerance = 1e-5});
  CHECK_OK(plan, farsum_set_prefactor(plan, 3));
  CHECK_OK(plan, farsum_set_verify(plan, 20));
  CHECK_OK(plan, set_force_field(plan, &f));
  CHECK_OK(plan, set_points(plan, &f.p));
  const force_result all = forces_in(plan, &f.p, FARSUM_PART_ALL),
                     slow = forces_in(plan, &f.p, FARSUM_PART_SLOW);
  CHECK(reported(plan, FARSUM_REPORT_PASSES) >= 1);
  const force_result fast = forces_in(plan, &f.p, FARSUM_PART_FAST);
  CHECK(reported(plan, FARSUM_REPORT_PASSES) == 0 && reported(plan, FARSUM_REPORT_M2L_SECONDS) == 0);
  CHECK_AT_MOST(reported(plan, FARSUM_REPORT_SHORT_RANGE_ERROR), 1e-5);
  double worst = 0;
  for (int64_t i = 0; i < f.p.sources; i++)
    for (int k = 0; k < 3; k++)
      worst += fabs(fast.force[i][k] + slow.force[i][k] - all.force[i][k]) /
               (fs_length(fast.force[i]) + fs_length(slow.force[i]));
  CHECK_AT_MOST(worst, 1e-11);
  CHECK_AT_MOST(fabs(fast.energy + slow.energy - all.energy),
                1e-13 * (fabs(fast.energy) + fabs(slow.energy)));
  for (int i = 0; i < 9; i++)
    CHECK_AT_MOST(fabs(fast.virial[i] + slow.virial[i] - all.virial[i]), 1e-13 * fabs(fast.virial[0]));
}

static void the_fast_part_keeps_a_tree_made_for_another_tolerance(void) {
  const force_field f = split_chain(4, CUBIC, "z", FARSUM_SPLIT_C1);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-3});
  CHECK_OK(plan, set_force_field(plan, &f));
  CHECK_OK(plan, set_points(plan, &f.p));
  CHECK_OK(plan, farsum_set_tolerance(plan, 1e-7));
  for (farsum_part part = FARSUM_PART_FAST; part <= FARSUM_PART_SLOW; part++) {
    const force_result r = forces_in(plan, &f.p, part),
                       fresh = forces_afresh((options){.tolerance = 1e-7}, &f, part);
    CHECK((reported(plan, FARSUM_REPORT_PASSES) == 0) == (part == FARSUM_PART_FAST));
    CHECK(!memcmp((const char *)r.force, (const char *)fresh.force, f.p.sources * sizeof *r.force));
  }
}

static void the_fast_virial_is_the_derivative_by_strain(void) {
  const options o = {.tolerance = 1e-11};
  force_field f = split_chain(6, BCC, "xyz", FARSUM_SPLIT_C2);
  memset(f.epsilon, 0, f.p.sources * sizeof *f.epsilon), f.exceptions = 0;
  const force_result r = forces_afresh(o, &f, FARSUM_PART_FAST);
  for (int i = 0; i < 9; i++) {
    double energy[2];
    for (int side = 0; side < 2; side++) {
      double strain[3][3] = {{0}};
      force_field moved = f;
      strain[i / 3][i % 3] = side ? 1e-5 : -1e-5;
      moved.p = strained(&f.p, strain);
      energy[side] = forces_afresh(o, &moved, FARSUM_PART_FAST).energy;
    }
    CHECK_AT_MOST(fabs(r.virial[i] + (energy[1] - energy[0]) / 2e-5),
                  1e-7 * (fabs(r.virial[0]) + fabs(r.energy)));
  }
}

const test split_tests[] = {
    TEST(a_small_split, QUICK),
    TEST(parts_in_every_space, 0),
    TEST(parts_of_a_dense_fluid, 0),
    TEST(parts_of_close_and_coincident_pairs, 0),
    TEST(parts_add_up_and_the_fast_one_runs_no_expansions, 0),
    TEST(the_fast_part_keeps_a_tree_made_for_another_tolerance, 0),
    TEST(the_fast_virial_is_the_derivative_by_strain, 0),
    {0},
};
