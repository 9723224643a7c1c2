// The kernels around the shared steps, and the sort by key and the running sum.

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "all_steps.h"
#include "state.cuh"

namespace {

constexpr int THREADS = 128, TALLY_BLOCKS = 8; // on a multiprocessor, if a step is light enough

template <class Job, void STEP(const Job *, int64_t)>
__global__ void __launch_bounds__(THREADS) run_items(const __grid_constant__ Job job, int64_t items) {
  const int64_t item = blockIdx.x * (int64_t)THREADS + threadIdx.x;
  if (item < items) STEP(&job, item);
}

template <class Job, void STEP(const Job *, int64_t)>
farsum_status run_step(fs_gpu *gpu, const void *job, int64_t items, fs_tally *) {
  if (!items) return FARSUM_OK;
  run_items<Job, STEP>
      <<<fs_blocks(items, THREADS), THREADS, 0, gpu->device.stream>>>(*static_cast<const Job *>(job), items);
  return fs_launched(&gpu->device, "run_items");
}

constexpr int ENTRIES = sizeof(fs_tally) / sizeof(double), RUNS = THREADS / ENTRIES;

__device__ double merge(int entry, double a, double b) {
  return entry < FS_TALLY_SUMS                     ? a + b
         : entry < FS_TALLY_SUMS + FS_TALLY_BOUNDS ? FS_MIN(a, b)
                                                   : FS_MAX(a, b);
}

// A thread to an entry is several times quicker than fs_merge_tallies in each. Thread `entry` returns that
// entry of so many tallies, merged in a fixed order.
__device__ double merge_entry(const double *tallies, int count, int stride) {
  __shared__ double run[THREADS];
  const int entry = threadIdx.x % ENTRIES;
  double mine = entry < FS_TALLY_SUMS ? 0 : entry < FS_TALLY_SUMS + FS_TALLY_BOUNDS ? INFINITY : -INFINITY;
#pragma unroll 8
  for (int i = threadIdx.x / ENTRIES; i < count; i += RUNS)
    mine = merge(entry, mine, tallies[i * stride + entry]);
  run[threadIdx.x] = mine;
  __syncthreads();
  for (int i = 1; i < RUNS; i++) mine = merge(entry, mine, run[i * ENTRIES + entry]);
  return mine;
}

// The block that finishes last merges all.
__device__ __noinline__ void merge_blocks(const double *of_threads, unsigned *blocks_done, double *part,
                                          fs_tally *total) {
  const double own = merge_entry(of_threads, THREADS, ENTRIES + 1);
  if (threadIdx.x < ENTRIES) part[blockIdx.x * ENTRIES + threadIdx.x] = own;
  __syncwarp();
  if (!fs_is_last_block(blocks_done)) return;
  const double all = merge_entry(part, gridDim.x, ENTRIES);
  if (threadIdx.x < ENTRIES) reinterpret_cast<double *>(total)[threadIdx.x] = all;
}

template <class Job, void STEP(const Job *, int64_t, fs_tally *)>
__global__ void __launch_bounds__(THREADS, TALLY_BLOCKS / 2)
    tally_items(const __grid_constant__ Job job, int64_t items, unsigned *blocks_done, double *part,
                fs_tally *total) {
  fs_tally mine = fs_no_tally();
  for (int64_t item = blockIdx.x * (int64_t)THREADS + threadIdx.x; item < items;
       item += gridDim.x * (int64_t)THREADS)
    STEP(&job, item, &mine);
  __shared__ double of_threads[THREADS][ENTRIES + 1];
  memcpy(of_threads[threadIdx.x], &mine, sizeof mine);
  __syncthreads();
  merge_blocks(of_threads[0], blocks_done, part, total);
}

template <class Job, void STEP(const Job *, int64_t, fs_tally *)>
farsum_status run_tally(fs_gpu *gpu, const void *job, int64_t items, fs_tally *tally) {
  fs_device *device = &gpu->device;
  const unsigned most = TALLY_BLOCKS * device->multiprocessors;
  fs_buffer *room = gpu->siding.in_use ? &gpu->siding.tallies : &device->small;
  FS_TRY(fs_reserve(&device->arena, room, most * sizeof(fs_tally)));
  tally_items<Job, STEP><<<FS_MIN(fs_blocks(items, items > most * THREADS / 4 ? 2 * THREADS : THREADS), most),
                           THREADS, 0, device->stream>>>(*static_cast<const Job *>(job), items,
                                                         device->blocks_done + gpu->siding.in_use,
                                                         fs_data<double>(*room), tally);
  return fs_launched(device, "tally_items");
}

struct sorted_keys {
  fs_key_sort sort;
  int32_t *key, *unsorted;
};

__host__ __device__ void number_item(const sorted_keys *job, int64_t item) {
  job->unsorted[item] = int32_t(item);
}

__host__ __device__ void find_start(const sorted_keys *job, int64_t key) {
  int32_t low = 0;
  for (int32_t end = job->sort.count; low < end;) {
    const int32_t middle = (low + end) / 2;
    if (uint32_t(job->key[middle]) < key)
      low = middle + 1;
    else
      end = middle;
  }
  job->sort.start[key] = low;
}

farsum_status fs_sort_by_key_kernel(fs_gpu *gpu, const fs_key_sort *sort) {
  fs_device *device = &gpu->device;
  sorted_keys job = {*sort, nullptr, nullptr};
  int bits = 1;
  while (sort->keys > 1 << bits) bits++;
  size_t bytes = 0;
  const auto run = [&](void *room) {
    return cub::DeviceRadixSort::SortPairs(room, bytes, (const uint32_t *)sort->key, (uint32_t *)job.key,
                                           (const int32_t *)job.unsorted, sort->order, sort->count, 0, bits,
                                           device->stream);
  };
  FS_CUDA(device, run(nullptr));
  FS_TRY(fs_reserve(&device->arena, &device->scratch, 2 * sizeof(int32_t) * sort->count + bytes));
  job.key = fs_data<int32_t>(device->scratch), job.unsorted = job.key + sort->count;
  FS_TRY((run_step<sorted_keys, number_item>(gpu, &job, sort->count, nullptr)));
  FS_CUDA(device, run(job.unsorted + sort->count));
  return run_step<sorted_keys, find_start>(gpu, &job, sort->keys + 1, nullptr);
}

farsum_status fs_add_up_kernel(fs_gpu *gpu, const fs_counts *job) {
  fs_device *device = &gpu->device;
  size_t bytes = 0;
  const auto run = [&](void *room) {
    return cub::DeviceScan::ExclusiveSum(room, bytes, job->count, job->count, job->items, device->stream);
  };
  FS_CUDA(device, run(nullptr));
  FS_TRY(fs_reserve(&device->arena, &device->scratch, bytes));
  FS_CUDA(device, run(device->scratch.data));
  return FARSUM_OK;
}

} // namespace

#define RUN_STEP(step, job_type)                                                                             \
  case step##_number:                                                                                        \
    return run_step<job_type, step>(gpu, job, items, tally);
#define RUN_TALLY(step, job_type)                                                                            \
  case step##_number:                                                                                        \
    return run_tally<job_type, step>(gpu, job, items, tally);
#define RUN_KERNEL(kernel, job_type)                                                                         \
  case kernel##_number:                                                                                      \
    return kernel##_kernel(gpu, static_cast<const job_type *>(job));

farsum_status fs_gpu_run_step(fs_gpu *gpu, int step, const void *job, int64_t items, fs_tally *tally) {
  switch (step) { FS_ALL_STEPS(RUN_STEP, RUN_TALLY, RUN_KERNEL) }
  return fs_fail(gpu->device.error, FARSUM_ERROR_DEVICE, "the GPU has no step %d", step);
}
