/* The frame and the host builder. */
#include "support/random.h"
#include "tree_cases.h"

#include <CUnit/Basic.h>
#include <stdlib.h>

typedef struct {
  fs_error error;
  fs_arena arena;
  fs_buffer scratch;
  fs_host_tree built;
} workshop;

/* Shared by all cases, so that each builds in what the last one left. */
static workshop first, second;

static void build(workshop *in, const tree_case *input, int threads) {
  CU_ASSERT_EQUAL_FATAL(
      fs_build_tree(&in->built, &input->points, &input->spec, &in->arena, &in->scratch, threads), FARSUM_OK);
}

static void check_recipe(recipe from) {
  const tree_case input = make_case(from);
  build(&first, &input, 1);
  CU_ASSERT(keeps_invariants(&input, &first.built.tree, &first.built.shape) &&
            covers_each_pair_once(&input, &first.built.tree));
  free(input.xyz);
}

static void tiny_inputs(void) {
  for (int sources = 0; sources <= 3; sources++)
    for (int targets = -1; targets <= 3; targets++)
      for (int variant = 0; variant < 4 * LAYOUTS; variant++)
        check_recipe((recipe){(layout)(variant / 4), sources, targets, variant & 1 ? 1 : INT32_MAX, 0,
                              variant & 2, 1});
}

static void random_trees(void) {
  int64_t m2p = 0, p2l = 0, piles = 0, levels = 0;
  for (uint64_t seed = 0; seed < 30 * (uint64_t)LAYOUTS; seed++) {
    if (seed % 7 == 0) fs_arena_clear(&first.arena);
    check_recipe(random_recipe(seed, 3000));
    m2p += first.built.shape.m2p_entries;
    p2l += first.built.shape.p2l_entries;
    piles += first.built.tree.piles;
    levels = FS_MAX(levels, first.built.shape.levels);
  }
  CU_ASSERT(m2p > 0 && p2l > 0 && piles > 0);
  CU_ASSERT_EQUAL(levels, FS_MAX_LEVELS);
}

static void any_thread_count(void) {
  const layout kinds[] = {UNIFORM, PLUMMER, DECADES, PILES, NEAR_PILE};
  for (int i = 0; i < 5; i++) {
    const recipe from = {kinds[i], 70000, i % 2 ? 30000 : -1, 40, 30, false, 1};
    check_recipe(from);
    const tree_case input = make_case(from);
    build(&second, &input, 2 + i);
    CU_ASSERT(same_structure(&input, &first.built, &second.built) &&
              same_order(&input, &first.built.tree, &second.built.tree));
    free(input.xyz);
  }
}

static void steady_rebuild_allocates_nothing(void) {
  fs_arena_clear(&first.arena);
  check_recipe((recipe){PLUMMER, 20000, -1, 16, 16, false, 1});
  const int64_t allocations = first.arena.allocations;
  check_recipe((recipe){PLUMMER, 20000, -1, 16, 16, false, 2});
  CU_ASSERT_EQUAL(first.arena.allocations, allocations);
}

static void leaves_have_the_occupancy_asked_for(void) {
  const layout kinds[] = {UNIFORM, SHEET, LINE};
  for (int i = 0; i < 3; i++)
    for (int count = 20000; count < 100000; count = count * 3 / 2) {
      tree_case input = make_case((recipe){kinds[i], count, -1, 600, 0, false, 1});
      input.spec.leaf_size = 360; /* between a leaf's share and, on a line, its parent's */
      build(&first, &input, 1);
      /* Leaves of 240 across an extent of 2, but the side is rounded up by at most 2 in 128. */
      const fs_tree *tree = &first.built.tree;
      const double wanted = pow(count / 240.0, 1.0 / (3 - i));
      const double across = 2 * input.spec.frame.scale / tree->group[tree->groups - 1].side;
      CU_ASSERT(across > wanted * 128 / 130 && across < wanted * 1.001);
      free(input.xyz);
    }
}

