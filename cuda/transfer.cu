// The caller's arrays, in and out. Host arrays pass through two pinned chunks in turn, so that host threads
// convert one while the other is on the bus.
#include "base/copy.h"
#include "state.cuh"
#include "warp.cuh"

namespace {

constexpr int64_t CHUNK = 1 << 18; // particles
constexpr int RESULT_COMPONENTS = 4;

fs_view part_of(fs_view view, int64_t first, int64_t count) {
  for (int k = 0; k < view.components && view.component[k]; k++) view.component[k] += first * view.stride;
  view.count = count;
  return view;
}

__global__ void copy_on_device(fs_view to, fs_view from) {
  const int64_t i = blockIdx.x * (int64_t)blockDim.x + threadIdx.x;
  for (int k = 0; k < 3; k++)
    if (i < from.count && k < from.components) fs_view_write(&to, i, k, fs_view_read(&from, i, k));
}

farsum_status reserve_chunks(fs_gpu *gpu, int64_t count) {
  return fs_reserve(&gpu->pinned, &gpu->chunks,
                    2 * FS_MIN(count, CHUNK) * RESULT_COMPONENTS * sizeof(double));
}

double *chunk(const fs_gpu *gpu, int64_t number, int64_t count) {
  return fs_data<double>(gpu->chunks) + number % 2 * FS_MIN(count, CHUNK) * RESULT_COMPONENTS;
}

struct store_job {
  fs_view output[FS_OUTPUTS];
  double factor[FS_OUTPUTS];
  const int32_t *rank;
  int64_t count;
  const fs_hessian *hessians; // if not null, three of their entries stand in for the gradient
  int entries[3];
};

// A gather: several times faster than scattering from the sorted order.
template <class T> __global__ void gather_results(store_job job, const fs_quad<T> *results) {
  const int64_t i = blockIdx.x * (int64_t)blockDim.x + threadIdx.x;
  if (i >= job.count) return;
  const fs_quad<T> result = results[job.rank[i]];
  if (job.output[FS_POTENTIAL].component[0])
    fs_view_write(&job.output[FS_POTENTIAL], i, 0, job.factor[FS_POTENTIAL] * result.w);
  const T gradient[3] = {result.x, result.y, result.z};
#pragma unroll
  for (int k = 0; k < 3; k++)
    if (job.output[FS_GRADIENT].component[0])
      fs_view_write(&job.output[FS_GRADIENT], i, k, job.factor[FS_GRADIENT] * gradient[k]);
}

__global__ void gather_hessians(store_job job) {
  const int64_t i = blockIdx.x * (int64_t)blockDim.x + threadIdx.x;
  if (i >= job.count) return;
  const fs_hessian *hessian = &job.hessians[job.rank[i]];
#pragma unroll
  for (int k = 0; k < 3; k++)
    fs_view_write(&job.output[FS_GRADIENT], i, k, job.factor[FS_GRADIENT] * hessian->entry[job.entries[k]]);
}

farsum_status gather(fs_gpu *gpu, const store_job &job) {
  const unsigned blocks = fs_blocks(job.count, 256);
  if (job.hessians)
    gather_hessians<<<blocks, 256, 0, gpu->device.stream>>>(job);
  else if (gpu->single_results)
    gather_results<<<blocks, 256, 0, gpu->device.stream>>>(job, gpu->results<fs_quad<float>>());
  else
    gather_results<<<blocks, 256, 0, gpu->device.stream>>>(job, gpu->results<fs_quad<double>>());
  return fs_launched(&gpu->device, "gather_results");
}

// The kernel writes each chunk straight into pinned memory.
farsum_status store_on_host(fs_gpu *gpu, const store_job &whole) {
  auto piece = [&](int64_t number) {
    store_job job = whole;
    job.rank += number * CHUNK;
    job.count = FS_MIN(CHUNK, whole.count - number * CHUNK);
    for (int k = 0; k < FS_OUTPUTS; k++)
      if (whole.output[k].component[0])
        job.output[k] = fs_planar_view(chunk(gpu, number, whole.count) + k * job.count, job.count,
                                       whole.output[k].components, false);
    return job;
  };
  const int64_t chunks = fs_ceil_div(whole.count, CHUNK);
  for (int64_t next = 0; next <= chunks; next++) {
    if (next < chunks) {
      FS_TRY(gather(gpu, piece(next)));
      FS_CUDA(&gpu->device, cudaEventRecord(gpu->chunk_done[next % 2], gpu->device.stream));
    }
    if (next == 0) continue;
    const store_job ready = piece(next - 1);
    FS_CUDA(&gpu->device, cudaEventSynchronize(gpu->chunk_done[(next - 1) % 2]));
    for (int k = 0; k < FS_OUTPUTS; k++)
      if (whole.output[k].component[0])
        fs_copy_view(part_of(whole.output[k], (next - 1) * CHUNK, ready.count), ready.output[k],
                     gpu->context->threads);
  }
  return FARSUM_OK;
}

// Even from pageable memory, only waiting makes sure that the host's bytes have been read.
farsum_status copy_and_wait(fs_gpu *gpu, void *to, const void *from, size_t bytes, cudaMemcpyKind direction) {
  FS_CUDA(&gpu->device, cudaMemcpyAsync(to, from, bytes, direction, gpu->device.stream));
  FS_CUDA(&gpu->device, cudaStreamSynchronize(gpu->device.stream));
  return FARSUM_OK;
}

} // namespace

