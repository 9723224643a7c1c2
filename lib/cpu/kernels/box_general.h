/* The near field of boxes with dipoles or a Hessian. Lanes run across a box's targets. */
#ifndef FS_KERNELS_BOX_GENERAL_H
#define FS_KERNELS_BOX_GENERAL_H

#include "cpu/kernels/box_far.h"

#include "boxes/general_near.h"

static void sum_general_lanes(const fs_box_sum *sum, int32_t box, int32_t first, int32_t last) {
  const fs_box_passes *job = &sum->passes;
  const int count = FS_MIN(LANES, last - first), degree = job->general.degree;
  general_targets targets = {.turn = lane_numbers() + (real)(first - job->start[box]), .team = 1};
  for (int k = 0; k < 3; k++) targets.at[k] = load_lanes(job->near_point[k], first, last);
  for (int lane = 0; job->near_strain && lane < count; lane++)
    for (int i = 0; i < fs_moments_to(FS_MIN(degree, 1)); i++)
      targets.moment[i][lane] = moments_at(job, degree, first + lane)[i];
#define SUM_IF(degree, hessian)                                                                              \
  if (fs_has_form(job, degree, hessian)) sum_general(job, &sum->near, box, degree, hessian, &targets);
  FS_GENERAL_FORMS(SUM_IF)
#undef SUM_IF
  for (int lane = 0; lane < count; lane++) {
    double sums[FS_SUMS];
    fs_hessian strain;
    UNROLLED for (int i = 0; i < FS_SUMS; i++) sums[i] = targets.sum[i][lane];
    UNROLLED for (int i = 0; i < 6; i++) strain.entry[i] = targets.strain[i][lane];
    fs_put_general(job, first + lane, sums, targets.closeness[lane], strain.entry);
  }
}

static void box_general_near(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_box_sum *sum = context;
  const int32_t *start = sum->passes.start;
  flush_denormals();
  for (int32_t box = (int32_t)begin; box < end; box++)
    for (int32_t first = start[box]; fs_is_wanted(&sum->passes, box) && first < start[box + 1];
         first += LANES)
      sum_general_lanes(sum, box, first, start[box + 1]);
}

#endif
