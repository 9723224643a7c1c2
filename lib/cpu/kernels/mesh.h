/* The loops around the passes of softening's meshes (soft/mesh/passes.h). */
#ifndef FS_KERNELS_MESH_H
#define FS_KERNELS_MESH_H

#include "soft/mesh/passes.h"

/* With a copy of the job, no store to a grid can be taken to change it. */
#define DEFINE_PASS(pass, lanes)                                                                             \
  __attribute__((flatten, noinline)) static void run_##pass(const fs_mesh mesh, int64_t begin,               \
                                                            int64_t end) {                                   \
    for (int64_t item = begin; item < end; item++) pass(&mesh, item);                                        \
  }
FS_MESH_PASSES(DEFINE_PASS)

#define RUN_PASS_IF(pass, lanes)                                                                             \
  if (job->number == pass##_pass) run_##pass(*job->mesh, begin, end);

static void mesh_pass(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_mesh_pass *job = context;
  FS_MESH_PASSES(RUN_PASS_IF)
}

#endif
