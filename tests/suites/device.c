/* What only the CUDA back end has: streams, a current device, and pointers of two kinds. */
#include "support/judge.h"
#include "support/memory.h"
#include "support/refusal.h"

#include <cuda_runtime_api.h>

#define CHECK_CUDA(call) CHECK((call) == cudaSuccess)

static void destroy_stream(void *stream) { CHECK_CUDA(cudaStreamDestroy(stream)); }

/* Work ahead of the inputs' copies, so that a kernel on any other stream would find the inputs missing. */
static void delay(cudaStream_t stream, void *ballast, size_t bytes) {
  for (int i = 0; i < 100; i++) CHECK_CUDA(cudaMemsetAsync(ballast, i, bytes, stream));
}

static void work_is_ordered_on_the_callers_stream(void) {
  const problem p = small_problem();
  const size_t scalars = p.sources * sizeof(double), vectors = 3 * scalars, ballast_bytes = 64 << 20;
  const result expected = solved_afresh(small_options(), &p), r = blank_result(p.targets);
  void *ballast = copy_to(FARSUM_DEVICE, scratch(ballast_bytes), ballast_bytes);
  void *ready_points = copy_to(FARSUM_DEVICE, p.source, vectors),
       *points = copy_to(FARSUM_DEVICE, r.gradient, vectors);
  void *ready_charges = copy_to(FARSUM_DEVICE, p.charge, scalars),
       *charges = copy_to(FARSUM_DEVICE, r.potential, scalars);
  const farsum_output potential = {.data = copy_to(FARSUM_DEVICE, r.potential, scalars),
                                   .memory = FARSUM_DEVICE};
  const farsum_output gradient = {.data = copy_to(FARSUM_DEVICE, r.gradient, vectors),
                                  .memory = FARSUM_DEVICE};
  cudaStream_t stream = NULL;
  CHECK_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  own(stream, destroy_stream);
  farsum_plan *plan = new_plan(small_options());
  CHECK_OK(plan, farsum_set_stream(plan, stream));
  solved(plan, &p); /* allocations would synchronise the device */

  delay(stream, ballast, ballast_bytes);
  CHECK_CUDA(cudaMemcpyAsync(points, ready_points, vectors, cudaMemcpyDeviceToDevice, stream));
  CHECK_OK(plan, farsum_set_points(plan, p.sources, &(farsum_input){.data = points, .memory = FARSUM_DEVICE},
                                   0, NULL));
  delay(stream, ballast, ballast_bytes);
  CHECK_CUDA(cudaMemcpyAsync(charges, ready_charges, scalars, cudaMemcpyDeviceToDevice, stream));
  CHECK_OK(plan, farsum_evaluate(plan, &(farsum_input){.data = charges, .memory = FARSUM_DEVICE}, &potential,
                                 &gradient));
  CHECK_CUDA(cudaMemcpyAsync(r.potential, potential.data, scalars, cudaMemcpyDeviceToHost, stream));
  CHECK_CUDA(cudaMemcpyAsync(r.gradient, gradient.data, vectors, cudaMemcpyDeviceToHost, stream));
  CHECK_CUDA(cudaStreamSynchronize(stream));
  CHECK(same_bits(&r, &expected));
}

static void a_device_array_selects_cuda_and_the_cpu_refuses_it(void) {
  const problem p = small_problem();
  const truth t = find_truth(&p);
  const farsum_input sources = {.data = copy_to(FARSUM_DEVICE, p.source, p.sources * sizeof *p.source),
                                .memory = FARSUM_DEVICE};
  farsum_plan *plan = new_plan((options){.tolerance = 1e-6});
  CHECK_OK(plan, farsum_set_backend(plan, FARSUM_BACKEND_CPU));
  CHECK_STATUS(plan, farsum_set_points(plan, p.sources, &sources, 0, NULL), FARSUM_ERROR_POINTER);
  CHECK_OK(plan, farsum_set_backend(plan, FARSUM_BACKEND_AUTO));
  CHECK_OK(plan, farsum_set_points(plan, p.sources, &sources, 0, NULL));
  const result r = evaluated(plan, &p);
  check_contract(&t, &r, 1e-6);
  CHECK(reported(plan, FARSUM_REPORT_BACKEND) == FARSUM_BACKEND_CUDA);
}

static void device_arrays_described_as_on_the_host(void) {
  const trial t = new_trial();
  const farsum_input charges = {.data = copy_to(FARSUM_DEVICE, t.p.charge, t.p.sources * sizeof(double))};
  CHECK_REFUSED(&t, farsum_evaluate(t.plan, &charges, &t.potential, &t.gradient), FARSUM_ERROR_POINTER,
                "charges");
  CHECK_CUDA(cudaGetLastError());
}

/* With several GPUs the plan runs on another one than the caller's. */
static void the_current_device_is_kept(void) {
  const problem p = small_problem();
  const truth t = find_truth(&p);
  const int mark = ownership_mark();
  int before = -1, after = -2;
  CHECK_CUDA(cudaGetDevice(&before));
  farsum_plan *plan = new_plan(small_options());
  CHECK_OK(plan, farsum_set_device(plan, (before + 1) % farsum_device_count()));
  const result r = solved(plan, &p);
  check_contract(&t, &r, small_options().tolerance);
  release_since(mark);
  CHECK_CUDA(cudaGetDevice(&after));
  CHECK(after == before);
}

const test device_tests[] = {
    TEST(work_is_ordered_on_the_callers_stream, GPU_ONLY),
    TEST(a_device_array_selects_cuda_and_the_cpu_refuses_it, GPU_ONLY | QUICK),
    TEST(device_arrays_described_as_on_the_host, GPU_ONLY),
    TEST(the_current_device_is_kept, GPU_ONLY),
    {0},
};