farsum_status fs_gpu_to_host(void *state, void *to, const void *from, size_t bytes) {
  return copy_and_wait(fs_gpu_of(state), to, from, bytes, cudaMemcpyDeviceToHost);
}

farsum_status fs_gpu_from_host(void *state, void *to, const void *from, size_t bytes) {
  return copy_and_wait(fs_gpu_of(state), to, from, bytes, cudaMemcpyHostToDevice);
}

farsum_status fs_gpu_check_view(void *state, const fs_view *view, const char *name) {
  fs_device *device = &fs_gpu_of(state)->device;
  for (int k = 0; k < view->components; k++)
    for (int64_t i : {int64_t(0), view->count - 1}) {
      cudaPointerAttributes found;
      FS_CUDA(device, cudaPointerGetAttributes(&found, view->component[k] + i * view->stride));
      const bool on_a_device = found.type == cudaMemoryTypeDevice;
      if (found.type == cudaMemoryTypeManaged) continue;
      if (view->on_device != on_a_device)
        return fs_fail(device->error, FARSUM_ERROR_POINTER,
                       "%s: described as %s memory, but index %lld is not there", name,
                       view->on_device ? "device" : "host", (long long)i);
      if (on_a_device && found.device != device->number)
        return fs_fail(device->error, FARSUM_ERROR_POINTER,
                       "%s: on device %d, but the plan runs on device %d", name, found.device,
                       device->number);
    }
  return FARSUM_OK;
}

farsum_status fs_view_to_device(fs_gpu *gpu, fs_view *view, fs_buffer *room) {
  fs_device *device = &gpu->device;
  if (view->on_device || !view->count) return FARSUM_OK;
  FS_TRY(fs_reserve(&device->arena, room, view->count * view->components * sizeof(double)));
  // The chunks' place depends on the count, and an earlier array may still be leaving them.
  for (cudaEvent_t event : gpu->chunk_done) FS_CUDA(device, cudaEventSynchronize(event));
  FS_TRY(reserve_chunks(gpu, view->count));
  const fs_view moved = fs_planar_view(fs_data<double>(*room), view->count, view->components, true);
  for (int64_t first = 0, number = 0; first < view->count; first += CHUNK, number++) {
    const int64_t count = FS_MIN(CHUNK, view->count - first);
    const fs_view pinned = fs_planar_view(chunk(gpu, number, view->count), count, view->components, false);
    FS_CUDA(device, cudaEventSynchronize(gpu->chunk_done[number % 2]));
    fs_copy_view(pinned, part_of(*view, first, count), gpu->context->threads);
    for (int k = 0; k < view->components; k++)
      FS_CUDA(device, cudaMemcpyAsync(moved.component[k] + first * sizeof(double), pinned.component[k],
                                      count * sizeof(double), cudaMemcpyHostToDevice, device->stream));
    FS_CUDA(device, cudaEventRecord(gpu->chunk_done[number % 2], device->stream));
  }
  *view = moved;
  return FARSUM_OK;
}