static void frame_holds_the_box_exactly(void) {
  generator random = {1};
  for (int trial = 0; trial < 2000; trial++) {
    const double size = log_uniform(&random, 1e-280, 1e280);
    fs_extent box = {.first_bad = FS_NO_INDEX};
    for (int k = 0; k < 3; k++) {
      box.low[k] = size * uniform(&random, -1, 1) * log_uniform(&random, 1e-3, 1e9);
      box.high[k] = box.low[k] + size * (k ? random_below(&random, 3) * log_uniform(&random, 1e-6, 1) : 1);
    }
    fs_frame frame = {0};
    CU_ASSERT_FATAL(fs_choose_frame(&box, 1 + random_below(&random, 1000000000), 20, &frame));
    int exponent = 0;
    CU_ASSERT(frexp(frame.scale, &exponent) == 0.5);
    CU_ASSERT(frame.side >= 1 && frame.side < 2 && fmod(ldexp(frame.side, FS_SIDE_BITS - 1), 2) == 1);
    double longest = 0;
    for (int k = 0; k < 3; k++) {
      const double low = fs_to_frame(&frame, box.low[k], k), high = fs_to_frame(&frame, box.high[k], k);
      CU_ASSERT(frame.corner[k] < low && high < frame.corner[k] + frame.side && fabs(frame.corner[k]) < 5);
      CU_ASSERT(high / frame.scale + frame.shift[k] == box.high[k]);
      longest = fmax(longest, high - low);
    }
    CU_ASSERT(frame.side > 1.019 * longest && frame.side < 2.08 * longest);
  }
}

static void frame_refuses_extreme_sizes(void) {
  const double halves[] = {1e-305, 1e301, 1.7e308};
  fs_frame frame;
  for (int i = 0; i < 3; i++)
    CU_ASSERT_FALSE(
        fs_choose_frame(&(fs_extent){{0, -halves[i], 0}, {0, halves[i], 0}, FS_NO_INDEX}, 2, 20, &frame));
}

static void survey_finds_the_first_bad_point(void) {
  const tree_case input = make_case((recipe){LATTICE, 20000, 20000, 1, 0, false, 1});
  const fs_extent extent = fs_survey_points(&input.points, 3);
  CU_ASSERT(extent.first_bad == FS_NO_INDEX && extent.low[1] == 0 && extent.high[2] == 16);
  const double bad[] = {NAN, INFINITY, -INFINITY};
  for (int k = 0; k < 3; k++) {
    const int point = 39999 - 15000 * k;
    input.xyz[3 * point + k] = bad[k];
    CU_ASSERT_EQUAL(fs_survey_points(&input.points, 3).first_bad, point);
  }
  free(input.xyz);
}

int main(void) {
  first.arena = fs_host_arena(&first.error);
  second.arena = fs_host_arena(&second.error);
  CU_set_error_action(CUEA_ABORT);
  CU_initialize_registry();
  CU_pSuite suite = CU_add_suite("tree", NULL, NULL);
  CU_ADD_TEST(suite, frame_holds_the_box_exactly);
  CU_ADD_TEST(suite, frame_refuses_extreme_sizes);
  CU_ADD_TEST(suite, survey_finds_the_first_bad_point);
  CU_ADD_TEST(suite, tiny_inputs);
  CU_ADD_TEST(suite, random_trees);
  CU_ADD_TEST(suite, any_thread_count);
  CU_ADD_TEST(suite, steady_rebuild_allocates_nothing);
  CU_ADD_TEST(suite, leaves_have_the_occupancy_asked_for);
  CU_basic_set_mode(CU_BRM_VERBOSE);
  CU_basic_run_tests();
  const bool passed = CU_get_number_of_failure_records() == 0;
  CU_cleanup_registry();
  fs_arena_clear(&first.arena);
  fs_arena_clear(&second.arena);
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
