#define _GNU_SOURCE /* RTLD_NOLOAD */
#include "fake_cuda.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_ALLOCATION = 1 << 16 };

fake_machine machine;

static cudaError_t start(fake_gpu *gpu) {
  gpu->has_context |= !gpu->start_error;
  return gpu->start_error;
}

static CUresult get_context(CUcontext *context) {
  *context = (CUcontext)machine.current;
  return CUDA_SUCCESS;
}

static CUresult set_context(CUcontext context) {
  machine.current = (fake_gpu *)context;
  return CUDA_SUCCESS;
}

static CUresult get_current_device(CUdevice *device) {
  if (!machine.current) return CUDA_ERROR_INVALID_CONTEXT;
  *device = (CUdevice)(machine.current - machine.gpu);
  return CUDA_SUCCESS;
}

static CUresult get_device(CUdevice *device, int number) {
  *device = number;
  return CUDA_SUCCESS;
}

static CUresult retain_primary(CUcontext *context, CUdevice device) {
  const cudaError_t error = start(&machine.gpu[device]);
  if (!error) *context = (CUcontext)&machine.gpu[device];
  return (CUresult)error;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,misc-unused-parameters): the linker
 * sets these names, and CUDA the parameters */
#pragma GCC diagnostic ignored "-Wunused-parameter"
void *__real_dlopen(const char *name, int flags);
void *__real_dlsym(void *library, const char *name);
int __real_dlclose(void *library);

void *__wrap_dlopen(const char *name, int flags) {
  return flags & RTLD_NOLOAD && !strcmp(name, "libcuda.so.1") ? &machine : __real_dlopen(name, flags);
}

void *__wrap_dlsym(void *library, const char *name) {
  if (library != &machine) return __real_dlsym(library, name);
  if (!strcmp(name, "cuCtxGetCurrent")) return get_context;
  if (!strcmp(name, "cuCtxSetCurrent")) return set_context;
  if (!strcmp(name, "cuCtxGetDevice")) return get_current_device;
  if (!strcmp(name, "cuDeviceGet")) return get_device;
  return strcmp(name, "cuDevicePrimaryCtxRetain") ? NULL : retain_primary;
}

int __wrap_dlclose(void *library) { return library == &machine ? 0 : __real_dlclose(library); }

cudaError_t __wrap_cudaSetDevice(int device) {
  const cudaError_t error = start(&machine.gpu[device]);
  if (!error) machine.chosen = device, machine.current = &machine.gpu[device];
  return error;
}

/* Most calls need a context, and make one if there is none. */
static cudaError_t in_context(void) {
  return machine.current ? cudaSuccess : __wrap_cudaSetDevice(machine.chosen);
}

static cudaError_t outside_capture(void) {
  machine.capture_spoiled |= machine.capturing != NULL;
  return machine.capturing ? cudaErrorStreamCaptureUnsupported : in_context();
}

cudaError_t __wrap_cudaGetLastError(void) { return cudaSuccess; }

cudaError_t __wrap_cudaDriverGetVersion(int *version) {
  *version = machine.driver_version;
  return cudaSuccess;
}

cudaError_t __wrap_cudaGetDeviceCount(int *count) {
  if (!machine.count_error) *count = FAKE_GPUS;
  return machine.count_error;
}

cudaError_t __wrap_cudaGetDevice(int *device) {
  *device = machine.current ? (int)(machine.current - machine.gpu) : machine.chosen;
  return cudaSuccess;
}

cudaError_t __wrap_cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
  *value = attribute == cudaDevAttrComputeCapabilityMajor ? 8 : 2;
  return cudaSuccess;
}

cudaError_t __wrap_cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *kernel) {
  const cudaError_t error = in_context();
  *attributes = (struct cudaFuncAttributes){.ptxVersion = 80};
  return error ? error : machine.current->load_error;
}

cudaError_t __wrap_cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer) {
  *attributes = (struct cudaPointerAttributes){.type = cudaMemoryTypeUnregistered};
  return in_context();
}

cudaError_t __wrap_cudaMalloc(void **data, size_t bytes) {
  const cudaError_t error = outside_capture();
  if (error) return error;
  *data = bytes <= LARGEST_ALLOCATION ? malloc(bytes) : NULL;
  if (!*data) return cudaErrorMemoryAllocation;
  machine.current->allocations++, machine.live_allocations++;
  return cudaSuccess;
}

cudaError_t __wrap_cudaFree(void *data) {
  free(data);
  machine.live_allocations--;
  return outside_capture();
}

cudaError_t __wrap_cudaMallocHost(void **data, size_t bytes) { return __wrap_cudaMalloc(data, bytes); }

cudaError_t __wrap_cudaFreeHost(void *data) { return __wrap_cudaFree(data); }

cudaError_t __wrap_cudaEventCreate(cudaEvent_t *event) {
  *event = (cudaEvent_t)&machine;
  return in_context();
}

cudaError_t __wrap_cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
  return __wrap_cudaEventCreate(event);
}

cudaError_t __wrap_cudaEventDestroy(cudaEvent_t event) { return in_context(); }

cudaError_t __wrap_cudaEventRecord(cudaEvent_t event, cudaStream_t stream) { return in_context(); }

cudaError_t __wrap_cudaEventSynchronize(cudaEvent_t event) { return outside_capture(); }

cudaError_t __wrap_cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return outside_capture();
}

/* The default stream would wait for the one that is being captured. */
cudaError_t __wrap_cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
  if (!stream && machine.capturing) return cudaErrorStreamCaptureImplicit;
  *status =
      stream && stream == machine.capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return in_context();
}

cudaError_t __wrap_cudaStreamSynchronize(cudaStream_t stream) {
  if (machine.pending.bytes) memcpy(machine.pending.to, machine.pending.from, machine.pending.bytes);
  machine.pending.bytes = 0;
  return outside_capture();
}

cudaError_t __wrap_cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                                   cudaStream_t stream) {
  machine.pending.to = to, machine.pending.from = from, machine.pending.bytes = bytes;
  return in_context();
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,misc-unused-parameters) */
