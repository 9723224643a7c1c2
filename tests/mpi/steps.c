/* A plan that is used again and again, and beside others. */
#include "api/plan.h"
#include "share.h"
#include "support/allocations.h"
#include "support/cells.h"
#include "support/molecules.h"

static problem problem_of_step(int step) {
  static const int features[] = {0, WITH_PLUMMER, WITH_DIPOLES | WITH_SUBSET, OWN_LENGTHS | WITH_HESSIAN};
  static const int64_t sizes[] = {600, 1200, 200, 0, 900, 300};
  problem p = new_problem(step % 2 ? PLUMMER : CUBE, SIGNED, sizes[step % COUNT(sizes)], step);
  if (step % 5 == 4) add_targets(&p, SPHERE, 300, 1);
  p = with_features(p, features[step % COUNT(features)]);
  return step % 6 == 2 ? in_cell(with_exclusions(p, 1), CUBIC, "xyz") : p;
}

static void a_used_plan_gives_the_bits_of_a_new_one(void) {
  options threaded = small_options();
  threaded.threads = 1 + rank % 2;
  farsum_plan *plan = new_team_plan(threaded);
  for (int step = 0; step < 8; step++) {
    describe("step %d", step);
    const int mark = ownership_mark();
    const problem p = problem_of_step(step);
    const share s = share_of(&p, step);
    CHECK_OK(plan, farsum_set_cell(plan, NULL, NULL));
    CHECK_OK(plan, farsum_set_exclusions(plan, 0, NULL, NULL, NULL));
    CHECK_OK(plan, farsum_mpi_set_indices(plan, 0, NULL));
    const result r = solved_by_team(plan, &s), fresh = solved_by_team(new_team_plan(small_options()), &s);
    CHECK(same_bits(&r, &fresh));
    check_whole(&p, &r, small_options().tolerance);
    release_since(mark);
  }
}

/* Stand-ins and images were made for the first job, and must be made again for these. */
static void jobs_and_tolerances_change_on_the_same_points(void) {
  static const int features[] = {0, WITH_SUBSET, WITH_HESSIAN | WITH_DIPOLES, 0};
  for (int space = 0; space < 3; space++) {
    const int law = space == 1 ? WITH_PLUMMER : 0;
    const problem points = in_cell(with_features(new_problem(CUBE, SIGNED, space == 2 ? 250 : 900, 1), law),
                                   CUBIC, space == 2 ? "xyz" : "");
    const share first = share_of(&points, SHUFFLED);
    farsum_plan *plan = new_team_plan((options){.tolerance = 1e-2, .leaf_size = 16});
    CHECK_OK(plan, set_share(plan, &first));
    for (int i = 0; i < COUNT(features); i++) {
      describe("space %d, job %d", space, i);
      const double tolerance = i % 2 ? 1e-6 : 1e-3;
      const problem p = with_features(with_new_charges(&points, i, i), features[i] | law);
      const share s = share_of(&p, SHUFFLED);
      CHECK_OK(plan, farsum_set_tolerance(plan, tolerance));
      const result r = evaluated_by_team(plan, &s);
      check_whole(&p, &r, tolerance);
    }
  }
}

static void a_tolerance_set_after_the_points_gives_the_same_bits(void) {
  const problem p = new_problem(PLUMMER, SIGNED, 6000, 1);
  const share s = share_of(&p, SHUFFLED);
  farsum_plan *late = new_team_plan((options){.tolerance = 1e-2});
  CHECK_OK(late, set_share(late, &s));
  CHECK_OK(late, farsum_set_tolerance(late, 1e-6));
  const result r = evaluated_by_team(late, &s);
  const result expected = solved_by_team(new_team_plan((options){.tolerance = 1e-6}), &s);
  CHECK(same_bits(&r, &expected));
}

static int cancel_after(void *calls_left, farsum_report_item phase, double done) {
  (void)phase, (void)done;
  return (*(int *)calls_left)-- == 0;
}

