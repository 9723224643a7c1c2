/* Softened sums, with either kernel. */
#include "support/battery.h"
#include "support/memory.h"

static void for_both_kernels(void (*check)(int features), int features) {
  check(features | WITH_SPLINE);
  check(features | WITH_PLUMMER);
}

static void softening_in_every_kernel(void) {
  for_both_kernels(check_kernels_with, 0);
  for_both_kernels(check_kernels_with, OWN_LENGTHS | WITH_DIPOLES | WITH_HESSIAN);
}

static void softening_in_every_shape(void) {
  for_both_kernels(check_shapes_with, 0);
  for_both_kernels(check_shapes_with, OWN_LENGTHS);
}

static void softening_at_every_tolerance(void) { for_both_kernels(check_tolerances_with, OWN_LENGTHS); }

static void softening_at_separate_targets(void) {
  for_both_kernels(check_separate_targets_with, 0);
  for_both_kernels(check_separate_targets_with, OWN_LENGTHS | WITH_HESSIAN | WITH_SUBSET);
}

static void softening_in_extreme_units(void) {
  for_both_kernels(check_extreme_units_with, OWN_LENGTHS | WITH_HESSIAN);
}

static void softening_at_fixed_orders(void) { for_both_kernels(check_fixed_orders_with, 0); }

static void check_any_length(int features) {
  static const double lengths[] = {1e-30, 1e-8, 1e-3, 0.3, 10, 1e6, 1e30};
  problem p = with_features(new_problem(DUPLICATES, SIGNED, 300, 1), features);
  for (int i = 0; i < COUNT(lengths); i++) {
    describe("features %d, length %g", features, lengths[i]);
    p.length = lengths[i];
    check_each_method(&p, 1e-4);
  }
}

static void lengths_from_tiny_to_far_beyond_the_system(void) {
  for_both_kernels(check_any_length, 0);
  for_both_kernels(check_any_length, DIPOLES_ALONE | WITH_HESSIAN);
}

/* Most lengths are zero, so piles hold pairs that give nothing beside pairs that do. */
static void check_sparse_lengths(int features) {
  enum { AT_SOURCES, SOURCES_ONLY, TARGETS_ONLY, CASES };
  for (int which = AT_SOURCES; which < CASES; which++) {
    describe("features %d, case %d", features, which);
    problem p = new_problem(DUPLICATES, EQUAL, 400, 1);
    if (which != AT_SOURCES) add_targets(&p, DUPLICATES, 400, 1);
    p = with_features(p, features);
    double *lengths = draw_lengths(400, 1e-3, 3, 1);
    for (int i = 0; i < 400; i++) lengths[i] *= i % 7 == 2;
    *(which == TARGETS_ONLY ? &p.target_length : &p.source_length) = lengths;
    p.length = 0;
    check_each_method(&p, 1e-4);
    p.length = 0.01;
    check_each_method(&p, 1e-3);
  }
}

static void a_pair_takes_the_larger_length(void) { for_both_kernels(check_sparse_lengths, 0); }

/* As when coarse particles stray into a zoom simulation's core: their unsoftened field is huge. */
static void check_strays(int features) {
  describe("features %d", features);
  problem p = with_features(new_problem(PLUMMER, EQUAL, 600, 1), features);
  move_points(300, p.source, 1e-5, 0);
  p.source_length = draw_lengths(p.sources, 1e-7, 2e-7, 1);
  for (int64_t i = 0; i < p.sources; i++)
    if (i >= 300 || i % 100 == 7) p.source_length[i] = 0.1;
  check_each_method(&p, 1e-4);

  const truth t = find_truth(&p);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-4, .leaf_size = 24});
  CHECK_OK(plan, farsum_set_frozen(plan, 1));
  const result frozen = solved(plan, &p), fixed = solved_afresh((options){.order = 15, .leaf_size = 24}, &p);
  check_contract(&t, &frozen, 1e-4);
  CHECK_AT_MOST(worst_error(&t, &fixed), 1e-4);
}

static void long_lengths_inside_a_dense_core(void) {
  for_both_kernels(check_strays, 0);
  for_both_kernels(check_strays, WITH_HESSIAN);
}

