// The near field with dipoles or a Hessian, in double. A pair costs so much that one target a lane is enough.
#include "near.cuh"

namespace {

template <bool SOFTENED, bool HESSIAN> struct field_sums : fs_pair_targets<double, 1> {
  using InDouble = field_sums;
  using Share = fs_lane_share<double, HESSIAN ? 3 : 1>;
  static constexpr int STAGE = 64, UNROLL = 1;
  struct Room {
    fs_quad<double> source[STAGE], dipole[STAGE]; // beside them: the charge, and the length
  };
  fs_field sum;
  double length;
  farsum_softening kernel;

  __device__ void start(const fs_near_job &job, int32_t first, int32_t count) {
    const fs_softening &softening = job.arrays.softening;
    take_targets(job.arrays.tree, first, count);
    sum = {};
    length = SOFTENED ? softening.target[index(0, first, count)] : 0;
    kernel = softening.kernel;
  }

  __device__ void stage(const fs_arrays &arrays, Room &room, int slot, bool present, int32_t j) const {
    auto read = [&](const double *array) { return present && array ? __ldg(&array[j]) : 0; };
    room.source[slot] = present ? source_at(arrays.tree, j, read(arrays.charge)) : no_source();
    room.dipole[slot] = {read(arrays.dipole[0]), read(arrays.dipole[1]), read(arrays.dipole[2]),
                         read(arrays.softening.source)};
  }

  template <bool GUARDED>
  __device__ void add(const fs_quad<double> source, const fs_quad<double> dipole, int self) {
    const fs_separation<double> apart = separate<GUARDED>(source, 0, self);
    fs_radial law = SOFTENED ? fs_radial_at(kernel, apart.square, FS_MAX(length, dipole.w))
                             : fs_newton_radial(apart.inverse());
    if (SOFTENED && GUARDED && is_self(0, self)) law.inverse = 0;
    const double from_source[3] = {-apart.d[0], -apart.d[1], -apart.d[2]},
                 moment[3] = {dipole.x, dipole.y, dipole.z};
    sum = fs_add_fields(sum, fs_source_field(law, from_source, source.w, moment));
  }

  template <bool GUARDED> __device__ void add_two(const Room &room, int slot, int self) {
#pragma unroll
    for (int next = 0; next <= FS_TEAMS; next += FS_TEAMS)
      add<GUARDED>(room.source[slot + next], room.dipole[slot + next], self + next);
  }

  __device__ Share share(int) const {
    const double *gradient = sum.gradient, *entry = sum.hessian.entry;
    const double row[3][4] = {{gradient[0], gradient[1], gradient[2], sum.potential},
                              {entry[0], entry[1], entry[2], entry[3]},
                              {entry[4], entry[5]}};
    Share mine;
    for (int i = 0; i < (HESSIAN ? 3 : 1); i++) mine.value[i] = component(row[i]);
    return mine;
  }

  static __device__ void store(const fs_near_job &job, int32_t target, Share mine, bool adding) {
    const fs_arrays &arrays = job.arrays;
    fs_store_component(arrays, target, team(), mine.value[0], adding);
    if constexpr (HESSIAN)
      for (int i = 0; i < 2; i++)
        if (arrays.hessians && 4 * i + team() < 6)
          arrays.hessians[target].entry[4 * i + team()] = mine.value[1 + i];
  }
};

template <class Sums> void launch(const fs_device &device, const fs_near_job &job) {
  (job.direct ? fs_launch_direct<Sums> : fs_launch_p2p<Sums>)(device, job);
}

} // namespace

void fs_sum_fields(const fs_device &device, const fs_near_job &job) {
  if (job.arrays.softening.source)
    launch<field_sums<true, true>>(device, job);
  else if (job.arrays.hessians)
    launch<field_sums<false, true>>(device, job);
  else
    launch<field_sums<false, false>>(device, job);
}
