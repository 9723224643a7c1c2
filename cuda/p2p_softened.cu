// The near field of softened charges.
#include "charge_sums.cuh"

void fs_sum_softened(const fs_device &device, const fs_near_job &job) {
#define SUM_IF(NAME, name)                                                                                   \
  if (job.arrays.softening.kernel == FARSUM_##NAME) fs_sum_charges<FARSUM_##NAME>(device, job);
  FS_SOFTENING_LAWS(SUM_IF)
}
