/* With "auto", all ranks go to the CPU when one rank's GPU is full or broken. */
#include "share.h"
#include "support/ailing_gpu.h"
#include "support/allocations.h"
#include "support/cells.h"
#include "support/memory.h"
#include "support/molecules.h"

static const options coarse = {.tolerance = 1e-2, .leaf_size = 8};

static void check_outcome(farsum_plan *plan, const share *s, const result *r, farsum_backend backend) {
  const result whole = gathered(s, r);
  CHECK(reported(plan, FARSUM_REPORT_BACKEND) == backend);
  check_whole(&s->whole, &whole, coarse.tolerance);
}

/* Two ranks try every allocation, and other numbers a sample. None fails in the first round, in which the
 * CUDA runtime makes its own. */
static void one_rank_runs_out_of_memory(void) {
  const problem p =
      with_vectors(with_features(new_problem(CUBE, SIGNED, 200, 1), WITH_SPLINE | OWN_LENGTHS), 2);
  const share s = share_of(&p, SHUFFLED);
  const int stride = ranks == 2 ? 1 : 2 * ranks + 3;
  int64_t doomed = -stride;
  break_gpu(NEVER, 0);
  for (bool reached = true; reached || !doomed;) {
    doomed += stride;
    describe("rank %d, allocation %lld", rank, (long long)doomed);
    const int mark = ownership_mark();
    const result r = blank_result_for(&s.own);
    farsum_plan *plan = automatic(new_team_plan(coarse));
    watch_allocations(is_last() ? doomed : 0);
    CHECK_OK(plan, set_points(plan, &s.own));
    CHECK_OK(plan, evaluate(plan, &s.own, &r));
    reached = largest_over_ranks((double)stop_watching_allocations().refused) > 0;
    check_outcome(plan, &s, &r, reached ? FARSUM_BACKEND_CPU : FARSUM_BACKEND_CUDA);
    release_since(mark);
  }
  CHECK(doomed > 20);
}

static void one_ranks_gpu_breaks(void) {
  const problem problems[] = {with_vectors(small_problem(), 3), in_cell(new_water(30, 1), CUBIC, "xyz")};
  break_gpu(NEVER, 0);
  for (int i = 0; i < COUNT(problems); i++)
    for (breakdown when = AT_START; when <= IN_STORE; when++) {
      describe("rank %d, problem %d, breakdown %d", rank, i, when);
      const int mark = ownership_mark();
      const share s = share_of(&problems[i], when);
      const result r = blank_result_for(&s.own);
      break_gpu(rank == ranks / 2 ? when : NEVER, when >= IN_SUM && problems[i].vectors > 1);
      farsum_plan *plan = automatic(new_team_plan(coarse));
      CHECK_OK(plan, set_share(plan, &s));
      CHECK_OK(plan, evaluate(plan, &s.own, &r));
      check_outcome(plan, &s, &r, FARSUM_BACKEND_CPU);
      release_since(mark);
    }
}

static void a_device_array_on_one_rank_keeps_all_on_the_gpu(void) {
  const problem p = small_problem();
  const share s = share_of(&p, SHUFFLED);
  farsum_input charges = {.data = s.own.charge};
  if (is_judge())
    charges = (farsum_input){.data = copy_to(backend_memory(), s.own.charge, s.own.sources * sizeof(double)),
                             .memory = FARSUM_DEVICE};
  break_gpu(is_last() ? IN_SUM : NEVER, 0);
  farsum_plan *plan = automatic(new_team_plan(coarse));
  CHECK_OK(plan, set_share(plan, &s));
  CHECK_STATUS(plan, farsum_evaluate(plan, &charges, NULL, NULL), FARSUM_ERROR_DEVICE);
  check_blame(plan, ranks - 1);
}

const test fallback_tests[] = {
    TEST(one_rank_runs_out_of_memory, 0),
    TEST(one_ranks_gpu_breaks, QUICK),
    TEST(a_device_array_on_one_rank_keeps_all_on_the_gpu, 0),
    {0},
};
