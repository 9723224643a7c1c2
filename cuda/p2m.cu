// P2M and P2L. Each team of eight lanes holds the same sources, K a lane, and walks its own columns of
// harmonics. After every four degrees it adds up its lanes, which leaves each of them with one term.
#include "portions.cuh"
#include "walk.cuh"

namespace {

constexpr int WARPS = 4, DEGREES = FS_TEAM / 2;

template <class T> using with_dipoles = fs_jet<1, T>; // the slope is along a source's dipole

template <class V>
constexpr int MOST_A_LANE = sizeof(V) == sizeof(float)    ? 6
                            : sizeof(V) == sizeof(double) ? 5
                                                          : 2;

template <class T> struct expansion_job {
  fs_arrays arrays;
  fs_walk<T> walk;
  T *expansions;
  int warps;   // that share a cell: a power of two
  T *portions; // [portion]: their expansions; null unless leaves are cut

  __device__ T *expansion_of(int32_t cell) const { return expansions + (size_t)cell * walk.stride; }
};

template <class T> __device__ T term_of(T sum) { return sum; }
template <class T> __device__ T term_of(with_dipoles<T> sum) { return sum.slope[0]; }

template <bool LOCAL, class V>
__device__ void start_source(fs_walker<V> &at, const fs_arrays &arrays, const fs_cell_frame &frame, int32_t j,
                             bool counts) {
  typename fs_number<V>::Wide u[3], weight = counts ? arrays.charge[j] : 0;
  frame.locate(arrays.tree.source, j, u);
  if constexpr (fs_number<V>::IS_JET) { // the slope of weight times R is then q R + d . grad R
    weight.slope[0] = weight.value, weight.value = counts;
    for (int axis = 0; axis < 3; axis++) u[axis].slope[0] = arrays.dipole[axis][j] * frame.inverse_side;
  }
  if constexpr (LOCAL) weight = weight * fs_invert(u);
  at.start({V(u[0]), V(u[1]), V(u[2])}, V(weight));
}

// Walks column m, for as many degrees as the warp's longest column has.
template <class V, int K, class T>
__device__ void add_column(const fs_walk<T> &walk, fs_walker<V> (&source)[K], int m, int longest, bool add,
                           T *expansion) {
  const int held = min(m, walk.order), last = walk.order - held;
  const fs_walk_entry<T> *entry = walk.entry + held * (2 * walk.order + 3 - held) / 2;
  const bool is_sine = threadIdx.x % 2;
  for (int base = 0; base < longest; base += DEGREES) {
    const int mine = base + threadIdx.x / 2 % DEGREES;
    const bool exists = m + mine <= walk.order && (m || !is_sine);
    T *term = expansion + fs_term(m + mine, is_sine ? -m : m);
    const T before = add && exists ? *term : 0, scale = __ldg(&entry[min(mine, last)].scale);
    T degree[DEGREES];
#pragma unroll
    for (int i = 0; i < DEGREES; i++) {
      const T recurrence = __ldg(&entry[min(base + i, last)].recurrence);
      V cosine = source[0].current * source[0].re, sine = source[0].current * source[0].im;
#pragma unroll
      for (int k = 1; k < K; k++)
        cosine += source[k].current * source[k].re, sine += source[k].current * source[k].im;
#pragma unroll
      for (fs_walker<V> &at : source) at.next_degree(recurrence);
      degree[i] = fs_fold(term_of(cosine), term_of(sine), 1);
    }
    const T total = fs_fold(fs_fold(degree[0], degree[1], 2), fs_fold(degree[2], degree[3], 2), 4);
    if (exists) *term = before + scale * total;
  }
}

// Adds the first 8 K of `count` sources to the expansion.
template <bool LOCAL, class V, int K, class T>
__device__ __forceinline__ void add_some(const expansion_job<T> &job, const fs_cell_frame &frame,
                                         int32_t first, int32_t count, bool add, T *expansion) {
  if constexpr (K > 1)
    if (count <= FS_TEAM * (K - 1))
      return add_some<LOCAL, V, K - 1>(job, frame, first, count, add, expansion);
  const int stride = FS_TEAMS * (LOCAL ? job.warps : 1), column = threadIdx.x / FS_TEAM & (stride - 1);
  fs_walker<V> source[K];
#pragma unroll
  for (int k = 0; k < K; k++) {
    const int32_t i = k * FS_TEAM + threadIdx.x % FS_TEAM;
    start_source<LOCAL>(source[k], job.arrays, frame, first + min(i, count - 1), i < count);
  }
  for (int bit = 1; bit < stride; bit *= 2)
#pragma unroll
    for (fs_walker<V> &at : source) {
      if (column & bit) at.next_column();
      at.double_stride();
    }
  for (int lowest = __shfl_sync(FS_ALL_LANES, column, 0); lowest <= job.walk.order; lowest += stride) {
    add_column(job.walk, source, lowest + column % FS_TEAMS, job.walk.order + 1 - lowest, add, expansion);
#pragma unroll
    for (fs_walker<V> &at : source) at.next_column();
  }
}

template <bool LOCAL, class V, class T>
__device__ __forceinline__ void add_sources(const expansion_job<T> &job, int32_t cell, fs_cell from,
                                            T *expansion) {
  const fs_cell_frame frame(job.arrays.tree, cell);
  for (int32_t done = 0; done < from.sources; done += FS_TEAM * MOST_A_LANE<V>)
    add_some<LOCAL, V, MOST_A_LANE<V>>(job, frame, from.first_source + done, from.sources - done,
                                       LOCAL || done > 0, expansion);
}

// The first warps take the cells, each with its first portion. Then there is one for each multiple.
template <class V, class T>
__global__ void __launch_bounds__(32 * WARPS) p2m(const __grid_constant__ expansion_job<T> job) {
  const fs_tree &tree = job.arrays.tree;
  int32_t cell = blockIdx.x * WARPS + fs_warp_index();
  const int64_t later = cell - 8 * (int64_t)tree.groups;
  if (later >= 0) cell = fs_long_leaf_across(tree, later * FS_LEAF_PORTION, false);
  if (cell == FS_NO_CELL || !fs_is_leaf(&tree, cell)) return;
  fs_cell from = fs_acting(&tree, cell);
  if (job.portions && from.sources > FS_LEAF_PORTION) {
    const fs_leaf_portion own = fs_portion_of(from.first_source, from.sources, later);
    from.first_source = own.first, from.sources = own.count;
  }
  add_sources<false, V>(job, cell, from,
                        later < 0 ? job.expansion_of(cell) : job.portions + later * job.walk.stride);
}

// A block is a multiple, and only a leaf's first has work.
template <class T> __global__ void add_portions(const __grid_constant__ expansion_job<T> job) {
  const fs_tree &tree = job.arrays.tree;
  const int32_t leaf = fs_long_leaf_across(tree, blockIdx.x * (int64_t)FS_LEAF_PORTION, false);
  if (leaf == FS_NO_CELL || tree.cell[leaf].first_source / FS_LEAF_PORTION + 1 != int32_t(blockIdx.x)) return;
  const int64_t end = fs_ceil_div(tree.cell[leaf].first_source + tree.cell[leaf].sources, FS_LEAF_PORTION);
  for (int term = threadIdx.x; term < fs_terms(job.walk.order); term += blockDim.x) {
    double sum = job.expansion_of(leaf)[term];
#pragma unroll 8
    for (int64_t portion = blockIdx.x; portion < end; portion++)
      sum += job.portions[portion * job.walk.stride + term];
    job.expansion_of(leaf)[term] = T(sum);
  }
}

// Few cells have a list, so a warp looks at eight. They are far apart, since those that do come in runs.
template <class V, class T>
__global__ void __launch_bounds__(32 * WARPS) p2l(const __grid_constant__ expansion_job<T> job) {
  const fs_tree &tree = job.arrays.tree;
  const int32_t first = (blockIdx.x * WARPS + fs_warp_index()) / job.warps, lane = threadIdx.x % 32;
  if (first >= tree.groups) return;
  const int32_t mine = first + lane % 8 * tree.groups;
  const bool wanted =
      lane < 8 && tree.p2l.offset[mine] < tree.p2l.offset[mine + 1] && tree.cell[mine].targets;
  for (unsigned left = __ballot_sync(FS_ALL_LANES, wanted); left; left &= left - 1) {
    const int32_t cell = first + (__ffs(left) - 1) * tree.groups;
    for (int64_t entry = tree.p2l.offset[cell]; entry < tree.p2l.offset[cell + 1]; entry++)
      add_sources<true, V>(job, cell, fs_acting(&tree, tree.p2l.source[entry]), job.expansion_of(cell));
  }
}

template <class V> farsum_status launch(fs_gpu *gpu, bool local) {
  using T = typename fs_number<V>::Stored;
  // A few cells have most of the P2L, so warps share one if each is left enough columns.
  const int order = gpu->operators->order(), warps = !local || order < 12 ? 1 : order < 24 ? 2 : WARPS;
  expansion_job<T> job = {gpu->arrays, gpu->operators->walk_as<T>(),
                          static_cast<T *>(local ? gpu->locals : gpu->arrays.multipoles), warps, nullptr};
  const int64_t portions = local ? 0 : fs_leaf_portions(gpu, job.arrays.tree.sources);
  if (portions) {
    FS_TRY(fs_reserve(&gpu->device.arena, &gpu->softening_room, portions * job.walk.stride * sizeof(T)));
    job.portions = fs_data<T>(gpu->softening_room);
  }
  const unsigned blocks = fs_blocks(job.arrays.tree.groups * int64_t(local ? warps : 8) + portions, WARPS);
  (local ? p2l<V, T> : p2m<V, T>)<<<blocks, 32 * WARPS, 0, gpu->device.stream>>>(job);
  if (portions) add_portions<<<portions, 256, 0, gpu->device.stream>>>(job);
  return fs_launched(&gpu->device, local ? "p2l" : "p2m");
}

farsum_status launch(fs_gpu *gpu, bool local) {
  if (gpu->form.dipoles)
    return fs_in_float(gpu) ? launch<with_dipoles<float>>(gpu, local)
                            : launch<with_dipoles<double>>(gpu, local);
  return fs_in_float(gpu) ? launch<float>(gpu, local) : launch<double>(gpu, local);
}

} // namespace

farsum_status fs_gpu_p2m(fs_gpu *gpu) { return launch(gpu, false); }
farsum_status fs_gpu_p2l(fs_gpu *gpu) { return launch(gpu, true); }
