// The near field of softened charges.
#include "charge_sums.cuh"

void fs_sum_softened(const fs_device &device, const fs_near_job &job) {
  if (job.arrays.softening.kernel == FARSUM_PLUMMER)
    fs_sum_charges<FS_PLUMMER>(device, job);
  else
    fs_sum_charges<FS_SPLINE>(device, job);
}
