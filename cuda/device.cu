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

// For each multiprocessor. With that much at hand, a finished sum gives its energy and report on a full GPU.
constexpr size_t REDUCTION_BYTES = 8 << 10;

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
  FS_TRY(fs_reserve(&device->arena, &device->small, device->multiprocessors * REDUCTION_BYTES));
  for (cudaEvent_t *event : {&gpu->last_call, &gpu->chunk_done[0], &gpu->chunk_done[1]})
    FS_CUDA(device, cudaEventCreateWithFlags(event, cudaEventDisableTiming));
  for (cudaEvent_t &event : gpu->timeline.event) FS_CUDA(device, cudaEventCreate(&event));
  return FARSUM_OK;
}

farsum_status take_device(fs_gpu *gpu) {
  fs_device *device = &gpu->device;
  (void)cudaGetLastError(); // an earlier failure of the caller's is not ours
  if (device->number < 0) FS_CUDA(device, cudaGetDevice(&device->number));
  const cudaError_t error = gpu->current.enter(device->number);
  if (error == cudaSuccess) return FARSUM_OK;
  return fs_fail(device->error,
                 error == cudaErrorMemoryAllocation ? FARSUM_ERROR_OUT_OF_MEMORY : FARSUM_ERROR_NO_DEVICE,
                 "device %d cannot be started: %s", device->number, cudaGetErrorString(error));
}

// Comes before anything that allocates or waits, either of which would spoil the caller's graph.
farsum_status take_stream(fs_gpu *gpu) {
  const cudaStream_t stream = static_cast<cudaStream_t>(gpu->context->stream);
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  const cudaError_t error = cudaStreamIsCapturing(stream, &capture);
  if (error == cudaErrorStreamCaptureImplicit || capture != cudaStreamCaptureStatusNone) {
    (void)cudaGetLastError();
    return fs_fail(
        gpu->device.error, FARSUM_ERROR_OPTION,
        "stream: a CUDA graph is being captured, which cannot hold a call that waits for the device");
  }
  FS_TRY(fs_cuda_status(&gpu->device, error, "stream"));
  // The same handle may name another stream than last time: cudaStreamPerThread does on another thread.
  if (gpu->last_call)
    FS_TRY(fs_cuda_status(&gpu->device, cudaStreamWaitEvent(stream, gpu->last_call), "stream"));
  gpu->device.stream = stream;
  return FARSUM_OK;
}

} // namespace

farsum_status fs_cuda_count_devices(fs_error *error, int *count) {
  const cudaError_t counted = cudaGetDeviceCount(count);
  if (counted == cudaSuccess && *count > 0) return FARSUM_OK;
  *count = 0;
  int driver = 0;
  (void)cudaDriverGetVersion(&driver);
  (void)cudaGetLastError();
  if (!driver)
    return fs_fail(error, FARSUM_ERROR_NO_DEVICE,
                   "backend cuda: no device can be used, as there is no CUDA driver");
  if (counted == cudaErrorInsufficientDriver)
    return fs_fail(
        error, FARSUM_ERROR_NO_DEVICE,
        "backend cuda: no device can be used, as the driver is for CUDA %d.%d and farsum was built "
        "with %d.%d; update the driver, or build with an older toolkit",
        driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
  return fs_fail(error, FARSUM_ERROR_NO_DEVICE, "backend cuda: no device can be used; CUDA says: %s",
                 cudaGetErrorString(counted ? counted : cudaErrorNoDevice));
}

farsum_status fs_gpu_create(fs_context *context, void **state) {
  fs_gpu *gpu = fs_gpu_of(calloc(1, sizeof(fs_gpu)));
  if (!gpu) return fs_fail(&context->error, FARSUM_ERROR_OUT_OF_MEMORY, "out of host memory");
  gpu->context = context;
  gpu->device.number = context->device;
  gpu->device.error = &context->error;
  gpu->host = gpu->pinned = gpu->device.arena = fs_host_arena(&context->error);
  gpu->pinned.allocator = &pinned_allocator;
  gpu->device.arena.allocator = &device_allocator;
  farsum_status status = fs_gpu_enter(gpu);
  if (status == FARSUM_OK) {
    context->device = gpu->device.number;
    status = start(gpu);
    gpu->current.leave();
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
  if (gpu->mailbox.data) (void)take_device(gpu); // the first thing that it takes there
  if (gpu->last_call) (void)cudaEventSynchronize(gpu->last_call);
  for (fs_arena *arena : {&gpu->device.arena, &gpu->pinned, &gpu->host}) fs_arena_clear(arena);
  for (cudaEvent_t event : {gpu->last_call, gpu->chunk_done[0], gpu->chunk_done[1]})
    if (event) (void)cudaEventDestroy(event);
  for (cudaEvent_t event : gpu->timeline.event)
    if (event) (void)cudaEventDestroy(event);
  gpu->current.leave();
  free(gpu);
}

farsum_status fs_gpu_enter(void *state) {
  fs_gpu *gpu = fs_gpu_of(state);
  FS_TRY(take_device(gpu));
  const farsum_status status = take_stream(gpu);
  if (status != FARSUM_OK) gpu->current.leave();
  return status;
}

void fs_gpu_leave(void *state) {
  fs_gpu *gpu = fs_gpu_of(state);
  (void)cudaEventRecord(gpu->last_call, gpu->device.stream);
  gpu->current.leave();
}

void fs_gpu_usage(void *state, size_t *host_bytes, size_t *device_bytes, int64_t *allocations) {
  const fs_gpu *gpu = fs_gpu_of(state);
  *host_bytes = gpu->host.bytes + gpu->pinned.bytes;
  *device_bytes = gpu->device.arena.bytes;
  *allocations = gpu->host.allocations + gpu->pinned.allocations + gpu->device.arena.allocations;
}
