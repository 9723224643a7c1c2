// A warp sums pairs for up to 32 targets. It copies ranges of sources end to end into shared memory, so that
// ragged leaves waste nothing. Its lanes form four teams of eight: each team holds all the targets, K a lane,
// and takes every fourth source.
//
// What is summed is up to a class derived from fs_pair_targets, which has:
//   Room, STAGE     shared memory for STAGE sources
//   start           takes the targets, and clears the sums
//   stage           puts a source into the room, or if there is none one that does nothing
//   add_two         adds the sources in a slot and FS_TEAMS slots on; UNROLL calls make one turn of the loop
//   share, store    a lane's part of a target's total, and where that goes
//   Fewer, InDouble itself with K - 1, and in double; RowInDouble is the latter with K = 1
#ifndef FS_PAIRS_CUH
#define FS_PAIRS_CUH

#include "sum/backend.h"
#include "warp.cuh"

// The hardware's 1 / sqrt: in double it has 20 bits.
__device__ __forceinline__ float fs_guess_inverse(float square) {
  float inverse;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(square));
  return inverse;
}

__device__ __forceinline__ double fs_guess_inverse(double square) {
  double guess;
  asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(square));
  return guess;
}

__device__ __forceinline__ float fs_refine_inverse(float, float guess) { return guess; }

// One correction of third order.
__device__ __forceinline__ double fs_refine_inverse(double square, double guess) {
  const double defect = fma(-square * guess, guess, 1.0);
  return fma(guess * defect, fma(0.375, defect, 0.5), guess);
}

template <class T> __device__ T fs_pair_inverse(T square) {
  return fs_refine_inverse(square, fs_guess_inverse(square));
}

__device__ __forceinline__ double fs_reciprocal(double x) { return __drcp_rn(x); }

__device__ __forceinline__ float fs_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// A source's position less a target's.
template <class T> struct fs_separation {
  T d[3], square;
  bool skipped; // only in double: in float the square is made infinite instead

  __device__ bool is_zero() const {
    return ((__double2hiint(d[0]) | __double2hiint(d[1]) | __double2hiint(d[2])) << 1) == 0;
  }
  __device__ T guess() const {
    if constexpr (sizeof(T) == sizeof(float))
      return fs_guess_inverse(square);
    else
      return __hiloint2double(skipped ? 0 : __double2hiint(fs_guess_inverse(square)), 0);
  }
  __device__ T inverse() const { return fs_refine_inverse(square, guess()); }
};

template <class T, int COUNT> struct fs_lane_share { T value[COUNT]; };

// In double, positions are used as they are. In float they are taken from `origin` and multiplied by `scale`.
// A team's lanes are ROW_STEP apart.
template <class T, int K, int ROW_STEP = 1> struct fs_pair_targets {
  static constexpr bool SINGLE = sizeof(T) == sizeof(float);
  static constexpr int ROWS = K, TEAM_STEP = ROW_STEP == 1 ? FS_TEAM : 1;
  static constexpr int BLOCKS = 8; // of P2P in float, on a multiprocessor; a lighter class asks for more
  double origin[3], scale;         // origin: already scaled
  T target[K][3];
  int nearest[K]; // in float: the bits of the least squared distance

  static __device__ int row() { return threadIdx.x / ROW_STEP % FS_TEAM; }
  static __device__ int team() { return threadIdx.x / TEAM_STEP % FS_TEAMS; }
  static __device__ int32_t index(int k, int32_t first, int32_t count) {
    return first + min(k * FS_TEAM + row(), count - 1);
  }

  __device__ T relative(double *const position[3], int32_t i, int axis) const {
    const double x = __ldg(&position[axis][i]);
    return SINGLE ? T(fma(x, scale, -origin[axis])) : T(x);
  }

  // Takes a sum that goes as 1 / r^power to the tree's units.
  __device__ T unit(int power) const { return SINGLE ? T(power == 1 ? scale : scale * scale) : 1; }

  __device__ void take_targets(const fs_tree &tree, int32_t first, int32_t count) {
#pragma unroll
    for (int k = 0; k < K; k++) {
#pragma unroll
      for (int axis = 0; axis < 3; axis++)
        target[k][axis] = relative(tree.target, index(k, first, count), axis);
      nearest[k] = __float_as_int(INFINITY);
    }
  }

  static __device__ fs_quad<T> no_source() { return {64, 64, 64, 0}; }
  __device__ fs_quad<T> source_at(const fs_tree &tree, int32_t j, T charge) const {
    return {relative(tree.source, j, 0), relative(tree.source, j, 1), relative(tree.source, j, 2), charge};
  }

  // Guarded, it skips a source at the target. In float that goes by its number `self`, so that a distinct
  // point that rounds to the same place shows as infinitely close.
  template <bool GUARDED>
  __device__ fs_separation<T> separate(const fs_quad<T> &source, int k, int self) const {
    const T x = source.x - target[k][0], y = source.y - target[k][1], z = source.z - target[k][2];
    fs_separation<T> apart = {{x, y, z}, x * x + y * y + z * z, false};
    if constexpr (GUARDED && SINGLE) apart.square = is_self(k, self) ? INFINITY : apart.square;
    if constexpr (GUARDED && !SINGLE) apart.skipped = apart.is_zero();
    return apart;
  }
  static __device__ bool is_self(int k, int self) { return self == k * FS_TEAM; }

  __device__ void note_distances(int k, const fs_separation<T> &a, const fs_separation<T> &b) {
    if constexpr (SINGLE)
      nearest[k] = __vimin3_s32(nearest[k], __float_as_int(a.square), __float_as_int(b.square));
  }

  // Adds up four sums over the teams. Team c returns that of component c.
  static __device__ T component(const T sum[4]) {
    return fs_fold(fs_fold(sum[0], sum[1], TEAM_STEP), fs_fold(sum[2], sum[3], TEAM_STEP), 2 * TEAM_STEP);
  }
};