/* Most targets are in cells far smaller than their lengths, where even doubles round the far field too much.
 */
static void lengths_far_longer_than_their_cells(void) {
  const problem p = with_features(new_problem(NESTED, EQUAL, 1500, 1),
                                  DIPOLES_ALONE | WITH_HESSIAN | WITH_SPLINE | OWN_LENGTHS);
  const truth t = find_truth(&p);
  check_solution((options){.tolerance = 1e-9, .leaf_size = 64}, &p, &t);
}

/* Within a length the terms are all but equal, so their roundings in float would add up. */
static void check_throng(int features) {
  static const double tolerances[] = {1e-4, 1e-5, 1e-6};
  for (int separate = 0; separate <= 1; separate++) {
    problem p = new_problem(NESTED, EQUAL, 4000, 1);
    if (separate) add_targets(&p, CUBE, 100, 2), move_points(p.targets, p.target, 0.01, 0.01);
    p = with_features(p, features);
    p.length = 0.03;
    const truth t = find_truth(&p);
    for (int i = 0; i < COUNT(tolerances); i++) {
      describe("features %d, separate targets %d, tolerance %g", features, separate, tolerances[i]);
      check_solution((options){.tolerance = tolerances[i], .leaf_size = 64}, &p, &t);
    }
  }
}

static void a_throng_within_one_length(void) { for_both_kernels(check_throng, 0); }

/* A fixed order stays in float whatever the leaves hold. */
static void a_throng_keeps_its_digits_in_float(void) {
  problem p = with_features(new_problem(CUBE, EQUAL, 3000, 1), WITH_PLUMMER);
  move_points(p.sources - 2, p.source, 1e-7, 0);
  p.length = 0.003;
  const truth t = find_truth(&p);
  const result r = solved_afresh((options){.order = 21, .precision = FARSUM_FLOAT, .leaf_size = 64}, &p);
  CHECK_AT_MOST(worst_error(&t, &r), 3e-6);
}

static void zero_lengths_are_the_plain_kernel(void) {
  for (int i = 0; i < 8; i++) {
    const options o = {.tolerance = 1e-4, .method = i & 4 ? FARSUM_DIRECT : FARSUM_FMM, .leaf_size = 12};
    problem p = new_problem(DUPLICATES, SIGNED, 300, 1);
    if (i & 1) add_targets(&p, DUPLICATES, 200, 1);
    describe("case %d", i);
    const result plain = solved_afresh(o, &p);
    p.kernel = i & 2 ? FARSUM_PLUMMER : FARSUM_SPLINE;
    const result common = solved_afresh(o, &p);
    p.length = 1; /* which no particle takes */
    p.source_length = scratch(p.sources * sizeof(double));
    if (i & 1) p.target_length = p.source_length;
    const result own_lengths = solved_afresh(o, &p);
    CHECK(same_bits(&common, &plain));
    CHECK(same_bits(&own_lengths, &plain));
  }
}

/* Each feels all the others at 1 / length, and no force. A separate target there feels them all. */
static void check_one_pile(int features) {
  for (int separate = 0; separate <= 1; separate++)
    for (farsum_method method = FARSUM_FMM; method <= FARSUM_DIRECT; method++) {
      describe("features %d, separate targets %d, method %d", features, separate, method);
      problem p = with_features(new_problem(CUBE, EQUAL, 200, 1), features);
      if (separate) add_targets(&p, CUBE, 70, 2);
      move_points(p.sources, p.source, 0, 3);
      move_points(p.targets, p.target, 0, 3);
      const result r = solved_afresh((options){.tolerance = 1e-5, .method = method, .leaf_size = 8}, &p);
      double off = 0;
      for (int64_t i = 0; i < r.count; i++)
        off += fabs(r.potential[i] * p.length / (199 + separate) - 1) + fabs(r.gradient[i][i % 3]);
      CHECK_AT_MOST(off / (double)r.count, 1e-5);
    }
}

static void coincident_particles_feel_each_other(void) { for_both_kernels(check_one_pile, 0); }

