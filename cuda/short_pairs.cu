// Pairs within a cut-off (molecules/pairs.h). A warp takes a cluster of members that follow each other, and
// copies the candidates that are in its reach into shared memory. Its lanes form eight teams of four: each
// team holds all the targets, and takes every eighth candidate.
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
#define reciprocal(x) fs_reciprocal(x)
#define magnitude(x) fabs(x)
#define only(mask, x) ((mask) ? (x) : 0)

template <class real> struct pass {
  using vec = real;
  using lane_mask = bool;
  static constexpr bool SINGLE = sizeof(real) == sizeof(float);
#include "molecules/laws.h"
#include "molecules/pass.h"
};

constexpr int WARPS = 4, ROWS = 4, TEAMS = 32 / ROWS, K = 2, CLUSTER = ROWS * K, STAGE = 128;

template <class T> struct alignas(2 * sizeof(T)) candidate_tail {
  T parameter;
  int32_t place;
};

// A warp's shared memory. The candidates of run i have the numbers up to run[i].x, and run[i].y more is their
// place.
template <class T> struct warp_room {
  fs_quad<T> head[STAGE]; // a candidate's separation from the origin, and its first parameter
  candidate_tail<T> tail[STAGE];
  int2 run[2 * FS_MOST_COLUMNS];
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

template <class T> struct plain_target {
  int32_t place;
  T to_origin[3], parameter[2], delicate_within;
};

// A cluster's coordinates, and a box around it in those.
template <class T> struct cluster_frame {
  typename pass<T>::pair_target origin;
  typename pass<T>::plain_range range;
  interval<T> along[3];

  __device__ cluster_frame(const fs_pair_sum &job, int middle, int place)
      : origin(pass<T>::take_pair_target(&job, middle)) {
    T apart[3];
    const interval<T> squares = span_of(separate(job, place, apart));
    range = pass<T>::range_of_cluster(&job, squares.middle + squares.half);
    if (!range.has_plain_pairs) range.close = range.surely_outside = INFINITY;
#pragma unroll
    for (int k = 0; k < 3; k++) along[k] = span_of(apart[k]);
  }

  __device__ T separate(const fs_pair_sum &job, int place, T apart[3]) const {
    return pass<T>::separate_from(&job, &origin, &job.placed, place, apart);
  }

  __device__ plain_target<T> take_target(const fs_pair_sum &job, int place) const {
    plain_target<T> own = {place};
    (void)separate(job, place, own.to_origin);
#pragma unroll
    for (int i = 0; i < 2; i++) own.parameter[i] = static_cast<const T *>(job.placed.parameter[i])[place];
    own.delicate_within = fmax(static_cast<const T *>(job.listed_reach)[place], range.close);
    return own;
  }

  // Adds the lane's candidate to the stage if it is in reach. Returns the stage's new count.
  __device__ int stage(const fs_pair_sum &job, int place, bool exists, warp_room<T> &room, int staged) const {
    const T parameter[2] = {static_cast<const T *>(job.placed.parameter[0])[place],
                            static_cast<const T *>(job.placed.parameter[1])[place]};
    T apart[3], square = 0;
    (void)separate(job, place, apart);
#pragma unroll
    for (int k = 0; k < 3; k++) {
      const T gap = fmax(fabs(apart[k] - along[k].middle) - along[k].half, T(0));
      square += gap * gap;
    }
    const bool kept = square <= range.surely_outside && exists;
    const unsigned votes = __ballot_sync(FS_ALL_LANES, kept);
    const int slot = staged + fs_votes_before(votes, threadIdx.x % 32);
    if (kept)
      room.head[slot] = {apart[0], apart[1], apart[2], parameter[0]}, room.tail[slot] = {parameter[1], place};
    return staged + __popc(votes);
  }
};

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

// Delicate pairs wait for a second loop, so that the first has no branch.
template <class T>
__device__ __forceinline__ void
meet_stage(const fs_pair_sum &job, fs_pair_form form, const typename pass<T>::plain_range &range,
           const plain_target<T> target[K], const warp_room<T> &room, int staged, T sum[K][FS_PAIR_SUMS]) {
  const int team = threadIdx.x % 32 / ROWS;
  unsigned waiting[K] = {}, turn = 1;
#pragma unroll 2
  for (int slot = team; slot < staged; slot += TEAMS, turn *= 2) {
    const fs_quad<T> head = room.head[slot];
    const T source[2] = {head.w, room.tail[slot].parameter};
#pragma unroll
    for (int k = 0; k < K; k++) {
      const plain_target<T> &own = target[k];
      const T apart[3] = {head.x - own.to_origin[0], head.y - own.to_origin[1], head.z - own.to_origin[2]},
              square = apart[0] * apart[0] + apart[1] * apart[1] + apart[2] * apart[2];
      const bool within = square > own.delicate_within && square <= range.surely_inside;
      if (!within && square <= fmax(range.surely_outside, own.delicate_within)) waiting[k] |= turn;
      pass<T>::add_plain_pairs(&job, form, source, own.parameter, apart, within ? square : INFINITY, within,
                               sum[k]);
    }
  }
#pragma unroll
  for (int k = 0; k < K; k++) {
    if (!waiting[k]) continue;
    const auto own = pass<T>::take_pair_target(&job, target[k].place);
    for (; waiting[k]; waiting[k] &= waiting[k] - 1) {
      const int32_t place = room.tail[team + TEAMS * (__ffs(waiting[k]) - 1)].place;
      pass<T>::meet_places(&job, form, &own, &job.placed, place, place + 1, sum[k]);
    }
  }
}

// For so many targets of one column.
template <class T, fs_pair_rule RULE, bool STRAINS>
__device__ void sum_cluster(const fs_pair_sum &job, int first, int count, warp_room<T> &room) {
  const int lane = threadIdx.x % 32, row = lane % ROWS, place = first + min(lane % CLUSTER, count - 1);
  const int candidates = find_runs(job, first, place, room.run);
  const cluster_frame<T> frame(job, first + count / 2, place);
  plain_target<T> target[K];
  T sum[K][FS_PAIR_SUMS];
#pragma unroll
  for (int k = 0; k < K; k++)
    target[k] = frame.take_target(job, first + min(ROWS * k + row, count - 1)),
    pass<T>::clear_pair_sums(sum[k]);
  for (int done = 0, run = 0; done < candidates;) {
    int staged = 0;
    for (; done < candidates && staged <= STAGE - 32; done += 32) {
      const int number = min(done + lane, candidates - 1);
      while (number >= room.run[run].x) run++;
      staged = frame.stage(job, number + room.run[run].y, done + lane < candidates, room, staged);
    }
    __syncwarp();
    if (RULE != FS_OF_FAST_CHARGES && job.law.modifier != FARSUM_MODIFIER_NONE)
      meet_stage<T>(job, {RULE, STRAINS, true}, frame.range, target, room, staged, sum);
    else if (RULE == FS_ADDING_SIGMAS && job.law.rule == FS_MULTIPLYING_SIGMAS)
      meet_stage<T>(job, {FS_MULTIPLYING_SIGMAS, STRAINS, false}, frame.range, target, room, staged, sum);
    else
      meet_stage<T>(job, {RULE, STRAINS, false}, frame.range, target, room, staged, sum);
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
