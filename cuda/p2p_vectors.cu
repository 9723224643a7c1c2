// The near field of up to eight vectors of charges. A lane works out a pair's four terms for a unit charge,
// and the tensor cores multiply those by the charges: [8 targets, 2 terms][8 sources] times [8 sources][8
// vectors]. The lanes are laid out as mma.sync wants them, so a team's are four apart.
#include "mma.cuh"
#include "near.cuh"

namespace {

// In `terms`: two terms of the lane's first source, then of its second. In `sum`: the first term for two
// vectors, then the second.
__device__ void multiply(double (&sum)[4], const double (&terms)[4], const double (&charge)[2]) {
#pragma unroll
  for (int s = 0; s < 2; s++) fs_long_format::half_plane(sum, terms[2 * s], terms[2 * s + 1], charge[s]);
}

__device__ void multiply_tf32(float (&sum)[4], const float (&a)[4], const float (&b)[2]) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[1])), "r"(__float_as_uint(a[2])),
        "r"(__float_as_uint(a[3])), "r"(__float_as_uint(b[0])), "r"(__float_as_uint(b[1])));
#endif
}

// Floats as the 11 bits that TF32 has, and the rest.
template <int COUNT> struct split {
  float high[COUNT], low[COUNT];

  __device__ split(const float (&value)[COUNT], bool rounded) {
    constexpr unsigned LAST_BIT = 1 << 13;
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      high[i] = __uint_as_float((__float_as_uint(value[i]) + (rounded ? LAST_BIT / 2 : 0)) & -LAST_BIT);
      low[i] = value[i] - high[i];
    }
  }
};

// Rounding one operand's parts keeps the product of the two rests, which is left out, from having a sign.
// Tensor cores truncate as they add, so the running sum stays outside them.
__device__ void multiply(float (&sum)[4], const float (&terms)[4], const float (&charge)[2]) {
  const split<4> a(terms, false);
  const split<2> b(charge, true);
  float part[4] = {};
  multiply_tf32(part, a.high, b.low);
  multiply_tf32(part, a.low, b.high);
  multiply_tf32(part, a.high, b.high);
#pragma unroll
  for (int i = 0; i < 4; i++) sum[i] += part[i];
}

template <class T> struct vector_room {
  fs_quad<T> source[64];
  T charge[FS_MOST_VECTORS][64 + FS_TEAMS]; // padded, so that no two lanes meet in a bank
};

template <class T, int K = FS_TASK_ROWS> struct vector_sums : fs_pair_targets<T, K, FS_TEAMS> {
  using Fewer = vector_sums<T, K - 1>;
  using InDouble = vector_sums<double, K>;
  using RowInDouble = vector_sums<double, 1>;
  using Room = vector_room<T>;
  using Share = fs_lane_share<fs_quad<T>, 2>; // a team has two of the vectors
  static constexpr int STAGE = sizeof(Room::source) / sizeof(fs_quad<T>), UNROLL = 1;
  T xy[K][4], zw[K][4];
  int vectors;

  __device__ void start(const fs_near_job &job, int32_t first, int32_t count) {
    this->take_targets(job.arrays.tree, first, count);
    vectors = job.vectors;
#pragma unroll
    for (int i = 0; i < 4 * K; i++) xy[i / 4][i % 4] = zw[i / 4][i % 4] = 0;
  }

  __device__ void stage(const fs_arrays &arrays, Room &room, int slot, bool present, int32_t j) const {
    room.source[slot] = present ? this->source_at(arrays.tree, j, 0) : this->no_source();
    const double *charge = arrays.charge + j;
#pragma unroll
    for (int v = 0; v < FS_MOST_VECTORS; v++, charge += arrays.tree.sources)
      room.charge[v][slot] = present && v < vectors ? T(__ldg(charge)) : 0;
  }

  template <bool GUARDED> __device__ void add_two(const Room &room, int slot, int self) {
    const fs_quad<T> first = room.source[slot], second = room.source[slot + FS_TEAMS];
    const T charge[2] = {room.charge[this->row()][slot], room.charge[this->row()][slot + FS_TEAMS]};
#pragma unroll
    for (int k = 0; k < K; k++) {
      const fs_separation<T> to_first = this->template separate<GUARDED>(first, k, self),
                             to_second = this->template separate<GUARDED>(second, k, self + FS_TEAMS);
      this->note_distances(k, to_first, to_second);
      T a[4], b[4];
      fs_newton_terms(a, to_first.d, to_first.inverse());
      fs_newton_terms(b, to_second.d, to_second.inverse());
      multiply(xy[k], {a[0], a[1], b[0], b[1]}, charge);
      multiply(zw[k], {a[2], a[3], b[2], b[3]}, charge);
    }
  }

  __device__ Share share(int k) const {
    const T force = this->unit(2);
    Share mine;
    for (int i = 0; i < 2; i++)
      mine.value[i] = {xy[k][i] * force, xy[k][2 + i] * force, zw[k][i] * force,
                       zw[k][2 + i] * this->unit(1)};
    return mine;
  }

  static __device__ void store(const fs_near_job &job, int32_t target, const Share &mine, bool adding) {
    const fs_arrays &arrays = job.arrays;
#pragma unroll
    for (int i = 0; i < 2; i++) {
      const int vector = 2 * vector_sums::team() + i;
      const size_t at = vector * (size_t)arrays.tree.targets + target;
      const fs_quad<T> &result = mine.value[i];
      if (vector >= job.vectors) return;
      if (vector_sums::SINGLE || arrays.single_results) {
        fs_quad<float> &to = static_cast<fs_quad<float> *>(arrays.results)[at];
        const fs_quad<float> held = adding ? to : fs_quad<float>{};
        to = {float(held.x + result.x), float(held.y + result.y), float(held.z + result.z),
              float(held.w + result.w)};
      } else {
        static_cast<fs_quad<double> *>(arrays.results)[at] = {result.x, result.y, result.z, result.w};
      }
    }
  }
};

} // namespace

void fs_sum_vectors(const fs_device &device, const fs_near_job &job) {
  fs_launch_p2p<vector_sums<float>>(device, job);
}
