// The caller's arrays, in and out. Host arrays pass through two pinned chunks in turn, so that host threads
// convert one while the other is on the bus.
#include <utility>

#include "base/copy.h"
#include "state.cuh"
#include "sum/steps.h"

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

farsum_status gather(fs_gpu *gpu, const fs_storing &job) {
  return fs_gpu_run_step(gpu, fs_store_row_number, &job, job.arrays.rows.count, nullptr);
}

// The kernel writes each chunk straight into pinned memory.
farsum_status store_on_host(fs_gpu *gpu, const fs_storing &whole) {
  const int64_t rows = whole.arrays.rows.count;
  auto piece = [&](int64_t number) {
    fs_storing job = whole;
    const int32_t count = job.arrays.rows.count = int32_t(FS_MIN(CHUNK, rows - number * CHUNK));
    job.arrays.rows.place += number * CHUNK;
    for (int k = 0; k < FS_OUTPUTS; k++)
      if (whole.output[k].component[0])
        job.output[k] =
            fs_planar_view(chunk(gpu, number, rows) + k * count, count, whole.output[k].components, false);
    return job;
  };
  const int64_t chunks = fs_ceil_div(rows, CHUNK);
  for (int64_t next = 0; next <= chunks; next++) {
    if (next < chunks) {
      FS_TRY(gather(gpu, piece(next)));
      FS_CUDA(&gpu->device, cudaEventRecord(gpu->chunk_done[next % 2], gpu->device.stream));
    }
    if (next == 0) continue;
    const fs_storing ready = piece(next - 1);
    FS_CUDA(&gpu->device, cudaEventSynchronize(gpu->chunk_done[(next - 1) % 2]));
    for (int k = 0; k < FS_OUTPUTS; k++)
      if (whole.output[k].component[0])
        fs_copy_view(part_of(whole.output[k], (next - 1) * CHUNK, ready.arrays.rows.count), ready.output[k],
                     gpu->context->threads);
  }
  return FARSUM_OK;
}

} // namespace

// Even from pageable memory, only waiting makes sure that the host's bytes have been read.
farsum_status fs_gpu_copy(fs_gpu *gpu, void *to, const void *from, size_t bytes) {
  FS_CUDA(&gpu->device, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, gpu->device.stream));
  return fs_wait_for(&gpu->device);
}

// Asking takes a microsecond, so a place on a page that has just been checked is passed over.
farsum_status fs_gpu_check_view(fs_gpu *gpu, const fs_view *view, const char *name) {
  fs_device *device = &gpu->device;
  constexpr uintptr_t PAGE = 4096;
  uintptr_t checked = UINTPTR_MAX;
  for (int64_t i : {int64_t(0), view->count - 1})
    for (int k = 0; k < view->components; k++) {
      const uintptr_t page = reinterpret_cast<uintptr_t>(view->component[k] + i * view->stride) / PAGE;
      if (std::exchange(checked, page) == page) continue;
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
  if (view->on_device || !view->count || !view->component[0]) return FARSUM_OK;
  FS_TRY(fs_reserve(&device->arena, room, view->count * view->components * sizeof(double)));
  // The chunks' place depends on the count, and an earlier array may still be leaving them.
  for (cudaEvent_t event : gpu->chunk_done) FS_CUDA(device, cudaEventSynchronize(event));
  FS_TRY(reserve_chunks(gpu, view->count));
  fs_view moved = fs_planar_view(fs_data<double>(*room), view->count, view->components, true);
  moved.indices = view->indices;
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
  return fs_gpu_copy(gpu, room, device_room->data, bytes);
}

farsum_status fs_gpu_store(fs_gpu *gpu, const fs_storing *whole) {
  fs_storing job[2] = {*whole, *whole}; // for the host's arrays and the device's
  bool any[2] = {};
  for (int k = 0; k < FS_OUTPUTS; k++) {
    const fs_view &output = whole->output[k];
    job[!output.on_device].output[k] = {};
    any[output.on_device] |= output.component[0] != nullptr;
  }
  // What may run out of memory comes before the first output is written.
  if (any[0] || !any[1] || gpu->form.hessian) FS_TRY(reserve_chunks(gpu, whole->arrays.rows.count));
  if (any[1]) FS_TRY(gather(gpu, job[1]));
  return any[0] ? store_on_host(gpu, job[0]) : FARSUM_OK;
}
