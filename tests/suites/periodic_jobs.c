/* Every feature and method in a periodic cell, and plans that live for many steps in one. */
#include "support/allocations.h"
#include "support/cells.h"
#include "support/judge.h"
#include "support/molecules.h"

static const char *const each_rank[] = {"xyz", "yz", "x"};

static void a_small_job_in_a_cell(void) {
  const int features = WITH_DIPOLES | WITH_HESSIAN | WITH_SPLINE | WITH_SUBSET;
  const problem p =
      in_cell(with_vectors(with_features(new_problem(CUBE, SIGNED, 150, 1), features), 2), TRICLINIC, "xyz");
  const result r = solved_afresh(small_options(), &p);
  check_each_vector(&p, &r, small_options().tolerance);
}

static void every_feature_in_every_rank(void) {
  static const int features[] = {DIPOLES_ALONE, WITH_HESSIAN, WITH_DIPOLES | WITH_HESSIAN,
                                 WITH_SPLINE,   WITH_SUBSET,  OWN_LENGTHS | WITH_DIPOLES | WITH_HESSIAN};
  static const cell_shape shapes[] = {CUBIC, TRICLINIC, NEEDLE, BCC};
  for (int i = 0; i < COUNT(features) * COUNT(each_rank); i++) {
    const cell_shape shape = shapes[i % COUNT(shapes)];
    describe("features %d, %s cell, periodic in %s", features[i / 3], cell_name(shape), each_rank[i % 3]);
    const problem p = in_cell(with_features(new_problem(DUPLICATES, SIGNED, 200, i), features[i / 3]), shape,
                              each_rank[i % 3]);
    const truth t = find_truth(&p);
    check_solution((options){.tolerance = i % 2 ? 1e-6 : 1e-3, .leaf_size = 16}, &p, &t);
  }
}

/* Their moment does not vanish, so the sum depends on the boundary at infinity. */
static void aligned_dipoles_in_a_cell(void) {
  for (int d = 0; d < COUNT(each_rank); d++) {
    describe("periodic in %s", each_rank[d]);
    problem p = with_features(new_problem(CUBE, SIGNED, 250, 1), DIPOLES_ALONE);
    draw_dipoles(NULL, ALIGNED, p.sources, p.source, p.dipole);
    p = in_cell(p, TRICLINIC, each_rank[d]);
    const truth t = find_truth(&p);
    check_solution((options){.tolerance = 1e-6, .leaf_size = 16}, &p, &t);
  }
}

/* The Hessian's trace is then the background's density. */
static void a_softened_cosmological_box(void) {
  for (int large = 0; large < 2; large++) {
    describe("large %d", large);
    problem p = in_cell(new_problem(large ? CUBE : CLUMPS, EQUAL, large ? 20000 : 400, 1), CUBIC, "xyz");
    p.length = large ? 0.002 : 0.175;
    p.hessian = true;
    const truth t = find_truth(&p);
    check_solution((options){.tolerance = 1e-4, .leaf_size = large ? 0 : 16}, &p, &t);
  }
}

/* They reach many periods from the sources, and in the second half some lie on them. */
static void separate_targets_in_every_rank(void) {
  for (int i = 0; i < 2 * COUNT(each_rank); i++) {
    describe("periodic in %s, case %d", each_rank[i % 3], i);
    problem p = new_problem(CUBE, SIGNED, 200, 1);
    add_targets(&p, i < 3 ? PLUMMER : CUBE, 150, 1);
    p = in_cell(with_features(p, i < 3 ? 0 : OWN_LENGTHS | WITH_HESSIAN | WITH_SUBSET), FCC,
                each_rank[i % 3]);
    const truth t = find_truth(&p);
    check_solution((options){.tolerance = 1e-5, .leaf_size = 16}, &p, &t);
  }
}

static void several_vectors_in_every_rank(void) {
  for (int d = 0; d < COUNT(each_rank); d++) {
    describe("periodic in %s", each_rank[d]);
    const problem p =
        in_cell(with_vectors(new_problem(CUBE, SIGNED, 120, 1), d ? 4 : 9), LEFT_HANDED, each_rank[d]);
    const result r = solved_afresh(small_options(), &p);
    check_each_vector(&p, &r, small_options().tolerance);
  }
}

static void every_method_in_every_rank(void) {
  for (int d = 0; d < COUNT(each_rank); d++) {
    describe("periodic in %s", each_rank[d]);
    const problem open =
        with_features(new_problem(CUBE, SIGNED, 300, 1), d == 1 ? WITH_DIPOLES | WITH_HESSIAN : 0);
    const problem p = in_cell(open, TRICLINIC, each_rank[d]);
    check_each_method(&p, 1e-4);
  }
}