static void one_rank_cancels_the_sum_of_all(void) {
  for (int step = 0; step < 3; step++) {
    const problem p = problem_of_step(step);
    const share s = share_of(&p, SHUFFLED);
    const result expected = blank_result_for(&s.own);
    farsum_plan *plan = new_team_plan(small_options());
    int calls_left = 0;
    CHECK_OK(plan, set_share(plan, &s));
    CHECK_OK(plan, evaluate(plan, &s.own, &expected));
    CHECK_OK(plan, farsum_set_progress(plan, is_last() ? cancel_after : NULL, &calls_left));
    fs_plan_context(plan)->progress.pause = 0;
    for (int cancel_at = 0, cancelled = 1; cancelled; cancel_at += 1 + cancel_at / 2) {
      describe("rank %d, problem %d, cancelled at report %d", rank, step, cancel_at);
      const result r = blank_result_for(&s.own);
      calls_left = cancel_at;
      const farsum_status status = evaluate(plan, &s.own, &r);
      cancelled = largest_over_ranks(calls_left < 0) > 0;
      CHECK_STATUS(plan, status, cancelled ? FARSUM_ERROR_CANCELLED : FARSUM_OK);
      CHECK(cancelled ? is_blank(&r) : cancel_at > 0 && same_bits(&r, &expected));
    }
  }
}

static void a_steady_step_allocates_nothing(void) {
  for (int step = 0; step < 3; step++) {
    describe("rank %d, problem %d", rank, step);
    const problem p = problem_of_step(step);
    const share s = share_of(&p, SHUFFLED);
    const result r = blank_result_for(&s.own);
    farsum_plan *plan = new_team_plan(small_options());
    CHECK_OK(plan, set_share(plan, &s));
    CHECK_OK(plan, evaluate(plan, &s.own, &r));
    watch_allocations(0);
    CHECK_OK(plan, farsum_set_points(plan, s.own.sources, &(farsum_input){.data = s.own.source}, 0, NULL));
    CHECK_OK(plan, evaluate(plan, &s.own, &r));
    CHECK(stop_watching_allocations().attempts == 0);
  }
}

static void a_frozen_plan_is_linear(void) {
  const problem first = new_problem(PLUMMER, SIGNED, 800, 1), second = with_new_charges(&first, FEW_HEAVY, 2);
  const problem sum = with_new_charges(&first, EQUAL, 0);
  scale_values(second.sources, second.charge, 1e-6);
  for (int64_t i = 0; i < sum.sources; i++) sum.charge[i] = first.charge[i] + second.charge[i];
  const share s[3] = {share_of(&first, SORTED), share_of(&second, SORTED), share_of(&sum, SORTED)};
  farsum_plan *plan = new_team_plan(small_options());
  solved_by_team(plan, &s[0]);
  CHECK_OK(plan, farsum_set_frozen(plan, 1));
  result r[3];
  for (int i = 0; i < 3; i++) r[i] = evaluated_by_team(plan, &s[i]);
  if (!is_judge()) return;
  const truth of_first = find_truth(&first), of_second = find_truth(&second);
  CHECK_AT_MOST(nonlinearity(r, &of_first, &of_second), 1e-13);
  check_contract(&of_first, &r[0], small_options().tolerance);
}

/* Each half has the whole on its first rank. The plans outlive the communicator that they were given. */
static void each_communicator_has_its_own_system(void) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  farsum_plan *plan = new_plan_on(half, small_options());
  MPI_Comm_free(&half);
  problem p = new_problem(rank % 2 ? CUBE : PLUMMER, SIGNED, rank < 2 ? 600 : 0, rank);
  for (int round = 0; round <= rank % 2; round++) {
    const result r = solved(plan, &p);
    const truth t = find_truth(&p);
    check_contract(&t, &r, small_options().tolerance);
  }
}

static void the_callers_messages_are_left_alone(void) {
  int received = -1, arrived = 1;
  MPI_Request request = MPI_REQUEST_NULL;
  const problem p = small_problem();
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  check_team_solution(small_options(), &p, SHUFFLED);
  MPI_Test(&request, &arrived, MPI_STATUS_IGNORE);
  MPI_Send(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(!arrived && received == rank);
}

const test steps_tests[] = {
    TEST(a_used_plan_gives_the_bits_of_a_new_one, 0),
    TEST(jobs_and_tolerances_change_on_the_same_points, 0),
    TEST(a_tolerance_set_after_the_points_gives_the_same_bits, 0),
    TEST(one_rank_cancels_the_sum_of_all, 0),
    TEST(a_steady_step_allocates_nothing, 0),
    TEST(a_frozen_plan_is_linear, QUICK),
    TEST(each_communicator_has_its_own_system, 0),
    TEST(the_callers_messages_are_left_alone, 0),
    {0},
};
