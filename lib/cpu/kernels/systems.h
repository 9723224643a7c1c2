/* The loops around the kernels of lib/systems. */
#ifndef FS_KERNELS_SYSTEMS_H
#define FS_KERNELS_SYSTEMS_H

#include "cpu/kernels/radial.h"
#include "systems/target.h"

enum { PLAIN_VECTORS = REGISTERS / 16, PLAIN_SPREAD = LANES };

#include "systems/kernels/plain.h"

static void system_plain(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_system_sum *job = context;
  if (FS_FLOAT) flush_denormals();
  for (int64_t tile = begin; tile < end; tile++) {
    const int32_t number = fs_find_task(job, tile, false);
    const fs_system_task *task = &job->task[number];
    const int32_t first = (int32_t)(tile - task->first_tile) * FS_TILE_TARGETS;
    if (task->way != (FS_FLOAT ? FS_PLAIN_IN_FLOAT : FS_PLAIN_IN_DOUBLE)) continue;
    for (int32_t i = first; i < FS_MIN(first + FS_TILE_TARGETS, task->count); i += PLAIN_VECTORS * LANES) {
#define SUM_PLAIN_IF(NAME, name)                                                                             \
  job->sorted.law == FARSUM_##NAME ? sum_plain_targets(job, number, i, FARSUM_##NAME):
      FS_SOFTENING_LAWS(SUM_PLAIN_IF) sum_plain_targets(job, number, i, FS_NEWTON);
    }
  }
}

#if !FS_FLOAT
INLINE vec load_some(const double *values, int32_t count) {
  vec some = splat(0);
  if (count >= LANES) return load_doubles(values);
  for (int lane = 0; lane < count; lane++) some[lane] = values[lane];
  return some;
}

#include "systems/kernels/waves.h"

#include "systems/kernels/images.h"

static void system_waves(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_system_sum *job = context;
  for (int64_t run = begin; run < end; run++)
    job->dipole[0] ? sum_wave_run(job, run, true) : sum_wave_run(job, run, false);
}

static void system_images(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_system_sum *job = context;
  const bool general = fs_has_general_form(job);
  for (int64_t tile = begin; tile < end; tile++) {
    const int32_t number = fs_find_task(job, tile, false);
    const fs_system_task *task = &job->task[number];
    const int32_t first = (int32_t)(tile - task->first_tile) * FS_TILE_TARGETS;
    for (int32_t i = first; i < FS_MIN(first + FS_TILE_TARGETS, task->count); i += LANES)
      if (task->way == FS_OPEN_PAIRS)
        general ? sum_image_targets(job, number, i, false, true)
                : sum_image_targets(job, number, i, false, false);
      else if (task->way == FS_IMAGE_PAIRS)
        general ? sum_image_targets(job, number, i, true, true)
                : sum_image_targets(job, number, i, true, false);
  }
}
#endif

#endif