static void every_feature_in_a_charged_slab_or_wire(void) {
  for (int i = 0; i < 4; i++) {
    describe("periodic in %s, case %d", each_rank[1 + i % 2], i);
    problem p = new_problem(DUPLICATES, EQUAL, 150, i);
    if (i < 2) add_targets(&p, PLUMMER, 100, 1);
    if (i >= 2) p = with_exclusions(p, 1);
    p = with_features(p, i < 2 ? WITH_SPLINE | WITH_SUBSET : WITH_DIPOLES | WITH_HESSIAN | OWN_LENGTHS);
    p = charged_in_cell(p, TRICLINIC, each_rank[1 + i % 2]);
    check_each_method(&p, 1e-4);
  }
}

static void errors_in_a_cell_fall_with_a_fixed_order(void) {
  const problem p = in_cell(new_problem(CUBE, SIGNED, 300, 1), TRICLINIC, "xyz");
  const truth t = find_truth(&p);
  double before = 1;
  for (int order = 4; order <= 16; order += 6) {
    describe("order %d", order);
    const result r = solved_afresh((options){.order = order, .leaf_size = 16}, &p);
    CHECK_AT_MOST(worst_error(&t, &r), before / 10);
    before = worst_error(&t, &r);
  }
}

static void tolerance_changes_after_the_points_are_set(void) {
  static const double tolerances[] = {1e-2, 1e-8, 1e-4};
  const problem p = in_cell(new_problem(CUBE, SIGNED, 250, 1), TRICLINIC, "xyz");
  const truth t = find_truth(&p);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-2, .leaf_size = 32});
  CHECK_OK(plan, set_points(plan, &p));
  for (int i = 0; i < COUNT(tolerances); i++) {
    CHECK_OK(plan, farsum_set_tolerance(plan, tolerances[i]));
    const result r = evaluated(plan, &p);
    check_contract(&t, &r, tolerances[i]);
  }
}

/* As under a barostat. A higher order than any before may need memory. */
static void a_changing_cell_allocates_nothing(void) {
  const options o = {.tolerance = 1e-4, .leaf_size = 32};
  const problem start = in_cell(new_water(400, 1), CUBIC, "xyz");
  farsum_plan *plan = new_plan(o);
  CHECK_OK(plan, set_exclusions(plan, &start));
  generator random = {2};
  double order = 0;
  int steady_steps = 0;
  for (int step = 0; step < 8; step++) {
    describe("step %d", step);
    double strain[3][3];
    for (int k = 0; k < 9; k++) strain[k / 3][k % 3] = uniform(&random, -1e-3, 1e-3);
    const problem p = strained(&start, strain);
    problem moved = p;
    moved.pair = NULL;
    const result r = blank_result_for(&p);
    watch_allocations(0);
    CHECK_OK(plan, set_points(plan, &moved));
    CHECK_OK(plan, evaluate(plan, &p, &r));
    const bool allocated = stop_watching_allocations().attempts > 0;
    const bool steady = reported(plan, FARSUM_REPORT_ORDER) <= order;
    CHECK(!steady || !allocated);
    steady_steps += steady;
    order = fmax(order, reported(plan, FARSUM_REPORT_ORDER));
    const truth t = find_truth(&p);
    check_contract(&t, &r, o.tolerance);
  }
  CHECK(steady_steps >= 5);
}

static void any_history_of_cells(void) {
  static const cell_shape shapes[] = {CUBIC, BCC, NEEDLE, TRICLINIC, TRICLINIC, CUBIC};
  static const char *const directions[] = {"xyz", "xyz", "xy", "z", "xyz", "xyz"};
  farsum_plan *plan = new_plan(small_options());
  for (int i = 0; i < COUNT(shapes); i++) {
    describe("%s cell, periodic in %s", cell_name(shapes[i]), directions[i]);
    const problem p = in_cell(new_problem(CUBE, SIGNED, 100 + 150 * (i % 2), 1), shapes[i], directions[i]);
    const result reused = solved(plan, &p), fresh = solved_afresh(small_options(), &p);
    CHECK(same_bits(&reused, &fresh));
  }
}

