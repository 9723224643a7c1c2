/* Each rank describes its arrays in its own way. */
#include "share.h"
#include "support/layouts.h"

#include <string.h>

static void layouts_do_not_change_the_result(void) {
  generator random = {rank};
  problem p = small_problem();
  round_to_float(3 * p.sources, *p.source);
  round_to_float(p.sources, p.charge);
  for (int turn = 0; turn < 4; turn++) {
    if (turn == 2) add_targets(&p, CUBE, 211, 2);
    round_to_float(3 * p.targets, *p.target);
    const share s = share_of(&p, turn);
    farsum_plan *plan =
        new_team_plan((options){.tolerance = 1e-3, .leaf_size = 8, .host_tree = (turn + rank) % 2});
    const result plain = solved(plan, &s.own);
    for (int draw = 0; draw < 5; draw++) {
      describe("rank %d, %s, draw %d", rank, deal_name(turn), draw);
      check_random_layouts(&random, plan, &s.own, &plain);
    }
  }
}

static void results_may_overwrite_the_inputs(void) {
  const problem p = small_problem();
  const share s = share_of(&p, SHUFFLED);
  farsum_plan *plan = new_team_plan(small_options());
  const result expected = solved(plan, &s.own), in_place = {s.own.sources, s.own.charge, s.own.source, NULL};
  CHECK_OK(plan, evaluate(plan, &s.own, &in_place));
  CHECK(same_bits(&in_place, &expected));
}

static void an_empty_rank_passes_null_arrays(void) {
  for (int separate = 0; separate < 2; separate++) {
    describe("separate targets %d", separate);
    problem p = small_problem();
    if (separate) add_targets(&p, CUBE, 211, 2);
    const farsum_input sources = {.data = p.source}, targets = {.data = p.target};
    const result r = blank_result_for(&p);
    farsum_plan *plan = new_team_plan(small_options());
    CHECK_OK(plan, is_judge() ? farsum_set_points(plan, p.sources, &sources, separate * p.targets,
                                                  separate ? &targets : NULL)
                              : farsum_set_points(plan, 0, NULL, 0, NULL));
    CHECK_OK(plan, is_judge() ? evaluate(plan, &p, &r) : farsum_evaluate(plan, NULL, NULL, NULL));
    check_whole(&p, &r, small_options().tolerance);
  }
}

/* As 32-bit indices and as a matrix, with the vectors running fastest. */
static void a_job_in_other_layouts(void) {
  const problem p = with_vectors(with_features(small_problem(), WITH_HESSIAN | WITH_SUBSET), 2);
  const share s = share_of(&p, SHUFFLED);
  const int64_t rows = s.own.n_active;
  farsum_plan *plan = new_team_plan(small_options());
  const result plain = solved(plan, &s.own);
  int32_t *active = scratch(rows * sizeof *active);
  double(*charges)[2] = scratch(s.own.sources * sizeof *charges),
  (*matrix)[9][2] = scratch(rows * sizeof *matrix);
  for (int64_t i = 0; i < rows; i++) active[i] = (int32_t)s.own.active[i];
  for (int64_t i = 0; i < 2 * s.own.sources; i++)
    charges[i / 2][i % 2] = vector_of(&s.own, i % 2).charge[i / 2];
  const result beside = blank_result_for(&s.own);
  job_arrays arrays;
  farsum_job job = job_for(&s.own, &beside, &arrays);
  arrays.charges =
      (farsum_input){.data = charges, .stride = sizeof *charges, .vector_stride = sizeof(double)};
  arrays.active = (farsum_input){.data = active, .type = FARSUM_INT32};
  arrays.hessian = (farsum_output){.data = matrix,
                                   .stride = sizeof *matrix,
                                   .component_stride = sizeof **matrix,
                                   .vector_stride = sizeof(double)};
  job.hessian = NULL, job.hessian_matrix = &arrays.hessian;
  CHECK_OK(plan, farsum_run(plan, &job));
  static const int entry[9] = {0, 3, 4, 3, 1, 5, 4, 5, 2};
  int64_t wrong = 0;
  for (int64_t i = 0; i < 2 * rows; i++)
    for (int k = 0; k < 9; k++) wrong += matrix[i % rows][k][i / rows] != plain.hessian[i][entry[k]];
  CHECK(wrong == 0 && !memcmp(beside.gradient, plain.gradient, plain.count * sizeof *plain.gradient));
}

const test arrays_tests[] = {
    TEST(layouts_do_not_change_the_result, QUICK),
    TEST(results_may_overwrite_the_inputs, 0),
    TEST(an_empty_rank_passes_null_arrays, QUICK),
    TEST(a_job_in_other_layouts, QUICK),
    {0},
};
