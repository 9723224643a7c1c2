// Sums and maxima over particles and cells, by CUB, whose order of summation repeats on one device.
#include <cub/device/device_reduce.cuh>
#include <thrust/iterator/counting_iterator.h>

#include "schedule/misfit.h"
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

template <class Job>
farsum_status reduce(fs_gpu *gpu, Job job, int32_t count, typename Job::Value none,
                     typename Job::Value *result) {
  fs_device *device = &gpu->device;
  auto *out = static_cast<typename Job::Value *>(device->mailbox);
  size_t bytes = 0;
  auto run = [&](void *room) {
    return cub::DeviceReduce::TransformReduce(room, bytes, thrust::counting_iterator<int32_t>(0), out, count,
                                              merger<Job>{}, job, none, device->stream);
  };
  FS_CUDA(device, run(nullptr));
  FS_TRY(fs_reserve(&device->arena, &device->small, bytes));
  FS_CUDA(device, run(device->small.data));
  FS_CUDA(device, cudaStreamSynchronize(device->stream));
  *result = *out;
  return FARSUM_OK;
}

struct charge_range {
  struct Value {
    double least, most;
    int64_t first_bad;
  };
  fs_view charges;
  __device__ Value operator()(int32_t i) const {
    const double charge = fs_view_read(&charges, i, 0);
    return {charge, charge, isfinite(charge) ? FS_NO_INDEX : i};
  }
  static __device__ Value merge(Value a, Value b) {
    return {fmin(a.least, b.least), fmax(a.most, b.most), FS_MIN(a.first_bad, b.first_bad)};
  }
};

struct result_range {
  struct Value {
    double largest[FS_OUTPUTS];
  };
  const void *results;
  bool single;
  __device__ Value operator()(int32_t i) const {
    const fs_result_double result = fs_result_at(results, single, i);
    auto size = [](double x) { return isnan(x) ? INFINITY : fabs(x); };
    return {{size(result.potential),
             fmax(fmax(size(result.gradient[0]), size(result.gradient[1])), size(result.gradient[2]))}};
  }
  static __device__ Value merge(Value a, Value b) {
    return {{fmax(a.largest[0], b.largest[0]), fmax(a.largest[1], b.largest[1])}};
  }
};

struct energy_sum {
  using Value = double;
  const double *charge;
  const void *results;
  bool single;
  __device__ double operator()(int32_t i) const {
    return charge[i] * fs_result_at(results, single, i).potential;
  }
  static __device__ double merge(double a, double b) { return a + b; }
};

struct misfit_sum {
  using Value = fs_misfit;
  const fs_sample *samples;
  const void *results;
  bool single;
  __device__ fs_misfit operator()(int32_t i) const { return fs_sample_misfit(&samples[i], results, single); }
  static __device__ fs_misfit merge(fs_misfit a, fs_misfit b) { return fs_merge_misfits(a, b); }
};

struct pair_count {
  using Value = fs_pair_counts;
  fs_tree tree;
  bool treecode;
  __device__ __noinline__ Value operator()(int32_t cell) const {
    return fs_cell_pair_counts(&tree, cell, treecode);
  }
  static __device__ Value merge(Value a, Value b) {
    return {a.p2p + b.p2p, a.m2l + b.m2l, a.m2p + b.m2p, a.p2l + b.p2l};
  }
};

} // namespace

farsum_status fs_gpu_inspect_charges(void *state, const fs_view *charges, fs_charge_summary *summary) {
  fs_gpu *gpu = fs_gpu_of(state);
  charge_range::Value range;
  gpu->charges = *charges;
  FS_TRY(fs_view_to_device(gpu, &gpu->charges, &gpu->staged[0]));
  FS_TRY(reduce(gpu, charge_range{gpu->charges}, charges->count, {0, 0, FS_NO_INDEX}, &range));
  *summary = {fmax(range.most, -range.least), range.most > 0, range.least < 0, range.first_bad};
  return FARSUM_OK;
}

farsum_status fs_gpu_largest_results(void *state, double largest[FS_OUTPUTS]) {
  fs_gpu *gpu = fs_gpu_of(state);
  result_range::Value range;
  FS_TRY(reduce(gpu, result_range{gpu->results().data, gpu->single_results}, gpu->built.tree.targets, {},
                &range));
  for (int output = 0; output < FS_OUTPUTS; output++) largest[output] = range.largest[output];
  return FARSUM_OK;
}

farsum_status fs_gpu_charge_times_potential(void *state, double *sum) {
  fs_gpu *gpu = fs_gpu_of(state);
  return reduce(gpu, energy_sum{fs_data<double>(gpu->charge), gpu->results().data, gpu->single_results},
                gpu->built.tree.sources, 0, sum);
}

farsum_status fs_gpu_compare(void *state, const fs_sample *samples, int64_t count, fs_misfit *misfit) {
  fs_gpu *gpu = fs_gpu_of(state);
  fs_device *device = &gpu->device;
  FS_TRY(fs_reserve(&device->arena, &gpu->staged[1], count * sizeof *samples));
  FS_CUDA(device, cudaMemcpyAsync(gpu->staged[1].data, samples, count * sizeof *samples,
                                  cudaMemcpyHostToDevice, device->stream));
  return reduce(gpu, misfit_sum{fs_data<fs_sample>(gpu->staged[1]), gpu->results().data, gpu->single_results},
                count, {}, misfit);
}

farsum_status fs_gpu_count_pairs(void *state, fs_pair_counts *counts) {
  fs_gpu *gpu = fs_gpu_of(state);
  return reduce(gpu, pair_count{gpu->built.tree, gpu->treecode}, 8 * gpu->built.tree.groups, {}, counts);
}