static void any_thread_count_in_a_cell(void) {
  static const int thread_counts[] = {1, 5};
  for (int d = 0; d < COUNT(each_rank); d++) {
    const problem open = with_features(new_water(d ? 200 : 1500, 1), d == 1 ? WITH_DIPOLES : 0);
    const problem p = in_cell(open, d ? TRICLINIC : CUBIC, each_rank[d]);
    result r[COUNT(thread_counts)];
    double sums[COUNT(thread_counts)][10] = {{0}};
    for (int i = 0; i < COUNT(thread_counts); i++) {
      describe("periodic in %s, %d threads", each_rank[d], thread_counts[i]);
      farsum_plan *plan =
          new_plan((options){.tolerance = 1e-3, .leaf_size = 32, .threads = thread_counts[i]});
      job_arrays arrays;
      r[i] = blank_result_for(&p);
      farsum_job job = job_for(&p, &r[i], &arrays);
      job.energies = sums[i], job.virials = sums[i] + 1;
      CHECK_OK(plan, set_points(plan, &p));
      CHECK_OK(plan, farsum_run(plan, &job));
      CHECK(same_bits(&r[i], &r[0]));
      for (int k = 0; k < COUNT(sums[i]); k++) CHECK(sums[i][k] == sums[0][k]);
    }
  }
}

static void targets_far_from_a_slab(void) {
  for (int i = 0; i < 4; i++) {
    const bool neutral = i % 2 == 0;
    describe("%s, %s", neutral ? "neutral" : "charged", i / 2 ? "with dipoles" : "plain");
    problem p = new_problem(CUBE, SIGNED, 200, i + 1);
    add_targets(&p, CUBE, 30, 2);
    for (int t = 0; t < p.targets; t++) p.target[t][2] = (t % 2 ? -1 : 1) * pow(100, t / (p.targets - 1.0));
    p = charged_in_cell(with_features(p, i / 2 ? WITH_DIPOLES : 0), CUBIC, "xy");
    if (neutral) make_neutral(&p);
    const truth t = find_truth(&p);
    checked_plan((options){.tolerance = 1e-12}, &p, &t);
  }
}

/* A job that writes no potentials holds them only to their mean size. */
static void forces_in_haloes_leave_the_energy_and_later_potentials_right(void) {
  const options o = {.tolerance = 1e-4, .leaf_size = 32};
  for (int shape = 0; shape < 2; shape++) {
    describe("%s", cell_name(shape ? TRICLINIC : CUBIC));
    const problem p = in_cell(new_problem(CLUMPS, EQUAL, 300, 1), shape ? TRICLINIC : CUBIC, "xyz");
    const truth t = find_truth(&p);
    farsum_plan *plan = new_plan(o);
    result r = blank_result_for(&p);
    job_arrays arrays;
    farsum_job job = job_for(&p, &r, &arrays);
    double energy = 0;
    job.potential = NULL;
    CHECK_OK(plan, set_points(plan, &p));
    CHECK_OK(plan, farsum_run(plan, &job));
    CHECK_OK(plan, farsum_energy(plan, &energy));
    check_energy(&p, &t, energy, o.tolerance);
    r.potential = result_of_truth(&p, &t).potential;
    check_contract(&t, &r, o.tolerance);
    CHECK_OK(plan, farsum_set_frozen(plan, 1));
    r = evaluated(plan, &p);
    check_contract(&t, &r, o.tolerance);
  }
}

static void an_empty_subset_makes_no_choices_for_a_frozen_wire(void) {
  const options o = {.tolerance = 1e-3};
  const problem p = charged_in_cell(new_problem(CUBE, SIGNED, 30000, 1), CUBIC, "z");
  problem none = p;
  none.active = (int64_t[]){0}, none.n_active = 0;
  farsum_plan *plan = new_plan(o);
  CHECK_OK(plan, farsum_set_frozen(plan, 1));
  (void)solved(plan, &none);
  (void)evaluated(plan, &p);
  CHECK(reported(plan, FARSUM_REPORT_METHOD) == FARSUM_FMM);
}

const test periodic_jobs_tests[] = {
    TEST(an_empty_subset_makes_no_choices_for_a_frozen_wire, 0),
    TEST(targets_far_from_a_slab, 0),
    TEST(forces_in_haloes_leave_the_energy_and_later_potentials_right, 0),
    TEST(a_small_job_in_a_cell, QUICK),
    TEST(every_feature_in_every_rank, 0),
    TEST(aligned_dipoles_in_a_cell, 0),
    TEST(a_softened_cosmological_box, 0),
    TEST(separate_targets_in_every_rank, 0),
    TEST(several_vectors_in_every_rank, 0),
    TEST(every_method_in_every_rank, 0),
    TEST(every_feature_in_a_charged_slab_or_wire, 0),
    TEST(errors_in_a_cell_fall_with_a_fixed_order, 0),
    TEST(tolerance_changes_after_the_points_are_set, 0),
    TEST(a_changing_cell_allocates_nothing, 0),
    TEST(any_history_of_cells, 0),
    TEST(any_thread_count_in_a_cell, 0),
    {0},
};
