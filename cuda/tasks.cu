// Cuts the leaves' targets into tasks, sorted by the targets that a lane takes. Each such number is its own
// stretch of P2P code, and warps that run together must share one, or the instruction cache thrashes.
// The order within a size varies from run to run; no result depends on it.
#include <cub/device/device_select.cuh>
#include <thrust/iterator/counting_iterator.h>

#include "state.cuh"
#include "warp.cuh"

namespace {

constexpr int SIZES = FS_TASK_TARGETS / FS_TEAM, THREADS = 512;

struct tally {
  int32_t total[SIZES], placed[SIZES], busy_groups;
};

// A leaf is cut into nearly equal multiples of a team: `larger` of `rows` + 1 teams, and the rest of `rows`.
struct cut {
  int32_t parts, rows, larger;
  fs_cell cell;

  __device__ cut(const fs_tree &tree, int32_t leaf) : parts(0), rows(1), larger(0), cell{} {
    if (leaf >= 8 * tree.groups || !fs_is_leaf(&tree, leaf)) return;
    cell = fs_acting(&tree, leaf);
    const int32_t all = (cell.targets + FS_TEAM - 1) / FS_TEAM;
    parts = (all + SIZES - 1) / SIZES;
    if (parts) rows = all / parts, larger = all % parts;
  }
};

template <bool PLACE> __global__ void cut_leaves(fs_tree tree, tally *all, fs_task *task) {
  __shared__ int32_t here[SIZES];
  const int32_t leaf = blockIdx.x * THREADS + threadIdx.x;
  const cut mine(tree, leaf);
  if (threadIdx.x < SIZES) here[threadIdx.x] = 0;
  __syncthreads();
  int32_t small_at = mine.parts ? atomicAdd(&here[mine.rows - 1], mine.parts - mine.larger) : 0;
  int32_t large_at = mine.larger ? atomicAdd(&here[mine.rows], mine.larger) : 0;
  __syncthreads();
  if (threadIdx.x < SIZES) {
    int32_t start = atomicAdd(&(PLACE ? all->placed : all->total)[threadIdx.x], here[threadIdx.x]);
    for (int size = threadIdx.x + 1; PLACE && size < SIZES; size++) start += all->total[size];
    here[threadIdx.x] = start;
  }
  __syncthreads();
  for (int32_t part = 0, done = 0; PLACE && part < mine.parts; part++) {
    const int32_t rows = mine.rows + (part < mine.larger),
                  targets = min(rows * FS_TEAM, mine.cell.targets - done);
    task[here[rows - 1] + (part < mine.larger ? large_at++ : small_at++)] = {
        leaf, mine.cell.first_target + done, targets};
    done += targets;
  }
}

struct has_targets {
  const fs_cell *cell;

  __device__ bool operator()(int32_t group) const {
    bool any = false;
    for (int octant = 0; octant < 8; octant++) any |= cell[8 * group + octant].targets > 0;
    return any;
  }
};

// Among the images of a thin cell, consecutive groups would leave most of each block of M2L idle.
farsum_status list_busy_groups(fs_gpu *gpu, int32_t *count) {
  fs_device *device = &gpu->device;
  const fs_tree &tree = gpu->arrays.tree;
  FS_TRY(fs_reserve(&device->arena, &gpu->busy_list, tree.groups * sizeof(int32_t)));
  size_t bytes = 0;
  const auto run = [&](void *room) {
    return cub::DeviceSelect::If(room, bytes, thrust::counting_iterator<int32_t>(0),
                                 fs_data<int32_t>(gpu->busy_list), count, tree.groups, has_targets{tree.cell},
                                 device->stream);
  };
  FS_CUDA(device, run(nullptr));
  FS_TRY(fs_reserve(&device->arena, &device->small, bytes));
  FS_CUDA(device, run(device->small.data));
  return FARSUM_OK;
}

// Other trees are only summed directly.
bool has_tasks(const fs_gpu *gpu) { return gpu->built.shape.levels > 1 || gpu->arrays.tree.piles; }

bool is_sparse(const fs_gpu *gpu) {
  return gpu->arrays.rows.count > 0 && 1.5 * gpu->arrays.rows.count < gpu->arrays.tree.targets;
}

} // namespace

farsum_status fs_cut_tasks(fs_gpu *gpu, int32_t known_count) {
  fs_device *device = &gpu->device;
  const fs_tree &tree = gpu->arrays.tree;
  gpu->tasks = 0, gpu->busy = {nullptr, tree.groups};
  if (!has_tasks(gpu)) return FARSUM_OK;
  const size_t most = gpu->built.shape.leaves + tree.targets / FS_TASK_TARGETS + 1;
  FS_TRY(fs_reserve(&device->arena, &gpu->task, most * sizeof(fs_task)));
  FS_TRY(fs_reserve(&device->arena, &gpu->arrivals, tree.groups * sizeof(unsigned) + sizeof(tally)));
  FS_CUDA(device, cudaMemsetAsync(gpu->arrivals.data, 0, tree.groups * sizeof(unsigned) + sizeof(tally),
                                  device->stream));
  auto *all = reinterpret_cast<tally *>(fs_data<unsigned>(gpu->arrivals) + tree.groups);
  const unsigned blocks = fs_blocks(8 * (int64_t)tree.groups, THREADS);
  cut_leaves<false><<<blocks, THREADS, 0, device->stream>>>(tree, all, nullptr);
  cut_leaves<true><<<blocks, THREADS, 0, device->stream>>>(tree, all, fs_data<fs_task>(gpu->task));
  FS_TRY(fs_launched(device, "cut_leaves"));
  gpu->tasks = FS_MAX(known_count, 0);
  if (known_count >= 0) return FARSUM_OK;
  if (is_sparse(gpu)) FS_TRY(list_busy_groups(gpu, &all->busy_groups));
  tally counted;
  FS_TRY(fs_fetch(device, &counted, all));
  if (is_sparse(gpu)) gpu->busy = {fs_data<int32_t>(gpu->busy_list), counted.busy_groups};
  for (int32_t total : counted.total) gpu->tasks += total;
  return FARSUM_OK;
}
