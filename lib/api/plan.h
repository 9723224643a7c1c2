/* The plan behind the public handle. */
#ifndef FS_PLAN_H
#define FS_PLAN_H

#include <fenv.h>

#include "schedule/driver.h"

struct farsum_plan {
  fs_context context;
  fs_request request;
  farsum_backend wanted_backend;
  int wanted_threads;
  double prefactor;
  farsum_softening kernel;
  double common_length; /* of the softening */

  /* Both back ends keep their memory, so that refused points leave the present ones in place. */
  void *cpu_state, *cuda_state;
  fs_buffer samples, ranges;

  bool has_points, separate_targets;
  fs_engine engine;
  double length_scale; /* the tree's unit of length is the caller's divided by this */

  bool has_pairs; /* counted for a report, since the tree or the subset last changed */
  fs_pair_counts pairs;

  bool has_outcome, has_results;
  fs_outcome outcome;
  int kept_order;      /* of the latest sum that adapted to the present tolerance */
  double charge_scale; /* like `length_scale` */
  double result_prefactor;
};

/* A call that computes runs in the default floating-point mode, and leaves the caller's as it was. */
typedef struct {
  fenv_t callers_mode;
  const fs_backend *entered;
  void *state;
} fs_call;

void fs_begin_call(farsum_plan *plan, fs_call *call);
farsum_status fs_enter_backend(fs_call *call, const fs_backend *backend, void *state);
farsum_status fs_end_call(fs_call *call, farsum_status status);

/* Starts a call that only sets or reads the plan. False if there is no plan. */
bool fs_touch(farsum_plan *plan);

void fs_discard_points(farsum_plan *plan);

/* Refuses a device that the CUDA back end could not use; -1 is the current one. */
farsum_status fs_require_device(farsum_plan *plan, int device);

/* For tests. */
fs_context *fs_plan_context(farsum_plan *plan);
void fs_plan_set_optimism(farsum_plan *plan, double factor);

#endif
