/* The CUDA back end on machines with two GPUs, an old driver, or a GPU that cannot be used. */
#include "fake_cuda.h"
#include "sum/backend.h"
#include "support/judge.h"
#include "support/runner.h"

#include <stdio.h>
#include <string.h>

enum { ENOUGH_FOR_A_GPU = 30000 };

static const options coarse = {.tolerance = 1e-2};

static void boot(void) { machine = (fake_machine){.driver_version = CUDART_VERSION}; }

static farsum_plan *plan_on(farsum_backend backend) {
  farsum_plan *plan = new_plan(coarse);
  CHECK_OK(plan, farsum_set_backend(plan, backend));
  return plan;
}

static void check_message(const farsum_plan *plan, const char *part) {
  CHECK_THAT(strstr(farsum_message(plan), part) != NULL, "\"%s\" lacks \"%s\"", farsum_message(plan), part);
}

static void check_auto_takes_the_cpu(const problem *p, const result *expected) {
  farsum_plan *plan = plan_on(FARSUM_BACKEND_AUTO);
  const result r = solved(plan, p);
  CHECK(same_bits(&r, expected) && reported(plan, FARSUM_REPORT_BACKEND) == FARSUM_BACKEND_CPU);
}

static void only_the_chosen_gpu_gets_a_context(void) {
  const problem p = new_problem(CUBE, EQUAL, ENOUGH_FOR_A_GPU, 1);
  for (int in_use = -1; in_use < FAKE_GPUS; in_use++)
    for (int wanted = -1; wanted < FAKE_GPUS; wanted++) {
      describe("the caller uses %d, and the plan is to use %d", in_use, wanted);
      const int mark = ownership_mark(), callers = FS_MAX(in_use, 0), plans = wanted < 0 ? callers : wanted;
      boot();
      if (in_use >= 0) CHECK(cudaSetDevice(in_use) == cudaSuccess);
      const fake_gpu *before = machine.current;
      farsum_plan *plan = plan_on(FARSUM_BACKEND_CUDA);
      CHECK_OK(plan, farsum_set_device(plan, wanted));
      CHECK_STATUS(plan, set_points(plan, &p), FARSUM_ERROR_OUT_OF_MEMORY);
      CHECK(machine.current == before);
      release_since(mark);
      CHECK(machine.current == before && machine.chosen == callers && machine.live_allocations == 0);
      for (int i = 0; i < FAKE_GPUS; i++) {
        CHECK(machine.gpu[i].has_context == (i == plans || i == in_use));
        CHECK((machine.gpu[i].allocations > 0) == (i == plans));
      }
    }
}

static void a_gpu_that_is_full_busy_or_old(void) {
  static const struct {
    fake_gpu gpu;
    farsum_status status;
    const char *cause;
  } cases[] = {
      {{0}, FARSUM_ERROR_OUT_OF_MEMORY, "device memory"},
      {{.start_error = cudaErrorMemoryAllocation}, FARSUM_ERROR_OUT_OF_MEMORY, "memory"},
      {{.start_error = cudaErrorDevicesUnavailable}, FARSUM_ERROR_NO_DEVICE, "busy"},
      {{.load_error = cudaErrorNoKernelImageForDevice}, FARSUM_ERROR_NO_DEVICE, "cannot run this build"}};
  const problem p = new_problem(CUBE, EQUAL, ENOUGH_FOR_A_GPU, 1);
  const result expected = solved_afresh(coarse, &p);
  for (int i = 0; i < COUNT(cases); i++) {
    describe("case %d", i);
    const int mark = ownership_mark();
    boot();
    machine.gpu[0] = cases[i].gpu;
    check_auto_takes_the_cpu(&p, &expected);
    CHECK(machine.live_allocations == 0 && machine.gpu[0].has_context == !cases[i].gpu.start_error);
    farsum_plan *plan = plan_on(FARSUM_BACKEND_CUDA);
    CHECK_STATUS(plan, set_points(plan, &p), cases[i].status);
    check_message(plan, cases[i].cause);
    release_since(mark);
    CHECK(!machine.gpu[1].has_context);
  }
}

static void an_old_driver_is_told_from_a_missing_one(void) {
  const problem p = new_problem(CUBE, EQUAL, ENOUGH_FOR_A_GPU, 1);
  const result expected = solved_afresh(coarse, &p);
  farsum_plan *plan = new_plan(coarse);
  char built_with[32];
  (void)snprintf(built_with, sizeof built_with, "built with %d.", CUDART_VERSION / 1000);
  machine = (fake_machine){.driver_version = 11040, .count_error = cudaErrorInsufficientDriver};
  CHECK_STATUS(plan, farsum_set_backend(plan, FARSUM_BACKEND_CUDA), FARSUM_ERROR_NO_DEVICE);
  check_message(plan, "driver is for CUDA 11.4");
  check_message(plan, built_with);
  CHECK(farsum_device_count() == 0);
  check_auto_takes_the_cpu(&p, &expected);

  machine.driver_version = 0;
  CHECK_STATUS(plan, farsum_set_backend(plan, FARSUM_BACKEND_CUDA), FARSUM_ERROR_NO_DEVICE);
  check_message(plan, "no CUDA driver");

  boot();
  machine.count_error = cudaErrorSystemDriverMismatch;
  CHECK_STATUS(plan, farsum_set_backend(plan, FARSUM_BACKEND_CUDA), FARSUM_ERROR_NO_DEVICE);
  check_message(plan, cudaGetErrorString(machine.count_error));
}

/* Once before the plan has taken the GPU, and once after. */
static void a_capture_is_refused_and_survives(void) {
  const problem p = new_problem(CUBE, EQUAL, ENOUGH_FOR_A_GPU, 1);
  cudaStream_t captured = (cudaStream_t)&machine;
  boot();
  for (int own_stream = 0; own_stream < 2; own_stream++) {
    farsum_plan *plan = plan_on(FARSUM_BACKEND_CUDA);
    CHECK_OK(plan, farsum_set_stream(plan, own_stream ? captured : NULL));
    for (int round = 0; round < 2; round++) {
      machine.capturing = captured;
      CHECK_STATUS(plan, set_points(plan, &p), FARSUM_ERROR_OPTION);
      check_message(plan, "graph");
      CHECK(!machine.capture_spoiled && !machine.current);
      machine.capturing = NULL;
      CHECK_STATUS(plan, set_points(plan, &p), FARSUM_ERROR_OUT_OF_MEMORY);
    }
  }
}

static void a_copy_from_the_host_has_read_its_source(void) {
  const fs_backend *backend = fs_cuda_backend();
  fs_context context = {.device = -1};
  fs_workspace *state = NULL;
  int reused = 7, arrived = 0;
  boot();
  if (backend->create(&context, &state) || backend->enter(state)) abandon(context.error.message);
  CHECK_OK(NULL, backend->copy(state, &arrived, &reused, sizeof reused));
  reused = 8;
  CHECK(cudaStreamSynchronize(NULL) == cudaSuccess && arrived == 7);
  backend->leave(state);
  backend->destroy(state);
}

int main(int argc, char **argv) {
  static const test tests[] = {
      TEST(only_the_chosen_gpu_gets_a_context, 0),       TEST(a_gpu_that_is_full_busy_or_old, 0),
      TEST(an_old_driver_is_told_from_a_missing_one, 0), TEST(a_capture_is_refused_and_survives, 0),
      TEST(a_copy_from_the_host_has_read_its_source, 0), {0}};
  return run_suites(argc, argv, (const test_suite[]){{"machines", tests}, {0}}, true);
}
