// The near field of quadrupoles and octupoles on a tree (quadrupoles/near.h). A team takes a target.
#include "quadrupoles/near.h"
#include "state.cuh"

namespace {

constexpr int THREADS = 128;

template <int DEGREE, bool HESSIAN, int TEAM>
__global__ void __launch_bounds__(THREADS, 4) sum_higher(const __grid_constant__ fs_higher_on_tree job) {
  const int64_t item = (blockIdx.x * int64_t(THREADS) + threadIdx.x) / TEAM;
  if (item >= job.count) return;
  const fs_tree *tree = &job.arrays.tree;
  const fs_higher_target target = fs_begin_higher_target(&job, item);
  if (!target.has_result) return;
  fs_team_meet(TEAM);
  double sum[FS_SUMS] = {};
  fs_higher_walk walk = job.direct ? fs_higher_walk{} : fs_begin_higher_walk(tree, target.leaf);
  for (int32_t cell = job.direct ? 0 : fs_next_higher_cell(tree, target.leaf, &walk); cell >= 0;
       cell = job.direct ? -1 : fs_next_higher_cell(tree, target.leaf, &walk)) {
    const int32_t first = job.direct ? 0 : tree->cell[cell].first_source,
                  end = job.direct ? tree->sources : first + tree->cell[cell].sources;
    for (int32_t place = first + fs_team_member(TEAM); place < end; place += TEAM)
      fs_add_higher_pair(&job, HESSIAN, DEGREE, target.place, place,
                         fs_meet_higher_source(&job.higher, &target, job.higher.index[place]), sum);
  }
  fs_team_add(TEAM, sum, HESSIAN ? FS_SUMS : FS_SUM_HESSIAN);
  fs_team_meet(TEAM);
  if (!fs_team_member(TEAM)) fs_finish_higher_target(&job, &target, sum);
}

template <int TEAM> farsum_status launch(fs_gpu *gpu, const fs_higher_on_tree *job) {
  const unsigned blocks = fs_blocks(int64_t(TEAM) * job->count, THREADS);
#define LAUNCH_IF(degree, hessian)                                                                           \
  if (blocks && fs_has_higher_form(job, degree, hessian))                                                    \
    sum_higher<degree, hessian, TEAM><<<blocks, THREADS, 0, gpu->device.stream>>>(*job);
  FS_HIGHER_FORMS(LAUNCH_IF)
  return fs_launched(&gpu->device, "sum_higher");
}

} // namespace

// A direct sum may have only a few targets, which would keep the device waiting.
farsum_status fs_sum_higher_kernel(fs_gpu *gpu, const fs_higher_on_tree *job) {
  return job->direct ? launch<32>(gpu, job) : launch<4>(gpu, job);
}
