/* Which back end, and which GPU, takes a plan's points. All ranks take the same back end. */
#ifndef FS_CHOICE_H
#define FS_CHOICE_H

#include "api/plan.h"

typedef struct {
  bool job_on_device;   /* given: the points are wanted for a job with arrays there */
  bool gpu_is_optional; /* it is CUDA, and the CPU would do */
  bool by_accuracy;     /* the CPU is quicker in double than this GPU, and slower in float */
} fs_choice;

/* What "auto" takes for the engine's points. */
farsum_status fs_prefers_cuda(farsum_plan *plan, const fs_engine *engine, bool on_device, fs_choice *choice,
                              bool *cuda);

/* Gives the engine its back end and state. */
farsum_status fs_choose_backend(farsum_plan *plan, farsum_backend wanted, bool on_device, fs_engine *engine,
                                fs_choice *choice);

#endif