farsum_status fs_view_to_host(fs_gpu *gpu, fs_view *view, fs_buffer *device_room, double *room) {
  if (!view->on_device || !view->count) return FARSUM_OK;
  const size_t bytes = view->count * view->components * sizeof(double);
  FS_TRY(fs_reserve(&gpu->device.arena, device_room, bytes));
  copy_on_device<<<fs_blocks(view->count, 256), 256, 0, gpu->device.stream>>>(
      fs_planar_view(fs_data<double>(*device_room), view->count, view->components, true), *view);
  FS_TRY(fs_launched(&gpu->device, "copy_on_device"));
  *view = fs_planar_view(room, view->count, view->components, false);
  return fs_gpu_to_host(gpu, room, device_room->data, bytes);
}

farsum_status fs_gpu_store(void *state, const fs_view outputs[FS_OUTPUTS], const double factor[FS_OUTPUTS]) {
  fs_gpu *gpu = fs_gpu_of(state);
  store_job job[2] = {}; // for the host's arrays and the device's
  bool any[2] = {};
  for (int k = 0; k < FS_OUTPUTS; k++) {
    if (!outputs[k].component[0]) continue;
    store_job &mine = job[outputs[k].on_device];
    mine.output[k] = outputs[k], mine.factor[k] = factor[k];
    mine.rank = gpu->rows.place, mine.count = gpu->rows.count;
    any[outputs[k].on_device] = true;
  }
  // What may run out of memory comes before the first output is written. Loading a kernel may.
  cudaFuncAttributes unused;
  if (gpu->form.hessian) FS_CUDA(&gpu->device, cudaFuncGetAttributes(&unused, gather_hessians));
  if (any[0]) FS_TRY(reserve_chunks(gpu, job[0].count));
  if (any[1]) FS_TRY(gather(gpu, job[1]));
  return any[0] ? store_on_host(gpu, job[0]) : FARSUM_OK;
}

farsum_status fs_gpu_store_hessian(void *state, const fs_view *output, const int entries[3], double factor) {
  fs_gpu *gpu = fs_gpu_of(state);
  const store_job job = {{{}, *output},
                         {0, factor},
                         gpu->rows.place,
                         gpu->rows.count,
                         fs_data<fs_hessian>(gpu->hessians),
                         {entries[0], entries[1], entries[2]}};
  if (output->on_device) return gather(gpu, job);
  FS_TRY(reserve_chunks(gpu, job.count));
  return store_on_host(gpu, job);
}

farsum_status fs_gpu_host_arrays(void *state, fs_arrays *arrays) {
  fs_gpu *gpu = fs_gpu_of(state);
  *arrays = fs_gpu_arrays(gpu);
  fs_tree &tree = arrays->tree;
  fs_softening &softening = arrays->softening;
  const size_t per_point = 3 + (softening.source != nullptr), sources = tree.sources,
               separate = tree.separate_targets ? tree.targets : 0;
  const size_t doubles = (per_point + 1 + 3 * gpu->form.dipoles) * sources + per_point * separate +
                         6 * gpu->form.hessian * size_t(tree.targets);
  FS_TRY(fs_reserve(&gpu->host, &gpu->host_copy,
                    gpu->result_bytes() + doubles * sizeof(double) + arrays->rows.count * sizeof(int32_t)));
  char *room = fs_data<char>(gpu->host_copy);
  auto bring = [&](auto **pointer, size_t count) {
    const void *from = *pointer;
    if (!from) return FARSUM_OK;
    *pointer = reinterpret_cast<decltype(+*pointer)>(room);
    room += count * sizeof **pointer;
    return fs_gpu_to_host(gpu, room - count * sizeof **pointer, from, count * sizeof **pointer);
  };
  auto bring_both = [&](auto **of_sources, auto **of_targets) {
    FS_TRY(bring(of_sources, sources));
    if (tree.separate_targets) return bring(of_targets, separate);
    *of_targets = *of_sources;
    return FARSUM_OK;
  };
  char *results = static_cast<char *>(arrays->results);
  FS_TRY(bring(&results, gpu->result_bytes()));
  arrays->results = results;
  FS_TRY(bring(&arrays->hessians, tree.targets));
  FS_TRY(bring(&arrays->charge, sources));
  FS_TRY(bring_both(&softening.source, &softening.target));
  for (int k = 0; k < 3; k++) {
    FS_TRY(bring(&arrays->dipole[k], sources));
    FS_TRY(bring_both(&tree.source[k], &tree.target[k]));
  }
  return bring(&arrays->rows.place, arrays->rows.count);
}
