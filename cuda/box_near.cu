// The near field of boxes (boxes/passes.h), a warp to a box. It copies the neighbours' sources end to end
// into shared memory. Its lanes form eight teams of four: each team holds all the targets, K a lane, and
// takes every eighth source.
#include "base/team.h"
#include "boxes/table.h"
#include "pairs.cuh"
#include "state.cuh"

namespace {

constexpr int WARPS = 4, ROWS = 4, TEAMS = 32 / ROWS, STAGE = 128;
template <class T> constexpr int MOST_K = sizeof(T) == sizeof(float) ? 6 : 4;

// The sources of neighbour i have the numbers up to run[i].x, and run[i].y more is their place.
template <class T> struct neighbourhood {
  const int2 *run;
  const fs_quad<T> *shift;
  fs_quad<T> *stage;
  uint16_t *lever;          // [slot]: its neighbour if that counts in the strain, or else 0
  int sources, first_place; // the box's own, which come first
  int own, straining;       // the sources up to the end of that box, and of the first half
};

template <class T> __device__ fs_quad<T> point_at(const fs_box_passes &job, int place) {
  const auto column = [&](int k) { return __ldg(static_cast<const T *>(job.near_point[k]) + place); };
  return {column(0), column(1), column(2), column(3)};
}

// `neighbour` is the lane's latest. Slots past the last source get one that does nothing.
template <class T, bool STRAINS>
__device__ void fill_stage(const fs_box_passes &job, const neighbourhood<T> &around, int first,
                           int &neighbour) {
  fs_quad<T> source[STAGE / 32];
  int from[STAGE / 32];
#pragma unroll
  for (int i = 0; i < STAGE / 32; i++) {
    const int number = first + 32 * i + threadIdx.x % 32;
    source[i] = {1000, 1000, 1000, 0};
    if (number < around.sources) {
      while (number >= around.run[neighbour].x) neighbour++;
      source[i] = point_at<T>(job, number + around.run[neighbour].y);
    }
    from[i] = neighbour;
  }
  __syncwarp();
#pragma unroll
  for (int i = 0; i < STAGE / 32; i++) {
    const fs_quad<T> shift = around.shift[from[i]];
    around.stage[32 * i + threadIdx.x % 32] = {source[i].x + shift.x, source[i].y + shift.y,
                                               source[i].z + shift.z, source[i].w};
    const int slot = 32 * i + threadIdx.x % 32;
    if (STRAINS) around.lever[slot] = first + slot < around.straining ? from[i] : 0;
  }
  __syncwarp();
}

template <class T, int K> struct target_sums {
  T at[K][4], sum[K][4] = {}, closeness[K] = {},
              gradient[3] = {}; // the last of the energy, by moving them all

  // With SELF, the target in row k is skipped if `self` is ROWS k.
  template <bool SELF> __device__ void add(fs_quad<T> source, T least, int self) {
#pragma unroll
    for (int k = 0; k < K; k++) {
      const T d[3] = {source.x - at[k][0], source.y - at[k][1], source.z - at[k][2]};
      T inverse = fs_pair_inverse(fmax(d[0] * d[0] + d[1] * d[1] + d[2] * d[2], least));
      if (SELF && self == ROWS * k) inverse = 0;
      closeness[k] = larger(closeness[k], inverse);
      fs_add_newton(sum[k], source.w, d, inverse);
    }
  }

  // The latest source's part of the gradient is what that has grown by.
  __device__ void add_moment(T moments[6], fs_quad<T> shift) {
    const T arm[3] = {shift.x, shift.y, shift.z};
#pragma unroll
    for (int b = 0; b < 3; b++) {
      T now = 0;
#pragma unroll
      for (int k = 0; k < K; k++) now += at[k][FS_BOX_CHARGE] * sum[k][b];
#pragma unroll
      for (int a = 0; a < 3; a++) moments[fs_hessian_entry(a, b)] += arm[a] * (gradient[b] - now);
      gradient[b] = now;
    }
  }

  // Of positive numbers, to six digits, which spares the unit for doubles.
  static __device__ float larger(float a, float b) { return fmaxf(a, b); }
  static __device__ double larger(double a, double b) {
    return __hiloint2double(max(__double2hiint(a), __double2hiint(b)), __double2loint(a));
  }
};

template <class T, int K, bool STRAINS>
__device__ void sum_targets(const fs_box_passes &job, const neighbourhood<T> &around, int first, int count,
                            T moments[6]) {
  const int row = threadIdx.x % ROWS, team = threadIdx.x % 32 / ROWS;
  const T least = T(job.close * job.close);
  target_sums<T, K> targets;
#pragma unroll
  for (int k = 0; k < K; k++) {
    const int target = ROWS * k + row;
    const fs_quad<T> at = point_at<T>(job, around.first_place + first + min(target, count - 1));
    targets.at[k][0] = at.x, targets.at[k][1] = at.y, targets.at[k][2] = at.z;
    targets.at[k][FS_BOX_CHARGE] = target < count ? at.w : 0;
  }
  // In a crystal a team meets one sign only, and one long sum would round too much. Two teams share out the
  // rows.
  T potential[(K + 1) / 2] = {};
  for (int staged = 0, neighbour = 0; staged < around.sources; staged += STAGE) {
    fill_stage<T, STRAINS>(job, around, staged, neighbour);
    const int end = min(around.sources - staged, STAGE), own = min(around.own - staged, STAGE),
              straining = STRAINS ? min(around.straining - staged, STAGE) : 0;
    int slot = 0;
#pragma unroll 1
    for (; slot < own; slot += TEAMS) {
      targets.template add<true>(around.stage[slot + team], least, staged + slot + team - first - row);
      if (STRAINS) targets.add_moment(moments, around.shift[around.lever[slot + team]]);
    }
#pragma unroll 1
    for (; STRAINS && slot < straining; slot += TEAMS) {
      targets.template add<false>(around.stage[slot + team], least, 0);
      targets.add_moment(moments, around.shift[around.lever[slot + team]]);
    }
#pragma unroll(STRAINS ? 1 : 2) // the loops of all K must fit the instruction cache
    for (; slot < end; slot += TEAMS) targets.template add<false>(around.stage[slot + team], least, 0);
#pragma unroll
    for (int k = 0; k < K; k += 2) {
      T &first = targets.sum[k][FS_SUM_POTENTIAL], &second = targets.sum[min(k + 1, K - 1)][FS_SUM_POTENTIAL];
      potential[k / 2] += fs_fold(first, second, ROWS);
      first = second = 0;
    }
  }
#pragma unroll
  for (int k = 0; k < K; k++) {
    T *sum = targets.sum[k];
    sum[FS_SUM_POTENTIAL] = team % 2 == k % 2 ? potential[k / 2] : 0;
    T part = fs_fold(fs_fold(sum[0], sum[1], ROWS), fs_fold(sum[2], sum[3], ROWS), 2 * ROWS);
    part += __shfl_xor_sync(FS_ALL_LANES, part, 4 * ROWS);
    float closeness = float(targets.closeness[k]);
#pragma unroll
    for (int apart = ROWS; apart < 32; apart *= 2)
      closeness = fmaxf(closeness, __shfl_xor_sync(FS_ALL_LANES, closeness, apart));
    const int64_t place = around.first_place + first + ROWS * k + row;
    if (ROWS * k + row >= count) continue;
    if (team < 4) static_cast<T *>(job.near_results)[4 * place + team] = part;
    if (team == 4) static_cast<T *>(job.closeness)[place] = closeness;
  }
}

template <class T, int K, bool STRAINS>
__device__ void sum_by_count(const fs_box_passes &job, const neighbourhood<T> &around, int first, int count,
                             T moments[6]) {
  if constexpr (K > 2)
    if (count <= ROWS * (K - 1)) return sum_by_count<T, K - 1, STRAINS>(job, around, first, count, moments);
  sum_targets<T, K, STRAINS>(job, around, first, count, moments);
}

template <class T, bool STRAINS>
__global__ void __launch_bounds__(32 * WARPS, sizeof(T) == sizeof(float) ? 5 : 3)
    sum_near(const __grid_constant__ fs_box_passes job, const __grid_constant__ fs_near_boxes near,
             fs_box_range due) {
  extern __shared__ __align__(16) char room[];
  __shared__ uint16_t levers[STRAINS ? WARPS * STAGE : 1];
  auto *stages = reinterpret_cast<fs_quad<T> *>(room), *shift = stages + WARPS * STAGE;
  const int warp = fs_warp_index(), lane = threadIdx.x % 32, box = due.first + blockIdx.x * WARPS + warp;
  int2 *run = reinterpret_cast<int2 *>(shift + near.count) + warp * near.count;
  for (int i = threadIdx.x; i < near.count; i += 32 * WARPS) {
    double exact[3];
    fs_combine(job.shape.edge, near.offset[i][0], near.offset[i][1], near.offset[i][2], exact);
    shift[i] = {T(exact[0]), T(exact[1]), T(exact[2]), 0};
  }
  const fs_box_index index = fs_index_of(&job.numbering, min(box, job.numbering.boxes - 1));
  int sources = 0;
  for (int i = lane; i - lane < near.count; i += 32) {
    const int other = fs_box_beside(&job.numbering, index, near.offset[min(i, near.count - 1)]);
    const int last = job.start[other + 1],
              end = sources + fs_running_total(i < near.count ? last - job.start[other] : 0);
    if (i < near.count) run[i] = {end, last - end};
    sources = __shfl_sync(FS_ALL_LANES, end, 31);
  }
  __syncthreads();
  if (box >= due.end || !fs_is_wanted(&job, box)) return;

  const neighbourhood<T> around = {
      run,      shift,    stages + warp * STAGE,       levers + STRAINS * warp * STAGE, sources,
      run[0].y, run[0].x, run[fs_half_of(&near) - 1].x};
  T moments[6] = {};
  for (int first = 0; first < around.own;) {
    const int rows = (around.own - first + ROWS - 1) / ROWS, turns = (rows + MOST_K<T> - 1) / MOST_K<T>;
    const int count = min(ROWS * ((rows + turns - 1) / turns), around.own - first);
    sum_by_count<T, MOST_K<T>, STRAINS>(job, around, first, count, moments);
    first += count;
  }
  if constexpr (STRAINS) {
    double total[6];
#pragma unroll
    for (int i = 0; i < 6; i++) total[i] = i < 3 ? moments[i] : moments[i] / 2;
    fs_team_add(32, total, 6);
    if (lane == 0) memcpy(&job.near_strain[box], total, sizeof total);
  }
}

template <class T> farsum_status launch(fs_gpu *gpu, const fs_box_sum *sum) {
  const fs_box_range due = fs_near_field_due(sum);
  const size_t bytes =
      (WARPS * STAGE + sum->near.count) * sizeof(fs_quad<T>) + WARPS * sum->near.count * sizeof(int2);
  (sum->passes.near_strain
       ? sum_near<T, true>
       : sum_near<T,
                  false>)<<<fs_blocks(due.end - due.first, WARPS), 32 * WARPS, bytes, gpu->device.stream>>>(
      sum->passes, sum->near, due);
  return fs_launched(&gpu->device, "sum_near");
}

} // namespace

farsum_status fs_sum_near_boxes(fs_gpu *gpu, const fs_box_sum *sum) {
  if (fs_is_general(&sum->passes)) return fs_sum_general_boxes(gpu, sum);
  return sum->passes.single_near ? launch<float>(gpu, sum) : launch<double>(gpu, sum);
}
