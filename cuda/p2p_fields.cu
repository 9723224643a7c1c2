// The near field of other forms than a charge's potential and gradient. Under a softening law it is in
// double.
#include "near.cuh"

namespace {

template <int LAW_, bool DIPOLES_, int HIGHEST> struct variety {
  static constexpr int LAW = LAW_;
  static constexpr bool SOFTENED = LAW != FS_NEWTON, DIPOLES = DIPOLES_, GRADIENT = HIGHEST >= FS_GRADIENT,
                        HESSIAN = HIGHEST == FS_HESSIAN;
  static constexpr int ROWS_IN_DOUBLE = HESSIAN ? 1 : GRADIENT ? 2 : FS_TASK_ROWS;
};

template <class T> struct field_room {
  static constexpr int STAGE = 512 / sizeof(T);
  fs_quad<T> source[STAGE], dipole[STAGE]; // beside them: the charge, and the length
};

template <class Kind, class T, int K = sizeof(T) == sizeof(float) ? FS_TASK_ROWS : Kind::ROWS_IN_DOUBLE>
struct field_sums : fs_pair_targets<T, K> {
  using Fewer = field_sums<Kind, T, K - 1>;
  using InDouble = field_sums<Kind, double>;
  using RowInDouble = field_sums<Kind, double, 1>;
  using Room = field_room<T>;
  static constexpr bool IN_FLOAT = sizeof(T) == sizeof(float);
  static constexpr int STAGE = Room::STAGE, UNROLL = 1, QUADS = Kind::HESSIAN ? 3 : 1;
  using Share = fs_lane_share<T, QUADS>;
  T sum[K][12]; // FS_SUMS, in whole quads
  T length[K];

  __device__ void start(const fs_near_job &job, int32_t first, int32_t count) {
    const fs_softening &softening = job.arrays.softening;
    this->take_targets(job.arrays.tree, first, count);
#pragma unroll
    for (int k = 0; k < K; k++) {
#pragma unroll
      for (T &entry : sum[k]) entry = 0;
      length[k] = Kind::SOFTENED ? softening.target[this->index(k, first, count)] : 0;
    }
  }

  __device__ void stage(const fs_arrays &arrays, Room &room, int slot, bool present, int32_t j) const {
    auto read = [&](const double *array) { return present && array ? T(__ldg(&array[j])) : 0; };
    const T unit = this->unit(1);
    room.source[slot] = present ? this->source_at(arrays.tree, j, read(arrays.charge)) : this->no_source();
    if constexpr (Kind::DIPOLES)
      room.dipole[slot] = {unit * read(arrays.dipole[0]), unit * read(arrays.dipole[1]),
                           unit * read(arrays.dipole[2]), Kind::SOFTENED ? read(arrays.softening.source) : 0};
  }

  // Distances in float are in the leaf's units, so that their powers are in range. Those in double are not.
  __device__ void add(const fs_separation<T> &apart, T charge, const fs_quad<T> &dipole, int k, bool self) {
    const T moment[FS_MOMENTS] = {charge, dipole.x, dipole.y, dipole.z};
    T w[3] = {-apart.d[0], -apart.d[1], -apart.d[2]};
    if constexpr (IN_FLOAT) {
      const T inverse = apart.inverse(), step = inverse * inverse;
      T c[4] = {inverse};
#pragma unroll
      for (int i = 1; i < 4; i++) c[i] = c[i - 1] * (T(1 - 2 * i) * step);
      fs_add_source(sum[k], Kind::HESSIAN, Kind::DIPOLES, moment, w, c, T(1), T(1));
    } else {
      fs_radial law = Kind::SOFTENED ? fs_radial_at(Kind::LAW, apart.square,
                                                    fs_joined_length(Kind::LAW, length[k], dipole.w))
                                     : fs_newton_radial(apart.inverse());
      if (Kind::SOFTENED && self) law.inverse = 0;
#pragma unroll
      for (T &along : w) along *= law.inverse;
      fs_add_source(sum[k], Kind::HESSIAN, Kind::DIPOLES, moment, w, law.c, law.inverse, law.inverse);
    }
  }

  template <bool GUARDED> __device__ void add_two(const Room &room, int slot, int self) {
    fs_quad<T> source[2], dipole[2] = {};
#pragma unroll
    for (int s = 0; s < 2; s++) {
      source[s] = room.source[slot + s * FS_TEAMS];
      if constexpr (Kind::DIPOLES) dipole[s] = room.dipole[slot + s * FS_TEAMS];
    }
#pragma unroll
    for (int k = 0; k < K; k++) {
      fs_separation<T> apart[2];
#pragma unroll
      for (int s = 0; s < 2; s++) {
        apart[s] = this->template separate<GUARDED>(source[s], k, self + s * FS_TEAMS);
        add(apart[s], source[s].w, dipole[s], k, GUARDED && this->is_self(k, self + s * FS_TEAMS));
      }
      this->note_distances(k, apart[0], apart[1]);
    }
  }

  __device__ Share share(int k) const {
    const T potential_alone[4] = {0, 0, 0, sum[k][FS_SUM_POTENTIAL]}; // the other terms are then dead code
    Share mine = {{this->component(Kind::GRADIENT ? sum[k] : potential_alone) *
                   this->unit(this->team() == FS_SUM_POTENTIAL ? 1 : 2)}};
#pragma unroll
    for (int i = 1; i < QUADS; i++)
      mine.value[i] = this->component(sum[k] + 4 * i) * this->unit(2) * this->unit(1);
    return mine;
  }

  static __device__ void store(const fs_near_job &job, int32_t target, Share mine, bool adding) {
    const fs_arrays &arrays = job.arrays;
    fs_store_component(arrays, target, field_sums::team(), mine.value[0], adding);
#pragma unroll
    for (int i = 1; i < QUADS; i++) {
      const int entry = 4 * i + field_sums::team() - FS_SUM_HESSIAN;
      if (!arrays.hessians || entry >= 6) return;
      double &to = arrays.hessians[target].entry[entry];
      to = adding ? to + mine.value[i] : mine.value[i];
    }
  }
};

template <class Kind, class T> void launch(const fs_device &device, const fs_near_job &job) {
  if constexpr (Kind::GRADIENT)
    if (job.direct) return fs_launch_direct<field_sums<Kind, double, 1>>(device, job);
  fs_launch_p2p<field_sums<Kind, T>>(device, job);
}

void launch_softened(const fs_device &device, const fs_near_job &job) {
#define LAUNCH_IF(NAME, name)                                                                                \
  if (job.arrays.softening.kernel == FARSUM_##NAME)                                                          \
    launch<variety<FARSUM_##NAME, true, FS_HESSIAN>, double>(device, job);
  FS_SOFTENING_LAWS(LAUNCH_IF)
}

} // namespace

void fs_sum_fields(const fs_device &device, const fs_near_job &job) {
  if (job.arrays.softening.source)
    launch_softened(device, job);
  else if (job.potential_alone && job.arrays.dipole[0])
    launch<variety<FS_NEWTON, true, FS_POTENTIAL>, float>(device, job);
  else if (job.potential_alone)
    launch<variety<FS_NEWTON, false, FS_POTENTIAL>, float>(device, job);
  else if (!job.arrays.hessians)
    launch<variety<FS_NEWTON, true, FS_GRADIENT>, float>(device, job);
  else if (job.arrays.dipole[0])
    launch<variety<FS_NEWTON, true, FS_HESSIAN>, float>(device, job);
  else
    launch<variety<FS_NEWTON, false, FS_HESSIAN>, float>(device, job);
}
