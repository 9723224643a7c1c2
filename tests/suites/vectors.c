/* Several charge vectors in one job. */
#include "support/judge.h"

#include <string.h>

static void check_vectors(options o, const problem *p) {
  const int mark = ownership_mark();
  const result r = solved_afresh(o, p);
  check_each_vector(p, &r, o.tolerance);
  release_since(mark);
}

static void any_number_of_vectors(void) {
  static const int counts[] = {1, 2, 3, 4, 5, 7, 8, 9, 17, 250};
  for (int i = 0; i < COUNT(counts); i++) {
    describe("%d vectors", counts[i]);
    const problem p = with_vectors(new_problem(DUPLICATES, SIGNED, counts[i] > 20 ? 120 : 300, 1), counts[i]);
    check_vectors((options){.tolerance = 1e-3, .leaf_size = 12}, &p);
  }
}

static void vectors_in_every_kernel(void) {
  const problem p = with_vectors(new_problem(BINARIES, SIGNED, 250, 1), 3);
  for (int variant = 0; variant < kernel_variants(); variant++)
    for (farsum_method method = FARSUM_FMM; method <= FARSUM_DIRECT; method++)
      for (int fine = 0; fine <= 1; fine++) {
        describe("variant %d, method %d", variant, method);
        check_vectors((options){.tolerance = fine ? 1e-7 : 1e-3,
                                .method = method,
                                .leaf_size = 40,
                                .kernel_downgrade = variant},
                      &p);
      }
}

static void vectors_at_every_tolerance(void) {
  static const double tolerances[] = {1e-2, 1e-5, 1e-6, 1e-9, 1e-12};
  const problem p = with_vectors(new_problem(PLUMMER, SIGNED, 400, 1), 6);
  for (int i = 0; i < COUNT(tolerances); i++)
    check_vectors((options){.tolerance = tolerances[i], .leaf_size = 64}, &p);
}

static void vectors_with_every_feature(void) {
  static const int features[] = {0,
                                 WITH_DIPOLES,
                                 DIPOLES_ALONE,
                                 WITH_HESSIAN,
                                 WITH_SPLINE,
                                 WITH_SUBSET,
                                 WITH_DIPOLES | WITH_HESSIAN | WITH_PLUMMER | OWN_LENGTHS | WITH_SUBSET};
  for (int i = 0; i < 2 * COUNT(features); i++) {
    describe("features %d, separate targets %d", features[i / 2], i % 2);
    problem p = small_problem();
    if (i % 2) add_targets(&p, DUPLICATES, 170, 2);
    p = with_vectors(with_features(p, features[i / 2]), i < 2 ? 10 : 3);
    check_vectors(small_options(), &p);
  }
}

/* Each has its own scale and its own tolerance. A vector of zeros allows no error at all. */
static void vectors_of_wildly_different_sizes(void) {
  static const double sizes[] = {0, 1e-280, 1e280, 1, 0, 1e-40, 1e40, 1e-8, 1e200, 0};
  for (int features = 0; features <= WITH_DIPOLES; features += WITH_DIPOLES) {
    describe("features %d", features);
    const problem p = with_vectors(with_features(small_problem(), features), COUNT(sizes));
    for (int v = 0; v < COUNT(sizes); v++) {
      problem one = vector_of(&p, v);
      change_units(&one, 1, sizes[v]);
    }
    check_vectors(small_options(), &p);
    check_vectors((options){.tolerance = 1e-7, .leaf_size = 40}, &p);
  }
}

static void vectors_at_a_fixed_order_match_those_summed_alone(void) {
  const options o = {.order = 4, .leaf_size = 16};
  const problem p = with_vectors(small_problem(), 10);
  const result all = solved_afresh(o, &p);
  for (int v = 0; v < p.vectors; v++) {
    describe("vector %d", v);
    const problem one = vector_of(&p, v);
    const result together = result_of_vector(&p, &all, v), alone = solved_afresh(o, &one);
    const truth t = find_truth(&one);
    for (int64_t i = 0; i < t.samples + t.watched; i++) {
      t.exact[i].potential = alone.potential[t.index[i]];
      memcpy(t.exact[i].gradient, alone.gradient[t.index[i]], sizeof *alone.gradient);
    }
    CHECK_AT_MOST(worst_error(&t, &together), 1e-13);
  }
}

static double bytes_for(int64_t vectors) {
  const problem p = with_vectors(new_problem(CUBE, SIGNED, 500, 1), vectors);
  farsum_plan *plan = new_plan((options){.order = 2, .leaf_size = 16});
  solved(plan, &p);
  return reported(plan, FARSUM_REPORT_HOST_BYTES) + reported(plan, FARSUM_REPORT_DEVICE_BYTES);
}

/* One more vector of charges would take 4000 bytes. */
static void memory_does_not_grow_with_the_vectors(void) {
  CHECK_AT_MOST(bytes_for(316) - bytes_for(16), 300 * 100);
}

static void a_tree_tuned_for_many_vectors_sums_any_number(void) {
  farsum_plan *plan = new_plan((options){.tolerance = 1e-2});
  CHECK_OK(plan, farsum_set_expected_vectors(plan, 100));
  for (int vectors = 1; vectors <= 2; vectors++) {
    const problem p = with_vectors(new_problem(CUBE, SIGNED, 5000, 1), vectors);
    const result r = solved(plan, &p);
    check_each_vector(&p, &r, 1e-2);
  }
}

const test vectors_tests[] = {
    TEST(any_number_of_vectors, 0),
    TEST(vectors_in_every_kernel, QUICK),
    TEST(vectors_at_every_tolerance, 0),
    TEST(vectors_with_every_feature, 0),
    TEST(vectors_of_wildly_different_sizes, 0),
    TEST(vectors_at_a_fixed_order_match_those_summed_alone, 0),
    TEST(memory_does_not_grow_with_the_vectors, 0),
    TEST(a_tree_tuned_for_many_vectors_sums_any_number, 0),
    {0},
};
