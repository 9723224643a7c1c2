/* A plan's life, and the start and end of a call. */
#include "api/plan.h"

#include <stdlib.h>

#include "api/boundaries.h"
#include "base/parallel.h"

static void join(farsum_plan *plan, const fs_transport *transport) {
  plan->spread.ranks = (fs_ranks){.transport = *transport, .host = &plan->context.host};
  plan->context.ranks = &plan->spread.ranks;
}

farsum_status farsum_plan_create(farsum_plan **plan) {
  static const fs_team_services services = {join, fs_set_indices};
  if (!plan) return FARSUM_ERROR_NULL;
  farsum_plan *made = *plan = fs_allocate_zeros(sizeof *made);
  if (!made) return FARSUM_ERROR_OUT_OF_MEMORY;
  made->context.host = fs_host_arena(&made->context.error);
  made->context.on_host = fs_cpu_loops();
  made->services = &services;
  made->wanted_device = -1;
  made->context.double_cost = 1;
  made->context.progress.pause = 0.1;
  made->request = (fs_request){.tolerance = 1e-6, .order = -1, .optimism = 1, .expected_vectors = 1};
  made->prefactor = 1;
  return FARSUM_OK;
}

void fs_drop_cuda_state(farsum_plan *plan) {
  fs_call call;
  farsum_plan_destroy(plan->batch.inner);
  plan->batch.inner = NULL;
  if (!plan->cuda_state) return;
  fs_begin_call(plan, &call);
  fs_cuda_backend()->destroy(plan->cuda_state);
  plan->cuda_state = NULL;
  (void)fs_end_call(&call, FARSUM_OK);
}

void farsum_plan_destroy(farsum_plan *plan) {
  if (!plan) return;
  fs_arena_clear(&plan->context.host);
  fs_drop_cuda_state(plan);
  if (plan->cpu_state) fs_cpu_backend()->destroy(plan->cpu_state);
  if (plan->context.ranks) plan->spread.ranks.transport.close(plan->spread.ranks.transport.link);
  free(plan);
}

const char *farsum_message(const farsum_plan *plan) {
  return plan ? plan->context.error.message : "plan: null pointer";
}

bool fs_touch(farsum_plan *plan) {
  if (plan) plan->context.error.message[0] = '\0';
  return plan != NULL;
}

void fs_begin_call(farsum_plan *plan, fs_call *call) {
  (void)fegetenv(&call->callers_mode);
  (void)fesetenv(FE_DFL_ENV);
  call->entered = NULL, call->ranks = NULL;
  (void)fs_touch(plan);
  plan->context.threads = plan->wanted_threads ? plan->wanted_threads : fs_default_threads();
  plan->spread.ranks.threads = plan->context.threads;
}

void fs_begin_joint_call(farsum_plan *plan, fs_call *call, const char *name, int account) {
  fs_begin_call(plan, call);
  plan->has_times = false;
  call->ranks = plan->context.ranks;
  fs_begin_collective(call->ranks, name, account);
}

farsum_status fs_enter_backend(fs_call *call, const fs_engine *engine) {
  if (!engine->backend->enter) return FARSUM_OK;
  FS_TRY(engine->backend->enter(engine->work));
  call->entered = engine->backend, call->work = engine->work;
  return FARSUM_OK;
}

farsum_status fs_end_call(fs_call *call, farsum_status status) {
  if (status != FARSUM_OK) status = fs_agree(call->ranks, status);
  if (call->entered) call->entered->leave(call->work);
  (void)fesetenv(&call->callers_mode);
  return status;
}

fs_context *fs_plan_context(farsum_plan *plan) { return &plan->context; }

void fs_plan_set_optimism(farsum_plan *plan, double factor) { plan->request.optimism = factor; }

void fs_discard_points(farsum_plan *plan) {
  plan->has_points = plan->has_pairs = plan->has_outcome = plan->has_results = plan->lacks_tree = false;
  plan->fallback.stage = FS_NO_FALLBACK;
}
