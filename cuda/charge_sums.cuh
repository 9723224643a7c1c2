// The potential and gradient of one vector of charges, under each pair law.
#ifndef FS_CHARGE_SUMS_CUH
#define FS_CHARGE_SUMS_CUH

#include <type_traits>

#include "near.cuh"

// Within the reach of a law that ends, whose square is `reach`.
template <int LAW, class T>
__device__ void fs_add_within(T sum[4], T charge, const fs_separation<T> &apart, T reach) {
  const T inverse = fs_pair_inverse(reach), share = apart.square * inverse * inverse;
  const T v = fs_pair_inverse(FS_MAX(share, T(1e-37)));
  T c[4];
  fs_law_factors(LAW, share * v, v, c);
  fs_add_charge(sum, charge * inverse, apart.d, c[0], -(inverse * inverse) * c[1], 1);
}

// A particle's reach is the square of its length times the law's fs_width.
template <int LAW, class T> struct fs_charge_room {
  fs_quad<T> source[128];
  T reach[LAW == FS_NEWTON ? 1 : 128];
};

template <int LAW, class T, int K = FS_TASK_ROWS> struct fs_charge_sums : fs_pair_targets<T, K> {
  using Fewer = fs_charge_sums<LAW, T, K - 1>;
  using InDouble = fs_charge_sums<LAW, double, K>;
  using RowInDouble = fs_charge_sums<LAW, double, 1>;
  using Room = fs_charge_room<LAW, T>;
  using Apart = fs_separation<T>;
  static constexpr bool SOFTENED = LAW != FS_NEWTON;
  static constexpr int STAGE = sizeof(Room::source) / sizeof(fs_quad<T>), UNROLL = fs_ends(LAW) ? 1 : 2;
  static constexpr int BLOCKS = SOFTENED ? 10 : 12;
  T sum[K][4]; // gradient and potential
  T reach[K];
  int widest; // the largest bound_of those

  // They order numbers that are not negative as the numbers themselves do.
  static __device__ int leading_bits(float x) { return __float_as_int(x); }
  static __device__ int leading_bits(double x) { return __double2hiint(x); }

  // No pair reaches further than the larger of these at its two ends.
  static __device__ int bound_of(T reach) { return leading_bits(fs_joined_square(LAW, reach, reach)); }

  __device__ T reach_of(const double *length, int32_t i) const {
    const T scaled = T(__ldg(&length[i])) * (T(fs_width(LAW)) * this->unit(1));
    return scaled * scaled;
  }

  __device__ void start(const fs_near_job &job, int32_t first, int32_t count) {
    this->take_targets(job.arrays.tree, first, count);
    widest = 0;
#pragma unroll
    for (int k = 0; k < K; k++) {
      for (int i = 0; i < 4; i++) sum[k][i] = 0;
      reach[k] = SOFTENED ? reach_of(job.arrays.softening.target, this->index(k, first, count)) : 0;
      widest = max(widest, bound_of(reach[k]));
    }
  }

  __device__ void stage(const fs_arrays &arrays, Room &room, int slot, bool present, int32_t j) const {
    room.source[slot] =
        present ? this->source_at(arrays.tree, j, T(__ldg(&arrays.charge[j]))) : this->no_source();
    if constexpr (SOFTENED) room.reach[slot] = present ? reach_of(arrays.softening.source, j) : 0;
  }

  template <bool GUARDED, bool MAY_BE_WITHIN>
  __device__ void add(Apart apart, T charge, T source_reach, int k, int self) {
    const T both = fs_joined_square(LAW, source_reach, reach[k]);
    if constexpr (GUARDED && SOFTENED && sizeof(T) == sizeof(double))
      apart.skipped = this->is_self(k, self) || (apart.skipped && leading_bits(both) == 0);
    if constexpr (fs_is_endless(LAW)) apart.square += both;
    if (MAY_BE_WITHIN && apart.square < both && !apart.skipped)
      fs_add_within<LAW>(sum[k], charge, apart, both);
    else if constexpr (sizeof(T) == sizeof(float))
      fs_add_newton(sum[k], charge, apart.d, apart.inverse());
    else
      fs_add_newton_by_guess(sum[k], charge, apart.d, apart.square, apart.guess());
  }

  template <bool GUARDED> __device__ void add_two(const Room &room, int slot, int self) {
    const fs_quad<T> source[2] = {room.source[slot], room.source[slot + FS_TEAMS]};
    const T source_reach[2] = {SOFTENED ? room.reach[slot] : 0, SOFTENED ? room.reach[slot + FS_TEAMS] : 0};
    Apart apart[K][2];
    int least = INT32_MAX;
#pragma unroll
    for (int k = 0; k < K; k++) {
      for (int s = 0; s < 2; s++)
        apart[k][s] = this->template separate<GUARDED>(source[s], k, self + s * FS_TEAMS);
      this->note_distances(k, apart[k][0], apart[k][1]);
      least = __vimin3_s32(least, leading_bits(apart[k][0].square), leading_bits(apart[k][1].square));
    }
    auto add_all = [&](auto may_be_within) {
#pragma unroll
      for (int k = 0; k < K; k++)
#pragma unroll
        for (int s = 0; s < 2; s++)
          add<GUARDED, decltype(may_be_within)::value>(apart[k][s], source[s].w, source_reach[s], k,
                                                       self + s * FS_TEAMS);
    };
    if constexpr (fs_ends(LAW))
      if (GUARDED || __any_sync(FS_ALL_LANES, least <= __vimax3_s32(widest, bound_of(source_reach[0]),
                                                                    bound_of(source_reach[1]))))
        return add_all(std::true_type{});
    add_all(std::false_type{});
  }

  __device__ fs_lane_share<T, 1> share(int k) const {
    return {this->component(sum[k]) * this->unit(this->team() == 3 ? 1 : 2)};
  }
  static __device__ void store(const fs_near_job &job, int32_t target, fs_lane_share<T, 1> mine,
                               bool adding) {
    fs_store_component(job.arrays, target, fs_charge_sums::team(), mine.value[0], adding);
  }
};

template <int LAW> void fs_sum_charges(const fs_device &device, const fs_near_job &job) {
  if (!job.direct) return fs_launch_p2p<fs_charge_sums<LAW, float>>(device, job);
  const bool fills_the_chip = job.arrays.rows.count >= 2 * FS_TASK_TARGETS * device.multiprocessors;
  if (fills_the_chip)
    fs_launch_direct<fs_charge_sums<LAW, double>>(device, job);
  else
    fs_launch_direct<fs_charge_sums<LAW, double, 1>>(device, job);
}

#endif
