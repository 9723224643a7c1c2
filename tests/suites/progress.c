/* The callback that follows a long sum, and may cancel it. */
#include "api/plan.h"
#include "support/cells.h"
#include "support/judge.h"

#include <pthread.h>

typedef struct {
  pthread_t caller;
  int calls, cancel_at;
  bool well_formed;
} listener;

static int listen(void *data, farsum_report_item phase, double done) {
  listener *heard = data;
  heard->well_formed &= pthread_equal(heard->caller, pthread_self()) && done >= 0 && done <= 1 &&
                        phase >= FARSUM_REPORT_TREE_SECONDS && phase <= FARSUM_REPORT_EXCLUSION_SECONDS;
  return heard->calls++ == heard->cancel_at;
}

/* With no pause between reports, the sum is cancelled at places all through it. */
static void check_cancelling(options o, const problem *p, int64_t samples) {
  farsum_plan *plan = new_plan(o);
  listener heard = {pthread_self(), 0, -1, true};
  CHECK_OK(plan, farsum_set_verify(plan, samples));
  const result whole = solved(plan, p);
  CHECK_OK(plan, farsum_set_progress(plan, listen, &heard));
  fs_plan_context(plan)->progress.pause = 0;
  for (int cancel_at = 0, cancelled = 1; cancelled; cancel_at += 1 + cancel_at / 4) {
    const int mark = ownership_mark();
    const result r = blank_result_for(p);
    heard.calls = 0, heard.cancel_at = cancel_at;
    const farsum_status status = evaluate(plan, p, &r);
    cancelled = heard.calls > cancel_at;
    CHECK_STATUS(plan, status, cancelled ? FARSUM_ERROR_CANCELLED : FARSUM_OK);
    CHECK(cancelled ? heard.calls == cancel_at + 1 && is_blank(&r) : cancel_at > 0 && same_bits(&r, &whole));
    release_since(mark);
  }
  CHECK(heard.well_formed);
}

static void a_cancelled_sum_writes_nothing_and_spoils_nothing(void) {
  const problem plain = new_problem(DISC, FIRST_HEAVY, 1500, 1),
                softened = with_features(plain, WITH_PLUMMER);
  const problem periodic = in_cell(new_problem(CUBE, SIGNED, 300, 1), TRICLINIC, "xyz");
  const options o = {.tolerance = 1e-3, .leaf_size = 16, .threads = 2};
  check_cancelling(o, &plain, 20);
  check_cancelling(o, &softened, 0);
  check_cancelling(o, &periodic, 5);
  const problem even = in_cell(new_problem(CUBE, SIGNED, 3000, 1), TRICLINIC, "xyz");
  check_cancelling((options){.tolerance = 1e-3, .threads = 2}, &even, 0);
  check_cancelling((options){.tolerance = 1e-3, .method = FARSUM_DIRECT}, &plain, 0);
}

static int note_and_cancel(void *data, farsum_report_item phase, double done) {
  *(double *)data = done;
  return phase == FARSUM_REPORT_P2P_SECONDS;
}

/* It would take minutes. */
static void one_long_pass_is_cancelled_in_its_midst(void) {
  const problem p = new_problem(CUBE, EQUAL, on_gpu() ? 8000000 : 800000, 1);
  const result r = blank_result_for(&p);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-3, .method = FARSUM_DIRECT});
  double done = 1;
  CHECK_OK(plan, set_points(plan, &p));
  CHECK_OK(plan, farsum_set_progress(plan, note_and_cancel, &done));
  CHECK_STATUS(plan, evaluate(plan, &p, &r), FARSUM_ERROR_CANCELLED);
  CHECK_AT_MOST(done, 0.5);
}

const test progress_tests[] = {
    TEST(a_cancelled_sum_writes_nothing_and_spoils_nothing, 0),
    TEST(one_long_pass_is_cancelled_in_its_midst, 0),
    {0},
};
