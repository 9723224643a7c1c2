// Sums and maxima over particles and cells, by CUB, whose order of summation repeats on one device.
#include <cub/device/device_reduce.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include "state.cuh"
#include "tree/counts.h"

namespace {

// A job has a Value, its `none`, the value of item i and a way to merge two. The result goes to the mailbox.
template <class Job> struct merger {
  __device__ typename Job::Value operator()(const typename Job::Value &a,
                                            const typename Job::Value &b) const {
    return Job::merge(a, b);
  }
};

template <class Job, class Value = typename Job::Value>
farsum_status reduce(fs_gpu *gpu, Job job, int32_t count, typename Job::Value none, Value *result) {
  fs_device *device = &gpu->device;
  auto *out = static_cast<Value *>(device->mailbox);
  using numbers = thrust::counting_iterator<int32_t>;
  const thrust::transform_iterator<Job, numbers, Value, Value> values(numbers(0), job);
  size_t bytes = 0;
  auto run = [&](void *room) {
    return cub::DeviceReduce::Reduce(room, bytes, values, out, count, merger<Job>{}, none, device->stream);
  };
  FS_CUDA(device, run(nullptr));
  FS_TRY(fs_reserve(&device->arena, &device->small, bytes));
  FS_CUDA(device, run(device->small.data));
  FS_CUDA(device, cudaStreamSynchronize(device->stream));
  *result = *out;
  return FARSUM_OK;
}

struct value_range {
  using Value = fs_value_range;
  fs_view values;
  __device__ Value operator()(int32_t i) const { return fs_range_of_item(&values, i); }
  static __device__ Value merge(Value a, Value b) { return fs_merge_ranges(a, b); }
};

struct bad_index {
  using Value = int64_t;
  fs_view indices;
  int32_t targets;
  __host__ __device__ Value operator()(int32_t i) const {
    const int64_t index = fs_view_index(&indices, i);
    return index < 0 || index >= targets ? i : FS_NO_INDEX;
  }
  static __device__ Value merge(Value a, Value b) { return FS_MIN(a, b); }
};

struct pair_count {
  using Value = fs_pair_counts;
  fs_tree tree;
  bool treecode;
  __device__ __noinline__ Value operator()(int32_t cell) const {
    return fs_cell_pair_counts(&tree, cell, treecode);
  }
  static __device__ Value merge(Value a, Value b) { return fs_add_pair_counts(a, b); }
};

} // namespace

farsum_status fs_gpu_inspect(void *state, const fs_view *values, fs_value_range *range) {
  fs_gpu *gpu = fs_gpu_of(state);
  if (values->on_device) return reduce(gpu, value_range{*values}, values->count, fs_no_values(), range);
  *range = fs_inspect_values(values, gpu->context->threads);
  return FARSUM_OK;
}

farsum_status fs_gpu_inspect_indices(void *state, const fs_view *indices, int64_t targets,
                                     int64_t *first_bad) {
  fs_gpu *gpu = fs_gpu_of(state);
  const bad_index if_bad = {*indices, int32_t(targets)};
  if (indices->on_device) return reduce(gpu, if_bad, indices->count, FS_NO_INDEX, first_bad);
  *first_bad = FS_NO_INDEX;
  for (int32_t i = 0; i < indices->count && *first_bad == FS_NO_INDEX; i++) *first_bad = if_bad(i);
  return FARSUM_OK;
}

farsum_status fs_gpu_count_pairs(void *state, fs_pair_counts *counts) {
  fs_gpu *gpu = fs_gpu_of(state);
  return reduce(gpu, pair_count{gpu->built.tree, gpu->treecode}, 8 * gpu->built.tree.groups, {}, counts);
}
