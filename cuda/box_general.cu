// The near field of boxes with dipoles or a Hessian. A team takes a target, and a block those of some boxes
// that follow each other.
#include "base/team.h"
#include "boxes/table.h"
#include "pairs.cuh"
#include "state.cuh"

namespace {

constexpr int THREADS = 128, LARGEST_TEAM = 4;

// Teams grow until there are so many threads for each multiprocessor.
constexpr int ENOUGH_THREADS = 512;

template <class T> struct general_code {
  using real = T;
  using vec = T;
#define INLINE static __device__ __forceinline__
#define NAMED(name) fs_##name
#define splat(x) T(x)
#define reciprocal_root(x) fs_pair_inverse(x)
#define if_less(a, b, then, otherwise) ((a) < (b) ? (then) : (otherwise))
#include "boxes/general_near.h"
};

template <class T, int DEGREE, bool HESSIAN>
__global__ void __launch_bounds__(THREADS, 4)
    sum_general(const __grid_constant__ fs_box_passes job, const __grid_constant__ fs_near_boxes near,
                fs_box_range due, int in_a_block, int team) {
  using code = general_code<T>;
  const int first = due.first + blockIdx.x * in_a_block, end = min(first + in_a_block, due.end);
  for (int place = job.start[first] + threadIdx.x / team, box = first; place < job.start[end];
       place += THREADS / team) {
    while (job.start[box + 1] <= place) box++;
    if (!fs_is_wanted(&job, box)) continue;
    typename code::general_targets target = {};
    target.turn = T(place - job.start[box]), target.member = fs_team_member(team), target.team = team;
#pragma unroll
    for (int k = 0; k < 3; k++) target.at[k] = static_cast<const T *>(job.near_point[k])[place];
#pragma unroll
    for (int i = 0; i < (DEGREE ? FS_QUADRUPOLE : 1); i++)
      target.moment[i] = code::moments_at(&job, DEGREE, place)[i];
    code::sum_general(&job, &near, box, DEGREE, HESSIAN, &target);
    double sum[FS_SUMS], strain[6];
#pragma unroll
    for (int i = 0; i < FS_SUMS; i++) sum[i] = target.sum[i];
#pragma unroll
    for (int i = 0; i < 6; i++) strain[i] = target.strain[i];
    fs_team_add(team, sum, HESSIAN ? FS_SUMS : FS_SUM_HESSIAN);
    if (DEGREE < 2 && job.near_strain) fs_team_add(team, strain, 6);
    const double closeness = fs_team_most(team, target.closeness);
    if (!target.member) fs_put_general(&job, place, sum, closeness, strain);
  }
}

template <class T> farsum_status launch(fs_gpu *gpu, const fs_box_sum *sum) {
  const fs_box_passes *job = &sum->passes;
  const fs_box_range due = fs_near_field_due(sum);
  int team = 1;
  while (team < LARGEST_TEAM &&
         team * job->general.places < int64_t(ENOUGH_THREADS) * gpu->device.multiprocessors)
    team *= 2;
  const int in_a_block = fs_boxes_for(sum, THREADS / team);
#define LAUNCH_IF(degree, hessian)                                                                           \
  if (fs_has_form(job, degree, hessian))                                                                     \
    sum_general<T, degree, hessian>                                                                          \
        <<<fs_blocks(due.end - due.first, in_a_block), THREADS, 0, gpu->device.stream>>>(                    \
            *job, sum->near, due, in_a_block, team);
  FS_GENERAL_FORMS(LAUNCH_IF)
  return fs_launched(&gpu->device, "sum_general");
}

} // namespace

farsum_status fs_sum_general_boxes(fs_gpu *gpu, const fs_box_sum *sum) {
  return sum->passes.single_near ? launch<float>(gpu, sum) : launch<double>(gpu, sum);
}