/* Subtracting its own term afterwards would leave a heavy particle nothing but rounding. */
static void check_heavy_particle(int features) {
  describe("features %d", features);
  problem p = with_features(new_problem(DISC, EQUAL, 300, 1), features);
  p.charge[0] = 1e14;
  p.length = 1e-6;
  check_each_method(&p, 1e-3);
  check_each_method(&p, 1e-8);
}

static void a_particle_never_feels_itself(void) { for_both_kernels(check_heavy_particle, 0); }

static void check_momentum(int features) {
  const problem p = with_features(new_problem(PLUMMER, FEW_HEAVY, 400, 1), features);
  for (int direct = 0; direct <= 1; direct++) {
    describe("features %d, direct %d", features, direct);
    const options o = {
        .tolerance = direct ? 1e-12 : 1e-6, .method = direct ? FARSUM_DIRECT : FARSUM_FMM, .leaf_size = 20};
    const result r = solved_afresh(o, &p);
    for (int k = 0; k < 3; k++) {
      double net = 0, gross = 0;
      for (int64_t i = 0; i < p.sources; i++) {
        net += p.charge[i] * r.gradient[i][k];
        gross += fabs(p.charge[i] * r.gradient[i][k]);
      }
      CHECK_AT_MOST(fabs(net) / gross, o.tolerance);
    }
  }
}

static void momentum_is_conserved(void) { for_both_kernels(check_momentum, OWN_LENGTHS); }

static void lengths_as_floats_in_structs_anywhere(void) {
  const problem p = with_features(small_problem(), OWN_LENGTHS);
  float(*fields)[2] = scratch(p.sources * sizeof *fields);
  for (int64_t i = 0; i < p.sources; i++)
    p.source_length[i] = fields[i][0] = (float)p.source_length[i], fields[i][1] = -1;
  for (farsum_memory memory = FARSUM_HOST; memory <= backend_memory(); memory++)
    for (int host_tree = 0; host_tree <= 1; host_tree++) {
      describe("memory %d, host tree %d", memory, host_tree);
      const options o = {.tolerance = 1e-3, .leaf_size = 16, .host_tree = host_tree};
      const farsum_input lengths = {.data = copy_to(memory, fields, p.sources * sizeof *fields),
                                    .type = FARSUM_FLOAT,
                                    .memory = memory,
                                    .stride = sizeof *fields};
      farsum_plan *plan = new_plan(o);
      CHECK_OK(plan, farsum_set_softened_points(plan, p.sources, &(farsum_input){.data = p.source}, &lengths,
                                                0, NULL, NULL));
      const result r = evaluated(plan, &p), expected = solved_afresh(o, &p);
      CHECK(same_bits(&r, &expected));
    }
}

static void the_direct_method_builds_no_tree(void) {
  const problem p = with_features(new_problem(CUBE, EQUAL, 1000, 1), WITH_SPLINE);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-5, .method = FARSUM_DIRECT});
  (void)solved(plan, &p);
  CHECK(reported(plan, FARSUM_REPORT_LEVELS) == 1);
}

const test softening_tests[] = {
    TEST(the_direct_method_builds_no_tree, QUICK),
    TEST(softening_in_every_kernel, QUICK),
    TEST(softening_in_every_shape, 0),
    TEST(softening_at_every_tolerance, 0),
    TEST(softening_at_separate_targets, 0),
    TEST(softening_in_extreme_units, 0),
    TEST(softening_at_fixed_orders, 0),
    TEST(lengths_from_tiny_to_far_beyond_the_system, 0),
    TEST(a_pair_takes_the_larger_length, 0),
    TEST(long_lengths_inside_a_dense_core, 0),
    TEST(lengths_far_longer_than_their_cells, 0),
    TEST(a_throng_within_one_length, 0),
    TEST(a_throng_keeps_its_digits_in_float, 0),
    TEST(zero_lengths_are_the_plain_kernel, 0),
    TEST(coincident_particles_feel_each_other, QUICK),
    TEST(a_particle_never_feels_itself, 0),
    TEST(momentum_is_conserved, 0),
    TEST(lengths_as_floats_in_structs_anywhere, QUICK),
    {0},
};
