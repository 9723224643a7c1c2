// Pairs within a cut-off (molecules/pairs.h). A warp takes a cluster of members that follow each other, and
// copies the candidates that are in its reach into shared memory. Its lanes form eight teams of four: each
// team holds all the targets, and takes every eighth candidate.
#include <type_traits>

#include "molecules/pairs.h"
#include "pairs.cuh"
#include "state.cuh"
#include "warp.cuh"

namespace {

#define INLINE static __device__ __forceinline__
#define NAMED(name) name
#define LANES 1
#define LANE(x, i) (x)
#define splat(x) real(x)
#define if_less(a, b, then, otherwise) ((a) < (b) ? (then) : (otherwise))
#define any_less(a, b) ((a) < (b))
#define if_same(at, value, then, otherwise) (*(at) == (value) ? (then) : (otherwise))
#define lane_numbers() real(0)
#define load_reals(at) (*(at))
#define load_wrapped(own, at) real(int32_t((own) - *(at)))
#define look_up(row, index) __ldg((row) + int32_t(index))
#define round_lanes(x) rint(x)
#define reciprocal_root(x) fs_pair_inverse(x)

template <class real> struct pass {
  using vec = real;
  static constexpr bool SINGLE = sizeof(real) == sizeof(float);
#include "molecules/laws.h"
#include "molecules/pass.h"
};

constexpr int WARPS = 4, ROWS = 4, TEAMS = 32 / ROWS, K = 2, CLUSTER = ROWS * K, STAGE = 128;

template <class T> using coordinate = std::conditional_t<pass<T>::SINGLE, uint32_t, T>;

// A warp's shared memory. The candidates of run i have the numbers up to run[i].x, and run[i].y more is their
// place.
template <class T> struct warp_room {
  int2 run[2 * FS_MOST_COLUMNS];
  coordinate<T> position[3][STAGE];
  T parameter[2][STAGE];
  int32_t member[STAGE];
};

template <class T> struct interval { T middle, half; };

// Of the values that the lanes hold, each for its number in the cluster.
template <class T> __device__ interval<T> span_of(T value) {
  T low = value, high = value;
#pragma unroll
  for (int apart = 1; apart < CLUSTER; apart *= 2) {
    low = fmin(low, __shfl_xor_sync(FS_ALL_LANES, low, apart));
    high = fmax(high, __shfl_xor_sync(FS_ALL_LANES, high, apart));
  }
  return {(low + high) / 2, (high - low) / 2};
}

// Returns the count of candidates. `place` is the lane's target; `first` is the lowest.
__device__ int find_runs(const fs_pair_sum &job, int first, int place, int2 run[]) {
  const fs_bin_location own = job.location[place];
  fs_bin_location at = job.location[first];
  float spread[3];
#pragma unroll
  for (int a = 0; a < 3; a++) {
    const interval<float> span = span_of(float(own.bin[a] - at.bin[a]) + own.within[a]);
    at.within[a] = span.middle, spread[a] = span.half * (1 + 1e-6F);
  }
  int count = 0;
  for (int column = threadIdx.x % 32; column - int(threadIdx.x % 32) < job.grid.columns; column += 32) {
    const fs_slices slices =
        column < job.grid.columns ? fs_find_slices(&job.grid, &at, spread, column) : fs_slices{};
    const int end[2] = {job.start[slices.end], job.start[slices.wrapped_end]},
              length[2] = {end[0] - job.start[slices.first], end[1] - job.start[slices.column]};
    const int total = count + fs_running_total(length[0] + length[1]);
    run[2 * column] = {total - length[1], end[0] - (total - length[1])};
    run[2 * column + 1] = {total, end[1] - total};
    count = __shfl_sync(FS_ALL_LANES, total, 31);
  }
  __syncwarp();
  return count;
}

// A box around the cluster, in separations from its first target.
template <class T> struct bounds {
  typename pass<T>::pair_target origin;
  interval<T> along[3];
  T reach;

  // Nothing is left out if a candidate's nearest image may differ among the targets.
  __device__ bounds(const fs_pair_sum &job, int first, int place)
      : origin(pass<T>::take_pair_target(&job, first)) {
    T apart[3], furthest = 0;
    (void)pass<T>::separate_from(&job, &origin, &job.placed, place, apart);
#pragma unroll
    for (int k = 0; k < 3; k++) {
      along[k] = span_of(apart[k]);
      const T extent = fabs(along[k].middle) + along[k].half;
      furthest += extent * extent;
    }
    furthest = sqrt(furthest), reach = T(1.001 * job.law.cutoff + 4 * job.resolution) + T(1e-5) * furthest;
    if (!(reach + furthest < T(job.grid.width_of_cell / 2))) reach = INFINITY;
  }

  __device__ bool is_in_reach(const fs_pair_sum &job, int place) const {
    T apart[3], square = 0;
    (void)pass<T>::separate_from(&job, &origin, &job.placed, place, apart);
#pragma unroll
    for (int k = 0; k < 3; k++) {
      const T gap = fmax(fabs(apart[k] - along[k].middle) - along[k].half, T(0));
      square += gap * gap;
    }
    return !(square > reach * reach);
  }
};

// Adds the lane's candidate to the stage if it is in reach. Returns the stage's new count.
template <class T>
__device__ int stage_candidate(const fs_pair_sum &job, const bounds<T> &around, int place, bool exists,
                               warp_room<T> &room, int staged) {
  const fs_placed_members &all = job.placed;
  const T parameter[2] = {static_cast<const T *>(all.parameter[0])[place],
                          static_cast<const T *>(all.parameter[1])[place]};
  const int32_t member = all.member[place];
  const bool kept = around.is_in_reach(job, place) && exists;
  const unsigned votes = __ballot_sync(FS_ALL_LANES, kept);
  const int slot = staged + __popc(votes & ((1U << threadIdx.x % 32) - 1));
  if (kept) {
#pragma unroll
    for (int k = 0; k < 3; k++)
      room.position[k][slot] = static_cast<const coordinate<T> *>(all.position[k])[place];
    room.parameter[0][slot] = parameter[0], room.parameter[1][slot] = parameter[1],
    room.member[slot] = member;
  }
  return staged + __popc(votes);
}

template <class T, bool STRAINS>
__device__ void put_sums(const fs_pair_sum &job, int place, bool exists, T own[FS_PAIR_SUMS]) {
  double sum[FS_PAIR_SUMS];
#pragma unroll
  for (int i = 0; i < FS_PAIR_SUMS; i++) {
#pragma unroll
    for (int apart = ROWS; apart < 32 && (STRAINS || i < FS_SUM_STRAIN || i == FS_SUM_CLOSEST); apart *= 2) {
      const T other = __shfl_xor_sync(FS_ALL_LANES, own[i], apart);
      own[i] = i == FS_SUM_CLOSEST ? fmin(own[i], other) : own[i] + other;
    }
    sum[i] = own[i];
  }
  if (exists && threadIdx.x % 32 < ROWS) fs_put_pair_sums(&job, place, sum);
}

// Pairs that may be listed, or lie on the cut-off, wait for a second loop, so that the first has no branch.
template <class T>
__device__ __forceinline__ void
meet_stage(const fs_pair_sum &job, fs_pair_form form, const typename pass<T>::pair_target target[K],
           const fs_placed_members &stage, int staged, T sum[K][FS_PAIR_SUMS]) {
  const int team = threadIdx.x % 32 / ROWS;
  unsigned waiting[K] = {}, turn = 1;
#pragma unroll 2
  for (int slot = team; slot < staged; slot += TEAMS, turn *= 2) {
#pragma unroll
    for (int k = 0; k < K; k++) {
      const auto *own = &target[k];
      T apart[3], square = pass<T>::separate_from(&job, own, &stage, slot, apart);
      if (square < own->listed_reach || fabs(square - own->squared_cutoff) < own->doubtful)
        waiting[k] |= turn, square = 2 * own->squared_cutoff;
      pass<T>::add_pairs(&job, form, own, &stage, slot, apart, square, sum[k]);
    }
  }
#pragma unroll
  for (int k = 0; k < K; k++)
    for (; waiting[k]; waiting[k] &= waiting[k] - 1)
      pass<T>::meet_places(&job, form, &target[k], &stage, team + TEAMS * (__ffs(waiting[k]) - 1), staged,
                           sum[k]);
}

// For so many targets of one column.
template <class T, fs_pair_rule RULE, bool STRAINS>
__device__ void sum_cluster(const fs_pair_sum &job, int first, int count, warp_room<T> &room) {
  const int lane = threadIdx.x % 32, row = lane % ROWS, place = first + min(lane % CLUSTER, count - 1);
  const int candidates = find_runs(job, first, place, room.run);
  const bounds<T> around(job, first, place);
  const fs_placed_members stage = {room.member,
                                   {room.position[0], room.position[1], room.position[2]},
                                   {room.parameter[0], room.parameter[1]}};
  typename pass<T>::pair_target target[K];
  T sum[K][FS_PAIR_SUMS];
#pragma unroll
  for (int k = 0; k < K; k++)
    target[k] = pass<T>::take_pair_target(&job, first + min(ROWS * k + row, count - 1)),
    pass<T>::clear_pair_sums(sum[k]);
  for (int done = 0, run = 0; done < candidates;) {
    int staged = 0;
    for (; done < candidates && staged <= STAGE - 32; done += 32) {
      const int number = min(done + lane, candidates - 1);
      while (number >= room.run[run].x) run++;
      staged = stage_candidate(job, around, number + room.run[run].y, done + lane < candidates, room, staged);
    }
    __syncwarp();
    if (RULE != FS_OF_FAST_CHARGES && job.law.modifier != FARSUM_MODIFIER_NONE)
      meet_stage<T>(job, {RULE, STRAINS, true}, target, stage, staged, sum);
    else
      meet_stage<T>(job, {RULE, STRAINS, false}, target, stage, staged, sum);
    __syncwarp();
  }
#pragma unroll
  for (int k = 0; k < K; k++)
    put_sums<T, STRAINS>(job, first + ROWS * k + row, ROWS * k + row < count, sum[k]);
}

template <class T, fs_pair_rule RULE, bool STRAINS>
__global__ void __launch_bounds__(32 * WARPS, sizeof(T) == sizeof(float) ? 5 : 3)
    sum_short_pairs(const __grid_constant__ fs_pair_sum job) {
  __shared__ warp_room<T> rooms[WARPS];
  const int warp = fs_warp_index(), lane = threadIdx.x % 32;
  const int begin = (blockIdx.x * WARPS + warp) * CLUSTER, end = min(begin + CLUSTER, job.members.count);
  for (int first = begin; first < end;) {
    const int32_t *bin = job.location[first].bin, *own = job.location[min(first + lane, end - 1)].bin;
    const int count =
        __popc(__ballot_sync(FS_ALL_LANES, first + lane < end && own[0] == bin[0] && own[1] == bin[1]));
    sum_cluster<T, RULE, STRAINS>(job, first, count, rooms[warp]);
    first += count;
  }
}

template <class T, bool STRAINS> auto kernel_for(fs_pair_rule rule) {
  return rule == FS_OF_FAST_CHARGES ? sum_short_pairs<T, FS_OF_FAST_CHARGES, STRAINS>
         : rule == FS_BY_TYPES      ? sum_short_pairs<T, FS_BY_TYPES, STRAINS>
                                    : sum_short_pairs<T, FS_ADDING_SIGMAS, STRAINS>;
}

template <class T> auto kernel_for(const fs_pair_sum *job) {
  return job->strain ? kernel_for<T, true>(job->law.rule) : kernel_for<T, false>(job->law.rule);
}

} // namespace

farsum_status fs_sum_short_pairs_kernel(fs_gpu *gpu, const fs_pair_sum *job) {
  (job->single
       ? kernel_for<float>(job)
       : kernel_for<double>(
             job))<<<fs_blocks(job->members.count, WARPS * CLUSTER), 32 * WARPS, 0, gpu->device.stream>>>(
      *job);
  return fs_launched(&gpu->device, "sum_short_pairs");
}
