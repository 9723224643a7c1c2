/* On a GPU a time step expects to go as the one before did, and so waits once in each call. Whatever comes
 * instead, it gives the bits of a new plan. */
#include "support/ailing_gpu.h"
#include "support/judge.h"
#include "support/memory.h"

#include <stdlib.h>
#include <string.h>

enum { PARTICLES = 3000 };
static const options usual = {.tolerance = 1e-3, .leaf_size = 40};

static farsum_plan *plan_on_gpu(options o) {
  farsum_plan *plan = new_plan(o);
  CHECK_OK(plan, farsum_set_backend(plan, FARSUM_BACKEND_CUDA));
  return plan;
}

static farsum_input on_device(const void *data, size_t doubles) {
  return (farsum_input){.data = copy_to(backend_memory(), data, doubles * sizeof(double)),
                        .memory = FARSUM_DEVICE};
}

typedef struct {
  farsum_status status;
  int waits[2]; /* for the points, and for the sum */
  result found;
} step_taken;

static step_taken take_step(farsum_plan *plan, const problem *p) {
  step_taken step = {.found = blank_result(p->sources)};
  const farsum_input positions = on_device(p->source, 3 * p->sources),
                     charges = on_device(p->charge, p->sources);
  const farsum_output gradient = {.data = (void *)on_device(step.found.gradient, 3 * p->sources).data,
                                  .memory = FARSUM_DEVICE};
  const int before = waits_for_gpu();
  step.status = farsum_set_points(plan, p->sources, &positions, 0, NULL);
  step.waits[0] = waits_for_gpu() - before;
  if (step.status == FARSUM_OK) step.status = farsum_evaluate(plan, &charges, NULL, &gradient);
  step.waits[1] = waits_for_gpu() - before - step.waits[0];
  step.found.gradient = copy_from(backend_memory(), gradient.data, 3 * p->sources * sizeof(double));
  return step;
}

static void a_steady_step_waits_once_in_each_call(void) {
  break_gpu(NEVER, 0);
  for (geometry shape = CUBE; shape <= PLUMMER; shape++) {
    const int mark = ownership_mark();
    const problem p = new_problem(shape, EQUAL, PARTICLES, 1);
    farsum_plan *plan = plan_on_gpu(usual);
    for (int i = 0; i < 4; i++) {
      describe("shape %d, step %d", shape, i);
      for (int64_t j = 0; j < PARTICLES; j++) p.source[j][j % 3] += 1e-4 * (double)(j % 7 - 3);
      const step_taken step = take_step(plan, &p);
      CHECK_OK(plan, step.status);
      if (i > 0)
        CHECK_THAT(step.waits[0] == on_gpu() && step.waits[1] == 1, "%d and %d waits", step.waits[0],
                   step.waits[1]);
    }
    release_since(mark);
  }
}

enum {
  LIKE,
  LARGER,
  SMALLER,
  BOTH_SIGNS,
  NONE,
  ONE_HEAVY,
  CLUSTERED,
  DEEP_CLUMP,
  PILE,
  FEWER,
  BAD_CHARGE,
  BAD_POINT,
  SURPRISES
};

static problem surprise(int kind) {
  const charge_law law = kind == BOTH_SIGNS ? SIGNED : EQUAL;
  problem p = new_problem(kind == CLUSTERED ? PLUMMER : CUBE, law, PARTICLES - (kind == FEWER), 2);
  for (int64_t i = 0; i < p.sources; i++) {
    p.charge[i] *= kind == LARGER ? 1e200 : kind == SMALLER ? 1e-200 : kind != NONE;
    for (int k = 0; k < 3 && i < PARTICLES / 4; k++)
      p.source[i][k] *= kind == DEEP_CLUMP ? 1e-9 : kind != PILE;
  }
  /* Of the same scale, so that only the choice of grades is surprised. */
  for (int64_t i = 1; kind == ONE_HEAVY && i < p.sources; i++) p.charge[i] *= 1e-9;
  if (kind == BAD_CHARGE) p.charge[7] = NAN;
  if (kind == BAD_POINT) p.source[7][1] = INFINITY;
  return p;
}

static bool same_gradients(const step_taken *a, const step_taken *b) {
  return a->status == b->status &&
         !memcmp(a->found.gradient, b->found.gradient, a->found.count * sizeof *a->found.gradient);
}

static step_taken first_step(const problem *p) {
  const int mark = ownership_mark();
  const result kept = {.count = p->sources, .gradient = malloc(p->sources * sizeof *kept.gradient)};
  step_taken step = take_step(plan_on_gpu(usual), p);
  memcpy(kept.gradient, step.found.gradient, p->sources * sizeof *kept.gradient);
  release_since(mark); /* the imitation serves one plan at a time */
  own(kept.gradient, free);
  step.found = kept;
  return step;
}

static void a_surprise_changes_no_bit(void) {
  break_gpu(NEVER, 0);
  const problem ordinary = new_problem(CUBE, EQUAL, PARTICLES, 1);
  const step_taken expected = first_step(&ordinary);
  for (int kind = 0; kind < SURPRISES; kind++) {
    describe("surprise %d", kind);
    const int mark = ownership_mark();
    const problem p = surprise(kind);
    const step_taken fresh = first_step(&p);
    CHECK(fresh.status == (kind >= BAD_CHARGE ? FARSUM_ERROR_NOT_FINITE : FARSUM_OK));
    farsum_plan *plan = plan_on_gpu(usual);
    for (int i = 0; i < 5; i++) {
      const step_taken step = take_step(plan, i == 2 || i == 3 ? &p : &ordinary);
      CHECK_THAT(same_gradients(&step, i == 2 || i == 3 ? &fresh : &expected), "step %d", i);
    }
    release_since(mark);
  }
}

static void refused_input_keeps_a_steady_plans_results(void) {
  break_gpu(NEVER, 0);
  const problem p = new_problem(PLUMMER, EQUAL, PARTICLES, 1), bad_point = surprise(BAD_POINT);
  const farsum_input bad_charges = on_device(surprise(BAD_CHARGE).charge, PARTICLES),
                     charges = on_device(p.charge, PARTICLES);
  farsum_plan *plan = plan_on_gpu(usual);
  double energy[3] = {0};
  for (int i = 0; i < 2; i++) CHECK_OK(plan, take_step(plan, &p).status);
  CHECK_OK(plan, farsum_energy(plan, &energy[0]));
  CHECK_STATUS(plan, take_step(plan, &bad_point).status, FARSUM_ERROR_NOT_FINITE);
  CHECK_STATUS(plan, farsum_evaluate(plan, &bad_charges, NULL, NULL), FARSUM_ERROR_NOT_FINITE);
  CHECK_OK(plan, farsum_energy(plan, &energy[1]));
  CHECK_OK(plan, farsum_run(plan, &(farsum_job){.charges = &charges, .energies = &energy[2]}));
  CHECK(energy[0] != 0 && energy[1] == energy[0] && energy[2] == energy[0]);
}

const test steady_tests[] = {
    TEST(a_steady_step_waits_once_in_each_call, 0),
    TEST(a_surprise_changes_no_bit, 0),
    TEST(refused_input_keeps_a_steady_plans_results, QUICK),
    {0},
};
