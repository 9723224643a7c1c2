#include "tree.cuh"
#include "tree/survey.h"

#include <cub/device/device_reduce.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

namespace {

struct extent_of_point {
  fs_points points;
  __host__ __device__ fs_extent operator()(int32_t point) const { return fs_point_extent(&points, point); }
};

struct merge_extents {
  __host__ __device__ fs_extent operator()(const fs_extent &a, const fs_extent &b) const {
    return fs_merge_extents(a, b);
  }
};

} // namespace

farsum_status fs_device_survey(fs_device *device, const fs_points *points, fs_extent *extent) {
  const auto extents =
      thrust::make_transform_iterator(thrust::counting_iterator<int32_t>(0), extent_of_point{*points});
  size_t bytes = 0;
  const auto reduce = [&](void *temporary, void *result) {
    return cub::DeviceReduce::Reduce(temporary, bytes, extents, (fs_extent *)result,
                                     (int32_t)fs_point_count(points), merge_extents{}, fs_empty_extent(),
                                     device->stream);
  };
  FS_CUDA(device, reduce(nullptr, nullptr));
  FS_TRY(fs_reserve(&device->arena, &device->small, FS_ALIGNMENT + bytes));
  FS_CUDA(device, reduce((char *)device->small.data + FS_ALIGNMENT, device->small.data));
  return fs_fetch(device, extent, device->small.data);
}
