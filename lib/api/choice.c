#include "api/choice.h"

/* Points from which a GPU gains on host arrays, their way there and back included. */
enum { GPU_GAINS_FROM = 20000 };

/* In double, as a thread of a recent CPU sums them. */
#define PAIRS_A_SECOND 2e9

/* The ranks of a node share its GPUs out, unless their arrays are on one already. There must be one. */
static int device_for(const farsum_plan *plan, bool on_device) {
  const fs_ranks *ranks = plan->context.ranks;
  if (plan->cuda_state) return plan->context.device;
  const bool own = plan->wanted_device < 0 && ranks && !on_device;
  return own ? ranks->transport.rank_on_node % farsum_device_count() : plan->wanted_device;
}

static fs_double_rate rate_doubles(farsum_plan *plan, int device) {
  if (!plan->gpu_doubles.known || (!plan->cuda_state && plan->gpu_doubles.device != device))
    plan->gpu_doubles.rate = fs_cuda_rate_doubles(device);
  plan->gpu_doubles.known = true, plan->gpu_doubles.device = device;
  return plan->gpu_doubles.rate;
}

static bool is_slower_in_double(farsum_plan *plan) {
  const fs_double_rate gpu = rate_doubles(plan, device_for(plan, false));
  return gpu.cost > 1 && gpu.pairs_a_second < PAIRS_A_SECOND * plan->context.threads;
}

farsum_status fs_prefers_cuda(farsum_plan *plan, const fs_engine *engine, bool on_device, fs_choice *choice,
                              bool *cuda) {
  enum { ON_DEVICE, NO_GAIN, SLOWER_IN_DOUBLE, JOB_ON_DEVICE, FINDINGS };
  fs_ranks *ranks = plan->context.ranks;
  const bool enough = plan->gpu_always_gains || engine->whole.points / fs_rank_count(ranks) >= GPU_GAINS_FROM;
  const bool gains = enough && farsum_device_count() > 0;
  bool any[FINDINGS] = {on_device, !gains, gains && !on_device && is_slower_in_double(plan),
                        choice->job_on_device};
  FS_TRY(fs_any_over(ranks, any, FINDINGS));
  fs_request unfrozen = plan->request; /* freezing keeps the tree */
  unfrozen.frozen = false;
  choice->by_accuracy = !any[ON_DEVICE] && !any[NO_GAIN] && any[SLOWER_IN_DOUBLE];
  const bool cpu_gains =
      choice->by_accuracy && !any[JOB_ON_DEVICE] && !fs_near_field_starts_in_float(&unfrozen);
  *cuda = any[ON_DEVICE] || (!any[NO_GAIN] && !cpu_gains);
  choice->gpu_is_optional = *cuda && !any[ON_DEVICE];
  return FARSUM_OK;
}

farsum_status fs_choose_backend(farsum_plan *plan, farsum_backend wanted, bool on_device, fs_engine *engine,
                                fs_choice *choice) {
  bool cuda = wanted == FARSUM_BACKEND_CUDA;
  if (wanted == FARSUM_BACKEND_AUTO) FS_TRY(fs_prefers_cuda(plan, engine, on_device, choice, &cuda));
  fs_workspace **state = cuda ? &plan->cuda_state : &plan->cpu_state;
  if (cuda && !*state) {
    FS_TRY(fs_require_device(plan, plan->wanted_device));
    plan->context.device = device_for(plan, on_device);
    plan->context.double_cost = rate_doubles(plan, plan->context.device).cost;
  }
  if (cuda)
    FS_TRY(fs_max_over(plan->context.ranks, &plan->context.double_cost, 1)); /* all must choose alike */
  engine->backend = cuda ? fs_cuda_backend() : fs_cpu_backend();
  if (!*state) FS_TRY(engine->backend->create(&plan->context, state));
  engine->work = *state;
  return FARSUM_OK;
}
