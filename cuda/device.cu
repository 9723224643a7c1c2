// The back end's life: the device, its memory and its stream.
#include <array>
#include <stdlib.h>
#include <string.h>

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
const char *copy_in_order(void *to, const void *from, size_t bytes) {
  cudaError_t error = cudaDeviceSynchronize();
  if (error == cudaSuccess) error = cudaMemcpy(to, from, bytes, cudaMemcpyDefault);
  if (error == cudaSuccess) error = cudaDeviceSynchronize();
  if (error == cudaSuccess) return nullptr;
  (void)cudaGetLastError();
  return cudaGetErrorString(error);
}

void release_device(void *data) { (void)cudaFree(data); }
void release_pinned(void *data) { (void)cudaFreeHost(data); }

const fs_allocator device_allocator = {"device", allocate_device, release_device, copy_in_order};
const fs_allocator pinned_allocator = {"pinned host", allocate_pinned, release_pinned, copy_in_order};

// For each multiprocessor. With that much at hand, a finished sum gives its energy and report on a full GPU.
constexpr size_t REDUCTION_BYTES = 8 << 10;

__global__ void probe() {}

std::array<cudaEvent_t *, 7> untimed_events(fs_gpu *gpu) {
  return {&gpu->last_call,   &gpu->chunk_done[0], &gpu->chunk_done[1], &gpu->branch.forked,
          &gpu->branch.done, &gpu->siding.forked, &gpu->siding.done};
}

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
  FS_TRY(fs_reserve(&gpu->pinned, &gpu->mailbox, FS_MAILBOX_BYTES + FS_MAIL_SLOTS * sizeof(fs_mail)));
  device->mailbox = gpu->mailbox.data;
  gpu->mail = reinterpret_cast<fs_mail *>(fs_data<char>(gpu->mailbox) + FS_MAILBOX_BYTES);
  FS_TRY(fs_equip(device));
  for (cudaEvent_t *event : untimed_events(gpu))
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

farsum_status fork(fs_device *device, fs_branch *branch, bool urgent) {
  if (!branch->stream) {
    int lowest, highest;
    FS_CUDA(device, cudaDeviceGetStreamPriorityRange(&lowest, &highest));
    FS_CUDA(device,
            cudaStreamCreateWithPriority(&branch->stream, cudaStreamNonBlocking, urgent ? highest : lowest));
  }
  FS_CUDA(device, cudaEventRecord(branch->forked, device->stream));
  FS_CUDA(device, cudaStreamWaitEvent(branch->stream, branch->forked));
  branch->open = true;
  return FARSUM_OK;
}

farsum_status join(fs_device *device, fs_branch *branch) {
  if (!branch->open) return FARSUM_OK;
  branch->open = false;
  FS_CUDA(device, cudaEventRecord(branch->done, branch->stream));
  FS_CUDA(device, cudaStreamWaitEvent(device->stream, branch->done));
  return FARSUM_OK;
}

} // namespace

farsum_status fs_equip(fs_device *device) {
  FS_TRY(fs_reserve(&device->arena, &device->small, device->multiprocessors * REDUCTION_BYTES));
  FS_TRY(fs_reserve(&device->arena, &device->counter, 2 * sizeof(unsigned)));
  device->blocks_done = fs_data<unsigned>(device->counter);
  memset(device->mailbox, 0, 2 * sizeof(unsigned));
  FS_CUDA(device, cudaMemcpyAsync(device->blocks_done, device->mailbox, 2 * sizeof(unsigned),
                                  cudaMemcpyHostToDevice, device->stream));
  return fs_wait_for(device);
}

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

farsum_status fs_gpu_create(fs_context *context, fs_workspace **work) {
  auto *gpu = static_cast<fs_gpu *>(fs_allocate_zeros(sizeof(fs_gpu)));
  if (!gpu) return fs_fail(&context->error, FARSUM_ERROR_OUT_OF_MEMORY, "out of host memory");
  gpu->context = context;
  gpu->arena = &gpu->device.arena, gpu->host_arena[FS_PAGED] = &gpu->host,
  gpu->host_arena[FS_PINNED] = &gpu->pinned;
  gpu->shape = &gpu->built.shape, gpu->batch = FS_GPU_BATCH;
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
    *work = gpu;
  else
    fs_gpu_destroy(gpu);
  return status;
}

void fs_gpu_destroy(fs_gpu *gpu) {
  fs_error ignored;
  gpu->device.error = &ignored;
  if (gpu->mailbox.data) (void)take_device(gpu); // the first thing that it takes there
  if (gpu->last_call) (void)cudaEventSynchronize(gpu->last_call);
  for (fs_arena *arena : {&gpu->device.arena, &gpu->pinned, &gpu->host}) fs_arena_clear(arena);
  for (cudaEvent_t *event : untimed_events(gpu))
    if (*event) (void)cudaEventDestroy(*event);
  for (cudaStream_t stream : {gpu->branch.stream, gpu->siding.stream})
    if (stream) (void)cudaStreamDestroy(stream);
  for (cudaEvent_t event : gpu->timeline.event)
    if (event) (void)cudaEventDestroy(event);
  gpu->current.leave();
  free(gpu);
}

farsum_status fs_gpu_enter(fs_gpu *gpu) {
  FS_TRY(take_device(gpu));
  const farsum_status status = take_stream(gpu);
  if (status != FARSUM_OK) gpu->current.leave();
  return status;
}

void fs_gpu_leave(fs_gpu *gpu) {
  fs_error *const error = gpu->device.error;
  fs_error ignored; // a call that failed keeps its message
  gpu->device.error = &ignored;
  (void)fs_join(gpu), (void)join(&gpu->device, &gpu->siding);
  gpu->device.error = error;
  (void)cudaEventRecord(gpu->last_call, gpu->device.stream);
  gpu->current.leave();
}

// Its kernels are short and follow each other, so they go ahead of the blocks of P2P that have yet to start.
farsum_status fs_fork(fs_gpu *gpu) { return fork(&gpu->device, &gpu->branch, true); }

farsum_status fs_join(fs_gpu *gpu) { return join(&gpu->device, &gpu->branch); }

farsum_status fs_divert_kernel(fs_gpu *gpu, const bool *wanted) {
  const bool aside = *wanted;
  fs_siding *siding = &gpu->siding;
  if (aside) {
    FS_TRY(fork(&gpu->device, siding, false));
    siding->plans_stream = gpu->device.stream;
  }
  gpu->device.stream = aside ? siding->stream : siding->plans_stream, siding->in_use = aside;
  return FARSUM_OK;
}

farsum_status fs_gpu_wait(fs_gpu *gpu) {
  FS_TRY(join(&gpu->device, &gpu->siding));
  return fs_wait_for(&gpu->device);
}
