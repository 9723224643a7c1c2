// L2P and M2P. A warp takes a task, a target to a lane. It stages the expansion's coefficients in the order
// of the walk, 32 harmonics at a time, with those of its two derivatives beside them.
#include "walk.cuh"

namespace {

constexpr int WARPS = 4;

template <class T> struct alignas(16) coefficients {
  T value[2], along[2], across[2], recurrence; // cosine and sine
};

template <class T> struct evaluation_job {
  fs_tree tree;
  const fs_task *task;
  int32_t tasks;
  fs_walk<T> walk;
  const T *expansions;
  fs_quad<T> *results;
};

template <class T> __device__ coefficients<T> fetch(const fs_walk<T> &walk, int entry, const T *expansion) {
  const fs_walk_entry<T> at = walk.entry[entry];
  const int above = min(at.n + 1, walk.order),
            before = max(at.m - 1, 0); // where they do not exist, the factor is 0
  coefficients<T> found;
#pragma unroll
  for (int sine = 0; sine < 2; sine++) {
    const int sign = sine ? -1 : 1; // a sine of order 0 reads the cosine, and meets a zero later
    found.value[sine] = at.scale * expansion[fs_term(at.n, sign * at.m)];
    found.along[sine] = at.along * expansion[fs_term(above, sign * at.m)];
    found.across[sine] = at.across * expansion[fs_term(above, sign * before)];
  }
  found.recurrence = at.recurrence;
  return found;
}

// The gradient and the value of the sum of coefficient times R at u.
template <class T>
__device__ __forceinline__ fs_quad<T> evaluate(const fs_walk<T> &walk, const T *expansion, const T (&u)[3],
                                               coefficients<T> *stage) {
  const int lane = threadIdx.x % 32;
  fs_walker<T> at;
  at.start(u, 1);
  fs_quad<T> field = {0, 0, 0, 0};
  T radial = 0, re_before = 0, im_before = 0;
  coefficients<T> sum = {};
  fs_walk_place place = {0, walk.order + 1};
  auto visit = [&](int i) {
    const coefficients<T> c = stage[i];
#pragma unroll
    for (int sine = 0; sine < 2; sine++) {
      sum.value[sine] += c.value[sine] * at.current;
      sum.along[sine] += c.along[sine] * at.current;
      sum.across[sine] += c.across[sine] * at.current;
    }
    at.next_degree(c.recurrence);
  };
  auto end_column = [&] {
    field.w += sum.value[0] * at.re + sum.value[1] * at.im;
    field.z += sum.along[0] * at.re + sum.along[1] * at.im;
    field.x += T(place.m) * (sum.value[0] * re_before + sum.value[1] * im_before);
    field.y += T(place.m) * (sum.value[1] * re_before - sum.value[0] * im_before);
    radial += sum.across[0] * re_before + sum.across[1] * im_before;
    re_before = at.re, im_before = at.im;
    at.next_column();
    sum = {};
  };
  for (int base = 0; base < walk.entries; base += 32) {
    __syncwarp();
    if (base + lane < walk.entries) stage[lane] = fetch(walk, base + lane, expansion);
    __syncwarp();
    fs_walk_on(place, walk.order, min(32, walk.entries - base), visit, end_column);
  }
  field.x += radial * at.x, field.y += radial * at.y;
  return field;
}

// Adds a field in a cell's units to one in the tree's.
template <class T> __device__ void add_field(fs_quad<T> &total, const fs_quad<T> &field, T inverse_side) {
  total.x += field.x * inverse_side * inverse_side, total.y += field.y * inverse_side * inverse_side;
  total.z += field.z * inverse_side * inverse_side, total.w += field.w * inverse_side;
}

// The multipole's potential is f(v) / |u| at the inverted point v; the chain rule gives its gradient.
template <class T>
__device__ void add_multipole(const evaluation_job<T> &job, int32_t cell, int32_t target,
                              coefficients<T> *stage, fs_quad<T> &total) {
  const fs_cell_frame frame(job.tree, cell);
  double u[3];
  T v[3];
  frame.locate(job.tree.target, target, u);
  const T inverse = fs_invert(u, v);
  const fs_quad<T> f = evaluate(job.walk, job.expansions + (size_t)cell * job.walk.stride, v, stage);
  const T way[3] = {T(u[0] * inverse), T(u[1] * inverse), T(u[2] * inverse)};
  const T inward = f.w + 2 * (v[0] * f.x + v[1] * f.y + v[2] * f.z);
  const fs_quad<T> field = {inverse * f.x - inward * way[0], inverse * f.y - inward * way[1],
                            inverse * f.z - inward * way[2], f.w};
  add_field(total, field, T(inverse * frame.inverse_side));
}

template <bool LOCAL, class T>
__global__ void __launch_bounds__(32 * WARPS) to_targets(const __grid_constant__ evaluation_job<T> job) {
  __shared__ coefficients<T> stage[WARPS][32];
  const int lane = threadIdx.x % 32, warp = fs_warp_index();
  if (blockIdx.x * WARPS + warp >= job.tasks) return;
  const fs_task task = job.task[blockIdx.x * WARPS + warp];
  const int32_t target = task.first_target + min(lane, task.targets - 1);
  fs_quad<T> total = {0, 0, 0, 0};
  if constexpr (LOCAL) {
    const fs_cell_frame frame(job.tree, task.leaf);
    T u[3];
    total = job.results[target];
    frame.locate(job.tree.target, target, u);
    add_field(total, evaluate(job.walk, job.expansions + (size_t)task.leaf * job.walk.stride, u, stage[warp]),
              T(frame.inverse_side));
  } else {
    const int64_t first = job.tree.m2p.offset[task.leaf], end = job.tree.m2p.offset[task.leaf + 1];
    if (first == end) return;
    // A treecode's list is long, so the running sum is kept in double.
    const fs_quad<T> near = job.results[target];
    fs_quad<double> wide = {near.x, near.y, near.z, near.w};
    for (int64_t entry = first; entry < end; entry++) {
      fs_quad<T> one = {0, 0, 0, 0};
      add_multipole(job, job.tree.m2p.source[entry], target, stage[warp], one);
      wide.x += one.x, wide.y += one.y, wide.z += one.z, wide.w += one.w;
    }
    total = {T(wide.x), T(wide.y), T(wide.z), T(wide.w)};
  }
  if (lane < task.targets) job.results[target] = total;
}

template <bool LOCAL, class T> farsum_status launch(fs_gpu *gpu) {
  const evaluation_job<T> job = {gpu->built.tree,
                                 fs_data<fs_task>(gpu->task),
                                 gpu->tasks,
                                 gpu->operators->walk_as<T>(),
                                 static_cast<T *>(LOCAL ? gpu->locals : gpu->multipoles),
                                 gpu->results<fs_quad<T>>()};
  to_targets<LOCAL><<<fs_blocks(job.tasks, WARPS), 32 * WARPS, 0, gpu->device.stream>>>(job);
  return fs_launched(&gpu->device, LOCAL ? "l2p" : "m2p");
}

template <bool LOCAL> farsum_status launch(fs_gpu *gpu) {
  return fs_in_float(gpu) ? launch<LOCAL, float>(gpu) : launch<LOCAL, double>(gpu);
}

} // namespace

farsum_status fs_gpu_l2p(void *state) { return launch<true>(fs_gpu_of(state)); }
farsum_status fs_gpu_m2p(void *state) { return launch<false>(fs_gpu_of(state)); }
