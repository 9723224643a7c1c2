// A warp sums pairs for up to 32 targets. It copies ranges of sources end to end into shared memory, so that
// ragged leaves waste nothing. Its lanes form four teams of eight: each team holds all the targets, K a lane,
// and takes every fourth source.
#ifndef FS_PAIRS_CUH
#define FS_PAIRS_CUH

#include "tree/tree.h"
#include "warp.cuh"

constexpr int FS_TEAM = 8, FS_TEAMS = 32 / FS_TEAM, FS_STAGE = 128;

__device__ __forceinline__ float fs_pair_inverse(float square) {
  float inverse;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(square));
  return inverse;
}

// The hardware's 20 bits, and one correction of third order.
__device__ __forceinline__ double fs_pair_inverse(double square) {
  double guess;
  asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(square));
  const double defect = fma(-square * guess, guess, 1.0);
  return fma(guess * defect, fma(0.375, defect, 0.5), guess);
}

template <class T> struct fs_pair_room {
  fs_quad<T> stage[FS_STAGE];
  int32_t skip[32]; // of each range: a source's index less its place in the stream
};

// In double, positions are used as they are. In float they are taken from `origin` and multiplied by `scale`.
template <class T, int K> struct fs_pair_sums {
  static constexpr bool SINGLE = sizeof(T) == sizeof(float);
  const fs_tree &tree;
  const double *charge;
  double origin[3], scale; // origin: already scaled
  T target[K][3];
  fs_quad<T> sum[K]; // gradient and potential
  int closest[K];    // in float: the bits of the largest inverse distance

  __device__ T relative(double x, int axis) const { return SINGLE ? T(fma(x, scale, -origin[axis])) : T(x); }

  __device__ void take_targets(int32_t first, int32_t count) {
#pragma unroll
    for (int k = 0; k < K; k++) {
      const int32_t i = first + min(k * FS_TEAM + int(threadIdx.x % FS_TEAM), count - 1);
#pragma unroll
      for (int axis = 0; axis < 3; axis++) target[k][axis] = relative(__ldg(&tree.target[axis][i]), axis);
      sum[k] = {0, 0, 0, 0};
      closest[k] = 0;
    }
  }

  // Guarded, it leaves out a source at the target: in float by its number `self`, so that a distinct point
  // that rounds to the same place shows as infinitely close.
  template <bool GUARDED> __device__ T interact(const fs_quad<T> &source, int k, int self) {
    const T x = source.x - target[k][0], y = source.y - target[k][1], z = source.z - target[k][2];
    T inverse = fs_pair_inverse(x * x + y * y + z * z);
    if constexpr (GUARDED && SINGLE) inverse = self == k * FS_TEAM ? 0 : inverse;
    if constexpr (GUARDED && !SINGLE)
      if (((__double2hiint(x) | __double2hiint(y) | __double2hiint(z)) << 1) == 0) inverse = 0;
    const T potential = source.w * inverse, pull = potential * (inverse * inverse);
    sum[k].x += pull * x, sum[k].y += pull * y, sum[k].z += pull * z, sum[k].w += potential;
    return inverse;
  }

  template <bool GUARDED> __device__ void interact_with_two(const fs_quad<T> *source, int self) {
    const fs_quad<T> first = source[0], second = source[FS_TEAMS];
#pragma unroll
    for (int k = 0; k < K; k++) {
      const T a = interact<GUARDED>(first, k, self), b = interact<GUARDED>(second, k, self + FS_TEAMS);
      if constexpr (SINGLE) closest[k] = __vimax3_s32(closest[k], __float_as_int(a), __float_as_int(b));
    }
  }

  // Each lane brings a range; empty ones come last. Only the last `guarded` sources can be at a target, and
  // target i is source `self` + i of those. Returns the number of sources.
  __device__ int add_ranges(fs_pair_room<T> &room, int32_t first, int32_t count, int32_t guarded,
                            int32_t self) {
    const int lane = threadIdx.x % 32;
    int end = count;
    for (int apart = 1; apart < 32; apart *= 2) {
      const int below = __shfl_up_sync(FS_ALL_LANES, end, apart);
      if (lane >= apart) end += below;
    }
    const int start = count ? end - count : -1, total = __shfl_sync(FS_ALL_LANES, end, 31);
    __syncwarp();
    room.skip[lane] = first - start;

    for (int base = 0, begun = 0; base < total; base += FS_STAGE) {
      __syncwarp();
#pragma unroll
      for (int window = 0; window < FS_STAGE; window += 32) {
        // Each range marks where it starts; counting the marks tells a lane which range its source is in.
        const unsigned at = start - base - window, marks = fs_warp_or(at < 32 ? 1U << at : 0);
        const int place = base + window + lane, range = begun + __popc(marks << (31 - lane)) - 1;
        begun += __popc(marks);
        fs_quad<T> source = {64, 64, 64, 0};
        if (place < total) {
          const int32_t j = place + room.skip[range];
          source = {relative(__ldg(&tree.source[0][j]), 0), relative(__ldg(&tree.source[1][j]), 1),
                    relative(__ldg(&tree.source[2][j]), 2), T(__ldg(&charge[j]))};
        }
        room.stage[window + lane] = source;
      }
      __syncwarp();

      constexpr int PAIR = 2 * FS_TEAMS, UNROLL = 2;
      const fs_quad<T> *mine = room.stage + lane / FS_TEAM;
      const int staged = min(FS_STAGE, total - base), plain = min(FS_STAGE, total - guarded - base);
      int done = 0;
#pragma unroll 1
      for (; done + UNROLL * PAIR <= plain; done += UNROLL * PAIR)
#pragma unroll
        for (int u = 0; u < UNROLL; u++) interact_with_two<false>(mine + done + u * PAIR, 0);
      const int own = base + lane / FS_TEAM - (total - guarded) - self - lane % FS_TEAM;
#pragma unroll 1
      for (; done < staged; done += PAIR) interact_with_two<true>(mine + done, own + done);
    }
    return total;
  }

  // Adds up the teams. Team c returns component c of the lane's target k.
  __device__ T component(int k) const {
    auto fold = [](T first, T second, int bit) {
      const bool high = threadIdx.x & bit;
      return (high ? second : first) + __shfl_xor_sync(FS_ALL_LANES, high ? first : second, bit);
    };
    return fold(fold(sum[k].x, sum[k].y, FS_TEAM), fold(sum[k].z, sum[k].w, FS_TEAM), 2 * FS_TEAM);
  }
};

#endif