template <class Sums> struct fs_pair_room {
  typename Sums::Room sources;
  int32_t skip[32]; // of each range: a source's index less its place in the stream
};

// Each lane brings a range; empty ones come last. Only the last `guarded` sources can be at a target, and
// target i is source `self` + i of those. Returns the number of sources.
template <class Sums, class Room>
__device__ __forceinline__ int fs_add_ranges(Sums &sums, const fs_arrays &arrays, Room &room, int32_t first,
                                             int32_t count, int32_t guarded, int32_t self) {
  constexpr int STAGE = Sums::STAGE, PAIR = 2 * FS_TEAMS;
  const int lane = threadIdx.x % 32, end = fs_running_total(count);
  const int start = count ? end - count : -1, total = __shfl_sync(FS_ALL_LANES, end, 31);
  __syncwarp();
  room.skip[lane] = first - start;

  for (int base = 0, begun = 0; base < total; base += STAGE) {
    __syncwarp();
#pragma unroll
    for (int window = 0; window < STAGE; window += 32) {
      // Each range marks where it starts; counting the marks tells a lane which range its source is in.
      const unsigned at = start - base - window, marks = fs_warp_or(at < 32 ? 1U << at : 0);
      const int place = base + window + lane, range = begun + __popc(marks << (31 - lane)) - 1;
      begun += __popc(marks);
      sums.stage(arrays, room.sources, window + lane, place < total, place + room.skip[range]);
    }
    __syncwarp();

    const int staged = min(STAGE, total - base), plain = min(STAGE, total - guarded - base);
    int done = 0;
#pragma unroll 1
    for (; done + Sums::UNROLL * PAIR <= plain; done += Sums::UNROLL * PAIR)
#pragma unroll
      for (int u = 0; u < Sums::UNROLL; u++)
        sums.template add_two<false>(room.sources, sums.team() + done + u * PAIR, 0);
    const int own = base + sums.team() - (total - guarded) - self - sums.row();
#pragma unroll 1
    for (; done < staged; done += PAIR)
      sums.template add_two<true>(room.sources, sums.team() + done, own + done);
  }
  return total;
}

// Writes one of a result's four numbers, in the type that the results have. Only floats are ever added to.
template <class T>
__device__ void fs_store_component(const fs_arrays &arrays, size_t target, int component, T value,
                                   bool adding) {
  if (sizeof(T) == sizeof(float) || arrays.single_results) {
    float &to = static_cast<float *>(arrays.results)[4 * target + component];
    to = float(adding ? to + value : value);
  } else {
    static_cast<double *>(arrays.results)[4 * target + component] = value;
  }
}

#endif
