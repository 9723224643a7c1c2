/* What only the CUDA back end has: streams, a current device, and pointers of two kinds. */
#include "support/judge.h"
#include "support/memory.h"
#include "support/refusal.h"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>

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

typedef struct {
  problem p;
  result r;
  farsum_status status;
  CUresult (*get_context)(CUcontext *);
  CUcontext left;
} errand;

static void *run_errand(void *data) {
  errand *e = data;
  e->status = solve_in_own_plan(small_options(), &e->p, &e->r);
  return e->get_context(&e->left) == CUDA_SUCCESS ? e : NULL;
}

static void a_thread_without_a_context_is_left_without_one(void) {
  errand e = {.p = small_problem()};
  const result expected = solved_afresh(small_options(), &e.p);
  e.r = blank_result_for(&e.p);
  e.get_context = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuCtxGetCurrent");
  pthread_t thread;
  void *done = NULL;
  if (!e.get_context || pthread_create(&thread, NULL, run_errand, &e)) abandon("no driver, or no thread");
  CHECK(!pthread_join(thread, &done) && done && !e.left);
  CHECK(e.status == FARSUM_OK && same_bits(&e.r, &expected));
}

/* By a plan that is at work, by one that has yet to take the GPU, and by one on the default stream. */
static void a_capture_is_refused_and_survives(void) {
  const trial t = new_trial();
  farsum_plan *fresh = new_plan(small_options()), *on_default = new_plan(small_options());
  int *flag = copy_to(FARSUM_DEVICE, &(int){0}, sizeof(int));
  cudaStream_t stream = NULL;
  cudaGraph_t graph = NULL;
  size_t nodes = 0;
  CHECK_CUDA(cudaStreamCreate(&stream));
  own(stream, destroy_stream);
  CHECK_OK(t.plan, farsum_set_stream(t.plan, stream));
  CHECK_OK(fresh, farsum_set_stream(fresh, stream));
  CHECK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK_STATUS(t.plan, evaluate(t.plan, &t.p, &t.out), FARSUM_ERROR_OPTION);
  CHECK_STATUS(fresh, set_points(fresh, &t.p), FARSUM_ERROR_OPTION);
  CHECK_STATUS(on_default, set_points(on_default, &t.p), FARSUM_ERROR_OPTION);
  CHECK_CUDA(cudaMemsetAsync(flag, 1, sizeof *flag, stream));
  CHECK_CUDA(cudaStreamEndCapture(stream, &graph));
  CHECK(graph && cudaGraphGetNodes(graph, NULL, &nodes) == cudaSuccess && nodes == 1);
  if (graph) CHECK_CUDA(cudaGraphDestroy(graph));
  const result r = evaluated(t.plan, &t.p);
  CHECK(same_bits(&r, &t.before));
  CHECK_OK(t.plan, farsum_set_stream(t.plan, NULL));
}

static void free_ballast(void *data) { CHECK_CUDA(cudaFree(data)); }

static void fill_the_gpu(void) {
  void *data = NULL;
  for (size_t bytes = (size_t)1 << 40; bytes >= 1 << 18; bytes /= 2)
    while (cudaMalloc(&data, bytes) == cudaSuccess) own(data, free_ballast);
  (void)cudaGetLastError();
}

static farsum_plan *automatic_plan(double tolerance) {
  farsum_plan *plan = new_plan((options){.tolerance = tolerance});
  CHECK_OK(plan, farsum_set_backend(plan, FARSUM_BACKEND_AUTO));
  return plan;
}

static void auto_survives_a_gpu_that_fills_up(void) {
  const problem p = new_problem(CUBE, SIGNED, 200000, 1);
  const truth t = find_truth(&p);
  farsum_plan *with_tree = automatic_plan(1e-3), *with_sum = automatic_plan(1e-3),
              *fresh = automatic_plan(1e-3);
  CHECK_OK(with_tree, set_points(with_tree, &p));
  CHECK(reported(with_tree, FARSUM_REPORT_BACKEND) == FARSUM_BACKEND_CUDA);
  solved(with_sum, &p);
  fill_the_gpu();
  double energy = 0;
  CHECK_OK(with_sum, farsum_energy(with_sum, &energy));
  CHECK(reported(with_sum, FARSUM_REPORT_M2L_PAIRS) > 0);
  const result first = solved(fresh, &p), second = evaluated(with_tree, &p);
  check_contract(&t, &first, 1e-3);
  CHECK(same_bits(&first, &second));
  CHECK(reported(fresh, FARSUM_REPORT_BACKEND) == FARSUM_BACKEND_CPU);
  CHECK(reported(with_tree, FARSUM_REPORT_BACKEND) == FARSUM_BACKEND_CPU);
}

/* The one test to run from a build for a newer GPU than this. */
static void auto_takes_the_gpu_only_if_the_build_has_code_for_it(void) {
  const problem p = new_problem(CUBE, SIGNED, 200000, 1);
  const truth t = find_truth(&p);
  farsum_plan *on_cuda = new_plan((options){.tolerance = 1e-3}), *plan = automatic_plan(1e-3);
  const farsum_status status = set_points(on_cuda, &p);
  note("%s", status ? farsum_message(on_cuda) : "the GPU runs this build");
  CHECK(status == FARSUM_OK || status == FARSUM_ERROR_NO_DEVICE);
  const result r = solved(plan, &p);
  check_contract(&t, &r, 1e-3);
  CHECK(reported(plan, FARSUM_REPORT_BACKEND) == (status ? FARSUM_BACKEND_CPU : FARSUM_BACKEND_CUDA));
}

const test device_tests[] = {
    TEST(work_is_ordered_on_the_callers_stream, GPU_ONLY),
    TEST(a_device_array_selects_cuda_and_the_cpu_refuses_it, GPU_ONLY | QUICK),
    TEST(device_arrays_described_as_on_the_host, GPU_ONLY),
    TEST(the_current_device_is_kept, GPU_ONLY),
    TEST(a_thread_without_a_context_is_left_without_one, GPU_ONLY),
    TEST(a_capture_is_refused_and_survives, GPU_ONLY),
    TEST(auto_survives_a_gpu_that_fills_up, GPU_ONLY),
    TEST(auto_takes_the_gpu_only_if_the_build_has_code_for_it, GPU_ONLY),
    {0},
};
