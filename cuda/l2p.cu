// L2P and M2P. A warp's lanes take the targets. It stages the expansion's coefficients in the order of the
// walk, 32 harmonics at a time, with those of its two derivatives beside them.
#include <type_traits>

#include "walk.cuh"

namespace {

constexpr int WARPS = 4; // in M2P

// In L2P many warps find nothing to do, and would hold their registers until their block ends.
template <class V> constexpr int LOCAL_WARPS = sizeof(V) == sizeof(float) ? 2 : 1;
template <class V>
constexpr int LOCAL_BLOCKS = sizeof(V) == sizeof(float)    ? 14
                             : sizeof(V) == sizeof(double) ? 16
                                                           : 12;

// The slopes are along x and y; Laplace's equation gives the rest.
template <class T> using with_hessian = fs_jet<2, T>;

template <class V> struct series {
  V value[2], along[2], across[2]; // cosine and sine
};

template <class T> struct alignas(16) coefficients : series<T> { T recurrence; };

// An odd multiple of 16 bytes, so that lanes write to different banks.
template <class T> struct staged {
  coefficients<T> of;
  char padding[16];
};

template <class T> struct evaluation_job {
  fs_arrays arrays;
  const fs_task *task;
  int32_t tasks;
  fs_walk<T> walk;
  const T *expansions;
  bool shared; // M2P: a block's warps split one task's list

  __device__ const T *of(int32_t cell) const { return expansions + (size_t)cell * walk.stride; }
  __device__ fs_quad<T> &result(int32_t target) const {
    return static_cast<fs_quad<T> *>(arrays.results)[target];
  }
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

// The gradient and the value of the sum of coefficient times R, at one point.
template <class V> struct evaluation {
  using T = typename fs_number<V>::Stored;
  fs_walker<V> at;
  series<V> sum;
  fs_quad<V> total;
  V radial, re_before, im_before;

  __device__ void start(const typename fs_number<V>::Wide (&u)[3]) {
    *this = {};
    at.start({V(u[0]), V(u[1]), V(u[2])}, 1);
  }
  __device__ void visit(const coefficients<T> &c) {
#pragma unroll
    for (int sine = 0; sine < 2; sine++) {
      sum.value[sine] += c.value[sine] * at.current;
      sum.along[sine] += c.along[sine] * at.current;
      sum.across[sine] += c.across[sine] * at.current;
    }
    at.next_degree(c.recurrence);
  }
  __device__ void end_column(T m) {
    total.w = total.w + sum.value[0] * at.re + sum.value[1] * at.im;
    total.z = total.z + sum.along[0] * at.re + sum.along[1] * at.im;
    total.x += m * (sum.value[0] * re_before + sum.value[1] * im_before);
    total.y += m * (sum.value[1] * re_before - sum.value[0] * im_before);
    radial = radial + sum.across[0] * re_before + sum.across[1] * im_before;
    re_before = at.re, im_before = at.im;
    at.next_column();
    sum = {};
  }
  __device__ fs_quad<V> field() const {
    return {total.x + radial * at.x, total.y + radial * at.y, total.z, total.w};
  }
};

template <class V, int K, class T>
__device__ __forceinline__ void evaluate(const fs_walk<T> &walk, const T *expansion, staged<T> *stage,
                                         evaluation<V> (&point)[K]) {
  const int lane = threadIdx.x % 32;
  for (int base = 0, m = 0, left = walk.order + 1; base < walk.entries; base += 32) { // left: of column m
    const int count = min(32, walk.entries - base);
    __syncwarp();
    if (lane < count) stage[lane].of = fetch(walk, base + lane, expansion);
    __syncwarp();
    for (int i = 0; i < count;) {
      const int end = min(i + left, count);
      left -= end - i;
#pragma unroll 2
      for (; i < end; i++) {
        const coefficients<T> c = stage[i].of;
#pragma unroll
        for (evaluation<V> &one : point) one.visit(c);
      }
      if (left) break;
#pragma unroll
      for (evaluation<V> &one : point) one.end_column(T(m));
      left = walk.order - m++;
    }
  }
}

template <class Wide>
__device__ void locate_target(const fs_tree &tree, const fs_cell_frame &frame, int32_t target, Wide (&u)[3]) {
  frame.locate(tree.target, target, u);
  if constexpr (fs_number<Wide>::IS_JET) u[0].slope[0] = u[1].slope[1] = frame.inverse_side;
}

// Takes a field in a cell's units to the tree's.
template <class V> __device__ fs_quad<V> rescaled(const fs_quad<V> &field, V inverse_side) {
  return {field.x * inverse_side * inverse_side, field.y * inverse_side * inverse_side,
          field.z * inverse_side * inverse_side, field.w * inverse_side};
}

template <class Sum, class V> __device__ void add_to(fs_quad<Sum> &sum, const fs_quad<V> &field) {
  using Wider = std::conditional_t<(sizeof(V) > sizeof(Sum)), V, Sum>;
  const auto add = [](Wider a, Wider b) { return Sum(a + b); };
  sum = {add(sum.x, Wider(field.x)), add(sum.y, Wider(field.y)), add(sum.z, Wider(field.z)),
         add(sum.w, Wider(field.w))};
}

template <class T, class V>
__device__ void add_result(const evaluation_job<T> &job, int32_t target, fs_quad<T> near,
                           const fs_quad<V> &field) {
  if constexpr (fs_number<V>::IS_JET) {
    const double xx = field.x.slope[0], yy = field.y.slope[1];
    const fs_hessian far = {{xx, yy, -xx - yy, field.x.slope[1], field.z.slope[0], field.z.slope[1]}};
    for (int i = 0; i < 6; i++) job.arrays.hessians[target].entry[i] += far.entry[i];
    add_to(near, fs_quad<decltype(V::value)>{field.x.value, field.y.value, field.z.value, field.w.value});
  } else {
    add_to(near, field);
  }
  job.result(target) = near;
}

template <class V, int K, class T>
__device__ __forceinline__ void add_local(const evaluation_job<T> &job, int32_t leaf, int32_t first,
                                          int32_t count, staged<T> *stage) {
  if constexpr (K > 1)
    if (count <= 32 * (K - 1)) return add_local<V, K - 1>(job, leaf, first, count, stage);
  const int lane = threadIdx.x % 32;
  const fs_cell_frame frame(job.arrays.tree, leaf);
  evaluation<V> point[K];
  fs_quad<T> near[K];
#pragma unroll
  for (int k = 0; k < K; k++) {
    const int32_t target = first + min(32 * k + lane, count - 1);
    typename fs_number<V>::Wide u[3];
    near[k] = job.result(target);
    locate_target(job.arrays.tree, frame, target, u);
    point[k].start(u);
  }
  evaluate(job.walk, job.of(leaf), stage, point);
#pragma unroll
  for (int k = 0; k < K; k++)
    if (32 * k + lane < count)
      add_result(job, first + 32 * k + lane, near[k], rescaled(point[k].field(), V(frame.inverse_side)));
}

// Reading the coefficients costs as much as using them once, so a leaf is cut anew, into runs of two targets
// a lane. A run goes to the task in which it starts.
template <class V, class T>
__global__ void __launch_bounds__(32 * LOCAL_WARPS<V>, LOCAL_BLOCKS<V>)
    l2p(const __grid_constant__ evaluation_job<T> job) {
  constexpr int K = fs_number<V>::IS_JET ? 1 : 2, RUN = 32 * K;
  __shared__ staged<T> stage[LOCAL_WARPS<V>][32];
  const int warp = fs_warp_index(), number = blockIdx.x * LOCAL_WARPS<V> + warp;
  if (number >= job.tasks) return;
  const fs_task task = job.task[number];
  const fs_cell leaf = fs_acting(&job.arrays.tree, task.leaf);
  const int32_t before = task.first_target - leaf.first_target, start = (before + RUN - 1) / RUN * RUN;
  if (start < before + task.targets)
    add_local<V, K>(job, task.leaf, leaf.first_target + start, leaf.targets - start, stage[warp]);
}

// The multipole's potential is f(v) / |u| at the inverted point v; the chain rule gives its gradient.
template <class V, class T>
__device__ fs_quad<V> multipole_field(const evaluation_job<T> &job, int32_t cell, int32_t target,
                                      staged<T> *stage) {
  using Wide = typename fs_number<V>::Wide;
  const fs_cell_frame frame(job.arrays.tree, cell);
  Wide u[3];
  locate_target(job.arrays.tree, frame, target, u);
  Wide v[3] = {u[0], u[1], u[2]};
  const Wide closeness = fs_invert(v);
  const V inverse = V(closeness), way[3] = {V(u[0] * closeness), V(u[1] * closeness), V(u[2] * closeness)};
  evaluation<V> point[1];
  point[0].start(v);
  evaluate(job.walk, job.of(cell), stage, point);
  const fs_quad<V> f = point[0].field();
  const V inward = f.w + T(2) * (point[0].at.x * f.x + point[0].at.y * f.y + point[0].at.z * f.z);
  return rescaled<V>({inverse * f.x - inward * way[0], inverse * f.y - inward * way[1],
                      inverse * f.z - inward * way[2], f.w},
                     V(frame.inverse_side * closeness));
}

template <class V, class T>
__global__ void __launch_bounds__(32 * WARPS) m2p(const __grid_constant__ evaluation_job<T> job) {
  __shared__ staged<T> stage[WARPS][32];
  const int lane = threadIdx.x % 32, warp = fs_warp_index(), parts = job.shared ? WARPS : 1,
            part = job.shared ? warp : 0;
  const int32_t number = job.shared ? blockIdx.x : blockIdx.x * WARPS + warp;
  if (number >= job.tasks) return;
  const fs_task task = job.task[number];
  const fs_list &list = job.arrays.tree.m2p;
  const int64_t first = list.offset[task.leaf], end = list.offset[task.leaf + 1];
  const int32_t target = task.first_target + min(lane, task.targets - 1);
  fs_quad<typename fs_number<V>::Wide> total = {}; // a treecode's list is long
  for (int64_t entry = first + part; entry < end; entry += parts)
    add_to(total, multipole_field<V>(job, list.source[entry], target, stage[warp]));
  for (int turn = 0; turn < parts && first + turn < end; turn++) {
    if (turn) __syncthreads();
    if (turn == part && lane < task.targets) add_result(job, target, job.result(target), total);
  }
}

template <class V> farsum_status launch(fs_gpu *gpu, bool local) {
  using T = typename fs_number<V>::Stored;
  // Unless there are very many tasks, the few with long lists would finish well after the rest.
  const bool shared = !local && gpu->tasks < 1000 * gpu->device.multiprocessors;
  const evaluation_job<T> job = {gpu->arrays,
                                 fs_data<fs_task>(gpu->task),
                                 gpu->tasks,
                                 gpu->operators->walk_as<T>(),
                                 static_cast<T *>(local ? gpu->locals : gpu->arrays.multipoles),
                                 shared};
  const int warps = local ? LOCAL_WARPS<V> : WARPS;
  (local ? l2p<V, T>
         : m2p<V, T>)<<<fs_blocks(job.tasks, shared ? 1 : warps), 32 * warps, 0, gpu->device.stream>>>(job);
  return fs_launched(&gpu->device, local ? "l2p" : "m2p");
}

farsum_status launch(fs_gpu *gpu, bool local) {
  if (gpu->form.hessian)
    return fs_in_float(gpu) ? launch<with_hessian<float>>(gpu, local)
                            : launch<with_hessian<double>>(gpu, local);
  return fs_in_float(gpu) ? launch<float>(gpu, local) : launch<double>(gpu, local);
}

} // namespace

farsum_status fs_gpu_l2p(fs_gpu *gpu) { return launch(gpu, true); }
farsum_status fs_gpu_m2p(fs_gpu *gpu) { return launch(gpu, false); }
