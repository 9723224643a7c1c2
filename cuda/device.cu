// The back end's life: the device, its memory and its stream.
#include <stdlib.h>

#include "state.cuh"

farsum_status fs_cuda_status(fs_device *device, cudaError_t error, const char *what) {
  if (error == cudaSuccess) return FARSUM_OK;
  (void)cudaGetLastError();
  if (error == cudaErrorMemoryAllocation)
    return fs_fail(device->error, FARSUM_ERROR_OUT_OF_MEMORY, "out of device memory in %s", what);
  return fs_fail(device->error, FARSUM_ERROR_DEVICE, "CUDA: %s, in %s", cudaGetErrorString(error), what);
}

namespace {

void *or_null(cudaError_t error, void *const *data) {
  if (error == cudaSuccess) return *data;
  (void)cudaGetLastError();
  return nullptr;
}

void *allocate_device(size_t bytes) {
  void *data;
  return or_null(cudaMalloc(&data, bytes), &data);
}

void *allocate_pinned(size_t bytes) {
  void *data;
  return or_null(cudaMallocHost(&data, bytes), &data);
}

// Growth is rare, and an allocator knows no stream.
void copy_in_order(void *to, const void *from, size_t bytes) {
  (void)cudaDeviceSynchronize();
  (void)cudaMemcpy(to, from, bytes, cudaMemcpyDefault);
  (void)cudaDeviceSynchronize();
}

void release_device(void *data) { (void)cudaFree(data); }
void release_pinned(void *data) { (void)cudaFreeHost(data); }

const fs_allocator device_allocator = {"device", allocate_device, release_device, copy_in_order};
const fs_allocator pinned_allocator = {"pinned host", allocate_pinned, release_pinned, copy_in_order};

__global__ void probe() {}

farsum_status start(fs_gpu *gpu) {
  fs_device *device = &gpu->device;
  int major, minor;
  cudaFuncAttributes attributes;
  FS_CUDA(device,
          cudaDeviceGetAttribute(&device->multiprocessors, cudaDevAttrMultiProcessorCount, device->number));
  FS_CUDA(device, cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device->number));
  FS_CUDA(device, cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device->number));
  device->capability = 10 * major + minor;
  const cudaError_t loaded = cudaFuncGetAttributes(&attributes, probe);
  if (loaded == cudaErrorMemoryAllocation) FS_CUDA(device, loaded);
  if (loaded != cudaSuccess) {
    (void)cudaGetLastError();
    return fs_fail(device->error, FARSUM_ERROR_NO_DEVICE, "device %d (sm_%d) cannot run this build: %s",
                   device->number, device->capability, cudaGetErrorString(loaded));
  }
  gpu->code_capability = attributes.ptxVersion;
  FS_TRY(fs_reserve(&gpu->pinned, &gpu->mailbox, FS_MAILBOX_BYTES));
  device->mailbox = gpu->mailbox.data;
  for (cudaEvent_t *event : {&gpu->last_call, &gpu->chunk_done[0], &gpu->chunk_done[1]})
    FS_CUDA(device, cudaEventCreateWithFlags(event, cudaEventDisableTiming));
  for (cudaEvent_t &event : gpu->timeline.event) FS_CUDA(device, cudaEventCreate(&event));
  return FARSUM_OK;
}

farsum_status take_device(fs_gpu *gpu) {
  (void)cudaGetLastError(); // an earlier failure of the caller's is not ours
  FS_CUDA(&gpu->device, cudaGetDevice(&gpu->callers_device));
  if (gpu->device.number < 0) gpu->device.number = gpu->callers_device;
  if (gpu->device.number != gpu->callers_device) FS_CUDA(&gpu->device, cudaSetDevice(gpu->device.number));
  return FARSUM_OK;
}

void return_device(const fs_gpu *gpu) {
  if (gpu->device.number != gpu->callers_device) (void)cudaSetDevice(gpu->callers_device);
}

} // namespace

int fs_cuda_device_count(void) {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  (void)cudaGetLastError();
  return 0;
}

farsum_status fs_gpu_create(fs_context *context, void **state) {
  fs_gpu *gpu = fs_gpu_of(calloc(1, sizeof(fs_gpu)));
  if (!gpu) return fs_fail(&context->error, FARSUM_ERROR_OUT_OF_MEMORY, "out of host memory");
  gpu->context = context;
  gpu->device.number = context->device;
  gpu->device.error = &context->error;
  gpu->device.stream = static_cast<cudaStream_t>(context->stream);
  gpu->host = gpu->pinned = gpu->device.arena = fs_host_arena(&context->error);
  gpu->pinned.allocator = &pinned_allocator;
  gpu->device.arena.allocator = &device_allocator;
  farsum_status status = take_device(gpu);
  if (status == FARSUM_OK) {
    context->device = gpu->device.number;
    status = start(gpu);
    return_device(gpu);
  }
  if (status == FARSUM_OK)
    *state = gpu;
  else
    fs_gpu_destroy(gpu);
  return status;
}

void fs_gpu_destroy(void *state) {
  fs_gpu *gpu = fs_gpu_of(state);
  fs_error ignored;
  gpu->device.error = &ignored;
  const bool taken = take_device(gpu) == FARSUM_OK;
  if (gpu->last_call) (void)cudaEventSynchronize(gpu->last_call);
  for (fs_arena *arena : {&gpu->device.arena, &gpu->pinned, &gpu->host}) fs_arena_clear(arena);
  for (cudaEvent_t event : {gpu->last_call, gpu->chunk_done[0], gpu->chunk_done[1]})
    if (event) (void)cudaEventDestroy(event);
  for (cudaEvent_t event : gpu->timeline.event)
    if (event) (void)cudaEventDestroy(event);
  if (taken) return_device(gpu);
  free(gpu);
}

farsum_status fs_gpu_enter(void *state) {
  fs_gpu *gpu = fs_gpu_of(state);
  FS_TRY(take_device(gpu));
  const cudaStream_t stream = static_cast<cudaStream_t>(gpu->context->stream);
  // The same handle may name another stream than last time: cudaStreamPerThread does on another thread.
  const farsum_status status =
      fs_cuda_status(&gpu->device, cudaStreamWaitEvent(stream, gpu->last_call), "stream");
  if (status == FARSUM_OK)
    gpu->device.stream = stream;
  else
    return_device(gpu);
  return status;
}

void fs_gpu_leave(void *state) {
  fs_gpu *gpu = fs_gpu_of(state);
  (void)cudaEventRecord(gpu->last_call, gpu->device.stream);
  return_device(gpu);
}

void fs_gpu_usage(void *state, size_t *host_bytes, size_t *device_bytes, int64_t *allocations) {
  const fs_gpu *gpu = fs_gpu_of(state);
  *host_bytes = gpu->host.bytes + gpu->pinned.bytes;
  *device_bytes = gpu->device.arena.bytes;
  *allocations = gpu->host.allocations + gpu->pinned.allocations + gpu->device.arena.allocations;
}
