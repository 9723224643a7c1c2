#include "ailing_gpu.h"

#include "api/plan.h"
#include "boxes/steps.h"
#include "control/steps.h"
#include "mpi/steps.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker sets these names */
const fs_backend *__real_fs_cuda_backend(void);
fs_double_rate __real_fs_cuda_rate_doubles(int device);
farsum_status __real_fs_cuda_count_devices(fs_error *error, int *count);

static struct {
  bool provided, broken;
  breakdown when;
  int spared, waits;
  fs_double_rate doubles;
  fs_backend sound, ailing;
  fs_context *plans_context, own_context;
  fs_arena pinned;
} gpu;

const fs_backend *__wrap_fs_cuda_backend(void) {
  return gpu.provided ? &gpu.ailing : __real_fs_cuda_backend();
}

fs_double_rate __wrap_fs_cuda_rate_doubles(int device) {
  return gpu.provided ? gpu.doubles : __real_fs_cuda_rate_doubles(device);
}

farsum_status __wrap_fs_cuda_count_devices(fs_error *error, int *count) {
  *count = 1;
  return gpu.provided && !on_gpu() ? FARSUM_OK : __real_fs_cuda_count_devices(error, count);
}

#ifdef HAVE_CUDA
int __real_cudaStreamSynchronize(void *stream);

int __wrap_cudaStreamSynchronize(void *stream) {
  if (gpu.provided) gpu.waits++;
  return __real_cudaStreamSynchronize(stream);
}
#endif
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static farsum_status imitate_create(fs_context *context, fs_workspace **state) {
  context->device = 0;
  gpu.own_context = *context;
  gpu.own_context.host = gpu.pinned = fs_host_arena(&context->error);
  FS_TRY(fs_cpu_backend()->create(&gpu.own_context, state));
  (*state)->host_arena[FS_PINNED] = &gpu.pinned;
  return FARSUM_OK;
}

static void imitate_destroy(fs_workspace *state) {
  fs_arena_clear(&gpu.own_context.host), fs_arena_clear(&gpu.pinned);
  fs_cpu_backend()->destroy(state);
}

static farsum_status imitate_enter(fs_workspace *state) {
  (void)state;
  gpu.own_context.threads = gpu.plans_context->threads;
  return FARSUM_OK;
}

static void imitate_leave(fs_workspace *state) { (void)state; }

static farsum_status imitate_check_view(fs_workspace *state, const fs_view *view, const char *name) {
  (void)state, (void)view, (void)name;
  return FARSUM_OK;
}

/* The CPU needs lists in all of a lone plan's cells. */
static farsum_status imitate_build(fs_workspace *state, const fs_points *points, fs_tree_spec *spec) {
  spec->confined &= gpu.plans_context->ranks != NULL;
  return fs_cpu_backend()->build(state, points, spec);
}

static fs_backend imitation(void) {
  fs_backend table = *fs_cpu_backend();
  table.kind = FARSUM_BACKEND_CUDA;
  table.create = imitate_create, table.destroy = imitate_destroy;
  table.enter = imitate_enter, table.leave = imitate_leave;
  table.check_view = imitate_check_view, table.build = imitate_build;
  return table;
}

static farsum_status come_to(breakdown stage) {
  gpu.broken |= stage == gpu.when && gpu.spared-- == 0;
  return gpu.broken ? fs_fail(&gpu.plans_context->error, FARSUM_ERROR_DEVICE, "the GPU broke") : FARSUM_OK;
}

static farsum_status create(fs_context *context, fs_workspace **state) {
  gpu.plans_context = context;
  FS_TRY(come_to(AT_START));
  return gpu.sound.create(context, state);
}

static farsum_status enter(fs_workspace *state) {
  FS_TRY(come_to(AT_ONCE));
  return gpu.sound.enter(state);
}

static farsum_status build(fs_workspace *state, const fs_points *points, fs_tree_spec *spec) {
  FS_TRY(come_to(IN_SURVEY));
  FS_TRY(gpu.sound.build(state, points, spec));
  return come_to(IN_BUILD);
}

static farsum_status run_step(fs_workspace *state, int step, const void *job, int64_t items,
                              fs_tally *tally) {
  if (step == fs_measure_results_of_number || step == fs_assemble_target_number) FS_TRY(come_to(IN_SUM));
  if (step == fs_pack_result_number) FS_TRY(come_to(IN_STORE));
  return gpu.sound.run_step(state, step, job, items, tally);
}

static farsum_status store(fs_workspace *state, const fs_storing *job) {
  FS_TRY(gpu.sound.store(state, job));
  return come_to(IN_STORE);
}

static farsum_status wait_for(fs_workspace *state) {
  gpu.waits += !on_gpu();
  return gpu.sound.wait(state);
}

int waits_for_gpu(void) { return gpu.waits; }

static void withdraw(void *unused) {
  (void)unused;
  gpu.provided = false;
}

void break_gpu(breakdown when, int spared) {
  gpu.broken = false, gpu.when = when, gpu.spared = spared;
  if (gpu.provided) return;
  own(&gpu, withdraw);
  gpu.provided = true;
  gpu.ailing = gpu.sound = on_gpu() ? *__real_fs_cuda_backend() : imitation();
  gpu.ailing.create = create, gpu.ailing.enter = enter, gpu.ailing.build = build;
  gpu.doubles = (fs_double_rate){1, INFINITY};
  gpu.ailing.wait = wait_for;
  gpu.ailing.run_step = run_step, gpu.ailing.store = store;
}

void slow_gpu_down(double cost, double pairs_a_second) {
  break_gpu(NEVER, 0);
  gpu.doubles = (fs_double_rate){cost, pairs_a_second};
}

farsum_plan *automatic(farsum_plan *plan) {
  CHECK_OK(plan, farsum_set_backend(plan, FARSUM_BACKEND_AUTO));
  plan->gpu_always_gains = true;
  return plan;
}
